package subscription_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	pb "github.com/kafkasidecar/kafka-sidecar/api/gen/kafkasidecar/v1"
	"github.com/kafkasidecar/kafka-sidecar/internal/config"
	"github.com/kafkasidecar/kafka-sidecar/internal/delivery"
	recovery "github.com/kafkasidecar/kafka-sidecar/internal/recover"
)

// runParking is runScenario in key order, where the key "a" fails and is parked at once.
func runParking(t *testing.T, delays []time.Duration, scenario func(*world, *partition, *app)) {
	t.Helper()
	runScenario(t, func(w *world, p *partition, a *app) {
		w.settings.Ordering, w.settings.MaxBatch, w.settings.MaxAttempts, w.settings.RetryDelays = config.OrderKey, 1, 1, delays
		p.failingKeys = "a"
		scenario(w, p, a)
	})
}

var (
	shortDelays = []time.Duration{5 * time.Second, 10 * time.Second}
	longDelay   = []time.Duration{time.Hour}
)

// workFor keeps the app and its sidecar running and working.
func (a *app) workFor(span time.Duration) {
	for end := time.Now().Add(span); time.Now().Before(end); time.Sleep(100 * time.Millisecond) {
		a.start()
		a.work()
	}
}

func (a *app) partitionStatus() *pb.PartitionStatus { return a.pod.sub.Status().GetPartitions()[0] }

func (a *app) wantStatus(state pb.PartitionStatus_State, parked int64, words string) {
	s := a.partitionStatus()
	a.want(s.GetState() == state && s.GetParked() == parked && strings.Contains(s.GetReason(), words),
		"want %v with %d parked and %q, and the status is %v", state, parked, words, s)
}

func (p *partition) succeedFromNowOn() { p.change(func() { p.setFailingKeys("") }) }

// happened counts the events whose text holds the words.
func (w *world) happened(words string) int {
	return len(slices.DeleteFunc(locked(w, func() []string { return w.lines(len(w.history)) }), func(line string) bool { return !strings.Contains(line, words) }))
}

func (w *world) wantHappened(words string, want int) {
	got := w.happened(words)
	w.want(got == want, "%q happened %d times, want %d", words, got, want)
}

func TestACrashBeforeOrAfterAnyStepOfParkingLosesNothing(t *testing.T) {
	for _, step := range parkingSteps {
		for _, moment := range []string{"before " + step, "after " + step} {
			for _, webhook := range []bool{false, true} {
				t.Run(fmt.Sprintf("%s, webhook %t", moment, webhook), func(t *testing.T) {
					runParking(t, shortDelays, func(w *world, p *partition, a *app) {
						w.crashAt, a.webhook = moment, webhook
						a.startWith("abaaba")
						a.workFor(12 * time.Second)
						w.change(func() { p.produce("ab") })
						a.workFor(5 * time.Second)
						w.want(locked(w, func() int64 { return p.commit.Offset }) == 8, "the commit has not passed the parked records")
						w.change(w.compactRetries)
						p.succeedFromNowOn()
						w.catchUp()
						w.wantHappened("crashes", 1)
					})
				})
			}
		}
	}
}

func TestAParkedRecordIsTriedAfterEachDelayAndThenDeadLettered(t *testing.T) {
	runParking(t, shortDelays, func(w *world, _ *partition, a *app) {
		w.settings.DeadLetterTopic, w.settings.MaxAttempts = "dead", 2
		a.startWith("aa")
		a.workFor(14 * time.Second)
		w.wantHappened("delivers [0]", 3)
		w.change(func() { w.set(lettersFail, true) })
		a.workFor(5 * time.Second)
		w.wantHappened("delivers [0]", 4)
		w.wantHappened("deletes", 0)
		a.wantStatus(pb.PartitionStatus_STATE_BLOCKED, 2, "the dead letter of the parked offset 0 cannot be written")

		w.change(w.mend)
		a.workFor(4 * time.Second)
		w.wantHappened("deletes offset 0", 1)
		// Waiting behind the first has cost the second nothing.
		w.wantHappened("parks offset 1 (epoch 0) at 4 after 2 attempts and 1 delays", 1)
	})
}

func TestABrokenAppDoesNotDrainParkedRecordsIntoTheDeadLetters(t *testing.T) {
	runParking(t, shortDelays, func(w *world, p *partition, a *app) {
		w.settings.DeadLetterTopic, w.settings.MaxConsecutiveDeadLetters, p.failingKeys = "dead", 2, "abcdef"
		a.startWith("abcdef")
		a.workFor(3 * time.Second)
		w.want(len(a.pod.sub.Status().GetProblems()) == 0, "parking counts towards a broken app")
		a.workFor(40 * time.Second)
		w.wantHappened("dead-letters", 2)
		w.want(a.partitionStatus().GetParked() == 4 && w.happened("delivers [5]") <= 6, "the others do not wait in the retry topic")
	})
}

func TestAnUnavailableAppParksNothing(t *testing.T) {
	runParking(t, shortDelays, func(w *world, _ *partition, a *app) {
		a.startWith("ab")
		for range 10 {
			for _, b := range a.receive() {
				a.say(delivery.Verdict{Verb: delivery.Nack, Unavailable: true, Duration: new(time.Minute)}, b, whole)
			}
			time.Sleep(61 * time.Second)
		}
		w.want(w.happened("delivers") >= 10, "it is not probed")
		w.wantHappened("parks", 0)
	})
}

func TestBeyondMaxParkedAPartitionBlocksAndSaysSo(t *testing.T) {
	runParking(t, longDelay, func(w *world, p *partition, a *app) {
		w.settings.MaxParked, p.failingKeys = 2, "ac"
		a.startWith("aaab")
		a.workFor(2 * time.Second)
		a.wantStatus(pb.PartitionStatus_STATE_BLOCKED, 2, "offset 2 waits for a parked record of its key, and cannot be parked behind it")
		p.everSkipped = true
		w.want(a.skipRange(2, 3) == nil, "the skip fails")
		w.change(func() { p.produce("c") })
		a.workFor(2 * time.Second)
		a.wantStatus(pb.PartitionStatus_STATE_BLOCKED, 2, "all that --max-parked allows, so it is retried here")

		w.want(a.skipRange(1, 2) == nil, "the skip of a parked record fails")
		a.workFor(15 * time.Second)
		a.wantStatus(pb.PartitionStatus_STATE_IDLE, 2, "")
	})
}

func TestABusyKeyThatWorksAgainStopsGoingThroughTheRetryTopic(t *testing.T) {
	runParking(t, shortDelays, func(w *world, p *partition, a *app) {
		a.startWith("aaaa")
		a.work()
		p.succeedFromNowOn()
		parkedWhileBusyFor := func(span time.Duration) int {
			before := w.happened("parks")
			for end := time.Now().Add(span); time.Now().Before(end); time.Sleep(5 * time.Millisecond) {
				w.change(func() { p.produce("a") })
				a.work()
			}
			return w.happened("parks") - before
		}
		time.Sleep(4500 * time.Millisecond)
		w.want(parkedWhileBusyFor(time.Second) > 0, "nothing is parked behind the first")
		w.want(parkedWhileBusyFor(time.Second) == 0, "records are still being parked")
	})
}

func TestTheKeyAnAckThatWaitsAndADrainWaitForTheTombstone(t *testing.T) {
	runParking(t, shortDelays, func(w *world, p *partition, a *app) {
		w.settings.DrainTimeout = time.Minute
		a.startWith("a")
		a.workFor(time.Second)
		time.Sleep(5 * time.Second)
		w.change(func() { w.set(copiesRefused, true) })
		b := a.receive()[0]
		a.say(delivery.Verdict{Verb: delivery.Ack}, b, whole)
		a.say(delivery.Verdict{Verb: delivery.Ack, WaitForCommit: true}, b, whole) // The checker sees it return.
		w.change(func() { p.produce("a") })
		settle()
		w.want(len(a.receive()) == 0, "a later record goes out, after which a crash would repeat the first")
		w.change(a.pod.terminate)
		time.Sleep(30 * time.Second)
		w.wantHappened("partitions released", 0)
		w.change(w.mend)
		w.waitFor(func() bool { return a.pod.exited })
		w.want(locked(w, func() string { return p.parkedBacklog(true) }) == "", "it has stopped without the tombstone")
	})
}

func TestALateAckOfAParkedRecordIsRefused(t *testing.T) {
	runParking(t, longDelay, func(w *world, p *partition, a *app) {
		a.startWith("a")
		b := a.receive()[0]
		time.Sleep(5 * time.Second)
		a.say(delivery.Verdict{Verb: delivery.Ack}, b, whole)
		w.want(locked(w, func() bool { return !b.acked[0] && p.commit.Offset == 1 }), "the ack is accepted, and the record will come again")
	})
}

func TestAFormerOwnersLateWritesAndCompactionLoseNothing(t *testing.T) {
	for name, value := range map[string]func([]byte) []byte{"a copy": slices.Clone[[]byte], "a tombstone": func([]byte) []byte { return nil }} {
		t.Run(name, func(t *testing.T) {
			runParking(t, shortDelays, func(w *world, p *partition, a *app) {
				a.startWith("aa")
				a.workFor(time.Second)
				w.change(func() {
					log := w.retries.logs[0]
					late := log.append(log.entries[0].Key, value(log.entries[0].Value), false)
					p.log.entries[0].done = late.Value == nil
					w.checkRetryWrite(a.pod, late, true)
					w.compactRetries()
				})
				p.succeedFromNowOn()
				w.catchUp()
				w.emptyRetryTopic()
			})
		})
	}
}

func TestParkedRecordsOutlastAResetAndARecreationAndTheEndOfParking(t *testing.T) {
	runParking(t, []time.Duration{time.Minute}, func(w *world, p *partition, a *app) {
		a.startWith("aba")
		a.workFor(time.Second)
		w.change(func() { p.reset(3) })
		a.workFor(5 * time.Second)
		w.change(w.recreate)
		w.change(func() { p.produce("a") })
		a.workFor(15 * time.Second)
		w.change(a.pod.terminate)
		w.waitFor(func() bool { return a.pod.exited })
		w.settings.RetryDelays = nil
		a.workFor(5 * time.Second)
		a.wantStatus(pb.PartitionStatus_STATE_IDLE, 3, "")
		p.succeedFromNowOn()
		w.catchUp()
	})
}

func TestALossInTheRetryTopicHoldsThePartitionUntilItIsAccepted(t *testing.T) {
	for name, damage := range map[string]func(*world){
		"deleted": (*world).deleteRetryTopic,
		"cut, and grown again": func(w *world) {
			log := w.retries.logs[0]
			log.elect(1)
			log.append([]byte("another group's"), nil, true)
			log.append([]byte("another group's"), nil, true)
			w.noteLostCopies()
		},
	} {
		t.Run(name, func(t *testing.T) {
			runParking(t, longDelay, func(w *world, p *partition, a *app) {
				a.startWith("aa")
				a.workFor(3 * time.Second)
				w.change(func() {
					damage(w)
					p.produce("a") // Its copy must not pass for a sign that all is well.
				})
				a.workFor(15 * time.Second)
				w.change(a.pod.kill)
				a.workFor(time.Minute)
				a.wantStatus(pb.PartitionStatus_STATE_HELD, 0, "parked_lost")

				report, err := a.pod.sub.AcceptParkedLoss(context.Background(), p.id)
				w.want(err == nil && report.GetCause() == "parked_lost" && report.OffsetsLost == nil, "the answer is %v, %v", report, err)
				w.change(a.pod.kill)
				a.workFor(5 * time.Second)
				w.want(a.partitionStatus().GetLag() == 0 && a.partitionStatus().GetParked() > 0, "it does not go on: %v", a.partitionStatus())
			})
		})
	}
}

func TestAcceptingALossGivesUpOnlyWhatTheHoldHasNamed(t *testing.T) {
	runParking(t, longDelay, func(w *world, p *partition, a *app) {
		accept := func() {
			_, err := a.pod.sub.AcceptParkedLoss(context.Background(), p.id)
			w.want(err == nil, "the answer is %v", err)
			a.workFor(5 * time.Second)
		}
		a.startWith("aaa")
		a.workFor(10 * time.Second)
		w.change(func() {
			log := w.retries.logs[0]
			log.entries[1].Value = []byte("damaged")
			w.parkedAs[string(log.entries[1].Key)].copyLost = true
			log.deleteBelow(1)
			w.noteLostCopies()
		})
		a.workFor(15 * time.Second)
		a.wantStatus(pb.PartitionStatus_STATE_HELD, 0, "starts at offset 1")
		accept()
		a.wantStatus(pb.PartitionStatus_STATE_HELD, 0, "it is damaged, so records")
		accept()
		w.want(a.partitionStatus().GetState() != pb.PartitionStatus_STATE_HELD, "it does not go on: %v", a.partitionStatus())
	})
}

func TestParkedRecordsOfAPartitionThatIsGoneAreReported(t *testing.T) {
	t.Parallel()
	inWorld(t, 0, 2, func(w *world) {
		a, gone := w.apps[0], w.partitions[1]
		w.settings.Ordering, w.settings.MaxAttempts, w.settings.RetryDelays, gone.failingKeys = config.OrderKey, 1, longDelay, "a"
		reported := func() bool {
			return strings.Contains(strings.Join(a.pod.sub.Status().GetLimitations(), "\n"), "parked records of [orders/1]")
		}
		w.change(func() { gone.produce("a") })
		a.workFor(10 * time.Second)
		w.want(!reported(), "they are reported while their partition is read")
		w.change(func() { w.unassigned = -1 })
		a.workFor(10 * time.Second)
		w.want(reported(), "they are not reported")
	})
}

func TestRecordsThatBackOffAreParkedBeforeTheyStopThePartition(t *testing.T) {
	runParking(t, longDelay, func(w *world, p *partition, a *app) {
		const each = recovery.MaxDoneRanges + 100
		w.memory, w.settings.Ordering, w.settings.MaxParked = 16<<20, config.OrderNone, each
		w.settings.MaxAttempts, w.settings.BackoffMin, w.settings.BackoffMax = 2, time.Minute, time.Minute
		a.startWith(strings.Repeat("ab", each))
		a.workFor(10 * time.Second)
		totals := a.pod.sub.Status().GetTotals()
		w.want(totals.GetAcked() == each && totals.GetFailed() == each, "the good records wait, or the bad ones do not: %v", totals)
		a.workFor(time.Minute)
		w.wantHappened("after 2 attempts and 1 delays", each)
		w.want(a.pod.sub.Dispatcher().Counts().Parked == each, "a record is not counted once")
	})
}

func TestACopyThatIsReplacedDuringAScanIsFound(t *testing.T) {
	runParking(t, longDelay, func(w *world, _ *partition, a *app) {
		// Without the first, the copies fill their fetches exactly.
		const copies = 2*retryFetchRecords + 1
		a.startWith(strings.Repeat("a", copies))
		a.workFor(3 * time.Second)
		w.change(a.pod.kill)
		a.start()
		for !locked(w, func() bool { return w.retryReaders > 0 }) {
			time.Sleep(10 * time.Microsecond)
		}
		w.change(func() {
			log := w.retries.logs[0]
			log.append(log.entries[0].Key, log.entries[0].Value, false)
			w.compactRetries()
		})
		time.Sleep(15 * time.Second)
		a.wantStatus(pb.PartitionStatus_STATE_IDLE, copies, "")
	})
}

func TestACopyThatAnElectionCutsBeforeItsCheckIsWrittenAgain(t *testing.T) {
	runParking(t, shortDelays, func(w *world, p *partition, a *app) {
		w.retries.afterNextWrite = func() {
			w.retries.logs[0].elect(0)
			w.retries.logs[0].append([]byte("another group's"), nil, true)
		}
		a.startWith("a")
		a.workFor(time.Second)
		w.wantHappened("parks offset 0", 2)
		p.succeedFromNowOn()
		w.catchUp()
	})
}

func TestParkedRecordsOutlastAnUpgradeThatGivesTheirTopicAnID(t *testing.T) {
	runParking(t, []time.Duration{time.Minute}, func(w *world, p *partition, a *app) {
		w.retries.hidesID = true
		a.startWith("aa")
		a.workFor(time.Second)
		w.change(func() {
			w.retries.hidesID = false
			p.produce("a")
		})
		a.workFor(30 * time.Second)
		a.wantStatus(pb.PartitionStatus_STATE_IDLE, 3, "")
	})
}

func TestAKeyStaysParkedWhileItsRetryIsWithTheAppAfterALateAck(t *testing.T) {
	runParking(t, shortDelays, func(w *world, p *partition, a *app) {
		w.settings.MaxAttempts = 3
		a.startWith("a")
		a.say(delivery.Verdict{Verb: delivery.Nack, Duration: new(time.Second)}, a.receive()[0], whole)
		settle()
		first := a.receive()[0]
		settle()
		second := a.receive()[0]
		a.say(delivery.Verdict{Verb: delivery.Ack}, first, whole)
		w.change(func() { p.produce("a") })
		time.Sleep(1500 * time.Millisecond)
		w.wantHappened("deletes offset 0", 1)
		w.want(len(a.receive()) == 0, "the next record goes out beside the second delivery")
		a.say(delivery.Verdict{Verb: delivery.Ack}, second, whole)
		w.want(len(a.receive()) == 1, "the next record still waits")
	})
}

func TestDueRecordsThatCannotGoOnSayWhy(t *testing.T) {
	runParking(t, shortDelays, func(w *world, _ *partition, a *app) {
		w.settings.LeaveAfter = time.Hour
		a.startWith("a")
		a.workFor(time.Second)
		a.die()
		time.Sleep(10 * time.Second)
		a.wantStatus(pb.PartitionStatus_STATE_WAITING, 1, "parked records are due, but no stream is open")
		w.change(a.pod.kill)
		w.settings.RetryDelays = nil
		a.workFor(5 * time.Second)
		a.wantStatus(pb.PartitionStatus_STATE_BLOCKED, 1, "the parked offset 0 has failed again")
	})
}

func TestWithoutTopicIDsWritesThatAreMadeAgainDoNotHideALoss(t *testing.T) {
	runParking(t, longDelay, func(w *world, p *partition, a *app) {
		w.retries.hidesID = true
		a.startWith("a")
		a.workFor(time.Second)
		w.change(func() {
			w.deleteRetryTopic()
			w.createRetryTopic(1)
			p.produce("a") // Its second try lands past the lost copy's offset.
		})
		a.workFor(15 * time.Second)
		w.change(a.pod.kill)
		a.workFor(time.Minute)
		a.wantStatus(pb.PartitionStatus_STATE_HELD, 0, "parked_lost")
	})
}

// A marker is also what compaction leaves, so a scan can tell nothing from one.
func TestWithoutTopicIDsMarkersInTheCopiesPlacesDoNotHideALoss(t *testing.T) {
	for name, afterOwnWrite := range map[string]bool{"before the next copy": false, "after it": true} {
		t.Run(name, func(t *testing.T) {
			runParking(t, longDelay, func(w *world, p *partition, a *app) {
				w.retries.hidesID = true
				a.startWith("aa")
				a.workFor(time.Second)
				w.change(func() {
					w.deleteRetryTopic()
					w.createRetryTopic(1)
					grow := func() {
						w.retries.logs[0].append(nil, nil, true)
						w.retries.logs[0].append(nil, nil, true)
					}
					if afterOwnWrite {
						w.retries.afterNextWrite = grow
					} else {
						grow()
					}
					p.produce("a")
				})
				a.workFor(90 * time.Second)
				a.wantStatus(pb.PartitionStatus_STATE_HELD, 0, "parked_lost")
			})
		})
	}
}

func TestWithoutTopicIDsAHoldEndsOnlyWhenTheCopiesAreBack(t *testing.T) {
	runParking(t, longDelay, func(w *world, _ *partition, a *app) {
		w.retries.hidesID = true
		a.startWith("a")
		a.workFor(time.Second)
		old := locked(w, func() *partitionLog { return w.retries.logs[0] })
		w.change(func() { w.retries.logs[0] = newLog() })
		a.workFor(12 * time.Second)
		w.change(func() { w.retries.logs[0].append(nil, nil, true) })
		a.workFor(20 * time.Second)
		a.wantStatus(pb.PartitionStatus_STATE_HELD, 0, "parked_lost")
		w.change(func() { w.retries.logs[0] = old })
		a.workFor(20 * time.Second)
		a.wantStatus(pb.PartitionStatus_STATE_IDLE, 1, "")
	})
}
