package dispatch

import (
	"cmp"
	"time"

	"github.com/kafkasidecar/kafka-sidecar/internal/ack"
	"github.com/kafkasidecar/kafka-sidecar/internal/delivery"
	"github.com/kafkasidecar/kafka-sidecar/internal/record"
)

// This file describes a failed delivery for its ledger. It adds what only the dispatcher
// knows: what else was open, and how the endpoint has fared.

// failure describes any failure. A connection that is cut during a drain is no record's fault.
func (s *session) failure(od *openDelivery, outcome delivery.Outcome, reason string) ack.Failure {
	od.noteFailure(outcome)
	if outcome == delivery.Cut && od.lane.draining {
		outcome = delivery.Returned
	}
	return ack.Failure{
		Outcome: outcome, Reason: record.CutReason(reason), Request: s.requests != nil,
		Alone: od.startedAlone && s.parts.isolation.isLatest(od),
	}
}

// unavailableFailure describes a delivery that the app answered with "unavailable".
// When it does so to this record and takes others, the record waits alone.
func (s *session) unavailableFailure(od *openDelivery, reason string, retryAfter time.Duration) ack.Failure {
	failure := s.failure(od, delivery.Unavailable, reason)
	failure.Successes, failure.SingledOut = od.breaker.successes, od.singledOut()
	failure.AppHadRoom = od.Isolated && od.othersInFlight <= od.breaker.mostOpenBeside
	if failure.SingledOut && retryAfter > 0 {
		failure.Delay = &retryAfter
	}
	return failure
}

// cutFailure describes a delivery whose stream or connection was cut.
func (s *session) cutFailure(od *openDelivery, reason string, now time.Time) ack.Failure {
	s.parts.isolation.cuts++
	failure := s.failure(od, delivery.Cut, reason)
	failure.OnlySlowOthersInFlight = od.Isolated && s.parts.isolation.isLatest(od)
	failure.Lasted = now.Sub(od.sentAt)
	return failure
}

// noteFailure keeps the first failure for the observer.
func (od *openDelivery) noteFailure(outcome delivery.Outcome) {
	od.errorType = cmp.Or(od.errorType, outcome.ErrorType())
}

// singledOut tells whether the endpoint seems to be unavailable to this record alone.
func (od *openDelivery) singledOut() bool { return od.UnavailableBefore && !od.breaker.down }
