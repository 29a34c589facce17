package dispatch

import (
	"context"
	"slices"

	"github.com/kafkasidecar/kafka-sidecar/internal/record"
)

// WithholdOutputs keeps the outputs of the range's records, parked ones included, from being
// written until release is called. A skip would otherwise give a record both those and a dead
// letter. It waits for a write that is under way, and fails if the context ends first.
func (l *Lane) WithholdOutputs(ctx context.Context, offsets record.Range) (release func(), err error) {
	o := l.parts.outbox
	if o == nil {
		return func() {}, nil
	}
	release = func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.skipping = record.Range{}
		o.sweep()
		if len(o.units) > 0 {
			o.due.Send()
		}
	}
	l.mu.Lock()
	l.skipping = offsets
	round := o.round
	underWay := slices.ContainsFunc(o.units, func(u *unit) bool { return u.inRound && u.isWithheld() })
	l.mu.Unlock()
	if underWay {
		select {
		case <-round.ended:
		case <-ctx.Done():
		}
	}
	// After a transaction whose outcome is unknown the round has ended, and the context too.
	if err := ctx.Err(); err != nil {
		release()
		return nil, err
	}
	return release, nil
}

func (u *unit) isWithheld() bool {
	return slices.ContainsFunc(u.inputs, func(in input) bool { return in.lane.liveLane().skipping.Contains(in.SourceOffset()) })
}
