package schedule

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/kafkasidecar/kafka-sidecar/clients/go/internal/wire"
)

func TestPartitionHasOneJobAndPartitionsRunSideBySide(t *testing.T) {
	h := newHarness(t, partitionOrder, 2)
	h.deliver("a", 0, 0, 1)
	h.follow("b", 0, 2, 3)
	h.deliver("c", 1, 0)
	h.deliver("d", 2, 0)
	first, second := h.begin("a.0 a.1"), h.begin("c.0")
	h.wantNoJob()
	h.succeed(second)
	h.succeed(h.begin("d.0"))
	h.wantNoJob()
	h.succeed(first)
	h.succeed(h.begin("b.2 b.3"))
	h.wantSent("ack c.0 d.0 a b")
	if h.NeedsTicks() || !h.Settled() {
		t.Error("the scheduler is not at rest")
	}
}

func TestSlowJobIsAcknowledgedAsItGoesAndTakesTurns(t *testing.T) {
	h := newHarness(t, partitionOrder, 1)
	h.deliver("a", 0, 0, 1, 2, 3)
	job := h.begin("a.0 a.1 a.2 a.3")
	job.Succeed(nil)
	h.tickTwice()
	h.wantSent("ack a.0")

	h.deliver("b", 1, 0)
	h.tick(TickInterval)
	h.succeed(job)
	h.succeed(h.begin("b.0"))
	h.succeed(h.begin("a.2 a.3"))
	h.wantSent("ack a.1 b.0 a.2 a.3")
}

func TestNackGivesUpTheLaneUntilItStartsAnew(t *testing.T) {
	h := newHarness(t, partitionOrder, 4)
	h.deliver("a", 0, 0, 1, 2)
	h.follow("b", 0, 3, 4)
	job := h.begin("a.0 a.1 a.2")
	job.Succeed(nil)
	h.fail(job, Failure{Reason: "no stock"})
	h.follow("c", 0, 5, 6)
	h.wantNoJob()
	h.wantSent("ack a.0", "nack a.1", "release a.2 b c")

	h.deliver("d", 0, 1)
	h.follow("e", 0, 2)
	h.succeed(h.begin("d.1"))
	h.begin("e.2")
}

func TestNackFromBeforeALanesRestartLeavesItOpen(t *testing.T) {
	h := newHarness(t, partitionOrder, 4)
	h.deliver("a", 0, 0, 1)
	h.follow("b", 0, 2)
	late := h.begin("a.0 a.1")
	h.deliver("c", 0, 0)
	h.wantNoJob()
	h.fail(late, Failure{})
	h.follow("d", 0, 1)
	h.succeed(h.begin("c.0"))
	h.succeed(h.begin("d.1"))
	h.wantNoJob()
	h.wantSent("nack a.0", "ack c.0 d.1")
}

func TestRecordsWithoutOrderRunSideBySideAndFailAlone(t *testing.T) {
	h := newHarness(t, noOrder, 3)
	h.deliver("a", 0, 0, 1, 2, 3)
	first, second, third := h.begin("a.0"), h.begin("a.1"), h.begin("a.2")
	h.wantNoJob()
	h.succeed(third)
	h.fail(first, Failure{})
	h.wantSent("ack a.2", "nack a.0")
	h.succeed(h.begin("a.3"))
	h.wantSent("ack a.3")
	h.succeed(second)
	h.wantSent("ack a.1")
}

// newQuickHarness has seen handlers that take no time, so that its next job takes up to four records.
func newQuickHarness(t *testing.T) *harness {
	h := newHarness(t, noOrder, 4)
	h.deliver("quick", 9, 0, 1, 2)
	h.succeed(h.begin("quick.0"))
	h.succeed(h.begin("quick.1 quick.2"))
	h.wantSent("ack quick")
	return h
}

func TestSlowRecordDoesNotHoldUpTheOthersOfItsJob(t *testing.T) {
	h := newQuickHarness(t)
	h.deliver("a", 0, 0, 1, 2, 3)
	slow := h.begin("a.0 a.1 a.2 a.3")
	slow.Succeed(nil)
	h.tickTwice()
	h.wantSent("ack a.0")
	h.begin("a.2")
	h.begin("a.3")
	h.succeed(slow)
	h.wantSent("ack a.1")
}

func TestJobsShrinkWhenHandlersSlowDown(t *testing.T) {
	h := newQuickHarness(t)
	h.deliver("a", 0, 0, 1, 2, 3, 4, 5)
	job := h.begin("a.0 a.1 a.2 a.3")
	h.now = h.now.Add(4 * jobDuration)
	h.succeed(job)
	h.begin("a.4")
}

func TestFailureWithoutOrderLeavesTheRestOfItsJobToTheNext(t *testing.T) {
	h := newQuickHarness(t)
	h.deliver("a", 0, 0, 1, 2)
	h.fail(h.begin("a.0 a.1 a.2"), Failure{})
	h.succeed(h.begin("a.1 a.2"))
	h.wantSent("nack a.0", "ack a.1 a.2")
}

func TestRecordThatComesAgainWaitsForItsOwnHandler(t *testing.T) {
	h := newQuickHarness(t)
	h.deliver("a", 0, 5, 6)
	running := h.begin("a.5 a.6")
	h.deliver("b", 0, 3, 4, 5)
	h.deliver("c", 0, 6)
	h.deliver("d", 0, 7)
	h.begin("b.3 b.4")
	h.begin("d.7")
	h.wantNoJob()
	h.succeed(running)
	h.begin("b.5")
}

func TestRevokingFinishesTheRunningRecordAndReleasesTheRest(t *testing.T) {
	for name, test := range map[string]struct {
		h    *harness
		want []string
	}{
		"partition order": {newHarness(t, partitionOrder, 4), []string{"ack a.0", "release a.1 a.2 b"}},
		"no order":        {newQuickHarness(t), []string{"release a.1 a.2 b", "ack a.0"}},
	} {
		t.Run(name, func(t *testing.T) {
			h := test.h
			h.t = t
			h.deliver("a", 0, 0, 1, 2)
			job := h.begin("a.0 a.1 a.2")
			h.follow("b", 0, 3, 4)
			h.deliver("other", 1, 0)
			h.Receive(&wire.Response{Revoking: notice(0)})
			if job.Context().Err() != nil {
				t.Error("the handler was cancelled")
			}
			h.begin("other.0")
			h.succeed(job)
			h.wantNoJob()
			h.wantSent(test.want...)
		})
	}
}

func TestRevokedCancelsTheHandlerAndTheNextAssignmentWaitsForIt(t *testing.T) {
	h := newHarness(t, noOrder, 4)
	h.deliver("a", 0, 0, 1)
	job := h.begin("a.0")
	h.Receive(&wire.Response{Revoked: notice(0)})
	if cause := context.Cause(job.Context()); !errors.Is(cause, ErrRevoked) {
		t.Errorf("the cause is %v", cause)
	}
	h.Receive(&wire.Response{Assigned: notice(0)})
	h.deliver("b", 0, 7)
	h.wantNoJob()
	h.fail(job, Failure{})
	h.begin("b.7")
	h.wantSent("release a.1 a.0")
}

func TestRevokedGivesBackReplayedRecordsAndThoseThatFollow(t *testing.T) {
	h := newHarness(t, partitionOrder, 4)
	first, second := h.newBatch("a", 0, 0, 1), h.newBatch("b", 0, 2, 3)
	first.Lane, second.Lane, second.Follows = "replay", "replay", true
	h.Receive(&wire.Response{Batch: first})
	h.Receive(&wire.Response{Revoked: notice(0)})
	h.Receive(&wire.Response{Batch: second})
	h.wantNoJob()
	h.wantSent("release a b")
}

func TestHandlerThatOutlivesItsStreamHoldsUpOnlyItsPartition(t *testing.T) {
	h := newHarness(t, noOrder, 4)
	h.deliver("a", 0, 0)
	job := h.begin("a.0")
	h.Disconnect()
	h.connect()
	h.Receive(&wire.Response{Assigned: notice(0)})
	h.deliver("b", 0, 1)
	h.deliver("c", 1, 0)
	h.begin("c.0")
	h.wantNoJob()
	h.succeed(job)
	h.begin("b.1")
}

func TestAllThatIsHeldIsExtended(t *testing.T) {
	h := newHarness(t, partitionOrder, 1)
	h.deliver("awaited", 2, 0)
	h.succeed(h.begin("awaited.0"), invoice)
	h.wantSent("publish awaited.0")
	h.deliver("running", 0, 0)
	h.follow("behind", 0, 1)
	h.deliver("queued", 1, 0)
	h.begin("running.0")
	for range 2 {
		h.tick(ackDeadline / 4)
		h.wantSent()
		h.tick(ackDeadline / 4)
		h.wantSent("extend awaited behind queued running")
	}
}

func TestHandlerTimeoutIsForOneRecordAndSpendsAnAttempt(t *testing.T) {
	h := newHarness(t, partitionOrder, 1)
	h.limits.AckDeadline = 0
	h.deliver("a", 0, 0, 1)
	job := h.begin("a.0 a.1")
	h.tick(TickInterval)
	job.Succeed(nil)
	h.tick(handlerTimeout)
	if job.Context().Err() != nil {
		t.Fatal("a job that makes progress was cancelled")
	}
	h.tick(handlerTimeout)
	if cause := context.Cause(job.Context()); !errors.Is(cause, ErrHandlerTimeout) {
		t.Errorf("the cause is %v", cause)
	}
	h.fail(job, Failure{Reason: "cancelled", Reject: true})
	if reason := h.wantSent("ack a.0", "nack a.1")[1].Reason; !strings.Contains(reason, "time-out of 1h") {
		t.Errorf("the reason is %q", reason)
	}
}

func TestHandlerThatIgnoresItsTimeoutStopsTheScheduler(t *testing.T) {
	h := newHarness(t, partitionOrder, 1)
	h.limits.AckDeadline = 0
	h.deliver("a", 3, 7)
	job := h.begin("a.7")
	for _, wait := range []time.Duration{TickInterval, handlerTimeout, stopTimeout} {
		h.tick(wait)
	}
	if err := h.Err(); !errors.Is(err, ErrHandlerStuck) || !strings.Contains(err.Error(), "offset 7 of orders/3") || !h.Idle() {
		t.Errorf("got %v, and idle is %v", err, h.Idle())
	}
	h.succeed(job)
	h.wantSent("nack a.7")
}

func TestStopBeginsNothingAndCancelsOnlyAtItsTimeout(t *testing.T) {
	h := newHarness(t, partitionOrder, 4)
	h.limits.AckDeadline = 0
	h.deliver("a", 0, 0, 1)
	h.deliver("b", 1, 0)
	quick, slow := h.begin("a.0 a.1"), h.begin("b.0")
	h.Stop(h.now, nil)
	h.succeed(quick)
	h.wantNoJob()
	h.tick(stopTimeout - time.Second)
	if slow.Context().Err() != nil {
		t.Fatal("the handler was cancelled early")
	}
	h.tick(time.Second)
	if cause := context.Cause(slow.Context()); !errors.Is(cause, ErrStopTimeout) {
		t.Errorf("the cause is %v", cause)
	}
	h.fail(slow, Failure{})
	h.wantSent("ack a.0")
	if !h.Settled() || h.Err() != nil {
		t.Errorf("settled is %v, with %v", h.Settled(), h.Err())
	}
}

func TestCallbacksRunInTurnAndHoldUpOnlyTheirPartitions(t *testing.T) {
	h := newHarness(t, partitionOrder, 4)
	callback := func(context.Context) error { return nil }
	h.deliver("a", 0, 0)
	job := h.begin("a.0")
	h.Call(notice(0).Partitions, callback)
	h.Call(notice(1).Partitions, callback)
	h.deliver("b", 1, 0)
	h.wantNoJob()
	h.succeed(job)
	first := h.begin("")
	h.follow("c", 0, 1)
	h.wantNoJob()
	h.succeed(first)
	second := h.begin("")
	h.begin("c.1")

	noCache := errors.New("no cache")
	h.fail(second, Failure{Err: noCache})
	h.wantNoJob()
	if !errors.Is(h.Err(), noCache) {
		t.Errorf("got %v", h.Err())
	}
}
