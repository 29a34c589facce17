package worker

import (
	"context"
	"log/slog"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kafkasidecar/kafka-sidecar/internal/dispatch"
	"github.com/kafkasidecar/kafka-sidecar/internal/problem"
	"github.com/kafkasidecar/kafka-sidecar/internal/record"
	recovery "github.com/kafkasidecar/kafka-sidecar/internal/recover"
)

func TestOnlyItsOwnWaitForASlotExcusesAPartitionThatYieldsNothing(t *testing.T) {
	t.Parallel()
	for _, awaitsSlot := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			dispatcher := dispatch.New(dispatch.Settings{Memory: 1 << 20}, nil)
			defer dispatcher.Close()
			w := &Worker{parts: &Parts{Slots: NewFetchSlots(1)}, partition: record.Partition{Topic: "t"}}
			w.lane = dispatcher.AddLane(w.partition, "", record.ProgressAt(0))
			w.parts.Slots.AddWaiting(1)
			w.awaitsSlot.Store(awaitsSlot)

			log := record.Log{End: 5, Stable: 5}
			w.measure(log, true)
			time.Sleep(stallAfter)
			if why := w.measure(log, true); (why == "") != awaitsSlot {
				t.Errorf("awaiting a slot: %v; the problem is %q", awaitsSlot, why)
			}
		})
	}
}

func TestOfManyPartitionsTheQuietOnesAreMeasuredLessOften(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		dispatcher := dispatch.New(dispatch.Settings{Memory: 1 << 20}, nil)
		defer dispatcher.Close()
		parts, workers := &Parts{Slots: NewFetchSlots(1)}, make([]*Worker, manyPartitions)
		for i := range workers {
			w := &Worker{parts: parts, partition: record.Partition{Topic: "t", Number: int32(i)}, position: &recovery.Position{TopicID: "id"}}
			w.lane, workers[i] = dispatcher.AddLane(w.partition, "", record.ProgressAt(0)), w
		}
		var asked []int
		onlyTheFirstLags := func(_ context.Context, partitions []record.Partition) (map[record.Partition]record.Log, error) {
			asked = append(asked, len(partitions))
			logs := map[record.Partition]record.Log{}
			for _, p := range partitions {
				logs[p] = record.Log{}
			}
			logs[workers[0].partition] = record.Log{End: 5, Stable: 5}
			return logs, nil
		}
		for round := range 5 {
			if round == 4 {
				parts.Slots.AddWaiting(1)
			}
			MeasureLogs(t.Context(), workers, onlyTheFirstLags, problem.NewList(slog.New(slog.DiscardHandler)))
			time.Sleep(MeasureInterval)
		}
		if want := []int{manyPartitions, 1, 1, manyPartitions, manyPartitions}; !slices.Equal(asked, want) {
			t.Errorf("the rounds measure %v partitions, want %v", asked, want)
		}
	})
}
