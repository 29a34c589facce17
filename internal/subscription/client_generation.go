package subscription

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/kafkasidecar/kafka-sidecar/internal/checkpoint"
	"github.com/kafkasidecar/kafka-sidecar/internal/commit"
	"github.com/kafkasidecar/kafka-sidecar/internal/deadletter"
	"github.com/kafkasidecar/kafka-sidecar/internal/dlq"
	"github.com/kafkasidecar/kafka-sidecar/internal/fetch"
	"github.com/kafkasidecar/kafka-sidecar/internal/group"
	"github.com/kafkasidecar/kafka-sidecar/internal/problem"
	"github.com/kafkasidecar/kafka-sidecar/internal/publish"
	"github.com/kafkasidecar/kafka-sidecar/internal/record"
	"github.com/kafkasidecar/kafka-sidecar/internal/report"
	"github.com/kafkasidecar/kafka-sidecar/internal/retrytopic"
	"github.com/kafkasidecar/kafka-sidecar/internal/topics"
	"github.com/kafkasidecar/kafka-sidecar/internal/wake"
	"github.com/kafkasidecar/kafka-sidecar/internal/worker"
)

// closeTimeout is how long a generation waits for its clients to close. A commit
// that hangs cannot be cancelled, and is left behind after that.
const closeTimeout = 6 * time.Second

// generation is one set of Kafka clients and the parts that use them. It is replaced
// when what the clients have cached goes stale: a certificate, a topic's id, the cluster.
type generation struct {
	shared   sharedParts
	clients  clients
	problems *problem.List
	outage   fetch.Outage

	watcher        *topics.Watcher
	assignment     *group.Assignment
	membership     group.Membership
	committer      *commit.Committer
	checkpoints    *checkpoint.Copier
	commands       *checkpoint.Commands
	letters        dlq.Queue
	pendingLetters *dlq.PendingCounter
	retryTopic     *retrytopic.Store
	// transactor is nil without --exactly-once.
	transactor *publish.Transactor
	slots      *worker.FetchSlots
	calls      *operatorCalls

	// startup belongs to watchCluster, which sets ready once the group may be joined.
	startup startup
	ready   atomic.Pointer[readers]
	// topicsRefreshed is signalled after each of watchCluster's rounds.
	topicsRefreshed wake.Signal

	// ended takes the first reason to end the generation: an error, or nil to replace it.
	ended      chan error
	background sync.WaitGroup
	// ending is set before the loops are stopped, unless another generation follows at once.
	ending *report.Ending
}

// run starts the generation's loops, and later drains and closes it. It returns nil when
// it has ended in good order.
func (g *generation) run(ctx context.Context) error {
	// The background work outlives ctx, since the drain needs it.
	running, stop := context.WithCancel(context.WithoutCancel(ctx))
	for _, loop := range g.loops() {
		g.background.Go(func() { loop(running) })
	}
	err := g.reconcileLoop(ctx)

	var closingCalls sync.WaitGroup
	closingCalls.Go(g.calls.close)
	uncommitted := g.assignment.Close()
	closingCalls.Wait()
	g.ending = g.endingOf(ctx, err)
	stop()
	g.closeClients()
	if uncommitted != nil && (ctx.Err() != nil || g.shared.drain.mustLeave()) {
		g.shared.drain.failedToCommit(uncommitted)
	}
	return err
}

// reconcileLoop keeps the membership in line with the app, the topics and the
// operators' commands, until the generation is to end.
func (g *generation) reconcileLoop(ctx context.Context) error {
	watching, stop := context.WithCancel(ctx)
	defer stop()
	rotated := g.clients.rotated(watching)
	for !g.shared.drain.mustLeave() {
		var due <-chan time.Time
		if g.ready.Load() != nil {
			due = g.membership.Reconcile()
		}
		select {
		case <-ctx.Done():
			return nil
		case err := <-g.ended:
			return err
		case <-rotated:
			g.shared.log.Info("reconnecting to Kafka with the new credentials")
			return nil
		case <-g.clients.store.Changed():
			g.commands.ApplyPause()
			for _, w := range g.assignment.Workers() {
				w.CheckCommands()
			}
		case <-g.shared.drain.wantedChanged:
		case <-g.shared.dispatcher.AppChanged():
		case <-g.topicsRefreshed:
		case <-g.watcher.Changed():
		case <-g.membership.Changed():
		case <-due:
		}
	}
	return nil
}

// end has the generation drain and close: for good with an error, and to be
// replaced without one.
func (g *generation) end(err error) {
	select {
	case g.ended <- err:
	default:
	}
}

func (g *generation) reconnect() { g.end(nil) }

func (g *generation) relayDeadLetters(ctx context.Context) {
	if g.shared.settings.DeadLetterTopic == "" || g.transactor != nil {
		return
	}
	sink := g.clients.newLetterSink()
	defer sink.Close()
	deadletter.Relay(ctx, g.shared.dispatcher, sink, g.shared.settings.Group, g.shared.log)
}

// countsForGroup picks one sidecar of the group, the reader of its first partition. Sidecars
// with fixed partitions do not know of each other, so each is picked.
func (g *generation) countsForGroup() bool {
	if len(g.shared.settings.Partitions) > 0 {
		return true
	}
	names := g.watcher.Names()
	return len(names) > 0 && len(g.assignment.WorkersOf(record.Partition{Topic: slices.Min(names)})) > 0
}

func (g *generation) logBlocked(ctx context.Context) {
	for wake.Sleep(ctx, worker.MeasureInterval, nil) {
		for _, w := range g.assignment.Workers() {
			w.LogIfBlocked()
		}
	}
}

// closeClients frees each client only once nothing can call it any more.
func (g *generation) closeClients() {
	closed := make(chan struct{})
	go func() {
		defer close(closed)
		g.background.Wait()
		g.retryTopic.Close()
		g.clients.store.Close()
		var closing sync.WaitGroup
		if readers := g.startup.readers; readers != nil {
			closing.Go(readers.reader.Close)
		}
		if g.transactor != nil {
			closing.Go(g.transactor.Close)
		}
		closing.Go(g.clients.lookup.Close)
		g.clients.member.Close()
		closing.Wait()
	}()
	select {
	case <-closed:
	case <-time.After(closeTimeout):
		g.shared.log.Warn("Kafka does not answer, so the group will miss this member only after its session time-out")
	}
}
