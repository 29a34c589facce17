// Package audit judges what a group that turns orders into invoices has left in Kafka:
// the promises about filters, parking, replays, outputs and transactions. It does no I/O,
// and shares no code with the sidecar.
package audit

import (
	"fmt"
	"time"
)

// Place is where an order is in its topic.
type Place struct{ Partition, Offset int }

func (p Place) String() string { return fmt.Sprintf("order %d/%d", p.Partition, p.Offset) }

// Fate is what an order's bytes make of it.
type Fate int

// The fates.
const (
	// Billable is one that the app bills, at once or after some failures.
	Billable Fate = iota
	// Bad is one that cannot be decoded, gives the filter an error, or never works in the app.
	Bad
	// Excluded is one for which the filter is false.
	Excluded
)

// Order is a record of the source topic.
type Order struct {
	Key  string
	Fate Fate
}

// Write is a record that was written for an order, as a reader under read_committed finds it.
type Write struct {
	Of Place
	// At is when the broker appended it.
	At            time.Time
	Transactional bool
	// Key is an invoice's.
	Key string
	// Attempts is what a dead letter says was spent.
	Attempts int
}

// Commit is an entry of the coordinator's log.
type Commit struct {
	Place
	At       time.Time
	Metadata string
}

// Replay is a replay of the offsets from First on and below End, which said that it was done.
type Replay struct{ Partition, First, End int }

// History is all that the audit reads. Each list is in the order of its topic's partitions.
type History struct {
	ExactlyOnce bool
	// Ordered says that each key's order is promised.
	Ordered     bool
	MaxAttempts int

	// Orders goes by partition and offset.
	Orders [][]Order
	// Copies are those in the retry topic, without the tombstones.
	Invoices, Letters, Copies []Write
	Commits                   []Commit
	Replays                   []Replay
}
