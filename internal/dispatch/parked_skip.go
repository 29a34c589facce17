package dispatch

import (
	"github.com/kafkasidecar/kafka-sidecar/internal/ack"
	"github.com/kafkasidecar/kafka-sidecar/internal/park"
	"github.com/kafkasidecar/kafka-sidecar/internal/record"
)

// This file is an operator's skip of parked records.

// SuspendFetching has TakeDue return nothing until resume is called. A skip in the source
// would otherwise let the parked records go out that waited for the offsets it passes.
func (p *Parked) SuspendFetching() (resume func()) {
	p.live.update(func() { p.fetchSuspended = true })
	return func() {
		p.live.update(func() { p.fetchSuspended = false })
		p.fetchDue.Send()
	}
}

// BeginSkip is park.Index.Withhold. It takes the records back from the app, and FinishSkip must follow.
// Their outputs must be withheld until then. It is false if there are some and the lane is closed.
func (p *Parked) BeginSkip(offsets record.Range) (withheld []park.Wanted, ok bool) {
	p.live.mu.Lock()
	defer p.live.mu.Unlock()
	if p.live.closed {
		return nil, !p.index.HasAnyIn(offsets)
	}
	withheld, recalled := p.index.Withhold(offsets)
	p.recall(recalled)
	p.live.changed()
	return withheld, true
}

// recall takes the records at the offsets out of the retry lane.
func (p *Parked) recall(offsets []int64) {
	for _, offset := range offsets {
		p.retries.ledger.Recall(offset)
	}
	if len(offsets) > 0 {
		p.retries.dropEmptyRequests()
		p.retries.changed()
	}
}

// DeadLetterFor makes the dead letter of a parked record that is skipped.
func DeadLetterFor(c *park.Copy, reason string) DeadLetter {
	return DeadLetter{DeadLetter: ack.DeadLetter{Record: &c.Record, Attempts: c.Attempts, Reason: reason}, Partition: c.Source(), ID: c.ID.String()}
}

// FinishSkip ends the skipped records, of which so many have a dead letter, and lets the
// rest be tried again. The channel tells whether all tombstones so far have become durable.
func (p *Parked) FinishSkip(skipped, rest []park.Wanted, letters int64) (stored <-chan bool) {
	p.live.mu.Lock()
	defer p.live.mu.Unlock()
	p.recall(p.index.Skipped(skipped))
	p.index.Restore(rest)
	p.live.ledger.CountDeadLetters(letters)
	p.live.changed()
	return p.awaitTombstones(false)
}
