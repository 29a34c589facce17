package worker

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/confluentinc/confluent-kafka-go/v2/kafka"

	"github.com/kafkasidecar/kafka-sidecar/internal/connect"
	"github.com/kafkasidecar/kafka-sidecar/internal/dispatch"
	"github.com/kafkasidecar/kafka-sidecar/internal/fetch"
	"github.com/kafkasidecar/kafka-sidecar/internal/record"
)

// membership is what the connection has asked of the group.
type membership struct {
	// topics is empty while it is not a member.
	topics []string
	// appLeft is when the app went away, or zero.
	appLeft time.Time
}

// reconcile joins once the app is there and leaves when it has been gone for
// long. It returns a channel that fires when that is next due, or nil.
func (m *membership) reconcile(c *connection) (leaveDue <-chan time.Time) {
	if !c.prepared.Load() {
		return nil
	}
	present, fixed := c.dispatcher.AppPresent(), len(c.settings.Partitions) > 0
	switch {
	case present:
		m.appLeft = time.Time{}
	case len(m.topics) == 0:
		return nil
	case fixed:
		// No other pod could take the partitions over.
	default:
		if m.appLeft.IsZero() {
			m.appLeft = time.Now()
		}
		left := c.settings.LeaveAfter - time.Since(m.appLeft)
		if left <= 0 {
			c.log.Warn("leaving the group until the app is back", "gone_for", c.settings.LeaveAfter.String())
			m.subscribe(c, nil)
			return nil
		}
		leaveDue = time.After(left)
	}
	topics := c.lookout.topicNames()
	switch {
	case len(topics)+len(m.topics) == 0 || !c.enterGroup():
	case fixed:
		m.topics = topics
		c.assign(c.lookout.fixedPartitions())
	case !slices.Equal(topics, m.topics):
		m.subscribe(c, topics)
	}
	return leaveDue
}

func (m *membership) subscribe(c *connection, topics []string) {
	m.topics = topics
	if len(topics) == 0 {
		c.roster.setJoined(false)
	}
	c.member.Subscribe(topics)
}

// roster holds the connection's workers.
type roster struct {
	mu      sync.Mutex
	workers map[record.Partition]*worker
	// joined says that the group has made an assignment, if only an empty one.
	joined bool
	// closed refuses new partitions.
	closed bool
}

// all returns the workers in the order of their partitions.
func (r *roster) all() []*worker {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.SortedFunc(maps.Values(r.workers), func(a, b *worker) int { return a.partition.Compare(b.partition) })
}

func (r *roster) of(partitions ...record.Partition) (workers []*worker) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, p := range partitions {
		if w := r.workers[p]; w != nil {
			workers = append(workers, w)
		}
	}
	return workers
}

// unassign returns those of the workers that nobody else has removed.
func (c *connection) unassign(workers []*worker) (removed []*worker) {
	r := &c.roster
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, w := range workers {
		if r.workers[w.partition] == w {
			delete(r.workers, w.partition)
			removed = append(removed, w)
		}
	}
	c.dispatcher.Expect(len(r.workers))
	return removed
}

func (r *roster) setJoined(joined bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.joined = joined
}

func (r *roster) hasJoined() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.joined
}

// assign starts a worker for each partition that has none.
func (c *connection) assign(partitions []record.Partition) {
	r := &c.roster
	r.mu.Lock()
	defer r.mu.Unlock()
	r.joined = true
	added := slices.DeleteFunc(slices.Clone(partitions), func(p record.Partition) bool { return r.closed || r.workers[p] != nil })
	c.dispatcher.Expect(len(r.workers) + len(added))
	for _, p := range added {
		r.workers[p] = startWorker(c, p)
	}
	if len(added) > 0 {
		c.log.Info("partitions assigned", "partitions", describe(added))
	}
}

// abandon is end for a member that the group has dropped, or soon will.
func (c *connection) abandon(err error) {
	for _, w := range c.roster.all() {
		w.stop(time.Now(), true)
	}
	c.end(err)
}

// releaseAll returns an error when acknowledged work could not be committed.
func (c *connection) releaseAll() error {
	c.roster.mu.Lock()
	c.roster.closed = true
	c.roster.mu.Unlock()
	return c.release(c.roster.all(), false)
}

// release waits until the workers have drained and committed, or, when their
// partitions are lost, until they have stopped.
func (c *connection) release(workers []*worker, lost bool) (unsaved error) {
	deadline := time.Now().Add(c.settings.DrainTimeout)
	if !lost {
		c.dispatcher.Revoke(lanesOf(workers), deadline)
	}
	for _, w := range workers {
		w.stop(deadline, lost)
	}
	var partitions []record.Partition
	for _, w := range workers {
		<-w.done
		unsaved = errors.Join(unsaved, w.unsaved)
	}
	workers = c.unassign(workers)
	for _, w := range workers {
		partitions = append(partitions, w.partition)
		lost = lost || w.lost.Load() // It may have happened during the drain.
	}
	c.dispatcher.Revoked(lanesOf(workers), lost)
	switch {
	case len(workers) == 0:
	case lost:
		c.log.Warn("partitions lost, so what was acknowledged since their last commit comes again", "partitions", describe(partitions))
	case unsaved != nil:
		c.log.Error("partitions released without their last commit", "partitions", describe(partitions), "error", unsaved)
	default:
		c.log.Info("partitions released", "partitions", describe(partitions))
	}
	return unsaved
}

func lanesOf(workers []*worker) (lanes []*dispatch.Lane) {
	for _, w := range workers {
		if lane := w.currentLane(); lane != nil {
			lanes = append(lanes, lane)
		}
	}
	return lanes
}

// describe keeps a log line short however many partitions there are.
func describe(partitions []record.Partition) string {
	const most = 24
	slices.SortFunc(partitions, record.Partition.Compare)
	if len(partitions) > most {
		return fmt.Sprintf("%v and %d more", partitions[:most], len(partitions)-most)
	}
	return fmt.Sprint(partitions)
}

// groupEvents are called on the member's polling goroutine.
type groupEvents struct{ c *connection }

func (g groupEvents) Assigned(partitions []record.Partition) {
	g.c.problems.clear(groupProblem)
	if len(partitions) > 0 {
		g.c.journal.countRebalance()
	}
	g.c.assign(partitions)
}

func (g groupEvents) Revoked(partitions []record.Partition, lost bool) {
	if workers := g.c.roster.of(partitions...); len(workers) > 0 {
		g.c.journal.countRebalance()
		_ = g.c.release(workers, lost) // It has logged the error, and the next owner repeats the work.
	}
	// A commit that outlived its worker must not be sent after the rejoin.
	g.c.committer.awaitQuiet()
}

func (g groupEvents) Failed(err kafka.Error) {
	c := g.c
	switch {
	case err.IsFatal() || err.Code() == kafka.ErrFatal:
		c.abandon(errors.New(connect.Explain(err)))
	case c.outage.Note(err):
		c.log.Debug("a broker connection failed", "error", err.String())
	case fetch.HasCode(err, kafka.ErrUnknownTopicOrPart, kafka.ErrUnknownTopic, kafka.ErrTopicAuthorizationFailed):
		// The lookout says these for as long as they hold.
	case c.roster.hasJoined():
		c.log.Warn("Kafka reported an error", "error", connect.Explain(err))
	default:
		c.problems.set(groupProblem, "cannot join the group: "+connect.Explain(err))
	}
}
