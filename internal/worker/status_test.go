package worker

import (
	"log/slog"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kafkasidecar/kafka-sidecar/internal/cluster"
	"github.com/kafkasidecar/kafka-sidecar/internal/config"
	"github.com/kafkasidecar/kafka-sidecar/internal/record"
)

func TestOnlyItsOwnWaitForATurnExcusesAPartitionThatYieldsNothing(t *testing.T) {
	t.Parallel()
	cfg, err := config.Parse([]string{"--brokers", "b", "--group", "g", "--topic", "t"})
	if err != nil {
		t.Fatal(err)
	}
	for _, awaitsTurn := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			s := NewSubscription(cfg.Subscriptions[0], cfg.Memory, nil, slog.New(slog.DiscardHandler))
			defer s.dispatcher.Close()
			w := &worker{c: &connection{Subscription: s, turns: newTurns(1)}, partition: record.Partition{Topic: "t"}}
			w.lane = s.dispatcher.AddLane(w.partition, "", record.ProgressAt(0))
			w.c.turns.waiting.Add(1)
			w.awaitsTurn.Store(awaitsTurn)

			log := cluster.Log{End: 5, Stable: 5}
			w.measure(log, true)
			time.Sleep(stallAfter)
			if why := w.measure(log, true); (why == "") != awaitsTurn {
				t.Errorf("awaiting a turn: %v; the problem is %q", awaitsTurn, why)
			}
		})
	}
}
