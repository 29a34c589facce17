package peek

import (
	"os"
	"strings"
	"testing"

	"github.com/kafkasidecar/kafka-sidecar/internal/record"
)

func TestLinesKeepTheirFormat(t *testing.T) {
	var got strings.Builder
	for i, r := range []record.Record{
		{
			Timestamp: 1772366400000, Key: []byte("ann"), Value: []byte(`{"total":12.30}`), Prepared: &record.Prepared{Route: 2},
			Headers: []record.Header{{Key: "type", Value: []byte("refund")}, {Key: "none"}, {Key: "\xff", Value: []byte{0xfe}}},
		},
		{Timestamp: -1, Key: []byte("\x00\x00\x00\x00\x01\x02k"), Value: []byte("\x00\x00\x00\x00\x02\x0e"), Prepared: &record.Prepared{
			Key: []byte(`"k"`), KeySchema: &record.Schema{ID: 1, Type: "AVRO"},
			Value: []byte(`{"order":7}`), ValueSchema: &record.Schema{ID: 2, GUID: "a-guid", Type: "AVRO", Name: "shop.Order"},
		}},
		{Timestamp: -1, Key: []byte{0xff}, Value: []byte("not JSON"), Prepared: &record.Prepared{Readiness: record.AwaitsSchema, Error: "why"}},
		{Timestamp: -1, Prepared: &record.Prepared{Readiness: record.Excluded}},
	} {
		r.Offset = int64(i)
		if err := writeLine(&got, shown{partition: record.Partition{Topic: "refunds", Number: 3}, id: "an-id", record: &r}); err != nil {
			t.Fatal(err)
		}
	}
	if want, err := os.ReadFile("testdata/lines-v1.jsonl"); err != nil || got.String() != string(want) {
		t.Errorf("a stored format changed (%v):\n%s", err, got.String())
	}
}
