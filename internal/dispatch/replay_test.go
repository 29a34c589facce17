package dispatch_test

import (
	"testing"

	"github.com/kafkasidecar/kafka-sidecar/internal/ack"
	"github.com/kafkasidecar/kafka-sidecar/internal/delivery"
	"github.com/kafkasidecar/kafka-sidecar/internal/record"
)

func (r fixture) replayLane(count int) {
	records := make([]record.Record, count)
	for i := range records {
		records[i] = record.Record{Offset: int64(i), Origin: &record.Origin{ID: "id", Offset: int64(i), Replayed: true}}
	}
	r.AddRedriveLane(record.Partition{Topic: "replayed"}, records)
}

func TestLiveRecordsGoBeforeReplayedOnes(t *testing.T) {
	t.Parallel()
	sub := settings()
	sub.MaxInFlight = 1
	withFixture(t, sub, func(t *testing.T, r fixture) {
		r.replayLane(2)
		r.lane(0, 2)
		r.lane(1, 1)
		s := r.OpenStream(delivery.StreamOptions{})
		var topics []string
		for range 5 {
			batch := batchesNow(s)[0]
			topics = append(topics, batch.Partition.Topic)
			r.ack(batch.AckID)
		}
		equal(t, "topics", topics, []string{"t", "t", "t", "replayed", "replayed"})
	})
}

func TestAReplayKeepsTheOrdering(t *testing.T) {
	t.Parallel()
	withFixture(t, settings(), func(t *testing.T, r fixture) {
		r.replayLane(25)
		equal(t, "open batches", len(batchesNow(r.OpenStream(delivery.StreamOptions{}))), 1)
	})
}

func TestAReplayLeavesRoomForLiveRecords(t *testing.T) {
	t.Parallel()
	sub := settings()
	sub.Ordering, sub.MaxInFlight = ack.OrderNone, 8
	withFixture(t, sub, func(t *testing.T, r fixture) {
		live := r.lane(0, 0)
		r.replayLane(25)
		s := r.OpenStream(delivery.StreamOptions{})
		equal(t, "replayed records", countRecords(batchesNow(s)), 7)
		live.Append([]record.Record{{}}, nil, 1, 0)
		equal(t, "live records", countRecords(batchesNow(s)), 1)
	})
}

// An app drops what it holds of a lane when a batch of it comes without Follows.
func TestRedrivenBatchesAreInNoLane(t *testing.T) {
	t.Parallel()
	withFixture(t, settings(), func(t *testing.T, r fixture) {
		records := make([]record.Record, 25)
		for i := range records {
			records[i] = record.Record{Offset: int64(i), Origin: &record.Origin{ID: "id", Offset: int64(i)}}
		}
		r.AddRedriveLane(record.Partition{Topic: "t"}, records)
		var lanes []string
		for _, batch := range batchesNow(r.OpenStream(delivery.StreamOptions{Lanes: true, OpenBatches: 4})) {
			lanes = append(lanes, batch.Lane)
		}
		equal(t, "lanes", lanes, []string{"", "", ""})
	})
}
