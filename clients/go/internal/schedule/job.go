package schedule

import (
	"context"
	"slices"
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
	// pending is the goroutine's own, and failure is read once the job has run.
	pending []wire.EncodedRecord
	failure *Failure
	// progress is all that is shared while the job runs, so a record costs no lock. It holds
	// the index of the first record that has not succeeded, and the bit halted.
	progress atomic.Int64

	// The rest is the scheduler's own, though the span's batch never changes.
	span
	lane    *lane
	beganAt time.Time
	// firstOffset and lastOffset bound the records that it may still be at.
	firstOffset, lastOffset int64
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

const halted = 1 << 62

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
func (j *Job) Pending() []wire.EncodedRecord { return j.pending }

// Succeed finishes the first pending record.
func (j *Job) Succeed(outputs []wire.Output) {
	if len(outputs) > 0 {
		j.batch.setOutputs(j.next(), outputs)
	}
	j.pending = j.pending[1:]
	if j.progress.Add(1)&halted != 0 {
		j.pending = nil
	}
}

// Fail ends the job at the first pending record.
func (j *Job) Fail(failure *Failure) { j.failure = failure }

// next is the index of the first record that has not succeeded.
func (j *Job) next() int { return int(j.progress.Load() &^ halted) }

// halt lets the job finish its current record and begin no other. Those go back to the lane,
// which needs an update. The first record counts as begun, so every job makes progress.
func (j *Job) halt() {
	current := j.progress.Or(halted)
	if j.Callback == nil && current&halted == 0 && int(current) < j.to {
		j.giveBack(int(current) + 1)
		j.firstOffset = j.batch.Records[current].Offset()
		j.lastOffset = j.firstOffset
	}
}

// giveBack puts the records from an index on at the front of the lane.
func (j *Job) giveBack(from int) {
	if from < j.to {
		j.lane.waiting = slices.Insert(j.lane.waiting, 0, span{j.batch, from, j.to})
		j.to = from
	}
}

// logAttrs names the record that the job is at.
func (j *Job) logAttrs() []any {
	if j.Callback != nil {
		return []any{"callback", true}
	}
	return j.batch.logAttrs(min(j.collected, j.to-1))
}
