package deadletter

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/kafkasidecar/kafka-sidecar/internal/record"
)

var goldenLabel = Label{
	Partition: record.Partition{Topic: "orders", Number: 3}, Offset: 42, Timestamp: 1767225600000,
	Group: "refunds", ID: "0123456789abcdef-3-42-7", Attempts: 5, Reason: "500: no such account",
}

func golden(t testing.TB) string {
	t.Helper()
	text, err := os.ReadFile("testdata/headers-v1.txt")
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func headersOf(text string) (headers []record.Header) {
	for line := range strings.Lines(text) {
		key, value, _ := strings.Cut(strings.TrimSuffix(line, "\n"), "=")
		headers = append(headers, record.Header{Key: key, Value: []byte(value)})
	}
	return headers
}

func TestVersion1IsWrittenAndRead(t *testing.T) {
	t.Parallel()
	if diff := cmp.Diff(headersOf(golden(t)), goldenLabel.headers()); diff != "" {
		t.Errorf("written (-want +got):\n%s", diff)
	}
	// The record was a dead letter of another group before.
	own := slices.Concat([]record.Header{{Key: "x"}}, Label{Group: "other"}.headers())
	label, original, ok := Parse(record.Record{Offset: 9, Timestamp: 1, Key: []byte{}, Headers: slices.Concat(own, headersOf(golden(t)))})
	want := record.Record{
		Offset: 9, Timestamp: goldenLabel.Timestamp, Key: []byte{}, Headers: own, Origin: &record.Origin{ID: goldenLabel.ID, Offset: 42},
	}
	if diff := cmp.Diff([]any{goldenLabel, want, true}, []any{label, original, ok}); diff != "" {
		t.Errorf("read (-want +got):\n%s", diff)
	}
}

func TestForeignOrDamagedLabelsAreNotTaken(t *testing.T) {
	t.Parallel()
	for from, to := range map[string]string{
		"sidecar-version=1": "other=1", "version=1": "version=2", "topic=orders": "topic=../admin", "partition=3": "partition=-1",
		"offset=42": "offset=x", "id=0123": "id=\r0123", "sidecar-attempts=5\n": "",
	} {
		if _, _, ok := Parse(record.Record{Headers: headersOf(strings.Replace(golden(t), from, to, 1))}); ok {
			t.Errorf("taken with %q in place of %q", to, from)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add(golden(f))
	f.Fuzz(func(t *testing.T, text string) {
		if label, _, ok := Parse(record.Record{Headers: headersOf(text)}); ok {
			if again, _, _ := Parse(record.Record{Headers: label.headers()}); again != label {
				t.Errorf("%+v is read back as %+v", label, again)
			}
		}
	})
}
