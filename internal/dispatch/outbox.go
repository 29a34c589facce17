package dispatch

import (
	"hash/maphash"
	"math"
	"slices"
	"time"

	"github.com/kafkasidecar/kafka-sidecar/internal/ack"
	"github.com/kafkasidecar/kafka-sidecar/internal/delivery"
	"github.com/kafkasidecar/kafka-sidecar/internal/record"
	"github.com/kafkasidecar/kafka-sidecar/internal/wake"
)

// What a unit and each of its inputs take in memory, about.
const (
	unitCost  = 256
	inputCost = 16
)

// outbox holds the acks whose outputs are not yet durable, in the order in which they came.
// A key's next record goes out only after the ack of the last, so that is each key's order.
//
//	ack_and_publish.go  a call, or a webhook's reply, becomes a unit
//	outbox_round.go     a writer takes units, and says what became of them
//	outbox_memory.go    while it is full, calls wait and no new record goes out
//	outbox_skip.go      units wait while their records are being skipped
type outbox struct {
	settings *Settings
	sessions *sessionSet
	dueTimer *dueTimer
	// due is signalled when a round is worth taking. With --exactly-once it asks for a commit.
	due wake.Signal

	units []*unit
	// round is the one that is being written, or nil.
	round  *OutputRound
	pacing pacing
	memory outboxMemory
	// refused counts the units whose outputs the broker has refused.
	refused int64
}

func newOutbox(settings *Settings, sessions *sessionSet, timer *dueTimer, commitWanted wake.Signal) *outbox {
	o := &outbox{settings: settings, sessions: sessions, dueTimer: timer, due: commitWanted}
	o.pacing = pacing{roundUnits: math.MaxInt32, outages: map[string]outage{}}
	if !settings.ExactlyOnce {
		o.due = wake.New()
	}
	return o
}

// input is a record that awaits its outputs in its lane's ledger.
type input struct {
	lane *Lane
	*record.Record
}

// unit is one call's records and outputs, which are durable together or not at all. An ack
// without outputs is one too while it must not overtake another.
type unit struct {
	inputs  []input
	outputs []record.Output
	// letters, once set, are written in place of the outputs.
	letters []DeadLetter
	// owner and results are set in place of inputs for a lane's parked copies.
	owner   *Lane
	results chan []delivery.WriteResult

	cost int64
	// written says that it is durable, and waits only for an earlier unit of its key.
	written bool
	// unfit says that the commit could not record its acks, or those of an earlier unit of its key.
	unfit bool
	// refusal is why the broker will not take it, and triedAt when it last said so.
	refusal string
	triedAt time.Time
	// failedTopic is the last that was unavailable to it.
	failedTopic string

	inRound bool
	// dropped says that it will never be written, and gone that it has left the outbox.
	dropped, gone bool
}

func (u *unit) lanes(yield func(*Lane) bool) {
	if u.owner != nil {
		yield(u.owner)
		return
	}
	for i, in := range u.inputs {
		if (i == 0 || in.lane != u.inputs[i-1].lane) && !yield(in.lane) {
			return
		}
	}
}

func (u *unit) concerns(lane *Lane) bool {
	return u.owner == lane || slices.ContainsFunc(u.inputs, func(in input) bool { return in.lane == lane })
}

// take adds a record that its ledger has begun to publish.
func (u *unit) take(lane *Lane, r *record.Record) {
	u.inputs = append(u.inputs, input{lane, r})
	if lane.isRetries() {
		lane.parked.index.Publishing(r.Offset)
	}
}

func (o *outbox) add(u *unit) {
	u.cost = unitCost + int64(len(u.inputs))*inputCost
	for i := range u.outputs {
		u.cost += u.outputs[i].Cost()
	}
	o.units = append(o.units, u)
	o.memory.used += u.cost

	// A transaction waits for its interval, unless the memory would be full before that.
	o.pacing.fresh += u.cost
	urgent := !o.settings.ExactlyOnce || u.owner != nil
	for _, in := range u.inputs {
		o.pacing.fresh += int64(in.Size())
		urgent = urgent || in.lane.draining || in.lane.redrive || in.lane.fullOfAcks()
	}
	if urgent || o.pacing.fresh >= o.settings.OutputMemory/2 {
		o.due.Send()
	}
}

// fullOfAcks tells whether the lane can read no more, and mostly for records that await their outputs.
func (l *Lane) fullOfAcks() bool {
	return 2*l.ledger.Publishing() > l.ledger.Pending() && l.usage.outOfMemory
}

// mustFollow tells whether an ack without outputs has to pass through the outbox. It would
// otherwise be committed ahead of an earlier one of its key, which a crash then repeats after
// it. In a transaction, a parked record's ack is also what brings its tombstone.
func (o *outbox) mustFollow(l *Lane) bool {
	switch {
	case o == nil || l.redrive:
		return false
	case o.settings.ExactlyOnce && l.isRetries():
		return true
	}
	return o.settings.Ordering != ack.OrderNone && l.liveLane().publishing() > 0
}

// publishing counts the records that await their outputs, parked ones included.
func (l *Lane) publishing() int {
	count := l.ledger.Publishing()
	if l.parked != nil && l.parked.retries != nil && l.isLive() {
		count += l.parked.retries.ledger.Publishing()
	}
	return count
}

// takeDeadLetters makes units of a lane's dead letters, if those go in transactions.
func (o *outbox) takeDeadLetters(l *Lane) {
	if o == nil || !o.settings.ExactlyOnce || !l.ledger.HasDeadLetters() {
		return
	}
	for _, letter := range l.ledger.PublishDeadLetters() {
		u := &unit{letters: []DeadLetter{l.deadLetter(letter)}}
		u.take(l, letter.Record)
		o.add(u)
	}
}

// follow brings the outbox up to date with a change of an open lane's ledger.
func (o *outbox) follow(l *Lane) {
	o.takeDeadLetters(l)
	if l.ledger.SkippedPublishing() {
		o.drop(func(u *unit) bool {
			return slices.ContainsFunc(u.inputs, func(in input) bool { return in.lane == l && !l.ledger.IsPublishing(in.Offset) })
		})
		l.passOutputWaitersOn()
	}
}

// dropLane follows the closing of a lane. Kafka fences a transaction by member and not by
// partition, so outputs must not outlive their lane.
func (o *outbox) dropLane(l *Lane) { o.drop(func(u *unit) bool { return u.concerns(l) }) }

// drop gives up the chosen units. One that is being written may yet become durable, and is
// left to its round.
func (o *outbox) drop(chosen func(*unit) bool) {
	for _, u := range o.units {
		u.dropped = u.dropped || chosen(u)
	}
	o.sweep()
}

// sweep removes the units that are finished or dropped. The other records of one that was
// dropped must come again, and with them the later ones of their keys, so their lanes start over.
// That waits for the end of a skip, which needs its lane to write tombstones.
func (o *outbox) sweep() {
	var rewound []*Lane
	o.units = slices.DeleteFunc(o.units, func(u *unit) bool {
		if u.dropped && !u.inRound && !u.gone && !u.isWithheld() {
			u.gone = true
			u.answer(nil)
			for _, in := range u.inputs {
				if !in.lane.closed && in.lane.ledger.IsPublishing(in.Offset) {
					rewound = append(rewound, in.lane.liveLane())
				}
			}
		}
		if u.gone {
			o.free(u)
		}
		return u.gone
	})
	if len(o.units) == 0 {
		clear(o.pacing.outages)
	}
	for _, lane := range rewound {
		lane.rewind()
	}
	o.afterFreeing()
}

// orderKey names records whose outputs must keep their order.
type orderKey struct {
	lane *Lane
	key  uint64
}

var keySeed = maphash.MakeSeed()

// orderKey is false for a record that is in no order.
func (in input) orderKey(ordering ack.Ordering) (orderKey, bool) {
	switch {
	case ordering == ack.OrderNone, in.lane.redrive && !in.lane.replay:
		return orderKey{}, false
	case ordering == ack.OrderPartition:
		return orderKey{lane: in.lane.liveLane()}, true
	}
	return orderKey{in.lane.liveLane(), maphash.Bytes(keySeed, in.Key)}, in.Key != nil
}

// heldKeys is the keys of the units that stay behind, in one pass over the outbox.
type heldKeys struct {
	ordering ack.Ordering
	// lowest is the lowest offset that is held, by key.
	lowest map[orderKey]int64
}

func (h *heldKeys) add(u *unit) {
	for _, in := range u.inputs {
		key, ordered := in.orderKey(h.ordering)
		if !ordered {
			continue
		}
		if h.lowest == nil {
			h.lowest = map[orderKey]int64{}
		}
		if lowest, held := h.lowest[key]; !held || in.SourceOffset() < lowest {
			h.lowest[key] = in.SourceOffset()
		}
	}
}

// holds tells whether the unit comes after one of them. In partition order an app may
// acknowledge a batch's records in any order, so there it goes by their offsets.
func (h *heldKeys) holds(u *unit) bool {
	return len(h.lowest) > 0 && slices.ContainsFunc(u.inputs, func(in input) bool {
		key, ordered := in.orderKey(h.ordering)
		lowest, held := h.lowest[key]
		return ordered && held && (h.ordering == ack.OrderKey || in.SourceOffset() > lowest)
	})
}
