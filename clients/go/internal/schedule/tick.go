package schedule

import (
	"fmt"
	"slices"
	"time"

	"github.com/kafkasidecar/kafka-sidecar/clients/go/internal/wire"
)

const (
	// TickInterval is how often Tick is due. An ack waits for at most two ticks.
	TickInterval = 25 * time.Millisecond
	// cancelTimeout is how long a stop waits for a handler that it has cancelled.
	cancelTimeout = time.Second
	// closeTimeout is how long after the stop time-out the sidecar has to take the last verdicts.
	closeTimeout = 5 * time.Second
)

// NeedsTicks is false while the passing of time changes nothing.
func (s *Scheduler) NeedsTicks() bool {
	return len(s.jobs) > 0 || len(s.queue) > 0 || len(s.outbox.awaited) > 0 || s.Stopping()
}

// Tick sends the acks that have waited, extends deadlines, and acts on jobs that take long.
func (s *Scheduler) Tick(now time.Time) {
	othersWait := s.handlers >= s.settings.Concurrency && slices.ContainsFunc(s.queue, (*lane).canBegin)
	for _, job := range slices.Clone(s.jobs) {
		switch {
		case job.progressAt.IsZero():
			// It may only just have begun, and so be about to acknowledge its batch whole.
			job.progressAt = now
		case job.Callback == nil:
			before := job.collected
			if s.collect(job); job.collected > before {
				job.progressAt = now
			}
			if !job.lane.ordered {
				s.jobRecords = 1
			}
			if othersWait || !job.lane.ordered {
				s.halt(job) // The rest of its records wait for the lane's next turn.
			}
		}
		s.enforceTimeouts(job, now)
	}
	s.flushAll()
	s.extend(now)
}

func (s *Scheduler) enforceTimeouts(job *Job, now time.Time) {
	switch {
	case !job.abandonAt.IsZero():
		if !now.Before(job.abandonAt) {
			s.abandon(job, now)
		}
	case s.stoppedFor(s.settings.StopTimeout, now):
		s.settings.Log.Warn("cancelling a handler that still runs at the stop time-out", job.logAttrs()...)
		s.interrupt(job, ErrStopTimeout)
		job.abandonAt = now.Add(cancelTimeout)
	case now.Sub(job.progressAt) >= s.settings.HandlerTimeout:
		s.settings.Log.Error("cancelling a handler that has run for longer than its time-out", job.logAttrs()...)
		s.interrupt(job, ErrHandlerTimeout)
		job.abandonAt = now.Add(s.settings.StopTimeout)
	}
}

// abandon gives up on a job and stops. Its goroutine cannot be ended, and its record
// cannot be retried beside it, so only a new process can go on.
func (s *Scheduler) abandon(job *Job, now time.Time) {
	job.abandoned = true
	err := fmt.Errorf("%w: it is a callback", ErrHandlerStuck)
	if job.Callback == nil {
		record := job.batch.Records[min(job.collected, job.to-1)]
		err = fmt.Errorf("%w: it has offset %d of %s/%d", ErrHandlerStuck, record.Offset(), job.batch.Topic, job.batch.Partition)
	}
	s.Stop(now, err)
	s.finish(job, &Failure{Reason: "it did not return"}, now)
}

// StopOverdue tells whether a stop should no longer wait for the sidecar.
func (s *Scheduler) StopOverdue(now time.Time) bool {
	return s.stoppedFor(s.settings.StopTimeout, now.Add(-closeTimeout))
}

func (s *Scheduler) stoppedFor(d time.Duration, now time.Time) bool {
	return s.Stopping() && now.Sub(s.stoppedAt) >= d
}

// extend moves the deadline of every batch that is held, three times within that deadline.
func (s *Scheduler) extend(now time.Time) {
	if s.limits.AckDeadline <= 0 || now.Sub(s.extendedAt) < s.limits.AckDeadline/3 {
		return
	}
	s.extendedAt = now
	var ids []string
	lanes := slices.Clone(s.queue)
	for _, job := range s.jobs {
		if job.Callback == nil && job.lane.state != takenBack {
			lanes, ids = append(lanes, job.lane), append(ids, job.batch.AckID)
		}
	}
	for _, m := range s.outbox.awaited {
		if m.lane.state != takenBack {
			lanes, ids = append(lanes, m.lane), append(ids, m.verdict.batch.AckID)
		}
	}
	for _, l := range lanes {
		for _, records := range l.waiting {
			ids = append(ids, records.batch.AckID)
		}
		for _, v := range l.verdicts {
			ids = append(ids, v.batch.AckID)
		}
	}
	slices.Sort(ids)
	s.outbox.add(wire.Verdict{Verb: wire.Extend, AckIDs: slices.Compact(ids)})
}
