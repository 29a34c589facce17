package commit_test

import (
	"context"
	"log/slog"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kafkasidecar/kafka-sidecar/internal/commit"
	"github.com/kafkasidecar/kafka-sidecar/internal/fetch"
	"github.com/kafkasidecar/kafka-sidecar/internal/problem"
	"github.com/kafkasidecar/kafka-sidecar/internal/record"
)

// slowBroker takes a minute for a transaction, which cannot be cancelled.
type slowBroker struct {
	broker
	// rounds counts the transactions that have taken the outbox's outputs.
	rounds int
}

func (b *slowBroker) Begin() commit.Transaction {
	b.rounds++
	return b
}

func (*slowBroker) Store(context.Context, []commit.Entry) error {
	time.Sleep(time.Minute)
	return nil
}

func TestAStoppedCommitterLeavesTheOutputsToTheNext(t *testing.T) {
	// Whether a round that is queued still runs after the stop is a matter of chance.
	for range 32 {
		synctest.Test(t, func(t *testing.T) {
			b, log := &slowBroker{}, slog.New(slog.DiscardHandler)
			committer := commit.New(commit.Parts{
				Interval: time.Second, Transactions: b, Membership: b, Count: func(error) {},
				Outage: &fetch.Outage{}, Problems: problem.NewList(log), Log: log,
			})
			partition := committer.Track(record.Partition{Topic: "a"}, b.position, func() bool { return false })
			ctx, cancel := context.WithTimeout(t.Context(), 10*time.Second)
			defer cancel()
			time.AfterFunc(5*time.Second, func() {
				_ = partition.CommitLast(ctx) // It waits behind the first transaction until the stop.
				partition.Untrack()
			})

			committer.Run(ctx)

			if b.rounds != 1 {
				t.Fatalf("%d transactions took outputs, want only the one before the stop", b.rounds)
			}
		})
	}
}
