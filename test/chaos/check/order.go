package check

// checkOrder demands that a record arrives only after those that it waits for
// are done. That holds across pods, crashes and lost assignments too.
func (c *checker) checkOrder(log Log) {
	if c.Settings.Ordering == "none" {
		return
	}
	// slowest holds, for each key or for the partition, the record so far that gave way last.
	slowest := map[string]*record{}
	records := c.byLog[log]
	for i, r := range records {
		queue := ""
		if c.Settings.Ordering == "key" {
			queue = r.Key
		}
		for _, v := range r.visits {
			before := slowest[queue]
			if c.Settings.Ordering == "partition" && v.index > 0 {
				before = c.passedOver(records[:i], v)
			}
			if v.index > 0 && v.Offsets[v.index-1] >= r.Offset {
				c.fail(Ordered, func() string { return c.storyOf(r, v.At, "came behind offset %d in its batch", v.Offsets[v.index-1]) })
			} else if before != nil && c.givesWayAt(before) > v.At {
				c.fail(Ordered, func() string {
					return c.storyOf(before, v.At, "was open when offset %d, which waits for it, reached pod %d", r.Offset, v.Pod)
				})
			}
		}
		if slowest[queue] == nil || c.givesWayAt(r) > c.givesWayAt(slowest[queue]) {
			slowest[queue] = r
		}
	}
}

// passedOver finds an open record between a visit and its neighbour in the batch.
func (c *checker) passedOver(earlier []*record, v visit) *record {
	for i := len(earlier) - 1; i >= 0 && earlier[i].Offset > v.Offsets[v.index-1]; i-- {
		if c.givesWayAt(earlier[i]) > v.At {
			return earlier[i]
		}
	}
	return nil
}

// givesWayAt is when the records behind this one may go out.
func (c *checker) givesWayAt(r *record) Time {
	if c.Settings.OpenBatches > 1 && len(r.visits) > 0 {
		return min(r.doneAt(0), r.visits[0].At)
	}
	return r.doneAt(0)
}
