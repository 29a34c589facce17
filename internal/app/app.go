// Package app puts the sidecar together: subscriptions, transports, listeners
// and telemetry.
package app

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"

	pb "github.com/kafkasidecar/kafka-sidecar/api/gen/kafkasidecar/v1"
	"github.com/kafkasidecar/kafka-sidecar/internal/admin"
	"github.com/kafkasidecar/kafka-sidecar/internal/checkpoint"
	"github.com/kafkasidecar/kafka-sidecar/internal/config"
	"github.com/kafkasidecar/kafka-sidecar/internal/delivery"
	"github.com/kafkasidecar/kafka-sidecar/internal/dispatch"
	"github.com/kafkasidecar/kafka-sidecar/internal/exit"
	"github.com/kafkasidecar/kafka-sidecar/internal/server"
	"github.com/kafkasidecar/kafka-sidecar/internal/stream"
	"github.com/kafkasidecar/kafka-sidecar/internal/subscription"
	"github.com/kafkasidecar/kafka-sidecar/internal/telemetry"
	"github.com/kafkasidecar/kafka-sidecar/internal/webhook"
)

// pipeline is one subscription and, unless it streams, its webhook.
type pipeline struct {
	*subscription.Subscription
	webhook *webhook.Sender
}

// Running is a sidecar whose listeners are bound.
type Running struct {
	Addresses server.Addresses
	// Status is in the order of the settings. It still has the totals after Run has returned.
	Status func() []*pb.SubscriptionStatus
}

// Run consumes until the context ends or something is fatal, and then drains.
// started, which may be nil, is called once the listeners are bound.
func Run(ctx context.Context, cfg *config.Config, log *slog.Logger, started func(Running)) error {
	cfg.LogWarnings(log)
	var running atomic.Pointer[[]pipeline]
	running.Store(new([]pipeline))
	signals, err := telemetry.Start(ctx, cfg, func() []*pb.SubscriptionStatus { return statusOf(*running.Load()) }, log)
	if err != nil {
		return err
	}
	defer signals.Stop()
	pipelines, err := newPipelines(cfg, signals, log)
	if err != nil {
		return err
	}
	running.Store(&pipelines)
	listeners, err := server.Listen(cfg, handlers(pipelines, signals), log)
	if err != nil {
		return err
	}
	defer listeners.Stop()
	at := listeners.Addresses()
	log.Info("listening", "grpc", at.GRPC, "http", at.HTTP, "health", at.Health)
	if started != nil {
		started(Running{at, func() []*pb.SubscriptionStatus { return statusOf(pipelines) }})
	}
	return runAll(ctx, pipelines, listeners.Failed())
}

func newPipelines(cfg *config.Config, signals *telemetry.Telemetry, log *slog.Logger) ([]pipeline, error) {
	pipelines := make([]pipeline, len(cfg.Subscriptions))
	checkpoints := checkpoint.ShareKafkaClients(cfg.Subscriptions, log)
	for i, settings := range cfg.Subscriptions {
		share := subscription.Share{Memory: cfg.Memory / int64(len(pipelines)), Subscriptions: len(pipelines), Checkpoints: checkpoints[i]}
		sub, err := subscription.New(settings, share, signals.Observer(settings), log)
		if err != nil {
			return nil, exit.Usage(err)
		}
		pipelines[i].Subscription = sub
		sub.Publishing().ObserveWrites(signals.WriteObserver())
		if settings.Webhook != nil {
			sender, err := webhook.New(settings, log.With("subscription", settings.Name))
			if err != nil {
				return nil, exit.Usage(err)
			}
			sender.PublishReplies(sub.Publishing().Accept)
			pipelines[i].webhook = sender
		}
	}
	return pipelines, nil
}

func handlers(pipelines []pipeline, signals *telemetry.Telemetry) server.Handlers {
	var sources []stream.Source
	var settler dispatch.Settler
	var subscriptions []admin.Subscription
	for _, p := range pipelines {
		source := stream.Source{
			Name: p.Name(), Ordering: p.Dispatcher().Ordering(), Publisher: p.Publishing(), Publishes: p.Publishing().AllowsAny(),
		}
		if p.webhook == nil {
			source.Open = func(options delivery.StreamOptions) stream.Session { return p.Dispatcher().OpenStream(options) }
		}
		sources = append(sources, source)
		settler = append(settler, p.Dispatcher())
		subscriptions = append(subscriptions, p)
	}
	return server.Handlers{
		Consumer: stream.NewService(sources, settler),
		Producer: stream.NewProducer(sources),
		Admin:    admin.NewService(subscriptions),
		Group:    admin.NewGroupService(subscriptions),
		Probes:   admin.NewProbes(subscriptions),
		Metrics:  signals.Metrics(),
	}
}

// Status adds what only the webhook knows.
func (p pipeline) Status() *pb.SubscriptionStatus {
	status := p.Subscription.Status()
	if p.webhook != nil {
		status.Limitations = append(status.Limitations, p.webhook.Limitations()...)
	}
	return status
}

func statusOf(pipelines []pipeline) (all []*pb.SubscriptionStatus) {
	for _, p := range pipelines {
		all = append(all, p.Status())
	}
	return all
}

// runAll drains every subscription as soon as one fails, or a listener does.
func runAll(ctx context.Context, pipelines []pipeline, listenerFailed <-chan error) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	failures := make([]error, len(pipelines)+1)
	var all sync.WaitGroup
	for i, p := range pipelines {
		all.Go(func() {
			defer stop()
			if err := p.run(ctx); err != nil {
				failures[i] = fmt.Errorf("subscription %s: %w", p.Name(), err)
			}
		})
	}
	select {
	case failures[len(pipelines)] = <-listenerFailed:
		stop()
	case <-ctx.Done():
	}
	all.Wait()
	return errors.Join(failures...)
}

// run keeps the webhook going through the drain.
func (p pipeline) run(ctx context.Context) error {
	if p.webhook == nil {
		return p.Run(ctx)
	}
	session := p.Dispatcher().OpenRequests(p.webhook.Options())
	defer session.Close()
	sending, stop := context.WithCancel(context.WithoutCancel(ctx))
	var sender sync.WaitGroup
	sender.Go(func() { p.webhook.Run(sending, session) })
	defer sender.Wait()
	defer stop()
	return p.Run(ctx)
}
