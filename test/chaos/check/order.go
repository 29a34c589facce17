package check

// pass is one way through records: the first, or a replay of some that were done.
type pass struct {
	records []*record
	replay  bool
	// A replay begins with its commit, some time after it was ordered.
	ordered, began Time
}

// checkOrder demands that a record arrives only after those that it waits for
// are done. That holds across pods, crashes and lost assignments too.
func (c *checker) checkOrder(p pass) {
	if c.Settings.Ordering == "none" {
		return
	}
	// slowest holds, for each key or for the partition, the record so far that gave way last.
	slowest := map[string]*record{}
	for i, r := range p.records {
		queue := ""
		if c.Settings.Ordering == "key" {
			queue = r.Key
		}
		for _, v := range r.visits {
			if p.replay && (v.At < p.began || c.straggles(r, v)) {
				continue
			}
			before := slowest[queue]
			if c.Settings.Ordering == "partition" && v.index > 0 {
				before = c.passedOver(p, i, v)
			}
			if v.index > 0 && v.Offsets[v.index-1] >= r.Offset {
				c.fail(Ordered, func() string {
					return c.timelineOf(r, v.At, "came behind offset %d in its batch", v.Offsets[v.index-1])
				})
			} else if before != nil && c.givesWayAt(p, before) > v.At {
				c.fail(Ordered, func() string {
					return c.timelineOf(before, v.At, "was open when offset %d, which waits for it, reached pod %d", r.Offset, v.Pod)
				})
			}
		}
		if slowest[queue] == nil || c.givesWayAt(p, r) > c.givesWayAt(p, slowest[queue]) {
			slowest[queue] = r
		}
	}
}

// straggles tells whether a visit may be from before a replay although it came
// during it: it was held up on its way, or its sidecar had lost the partition unawares.
func (c *checker) straggles(r *record, v visit) bool {
	from := v.At - c.Settings.Prompt
	return c.struck(v.Pod, from, v.At, FreezeApp, FreezeSidecar) || c.ousted(v.Pod, r, from, v.At)
}

// passedOver finds an open record between a visit of the pass's nth and its neighbour in the batch.
func (c *checker) passedOver(p pass, n int, v visit) *record {
	for i := n - 1; i >= 0 && p.records[i].Offset > v.Offsets[v.index-1]; i-- {
		if c.givesWayAt(p, p.records[i]) > v.At {
			return p.records[i]
		}
	}
	return nil
}

// givesWayAt is when the records behind this one may go out.
func (c *checker) givesWayAt(p pass, r *record) Time {
	done := r.doneAt(p.ordered)
	for _, v := range r.visits {
		if c.Settings.OpenBatches > 1 && v.At >= p.ordered {
			return min(done, v.At)
		}
	}
	return done
}
