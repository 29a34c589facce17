package ack

import (
	"fmt"
	"time"

	"github.com/kafkasidecar/kafka-sidecar/internal/delivery"
	"github.com/kafkasidecar/kafka-sidecar/internal/record"
)

// Generous bounds on what a message adds to its records' own bytes.
const (
	batchFraming  = 512
	recordFraming = 256
	headerFraming = 16
	schemaFraming = 64
)

// maxBatchBytes is gRPC's default limit, which only a lone record may pass.
const maxBatchBytes = 4 << 20

// Hold is why no record may go out.
type Hold int

// The holds. Only the first four can come from Ledger.Hold.
const (
	NoHold Hold = iota
	// HoldNothingReady means that no record is there, or that each waits for a
	// back-off, its key or a dead letter.
	HoldNothingReady
	HoldOpenBatches
	HoldDoneRanges
	// HoldOtherHolder means that the partition's open batches are on another stream.
	HoldOtherHolder
	HoldBytes
	// HoldIsolation means that the next record must be alone in the subscription.
	HoldIsolation
	// HoldMemory means that the next record could not fail within the memory.
	HoldMemory
	// HoldOtherRoute means that the next record is not for the taker's route.
	HoldOtherRoute
)

// Room is what the taker of a delivery can accept.
type Room struct {
	Holder  *Holder
	Records int
	// Bytes is the most that the holder may hold in all, or 0 for any amount.
	Bytes int64
	// MessageBytes is the largest message that the app takes, or 0 for any.
	MessageBytes int
	// MayIsolate says that a record may be tried alone now.
	MayIsolate bool
	// DelayIsolatedUntil is set while another record is being tried alone. One that must
	// be too waits until then, and those behind it go on if the order allows.
	DelayIsolatedUntil time.Time
	// OverBudget says that failures have used up the memory. No more records then go
	// out for the first time than could fail within the allowance, but for the head.
	OverBudget bool
	// Probe asks for one record, and another than the last probe's if the order
	// allows it, so that one bad record cannot pass for an outage.
	Probe bool
	// Request keeps the delivery open, whatever its verdicts, until EndRequest.
	Request bool
	// Route is what all the delivery's records must have.
	Route int
}

// Hold tells why Take would return nothing to anybody.
func (l *Ledger) Hold() Hold {
	e := l.order.peek()
	switch {
	case e == nil, l.order.strict && l.states[deadLettering] > 0:
		return HoldNothingReady
	case l.order.strict && (len(l.deliveries.open) >= l.maxOpenBatches() || l.deliveries.requests > 0):
		// Requests can overtake each other, so the next waits for the answer.
		return HoldOpenBatches
	case l.runsAhead(e):
		return HoldDoneRanges
	}
	return NoHold
}

// maxOpenBatches goes by the holder of the open ones.
func (l *Ledger) maxOpenBatches() int {
	open := l.deliveries.open
	switch {
	case len(open) == 0 || open[0].holder.OpenBatches == 0:
		return l.policy.MaxOpenBatches
	case l.deliveries.interrupted:
		// After a failure this holder drops every batch that follows another.
		return 1
	}
	return open[0].holder.OpenBatches
}

// NextRoute is the route of the record that may go out next, or 0.
func (l *Ledger) NextRoute() int {
	if e := l.order.peek(); e != nil {
		return e.Route()
	}
	return 0
}

// Postpone delays the next record at no cost in attempts, so that those of other routes
// can go on. It is false when the order lets none overtake it.
func (l *Ledger) Postpone(until time.Time) bool {
	e := l.order.peek()
	if e == nil || l.order.strict {
		return false
	}
	l.retry(e, until)
	return true
}

// Take opens the next delivery, or tells why there is none.
func (l *Ledger) Take(room Room, now time.Time) (*Delivery, Hold) {
	first, hold := l.first(room, now)
	if hold != NoHold {
		return nil, hold
	}
	// A delivery that fails is kept, so one of a single record must not have room for more.
	limit, space := min(room.Records, first.batchLimit()), maxBatchBytes
	if room.MessageBytes > 0 {
		space = min(space, room.MessageBytes)
	}
	isolated := l.isolated(first)
	if room.Probe || isolated {
		limit = 1
	}
	d := l.open(room, min(limit, l.Sendable()+1))
	d.Isolated = isolated
	space -= batchFraming
	for e := first; e != nil; e = l.order.peek() {
		size := e.AppSize()
		limit = min(limit, e.batchLimit())
		space -= size + framing(e.Record)
		batchFull := len(d.slots) >= limit || space < 0 || !room.fits(size)
		goesApart := e.Route() != room.Route || l.readiness(e.Record) != record.Ready || l.isolated(e)
		if e != first && (batchFull || goesApart || l.runsAhead(e) || room.OverBudget && l.lacksMemory(e)) {
			break
		}
		l.send(d, e, size)
	}
	if h := first.history; h != nil {
		d.AloneFor, d.UnavailableBefore, d.TimeOuts = h.aloneFor, h.unavailableCount > 0 && d.Len() == 1, h.timeOuts
	}
	return d, NoHold
}

// first picks the record that starts a delivery, failing those that cannot go out.
func (l *Ledger) first(room Room, now time.Time) (*entry, Hold) {
	for {
		if hold := l.Hold(); hold != NoHold {
			return nil, hold
		}
		if l.order.strict && len(l.deliveries.open) > 0 && l.deliveries.open[0].holder != room.Holder {
			return nil, HoldOtherHolder
		}
		e := l.order.peek()
		if room.OverBudget && l.lacksMemory(e) {
			return nil, HoldMemory
		}
		if e.Route() != room.Route {
			return nil, HoldOtherRoute
		}
		if room.Probe && !l.order.strict {
			e = l.nextProbe(e)
		}
		size := e.AppSize()
		needed := batchFraming + size + framing(e.Record)
		switch {
		case l.readiness(e.Record) != record.Ready:
			l.failUnready(e, now)
		case room.MessageBytes > 0 && needed > room.MessageBytes:
			l.policy.Counts.Failed++
			l.countAttempt(e, Failure{Outcome: delivery.Refused, send: l.policy.Counts.Delivered, Reason: fmt.Sprintf(
				"the record is too large: its %d bytes need a message of %d and the stream takes %d; "+
					"raise max_message_bytes and the client's own limit", size, needed, room.MessageBytes)}, now)
		case l.isolated(e) && !room.DelayIsolatedUntil.IsZero():
			l.retry(e, room.DelayIsolatedUntil)
		case l.isolated(e) && !room.MayIsolate:
			return nil, HoldIsolation
		case room.Holder.Records > 0 && !room.fits(size):
			return nil, HoldBytes
		default:
			return e, NoHold
		}
	}
}

// nextProbe returns the first ready entry of the same route after the last probe, else lowest.
func (l *Ledger) nextProbe(lowest *entry) *entry {
	probe := lowest
	for e := lowest; e != nil; e = e.next {
		if e.Offset >= l.deliveries.probeFrom && e.state == waiting && !e.keyBusy && l.order.isCleared(e) && e.Route() == lowest.Route() {
			probe = e
			break
		}
	}
	l.deliveries.probeFrom = probe.Offset + 1
	return probe
}

func (r Room) fits(size int) bool { return r.Bytes == 0 || r.Holder.Bytes+int64(size) <= r.Bytes }

func framing(r *record.Record) int {
	size := recordFraming
	for _, h := range r.Headers {
		size += headerFraming + len(h.Key)
	}
	if p := r.Prepared; p != nil {
		size += len(p.Error)
		for _, schema := range []*record.Schema{p.KeySchema, p.ValueSchema} {
			if schema != nil {
				size += schemaFraming + len(schema.Name)
			}
		}
	}
	return size
}
