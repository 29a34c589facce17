package cluster

// #include "offsets.h"
import "C"

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"
	"unsafe"

	"github.com/confluentinc/confluent-kafka-go/v2/kafka"

	"github.com/kafkasidecar/kafka-sidecar/internal/record"
)

// partitionsInRequest is small, since the time that librdkafka takes to put an answer
// together grows with the square of its partitions.
const partitionsInRequest = 100

// requestOffsets asks the partitions' leaders once, and leaves out those that
// were not answered. The binding's ListOffsets must not be used: see offsets.h.
func (a *Admin) requestOffsets(
	ctx context.Context, specs map[record.Partition]kafka.OffsetSpec, level kafka.IsolationLevel, timeout time.Duration,
) (map[record.Partition]listed, error) {
	queue, err := a.newAnswerQueue()
	if err != nil {
		return nil, err
	}
	defer queue.close()
	requests := 0
	for some := range slices.Chunk(slices.Collect(maps.Keys(specs)), partitionsInRequest) {
		partitions := newPartitionList(some, specs)
		C.start_list_offsets((*C.rd_kafka_t)(a.handle), partitions, C.int(level), C.int(timeout.Milliseconds()), queue.native)
		C.rd_kafka_topic_partition_list_destroy(partitions)
		requests++
	}

	offsets := make(map[record.Partition]listed, len(specs))
	for range requests {
		// librdkafka ends a request at its time-out, so the longer wait is only a backstop.
		answer := queue.await(ctx, timeout+requestTimeout)
		if answer == nil {
			return nil, cmp.Or[error](ctx.Err(), errNoAnswer)
		}
		err = cmp.Or(err, addOffsets(offsets, answer))
		C.rd_kafka_event_destroy(answer)
	}
	if len(offsets) == 0 {
		return nil, err
	}
	return offsets, nil
}

func newPartitionList(partitions []record.Partition, specs map[record.Partition]kafka.OffsetSpec) *C.rd_kafka_topic_partition_list_t {
	list := C.rd_kafka_topic_partition_list_new(C.int(len(partitions)))
	for _, p := range partitions {
		topic := C.CString(p.Topic)
		C.rd_kafka_topic_partition_list_add(list, topic, C.int32_t(p.Number)).offset = C.int64_t(specs[p])
		C.free(unsafe.Pointer(topic))
	}
	return list
}

func addOffsets(offsets map[record.Partition]listed, answer *C.rd_kafka_event_t) error {
	if err := errorOf(C.rd_kafka_event_error(answer), C.rd_kafka_event_error_string(answer)); err != nil {
		return err
	}
	var count C.size_t
	infos := C.rd_kafka_ListOffsets_result_infos(C.rd_kafka_event_ListOffsets_result(answer), &count)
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
	return nil
}
