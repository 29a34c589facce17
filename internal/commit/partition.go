package commit

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/kafkasidecar/kafka-sidecar/internal/fetch"
	"github.com/kafkasidecar/kafka-sidecar/internal/record"
	recovery "github.com/kafkasidecar/kafka-sidecar/internal/recover"
	"github.com/kafkasidecar/kafka-sidecar/internal/wake"
)

// maxRefusals is how often in a row a commit may be refused before Commit gives up.
const maxRefusals = 5

// ErrReleased is the answer for a partition that is no longer this member's.
var ErrReleased = errors.New("the partition is no longer assigned here")

// Source returns what may be committed for a partition now. It is false while the
// partition has no position.
type Source func() (Pending, bool)

// Pending is a position at one moment.
type Pending struct {
	Position recovery.Position
	// Stored, unless nil, is called once Kafka holds the position and as many
	// of its done ranges, from the lowest, as ranges says. That answers the acks which wait for their commit.
	Stored func(ranges int)
}

// Partition is the commits of one assigned partition. It is safe for concurrent use.
type Partition struct {
	id        record.Partition
	source    Source
	unchanged func() bool
	committer *Committer
	released  atomic.Bool
	// failed says that its last round did.
	failed atomic.Bool

	mu sync.Mutex
	// stored is what Kafka is known to hold, or nil, and metadata is its text.
	stored   *recovery.Position
	metadata string
	storedAt time.Time
}

// Commit stores the position now, changed or not. It tries until that works or
// proves hopeless. A lost membership does not end it, since the revoke is on its way.
func (p *Partition) Commit(ctx context.Context) error { return p.commitUntilStored(ctx, false) }

// CommitLast is Commit for a partition that is being released. It also ends when
// the membership is lost.
func (p *Partition) CommitLast(ctx context.Context) error { return p.commitUntilStored(ctx, true) }

// CommitOnce makes one try.
func (p *Partition) CommitOnce(ctx context.Context) error {
	failure, err := p.committer.rounds.Do(ctx, request{partition: p, always: true})
	return cmp.Or(err, failure)
}

func (p *Partition) commitUntilStored(ctx context.Context, last bool) error {
	var earlier error
	refusals := 0
	for wait := 20 * time.Millisecond; ; wait = min(2*wait, time.Second) {
		failure, err := p.committer.rounds.Do(ctx, request{partition: p, always: true})
		if err != nil {
			return cmp.Or(earlier, err)
		}
		if failure == nil || errors.Is(failure, ErrReleased) {
			return failure
		}
		earlier = failure
		fault := p.committer.classify(failure)
		if fault == fetch.CommitRefused || fault == fetch.CommitTooLarge {
			refusals++
		}
		if refusals == maxRefusals || last && fault == fetch.CommitNotOurs || !wake.Sleep(ctx, wait, nil) {
			return failure
		}
	}
}

// AwaitTransaction returns once the transaction that is in flight, if any, has ended. That may
// make further records done, even in a lane that is closed.
func (p *Partition) AwaitTransaction() {
	if p.committer.parts.Transactions != nil {
		p.committer.AwaitInFlight()
	}
}

// Explain gives the cause and the fix of an error of Commit.
func (p *Partition) Explain(err error) string { return p.committer.explain(err) }

// SetStored notes a position that Kafka was found to hold already.
func (p *Partition) SetStored(position recovery.Position) { p.confirm(position, "") }

func (p *Partition) confirm(position recovery.Position, metadata string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.stored, p.metadata, p.storedAt = &position, metadata, time.Now()
}

// needs tells whether the metadata is new, or the last commit is old enough to be repeated.
func (p *Partition) needs(m recovery.Metadata) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.stored == nil || m.Stored.Offset != p.stored.Offset || m.Text != p.metadata || time.Since(p.storedAt) >= idleInterval
}

func (p *Partition) storedLately(now time.Time) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return now.Sub(p.storedAt) < idleInterval
}

// Stored returns what Kafka is known to hold, if anything.
func (p *Partition) Stored() (recovery.Position, bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.stored == nil {
		return recovery.Position{}, false
	}
	return *p.stored, true
}

// Holds tells whether Kafka holds all that the position has done.
func (p *Partition) Holds(position recovery.Position) bool {
	stored, known := p.Stored()
	return known && stored.Offset == position.Offset && slices.Equal(stored.Done, position.Done)
}

// Release forbids any further commit. Kafka would take one, and overwrite the next owner's.
func (p *Partition) Release() { p.released.Store(true) }

// Released tells whether Release has been called.
func (p *Partition) Released() bool { return p.released.Load() }

// Untrack releases the partition and undoes Track.
func (p *Partition) Untrack() {
	p.Release()
	c := p.committer
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.tracked, p)
}
