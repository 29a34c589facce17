package dispatch_test

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"testing"
	"time"

	"github.com/kafkasidecar/kafka-sidecar/internal/ack"
	"github.com/kafkasidecar/kafka-sidecar/internal/delivery"
	"github.com/kafkasidecar/kafka-sidecar/internal/dispatch"
	"github.com/kafkasidecar/kafka-sidecar/internal/park"
	"github.com/kafkasidecar/kafka-sidecar/internal/record"
)

func publishingSettings() dispatch.Settings {
	s := settings()
	s.Ordering, s.OutputMemory = ack.OrderNone, 10_000
	return s
}

// publish acknowledges with one output of the size. The channel is closed once the call is answered.
func (r fixture) publish(size int, ids ...string) <-chan struct{} {
	answered := make(chan struct{})
	go func() {
		defer close(answered)
		outputs := []record.Output{{Topic: "out", Value: make([]byte, size)}}
		refused, err := dispatch.Settler{r.Dispatcher}.AckAndPublish(r.t.Context(), ids, outputs, false, func(int) error { return nil })
		if r.t.Context().Err() == nil && (err != nil || len(refused) > 0) {
			r.t.Errorf("the call fails: %v, %v", refused, err)
		}
	}()
	isClosed(answered)
	return answered
}

// writeAll ends each round that is due with the outcome that choose gives its writes.
func (r fixture) writeAll(choose func(*dispatch.Write) delivery.WriteOutcome) {
	for round, _ := r.TakeOutputs(); round != nil; round, _ = r.TakeOutputs() {
		for _, w := range round.Writes {
			w.Outcome, w.Topic, w.Reason, w.Results = choose(w), "out", "no", make([]delivery.WriteResult, len(w.Outputs))
		}
		round.Finish()
	}
}

func written(*dispatch.Write) delivery.WriteOutcome { return delivery.Written }

func TestAFullOutboxHoldsCallsAndNewRecordsButSpendsNoAttempt(t *testing.T) {
	withFixture(t, publishingSettings(), func(t *testing.T, r fixture) {
		lane, stream := r.lane(0, 4), r.OpenStream(delivery.StreamOptions{})
		items := batchWithin(stream, time.Second).Items
		r.lane(1, 1)

		first, second := r.publish(6000, items[1].AckID), r.publish(6000, items[2].AckID)
		equal(t, "the answers", []bool{isClosed(first), isClosed(second)}, []bool{true, false})
		equal(t, "the answer for the record that holds the commit", isClosed(r.publish(6000, items[0].AckID)), true)
		equal(t, "the commit", lane.Snapshot().Offset, 0)
		r.ack(batchWithin(stream, time.Second).AckID)
		lane.Append([]record.Record{{Offset: 4}}, nil, 1, 0)
		equal(t, "a record during six ack deadlines", batchWithin(stream, time.Minute), nil)

		r.writeAll(written)
		equal(t, "the waiting call's answer", isClosed(second), true)
		equal(t, "the commit", lane.Snapshot().Offset, 3)
		equal(t, "the ack of the next record", r.ack(batchWithin(stream, time.Second).AckID), nil)
		equal(t, "the outbox", r.OutboxStatus(), dispatch.OutboxStatus{})
		equal(t, "a record while the deadline that has stood still runs", batchWithin(stream, 9*time.Second), nil)
		equal(t, "the record after that", batchWithin(stream, 5*time.Second).Items[0].Offset, 3)
	})
}

func TestAWriterThatFoundAnotherWritersRoundOpenIsCalledAtItsEnd(t *testing.T) {
	withFixture(t, publishingSettings(), func(t *testing.T, r fixture) {
		r.lane(0, 2)
		items := batchWithin(r.OpenStream(delivery.StreamOptions{}), time.Second).Items
		r.publish(1, items[0].AckID)
		<-r.OutputsDue()
		leftBehind, _ := r.TakeOutputs()
		r.publish(1, items[1].AckID)
		<-r.OutputsDue()
		second, _ := r.TakeOutputs()
		equal(t, "a second round", second, nil)

		leftBehind.Finish()

		equal(t, "the signals", len(r.OutputsDue()), 1)
	})
}

func TestRefusedOutputsDoNotEmptyATopicIntoTheDeadLetters(t *testing.T) {
	s := publishingSettings()
	s.MaxConsecutiveDeadLetters = 2
	withFixture(t, s, func(t *testing.T, r fixture) {
		lane := r.lane(0, 5)
		for _, item := range batchWithin(r.OpenStream(delivery.StreamOptions{}), time.Second).Items {
			r.publish(1, item.AckID)
		}
		refuseOutputs := func(w *dispatch.Write) delivery.WriteOutcome {
			if len(w.Outputs) > 0 {
				return delivery.WriteRefused
			}
			return delivery.Written
		}

		r.writeAll(refuseOutputs)
		equal(t, "dead letters", lane.DeadLettered(), 2)
		time.Sleep(time.Minute)
		r.writeAll(refuseOutputs)
		equal(t, "dead letters after a minute", lane.DeadLettered(), 3)
		time.Sleep(time.Minute)
		r.writeAll(written)
		equal(t, "dead letters, refusals and the commit", []int64{lane.DeadLettered(), r.OutboxStatus().Refused, lane.Snapshot().Offset}, []int64{3, 5, 5})
	})
}

func TestARefusedUnitThatDoesNotFitTheMetadataAloneGoesWithTheOthers(t *testing.T) {
	s := publishingSettings()
	s.ExactlyOnce, s.DeadLetters = true, false
	withFixture(t, s, func(t *testing.T, r fixture) {
		r.lane(0, 2)
		items := batchWithin(r.OpenStream(delivery.StreamOptions{}), time.Second).Items
		r.publish(1, items[1].AckID)
		r.writeAll(func(*dispatch.Write) delivery.WriteOutcome { return delivery.WriteRefused })
		r.publish(1, items[0].AckID)
		time.Sleep(time.Minute)

		alone, _ := r.TakeOutputs()
		alone.Exclude(record.Partition{Topic: "t"}, []record.Range{{From: 1, To: 2}})
		alone.Finish()

		together, _ := r.TakeOutputs()
		equal(t, "the units of the next round", len(together.Writes), 2)
	})
}

func TestACallWithIDsOfTwoSubscriptionsChangesNothing(t *testing.T) {
	withFixture(t, publishingSettings(), func(t *testing.T, r fixture) {
		other := fixture{dispatch.New(publishingSettings(), nil), t}
		defer other.Close()
		lane := r.lane(0, 1)
		other.lane(0, 1)
		var ids []string
		for _, f := range []fixture{r, other} {
			ids = append(ids, batchWithin(f.OpenStream(delivery.StreamOptions{}), time.Second).AckID)
		}
		_, err := dispatch.Settler{r.Dispatcher, other.Dispatcher}.AckAndPublish(t.Context(), ids, nil, false, nil)
		equal(t, "the call is refused", errors.Is(err, delivery.ErrSeveralSubscriptions), true)
		equal(t, "the commit", lane.Snapshot().Offset, 0)
	})
}

func (r fixture) publishFor(id, value string, wait bool) []delivery.NotAccepted {
	refused, _ := dispatch.Settler{r.Dispatcher}.AckAndPublish(r.t.Context(), []string{id},
		[]record.Output{{Topic: "out", Value: []byte(value)}}, wait, func(int) error { return nil })
	return refused
}

func TestOutputsKeepPartitionOrderAfterANack(t *testing.T) {
	sub := settings()
	sub.OutputMemory, sub.ExactlyOnce = 1<<20, true
	withFixture(t, sub, func(t *testing.T, r fixture) {
		r.lane(0, 2)
		s := r.OpenStream(delivery.StreamOptions{})
		first := batchWithin(s, time.Second)
		r.settle(delivery.Verdict{Verb: delivery.Nack}, first.Items[0].AckID)
		r.publishFor(first.Items[1].AckID, "1", false)
		for b := batchWithin(s, 5*time.Second); b != nil; b = batchWithin(s, 5*time.Second) {
			for _, item := range b.Items {
				r.publishFor(item.AckID, string(rune('0'+item.Offset)), false)
			}
		}
		round, _ := r.TakeOutputs()
		got := ""
		for _, w := range round.Writes {
			got += string(w.Outputs[0].Value)
		}
		equal(t, "the outputs' order", got, "01")
	})
}

func TestASkipAnswersACallThatWaitsForItsCommit(t *testing.T) {
	sub := settings()
	sub.OutputMemory, sub.DeadLetters = 1<<20, false
	withFixture(t, sub, func(t *testing.T, r fixture) {
		lane := r.lane(0, 1)
		b := batchWithin(r.OpenStream(delivery.StreamOptions{}), time.Second)
		answered := make(chan struct{})
		go func() { r.publishFor(b.AckID, "0", true); close(answered) }()
		isClosed(answered)
		round, _ := r.TakeOutputs()
		round.Writes[0].Outcome, round.Writes[0].Reason = delivery.WriteRefused, "too large"
		round.Finish()
		only := record.Range{From: 0, To: 1}
		lane.BeginSkip(only, "").Finish(only, record.NoEpoch, 0)
		lane.Committed(lane.Snapshot(), 0)
		time.Sleep(time.Hour)
		equal(t, "answered", isClosed(answered), true)
	})
}

func TestASkipWaitsForOutputsUnderWayAndWithholdsTheRest(t *testing.T) {
	withFixture(t, publishingSettings(), func(t *testing.T, r fixture) {
		lane, skipped := r.lane(0, 3), record.Range{From: 0, To: 2}
		items := batchWithin(r.OpenStream(delivery.StreamOptions{}), time.Second).Items
		r.publishFor(items[0].AckID, "0", false)
		underWay, _ := r.TakeOutputs()
		r.publishFor(items[1].AckID, "1", false)
		r.publishFor(items[2].AckID, "2", false)
		time.AfterFunc(time.Second, func() {
			underWay.Writes[0].Outcome = delivery.Written
			underWay.Finish()
		})

		release, err := lane.WithholdOutputs(t.Context(), skipped)
		equal(t, "the error", err, nil)
		skip := lane.BeginSkip(skipped, "")
		var results []string
		r.writeAll(func(w *dispatch.Write) delivery.WriteOutcome {
			results = append(results, "output "+string(w.Outputs[0].Value))
			return delivery.Written
		})
		for _, letter := range skip.DeadLetters {
			results = append(results, fmt.Sprint("dead letter ", letter.Offset))
		}
		skip.Finish(skipped, record.NoEpoch, 1)
		release()
		equal(t, "what follows the first output", results, []string{"output 2", "dead letter 1"})
		equal(t, "the outbox", r.OutboxStatus(), dispatch.OutboxStatus{})
	})
}

// A skip of parked records needs its lane for their tombstones.
func TestASkipRewindsItsLaneOnlyOnceItHasEnded(t *testing.T) {
	withFixture(t, publishingSettings(), func(t *testing.T, r fixture) {
		lane, first := r.lane(0, 2), record.Range{From: 0, To: 1}
		r.publish(1, batchWithin(r.OpenStream(delivery.StreamOptions{}), time.Second).AckID)
		release, _ := lane.WithholdOutputs(t.Context(), first)
		lane.BeginSkip(first, "").Finish(first, record.NoEpoch, 1)
		equal(t, "closed during the skip", lane.Closed(), false)
		round, _ := r.TakeOutputs()
		equal(t, "no round", round == nil, true)
		release()
		equal(t, "rewound", lane.Rewound(), true)
		equal(t, "the outbox", r.OutboxStatus(), dispatch.OutboxStatus{})
	})
}

func TestASkipHoldsInALaneThatIsRewoundMeanwhile(t *testing.T) {
	withFixture(t, publishingSettings(), func(t *testing.T, r fixture) {
		lane, other, first := r.lane(0, 2), r.lane(1, 1), record.Range{From: 0, To: 1}
		var ids []string
		for _, b := range batchesNow(r.OpenStream(delivery.StreamOptions{})) {
			ids = append(ids, b.Items[len(b.Items)-1].AckID)
		}
		r.publish(1, ids...)

		skip := lane.BeginSkip(first, "")
		other.Close()
		skip.Finish(first, record.NoEpoch, 1)
		equal(t, "rewound", lane.Rewound(), true)
		equal(t, "the commit", lane.Snapshot().Offset, 1)
		equal(t, "a further skip is refused", lane.BeginSkip(record.Range{From: 1, To: 2}, "") == nil, true)
	})
}

func TestASkipOfAParkedRecordKeepsTheOrderOfItsKeysOutputs(t *testing.T) {
	for passed, want := range []string{"012", "02"} {
		s := publishingSettings()
		s.Ordering, s.Group, s.ExactlyOnce = ack.OrderKey, "g", true
		withFixture(t, s, func(t *testing.T, r fixture) {
			p, scan := record.Partition{Topic: "t"}, park.NewScan("g", park.Extent{})
			found, copies := scan.Want(p, nil), make([]park.Copy, 3)
			for i := range copies {
				c := &copies[i]
				c.Topic, c.Record = p.Topic, record.Record{Offset: int64(i), Key: []byte("k")}
				c.ID, _ = park.ParseID(record.NewIDs(p, "").Of(&c.Record))
				key := park.Key("g", c.ID)
				scan.Add([]record.Record{{Offset: int64(i), Key: key, Value: c.Encode(key)}})
			}
			lane, stream, got := r.AddParkingLane(p, "", record.ProgressAt(3), found), r.OpenStream(delivery.StreamOptions{}), ""
			parked := lane.Parked()
			ackDue := func() {
				wanted, _ := parked.TakeDue(time.Now())
				var fetched []park.Fetched
				for _, w := range wanted {
					fetched = append(fetched, park.Fetched{Wanted: w, Copy: &copies[w.ID.Offset]})
				}
				parked.Fetched(fetched)
				for _, w := range wanted {
					r.publishFor(batchWithin(stream, time.Second).AckID, strconv.FormatInt(w.ID.Offset, 10), false)
				}
			}
			note := func(w *dispatch.Write) delivery.WriteOutcome {
				got += string(w.Outputs[0].Value)
				return delivery.Written
			}
			// Once the first has succeeded, the other two are fetched together.
			ackDue()
			r.writeAll(note)
			ackDue()

			second := record.Range{From: 1, To: 2}
			release, _ := lane.WithholdOutputs(t.Context(), second)
			withheld, _ := parked.BeginSkip(second)
			r.writeAll(note)
			parked.FinishSkip(withheld[:passed], withheld[passed:], int64(passed))
			release()
			r.writeAll(note)
			ackDue()
			r.writeAll(note)
			equal(t, fmt.Sprintf("the outputs with %d skipped", passed), got, want)
			equal(t, "the outbox", r.OutboxStatus(), dispatch.OutboxStatus{})
			equal(t, "no copy is left", parked.Mark() == nil, true)
		})
	}
}

func TestParkedCopiesDoNotWaitForAPartitionThatCannotBeCommitted(t *testing.T) {
	s := publishingSettings()
	s.ExactlyOnce = true
	withFixture(t, s, func(t *testing.T, r fixture) {
		p := record.Partition{Topic: "t"}
		parked := r.AddParkingLane(p, "id", record.ProgressAt(0), nil).Parked()
		time.AfterFunc(time.Second, func() {
			round, _ := r.TakeOutputs()
			round.ExcludePartition(p)
			round.Finish()
		})
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		results := parked.WriteInTransaction(ctx, []record.Output{{Topic: "retries"}})
		equal(t, "the copy has failed", len(results) == 1 && results[0].Outcome == delivery.TopicUnavailable, true)
		equal(t, "the outbox", r.OutboxStatus(), dispatch.OutboxStatus{})
	})
}
