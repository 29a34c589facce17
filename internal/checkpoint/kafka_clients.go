package checkpoint

import (
	"context"
	"log/slog"
	"slices"

	"github.com/confluentinc/confluent-kafka-go/v2/kafka"

	"github.com/kafkasidecar/kafka-sidecar/internal/cluster"
	"github.com/kafkasidecar/kafka-sidecar/internal/config"
	"github.com/kafkasidecar/kafka-sidecar/internal/connect"
)

// KafkaClients are a producer and a consumer for checkpoint topics. Both are idle most of
// the time, so the subscriptions that reach Kafka in the same way share them. Each
// connects on first use, and is closed with the last TopicClient that uses it.
type KafkaClients struct {
	factory   *connect.Factory
	producers *cluster.Producers
	consumers connect.Shared[*consumer]
}

// NewKafkaClients returns KafkaClients, without I/O.
func NewKafkaClients(f *connect.Factory) *KafkaClients {
	return &KafkaClients{factory: f, producers: cluster.NewProducers(f)}
}

// ShareKafkaClients returns the clients of each subscription. They are nil for one that
// has nobody to share with. Shared ones have a factory of their own, since a
// subscription reconnects until none of its factory's clients has an old certificate.
func ShareKafkaClients(subs []config.Subscription, log *slog.Logger) []*KafkaClients {
	clients := make([]*KafkaClients, len(subs))
	for i, sub := range subs {
		first := slices.IndexFunc(subs, func(other config.Subscription) bool { return other.Kafka.SameAs(sub.Kafka) })
		if first == i {
			continue
		}
		if clients[first] == nil {
			clients[first] = NewKafkaClients(connect.NewFactory(sub.Kafka, log))
		}
		clients[i] = clients[first]
	}
	return clients
}

// TopicClient returns a client for the subscription's topic. The prober may be shared with other writers.
func (c *KafkaClients) TopicClient(prober *cluster.Prober, sub config.Subscription) TopicClient {
	return kafkaTopic{Writer: prober.NewWriterOn(c.producers, "gzip"), clients: c, sub: sub}
}

func newKafkaTopic(f *connect.Factory, sub config.Subscription) TopicClient {
	return NewKafkaClients(f).TopicClient(cluster.NewProber(f, true), sub)
}

type kafkaTopic struct {
	*cluster.Writer
	clients *KafkaClients
	sub     config.Subscription
}

// Follow takes a consumer that has never read the topic. Any other may remember one that is gone.
func (t kafkaTopic) Follow() (Follower, error) {
	topic, consumers := t.sub.CheckpointTopic, &t.clients.consumers
	lease, err := consumers.Acquire(
		func(c *consumer) bool { return !c.client.Outdated() && c.claim(topic) },
		func() (*consumer, error) { return newConsumer(t.clients.factory, t.sub.Group, topic) })
	if err != nil {
		return nil, err
	}
	leave := func() {
		consumers.Retire(lease)
		consumers.Release(lease)
	}
	queue, err := lease.Client.start(topic)
	if err != nil {
		leave()
		return nil, err
	}
	return kafkaFollower{queue: queue, consumer: lease.Client, loaded: lease.Client.beginLoading(), leave: leave}, nil
}

type kafkaFollower struct {
	queue         *connect.PartitionQueue
	consumer      *consumer
	loaded, leave func()
}

func (f kafkaFollower) Next(ctx context.Context) kafka.Event {
	event := f.queue.Next(ctx)
	if _, atEnd := event.(kafka.PartitionEOF); atEnd {
		f.loaded()
	}
	return event
}

func (f kafkaFollower) Close() {
	f.loaded()
	f.consumer.stop(f.queue)
	f.leave()
}
