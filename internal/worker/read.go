package worker

import (
	"context"
	"errors"
	"fmt"
	"time"

	pb "github.com/kafkasidecar/kafka-sidecar/api/gen/kafkasidecar/v1"
	"github.com/kafkasidecar/kafka-sidecar/internal/connect"
	"github.com/kafkasidecar/kafka-sidecar/internal/dispatch"
	"github.com/kafkasidecar/kafka-sidecar/internal/fetch"
	"github.com/kafkasidecar/kafka-sidecar/internal/record"
	"github.com/kafkasidecar/kafka-sidecar/internal/wake"
)

const (
	// While others wait, a partition gives its fetch slot up after slotTime, or after
	// slotIdleTime with a full lane.
	slotTime     = 2 * time.Second
	slotIdleTime = 100 * time.Millisecond
	// Each slot that yields nothing doubles the time of the next, so that a slow first
	// fetch is not thrown away for ever. After maxEmptySlots the partition is blocked.
	maxEmptySlots = 4
	// smallBacklog is what a partition may be behind and start without a slot, so
	// that many quiet partitions start at once.
	smallBacklog = 16
	// From manyPartitions on, those that have caught up suspend their fetching, and
	// look for a reason to go on every suspendCheck.
	manyPartitions = 100
	suspendCheck   = 500 * time.Millisecond
)

// fetchState is the state of one stretch of fetching into one lane.
type fetchState struct {
	lane *dispatch.Lane
	// queue is nil while the partition is not being fetched.
	queue Queue
	// slotSince is zero without a fetch slot, which a partition needs to leave records in its queue.
	slotSince time.Time
	// emptySlots counts the slots in a row, this one included, that have yielded nothing.
	emptySlots int
	slotTimer  *time.Timer
	behind     bool
	progressed bool
	// fingerprints is nil when the topic has an id.
	fingerprints *fingerprintCheck
}

func (r *fetchState) hasSlot() bool { return !r.slotSince.IsZero() }

// read moves records to the lane until the worker is stopped or its position is in
// doubt. It tells whether anything could be read.
func (w *Worker) read(ctx context.Context) (progressed bool, err error) {
	r := &fetchState{lane: w.Lane(), slotTimer: time.NewTimer(slotIdleTime), fingerprints: w.newFingerprintCheck()}
	defer r.slotTimer.Stop()
	defer w.stopFetching(r)
	r.behind = w.lastLog().Latest(w.parts.ReadCommitted)-r.lane.Next() > smallBacklog
	for ctx.Err() == nil && !w.mustMove() {
		err := w.readStep(ctx, r)
		if fetch.IsBadOffset(err) || errors.Is(err, errLogMayDiffer) {
			return r.progressed, err
		}
		if err != nil && ctx.Err() == nil {
			w.backOff(ctx, r, err)
		}
	}
	return r.progressed, nil
}

// mustMove tells whether an operator has reset the position, another partition has found
// the topic recreated, the retry topic has lost parked records, or the lane must start over.
func (w *Worker) mustMove() bool {
	w.mu.Lock()
	position, lane := *w.position, w.lane
	w.mu.Unlock()
	return lane.Rewound() || w.parts.Commands.PendingReset(w.partition, position) || w.parts.Locator.Outdated(w.partition.Topic, position) || w.relay.lost() != nil
}

// readStep does one thing, or waits for one.
func (w *Worker) readStep(ctx context.Context, r *fetchState) error {
	if r.fingerprints != nil {
		if err := r.fingerprints.checkIfDue(ctx, w.lastLog().Start); err != nil {
			return err
		}
	}
	room := r.lane.Room()
	switch {
	case room == 0:
		w.awaitRoom(ctx, r)
	case r.queue == nil:
		return w.startFetching(ctx, r)
	case r.hasSlot() && time.Since(r.slotSince) > slotTime<<r.emptySlots && w.parts.Slots.Contended():
		w.stopFetching(r)
		if r.emptySlots == maxEmptySlots {
			return errors.New("no record arrived during several fetch slots in a row")
		}
	default:
		return w.transferBatch(ctx, r, room)
	}
	return nil
}

// awaitRoom waits while the lane is full. librdkafka goes on filling the queue, so
// the partition keeps fetching only with a slot that nobody else wants.
func (w *Worker) awaitRoom(ctx context.Context, r *fetchState) {
	if r.queue != nil && !r.hasSlot() {
		if w.parts.Slots.TryAcquire() {
			r.slotSince = time.Now()
		} else {
			w.stopFetching(r)
		}
	}
	if slotIdle := w.await(ctx, r, r.lane.RoomAvailable()); slotIdle && w.parts.Slots.Contended() {
		w.stopFetching(r)
	}
}

// await waits for the event. It also ends on a command, when a fingerprint is to be
// checked, and after slotIdleTime if the partition has a slot.
func (w *Worker) await(ctx context.Context, r *fetchState, event <-chan struct{}) (slotIdle bool) {
	var idle, checkDue <-chan time.Time
	if r.fingerprints != nil {
		checkDue = time.After(r.fingerprints.dueIn())
	}
	if r.hasSlot() {
		r.slotTimer.Reset(slotIdleTime)
		idle = r.slotTimer.C
	}
	select {
	case <-idle:
		return true
	case <-event:
	case <-checkDue:
	case <-w.commandsChanged:
	case <-ctx.Done():
	}
	return false
}

func (w *Worker) startFetching(ctx context.Context, r *fetchState) (err error) {
	if r.behind {
		w.awaitsSlot.Store(true)
		defer w.awaitsSlot.Store(false)
		if !w.parts.Slots.Acquire(ctx.Done(), w.commandsChanged) {
			return nil
		}
		r.slotSince, r.emptySlots = time.Now(), min(r.emptySlots+1, maxEmptySlots)
	}
	from, epoch := w.fetchFrom(r.lane)
	r.queue, err = w.parts.Fetcher.Start(w.partition, from, epoch)
	return err
}

func (w *Worker) stopFetching(r *fetchState) {
	if r.queue != nil {
		r.queue.Stop()
		r.queue, r.behind = nil, true
	}
	w.releaseSlot(r)
}

func (w *Worker) releaseSlot(r *fetchState) {
	if r.hasSlot() {
		r.slotSince = time.Time{}
		w.parts.Slots.Release()
	}
}

// transferBatch passes one batch through the stages to the lane, or waits for the next.
func (w *Worker) transferBatch(ctx context.Context, r *fetchState, room int64) error {
	batch := r.queue.Read(room)
	if len(batch.Records) > 0 || batch.AtEnd {
		if err := w.prepare(ctx, r, batch.Records, room-batch.Cost); err != nil {
			return err
		}
		r.lane.Append(batch.Records, batch.Block, batch.Cost, batch.End)
		if len(batch.Records) > 0 {
			w.lastRead.Store(time.Now().UnixMilli())
		}
		if r.emptySlots > 0 && r.hasSlot() {
			r.slotSince = time.Now()
		}
		r.emptySlots = 0
		if !r.progressed {
			r.progressed = true
			w.clearProblem()
		}
	}
	if r.hasSlot() && (batch.AtEnd || batch.Emptied && r.caughtUp()) {
		w.releaseSlot(r)
		if batch.Err == nil && w.parts.Slots.Contended() && w.parts.Topics.TotalPartitions() >= manyPartitions {
			w.suspendFetching(ctx, r)
			return nil
		}
	}
	if batch.Emptied {
		w.await(ctx, r, r.queue.Filled())
	}
	return batch.Err
}

// prepare runs the stages, and fails unless the records are of the log that the lane is for.
func (w *Worker) prepare(ctx context.Context, r *fetchState, read []record.Record, room int64) error {
	for _, stage := range w.parts.Stages {
		if err := stage.Prepare(ctx, w.partition, read, room); err != nil {
			return err
		}
	}
	if r.fingerprints != nil {
		if err := r.fingerprints.admit(ctx, read); err != nil {
			return err
		}
	}
	return w.checkAgainstDone(read)
}

// suspendFetching keeps a partition that has worked off its backlog out of the
// fetches until the others have too, or its log may have grown. librdkafka names
// every partition in every fetch, which with hundreds costs more than the records.
func (w *Worker) suspendFetching(ctx context.Context, r *fetchState) {
	w.stopFetching(r)
	r.behind = false
	next := r.lane.Next()
	for w.parts.Slots.Contended() && w.seenToEndAt(next) && !w.mustMove() && ctx.Err() == nil {
		wake.Sleep(ctx, suspendCheck, w.commandsChanged)
	}
}

func (r *fetchState) caughtUp() bool {
	end, known := r.queue.HighWatermark()
	return r.progressed && known && r.lane.Next() >= end
}

// backOff has fetching start again after the lane's last record, so that nothing
// that librdkafka could not read is passed over.
func (w *Worker) backOff(ctx context.Context, r *fetchState, err error) {
	w.stopFetching(r)
	r.progressed = false
	// A batch that cannot be fetched may have been skipped before the lane reached it.
	defer r.lane.AdvancePastDone()
	w.setProblem(pb.PartitionStatus_STATE_BLOCKED,
		fmt.Sprintf("%v cannot be fetched at offset %d: %s", w.partition, r.lane.Next(), connect.Explain(err)))
	// Only a reset cuts the wait short, and no other command.
	until := time.Now().Add(fetch.ErrorBackoff)
	for time.Now().Before(until) && !w.mustMove() {
		if !wake.Sleep(ctx, time.Until(until), w.commandsChanged) {
			return
		}
	}
}
