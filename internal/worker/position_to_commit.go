package worker

import (
	"github.com/kafkasidecar/kafka-sidecar/internal/commit"
	"github.com/kafkasidecar/kafka-sidecar/internal/dispatch"
	recovery "github.com/kafkasidecar/kafka-sidecar/internal/recover"
)

// pendingCommit is the worker as a commit.Source. The position holds the lane's acks.
func (w *Worker) pendingCommit() (commit.Pending, bool) {
	now, found := w.snapshotBy((*dispatch.Lane).SnapshotToCommit)
	pending := commit.Pending{Position: now.position}
	if now.lane != nil {
		pending.Stored = func(ranges int) { now.lane.Committed(now.acks, ranges) }
	}
	return pending, found
}

// allCommitted tells whether pendingCommit would have nothing new. Without a topic id that
// cannot be told from the lane, since the position also holds a fingerprint.
func (w *Worker) allCommitted() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.lane != nil && w.position.TopicID != "" && w.lane.AllCommitted()
}

// snapshot is a worker's position at one moment, and the lane that it is of, if any.
type snapshot struct {
	position recovery.Position
	lane     *dispatch.Lane
	acks     dispatch.Snapshot
}

// snapshot returns the position with the lane's acks. It is false while the worker has no position.
func (w *Worker) snapshot() (snapshot, bool) { return w.snapshotBy((*dispatch.Lane).Snapshot) }

func (w *Worker) snapshotBy(take func(*dispatch.Lane) dispatch.Snapshot) (snapshot, bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.position == nil {
		return snapshot{}, false
	}
	s := snapshot{position: *w.position, lane: w.lane}
	if s.lane != nil {
		s.acks = take(s.lane)
		s.position.Progress, s.position.Parked = s.acks.Progress, s.acks.Parked
	}
	return s, true
}
