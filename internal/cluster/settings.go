package cluster

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/confluentinc/confluent-kafka-go/v2/kafka"
)

var (
	// ErrRefused says that the cluster's rules do not allow a topic as it was asked for.
	ErrRefused = errors.New("the cluster refuses the topic")
	// ErrTooFewBrokers says that a topic was asked for with more replicas than can be placed.
	ErrTooFewBrokers = errors.New("the cluster cannot place that many replicas")
	// ErrUnsupported says that the broker lacks a request: it does not offer it,
	// answers it with an error, or closes the connection each time.
	ErrUnsupported = errors.New("the broker does not support the request")

	errLeaderless = errors.New("none of its partitions has a leader")
)

// TopicConfig returns the settings in force on a topic. It asks one of the topic's
// leaders, so it depends on no broker that a write does not depend on.
func (a *Admin) TopicConfig(ctx context.Context, name string) (settings map[string]string, err error) {
	err = askWithRetries("DescribeConfigs", func() error {
		topics, err := a.Topics(ctx, []string{name})
		if err == nil {
			err = topics[name].Err
		}
		if err == nil && topics[name].Leader < 0 {
			err = errLeaderless
		}
		if err != nil {
			return unreachableError{err}
		}
		settings, err = a.describeConfigs(ctx, kafka.ResourceTopic, name, topics[name].Leader)
		return err
	})
	if err == nil && len(settings) == 0 {
		err = fmt.Errorf("%w DescribeConfigs (its answer is empty)", ErrUnsupported)
	}
	if err != nil {
		return nil, fmt.Errorf("read the settings of topic %s: %w", name, err)
	}
	return settings, nil
}

// BrokerConfig returns a broker's settings. It takes an ACL on the cluster.
func (a *Admin) BrokerConfig(ctx context.Context, broker int32) (map[string]string, error) {
	return a.describeConfigs(ctx, kafka.ResourceBroker, strconv.Itoa(int(broker)), broker)
}

// TopicSpec describes a topic to make.
type TopicSpec struct {
	Name string
	// Partitions is 0 for one.
	Partitions int
	// Replicas is 0 for the cluster's default.
	Replicas int
	Config   map[string]string
}

func (s TopicSpec) String() string {
	parts := []string{"1 partition", "the default number of replicas"}
	if s.Partitions > 1 {
		parts[0] = fmt.Sprintf("%d partitions", s.Partitions)
	}
	if s.Replicas > 0 {
		parts[1] = fmt.Sprintf("%d replica(s)", s.Replicas)
	}
	for _, name := range slices.Sorted(maps.Keys(s.Config)) {
		parts = append(parts, name+"="+s.Config[name])
	}
	return strings.Join(parts, ", ")
}

// Create makes a topic, or with validateOnly asks whether it could. That it exists
// already is no error.
func (a *Admin) Create(ctx context.Context, spec TopicSpec, validateOnly bool) error {
	err := askWithRetries("CreateTopics", func() error {
		err := a.createTopic(ctx, spec, validateOnly)
		switch code(err) {
		case kafka.ErrTopicAlreadyExists:
			return nil
		case kafka.ErrInvalidReplicationFactor:
			return fmt.Errorf("%w (%v)", ErrTooFewBrokers, err.Error())
		case kafka.ErrPolicyViolation, kafka.ErrInvalidConfig, kafka.ErrInvalidRequest, kafka.ErrInvalidPartitions, kafka.ErrTopicException:
			return fmt.Errorf("%w (%v)", ErrRefused, err.Error())
		default:
			return err
		}
	})
	if err != nil {
		return fmt.Errorf("create topic %s: %w", spec.Name, err)
	}
	return nil
}

// unreachableError is a failure before the request was sent, which says nothing about it.
type unreachableError struct{ error }

// askWithRetries classifies a request's error, and tells a broker that lacks the
// request from one that failed once.
func askWithRetries(request string, ask func() error) error {
	// After each closed connection librdkafka waits longer to reconnect, soon longer than
	// a request may take. Starting over then would never reach a verdict.
	const mostTimeouts = 4
	for refusals, timeouts := 0, 0; ; {
		err := ask()
		unreachable, notSent := errors.AsType[unreachableError](err)
		if notSent {
			err = unreachable.error
		}
		if refusals > 0 && timeouts < mostTimeouts && code(err) == kafka.ErrTimedOut {
			timeouts++
			continue
		}
		if notSent {
			return err
		}
		failure, _ := errors.AsType[kafka.Error](err)
		switch failure.Code() {
		case kafka.ErrUnsupportedFeature:
			return fmt.Errorf("%w %s", ErrUnsupported, request)
		case kafka.ErrUnsupportedVersion, kafka.ErrInvalidRequest, kafka.ErrPolicyViolation, kafka.ErrUnknown, kafka.ErrTransport:
			refusals++
			if refusals == refusalsInARow {
				return fmt.Errorf("%w %s (%v)", ErrUnsupported, request, failure.Code())
			}
		default:
			return Classify(err)
		}
	}
}
