package check

import (
	"slices"
	"time"
)

// noteTruncations checks the commits that counted removed records, and leaves them
// to the surviving log as commits at the cut. They are those beyond the cut from
// before any new record was delivered.
func (c *checker) noteTruncations() {
	for _, t := range c.Truncations {
		kept, removed := c.keptBy(t), c.byLog[t.Log.RemovedPart()]
		resumed := never
		for _, r := range c.byLog[t.Log][len(kept):] {
			if len(r.visits) > 0 {
				resumed = min(resumed, r.visits[0].At)
			}
		}
		next := 0
		for i, commit := range c.commits[t.Log] {
			if commit.Offset > t.Offset && commit.At+tick < resumed {
				next = c.checkPassed(commit, removed, next, 0)
				c.commits[t.Log][i].Offset = t.Offset
			}
		}
		if next > 0 && !c.reportedTruncation(t) {
			c.fail(Reported, func() string {
				return c.timeline(t.Log.Partition, t.At, t.At+time.Minute, nil, "%v was cut at %d, below its commit, and no sidecar said so", t.Log.Partition, t.Offset)
			})
		}
		c.checkOrder(pass{records: slices.Concat(kept, removed)})
		c.checkRepeats(t.Log.RemovedPart())
	}
}

// keptBy returns the records below the cut.
func (c *checker) keptBy(t Truncation) []*record {
	return c.byLog[t.Log][:placeOf(Commit{Offset: t.Offset}, c.byLog[t.Log])]
}

// reportedTruncation also takes a stale checkpoint below the cut, which has no trace of the removed records.
func (c *checker) reportedTruncation(t Truncation) bool {
	return slices.ContainsFunc(c.Recoveries, func(r Recovery) bool {
		return r.Partition == t.Log.Partition && r.At >= t.At && (r.Cause == "log_truncated" || r.Cause == "checkpoint_stale" && r.New <= t.Offset)
	})
}

// answersTruncation tells whether a log was cut, and the recovery passes none of its new records.
func (c *checker) answersTruncation(r Recovery) bool {
	return slices.ContainsFunc(c.Truncations, func(t Truncation) bool {
		return t.Log.Partition == r.Partition && t.At <= r.At && r.New <= t.Offset
	})
}
