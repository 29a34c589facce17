package dispatch_test

import (
	"bytes"
	"fmt"
	"runtime"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/kafkasidecar/kafka-sidecar/internal/ack"
	"github.com/kafkasidecar/kafka-sidecar/internal/delivery"
	"github.com/kafkasidecar/kafka-sidecar/internal/dispatch"
	"github.com/kafkasidecar/kafka-sidecar/internal/record"
)

var forAnHour = delivery.Verdict{Verb: delivery.Nack, Duration: new(time.Hour)}

// read fills the lane from a log of records of one size as the reader would, in
// chunks that share their bytes. Each has its offset as its key.
func read(lane *dispatch.Lane, end int64, size int) {
	const overhead, mostBytes = 208, 256 << 10
	for room := lane.Room(); room > 0 && lane.Next() < end; room = lane.Room() {
		first := lane.Next()
		records := make([]record.Record, min(end-first, 1+min(room, mostBytes)/int64(size+overhead)))
		data := make([]byte, len(records)*size)
		for i := range records {
			own := data[i*size : (i+1)*size]
			key := strconv.AppendInt(own[:0], first+int64(i), 10)
			records[i] = record.Record{Offset: first + int64(i), Key: key, Value: own[len(key):]}
		}
		lane.Append(records, nil, int64(len(records)*(size+overhead)), 0)
	}
}

func liveHeap() int {
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc)
}

// nackAll keeps the lanes full and nacks all that goes out, each time with another reason.
func (r fixture) nackAll(lanes []*dispatch.Lane, recordBytes, reasonBytes int) {
	s, verdict := r.OpenStream(delivery.StreamOptions{}), forAnHour
	for nacks := 0; nacks < 20_000; {
		for _, lane := range lanes {
			read(lane, 1e6, recordBytes)
		}
		batches := batchesNow(s)
		if len(batches) == 0 {
			time.Sleep(time.Hour)
		}
		for _, batch := range batches {
			for _, item := range batch.Items {
				nacks++
				verdict.Reason = fmt.Sprintf("%*d", reasonBytes, nacks)
				r.settle(verdict, item.AckID)
			}
		}
	}
}

// The tests of the heap are not parallel, so nothing else changes it.
func TestFailingRecordsStayWithinTheBudget(t *testing.T) {
	for name, c := range map[string]struct{ size, reason, batch int }{
		"small records":            {10, 20, 500},
		"long reasons":             {10, 1000, 500},
		"a delivery for each nack": {1000, 100, 1},
	} {
		t.Run(name, func(t *testing.T) {
			sub := streamDefaults()
			sub.DeadLetters, sub.MaxInFlight, sub.MaxBatch = false, 2000, c.batch
			withFixture(t, sub, func(_ *testing.T, r fixture) {
				before := liveHeap()
				var lanes []*dispatch.Lane
				for partition := range int32(100) {
					lanes = append(lanes, r.lane(partition, 0))
				}
				r.nackAll(lanes, c.size, c.reason)
				counted := 0
				for _, lane := range lanes {
					counted += int(lane.Status().BufferedBytes)
				}
				taken := liveHeap() - before
				r.atMost("bytes counted", counted, memoryBudget*3/2)
				r.atMost("bytes taken", taken, counted*11/10)
			})
		})
	}
}

// flowPast acknowledges a log but for the records that are stuck, until nothing more goes out.
func (r fixture) flowPast(lane *dispatch.Lane, end int64, size int, stuck func(offset int64) bool) *dispatch.Stream {
	s := r.OpenStream(delivery.StreamOptions{})
	for {
		read(lane, end, size)
		read(lane, end, size) // The first may have freed memory.
		batches := batchesNow(s)
		if len(batches) == 0 {
			return s
		}
		for _, batch := range batches {
			for _, item := range batch.Items {
				if stuck(item.Offset) {
					r.settle(forAnHour, item.AckID)
				}
			}
			r.ack(batch.AckID)
		}
	}
}

func TestStuckRecordsDoNotKeepTheirNeighboursMemory(t *testing.T) {
	sub := streamDefaults()
	sub.Ordering = ack.OrderKey
	withFixture(t, sub, func(t *testing.T, r fixture) {
		before, lane := liveHeap(), r.lane(0, 0)
		s := r.flowPast(lane, 100_000, 1000, func(offset int64) bool { return offset%397 == 0 })
		equal(t, "acknowledged", r.Counts().Acked, 100_000-252)
		r.atMost("bytes taken", liveHeap()-before, 4<<20)

		time.Sleep(time.Hour + time.Second)
		batches := batchesNow(s)
		equal(t, "records that come again", countRecords(batches), 252)
		for _, item := range batches[0].Items {
			key := strconv.AppendInt(nil, item.Offset, 10)
			equal(t, "key and value", [][]byte{item.Key, item.Value}, [][]byte{key, bytes.Repeat([]byte{0}, 1000-len(key))})
		}
	})
}

func wantReason(t *testing.T, lane *dispatch.Lane, state dispatch.LaneState, parts ...string) {
	t.Helper()
	status := lane.Status()
	for _, part := range parts {
		if status.State != state || !strings.Contains(status.Reason, part) {
			t.Errorf("%v: %q; want %v and %q", status.State, status.Reason, state, part)
		}
	}
}

func TestStatusNamesTheLimitBehindAFailedRecord(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		ordering ack.Ordering
		every    int64
		want     []string
	}{
		"ranges":          {ack.OrderKey, 100, []string{"commit's metadata", "sidecar skip"}},
		"memory":          {ack.OrderKey, 1, []string{"raise --memory", "sidecar skip"}},
		"partition order": {ack.OrderPartition, 100, []string{"--ordering key"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			sub := streamDefaults()
			sub.Ordering = c.ordering
			withFixture(t, sub, func(t *testing.T, r fixture) {
				lane := r.lane(0, 0)
				r.flowPast(lane, 100_000, 100, func(offset int64) bool { return offset%c.every == 0 })
				wantReason(t, lane, dispatch.Blocked, append(c.want, "offset 0 has failed")...)
			})
		})
	}
}

func TestStatusNamesTheLimitThatUnansweredRecordsFill(t *testing.T) {
	t.Parallel()
	for want, c := range map[string]struct {
		ordering ack.Ordering
		options  delivery.StreamOptions
	}{
		"--max-in-flight allows (raise":     {ack.OrderNone, delivery.StreamOptions{}},
		"max_in_flight allows (raise":       {ack.OrderNone, delivery.StreamOptions{MaxInFlight: 5}},
		"max_in_flight_bytes allows (raise": {ack.OrderNone, delivery.StreamOptions{MaxInFlightBytes: 12}},
		"--max-open-batches":                {ack.OrderPartition, delivery.StreamOptions{}},
	} {
		sub := defaults(c.ordering)
		sub.AckDeadline = time.Hour
		withFixture(t, sub, func(t *testing.T, r fixture) {
			lane := r.lane(0, 100)
			batchesNow(r.OpenStream(c.options))
			time.Sleep(time.Minute)
			wantReason(t, lane, dispatch.Waiting, "has not answered", want)
		})
	}
}
