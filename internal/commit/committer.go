// Package commit takes positions from their sources and stores them in a sink. This
// is where an ack becomes a commit: Committer.commitRound reads each partition's
// position, which holds its acks, and hands it to the Sink.
package commit

import (
	"context"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/kafkasidecar/kafka-sidecar/internal/batch"
	"github.com/kafkasidecar/kafka-sidecar/internal/fetch"
	"github.com/kafkasidecar/kafka-sidecar/internal/problem"
	"github.com/kafkasidecar/kafka-sidecar/internal/record"
	recovery "github.com/kafkasidecar/kafka-sidecar/internal/recover"
	"github.com/kafkasidecar/kafka-sidecar/internal/wake"
)

const (
	// idleInterval keeps an idle partition's offset from expiring, which outside a
	// classic group counts from its last commit.
	idleInterval = 20 * time.Second
	// A commit that failed is tried again after these, whatever the interval.
	transientRetry = 200 * time.Millisecond
	refusedRetry   = 2 * time.Second
)

// Membership is what the kind of membership has to say about commits.
type Membership interface {
	// BeforeCommit fails when the entries must not be stored.
	BeforeCommit(context.Context, []Entry) error
	// AfterCommit takes each result, which may show that the partitions are lost.
	AfterCommit(error)
	// ExplainRefusal is not empty for an error that lasts under this kind of
	// membership, although it would pass under another.
	ExplainRefusal(error) string
}

// Parts is what a Committer is handed.
type Parts struct {
	Interval time.Duration
	// Wanted is signalled when an ack waits for its commit.
	Wanted <-chan struct{}
	// Sink stores the rounds, unless Transactions is set.
	Sink         Sink
	Transactions Transactions
	Membership   Membership
	// Count takes the result of each commit that was sent.
	Count    func(error)
	Outage   *fetch.Outage
	Problems *problem.List
	Log      *slog.Logger
}

// Committer commits the partitions that it tracks, with one commit in flight at most.
type Committer struct {
	parts  Parts
	rounds *batch.Queue[request, error]

	// sending is held from checking that the partitions are not released until the
	// sink has answered, and guards the next three. It is a channel because
	// waiting for a mutex would stop the simulation's clock.
	sending  chan struct{}
	budget   recovery.MetadataBudget
	failures failures
	// refusedTopics are left out of the transactions.
	refusedTopics map[string]*topicRefusedError
	// costs is read by the status, which must not wait for a commit.
	costs atomic.Pointer[metadataCosts]

	mu      sync.Mutex
	tracked map[*Partition]bool
}

// request asks for one partition to be in the next round.
type request struct {
	partition *Partition
	// always commits an unchanged position too.
	always bool
}

// New returns a Committer, without I/O.
func New(parts Parts) *Committer {
	c := &Committer{parts: parts, sending: make(chan struct{}, 1), failures: failures{}, refusedTopics: map[string]*topicRefusedError{}, tracked: map[*Partition]bool{}}
	c.rounds = batch.NewQueue(c.commitRound)
	return c
}

// Run commits until the context ends.
func (c *Committer) Run(ctx context.Context) {
	var loops sync.WaitGroup
	loops.Go(func() { c.rounds.Run(ctx) })
	loops.Go(func() { c.commitAtInterval(ctx) })
	if c.parts.Interval > idleInterval {
		loops.Go(func() { c.commitIdle(ctx) })
	}
	loops.Wait()
}

// Track has the source's position committed until the partition's Untrack. unchanged is true
// only if the source has nothing new since it was last told of a commit.
func (c *Committer) Track(id record.Partition, source Source, unchanged func() bool) *Partition {
	p := &Partition{id: id, source: source, unchanged: unchanged, committer: c}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.tracked[p] = true
	return p
}

// AwaitInFlight returns once no commit that began before the call is in flight.
func (c *Committer) AwaitInFlight() {
	c.sending <- struct{}{}
	<-c.sending
}

func (c *Committer) partitions() []*Partition {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Collect(maps.Keys(c.tracked))
}

// mayNeedCommit leaves out the partitions whose positions need not even be taken, which is most of
// thousands. Transactions take all, since a round's errors are those of the partitions that asked.
func (c *Committer) mayNeedCommit() []*Partition {
	now := time.Now()
	return slices.DeleteFunc(c.partitions(), func(p *Partition) bool {
		return c.parts.Transactions == nil && p.storedLately(now) && !p.Released() && !p.failed.Load() && p.unchanged()
	})
}

// commitAtInterval commits at each interval, and at once when an ack waits for it.
func (c *Committer) commitAtInterval(ctx context.Context) {
	for wait := c.parts.Interval; wake.Sleep(ctx, wait, c.parts.Wanted); {
		wait = c.parts.Interval
		errs := c.commitChanged(ctx, c.mayNeedCommit())
		if c.parts.Transactions != nil {
			wake.Sleep(ctx, pauseAfter(errs), nil)
		}
		for _, err := range errs {
			switch {
			case err == nil:
			case fetch.ClassifyCommit(err) == fetch.CommitTransient:
				wait = min(wait, transientRetry)
			default:
				wait = min(wait, refusedRetry)
			}
		}
	}
}

// commitIdle keeps offsets from expiring under a long interval. It leaves new acks
// to that interval.
func (c *Committer) commitIdle(ctx context.Context) {
	for wake.Sleep(ctx, idleInterval/4, nil) {
		c.commitChanged(ctx, slices.DeleteFunc(c.partitions(), func(p *Partition) bool {
			pending, found := p.source()
			return !found || !p.Holds(pending.Position)
		}))
	}
}

// commitChanged commits those of the partitions that need it. It returns their
// errors, or none when the context ends first.
func (c *Committer) commitChanged(ctx context.Context, partitions []*Partition) []error {
	requests := make([]request, len(partitions))
	for i, p := range partitions {
		requests[i].partition = p
	}
	results, _ := c.rounds.DoAll(ctx, requests)
	return results
}
