package dlq

import (
	"context"
	"fmt"

	"github.com/kafkasidecar/kafka-sidecar/internal/command"
	"github.com/kafkasidecar/kafka-sidecar/internal/record"
	"github.com/kafkasidecar/kafka-sidecar/internal/redrive"
)

// Deliverer is a redrive.Deliverer.
type Deliverer interface {
	Deliver(context.Context, map[record.Partition][]record.Record, func(redrive.Outcome) error) error
}

// action deals with the chosen letters of one batch. These are the only places where one of
// the group's dead letters is marked.
type action func(ctx context.Context, r *repair, m *marks, chosen []Letter) error

func countChosen(_ context.Context, r *repair, _ *marks, chosen []Letter) error {
	r.progress.Remaining -= int64(len(chosen))
	return nil
}

func discardChosen(ctx context.Context, r *repair, m *marks, chosen []Letter) error {
	if len(chosen) == 0 {
		return nil
	}
	for _, letter := range chosen {
		m.discard(letter.Record.Offset)
	}
	// The copy goes first, so that after a crash the first release delivers none that shows as discarded.
	if err := r.copy(ctx, m); err != nil {
		return err
	}
	if err := r.save(ctx, m); err != nil {
		return err
	}
	r.progress.Discarded += int64(len(chosen))
	return countChosen(ctx, r, m, chosen)
}

func redriveChosen(to Deliverer) action {
	return func(ctx context.Context, r *repair, m *marks, chosen []Letter) error {
		byOrigin := map[record.Partition][]record.Record{}
		for _, letter := range chosen {
			letter.Record.Origin.Redriven = true
			byOrigin[letter.Partition] = append(byOrigin[letter.Partition], letter.Record)
		}
		before := r.progress
		err := to.Deliver(ctx, byOrigin, func(outcome redrive.Outcome) error {
			for _, offsets := range outcome.Done {
				for _, offset := range offsets {
					m.markDone(only(offset))
				}
			}
			r.progress.Acked, r.progress.DeadLettered = before.Acked+outcome.Acked, before.DeadLettered+outcome.DeadLettered
			r.progress.Filtered, r.progress.Obstacle = before.Filtered+outcome.Filtered, outcome.Obstacle
			r.progress.Remaining = before.Remaining - outcome.Acked - outcome.DeadLettered - outcome.Filtered
			return r.saveAndReport(ctx, m)
		})
		// A lane ends early when the app has acknowledged its letters in one call, with outputs,
		// together with a record of a partition that is then revoked.
		if err == nil && r.progress.Remaining > before.Remaining-int64(len(chosen)) {
			return fmt.Errorf("some letters must be delivered again: %w", command.ErrMoved)
		}
		return err
	}
}
