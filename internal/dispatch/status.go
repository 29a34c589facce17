package dispatch

import (
	"time"

	"github.com/kafkasidecar/kafka-sidecar/internal/ack"
)

// Condition is the state of the app and of delivery as a whole.
type Condition struct {
	Paused bool
	// AppUnavailable says why no record can reach the app, and is empty when one can.
	// It may quote the app, so it is not for logs.
	AppUnavailable string
	// AppBroken says that dead letters are held back, because too many came in a row.
	AppBroken bool
	// ConcurrencyLimit is how many requests the webhook may have open at present,
	// over all its URLs. It is nil for streams.
	ConcurrencyLimit *int32
}

// Condition returns the present one.
func (d *Dispatcher) Condition() Condition {
	d.mu.Lock()
	defer d.mu.Unlock()
	condition := Condition{
		Paused: d.scheduler.paused, AppUnavailable: d.explainer.appUnavailable(nil), AppBroken: d.policy.Guard.Tripped(),
	}
	for _, s := range d.sessions.all {
		if s.requests != nil {
			condition.ConcurrencyLimit = new(int32(s.concurrencyLimit()))
		}
	}
	return condition
}

func (s *session) concurrencyLimit() int {
	if len(s.breakers) == 0 {
		return s.window
	}
	limit := 0
	for _, breaker := range s.breakers {
		limit += breaker.limit()
	}
	return min(limit, s.window)
}

// LaneState says in a word what a lane is doing.
type LaneState int

// The states, named as in the API.
const (
	Idle LaneState = iota + 1
	Flowing
	Waiting
	Blocked
	Paused
	Draining
)

// LaneStatus is what a lane knows of its partition.
type LaneStatus struct {
	State LaneState
	// Reason explains every state but Idle and Flowing. It may quote the app.
	Reason string
	// Next is the offset to read next.
	Next int64
	// InFlight counts the records that are with the app, and Waiting the others that are not done.
	InFlight, Waiting int
	// Unprepared is the part of Waiting that has yet to be decoded.
	Unprepared int
	// Publishing counts the records that have their verdict and await their outputs. They are not in Waiting.
	Publishing    int
	BufferedBytes int64
	// FirstOpen is the offset of the first record that is not done, or nil.
	FirstOpen *int64
	// TimeLag is the age of that record, and OldestOpen the time
	// since it first went out. Each is nil when it is unknown.
	TimeLag, OldestOpen *time.Duration
	// Failing is that record if it has failed, or else nil.
	Failing *FailingRecord
	Parked  ParkedStatus
}

// FailingRecord is a record that has failed and holds its partition's commit.
type FailingRecord struct {
	ack.Head
	ID string
	// NextAction says what will become of the record. It does not quote the app.
	NextAction string
	Outlook
}

// LoggableReason names the last failure without the app's own words.
func (f FailingRecord) LoggableReason() string { return f.Outcome.Loggable(f.Failure) }

// Status returns the lane's present status.
func (l *Lane) Status() LaneStatus {
	l.mu.Lock()
	defer l.mu.Unlock()
	now := time.Now()
	status := LaneStatus{
		Next: l.ledger.Next(), InFlight: l.ledger.Out(), Waiting: l.ledger.Pending() - l.ledger.Out() - l.ledger.Publishing(),
		Publishing: l.publishing(),
		Unprepared: l.ledger.Unprepared(), BufferedBytes: l.ledger.Cost(),
	}
	head, pending := l.head()
	if pending {
		status.FirstOpen = new(head.Offset)
		if produced, ok := head.Time(); ok {
			status.TimeLag = new(max(0, now.Sub(produced)))
		}
		if sent, ok := l.firstSends.of(head.Offset); ok {
			status.OldestOpen = new(now.Sub(sent))
		}
		if head.Failure != "" {
			status.Failing = new(l.failingRecord(head))
		}
	}
	status.State, status.Reason = l.parts.explainer.laneState(l, now)
	if l.parked != nil {
		l.parked.describe(&status)
	}
	return status
}

// AppUnavailable says why the lane's first record cannot reach the app. It is empty when it
// can, or there is none. It may quote the app.
func (l *Lane) AppUnavailable() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.closed || l.ledger.Pending() == 0 {
		return ""
	}
	return l.parts.explainer.appUnavailable(l)
}

// BlockedBy returns the failing record that holds the commit. It is false when the
// lane's first record has not failed, or may not be tried now.
func (l *Lane) BlockedBy() (FailingRecord, bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	head, _ := l.head()
	if head.Failure == "" || l.closed || l.draining || l.parts.explainer.paused() {
		return FailingRecord{}, false
	}
	return l.failingRecord(head), true
}

func (l *Lane) failingRecord(head ack.Head) FailingRecord {
	explainer := l.parts.explainer
	return FailingRecord{Head: head, ID: l.ids.Of(head.Record), NextAction: explainer.nextAction(l, head), Outlook: explainer.outlook(l, head)}
}
