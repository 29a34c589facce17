package park

import (
	"slices"
	"time"

	"github.com/kafkasidecar/kafka-sidecar/internal/ack"
	"github.com/kafkasidecar/kafka-sidecar/internal/record"
)

// sourceState keeps a key's order where the source and the index overlap, as they do
// after a crash or a reset: a parked record then lies ahead of what has been read.
type sourceState struct {
	// highest is the last id in this log that the scan found, if found is set. A record
	// after it is neither parked already nor earlier than one that is.
	highest ID
	found   bool
	// unread holds the entries that have that flag, by offset.
	unread []*entry
	// epoch is that of the last record read.
	epoch int32
	// earlier holds, by key and in order, the live records that come before a parked one.
	earlier map[uint64][]ID
}

// expect takes the entries that a scan has found, in order.
func (s *sourceState) expect(e *entry, log uint64, next int64) {
	if e.id.Log != log {
		return
	}
	s.highest, s.found = e.id, true
	if e.id.Offset >= next {
		e.unread, s.unread = true, append(s.unread, e)
	}
}

// ReadUpTo says that the live ledger has had every record below the offset.
func (x *Index) ReadUpTo(next int64) {
	for s := &x.source; len(s.unread) > 0 && s.unread[0].id.Offset < next; s.unread = s.unread[1:] {
		x.markRead(s.unread[0])
		s.unread[0] = nil
	}
}

// ReadToEnd says that the source has no further record. A parked one that is still unread
// was cut from the log.
func (x *Index) ReadToEnd() {
	for _, e := range x.source.unread {
		x.markRead(e)
	}
	x.source.unread = nil
}

// readEpoch follows a record of the epoch. The log has none of an earlier epoch after it.
func (x *Index) readEpoch(epoch int32) {
	x.source.epoch = epoch
	x.source.unread = slices.DeleteFunc(x.source.unread, func(e *entry) bool {
		if e.id.Epoch != record.NoEpoch && e.id.Epoch < epoch {
			x.markRead(e)
		}
		return !e.unread
	})
}

func (x *Index) markRead(e *entry) {
	e.unread = false
	if e.state != ending {
		x.reschedule(x.queues[e.key])
	}
}

// Live returns the index as the partition's live ledger sees it.
func (x *Index) Live() ack.Parking { return live{x} }

type live struct{ *Index }

func (x *Index) idOf(r *record.Record) ID {
	return ID{Log: x.log, Offset: r.Offset, Epoch: max(r.Epoch, record.NoEpoch), Partition: x.rules.Source.Number}
}

func (x *Index) keyOf(id ID, r *record.Record) uint64 {
	if !x.rules.Keyed {
		return keyHash(id, nil)
	}
	return keyHash(id, r.Key)
}

func (x *Index) overlaps(id ID) bool { return x.source.found && x.compare(id, x.source.highest) <= 0 }

// Has tells whether a record that has yet to enter the live ledger is parked already.
func (x *Index) Has(r *record.Record) bool {
	e := x.entries[x.idOf(r)]
	return e != nil && e.checksum == r.Fingerprint().Checksum
}

func (x live) Admit(r *record.Record) bool {
	if len(x.source.unread) > 0 && r.Epoch > x.source.epoch {
		x.readEpoch(r.Epoch)
	}
	id := x.idOf(r)
	if !x.overlaps(id) {
		return true
	}
	if x.Has(r) {
		return false
	}
	key := x.keyOf(id, r)
	if q := x.queues[key]; q != nil && len(q.entries) > 0 && x.compare(id, q.entries[len(q.entries)-1].id) < 0 {
		x.source.earlier[key] = append(x.source.earlier[key], id)
		x.reschedule(q)
	}
	return true
}

func (x live) Turn(r *record.Record) ack.Turn {
	if len(x.entries) == 0 {
		return ack.TurnSend
	}
	id := x.idOf(r)
	// Without epochs, a log that was truncated gives another record the id of a parked
	// one. Its copy would replace that one's.
	if x.overlaps(id) && x.entries[id] != nil {
		return ack.TurnWait
	}
	q := x.queues[x.keyOf(id, r)]
	switch {
	case q == nil:
		return ack.TurnSend
	case len(q.entries) == 0 || x.compare(id, q.entries[0].id) < 0:
		if q.ending > 0 {
			return ack.TurnWait
		}
		return ack.TurnSend
	case x.rules.WaitInSource, q.window > 1 && len(q.entries) <= maxWindow:
		// A busy key that works again would otherwise never run out of parked records.
		return ack.TurnWait
	}
	return ack.TurnPark
}

func (x live) Park(r *record.Record, why ack.Parked, now time.Time) bool {
	if x.LimitIsFull() {
		return false
	}
	id := x.idOf(r)
	e := x.insert(&entry{id: id, key: x.keyOf(id, r), parkedAt: now.UnixMilli(), state: copying})
	x.addCopy(e, r, why, Place{Offset: r.Offset})
	x.leftSource(id, r)
	return true
}

func (x live) Finished(r *record.Record) {
	if len(x.entries)+len(x.source.earlier) == 0 {
		return
	}
	id := x.idOf(r)
	if e := x.entries[id]; e != nil && e.state == copying {
		x.end(e) // It was skipped.
	}
	x.leftSource(id, r)
}

// leftSource lets the parked records go on that waited for a live one.
func (x *Index) leftSource(id ID, r *record.Record) {
	if len(x.source.earlier) == 0 {
		return
	}
	key := x.keyOf(id, r)
	earlier := x.source.earlier[key]
	switch i := slices.Index(earlier, id); {
	case i < 0:
		return
	case len(earlier) == 1:
		delete(x.source.earlier, key)
	case i == 0:
		x.source.earlier[key] = earlier[1:]
	default:
		x.source.earlier[key] = slices.Delete(earlier, i, i+1)
	}
	if q := x.queues[key]; q != nil {
		x.reschedule(q)
	}
}

// waitsForSource tells whether an earlier record of the entry's key may yet go out live.
func (x *Index) waitsForSource(e *entry) bool {
	earlier := x.source.earlier[e.key]
	return e.unread || len(earlier) > 0 && x.compare(earlier[0], e.id) < 0
}
