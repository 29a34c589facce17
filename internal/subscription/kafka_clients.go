package subscription

import (
	"context"
	"log/slog"

	"github.com/kafkasidecar/kafka-sidecar/internal/checkpoint"
	"github.com/kafkasidecar/kafka-sidecar/internal/cluster"
	"github.com/kafkasidecar/kafka-sidecar/internal/config"
	"github.com/kafkasidecar/kafka-sidecar/internal/connect"
	"github.com/kafkasidecar/kafka-sidecar/internal/deadletter"
	"github.com/kafkasidecar/kafka-sidecar/internal/dlq"
	"github.com/kafkasidecar/kafka-sidecar/internal/fetch"
	"github.com/kafkasidecar/kafka-sidecar/internal/record"
	"github.com/kafkasidecar/kafka-sidecar/internal/retrytopic"
	"github.com/kafkasidecar/kafka-sidecar/internal/scan"
	"github.com/kafkasidecar/kafka-sidecar/internal/worker"
)

// dialKafka makes the clients with librdkafka.
func dialKafka(factory *connect.Factory, checkpoints *checkpoint.KafkaClients, settings config.Subscription, budget fetch.Budget, log *slog.Logger) dialFunc {
	return func(events fetch.GroupEvents) (clients, error) {
		ownership := &fetch.Ownership{GroupEvents: events, Fixed: len(settings.Partitions) > 0}
		if settings.Publishing.ExactlyOnce {
			events = ownership
		}
		member, err := fetch.NewMember(factory, settings.Group, events)
		if err != nil {
			return clients{}, err
		}
		admin, err := cluster.NewAdmin(member.Client())
		if err != nil {
			member.Close()
			return clients{}, err
		}
		ownership.Member = member
		writes := settings.CheckpointTopic != "" || settings.DeadLetterTopic != "" || settings.Publishing.On()
		broker := kafkaBroker{settings: settings, prober: cluster.NewProber(factory, writes)}
		if settings.DeadLetterTopic != "" {
			broker.letterGuard = deadletter.NewGuard(admin, settings.DeadLetterTopic)
		}
		store := checkpoint.OpenStoreOn(checkpoints.TopicClient(broker.prober, settings), admin, settings, log)
		return clients{
			member: member, admin: admin, broker: broker, lookup: fetch.NewLookup(factory, settings.Group, log),
			store: store, reports: store, memberID: member.ID,
			newRetryClient: func() retrytopic.Client { return retrytopic.NewClient(factory, broker.prober, settings.Group, log) },
			newReader: func(partitions int) (reader, error) {
				r, err := fetch.NewReader(factory, settings.Group, budget, partitions, log)
				if err != nil {
					return nil, err
				}
				return kafkaReader{r}, nil
			},
			newScanReader: func(spans int) (scan.Reader, error) { return scan.NewReader(factory, settings.Group, spans, log) },
			newLetterSink: func() deadletter.Sink { return deadletter.NewWriter(broker.prober, broker.letterGuard) },
			newLetterReader: func() dlq.Topic {
				return deadletter.NewReader(factory, admin, settings.Group, settings.DeadLetterTopic, log)
			},
			describeGroup: func(ctx context.Context) (cluster.Group, error) { return describeGroup(ctx, settings, log) },
			letters:       broker.letterGuard, ownership: ownership, explainNoCoordinator: admin.ExplainNoCoordinator,
			rotated: factory.Rotated,
		}, nil
	}
}

// describeGroup describes the group with a client of its own, as cluster.Admin.Group requires.
func describeGroup(ctx context.Context, settings config.Subscription, log *slog.Logger) (cluster.Group, error) {
	conn, err := cluster.NewConnection(settings, log)
	if err != nil {
		return cluster.Group{}, err
	}
	defer conn.Close()
	return conn.Admin.Group(ctx, settings.Group)
}

type kafkaBroker struct {
	settings config.Subscription
	prober   *cluster.Prober
	// letterGuard is nil without a dead-letter topic.
	letterGuard *deadletter.Guard
}

func (b kafkaBroker) Check(ctx context.Context) (unfit, err error) {
	features, err := b.prober.Features(ctx)
	if err != nil {
		return nil, err
	}
	return features.CheckConsumer(b.settings), nil
}

func (b kafkaBroker) Refresh(ctx context.Context) {
	if b.letterGuard != nil {
		b.letterGuard.Refresh(ctx)
	}
}

func (b kafkaBroker) Limitations() []string {
	texts := b.prober.Limitations()
	if b.letterGuard != nil {
		texts = append(texts, b.letterGuard.Limitations()...)
	}
	return texts
}

type kafkaReader struct{ *fetch.Reader }

func (r kafkaReader) Start(p record.Partition, offset int64, epoch int32) (worker.Queue, error) {
	q, err := r.Reader.Start(p, offset, epoch)
	if err != nil {
		return nil, err // A nil pointer would make a queue that is not nil.
	}
	return q, nil
}
