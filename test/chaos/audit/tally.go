package audit

import "fmt"

// Tally counts orders, but for Repeats, Duplicates and Commits.
type Tally struct {
	// Orders is the sum of the four that follow it.
	Orders, Invoiced, DeadLettered, Excluded, Unaccounted int
	// GivenUp is the part of DeadLettered that was billable.
	GivenUp          int
	Parked, Replayed int
	// Duplicates counts results beyond an order's first with --exactly-once, and Repeats without.
	Duplicates, Repeats int
	Commits             int
}

// Add adds another group's tally.
func (t *Tally) Add(more Tally) {
	t.Orders += more.Orders
	t.Invoiced += more.Invoiced
	t.DeadLettered += more.DeadLettered
	t.Excluded += more.Excluded
	t.Unaccounted += more.Unaccounted
	t.GivenUp += more.GivenUp
	t.Parked += more.Parked
	t.Replayed += more.Replayed
	t.Duplicates += more.Duplicates
	t.Repeats += more.Repeats
	t.Commits += more.Commits
}

func (t Tally) String() string {
	return fmt.Sprintf("%d orders: %d invoiced, %d dead-lettered (%d of them billable), %d excluded by the filter, %d unaccounted for; "+
		"%d parked, %d replayed; %d duplicates with --exactly-once, %d without; %d commits checked",
		t.Orders, t.Invoiced, t.DeadLettered, t.GivenUp, t.Excluded, t.Unaccounted, t.Parked, t.Replayed, t.Duplicates, t.Repeats, t.Commits)
}
