package dispatch_test

import (
	"context"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/kafkasidecar/kafka-sidecar/internal/ack"
	"github.com/kafkasidecar/kafka-sidecar/internal/delivery"
	"github.com/kafkasidecar/kafka-sidecar/internal/dispatch"
	"github.com/kafkasidecar/kafka-sidecar/internal/record"
)

const memoryBudget = 8 << 20

// fixture is a dispatcher on a fake clock.
type fixture struct {
	*dispatch.Dispatcher
	t *testing.T
}

func settings() dispatch.Settings {
	return dispatch.Settings{
		Ordering: ack.OrderPartition, MaxInFlight: 1000, MaxBatch: 10, MaxOpenBatches: 1,
		AckDeadline: 10 * time.Second, MaxAttempts: 3, BackoffMin: time.Second, BackoffMax: 8 * time.Second,
		DeadLetters: true, Memory: memoryBudget, MaxDoneRanges: 700,
	}
}

func withFixture(t *testing.T, sub dispatch.Settings, test func(*testing.T, fixture)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		d := dispatch.New(sub, nil)
		defer d.Close()
		test(t, fixture{d, t})
	})
}

// lane adds a partition of the topic "t" that holds so many records.
func (r fixture) lane(number int32, records int) *dispatch.Lane {
	return r.laneOf("t", number, records)
}

func (r fixture) laneOf(topic string, number int32, count int) *dispatch.Lane {
	lane := r.AddLane(record.Partition{Topic: topic, Number: number}, "id", record.ProgressAt(0))
	records := make([]record.Record, count)
	for i := range records {
		records[i] = record.Record{Offset: int64(i), Value: []byte("value")}
	}
	lane.Append(records, nil, 1, 0)
	return lane
}

func (r fixture) settle(v delivery.Verdict, ids ...string) []delivery.Result {
	r.t.Helper()
	refused, err := dispatch.Settler{r.Dispatcher}.Settle(r.t.Context(), ids, v)
	if err != nil {
		r.t.Fatal(err)
	}
	var causes []delivery.Result
	for _, each := range refused {
		causes = append(causes, each.Cause)
	}
	return causes
}

func (r fixture) ack(ids ...string) []delivery.Result {
	r.t.Helper()
	return r.settle(delivery.Verdict{Verb: delivery.Ack}, ids...)
}

func (r fixture) webhook() *dispatch.RequestSession {
	s := r.OpenRequests(delivery.RequestOptions{MaxBatch: 1, Route: func(topic string, route int) string { return fmt.Sprint(topic, route) }})
	s.SetReachable(true)
	return s
}

// nextWithin returns the first message that fits, or an empty one after the span.
func nextWithin(s *dispatch.Stream, span time.Duration, fits func(delivery.Message) bool) delivery.Message {
	ctx, cancel := context.WithTimeout(context.Background(), span)
	defer cancel()
	for {
		if message, err := s.Next(ctx); err != nil || fits(message) {
			return message
		}
	}
}

func noticeWithin(s *dispatch.Stream, span time.Duration, kind delivery.NoticeKind) *delivery.Notice {
	return nextWithin(s, span, func(m delivery.Message) bool { return m.Notice != nil && m.Notice.Kind == kind }).Notice
}

type session interface {
	*dispatch.Stream | *dispatch.RequestSession
}

// batchWithin returns the next batch, or nil after the span.
func batchWithin[S session](s S, span time.Duration) *delivery.Batch {
	if stream, ok := any(s).(*dispatch.Stream); ok {
		return nextWithin(stream, span, func(m delivery.Message) bool { return m.Batch != nil }).Batch
	}
	ctx, cancel := context.WithTimeout(context.Background(), span)
	defer cancel()
	batch, _ := any(s).(*dispatch.RequestSession).NextBatch(ctx)
	return batch
}

// batchesNow takes all that goes out without time passing.
func batchesNow[S session](s S) (batches []*delivery.Batch) {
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
