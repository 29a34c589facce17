package test

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	pb "github.com/kafkasidecar/kafka-sidecar/api/gen/kafkasidecar/v1"
	"github.com/kafkasidecar/kafka-sidecar/test/bed"
)

// memorySoak is how long a backlog presses on the sidecar.
const memorySoak = time.Minute

// memoryFeed makes a topic with copies of a value in each partition.
func memoryFeed(b *testing.B, partitions, each int, value []byte, codec kgo.CompressionCodec) bed.Feed {
	bed.NeedKafka(b)
	if bed.Race {
		b.Skip("the race detector multiplies memory")
	}
	feed := bed.Shared(b).Feed(partitions)
	producer := feed.Broker.NewClient(kgo.ProducerBatchCompression(codec), kgo.ProducerBatchMaxBytes(1<<20))
	for partition := range partitions {
		records := make([]*kgo.Record, each)
		for i := range records {
			records[i] = &kgo.Record{Topic: feed.Topic, Partition: int32(partition), Value: value}
		}
		bed.Must(b, producer.ProduceSync(bed.Context(b), records...).FirstErr())
	}
	return feed
}

// reportPeak reports the most memory that was ever resident, C heap included.
func reportPeak(b *testing.B, sidecar *bed.Sidecar, unit string) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", sidecar.PID()))
	bed.Must(b, err)
	_, line, _ := strings.Cut(string(status), "VmHWM:")
	var kibibytes float64
	_, err = fmt.Sscan(line, &kibibytes)
	bed.Must(b, err)
	b.ReportMetric(kibibytes/1024, unit)
	b.ReportMetric(0, "ns/op")
}

// drainFeed acknowledges records until n have come, keeping none, and returns
// the waits between batches.
func drainFeed(b *testing.B, sidecar *bed.Sidecar, n int) (gaps []time.Duration) {
	stream, err := sidecar.Consumer.Receive(b.Context(), &pb.ReceiveRequest{})
	bed.Must(b, err)
	stalled := time.AfterFunc(bed.Patience, func() { sidecar.Conn.Close() })
	defer stalled.Stop()
	var last time.Time
	for n > 0 {
		message, err := stream.Recv()
		bed.Must(b, err)
		if batch := message.GetBatch(); batch != nil {
			if !last.IsZero() {
				gaps = append(gaps, time.Since(last))
			}
			last, n = time.Now(), n-len(batch.GetRecords())
			_, err = sidecar.Consumer.Ack(b.Context(), &pb.AckRequest{AckIds: []string{batch.GetAckId()}})
			bed.Must(b, err)
			stalled.Reset(bed.Patience)
		}
	}
	return gaps
}

// BenchmarkMemoryBacklog has an app that acknowledges nothing, and then one
// that takes the whole backlog.
func BenchmarkMemoryBacklog(b *testing.B) {
	for _, c := range []struct{ partitions, size, bytes int }{
		{64, 100_000, 2e9},
		{640, 100_000, 2e9},
		{64, 100, 500e6},
	} {
		b.Run(fmt.Sprintf("partitions=%d/record=%dB/backlog=%dMB", c.partitions, c.size, c.bytes/1e6), func(b *testing.B) {
			each := c.bytes/c.size/c.partitions + 1
			feed := memoryFeed(b, c.partitions, each, incompressible(c.size), kgo.NoCompression())
			sidecar := bed.Run(b, feed.Args("--start", "earliest")...)
			silent := sidecar.Stream(bed.Script{})
			silent.WaitDeliveries(1)
			time.Sleep(memorySoak)
			reportPeak(b, sidecar, "peak-MiB")

			silent.Close()
			began := time.Now()
			drainFeed(b, sidecar, each*c.partitions)
			b.ReportMetric(time.Since(began).Seconds(), "drain-s")
			feed.WaitLagZero()
			reportPeak(b, sidecar, "peak-drained-MiB")
			sidecar.Stop()
			feed.Broker.DeleteTopic(feed.Topic)
		})
	}
}

// BenchmarkMemoryCompression has records that expand up to a thousandfold, and
// an app that acknowledges one a second.
func BenchmarkMemoryCompression(b *testing.B) {
	for _, c := range []struct {
		name  string
		codec kgo.CompressionCodec
	}{{"gzip", kgo.GzipCompression()}, {"lz4", kgo.Lz4Compression()}, {"zstd", kgo.ZstdCompression()}} {
		b.Run(c.name, func(b *testing.B) {
			feed := memoryFeed(b, 30, 100, make([]byte, 1e6), c.codec)
			sidecar := bed.Run(b, feed.Args("--start", "earliest")...)
			app := sidecar.Stream(bed.Script{})
			for i := range int(memorySoak / time.Second) {
				app.Ack(app.WaitDeliveries(i + 1)[i].AckID)
				time.Sleep(time.Second)
			}
			reportPeak(b, sidecar, "peak-MiB")
		})
	}
}

// BenchmarkMemorySmallest looks for pauses in delivery with the least memory allowed.
func BenchmarkMemorySmallest(b *testing.B) {
	for _, partitions := range []int{1, 20} {
		b.Run(fmt.Sprint("partitions=", partitions), func(b *testing.B) {
			const records = 100_000
			feed := memoryFeed(b, partitions, records/partitions, incompressible(1000), kgo.NoCompression())
			sidecar := bed.Run(b, feed.Args("--start", "earliest", "--memory", "4MiB")...)

			var total, longest time.Duration
			var long float64
			for _, gap := range drainFeed(b, sidecar, records) {
				total, longest = total+gap, max(longest, gap)
				if gap > 400*time.Millisecond {
					long++
				}
			}
			b.ReportMetric(records/total.Seconds(), "records/s")
			b.ReportMetric(float64(longest.Milliseconds()), "longest-gap-ms")
			b.ReportMetric(long, "gaps-over-400ms")
			reportPeak(b, sidecar, "peak-MiB")
		})
	}
}
