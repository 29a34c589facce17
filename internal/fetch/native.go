package fetch

/*
#include <stdlib.h>
#include "batch.h"
*/
import "C"

import (
	"fmt"
	"sync"
	"unsafe"

	"github.com/confluentinc/confluent-kafka-go/v2/kafka"

	"github.com/kafkasidecar/kafka-sidecar/internal/record"
)

// What a record and a header cost in Go's heap beside their bytes, the ledger's
// entry and the delivery's bookkeeping included.
const (
	recordOverhead = 216
	headerOverhead = int64(unsafe.Sizeof(record.Header{}))
)

// nativeQueue is one partition's own queue. It is in C's memory, which closeQueue frees.
type nativeQueue struct{ c *C.partition_queue }

// openQueue gives the partition a queue of its own. It must come before the partition is
// assigned, or librdkafka forwards its records to the main queue. The id is written to the
// file descriptor whenever the queue stops being empty.
func (c nativeClient) openQueue(p record.Partition, fd uintptr, id []byte) (nativeQueue, error) {
	topic := C.CString(p.Topic)
	defer C.free(unsafe.Pointer(topic))
	handle := C.rd_kafka_queue_get_partition(c.handle, topic, C.int32_t(p.Number))
	if handle == nil {
		return nativeQueue{}, fmt.Errorf("librdkafka has no queue for %v", p)
	}
	C.rd_kafka_queue_forward(handle, nil)
	C.rd_kafka_queue_io_event_enable(handle, C.int(fd), unsafe.Pointer(&id[0]), C.size_t(len(id)))
	queue := (*C.partition_queue)(C.calloc(1, C.sizeof_partition_queue))
	queue.handle = handle
	return nativeQueue{queue}, nil
}

// closeQueue follows the unassign. A response that was under way still lands in
// the queue, so it is forwarded to the main one, where Poll frees it.
func (c nativeClient) closeQueue(q nativeQueue) {
	C.rd_kafka_queue_io_event_enable(q.c.handle, -1, nil, 0)
	C.queue_discard(q.c)
	main := C.rd_kafka_queue_get_consumer(c.handle)
	C.rd_kafka_queue_forward(q.c.handle, main)
	C.rd_kafka_queue_destroy(main)
	C.rd_kafka_queue_destroy(q.c.handle)
	C.free(unsafe.Pointer(q.c))
}

// length counts the messages that librdkafka holds. It may be called beside read.
func (q nativeQueue) length() int64 { return int64(C.rd_kafka_queue_length(q.c.handle)) }

var scratch = sync.Pool{New: func() any { return new(C.batch) }}

// read takes what the queue holds, up to about room bytes, without waiting.
func (q nativeQueue) read(room int64) Batch {
	b, _ := scratch.Get().(*C.batch)
	defer scratch.Put(b)
	C.batch_pop(b, q.c, C.int64_t(room), recordOverhead, C.int64_t(headerOverhead))
	batch := Batch{Emptied: b.emptied != 0}
	if b.count > 0 {
		batch.Block = copyRecords(b)
		batch.Records = batch.Block.Records
		batch.Cost = int64(b.bytes) + int64(b.count)*recordOverhead + int64(b.headers)*headerOverhead + batch.Block.Unused()
	}
	switch code := kafka.ErrorCode(b.err); code {
	case kafka.ErrNoError:
	case kafka.ErrMsgSizeTooLarge:
		// A broker always sends one whole batch. librdkafka says this of one that
		// compaction has emptied, and goes on behind it.
	case kafka.ErrPartitionEOF:
		batch.AtEnd, batch.End = true, int64(b.err_offset)
	default:
		batch.Err = kafka.NewError(code, C.GoString(&b.err_text[0]), false)
		batch.ErrOffset = int64(b.err_offset)
	}
	return batch
}

// copyRecords moves the popped records from librdkafka's memory into a block.
func copyRecords(b *C.batch) *record.Block {
	// One more byte and length than needed, so that each has a first element to point at.
	block := record.NewBlock(int(b.count), int(b.headers), int(b.bytes)+1)
	records, headers, data := block.Records, block.Headers, block.Bytes
	lengths := make([]C.batch_header, b.headers+1)
	C.batch_copy(b, (*C.char)(unsafe.Pointer(&data[0])), &lengths[0])

	cut := func(length C.int32_t) []byte {
		if length == C.NULL_LENGTH {
			return nil
		}
		part := data[:length:length]
		data = data[length:]
		return part
	}
	for i := range records {
		from, r := &b.records[i], &records[i]
		r.Offset, r.Timestamp, r.Epoch = int64(from.offset), int64(from.timestamp), int32(from.epoch)
		r.Key = cut(from.key_len)
		r.Value = cut(from.value_len)
		if from.headers == 0 {
			continue
		}
		r.Headers = headers[:from.headers:from.headers]
		for j := range r.Headers {
			key := cut(lengths[j].key_len)
			r.Headers[j] = record.Header{Key: unsafe.String(unsafe.SliceData(key), len(key)), Value: cut(lengths[j].value_len)}
		}
		headers, lengths = headers[from.headers:], lengths[from.headers:]
	}
	return block
}
