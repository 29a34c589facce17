package park

import (
	"fmt"
	"slices"
	"time"

	"github.com/kafkasidecar/kafka-sidecar/internal/ack"
	"github.com/kafkasidecar/kafka-sidecar/internal/record"
)

const (
	// writeRetry is the wait before a failed write is made again. It is short and fixed:
	// the cause is mended by a person, who then wants to see it work.
	writeRetry = 2 * time.Second
	// A round has at most so many copies, as many tombstones, and about so many bytes.
	roundWrites = 4096
	roundBytes  = 1 << 20
)

// Write is a copy, or without one a tombstone.
type Write struct {
	ID   ID
	Copy *Copy
}

// Round is writes of one partition, to be made in their order.
type Round struct {
	Source record.Partition
	// Mark is where the last copy went, or nil. Relied says that parked records rely on
	// it, so that these must go to the same log.
	Mark   *record.ParkedMark
	Relied bool
	Writes []Write
}

// Result is what became of one write.
type Result struct {
	Offset int64
	// Failure is empty once it is durable, and else gives the cause and the fix.
	Failure string
	// Unwritten says, of one that failed, that it is certainly not in the topic.
	Unwritten bool
}

// Written is the answer to a Round.
type Written struct {
	// Extent is the retry partition as it was after the writes, if any succeeded.
	Extent  Extent
	Results []Result
	// Loss is set if the writes went to a log that lacks the round's mark.
	Loss *LossError
}

// Place is where a record is in a ledger.
type Place struct {
	// Retries says that it is the retry ledger, and not the live one.
	Retries bool
	Offset  int64
}

// pendingCopy is a copy that is not yet durable. Its record stays in its ledger.
type pendingCopy struct {
	Copy
	entry *entry
	place Place
	// failure is that of its last write, which is made again at retryAt.
	failure string
	retryAt time.Time
}

// writeState is what has yet to be written. One round is under way at a time, so a
// record's tombstone never overtakes its copy.
type writeState struct {
	copies []*pendingCopy
	// tombstones are written in the order in which their records were done, so that a
	// crash repeats only the last ones of a key.
	tombstones []*entry
	// ended counts all that were ever added, and so numbers them.
	ended            int64
	tombstoneFailure string
	tombstoneRetryAt time.Time

	// roundCopies and roundTombstones are what the round under way has: the latter are
	// the first so many.
	underWay        bool
	roundCopies     []*pendingCopy
	roundTombstones int
}

func (x *Index) addCopy(e *entry, r *record.Record, why ack.Parked, place Place) {
	if !why.Due.IsZero() {
		e.due = why.Due.Add(time.Millisecond - 1).UnixMilli()
	}
	e.size = int32(r.Size() + len(why.Reason))
	x.writes.copies = append(x.writes.copies, &pendingCopy{entry: e, place: place, Copy: Copy{
		ID: e.id, Topic: x.rules.Source.Topic, Generation: x.generations[e.id.Log],
		Attempts: why.Attempts, Delays: why.Delays, ParkedAt: e.parkedAt, Due: e.due, Reason: why.Reason,
		Record: record.Record{Offset: e.id.Offset, Epoch: e.id.Epoch, Timestamp: r.Timestamp, Key: r.Key, Value: r.Value, Headers: r.Headers},
	}})
}

func (w *writeState) addTombstone(e *entry) {
	w.tombstones = append(w.tombstones, e)
	w.ended++
}

// WriteFailure is why a copy or a tombstone cannot be written, or empty.
func (x *Index) WriteFailure() string {
	w := &x.writes
	for _, c := range w.copies {
		if c.failure != "" && c.entry.state != ending {
			return fmt.Sprintf("offset %d cannot be parked: %s", c.ID.Offset, c.failure)
		}
	}
	if w.tombstoneFailure != "" {
		return "parked records that are done cannot be deleted: " + w.tombstoneFailure
	}
	return ""
}

// Ended numbers the records that are done, and Deleted counts those of them, from the
// first on, whose tombstones are durable.
func (x *Index) Ended() int64 { return x.writes.ended }

// Deleted is described at Ended.
func (x *Index) Deleted() int64 { return x.writes.ended - int64(len(x.writes.tombstones)) }

// HasWrites tells whether TakeWrites may return some, now or later.
func (x *Index) HasWrites() bool { return len(x.writes.copies)+len(x.writes.tombstones) > 0 }

// Writing tells whether it is worth waiting for the writes: there is a tombstone, or
// there are copies and none has failed.
func (x *Index) Writing() bool {
	w := &x.writes
	return len(w.tombstones) > 0 || len(w.copies) > 0 && !slices.ContainsFunc(w.copies, func(c *pendingCopy) bool { return c.failure != "" })
}

// TakeWrites starts a round, which Written must end. Without one it returns when a failed
// write is due again, or zero.
func (x *Index) TakeWrites(now time.Time) (round Round, retryAt time.Time) {
	w := &x.writes
	if w.underWay {
		return Round{}, time.Time{}
	}
	round = Round{Source: x.rules.Source, Mark: x.Mark(), Relied: x.copies > 0}
	if !round.Relied && x.mark != nil {
		round.Mark = new(*x.mark)
	}
	w.roundTombstones = 0
	if now.Before(w.tombstoneRetryAt) {
		retryAt = w.tombstoneRetryAt
	} else {
		w.roundTombstones = min(len(w.tombstones), roundWrites)
	}
	for _, e := range w.tombstones[:w.roundTombstones] {
		round.Writes = append(round.Writes, Write{ID: e.id})
	}
	if at := x.takeCopies(now); !at.IsZero() && (retryAt.IsZero() || at.Before(retryAt)) {
		retryAt = at
	}
	for _, c := range w.roundCopies {
		round.Writes = append(round.Writes, Write{ID: c.ID, Copy: &c.Copy})
	}
	w.underWay = len(round.Writes) > 0
	return round, retryAt
}

// takeCopies chooses the round's copies, and returns when the next failed one is due. A
// key's copies wait for its first, and for one that has failed. The others go together.
func (x *Index) takeCopies(now time.Time) (retryAt time.Time) {
	w := &x.writes
	w.copies = slices.DeleteFunc(w.copies, func(c *pendingCopy) bool { return c.entry.state == ending })
	w.roundCopies = nil
	waiting, bytes := map[uint64]bool{}, 0
	for _, c := range w.copies {
		e := c.entry
		switch {
		case len(w.roundCopies) == roundWrites || bytes >= roundBytes:
			return retryAt
		case waiting[e.key]:
			continue
		case !now.Before(c.retryAt):
			w.roundCopies, bytes = append(w.roundCopies, c), bytes+int(e.size)
		case retryAt.IsZero() || c.retryAt.Before(retryAt):
			retryAt = c.retryAt
		}
		if c.failure != "" || x.queues[e.key].entries[0] == e {
			waiting[e.key] = true
		}
	}
	return retryAt
}

// Written ends the round. It returns the records that may now leave their ledgers.
func (x *Index) Written(written Written, now time.Time) (parked []Place) {
	w := &x.writes
	w.underWay = false
	x.tombstonesWritten(written.Results[:w.roundTombstones], now)
	durable := map[*pendingCopy]bool{}
	for i, result := range written.Results[w.roundTombstones:] {
		c := w.roundCopies[i]
		c.entry.mayHaveCopy = c.entry.mayHaveCopy || !result.Unwritten
		if result.Failure != "" {
			c.failure, c.retryAt = result.Failure, now.Add(writeRetry)
			continue
		}
		durable[c], parked = true, append(parked, c.place)
		x.copyWritten(c, result.Offset, written.Extent)
	}
	w.copies, w.roundCopies = slices.DeleteFunc(w.copies, func(c *pendingCopy) bool { return durable[c] }), nil
	return parked
}

func (x *Index) copyWritten(c *pendingCopy, offset int64, extent Extent) {
	e := c.entry
	if x.copies == 0 {
		x.mark = &record.ParkedMark{TopicID: extent.TopicID, Partition: extent.Partition.Number, First: offset, Last: -1}
	}
	if offset > x.mark.Last {
		x.mark.Last, x.mark.LastKey, x.mark.Epoch = offset, keySum(Key(x.rules.Group, e.id)), extent.Log.Epoch
	}
	// A write that was refused at first can land after a later one.
	e.at, x.mark.First = offset, min(x.mark.First, offset)
	switch {
	case e.state == copying:
		x.setState(e, resting)
	case c.place.Retries && x.retries.loaded[c.place.Offset] == e:
		delete(x.retries.loaded, c.place.Offset)
		x.staleFirst++
		x.setState(e, resting)
	}
}

// tombstonesWritten goes as far as the first that failed. The rest are written again with it.
func (x *Index) tombstonesWritten(results []Result, now time.Time) {
	w := &x.writes
	for _, result := range results {
		e := w.tombstones[0]
		if result.Failure != "" && e.mayHaveCopy {
			w.tombstoneFailure, w.tombstoneRetryAt = result.Failure, now.Add(writeRetry)
			return
		}
		w.tombstones[0], w.tombstones, w.tombstoneFailure = nil, w.tombstones[1:], ""
		x.forget(e)
	}
}
