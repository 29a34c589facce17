package recover

// Readable tells whether the orders are known, even if nothing can be written.
func (s *Store) Readable() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return !s.off() && s.readTrouble == nil
}
