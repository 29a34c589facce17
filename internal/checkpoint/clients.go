package checkpoint

import (
	"context"

	"github.com/confluentinc/confluent-kafka-go/v2/kafka"

	"github.com/kafkasidecar/kafka-sidecar/internal/cluster"
	"github.com/kafkasidecar/kafka-sidecar/internal/record"
)

// Admin is what this package asks of a cluster.Admin.
type Admin interface {
	Topics(ctx context.Context, names []string) (map[string]cluster.Topic, error)
	Selected(context.Context, cluster.Selection) (map[string]cluster.Topic, error)
	TopicConfig(ctx context.Context, name string) (map[string]string, error)
	BrokerConfig(ctx context.Context, broker int32) (map[string]string, error)
	Create(ctx context.Context, spec cluster.TopicSpec, validateOnly bool) error
	Logs(context.Context, []record.Partition) (map[record.Partition]record.Log, error)
}

// TopicClient writes and reads the checkpoint topic.
type TopicClient interface {
	// Write returns one result for each message.
	Write(context.Context, []*kafka.Message) []error
	// Features is what the cluster can do.
	Features(context.Context) (cluster.Features, error)
	// Follow starts to read at the beginning.
	Follow() (Follower, error)
	// Close fails the writes that are under way.
	Close()
}

// Follower is a consumer of the checkpoint topic.
type Follower interface {
	// Next waits for an event, and returns nil when the context ends.
	Next(context.Context) kafka.Event
	Close()
}
