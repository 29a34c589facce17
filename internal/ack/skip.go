package ack

import (
	"slices"
	"time"

	"github.com/kafkasidecar/kafka-sidecar/internal/record"
)

// Withheld is a record that is kept from the app while an operator skips it.
type Withheld struct {
	*record.Record
	Attempts int32

	was        state
	retryAt    time.Time
	delayAsked bool
	// writeWaited says that its dead letter had failed and was to be written again.
	writeWaited bool
}

// WasParking tells whether its copy was being written. It leaves the ledger when that is
// durable, withheld or not.
func (w *Withheld) WasParking() bool { return w.was == parking }

// Withhold takes the range's records back from the app and sends them no more.
// They hold the commit until Pass or Restore.
func (l *Ledger) Withhold(offsets record.Range) []Withheld {
	for _, d := range slices.Clone(l.deliveries.open) {
		for i := range d.slots {
			if s := &d.slots[i]; s.verdict == open && offsets.Contains(s.offset) {
				l.closeSlot(d, s, takenBack)
			}
		}
		l.closeIfOver(d)
	}
	var withheld []Withheld
	for e := l.head; e != nil && e.Offset < offsets.To; e = e.next {
		if !offsets.Contains(e.Offset) {
			continue
		}
		w := Withheld{Record: e.Record, Attempts: e.attempts(), was: e.state}
		if e.state == delayed {
			w.retryAt, w.delayAsked = e.history.retryAt, e.history.delayAsked
		}
		if e.state == deadLettering && e.history != nil {
			w.writeWaited = e.history.deadLetter.backingOff
			e.history.deadLetter.backingOff = false
		}
		if e.state != publishing {
			l.setState(e, deadLettering)
		}
		withheld = append(withheld, w)
	}
	return withheld
}

// Restore undoes Withhold for the records that are not done.
func (l *Ledger) Restore(withheld []Withheld) {
	for _, w := range withheld {
		e := l.find(w.Offset)
		switch {
		case e == nil, w.was == publishing:
		case w.writeWaited:
			l.queueDeadLetter(e)
		case w.was == parking:
			l.setState(e, parking)
		case w.was == delayed:
			l.retry(e, w.retryAt)
			e.history.delayAsked = w.delayAsked
		case w.was != deadLettering:
			l.retry(e, time.Time{})
		}
	}
}

// Unread returns the parts of the range that are neither read nor done.
func (l *Ledger) Unread(offsets record.Range) (parts []record.Range) {
	from := max(offsets.From, l.next)
	for _, passed := range l.ahead {
		if to := min(passed.From, offsets.To); from < to {
			parts = append(parts, record.Range{From: from, To: to})
		}
		from = max(from, passed.To)
	}
	if from < offsets.To {
		parts = append(parts, record.Range{From: from, To: offsets.To})
	}
	return parts
}

// Pass makes a range done, read or not, after Withhold. The epoch is a leader
// epoch that reaches to the range's end. It is needed only for unread offsets,
// so that a truncation below them is noticed. deadLetters counts those written.
func (l *Ledger) Pass(offsets record.Range, epoch int32, deadLetters int64) {
	for e := l.head; e != nil && e.Offset < offsets.To; {
		next := e.next
		if offsets.Contains(e.Offset) {
			l.finish(e)
		}
		e = next
	}
	if unread := l.Unread(offsets); len(unread) > 0 {
		l.ahead = record.Merge(append(l.ahead, unread...))
		l.raiseTop(mark{end: unread[len(unread)-1].To, epoch: epoch})
		l.AdvancePastDone()
	}
	l.policy.Counts.DeadLettered += deadLetters
	l.version++
}

// AdvancePastDone moves Next past a done range that it has reached, which may
// hold a batch that cannot be fetched. Fetching must then start again.
func (l *Ledger) AdvancePastDone() {
	if len(l.ahead) == 0 || l.ahead[0].From > l.next || l.ahead[0].To <= l.next {
		return
	}
	l.Advance(l.ahead[0].To)
	l.last = mark{end: l.next, epoch: l.top.epoch, timestamp: l.last.timestamp}
}

// CountDeadLetters counts those that a skip has written for records outside the ledger.
func (l *Ledger) CountDeadLetters(count int64) { l.policy.Counts.DeadLettered += count }
