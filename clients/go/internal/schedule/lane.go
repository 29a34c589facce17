package schedule

import (
	"slices"

	"github.com/kafkasidecar/kafka-sidecar/clients/go/internal/wire"
)

// batch is a batch that the client holds.
type batch struct {
	*wire.Batch
	// begun counts the records that jobs have taken.
	begun int
	// outputs has those of each record that has succeeded.
	outputs [][]wire.Output
}

func (b *batch) logAttrs(index int) []any {
	return []any{"topic", b.Topic, "partition", b.Partition, "offset", b.Records[index].Offset()}
}

// span is the records of a batch from one index up to, but not including, another.
type span struct {
	batch    *batch
	from, to int
}

func (s span) len() int { return s.to - s.from }

// ackIDs names the records, by the batch's own id if they are all of it.
func (s span) ackIDs() []string {
	if s.len() > 1 && s.len() == len(s.batch.Records) {
		return []string{s.batch.AckID}
	}
	ids := make([]string, s.len())
	for i := range ids {
		ids[i] = s.batch.Records[s.from+i].AckID()
	}
	return ids
}

// laneState says what becomes of a lane's records that are not begun. It only rises.
type laneState int

const (
	// open has them handled.
	open laneState = iota
	// releasing gives them back, once the lane's job has ended.
	releasing
	// takenBack drops them, since the sidecar has them again.
	takenBack
)

// lane is, in partition order, a batch and those that follow it. Its records are handled
// one after another, and its verdicts are applied in that order. In the other orders
// each batch is a lane, whose records do not wait for each other.
type lane struct {
	partition *partition
	ordered   bool
	state     laneState
	// waiting holds the batches that have records which are not begun.
	waiting []*batch
	queued  bool
	// verdicts wait for their turn to be sent.
	verdicts []verdict

	// These are for partition order.
	job *Job
	// awaitsResult holds back the verdicts, since they could overtake the one that is out.
	awaitsResult bool
	// rejecting holds back the records, since a reject that is refused becomes a nack.
	rejecting bool
	// nacked says that records which succeed from here on must come again, behind an earlier one.
	nacked bool

	// succeeded is for the other orders. It holds the records that have no verdict yet.
	succeeded []span
}

// needsTurn tells whether the lane belongs in the scheduler's queue.
func (l *lane) needsTurn() bool { return l.state == open && l.job == nil && len(l.waiting) > 0 }

// canBegin is asked of lanes in the queue.
func (l *lane) canBegin() bool {
	p := l.partition
	switch {
	case p.callbacks > 0 || p.draining:
		return false
	case l.ordered:
		return len(p.running) == 0 && !l.rejecting
	default:
		// After a missed deadline a record comes again while its handler runs.
		b := l.waiting[0]
		return !p.running[b.Records[b.begun].Offset()]
	}
}

func (l *lane) begin() *Job {
	b := l.waiting[0]
	job := &Job{lane: l, span: span{b, b.begun, b.begun + 1}, collected: b.begun, firstOffset: b.Records[b.begun].Offset()}
	job.next.Store(int64(b.begun))
	if l.ordered {
		l.job, job.to = job, len(b.Records)
	}
	if b.begun = job.to; b.begun == len(b.Records) {
		l.waiting = slices.Delete(l.waiting, 0, 1)
	}
	return job
}

// finish puts back the job's records from the index rest on, which it did not get to.
func (l *lane) finish(job *Job, rest int) {
	l.job = nil
	if l.ordered && rest < job.to {
		job.batch.begun = rest
		l.waiting = slices.Insert(l.waiting, 0, job.batch)
	}
}

// hold puts a batch that has arrived in its lane.
func (s *Scheduler) hold(arrived *wire.Batch) {
	p := s.partition(arrived.Topic, arrived.Partition)
	l := p.lanes[arrived.Lane]
	if l != nil && !arrived.Follows {
		s.closeLane(l, takenBack)
		l = nil
	}
	if l == nil {
		l = &lane{partition: p, ordered: s.limits.MaxOpenBatches > 0}
		// Without a name, as from the first release, no batch follows this one.
		if l.ordered && arrived.Lane != "" {
			p.lanes[arrived.Lane] = l
		}
	}
	l.waiting = append(l.waiting, &batch{Batch: arrived, outputs: make([][]wire.Output, len(arrived.Records))})
	s.update(l)
}

// closeLane has the lane begin no more records.
func (s *Scheduler) closeLane(l *lane, state laneState) {
	l.state = max(l.state, state)
	if l.job != nil {
		l.job.halt()
	}
	s.update(l)
}

// closeLanes closes the lanes of the chosen partitions that hold records.
func (s *Scheduler) closeLanes(chosen func(*partition) bool, state laneState) {
	s.flushAll()
	var lanes []*lane
	for _, job := range s.jobs {
		if job.Callback == nil && chosen(job.lane.partition) {
			lanes = append(lanes, job.lane)
		}
	}
	s.queue = slices.DeleteFunc(s.queue, func(l *lane) bool {
		if l.queued = !chosen(l.partition); !l.queued {
			lanes = append(lanes, l)
		}
		return !l.queued
	})
	for _, l := range lanes {
		s.closeLane(l, state)
	}
	if state == takenBack {
		for _, p := range s.partitions {
			if chosen(p) {
				clear(p.lanes)
			}
		}
	}
}

// update acts on a change of a lane's state, job or batches.
func (s *Scheduler) update(l *lane) {
	if l.state != open && l.job == nil {
		// A nack takes back what is behind it, but in the first release not if its own
		// record was skipped meanwhile. Releasing those records as well does no harm.
		if l.state == releasing {
			for _, b := range l.waiting {
				s.submit(l, verdict{verb: wire.Release, span: span{b, b.begun, len(b.Records)}})
			}
		}
		l.waiting = nil
	}
	switch needsTurn := l.needsTurn(); {
	case needsTurn && !l.queued:
		s.queue = append(s.queue, l)
	case !needsTurn && l.queued:
		s.queue = slices.DeleteFunc(s.queue, func(other *lane) bool { return other == l })
	}
	l.queued = l.needsTurn()
}
