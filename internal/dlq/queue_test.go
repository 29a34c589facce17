package dlq

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kafkasidecar/kafka-sidecar/internal/choose"
	"github.com/kafkasidecar/kafka-sidecar/internal/command"
	"github.com/kafkasidecar/kafka-sidecar/internal/deadletter"
	"github.com/kafkasidecar/kafka-sidecar/internal/record"
	recovery "github.com/kafkasidecar/kafka-sidecar/internal/recover"
	"github.com/kafkasidecar/kafka-sidecar/internal/redrive"
	"github.com/kafkasidecar/kafka-sidecar/internal/refusal"
)

// history is one random life of a queue, beside a model of it.
type history struct {
	*testing.T
	*rand.Rand
	kafka   *fakeKafka
	counter *PendingCounter
	// want is each letter's state while nothing goes wrong. After a fault it is only known
	// which may be done, and which must stay discarded.
	want                map[string]State
	faulted             bool
	mayBeDone, staysOut map[string]bool
	// former is every block that has been stored, any of which a slow pod may write late.
	former *fakeKafka
	runs   int
}

var (
	seeds   = flag.Uint64("seeds", 70, "how many random histories to run")
	reasons = []string{"red", "green", "blue"}
)

func TestNoLetterIsDoneWithoutAnAckOrADiscardAndNoneComesAfterItsDiscard(t *testing.T) {
	t.Parallel()
	for seed := range *seeds {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			h := &history{
				T: t, Rand: rand.New(rand.NewPCG(seed, 0)), kafka: newFakeKafka([]string{"", "T"}[seed%2]), former: newFakeKafka(""),
				want: map[string]State{}, mayBeDone: map[string]bool{}, staysOut: map[string]bool{},
			}
			h.counter = NewPendingCounter(h.kafka.queue(), func() bool { return true })
			steps := []func(){h.addLetters, h.addLetters, h.redrive, h.discard, h.redriveByTheRelease, h.trim}
			if seed%3 > 0 {
				steps = append(steps, h.crash, h.writeLate, h.replaceLog)
			}
			for range 30 {
				steps[h.IntN(len(steps))]()
				h.check()
			}
		})
	}
}

func (h *history) addLetters() {
	for range h.IntN(20) {
		switch h.IntN(12) {
		case 0:
			h.kafka.end += h.Int64N(blockSize)
		case 1:
			h.kafka.add("theirs", "red", "1")
		default:
			h.want[h.kafka.add("ours", reasons[h.IntN(len(reasons))], "1")] = Pending
		}
	}
}

func (h *history) run(a arguments, act action) (refused bool) {
	h.runs++
	a.Ends = []int64{h.kafka.end}
	r := &repair{Queue: h.kafka.queue(), arguments: a, writer: strconv.Itoa(h.runs), act: act, report: func(Progress) error { return nil }}
	err := r.run(h.Context())
	if _, refused = errors.AsType[*refusal.Error](err); err != nil && !errors.Is(err, errCrash) && (!refused || !h.faulted) {
		h.Fatal(err)
	}
	maps.Copy(h.former.documents, h.kafka.documents)
	return refused
}

// Deliver acknowledges most records.
func (h *history) Deliver(_ context.Context, records map[record.Partition][]record.Record, tell func(redrive.Outcome) error) error {
	outcome := redrive.Outcome{Done: map[record.Partition][]int64{}}
	for origin, some := range records {
		for _, r := range some {
			if h.staysOut[r.Origin.ID] {
				h.Fatalf("%s is delivered after its discard", r.Origin.ID)
			}
			if h.IntN(5) > 0 {
				h.want[r.Origin.ID], h.mayBeDone[r.Origin.ID] = Redriven, true
				outcome.Done[origin] = append(outcome.Done[origin], r.Offset)
				outcome.Acked++
			} else {
				outcome.Filtered++
			}
		}
	}
	return tell(outcome)
}

func (h *history) choice() choose.Choice {
	return choose.Choice{Reason: append(reasons, "")[h.IntN(4)], Limit: h.Int64N(2) * 5}
}

func (h *history) redrive() {
	a := arguments{Choice: h.choice(), FromStart: h.IntN(4) == 0}
	if a.FromStart && a.Choice.IsEmpty() {
		h.forgetRedrives()
	}
	h.run(a, redriveChosen(h))
}

func (h *history) forgetRedrives() {
	for id, state := range h.want {
		if state == Redriven {
			h.want[id] = Pending
		}
	}
}

func (h *history) discard() {
	h.run(arguments{Choice: h.choice()}, func(ctx context.Context, r *repair, m *marks, chosen []Letter) error {
		err := discardChosen(ctx, r, m, chosen)
		for _, letter := range chosen {
			h.want[letter.ID], h.mayBeDone[letter.ID], h.staysOut[letter.ID] = Discarded, true, err == nil
		}
		return err
	})
}

// redriveByTheRelease does what a pod of the first release does, until it is interrupted.
func (h *history) redriveByTheRelease() {
	k := h.kafka
	at, fromStart := record.ProgressAt(k.start), h.IntN(4) == 0
	if fromStart {
		h.forgetRedrives()
	} else if r := k.released; r != nil && r.TopicID == k.topicID && r.Offset <= k.end {
		if h.faulted {
			return // That release cannot tell that a log was replaced under the same id.
		}
		at = r.With(record.Range{To: k.start})
	}
	for _, stored := range k.between(record.Range{From: at.Offset, To: k.end}) {
		if label, _, _ := deadletter.Parse(stored); label.Group == "ours" && !at.Covers(stored.Offset) {
			if h.mayBeDone[label.ID] = true; h.want[label.ID] == Pending {
				h.want[label.ID] = Redriven
			} else if !fromStart && !h.faulted {
				h.Fatalf("the first release delivers %s, which is %s", label.ID, h.want[label.ID])
			}
		}
		// Only an interrupted --from-start leaves discarded letters to that release's next redrive.
		if at = at.With(record.Range{To: stored.Offset + 1}); !fromStart && h.IntN(10) == 0 {
			break
		}
	}
	_ = k.setReleased(recovery.Position{Progress: at, TopicID: k.topicID}, false)
}

func (h *history) trim() {
	k := h.kafka
	k.start += h.Int64N(k.end-k.start+1) / 2
	k.records = k.between(record.Range{From: k.start, To: k.end})
}

func (h *history) crash() {
	h.faulted, h.kafka.writesLeft = true, h.IntN(6)
	[]func(){h.redrive, h.discard}[h.IntN(2)]()
	h.kafka.writesLeft = -1
}

func (h *history) writeLate() {
	if documents, _ := h.former.Documents(); len(documents) > 0 {
		h.faulted = true
		_ = h.kafka.WriteDocuments(h.Context(), documents[h.IntN(len(documents))])
	}
}

// replaceLog recreates the topic, or cuts its end off, and then uses the offsets again.
func (h *history) replaceLog() {
	k, end := h.kafka, h.kafka.end
	h.faulted, h.staysOut = true, map[string]bool{}
	if h.IntN(2) == 0 {
		k.end -= h.Int64N(k.end - k.start + 1)
	} else if k.start, k.end = 0, 0; k.topicID != "" {
		k.topicID += "+"
	}
	k.records = slices.Clone(k.between(record.Range{From: k.start, To: k.end}))
	for range 1 + h.IntN(3) {
		h.addLetters()
	}
	if h.IntN(2) == 0 {
		k.end = max(k.end, end)
	}
	// A log with the same ends as before is noticed only with its next record.
	for k.end == end {
		k.add("theirs", "red", "1")
	}
}

func (h *history) check() {
	var pending int64
	_, err := h.kafka.queue().List(h.Context(), Listing{}, func(l Letter) error {
		switch {
		case l.State != Pending && !h.mayBeDone[l.ID]:
			h.Fatalf("%s is %s without an ack or a discard", l.ID, l.State)
		case l.State != Discarded && h.staysOut[l.ID], l.State != h.want[l.ID] && !h.faulted:
			h.Fatalf("%s is %s, want %s", l.ID, l.State, h.want[l.ID])
		case l.State == Pending:
			pending++
		}
		return nil
	})
	if err = errors.Join(err, h.counter.update(h.Context(), h.kafka)); err != nil {
		h.Fatal(err)
	}
	if got := h.counter.Pending(); got.Pending != pending {
		h.Fatalf("the counter has %+v, want %d", got, pending)
	}
	reads := h.kafka.reads
	if err := h.counter.update(h.Context(), h.kafka); err != nil || h.kafka.reads != reads {
		h.Fatalf("the counter reads although nothing has changed: %v", err)
	}
}

func TestALetterOfALaterVersionIsNotMarked(t *testing.T) {
	h := &history{T: t, kafka: newFakeKafka("T"), former: newFakeKafka("")}
	h.kafka.add("theirs", "red", "2")
	h.kafka.add("ours", "red", "2")
	h.run(arguments{}, discardChosen)
	if got := h.kafka.released.Offset; got != 1 {
		t.Errorf("all below %d counts as done", got)
	}
}

func TestForgettingRedrivesKeepsDiscardsFromTheFirstRelease(t *testing.T) {
	h := &history{T: t, kafka: newFakeKafka("T"), former: newFakeKafka("")}
	h.kafka.add("ours", "red", "1")
	h.kafka.add("ours", "blue", "1")
	h.run(arguments{Choice: choose.Choice{Reason: "blue"}}, discardChosen)
	h.run(arguments{FromStart: true}, countChosen)
	if got := h.kafka.released; got.Covers(0) || !got.Covers(1) {
		t.Errorf("that release reads %+v", got.Progress)
	}
}

func TestTheFirstReleasesProgressCoversNoLetterThatIsNewerThanIt(t *testing.T) {
	k := newFakeKafka("")
	k.add("ours", "red", "1")
	_ = k.setReleased(recovery.Position{Progress: record.ProgressAt(1)}, false)
	for _, want := range []State{Redriven, Pending} {
		if partitions, err := k.queue().load(t.Context(), k); err != nil || partitions[0].state(0) != want {
			t.Errorf("the letter is not %s: %v", want, err)
		}
		k.records, k.end = nil, 0
		k.add("ours", "red", "1")
	}
}

func TestTheFirstReleaseKnowsOfEveryDiscardWhereverItIsCutShort(t *testing.T) {
	for writes := range 8 {
		h := &history{T: t, kafka: newFakeKafka("T"), former: newFakeKafka("")}
		for range 20 {
			h.kafka.add("ours", "red", "1")
		}
		h.kafka.writesLeft = writes
		h.run(arguments{}, discardChosen)
		_, err := h.kafka.queue().List(t.Context(), Listing{}, func(l Letter) error {
			if l.State == Discarded && (h.kafka.released == nil || !h.kafka.released.Covers(l.Record.Offset)) {
				return fmt.Errorf("after %d writes that release would deliver %s", writes, l.ID)
			}
			return nil
		})
		if err != nil {
			t.Error(err)
		}
	}
}

func TestALogThatIsReplacedStopsTheCommandThatNoticesIt(t *testing.T) {
	h := &history{T: t, kafka: newFakeKafka("T"), former: newFakeKafka(""), faulted: true}
	k := h.kafka
	regrow := func() {
		k.records, k.end = k.records[:1], 1
		k.add("ours", "red", "1")
		k.add("ours", "red", "1")
	}
	k.add("ours", "blue", "1")
	regrow()
	h.run(arguments{Choice: choose.Choice{Reason: "blue"}}, discardChosen)

	r := &repair{Queue: k.queue(), arguments: arguments{Ends: []int64{k.end}}, writer: "W", act: countChosen, report: func(Progress) error {
		regrow()
		return nil
	}}
	if err := r.run(t.Context()); err == nil || r.progress.Chosen > 0 {
		t.Errorf("a command goes on although the log was cut after it began: %v, %+v", err, r.progress)
	}
	if !h.run(arguments{}, countChosen) || h.run(arguments{}, countChosen) {
		t.Error("the lost discard must stop one command, and only one")
	}
}

func TestALogThatIsReplacedBetweenTwoBatchesGetsNoneOfTheOldMarks(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := &history{T: t, kafka: newFakeKafka(""), former: newFakeKafka(""), faulted: true}
		k, batches := h.kafka, 0
		recreate := func() {
			k.records, k.end = nil, 0
			for range 30 {
				k.add("ours", "red", "1")
			}
		}
		recreate()
		refused := h.run(arguments{}, func(ctx context.Context, r *repair, m *marks, chosen []Letter) error {
			if batches++; batches == 2 {
				recreate()
			}
			time.Sleep(time.Minute)
			return discardChosen(ctx, r, m, chosen)
		})
		partitions, err := k.queue().load(t.Context(), k)
		if err != nil {
			t.Fatal(err)
		}
		if pending := partitions[0].done.countMissing(record.Range{To: k.end}); !refused || batches != 2 || pending != k.end {
			t.Errorf("refused is %v after %d batches, and %d of the new log's letters are pending", refused, batches, pending)
		}
	})
}

// The marks cannot tell how far such a redrive has come, since its letters had them before.
func TestARedriveFromTheStartWithAChoiceGoesOnAfterAHandOver(t *testing.T) {
	k := newFakeKafka("T")
	for range 20 {
		k.add("ours", "red", "1")
	}
	job := command.Job[arguments, Progress]{
		ID: "W", Arguments: arguments{Ends: []int64{k.end}, FromStart: true, Choice: choose.Choice{Reason: "red"}}, Report: func(Progress) {},
	}
	delivered := 0
	for range 3 {
		batches := 0
		progress, _ := k.queue().runJob(t.Context(), job, func(_ context.Context, _ *repair, m *marks, chosen []Letter) error {
			if batches++; batches > 1 {
				return errCrash
			}
			for _, letter := range chosen {
				if letter.Record.Offset != int64(delivered) {
					t.Fatalf("offset %d comes after %d letters", letter.Record.Offset, delivered)
				}
				delivered++
				m.markDone(only(letter.Record.Offset))
			}
			return nil
		})
		job.Earlier = append(job.Earlier, command.Report[Progress]{Value: &progress})
	}
	if delivered != 20 {
		t.Errorf("%d of 20 are delivered", delivered)
	}
}

// endsEarly is a Deliverer whose lanes close with nothing done.
type endsEarly struct{}

func (endsEarly) Deliver(_ context.Context, _ map[record.Partition][]record.Record, tell func(redrive.Outcome) error) error {
	return tell(redrive.Outcome{})
}

func TestARedriveWhoseLaneEndsEarlyIsNotDone(t *testing.T) {
	k := newFakeKafka("T")
	k.add("ours", "red", "1")
	job := command.Job[arguments, Progress]{ID: "W", Arguments: arguments{Ends: []int64{k.end}}, Report: func(Progress) {}}
	if progress, err := k.queue().runJob(t.Context(), job, redriveChosen(endsEarly{})); !errors.Is(err, command.ErrMoved) {
		t.Errorf("it ends with %v and %+v, and is not claimed again", err, progress)
	}
}
