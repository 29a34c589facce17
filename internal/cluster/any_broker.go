package cluster

/*
#include "rdkafka.h"

// The answer carries the broker that was asked, as its opaque value.
static rd_kafka_AdminOptions_t *options_for(rd_kafka_t *rk, int32_t broker, int timeout_ms) {
	char unused[1];
	rd_kafka_AdminOptions_t *options = rd_kafka_AdminOptions_new(rk, RD_KAFKA_ADMIN_OP_ANY);
	rd_kafka_AdminOptions_set_request_timeout(options, timeout_ms, unused, sizeof unused);
	if (broker >= 0) {
		rd_kafka_AdminOptions_set_broker(options, broker, unused, sizeof unused);
	}
	rd_kafka_AdminOptions_set_opaque(options, (void *)(intptr_t)broker);
	return options;
}

static int32_t broker_of(rd_kafka_event_t *answer) { return (int32_t)(intptr_t)rd_kafka_event_opaque(answer); }
*/
import "C"

import (
	"context"
	"time"

	"github.com/confluentinc/confluent-kafka-go/v2/kafka"
)

const (
	// askNextAfter is how long a broker has to answer before the next is asked too.
	askNextAfter = 400 * time.Millisecond
	// listAfter is how long all known brokers may be silent before others are looked for.
	listAfter = 1500 * time.Millisecond
)

var errNoAnswer = kafka.NewError(kafka.ErrTimedOut, "no broker answered", false)

// sendFunc starts one admin request, whose answer is to arrive in the queue.
type sendFunc func(*C.rd_kafka_t, *C.rd_kafka_AdminOptions_t, *C.rd_kafka_queue_t)

// askAny sends a request that any broker can answer, and passes the first answer
// to read. While none has come it asks one more broker every askNextAfter. Left
// to itself librdkafka picks one broker, and waits for it even if it is frozen.
func (a *Admin) askAny(ctx context.Context, send sendFunc, read func(*C.rd_kafka_event_t)) error {
	rk := (*C.rd_kafka_t)(a.handle)
	queue, err := a.newAnswerQueue()
	if err != nil {
		return err
	}
	defer queue.close()

	deadline := time.Now().Add(requestTimeout)
	asked := map[int32]bool{}
	var askedAt time.Time
	unanswered, listed := 0, false
	var failure error
	for ctx.Err() == nil && time.Now().Before(deadline) {
		broker, found := a.brokers.next(asked)
		switch {
		case found && (unanswered == 0 || time.Since(askedAt) >= askNextAfter):
			options := C.options_for(rk, C.int32_t(broker), C.int(requestTimeout.Milliseconds()))
			send(rk, options, queue.native)
			C.rd_kafka_AdminOptions_destroy(options)
			asked[broker], askedAt = true, time.Now()
			unanswered++
		case unanswered == 0:
			return failure
		case !found && !listed && time.Since(askedAt) >= listAfter:
			listed = true
			a.findBrokers()
			delete(asked, anyBroker)
		}
		answer := queue.await(ctx, askNextAfter)
		if answer == nil {
			continue
		}
		unanswered--
		failure = errorOf(C.rd_kafka_event_error(answer), C.rd_kafka_event_error_string(answer))
		if failure == nil {
			a.brokers.prefer(int32(C.broker_of(answer)))
			read(answer)
		}
		C.rd_kafka_event_destroy(answer)
		if failure == nil {
			return nil
		}
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	return errNoAnswer
}

// findBrokers lists the brokers by a request that goes to one which is connected.
// It also has librdkafka forget a controller that is gone.
func (a *Admin) findBrokers() {
	// An answer that comes later still names the controller. Asking for fewer topics could create them.
	const waitMillis = 500
	metadata, err := a.client.GetMetadata(nil, true, waitMillis)
	if err != nil {
		return
	}
	ids := make([]int32, len(metadata.Brokers))
	for i, broker := range metadata.Brokers {
		ids[i] = broker.ID
	}
	a.brokers.set(ids)
}

// errorOf converts librdkafka's error. It is nil for the code that means no error.
func errorOf(code C.int, text *C.char) error {
	if kafka.ErrorCode(code) == kafka.ErrNoError {
		return nil
	}
	return kafka.NewError(kafka.ErrorCode(code), C.GoString(text), false)
}
