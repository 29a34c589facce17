package connect

// #include "rdkafka.h"
import "C"

import (
	"context"
	"fmt"
	"time"
	"unsafe"

	"github.com/confluentinc/confluent-kafka-go/v2/kafka"
)

// PartitionQueue is one partition that is read apart from the consumer's others, so that
// its errors reach only its own reader. It is for few records: a message has no more
// than its offset, key and value. One goroutine uses it.
type PartitionQueue struct {
	consumer *Consumer
	place    []kafka.TopicPartition
	queue    *C.rd_kafka_queue_t
	watch    *QueueWatch
}

// AssignApart starts to read a partition. It must not overlap with another call that
// changes the consumer's assignment, of which the queue's Close is one.
func (c *Consumer) AssignApart(at kafka.TopicPartition) (*PartitionQueue, error) {
	topic := C.CString(*at.Topic)
	defer C.free(unsafe.Pointer(topic))
	q := &PartitionQueue{consumer: c, place: []kafka.TopicPartition{at}}
	if q.queue = C.rd_kafka_queue_get_partition((*C.rd_kafka_t)(c.handle), topic, C.int32_t(at.Partition)); q.queue == nil {
		return nil, fmt.Errorf("librdkafka has no queue for %v", at)
	}
	C.rd_kafka_queue_forward(q.queue, nil)
	var err error
	if q.watch, err = WatchQueue(unsafe.Pointer(q.queue)); err != nil {
		C.rd_kafka_queue_destroy(q.queue)
		return nil, err
	}
	if err := c.IncrementalAssign(q.place); err != nil {
		q.release()
		return nil, err
	}
	return q, nil
}

// Next waits for a message, the partition's end or an error. It returns nil when the context ends.
func (q *PartitionQueue) Next(ctx context.Context) kafka.Event {
	for ctx.Err() == nil {
		if message := C.rd_kafka_consume_queue(q.queue, 0); message != nil {
			defer C.rd_kafka_message_destroy(message)
			return q.eventOf(message)
		}
		stop := context.AfterFunc(ctx, q.watch.Interrupt)
		q.watch.Wait(time.Time{})
		stop()
	}
	return nil
}

func (q *PartitionQueue) eventOf(m *C.rd_kafka_message_t) kafka.Event {
	at := q.place[0]
	at.Offset = kafka.Offset(m.offset)
	switch code := kafka.ErrorCode(m.err); code {
	case kafka.ErrNoError:
		return &kafka.Message{TopicPartition: at, Key: copyOf(m.key, m.key_len), Value: copyOf(m.payload, m.len)}
	case kafka.ErrPartitionEOF:
		return kafka.PartitionEOF(at)
	default:
		return kafka.NewError(code, C.GoString(C.rd_kafka_message_errstr(m)), false)
	}
}

func copyOf(data unsafe.Pointer, length C.size_t) []byte {
	if data == nil {
		return nil
	}
	return C.GoBytes(data, C.int(length))
}

// Close ends the reading. It must come before the consumer's Close.
func (q *PartitionQueue) Close() {
	_ = q.consumer.IncrementalUnassign(q.place) // It fails only on a client that can fetch no more.
	// Resume does nothing but wait in line behind the stop. librdkafka before
	// 2.16 crashes when a partition is removed again before its fetcher has stopped.
	_ = q.consumer.Resume(q.place)
	q.release()
}

// release leaves what the queue holds, or still gets, for the consumer's Poll to free.
func (q *PartitionQueue) release() {
	q.watch.Close()
	C.rd_kafka_queue_forward(q.queue, q.consumer.events.queue)
	C.rd_kafka_queue_destroy(q.queue)
}
