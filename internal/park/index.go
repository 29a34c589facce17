// Package park decides about a partition's parked records: which go to the retry topic,
// when each comes back, and in what order. It also holds that topic's format. It has no
// I/O, clock or goroutine, and is not safe for concurrent use.
//
// A parked record's life, with the file that decides each step:
//
//	live.go     it fails, or its key is parked, in the partition's live ledger
//	writes.go   its copy is written; only then may the commit pass it
//	due.go      its time comes, and its copy is fetched into the retry ledger
//	retries.go  it is tried there, and is done or parked again
//	writes.go   its tombstone is written; only then is its key free
package park

import (
	"cmp"
	"hash/maphash"
	"maps"
	"math"
	"slices"

	"github.com/kafkasidecar/kafka-sidecar/internal/record"
)

// Limit is --max-parked. The indexes of a subscription share one.
type Limit struct {
	Max    int
	parked int
}

// Rules is what an index decides by.
type Rules struct {
	Group  string
	Source record.Partition
	// LogID is what the ids of the records that are read now are made from.
	LogID string
	// Keyed says that a key's records go out in order. With WaitInSource, those behind a
	// parked one are not parked.
	Keyed, WaitInSource bool
}

type state uint8

const (
	copying   state = iota // in the live ledger until its first copy is durable
	resting                // only in the retry topic
	fetching               // on its way from there
	loaded                 // in the retry ledger
	recopying              // in the retry ledger until its next copy is durable
	withheld               // kept back while an operator skips it
	ending                 // done, but for its tombstone
)

// entry is one parked record.
type entry struct {
	id ID
	// key is the hash that names its queue.
	key uint64
	// at is its copy's offset in the retry partition, and size that copy's bytes.
	at            int64
	due, parkedAt int64
	size          int32
	// checksum tells it from another record with its id. Only a scan sets it.
	checksum uint32
	state    state
	// unread says that the source has yet to be read up to it. An earlier record of its
	// key may still come from there.
	unread bool
	// mayHaveCopy says that it needs a tombstone.
	mayHaveCopy bool
	// publishing says that its record has a verdict in the retry ledger, and awaits its outputs.
	// deleted says that their transaction held its tombstone.
	publishing, deleted bool
}

// queue is the parked records of one key. A record that is in no order has its own.
type queue struct {
	// entries are in the source's order, and leave when they are done. ending counts
	// those that have left and await their tombstones.
	entries []*entry
	ending  int32
	// out counts the entries that are fetching or loaded, and window is how many may be.
	out, window int32
	// place is its index in the schedule, or unscheduled, and due and at are what orders it there.
	place   int32
	due, at int64
}

// Index is one partition's parked records, without their bytes.
type Index struct {
	rules Rules
	limit *Limit
	// log is the ID.Log of the records that are read now.
	log         uint64
	generations map[uint64]int64

	entries map[ID]*entry
	queues  map[uint64]*queue
	// copies counts the entries that have a durable copy and are not done.
	copies int
	// mark is where the last copy was written, even if none is left. staleFirst counts
	// the copies that have gone since its First was worked out.
	mark       *record.ParkedMark
	staleFirst int

	source   sourceState
	schedule schedule
	retries  retryState
	writes   writeState
}

// NewIndex starts from what a scan has found, which may be nil, and takes that over. The
// source is read from the offset next on. Copies that could not be read are given up.
func NewIndex(rules Rules, found *Found, next int64) *Index {
	x := &Index{
		rules: rules, limit: &Limit{}, log: logOf(rules.Source, rules.LogID),
		generations: map[uint64]int64{}, entries: map[ID]*entry{}, queues: map[uint64]*queue{},
		source:  sourceState{earlier: map[uint64][]ID{}},
		retries: retryState{loaded: map[int64]*entry{}},
	}
	if found != nil {
		x.entries, x.generations, x.mark = found.entries, found.generations, new(found.mark)
	}
	x.rankCurrentLog()
	x.copies, x.staleFirst = len(x.entries), len(x.entries)
	x.limit.parked = len(x.entries)
	for _, e := range slices.SortedFunc(maps.Values(x.entries), func(a, b *entry) int { return x.compare(a.id, b.id) }) {
		if !rules.Keyed {
			e.key = keyHash(e.id, nil)
		}
		q := x.queueFor(e.key)
		q.entries = append(q.entries, e)
		x.source.expect(e, x.log, next)
	}
	slices.SortStableFunc(x.source.unread, func(a, b *entry) int { return cmp.Compare(a.id.Offset, b.id.Offset) })
	for _, q := range x.queues {
		x.reschedule(q)
	}
	if found != nil {
		for id := range found.unreadable {
			x.end(x.insert(&entry{id: id, key: keyHash(id, nil), mayHaveCopy: true}))
		}
	}
	return x
}

// rankCurrentLog puts the log that is read now after every other that has copies.
func (x *Index) rankCurrentLog() {
	rank := max(1, x.generations[x.log])
	for log, other := range x.generations {
		if log != x.log {
			rank = max(rank, other+1)
		}
	}
	x.generations[x.log] = min(rank, math.MaxInt32)
}

// compare orders records as they were produced. The epoch comes before the offset,
// since a log that was truncated uses its offsets again in a later one.
func (x *Index) compare(a, b ID) int {
	if a.Log != b.Log {
		return cmp.Or(cmp.Compare(x.generations[a.Log], x.generations[b.Log]), cmp.Compare(a.Log, b.Log))
	}
	if a.Epoch == record.NoEpoch || b.Epoch == record.NoEpoch {
		return cmp.Or(cmp.Compare(a.Offset, b.Offset), cmp.Compare(a.Epoch, b.Epoch))
	}
	return cmp.Or(cmp.Compare(a.Epoch, b.Epoch), cmp.Compare(a.Offset, b.Offset))
}

var hashSeed = maphash.MakeSeed()

// keyHash names a record's queue. A collision only orders two keys needlessly.
func keyHash(id ID, key []byte) uint64 {
	if key == nil {
		return maphash.Comparable(hashSeed, id)
	}
	return maphash.Bytes(hashSeed, key)
}

func (x *Index) queueFor(key uint64) *queue {
	q := x.queues[key]
	if q == nil {
		q = &queue{window: 1, place: unscheduled}
		x.queues[key] = q
	}
	return q
}

func (x *Index) placeIn(q *queue, id ID) int {
	i, _ := slices.BinarySearchFunc(q.entries, id, func(e *entry, id ID) int { return x.compare(e.id, id) })
	return i
}

func (x *Index) insert(e *entry) *entry {
	x.entries[e.id] = e
	x.limit.parked++
	q := x.queueFor(e.key)
	q.entries = slices.Insert(q.entries, x.placeIn(q, e.id), e)
	x.reschedule(q)
	return e
}

// setState is the only way for an entry's state to change.
func (x *Index) setState(e *entry, s state) {
	q := x.queues[e.key]
	if e.isOut() {
		q.out--
	}
	if e.hasCopy() {
		x.copies--
	}
	e.state = s
	if e.isOut() {
		q.out++
	}
	if e.hasCopy() {
		x.copies++
	}
	x.reschedule(q)
}

func (e *entry) isOut() bool   { return e.state == fetching || e.state == loaded }
func (e *entry) hasCopy() bool { return e.state != copying && e.state != ending }

// end follows a record that is done. Its key stays parked until its tombstone is durable:
// a crash would otherwise repeat it after a later record of that key.
func (x *Index) end(e *entry) {
	q := x.queues[e.key]
	if i := x.placeIn(q, e.id); i == 0 {
		q.entries[0], q.entries = nil, q.entries[1:]
	} else {
		q.entries = slices.Delete(q.entries, i, i+1)
	}
	q.ending++
	x.staleFirst++
	x.setState(e, ending)
	if e.deleted {
		x.forget(e)
	} else {
		x.writes.addTombstone(e)
	}
}

// forget follows an entry's tombstone.
func (x *Index) forget(e *entry) {
	delete(x.entries, e.id)
	x.limit.parked--
	q := x.queues[e.key]
	q.ending--
	if q.ending == 0 && len(q.entries) == 0 {
		delete(x.queues, e.key)
	}
	if len(x.entries) == 0 {
		// A map keeps the room that it once needed.
		x.entries, x.queues = map[ID]*entry{}, map[uint64]*queue{}
	}
}

// CountAgainst moves the index's records from its former limit to this one. A new index
// has a limit of its own, which lets it park nothing.
func (x *Index) CountAgainst(limit *Limit) {
	x.limit.parked -= len(x.entries)
	x.limit = limit
	x.limit.parked += len(x.entries)
}

// Cost is about the memory that the index takes, with its places in the maps.
func (x *Index) Cost() int64 {
	const entryCost, queueCost, pendingCost = 136, 104, 320
	return int64(len(x.entries)*entryCost + len(x.queues)*queueCost + len(x.writes.copies)*pendingCost)
}

// Full tells whether no further record may be parked.
func (l *Limit) Full() bool { return l.parked >= l.Max }

// LimitIsFull tells whether no further record may be parked.
func (x *Index) LimitIsFull() bool { return x.limit.Full() }

// Mark is what the partition's position must hold, or nil when no record relies on a copy.
func (x *Index) Mark() *record.ParkedMark {
	if x.copies == 0 {
		return nil
	}
	// A First that is too low does no harm, so it is worked out only now and then.
	if x.staleFirst > x.copies/8 {
		x.mark.First, x.staleFirst = x.mark.Last, 0
		for _, e := range x.entries {
			if e.hasCopy() {
				x.mark.First = min(x.mark.First, e.at)
			}
		}
	}
	return new(*x.mark)
}

// Status sums up an index. Its times are in Unix milliseconds, and 0 when there is none.
type Status struct {
	// Parked counts the records that have a copy, until their tombstones are durable.
	Parked int
	// Oldest is when the first of them was parked, and NextDue when the next may be tried.
	Oldest, NextDue int64
}

// Status takes time in proportion to the number of parked records.
func (x *Index) Status() Status {
	var status Status
	earliest := func(into *int64, at int64) {
		if *into == 0 || at < *into {
			*into = at
		}
	}
	for _, q := range x.queues {
		status.Parked += int(q.ending)
		for i, e := range q.entries {
			if !e.hasCopy() {
				continue
			}
			status.Parked++
			earliest(&status.Oldest, e.parkedAt)
			if i == 0 {
				earliest(&status.NextDue, max(e.due, e.parkedAt))
			}
		}
	}
	return status
}
