package schedule

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/kafkasidecar/kafka-sidecar/clients/go/internal/wire"
)

// Job is work for one goroutine: a callback, or records to handle one after another.
// Its exported methods are for that goroutine.
type Job struct {
	// Callback is set for a job that has no records.
	Callback func(context.Context) error

	ctx    context.Context
	cancel context.CancelCauseFunc
	span
	lane        *lane
	firstOffset int64

	// Only these two are shared while the job runs, so a record costs no lock.
	// next is the index of the first record that has not succeeded.
	next   atomic.Int64
	halted atomic.Bool
	// failure is read once the job has run.
	failure *Failure

	// The rest is the scheduler's own.
	// collected is the index of the first record whose success it has not seen.
	collected int
	// progressAt is the first tick at which the job was at its current record.
	progressAt time.Time
	// abandonAt is set when the job is cancelled for taking too long.
	abandonAt time.Time
	abandoned bool
	// paused are the partitions that wait for the callback.
	paused partitionSet
}

// Failure is why a handler or a callback failed, and what is to become of the record.
type Failure struct {
	// Err is set for a callback, and the rest for a handler.
	Err         error
	Reason      string
	Reject      bool
	Delay       *time.Duration
	Unavailable bool
}

// Context is for the handler or the callback.
func (j *Job) Context() context.Context { return j.ctx }

// Batch is the batch that the job's records are from.
func (j *Job) Batch() *wire.Batch { return j.batch.Batch }

// Pending returns the records that are left, or none if the job is to end here.
// Succeed or Fail must follow for the first of them.
func (j *Job) Pending() []wire.EncodedRecord {
	next := int(j.next.Load())
	// The first record counts as begun, so every job makes progress.
	if next > j.from && j.halted.Load() {
		return nil
	}
	return j.batch.Records[next:j.to]
}

// Succeed finishes the first pending record.
func (j *Job) Succeed(outputs []wire.Output) {
	if len(outputs) > 0 {
		j.batch.outputs[j.next.Load()] = outputs
	}
	j.next.Add(1)
}

// Fail ends the job at the first pending record.
func (j *Job) Fail(failure *Failure) { j.failure = failure }

// halt lets the job finish its current record and begin no other.
func (j *Job) halt() { j.halted.Store(true) }

func (j *Job) interrupt(cause error) {
	j.halt()
	j.cancel(cause)
}

// logAttrs names the record that the job is at.
func (j *Job) logAttrs() []any {
	if j.Callback != nil {
		return []any{"callback", true}
	}
	return j.batch.logAttrs(min(j.collected, j.to-1))
}
