package recover

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/kafkasidecar/kafka-sidecar/internal/cluster"
)

var errPolicy = errors.New("cleanup.policy must be exactly compact")

// Kafka never compacts a topic's newest segment, and every start reads it.
const (
	segmentBytes, segmentMillis = "4194304", "3600000"
	smallSegments               = "segment.bytes=" + segmentBytes + " and segment.ms=" + segmentMillis
)

// verify returns the checkpoint topic's id if the topic is fit for its job.
func (s *Store) verify(ctx context.Context) (id string, err error) {
	if id, err = s.topicID(ctx); err != nil {
		return "", err
	}
	settings, err := s.admin.TopicConfig(ctx, s.partition.Topic)
	if err != nil {
		return "", err
	}
	if policy := strings.TrimSpace(settings["cleanup.policy"]); policy != "compact" {
		return "", fmt.Errorf("%w, and it is %q", errPolicy, policy)
	}
	return id, nil
}

func (s *Store) topicID(ctx context.Context) (string, error) {
	topics, err := s.admin.Topics(ctx, []string{s.partition.Topic})
	if err != nil {
		return "", err
	}
	return topics[s.partition.Topic].ID, topics[s.partition.Topic].Err
}

// create asks for small segments, which some hosted clusters do not allow.
func (s *Store) create(ctx context.Context) error {
	err := s.admin.CreateTopic(ctx, s.partition.Topic,
		map[string]string{"cleanup.policy": "compact", "segment.bytes": segmentBytes, "segment.ms": segmentMillis})
	if errors.Is(err, cluster.ErrRefused) {
		return s.admin.CreateTopic(ctx, s.partition.Topic, map[string]string{"cleanup.policy": "compact"})
	}
	return err
}

// lasting tells whether it takes a person to mend the trouble.
func lasting(err error) bool {
	return errors.Is(err, cluster.ErrForbidden) || errors.Is(err, cluster.ErrRefused) || errors.Is(err, errPolicy)
}

func (s *Store) explain(trouble error) string {
	if !lasting(trouble) {
		return fmt.Sprintf("the checkpoint topic %s is not available: %v", s.partition.Topic, trouble)
	}
	return fmt.Sprintf("the checkpoint topic %s is unusable: %v. It needs 1 partition and cleanup.policy=compact, best with %s, "+
		"and the sidecar needs the ACLs Read, Write and DescribeConfigs on it, and Create unless you create it", s.partition.Topic, trouble, smallSegments)
}
