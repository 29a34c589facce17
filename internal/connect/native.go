package connect

// #include "reconnect.h"
import "C"

import (
	"fmt"
	"time"
	"unsafe"

	"github.com/confluentinc/confluent-kafka-go/v2/kafka"
)

func limitReconnects(handle unsafe.Pointer) { C.limit_reconnects((*C.rd_kafka_t)(handle)) }

// SetNumber changes a numeric property of the running client. librdkafka does
// not promise that this works; it does for one that is read anew at each use.
func (c *Consumer) SetNumber(name string, value int64) error {
	var text errorText
	if !setProperty(C.rd_kafka_conf((*C.rd_kafka_t)(c.handle)), name, value, &text) {
		return fmt.Errorf("set %s: %s", name, C.GoString(&text[0]))
	}
	return nil
}

func setProperty(conf *C.rd_kafka_conf_t, name string, value any, failure *errorText) bool {
	cName, cValue := C.CString(name), C.CString(fmt.Sprint(value))
	defer C.free(unsafe.Pointer(cName))
	defer C.free(unsafe.Pointer(cValue))
	return C.rd_kafka_conf_set(conf, cName, cValue, &failure[0], C.size_t(len(failure))) == 0
}

// readLog passes on the log lines of a client that was made with log.queue. Call
// stop before closing the client. The binding's own reader wakes ten times a second.
func readLog(handle unsafe.Pointer, each func(kafka.LogEvent)) (stop func(), _ error) {
	client := (*C.rd_kafka_t)(handle)
	name, queue := C.GoString(C.rd_kafka_name(client)), C.rd_kafka_queue_new(client)
	C.rd_kafka_set_log_queue(client, queue)
	return serveQueue(queue, func(event *C.rd_kafka_event_t) {
		var tag, text *C.char
		var level C.int
		C.rd_kafka_event_log(event, &tag, &text, &level)
		each(kafka.LogEvent{Name: name, Tag: C.GoString(tag), Message: C.GoString(text), Level: int(level), Timestamp: time.Now()})
	})
}

// watchConsumer watches the queue that a consumer's Poll reads. Call stop before closing the consumer.
func watchConsumer(handle unsafe.Pointer) (_ *QueueWatch, stop func(), _ error) {
	queue := C.rd_kafka_queue_get_consumer((*C.rd_kafka_t)(handle))
	watch, err := WatchQueue(unsafe.Pointer(queue))
	if err != nil {
		C.rd_kafka_queue_destroy(queue)
		return nil, nil, err
	}
	return watch, func() {
		watch.Close()
		C.rd_kafka_queue_destroy(queue)
	}, nil
}
