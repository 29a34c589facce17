package cluster

import (
	"context"
	"errors"
	"fmt"

	"github.com/confluentinc/confluent-kafka-go/v2/kafka"

	"github.com/kafkasidecar/kafka-sidecar/internal/record"
)

// ErrGroupRunning says that Kafka takes commits only from the group's members.
var ErrGroupRunning = errors.New("the group has members")

// Commit is what Kafka stores for one partition of a group.
type Commit struct {
	Offset   int64
	Metadata string
}

// Commits returns all of a group's commits. A partition is absent only when it
// has none.
func (a *Admin) Commits(ctx context.Context, group string) (map[record.Partition]Commit, error) {
	commits := map[record.Partition]Commit{}
	result, err := a.client.ListConsumerGroupOffsets(ctx, []kafka.ConsumerGroupTopicPartitions{{Group: group}}, timeout())
	if code(err) == kafka.ErrGroupIDNotFound {
		return commits, nil
	}
	if err != nil {
		return nil, fmt.Errorf("read the commits of group %q: %w", group, Classify(err))
	}
	for _, g := range result.ConsumerGroupsTopicPartitions {
		for _, tp := range g.Partitions {
			if tp.Error != nil {
				return nil, fmt.Errorf("read the commit of %s in group %q: %w", partitionOf(tp), group, Classify(tp.Error))
			}
			if tp.Offset < 0 {
				continue
			}
			commit := Commit{Offset: int64(tp.Offset)}
			if tp.Metadata != nil {
				commit.Metadata = *tp.Metadata
			}
			commits[partitionOf(tp)] = commit
		}
	}
	return commits, nil
}

// SetCommits commits from outside a group. It fails with ErrGroupRunning unless
// the group is empty.
func (a *Admin) SetCommits(ctx context.Context, group string, commits map[record.Partition]Commit) error {
	request := kafka.ConsumerGroupTopicPartitions{Group: group}
	for p, commit := range commits {
		request.Partitions = append(request.Partitions, kafka.TopicPartition{
			Topic: &p.Topic, Partition: p.Number, Offset: kafka.Offset(commit.Offset), Metadata: &commit.Metadata,
		})
	}
	result, err := a.client.AlterConsumerGroupOffsets(ctx, []kafka.ConsumerGroupTopicPartitions{request}, timeout())
	if err != nil {
		return fmt.Errorf("commit for group %q: %w", group, commitError(err))
	}
	for _, g := range result.ConsumerGroupsTopicPartitions {
		for _, tp := range g.Partitions {
			if tp.Error != nil {
				return fmt.Errorf("commit %s for group %q: %w", partitionOf(tp), group, commitError(tp.Error))
			}
		}
	}
	return nil
}

func commitError(err error) error {
	switch code(err) {
	case kafka.ErrUnknownMemberID, kafka.ErrRebalanceInProgress, kafka.ErrIllegalGeneration, kafka.ErrStaleMemberEpoch:
		return ErrGroupRunning
	default:
		return Classify(err)
	}
}

// DeleteGroup deletes an empty group with its commits. That it does not exist
// is no error.
func (a *Admin) DeleteGroup(ctx context.Context, group string) error {
	results, err := a.client.DeleteConsumerGroups(ctx, []string{group}, timeout())
	for _, result := range results.ConsumerGroupResults {
		err = result.Error
	}
	if err = Classify(err); err != nil && code(err) != kafka.ErrGroupIDNotFound {
		return fmt.Errorf("delete group %q: %w", group, err)
	}
	return nil
}

// Member is one consumer in a group.
type Member struct {
	ID, ClientID, Host string
	Partitions         []record.Partition
}

// Members is empty for a group that is stopped or unknown.
func (a *Admin) Members(ctx context.Context, group string) ([]Member, error) {
	result, err := a.client.DescribeConsumerGroups(ctx, []string{group}, timeout())
	if err != nil {
		return nil, fmt.Errorf("describe group %q: %w", group, Classify(err))
	}
	var members []Member
	for _, d := range result.ConsumerGroupDescriptions {
		if err := Classify(d.Error); err != nil && code(err) != kafka.ErrGroupIDNotFound {
			return nil, fmt.Errorf("describe group %q: %w", group, err)
		}
		for _, m := range d.Members {
			member := Member{ID: m.ConsumerID, ClientID: m.ClientID, Host: m.Host}
			for _, tp := range m.Assignment.TopicPartitions {
				member.Partitions = append(member.Partitions, partitionOf(tp))
			}
			members = append(members, member)
		}
	}
	return members, nil
}
