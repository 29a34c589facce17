package record_test

import (
	"math"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/kafkasidecar/kafka-sidecar/internal/record"
)

// Apps store ids, so these must never change. The prefix is that of
// printf 'orders\0TOPIC_ID' | sha256sum.
func TestIDsAreStable(t *testing.T) {
	t.Parallel()
	orders := record.Partition{Topic: "orders", Number: 3}
	for want, got := range map[string]string{
		"628c08b54edeb9ef-3-42-7": record.NewIDs(orders, "first").Of(&record.Record{Offset: 42, Epoch: 7}),
		"628c08b54edeb9ef-3-42":   record.NewIDs(orders, "first").Of(&record.Record{Offset: 42, Epoch: record.NoEpoch}),
		"8374c23968932404-3-42-7": record.NewIDs(orders, "second").Of(&record.Record{Offset: 42, Epoch: 7}),
		"as-it-was":               record.NewIDs(orders, "first").Of(&record.Record{Offset: 1, Origin: &record.Origin{ID: "as-it-was"}}),
	} {
		if got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
	longest := record.NewIDs(record.Partition{Number: math.MaxInt32}, "").Of(&record.Record{Offset: math.MaxInt64, Epoch: math.MaxInt32})
	if len(longest) > 64 {
		t.Errorf("%s is longer than the 64 characters that the API promises", longest)
	}
}

func TestWithJoinsRangesAndMovesTheOffset(t *testing.T) {
	t.Parallel()
	got := record.ProgressAt(5).With(record.Range{From: 7, To: 9}).With(record.Range{From: 12, To: 13}).With(record.Range{From: 5, To: 7})
	want := record.ProgressAt(9)
	want.Done = []record.Range{{From: 12, To: 13}}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}
