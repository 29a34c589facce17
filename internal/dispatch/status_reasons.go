package dispatch

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/kafkasidecar/kafka-sidecar/internal/ack"
	"github.com/kafkasidecar/kafka-sidecar/internal/delivery"
)

// An answer that takes this long is worth naming, although it is not yet late.
const slowAnswer = 10 * time.Second

// explainer says in words why records do not flow, and what would help. It reads the
// parts that can hold a record up, and decides nothing.
type explainer struct {
	settings  *Settings
	lanes     *laneSet
	sessions  *sessionSet
	isolation *isolation
	scheduler *scheduler
}

func (e *explainer) paused() bool { return e.scheduler.paused }

func (e *explainer) laneState(l *Lane, now time.Time) (LaneState, string) {
	head, pending := l.head()
	switch {
	case l.draining:
		return Draining, "the partition is being released once the app has answered"
	case e.paused():
		return Paused, "the group is paused"
	case head.DeadLetterError != "":
		why := fmt.Sprintf("the dead letter of offset %d cannot be written: %s", head.Offset, head.DeadLetterError)
		return Blocked, joinReasons(why, e.behindFailure(l, now))
	case head.Publishing && head.Failure != "":
		why := fmt.Sprintf("offset %d has its verdict, but %s", head.Offset, head.Failure)
		return Blocked, joinReasons(why, e.nextAction(l, head), e.waitsForOutbox(l))
	case l.parked.trouble() != "":
		return Blocked, joinReasons(l.parked.trouble(), e.behindFailure(l, now))
	case l.ledger.BehindParked():
		return e.behindParked(l, head)
	case head.Outcome == delivery.AwaitsSchema:
		why := fmt.Sprintf("offset %d waits for its schema: %s", head.Offset, head.Failure)
		return Blocked, joinReasons(why, e.nextAction(l, head), e.behindFailure(l, now))
	case head.Failure != "":
		why := fmt.Sprintf("offset %d has failed: %s", head.Offset, head.Failure)
		return Blocked, joinReasons(why, e.nextAction(l, head), e.behindFailure(l, now))
	case !pending && !l.usage.outOfMemory:
		return Idle, ""
	}
	why := e.waitsFor(l, now)
	if why == "" {
		return Flowing, ""
	}
	if pending {
		why = fmt.Sprintf("%s; offset %d holds the commit", why, head.Offset)
	}
	return Waiting, why
}

// nextAction says what will become of a record that keeps failing.
func (e *explainer) nextAction(l *Lane, head ack.Head) string {
	switch {
	case head.Publishing:
		return e.outputAction(head)
	case head.DeadLetterError != "":
		return "its dead letter cannot be written: " + head.DeadLetterError
	case head.Outcome == delivery.AwaitsSchema:
		return "it spends no attempt, and goes out once the registry gives the schema"
	case e.parkingAction(l, head) != "":
		return e.parkingAction(l, head)
	case !e.settings.DeadLetters && head.Outcome.BeforeDelivery():
		return "with no dead-letter topic it stays until the settings let it through or `sidecar skip` names it"
	case head.HeldBack && head.Outcome.BeforeDelivery():
		return "so many records have failed in this way that the registry or the settings seem wrong, so one a minute is dead-lettered"
	case !e.settings.DeadLetters:
		return "with no dead-letter topic it is retried until it succeeds or `sidecar skip` names it"
	case head.HeldBack:
		return "the app seems broken, so it is retried without spending attempts"
	}
	return fmt.Sprintf("it is dead-lettered after %d attempts", e.settings.MaxAttempts)
}

// behindFailure says why the records behind a failed one do not go out either.
func (e *explainer) behindFailure(l *Lane, now time.Time) string {
	if e.settings.Ordering == ack.OrderPartition {
		if why := e.appUnavailable(l); why != "" {
			return why
		}
		if l.ledger.Pending() > 1 {
			return "in partition order the records behind it wait (with --ordering key, other keys would go on)"
		}
		return ""
	}
	if why := e.waitsFor(l, now); why != "" {
		return "the records behind it wait too: " + why
	}
	return ""
}

// waitsFor names what keeps the lane's records from the app, if anything does.
func (e *explainer) waitsFor(l *Lane, now time.Time) string {
	if why := cmp.Or(e.appUnavailable(l), e.waitsForOutbox(l), e.runAheadLimit(l)); why != "" {
		return why
	}
	switch {
	case l.busy:
		oldest := l.deliveries[l.ledger.Deliveries()[0].Seq]
		// A limit that is full beside prompt answers only sets the pace.
		if waited := now.Sub(oldest.deadlineSetAt); waited > slowAnswer {
			return joinReasons(fmt.Sprintf("the app has not answered for %v", waited.Round(time.Second)), e.sendingLimit(l, now))
		}
		return ""
	case len(l.unconfirmed) > 0:
		return "the app has not confirmed the assignment"
	case !l.queued && l.ledger.Unprepared() > 0:
		return "its records are waiting to be decoded"
	case now.Before(e.isolation.holdsUntil()):
		return "a record that may have crashed the app is being tried alone"
	}
	why := e.sendingLimit(l, now)
	if why == "" && l.queued && !slices.ContainsFunc(e.sessions.all, (*session).takesMessages) {
		return "the app is not reading its stream"
	}
	return why
}

// takesMessages is false for a stream that has been sending one message for long.
func (s *session) takesMessages() bool {
	return s.stream == nil || s.stream.sendingSince.IsZero() || time.Since(s.stream.sendingSince) <= slowAnswer
}

// appUnavailable says why the lane's first record cannot reach the app, or is empty when
// it can. Without a lane it asks the same of any record.
func (e *explainer) appUnavailable(l *Lane) string {
	why := "no stream is open: the app has not connected"
	if e.settings.Webhook {
		why = "the webhook accepts no connection"
	}
	for _, s := range e.sessions.all {
		if !s.reachable {
			continue
		}
		breakers := s.breakers
		if l != nil {
			breakers = map[string]*circuitBreaker{"": s.breakerFor(l.partition.Topic, l.headRoute())}
		}
		if len(breakers) == 0 {
			return ""
		}
		for _, breaker := range breakers {
			// Once records that hang are gone, none may be left to show that the app works.
			if !breaker.down || breaker.timedOut && l == nil && e.lanes.allDone() {
				return ""
			}
			why = "the app is unavailable: " + breaker.reason
		}
	}
	return why
}

func (l *Lane) headRoute() int {
	if head, pending := l.ledger.Head(); pending {
		return head.Route()
	}
	return 0
}

// runAheadLimit names the limit that keeps the lane from running ahead of the
// records that are not done, and the cure. Only those records can lift it.
func (e *explainer) runAheadLimit(l *Lane) string {
	const cure = "have the app finish the records that are stuck, or `sidecar skip` them"
	switch e.scheduler.fullLimit(l) {
	case delivery.LimitMemory:
		if head, _ := l.ledger.Head(); head.Publishing {
			return fmt.Sprintf("its share of --memory is full, and %d records await their outputs (raise --memory, if Kafka keeps up)", l.ledger.Publishing())
		}
		return fmt.Sprintf("its share of --memory is full with %d unfinished records (raise --memory, %s)", l.ledger.Pending(), cure)
	case delivery.LimitAckedRanges:
		return fmt.Sprintf("more out-of-order acks might not fit the commit's metadata (%s)", cure)
	default:
		return ""
	}
}

// sendingLimit names the limit that keeps the lane's next record from going out
// until the app answers, and the cure.
func (e *explainer) sendingLimit(l *Lane, now time.Time) string {
	if l.ledger.Hold() == ack.HoldOpenBatches {
		return "in partition order its next records wait for that (see --max-open-batches and --ordering)"
	}
	if !l.queued {
		return ""
	}
	// A rate only sets the pace, unless it leaves each lane a turn very seldom.
	if e.scheduler.rateExhausted(now) && e.settings.Rate*slowAnswer.Seconds() < float64(len(e.lanes.ready)) {
		return "it waits for its turn under --rate (raise that)"
	}
	var why string
	for _, s := range e.sessions.all {
		why = e.sessionLimit(s, l)
		if why == "" {
			return ""
		}
	}
	return why
}

// sessionLimit names the limit that keeps one session from taking the lane's next record.
func (e *explainer) sessionLimit(s *session, l *Lane) string {
	breaker := s.breakerFor(l.partition.Topic, l.ledger.NextRoute())
	concurrency := breaker.concurrency.current()
	switch {
	case s.requests != nil && breaker.full() && concurrency < s.options.maxInFlight:
		return fmt.Sprintf("the app works off only %d requests at once in time (give it more workers, or raise --ack-deadline)", concurrency)
	case l.nextTooLarge:
		return "the app holds as much as its stream's max_in_flight_bytes allows (raise that, or answer sooner)"
	case e.scheduler.freeFor(s, l) > 0:
		return ""
	case s.window < s.options.maxInFlight:
		return fmt.Sprintf("missed deadlines have lowered the stream's limit to %d records (answer sooner, or raise --ack-deadline)", s.window)
	case s.options.maxInFlight < e.settings.MaxInFlight:
		return "the app holds as much as its stream's max_in_flight allows (raise that, or answer sooner)"
	}
	return "the app holds as much as --max-in-flight allows (raise that, or answer sooner)"
}

func joinReasons(reasons ...string) string {
	return strings.Join(slices.DeleteFunc(reasons, func(reason string) bool { return reason == "" }), "; ")
}
