package ack

import (
	"math"
	"time"

	"github.com/kafkasidecar/kafka-sidecar/internal/delivery"
	"github.com/kafkasidecar/kafka-sidecar/internal/record"
)

// Progress is what may be committed.
func (l *Ledger) Progress(now time.Time) record.Progress {
	return l.progress(l.head, l.doneRanges(), l.top.epoch, now)
}

// progress takes the first entry that is not done, or nil, and what is done above it.
func (l *Ledger) progress(head *entry, done []record.Range, doneEpoch int32, now time.Time) record.Progress {
	p := record.Progress{
		Offset:     l.next,
		Epoch:      l.last.epoch,
		Gap:        l.next - l.last.end,
		Done:       done,
		DoneEpoch:  doneEpoch,
		ResumeTime: min(l.resumeTime(), now.UnixMilli()),
	}
	switch {
	case head != nil:
		p.Offset, p.Epoch, p.Gap = head.Offset, head.Epoch, 0
		p.Attempts, p.RetryAt = head.attempts(), head.askedFor()
	case len(p.Done) > 0 && p.Done[0].From <= p.Offset:
		p.Offset, p.Done = p.Done[0].To, p.Done[1:]
		p.Epoch, p.Gap = doneEpoch, 0
	case l.next == l.start.Offset:
		p.Attempts, p.RetryAt = l.start.Attempts, l.start.RetryAt
	}
	if len(p.Done) == 0 {
		p.Done, p.DoneEpoch = nil, record.NoEpoch
	}
	p.Suspects, p.Crashes = l.suspects(p.Offset)
	return p
}

// askedFor is the Unix millisecond before which the app does not want the entry, or 0.
func (e *entry) askedFor() int64 {
	if e.state != delayed || !e.history.delayAsked {
		return 0
	}
	return e.history.retryAt.Add(time.Millisecond - 1).UnixMilli()
}

func (l *Ledger) doneRanges() []record.Range {
	var ranges []record.Range
	add := func(from, to int64) {
		// Ending on a record, not in a gap after it, keeps DoneEpoch exact.
		to = min(to, l.top.end)
		if from < to {
			ranges = append(ranges, record.Range{From: from, To: to})
		}
	}
	for e, left := l.head, l.holes; left > 0; e = e.next {
		if e.doneBefore {
			add(e.prev.Offset+1, e.Offset)
			left--
		}
	}
	if l.tail != nil && l.doneAfterTail {
		add(l.tail.Offset+1, l.next)
	}
	for _, r := range l.ahead {
		add(max(r.From, l.next), r.To)
	}
	return record.Merge(ranges)
}

func (l *Ledger) resumeTime() int64 {
	if l.head == nil {
		if len(l.ahead) > 0 {
			// The records still to be read in the holes may be older than the last one.
			return max(0, min(l.last.timestamp, l.start.ResumeTime))
		}
		return max(0, l.last.timestamp)
	}
	earliest := int64(math.MaxInt64)
	for _, c := range l.chunks {
		if c.live == len(c.entries) {
			earliest = min(earliest, c.earliest)
			continue
		}
		for i := range c.entries {
			if e := &c.entries[i]; e.state != done {
				earliest = earlier(earliest, e.Timestamp)
			}
		}
	}
	return earliest
}

// earlier takes a record without a timestamp to be as old as can be.
func earlier(earliest, timestamp int64) int64 { return min(earliest, max(0, timestamp)) }

// suspects spans the records that have seen the most crashes of the app.
func (l *Ledger) suspects(from int64) (span record.Range, crashes int32) {
	note := func(r record.Range, seen int32) {
		switch {
		case seen > crashes:
			span, crashes = r, seen
		case seen == crashes && seen > 0:
			span.To = r.To
		}
	}
	for e := l.head; e != nil; e = e.next {
		if e.history != nil {
			note(record.Range{From: e.Offset, To: e.Offset + 1}, e.history.crashes)
		}
	}
	unread := record.Range{From: max(l.start.Suspects.From, l.next, from), To: l.start.Suspects.To}
	if unread.From < unread.To {
		note(unread, l.start.Crashes)
	}
	return span, crashes
}

// Head describes the first record that is not done. Unless it has a Failure, the record
// may be read only until the ledger changes.
type Head struct {
	*record.Record
	Attempts int32
	// Failure is the last one, or empty when it has not failed.
	Failure string
	// Fault is the kind of that failure.
	Outcome delivery.Outcome
	// HeldBack says that it spends no attempts, because the app seems broken.
	HeldBack bool
	// DeadLetterError is why its dead letter could not be written.
	DeadLetterError string
	// RetryAt is zero unless it is backing off.
	RetryAt time.Time
	// Out says that it is with the app, and DeadLettering that it will not be again.
	Out, DeadLettering bool
	// Parking says that its copy is on its way to the retry topic.
	Parking bool
	// Publishing says that it has its verdict, and awaits its outputs. It then has no failure here.
	Publishing bool
}

// Head returns the record that holds the commit, if there is one.
func (l *Ledger) Head() (Head, bool) {
	e := l.head
	if e == nil {
		return Head{}, false
	}
	head := Head{Record: e.Record, Out: e.state == out, DeadLettering: e.state == deadLettering, Parking: e.state == parking}
	if e.state == publishing {
		head.Publishing, head.Attempts = true, e.attempts()
		return head, true
	}
	if h := e.history; h != nil {
		head.Attempts, head.Failure, head.DeadLetterError = h.attempts, h.reason, h.deadLetter.err
		head.Outcome, head.HeldBack = h.outcome, l.guardFor(h).holdsBack(&h.evidence)
		if e.state == delayed || h.deadLetter.backingOff {
			head.RetryAt = h.retryAt
		}
	}
	if e.state == unprepared && e.Prepared != nil && e.Prepared.Error != "" {
		head.Failure, head.Outcome = e.Prepared.Error, delivery.AwaitsSchema
	}
	return head, true
}

// Offset is the lowest offset that is not known to be done.
func (l *Ledger) Offset() int64 {
	if l.head != nil {
		return l.head.Offset
	}
	return l.next
}
