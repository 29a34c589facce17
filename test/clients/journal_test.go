package clients

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strconv"
	"testing"

	"github.com/kafkasidecar/kafka-sidecar/test/bed"
)

// event is a line that a conformance app prints as a handler starts or ends.
type event struct {
	Event     string
	Topic     string
	Partition int
	Offset    int
	// Key is nil for a null key.
	Key     *string
	Attempt int
	ID      string
	OK      bool
}

func (e event) String() string {
	key := "null"
	if e.Key != nil {
		key = strconv.Quote(*e.Key)
	}
	return fmt.Sprintf("%s of %d/%d (key %s, attempt %d)", e.Event, e.Partition, e.Offset, key, e.Attempt)
}

func started(e event) bool { return e.Event == "start" }

func succeeded(e event) bool { return e.Event == "end" && e.OK }

// journal is the file to which all the apps of a test append their events. So it
// has them in the order in which they happened, also across pods.
type journal struct {
	t    *testing.T
	path string

	reader *bufio.Reader
	// line is as much of the next line as has been read.
	line []byte
	read []event
}

func newJournal(t *testing.T) *journal {
	t.Helper()
	j := &journal{t: t, path: bed.File(t, "journal", "")}
	file, err := os.Open(j.path)
	bed.Must(t, err)
	j.reader = bufio.NewReader(file)
	t.Cleanup(func() {
		file.Close()
		if t.Failed() {
			t.Logf("the last of %d events: %q", len(j.read), j.read[max(0, len(j.read)-30):])
		}
	})
	return j
}

// events returns the events so far.
func (j *journal) events() []event {
	j.t.Helper()
	for {
		more, err := j.reader.ReadBytes('\n')
		if j.line = append(j.line, more...); errors.Is(err, io.EOF) {
			return j.read
		}
		bed.Must(j.t, err)
		var e event
		if err := json.Unmarshal(j.line, &e); err != nil {
			j.t.Fatalf("the app printed %.500q: %v", j.line, err)
		}
		j.line, j.read = nil, append(j.read, e)
	}
}

func (j *journal) count(fits func(event) bool) (n int) {
	j.t.Helper()
	for _, e := range j.events() {
		if fits(e) {
			n++
		}
	}
	return n
}

func (j *journal) waitFor(n int, fits func(event) bool) {
	j.t.Helper()
	bed.Reach(j.t, "events", n, func() int { return j.count(fits) })
}

// mostAtOnce returns the highest number of handlers that ran at one time.
func mostAtOnce(events []event) (most int) {
	running := 0
	for _, e := range events {
		if started(e) {
			running++
		} else {
			running--
		}
		most = max(most, running)
	}
	return most
}

// sequenceOf names, for each --ordering, the records that must be handled one after
// another with an event's.
var sequenceOf = map[string]func(event) string{
	"partition": func(e event) string { return fmt.Sprint("partition ", e.Partition) },
	"key": func(e event) string {
		if e.Key == nil {
			return recordOf(e)
		}
		return fmt.Sprintf("key %q of partition %d", *e.Key, e.Partition)
	},
	"none": recordOf,
}

func recordOf(e event) string { return fmt.Sprintf("record %d/%d", e.Partition, e.Offset) }

func sequences(ordering string, events []event) map[string][]event {
	all := map[string][]event{}
	for _, e := range events {
		name := sequenceOf[ordering](e)
		all[name] = append(all[name], e)
	}
	return all
}

// flawless returns the events of an app that gives each job the attempts that it needs,
// and no more.
func (s *service) flawless() (events []event) {
	for partition, jobs := range s.jobs {
		for offset, j := range jobs {
			e := event{Partition: partition, Offset: offset}
			if j.key != nil {
				e.Key = new(string(j.key))
			}
			for attempt := range min(max(j.FailUntilAttempt, 1), s.maxAttempts) {
				for _, e.Event = range []string{"start", "end"} {
					e.Attempt = attempt + 1
					events = append(events, e)
				}
			}
		}
	}
	return events
}

// wantFlawless expects that no record was lost, repeated, handled out of order, or
// handled beside one that it must wait for.
func (s *service) wantFlawless(ordering string) {
	s.t.Helper()
	wantSameSequences(s.t, ordering, s.events(), s.flawless())
}

func wantSameSequences(t *testing.T, ordering string, gotEvents, wantEvents []event) {
	t.Helper()
	got, want := sequences(ordering, gotEvents), sequences(ordering, wantEvents)
	for _, name := range slices.Sorted(maps.Keys(want)) {
		got, want, same := got[name], want[name], 0
		for same < min(len(got), len(want)) && got[same].String() == want[same].String() {
			same++
		}
		if same < max(len(got), len(want)) {
			t.Fatalf("%s:\nafter %q\ngot   %q\nwant  %q", name,
				got[max(0, same-2):same], got[same:min(len(got), same+4)], want[same:min(len(want), same+4)])
		}
	}
	bed.WantEqual(t, "events", len(gotEvents), len(wantEvents))
}

// wantAllHandledInTurn is wantFlawless for a test in which records may repeat. Each must
// have succeeded, and no two of a sequence may have run at once.
func (s *service) wantAllHandledInTurn(ordering string) {
	s.t.Helper()
	for name, events := range sequences(ordering, s.events()) {
		if mostAtOnce(events) > 1 {
			s.t.Errorf("two handlers ran at once for %s: %q", name, events)
		}
	}
	handled := sequences("none", s.events())
	for name := range sequences("none", s.flawless()) {
		if !slices.ContainsFunc(handled[name], succeeded) {
			s.t.Errorf("%s never succeeded: %q", name, handled[name])
		}
	}
}
