package checkpoint

import (
	"slices"

	"github.com/kafkasidecar/kafka-sidecar/internal/record"
)

// WithParked lists, in order and without I/O, the partitions whose last checkpoints say
// that they have parked records.
func (s *Store) WithParked() (partitions []record.Partition) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.view.documents[RetryTopic]) == 0 {
		return nil
	}
	for p := range s.view.byPartition {
		if last := s.view.stored(p).Checkpoint; last != nil && last.Position.Parked != nil {
			partitions = append(partitions, p)
		}
	}
	slices.SortFunc(partitions, record.Partition.Compare)
	return partitions
}

// LogIDs gives, without I/O, the LogID of each partition's last checkpoint.
func (s *Store) LogIDs() map[record.Partition]string {
	s.mu.Lock()
	defer s.mu.Unlock()
	ids := map[record.Partition]string{}
	for p := range s.view.byPartition {
		if last := s.view.stored(p).Checkpoint; last != nil {
			ids[p] = last.Position.LogID()
		}
	}
	return ids
}
