package app

import (
	"context"
	"time"

	"github.com/kafkasidecar/kafka-sidecar/test/chaos/check"
)

const maxKept = 64

// keep holds on to the first deliveries and to a few later ones. The ids of the first
// are the likeliest to mean something again under another assignment.
func (a *app) keep(p *delivery, pl plan) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if len(a.kept) < maxKept {
		a.kept = append(a.kept, p)
	} else if pl.behaviour != plain {
		a.kept[pl.random.IntN(maxKept)] = p
	}
}

func (a *app) repeatOldAcks(ctx context.Context) {
	for ; ctx.Err() == nil; time.Sleep(mistakeGap / 4) {
		a.mu.Lock()
		var p *delivery
		if len(a.kept) > 0 {
			p = a.kept[a.random.IntN(len(a.kept))]
		}
		a.mu.Unlock()
		if p != nil {
			a.send(p, p.wholly(check.Ack))
		}
	}
}

func (p *delivery) wholly(verb check.Verb) check.Verdict {
	verdict := check.Verdict{Verb: verb}
	for i := range p.Numbers {
		verdict.Indexes = append(verdict.Indexes, i)
	}
	return verdict
}

// staleAcks waits for a partition's first batch after each "assigned". It acks the
// first batch of the assignment before, and nacks the new one. A sidecar that
// takes the old id for the new batch's loses those records.
type staleAcks struct {
	assigned map[check.Partition]bool
	firsts   map[check.Partition]*delivery
}

// replace returns the stale delivery to ack in place of this one, or nil.
func (b staleAcks) replace(p *delivery, pl plan) (stale *delivery) {
	if !b.assigned[p.Partition] || p.Redriven {
		return nil
	}
	b.assigned[p.Partition], stale = false, b.firsts[p.Partition]
	// A batch that gets mixed verdicts cannot be acked whole afterwards.
	if len(pl.good) == len(p.Numbers) {
		b.firsts[p.Partition] = p
	}
	return stale
}
