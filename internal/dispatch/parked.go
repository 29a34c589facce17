package dispatch

import (
	"math"
	"slices"
	"time"

	"github.com/kafkasidecar/kafka-sidecar/internal/ack"
	"github.com/kafkasidecar/kafka-sidecar/internal/park"
	"github.com/kafkasidecar/kafka-sidecar/internal/record"
	"github.com/kafkasidecar/kafka-sidecar/internal/wake"
)

// Parked is the parked records of one live lane. It ties their index to that lane, and to
// a second in which those that are due are tried. The partition's worker does their I/O.
// It is safe for concurrent use.
type Parked struct {
	// writesDue and fetchDue are signalled when TakeWrites and TakeDue are worth calling.
	writesDue, fetchDue wake.Signal

	// The live lane's mutex guards the rest.
	live  *Lane
	index *park.Index
	// cost is the index's, as the memory budget knows it.
	cost int64
	// retries is nil until a record is due, and newRetries then makes it.
	retries    *Lane
	newRetries func() *Lane
	// fetchBy is the time before which a record that is due must wake the fetcher. It is
	// zero while the fetcher is at work or waits for room.
	fetchBy      time.Time
	fetchFailure string
	// fetchSuspended is set during a skip.
	fetchSuspended bool
	// keyHeld says that a live record waits for the retry lane to let go of its key.
	keyHeld bool
	waiters []tombstoneWaiter
}

// tombstoneWaiter waits until the records that were done by some moment have their tombstones.
type tombstoneWaiter struct {
	ended  int64
	stored chan bool
	// thenCommit has it wait for a commit too. The source would otherwise give a record
	// again that was parked and done since the last.
	thenCommit bool
}

// AddParkingLane is AddLane for a partition that has parked records, or may get some. It
// takes over what the scan has found, which may be nil.
func (d *Dispatcher) AddParkingLane(p record.Partition, topicID string, start record.Progress, found *park.Found) *Lane {
	ordering := d.settings.Ordering
	// Building the index takes long for many records, so it comes before the mutex.
	index := park.NewIndex(park.Rules{
		Group: d.settings.Group, Source: p, LogID: topicID, Keyed: ordering != ack.OrderNone, WaitInSource: ordering == ack.OrderPartition,
	}, found, start.Offset)
	d.mu.Lock()
	defer d.mu.Unlock()
	index.CountAgainst(&d.parkLimit)
	parked := &Parked{writesDue: wake.New(), fetchDue: wake.New(), index: index}
	policy := d.policy
	policy.Parking = liveParking{index.Live(), parked}
	parked.live = d.addLane(p, topicID, start, policy)
	parked.live.parked = parked
	parked.setCost(index.Cost())
	parked.newRetries = func() *Lane {
		policy.Parking, policy.MaxDoneRanges, policy.MaxOvertaken = index.Retries(), math.MaxInt, 0
		if policy.Ordering == ack.OrderPartition {
			policy.Ordering = ack.OrderKey
		}
		lane := d.newLane(p, policy, record.ProgressAt(0))
		lane.parked, lane.roomAvailable = parked, parked.fetchDue
		d.memory.divide(d.lanes.byToken)
		return lane
	}
	return parked.live
}

// liveParking keeps a live record back while its key's last parked one is with the app. That
// one may be done and deleted by then, after a late ack of an earlier delivery.
type liveParking struct {
	ack.Parking
	parked *Parked
}

func (l liveParking) Turn(r *record.Record) ack.Turn {
	turn := l.Parking.Turn(r)
	if retries := l.parked.retries; turn == ack.TurnSend && retries != nil && retries.ledger.HoldsKey(r.Key) {
		l.parked.keyHeld = true
		return ack.TurnWait
	}
	return turn
}

// Parked is nil unless the lane came from AddParkingLane.
func (l *Lane) Parked() *Parked { return l.parked }

// isRetries tells whether the lane is the one in which a partition's parked records are tried.
func (l *Lane) isRetries() bool { return l.parked != nil && l.parked.live != l }

// isLive tells whether the lane is a partition's own, which the app is told about.
func (l *Lane) isLive() bool { return !l.redrive && !l.isRetries() }

// liveLane is the lane itself, or the one whose parked records it tries.
func (l *Lane) liveLane() *Lane {
	if l.parked != nil {
		return l.parked.live
	}
	return l
}

// ReadToEnd says that the lane has had all that the log holds, by its leader's own word.
func (p *Parked) ReadToEnd() { p.live.update(p.index.ReadToEnd) }

// beforeChanged is the first step of either open lane's changed.
func (p *Parked) beforeChanged(l *Lane) {
	p.index.ReadUpTo(p.live.ledger.Next())
	l.ledger.TakeTurns(time.Now())
	if p.keyHeld && l == p.retries {
		p.keyHeld = false
		p.reconsider(false)
	}
	p.setCost(p.index.Cost())
	if p.index.HasWrites() {
		p.writesDue.Send()
	}
	if due, scheduled := p.index.NextDue(); scheduled && due.Before(p.fetchBy) {
		p.fetchBy = time.Time{}
		p.fetchDue.Send()
	}
}

func (p *Parked) setCost(cost int64) {
	if parts := &p.live.parts; cost != p.cost {
		parts.memory.addParked(cost-p.cost, parts.lanes.byToken)
		p.cost = cost
	}
}

// busy tells whether a drain must wait for the parked records.
func (p *Parked) busy() bool {
	return p.index.Writing() || p.retries != nil && p.retries.hasWorkOut()
}

// close follows the live lane's. What has yet to be written still can be.
func (p *Parked) close() {
	if p.retries != nil {
		p.retries.close()
	}
	p.setCost(0)
	wasFull := p.index.LimitIsFull()
	p.index.CountAgainst(&park.Limit{})
	if wasFull {
		p.live.parts.lanes.reconsider()
	}
	p.writesDue.Send()
}

func (p *Parked) release() {
	for _, w := range p.waiters {
		w.stored <- false
	}
	p.waiters = nil
	if p.retries != nil {
		p.retries.releaseOutputWaiters()
	}
}

// WritesDue is signalled when TakeWrites may have another answer.
func (p *Parked) WritesDue() <-chan struct{} { return p.writesDue }

// TakeWrites is park.Index.TakeWrites. Once the lane is closed, over says that nothing is
// left that is worth waiting for.
func (p *Parked) TakeWrites() (round park.Round, retryAt time.Time, over bool) {
	p.live.mu.Lock()
	defer p.live.mu.Unlock()
	if p.live.closed && !p.index.Writing() {
		return round, retryAt, true
	}
	round, retryAt = p.index.TakeWrites(time.Now())
	return round, retryAt, false
}

// Written takes the answer to TakeWrites. This is where the commit may pass a parked
// record, and where its key becomes free again.
func (p *Parked) Written(written park.Written) {
	p.live.mu.Lock()
	defer p.live.mu.Unlock()
	wasFull := p.index.LimitIsFull()
	places := p.index.Written(written, time.Now())
	p.answerWaiters()
	if p.live.closed {
		return
	}
	for _, place := range places {
		if place.Retries {
			p.retries.ledger.Parked(place.Offset)
		} else {
			p.live.ledger.Parked(place.Offset)
		}
	}
	if p.retries != nil {
		p.retries.changed()
	}
	p.reconsider(wasFull)
}

// Undeleted counts the records that are done and have no tombstone yet, and says why if a write has failed.
func (p *Parked) Undeleted() (count int64, why string) {
	p.live.mu.Lock()
	defer p.live.mu.Unlock()
	return p.index.Ended() - p.index.Deleted(), p.index.WriteFailure()
}

// awaitTombstones waits for those of all the parked records that are done now.
func (p *Parked) awaitTombstones(thenCommit bool) <-chan bool {
	stored := make(chan bool, 1)
	p.answerOnTombstones(thenCommit, stored)
	return stored
}

func (p *Parked) answerOnTombstones(thenCommit bool, stored chan bool) {
	p.waiters = append(p.waiters, tombstoneWaiter{p.index.Ended(), stored, thenCommit})
	p.answerWaiters()
}

// reconsider lets the records go on that waited for a tombstone, or for room under --max-parked.
func (p *Parked) reconsider(wasFull bool) {
	p.live.ledger.Reconsider()
	p.live.changed()
	if wasFull && !p.index.LimitIsFull() {
		p.live.parts.lanes.reconsider()
	}
}

func (p *Parked) answerWaiters() {
	p.waiters = slices.DeleteFunc(p.waiters, func(w tombstoneWaiter) bool {
		switch {
		case w.ended > p.index.Deleted():
			return false
		case w.thenCommit:
			p.live.answerOnCommit(p.live.ledger.Next(), w.stored)
		default:
			w.stored <- true
		}
		return true
	})
}
