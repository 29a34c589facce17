package ack

import (
	"slices"
	"time"

	"github.com/kafkasidecar/kafka-sidecar/internal/record"
)

// letterRetry is the wait before a dead letter is written again. It is short
// and fixed: the cause is mended by a person, who then wants to see it work.
const letterRetry = 2 * time.Second

type letterState struct {
	backingOff bool
	// optional marks a skipped record, which is done even if the write fails.
	optional bool
	err      string
}

// Letter is a record to be written to the dead-letter topic.
type Letter struct {
	*record.Record
	Attempts int32
	Reason   string
}

type skip struct {
	record.Range
	reason string
}

func (l *Ledger) condemn(e *entry) {
	l.setState(e, dying)
	l.queueLetter(e)
}

func (l *Ledger) queueLetter(e *entry) {
	e.trouble.letter.backingOff = false
	l.letters = append(l.letters, e)
}

// HasLetters tells whether TakeLetters may return any.
func (l *Ledger) HasLetters() bool { return len(l.letters) > 0 }

// TakeLetters hands out the dead letters that are due. Each holds the commit
// until LetterWritten.
func (l *Ledger) TakeLetters() []Letter {
	var letters []Letter
	for _, e := range l.letters {
		if e.state == dying {
			letters = append(letters, Letter{e.Record, e.trouble.attempts, e.trouble.reason})
		}
	}
	l.letters = nil
	return letters
}

// LetterWritten finishes a record whose dead letter is durable.
func (l *Ledger) LetterWritten(offset int64) {
	l.policy.Counts.DeadLettered++
	if e := l.find(offset); e != nil {
		l.finish(e)
	}
}

// LetterFailed has the dead letter written again later.
func (l *Ledger) LetterFailed(offset int64, why string, now time.Time) {
	switch e := l.find(offset); {
	case e == nil:
	case e.trouble.letter.optional:
		l.finish(e)
	default:
		e.trouble.letter = letterState{backingOff: true, err: why}
		l.setTimer(e, now.Add(letterRetry))
	}
}

// Skip gives up on a range, read or not, and dead-letters its records if it
// can. It returns how many of the offsets were not yet done.
func (l *Ledger) Skip(offsets record.Range, reason string) int64 {
	for _, d := range slices.Clone(l.book.open) {
		for i := range d.slots {
			if s := &d.slots[i]; s.verdict == open && offsets.Contains(s.offset) {
				l.shut(d, s, lapsed)
			}
		}
		l.closeIfOver(d)
	}
	var count int64
	for e := l.head; e != nil && e.Offset < offsets.To; {
		next := e.next
		if offsets.Contains(e.Offset) {
			count++
			l.skipEntry(e, reason)
		}
		e = next
	}
	if unread := (record.Range{From: max(offsets.From, l.next), To: offsets.To}); unread.From < unread.To {
		count += unread.To - unread.From
		l.skipUnread(unread, reason)
	}
	l.version++
	return count
}

func (l *Ledger) skipEntry(e *entry, reason string) {
	if !l.policy.DeadLetters {
		l.finish(e)
		return
	}
	t := e.troubled()
	t.letter.optional, t.reason = true, reason
	if e.state != dying || t.letter.backingOff {
		l.condemn(e)
	}
}

func (l *Ledger) skipUnread(unread record.Range, reason string) {
	if l.policy.DeadLetters {
		l.skips = append(l.skips, skip{unread, reason})
		return
	}
	l.ahead = record.Merge(append(l.ahead, unread))
	l.raiseTop(mark{end: unread.To, epoch: record.NoEpoch})
}

// SkipsLeft returns the skipped offsets that are still to be read and
// dead-lettered. Progress does not hold them, so the next owner delivers them.
func (l *Ledger) SkipsLeft() (left []record.Range) {
	for _, s := range l.skips {
		if from := max(s.From, l.next); from < s.To {
			left = append(left, record.Range{From: from, To: s.To})
		}
	}
	return left
}

func (l *Ledger) applySkips(e *entry) {
	l.skips = slices.DeleteFunc(l.skips, func(s skip) bool { return s.To <= e.Offset })
	if i := slices.IndexFunc(l.skips, func(s skip) bool { return s.Contains(e.Offset) }); i >= 0 {
		l.skipEntry(e, l.skips[i].reason)
	}
}
