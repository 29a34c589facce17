// Package ack is the ledger of one partition: what is out, what is done, what
// may go next and what may be committed. It has no I/O, clock or goroutine, and
// is not safe for concurrent use.
package ack

import (
	"math"
	"slices"
	"sort"
	"time"

	"github.com/kafkasidecar/kafka-sidecar/internal/record"
)

// Policy is the rules of one ledger.
type Policy struct {
	Ordering       Ordering
	MaxOpenBatches int
	MaxAttempts    int
	// DeadLetters says that there is a dead-letter topic. Without one, retries never end.
	DeadLetters bool
	// Prepares says that no record goes out before it has been prepared.
	Prepares bool
	// MaxDoneRanges is the count of ranges above the commit at which only
	// records that fill a hole still go out.
	MaxDoneRanges int
	// MaxOvertaken is how many records that wait for their keys another may pass, or 0 for any number.
	MaxOvertaken int
	// Backoff is the wait after a record's nth failure, from 1.
	Backoff func(n int) time.Duration
	// Parking is nil in a ledger that has nothing to do with parked records. With it, a
	// record is parked for each of RetryDelays, or for a delay longer than BackoffMax.
	Parking     Parking
	RetryDelays []time.Duration
	BackoffMax  time.Duration
	// Allowance is the bytes that a ledger may spend on closed deliveries, and again
	// on failures before it shortens their reasons. Nil means any amount.
	Allowance func() int64
	// The rest is shared by the ledgers of a subscription. SchemaGuard never hears of a
	// success: it is for the records whose schema has decoded none.
	Guard, SchemaGuard *BrokenAppGuard
	Counts             *Counts
}

// Counts tallies what became of records.
type Counts struct {
	Delivered, Acked, Failed, Expired, Returned, DeadLettered int64
	Filtered, Undecodable, Parked                             int64
}

type state uint8

const (
	waiting       state = iota // may go out when the order allows
	out                        // with the app
	delayed                    // backing off
	deadLettering              // on its way to the dead-letter topic
	unprepared                 // waits to be decoded, filtered and routed
	parking                    // on its way to the retry topic
	publishing                 // has its verdict, and its outputs are on their way
	done
)

// entry is a record that the ledger has taken in.
type entry struct {
	*record.Record
	chunk *chunk
	// prev and next link the entries that are not done, in offset order.
	prev, next *entry
	// sameKey is the next entry that waits for this one's key.
	sameKey *entry
	// delivery is the one in which the entry is open. It outlasts a late ack.
	delivery *Delivery
	// history is nil until the record fails.
	history *failureHistory
	state   state
	// doneBefore says that a record between prev and this one is done. Offsets
	// that never held a record need no range of their own.
	doneBefore bool
	keyBusy    bool
	queued     bool
	// These are for parking. cleared says that no parked record comes before it, and
	// hasCopy that it leaves the ledger without being done for good.
	cleared, keyPassed, wasTakenBack, hasCopy bool
	// interleaved is above 0 if it had to wait for its key, with another key's record in between.
	// It counts down from maxRun over the neighbours with that key that follow.
	// interleavedBefore is how many such entries came before it.
	interleaved       uint8
	interleavedBefore uint32
}

// hasVerdict tells whether the entry will never go out again, and needs no other verdict.
func (e *entry) hasVerdict() bool { return e.state == done || e.state == publishing }

// chunk is records that were read together and share their memory, which is
// therefore free only when the last of them is done or has been copied out.
type chunk struct {
	entries []entry
	// block is released with the last record, unless it is nil by then: see forgetBlock.
	block *record.Block
	live  int
	cost  int64
	// doneBytes is the part of cost that Compact would free.
	doneBytes int64
	earliest  int64
}

// Ledger tracks one partition from a position on.
type Ledger struct {
	policy Policy
	start  record.Progress

	head, tail *entry
	// doneAfterTail is the doneBefore of the next entry to come.
	doneAfterTail bool
	chunks        []*chunk
	// cost and doneBytes are the chunks' sums, and historyBytes the entries'.
	cost, doneBytes, historyBytes int64
	states                        [done]int
	runAhead

	// next is the offset to read next, and last the record read before it.
	next int64
	last mark
	// readAtLastAck is what next was when a record last succeeded.
	readAtLastAck int64
	// top is the highest record that is done.
	top mark
	// ahead holds the ranges that are done but not yet read.
	ahead   []record.Range
	version uint64

	// prepareFrom is where TakeUnprepared goes on.
	prepareFrom   int64
	preparedBytes int64

	// highestPublishing is the highest offset that has been in that state. skippedPublishing says
	// that a record has left it without its outputs.
	highestPublishing int64
	skippedPublishing bool

	order       order
	timers      heap[timer]
	deadLetters []*entry
	// behindParked holds the offsets of the entries that got TurnWait, or found no room.
	behindParked []int64
	deliveries   deliveryIndex
}

// mark is what is remembered of a record: the offset after it, its leader epoch
// and its timestamp.
type mark struct {
	end       int64
	epoch     int32
	timestamp int64
}

func markOf(r *record.Record) mark { return mark{r.Offset + 1, r.Epoch, r.Timestamp} }

// New starts a ledger where an earlier one left off.
func New(policy Policy, start record.Progress) *Ledger {
	l := &Ledger{
		policy:     policy,
		start:      start,
		next:       start.Offset,
		last:       mark{start.Offset - start.Gap, start.Epoch, start.ResumeTime},
		ahead:      slices.Clone(start.Done),
		order:      newOrder(policy.Ordering, policy.Parking),
		timers:     heap[timer]{less: func(a, b timer) bool { return a.at.Before(b.at) }},
		deliveries: deliveryIndex{bySeq: map[uint64]*Delivery{}},
	}
	if n := len(start.Done); n > 0 {
		l.top = mark{end: start.Done[n-1].To, epoch: start.DoneEpoch}
	}
	return l
}

// Append takes in records in offset order, and keeps the slice. Their memory,
// cost bytes and what they were prepared into, counts until all are done. Records read
// before are dropped, and those that the filter excluded leave a gap. The ledger takes
// over the caller's hold of their block, which may be nil.
func (l *Ledger) Append(records []record.Record, block *record.Block, cost int64) {
	c := &chunk{entries: make([]entry, 0, len(records)), block: block, cost: cost, earliest: math.MaxInt64}
	if l.policy.Parking != nil {
		c.forgetBlock()
	}
	for i := range records {
		r := &records[i]
		if r.Prepared != nil && r.Prepared.Readiness == record.AwaitsSchema {
			r.Prepared = nil // The schema may have come since.
		}
		c.cost += r.Prepared.Cost()
		if r.Offset < l.last.end {
			continue
		}
		l.next, l.last = r.Offset+1, markOf(r)
		if l.passAhead(r.Offset) {
			continue
		}
		if l.readiness(r) == record.Excluded {
			l.policy.Counts.Filtered++
			c.doneBytes += recordCost(r)
			continue
		}
		if l.policy.Parking != nil && !l.policy.Parking.Admit(r) {
			l.raiseTop(l.last)
			l.doneAfterTail = true
			c.doneBytes += recordCost(r)
			continue
		}
		c.entries = append(c.entries, entry{Record: r, chunk: c})
		c.earliest = earlier(c.earliest, r.Timestamp)
		l.admit(&c.entries[len(c.entries)-1])
	}
	l.version++
	c.live = len(c.entries)
	if c.live == 0 {
		c.block.Release()
		return
	}
	l.chunks = append(l.chunks, c)
	l.cost += c.cost
	l.doneBytes += c.doneBytes
}

// Advance says that the log has no further record and ends at the offset. That
// can be lower than before, when a truncation took the gap after the last record.
func (l *Ledger) Advance(offset int64) {
	if offset != l.next && offset >= l.last.end {
		l.next = offset
		l.version++
		l.passAhead(offset)
	}
}

// Jump gives up the unread offsets below the given one. Records already read
// are still delivered, and hold the commit as before.
func (l *Ledger) Jump(offset int64) {
	l.Advance(max(offset, l.next))
	l.last = mark{l.next, record.NoEpoch, l.last.timestamp}
	l.raiseTop(l.last)
	l.doneAfterTail = true
}

// passAhead drops the ranges below the offset and tells whether one holds it.
func (l *Ledger) passAhead(offset int64) bool {
	for len(l.ahead) > 0 && l.ahead[0].From <= offset {
		l.doneAfterTail = true
		if offset < l.ahead[0].To {
			return true
		}
		l.ahead = l.ahead[1:]
	}
	return false
}

func (l *Ledger) admit(e *entry) {
	e.prev = l.tail
	if e.prev == nil {
		l.head = e
	} else {
		e.prev.next = e
		l.setDoneBefore(e, l.doneAfterTail)
	}
	l.tail, l.doneAfterTail = e, false
	l.states[waiting]++
	if l.policy.Prepares {
		l.countPrepared(e)
		l.queue(e)
	}
	l.order.add(e)
	l.noteAdmitted(e)
	l.inheritHistory(e)
}

func (l *Ledger) setState(e *entry, s state) {
	if !e.isUsualStep(s) {
		e.chunk.forgetBlock()
	}
	l.states[e.state]--
	e.state = s
	if s != done {
		l.states[s]++
	}
	if e.history != nil {
		l.accountHistory(e)
	}
}

// finish makes a record done, so that it never goes out again.
func (l *Ledger) finish(e *entry) {
	if e.state != done {
		l.raiseTop(markOf(e.Record))
		l.remove(e, true)
	}
}

// remove is the only way for a record to stop holding the commit. Its offset becomes
// part of a done range, or else a gap.
func (l *Ledger) remove(e *entry, inDoneRange bool) {
	l.skippedPublishing = l.skippedPublishing || e.state == publishing
	l.setState(e, done)
	if e.Prepared != nil && e.Prepared.InLane {
		// Its chunk was read without room for these bytes, and may last long.
		l.replacePrepared(e, nil)
	}
	l.preparedBytes -= e.Prepared.Cost()
	l.version++
	if l.policy.Parking != nil && !e.hasCopy {
		l.policy.Parking.Finished(e.Record)
	}
	l.order.finished(e)
	l.unlink(e, inDoneRange || e.doneBefore)
	if e.delivery == nil {
		l.order.release(e)
	}
	l.dropFromChunk(e)
}

func (l *Ledger) raiseTop(m mark) {
	if m.end > l.top.end {
		l.top = m
	}
}

func (l *Ledger) unlink(e *entry, leavesDone bool) {
	l.noteRemoved(e)
	if e.prev == nil {
		l.head = e.next
	} else {
		e.prev.next = e.next
	}
	if next := e.next; next == nil {
		l.tail, l.doneAfterTail = e.prev, l.doneAfterTail || leavesDone
	} else {
		next.prev = e.prev
		l.setDoneBefore(next, e.prev != nil && (next.doneBefore || leavesDone))
	}
	e.prev, e.next = nil, nil
}

// find returns the entry at the offset, or nil when it is done or unknown.
func (l *Ledger) find(offset int64) *entry {
	i := sort.Search(len(l.chunks), func(i int) bool { return l.chunks[i].entries[0].Offset > offset })
	if i == 0 {
		return nil
	}
	entries := l.chunks[i-1].entries
	j := sort.Search(len(entries), func(j int) bool { return entries[j].Offset >= offset })
	if j == len(entries) || entries[j].Offset != offset || entries[j].state == done {
		return nil
	}
	return &entries[j]
}

// Pending counts the records that are not done.
func (l *Ledger) Pending() int {
	return l.states[waiting] + l.states[out] + l.states[delayed] + l.states[deadLettering] + l.states[unprepared] +
		l.states[parking] + l.states[publishing]
}

// Out counts the records that are with the app and not done.
func (l *Ledger) Out() int { return l.states[out] }

// Sendable is about how many records could go out without reading more.
func (l *Ledger) Sendable() int {
	if l.policy.Ordering == OrderKey {
		return l.order.ready.len()
	}
	return l.states[waiting]
}

// Version changes whenever Progress may have.
func (l *Ledger) Version() uint64 { return l.version }

// Next returns the offset to read next.
func (l *Ledger) Next() int64 { return l.next }

// LastRead returns the offset after the last record that was read, and that
// record's leader epoch. It is below Next by a gap, of which no epoch is known.
func (l *Ledger) LastRead() (end int64, epoch int32) { return l.last.end, l.last.epoch }
