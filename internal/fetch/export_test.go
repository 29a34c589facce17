package fetch

// KnownBrokers counts the brokers that the reader has learnt of so far.
func (r *Reader) KnownBrokers() int { return r.topics.admin.KnownBrokers() }

// ParsedByLibrary counts the messages whose headers could not be read in place.
func (q *Queue) ParsedByLibrary() int { return int(q.native.c.parsed) }

// Queued counts the messages that librdkafka holds.
func (q *Queue) Queued() int { return int(q.native.length()) }

// Taken counts the messages that have left librdkafka's queue and are not read.
func (q *Queue) Taken() int { return int(q.native.c.count - q.native.c.next) }
