package ack

import (
	"slices"
	"sort"
	"time"

	"github.com/kafkasidecar/kafka-sidecar/internal/record"
)

// Holder is what one stream, or the webhook, holds without a verdict. The
// ledgers that deliver to it keep it up to date.
type Holder struct {
	Records int
	Bytes   int64
	// OpenBatches is set for a stream that is told which batches follow others. It
	// takes the place of the policy's MaxOpenBatches.
	OpenBatches int
}

// verdict is what became of one record in one delivery.
type verdict uint8

const (
	open verdict = iota
	// takenBack ended without a verdict. The app may still send one.
	takenBack
	acked
	nacked
	rejected
	// parkedSince was taken back, and its record has been parked since.
	parkedSince
)

type slot struct {
	offset int64
	// send numbers the records that the subscription has sent.
	send int64
	// entry is set while the slot is open; later it would only pin memory.
	entry   *entry
	size    int32
	verdict verdict
	// neverFailed says that the record had never failed when it was sent.
	neverFailed bool
}

// Delivery is records that went to the app together.
type Delivery struct {
	// Seq numbers the ledger's deliveries from 1.
	Seq uint64
	// Isolated says that the record is being tried alone. An earlier try has shown
	// that this takes AloneFor, or else that is 0.
	Isolated bool
	AloneFor time.Duration
	// UnavailableBefore says that it is one record, to which the app has answered
	// "unavailable" both before and after it took others.
	UnavailableBefore bool
	// InOrder says that the ledger keeps partition order, and Follows that earlier deliveries were open then.
	InOrder, Follows bool
	// TimeOuts are those of its first record.
	TimeOuts TimeOuts

	holder    *Holder
	slots     []slot
	open      int
	acked     int
	inRequest bool
}

// Len counts the delivery's records.
func (d *Delivery) Len() int { return len(d.slots) }

// Open counts those that have no verdict.
func (d *Delivery) Open() int { return d.open }

// Acked counts those that were acknowledged while they were open.
func (d *Delivery) Acked() int { return d.acked }

// Record returns a record and its attempt. It is valid right after Take.
func (d *Delivery) Record(i int) (r *record.Record, attempt int32) {
	e := d.slots[i].entry
	return e.Record, e.attempts() + 1
}

// HoldBlocks returns the blocks of the records, each with a hold for the caller. It is valid right after Take.
func (d *Delivery) HoldBlocks() (blocks []*record.Block) {
	var last *chunk
	for i := range d.slots {
		if c := d.slots[i].entry.chunk; c != last && c.block != nil {
			c.block.Hold()
			blocks, last = append(blocks, c.block), c
		}
	}
	return blocks
}

// Offset returns the offset of a record, for a Ref.
func (d *Delivery) Offset(i int) int64 { return d.slots[i].offset }

func (d *Delivery) cost() int64 { return deliveryCost + int64(cap(d.slots))*slotCost }

// Ref names a whole delivery, or one record of it.
type Ref struct {
	Seq uint64
	// Offset is Whole for all the records that have no verdict.
	Offset int64
}

// Whole is the Offset of a Ref to a batch.
const Whole int64 = -1

// span returns the slots that a Ref's offset names.
func (d *Delivery) span(offset int64) []slot {
	if offset == Whole {
		return d.slots
	}
	i := sort.Search(len(d.slots), func(i int) bool { return d.slots[i].offset >= offset })
	if i == len(d.slots) || d.slots[i].offset != offset {
		return nil
	}
	return d.slots[i : i+1]
}

// deliveryIndex keeps the deliveries that an ack id may still name.
type deliveryIndex struct {
	bySeq    map[uint64]*Delivery
	lastSeq  uint64
	open     []*Delivery
	requests int
	// interrupted says that a record has failed since the ledger last had nothing open.
	interrupted bool
	// closed and dropped hold the Seqs that Closed and Dropped have yet to report.
	closed, dropped []uint64
	// past holds closed deliveries that did not end in acks alone, for late and
	// repeated verdicts. forgotten is the highest Seq dropped from it.
	past      []*Delivery
	pastSlots int
	pastBytes int64
	forgotten uint64
	probeFrom int64
	// anyParked says that a slot has ever been parkedSince.
	anyParked bool
}

func (l *Ledger) open(room Room, capacity int) *Delivery {
	index := &l.deliveries
	index.lastSeq++
	d := &Delivery{Seq: index.lastSeq, holder: room.Holder, slots: make([]slot, 0, capacity), inRequest: room.Request}
	d.InOrder, d.Follows = l.order.strict, l.order.strict && len(index.open) > 0
	index.interrupted = index.interrupted && d.Follows
	index.bySeq[d.Seq] = d
	index.open = append(index.open, d)
	if d.inRequest {
		index.requests++
	}
	return d
}

func (l *Ledger) send(d *Delivery, e *entry, size int) {
	l.setState(e, out)
	l.noteSent(e)
	e.delivery = d
	l.policy.Counts.Delivered++
	neverFailed := e.history == nil || e.history.evidence.firstFailed == 0
	if neverFailed {
		l.policy.Guard.neverFailed++
	}
	d.slots = append(d.slots, slot{offset: e.Offset, send: l.policy.Counts.Delivered, entry: e, size: int32(size), neverFailed: neverFailed})
	d.open++
	d.holder.Records++
	d.holder.Bytes += int64(size)
}

// closeSlot ends an open slot. The caller decides what becomes of an entry that is
// not done, and calls closeIfOver.
func (l *Ledger) closeSlot(d *Delivery, s *slot, v verdict) *entry {
	e := s.entry
	s.entry, s.verdict, e.delivery = nil, v, nil
	e.wasTakenBack = e.wasTakenBack || v == takenBack
	if s.neverFailed {
		l.policy.Guard.neverFailed--
	}
	d.open--
	d.holder.Records--
	d.holder.Bytes -= int64(s.size)
	if e.hasVerdict() {
		l.order.release(e)
	}
	return e
}

func (l *Ledger) closeIfOver(d *Delivery) {
	index := &l.deliveries
	if d.open > 0 || d.inRequest {
		return
	}
	i := sort.Search(len(index.open), func(i int) bool { return index.open[i].Seq >= d.Seq })
	if i == len(index.open) || index.open[i] != d {
		return
	}
	index.open = slices.Delete(index.open, i, i+1)
	index.closed = append(index.closed, d.Seq)
	if d.acked == len(d.slots) {
		index.drop(d)
		return
	}
	l.remember(d)
}

// remember keeps enough closed deliveries for every pending record to be taken back
// several times over, as far as the allowance goes.
func (l *Ledger) remember(d *Delivery) {
	index := &l.deliveries
	index.past = append(index.past, d)
	index.pastSlots += len(d.slots)
	index.pastBytes += d.cost()
	// A record's cost includes a slot.
	allowed := l.allowance() + int64(l.Pending())*slotCost
	for index.pastSlots > 4096+4*l.Pending() || index.pastBytes > allowed && len(index.past) > 1 {
		oldest := index.past[0]
		index.past[0], index.past = nil, index.past[1:]
		index.pastSlots -= len(oldest.slots)
		index.pastBytes -= oldest.cost()
		index.forgotten = max(index.forgotten, oldest.Seq)
		index.drop(oldest)
	}
}

func (index *deliveryIndex) drop(d *Delivery) {
	delete(index.bySeq, d.Seq)
	index.dropped = append(index.dropped, d.Seq)
}

// EndRequest says that the request which carried the delivery is over.
func (l *Ledger) EndRequest(d *Delivery) {
	if d.inRequest {
		d.inRequest = false
		l.deliveries.requests--
		l.closeIfOver(d)
	}
}

// Deliveries returns the open deliveries, oldest first. The slice is the ledger's.
func (l *Ledger) Deliveries() []*Delivery { return l.deliveries.open }

// Delivery returns the delivery with a Seq, or nil when it is no longer kept.
func (l *Ledger) Delivery(seq uint64) *Delivery { return l.deliveries.bySeq[seq] }

// Closed reports the deliveries that have closed since the last call.
func (l *Ledger) Closed(each func(seq uint64)) {
	for _, seq := range l.deliveries.closed {
		each(seq)
	}
	l.deliveries.closed = l.deliveries.closed[:0]
}

// Dropped reports the closed deliveries that the ledger has stopped keeping since the
// last call, so that the caller can drop what it keeps for them.
func (l *Ledger) Dropped(each func(seq uint64)) {
	for _, seq := range l.deliveries.dropped {
		each(seq)
	}
	l.deliveries.dropped = l.deliveries.dropped[:0]
}

// Abandon takes all open deliveries off their holders' accounts. The ledger then
// only answers questions.
func (l *Ledger) Abandon() {
	for _, d := range slices.Clone(l.deliveries.open) {
		for i := range d.slots {
			if s := &d.slots[i]; s.verdict == open {
				l.closeSlot(d, s, takenBack)
			}
		}
		l.EndRequest(d)
		l.closeIfOver(d)
	}
}
