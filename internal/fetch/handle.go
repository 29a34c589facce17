package fetch

// #include "rdkafka.h"
import "C"

import "github.com/kafkasidecar/kafka-sidecar/internal/connect"

// nativeClient is the librdkafka handle behind a consumer of the binding.
type nativeClient struct{ handle *C.rd_kafka_t }

func nativeOf(c *connect.Consumer) (nativeClient, error) {
	handle, err := c.Handle()
	return nativeClient{(*C.rd_kafka_t)(handle)}, err
}

// memberEpoch is positive while a member under the consumer protocol is in its group.
func (c nativeClient) memberEpoch() int32 {
	metadata := C.rd_kafka_consumer_group_metadata(c.handle)
	if metadata == nil {
		return 0
	}
	defer C.rd_kafka_consumer_group_metadata_destroy(metadata)
	return int32(C.rd_kafka_consumer_group_metadata_generation_id(metadata))
}

// memberID is empty while the group has given none.
func (c nativeClient) memberID() string {
	metadata := C.rd_kafka_consumer_group_metadata(c.handle)
	if metadata == nil {
		return ""
	}
	defer C.rd_kafka_consumer_group_metadata_destroy(metadata)
	return C.GoString(C.rd_kafka_consumer_group_metadata_member_id(metadata))
}
