package cluster

/*
#include "rdkafka.h"

typedef struct rd_kafka_ConfigResource_s rd_kafka_ConfigResource_t;
typedef struct rd_kafka_ConfigEntry_s rd_kafka_ConfigEntry_t;

rd_kafka_ConfigResource_t *rd_kafka_ConfigResource_new(int type, const char *name);
void rd_kafka_ConfigResource_destroy(rd_kafka_ConfigResource_t *);
int rd_kafka_ConfigResource_error(const rd_kafka_ConfigResource_t *);
const char *rd_kafka_ConfigResource_error_string(const rd_kafka_ConfigResource_t *);
const rd_kafka_ConfigEntry_t **rd_kafka_ConfigResource_configs(const rd_kafka_ConfigResource_t *, size_t *count);
const char *rd_kafka_ConfigEntry_name(const rd_kafka_ConfigEntry_t *);
const char *rd_kafka_ConfigEntry_value(const rd_kafka_ConfigEntry_t *);
void rd_kafka_DescribeConfigs(rd_kafka_t *, rd_kafka_ConfigResource_t **, size_t count, const rd_kafka_AdminOptions_t *, rd_kafka_queue_t *);
const rd_kafka_ConfigResource_t **rd_kafka_DescribeConfigs_result_resources(const rd_kafka_event_t *, size_t *count);

static void describe_configs(rd_kafka_t *rk, int type, const char *name, int32_t broker, int timeout_ms, rd_kafka_queue_t *queue) {
	char unused[1];
	rd_kafka_ConfigResource_t *resource = rd_kafka_ConfigResource_new(type, name);
	rd_kafka_AdminOptions_t *options = rd_kafka_AdminOptions_new(rk, RD_KAFKA_ADMIN_OP_ANY);
	rd_kafka_AdminOptions_set_broker(options, broker, unused, sizeof unused);
	rd_kafka_AdminOptions_set_request_timeout(options, timeout_ms, unused, sizeof unused);
	rd_kafka_DescribeConfigs(rk, &resource, 1, options, queue);
	rd_kafka_AdminOptions_destroy(options);
	rd_kafka_ConfigResource_destroy(resource);
}
*/
import "C"

import (
	"cmp"
	"context"
	"errors"
	"unsafe"

	"github.com/confluentinc/confluent-kafka-go/v2/kafka"
)

// describeConfigs asks one broker for a resource's settings. The binding's call
// can ask only the controller, and leaks the resource's name.
func (a *Admin) describeConfigs(ctx context.Context, kind kafka.ResourceType, name string, broker int32) (map[string]string, error) {
	rk := (*C.rd_kafka_t)(a.handle)
	queue, err := a.newAnswerQueue()
	if err != nil {
		return nil, err
	}
	defer queue.close()
	cName := C.CString(name)
	defer C.free(unsafe.Pointer(cName))
	C.describe_configs(rk, C.int(kind), cName, C.int32_t(broker), C.int(requestTimeout.Milliseconds()), queue.native)
	event := queue.await(ctx, requestTimeout)
	if event == nil {
		return nil, cmp.Or(ctx.Err(), error(kafka.NewError(kafka.ErrTimedOut, "no answer to DescribeConfigs", false)))
	}
	defer C.rd_kafka_event_destroy(event)
	return configsIn(event)
}

func configsIn(event *C.rd_kafka_event_t) (map[string]string, error) {
	if err := errorOf(C.rd_kafka_event_error(event), C.rd_kafka_event_error_string(event)); err != nil {
		return nil, err
	}
	var count C.size_t
	resources := C.rd_kafka_DescribeConfigs_result_resources(event, &count)
	if count == 0 {
		return nil, errors.New("the broker's answer left it out")
	}
	if err := errorOf(C.rd_kafka_ConfigResource_error(*resources), C.rd_kafka_ConfigResource_error_string(*resources)); err != nil {
		return nil, err
	}
	entries := C.rd_kafka_ConfigResource_configs(*resources, &count)
	settings := make(map[string]string, count)
	for _, entry := range unsafe.Slice(entries, count) {
		settings[C.GoString(C.rd_kafka_ConfigEntry_name(entry))] = C.GoString(C.rd_kafka_ConfigEntry_value(entry))
	}
	return settings, nil
}
