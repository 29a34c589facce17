package fetch_test

import (
	"bytes"
	"math/rand/v2"
	"reflect"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kafkasidecar/kafka-sidecar/internal/fetch"
	"github.com/kafkasidecar/kafka-sidecar/internal/record"
)

func randomHeaders(r *rand.Rand) []kgo.RecordHeader {
	parts := [][]byte{nil, {}, {0}, []byte("a"), []byte("a\x00b"), {0xff}, bytes.Repeat([]byte("x"), 64), bytes.Repeat([]byte("y"), 9000)}
	headers := make([]kgo.RecordHeader, []int{0, 1, 2, 5, 70}[r.IntN(5)])
	for i := range headers {
		headers[i] = kgo.RecordHeader{Key: string(parts[r.IntN(len(parts))]), Value: parts[r.IntN(len(parts))]}
	}
	return headers
}

// A tombstone's headers go through librdkafka's parser, so each record is followed by one
// with the same headers.
func TestHeadersReadInPlaceEqualThoseThatLibrdkafkaParses(t *testing.T) {
	t.Parallel()
	const pairs = 60
	random := rand.New(rand.NewPCG(1, 2))
	var written []*kgo.Record
	for i := range pairs {
		headers := randomHeaders(random)
		written = append(written, &kgo.Record{Value: make([]byte, 1+i*100), Headers: headers}, &kgo.Record{Headers: headers})
	}
	reader, _ := newReader(t, written...)
	queue, err := reader.Start(first, 0, record.NoEpoch)
	must(t, err)
	defer queue.Stop()
	var read []record.Record
	for len(read) < len(written) {
		batch, err := fetch.AwaitBatchFor(t.Context(), queue, 1<<20, time.Minute)
		must(t, err)
		must(t, batch.Err)
		read = append(read, batch.Records...)
	}
	for i := 0; i < len(read); i += 2 {
		if inPlace, parsed := read[i].Headers, read[i+1].Headers; !reflect.DeepEqual(inPlace, parsed) || len(inPlace) != len(written[i].Headers) {
			t.Fatalf("of the %d headers at offset %d, these were read in place:\n%.20q\nand these parsed:\n%.20q", len(written[i].Headers), i, inPlace, parsed)
		}
	}
	if parsed := queue.ParsedByLibrary(); parsed != pairs {
		t.Errorf("librdkafka parsed %d messages, want only the %d tombstones: has its rd_kafka_msg_t changed?", parsed, pairs)
	}
}
