package preflight

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/confluentinc/confluent-kafka-go/v2/kafka"

	"github.com/kafkasidecar/kafka-sidecar/internal/cluster"
	"github.com/kafkasidecar/kafka-sidecar/internal/connect"
)

// operations has the names that Kafka's ACL tool takes.
var operations = map[string]kafka.ACLOperation{
	"Read": kafka.ACLOperationRead, "Write": kafka.ACLOperationWrite, "DescribeConfigs": kafka.ACLOperationDescribeConfigs,
}

// lacking is empty for a broker that does not say what is allowed.
func lacking(allowed []kafka.ACLOperation, needed ...string) []string {
	return slices.DeleteFunc(slices.Clone(needed), func(name string) bool {
		return len(allowed) == 0 || slices.Contains(allowed, operations[name]) || slices.Contains(allowed, kafka.ACLOperationAll)
	})
}

func hasCode(err error, codes ...kafka.ErrorCode) bool {
	inner, ok := errors.AsType[kafka.Error](err)
	return ok && slices.Contains(codes, inner.Code())
}

func (v visit) tryGroup(ctx context.Context) {
	group := v.sub.Group
	found, err := v.describeGroup(ctx)
	switch {
	case errors.Is(err, cluster.ErrForbidden), len(lacking(found.AuthorizedOperations, "Read")) > 0:
		v.fail("group", "%s may not be used; grant the ACL Read on the group", group)
	case hasCode(err, kafka.ErrGroupIDNotFound), err == nil && found.State == kafka.ConsumerGroupStateDead:
		v.pass("group", "%s does not exist now, so it starts from its checkpoints or --start", group)
	case err != nil:
		v.fail("group", "%s: %s", group, connect.Explain(err))
	default:
		v.pass("group", "%s has %d member(s)", group, len(found.Members))
	}
}

// describeGroup waits for a coordinator that is starting, as it is on a new cluster.
func (v visit) describeGroup(ctx context.Context) (kafka.ConsumerGroupDescription, error) {
	for {
		var found kafka.ConsumerGroupDescription
		result, err := v.client.DescribeConsumerGroups(ctx, []string{v.sub.Group}, kafka.SetAdminOptionIncludeAuthorizedOperations(true),
			// librdkafka can abort if its own time-out ends a wait for the coordinator.
			kafka.SetAdminRequestTimeout(time.Hour))
		if err == nil && len(result.ConsumerGroupDescriptions) > 0 {
			found = result.ConsumerGroupDescriptions[0]
			err = cluster.Classify(found.Error)
		}
		if ctx.Err() != nil || !hasCode(err, kafka.ErrNotCoordinator, kafka.ErrCoordinatorNotAvailable, kafka.ErrCoordinatorLoadInProgress) {
			return found, err
		}
		time.Sleep(retryInterval)
	}
}

func (v visit) tryTopics(ctx context.Context) {
	topics, err := v.admin.Selected(ctx, cluster.NewSelection(v.sub))
	if err != nil {
		v.fail("topic", "%s", connect.Explain(err))
		return
	}
	if len(topics) == 0 {
		v.fail("topic", "no topic that this login may see matches %s; check the pattern, and grant the ACL Read", strings.Join(v.sub.Topics, " or "))
	}
	for _, name := range slices.Sorted(maps.Keys(topics)) {
		partitions, err := v.describe(ctx, name, "Read")
		switch {
		case err != nil:
			v.fail("topic", "%s: %s", name, explainTopic(err))
		case len(v.sub.Partitions) > 0 && int(slices.Max(v.sub.Partitions)) >= partitions:
			v.fail("topic", "%s has only the partitions 0 to %d; correct --partitions", name, partitions-1)
		default:
			v.pass("topic", "%s has %d partition(s) and may be read", name, partitions)
		}
	}
}

func (v visit) tryCheckpoints(ctx context.Context) {
	name := v.sub.CheckpointTopic
	if name == "" {
		v.warn("checkpoints", "they are off, so the group loses its place if its offsets expire")
		return
	}
	_, err := v.describe(ctx, name, "Read", "Write", "DescribeConfigs")
	if errors.Is(err, cluster.ErrUnknownTopic) {
		v.tryCreating(ctx, name)
		return
	}
	var settings map[string]string
	if err == nil {
		settings, err = v.admin.TopicConfig(ctx, name)
	}
	switch policy := strings.TrimSpace(settings["cleanup.policy"]); {
	case err != nil:
		v.fail("checkpoints", "%s: %s", name, explainTopic(err))
	case policy != "compact":
		v.fail("checkpoints", "%s has cleanup.policy=%s, which would delete them; set it to exactly compact", name, policy)
	default:
		v.pass("checkpoints", "%s is compacted and may be read and written", name)
	}
}

func (v visit) tryCreating(ctx context.Context, name string) {
	spec := kafka.TopicSpecification{Topic: name, NumPartitions: 1, ReplicationFactor: -1, Config: map[string]string{"cleanup.policy": "compact"}}
	results, err := v.client.CreateTopics(ctx, []kafka.TopicSpecification{spec}, kafka.SetAdminValidateOnly(true))
	if err == nil && len(results) > 0 {
		err = cluster.Classify(results[0].Error)
	}
	if err != nil {
		v.fail("checkpoints", "%s cannot be created (%v); grant the ACL Create on it, or create it with 1 partition and cleanup.policy=compact", name, err)
		return
	}
	v.pass("checkpoints", "%s may be created at the first start; its other ACLs can be checked only then", name)
}

func (v visit) tryDeadLetters(ctx context.Context) {
	name := v.sub.DeadLetterTopic
	if name == "" {
		return
	}
	if _, err := v.describe(ctx, name, "Write"); err != nil {
		v.fail("dead letters", "%s: %s", name, explainTopic(err))
	} else if _, err := v.describe(ctx, name, "Read"); err != nil {
		v.warn("dead letters", "%s may be written, but not listed or redriven: %s", name, explainTopic(err))
	} else {
		v.pass("dead letters", "%s may be written and read", name)
	}
}

// describe counts a topic's partitions, and fails unless the operations are allowed.
func (v visit) describe(ctx context.Context, name string, needed ...string) (partitions int, err error) {
	result, err := v.client.DescribeTopics(ctx, kafka.NewTopicCollectionOfTopicNames([]string{name}),
		kafka.SetAdminOptionIncludeAuthorizedOperations(true))
	if err != nil {
		return 0, err
	}
	if len(result.TopicDescriptions) == 0 {
		return 0, cluster.ErrUnknownTopic
	}
	topic := result.TopicDescriptions[0]
	if err = cluster.Classify(topic.Error); !errors.Is(err, cluster.ErrForbidden) {
		needed = lacking(topic.AuthorizedOperations, needed...)
	}
	if len(needed) > 0 {
		err = errors.New("not authorized; grant the ACL " + strings.Join(needed, ", ") + " on the topic")
	}
	return len(topic.Partitions), err
}

func explainTopic(err error) string {
	if errors.Is(err, cluster.ErrUnknownTopic) {
		return "it does not exist; create it, or check its name"
	}
	return connect.Explain(err)
}
