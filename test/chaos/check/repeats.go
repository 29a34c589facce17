package check

import (
	"slices"
	"time"
)

// aftermath is how long after a fault a sidecar may still lose its partitions
// or fail its last commit by it: a session time-out and a reconnect.
const aftermath = 8 * time.Second

var brokerFaults = []Kind{RestartBroker, RestartCoordinator, KillBroker, KillCoordinator, FreezeBroker, FreezeCoordinator, TwoBrokersDown, UncleanElection}

// outages are the faults that can keep a sidecar from committing.
var outages = slices.Concat(brokerFaults, []Kind{KillSidecar, FreezeSidecar, Cut, HalfOpen, MoveCoordinator})

func (c *checker) checkRepeats(log Log) {
	for _, r := range c.byLog[log] {
		for i := 1; i < len(r.visits); i++ {
			again := r.visits[i]
			unexplained := func(v visit) bool { return v.accepted != never && !c.explains(r, v, again) }
			if !c.explains(r, r.visits[i-1], again) || slices.ContainsFunc(r.visits[:i-1], unexplained) {
				c.fail(Explained, func() string { return c.timelineOf(r, again.At, "came again to pod %d for no reason", again.Pod) })
			}
		}
	}
}

func (c *checker) explains(r *record, first, again visit) bool {
	// Either may have spent a while on its way.
	from, to := first.At-c.Settings.Prompt, again.At
	// An ack that crosses the next delivery on the way cannot stop it.
	crossed := first.Pod == again.Pod && again.At-c.Settings.Prompt < first.accepted
	counted := first.accepted != never && !crossed
	switch {
	case !counted && (first.nacked || first.rejected || !first.prompt && again.At-first.At >= c.Settings.Prompt):
		return true
	case !counted && c.recalled(first, again):
		return true
	case first.accepted == never && c.struck(first.Pod, from, to, KillApp, StopApp, Scale):
		return true
	case (!counted || first.Pod != again.Pod) && c.struck(again.Pod, from, to, FreezeApp, FreezeSidecar):
		return true
	case !counted && c.struck(first.Pod, from, to, FreezeApp, FreezeSidecar):
		return true
	case !first.stored && c.ousted(first.Pod, r, from, to), c.ousted(again.Pod, r, from, to):
		return true
	}
	return c.rewound(r, from, to)
}

// recalled tells whether a record before this one failed, which in partition
// order brings back those that are open behind it.
func (c *checker) recalled(first, again visit) bool {
	if c.Settings.Ordering != "partition" {
		return false
	}
	// A reply that lists failures acknowledges the rest in the same breath.
	nackedBefore := func(v *Verdict) bool {
		return (v.Verb == Nack || v.Verb == Release) && !v.Status && v.At <= again.At && slices.Min(v.Indexes) < first.index
	}
	if slices.ContainsFunc(first.Verdicts, nackedBefore) {
		return true
	}
	return c.Settings.OpenBatches > 1 && slices.ContainsFunc(c.troubled(first.Pod, first.Partition), func(d *Delivery) bool {
		return d.Offsets[0] < first.Offsets[0] && d.At <= first.At && first.At-d.At < aftermath
	})
}

// troubled lists the deliveries that were not acknowledged promptly and in full.
func (c *checker) troubled(pod int, p Partition) []*Delivery {
	key := holder{pod, p}
	if _, known := c.troubles[key]; !known {
		c.troubles[key] = nil
		for _, d := range c.Deliveries {
			if d.Pod == pod && d.Partition == p && !d.Redriven && slices.ContainsFunc(c.visitsOf(d), func(v visit) bool { return !v.prompt }) {
				c.troubles[key] = append(c.troubles[key], d)
			}
		}
	}
	return c.troubles[key]
}

type holder struct {
	pod       int
	partition Partition
}

// struck tells whether a fault of one of the kinds was upon the pod in the span.
func (c *checker) struck(pod int, from, to Time, kinds ...Kind) bool {
	fits := func(f Fault) bool {
		return (f.Pod == pod || f.Pod == AllPods) && f.From <= to && from <= f.To && slices.Contains(kinds, f.Kind)
	}
	return slices.ContainsFunc(c.Faults, fits) || slices.ContainsFunc(c.stalls, fits)
}

// ousted tells whether the pod had the partition in the span and then lost it.
// The sidecar's word is not enough: a fault must account for the loss.
func (c *checker) ousted(pod int, r *record, from, to Time) bool {
	return slices.ContainsFunc(c.Tenures, func(t Tenure) bool {
		return !t.Orderly && t.Pod == pod && t.Partition == r.log.Partition && t.From <= to && from <= t.To &&
			c.struck(pod, t.To-aftermath, t.To, outages...)
	})
}

// rewound tells whether the position was put at or before the record in the span.
func (c *checker) rewound(r *record, from, to Time) bool {
	ordered := func(f Fault) bool {
		return f.Kind == Reset && f.Log == r.log && f.Offset <= r.Offset && f.From <= to && from <= f.To
	}
	reported := func(m Recovery) bool {
		return (m.Cause == "operator_reset" || c.restores(m)) && m.Partition == r.log.Partition && m.New <= r.Offset && from <= m.At && m.At <= to
	}
	return slices.ContainsFunc(c.Faults, ordered) || slices.ContainsFunc(c.Recoveries, reported)
}
