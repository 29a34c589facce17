package replay

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/kafkasidecar/kafka-sidecar/internal/choose"
	"github.com/kafkasidecar/kafka-sidecar/internal/cluster"
	"github.com/kafkasidecar/kafka-sidecar/internal/command"
	"github.com/kafkasidecar/kafka-sidecar/internal/record"
	"github.com/kafkasidecar/kafka-sidecar/internal/redrive"
	"github.com/kafkasidecar/kafka-sidecar/internal/scan"
)

// model is a topic whose partitions have a record at every even offset, and an app.
type model struct {
	scan.Admin
	topicID string
	logs    []record.Log
	// finishes tells whether the app finishes the next record. If it leaves one, its pod gives up.
	finishes func() bool
	acked    []string
}

func (m *model) Logs(_ context.Context, partitions []record.Partition) (map[record.Partition]record.Log, error) {
	logs := map[record.Partition]record.Log{}
	for _, p := range partitions {
		logs[p] = m.logs[p.Number]
	}
	return logs, nil
}

func (m *model) Close() {}

func (m *model) ReadRange(_ context.Context, p record.Partition, offsets record.Range, each func([]record.Record) error) error {
	if offsets.From < min(m.logs[p.Number].Start, offsets.To) {
		return errors.New("offset out of range")
	}
	var records []record.Record
	for offset := offsets.From + offsets.From%2; offset < offsets.To; offset += 2 {
		records = append(records, record.Record{Offset: offset})
	}
	for batch := range slices.Chunk(records, 4) {
		if err := each(batch); err != nil {
			return err
		}
	}
	return nil
}

func (m *model) Deliver(_ context.Context, byPartition map[record.Partition][]record.Record, tell func(redrive.Outcome) error) error {
	outcome := redrive.Outcome{Done: map[record.Partition][]int64{}}
	for p, records := range byPartition {
		for _, r := range records {
			if m.finishes() {
				outcome.Done[p], m.acked = append(outcome.Done[p], r.Offset), append(m.acked, fmt.Sprint(p.Number, r.Origin.Offset))
				outcome.Acked++
			}
		}
	}
	return tell(outcome)
}

func (m *model) parts() Parts {
	return Parts{
		Planner: scan.Planner{Admin: m}, Deliverer: m, ReadyToDeliver: func() error { return nil },
		NewReader: func(int) (scan.Reader, error) { return m, nil },
		Topics: func(context.Context) (map[string]cluster.Topic, error) {
			return map[string]cluster.Topic{"t": {ID: m.topicID, Partitions: len(m.logs)}}, nil
		},
	}
}

// pod runs the request from an earlier progress, and also returns all that it reported.
func (m *model) pod(choice choose.Choice, earlier Progress) (reported []Progress, err error) {
	choice.Since = time.UnixMilli(0)
	r := &run{request: Request{Choice: choice}, report: func(p Progress) { reported = append(reported, p) }, parts: m.parts()}
	last, err := r.run(context.Background(), earlier)
	return append(reported, last), err
}

func TestPodsThatTakeOverReplayExactlyTheChosenRecords(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(t *rapid.T) {
		failures := rapid.IntRange(0, 6).Draw(t, "failures")
		m := &model{topicID: "id", finishes: func() bool {
			fails := failures > 0 && rapid.Bool().Draw(t, "fails")
			if fails {
				failures--
			}
			return !fails
		}}
		var want []string
		for p, end := range rapid.SliceOfN(rapid.Int64Range(0, 30), 1, 3).Draw(t, "ends") {
			m.logs = append(m.logs, record.Log{End: end})
			for offset := int64(2); offset < end; offset += 2 {
				if offset%6 != 0 {
					want = append(want, fmt.Sprint(p, offset))
				}
			}
		}
		choice := choose.Choice{Where: "offset % 6 != 0", Limit: rapid.Int64Range(0, 20).Draw(t, "limit")}
		if choice.Limit > 0 {
			want = want[:min(len(want), int(choice.Limit))]
		}
		reported, err := m.pod(choice, Progress{})
		for errors.Is(err, command.ErrMoved) {
			m.logs[0].End += 10
			// A pod that dies leaves an earlier report than its last.
			reported, err = m.pod(choice, rapid.SampledFrom(reported).Draw(t, "stored"))
		}
		last, got := reported[len(reported)-1], slices.Compact(slices.Sorted(slices.Values(m.acked)))
		if slices.Sort(want); err != nil || !slices.Equal(got, want) || last.Chosen != int64(len(want)) || last.Rest != nil {
			t.Fatalf("got %q with %+v, %v; want %q", got, last, err, want)
		}
	})
}

func TestWhatCannotBeReplayedIsSaid(t *testing.T) {
	t.Parallel()
	m := &model{topicID: "id", logs: []record.Log{{Start: 6, End: 10}, {Start: 9, End: 9}}, finishes: func() bool { return true }}
	earlier := Progress{Planned: true, Rest: []TopicRest{{Topic: "t", LogID: "id", Spans: [][3]int64{{0, 1, 10}, {1, 0, 4}}}}}
	reported, err := m.pod(choose.Choice{Where: "8 / (offset - 8) < 0"}, earlier)
	said := fmt.Sprint(reported[len(reported)-1].incomplete())
	if err != nil || !slices.Equal(m.acked, []string{"0 6"}) || !strings.Contains(said, "9 offset(s)") || !strings.Contains(said, "divides by zero") {
		t.Errorf("replayed %q with %v, and said %q", m.acked, err, said)
	}
	m.topicID = "another"
	if _, err := m.pod(choose.Choice{}, earlier); err == nil || !strings.Contains(err.Error(), "recreated") {
		t.Errorf("a recreated topic gives %v", err)
	}
}

func TestNoRecordOfARecreatedTopicGoesOutWithAnIDOfTheOldOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := &model{topicID: "id", logs: []record.Log{{End: 40}}}
		m.finishes = func() bool {
			// That is the first record of the second batch of four.
			if len(m.acked) == 4 {
				m.topicID = "another"
			}
			time.Sleep(time.Minute)
			return true
		}
		reported, err := m.pod(choose.Choice{}, Progress{})
		if errors.Is(err, command.ErrMoved) {
			_, err = m.pod(choose.Choice{}, reported[len(reported)-1])
		}
		if len(m.acked) != 8 || !strings.Contains(fmt.Sprint(err), "recreated") {
			t.Errorf("replayed %q, and says %v", m.acked, err)
		}
	})
}

func TestARecordThatCrashesEachAppEndsTheReplay(t *testing.T) {
	t.Parallel()
	// Each app finishes one record and dies, and the one at offset 10 is never finished.
	m, alive := &model{topicID: "id", logs: []record.Log{{End: 20}}}, false
	m.finishes = func() bool {
		finishes := alive && len(m.acked) < 5
		alive = false
		return finishes
	}
	parts := m.parts()
	parts.ReadyToDeliver = func() error { return errors.New("its app is not there") }
	job := command.Job[Request, Progress]{Arguments: Request{Choice: choose.Choice{Since: time.UnixMilli(0)}}, Report: func(Progress) {}}
	err := command.ErrMoved
	for errors.Is(err, command.ErrMoved) && len(job.Earlier) < 20 {
		var progress Progress
		alive = true
		progress, err = parts.runJob(t.Context(), job)
		job.Earlier = append(job.Earlier, command.Report[Progress]{Value: &progress})
	}
	if len(job.Earlier) != 7 || !strings.Contains(fmt.Sprint(err), "t/0 at offset 10") {
		t.Errorf("after %d apps have died it has replayed %q, and says %v", len(job.Earlier), m.acked, err)
	}
}

func TestTheStoredFormat(t *testing.T) {
	t.Parallel()
	type stored struct {
		Request  Request  `json:"arguments"`
		Progress Progress `json:"report"`
	}
	want := stored{
		Request{Choice: choose.Choice{Since: time.UnixMilli(0).UTC()}, DryRun: true},
		Progress{true, []TopicRest{{"refunds", "id", [][3]int64{{3, 42, 50}}}}, 6, 3, 2, 1, 7, "why", "what"},
	}
	golden, err := os.ReadFile("testdata/replay-v1.json")
	var read stored
	written, _ := json.Marshal(want)
	if err = errors.Join(err, json.Unmarshal(golden, &read)); err != nil || !cmp.Equal(read, want) || !bytes.Equal(written, bytes.TrimSpace(golden)) {
		t.Errorf("wrote %s, and read %+v, %v", written, read, err)
	}
}
