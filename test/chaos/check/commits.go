package check

import (
	"cmp"
	"slices"
)

// checkCommits returns the replays that resets began.
func (c *checker) checkCommits(log Log) (replays []pass) {
	records := c.byLog[log]
	var previous Commit
	// next is the first record that no commit has passed. After a reset only
	// deliveries since then count, or the replay could be skipped unseen.
	next, since := 0, Time(0)
	for _, commit := range c.commits[log] {
		// Offsets with no record between them, as around a transaction's marker, are one place.
		if place := placeOf(commit, records); place < placeOf(previous, records) {
			if reset, ok := c.resetBehind(commit); ok {
				replays = append(replays, pass{records: records[place:placeOf(previous, records)], replay: true, ordered: reset.From, began: commit.At})
				next, since = place, reset.From
			} else if !c.restoredBetween(previous, commit) && !c.undoesFailedCommits(previous, commit) {
				c.fail(Forward, func() string {
					return c.timeline(log.Partition, previous.At, commit.At, nil, "the commit of %v went from %d back to %d", log.Partition, previous.Offset, commit.Offset)
				})
			}
		}
		next, previous = c.checkPassed(commit, records, next, since), commit
	}
	return replays
}

// checkPassed checks the records from next on that a commit passes, and returns the first that it does not.
func (c *checker) checkPassed(commit Commit, records []*record, next int, since Time) int {
	for ; next < len(records) && records[next].Offset < commit.Offset; next++ {
		if r := records[next]; r.doneAt(since) > commit.At+tick {
			c.fail(SafeCommit, func() string { return c.timelineOf(r, commit.At, "was open when %d was committed", commit.Offset) })
		}
	}
	return next
}

// placeOf counts the records below a commit.
func placeOf(commit Commit, records []*record) int {
	place, _ := slices.BinarySearchFunc(records, commit.Offset, func(r *record, offset int64) int { return cmp.Compare(r.Offset, offset) })
	return place
}

// resetBehind finds the order that a commit carries out.
func (c *checker) resetBehind(commit Commit) (Fault, bool) {
	for _, f := range c.faultsBefore(commit.At+tick, Reset) {
		// A reset to records that have been deleted since ends at the log's start.
		overrun := func(r Recovery) bool {
			return r.Cause == "retention_overrun" && r.Partition == f.Log.Partition && r.Old == f.Offset && r.New == commit.Offset
		}
		if f.Log == commit.Log && (f.Offset == commit.Offset || slices.ContainsFunc(c.Recoveries, overrun)) {
			return f, true
		}
	}
	return Fault{}, false
}

// restoredBetween tells whether the commit follows a recovery that may go back.
func (c *checker) restoredBetween(previous, commit Commit) bool {
	return slices.ContainsFunc(c.Recoveries, func(r Recovery) bool {
		return c.restores(r) && r.Partition == commit.Log.Partition && r.New == commit.Offset && previous.At <= r.At && r.At <= commit.At+tick
	})
}

// undoesFailedCommits tells whether the commit goes back only over some that were made while a broker
// was down. One that lacks replicas fails and is not served, but can stay in the log.
func (c *checker) undoesFailedCommits(previous, commit Commit) bool {
	return slices.ContainsFunc(c.Faults, func(f Fault) bool {
		if !slices.Contains(brokerFaults, f.Kind) || previous.At < f.From || f.To < previous.At {
			return false
		}
		for _, earlier := range slices.Backward(c.commits[commit.Log]) {
			if earlier.At < f.From {
				return earlier.Offset <= commit.Offset
			}
		}
		return true
	})
}

// restores tells whether a recovery came from a truncation, or perhaps from a checkpoint that was not final.
func (c *checker) restores(r Recovery) bool {
	return r.Cause == "log_truncated" || r.Cause == "checkpoint_stale" || r.Cause == "retention_overrun" && len(c.faultsBefore(r.At, LoseOffsets)) > 0
}

func (c *checker) checkLag() {
	for _, log := range c.logs {
		end, exists := c.Ends[log]
		last := Commit{Offset: -1}
		if commits := c.commits[log]; len(commits) > 0 {
			last = commits[len(commits)-1]
		}
		if exists && last.Offset != end {
			c.fail(CaughtUp, func() string {
				return c.timeline(log.Partition, last.At, never, nil, "%v ends at %d, but its commit stayed at %d", log.Partition, end, last.Offset)
			})
		}
	}
}
