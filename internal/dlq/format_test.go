package dlq

import (
	"encoding/json"
	"flag"
	"math/rand/v2"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/kafkasidecar/kafka-sidecar/internal/checkpoint"
	"github.com/kafkasidecar/kafka-sidecar/internal/choose"
	"github.com/kafkasidecar/kafka-sidecar/internal/deadletter"
	"github.com/kafkasidecar/kafka-sidecar/internal/record"
)

var (
	update = flag.Bool("update", false, "rewrite the golden file")
	noon   = time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)
)

// marksFrom reads the documents against a log that has an empty record at each offset.
func marksFrom(t testing.TB, end int64, documents ...checkpoint.Document) *marks {
	t.Helper()
	extent := deadletter.Extent{Partition: dead, Range: record.Range{To: end}}
	m, err := newMarks(extent, "T", documents, nil, func(offset int64) (*record.Record, error) { return &record.Record{Offset: offset}, nil })
	if err != nil {
		t.Fatal(err)
	}
	return m
}

func sampleMarks(t testing.TB) *marks {
	m := marksFrom(t, 20000)
	m.noteRead(&record.Record{Offset: 17000})
	m.markDone(record.Range{To: 5})
	m.markDone(record.Range{From: 16000, To: 17001})
	m.discard(7)
	return m
}

func written(m *marks) []checkpoint.Document {
	documents, _ := m.changes("W", noon)
	return documents
}

func golden(t *testing.T, name, text string) string {
	t.Helper()
	if *update {
		if err := os.WriteFile("testdata/"+name, []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	stored, err := os.ReadFile("testdata/" + name)
	if diff := cmp.Diff(string(stored), text); err != nil || diff != "" {
		t.Fatalf("a stored format changed (%v):\n%s", err, diff)
	}
	return string(stored)
}

func TestTheCommandIsGolden(t *testing.T) {
	text, err := json.Marshal(map[string]any{
		"arguments": arguments{Topic: "dead", Ends: []int64{90, 12}, Choice: choose.Choice{Reason: "currency"}, FromStart: true},
		"report":    Progress{Chosen: 15, Acked: 1, DeadLettered: 2, Discarded: 3, Filtered: 4, Ignored: 5, Total: 102, Remaining: 7, Obstacle: "the group is paused"},
		"resumable": Progress{Total: 102, Next: cursor{Partition: 1, Offset: 8, Filtered: 4}},
	})
	if err != nil {
		t.Fatal(err)
	}
	golden(t, "command.json", string(text)+"\n")
}

func TestMarksAreGolden(t *testing.T) {
	var text string
	for _, d := range written(sampleMarks(t)) {
		text += d.Name + "\t" + string(d.Data) + "\n"
	}
	var documents []checkpoint.Document
	for line := range strings.Lines(golden(t, "letters.txt", text)) {
		name, data, _ := strings.Cut(line, "\t")
		documents = append(documents, checkpoint.Document{Name: name, Data: []byte(data)})
	}
	m := marksFrom(t, 20000, documents...)
	for offset, want := range map[int64]State{0: Redriven, 4: Redriven, 5: Pending, 7: Discarded, 15999: Pending, 16383: Redriven, 16384: Redriven, 17000: Redriven, 17001: Pending} {
		if got := m.state(offset); got != want {
			t.Errorf("offset %d is %s, want %s", offset, got, want)
		}
	}
}

func TestScatteredMarksTakeUnderHalfAByteAnOffset(t *testing.T) {
	const letters = 20 * blockSize
	m, random := marksFrom(t, letters), rand.New(rand.NewPCG(1, 2))
	m.noteRead(&record.Record{Offset: letters - 1})
	for offset := range int64(letters) {
		if choice := random.IntN(3); choice == 0 {
			m.discard(offset)
		} else if choice == 1 {
			m.markDone(only(offset))
		}
	}
	documents := written(m)
	for _, d := range documents {
		if len(d.Data) > blockSize/2 {
			t.Errorf("%s takes %d bytes", d.Name, len(d.Data))
		}
	}
	if read := marksFrom(t, letters, documents...); !cmp.Equal(read.done, m.done) || !cmp.Equal(read.discarded, m.discarded) {
		t.Error("the marks are read back changed")
	}
}

func FuzzLettersRecord(f *testing.F) {
	for _, d := range written(sampleMarks(f)) {
		f.Add(d.Name, []byte(d.Data))
	}
	f.Fuzz(func(t *testing.T, name string, data []byte) {
		const end = 3 * blockSize
		m, all := marksFrom(t, end, checkpoint.Document{Name: name, Data: data}), record.Range{To: 2 * end}
		if len(m.done) > 1 || m.discarded.countWithout(m.done, all) > 0 || m.done.countWithout(nil, record.Range{From: m.last.Offset + 1, To: all.To}) > 0 {
			t.Fatalf("marks in %d blocks, or past the last record %d", len(m.done), m.last.Offset)
		}
		for block := range m.done {
			m.changed[block] = true
		}
		if again := marksFrom(t, end, written(m)...); !cmp.Equal(again.done, m.done) || !cmp.Equal(again.discarded, m.discarded) {
			t.Fatal("the marks change when they are written again")
		}
	})
}
