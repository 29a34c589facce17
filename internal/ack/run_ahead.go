package ack

// This file keeps what is done above the commit small enough for the commit's metadata.

// maxRun is how many neighbours of one key count as interleaved. They are done in order, so
// they make one range or hole, and so many stand for the bytes that a long one takes.
const maxRun = 16

// runAhead counts what a record would leave behind if it went out.
type runAhead struct {
	// sentEnd is the offset after the highest record that has gone out within the limits.
	sentEnd int64
	// holes counts the entries with doneBefore set, and sentHoles those below sentEnd.
	holes, sentHoles int
	// interleaved counts the entries that are so and are not done, and admitted all that
	// ever were. The second may wrap around.
	interleaved int
	admitted    uint32
}

// runsAhead tells whether an entry must wait until more of those before it are done.
func (l *Ledger) runsAhead(e *entry) bool {
	if e.Offset >= l.top.end && l.holes+len(l.ahead) >= l.policy.MaxDoneRanges {
		return true
	}
	// Below a skip or a former owner's ranges, a record may split a hole as well as fill one.
	return e.Offset >= l.sentEnd && (l.sentHoles >= l.policy.MaxDoneRanges || l.overtakesTooMany(e))
}

// overtakesTooMany keeps a rare key from running far ahead in a backlog. Each record that
// it passes can become a hole, when the keys of those go on at different speeds.
func (l *Ledger) overtakesTooMany(e *entry) bool {
	fromHereOn := int(l.admitted - e.interleavedBefore)
	return l.policy.MaxOvertaken > 0 && l.interleaved-fromHereOn >= l.policy.MaxOvertaken
}

// noteAdmitted follows the order's add.
func (r *runAhead) noteAdmitted(e *entry) {
	switch {
	case !e.keyBusy:
	case e.prev == nil || e.prev.sameKey != e:
		e.interleaved = maxRun
	case e.prev.interleaved > 0:
		e.interleaved = e.prev.interleaved - 1
	}
	e.interleavedBefore = r.admitted
	if e.interleaved > 0 {
		r.admitted++
		r.interleaved++
	}
}

func (l *Ledger) noteSent(e *entry) {
	if l.runsAhead(e) {
		return // A probe may go beyond the limits, but must not lift them for all below it.
	}
	for passed := e; passed != nil && passed.Offset >= l.sentEnd; passed = passed.prev {
		if passed.doneBefore {
			l.sentHoles++
		}
	}
	l.sentEnd = max(l.sentEnd, e.Offset+1)
}

func (r *runAhead) noteRemoved(e *entry) {
	r.setDoneBefore(e, false)
	if e.interleaved > 0 {
		r.interleaved--
	}
}

func (r *runAhead) setDoneBefore(e *entry, doneBefore bool) {
	if e.doneBefore == doneBefore {
		return
	}
	change := -1
	if e.doneBefore = doneBefore; doneBefore {
		change = 1
	}
	r.holes += change
	if e.Offset < r.sentEnd {
		r.sentHoles += change
	}
}
