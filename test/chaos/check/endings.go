package check

func (c *checker) checkFencing() {
	for _, d := range c.Deliveries {
		if d.Redriven {
			continue // Its ack ids belong to no assignment.
		}
		end := c.endOfAckIDs(d)
		for _, v := range d.Verdicts {
			if v.At <= end || v.Reply == nil {
				continue
			}
			c.staleVerdicts++
			if len(v.Reply.Refused) < len(v.Indexes) {
				c.fail(Fenced, func() string {
					return c.timeline(d.Partition, d.At, v.At, []line{{v.At, "the verdict is sent"}},
						"pod %d accepted a verdict on offset %d of %v, whose ack id had ended at %s", d.Pod, d.Offsets[0], d.Partition, clock(end))
				})
			}
		}
	}
}

// endOfAckIDs is a time by which the delivery's ack ids must have been fenced.
func (c *checker) endOfAckIDs(d *Delivery) Time {
	// A delivery belongs to a tenure that had begun when it arrived.
	end := Time(-1)
	for _, t := range c.Tenures {
		if t.Pod == d.Pod && t.Partition == d.Partition && t.From <= d.At {
			end = max(end, t.To)
		}
	}
	if end < 0 {
		end = never
	}
	for _, r := range c.Recoveries {
		if r.Pod == d.Pod && r.Partition == d.Partition && d.At < r.At && (r.Cause == "operator_reset" || r.Cause == "topic_recreated" || r.Cause == "log_truncated") {
			end = min(end, r.At)
		}
	}
	return end
}

func (c *checker) checkExits() {
	for _, e := range c.Exits {
		// Code 1 is how a stop says that its last commit failed.
		if e.Asked && (e.Code == 0 || e.Code == 1 && c.struck(e.Pod, e.At-2*aftermath, e.At, outages...)) {
			continue
		}
		c.fail(Alive, func() string {
			return c.timeline(Partition{}, e.At, e.At, nil, "the sidecar of pod %d exited with %d (asked to: %t) after:\n%s", e.Pod, e.Code, e.Asked, e.Output)
		})
	}
}

// checkDrains lets a drain fail, as a stop may, when a fault kept it from committing.
func (c *checker) checkDrains() {
	for _, f := range c.Faults {
		if f.Kind == Drain && f.Failure != "" && !c.struck(f.Pod, f.From-aftermath, f.To, outages...) {
			c.fail(Alive, func() string {
				return c.timeline(Partition{}, f.From, f.To, nil, "the drain of pod %d failed: %s", f.Pod, f.Failure)
			})
		}
	}
}
