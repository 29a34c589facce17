package dispatch_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	pb "github.com/kafkasidecar/kafka-sidecar/api/gen/kafkasidecar/v1"
	"github.com/kafkasidecar/kafka-sidecar/internal/config"
	"github.com/kafkasidecar/kafka-sidecar/internal/delivery"
	"github.com/kafkasidecar/kafka-sidecar/internal/dispatch"
	"github.com/kafkasidecar/kafka-sidecar/internal/record"
)

const memoryBudget = 8 << 20

// rig is a dispatcher on a fake clock.
type rig struct {
	*dispatch.Dispatcher
	t *testing.T
}

func settings() config.Subscription {
	return config.Subscription{
		Ordering: config.OrderPartition, MaxInFlight: 1000, MaxBatch: 10, MaxOpenBatches: 1,
		AckDeadline: 10 * time.Second, MaxAttempts: 3, BackoffMin: time.Second, BackoffMax: 8 * time.Second,
		DeadLetterTopic: "dead",
	}
}

func withRig(t *testing.T, sub config.Subscription, test func(*testing.T, rig)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		d := dispatch.New(sub, dispatch.Limits{Memory: memoryBudget, MaxDoneRanges: 700}, nil)
		defer d.Close()
		test(t, rig{d, t})
	})
}

// lane adds a partition of the topic "t" that holds so many records.
func (r rig) lane(number int32, records int) *dispatch.Lane { return r.laneOf("t", number, records) }

func (r rig) laneOf(topic string, number int32, count int) *dispatch.Lane {
	lane := r.AddLane(record.Partition{Topic: topic, Number: number}, "id", record.ProgressAt(0))
	records := make([]record.Record, count)
	for i := range records {
		records[i] = record.Record{Offset: int64(i), Value: []byte("value")}
	}
	lane.Append(records, 1, 0)
	return lane
}

func (r rig) settle(v delivery.Verdict, ids ...string) []pb.NotAccepted_Cause {
	r.t.Helper()
	refused, err := dispatch.Settler{r.Dispatcher}.Settle(r.t.Context(), ids, v)
	if err != nil {
		r.t.Fatal(err)
	}
	var causes []pb.NotAccepted_Cause
	for _, each := range refused {
		causes = append(causes, each.GetCause())
	}
	return causes
}

func (r rig) ack(ids ...string) []pb.NotAccepted_Cause {
	r.t.Helper()
	return r.settle(delivery.Verdict{Verb: delivery.Ack}, ids...)
}

func (r rig) webhook() delivery.Session {
	s := r.Open(delivery.Options{Requests: true, MaxBatch: 1, Route: func(topic string) string { return topic }})
	s.SetReachable(true)
	return s
}

// nextWithin returns the first message that fits, or an empty one after the span.
func nextWithin(s delivery.Session, span time.Duration, fits func(delivery.Message) bool) delivery.Message {
	ctx, cancel := context.WithTimeout(context.Background(), span)
	defer cancel()
	for {
		if message, err := s.Next(ctx); err != nil || fits(message) {
			return message
		}
	}
}

func batchWithin(s delivery.Session, span time.Duration) *delivery.Batch {
	return nextWithin(s, span, func(m delivery.Message) bool { return m.Batch != nil }).Batch
}

// batchesNow takes all that goes out without time passing.
func batchesNow(s delivery.Session) (batches []*delivery.Batch) {
	for b := batchWithin(s, time.Nanosecond); b != nil; b = batchWithin(s, time.Nanosecond) {
		batches = append(batches, b)
	}
	return batches
}

func countRecords(batches []*delivery.Batch) (count int) {
	for _, b := range batches {
		count += len(b.Items)
	}
	return count
}

func isClosed(ch <-chan struct{}) bool {
	synctest.Wait()
	select {
	case <-ch:
		return true
	default:
		return false
	}
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Fatalf("%s (-want +got):\n%s", what, diff)
	}
}
