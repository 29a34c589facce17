package commit_test

import (
	"context"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/confluentinc/confluent-kafka-go/v2/kafka"

	"github.com/kafkasidecar/kafka-sidecar/internal/commit"
	"github.com/kafkasidecar/kafka-sidecar/internal/fetch"
	"github.com/kafkasidecar/kafka-sidecar/internal/problem"
	"github.com/kafkasidecar/kafka-sidecar/internal/record"
	recovery "github.com/kafkasidecar/kafka-sidecar/internal/recover"
)

// broker refuses a whole transaction that has an offset of the forbidden topic.
type broker struct {
	mu        sync.Mutex
	forbidden string
	// acked is every partition's position, and stored each topic's commit.
	acked  int64
	stored map[string]int64
}

func (b *broker) Begin() commit.Transaction                        { return b }
func (b *broker) BeginWithoutOutputs() commit.Transaction          { return b }
func (*broker) HasOutputs() bool                                   { return false }
func (*broker) Partitions() []record.Partition                     { return nil }
func (*broker) Exclude(record.Partition, []record.Range) bool      { return false }
func (*broker) ExcludePartition(record.Partition) bool             { return false }
func (*broker) End()                                               {}
func (*broker) BeforeCommit(context.Context, []commit.Entry) error { return nil }
func (*broker) AfterCommit(error)                                  {}
func (*broker) ExplainRefusal(error) string                        { return "" }

func (b *broker) Store(_ context.Context, entries []commit.Entry) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	if slices.ContainsFunc(entries, func(e commit.Entry) bool { return e.Partition.Topic == b.forbidden }) {
		return kafka.NewError(kafka.ErrTopicAuthorizationFailed, "not authorized", false)
	}
	for _, e := range entries {
		b.stored[e.Partition.Topic] = e.Position.Offset
	}
	return nil
}

func (b *broker) position() (commit.Pending, bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return commit.Pending{Position: recovery.Position{Progress: record.ProgressAt(b.acked)}}, true
}

// storedAfter acknowledges up to the offset, and returns the commits after the span.
func (b *broker) storedAfter(span time.Duration, acked int64, forbidden string) map[string]int64 {
	b.mu.Lock()
	b.acked, b.forbidden = acked, forbidden
	b.mu.Unlock()
	time.Sleep(span)
	b.mu.Lock()
	defer b.mu.Unlock()
	return maps.Clone(b.stored)
}

func TestATopicWhoseCommitsAreRefusedStopsNoOthersTransactions(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b, log := &broker{stored: map[string]int64{}}, slog.New(slog.DiscardHandler)
		committer := commit.New(commit.Parts{
			Interval: 100 * time.Millisecond, Transactions: b, Membership: b, Count: func(error) {},
			Outage: &fetch.Outage{}, Problems: problem.NewList(log), Log: log,
		})
		for _, topic := range []string{"a", "b", "c"} {
			committer.Track(record.Partition{Topic: topic}, b.position, func() bool { return false })
		}
		go committer.Run(t.Context())

		for _, step := range []struct {
			span      time.Duration
			forbidden string
			want      map[string]int64
		}{
			{10 * time.Second, "b", map[string]int64{"a": 1, "c": 1}},
			{150 * time.Millisecond, "b", map[string]int64{"a": 2, "c": 2}},
			{3 * time.Second, "", map[string]int64{"a": 3, "b": 3, "c": 3}},
		} {
			if got := b.storedAfter(step.span, step.want["a"], step.forbidden); !maps.Equal(got, step.want) {
				t.Fatalf("the commits are %v, want %v", got, step.want)
			}
		}
	})
}
