package connect

// #include "rdkafka.h"
import "C"

import (
	"context"
	"fmt"
	"os"
	"sync"
	"time"
	"unsafe"
)

// QueueWatch lets a goroutine wait for one of librdkafka's queues outside C, on a pipe.
//
// Each wait inside C holds a thread, and has Go's runtime check on that thread
// some sixty times. That would be most of what an idle sidecar costs.
type QueueWatch struct {
	queue   *C.rd_kafka_queue_t
	in, out *os.File
}

// WatchQueue watches an rd_kafka_queue_t, which must outlast the watch.
func WatchQueue(queue unsafe.Pointer) (*QueueWatch, error) {
	in, out, err := os.Pipe()
	if err != nil {
		return nil, fmt.Errorf("make a pipe for librdkafka's wake-ups: %w", err)
	}
	w := &QueueWatch{queue: (*C.rd_kafka_queue_t)(queue), in: in, out: out}
	// Unlike Fd, this leaves the descriptor non-blocking. It fails only on a closed file.
	raw, _ := out.SyscallConn()
	_ = raw.Control(func(fd uintptr) {
		C.rd_kafka_queue_io_event_enable(w.queue, C.int(fd), unsafe.Pointer(new(byte)), 1)
	})
	return w, nil
}

// Wait returns when the queue holds something, on Interrupt, or at the deadline, which
// may be zero. It may also return for no reason. One goroutine at a time may wait.
func (w *QueueWatch) Wait(deadline time.Time) {
	// librdkafka writes only when the queue stops being empty.
	if C.rd_kafka_queue_length(w.queue) > 0 {
		return
	}
	var wakeUps [64]byte
	_ = w.in.SetReadDeadline(deadline)
	_, _ = w.in.Read(wakeUps[:]) // Whatever ended the read, the caller looks at the queue.
}

// Interrupt ends the present Wait, or else the next that finds the queue empty. It may follow Close.
func (w *QueueWatch) Interrupt() { _, _ = w.out.Write([]byte{0}) }

// Close must not overlap with Wait.
func (w *QueueWatch) Close() {
	C.rd_kafka_queue_io_event_enable(w.queue, -1, nil, 0)
	_, _ = w.out.Close(), w.in.Close()
}

// serveQueue passes on the queue's events until stop is called, and owns the queue.
func serveQueue(queue *C.rd_kafka_queue_t, each func(*C.rd_kafka_event_t)) (stop func(), _ error) {
	watch, err := WatchQueue(unsafe.Pointer(queue))
	if err != nil {
		C.rd_kafka_queue_destroy(queue)
		return func() {}, err
	}
	ctx, cancel := context.WithCancel(context.Background())
	var serving sync.WaitGroup
	serving.Go(func() {
		for ctx.Err() == nil {
			event := C.rd_kafka_queue_poll(queue, 0)
			if event == nil {
				watch.Wait(time.Time{})
				continue
			}
			each(event)
			C.rd_kafka_event_destroy(event)
		}
	})
	return sync.OnceFunc(func() {
		cancel()
		watch.Interrupt()
		serving.Wait()
		watch.Close()
		C.rd_kafka_queue_destroy(queue)
	}), nil
}
