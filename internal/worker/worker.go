// Package worker is one partition's life: it finds the position, moves records from
// librdkafka to the partition's lane, and releases the partition.
package worker

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	pb "github.com/kafkasidecar/kafka-sidecar/api/gen/kafkasidecar/v1"
	"github.com/kafkasidecar/kafka-sidecar/internal/checkpoint"
	"github.com/kafkasidecar/kafka-sidecar/internal/commit"
	"github.com/kafkasidecar/kafka-sidecar/internal/dispatch"
	"github.com/kafkasidecar/kafka-sidecar/internal/fetch"
	"github.com/kafkasidecar/kafka-sidecar/internal/park"
	"github.com/kafkasidecar/kafka-sidecar/internal/problem"
	"github.com/kafkasidecar/kafka-sidecar/internal/record"
	recovery "github.com/kafkasidecar/kafka-sidecar/internal/recover"
	"github.com/kafkasidecar/kafka-sidecar/internal/wake"
)

// maxRepairs is how often in a row a repair may fail before that is fatal.
const maxRepairs = 5

// Worker is one assigned partition, from finding its position to releasing it.
type Worker struct {
	parts       *Parts
	partition   record.Partition
	commits     *commit.Partition
	checkpoints *checkpoint.Partition

	// commandsChanged is signalled when a reset may have been requested, or parked records lost.
	commandsChanged wake.Signal
	skips           chan *skipRequest
	lossDecisions   chan *lossDecision
	// stopWorking starts the release, and stopOwning cuts it short.
	stopWorking, stopOwning context.CancelFunc
	lost                    atomic.Bool
	// awaitsSlot keeps a partition that waits for a fetch slot from counting as stalled.
	awaitsSlot atomic.Bool
	// lastRead is when records last entered the lane, in Unix milliseconds.
	lastRead atomic.Int64
	done     chan struct{}

	// These belong to the worker's goroutine, until done is closed.
	outcome Outcome
	// reported is the recovery that has been reported but is not yet committed.
	reported *pb.Recovery
	// relay is set while the lane has one. seenLoss holds until it is accepted or disproved.
	relay    *parkedRelay
	seenLoss *park.LossError
	// blocked belongs to the caller of LogIfBlocked.
	blocked blockedRecord

	mu            sync.Mutex
	drainDeadline time.Time
	// position is where the lane started, or will. It is nil until one is found.
	position *recovery.Position
	lane     *dispatch.Lane
	// log is the partition's extent as of measuredAt.
	log        record.Log
	measuredAt time.Time
	// emptyAt is the offset at which the lane has been empty since emptySince,
	// although the log has more.
	emptyAt    int64
	emptySince time.Time
	// reason and state override the lane's in the status, unless reason is empty.
	reason string
	state  pb.PartitionStatus_State
	fatal  error
	// loadingParked says that the lane waits for the parked records, and lostParked for a
	// decision about their loss.
	loadingParked, lostParked bool
}

// Start starts the worker's goroutine. The caller must Stop it and Wait for it.
func Start(parts *Parts, p record.Partition) *Worker {
	w := &Worker{
		parts: parts, partition: p, commandsChanged: wake.New(), skips: make(chan *skipRequest),
		lossDecisions: make(chan *lossDecision), done: make(chan struct{}),
	}
	w.commits = parts.Committer.Track(p, w.pendingCommit, w.allCommitted)
	w.checkpoints = parts.Checkpoints.Track(p, w.commits)
	owning, stopOwning := context.WithCancel(context.Background())
	working, stopWorking := context.WithCancel(owning)
	w.stopWorking, w.stopOwning = stopWorking, stopOwning
	go func() {
		defer close(w.done)
		defer stopOwning()
		defer w.checkpoints.Untrack()
		defer w.commits.Untrack()
		w.work(working)
		w.release(owning)
	}()
	return w
}

// work reads the partition, and finds its position again whenever that is in doubt.
func (w *Worker) work(ctx context.Context) {
	failures := 0
	for w.findPosition(ctx) {
		progressed, err := w.readUntilSkip(ctx)
		if progressed {
			failures = 0
		}
		if !fetch.IsBadOffset(err) {
			continue
		}
		failures++
		if failures == maxRepairs {
			failures = 0
			w.failOrHold(ctx, fmt.Errorf("%v cannot be read after %d repairs of its position: %w", w.partition, maxRepairs, err))
		}
		wake.Sleep(ctx, time.Duration(failures-1)*500*time.Millisecond, nil)
	}
}

// failOrHold ends the process, or with --on-fatal=hold waits a little for a repair.
func (w *Worker) failOrHold(ctx context.Context, err error) {
	const holdInterval = 3 * time.Second
	w.setProblem(pb.PartitionStatus_STATE_HELD, err.Error())
	if w.parts.Settings.HoldOnFatal {
		wake.Sleep(ctx, holdInterval, w.commandsChanged)
		return
	}
	w.mu.Lock()
	w.fatal = err
	w.mu.Unlock()
	w.parts.Fail(ctx, w)
	<-ctx.Done()
}

// Partition is the one that the worker reads.
func (w *Worker) Partition() record.Partition { return w.partition }

// Lane returns the partition's lane. It is nil until the partition has a position.
func (w *Worker) Lane() *dispatch.Lane {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.lane
}

// Starting tells whether the worker is still looking for its first position.
func (w *Worker) Starting() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.position == nil && w.fatal == nil
}

// Fatal is why the worker has given up, while the process is about to end for it.
func (w *Worker) Fatal() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.fatal
}

// CheckCommands has the worker look for a reset.
func (w *Worker) CheckCommands() { w.commandsChanged.Send() }

// CommitOnce tries to commit the position now, changed or not.
func (w *Worker) CommitOnce(ctx context.Context) error { return w.commits.CommitOnce(ctx) }

// setProblem shows a state with its reason in the status, and logs it.
func (w *Worker) setProblem(state pb.PartitionStatus_State, reason string) {
	w.showState(state, reason)
	w.parts.Problems.SetFor(problem.Partition, w.partition.String(), reason)
}

func (w *Worker) clearProblem() { w.setProblem(pb.PartitionStatus_STATE_UNSPECIFIED, "") }

// showState overrides the lane's state in the status, unless the reason is empty.
func (w *Worker) showState(state pb.PartitionStatus_State, reason string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.state, w.reason = state, reason
}
