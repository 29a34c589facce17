package dev

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	pb "github.com/kafkasidecar/kafka-sidecar/api/gen/kafkasidecar/v1"
	"github.com/kafkasidecar/kafka-sidecar/internal/peek"
	"github.com/kafkasidecar/kafka-sidecar/internal/record"
)

func TestReportKeepsItsFormat(t *testing.T) {
	counts := Counts{Records: 15, Acked: 5, Filtered: 4, DeadLettered: 1, Parked: 2, Left: 3}
	output := record.Record{Timestamp: -1, Value: []byte(`{"to":"<ann>"}`), Prepared: &record.Prepared{}}
	s := session{Options: Options{ReportFile: filepath.Join(t.TempDir(), "report.json")}}
	err := s.writeReport(&Report{
		Error: "why", Counts: counts, Published: []peek.Line{peek.NewLine(record.Partition{Topic: "invoices"}, "id", &output)},
		Subscriptions: []SubscriptionReport{{Name: "default", Counts: counts, Problems: []string{"no schema"}, Failures: []Failure{
			{deadLettered, "orders", 0, 7, 5, "HTTP 422"}, {parked, "orders", 1, 8, 5, "HTTP 500"}, {failing, "orders", 2, 9, 1, ""},
		}}},
	})
	got, readErr := os.ReadFile(s.ReportFile)
	want, goldenErr := os.ReadFile("testdata/report-v1.json")
	if err := errors.Join(err, readErr, goldenErr); err != nil || string(got) != string(want) {
		t.Errorf("a stored format changed (%v):\n%s", err, got)
	}
}

func TestRunPassesOnlyIfEveryRecordGotThrough(t *testing.T) {
	crash := errors.New("crash")
	for _, c := range []struct {
		counts Counts
		ending error
		want   string
	}{
		{Counts{Records: 3, Acked: 2, Filtered: 1}, nil, ""},
		{Counts{Records: 1, Acked: 1}, errAppLeft, ""},
		{Counts{Records: 1, Acked: 1}, crash, "crash"},
		{Counts{}, nil, "there were no records"},
		{Counts{Records: 2, Acked: 1, DeadLettered: 1}, nil, "1 of 2 records did not get through"},
		{Counts{Records: 2, Acked: 1, Parked: 1}, nil, "1 of 2 records did not get through"},
		{Counts{Records: 1, Acked: 1, DeadLettered: 1}, nil, "1 of 1 record did not get through"},
		{Counts{Records: 2, Left: 2}, errAppLeft, errAppLeft.Error() + ", and 2 of 2 records did not get through"},
	} {
		var got string
		if err := (&Report{Counts: c.counts}).judge(c.ending); err != nil {
			got = err.Error()
		}
		if got != c.want {
			t.Errorf("%+v and %v give %q, want %q", c.counts, c.ending, got, c.want)
		}
	}
}

func TestEachReasonForRecordsThatAreLeftIsGivenOnce(t *testing.T) {
	var report SubscriptionReport
	report.explain(&pb.SubscriptionStatus{
		Reason: "the app is unavailable: no schema", Problems: []string{"no schema"},
		Partitions: []*pb.PartitionStatus{
			{Reason: "the app is unavailable: no schema; offset 0 holds the commit"},
			{Topic: "orders", Partition: 1, InFlight: 1},
			{},
		},
	})
	if want := []string{"the app is unavailable: no schema", "the app has not answered for orders/1 offset 0"}; !slices.Equal(report.Problems, want) {
		t.Errorf("got %q, want %q", report.Problems, want)
	}
}

func TestSummaryIsShortAndSafeForATerminal(t *testing.T) {
	failures := make([]Failure, 25)
	for i := range failures {
		failures[i].Reason = "\x1b[2J\n" + strings.Repeat("x", 10_000)
	}
	var out strings.Builder
	(&Report{Subscriptions: []SubscriptionReport{{Failures: failures}}}).print(&out)
	if text := out.String(); strings.Contains(text, "\x1b") || len(text) > 6000 || !strings.Contains(text, "and 15 more") {
		t.Errorf("got %q", text)
	}
}
