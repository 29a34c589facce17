package clients

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/kafkasidecar/kafka-sidecar/test/bed"
)

// Each partition has its bad record at another place among the open batches: at the
// start, in the middle and at the end of the first and the second, and as the last of all.
func TestBadRecordAtEachPlaceOfABatch(t *testing.T) {
	places := []int{0, 1, 2, 3, 4, 5, 19}
	bed.Parallel(t)
	for _, test := range []struct {
		name        string
		bad         job
		maxAttempts int
		deadLetters bool
	}{
		{"recovers", job{FailUntilAttempt: 3}, 3, false},
		{"runs out of attempts", job{FailUntilAttempt: never}, 3, true},
		{"has one attempt", job{FailUntilAttempt: never}, 1, true},
		{"is rejected", job{Reject: "no such item"}, 3, true},
	} {
		t.Run(test.name, func(t *testing.T) {
			eachClient(t, func(t *testing.T, c client) {
				s := c.newService(t, len(places))
				var want, got []string
				for partition, offset := range places {
					jobs := job{}.times(20)
					jobs[offset] = test.bad
					// In some partitions the later batches have arrived by then, in others they are on their way.
					jobs[offset].SleepMs = partition % 2 * 50
					s.produce(partition, jobs...)
					if test.deadLetters {
						want = append(want, fmt.Sprint(partition, "/", offset))
					}
				}
				letters, flags := s.deadLetterAfter(test.maxAttempts)
				s.runPod(bed.WithFastRetries(append(flags, "--max-batch", "3")...)...).finish()

				s.wantFlawless("partition")
				for _, letter := range s.feed.Broker.ReadAll(letters) {
					got = append(got, bed.LetterHeader(letter, "sidecar-partition")+"/"+bed.LetterHeader(letter, "sidecar-offset"))
					bed.WantOutput(t, bed.LetterHeader(letter, "sidecar-reason"), test.bad.Reject)
				}
				slices.Sort(got)
				bed.WantSame(t, "dead letters", got, want...)
			})
		})
	}
}

func TestRejectWithoutDeadLetterTopicHoldsThePartition(t *testing.T) {
	eachClient(t, func(t *testing.T, c client) {
		s := c.newService(t, 1)
		s.produce(0, job{}, job{Reject: "no such item"}, job{}, job{})
		p := s.runPod(bed.WithFastRetries()...)
		s.waitFor(1, func(e event) bool { return e.Attempt == 3 })
		s.feed.WaitCommit(0, 1)
		bed.WaitBlockedAt(p.sidecar, 1, "no such item")
		p.app.WaitOutput("dead-letter")
		p.app.Stop()
		bed.WantEqual(t, "events behind the rejected record", s.count(func(e event) bool { return e.Offset > 1 }), 0)
	})
}

func TestRetryAfterReplacesTheBackOffAndOtherKeysGoOn(t *testing.T) {
	eachClient(t, func(t *testing.T, c client) {
		s := c.newService(t, 1)
		p := s.runPod("--ordering", "key", "--backoff-min", "1h", "--backoff-max", "1h")
		p.sidecar.WaitPartitions(1)

		const delay = 1500 * time.Millisecond
		jobs := keyed(3, job{}.times(9))
		jobs[0].FailUntilAttempt, jobs[0].RetryAfterMs = 2, int(delay.Milliseconds())
		began := time.Now()
		s.produce(0, jobs...)
		retried := func(e event) bool { return e.Attempt == 2 }
		s.waitFor(1, retried)
		if waited := time.Since(began); waited < delay {
			t.Errorf("the record came again after %v, want %v", waited, delay)
		}
		p.finish()

		s.wantFlawless("key")
		for _, e := range s.events()[slices.IndexFunc(s.events(), retried):] {
			if *e.Key != "key-0" {
				t.Errorf("the %v waited for another key's retry", e)
			}
		}
	})
}

func TestRedrivenRecordThatFailsLeavesTheLiveOnesAlone(t *testing.T) {
	eachClient(t, func(t *testing.T, c client) {
		s := c.newService(t, 1)
		s.produce(0, job{FailUntilAttempt: never})
		letters, flags := s.deadLetterAfter(2)
		p := s.runPod(bed.WithFastRetries(append(flags, "--max-batch", "2")...)...)
		s.feed.WaitCommit(0, 1)

		redrive := bed.AdminCommand(p.sidecar, "dlq", "redrive").Start(t)
		s.underLoad(job{SleepMs: 10}, 30, "the end of the redrive", redrive.Exited)
		p.finish()

		bed.WantDeadLetters(t, s.feed, letters, 0, 0)
		bed.WantEqual(t, "most handlers at once", mostAtOnce(s.events()), 1)
		bad := func(e event) bool { return e.Offset == 0 }
		wantSameSequences(t, "partition", slices.DeleteFunc(slices.Clone(s.events()), bad), slices.DeleteFunc(s.flawless(), bad))
	})
}

func TestRedriveOfSeveralBatchesHandlesEachRecordOnce(t *testing.T) {
	const records = 8
	eachClient(t, func(t *testing.T, c client) {
		s := c.newService(t, 1)
		s.produce(0, job{Reject: "no such item", SleepMs: 10}.times(records)...)
		_, flags := s.deadLetterAfter(2)
		// A record that the client drops comes again later than the test waits.
		p := s.runPod(append(flags, "--max-batch", "2", "--ack-deadline", "10m")...)
		s.feed.WaitCommit(0, records)

		redrive := bed.AdminCommand(p.sidecar, "dlq", "redrive").Start(t)
		bed.Eventually(t, "the end of the redrive", redrive.Exited)
		p.finish()
		bed.WantEqual(t, "records begun", s.count(started), 2*records)
	})
}

func TestHandlerSlowerThanTheDeadlineLosesNothing(t *testing.T) {
	bed.Parallel(t)
	for _, ordering := range []string{"partition", "key"} {
		t.Run(ordering, func(t *testing.T) {
			eachClient(t, func(t *testing.T, c client) {
				c.newService(t, 2).outlastDeadline(ordering)
			})
		})
	}
}

// outlastDeadline has records of both partitions wait in the client behind a slow one.
func (s *service) outlastDeadline(ordering string) {
	s.produce(0, keyed(1, slices.Concat([]job{{}, {SleepMs: 4500}}, job{}.times(6)))...)
	p := s.newPod().startSidecar("--ordering", ordering, "--ack-deadline", "2s", "--max-batch", "3").startApp("--concurrency", "1")
	// The first record's ack does not wait for the slow one in its batch.
	s.feed.WaitCommit(0, 1)
	s.produce(1, job{}.times(8)...)
	p.finish()
	s.wantFlawless(ordering)
	bed.WantEqual(s.t, "expired records", p.sidecar.Status().GetTotals().GetExpired(), 0)
}
