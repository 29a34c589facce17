package fetch_test

import (
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kafkasidecar/kafka-sidecar/internal/record"
)

// librdkafka refills a queue for the messages that have left it, so those are beyond the budget.
func TestLargeRecordsAmongSmallOnesStayInTheQueueUntilRead(t *testing.T) {
	t.Parallel()
	var records []*kgo.Record
	for range 20 {
		records = append(records, kgo.StringRecord("small"), kgo.StringRecord(strings.Repeat("x", 5000)))
	}
	reader, _ := newReader(t, records...)
	queue, err := reader.Start(first, 0, record.NoEpoch)
	must(t, err)
	defer queue.Stop()
	for deadline := time.Now().Add(time.Minute); queue.Queued() < len(records); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("the records never arrived")
		}
	}
	for read := range records {
		if batch := queue.Read(1); len(batch.Records) != 1 || queue.Taken() > 1 {
			t.Fatalf("read %d gave %d records, and took %d more from the queue", read, len(batch.Records), queue.Taken())
		}
	}
}
