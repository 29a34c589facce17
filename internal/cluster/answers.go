package cluster

// #include "rdkafka.h"
import "C"

import (
	"context"
	"time"
	"unsafe"

	"github.com/kafkasidecar/kafka-sidecar/internal/connect"
)

// answerQueue is where the answers to one question's requests arrive.
type answerQueue struct {
	native *C.rd_kafka_queue_t
	watch  *connect.QueueWatch
}

func (a *Admin) newAnswerQueue() (answerQueue, error) {
	queue := C.rd_kafka_queue_new((*C.rd_kafka_t)(a.handle))
	watch, err := connect.WatchQueue(unsafe.Pointer(queue))
	if err != nil {
		C.rd_kafka_queue_destroy(queue)
	}
	return answerQueue{queue, watch}, err
}

// await returns the next answer. It returns nil at the time-out, or when the context ends.
func (q answerQueue) await(ctx context.Context, timeout time.Duration) *C.rd_kafka_event_t {
	defer context.AfterFunc(ctx, q.watch.Interrupt)()
	for deadline := time.Now().Add(timeout); ; {
		q.watch.Wait(deadline)
		if answer := C.rd_kafka_queue_poll(q.native, 0); answer != nil || ctx.Err() != nil || !time.Now().Before(deadline) {
			return answer
		}
	}
}

func (q answerQueue) close() {
	q.watch.Close()
	C.rd_kafka_queue_destroy(q.native)
}
