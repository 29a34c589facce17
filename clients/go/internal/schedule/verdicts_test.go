package schedule

import (
	"testing"

	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/kafkasidecar/kafka-sidecar/clients/go/internal/wire"
)

var invoice = wire.Output{Topic: "invoices", Value: []byte("{}")}

func TestVerdictsWaitForTheResultOfEarlierOutputs(t *testing.T) {
	h := newHarness(t, partitionOrder, 4)
	h.deliver("a", 0, 0, 1)
	h.follow("b", 0, 2, 3)
	h.succeed(h.begin("a.0 a.1"), invoice)
	h.succeed(h.begin("b.2 b.3"))
	if outputs := h.wantSent("publish a")[0].Outputs; len(outputs) != 2 || h.Settled() {
		t.Errorf("%d outputs went, and settled is %v", len(outputs), h.Settled())
	}
	h.answer(codes.OK)
	h.wantSent("ack b")
}

func TestRecordsShareACallOnlyWhileTheirOutputsAreSmall(t *testing.T) {
	h := newHarness(t, partitionOrder, 4)
	h.deliver("a", 0, 0, 1, 2)
	h.succeed(h.begin("a.0 a.1 a.2"), wire.Output{Value: make([]byte, sharedCallBytes*2/5)})
	h.wantSent("publish a.0 a.1")
	h.answer(codes.OK)
	h.wantSent("publish a.2")
}

func TestRefusedOutputFailsItsOwnRecordAndNothingPassesIt(t *testing.T) {
	h := newHarness(t, partitionOrder, 4)
	h.deliver("a", 0, 0, 1, 2)
	h.follow("b", 0, 3, 4)
	h.succeed(h.begin("a.0 a.1 a.2"), invoice)
	running := h.begin("b.3 b.4")
	h.wantSent("publish a")
	h.answer(codes.PermissionDenied)
	h.wantSent("publish a.0")
	h.answer(codes.OK)
	h.wantSent("publish a.1")
	h.answer(codes.PermissionDenied)
	h.succeed(running)
	h.wantSent("nack a.1", "release a.2 b.3 b.4")
}

func TestNothingPassesARecordWhoseOutputsCameTooLate(t *testing.T) {
	h := newHarness(t, partitionOrder, 4)
	h.deliver("a", 0, 0)
	h.follow("b", 0, 1)
	h.succeed(h.begin("a.0"), invoice)
	h.succeed(h.begin("b.1"))
	h.wantSent("publish a.0")
	h.answer(codes.OK, wire.CauseExpired)
	h.wantSent("release b.1")
}

func TestBatchThatCameTooLateIsNotSentRecordByRecord(t *testing.T) {
	h := newHarness(t, partitionOrder, 4)
	h.deliver("a", 0, 0, 1)
	h.succeed(h.begin("a.0 a.1"), invoice)
	h.wantSent("publish a")
	h.answer(codes.OK, wire.CauseExpired)
	h.wantSent()
}

func TestBatchWithoutALaneEndsWhenItsRecordComesAgain(t *testing.T) {
	h := newHarness(t, partitionOrder, 4)
	a, b := h.newBatch("a", 0, 0, 1, 2), h.newBatch("b", 0, 0)
	a.Lane, b.Lane = "", ""
	h.Receive(&wire.Response{Batch: a})
	job := h.begin("a.0 a.1 a.2")
	h.Receive(&wire.Response{Batch: b})
	h.succeed(job)
	h.wantSent("ack a.0", "release a.1 a.2")
}

func TestDeadLettersOfOneRecordDoNotEndEachOther(t *testing.T) {
	h := newHarness(t, partitionOrder, 4)
	for _, id := range []string{"a", "b"} {
		b := h.newBatch(id, 0, 0)
		const redriven = 13
		b.Lane, b.Records[0] = "", protowire.AppendVarint(protowire.AppendTag(b.Records[0], redriven, protowire.VarintType), 1)
		h.Receive(&wire.Response{Batch: b})
	}
	h.wantSent()
	h.succeed(h.begin("a.0"))
	h.succeed(h.begin("b.0"))
	h.wantSent("ack a.0 b.0")
}

func TestRecordThatHasAnotherVerdictIsReleased(t *testing.T) {
	h := newHarness(t, partitionOrder, 4)
	h.deliver("a", 0, 0)
	h.succeed(h.begin("a.0"), invoice)
	h.wantSent("publish a.0")
	const alreadySettled wire.Cause = 2
	h.answer(codes.OK, alreadySettled)
	h.wantSent("release a.0")
}

func TestOutputsThatCannotBeEncodedNowSpendNoAttempt(t *testing.T) {
	h := newHarness(t, noOrder, 4)
	h.deliver("a", 0, 0)
	h.succeed(h.begin("a.0"), invoice)
	h.wantSent("publish a.0")
	h.answer(codes.Unavailable)
	if !h.wantSent("nack a.0")[0].Unavailable {
		t.Error("the nack blames the record")
	}
}

func TestRejectHoldsTheLaneUntilItsResult(t *testing.T) {
	for _, code := range []codes.Code{codes.OK, codes.FailedPrecondition} {
		h := newHarness(t, partitionOrder, 4)
		h.deliver("a", 0, 0, 1)
		h.fail(h.begin("a.0 a.1"), Failure{Reject: true})
		h.wantSent("reject a.0")
		h.wantNoJob()
		if h.answer(code); code == codes.OK {
			h.begin("a.1")
			continue
		}
		h.wantNoJob()
		h.wantSent("nack a.0", "release a.1")
	}
}

func TestUnconfirmedVerdictsAreSentAgainInOrder(t *testing.T) {
	h := newHarness(t, partitionOrder, 4)
	h.deliver("confirmed", 0, 0)
	h.deliver("answered", 1, 0)
	h.succeed(h.begin("confirmed.0"))
	h.succeed(h.begin("answered.0"), invoice)
	h.wantSent("ack confirmed.0", "publish answered.0")
	h.answer(codes.OK)

	h.deliver("a", 0, 1)
	h.deliver("b", 1, 1)
	h.deliver("c", 2, 0, 1)
	h.deliver("d", 3, 0, 1)
	h.succeed(h.begin("a.1"))
	h.succeed(h.begin("b.1"), invoice)
	h.fail(h.begin("c.0 c.1"), Failure{})
	running := h.begin("d.0 d.1")
	h.wantSent("ack a.1", "publish b.1", "nack c.0", "release c.1")
	h.Disconnect()
	h.succeed(running)
	h.wantNoJob()
	h.wantSent("ack a.1", "publish b.1", "nack c.0", "ack d.0")
}

func TestFewVerdictsStayUnconfirmed(t *testing.T) {
	h := newHarness(t, partitionOrder, 4)
	for range 10 * confirmEvery {
		h.deliver("a", 0, 0)
		h.succeed(h.begin("a.0"))
		if h.wantSent("ack a.0")[0].ID != 0 {
			h.answer(codes.OK)
		}
		if held := len(h.outbox.unconfirmed); held > confirmEvery {
			t.Fatalf("%d verdicts are held", held)
		}
	}
}
