package dispatch

import (
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/kafkasidecar/kafka-sidecar/internal/ack"
	"github.com/kafkasidecar/kafka-sidecar/internal/delivery"
	"github.com/kafkasidecar/kafka-sidecar/internal/record"
	"github.com/kafkasidecar/kafka-sidecar/internal/wake"
)

// laneParts is what a lane shares with the subscription's other lanes.
type laneParts struct {
	guard     *ack.BrokenAppGuard
	lanes     *laneSet
	memory    *memoryBudget
	notices   *pendingNotices
	dueTimer  *dueTimer
	explainer *explainer
	// outbox may be nil.
	outbox *outbox

	wakeSessions   func()
	commitWanted   wake.Signal
	deadLettersDue wake.Signal
	unpreparedDue  wake.Signal
}

// Lane is one partition's ledger from one position on. A move of the position
// takes a new lane, which fences the ack ids of the old.
type Lane struct {
	token     token
	partition record.Partition
	ids       record.IDs
	// redrive marks a lane of dead letters, which the app is not told about.
	redrive bool
	// replay marks a redrive lane of replayed records, which go after all others.
	replay bool
	// parked is set in a lane that parks, and in the one where its parked records are tried.
	parked *Parked
	// roomAvailable is signalled when Room may have become positive.
	roomAvailable wake.Signal
	// settled is closed when a draining lane has nothing open, or a redrive's is all done.
	settled chan struct{}

	// mu is the subscription's one mutex, and guards the rest.
	mu     *sync.Mutex
	parts  laneParts
	ledger *ack.Ledger
	// deliveries has an entry for each delivery that the ledger still keeps, by Seq.
	deliveries map[uint64]*openDelivery
	// queued and busy belong to the laneSet, and usage to the memoryBudget.
	queued, busy bool
	usage        memoryUsage
	draining     bool
	closed       bool
	isSettled    bool
	// nextTooLarge says that its next record did not fit the stream that last asked.
	nextTooLarge bool
	// unconfirmed holds the notices about this lane that wait for an ack.
	unconfirmed []*notice
	// deadLettersInFlight counts the dead letters that are being written.
	deadLettersInFlight int
	deadLettered        int64
	// filtered is kept only in a redrive's lane.
	filtered      []int64
	firstSends    firstSends
	commitWaiters []commitWaiter
	// committed is the last snapshot that Kafka holds, if it had no more to tell than its offset.
	committed *Snapshot

	outputWaiters []outputWaiter
	onRewind      wake.Signal
	// skipping is the records whose outputs a skip withholds.
	skipping record.Range
	// rewound is set when outputs of the lane's records were dropped, so that it must be read again.
	rewound atomic.Bool
}

// AddLane starts delivering a partition from a position, and announces it.
func (d *Dispatcher) AddLane(p record.Partition, topicID string, start record.Progress) *Lane {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.addLane(p, topicID, start, d.policy)
}

func (d *Dispatcher) addLane(p record.Partition, topicID string, start record.Progress, policy ack.Policy) *Lane {
	// The time comes from another pod's clock, which may be far ahead.
	start.RetryAt = min(start.RetryAt, time.Now().Add(delivery.MaxDuration).UnixMilli())
	lane := d.newLane(p, policy, start)
	lane.ids = record.NewIDs(p, topicID)
	d.memory.divide(d.lanes.byToken)
	for _, s := range d.sessions.all {
		d.notices.announce(s, lane)
	}
	return lane
}

// AddRedriveLane delivers dead letters that came from one partition, in no
// order. The records have their Origin set. If that marks them as replayed, they keep
// the subscription's ordering among themselves, and live records go first.
func (d *Dispatcher) AddRedriveLane(origin record.Partition, records []record.Record) *Lane {
	d.mu.Lock()
	defer d.mu.Unlock()
	policy := d.policy
	policy.MaxDoneRanges, policy.MaxOvertaken = math.MaxInt, 0
	replay := records[0].Origin != nil && records[0].Origin.Replayed
	if replay {
		d.lanes.replays++
	} else {
		policy.Ordering = ack.OrderNone
	}
	lane := d.newLane(origin, policy, record.ProgressAt(records[0].Offset))
	lane.redrive, lane.replay = true, replay
	lane.ledger.Append(records, nil, 0)
	lane.changed()
	return lane
}

func (d *Dispatcher) newLane(p record.Partition, policy ack.Policy, start record.Progress) *Lane {
	lane := &Lane{
		token: newToken(), partition: p, roomAvailable: wake.New(), settled: make(chan struct{}),
		mu: &d.mu, parts: d.laneParts(), ledger: ack.New(policy, start), deliveries: map[uint64]*openDelivery{},
	}
	d.lanes.byToken[lane.token] = lane
	return lane
}

// Append takes in records that cost so many bytes, and then knows of no further
// record below end. It takes over the caller's hold of their block, which may be nil.
func (l *Lane) Append(records []record.Record, block *record.Block, cost, end int64) {
	l.update(func() {
		l.ledger.Append(records, block, cost)
		l.ledger.Advance(end)
	})
}

// Jump gives up the unread offsets below the given one.
func (l *Lane) Jump(offset int64) { l.update(func() { l.ledger.Jump(offset) }) }

// update changes the ledger under the mutex, unless the lane is closed.
func (l *Lane) update(change func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.closed {
		change()
		l.changed()
	}
}

// Room is how many bytes of records the lane wants now. After 0, RoomAvailable says
// when to ask again.
func (l *Lane) Room() int64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.parts.memory.roomToRead(l)
}

// RoomAvailable is signalled when Room is worth asking again.
func (l *Lane) RoomAvailable() <-chan struct{} { return l.roomAvailable }

// Next returns the offset to read next.
func (l *Lane) Next() int64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.ledger.Next()
}

// LastRead returns the offset after the last record read, and that record's epoch.
func (l *Lane) LastRead() (end int64, epoch int32) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.ledger.LastRead()
}

// Settled is closed when a lane that is being revoked has nothing left to wait
// for, or when all of a redrive's records are done.
func (l *Lane) Settled() <-chan struct{} { return l.settled }

// DeadLettered counts the lane's records that were written to the dead-letter topic.
func (l *Lane) DeadLettered() int64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.deadLettered
}

// Close fences the lane's ack ids and frees its share of the limits. Its
// Snapshot is final from then on.
func (l *Lane) Close() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.close()
}

func (l *Lane) close() {
	if l.closed {
		return
	}
	l.ledger.Abandon()
	l.closed = true
	l.parts.lanes.remove(l)
	l.parts.notices.dropLane(l)
	l.changed()
	l.parts.memory.divide(l.parts.lanes.byToken)
	if l.parked != nil && l.isLive() {
		l.parked.close()
	}
	if l.parts.outbox != nil {
		l.parts.outbox.dropLane(l)
	}
}

// Closed tells whether Close has been called.
func (l *Lane) Closed() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.closed
}

// changed brings all that depends on the ledger up to date. It must follow every
// change of the ledger.
func (l *Lane) changed() {
	lanes := l.parts.lanes
	if l.parts.outbox != nil && !l.closed {
		l.parts.outbox.follow(l)
	}
	if l.parked != nil && !l.closed {
		l.parked.beforeChanged(l)
	}
	l.ledger.Closed(func(seq uint64) {
		od := l.deliveries[seq]
		od.session.finish(od)
	})
	l.ledger.Dropped(func(seq uint64) { delete(l.deliveries, seq) })
	lanes.setBusy(l, len(l.ledger.Deliveries()) > 0)
	if !l.closed {
		if !l.queued && !l.draining && l.ledger.Hold() == ack.NoHold {
			lanes.enqueue(l)
		}
		if l.ledger.HasDeadLetters() {
			l.parts.deadLettersDue.Send()
		}
		l.parts.dueTimer.fireBy(l.ledger.NextWake())
		l.parts.memory.account(l)
		if records, _ := l.parts.memory.roomToPrepare(l); records > 0 {
			l.parts.unpreparedDue.Send()
		}
	}
	if settling := l.liveLane(); !settling.isSettled && settling.nothingLeft() {
		settling.isSettled = true
		close(settling.settled)
	}
	// The ack of all that was read gives a session nothing to send or report.
	if len(lanes.ready) > 0 || l.ledger.Pending() > 0 || l.usage.outOfMemory {
		l.parts.wakeSessions()
	}
}

func (l *Lane) nothingLeft() bool {
	switch {
	case l.closed, l.redrive && l.ledger.Pending() == 0:
		return true
	case !l.draining, l.hasWorkOut(), l.parked != nil && l.parked.busy():
		return false
	}
	return !slices.ContainsFunc(l.unconfirmed, func(n *notice) bool { return n.Kind == delivery.Revoking })
}

// hasWorkOut tells whether the app, or the writer of dead letters or of outputs, has yet to answer.
func (l *Lane) hasWorkOut() bool {
	return l.busy || l.deadLettersInFlight > 0 || l.ledger.HasDeadLetters() || l.awaitsOutputs(false)
}
