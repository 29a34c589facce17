package schedule

import (
	"math"
	"slices"
	"sort"

	"github.com/kafkasidecar/kafka-sidecar/clients/go/internal/wire"
)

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
	// waiting holds the records that no job has.
	waiting []span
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

	// succeeded is for the other orders. It holds the records that have no verdict yet, and unflushed counts them.
	succeeded []span
	unflushed int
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
		offset := l.waiting[0].offset(0)
		return !slices.ContainsFunc(p.running, func(job *Job) bool { return job.firstOffset <= offset && offset <= job.lastOffset })
	}
}

// begin takes the rest of a batch in partition order, and otherwise up to so many records.
func (l *lane) begin(records int) *Job {
	taken := l.waiting[0]
	job := &Job{lane: l}
	if l.ordered {
		l.job = job
	} else {
		taken.to = taken.from + l.freeRecords(records)
	}
	if l.waiting[0].from = taken.to; l.waiting[0].len() == 0 {
		l.waiting = slices.Delete(l.waiting, 0, 1)
	}
	job.span, job.collected, job.pending = taken, taken.from, taken.batch.Records[taken.from:taken.to]
	job.firstOffset, job.lastOffset = taken.offset(0), taken.offset(taken.len()-1)
	job.progress.Store(int64(taken.from))
	return job
}

// freeRecords counts, up to a limit, the waiting records before the first that a running job may have too.
func (l *lane) freeRecords(limit int) int {
	next := l.waiting[0]
	first, busy := next.offset(0), int64(math.MaxInt64)
	for _, job := range l.partition.running {
		if job.firstOffset > first {
			busy = min(busy, job.firstOffset)
		}
	}
	return 1 + sort.Search(min(limit, next.len())-1, func(i int) bool { return next.offset(1+i) >= busy })
}

// hold puts a batch that has arrived in its lane.
func (s *Scheduler) hold(arrived *wire.Batch) {
	p := s.partition(arrived.Topic, arrived.Partition)
	if s.limits.MaxOpenBatches > 0 && arrived.Lane == "" {
		s.closeRepeated(p, arrived.Records[0])
	}
	l := p.lanes[arrived.Lane]
	if l != nil && !arrived.Follows {
		s.closeLane(l, takenBack)
		l = nil
	}
	if l == nil {
		l = &lane{partition: p, ordered: s.limits.MaxOpenBatches > 0}
		if l.ordered && arrived.Follows {
			l.state = releasing // What it follows was given back when the partition was revoked.
		}
		// Without a name, as in a redrive or from the first release, no batch follows this one.
		if l.ordered && arrived.Lane != "" {
			p.lanes[arrived.Lane] = l
		}
	}
	l.waiting = append(l.waiting, span{&batch{Batch: arrived}, 0, len(arrived.Records)})
	s.update(l)
}

// closeRepeated closes the lanes without a name that hold a record which has come again.
// Nothing else shows that the first release has taken a batch back.
func (s *Scheduler) closeRepeated(p *partition, arrived wire.EncodedRecord) {
	first, err := arrived.Decode(nil)
	if err != nil || first.Redriven {
		return // A record can have several dead letters, which would have each other released in turn.
	}
	holds := func(b *batch) bool {
		return b.Lane == "" && slices.ContainsFunc(b.Records, func(r wire.EncodedRecord) bool { return r.Offset() == first.Offset })
	}
	for _, job := range p.running {
		if holds(job.batch) {
			s.closeLane(job.lane, releasing)
		}
	}
	for _, l := range slices.Clone(s.queue) {
		if l.partition == p && len(l.waiting) > 0 && holds(l.waiting[0].batch) {
			s.closeLane(l, releasing)
		}
	}
}

// closeLane has the lane begin no more records.
func (s *Scheduler) closeLane(l *lane, state laneState) {
	l.state = max(l.state, state)
	for _, job := range l.partition.running {
		if job.lane == l {
			job.halt()
		}
	}
	s.update(l)
}

// halt has a job begin no more records.
func (s *Scheduler) halt(job *Job) {
	if job.halt(); job.Callback == nil {
		s.update(job.lane)
	}
}

func (s *Scheduler) interrupt(job *Job, cause error) {
	s.halt(job)
	job.cancel(cause)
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
}

// update acts on a change of a lane's state, job or batches.
func (s *Scheduler) update(l *lane) {
	if l.state != open && l.job == nil {
		// A nack takes back what is behind it, but in the first release not if its own
		// record was skipped meanwhile. Releasing those records as well does no harm.
		if l.state == releasing {
			for _, records := range l.waiting {
				s.submit(l, verdict{verb: wire.Release, span: records})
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
