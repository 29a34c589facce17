package dispatch

import (
	"math"
	"slices"
	"time"

	"github.com/kafkasidecar/kafka-sidecar/internal/ack"
	"github.com/kafkasidecar/kafka-sidecar/internal/record"
)

// Snapshot is a lane's progress at one moment.
type Snapshot struct {
	record.Progress
	// Parked is the mark of the copies that the progress relies on, or nil.
	Parked  *record.ParkedMark
	version uint64
}

// commitWaiter is an ack that waits until Kafka has stored it.
type commitWaiter struct {
	version uint64
	through int64
	stored  chan bool
}

// Snapshot returns what may be committed now. This is where acks become a position:
// the committer stores it, and then calls Committed.
func (l *Lane) Snapshot() Snapshot {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.snapshotWith(nil)
}

// SnapshotToCommit is Snapshot for the committer. While that has a transaction open, it
// includes the acks whose outputs are in it.
func (l *Lane) SnapshotToCommit() Snapshot {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.snapshotWith(l.parts.outbox.offsetsInRound(l))
}

func (l *Lane) snapshotWith(published []int64) Snapshot {
	snapshot := Snapshot{Progress: l.ledger.ProgressWith(published, time.Now()), version: l.ledger.Version()}
	if l.parked != nil {
		snapshot.Parked = l.parked.index.Mark()
	}
	return snapshot
}

// Committed says that Kafka holds the snapshot, but of its done ranges only the
// first so many.
func (l *Lane) Committed(snapshot Snapshot, ranges int) {
	storedBelow := int64(math.MaxInt64)
	if ranges < len(snapshot.Done) {
		storedBelow = snapshot.Done[ranges].From
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.committed = nil
	if len(snapshot.Done) == 0 && snapshot.Parked == nil && snapshot.Offset == l.ledger.Next() {
		l.committed = new(snapshot)
	}
	l.commitWaiters = slices.DeleteFunc(l.commitWaiters, func(w commitWaiter) bool {
		stored := w.version <= snapshot.version && w.through < storedBelow
		if stored {
			w.stored <- true
		}
		return stored
	})
}

// AllCommitted tells whether the lane was empty at its last commit and nothing has happened
// since, so that it needs no snapshot.
func (l *Lane) AllCommitted() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.committed != nil && l.committed.Offset == l.ledger.Next() && l.committed.version == l.ledger.Version() &&
		len(l.commitWaiters) == 0 && (l.parked == nil || l.parked.index.Mark() == nil)
}

// Release closes the lane and says that no further commit will be made for it.
func (l *Lane) Release() {
	l.Close()
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, w := range l.commitWaiters {
		w.stored <- false
	}
	l.commitWaiters = nil
	l.releaseOutputWaiters()
	if l.parked != nil {
		l.parked.release()
	}
}

// answerOnCommit waits for a commit of all that is done now, up to an offset.
func (l *Lane) answerOnCommit(through int64, stored chan bool) {
	l.commitWaiters = append(l.commitWaiters, commitWaiter{l.ledger.Version(), through, stored})
	l.parts.commitWanted.Send()
}

// lastOffsetOf returns an offset that is not below any that the Ref names.
func (l *Lane) lastOffsetOf(ref ack.Ref) int64 {
	if ref.Offset != ack.Whole {
		return ref.Offset
	}
	if kept := l.ledger.Delivery(ref.Seq); kept != nil {
		return kept.Offset(kept.Len() - 1)
	}
	return l.ledger.Next()
}
