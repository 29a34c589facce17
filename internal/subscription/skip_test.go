package subscription_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/kafkasidecar/kafka-sidecar/internal/config"
	"github.com/kafkasidecar/kafka-sidecar/internal/record"
	"github.com/kafkasidecar/kafka-sidecar/internal/refusal"
)

// startWithUnread leaves most of 60 records unread, since the app answers none.
func (a *app) startWithUnread() {
	a.memory, a.partitions[0].everSkipped = littleMemory, true
	a.startWith(strings.Repeat("a", 60))
}

func (a *app) skipRange(from, to int64) error {
	_, err := a.pod.sub.SkipHere(a.partitions[0].id, record.Range{From: from, To: to})
	return err
}

func TestATruncationJustAfterASkipOfUnreadOffsetsIsNoticed(t *testing.T) {
	for name, from := range map[string]int64{"from the commit on": 0, "further on": 40} {
		t.Run(name, func(t *testing.T) {
			runScenario(t, func(w *world, p *partition, a *app) {
				a.startWithUnread()
				err := a.skipRange(from, 60)
				w.want(err == nil, "the skip failed: %v", err)
				w.change(a.pod.kill)
				w.change(func() {
					p.elect(50)
					p.produce(strings.Repeat("b", 20))
				})
				w.catchUp()
				p.wantReport(config.LogTruncated)
			})
		})
	}
}

// One of the ranges starts just where the lane has read to when retention comes.
func TestRetentionWithinASkippedRangeStopsNothing(t *testing.T) {
	for from := int64(4); from < 24; from++ {
		t.Run(fmt.Sprint("from ", from), func(t *testing.T) {
			runScenario(t, func(w *world, p *partition, a *app) {
				a.startWithUnread()
				err := a.skipRange(from, 50)
				w.want(err == nil, "the skip failed: %v", err)
				for range 2 {
					for _, b := range a.receive() {
						a.handle(b)
					}
					settle()
				}
				w.change(func() { p.deleteBelow(45) })
				w.catchUp()
			})
		})
	}
}

func TestASkipDuringATransactionGivesNoRecordTwoResults(t *testing.T) {
	runScenario(t, func(w *world, p *partition, a *app) {
		w.settings.DeadLetterTopic, p.everSkipped = "dead", true
		w.settings.Publishing = config.Publishing{Topics: []string{outputTopic}, ExactlyOnce: true, TransactionTimeout: 10 * time.Second}
		a.startWith("abcd")
		a.work()
		for locked(w, func() bool { return a.pod.transaction == nil }) {
			time.Sleep(100 * time.Microsecond)
		}
		_ = a.skipRange(1, 2) // Nothing may be left to skip.
		w.catchUp()
		e := p.log.entries[1]
		w.want(locked(w, func() bool { return e.results == 1 && !e.lettered }), "the record has a dead letter, or no output")
	})
}

// parkBeforeStuckOutputs parks a record of each key. Two more follow, whose outputs cannot be
// written, so that a skip of only the first of those rewinds the lane.
func (a *app) parkBeforeStuckOutputs(w *world, p *partition, keys string) {
	w.settings.Ordering, w.settings.RetryDelays, p.everSkipped = config.OrderKey, []time.Duration{time.Hour}, true
	w.settings.Publishing = config.Publishing{Topics: []string{outputTopic}, ExactlyOnce: true, TransactionTimeout: 10 * time.Second}
	p.failingKeys = keys
	a.startWith(keys)
	for range 3 * len(keys) {
		a.work()
		settle()
	}
	w.change(func() {
		w.set(outputsFail, true)
		p.produce("cd")
	})
	settle()
	a.work()
	settle()
}

func TestASkipThatRewindsItsLaneEndsItsParkedRecordsFirst(t *testing.T) {
	runScenario(t, func(w *world, p *partition, a *app) {
		a.parkBeforeStuckOutputs(w, p, "a")
		err := a.skipRange(0, 2)
		w.want(err == nil, "the skip failed: %v", err)
		settle()
		w.want(a.partitionStatus().GetParked() == 0, "the skipped record is still parked")
		w.change(w.mend)
		w.catchUp()
	})
}

func TestASkipThatPartlyFailsEndsTheParkedRecordsThatItNames(t *testing.T) {
	runScenario(t, func(w *world, p *partition, a *app) {
		w.settings.DeadLetterTopic, p.keyWithoutLetter = "dead", "b"
		a.parkBeforeStuckOutputs(w, p, "ab")
		err := a.skipRange(0, 3)
		w.want(err != nil && strings.Contains(err.Error(), "only 1 of the 2"), "the skip answered %v", err)
		settle()
		parked := a.partitionStatus().GetParked()
		w.want(parked == 1, "%d records are parked", parked)
		w.change(func() { p.keyWithoutLetter = "" })
		err = a.skipRange(0, 3)
		w.want(err == nil, "the second skip failed: %v", err)
		w.change(w.mend)
		w.catchUp()
	})
}

func TestASkipFailsWhileKafkaDoesNotAnswer(t *testing.T) {
	runScenario(t, func(w *world, p *partition, a *app) {
		w.settings.DeadLetterTopic = "dead"
		a.startWithUnread()
		w.change(func() { w.set(outage, true) })
		time.Sleep(10 * time.Second)
		err := a.skipRange(0, 50)
		refused, _ := errors.AsType[*refusal.Error](err)
		w.want(refused != nil && refused.Kind == refusal.Unavailable, "the skip answered %v", err)
		w.change(w.mend)
		w.catchUp()
		w.want(locked(w, func() bool { return p.log.entries[0].done && p.log.entries[49].done }), "records were dropped")
	})
}

func TestASkipGivesOneDeadLetterToARecordThatIsParkedAndUnread(t *testing.T) {
	runParking(t, longDelay, func(w *world, p *partition, a *app) {
		w.settings.DeadLetterTopic, w.memory, p.everSkipped = "dead", littleMemory, true
		a.startWith(strings.Repeat("b", 58) + "ab")
		a.workFor(20 * time.Second)
		w.wantHappened("parks offset 58", 1)
		w.change(func() { p.reset(0) })
		settle()
		report, err := a.pod.sub.SkipHere(p.id, record.Range{From: 58, To: 60})
		w.want(err == nil && report.GetOffsetsLost() == 2, "the answer is %v, %v", report, err)
		w.wantHappened("dead-letters offset 58", 1)
		w.wantHappened("dead-letters offset 59", 1)
	})
}

// The skip moves the lane past the parked record, which then no longer waits for the source.
func TestASkipLetsNoParkedRecordOfItsRangeGoOutWhileItCommits(t *testing.T) {
	runParking(t, []time.Duration{30 * time.Second}, func(w *world, p *partition, a *app) {
		w.settings.DeadLetterTopic, w.memory, p.everSkipped = "dead", littleMemory, true
		a.startWith(strings.Repeat("b", 58) + "ab")
		a.workFor(20 * time.Second)
		w.wantHappened("parks offset 58", 1)
		w.change(func() { p.reset(0) })
		p.succeedFromNowOn()
		time.Sleep(30 * time.Second)
		w.change(func() { w.set(commitsFail, true) })
		skipped := make(chan error, 1)
		go func() { skipped <- a.skipRange(0, 60) }()
		settle()
		a.work()
		w.change(w.mend)
		err := <-skipped
		w.want(err == nil, "the skip failed: %v", err)
		w.wantHappened("dead-letters offset 58", 1)
	})
}
