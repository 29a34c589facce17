package sidecar

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime/debug"

	"github.com/kafkasidecar/kafka-sidecar/clients/go/internal/schedule"
	"github.com/kafkasidecar/kafka-sidecar/clients/go/internal/wire"
)

// A Handler does the app's work on one record. It is called from several goroutines at once,
// as far as the sidecar's ordering and [WithConcurrency] allow.
//
// Returning nil acknowledges the record. An error or a panic has it retried, and [Reject],
// [RetryAfter] and [Unavailable] ask for something else. The error's text is logged, and
// shows in the sidecar's status and on a dead letter, so keep payloads and secrets out of it.
//
// ctx has the values of the context that [Consume] was given, but a stop does not cancel it.
// It is cancelled with [ErrRevoked], [ErrHandlerTimeout] or [ErrStopTimeout], and at some
// time after the handler has returned.
type Handler func(ctx context.Context, record *Record) error

// runJob does a job's work, and leaves the outcome in the job.
func runJob(job *schedule.Job, handler Handler, stop <-chan struct{}, log *slog.Logger) {
	returned := false
	defer func() {
		if returned {
			return
		}
		err := errors.New("the handler ended its goroutine without returning")
		if value := recover(); value != nil {
			err = fmt.Errorf("panic: %v", value)
		}
		log.Error("the handler did not return", "error", err, "stack", string(debug.Stack()))
		job.Fail(&schedule.Failure{Err: err, Reason: err.Error()})
	}()
	if job.Callback != nil {
		if err := job.Callback(job.Context()); err != nil {
			job.Fail(&schedule.Failure{Err: err})
		}
	} else if err := handleRecords(job, handler, stop); err != nil {
		job.Fail(failureOf(err))
	}
	returned = true
}

// handleRecords returns the error of the first record that fails.
func handleRecords(job *schedule.Job, handler Handler, stop <-chan struct{}) error {
	var decoder recordDecoder
	for pending := job.Pending(); len(pending) > 0; pending = job.Pending() {
		record, err := decoder.decode(job.Batch(), pending)
		if err != nil {
			return err
		}
		if err := handler(job.Context(), record); err != nil {
			return err
		}
		if len(record.outputs) > 0 {
			record.traceOutputs()
			if err := wire.CheckOutputs(record.outputs); err != nil {
				return err
			}
		}
		job.Succeed(record.outputs)
		// The scheduler hears of a stop a moment later, in which many records could begin.
		if isClosed(stop) {
			break
		}
	}
	return nil
}

func isClosed(signal <-chan struct{}) bool {
	select {
	case <-signal:
		return true
	default:
		return false
	}
}
