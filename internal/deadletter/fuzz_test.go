package deadletter

import (
	"math"
	"reflect"
	"slices"
	"testing"

	"github.com/kafkasidecar/kafka-sidecar/internal/record"
)

// A record's own headers cannot pose as the label, nor be lost to it.
func FuzzLabelRoundTrip(f *testing.F) {
	f.Add("h", []byte("v"), "payouts", "500: no", int64(42), int64(-1))
	f.Add(headerVersion, []byte(version), "", "\xff\n", int64(math.MaxInt64), int64(0))
	f.Add(headerOffset, []byte("7"), "g", "", int64(0), int64(1))
	f.Fuzz(func(t *testing.T, name string, value []byte, group, reason string, offset, millis int64) {
		own := []record.Header{{Key: name, Value: value}, {Key: name}}
		want := Label{
			Partition: record.Partition{Topic: "orders", Number: 3}, Offset: offset & math.MaxInt64, Timestamp: millis,
			Group: group, ID: "a-3-42", Attempts: 5, Reason: reason,
		}
		got, original, ok := Parse(record.Record{Headers: slices.Concat(own, want.headers())})
		if !ok || got != want || !reflect.DeepEqual(original.Headers, own) || original.Timestamp != millis || original.SourceOffset() != want.Offset {
			t.Fatalf("%+v is read as %+v with %+v", want, got, original)
		}
	})
}
