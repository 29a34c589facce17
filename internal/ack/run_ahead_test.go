package ack_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/kafkasidecar/kafka-sidecar/internal/ack"
	"github.com/kafkasidecar/kafka-sidecar/internal/delivery"
	"github.com/kafkasidecar/kafka-sidecar/internal/record"
	recovery "github.com/kafkasidecar/kafka-sidecar/internal/recover"
)

func TestFullRangesLetOnlyHolesGoOut(t *testing.T) {
	t.Parallel()
	p := policy(ack.OrderNone)
	p.MaxDoneRanges = 2
	d := newFixture(t, p, record.ProgressAt(0), upTo(7)...)
	batch := d.wantBatch(5, 0, 1, 2, 3, 4)
	d.Ack(one(batch, 1))
	d.Ack(one(batch, 3))
	equal(t, "the hold", d.Hold(), ack.HoldDoneRanges)
	d.TakeBack(batch, ack.Failure{Outcome: delivery.Returned}, d.now)
	d.Ack(whole(d.wantBatch(9, 0, 2)))
	d.wantBatch(9, 4, 5, 6)
}

func TestARangeFarAheadDoesNotLiftTheLimitOnRanges(t *testing.T) {
	t.Parallel()
	p := policy(ack.OrderNone)
	p.MaxDoneRanges = 2
	d := newFixture(t, p, record.Progress{Done: []record.Range{{From: 1000, To: 1001}}}, upTo(7)...)
	batch := d.wantBatch(5, 0, 1, 2, 3, 4)
	d.Ack(one(batch, 1))
	d.Ack(one(batch, 3))
	equal(t, "the hold", d.Hold(), ack.HoldDoneRanges)
	d.Ack(one(batch, 2))
	d.wantBatch(9, 5, 6)
}

// withKeys makes a ledger in key order that has a record for each letter.
func withKeys(t *testing.T, mostOvertaken int, keys string) *fixture {
	t.Helper()
	p := policy(ack.OrderKey)
	p.MaxOvertaken = mostOvertaken
	d := newFixture(t, p, record.ProgressAt(0))
	var records []record.Record
	for offset, key := range []byte(keys) {
		records = append(records, record.Record{Offset: int64(offset), Key: []byte{key}})
	}
	d.Append(records, nil, 1)
	return d
}

func TestARareKeyPassesOnlySoManyRecordsOfOthers(t *testing.T) {
	t.Parallel()
	d := withKeys(t, 3, "ababababzababab")
	d.Ack(whole(d.wantBatch(9, 0, 1)))
	d.Ack(whole(d.wantBatch(9, 2, 3)))
	batch := d.wantBatch(9, 4, 5)
	equal(t, "the hold", d.Hold(), ack.HoldDoneRanges)
	d.Ack(whole(batch))
	d.wantBatch(9, 6, 7, 8)
}

func TestABurstOfOneKeyHoldsUpNoOther(t *testing.T) {
	t.Parallel()
	withKeys(t, 3, "aaaaaaaabbbbbbbbz").wantBatch(9, 0, 8, 16)
}

// The app answers in any order, and a twentieth of its batches take long.
func TestABacklogInKeyOrderAlwaysFitsTheMetadata(t *testing.T) {
	t.Parallel()
	const backlog, keys = 60_000, 700
	for _, farAhead := range []string{"a rare key", "a skip"} {
		random := rand.New(rand.NewPCG(1, 2))
		p := policy(ack.OrderKey)
		p.MaxDoneRanges, p.MaxOvertaken = recovery.MaxDoneRanges, recovery.MaxScattered
		records := make([]record.Record, backlog)
		for i := range records {
			records[i] = record.Record{Offset: int64(i), Key: fmt.Append(nil, random.IntN(keys))}
		}
		start := record.ProgressAt(0)
		if farAhead == "a skip" {
			start.Done = []record.Range{{From: backlog + 1, To: backlog + 2}}
		} else {
			records[backlog-1].Key = []byte("rare")
		}
		d := newFixture(t, p, start)
		d.Append(records, nil, 1)

		type open struct {
			batch *ack.Delivery
			until int
		}
		var held []open
		for step := 0; d.Pending() > 0; step++ {
			for batch := d.take(50); batch != nil; batch = d.take(50) {
				span := 1 + random.IntN(2)
				if random.IntN(20) == 0 {
					span *= 20
				}
				held = append(held, open{batch, step + span})
			}
			if len(held) == 0 {
				t.Fatalf("with %s, %d records never go out", farAhead, d.Pending())
			}
			held = slices.DeleteFunc(held, func(o open) bool {
				if o.until == step {
					d.Ack(whole(o.batch))
				}
				return o.until == step
			})
			if position := (recovery.Position{Progress: d.Progress(d.now)}); len(position.Text()) > recovery.MetadataLimit {
				t.Fatalf("with %s, %d ranges take %d bytes", farAhead, len(position.Done), len(position.Text()))
			}
		}
	}
}

func TestAProbeFarAheadDoesNotLiftTheLimitOnRanges(t *testing.T) {
	t.Parallel()
	d := withKeys(t, 3, strings.Repeat("ab", 300)+"z")
	probe := func(want int64) *ack.Delivery {
		batch, _ := d.Take(ack.Room{Holder: &d.holder, Records: 9, Probe: true}, d.now)
		equal(t, "the probe", offsetsOf(batch), []int64{want})
		return batch
	}
	d.TakeBack(probe(0), ack.Failure{Outcome: delivery.Unavailable}, d.now)
	d.TakeBack(probe(1), ack.Failure{Outcome: delivery.Unavailable}, d.now)
	d.Ack(whole(probe(600)))

	d.wantBatch(1, 0)
	for batch := d.take(1); batch != nil; batch = d.take(1) {
		d.Ack(whole(batch))
	}
	if ranges := len(d.Progress(d.now).Done); ranges > 10 {
		t.Fatalf("one key ran ahead of the other by %d ranges", ranges)
	}
}

// Longer ranges take more bytes. One key is stuck here, and the other goes on.
func TestRunsOfTwoKeysBelowARareOneFitTheMetadata(t *testing.T) {
	t.Parallel()
	for _, length := range []int{4, 16} {
		runs := strings.Repeat("a", length) + strings.Repeat("b", length)
		d := withKeys(t, recovery.MaxScattered, strings.Repeat(runs, 4000)+"z")
		d.wantBatch(1, 0)
		for batch := d.take(9); batch != nil; batch = d.take(9) {
			d.Ack(whole(batch))
		}
		if position := (recovery.Position{Progress: d.Progress(d.now)}); len(position.Text()) > recovery.MetadataLimit {
			t.Errorf("with runs of %d, %d ranges take %d bytes", length, len(position.Done), len(position.Text()))
		}
	}
}
