package command

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kafkasidecar/kafka-sidecar/internal/cluster"
	"github.com/kafkasidecar/kafka-sidecar/internal/record"
	"github.com/kafkasidecar/kafka-sidecar/internal/refusal"
	"github.com/kafkasidecar/kafka-sidecar/internal/wake"
)

// work takes as long as its argument says, and counts the seconds.
var work = Kind[time.Duration, int]{Name: "work", Lock: "things"}

func eachSeed(t *testing.T, test func(*testing.T, *topic)) {
	t.Parallel()
	for seed := range uint64(6) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) { synctest.Test(t, func(t *testing.T) { test(t, newTopic(seed)) }) })
	}
}

func always[A any](A, Offer) error { return nil }

// workers fail the test if two work at once.
type workers struct {
	t             *testing.T
	starts, count atomic.Int32
	current       atomic.Pointer[process]
}

func (w *workers) on(p *process) Handler {
	return work.Handler(always, func(ctx context.Context, job Job[time.Duration, int]) (seconds int, err error) {
		w.starts.Add(1)
		w.current.Store(p)
		if w.count.Add(1) > 1 {
			w.t.Error("two pods work at once")
		}
		defer w.count.Add(-1)
		for _, earlier := range job.Earlier {
			if earlier.Value != nil {
				seconds = *earlier.Value
			}
		}
		for time.Duration(seconds)*time.Second < job.Arguments && wake.Sleep(ctx, time.Second, nil) {
			seconds++
			job.Report(seconds)
		}
		return seconds, ctx.Err()
	})
}

func startWorkers(t *testing.T, topic *topic, pods int) *workers {
	w := &workers{t: t}
	for range pods {
		p := topic.connect()
		p.serve(t, w.on(p))
	}
	return w
}

func wantRefusal(t *testing.T, err error, kind refusal.Kind, text string) {
	t.Helper()
	if refused, ok := errors.AsType[*refusal.Error](err); !ok || refused.Kind != kind || !strings.Contains(err.Error(), text) {
		t.Errorf("got %v, want a refusal of kind %d with %q", err, kind, text)
	}
}

func TestOfManyPodsOneRunsACommandAndItsRecordsGoLater(t *testing.T) {
	eachSeed(t, func(t *testing.T, topic *topic) {
		w, told := startWorkers(t, topic, 5), 0
		reports, err := work.Call(t.Context(), topic.connect().caller(), Target{}, 20*time.Second, func([]Report[int]) error { told++; return nil })
		if err != nil || len(reports) != 1 || !reports[0].Done || *reports[0].Value != 20 || w.starts.Load() != 1 || told < 10 {
			t.Fatalf("%v, %+v, %d starts, told %d times", err, reports, w.starts.Load(), told)
		}
		time.Sleep(3 * keepTime)
		if left := topic.keys(); left > 0 {
			t.Errorf("%d records are left", left)
		}
	})
}

func TestOfCommandsWithOneLockOneRunsAndTheOthersAreRefused(t *testing.T) {
	eachSeed(t, func(t *testing.T, topic *topic) {
		w := startWorkers(t, topic, 3)
		var callers sync.WaitGroup
		var succeeded atomic.Int32
		for range 3 {
			callers.Go(func() {
				if _, err := work.Call(t.Context(), topic.connect().caller(), Target{}, time.Minute, nil); err == nil {
					succeeded.Add(1)
				} else {
					wantRefusal(t, err, refusal.WrongState, "already running")
				}
			})
		}
		if callers.Wait(); succeeded.Load() != 1 || w.starts.Load() != 1 {
			t.Errorf("%d succeeded, %d started", succeeded.Load(), w.starts.Load())
		}
	})
}

func TestAnotherPodGoesOnOnceTheFirstCannotWriteAndHasStopped(t *testing.T) {
	eachSeed(t, func(t *testing.T, topic *topic) {
		w := startWorkers(t, topic, 1)
		time.AfterFunc(10*time.Second, func() {
			w.current.Load().mute()
			// This one finds the claim in a compacted log, and cannot know its age.
			next := topic.connect()
			next.serve(t, w.on(next))
		})
		reports, err := work.Call(t.Context(), topic.connect().caller(), Target{}, time.Minute, nil)
		if err != nil || len(reports) != 2 || reports[0].Done || *reports[1].Value != 60 {
			t.Errorf("%v, %+v", err, reports)
		}
	})
}

func TestADeadPodsClaimEndsItsCallAndBlocksNoOther(t *testing.T) {
	eachSeed(t, func(t *testing.T, topic *topic) {
		w := startWorkers(t, topic, 1)
		time.AfterFunc(5*time.Second, func() { w.current.Load().cut() })
		_, err := work.Call(t.Context(), topic.connect().caller(), Target{}, time.Hour, nil)
		wantRefusal(t, err, refusal.WrongState, "stopped answering")

		next := topic.connect()
		next.serve(t, w.on(next))
		if _, err := work.Call(t.Context(), topic.connect().caller(), Target{}, time.Second, nil); err != nil {
			t.Error(err)
		}
	})
}

func TestTheCommandOfACallerThatIsGoneStopsAndNeverStartsAgain(t *testing.T) {
	eachSeed(t, func(t *testing.T, topic *topic) {
		w, shell := startWorkers(t, topic, 2), topic.connect()
		time.AfterFunc(5*time.Second, shell.cut)
		if _, err := work.Call(t.Context(), shell.caller(), Target{}, time.Hour, nil); err == nil {
			t.Error("a caller that is cut off succeeds")
		}
		time.Sleep(silenceLimit + heartbeatInterval)
		late := topic.connect()
		late.serve(t, w.on(late))
		if time.Sleep(time.Minute); w.count.Load() != 0 || w.starts.Load() != 1 {
			t.Errorf("%d at work, %d starts", w.count.Load(), w.starts.Load())
		}
	})
}

func TestACommandThatIsWithdrawnAsItIsClaimedTellsTheTruth(t *testing.T) {
	var ran, withdrawn atomic.Int32
	t.Cleanup(func() {
		if ran.Load() == 0 || withdrawn.Load() == 0 {
			t.Errorf("%d ran and %d were withdrawn, so the race is not tested", ran.Load(), withdrawn.Load())
		}
	})
	eachSeed(t, func(t *testing.T, topic *topic) {
		w, caller := startWorkers(t, topic, 1), topic.connect().caller()
		for caller.Timeout = time.Millisecond; caller.Timeout < 3*time.Second; caller.Timeout *= 2 {
			_, err := work.Call(t.Context(), caller, Target{}, 0, nil)
			if time.Sleep(silenceLimit); w.starts.Swap(0) == 0 {
				withdrawn.Add(1)
				wantRefusal(t, err, refusal.WrongState, "no sidecar took")
			} else if ran.Add(1); err != nil && !strings.Contains(err.Error(), "a part of it may be done") {
				t.Errorf("it ran, and the caller was told: %v", err)
			}
		}
	})
}

func TestACommandThatBeginsWhileItsCallerGivesUpIsNotSaidToHaveDoneNothing(t *testing.T) {
	eachSeed(t, func(t *testing.T, topic *topic) {
		var ready atomic.Bool
		began := make(chan struct{})
		topic.connect().serve(t, work.Handler(func(time.Duration, Offer) error {
			if !ready.Load() {
				return ErrMoved
			}
			return nil
		}, func(ctx context.Context, _ Job[time.Duration, int]) (int, error) {
			close(began)
			<-ctx.Done()
			return 1, ctx.Err()
		}))
		caller := topic.connect().caller()
		caller.DescribeGroup = func(context.Context) (cluster.Group, error) {
			ready.Store(true)
			<-began
			return cluster.Group{}, nil
		}
		_, err := work.Call(t.Context(), caller, Target{}, 0, nil)
		wantRefusal(t, err, refusal.WrongState, "a part of it may be done")
	})
}

func TestEachPartitionIsDoneOnceByItsOwnerAlsoWhenItMoves(t *testing.T) {
	eachSeed(t, func(t *testing.T, topic *topic) {
		kind := Kind[struct{}, []record.Partition]{Name: "each"}
		var owners, done [4]atomic.Int32
		owners[2].Store(1)
		owners[3].Store(2)
		for pod := range int32(3) {
			owns := func(_ struct{}, offer Offer) error {
				if owners[offer.Partition.Number].Load() != pod {
					return ErrMoved
				}
				return nil
			}
			topic.connect().serve(t, kind.Handler(owns, func(_ context.Context, job Job[struct{}, []record.Partition]) ([]record.Partition, error) {
				if pod == 2 {
					owners[3].Store(0)
					return nil, ErrMoved
				}
				for _, p := range job.Partitions {
					done[p.Number].Add(1)
				}
				return job.Partitions, nil
			}))
		}
		_, err := kind.Call(t.Context(), topic.connect().caller(), Target{Partitions: partitionList{"t": {0, 1, 2, 3}}.all()}, struct{}{}, nil)
		for p := range done {
			if err != nil || done[p].Load() != 1 {
				t.Errorf("partition %d was done %d times: %v", p, done[p].Load(), err)
			}
		}
	})
}

func TestWhyACommandIsNotCarriedOutReachesItsCaller(t *testing.T) {
	type older struct{ Full bool }
	type newer struct{ Full, DryRun bool }
	synctest.Test(t, func(t *testing.T) {
		topic, kind := newTopic(1), Kind[older, int]{Name: "picky"}
		var recreate atomic.Bool
		topic.connect().serve(t, kind.Handler(func(a older, _ Offer) error {
			if recreate.Load() {
				topic.mu.Lock()
				defer topic.mu.Unlock()
				topic.sourceID = "second"
			}
			if a.Full {
				return errors.New("it is full")
			}
			return nil
		}, func(context.Context, Job[older, int]) (int, error) {
			return 0, refusal.Errorf(refusal.OutOfRange, "too far")
		}))
		caller, target := topic.connect().caller(), Target{Topics: []string{"t"}}

		_, err := kind.Call(t.Context(), caller, target, older{}, nil)
		wantRefusal(t, err, refusal.OutOfRange, "too far")
		_, err = kind.Call(t.Context(), caller, target, older{Full: true}, nil)
		wantRefusal(t, err, refusal.WrongState, "it is full")
		_, err = Kind[newer, int]{Name: kind.Name}.Call(t.Context(), caller, target, newer{DryRun: true}, nil)
		wantRefusal(t, err, refusal.WrongState, "later release")
		_, err = kind.Call(t.Context(), caller, Target{Partitions: []record.Partition{{Topic: "t", Number: 4}}}, older{}, nil)
		wantRefusal(t, err, refusal.WrongState, "t/4 does not exist")
		_, err = Kind[string, int]{}.Call(t.Context(), caller, target, strings.Repeat("x", maxRequestBytes), nil)
		wantRefusal(t, err, refusal.Invalid, "split it")
		recreate.Store(true)
		_, err = kind.Call(t.Context(), caller, target, older{}, nil)
		wantRefusal(t, err, refusal.WrongState, "recreated")
	})
}
