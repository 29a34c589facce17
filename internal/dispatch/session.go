package dispatch

import (
	"sync"
	"time"

	"github.com/kafkasidecar/kafka-sidecar/internal/ack"
	"github.com/kafkasidecar/kafka-sidecar/internal/delivery"
	"github.com/kafkasidecar/kafka-sidecar/internal/wake"
)

// sessionParts is what a session shares with the subscription's other sessions.
type sessionParts struct {
	settings  *Settings
	sessions  *sessionSet
	scheduler *scheduler
	isolation *isolation
	notices   *pendingNotices
	dueTimer  *dueTimer
}

// sessionOptions is what a Stream or a RequestSession asks of its session.
type sessionOptions struct {
	maxInFlight, maxBatch int
	// maxInFlightBytes and maxMessageBytes are 0 for no limit.
	maxInFlightBytes int64
	maxMessageBytes  int
	// route names the endpoint of a topic and a record's route. Nil means that there is only one.
	route func(topic string, route int) string
	// notices says that the app gets notices, and confirm that it must confirm them.
	notices, confirm bool
}

// session is what a Stream and a RequestSession have in common: the deliveries that
// are open with the app, their limits, and a queue of notices.
type session struct {
	options sessionOptions
	// wake is signalled when there may be something to send, and noticeDue when a notice is queued.
	wake, noticeDue wake.Signal

	// mu is the subscription's one mutex, and guards the rest.
	mu     *sync.Mutex
	parts  sessionParts
	holder ack.Holder
	// oldest and newest end the list of open deliveries, and inFlight is its length.
	oldest, newest *openDelivery
	inFlight       int
	// window is the in-flight limit as missed deadlines have shrunk it.
	window int
	// breakers holds a circuit breaker for each endpoint, and breakerOf saves asking for the endpoint.
	breakers  map[string]*circuitBreaker
	breakerOf map[topicRoute]*circuitBreaker
	notices   []*notice
	reachable bool
	closed    bool

	// One of these is set.
	stream   *streamState
	requests *requestState
}

func (d *Dispatcher) newSession(options sessionOptions) *session {
	options.maxInFlight = lower(d.settings.MaxInFlight, options.maxInFlight)
	options.maxBatch = lower(d.settings.MaxBatch, options.maxBatch)
	return &session{
		options: options, wake: wake.New(), noticeDue: wake.New(), mu: &d.mu, parts: d.sessionParts(),
		window: options.maxInFlight, breakers: map[string]*circuitBreaker{}, breakerOf: map[topicRoute]*circuitBreaker{},
	}
}

// lower returns the limit, or what was asked for if that is set and less.
func lower(limit, asked int) int {
	if asked > 0 {
		return min(limit, asked)
	}
	return limit
}

func (d *Dispatcher) addSession(s *session) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.sessions.add(s)
	d.notices.catchUp(s, d.lanes.byToken)
}

// ended tells whether the session or its dispatcher has been closed.
func (s *session) ended() bool { return s.closed || s.parts.sessions.closed }

// load is what counts against the in-flight limit: requests, or a stream's records.
func (s *session) load() int {
	if s.requests != nil {
		return s.inFlight
	}
	return s.holder.Records
}

type topicRoute struct {
	topic string
	route int
}

func (s *session) breakerFor(topic string, route int) *circuitBreaker {
	if breaker := s.breakerOf[topicRoute{topic, route}]; breaker != nil {
		return breaker
	}
	endpoint := ""
	if s.options.route != nil {
		endpoint = s.options.route(topic, route)
	}
	if s.breakers[endpoint] == nil {
		s.breakers[endpoint] = newCircuitBreaker(s.options.maxInFlight, s.parts.settings.AckDeadline, s.parts.settings.backoff)
	}
	s.breakerOf[topicRoute{topic, route}] = s.breakers[endpoint]
	return s.breakers[endpoint]
}

// Close gives back the records that the session still holds.
func (s *session) Close() { s.close(s.stream != nil) }

// close takes cut to mean that the app may have crashed.
func (s *session) close(cut bool) {
	const reason = "the stream closed while the app held the record"
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return
	}
	s.closed = true
	s.parts.sessions.remove(s)
	now := time.Now()
	for s.oldest != nil {
		od := s.oldest
		if cut {
			od.takeBack(s.cutFailure(od, reason, now), now)
		} else {
			od.takeBack(s.failure(od, delivery.Returned, reason), now)
		}
	}
	s.parts.notices.dropSession(s)
	s.wake.Send()
	s.noticeDue.Send()
}
