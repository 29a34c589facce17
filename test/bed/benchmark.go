package bed

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	pb "github.com/kafkasidecar/kafka-sidecar/api/gen/kafkasidecar/v1"
)

// MemoryFeed makes a topic with copies of a value in each partition.
func MemoryFeed(b *testing.B, partitions, each int, value []byte, codec kgo.CompressionCodec) Feed {
	NeedKafka(b)
	if Race {
		b.Skip("the race detector multiplies memory")
	}
	feed := Shared(b).Feed(partitions)
	producer := feed.Broker.NewClient(kgo.ProducerBatchCompression(codec), kgo.ProducerBatchMaxBytes(1<<20))
	for partition := range partitions {
		records := make([]*kgo.Record, each)
		for i := range records {
			records[i] = &kgo.Record{Topic: feed.Topic, Partition: int32(partition), Value: value}
		}
		Must(b, producer.ProduceSync(Context(b), records...).FirstErr())
	}
	return feed
}

// ReportPeak reports the most memory that was ever resident, C heap included.
func ReportPeak(b *testing.B, sidecar *Sidecar, unit string) {
	b.ReportMetric(float64(kibibytesOf(b, sidecar.PID(), "VmHWM"))/1024, unit)
	b.ReportMetric(0, "ns/op")
}

// ResidentBytes is the memory that the test's own process has resident, on Linux.
func ResidentBytes(t testing.TB) int { t.Helper(); return kibibytesOf(t, os.Getpid(), "VmRSS") << 10 }

func kibibytesOf(t testing.TB, pid int, figure string) (kibibytes int) {
	t.Helper()
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	Must(t, err)
	_, line, _ := strings.Cut(string(status), figure+":")
	_, err = fmt.Sscan(line, &kibibytes)
	Must(t, err)
	return kibibytes
}

// DrainFeed acknowledges records until n have come, keeping none, and returns
// the waits between batches.
func DrainFeed(b *testing.B, sidecar *Sidecar, n int) (gaps []time.Duration) {
	stream, err := sidecar.Consumer.Receive(b.Context(), &pb.ReceiveRequest{})
	Must(b, err)
	stalled := time.AfterFunc(Timeout, func() { sidecar.Conn.Close() })
	defer stalled.Stop()
	var last time.Time
	for n > 0 {
		message, err := stream.Recv()
		Must(b, err)
		if batch := message.GetBatch(); batch != nil {
			if !last.IsZero() {
				gaps = append(gaps, time.Since(last))
			}
			last, n = time.Now(), n-len(batch.GetRecords())
			_, err = sidecar.Consumer.Ack(b.Context(), &pb.AckRequest{AckIds: []string{batch.GetAckId()}})
			Must(b, err)
			stalled.Reset(Timeout)
		}
	}
	return gaps
}
