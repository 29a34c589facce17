package schedule

import (
	"cmp"
	"slices"

	"google.golang.org/grpc/codes"

	"github.com/kafkasidecar/kafka-sidecar/clients/go/internal/wire"
)

// sharedCallBytes bounds the outputs of records that share a call. So few bytes cannot
// hold more outputs or headers than a call may have.
const sharedCallBytes = 384 << 10

// verdict is what the sidecar is to be told of some records.
type verdict struct {
	verb wire.Verb
	span
	// failure goes with Nack and Reject.
	failure *Failure
}

// mayBeRefused tells whether the records need another verdict if this one's result is bad.
func (v verdict) mayBeRefused() bool { return v.verb == wire.AckAndPublish || v.verb == wire.Reject }

func (v verdict) encode() wire.Verdict {
	w := wire.Verdict{Verb: v.verb, AckIDs: v.ackIDs()}
	if v.verb == wire.AckAndPublish {
		w.Outputs = slices.Concat(v.outputs()...)
	}
	if f := v.failure; f != nil {
		w.Reason, w.Delay, w.Unavailable = f.Reason, f.Delay, f.Unavailable
	}
	return w
}

// collect takes the records that have succeeded since it last looked at the job.
func (s *Scheduler) collect(job *Job) {
	l, done := job.lane, span{job.batch, job.collected, job.next()}
	job.collected = done.to
	switch {
	case done.len() == 0:
	case l.nacked:
		s.submit(l, verdict{verb: wire.Release, span: done})
	case l.ordered:
		s.acknowledge(l, done)
	default:
		if l.succeeded = append(l.succeeded, done); len(l.succeeded) == 1 {
			s.unflushed = append(s.unflushed, l)
		}
		if l.unflushed += done.len(); l.unflushed == len(job.batch.Records) || s.Stopping() {
			s.flush(l)
		}
	}
}

func (s *Scheduler) flushAll() {
	for _, l := range s.unflushed {
		s.flush(l)
	}
	s.unflushed = slices.Delete(s.unflushed, 0, len(s.unflushed))
}

// flush acknowledges the successes of a lane without order, with neighbours together.
func (s *Scheduler) flush(l *lane) {
	slices.SortFunc(l.succeeded, func(a, b span) int { return cmp.Compare(a.from, b.from) })
	for rest := l.succeeded; len(rest) > 0; {
		run := rest[0]
		for rest = rest[1:]; len(rest) > 0 && rest[0].from == run.to; rest = rest[1:] {
			run.to = rest[0].to
		}
		s.acknowledge(l, run)
	}
	l.succeeded, l.unflushed = nil, 0
}

// acknowledge submits records that have succeeded, in as few calls as their outputs fit.
func (s *Scheduler) acknowledge(l *lane, done span) {
	call, bytes := verdict{verb: wire.Ack, span: done}, 0
	for position, outputs := range done.outputs() {
		i := done.from + position
		if len(outputs) == 0 && bytes <= sharedCallBytes {
			continue
		}
		size := wire.OutputsSize(outputs)
		if i > call.from && bytes+size > sharedCallBytes {
			call.to = i
			s.submit(l, call)
			call, bytes = verdict{verb: wire.Ack, span: span{done.batch, i, done.to}}, 0
		}
		if bytes += size; bytes > 0 {
			call.verb = wire.AckAndPublish
		}
	}
	s.submit(l, call)
}

// fail submits the verdict on a record whose handler has failed.
func (s *Scheduler) fail(l *lane, record span, failure *Failure) {
	s.settings.Log.Warn("the handler failed", append(record.batch.logAttrs(record.from), "error", failure.Reason, "rejected", failure.Reject)...)
	// Earlier successes go first, since they show the sidecar that the app works.
	s.flushAll()
	switch {
	case l.nacked:
		s.submit(l, verdict{verb: wire.Release, span: record})
	case failure.Reject:
		l.rejecting = l.ordered
		s.submit(l, verdict{wire.Reject, record, failure})
	default:
		s.submit(l, verdict{wire.Nack, record, failure})
		if l.ordered {
			s.closeLane(l, releasing)
		}
	}
}

func (s *Scheduler) submit(l *lane, v verdict) {
	l.verdicts = append(l.verdicts, v)
	s.sendVerdicts(l)
}

// sendVerdicts moves a lane's verdicts to the outbox, as far as its order allows.
//
// Without order none waits for another. A call with outputs can wait for memory that only
// the ack of an earlier record frees, and that record may finish later.
func (s *Scheduler) sendVerdicts(l *lane) {
	for len(l.verdicts) > 0 && !l.awaitsResult {
		v := l.verdicts[0]
		l.verdicts[0], l.verdicts = verdict{}, l.verdicts[1:]
		if v.mayBeRefused() {
			l.awaitsResult = l.ordered
			s.outbox.addAwaited(l, v)
		} else {
			s.outbox.add(v.encode())
		}
	}
}

func (s *Scheduler) applyResult(r *wire.Result) {
	m := s.outbox.confirm(r.VerdictID)
	if m == nil {
		if r.Code != codes.OK {
			s.settings.Log.Error("the sidecar refused a verdict", "error", r.Message)
		}
		return
	}
	l, v := m.lane, m.verdict
	l.awaitsResult = false
	if v.verb == wire.Reject {
		l.rejecting = false
	}
	expired := slices.Contains(r.NotAccepted, wire.CauseExpired)
	switch {
	case r.Code == codes.OK && (len(r.NotAccepted) == 0 || slices.Contains(r.NotAccepted, wire.CauseStale)):
		// It counted, or else the sidecar has given up the whole batch.
	case expired && v.len() == len(v.batch.Records):
		// The batch comes again. Late calls for its records would have the sidecar take back the next one too.
		s.retract(l)
	case v.len() > 1:
		l.verdicts = append(oneByOne(v.span), l.verdicts...)
	case r.Code != codes.OK:
		s.nackInstead(l, v, r)
	case expired:
		s.retract(l)
	default:
		// The record has another verdict already, but this delivery of it may still be open.
		s.outbox.add(verdict{verb: wire.Release, span: v.span}.encode())
		s.retract(l)
	}
	s.sendVerdicts(l)
}

// oneByOne returns a verdict for each of the records of a call, to find the one that is refused.
func oneByOne(records span) []verdict {
	verdicts := make([]verdict, records.len())
	for i, outputs := range records.outputs() {
		index := records.from + i
		verdicts[i] = verdict{verb: wire.Ack, span: span{records.batch, index, index + 1}}
		if len(outputs) > 0 {
			verdicts[i].verb = wire.AckAndPublish
		}
	}
	return verdicts
}

// nackInstead fails a record whose verdict was refused.
func (s *Scheduler) nackInstead(l *lane, refused verdict, r *wire.Result) {
	attrs := append(refused.batch.logAttrs(refused.from), "error", r.Message)
	var failure Failure
	if refused.verb == wire.Reject {
		s.settings.Log.Error("the sidecar refused to dead-letter a record, which will be retried", attrs...)
		failure.Reason = refused.failure.Reason
	} else {
		s.settings.Log.Error("the sidecar refused the outputs of a record, which will be retried", attrs...)
		failure = Failure{Reason: "its outputs were refused: " + r.Message, Unavailable: r.Code == codes.Unavailable}
	}
	s.outbox.add(verdict{wire.Nack, refused.span, &failure}.encode())
	s.retract(l)
}

// retract gives back, in partition order, all that is behind a record which comes again. An ack
// of a later record would still count, and so would pass that one.
func (s *Scheduler) retract(l *lane) {
	if !l.ordered {
		return
	}
	for i, later := range l.verdicts {
		l.verdicts[i] = verdict{verb: wire.Release, span: later.span}
	}
	l.nacked = true
	s.closeLane(l, releasing)
}
