package commit

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/confluentinc/confluent-kafka-go/v2/kafka"

	"github.com/kafkasidecar/kafka-sidecar/internal/fetch"
)

// A transaction fails whole when Kafka refuses the offsets of one topic. Such a topic is found,
// left out of the rounds, and tried apart until it works.

// topicRefusedError is the error of a topic's partitions while they are left out.
type topicRefusedError struct {
	error
	retryAt time.Time
}

func (r *topicRefusedError) Unwrap() error { return r.error }

func isTopicRefusal(err error) bool {
	return fetch.HasCode(err, kafka.ErrTopicAuthorizationFailed, kafka.ErrUnknownTopicOrPart, kafka.ErrUnknownTopicID)
}

// findRefusedTopics follows a transaction that Kafka has refused for one of its topics.
func (c *Committer) findRefusedTopics(ctx context.Context, due []*partitionCommit) {
	first := due[0].partition.id.Topic
	if slices.ContainsFunc(c.partitions(), func(p *Partition) bool { return p.id.Topic != first }) {
		c.tryHalves(ctx, topicsOf(due))
	}
}

// retryRefusedTopics tries those that are due, or whose commit somebody waits for.
func (c *Committer) retryRefusedTopics(ctx context.Context, always map[*Partition]bool) {
	for p, wanted := range always {
		if r := c.refusedTopics[p.id.Topic]; r != nil && wanted {
			r.retryAt = time.Time{}
		}
	}
	var topics []string
	for topic, r := range c.refusedTopics {
		if !time.Now().Before(r.retryAt) {
			topics = append(topics, topic)
		}
	}
	c.tryTopics(ctx, topics)
}

func (c *Committer) tryHalves(ctx context.Context, topics []string) {
	c.tryTopics(ctx, topics[:len(topics)/2])
	c.tryTopics(ctx, topics[len(topics)/2:])
}

// tryTopics notes which of the topics are refused. Kafka's answer does not say.
func (c *Committer) tryTopics(ctx context.Context, topics []string) {
	// librdkafka asks about an unknown topic until its time is up, and all commits wait meanwhile.
	const restPerTry = 10
	if len(topics) == 0 {
		return
	}
	began := time.Now()
	switch err := c.storePositions(ctx, topics); {
	case !isTopicRefusal(err):
		maps.DeleteFunc(c.refusedTopics, func(topic string, _ *topicRefusedError) bool { return slices.Contains(topics, topic) })
	case len(topics) > 1:
		c.tryHalves(ctx, topics)
	default:
		c.refusedTopics[topics[0]] = &topicRefusedError{err, time.Now().Add(max(refusedRetry, restPerTry*time.Since(began)))}
	}
}

// storePositions commits the topics' partitions in a transaction without outputs.
func (c *Committer) storePositions(ctx context.Context, topics []string) error {
	tx := c.parts.Transactions.BeginWithoutOutputs()
	defer tx.End()
	var due []*partitionCommit
	for _, p := range c.partitions() {
		if !slices.Contains(topics, p.id.Topic) {
			continue
		}
		if s := c.takePosition(p); s.found && s.err == nil {
			due = append(due, s)
		}
	}
	if len(due) == 0 {
		return nil
	}
	err := c.storeOnce(ctx, tx, due)
	c.confirm(due)
	return err
}

func topicsOf(due []*partitionCommit) (topics []string) {
	for _, s := range due {
		topics = append(topics, s.partition.id.Topic)
	}
	slices.Sort(topics)
	return slices.Compact(topics)
}
