package dev

import (
	"errors"
	"slices"
	"strings"
	"testing"

	pb "github.com/kafkasidecar/kafka-sidecar/api/gen/kafkasidecar/v1"
)

func TestRunPassesOnlyIfEveryRecordGotThrough(t *testing.T) {
	crash := errors.New("crash")
	for _, c := range []struct {
		counts Counts
		ending error
		want   string
	}{
		{Counts{Records: 3, Acknowledged: 2, Filtered: 1}, nil, ""},
		{Counts{Records: 1, Acknowledged: 1}, errAppLeft, ""},
		{Counts{Records: 1, Acknowledged: 1}, crash, "crash"},
		{Counts{}, nil, "there were no records"},
		{Counts{Records: 2, Acknowledged: 1, DeadLettered: 1}, nil, "1 of 2 records did not get through"},
		{Counts{Records: 2, Acknowledged: 1, Parked: 1}, nil, "1 of 2 records did not get through"},
		{Counts{Records: 1, Acknowledged: 1, DeadLettered: 1}, nil, "1 of 1 record did not get through"},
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
