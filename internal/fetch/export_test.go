package fetch

// KnownBrokers counts the brokers that the reader has learnt of so far.
func (r *Reader) KnownBrokers() int { return r.topics.admin.KnownBrokers() }

// ParsedByLibrary counts the messages whose headers could not be read in place.
func (q *Queue) ParsedByLibrary() int { return int(q.native.c.parsed) }
