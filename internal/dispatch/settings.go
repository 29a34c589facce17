package dispatch

import (
	"math/rand/v2"
	"time"

	"github.com/kafkasidecar/kafka-sidecar/internal/ack"
)

// Settings are the rules of one subscription's delivery. Most are the settings of the same name.
type Settings struct {
	Ordering       ack.Ordering
	MaxInFlight    int
	MaxBatch       int
	MaxOpenBatches int
	// Rate is in records a second, or 0 for no limit.
	Rate        float64
	AckDeadline time.Duration

	MaxAttempts            int
	BackoffMin, BackoffMax time.Duration
	// DeadLetters says that there is a dead-letter topic.
	DeadLetters               bool
	MaxConsecutiveDeadLetters int

	// Group is in the keys of parked copies.
	Group       string
	RetryDelays []time.Duration
	MaxParked   int

	// Prepares says that records are decoded, filtered or routed. Filters and Routes
	// say so of the last two.
	Prepares, Filters, Routes bool

	// Webhook says that records go out as requests, and not on streams.
	Webhook bool
	// Memory is the bytes that all the lanes' records may take.
	Memory int64
	// OutputMemory is the bytes that the outputs of acks may take, or 0 if there can be none.
	OutputMemory int64
	// ExactlyOnce has outputs, dead letters and parked copies wait for the commit's transaction.
	ExactlyOnce bool
	// MaxDoneRanges is how many ranges fit a commit's metadata with room to spare.
	MaxDoneRanges int
	// MaxScattered is how many records fit that room, in whatever order they are acknowledged.
	MaxScattered int
}

// backoff doubles from the minimum to the maximum, with up to a quarter of jitter.
func (s *Settings) backoff(failures int) time.Duration {
	least, most := s.BackoffMin, s.BackoffMax
	wait := least
	for i := 1; i < failures && wait < most && wait > 0; i++ {
		wait *= 2
	}
	jitter := rand.N(min(wait, most)/4 + 1)
	if wait+jitter > most {
		return max(least, most-jitter)
	}
	return wait + jitter
}
