package group

import (
	"errors"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/kafkasidecar/kafka-sidecar/internal/dispatch"
	"github.com/kafkasidecar/kafka-sidecar/internal/record"
	"github.com/kafkasidecar/kafka-sidecar/internal/worker"
)

// Dispatcher is what an Assignment asks of a dispatch.Dispatcher.
type Dispatcher interface {
	Expect(partitions int)
	Revoke(lanes []*dispatch.Lane, deadline time.Time)
	Revoked(lanes []*dispatch.Lane, lost bool)
}

// AssignmentParts is what an Assignment is handed.
type AssignmentParts struct {
	DrainTimeout time.Duration
	Dispatcher   Dispatcher
	StartWorker  func(record.Partition) *worker.Worker
	// End has the Kafka clients closed: for good with an error, and to be replaced without one.
	End func(error)
	Log *slog.Logger
}

// Assignment is the partitions that are ours. It starts a worker for each, and stops
// it and waits for it when the partition goes. It is safe for concurrent use.
type Assignment struct {
	parts AssignmentParts

	mu      sync.Mutex
	workers map[record.Partition]*worker.Worker
	// sorted is the workers in order, or nil after a change.
	sorted []*worker.Worker
	// received says that there has been an assignment, if only an empty one.
	received bool
	// closed refuses new partitions.
	closed bool
}

// NewAssignment returns an empty Assignment.
func NewAssignment(parts AssignmentParts) *Assignment {
	return &Assignment{parts: parts, workers: map[record.Partition]*worker.Worker{}}
}

// Workers returns all, in the order of their partitions.
func (a *Assignment) Workers() []*worker.Worker {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.sorted == nil {
		a.sorted = slices.SortedFunc(maps.Values(a.workers), func(x, y *worker.Worker) int { return x.Partition().Compare(y.Partition()) })
	}
	return slices.Clone(a.sorted)
}

// WorkersOf returns those of the partitions that are ours.
func (a *Assignment) WorkersOf(partitions ...record.Partition) (workers []*worker.Worker) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, p := range partitions {
		if w := a.workers[p]; w != nil {
			workers = append(workers, w)
		}
	}
	return workers
}

// Received tells whether there has been an assignment since the member last joined.
func (a *Assignment) Received() bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.received
}

// awaitNext notes that the member leaves or joins the group.
func (a *Assignment) awaitNext() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.received = false
}

// unlessReceived calls the function if Received is false, and keeps it so meanwhile.
func (a *Assignment) unlessReceived(do func()) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if !a.received {
		do()
	}
}

func (a *Assignment) isClosed() bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.closed
}

// add starts a worker for each partition that has none.
func (a *Assignment) add(partitions []record.Partition) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.received = true
	added := slices.DeleteFunc(slices.Clone(partitions), func(p record.Partition) bool { return a.closed || a.workers[p] != nil })
	a.parts.Dispatcher.Expect(len(a.workers) + len(added))
	for _, p := range added {
		a.workers[p], a.sorted = a.parts.StartWorker(p), nil
	}
	if len(added) > 0 {
		a.parts.Log.Info("partitions assigned", "partitions", record.ListBriefly(added))
	}
}

// remove returns those of the workers that nobody else has removed.
func (a *Assignment) remove(workers []*worker.Worker) (removed []*worker.Worker) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, w := range workers {
		if a.workers[w.Partition()] == w {
			delete(a.workers, w.Partition())
			removed, a.sorted = append(removed, w), nil
		}
	}
	a.parts.Dispatcher.Expect(len(a.workers))
	return removed
}

// Abandon stops all workers without a commit, and ends the clients with the error.
// It is for a member that the group has dropped, or soon will.
func (a *Assignment) Abandon(err error) {
	for _, w := range a.Workers() {
		w.Stop(time.Now(), true)
	}
	a.parts.End(err)
}

// Close releases all partitions and takes no more. It fails when acknowledged work
// could not be committed.
func (a *Assignment) Close() error {
	a.mu.Lock()
	a.closed = true
	a.mu.Unlock()
	return a.release(a.Workers(), false)
}

// release waits until the workers have drained and committed, or, when their
// partitions are lost, until they have stopped.
func (a *Assignment) release(workers []*worker.Worker, lost bool) (uncommitted error) {
	deadline := time.Now().Add(a.parts.DrainTimeout)
	if !lost {
		a.parts.Dispatcher.Revoke(lanesOf(workers), deadline)
	}
	for _, w := range workers {
		w.Stop(deadline, lost)
	}
	for _, w := range workers {
		uncommitted = errors.Join(uncommitted, w.Wait().Uncommitted)
	}
	workers = a.remove(workers)
	// The partitions may have been lost during the drain.
	lost = lost || slices.ContainsFunc(workers, func(w *worker.Worker) bool { return w.Wait().Lost })
	a.parts.Dispatcher.Revoked(lanesOf(workers), lost)
	a.logDrainTimeout(workers)
	log, partitions := a.parts.Log, record.ListBriefly(worker.Partitions(workers))
	switch {
	case len(workers) == 0:
	case lost:
		log.Warn("partitions lost, so what was acknowledged since their last commit comes again", "partitions", partitions)
	case uncommitted != nil:
		log.Error("partitions released without their last commit", "partitions", partitions, "error", uncommitted)
	default:
		log.Info("partitions released", "partitions", partitions)
	}
	return uncommitted
}

func (a *Assignment) logDrainTimeout(workers []*worker.Worker) {
	var partitions []record.Partition
	var unanswered int32
	for _, w := range workers {
		if outcome := w.Wait(); outcome.DrainTimedOut {
			partitions = append(partitions, w.Partition())
			unanswered += outcome.Unanswered
		}
	}
	if len(partitions) > 0 {
		a.parts.Log.Warn("the drain ran out of time, so records that were not done will be delivered again; raise --drain-timeout, or have the app answer sooner",
			"partitions", record.ListBriefly(partitions), "records_in_flight", unanswered, "drain_timeout", a.parts.DrainTimeout.String())
	}
}

func lanesOf(workers []*worker.Worker) (lanes []*dispatch.Lane) {
	for _, w := range workers {
		if lane := w.Lane(); lane != nil {
			lanes = append(lanes, lane)
		}
	}
	return lanes
}
