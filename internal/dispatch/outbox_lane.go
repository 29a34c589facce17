package dispatch

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/kafkasidecar/kafka-sidecar/internal/ack"
	"github.com/kafkasidecar/kafka-sidecar/internal/delivery"
	"github.com/kafkasidecar/kafka-sidecar/internal/record"
	"github.com/kafkasidecar/kafka-sidecar/internal/wake"
)

// This file is what the outbox means for one lane: its waiting acks, its drain and its status.

func (l *Lane) deadLetter(letter ack.DeadLetter) DeadLetter {
	return DeadLetter{letter, l.partition, l.ids.Of(letter.Record), l}
}

// deadLetter puts the dead letters of the unit's records in place of its outputs.
func (u *unit) deadLetter(reason string) {
	u.outputs, u.refusal, u.failedTopic = nil, "", ""
	for _, in := range u.inputs {
		attempts := in.lane.ledger.Attempts(in.Offset) + 1
		letter := ack.DeadLetter{Record: in.Record, Attempts: attempts, Outcome: delivery.OutputRefused, Reason: record.CutReason(reason)}
		u.letters = append(u.letters, in.lane.deadLetter(letter))
	}
}

// shortenReasons is false if the unit has no dead letter that could be smaller.
func (u *unit) shortenReasons() (shortened bool) {
	for i := range u.letters {
		if letter := &u.letters[i]; len(letter.Reason) > delivery.ShortestReason {
			letter.Reason, shortened = record.Cut(letter.Reason, delivery.ShortestReason), true
		}
	}
	return shortened
}

// outputWaiter is an ack that waits for its commit, and first for outputs.
type outputWaiter struct {
	offsets []int64
	commitWaiter
}

// awaitStored waits until Kafka has stored an ack that may concern the offsets, none of which
// is above through. It returns nil if there is nothing to wait for.
func (l *Lane) awaitStored(offsets []int64, through int64) <-chan bool {
	w := outputWaiter{offsets, commitWaiter{l.ledger.Version(), through, make(chan bool, 1)}}
	if l.stillPublishing(&w) {
		l.outputWaiters = append(l.outputWaiters, w)
		l.parts.outbox.due.Send()
		return w.stored
	}
	switch {
	case l.redrive: // It has no commit, and stores its progress once all that it sent is done.
		return nil
	case l.isRetries():
		l.parked.answerOnTombstones(true, w.stored)
	default:
		l.answerOnCommit(through, w.stored)
	}
	return w.stored
}

func (l *Lane) stillPublishing(w *outputWaiter) bool {
	for len(w.offsets) > 0 && !l.ledger.IsPublishing(w.offsets[0]) {
		w.offsets = w.offsets[1:]
	}
	return len(w.offsets) > 0
}

// outputsChanged follows a round that concerned the lane.
func (l *Lane) outputsChanged(parkingWasFull bool) {
	l.passOutputWaitersOn()
	l.changed()
	if l.isRetries() && !l.closed {
		l.parked.reconsider(parkingWasFull)
	}
}

// passOutputWaitersOn has the acks that await no more outputs wait for their commit.
func (l *Lane) passOutputWaitersOn() {
	waiters := l.outputWaiters
	l.outputWaiters = nil
	for _, w := range waiters {
		switch {
		case l.stillPublishing(&w):
			l.outputWaiters = append(l.outputWaiters, w)
		case l.redrive:
			w.stored <- true
		case l.isRetries():
			l.parked.answerOnTombstones(true, w.stored)
		case l.parts.outbox.settings.ExactlyOnce:
			// The transaction that has just ended may be the commit that it waits for.
			l.commitWaiters = append(l.commitWaiters, w.commitWaiter)
		default:
			l.answerOnCommit(w.through, w.stored)
		}
	}
}

// releaseOutputWaiters tells the acks that still wait that they were not stored.
func (l *Lane) releaseOutputWaiters() {
	for _, w := range l.outputWaiters {
		w.stored <- false
	}
	l.outputWaiters = nil
}

// awaitsOutputs tells whether a drain should wait for the lane's outputs: it has some, and
// nothing is known to be in their way. With throughOutages a topic that has failed is not.
func (l *Lane) awaitsOutputs(throughOutages bool) bool {
	if l.ledger.Publishing() == 0 {
		return false
	}
	o := l.parts.outbox
	held := heldKeys{ordering: o.settings.Ordering}
	for _, u := range o.units {
		if u.unfit || u.refusal != "" || !throughOutages && o.outageOf(u).reason != "" || held.holds(u) {
			held.add(u)
		} else if u.concerns(l) {
			return true
		}
	}
	return false
}

// FlushOutputs gives the acks of a draining lane until the context ends to have their outputs
// written. It is for a drain that could wait no longer for the app, or has met an outage, which
// may have been only a change of leader.
func (l *Lane) FlushOutputs(ctx context.Context) {
	const interval = 20 * time.Millisecond
	pending := func() bool {
		l.mu.Lock()
		defer l.mu.Unlock()
		return !l.closed && (l.awaitsOutputs(true) || l.parked != nil && l.parked.retries != nil && l.parked.retries.awaitsOutputs(true))
	}
	for ctx.Err() == nil && pending() {
		wake.Sleep(ctx, interval, nil)
	}
}

// Unpublished counts the records that were acknowledged, and whose outputs are not durable.
// Those of a closed lane will come again.
func (l *Lane) Unpublished() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.publishing()
}

// rewind closes a lane whose acks cannot all be kept, and has its worker open another.
func (l *Lane) rewind() {
	if !l.closed {
		l.rewound.Store(true)
		l.close()
		l.onRewind.Send()
	}
}

// OnRewind has the signal sent when Rewound becomes true.
func (l *Lane) OnRewind(signal wake.Signal) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.onRewind = signal
}

// Rewound tells whether the lane has closed itself, because records that were acknowledged
// in one call with others that are gone must come again. A nil lane has not.
func (l *Lane) Rewound() bool { return l != nil && l.rewound.Load() }

// head is ack.Ledger.Head, with what keeps that record's outputs from being written as its failure.
func (l *Lane) head() (ack.Head, bool) {
	head, pending := l.ledger.Head()
	if !head.Publishing {
		return head, pending
	}
	o := l.parts.outbox
	for _, u := range o.units {
		if !slices.ContainsFunc(u.inputs, func(in input) bool { return in.lane == l && in.Offset == head.Offset }) {
			continue
		}
		what := "its output"
		if u.letters != nil {
			what = "its dead letter"
		}
		if u.refusal != "" {
			head.Outcome, head.Failure = delivery.OutputRefused, fmt.Sprintf("%s is refused: %s", what, u.refusal)
		} else if why := o.outageOf(u).reason; why != "" {
			head.Outcome, head.Failure = delivery.OutputUnavailable, fmt.Sprintf("%s cannot be written: %s", what, why)
		}
		break
	}
	return head, pending
}

// outputAction says what will become of a record whose outputs fail.
func (e *explainer) outputAction(head ack.Head) string {
	switch {
	case head.Outcome == delivery.OutputUnavailable:
		return "it spends no attempt, and the partition goes on once the topic takes records"
	case e.settings.DeadLetters:
		return "the write is tried again until it succeeds, the record can be dead-lettered or `sidecar skip` names it"
	}
	return "with no dead-letter topic the write is tried again until it succeeds or `sidecar skip` names the record, and its key's later outputs wait"
}

// waitsForOutbox says why a full outbox keeps the lane's records from the app, if it does.
func (e *explainer) waitsForOutbox(l *Lane) string {
	o := l.parts.outbox
	switch {
	case !o.holdsBack(l) || l.ledger.Hold() != ack.NoHold:
		return ""
	case o.memory.unfit > 0:
		return "outputs fill their part of --memory, since their out-of-order acks do not fit the commit's metadata " +
			"(have the app finish the records that are stuck), or Kafka refuses their topic's commits"
	}
	return "outputs that Kafka does not have yet fill their part of --memory (raise that, if Kafka keeps up)"
}

// WriteInTransaction writes parked copies and tombstones in a transaction that carries the
// partition's position, so that a former owner can write none. It returns nil if the lane
// closes or the context ends first. The results are all Written, or none of them holds.
func (p *Parked) WriteInTransaction(ctx context.Context, outputs []record.Output) []delivery.WriteResult {
	results := make(chan []delivery.WriteResult, 1)
	added := false
	p.live.update(func() {
		p.live.parts.outbox.add(&unit{owner: p.live, outputs: outputs, results: results})
		added = true
	})
	if !added {
		return nil
	}
	select {
	case written := <-results:
		return written
	case <-ctx.Done():
		return nil
	}
}
