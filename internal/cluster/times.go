package cluster

import (
	"context"
	"fmt"
	"maps"
	"time"

	"github.com/confluentinc/confluent-kafka-go/v2/kafka"

	"github.com/kafkasidecar/kafka-sidecar/internal/connect"
	"github.com/kafkasidecar/kafka-sidecar/internal/record"
)

// NoRecord is the answer of TimesAt when nothing can be read from the offset on.
const NoRecord int64 = -1

// TimesAt reads the timestamp, in Unix milliseconds, of each partition's first
// record at or after an offset. It leaves out those that could not be read and
// those whose record has no timestamp. It neither joins the group nor commits.
func TimesAt(ctx context.Context, f *connect.Factory, group string, offsets map[record.Partition]int64) (map[record.Partition]int64, error) {
	times := map[record.Partition]int64{}
	if len(offsets) == 0 {
		return times, nil
	}
	consumer, err := f.NewConsumer(group, connect.Properties{Fixed: kafka.ConfigMap{
		"enable.partition.eof": true, "fetch.min.bytes": 1, "fetch.wait.max.ms": 50, "fetch.queue.backoff.ms": 10, "queued.min.messages": 1,
		// These bound each fetch, since a command may share the sidecar's memory limit.
		"queued.max.messages.kbytes": 2048, "max.partition.fetch.bytes": 64 << 10,
	}})
	if err != nil {
		return nil, err
	}
	defer consumer.Close()
	var assignment []kafka.TopicPartition
	for p, offset := range offsets {
		assignment = append(assignment, kafka.TopicPartition{Topic: &p.Topic, Partition: p.Number, Offset: kafka.Offset(offset)})
	}
	if err := consumer.Assign(assignment); err != nil {
		return nil, fmt.Errorf("read timestamps: %w", err)
	}
	open := maps.Clone(offsets)
	for last := time.Now(); len(open) > 0 && ctx.Err() == nil && time.Since(last) < 2*requestTimeout; {
		tp, millis, ok := firstTime(consumer.Poll(100 * time.Millisecond))
		if !ok {
			continue
		}
		if _, wanted := open[partitionOf(tp)]; wanted {
			if millis != 0 {
				times[partitionOf(tp)] = millis
			}
			delete(open, partitionOf(tp))
			last = time.Now()
			// Failing to pause only costs time.
			_ = consumer.Pause([]kafka.TopicPartition{tp})
		}
	}
	return times, ctx.Err()
}

// firstTime gives 0 for a record without a timestamp.
func firstTime(event kafka.Event) (tp kafka.TopicPartition, millis int64, ok bool) {
	switch event := event.(type) {
	case *kafka.Message:
		return event.TopicPartition, max(event.Timestamp.UnixMilli(), 0), event.TopicPartition.Error == nil
	case kafka.PartitionEOF:
		return kafka.TopicPartition(event), NoRecord, true
	default:
		return tp, 0, false
	}
}
