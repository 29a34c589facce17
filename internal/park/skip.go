package park

import (
	"slices"

	"github.com/kafkasidecar/kafka-sidecar/internal/record"
)

// Withhold keeps the parked records at the source offsets from the app while an operator
// skips them, until Skipped or Restore. It returns them in order, and the offsets that
// must leave the retry ledger. Offsets name only records of the present log, and none
// from before a recreation of the topic.
//
// A record that awaits its outputs stays in that ledger until Skipped, and the caller must
// withhold those. A skip that fails would otherwise repeat it after its key's later records.
func (x *Index) Withhold(offsets record.Range) (wanted []Wanted, recalled []int64) {
	for _, e := range x.entries {
		if !x.isParkedIn(e, offsets) {
			continue
		}
		if e.state != loaded || !e.publishing {
			x.setState(e, withheld)
		}
		wanted = append(wanted, Wanted{e.id, e.at, e.size})
	}
	slices.SortFunc(wanted, func(a, b Wanted) int { return x.compare(a.ID, b.ID) })
	return wanted, x.unload(withheld)
}

// unload returns, in order, the retry ledger's offsets of the entries in the state, and forgets them.
func (x *Index) unload(s state) (offsets []int64) {
	for offset, e := range x.retries.loaded {
		if e.state == s {
			delete(x.retries.loaded, offset)
			offsets = append(offsets, offset)
		}
	}
	slices.Sort(offsets)
	return offsets
}

// HasAnyIn tells whether Withhold would return a record.
func (x *Index) HasAnyIn(offsets record.Range) bool {
	for _, e := range x.entries {
		if x.isParkedIn(e, offsets) {
			return true
		}
	}
	return false
}

func (x *Index) isParkedIn(e *entry, offsets record.Range) bool {
	return e.hasCopy() && offsets.Contains(e.id.Offset) && e.id.Log == x.log
}

// Skipped ends records that were withheld, and returns the offsets that must leave the retry ledger.
func (x *Index) Skipped(wanted []Wanted) (recalled []int64) {
	for _, w := range wanted {
		x.end(x.entries[w.ID])
	}
	return x.unload(ending)
}

// SkippedInSource ends a record that was skipped while its copy was being written, if that
// has become durable. It would otherwise be skipped again, and get a second dead letter.
func (x *Index) SkippedInSource(r *record.Record) {
	if e := x.entries[x.idOf(r)]; e != nil && e.state == resting {
		x.end(e)
	}
}

// Restore undoes Withhold.
func (x *Index) Restore(wanted []Wanted) {
	for _, w := range wanted {
		if e := x.entries[w.ID]; e.state == withheld {
			x.setState(e, resting)
		}
	}
}
