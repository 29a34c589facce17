package ack_test

import (
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/kafkasidecar/kafka-sidecar/internal/ack"
	"github.com/kafkasidecar/kafka-sidecar/internal/delivery"
	"github.com/kafkasidecar/kafka-sidecar/internal/record"
)

var epoch = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

func policy(ordering ack.Ordering) ack.Policy {
	return ack.Policy{
		Ordering: ordering, MaxOpenBatches: 1, MaxAttempts: 3, DeadLetters: true, MaxDoneRanges: 100,
		Backoff: func(n int) time.Duration { return time.Duration(n) * time.Second },
		Guard:   &ack.BrokenAppGuard{}, Counts: &ack.Counts{},
	}
}

// fixture is a ledger with one holder and a clock.
type fixture struct {
	*ack.Ledger
	t      *testing.T
	holder ack.Holder
	now    time.Time
}

func newFixture(t *testing.T, p ack.Policy, start record.Progress, offsets ...int64) *fixture {
	t.Helper()
	d := &fixture{Ledger: ack.New(p, start), t: t, now: epoch}
	records := make([]record.Record, len(offsets))
	for i, offset := range offsets {
		records[i] = record.Record{Offset: offset, Key: []byte("k"), Timestamp: 100 + offset, Epoch: int32(offset / 10)}
	}
	d.Append(records, nil, 1)
	return d
}

func upTo(n int64) (offsets []int64) {
	for offset := range n {
		offsets = append(offsets, offset)
	}
	return offsets
}

func (d *fixture) take(limit int) *ack.Delivery {
	delivery, _ := d.Take(ack.Room{Holder: &d.holder, Records: limit, MayIsolate: d.holder.Records == 0}, d.now)
	return delivery
}

func (d *fixture) wantBatch(limit int, want ...int64) *ack.Delivery {
	d.t.Helper()
	delivery := d.take(limit)
	equal(d.t, "the batch", offsetsOf(delivery), want)
	return delivery
}

func (d *fixture) pass(span time.Duration) {
	d.now = d.now.Add(span)
	d.Wake(d.now)
}

func (d *fixture) writeDeadLetters() (offsets []int64) {
	for _, letter := range d.TakeDeadLetters() {
		offsets = append(offsets, letter.Offset)
		d.DeadLetterWritten(letter.Offset)
	}
	return offsets
}

func offsetsOf(d *ack.Delivery) (offsets []int64) {
	for i := 0; d != nil && i < d.Len(); i++ {
		offsets = append(offsets, d.Offset(i))
	}
	return offsets
}

func whole(d *ack.Delivery) ack.Ref { return ack.Ref{Seq: d.Seq, Offset: ack.Whole} }

func one(d *ack.Delivery, offset int64) ack.Ref { return ack.Ref{Seq: d.Seq, Offset: offset} }

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Fatalf("%s (-want +got):\n%s", what, diff)
	}
}

func TestProgressNamesEpochsGapsAndRanges(t *testing.T) {
	t.Parallel()
	d := newFixture(t, policy(ack.OrderNone), record.ProgressAt(5), 7, 9, 12, 25)
	d.Advance(28)
	batch := d.wantBatch(9, 7, 9, 12, 25)
	d.Ack(one(batch, 9))
	d.Ack(one(batch, 25))
	equal(t, "with holes", d.Progress(d.now), record.Progress{
		Offset: 7, Epoch: 0, Done: []record.Range{{From: 8, To: 12}, {From: 13, To: 26}}, DoneEpoch: 2, ResumeTime: 107,
	})
	d.Ack(whole(batch))
	equal(t, "all done", d.Progress(d.now), record.Progress{Offset: 28, Epoch: 2, Gap: 2, DoneEpoch: record.NoEpoch, ResumeTime: 125})
	equal(t, "a resume time in the future", d.Progress(time.UnixMilli(50)).ResumeTime, 50)
}

func TestAGapAfterTheLastRecordMayBeCutAndFilled(t *testing.T) {
	t.Parallel()
	d := newFixture(t, policy(ack.OrderNone), record.ProgressAt(0), 0)
	d.Advance(4)
	d.Advance(3)
	equal(t, "the end after a cut", d.Next(), 3)
	d.Append([]record.Record{{Offset: 0}, {Offset: 2}}, nil, 1)
	d.wantBatch(9, 0, 2)
}

func TestRangesThatAreDoneAreNoGap(t *testing.T) {
	t.Parallel()
	start := record.Progress{Offset: 5, Done: []record.Range{{From: 6, To: 8}, {From: 9, To: 10}}, DoneEpoch: 1}
	d := newFixture(t, policy(ack.OrderNone), start, 5)
	d.Ack(whole(d.wantBatch(9, 5)))
	equal(t, "the progress", d.Progress(d.now), record.Progress{Offset: 8, Epoch: 1, Done: start.Done[1:], DoneEpoch: 1})
}

func TestFirstVerdictStands(t *testing.T) {
	t.Parallel()
	d := newFixture(t, policy(ack.OrderNone), record.ProgressAt(0), 0, 1)
	batch := d.wantBatch(9, 0, 1)
	result := func(_ int, r delivery.Result) delivery.Result { return r }
	nack := func(ref ack.Ref) delivery.Result { return d.Fail(ref, ack.Failure{Reason: "no"}, d.now) }
	equal(t, "results", []delivery.Result{
		nack(one(batch, 0)), nack(one(batch, 0)), result(d.Ack(one(batch, 0))), d.Extendable(one(batch, 0)),
		result(d.Ack(whole(batch))), result(d.Ack(one(batch, 1))), nack(one(batch, 1)),
		result(d.Ack(one(batch, 7))), result(d.Ack(ack.Ref{Seq: 9, Offset: ack.Whole})),
	}, []delivery.Result{
		delivery.Applied, delivery.Applied, delivery.AlreadySettled, delivery.AlreadySettled,
		delivery.Applied, delivery.Applied, delivery.AlreadySettled,
		delivery.Unknown, delivery.Unknown,
	})
	equal(t, "attempts", d.Progress(d.now).Attempts, 1)
}

func TestLateAckKeepsTheKeyHeldUntilTheNewestDeliveryEnds(t *testing.T) {
	t.Parallel()
	for _, ordering := range []ack.Ordering{ack.OrderPartition, ack.OrderKey} {
		d := newFixture(t, policy(ordering), record.ProgressAt(0), 0, 1)
		first := d.wantBatch(1, 0)
		d.TakeBack(first, ack.Failure{Outcome: delivery.Overdue}, d.now)
		second := d.wantBatch(1, 0)
		d.Ack(whole(first))
		equal(t, "the commit", d.Offset(), 1)
		d.wantBatch(1)
		d.TakeBack(second, ack.Failure{Outcome: delivery.Expired}, d.now)
		d.wantBatch(1, 1)
	}
}

func TestFailureRecallsTheRecordsBehindItAtNoCost(t *testing.T) {
	t.Parallel()
	d := newFixture(t, policy(ack.OrderPartition), record.ProgressAt(0), upTo(4)...)
	batch := d.wantBatch(9, 0, 1, 2, 3)
	d.Ack(one(batch, 0))
	d.Fail(one(batch, 1), ack.Failure{Reason: "no"}, d.now)
	d.pass(time.Second - 1)
	d.wantBatch(9)
	d.pass(1)
	again := d.wantBatch(9, 1, 2, 3)
	_, failed := again.Record(0)
	_, behind := again.Record(1)
	equal(t, "attempts", []int32{failed, behind}, []int32{2, 1})
}

// Each way of failing whole batches must end with the one bad record, and soon.
func TestOnlyTheBadRecordOfABatchIsDeadLettered(t *testing.T) {
	t.Parallel()
	const bad = 333
	for name, failure := range map[string]ack.Failure{
		"failed request":    {Outcome: delivery.Failed, Request: true},
		"refused request":   {Outcome: delivery.Refused, Request: true},
		"request timed out": {Outcome: delivery.Expired, Request: true},
		"stream deadline":   {Outcome: delivery.Expired},
		"app crashed":       {Outcome: delivery.Cut, Alone: true},
	} {
		d := newFixture(t, policy(ack.OrderPartition), record.ProgressAt(0), upTo(500)...)
		var deadLetters []int64
		for failures := 0; d.Pending() > 0; d.pass(time.Minute) {
			batch := d.take(500)
			if batch.Offset(0) <= bad && bad <= batch.Offset(batch.Len()-1) {
				d.TakeBack(batch, failure, d.now)
				failures++
			} else {
				d.Ack(whole(batch))
			}
			deadLetters = append(deadLetters, d.writeDeadLetters()...)
			if failures > 15 {
				t.Fatalf("%s: more than 15 failures", name)
			}
		}
		equal(t, name, deadLetters, []int64{bad})
	}
}

func TestRetriesOfOneRecordKeepNoRoomForABatch(t *testing.T) {
	t.Parallel()
	p := policy(ack.OrderPartition)
	p.DeadLetters = false
	d := newFixture(t, p, record.ProgressAt(0), upTo(500)...)
	for range 12 {
		d.TakeBack(d.take(500), ack.Failure{Outcome: delivery.Failed, Request: true}, d.now)
		d.pass(time.Minute)
	}
	equal(t, "room in the delivery", d.wantBatch(500, 0).Room(), 1)
}

func TestAttemptsAndSuspectsOutliveTheLedger(t *testing.T) {
	t.Parallel()
	d := newFixture(t, policy(ack.OrderPartition), record.ProgressAt(0), upTo(3)...)
	d.Fail(one(d.take(9), 0), ack.Failure{Reason: "no"}, d.now)
	d.pass(time.Minute)
	d.TakeBack(d.wantBatch(2, 0, 1), ack.Failure{Outcome: delivery.Cut}, d.now)

	unread := ack.New(policy(ack.OrderPartition), d.Progress(d.now))
	d = newFixture(t, policy(ack.OrderPartition), unread.Progress(d.now), upTo(3)...)
	d.TakeBack(d.wantBatch(9, 0, 1, 2), ack.Failure{Outcome: delivery.Cut}, d.now)
	suspect := d.wantBatch(9, 0)
	_, attempt := suspect.Record(0)
	equal(t, "attempt and isolation", []any{attempt, suspect.Isolated}, []any{int32(2), true})
}

func TestGuardHoldsDeadLettersBackUntilASuccess(t *testing.T) {
	t.Parallel()
	p := policy(ack.OrderNone)
	p.Guard.Limit = 2
	d := newFixture(t, p, record.ProgressAt(0), upTo(10)...)
	failAll := func(span time.Duration) (deadLetters []int64) {
		for end := d.now.Add(span); d.now.Before(end); d.pass(time.Second) {
			for batch := d.take(1); batch != nil; batch = d.take(1) {
				d.Fail(whole(batch), ack.Failure{Reason: "no"}, d.now)
			}
			deadLetters = append(deadLetters, d.writeDeadLetters()...)
		}
		return deadLetters
	}
	equal(t, "letters in the first minute", len(failAll(time.Minute)), 2)
	equal(t, "letters in the second", len(failAll(time.Minute)), 1)
	equal(t, "tripped", p.Guard.Succeeded(), true)
	d.ResetAttempts()
	_, attempt := d.take(1).Record(0)
	equal(t, "the attempt after a success", attempt, 1)
}

func TestFailedDeadLetterHoldsTheCommitUnlessSkipped(t *testing.T) {
	t.Parallel()
	d := newFixture(t, policy(ack.OrderPartition), record.ProgressAt(0), 0, 1)
	d.Reject(whole(d.take(1)), "bad")
	for range 2 {
		d.DeadLetterFailed(d.TakeDeadLetters()[0].Offset, "no topic", d.now)
		d.pass(time.Minute)
	}
	head, _ := d.Head()
	equal(t, "the head", []any{head.Offset, head.DeadLetterError}, []any{int64(0), "no topic"})
	d.wantBatch(9)
	d.Withhold(record.Range{From: 0, To: 1})
	d.Pass(record.Range{From: 0, To: 1}, record.NoEpoch, 0)
	d.wantBatch(9, 1)
}

func TestBatchesFitTheMessageAndALargerRecordFails(t *testing.T) {
	t.Parallel()
	d := newFixture(t, policy(ack.OrderPartition), record.ProgressAt(0))
	var records []record.Record
	for offset, size := range []int{3 << 20, 3 << 20, 9 << 20, 6 << 20, 1} {
		records = append(records, record.Record{Offset: int64(offset), Value: make([]byte, size)})
	}
	d.Append(records, nil, 1)
	var batches [][]int64
	var reasons []string
	for d.Pending() > 0 {
		if batch, _ := d.Take(ack.Room{Holder: &d.holder, Records: 9, MessageBytes: 8 << 20}, d.now); batch != nil {
			batches = append(batches, offsetsOf(batch))
			d.Ack(whole(batch))
		}
		for _, letter := range d.TakeDeadLetters() {
			reasons = append(reasons, letter.Reason)
			d.DeadLetterWritten(letter.Offset)
		}
	}
	equal(t, "batches", batches, [][]int64{{0}, {1}, {3}, {4}})
	equal(t, "the reason has the size", len(reasons) == 1 && strings.Contains(reasons[0], "9437184 bytes"), true)
}

func TestProbesRotateAmongRecords(t *testing.T) {
	t.Parallel()
	d := newFixture(t, policy(ack.OrderNone), record.ProgressAt(0), upTo(3)...)
	var probes []int64
	for range 4 {
		batch, _ := d.Take(ack.Room{Holder: &d.holder, Records: 9, Probe: true}, d.now)
		probes = append(probes, offsetsOf(batch)...)
		d.Fail(whole(batch), ack.Failure{Outcome: delivery.Unavailable, Alone: true}, d.now)
	}
	equal(t, "probes", probes, []int64{0, 1, 2, 0})
	equal(t, "attempts", d.Progress(d.now).Attempts, 0)
}

func TestJumpKeepsTheRecordsInMemory(t *testing.T) {
	t.Parallel()
	d := newFixture(t, policy(ack.OrderPartition), record.ProgressAt(0), 0, 1)
	d.Jump(50)
	equal(t, "ranges", d.Progress(d.now).Done, []record.Range{{From: 2, To: 50}})
	d.Ack(whole(d.wantBatch(9, 0, 1)))
	equal(t, "the commit", d.Offset(), 50)
}

func TestRecordThatMeetsABusyAppSpendsAnAttemptOnlyAlone(t *testing.T) {
	t.Parallel()
	d := newFixture(t, policy(ack.OrderNone), record.ProgressAt(0), 0)
	for successes := range uint64(10) {
		d.Fail(whole(d.wantBatch(1, 0)), ack.Failure{Outcome: delivery.Unavailable, Successes: successes}, d.now)
	}
	last := d.wantBatch(1, 0)
	equal(t, "attempts and isolation", []any{d.Progress(d.now).Attempts, last.Isolated}, []any{int32(0), true})
	d.Fail(whole(last), ack.Failure{Outcome: delivery.Unavailable, Successes: 10, Alone: true}, d.now)
	equal(t, "attempts", d.Progress(d.now).Attempts, 1)
}

func TestEachDeliveryThatIsNoLongerKeptIsReportedOnce(t *testing.T) {
	t.Parallel()
	p := policy(ack.OrderNone)
	p.Allowance = func() int64 { return 0 }
	d := newFixture(t, p, record.ProgressAt(0), 0)
	dropped := func() (seqs []uint64) {
		d.Dropped(func(seq uint64) { seqs = append(seqs, seq) })
		return seqs
	}
	d.TakeBack(d.take(1), ack.Failure{Outcome: delivery.Returned}, d.now)
	equal(t, "while a late verdict may name it", dropped(), nil)
	d.TakeBack(d.take(1), ack.Failure{Outcome: delivery.Returned}, d.now)
	equal(t, "past the allowance", dropped(), []uint64{1})
	d.Ack(whole(d.take(1)))
	equal(t, "after an ack", dropped(), []uint64{3})
}

// A holder that is told of lanes drops all that follows a record which it nacks.
func TestNackOfADoneRecordTakesBackWhatFollows(t *testing.T) {
	d := newFixture(t, policy(ack.OrderPartition), record.ProgressAt(0), upTo(3)...)
	d.holder.OpenBatches = 2
	earlier := d.wantBatch(1, 0)
	d.TakeBack(earlier, ack.Failure{Outcome: delivery.Returned}, d.now)
	again := d.wantBatch(1, 0)
	equal(t, "whether the next follows", d.wantBatch(1, 1).Follows, true)

	d.Ack(whole(earlier))
	d.Fail(whole(again), ack.Failure{}, d.now)
	equal(t, "whether the lane goes on", d.wantBatch(2, 1, 2).Follows, false)
}

// The status and the log read a failing record after they have left the dispatcher's lock.
func TestRecordThatFailedForTheFormerOwnerOutlastsItsAck(t *testing.T) {
	start := record.ProgressAt(7)
	start.Attempts = 1
	d := newFixture(t, policy(ack.OrderPartition), start)
	block := record.NewBlock(1, 0, 0)
	block.Records[0].Offset = 7
	d.Append(block.Records, block, 1)
	sent := d.wantBatch(1, 7)
	failing, _ := d.Head()
	d.Ack(ack.Ref{Seq: sent.Seq, Offset: ack.Whole})
	equal(t, "the failing offset", failing.Offset, 7)
}
