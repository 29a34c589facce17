package check

import "slices"

// delays are the faults that can hold up a delivery on its way, or keep a command from a sidecar.
var delays = slices.Concat(brokerFaults, []Kind{FreezeSidecar, FreezeApp, Delay, Cut, HalfOpen, MoveLeaders})

// obstacles are the faults that can make a command fail.
var obstacles = slices.Concat(delays, outages, []Kind{StopSidecar, KillApp, StopApp, Scale, Drain, LoseOffsets, RecreateTopic, Pause})

// checkCommands holds each command that succeeded to what it promises.
func (c *checker) checkCommands() {
	for _, f := range c.Faults {
		switch {
		case !slices.Contains([]Kind{Skip, Pause, Redrive, Discard}, f.Kind):
		case f.Failure != "":
			c.checkFailure(f)
		case f.Kind == Skip:
			c.checkSkip(f)
		case f.Kind == Pause:
			c.checkPause(f)
		default:
			c.checkRepair(f)
		}
	}
}

func (c *checker) checkFailure(f Fault) {
	if !slices.ContainsFunc(c.Faults, func(o Fault) bool {
		return o != f && slices.Contains(obstacles, o.Kind) && o.From <= f.To && f.From-aftermath <= o.To
	}) {
		c.fail(Obeyed, func() string {
			return c.timeline(f.Log.Partition, f.From, f.To, nil, "%s failed: %s", f.Kind, f.Failure)
		})
	}
}

func (f Fault) skips(r *record) bool {
	return f.Kind == Skip && f.Log == r.log && f.Offset <= r.Offset && r.Offset < f.End
}

// skipped tells whether a skip of the record ran in the span.
func (c *checker) skipped(r *record, from, to Time) bool {
	return slices.ContainsFunc(c.Faults, func(f Fault) bool {
		// The pod of a caller that gave up may go on for a while.
		return f.skips(r) && f.From <= to && (from <= f.To || f.Failure != "" && from <= f.To+2*aftermath)
	})
}

// checkSkip demands that the records are done when the command ends, and come no more.
func (c *checker) checkSkip(f Fault) {
	for _, r := range c.byLog[f.Log] {
		if !f.skips(r) {
			continue
		}
		if r.doneAt(0) > f.To {
			c.fail(Obeyed, func() string { return c.timelineOf(r, f.To, "had no dead letter when its skip succeeded") })
		}
		for _, v := range r.visits {
			if v.At > f.To+c.Settings.Prompt && !c.straggles(r, v) && !c.rewound(r, f.From, v.At) {
				c.fail(Obeyed, func() string { return c.timelineOf(r, v.At, "reached pod %d after its skip", v.Pod) })
			}
		}
	}
}

func (c *checker) checkPause(f Fault) {
	for _, d := range c.Deliveries {
		if f.From+c.Settings.Prompt < d.At && d.At < f.To && !c.struck(d.Pod, f.From-aftermath, d.At, delays...) {
			c.fail(Obeyed, func() string {
				return c.timeline(d.Partition, f.From, d.At, nil, "pod %d got offset %d of %v while the group was paused", d.Pod, d.Offsets[0], d.Partition)
			})
		}
	}
}

// checkRepair demands that a redrive delivers each letter from before it that is not
// discarded, and that no redrive delivers a letter again that is redriven or discarded.
func (c *checker) checkRepair(f Fault) {
	for _, letter := range c.DeadLetters {
		r := c.byNumber[letter.Number]
		if r == nil || letter.Offset >= f.Offset || f.Kind == Discard && f.Log.Partition != r.log.Partition {
			continue
		}
		later := slices.ContainsFunc(c.letters[r], func(l DeadLetter) bool { return l.Offset > letter.Offset })
		acked := slices.ContainsFunc(c.redriven[r], func(v visit) bool { return v.At >= letter.At && v.acked <= f.To })
		if f.Kind == Redrive && !acked && !later && !c.discarded(r, letter.At, f.To) {
			c.fail(Obeyed, func() string { return c.timelineOf(r, f.To, "was left out of a redrive that succeeded") })
		}
		for _, v := range c.redriven[r] {
			if !later && v.At > f.To+c.Settings.Prompt && !c.struck(v.Pod, v.At-c.Settings.Prompt, v.At, FreezeApp, FreezeSidecar) {
				c.fail(Obeyed, func() string { return c.timelineOf(r, v.At, "was redriven after a %s had dealt with it", f.Kind) })
			}
		}
	}
}

// discarded tells whether a discard for the record's partition ran in the span.
func (c *checker) discarded(r *record, from, to Time) bool {
	return slices.ContainsFunc(c.faultsBefore(to, Discard), func(f Fault) bool {
		return f.Log.Partition == r.log.Partition && (from <= f.To || f.Failure != "")
	})
}

// checkRedriven lets only dead letters come as redriven, and only on request.
func (c *checker) checkRedriven() {
	for r, visits := range c.redriven {
		if v := visits[0]; r.lettered > v.At || len(c.faultsBefore(v.At, Redrive)) == 0 {
			c.fail(Explained, func() string {
				return c.timelineOf(r, v.At, "was redriven to pod %d without a dead letter or a redrive", v.Pod)
			})
		}
	}
}
