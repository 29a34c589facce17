package dispatch

import (
	"math"
	"time"

	"github.com/kafkasidecar/kafka-sidecar/internal/record"
)

// probeWait is how long a probe, or the few deliveries that follow an outage, may
// go unanswered before one more goes out: the record may just be a slow one.
const probeWait = time.Second

// circuitBreaker is what is known of one endpoint of the app. While the endpoint is
// down, one probe at a time goes out, after a back-off.
type circuitBreaker struct {
	backoff func(failures int) time.Duration

	down     bool
	reason   string
	failures int
	retryAt  time.Time
	// unreachable says that the last failure was to connect at all.
	unreachable bool
	// timedOut says that it was a time-out, which a record that hangs can cause too.
	timedOut bool
	// backoffs counts the back-offs, and probes the open deliveries that followed the last.
	backoffs uint64
	probes   int

	// window limits the deliveries after an outage, so that the app is not overloaded
	// again at once. It grows with each answer.
	window     int
	inFlight   int
	lastSentAt time.Time
	successes  uint64
	// mostOpenBeside is the highest othersInFlight of a success since the last outage.
	mostOpenBeside int

	// The rest is about requests, and goes by the session's count of answers.
	concurrency concurrency
	// lastAnswer is this endpoint's last, and servedThrough the highest
	// answersBefore of a request that it has answered.
	lastAnswer, servedThrough uint64
	// overlaps says that it has answered two requests that were open together.
	overlaps bool
	// overtakenAt is when a request last timed out after a later one was answered.
	overtakenAt time.Time
}

func newCircuitBreaker(maxInFlight int, deadline time.Duration, backoff func(failures int) time.Duration) *circuitBreaker {
	return &circuitBreaker{backoff: backoff, window: math.MaxInt32, concurrency: newConcurrency(maxInFlight, deadline)}
}

// nextSendAt is the time from which a delivery may go out, as far as outages go.
func (b *circuitBreaker) nextSendAt() time.Time {
	const maxDoublings = 12
	switch {
	case b.down && b.probes > 0:
		next := b.lastSentAt.Add(probeWait << min(b.probes-1, maxDoublings))
		if next.After(b.retryAt) {
			return next
		}
		return b.retryAt
	case b.down:
		return b.retryAt
	case b.inFlight >= b.window:
		return b.lastSentAt.Add(probeWait)
	}
	return time.Time{}
}

// full tells whether the endpoint has all the requests that it can work off in time.
func (b *circuitBreaker) full() bool { return !b.down && b.inFlight >= b.concurrency.current() }

// limit is how many requests the endpoint may have open at present.
func (b *circuitBreaker) limit() int {
	if b.down {
		return 1
	}
	return min(b.window, b.concurrency.current())
}

func (b *circuitBreaker) started(od *openDelivery) {
	od.othersInFlight = b.inFlight
	b.inFlight++
	b.lastSentAt = od.sentAt
	if b.down {
		od.probeOf = b.backoffs
		b.probes++
	}
}

func (b *circuitBreaker) isProbe(od *openDelivery) bool { return b.down && od.probeOf == b.backoffs }

func (b *circuitBreaker) finished(od *openDelivery) {
	b.inFlight--
	if b.isProbe(od) {
		b.probes--
	}
}

// answered notes that the app dealt with a delivery, well or badly. Only a probe
// ends an outage: any other was sent before the outage was known.
func (b *circuitBreaker) answered(od *openDelivery, success bool) {
	if b.isProbe(od) {
		b.down, b.window = false, b.inFlight
	}
	if !b.down {
		b.failures = 0
	}
	if success {
		b.successes++
		b.mostOpenBeside = max(b.mostOpenBeside, od.othersInFlight)
	}
	b.window = min(b.window+1, math.MaxInt32-1)
}

// trip marks the endpoint as down for a back-off, or for as long as the app asked.
func (b *circuitBreaker) trip(od *openDelivery, reason string, retryAfter time.Duration, now time.Time) {
	asked := now.Add(retryAfter)
	if !b.down || b.isProbe(od) {
		b.failures++
		b.backoffs++
		b.down, b.probes, b.mostOpenBeside = true, 0, 0
		b.retryAt = now.Add(b.backoff(b.failures))
		if retryAfter > 0 {
			b.retryAt = asked
		}
	} else if asked.After(b.retryAt) {
		b.retryAt = asked
	}
	b.reason, b.unreachable, b.timedOut = record.CutReason(reason), false, false
}

// connected ends a back-off that only waited for the app to accept connections.
func (b *circuitBreaker) connected() {
	if b.unreachable {
		b.retryAt = time.Time{}
	}
}
