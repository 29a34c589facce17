package cluster

// #include "offsets.h"
import "C"

import (
	"cmp"
	"context"
	"time"
	"unsafe"

	"github.com/confluentinc/confluent-kafka-go/v2/kafka"

	"github.com/kafkasidecar/kafka-sidecar/internal/record"
)

// requestOffsets asks the partitions' leaders once, and leaves out those that
// were not answered. The binding's ListOffsets must not be used: see offsets.h.
func (a *Admin) requestOffsets(
	ctx context.Context, specs map[record.Partition]kafka.OffsetSpec, level kafka.IsolationLevel, timeout time.Duration,
) (map[record.Partition]listed, error) {
	partitions := C.rd_kafka_topic_partition_list_new(C.int(len(specs)))
	defer C.rd_kafka_topic_partition_list_destroy(partitions)
	for p, spec := range specs {
		topic := C.CString(p.Topic)
		C.rd_kafka_topic_partition_list_add(partitions, topic, C.int32_t(p.Number)).offset = C.int64_t(spec)
		C.free(unsafe.Pointer(topic))
	}
	rk := (*C.rd_kafka_t)(a.handle)
	queue, err := a.newAnswerQueue()
	if err != nil {
		return nil, err
	}
	defer queue.close()
	C.start_list_offsets(rk, partitions, C.int(level), C.int(timeout.Milliseconds()), queue.native)

	// librdkafka ends the request at its time-out, so the longer wait is only a backstop.
	answer := queue.await(ctx, timeout+requestTimeout)
	if answer == nil {
		return nil, cmp.Or[error](ctx.Err(), errNoAnswer)
	}
	defer C.rd_kafka_event_destroy(answer)
	if err := errorOf(C.rd_kafka_event_error(answer), C.rd_kafka_event_error_string(answer)); err != nil {
		return nil, err
	}
	return offsetsOf(answer), nil
}

func offsetsOf(answer *C.rd_kafka_event_t) map[record.Partition]listed {
	var count C.size_t
	infos := C.rd_kafka_ListOffsets_result_infos(C.rd_kafka_event_ListOffsets_result(answer), &count)
	offsets := make(map[record.Partition]listed, count)
	for _, info := range unsafe.Slice(infos, count) {
		found := C.rd_kafka_ListOffsetsResultInfo_topic_partition(info)
		p := record.Partition{Topic: C.GoString(found.topic), Number: int32(found.partition)}
		switch code := kafka.ErrorCode(found.err); {
		case code == kafka.ErrUnsupportedForMessageFormat:
			offsets[p] = listed{offset: record.NoTimestamps, epoch: record.NoEpoch}
		// A leader that did not answer leaves no error, only an invalid offset.
		case code == kafka.ErrNoError && int64(found.offset) >= record.NoOffset:
			offsets[p] = listed{offset: int64(found.offset), epoch: int32(C.rd_kafka_topic_partition_get_leader_epoch(found))}
		}
	}
	return offsets
}
