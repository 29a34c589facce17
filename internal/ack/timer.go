package ack

import "time"

// timer goes by offset, so that one left over pins no record's memory.
type timer struct {
	at     time.Time
	offset int64
}

// retry lets the entry go out again from the given time on, or at once when that is zero.
func (l *Ledger) retry(e *entry, at time.Time) {
	if at.IsZero() {
		l.setState(e, waiting)
	} else {
		l.setState(e, delayed)
		l.setTimer(e, at)
	}
	l.order.offer(e)
}

func (l *Ledger) retryAll(entries []*entry, at time.Time) {
	for _, e := range entries {
		l.retry(e, at)
	}
}

func (l *Ledger) setTimer(e *entry, at time.Time) {
	e.troubled().retryAt = at
	l.timers.push(timer{at, e.Offset})
}

// NextWake is when Wake next has work, or zero.
func (l *Ledger) NextWake() time.Time {
	if l.timers.len() == 0 {
		return time.Time{}
	}
	return l.timers.min().at
}

// Wake ends the back-offs that are over.
func (l *Ledger) Wake(now time.Time) {
	for l.timers.len() > 0 && !l.timers.min().at.After(now) {
		due := l.timers.pop()
		switch e := l.find(due.offset); {
		case e == nil || !e.trouble.retryAt.Equal(due.at):
		case e.state == delayed:
			l.retry(e, time.Time{})
		case e.state == dying && e.trouble.letter.backingOff:
			l.queueLetter(e)
		}
	}
}
