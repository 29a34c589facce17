package fetch

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/confluentinc/confluent-kafka-go/v2/kafka"

	"github.com/kafkasidecar/kafka-sidecar/internal/connect"
	"github.com/kafkasidecar/kafka-sidecar/internal/pod"
	"github.com/kafkasidecar/kafka-sidecar/internal/record"
)

// memberStatsInterval is how often the member is checked for being in step.
const memberStatsInterval = 2 * time.Second

// GroupEvents are called one at a time. The rebalance waits for Revoked to return.
type GroupEvents interface {
	Assigned([]record.Partition)
	Revoked(partitions []record.Partition, lost bool)
	// OutOfStep says that the member may no longer follow the group. It can
	// still commit, and should be replaced in good order.
	OutOfStep(reason string)
	Failed(kafka.Error)
}

// Member is the client that joins the group and commits. It fetches nothing.
type Member struct {
	client *connect.Consumer
	native nativeClient
	events GroupEvents
	// classic is false under the consumer protocol.
	classic, static bool
	stop, stopped   chan struct{}
	committing      atomic.Bool
	id              atomic.Pointer[string]

	// These carry work to the polling goroutine, since the binding's Subscribe is
	// not safe beside Poll.
	mu       sync.Mutex
	asked    [][]string
	expected PartitionCounts

	// The rest belongs to the polling goroutine.
	subscribed bool
	// announced says that Assigned has been called since the member last joined.
	announced bool
	// leaving holds subscriptions back: one that comes too soon calls the leave off.
	leaving bool
	// wantedTopics are those last asked for, which wait while the member is leaving.
	wantedTopics []string
	// knownTopics is what librdkafka last heard of the topics, or nil when in doubt.
	knownTopics PartitionCounts
	listing     *topicListing
	// statsUnreadable keeps that fault from being reported more than once.
	statsUnreadable bool
	rejoin          rejoinWatch
	heartbeats      heartbeatWatch
}

// NewMember returns a Member that connects, but joins only on Subscribe.
func NewMember(f *connect.Factory, group string, events GroupEvents) (*Member, error) {
	classic := !strings.EqualFold(f.Property("group.protocol"), "consumer")
	properties := connect.Properties{Fixed: kafka.ConfigMap{"statistics.interval.ms": int(memberStatsInterval.Milliseconds())}, Member: true}
	// Only this client is named after the pod. Quotas are set on the id that the others share.
	properties.Defaults = kafka.ConfigMap{"client.id": pod.ClientID(pod.Name())}
	if classic {
		properties.Defaults["partition.assignment.strategy"] = "cooperative-sticky"
	}
	client, err := f.NewConsumer(group, properties)
	if err != nil {
		return nil, err
	}
	native, err := nativeOf(client)
	if err != nil {
		client.Close()
		return nil, err
	}
	m := &Member{
		client: client, native: native, events: events, classic: classic, static: f.Property("group.instance.id") != "",
		stop: make(chan struct{}), stopped: make(chan struct{}),
	}
	go m.poll()
	return m, nil
}

// Client returns the consumer, for an admin client to share.
func (m *Member) Client() *connect.Consumer { return m.client }

// ID is the one that the member had at its last assignment. It is empty before the first, and
// after the member has left the group or been dropped from it.
func (m *Member) ID() string {
	if id := m.id.Load(); id != nil {
		return *id
	}
	return ""
}

// KeepsStaticAssignment tells whether a join may get the partitions of the member's former
// self, without a rebalance.
func (m *Member) KeepsStaticAssignment() bool { return m.static && m.classic }

// Subscribe joins the group for these topics, or leaves it when there are none.
// It does not wait.
func (m *Member) Subscribe(topics []string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.asked = append(m.asked, topics)
	m.client.InterruptPoll()
}

func (m *Member) poll() {
	defer close(m.stopped)
	for {
		select {
		case <-m.stop:
			return
		default:
		}
		m.mu.Lock()
		asked, expected := m.asked, m.expected
		m.asked, m.expected = nil, nil
		m.mu.Unlock()
		if m.classic && expected != nil {
			m.followTopics(expected)
		}
		for _, topics := range asked {
			m.subscribe(topics)
		}
		switch event := m.client.Poll(pollInterval).(type) {
		case kafka.Error:
			if IsTopicUnavailable(event) {
				m.forgetTopics()
			}
			m.events.Failed(event)
		case *kafka.Stats:
			m.checkStats(event.String())
		}
	}
}

// checkStats reads the member's state from its statistics, to make up for what librdkafka
// does not tell or gets wrong.
func (m *Member) checkStats(text string) {
	stats, err := parseMemberStats(text)
	if err != nil && !m.statsUnreadable {
		m.statsUnreadable = true
		m.events.Failed(kafka.NewError(kafka.ErrFail, fmt.Sprintf(
			"a member that falls out of step with its group will go unnoticed, since librdkafka's statistics cannot be read (%v); %s", err, useBundledLibrary), false))
	}
	// Without statistics the leave's end cannot be seen, and waiting for it would never end.
	if m.leaving && (stats.joinState == joinNotStarted || err != nil) {
		m.leaving = false
		if len(m.wantedTopics) > 0 {
			m.subscribe(m.wantedTopics)
		}
	}
	if m.classic {
		if !m.committing.Load() && m.rejoin.stuck(stats.joinState) {
			m.events.OutOfStep("the member is stuck in a rebalance after giving up partitions")
		}
		return
	}
	// Under the consumer protocol a first assignment that is empty causes no event.
	if m.subscribed && !m.announced && m.native.memberEpoch() > 0 {
		m.announce(nil)
	}
	if m.heartbeats.mayHaveMissed(stats.coordinator) && m.subscribed {
		m.events.OutOfStep("a heartbeat timed out, and a new assignment may have been lost with it")
	}
}

func (m *Member) subscribe(topics []string) {
	m.wantedTopics = topics
	if m.leaving {
		return
	}
	if m.subscribed && len(topics) > 0 {
		m.rejoin.topicsChanged()
	}
	m.subscribed = len(topics) > 0
	if m.subscribed {
		m.report(m.client.SubscribeTopics(topics, m.rebalance))
		return
	}
	m.id.Store(nil)
	m.announced, m.leaving = false, m.KeepsStaticAssignment()
	m.heartbeats.rejoined()
	m.report(m.client.Unsubscribe())
}

func (m *Member) announce(partitions []record.Partition) {
	m.announced = m.subscribed
	if m.subscribed {
		m.id.Store(new(m.native.memberID()))
	}
	m.events.Assigned(partitions)
}

// rebalance answers with an empty assignment. librdkafka keeps the group's own
// account of who has what, so this client need not fetch what it owns.
func (m *Member) rebalance(c *kafka.Consumer, event kafka.Event) error {
	cooperative := c.GetRebalanceProtocol() == "COOPERATIVE"
	switch change := event.(type) {
	case kafka.AssignedPartitions:
		m.rejoin.assigned()
		if cooperative {
			m.report(c.IncrementalAssign(nil))
		} else {
			m.report(c.Assign(nil))
		}
		m.announce(partitionsOf(change.Partitions))
	case kafka.RevokedPartitions:
		revoked := partitionsOf(change.Partitions)
		m.events.Revoked(revoked, c.AssignmentLost())
		if c.AssignmentLost() {
			m.id.Store(nil)
			m.heartbeats.rejoined()
		}
		if cooperative {
			m.rejoin.revoked(!c.AssignmentLost() && m.subscribesToAny(revoked))
			m.report(c.IncrementalUnassign(nil))
		} else {
			m.report(c.Unassign())
		}
	}
	return nil
}

// subscribesToAny tells whether the member still reads the topic of any of the partitions.
func (m *Member) subscribesToAny(partitions []record.Partition) bool {
	return m.subscribed && slices.ContainsFunc(partitions, func(p record.Partition) bool { return slices.Contains(m.wantedTopics, p.Topic) })
}

// report makes a failed call fatal: a rebalance that is not answered never ends.
func (m *Member) report(err error) {
	if err != nil {
		m.events.Failed(kafka.NewError(kafka.ErrFatal, err.Error(), true))
	}
}

func partitionsOf(list []kafka.TopicPartition) []record.Partition {
	partitions := make([]record.Partition, len(list))
	for i, tp := range list {
		partitions[i] = record.Partition{Topic: *tp.Topic, Number: tp.Partition}
	}
	return partitions
}

// Close leaves the group, unless the member is static. It must not overlap with
// Commit or with a call of an admin client.
func (m *Member) Close() {
	close(m.stop)
	m.client.InterruptPoll()
	<-m.stopped
	if m.listing != nil {
		<-m.listing.done
	}
	m.client.Close()
}
