package dispatch_test

import (
	"fmt"
	"math/rand/v2"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/kafkasidecar/kafka-sidecar/internal/ack"
	"github.com/kafkasidecar/kafka-sidecar/internal/delivery"
	"github.com/kafkasidecar/kafka-sidecar/internal/dispatch"
	"github.com/kafkasidecar/kafka-sidecar/internal/record"
)

var nack = delivery.Verdict{Verb: delivery.Nack}

// keyedLane holds records that cycle through so many keys.
func (r fixture) keyedLane(count, keys int) *dispatch.Lane {
	lane := r.lane(0, 0)
	records := make([]record.Record, count)
	for i := range records {
		records[i] = record.Record{Offset: int64(i), Key: []byte(strconv.Itoa(i % keys))}
	}
	lane.Append(records, nil, 1, 0)
	return lane
}

func TestBadRecordsOfAWorkingAppGetTheirAttemptsAndNoMore(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		ordering ack.Ordering
		keys     int
	}{
		"no order":                      {ack.OrderNone, 1},
		"a tenth of each key's records": {ack.OrderKey, 97},
		"a tenth of the keys":           {ack.OrderKey, 200},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			withFixture(t, defaults(c.ordering), func(t *testing.T, r fixture) {
				r.keyedLane(2000, c.keys)
				app := r.serve(func(b *delivery.Batch) delivery.Answer {
					if b.Items[0].Offset%10 == 0 {
						return failed
					}
					return acked
				})
				defer app.stop()
				time.Sleep(40 * time.Second)
				equal(t, "dead letters, and broken", []any{len(app.deadLetters()), r.Condition().AppBroken}, []any{200, false})
				for _, letter := range app.deadLetters() {
					equal(t, fmt.Sprint("tries of ", letter), app.triesOf(letter), 5)
				}
			})
		})
	}
}

// workOff gives a stream's records their verdicts for a while, and returns the dead letters.
func (r fixture) workOff(s *dispatch.Stream, span time.Duration, settle func([]delivery.Item)) (letters []int64) {
	for end := time.Now().Add(span); time.Now().Before(end); time.Sleep(50 * time.Millisecond) {
		var items []delivery.Item
		for _, batch := range batchesNow(s) {
			items = append(items, batch.Items...)
		}
		settle(items)
		letters = append(letters, r.deadLettersNow()...)
	}
	return letters
}

func streamDefaults() dispatch.Settings {
	sub := defaults(ack.OrderNone)
	sub.MaxInFlight = 10_000
	return sub
}

func TestBadRecordsThatAllFailAfterTheLastAckAreNotHeldBack(t *testing.T) {
	t.Parallel()
	withFixture(t, streamDefaults(), func(t *testing.T, r fixture) {
		r.lane(0, 800)
		letters := r.workOff(r.OpenStream(delivery.StreamOptions{}), 10*time.Second, func(items []delivery.Item) {
			var ids [2][]string
			for _, item := range items {
				bad := min(1, item.Offset%5)
				ids[bad] = append(ids[bad], item.AckID)
			}
			r.ack(ids[1]...)
			r.settle(nack, ids[0]...)
		})
		equal(t, "dead letters and deliveries", []int{len(letters), int(r.Counts().Delivered)}, []int{160, 640 + 160*5})
	})
}

func TestAppThatBreaksWithMuchWorkOutCausesOnlyTheLimitOfDeadLetters(t *testing.T) {
	t.Parallel()
	withFixture(t, streamDefaults(), func(t *testing.T, r fixture) {
		r.lane(0, 3000)
		handled, random := 0, rand.New(rand.NewPCG(1, 2))
		letters := r.workOff(r.OpenStream(delivery.StreamOptions{}), 50*time.Second, func(items []delivery.Item) {
			// Its handlers run side by side, so it fails some records before it finishes later ones.
			some := items[:min(len(items), 1500)]
			random.Shuffle(len(some), func(i, j int) { some[i], some[j] = some[j], some[i] })
			for _, item := range items {
				handled++
				if handled <= 1000 {
					r.ack(item.AckID)
				} else {
					r.settle(nack, item.AckID)
				}
			}
		})
		equal(t, "dead letters, and broken", []any{len(letters), r.Condition().AppBroken}, []any{10, true})
	})
}

func TestAppThatBreaksTwiceDrainsNoKey(t *testing.T) {
	t.Parallel()
	for _, ordering := range []ack.Ordering{ack.OrderKey, ack.OrderNone} {
		withFixture(t, defaults(ordering), func(t *testing.T, r fixture) {
			r.keyedLane(1000, 40)
			var successesLeft atomic.Int64
			successesLeft.Store(100)
			app := r.serve(func(*delivery.Batch) delivery.Answer {
				if successesLeft.Add(-1) >= 0 {
					return after(5*time.Millisecond, acked)
				}
				return failed
			})
			defer app.stop()
			time.Sleep(50 * time.Second)
			equal(t, "dead letters", len(app.deadLetters()), 10)
			successesLeft.Store(1)
			time.Sleep(55 * time.Second)
			r.atMost("dead letters after one more success", len(app.deadLetters()), 21)
			successesLeft.Store(1000)
			time.Sleep(time.Minute)
			equal(t, "records done", int(r.Counts().Acked)+len(app.deadLetters()), 1000)
		})
	}
}

func TestAskedDelayOutlivesAPeriodOfABrokenApp(t *testing.T) {
	t.Parallel()
	sub := streamDefaults()
	sub.MaxAttempts, sub.MaxConsecutiveDeadLetters = 2, 1
	withFixture(t, sub, func(t *testing.T, r fixture) {
		r.lane(0, 3)
		s, began := r.OpenStream(delivery.StreamOptions{}), time.Now()
		items := batchWithin(s, time.Second).Items
		r.settle(delivery.Verdict{Verb: delivery.Nack, Duration: new(15 * time.Minute)}, items[0].AckID)
		r.settle(nack, items[1].AckID)
		r.settle(nack, batchWithin(s, time.Second).AckID)
		equal(t, "dead letters, and broken", []any{r.deadLettersNow(), r.Condition().AppBroken}, []any{[]int64{1}, true})
		r.ack(items[2].AckID)
		batchWithin(s, time.Hour)
		equal(t, "the wait", time.Since(began).Round(time.Second), 15*time.Minute)
	})
}

func TestAskedDelayOutlivesTheLane(t *testing.T) {
	t.Parallel()
	withFixture(t, settings(), func(t *testing.T, r fixture) {
		lane, s, began := r.lane(0, 1), r.OpenStream(delivery.StreamOptions{}), time.Now()
		moveTo := func(start record.Progress) {
			lane.Close()
			lane = r.AddLane(record.Partition{Topic: "t"}, "id", start)
		}
		r.settle(delivery.Verdict{Verb: delivery.Nack, Duration: new(15 * time.Minute)}, batchWithin(s, time.Second).AckID)
		for range 4 {
			// An owner that has not read the record yet passes the delay on too.
			moveTo(lane.Snapshot().Progress)
			moveTo(lane.Snapshot().Progress)
			lane.Append([]record.Record{{}}, nil, 1, 0)
			equal(t, "it came early", batchWithin(s, time.Minute) != nil, false)
		}
		batch := batchWithin(s, time.Hour)
		equal(t, "the wait and the attempt", []any{time.Since(began).Round(time.Second), batch.Items[0].Attempt}, []any{15 * time.Minute, int32(2)})
		r.settle(nack, batch.AckID)
		equal(t, "a back-off of our own in the progress", lane.Snapshot().RetryAt, 0)

		for offClock, want := range map[time.Duration]time.Duration{-time.Hour: 0, 9000 * time.Hour: 24 * time.Hour} {
			began = time.Now()
			moveTo(record.Progress{RetryAt: began.Add(offClock).UnixMilli()})
			lane.Append([]record.Record{{}}, nil, 1, 0)
			batchWithin(s, 48*time.Hour)
			equal(t, "the wait by a wrong clock", time.Since(began).Round(time.Second), want)
		}
	})
}

func TestBadRecordsThatRunOutOfAttemptsBeforeTheFirstSuccessAreNotHeldBack(t *testing.T) {
	t.Parallel()
	sub := defaults(ack.OrderKey)
	sub.MaxInFlight, sub.AckDeadline = 300, time.Minute
	withFixture(t, sub, func(t *testing.T, r fixture) {
		r.keyedLane(600, 199)
		app := r.serve(func(b *delivery.Batch) delivery.Answer {
			if b.Items[0].Offset%10 == 0 {
				return failed
			}
			return after(10*time.Second, acked)
		})
		defer app.stop()
		equal(t, "successes and dead letters", []int{app.ackedIn(time.Minute), len(app.deadLetters())}, []int{540, 60})
		equal(t, "requests", r.Counts().Delivered, 540+60*5)
	})
}

func TestOneRequestThatHangsDoesNotHideABrokenApp(t *testing.T) {
	t.Parallel()
	sub := defaults(ack.OrderNone)
	sub.AckDeadline = time.Hour
	withFixture(t, sub, func(t *testing.T, r fixture) {
		r.lane(0, 100)
		app := r.serve(func(b *delivery.Batch) delivery.Answer {
			if b.Items[0].Offset == 50 {
				return hang(b)
			}
			return failed
		})
		defer app.stop()
		time.Sleep(10 * time.Second)
		equal(t, "dead letters, and broken", []any{len(app.deadLetters()), r.Condition().AppBroken}, []any{10, true})
	})
}
