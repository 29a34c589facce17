package cluster

/*
#include "rdkafka.h"

typedef struct rd_kafka_NewTopic_s rd_kafka_NewTopic_t;
typedef struct rd_kafka_topic_result_s rd_kafka_topic_result_t;

rd_kafka_NewTopic_t *rd_kafka_NewTopic_new(const char *name, int partitions, int replicas, char *errstr, size_t errstr_size);
int rd_kafka_NewTopic_set_config(rd_kafka_NewTopic_t *, const char *name, const char *value);
void rd_kafka_NewTopic_destroy(rd_kafka_NewTopic_t *);
int rd_kafka_AdminOptions_set_operation_timeout(rd_kafka_AdminOptions_t *, int timeout_ms, char *errstr, size_t errstr_size);
int rd_kafka_AdminOptions_set_validate_only(rd_kafka_AdminOptions_t *, int validate_only, char *errstr, size_t errstr_size);
void rd_kafka_CreateTopics(rd_kafka_t *, rd_kafka_NewTopic_t **, size_t count, const rd_kafka_AdminOptions_t *, rd_kafka_queue_t *);
const rd_kafka_topic_result_t **rd_kafka_CreateTopics_result_topics(const rd_kafka_event_t *, size_t *count);
int rd_kafka_topic_result_error(const rd_kafka_topic_result_t *);
const char *rd_kafka_topic_result_error_string(const rd_kafka_topic_result_t *);

static void create_topic(rd_kafka_t *rk, rd_kafka_NewTopic_t *topic, _Bool validate_only, int timeout_ms, rd_kafka_queue_t *queue) {
	char unused[1];
	rd_kafka_AdminOptions_t *options = rd_kafka_AdminOptions_new(rk, RD_KAFKA_ADMIN_OP_ANY);
	rd_kafka_AdminOptions_set_request_timeout(options, timeout_ms, unused, sizeof unused);
	rd_kafka_AdminOptions_set_operation_timeout(options, timeout_ms, unused, sizeof unused);
	rd_kafka_AdminOptions_set_validate_only(options, validate_only, unused, sizeof unused);
	rd_kafka_CreateTopics(rk, &topic, 1, options, queue);
	rd_kafka_AdminOptions_destroy(options);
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

// createTopic asks the controller once. The binding's call leaks the topic's name and
// settings, and a topic that the cluster refuses is asked for as long as the sidecar runs.
func (a *Admin) createTopic(ctx context.Context, spec TopicSpec, validateOnly bool) error {
	topic, err := newNativeTopic(spec)
	if err != nil {
		return err
	}
	defer C.rd_kafka_NewTopic_destroy(topic)
	queue, err := a.newAnswerQueue()
	if err != nil {
		return err
	}
	defer queue.close()
	C.create_topic((*C.rd_kafka_t)(a.handle), topic, C._Bool(validateOnly), C.int(requestTimeout.Milliseconds()), queue.native)
	// librdkafka ends a request at its time-out, so the longer wait is only a backstop.
	answer := queue.await(ctx, 2*requestTimeout)
	if answer == nil {
		return cmp.Or[error](ctx.Err(), errNoAnswer)
	}
	defer C.rd_kafka_event_destroy(answer)
	if err := errorOf(C.rd_kafka_event_error(answer), C.rd_kafka_event_error_string(answer)); err != nil {
		return err
	}
	var count C.size_t
	results := C.rd_kafka_CreateTopics_result_topics(answer, &count)
	if count == 0 {
		return errors.New("the broker's answer left it out")
	}
	return errorOf(C.rd_kafka_topic_result_error(*results), C.rd_kafka_topic_result_error_string(*results))
}

func newNativeTopic(spec TopicSpec) (*C.rd_kafka_NewTopic_t, error) {
	const defaultReplicas = -1
	name := C.CString(spec.Name)
	defer C.free(unsafe.Pointer(name))
	var text [512]C.char
	topic := C.rd_kafka_NewTopic_new(name, C.int(max(1, spec.Partitions)), C.int(cmp.Or(spec.Replicas, defaultReplicas)), &text[0], C.size_t(len(text)))
	if topic == nil {
		return nil, kafka.NewError(kafka.ErrInvalidArg, C.GoString(&text[0]), false)
	}
	for setting, value := range spec.Config {
		cSetting, cValue := C.CString(setting), C.CString(value)
		C.rd_kafka_NewTopic_set_config(topic, cSetting, cValue) // It fails only without a name.
		C.free(unsafe.Pointer(cSetting))
		C.free(unsafe.Pointer(cValue))
	}
	return topic, nil
}
