package schedule

import (
	"context"
	"time"

	"github.com/kafkasidecar/kafka-sidecar/clients/go/internal/wire"
)

type partitionKey struct {
	topic     string
	partition int32
}

// partition outlives its assignments and the stream, as a handler can.
type partition struct {
	// lanes holds, by name, the lanes that a batch may follow.
	lanes map[string]*lane
	// running holds its jobs.
	running []*Job
	// draining says that those jobs are of an earlier assignment. New ones wait for
	// them, since they may have the same keys.
	draining bool
	// callbacks counts those that are to return before its next job.
	callbacks int
}

func (p *partition) finished(job *Job) {
	p.running = without(p.running, job)
	p.draining = p.draining && len(p.running) > 0
}

func (s *Scheduler) partition(topic string, number int32) *partition {
	key := partitionKey{topic, number}
	p := s.partitions[key]
	if p == nil {
		p = &partition{lanes: map[string]*lane{}}
		s.partitions[key] = p
	}
	return p
}

type partitionSet map[*partition]bool

func (set partitionSet) has(p *partition) bool { return set[p] }

func anyPartition(*partition) bool { return true }

func (s *Scheduler) partitionSet(named []wire.Partition) partitionSet {
	set := partitionSet{}
	for _, p := range named {
		set[s.partition(p.Topic, p.Partition)] = true
	}
	return set
}

func (s *Scheduler) revoked(named []wire.Partition) {
	gone := s.partitionSet(named)
	s.endAssignment(gone)
	for p := range gone {
		clear(p.lanes)
	}
	for _, job := range s.jobs {
		if job.Callback == nil && gone.has(job.lane.partition) {
			s.interrupt(job, ErrRevoked)
		}
	}
}

// endAssignment releases what is held, since the sidecar still waits for the redriven and replayed records among it.
func (s *Scheduler) endAssignment(set partitionSet) {
	s.closeLanes(set.has, releasing)
	for p := range set {
		p.draining = len(p.running) > 0
	}
}

// Call has a callback run after the earlier ones, while no handler of the partitions does.
// If it fails, the scheduler stops.
func (s *Scheduler) Call(named []wire.Partition, callback func(context.Context) error) {
	job := &Job{Callback: callback, paused: s.partitionSet(named)}
	for p := range job.paused {
		p.callbacks++
	}
	s.callbacks = append(s.callbacks, job)
}

func (s *Scheduler) beginCallback() *Job {
	if len(s.callbacks) == 0 || len(s.jobs) > s.handlers {
		return nil
	}
	for p := range s.callbacks[0].paused {
		if len(p.running) > 0 {
			return nil
		}
	}
	return s.callbacks[0]
}

func (s *Scheduler) finishCallback(failure *Failure, now time.Time) {
	for p := range s.callbacks[0].paused {
		p.callbacks--
	}
	s.callbacks = s.callbacks[1:]
	if failure != nil {
		s.Stop(now, failure.Err)
	}
}
