package ack

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/kafkasidecar/kafka-sidecar/internal/delivery"
)

// resolve returns the delivery and slots that a verdict applies to. When there
// are none, the Result is the answer.
func (l *Ledger) resolve(ref Ref, v verdict) (*Delivery, []slot, delivery.Result) {
	d := l.deliveries.bySeq[ref.Seq]
	if d == nil {
		return nil, nil, l.resolveDropped(ref, v)
	}
	slots := d.span(ref.Offset)
	if slots == nil {
		return nil, nil, delivery.Unknown
	}
	result := delivery.AlreadySettled
	for _, s := range slots {
		if s.verdict == open || s.verdict == takenBack {
			return d, slots, delivery.Applied
		}
		if s.verdict == v {
			result = delivery.Applied
		}
	}
	return nil, nil, unlessParked(slots, result)
}

// unlessParked is TooLate when a record will come again whatever the verdict.
func unlessParked(slots []slot, result delivery.Result) delivery.Result {
	if slices.ContainsFunc(slots, func(s slot) bool { return s.verdict == parkedSince }) {
		return delivery.TooLate
	}
	return result
}

// resolveDropped answers for a delivery that was all acknowledged or is too old.
func (l *Ledger) resolveDropped(ref Ref, v verdict) delivery.Result {
	switch {
	case ref.Seq == 0 || ref.Seq > l.deliveries.lastSeq || ref.Offset >= l.next:
		return delivery.Unknown
	case (ref.Offset == Whole || l.deliveries.anyParked) && ref.Seq <= l.deliveries.forgotten, l.lacksVerdict(ref.Offset):
		return delivery.TooLate
	case v == acked:
		return delivery.Applied
	}
	return delivery.AlreadySettled
}

func (l *Ledger) lacksVerdict(offset int64) bool {
	e := l.find(offset)
	return e != nil && !e.hasVerdict()
}

// Ack finishes records, also after they were taken back. It returns how
// many got their verdict now.
func (l *Ledger) Ack(ref Ref) (int, delivery.Result) { return l.ack(ref, l.finish) }

// ack passes each record that had no verdict to then.
func (l *Ledger) ack(ref Ref, then func(*entry)) (int, delivery.Result) {
	d, slots, result := l.resolve(ref, acked)
	if d == nil {
		return 0, result
	}
	count := 0
	for i := range slots {
		var e *entry
		switch s := &slots[i]; s.verdict {
		case open:
			d.acked++
			e = l.closeSlot(d, s, acked)
		case takenBack:
			s.verdict, e = acked, l.find(s.offset)
		default:
			continue
		}
		count++
		l.policy.Guard.acknowledged(slots[i].send)
		l.readAtLastAck = l.next
		if e != nil && !e.hasVerdict() {
			l.policy.Counts.Acked++
			then(e)
		}
	}
	l.closeIfOver(d)
	return count, unlessParked(slots, delivery.Applied)
}

// Reject sends records to the dead-letter topic, also after they were
// taken back. The policy must have DeadLetters.
func (l *Ledger) Reject(ref Ref, reason string) delivery.Result {
	d, slots, result := l.resolve(ref, rejected)
	if d == nil {
		return result
	}
	for i := range slots {
		var e *entry
		switch s := &slots[i]; s.verdict {
		case open:
			e = l.closeSlot(d, s, rejected)
		case takenBack:
			s.verdict, e = rejected, l.find(s.offset)
		default:
			continue
		}
		if e != nil && !e.hasVerdict() && e.state != deadLettering {
			h := e.ensureHistory()
			h.attempts++
			h.outcome, h.reason = delivery.Refused, reason
			l.deadLetter(e)
		}
	}
	l.closeIfOver(d)
	return unlessParked(slots, delivery.Applied)
}

// Fail is the app's word that records must come again. It changes nothing for
// those that were taken back, since they are coming again anyway.
func (l *Ledger) Fail(ref Ref, f Failure, now time.Time) delivery.Result {
	d, slots, result := l.resolve(ref, nacked)
	if d == nil {
		return result
	}
	for i := range slots {
		if slots[i].verdict == takenBack {
			slots[i].verdict = nacked
		}
	}
	l.failOpen(d, slots, nacked, f, now)
	return delivery.Applied
}

// TakeBack ends a delivery's open records when the app has said nothing.
func (l *Ledger) TakeBack(d *Delivery, f Failure, now time.Time) {
	l.failOpen(d, d.slots, takenBack, f, now)
}

// Extendable tells whether the Ref names something that is still open.
func (l *Ledger) Extendable(ref Ref) delivery.Result {
	d, slots, result := l.resolve(ref, open)
	if d == nil {
		return result
	}
	for _, s := range slots {
		if s.verdict == open {
			return delivery.Applied
		}
	}
	return delivery.TooLate
}

// failOpen closes the slots that are open, and applies the failure to their records.
func (l *Ledger) failOpen(d *Delivery, slots []slot, v verdict, f Failure, now time.Time) {
	// The holder drops what is behind a record that it nacks, even if that one was done meanwhile.
	dropsBehind := v == nacked && d.holder.OpenBatches > 0
	var failed []*entry
	recallFrom := int64(math.MaxInt64)
	for i := range slots {
		s := &slots[i]
		if s.verdict != open {
			continue
		}
		e := l.closeSlot(d, s, v)
		if e.state == out {
			f.send = cmp.Or(f.send, s.send)
			failed = append(failed, e)
		}
		if e.state == out || dropsBehind {
			recallFrom = min(recallFrom, s.offset)
		}
	}
	if len(failed) > 0 {
		l.version++
		l.applyFailure(failed, f, now)
	}
	if l.order.strict && recallFrom < math.MaxInt64 {
		l.deliveries.interrupted = true
		l.recallAfter(recallFrom, f)
	}
	l.closeIfOver(d)
}

// recallAfter takes back the open records behind one that failed, so that they
// come again in order and at no cost.
func (l *Ledger) recallAfter(offset int64, f Failure) {
	for i := len(l.deliveries.open) - 1; i >= 0; i-- {
		d := l.deliveries.open[i]
		for j := len(d.slots) - 1; j >= 0 && d.slots[j].offset > offset; j-- {
			if s := &d.slots[j]; s.verdict == open {
				if e := l.closeSlot(d, s, takenBack); e.state == out {
					if f.Outcome == delivery.Cut {
						e.ensureHistory().countCrash()
					}
					l.retry(e, time.Time{})
				}
			}
		}
		l.closeIfOver(d)
	}
}
