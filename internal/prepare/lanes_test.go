package prepare_test

import (
	"context"
	"log/slog"
	"math/rand/v2"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kafkasidecar/kafka-sidecar/internal/ack"
	"github.com/kafkasidecar/kafka-sidecar/internal/config"
	"github.com/kafkasidecar/kafka-sidecar/internal/delivery"
	"github.com/kafkasidecar/kafka-sidecar/internal/dispatch"
	"github.com/kafkasidecar/kafka-sidecar/internal/prepare"
	"github.com/kafkasidecar/kafka-sidecar/internal/record"
)

const laneMemory = 256 << 10

// randomLog has records that grow a hundredfold when decoded, many of them of a schema
// that is missing at first. The filter excludes the key "x".
func randomLog(random *rand.Rand) []record.Record {
	log := make([]record.Record, 2000)
	for i := range log {
		id := []uint32{nullsID, downID, downID}[random.IntN(3)]
		log[i] = record.Record{Offset: int64(i), Key: []byte{"abcdx"[random.IntN(5)]}, Value: framed(id, random.Int64N(1000)+1, 0)}
	}
	return log
}

// read does what a worker does.
func read(ctx context.Context, p *prepare.Preparer, lane *dispatch.Lane, log []record.Record) {
	const recordCost = 250
	for len(log) > 0 && ctx.Err() == nil {
		room := lane.Room()
		if room == 0 {
			select {
			case <-lane.RoomAvailable():
			case <-ctx.Done():
			}
			continue
		}
		n := min(int64(len(log)), room/recordCost+1)
		_ = p.Prepare(ctx, record.Partition{}, log[:n], room-n*recordCost) // It never fails.
		lane.Append(log[:n], nil, n*recordCost, 0)
		log = log[n:]
	}
}

func TestLaneThatFilledDuringAnOutageDrainsInOrderWithinItsMemory(t *testing.T) {
	t.Parallel()
	for seed := range uint64(9) {
		synctest.Test(t, func(t *testing.T) {
			ordering := []ack.Ordering{ack.OrderPartition, ack.OrderKey, ack.OrderNone}[seed%3]
			schemas, log := newSchemas(t), randomLog(rand.New(rand.NewPCG(seed, 0)))
			p := newPreparer(t, config.Subscription{DecodeValue: true, Filter: `key != "x" || size(value) < 0`}, schemas)
			d := dispatch.New(dispatch.Settings{
				Ordering: ordering, MaxInFlight: 100, MaxBatch: 20, MaxOpenBatches: 1, AckDeadline: time.Minute, MaxAttempts: 1,
				DeadLetters: true, Prepares: true, Memory: laneMemory, MaxDoneRanges: 700,
			}, nil)
			lane, stream := d.AddLane(record.Partition{}, "", record.ProgressAt(0)), d.OpenStream(delivery.StreamOptions{})
			ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
			var running sync.WaitGroup
			defer d.Close()
			defer running.Wait()
			defer cancel()
			running.Go(func() { p.Run(ctx, d, slog.New(slog.DiscardHandler)) })
			running.Go(func() { read(ctx, p, lane, log) })
			time.AfterFunc(time.Minute, func() { schemas.add(t, downID, `{"type":"array","items":"null"}`) })

			began, last, most := time.Now(), map[string]int64{}, int64(0)
			for counts := d.Counts(); counts.Acked+counts.Filtered < int64(len(log)); counts = d.Counts() {
				message, err := stream.Next(ctx)
				if err != nil {
					t.Fatalf("seed %d stalled with %+v: %+v", seed, counts, lane.Status())
				}
				if message.Batch == nil {
					continue
				}
				for _, item := range message.Batch.Items {
					group := map[ack.Ordering]string{ack.OrderKey: string(item.Key), ack.OrderNone: item.ID}[ordering]
					if item.Offset < last[group] || item.Attempt != 1 || item.Key[0] == 'x' || item.AppValue()[0] != '[' {
						t.Fatalf("seed %d: offset %d of key %s came as %.20q, at attempt %d", seed, item.Offset, item.Key, item.AppValue(), item.Attempt)
					}
					last[group] = item.Offset + 1
				}
				time.Sleep(time.Millisecond)
				most = max(most, lane.Status().BufferedBytes)
				if _, err := (dispatch.Settler{d}).Settle(ctx, []string{message.Batch.AckID}, delivery.Verdict{Verb: delivery.Ack}); err != nil {
					t.Fatal(err)
				}
			}
			if took := time.Since(began); lane.Snapshot().Offset != int64(len(log)) || most > 2*laneMemory || took > 80*time.Second {
				t.Errorf("seed %d reached offset %d in %v, with up to %d bytes", seed, lane.Snapshot().Offset, took, most)
			}
		})
	}
}
