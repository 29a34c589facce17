// Package dispatch shares one subscription's app among its partitions. It owns
// their ledgers and all that they have in common: limits, deadlines, memory and
// what is known of the app. One mutex guards it, and it does no I/O.
//
// A worker appends records to its Lane. The scheduler hands them to a session, which
// is a Stream or a RequestSession. The app's verdict comes back through Settler or
// RequestSession.Answer, and Lane.Snapshot then shows what may be committed.
package dispatch

import (
	"sync"
	"time"

	"github.com/kafkasidecar/kafka-sidecar/internal/ack"
	"github.com/kafkasidecar/kafka-sidecar/internal/delivery"
	"github.com/kafkasidecar/kafka-sidecar/internal/park"
	"github.com/kafkasidecar/kafka-sidecar/internal/wake"
)

// Dispatcher is where a subscription's workers leave records, and where its
// transports get them. It wires the package's parts together.
type Dispatcher struct {
	settings *Settings

	commitWanted   wake.Signal
	deadLettersDue wake.Signal
	unpreparedDue  wake.Signal

	// mu guards all the parts below, and every lane and session.
	mu        sync.Mutex
	policy    ack.Policy
	parkLimit park.Limit
	dueTimer  *dueTimer
	lanes     *laneSet
	sessions  *sessionSet
	memory    *memoryBudget
	notices   *pendingNotices
	isolation *isolation
	scheduler *scheduler
	explainer *explainer
	// outbox is nil without Settings.OutputMemory.
	outbox *outbox
}

// New makes a dispatcher with no lane and no session. observe may be nil.
func New(settings Settings, observe delivery.Observer) *Dispatcher {
	d := &Dispatcher{
		settings:       &settings,
		parkLimit:      park.Limit{Max: settings.MaxParked},
		commitWanted:   wake.New(),
		deadLettersDue: wake.New(),
		unpreparedDue:  wake.New(),
		lanes:          &laneSet{byToken: map[token]*Lane{}},
		sessions:       &sessionSet{appChanged: wake.New()},
		memory:         newMemoryBudget(settings.Memory, settings.MaxBatch),
		notices:        &pendingNotices{token: newToken(), awaited: map[uint64]*notice{}},
	}
	d.dueTimer = &dueTimer{fire: d.runDue}
	d.policy = ack.Policy{
		Ordering:       settings.Ordering,
		MaxOpenBatches: settings.MaxOpenBatches,
		MaxAttempts:    settings.MaxAttempts,
		DeadLetters:    settings.DeadLetters,
		Prepares:       settings.Prepares,
		MaxDoneRanges:  settings.MaxDoneRanges,
		MaxOvertaken:   settings.MaxScattered,
		RetryDelays:    settings.RetryDelays,
		BackoffMax:     settings.BackoffMax,
		Backoff:        d.settings.backoff,
		Allowance:      d.memory.allowance,
		Guard:          &ack.BrokenAppGuard{Limit: settings.MaxConsecutiveDeadLetters},
		SchemaGuard:    &ack.BrokenAppGuard{Limit: settings.MaxConsecutiveDeadLetters},
		Counts:         &ack.Counts{},
	}
	if settings.OutputMemory > 0 {
		d.outbox = newOutbox(d.settings, d.sessions, d.dueTimer, d.commitWanted)
	}
	d.isolation = &isolation{sessions: d.sessions}
	d.scheduler = &scheduler{
		settings: d.settings, lanes: d.lanes, sessions: d.sessions, memory: d.memory, isolation: d.isolation,
		dueTimer: d.dueTimer, limiter: newLimiter(settings.Rate), deadLettersDue: d.deadLettersDue, observe: observe, outbox: d.outbox,
	}
	d.explainer = &explainer{settings: d.settings, lanes: d.lanes, sessions: d.sessions, isolation: d.isolation, scheduler: d.scheduler}
	return d
}

// laneParts is what each lane is handed.
func (d *Dispatcher) laneParts() laneParts {
	return laneParts{
		guard: d.policy.Guard, lanes: d.lanes, memory: d.memory, notices: d.notices, dueTimer: d.dueTimer, explainer: d.explainer,
		wakeSessions: d.sessions.wakeAll, commitWanted: d.commitWanted, deadLettersDue: d.deadLettersDue,
		unpreparedDue: d.unpreparedDue, outbox: d.outbox,
	}
}

// sessionParts is what each session is handed.
func (d *Dispatcher) sessionParts() sessionParts {
	return sessionParts{
		settings: d.settings, sessions: d.sessions, scheduler: d.scheduler, isolation: d.isolation,
		notices: d.notices, dueTimer: d.dueTimer,
	}
}

// SetPaused stops or restarts the handing out of records. Verdicts still count.
func (d *Dispatcher) SetPaused(paused bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.scheduler.paused = paused
	if d.settings.Filters {
		// What a filter excludes fills no lane, so the commit would go on moving.
		d.memory.readingPaused = paused
		for _, lane := range d.lanes.byToken {
			lane.changed()
		}
	}
	d.sessions.wakeAll()
}

// Close ends every session once it has had its notices.
func (d *Dispatcher) Close() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.dueTimer.stop()
	d.sessions.close()
}

// AppChanged is signalled when the answer of AppPresent may have changed.
func (d *Dispatcher) AppChanged() <-chan struct{} { return d.sessions.appChanged }

// CommitWanted is signalled when somebody waits for a commit.
func (d *Dispatcher) CommitWanted() <-chan struct{} { return d.commitWanted }

// AppPresent tells whether a stream is open or the webhook accepts connections.
func (d *Dispatcher) AppPresent() bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.sessions.anyReachable()
}

// Counts returns what became of the records so far.
func (d *Dispatcher) Counts() ack.Counts {
	d.mu.Lock()
	defer d.mu.Unlock()
	return *d.policy.Counts
}

// runDue expires deliveries and ends back-offs. The timer calls it.
func (d *Dispatcher) runDue() {
	d.mu.Lock()
	defer d.mu.Unlock()
	now := time.Now()
	d.dueTimer.fired()
	for _, s := range d.sessions.all {
		if !d.sessions.deadlinesStopped {
			s.expire(now)
		}
	}
	for _, lane := range d.lanes.byToken {
		if !lane.ledger.NextWake().IsZero() {
			lane.ledger.Wake(now)
			lane.changed()
		}
	}
	d.sessions.wakeAll()
}

// Ordering is the subscription's.
func (d *Dispatcher) Ordering() ack.Ordering { return d.settings.Ordering }
