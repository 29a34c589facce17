package bed

import (
	"slices"
	"sync"
	"testing"
	"time"
)

// Delivery is one record as an app got it.
type Delivery struct {
	Topic     string
	Partition int
	Offset    int64
	ID, AckID string
	Attempt   int
	// Key and Value are nil when null.
	Key, Value []byte
	At         time.Time
}

// Journal holds deliveries in the order of their arrival. Apps may share one.
type Journal struct {
	t          testing.TB
	mu         sync.Mutex
	deliveries []Delivery
}

// NewJournal returns an empty journal.
func NewJournal(t testing.TB) *Journal { return &Journal{t: t} }

func (j *Journal) add(deliveries ...Delivery) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.deliveries = append(j.deliveries, deliveries...)
}

// Deliveries returns the deliveries so far, repeats included.
func (j *Journal) Deliveries() []Delivery {
	j.mu.Lock()
	defer j.mu.Unlock()
	return slices.Clip(j.deliveries)
}

// Count returns the number of deliveries so far.
func (j *Journal) Count() int { return len(j.Deliveries()) }

// WaitDeliveries waits for at least n deliveries and returns all.
func (j *Journal) WaitDeliveries(n int) []Delivery {
	j.t.Helper()
	Reach(j.t, "deliveries", n, j.Count)
	return j.Deliveries()
}

// Offsets returns the offsets delivered from a partition, repeats included.
func (j *Journal) Offsets(partition int) []int64 {
	var offsets []int64
	for _, d := range j.Deliveries() {
		if d.Partition == partition {
			offsets = append(offsets, d.Offset)
		}
	}
	return offsets
}

// WantOffsets expects exactly these deliveries from a partition, once that many
// have come.
func (j *Journal) WantOffsets(partition int, want ...int64) {
	j.t.Helper()
	Reach(j.t, "deliveries", len(want), func() int { return len(j.Offsets(partition)) })
	got := j.Offsets(partition)
	for i := range got {
		if i >= len(want) || got[i] != want[i] {
			near := func(offsets []int64) []int64 { return offsets[max(i-5, 0):min(i+15, len(offsets))] }
			j.t.Fatalf("partition %d differs at delivery %d of %d: got ...%v, want ...%v", partition, i, len(got), near(got), near(want))
		}
	}
}

// Span returns the offsets from first up to, but without, end.
func Span(first, end int64) []int64 {
	offsets := make([]int64, 0, end-first)
	for offset := first; offset < end; offset++ {
		offsets = append(offsets, offset)
	}
	return offsets
}
