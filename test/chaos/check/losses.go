package check

import (
	"slices"
)

func (c *checker) noteDeadLetters() {
	for _, letter := range c.DeadLetters {
		r := c.byNumber[letter.Number]
		if r == nil {
			c.fail(Genuine, func() string {
				return c.timeline(Partition{}, letter.At, letter.At, nil, "the dead letter %d is no committed record", letter.Number)
			})
			continue
		}
		r.lettered, c.letters[r] = min(r.lettered, letter.At), append(c.letters[r], letter)
		failed := func(v visit) bool { return v.At <= letter.At+tick && !v.prompt }
		if !slices.ContainsFunc(slices.Concat(r.visits, c.redriven[r]), failed) && !c.skipped(r, letter.At-aftermath, letter.At+tick) {
			c.fail(Deserved, func() string { return c.timelineOf(r, letter.At, "was dead-lettered though the app never failed it") })
		}
	}
}

// noteLosses lets a report stand for records only as far as a fault bears it out.
func (c *checker) noteLosses() {
	for _, f := range c.Faults {
		if f.Kind == Reset {
			c.writeOff(f.Log, 0, f.Offset, f.From)
			// A reset outranks every other cause, so one that gives the group its first
			// position in a recreated topic gives the old one up.
			if commits := c.commits[f.Log]; len(commits) > 0 && commits[0].At+tick >= f.From && commits[0].Offset == f.Offset {
				c.writeOff(Log{Partition: f.Log.Partition, Generation: f.Log.Generation - 1}, 0, int64(never), f.From)
			}
		}
	}
	for _, r := range c.Recoveries {
		if !c.noteRecovery(r) {
			c.fail(Truthful, func() string {
				return c.timeline(r.Partition, r.At, r.At, nil, "pod %d moved %v from %d to %d for %s, which no fault accounts for",
					r.Pod, r.Partition, r.Old, r.New, r.Cause)
			})
		}
	}
}

func (c *checker) noteRecovery(r Recovery) (truthful bool) {
	switch r.Cause {
	case "no_position":
		return r.New == 0
	case "new_partition":
		c.noteRecreation(r, false)
		return r.New == 0 || c.noteDeletion(r, 0)
	case "retention_overrun":
		return r.Old >= 0 && c.noteDeletion(r, r.Old)
	case "topic_recreated":
		return c.noteRecreation(r, true) && (r.New == 0 || c.noteDeletion(r, 0))
	case "operator_reset":
		return slices.ContainsFunc(c.faultsBefore(r.At, Reset), func(f Fault) bool { return f.Log.Partition == r.Partition && f.Offset == r.New })
	case "operator_skip":
		// Each of its records needs a dead letter, unless Kafka has deleted it.
		for _, f := range c.faultsBefore(r.At, DeleteRecords) {
			if f.Log.Partition == r.Partition {
				c.writeOff(f.Log, r.Old, min(r.New, f.Offset), r.At)
			}
		}
		return slices.ContainsFunc(c.faultsBefore(r.At, Skip), func(f Fault) bool {
			return f.Log.Partition == r.Partition && f.Offset <= r.Old && r.New <= f.End
		})
	case "log_truncated":
		return c.answersTruncation(r)
	case "offsets_expired", "checkpoint_stale":
		return len(c.faultsBefore(r.At, LoseOffsets)) > 0
	}
	return false
}

func (c *checker) noteDeletion(r Recovery, from int64) (found bool) {
	for _, f := range c.faultsBefore(r.At, DeleteRecords) {
		// The new offset also passes what was done right after the log's new start.
		open := func(rec *record) bool {
			return f.Offset <= rec.Offset && rec.Offset < r.New && rec.doneAt(0) > r.At+tick
		}
		passesDone := from < f.Offset && f.Offset < r.New && !slices.ContainsFunc(c.byLog[f.Log], open)
		if f.Log.Partition == r.Partition && (f.Offset == r.New || passesDone) {
			c.writeOff(f.Log, from, f.Offset, r.At)
			found = true
		}
	}
	return found
}

// noteRecreation writes off the old log. A group that never had a position in
// it cannot know that it existed, and need not name the cause.
func (c *checker) noteRecreation(r Recovery, named bool) (found bool) {
	for _, f := range c.faultsBefore(r.At, RecreateTopic) {
		old := Log{Partition: r.Partition, Generation: f.Log.Generation}
		if f.Log.Topic == r.Partition.Topic && (named || !slices.ContainsFunc(c.commits[old], func(c Commit) bool { return c.Offset > 0 })) {
			c.writeOff(old, 0, int64(never), r.At)
			found = true
		}
	}
	return found
}

func (c *checker) faultsBefore(at Time, kind Kind) (faults []Fault) {
	for _, f := range c.Faults {
		if f.Kind == kind && f.From <= at {
			faults = append(faults, f)
		}
	}
	return faults
}

func (c *checker) writeOff(log Log, from, to int64, at Time) {
	for _, r := range c.byLog[log] {
		if from <= r.Offset && r.Offset < to {
			r.reported = min(r.reported, at)
		}
	}
}

func (c *checker) checkAccounted(log Log) {
	for _, r := range c.byLog[log] {
		if r.doneAt(0) == never {
			c.fail(Accounted, func() string {
				return c.timelineOf(r, never, "was neither acknowledged, dead-lettered nor reported lost")
			})
		}
	}
}
