// Package schedule decides which record is handled when, and what the sidecar is told of it.
//
// A Scheduler starts no goroutine, reads no clock and knows no connection. One goroutine
// tells it what happens, and takes from it the jobs to run and the verdicts to send.
package schedule

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"time"

	"github.com/kafkasidecar/kafka-sidecar/clients/go/internal/wire"
)

// The causes with which a job's context is cancelled, and the error for a job that ignores that.
var (
	ErrRevoked        = errors.New("the record's partition was revoked")
	ErrHandlerTimeout = errors.New("the handler ran for longer than its time-out")
	ErrStopTimeout    = errors.New("the handler was still running at the stop time-out")
	ErrHandlerStuck   = errors.New("a handler did not return after its context was cancelled")
)

// jobDuration is how long a job of records without order should take. Handlers that are
// much quicker share a goroutine, which would cost more than they do.
const jobDuration = time.Millisecond

// Settings are the app's choices.
type Settings struct {
	Concurrency    int
	HandlerTimeout time.Duration
	StopTimeout    time.Duration
	Log            *slog.Logger
}

// Scheduler holds every record from its arrival until its verdict is sent. It is not
// safe for concurrent use.
type Scheduler struct {
	settings Settings
	// parent is the parent of the jobs' contexts.
	parent context.Context
	// limits are those of the open stream, and zero without one.
	limits wire.Heartbeat

	partitions map[partitionKey]*partition
	// queue holds the lanes that wait for a turn to begin a job.
	queue []*lane
	// jobs are running. Callbacks are among them, and handlers counts the others.
	jobs     []*Job
	handlers int
	// jobRecords is how many records without order a job takes, going by how long the last one took.
	jobRecords int
	// callbacks run one at a time, in this order. The first may be running.
	callbacks []*Job

	// unflushed holds the lanes whose successes are still being collected.
	unflushed  []*lane
	outbox     outbox
	extendedAt time.Time

	stoppedAt time.Time
	err       error
}

// New returns a scheduler whose jobs get the values of ctx, but not its cancellation.
func New(ctx context.Context, settings Settings) *Scheduler {
	return &Scheduler{
		settings:   settings,
		parent:     context.WithoutCancel(ctx),
		partitions: map[partitionKey]*partition{},
		jobRecords: 1,
		outbox:     outbox{awaited: map[uint64]*message{}},
	}
}

// Receive takes a message of the stream, of which the first is a heartbeat.
func (s *Scheduler) Receive(r *wire.Response) {
	switch {
	case r.Batch != nil && len(r.Batch.Records) > 0:
		s.hold(r.Batch)
	case r.Result != nil:
		s.applyResult(r.Result)
	case r.Heartbeat != nil:
		s.limits = *r.Heartbeat
	case r.Assigned != nil:
		// Something is held then only after a reconnect, or a recovery that has moved the partition away from it.
		s.endAssignment(s.partitionSet(r.Assigned.Partitions))
	case r.Revoking != nil:
		s.closeLanes(s.partitionSet(r.Revoking.Partitions).has, releasing)
	case r.Revoked != nil:
		s.revoked(r.Revoked.Partitions)
	}
}

// Disconnect says that the stream has ended, which takes back all that is held. Running
// handlers go on, and their partitions wait for them.
func (s *Scheduler) Disconnect() {
	s.limits = wire.Heartbeat{}
	s.closeLanes(anyPartition, takenBack)
	for _, p := range s.partitions {
		clear(p.lanes)
	}
	s.outbox.rewind()
}

// Begin returns a job that is to run now, or nil. Finish must follow when it has run.
func (s *Scheduler) Begin(now time.Time) *Job {
	job := s.beginCallback()
	if job == nil && !s.Stopping() && s.handlers < s.settings.Concurrency {
		job = s.beginRecords()
	}
	if job != nil {
		job.ctx, job.cancel = context.WithCancelCause(s.parent)
		job.beganAt = now
		s.jobs = append(s.jobs, job)
	}
	return job
}

func (s *Scheduler) beginRecords() *Job {
	i := slices.IndexFunc(s.queue, (*lane).canBegin)
	if i < 0 {
		return nil
	}
	l := s.queue[i]
	job := l.begin(s.jobRecords)
	if !l.needsTurn() {
		l.queued = false
		// The lane is near the front, so this moves little however long the queue is.
		copy(s.queue[1:], s.queue[:i])
		s.queue[0], s.queue = nil, s.queue[1:]
	}
	l.partition.running = append(l.partition.running, job)
	s.handlers++
	return job
}

// Finish takes back a job that has run.
func (s *Scheduler) Finish(job *Job, now time.Time) {
	if !job.abandoned {
		s.finish(job, job.failure, now)
	}
}

func (s *Scheduler) finish(job *Job, failure *Failure, now time.Time) {
	s.jobs = without(s.jobs, job)
	cause := context.Cause(job.ctx)
	job.cancel(nil)
	if errors.Is(cause, ErrStopTimeout) || errors.Is(cause, ErrRevoked) {
		// The record is not at fault, and comes again without a verdict.
		failure = nil
	}
	if job.Callback != nil {
		s.finishCallback(failure, now)
		return
	}
	if failure != nil && errors.Is(cause, ErrHandlerTimeout) {
		failure = &Failure{Reason: ErrHandlerTimeout.Error() + " of " + s.settings.HandlerTimeout.String() + ": " + failure.Reason}
	}
	s.finishRecords(job, failure)
	took := max(now.Sub(job.beganAt), time.Microsecond)
	fitting := int(time.Duration(job.len()) * jobDuration / took)
	s.jobRecords = max(1, min(fitting, 2*s.jobRecords))
}

func without(jobs []*Job, job *Job) []*Job {
	i := slices.Index(jobs, job)
	return slices.Delete(jobs, i, i+1)
}

func (s *Scheduler) finishRecords(job *Job, failure *Failure) {
	l := job.lane
	s.handlers--
	l.partition.finished(job)
	s.collect(job)
	rest := job.collected
	if failure != nil && rest < job.to {
		s.fail(l, span{job.batch, rest, rest + 1}, failure)
		rest++
	}
	job.giveBack(rest)
	l.job = nil
	s.update(l)
	if len(s.queue) == 0 {
		s.flushAll()
	}
}

// Idle tells whether no job runs and no callback waits.
func (s *Scheduler) Idle() bool { return len(s.jobs) == 0 && len(s.callbacks) == 0 }

// Settled tells whether the scheduler is Idle, and has no verdict left to send or to hear of.
func (s *Scheduler) Settled() bool { return s.Idle() && s.outbox.empty() }

// Stop has no more records begun. Err returns the errors that it was given.
func (s *Scheduler) Stop(now time.Time, err error) {
	s.err = errors.Join(s.err, err)
	if s.Stopping() {
		return
	}
	s.stoppedAt = now
	for _, job := range s.jobs {
		s.halt(job)
	}
	s.flushAll()
}

// Stopping tells whether Stop was called, as the scheduler does itself when it cannot go on.
func (s *Scheduler) Stopping() bool { return !s.stoppedAt.IsZero() }

// Err says why the scheduler has stopped. It is nil for a stop that the app asked for.
func (s *Scheduler) Err() error { return s.err }

// ReleaseAll gives back every record that is not begun.
func (s *Scheduler) ReleaseAll() { s.closeLanes(anyPartition, releasing) }
