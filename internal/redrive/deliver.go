// Package redrive delivers records from outside the live flow: dead letters and replays.
package redrive

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/kafkasidecar/kafka-sidecar/internal/dispatch"
	"github.com/kafkasidecar/kafka-sidecar/internal/record"
)

// reportInterval is how often the outcome so far is told while some records are not done.
const reportInterval = time.Second

// Dispatcher is what a Deliverer asks of a dispatch.Dispatcher.
type Dispatcher interface {
	AddRedriveLane(origin record.Partition, records []record.Record) *dispatch.Lane
	Revoke(lanes []*dispatch.Lane, deadline time.Time)
}

// Deliverer gives records to the app beside the live ones. They are decoded, filtered,
// routed, retried and dead-lettered like those, and move no offset.
type Deliverer struct {
	Dispatcher   Dispatcher
	DrainTimeout time.Duration
}

// Outcome is what has become of the records of one Deliver so far.
type Outcome struct {
	// Done has, by partition, the Offset of each record that is acknowledged or whose dead letter is durable.
	Done map[record.Partition][]int64
	// Acked and DeadLettered count those. Filtered counts the records that the filter has
	// excluded, which are not among them.
	Acked, DeadLettered, Filtered int64
	// Obstacle says, unless it is empty, why a record does not get through. It may quote the app.
	Obstacle string
}

// Deliver waits until the records are finished. Each partition's have their Origin set, and
// ascending offsets. It tells the outcome so far now and then, and once more before it returns.
//
// When the context ends or tell fails, it starts no more deliveries and waits for those that
// are out, for up to the drain time-out.
func (d Deliverer) Deliver(ctx context.Context, records map[record.Partition][]record.Record, tell func(Outcome) error) error {
	b := batch{records: records}
	for origin, some := range records {
		if len(some) > 0 {
			b.origins, b.lanes = append(b.origins, origin), append(b.lanes, d.Dispatcher.AddRedriveLane(origin, some))
		}
	}
	var err error
	for err == nil && !b.settlesBy(ctx, time.Now().Add(reportInterval)) {
		if err = ctx.Err(); err == nil {
			err = tell(b.outcome())
		}
	}
	if err != nil {
		deadline := time.Now().Add(d.DrainTimeout)
		d.Dispatcher.Revoke(b.lanes, deadline)
		b.settlesBy(context.WithoutCancel(ctx), deadline)
	}
	for _, lane := range b.lanes {
		lane.Release()
	}
	return errors.Join(err, tell(b.outcome()))
}

// batch is the records of one Deliver, with a lane for each origin.
type batch struct {
	records map[record.Partition][]record.Record
	origins []record.Partition
	lanes   []*dispatch.Lane
}

func (b batch) settlesBy(ctx context.Context, deadline time.Time) bool {
	ctx, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	for _, lane := range b.lanes {
		select {
		case <-lane.Settled():
		case <-ctx.Done():
			return false
		}
	}
	return true
}

func (b batch) outcome() Outcome {
	outcome := Outcome{Done: map[record.Partition][]int64{}}
	for i, lane := range b.lanes {
		// The snapshot covers an excluded record too, so those are read after it.
		again, reached, origin := lane.DeadLettered(), lane.Snapshot(), b.origins[i]
		filtered := lane.FilteredOffsets()
		for _, r := range b.records[origin] {
			if _, excluded := slices.BinarySearch(filtered, r.Offset); excluded {
				outcome.Filtered++
			} else if reached.Covers(r.Offset) {
				outcome.Done[origin] = append(outcome.Done[origin], r.Offset)
			}
		}
		outcome.DeadLettered += again
		outcome.Obstacle = cmp.Or(outcome.Obstacle, obstacle(lane))
		outcome.Acked += int64(len(outcome.Done[origin])) - again
	}
	return outcome
}

// obstacle leaves out the status's own reason, whose advice is for the live flow.
func obstacle(lane *dispatch.Lane) string {
	const maxBytes = 512
	status, unavailable := lane.Status(), lane.AppUnavailable()
	switch failing := status.Failing; {
	case status.State == dispatch.Paused:
		return status.Reason
	case failing != nil && failing.DeadLetterError != "":
		return "its dead letter cannot be written: " + record.Cut(failing.DeadLetterError, maxBytes)
	case failing == nil, unavailable != "":
		return record.Cut(unavailable, maxBytes)
	default:
		return "it is held up: " + record.Cut(failing.Failure, maxBytes)
	}
}
