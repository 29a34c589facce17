package app

import (
	"context"
	"time"

	"github.com/kafkasidecar/kafka-sidecar/test/chaos/check"
)

const maxKeepsakes = 64

// keep holds on to the first parcels and to a few later ones. The ids of the first
// are the likeliest to mean something again under another assignment.
func (a *app) keep(p *parcel, pl plan) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if len(a.keepsakes) < maxKeepsakes {
		a.keepsakes = append(a.keepsakes, p)
	} else if pl.manner != plain {
		a.keepsakes[pl.random.IntN(maxKeepsakes)] = p
	}
}

func (a *app) replayKeepsakes(ctx context.Context) {
	for ; ctx.Err() == nil; time.Sleep(mischiefGap / 4) {
		a.mu.Lock()
		var p *parcel
		if len(a.keepsakes) > 0 {
			p = a.keepsakes[a.random.IntN(len(a.keepsakes))]
		}
		a.mu.Unlock()
		if p != nil {
			a.send(p, p.wholly(check.Ack))
		}
	}
}

func (p *parcel) wholly(verb check.Verb) check.Verdict {
	verdict := check.Verdict{Verb: verb}
	for i := range p.Numbers {
		verdict.Indexes = append(verdict.Indexes, i)
	}
	return verdict
}

// ambush waits for a partition's first batch after each "assigned". It acks the
// first batch of the assignment before, and nacks the new one. A sidecar that
// takes the old id for the new batch's loses those records.
type ambush struct {
	armed   map[check.Partition]bool
	openers map[check.Partition]*parcel
}

// spring returns the stale parcel to ack in place of this one, or nil.
func (b ambush) spring(p *parcel, pl plan) (stale *parcel) {
	if !b.armed[p.Partition] {
		return nil
	}
	b.armed[p.Partition], stale = false, b.openers[p.Partition]
	// A batch that gets mixed verdicts cannot be acked whole afterwards.
	if len(pl.good) == len(p.Numbers) {
		b.openers[p.Partition] = p
	}
	return stale
}
