package ack

import (
	"math"
	"slices"
	"strings"
	"unsafe"

	"github.com/kafkasidecar/kafka-sidecar/internal/record"
)

// What the ledger's own parts take, in bytes.
const (
	slotCost   = int64(unsafe.Sizeof(slot{}))
	entryCost  = int64(unsafe.Sizeof(entry{})+unsafe.Sizeof(record.Record{})) + slotCost
	headerCost = int64(unsafe.Sizeof(record.Header{}))
	chunkCost  = int64(unsafe.Sizeof(chunk{})) + 8
	// historyCost includes a timer, and one that is left over.
	historyCost = int64(unsafe.Sizeof(failureHistory{}) + 2*unsafe.Sizeof(timer{}))
	// deliveryCost includes what finds the delivery, and what the caller keeps for it.
	deliveryCost = int64(unsafe.Sizeof(Delivery{})) + 336
)

// shortReason is the bytes that a reason keeps when the allowance is used up.
const shortReason = 64

// Cost is the memory that the ledger's records and their failures take. A ledger
// without records holds no more than its allowance, which is not counted.
func (l *Ledger) Cost() int64 {
	cost := l.cost + l.historyBytes
	if l.head != nil {
		cost += l.deliveries.pastBytes
	}
	return cost
}

// FailureCost is the part of Cost that goes to the records' failures. It grows
// as records are sent, not as they are read.
func (l *Ledger) FailureCost() int64 { return l.historyBytes }

// LacksMemory tells whether Take holds the next record back when Room.OverBudget is set.
func (l *Ledger) LacksMemory() bool {
	e := l.order.peek()
	return e != nil && l.lacksMemory(e)
}

func (l *Ledger) lacksMemory(e *entry) bool {
	return e.history == nil && e != l.head && l.historyBytes+int64(l.Out())*historyCost > l.allowance()
}

// Reclaimable is about how much of Cost goes to records that are done but share
// their memory with one that is not.
func (l *Ledger) Reclaimable() int64 { return l.doneBytes }

func (l *Ledger) allowance() int64 {
	if l.policy.Allowance == nil {
		return math.MaxInt32
	}
	return l.policy.Allowance()
}

func (e *entry) cost() int64 { return recordCost(e.Record) }

func recordCost(r *record.Record) int64 {
	return entryCost + int64(r.Size()) + int64(len(r.Headers))*headerCost + r.Prepared.Cost()
}

// accountHistory updates the cost of an entry's history, and must follow every change of it.
// The whole reason is needed only for the status, which shows the head, and for a dead letter.
func (l *Ledger) accountHistory(e *entry) {
	h := e.history
	l.historyBytes -= int64(h.counted)
	if e.state == done {
		e.history = nil
		return
	}
	if len(h.reason) > shortReason && e != l.head && e.state != deadLettering && l.historyBytes > l.allowance() {
		h.reason = record.Cut(h.reason, shortReason)
	}
	h.counted = int32(historyCost) + int32(len(h.reason)+len(h.deadLetter.err))
	l.historyBytes += int64(h.counted)
}

// isUsualStep tells whether the entry is on the way that most take: it waits, goes out once,
// and is done by its ack, with nothing left that refers to it. The status may refer to one
// with a history, which it can have from the partition's former owner.
func (e *entry) isUsualStep(to state) bool {
	if e.state == waiting {
		return to == waiting || to == out
	}
	return e.state == out && to == done && e.delivery == nil && e.history == nil && !e.queued && !e.keyBusy
}

// forgetBlock leaves the chunk's memory to the collector. On any way but the usual one, a
// record may still be read after it is done, by a writer of copies, a timer or a queue.
func (c *chunk) forgetBlock() { c.block = nil }

// dropFromChunk frees the chunk of an entry that is done, if it was the last. The entry's
// record must not be read afterwards.
func (l *Ledger) dropFromChunk(e *entry) {
	c := e.chunk
	c.live--
	if c.live > 0 {
		cost := e.cost()
		c.doneBytes += cost
		l.doneBytes += cost
		return
	}
	l.cost -= c.cost
	l.doneBytes -= c.doneBytes
	i := slices.Index(l.chunks, c)
	l.chunks = slices.Delete(l.chunks, i, i+1)
	c.block.Release()
}

// Compact copies the records that are not done out of the chunks that are a
// quarter done or more, which frees those. It takes time in proportion to Pending.
func (l *Ledger) Compact() {
	moved := map[*entry]*entry{}
	for i, c := range l.chunks {
		if 4*c.doneBytes >= c.cost && c.doneBytes > 0 && !c.inUse() {
			l.chunks[i] = c.compacted(moved)
			l.cost += l.chunks[i].cost - c.cost
			l.doneBytes -= c.doneBytes
		}
	}
	if len(moved) > 0 {
		l.relink(moved)
	}
}

// inUse tells whether a request, a dead letter, a parked copy or an output may hold one of the
// records, in which case a copy would free nothing.
func (c *chunk) inUse() bool {
	for i := range c.entries {
		e := &c.entries[i]
		beingWritten := e.state == parking || e.state == publishing || e.state == deadLettering && e.history != nil && !e.history.deadLetter.backingOff
		if beingWritten || e.delivery != nil && e.delivery.inRequest {
			return true
		}
	}
	return false
}

// compacted returns a chunk of copies of the entries that are still needed, and
// notes which replaces which. One that is done may still hold its key.
func (c *chunk) compacted(moved map[*entry]*entry) *chunk {
	var needed []*entry
	for i := range c.entries {
		if e := &c.entries[i]; e.state != done || e.delivery != nil || e.keyBusy {
			needed = append(needed, e)
		}
	}
	to := &chunk{entries: make([]entry, len(needed)), live: c.live, cost: chunkCost, earliest: math.MaxInt64}
	for i, e := range needed {
		copied := &to.entries[i]
		*copied = *e
		copied.Record, copied.chunk = cloneRecord(e.Record), to
		moved[e] = copied
		to.cost += e.cost()
		to.earliest = earlier(to.earliest, e.Timestamp)
	}
	return to
}

func cloneRecord(r *record.Record) *record.Record {
	clone := *r
	clone.Key, clone.Value, clone.Headers = slices.Clone(r.Key), slices.Clone(r.Value), slices.Clone(r.Headers)
	for i, h := range r.Headers {
		clone.Headers[i] = record.Header{Key: strings.Clone(h.Key), Value: slices.Clone(h.Value)}
	}
	return &clone
}

// relink points all that refers to a moved entry at its copy.
func (l *Ledger) relink(moved map[*entry]*entry) {
	follow := func(e **entry) {
		if copied := moved[*e]; copied != nil {
			*e = copied
		}
	}
	// Entries that are done are not in the list, but may be in a key's queue.
	followKey := func(e *entry) {
		for follow(&e.sameKey); e.sameKey != nil && e.sameKey.state == done; follow(&e.sameKey) {
			e = e.sameKey
		}
	}
	follow(&l.head)
	follow(&l.tail)
	for e := l.head; e != nil; e = e.next {
		follow(&e.prev)
		follow(&e.next)
		followKey(e)
	}
	for _, d := range l.deliveries.open {
		for i := range d.slots {
			if s := &d.slots[i]; s.entry != nil {
				follow(&s.entry)
				followKey(s.entry)
			}
		}
	}
	for i := range l.deadLetters {
		follow(&l.deadLetters[i])
	}
	l.order.relink(follow)
}
