package sidecar

import (
	"errors"
	"fmt"
	"time"

	"github.com/kafkasidecar/kafka-sidecar/clients/go/internal/schedule"
)

// A handler's error may wrap these. [Reject] and [Unavailable] make such errors.
var (
	ErrRejected    = errors.New("the handler rejected the record")
	ErrUnavailable = errors.New("the app is unavailable")
)

// These are the causes, as [context.Cause] gives them, with which a running handler's context is cancelled.
var (
	// ErrRevoked says that the partition has gone before the handler finished. Another pod may have the record.
	ErrRevoked = schedule.ErrRevoked
	// ErrHandlerTimeout says that the time of [WithHandlerTimeout] has passed.
	ErrHandlerTimeout = schedule.ErrHandlerTimeout
	// ErrStopTimeout says that the time of [WithStopTimeout] has passed.
	ErrStopTimeout = schedule.ErrStopTimeout
)

// ErrHandlerStuck ends [Consume] when a handler ignores its cancellation at a time-out. The
// handler still runs, so the process should exit.
var ErrHandlerStuck = schedule.ErrHandlerStuck

// Reject returns an error that sends the record to the dead-letter topic without further
// attempts, with err as the reason. If the sidecar has no such topic, the record is retried.
func Reject(err error) error { return mark(err, ErrRejected) }

// Unavailable returns an error that blames the app and not the record, as when its database
// is down. No attempt is spent, and the sidecar backs off and then probes with one record.
func Unavailable(err error) error { return mark(err, ErrUnavailable) }

func mark(err, kind error) error {
	if err == nil {
		return kind
	}
	return &rewordedError{err.Error(), errors.Join(err, kind)}
}

// RetryAfter returns an error that has the record retried after the delay, of at most
// 24 hours, in place of the sidecar's back-off.
func RetryAfter(delay time.Duration, err error) error { return &RetryAfterError{delay, err} }

// RetryAfterError is the error that [RetryAfter] returns.
type RetryAfterError struct {
	Delay time.Duration
	Err   error
}

func (e *RetryAfterError) Error() string {
	if e.Err == nil {
		return fmt.Sprintf("the handler asked for a retry after %v", e.Delay)
	}
	return e.Err.Error()
}

func (e *RetryAfterError) Unwrap() error { return e.Err }

// failureOf translates a handler's error.
func failureOf(err error) *schedule.Failure {
	failure := &schedule.Failure{Reason: err.Error(), Reject: errors.Is(err, ErrRejected), Unavailable: errors.Is(err, ErrUnavailable)}
	if retry, ok := errors.AsType[*RetryAfterError](err); ok {
		failure.Delay = new(retry.Delay)
	}
	return failure
}
