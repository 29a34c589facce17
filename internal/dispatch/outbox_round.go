package dispatch

import (
	"math"
	"slices"
	"sort"
	"sync"
	"time"

	"github.com/kafkasidecar/kafka-sidecar/internal/delivery"
	"github.com/kafkasidecar/kafka-sidecar/internal/park"
	"github.com/kafkasidecar/kafka-sidecar/internal/record"
)

// outputRetry is the wait before a failed write is made again. It is short and fixed: the
// cause is mended by a person, who then wants to see it work.
const outputRetry = 2 * time.Second

// pacing is what earlier rounds have shown about the next.
type pacing struct {
	// roundUnits halves after a failure that fewer units may avoid or explain, and doubles after a success.
	roundUnits int
	// unbounded lifts the limit on a round's bytes, since its acks may fit the metadata only all together.
	unbounded bool
	// fresh is the bytes of the outputs and inputs that have come since the last round began.
	fresh   int64
	outages map[string]outage
	// refusedRetryAt is when a unit that the broker has refused may next be tried.
	refusedRetryAt time.Time
	// refusedInARow counts the units that were dead-lettered with no output written between
	// them. Past the limit on those, the next waits until nextLetterAt.
	refusedInARow int
	nextLetterAt  time.Time
}

// outage is why a topic takes no record.
type outage struct {
	reason  string
	retryAt time.Time
}

// OutputRound is units to be written together, in their order. There is one at a time, and
// Finish must end it.
type OutputRound struct {
	Writes []*Write

	mu        *sync.Mutex
	outbox    *outbox
	parkLimit *park.Limit
	// ended is closed by Finish.
	ended chan struct{}
	// awaited says that another writer has asked for a round, as when this one's clients were replaced.
	awaited bool
}

// Write is what to write for one unit. It belongs to the writer until Finish.
type Write struct {
	// Outputs may be changed. Unless the outcome is Written, what is left is written next time.
	Outputs []record.Output
	// Trace is that of the unit's record, if it has only one.
	Trace      record.Trace
	Letters    []DeadLetter
	Tombstones []Tombstone

	// The writer sets the rest. Outcome is Written only if all of the above is durable, and
	// is otherwise that of a record that failed, whose Topic and Reason follow.
	Outcome       delivery.WriteOutcome
	Topic, Reason string
	// Results has one for each of the Outputs.
	Results []delivery.WriteResult

	unit *unit
}

// IsOwn tells whether the Outputs are the sidecar's own, and not the app's.
func (w *Write) IsOwn() bool { return w.unit.owner != nil }

// Tombstone ends a parked record.
type Tombstone struct {
	Source record.Partition
	Mark   record.ParkedMark
	ID     string
}

// OutputsDue is signalled when TakeOutputs may return a round. With --exactly-once the
// committer is asked instead.
func (d *Dispatcher) OutputsDue() <-chan struct{} { return d.outbox.due }

// TakeOutputs starts a round. Without one, it returns when a failed write is due again, or zero.
func (d *Dispatcher) TakeOutputs() (round *OutputRound, retryAt time.Time) {
	d.mu.Lock()
	defer d.mu.Unlock()
	o := d.outbox
	if o.round != nil {
		o.round.awaited = true
		return nil, time.Time{}
	}
	units, retryAt := o.choose(time.Now())
	o.pacing.fresh, o.pacing.unbounded = 0, false
	if len(units) == 0 {
		return nil, retryAt
	}
	o.round = &OutputRound{mu: &d.mu, outbox: o, parkLimit: &d.parkLimit, Writes: make([]*Write, len(units)), ended: make(chan struct{})}
	for i, u := range units {
		u.inRound = true
		o.setUnfit(u, false)
		o.round.Writes[i] = o.writeFor(u)
	}
	return o.round, time.Time{}
}

// choose passes over the units that wait for their topics or a skip, and those behind them. One
// that the broker has refused goes alone, so that it fails no other.
func (o *outbox) choose(now time.Time) (units []*unit, retryAt time.Time) {
	waitUntil := func(at time.Time) {
		if retryAt.IsZero() || at.Before(retryAt) {
			retryAt = at
		}
	}
	held, room := heldKeys{ordering: o.settings.Ordering}, o.settings.OutputMemory/2
	var refused *unit
	for _, u := range o.units {
		if len(units) == o.pacing.roundUnits || room <= 0 && !o.pacing.unbounded {
			o.due.Send()
			break
		}
		switch blockedUntil := o.outageOf(u).retryAt; {
		case held.holds(u), u.isWithheld():
		case now.Before(blockedUntil):
			waitUntil(blockedUntil)
		case u.refusal == "":
			units, room = append(units, u), room-u.cost
			continue
		case now.Before(o.pacing.refusedRetryAt):
			waitUntil(o.pacing.refusedRetryAt)
		case refused == nil || u.triedAt.Before(refused.triedAt):
			refused = u
		}
		held.add(u)
	}
	if refused != nil {
		return []*unit{refused}, retryAt
	}
	return units, retryAt
}

// outageOf returns the outage that the unit would meet, or the zero one.
func (o *outbox) outageOf(u *unit) outage {
	if len(o.pacing.outages) == 0 || u.written {
		return outage{}
	}
	worst := o.pacing.outages[u.failedTopic]
	for i := range u.outputs {
		if other := o.pacing.outages[u.outputs[i].Topic]; other.retryAt.After(worst.retryAt) {
			worst = other
		}
	}
	return worst
}

func (o *outbox) writeFor(u *unit) *Write {
	w := &Write{unit: u}
	if !u.written {
		w.Outputs, w.Letters = u.outputs, u.letters
	}
	if len(u.inputs) == 1 && len(w.Outputs) > 0 {
		w.Trace = u.inputs[0].Trace()
	}
	for _, in := range u.inputs {
		if o.settings.ExactlyOnce && in.lane.isRetries() {
			w.Tombstones = append(w.Tombstones, Tombstone{in.lane.partition, *in.lane.parked.index.Mark(), in.Origin.ID})
		}
	}
	return w
}

// Partitions lists those that the round acts for. A redrive acts for none.
func (r *OutputRound) Partitions() (partitions []record.Partition) {
	seen := map[*Lane]bool{}
	for _, w := range r.Writes {
		for lane := range w.unit.lanes {
			if !seen[lane] && !lane.redrive && !slices.Contains(partitions, lane.partition) {
				partitions = append(partitions, lane.partition)
			}
			seen[lane] = true
		}
	}
	return partitions
}

// Exclude takes out the units with a record at the offsets, which are in order, and those
// behind them. It is for acks that the transaction's position cannot record, and is false if
// the round has none of those.
func (r *OutputRound) Exclude(p record.Partition, offsets []record.Range) bool {
	return r.exclude(func(u *unit) bool {
		return slices.ContainsFunc(u.inputs, func(in input) bool {
			i := sort.Search(len(offsets), func(i int) bool { return offsets[i].To > in.SourceOffset() })
			return i < len(offsets) && offsets[i].Contains(in.SourceOffset()) && in.lane.partition == p && !in.lane.redrive
		})
	})
}

// ExcludePartition is Exclude for a partition whose position the transaction does not carry.
func (r *OutputRound) ExcludePartition(p record.Partition) bool {
	return r.exclude(func(u *unit) bool {
		for lane := range u.lanes {
			if lane.partition == p && !lane.redrive {
				return true
			}
		}
		return false
	})
}

func (r *OutputRound) exclude(chosen func(*unit) bool) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	o, before := r.outbox, len(r.Writes)
	held := heldKeys{ordering: o.settings.Ordering}
	r.Writes = slices.DeleteFunc(r.Writes, func(w *Write) bool {
		if !chosen(w.unit) && !held.holds(w.unit) {
			return false
		}
		held.add(w.unit)
		// One that was refused goes alone, but its acks may fit only together with the others.
		w.unit.inRound, w.unit.refusal = false, ""
		o.setUnfit(w.unit, true)
		if w.IsOwn() {
			// Their writer serves all partitions, and must not wait for one.
			failure := delivery.WriteResult{Outcome: delivery.TopicUnavailable, Reason: "the partition's position cannot be committed"}
			w.unit.answer(slices.Repeat([]delivery.WriteResult{failure}, len(w.Outputs)))
			w.unit.gone = true
		}
		return true
	})
	o.pacing.unbounded = o.pacing.unbounded || len(r.Writes) < before
	return len(r.Writes) < before
}

// offsetsInRound returns, in order, those of the lane's records that the present transaction finishes.
func (o *outbox) offsetsInRound(l *Lane) (offsets []int64) {
	if o == nil || o.round == nil || !o.settings.ExactlyOnce || l.ledger.Publishing() == 0 {
		return nil
	}
	for _, w := range o.round.Writes {
		for _, in := range w.unit.inputs {
			if in.lane == l {
				offsets = append(offsets, in.Offset)
			}
		}
	}
	slices.Sort(offsets)
	return offsets
}

// Finish takes the writes' outcomes. This is where the commit may pass a record that has outputs.
func (r *OutputRound) Finish() {
	r.mu.Lock()
	defer r.mu.Unlock()
	o, now := r.outbox, time.Now()
	o.round = nil
	close(r.ended)
	if r.awaited {
		o.due.Send()
	}
	o.pace(r.Writes)
	parkingWasFull := r.parkLimit.Full()
	held := heldKeys{ordering: o.settings.Ordering}
	for _, w := range r.Writes {
		u := w.unit
		u.inRound = false
		if w.Outcome == delivery.Written {
			o.noteWritten(w)
		} else {
			o.noteFailed(w, now)
		}
		if u.written && !held.holds(u) {
			o.finish(u)
		} else {
			held.add(u)
		}
	}
	lanes := o.lanesOf(r.Writes)
	o.sweep()
	for _, lane := range lanes {
		lane.outputsChanged(parkingWasFull)
	}
}

// lanesOf lists the lanes of the writes, and of the units that were taken out of their round.
func (o *outbox) lanesOf(writes []*Write) (lanes []*Lane) {
	seen := map[*Lane]bool{}
	note := func(u *unit) {
		for lane := range u.lanes {
			if !seen[lane] {
				seen[lane], lanes = true, append(lanes, lane)
			}
		}
	}
	for _, w := range writes {
		note(w.unit)
	}
	for _, u := range o.units {
		if u.unfit || len(o.pacing.outages) > 0 {
			note(u)
		}
	}
	return lanes
}

// pace sizes the next round. If only one unit had records in the batches that the broker
// refused, the fault is that unit's.
func (o *outbox) pace(writes []*Write) {
	var suspects []*Write
	failed, slow := false, false
	for _, w := range writes {
		failed, slow = failed || w.Outcome != delivery.Written, slow || w.Outcome == delivery.Unconfirmed
		if w.Outcome == delivery.BatchRefused {
			suspects = append(suspects, w)
		}
	}
	switch p := &o.pacing; {
	case len(suspects) == 1:
		suspects[0].Outcome = delivery.WriteRefused
	case len(suspects) > 1 || slow:
		p.roundUnits = max(1, len(writes)/2)
	case !failed:
		p.roundUnits = min(2*p.roundUnits, math.MaxInt32/2)
	}
}

func (o *outbox) noteWritten(w *Write) {
	u, p := w.unit, &o.pacing
	if len(w.Results) > 0 && !w.IsOwn() {
		p.refusedInARow = 0
	}
	if u.refusal != "" {
		p.refusedRetryAt = time.Time{} // What has mended this one may have mended the others.
	}
	if len(p.outages) > 0 {
		delete(p.outages, u.failedTopic)
		for i := range u.outputs {
			delete(p.outages, u.outputs[i].Topic)
		}
	}
	u.written, u.refusal = true, ""
	u.answer(w.Results)
}

func (o *outbox) noteFailed(w *Write, now time.Time) {
	u := w.unit
	if !u.written {
		u.outputs = w.Outputs
	}
	switch {
	case w.Outcome == delivery.NotTried:
	case w.IsOwn():
		// Their owner paces the retries.
		u.answer(w.Results)
		u.gone = true
	case w.Outcome == delivery.WriteRefused:
		o.noteRefused(u, w.Reason, now)
	case w.Outcome != delivery.BatchRefused:
		u.failedTopic, o.pacing.outages[w.Topic] = w.Topic, outage{w.Reason, now.Add(outputRetry)}
	}
}

// noteRefused has a unit's records dead-lettered in its place, or else has it wait for a person.
func (o *outbox) noteRefused(u *unit, reason string, now time.Time) {
	p, limit := &o.pacing, o.settings.MaxConsecutiveDeadLetters
	// An app all of whose outputs are refused must not empty its topic into the dead letters.
	guarded := limit > 0 && p.refusedInARow >= limit && now.Before(p.nextLetterAt)
	if u.letters == nil && u.triedAt.IsZero() {
		o.refused++
	}
	switch {
	case u.dropped:
	case u.letters == nil && o.settings.DeadLetters && !guarded:
		p.refusedInARow, p.nextLetterAt = p.refusedInARow+1, now.Add(time.Minute)
		u.deadLetter("its output was refused: " + reason)
	case u.shortenReasons():
	default:
		u.refusal, u.triedAt, p.refusedRetryAt = reason, now, now.Add(outputRetry)
	}
}

// finish makes a durable unit's records done. A transaction has stored their position too, so
// that holds even in a lane that has closed since.
func (o *outbox) finish(u *unit) {
	u.gone = true
	for _, in := range u.inputs {
		lane := in.lane
		if lane.closed && !o.settings.ExactlyOnce || !lane.ledger.IsPublishing(in.Offset) {
			continue
		}
		if o.settings.ExactlyOnce && lane.isRetries() {
			lane.parked.index.HasTombstone(in.Offset)
		}
		lane.ledger.Published(in.Offset)
		if u.letters != nil {
			lane.deadLettered++
			lane.ledger.CountDeadLetters(1)
		}
	}
}

// answer gives the owner of parked copies their results, which are nil if they were dropped.
func (u *unit) answer(results []delivery.WriteResult) {
	if u.results != nil {
		u.results <- results
		u.results = nil
	}
}
