package check

import (
	"fmt"
	"slices"
)

// Tally says how much a history put to the test.
type Tally struct {
	// Records counts the committed ones. Each is in one of the next five counts.
	Records int
	// WrittenOff counts those that a fault deleted and a sidecar reported lost,
	// and those that a reset skipped.
	Acked, DeadLettered, WrittenOff int
	// Truncated counts those that an unclean election removed before they were done.
	Truncated, Unaccounted int
	// Redriven counts the dead-lettered records that reached an app by a redrive.
	Redriven int
	// Delivered counts the records that reached an app, UnderFaults those that did
	// before the last fault ended, and Repeats their further arrivals.
	Delivered, UnderFaults, Repeats int
	// StaleVerdicts counts those sent with an ack id that had ended.
	StaleVerdicts       int
	Commits, Recoveries int
}

// Add sums up the tallies of several runs.
func (t *Tally) Add(more Tally) {
	t.Records += more.Records
	t.Acked += more.Acked
	t.DeadLettered += more.DeadLettered
	t.WrittenOff += more.WrittenOff
	t.Truncated += more.Truncated
	t.Unaccounted += more.Unaccounted
	t.Redriven += more.Redriven
	t.Delivered += more.Delivered
	t.UnderFaults += more.UnderFaults
	t.Repeats += more.Repeats
	t.StaleVerdicts += more.StaleVerdicts
	t.Commits += more.Commits
	t.Recoveries += more.Recoveries
}

func (t Tally) String() string {
	return fmt.Sprintf("%d records (%d acknowledged, %d dead-lettered, %d reported lost or skipped by a reset, %d truncated, %d unaccounted for), "+
		"%d delivered (%d under faults), %d redriven, %d repeats, %d stale verdicts, %d commits, %d recoveries",
		t.Records, t.Acked, t.DeadLettered, t.WrittenOff, t.Truncated, t.Unaccounted,
		t.Delivered, t.UnderFaults, t.Redriven, t.Repeats, t.StaleVerdicts, t.Commits, t.Recoveries)
}

func (c *checker) tally() Tally {
	t := Tally{Records: len(c.byNumber), Redriven: len(c.redriven), StaleVerdicts: c.staleVerdicts, Commits: len(c.Commits), Recoveries: len(c.Recoveries)}
	var calm Time
	for _, f := range c.Faults {
		calm = max(calm, f.To)
	}
	for _, r := range c.byNumber {
		switch {
		case r.lettered != never:
			t.DeadLettered++
		case slices.ContainsFunc(r.visits, func(v visit) bool { return v.acked != never }):
			t.Acked++
		case r.reported != never:
			t.WrittenOff++
		case r.log.Removed:
			t.Truncated++
		default:
			t.Unaccounted++
		}
		if len(r.visits) == 0 {
			continue
		}
		t.Delivered++
		t.Repeats += len(r.visits) - 1
		if r.visits[0].At < calm {
			t.UnderFaults++
		}
	}
	return t
}
