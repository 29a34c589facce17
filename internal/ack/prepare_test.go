package ack_test

import (
	"testing"
	"time"

	"github.com/kafkasidecar/kafka-sidecar/internal/ack"
	"github.com/kafkasidecar/kafka-sidecar/internal/delivery"
	"github.com/kafkasidecar/kafka-sidecar/internal/record"
)

// prepared names the results that a record can come with, by a letter.
var prepared = map[byte]*record.Prepared{
	'?': nil,
	'.': {},
	'2': {Route: 2},
	'x': {Readiness: record.Excluded},
	'w': {Readiness: record.AwaitsSchema, Error: "the registry is down"},
	'n': {Readiness: record.NoSchema, Error: "unknown id"},
	'u': {Readiness: record.Undecodable, Error: "cut short"},
	'U': {Readiness: record.Undecodable, Error: "cut short", UnprovenSchema: true},
}

// newPreparedFixture has a record for each letter of results, with that letter of keys as its key.
func newPreparedFixture(t *testing.T, p ack.Policy, results, keys string) *fixture {
	t.Helper()
	p.Prepares = true
	d := &fixture{Ledger: ack.New(p, record.ProgressAt(0)), t: t, now: epoch}
	records := make([]record.Record, len(results))
	for i := range records {
		records[i] = record.Record{Offset: int64(i), Timestamp: int64(100 + i), Prepared: prepared[results[i]]}
		if keys != "" {
			records[i].Key = []byte{keys[i]}
		}
	}
	d.Append(records, nil, 1)
	return d
}

// prepareAll gives every record that is due the same result, and returns their offsets.
func (d *fixture) prepareAll(result byte) (offsets []int64) {
	for _, r := range d.TakeUnprepared(1000) {
		offsets = append(offsets, r.Offset)
		d.SetPrepared(r.Offset, prepared[result])
	}
	return offsets
}

func TestExcludedRecordsAreGaps(t *testing.T) {
	t.Parallel()
	p := policy(ack.OrderNone)
	d := newPreparedFixture(t, p, "x.x.w.xx", "")
	batch := d.wantBatch(9, 1, 3, 5)
	equal(t, "prepared late", d.prepareAll('x'), []int64{4})
	equal(t, "progress", d.Progress(d.now), record.Progress{Offset: 1, DoneEpoch: record.NoEpoch, ResumeTime: 101})
	d.Ack(whole(batch))
	equal(t, "progress", d.Progress(d.now), record.Progress{Offset: 8, DoneEpoch: record.NoEpoch, ResumeTime: 107})
	equal(t, "counts", *p.Counts, ack.Counts{Delivered: 3, Acked: 3, Filtered: 5})
	equal(t, "cost", d.Cost(), 0)
}

func TestExcludingARecordKeepsTheDoneRangesBesideIt(t *testing.T) {
	t.Parallel()
	d := newPreparedFixture(t, policy(ack.OrderNone), "..w..w.w", "")
	batch := d.wantBatch(9, 0, 1, 3, 4, 6)
	d.Ack(one(batch, 1))
	d.Ack(one(batch, 6))
	d.prepareAll('x')
	equal(t, "done", d.Progress(d.now).Done, []record.Range{{From: 1, To: 3}, {From: 5, To: 7}})
}

func TestARecordThatAwaitsItsSchemaHoldsWhatTheOrderSays(t *testing.T) {
	t.Parallel()
	for ordering, want := range map[ack.Ordering][2][]int64{
		ack.OrderPartition: {{0}, {1, 2, 3}},
		ack.OrderKey:       {{0, 3}, {1}},
		ack.OrderNone:      {{0, 2, 3}, {1}},
	} {
		d := newPreparedFixture(t, policy(ordering), ".?..", "abbc")
		d.Ack(whole(d.wantBatch(9, want[0]...)))
		d.prepareAll('w')
		d.pass(24 * time.Hour)
		d.wantBatch(9)
		head, _ := d.Head()
		equal(t, "the head", []any{head.Offset, head.Attempts, head.Outcome, head.Failure},
			[]any{int64(1), int32(0), delivery.AwaitsSchema, "the registry is down"})
		equal(t, "prepared unasked", d.prepareAll('.'), nil)
		d.PrepareAgain()
		d.prepareAll('.')
		d.wantBatch(9, want[1]...)
	}
}

func TestUnpreparedRecordsComeInTurnAndAgainIfUntried(t *testing.T) {
	t.Parallel()
	d := newPreparedFixture(t, policy(ack.OrderNone), "???", "")
	equal(t, "taken", len(d.TakeUnprepared(2)), 2)
	d.SetPrepared(0, prepared['w'])
	d.SetPrepared(1, nil)
	equal(t, "the rest", d.prepareAll('w'), []int64{1, 2})
	d.Restore(d.Withhold(record.Range{To: 1}))
	d.wantBatch(9)
	equal(t, "after a skip that failed", d.prepareAll('.'), []int64{0, 1, 2})
}

func TestRecordsThatCannotBePreparedFailAtTheirTurn(t *testing.T) {
	t.Parallel()
	p := policy(ack.OrderPartition)
	d := newPreparedFixture(t, p, ".un.", "")
	d.Ack(whole(d.wantBatch(9, 0)))
	d.wantBatch(9)
	equal(t, "dead letters", d.writeDeadLetters(), []int64{1})
	for range 2 {
		d.wantBatch(9)
		equal(t, "dead letters with attempts left", d.writeDeadLetters(), nil)
		d.pass(time.Minute)
		equal(t, "prepared for the next attempt", d.prepareAll('n'), []int64{2})
	}
	d.wantBatch(9)
	equal(t, "dead letters", d.writeDeadLetters(), []int64{2})
	d.wantBatch(9, 3)
	equal(t, "undecodable", p.Counts.Undecodable, 2)
}

func TestASchemaThatDecodesNothingDoesNotDrainIntoTheDeadLetters(t *testing.T) {
	t.Parallel()
	p := policy(ack.OrderPartition)
	p.Guard.Limit, p.SchemaGuard = 2, &ack.BrokenAppGuard{Limit: 2}
	d := newPreparedFixture(t, p, "U.U.U.U.U", "")
	var letters []int64
	run := func(seconds int, result byte) {
		for range seconds {
			if batch := d.take(9); batch != nil {
				d.Ack(whole(batch))
			}
			letters = append(letters, d.writeDeadLetters()...)
			d.pass(time.Second)
			d.prepareAll(result)
		}
	}
	run(50, 'U')
	equal(t, "dead letters although other records succeed", letters, []int64{0, 2})
	run(50, 'U')
	equal(t, "a minute later", letters, []int64{0, 2, 4})
	run(15, 'u')
	equal(t, "once the schema has decoded another", letters, []int64{0, 2, 4, 6, 8})
}

func TestADeliveryHasOneRoute(t *testing.T) {
	t.Parallel()
	d := newPreparedFixture(t, policy(ack.OrderNone), "..22.", "")
	d.wantBatch(9, 0, 1)
	_, hold := d.Take(ack.Room{Holder: &d.holder, Records: 9}, d.now)
	equal(t, "the hold and the route", []int{int(hold), d.NextRoute()}, []int{int(ack.HoldOtherRoute), 2})
	d.Postpone(d.now.Add(time.Second))
	d.Postpone(d.now.Add(time.Second))
	d.wantBatch(9, 4)
	d.pass(time.Second)
	batch, _ := d.Take(ack.Room{Holder: &d.holder, Records: 9, Route: 2}, d.now)
	_, attempt := batch.Record(0)
	equal(t, "the postponed", append(offsetsOf(batch), int64(attempt)), []int64{2, 3, 1})

	strict := newPreparedFixture(t, policy(ack.OrderPartition), "2.", "")
	equal(t, "postponed in partition order", strict.Postpone(d.now.Add(time.Second)), false)
}

func TestDecodedBytesCount(t *testing.T) {
	t.Parallel()
	d := newPreparedFixture(t, policy(ack.OrderNone), "??", "")
	decoded := &record.Prepared{Value: make([]byte, 5000), ValueSchema: &record.Schema{}, InLane: true}
	for _, r := range d.TakeUnprepared(2) {
		d.SetPrepared(r.Offset, decoded)
	}
	equal(t, "cost", []int64{d.Cost(), d.PreparedCost()}, []int64{1 + 2*decoded.Cost(), 2 * decoded.Cost()})
	batch, _ := d.Take(ack.Room{Holder: &d.holder, Records: 9, MessageBytes: 8000}, d.now)
	equal(t, "the batch and its bytes", append(offsetsOf(batch), d.holder.Bytes), []int64{0, 5000})
	d.Ack(whole(batch))
	equal(t, "cost with one done", d.Cost(), 1+decoded.Cost())
	d.Ack(whole(d.take(9)))
	equal(t, "cost", []int64{d.Cost(), d.PreparedCost()}, []int64{0, 0})
}
