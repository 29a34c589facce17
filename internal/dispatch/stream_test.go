package dispatch_test

import (
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kafkasidecar/kafka-sidecar/internal/ack"
	"github.com/kafkasidecar/kafka-sidecar/internal/delivery"
	"github.com/kafkasidecar/kafka-sidecar/internal/dispatch"
	"github.com/kafkasidecar/kafka-sidecar/internal/record"
)

func TestSerialAppWithAFullWindowGetsNothingTwice(t *testing.T) {
	t.Parallel()
	withFixture(t, settings(), func(t *testing.T, r fixture) {
		for p := range int32(5) {
			r.lane(p, 10)
		}
		s := r.OpenStream(delivery.StreamOptions{})
		for _, batch := range batchesNow(s) {
			for _, item := range batch.Items {
				time.Sleep(9 * time.Second)
				r.ack(item.AckID)
			}
		}
		totals := r.Counts()
		equal(t, "acked and expired", []int64{totals.Acked, totals.Expired}, []int64{50, 0})
	})
}

func TestOnlyTheOldestOfSeveralExpiriesSpendsAnAttemptAndTheWindowShrinks(t *testing.T) {
	t.Parallel()
	withFixture(t, settings(), func(t *testing.T, r fixture) {
		s := r.OpenStream(delivery.StreamOptions{})
		var lanes []*dispatch.Lane
		for p := range int32(4) {
			lanes = append(lanes, r.lane(p, 10))
			batchWithin(s, time.Second)
			time.Sleep(time.Second)
		}
		time.Sleep(15 * time.Second)
		var attempts []int32
		for _, lane := range lanes {
			attempts = append(attempts, lane.Snapshot().Attempts)
		}
		equal(t, "attempts", attempts, []int32{1, 0, 0, 0})
		equal(t, "records that go out again", countRecords(batchesNow(s)), 20)
	})
}

func TestExtendMovesTheDeadline(t *testing.T) {
	t.Parallel()
	withFixture(t, settings(), func(t *testing.T, r fixture) {
		r.lane(0, 1)
		s := r.OpenStream(delivery.StreamOptions{})
		id := batchWithin(s, time.Second).AckID
		r.settle(delivery.Verdict{Verb: delivery.Extend, Duration: new(time.Minute)}, id)
		equal(t, "it came again early", batchWithin(s, 59*time.Second) != nil, false)
		equal(t, "the attempt", batchWithin(s, 5*time.Second).Items[0].Attempt, 2)
		equal(t, "a late Extend", r.settle(delivery.Verdict{Verb: delivery.Extend}, id), []delivery.Result{delivery.TooLate})
	})
}

func TestHangingPartitionLeavesRoomForTheOthers(t *testing.T) {
	t.Parallel()
	sub := settings()
	sub.Ordering, sub.MaxInFlight = ack.OrderNone, 100
	withFixture(t, sub, func(t *testing.T, r fixture) {
		r.lane(0, 500)
		idle := r.lane(1, 0)
		s := r.OpenStream(delivery.StreamOptions{})
		equal(t, "records of the hot partition", countRecords(batchesNow(s)), 90)
		idle.Append([]record.Record{{}}, nil, 1, 0)
		equal(t, "the next batch's partition", batchWithin(s, time.Second).Partition.Number, 1)
	})
}

func TestHeartbeatNamesTheFullLimit(t *testing.T) {
	t.Parallel()
	for want, options := range map[delivery.Limit]delivery.StreamOptions{
		delivery.LimitOpenBatches:   {},
		delivery.LimitInFlight:      {MaxInFlight: 15},
		delivery.LimitInFlightBytes: {MaxInFlightBytes: 12},
	} {
		withFixture(t, settings(), func(t *testing.T, r fixture) {
			for p := range int32(3) {
				r.lane(p, 50)
			}
			got := nextWithin(r.OpenStream(options), time.Second, func(m delivery.Message) bool {
				return m.Heartbeat != nil && m.Heartbeat.Full != delivery.NoLimit
			})
			equal(t, "the limit", got.Heartbeat.Full, want)
		})
	}
}

func TestStreamThatIsNotReadIsNamedAsTheCause(t *testing.T) {
	t.Parallel()
	withFixture(t, settings(), func(t *testing.T, r fixture) {
		r.lane(0, 1)
		s := r.OpenStream(delivery.StreamOptions{})
		batchWithin(s, time.Second)
		waiting := r.lane(1, 1)
		time.Sleep(time.Minute)
		equal(t, "the reason", waiting.Status().Reason, "the app is not reading its stream; offset 0 holds the commit")
	})
}

func TestRateLimitsRecordsASecond(t *testing.T) {
	t.Parallel()
	sub := settings()
	sub.Rate = 100
	withFixture(t, sub, func(t *testing.T, r fixture) {
		r.lane(0, 1005)
		s, began := r.OpenStream(delivery.StreamOptions{}), time.Now()
		for count := 0; count < 1005; {
			batch := batchWithin(s, time.Second)
			count += len(batch.Items)
			r.ack(batch.AckID)
		}
		equal(t, "time taken", time.Since(began).Round(time.Second/10), 10*time.Second)
	})
}

func TestSuspectGoesOutAloneInTheSubscription(t *testing.T) {
	t.Parallel()
	withFixture(t, settings(), func(t *testing.T, r fixture) {
		r.lane(0, 2)
		for range 2 {
			s := r.OpenStream(delivery.StreamOptions{})
			equal(t, "records before the crash", countRecords(batchesNow(s)), 2)
			s.Close()
		}
		r.lane(1, 5)
		s := r.OpenStream(delivery.StreamOptions{})
		var sizes []int
		for batches := batchesNow(s); len(batches) > 0; batches = batchesNow(s) {
			equal(t, "batches out at once", len(batches), 1)
			sizes = append(sizes, len(batches[0].Items))
			r.ack(batches[0].AckID)
		}
		equal(t, "batch sizes", sizes, []int{1, 5, 1})
	})
}

func TestRevokeWaitsForVerdictsAndConfirmationThenFences(t *testing.T) {
	t.Parallel()
	withFixture(t, settings(), func(t *testing.T, r fixture) {
		lane := r.lane(0, 20)
		s := r.OpenStream(delivery.StreamOptions{Confirm: true})
		assigned := noticeWithin(s, time.Second, delivery.Assigned)
		equal(t, "batches before the confirmation", len(batchesNow(s)), 0)
		r.ack(assigned.AckID)
		batch := batchWithin(s, time.Second)

		r.Revoke([]*dispatch.Lane{lane}, time.Now().Add(time.Minute))
		revoking := noticeWithin(s, time.Second, delivery.Revoking)
		r.ack(batch.AckID)
		equal(t, "new batches, and settled", []any{len(batchesNow(s)), isClosed(lane.Settled())}, []any{0, false})
		r.ack(revoking.AckID)
		equal(t, "settled", isClosed(lane.Settled()), true)

		lane.Close()
		equal(t, "an ack afterwards", r.ack(batch.AckID), []delivery.Result{delivery.Stale})
		equal(t, "the commit", lane.Snapshot().Offset, 10)
	})
}

func TestDrainMakesNoSuspects(t *testing.T) {
	t.Parallel()
	withFixture(t, settings(), func(t *testing.T, r fixture) {
		lane, s := r.lane(0, 5), r.OpenStream(delivery.StreamOptions{})
		batchWithin(s, time.Second)
		r.Revoke([]*dispatch.Lane{lane}, time.Now().Add(time.Minute))
		s.Close()
		equal(t, "settled and crashes", []any{isClosed(lane.Settled()), lane.Snapshot().Crashes}, []any{true, int32(0)})
	})
}

func TestWaitForCommitNeedsACommitThatHoldsTheAck(t *testing.T) {
	t.Parallel()
	withFixture(t, settings(), func(t *testing.T, r fixture) {
		lane := r.lane(0, 5)
		items := batchWithin(r.OpenStream(delivery.StreamOptions{}), time.Second).Items
		wait := func(id string) (causes *[]delivery.Result, returned chan struct{}) {
			causes, returned = new([]delivery.Result), make(chan struct{})
			go func() {
				defer close(returned)
				*causes = r.settle(delivery.Verdict{Verb: delivery.Ack, WaitForCommit: true}, id)
			}()
			synctest.Wait()
			return causes, returned
		}
		before := lane.Snapshot()
		lowCauses, low := wait(items[1].AckID)
		highCauses, high := wait(items[3].AckID)
		lane.Committed(before, 0)
		equal(t, "returned on an older commit", isClosed(low), false)
		lane.Committed(lane.Snapshot(), 1)
		equal(t, "returned with one range stored", []bool{isClosed(low), isClosed(high)}, []bool{true, false})
		lane.Release()
		<-high
		equal(t, "causes", [][]delivery.Result{*lowCauses, *highCauses}, [][]delivery.Result{nil, {delivery.Stale}})
	})
}

func TestOneMalformedIDRefusesTheWholeCall(t *testing.T) {
	t.Parallel()
	withFixture(t, settings(), func(t *testing.T, r fixture) {
		lane := r.lane(0, 1)
		good := batchWithin(r.OpenStream(delivery.StreamOptions{}), time.Second).AckID
		for _, bad := range []string{"", "x", good + "-", good + "--1", good + "-0-0", good[1:]} {
			_, err := dispatch.Settler{r.Dispatcher}.Settle(t.Context(), []string{good, bad}, delivery.Verdict{Verb: delivery.Ack})
			equal(t, "malformed: "+bad, errors.Is(err, delivery.ErrMalformedAckID), true)
		}
		equal(t, "the commit", lane.Snapshot().Offset, 0)
	})
}

func TestStuckLanesCannotTakeAllTheMemory(t *testing.T) {
	t.Parallel()
	withFixture(t, settings(), func(t *testing.T, r fixture) {
		const lanes = 16
		var all []*dispatch.Lane
		for p := range int32(lanes) {
			all = append(all, r.lane(p, 0))
		}
		var total int64
		for _, lane := range all {
			var taken int64
			for room := lane.Room(); room > 0; room = lane.Room() {
				next := lane.Next()
				lane.Append([]record.Record{{Offset: next}}, nil, room, 0)
				taken += room
			}
			equal(t, "the lane got its share", taken >= memoryBudget/2/lanes, true)
			total += taken
		}
		equal(t, "within the budget", total <= memoryBudget, true)
		r.ack(batchWithin(r.OpenStream(delivery.StreamOptions{}), time.Second).AckID)
		equal(t, "an ack wakes the reader", isClosed(all[0].RoomAvailable()), true)
	})
}

func TestLanesThatComeLaterGetTheirShareBesideStuckOnes(t *testing.T) {
	t.Parallel()
	withFixture(t, settings(), func(t *testing.T, r fixture) {
		for p := range int32(12) {
			lane := r.lane(p, 0)
			equal(t, "a new lane has room", lane.Room() > 0, true)
			for room := lane.Room(); room > 0 && p < 2; room = lane.Room() {
				next := lane.Next()
				lane.Append([]record.Record{{Offset: next}}, nil, room, 0)
			}
		}
	})
}

func TestAckOfARedrivenRecordWaitsForNoCommit(t *testing.T) {
	t.Parallel()
	withFixture(t, settings(), func(t *testing.T, r fixture) {
		origin := &record.Origin{ID: "first-id", Offset: 7}
		lane := r.AddRedriveLane(record.Partition{Topic: "t"}, []record.Record{{Offset: 3, Origin: origin}})
		item := batchWithin(r.OpenStream(delivery.StreamOptions{}), time.Second).Items[0]
		causes := r.settle(delivery.Verdict{Verb: delivery.Ack, WaitForCommit: true}, item.AckID)
		equal(t, "id, refusals and settled", []any{item.ID, len(causes), isClosed(lane.Settled())}, []any{"first-id", 0, true})
	})
}

func TestLongReasonIsCutToWholeCharacters(t *testing.T) {
	withFixture(t, settings(), func(t *testing.T, r fixture) {
		r.lane(0, 1)
		long := "x" + strings.Repeat("é", 1000)
		r.settle(delivery.Verdict{Verb: delivery.Reject, Reason: long}, batchesNow(r.OpenStream(delivery.StreamOptions{}))[0].AckID)
		equal(t, "the reason", r.NextDeadLetters(t.Context())[0].Reason, long[:1023])
	})
}
