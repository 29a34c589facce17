package connect

/*
#include "rdkafka.h"

// cgo can call no function with variable arguments.
static int produce(rd_kafka_t *client, const char *topic, int32_t partition, char *key, size_t key_length,
		char *value, size_t value_length, int64_t timestamp, rd_kafka_headers_t *headers, uintptr_t id) {
	return rd_kafka_producev(client, RD_KAFKA_VTYPE_TOPIC, topic, RD_KAFKA_VTYPE_PARTITION, partition,
		RD_KAFKA_VTYPE_KEY, key, key_length, RD_KAFKA_VTYPE_VALUE, value, value_length,
		RD_KAFKA_VTYPE_TIMESTAMP, timestamp, RD_KAFKA_VTYPE_HEADERS, headers,
		RD_KAFKA_VTYPE_OPAQUE, (void *)id, RD_KAFKA_VTYPE_MSGFLAGS, RD_KAFKA_MSG_F_COPY, RD_KAFKA_VTYPE_END);
}

static int add_header(rd_kafka_headers_t *headers, const char *name, char *value, size_t length) {
	return rd_kafka_header_add(headers, name, -1, value, length);
}

static uintptr_t id_of(const rd_kafka_message_t *report) { return (uintptr_t)report->opaque; }
*/
import "C"

import (
	"fmt"
	"sync"
	"unsafe"

	"github.com/confluentinc/confluent-kafka-go/v2/kafka"
)

// PlainProducer is a Producer without transactions, for clients that are idle most of the
// time. It goes around the binding, whose producer holds a thread and polls ten
// times a second. It is safe for concurrent use.
type PlainProducer struct {
	*session
	client     *nativeProducer
	stopEvents func()

	mu      sync.Mutex
	waiting map[C.uintptr_t]ReportFunc
	lastID  C.uintptr_t
}

// ReportFunc takes a write's offset or its error. It must not block.
type ReportFunc func(kafka.Offset, error)

// NewPlainProducer makes a producer.
func (f *Factory) NewPlainProducer(p Properties) (*PlainProducer, error) {
	producer := &PlainProducer{waiting: map[C.uintptr_t]ReportFunc{}, stopEvents: func() {}}
	err := f.credentials.open(func(user map[string]string) (_ login, err error) {
		producer.client, err = newNativeProducer(f.producerSettings(p, user))
		return producer.client, err
	})
	if err != nil {
		return nil, fmt.Errorf("make a Kafka producer: %w", err)
	}
	if producer.session, err = f.startSession(producer.client, p); err == nil {
		producer.stopEvents, err = serveQueue(C.rd_kafka_queue_get_main(producer.client.handle), producer.serveEvent)
	}
	if err != nil {
		producer.Close()
		return nil, err
	}
	return producer, nil
}

// Produce copies the message and starts its write. Unless it fails, or the producer
// is closed first, report is called once.
func (p *PlainProducer) Produce(m *kafka.Message, report ReportFunc) error {
	topic := C.CString(*m.TopicPartition.Topic)
	defer C.free(unsafe.Pointer(topic))
	var timestamp int64
	if !m.Timestamp.IsZero() {
		timestamp = m.Timestamp.UnixMilli()
	}
	headers, id := nativeHeaders(m.Headers), p.expect(report)
	code := C.produce(p.client.handle, topic, C.int32_t(m.TopicPartition.Partition), startOf(m.Key), C.size_t(len(m.Key)),
		startOf(m.Value), C.size_t(len(m.Value)), C.int64_t(timestamp), headers, id)
	if code != 0 {
		p.take(id)
		if headers != nil {
			C.rd_kafka_headers_destroy(headers)
		}
	}
	return errorOf(code, nil)
}

// startOf is NULL only for nil, which Kafka tells from empty.
func startOf(data []byte) *C.char { return (*C.char)(unsafe.Pointer(unsafe.SliceData(data))) }

func nativeHeaders(headers []kafka.Header) *C.rd_kafka_headers_t {
	if len(headers) == 0 {
		return nil
	}
	list := C.rd_kafka_headers_new(C.size_t(len(headers)))
	for _, h := range headers {
		name := C.CString(h.Key)
		C.add_header(list, name, startOf(h.Value), C.size_t(len(h.Value)))
		C.free(unsafe.Pointer(name))
	}
	return list
}

func (p *PlainProducer) expect(report ReportFunc) C.uintptr_t {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.lastID++
	p.waiting[p.lastID] = report
	return p.lastID
}

func (p *PlainProducer) take(id C.uintptr_t) ReportFunc {
	p.mu.Lock()
	defer p.mu.Unlock()
	defer delete(p.waiting, id)
	return p.waiting[id]
}

func (p *PlainProducer) serveEvent(event *C.rd_kafka_event_t) {
	switch C.rd_kafka_event_type(event) {
	case C.RD_KAFKA_EVENT_DR:
		for m := C.rd_kafka_event_message_next(event); m != nil; m = C.rd_kafka_event_message_next(event) {
			p.take(C.id_of(m))(kafka.Offset(m.offset), errorOf(m.err, nil))
		}
	case C.RD_KAFKA_EVENT_OAUTHBEARER_TOKEN_REFRESH:
		p.serve(kafka.OAuthBearerTokenRefresh{})
	case C.RD_KAFKA_EVENT_ERROR:
		failure := kafka.NewError(kafka.ErrorCode(C.rd_kafka_event_error(event)), C.GoString(C.rd_kafka_event_error_string(event)), false)
		p.factory.log.Debug("producer event", "event", p.withCause(failure).String())
	}
}

// FatalError returns why the producer can write no more, or nil.
func (p *PlainProducer) FatalError() error {
	var text errorText
	if code := C.rd_kafka_fatal_error(p.client.handle, &text[0], C.size_t(len(text))); code != 0 {
		return kafka.NewError(kafka.ErrorCode(code), C.GoString(&text[0]), true)
	}
	return nil
}

// Close drops what is not yet written. It must not overlap with any other call.
func (p *PlainProducer) Close() {
	p.end(func() {
		p.stopEvents()
		C.rd_kafka_destroy(p.client.handle)
	})
}
