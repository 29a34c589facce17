package dispatch

import (
	"cmp"
	"context"
	"time"

	"github.com/kafkasidecar/kafka-sidecar/internal/ack"
	"github.com/kafkasidecar/kafka-sidecar/internal/delivery"
)

// openDelivery is a delivery that is with the app: one lane's records in one session.
// The lane keeps it after it has finished, for as long as a late verdict may name it.
type openDelivery struct {
	*ack.Delivery
	lane    *Lane
	session *session
	breaker *circuitBreaker
	// older and newer link the session's open deliveries.
	older, newer *openDelivery
	sentAt       time.Time
	finished     bool

	// number counts the subscription's deliveries. startedAlone says that no other was
	// open as it went out, and cutsBefore is how many had been cut by then.
	number       uint64
	startedAlone bool
	cutsBefore   uint64
	// othersInFlight counts the endpoint's other deliveries as it went out. probeOf is the
	// number of the breaker's back-off that it followed, or 0.
	othersInFlight int
	probeOf        uint64

	// deadlineSetAt is when the deadline was last set, by sending or by Extend.
	deadlineSetAt, deadline time.Time
	// progressAt is when the app last showed that it had got this far.
	progressAt time.Time

	// errorType is that of its first failure, for the observer's function ended.
	errorType string
	ended     func(errorType string)

	// The rest is for requests. answersBefore is the session's answers as it went out.
	answersBefore uint64
	burstBegan    time.Time
	// accepted says that it was answered and that its verdict is to come.
	accepted bool
	// pendingCut is set while the decision about its broken connection is put off.
	pendingCut    *ack.Failure
	cancelRequest context.CancelFunc
}

// start registers a delivery that the lane's ledger has opened, and makes its batch.
func (s *session) start(lane *Lane, taken *ack.Delivery, now time.Time) (*openDelivery, *delivery.Batch) {
	first, _ := taken.Record(0)
	od := &openDelivery{
		Delivery: taken, lane: lane, session: s, breaker: s.breakerFor(lane.partition.Topic, first.Route()), older: s.newest, sentAt: now,
	}
	if s.newest == nil {
		s.oldest = od
	} else {
		s.newest.newer = od
	}
	s.newest = od
	s.inFlight++
	s.parts.isolation.started(od)
	od.breaker.started(od)
	s.setDeadline(od, s.parts.settings.AckDeadline, now)
	lane.started(od)

	batch := lane.batchOf(taken)
	// Batches of redriven or parked records follow no other. In a lane, each would seem to take back the last.
	if s.holder.OpenBatches > 0 && taken.InOrder {
		batch.Lane, batch.Follows = batch.AckID[:tokenDigits], taken.Follows
	}
	if s.requests != nil {
		s.requests.started(od, batch)
	}
	return od, batch
}

func (l *Lane) started(od *openDelivery) {
	l.deliveries[od.Seq] = od
	l.firstSends.note(od.Offset(od.Len()-1), l.ledger.Offset(), od.sentAt)
}

// finish undoes start for a delivery that the ledger has closed.
func (s *session) finish(od *openDelivery) {
	od.finished = true
	s.unlink(od)
	s.inFlight--
	s.parts.isolation.finished(od)
	od.breaker.finished(od)
	od.dropRequest()
	errorType := cmp.Or(od.errorType, delivery.Returned.ErrorType())
	if od.Acked() == od.Len() {
		errorType = ""
		s.window = min(s.options.maxInFlight, s.window+1+od.Len()/16)
	}
	if od.ended != nil {
		od.ended(errorType)
		od.ended = nil
	}
}

// unlink takes a delivery out of the list. Its progress passes to the neighbours whose
// deadlines it restarts.
func (s *session) unlink(od *openDelivery) {
	if od.older == nil {
		s.oldest = od.newer
	} else {
		od.older.newer = od.newer
		if s.sentTogether(od.older, od) {
			od.older.progressed(od.progressAt)
		}
	}
	if od.newer == nil {
		s.newest = od.older
	} else {
		od.newer.older = od.older
		od.newer.progressed(od.progressAt)
	}
	od.older, od.newer = nil, nil
}

func (od *openDelivery) dropRequest() {
	if od.cancelRequest != nil {
		od.cancelRequest()
		od.cancelRequest = nil
	}
}

func (od *openDelivery) progressed(at time.Time) {
	if at.After(od.progressAt) {
		od.progressAt = at
	}
}

// takeBack ends the delivery without a verdict from the app.
func (od *openDelivery) takeBack(failure ack.Failure, now time.Time) {
	od.lane.ledger.TakeBack(od.Delivery, failure, now)
	od.lane.ledger.EndRequest(od.Delivery)
	od.lane.changed()
}
