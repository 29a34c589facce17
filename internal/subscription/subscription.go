// Package subscription wires one set of Kafka clients to the parts that use them, and
// replaces the set when it goes stale. wiring.go shows how the parts fit together.
package subscription

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/kafkasidecar/kafka-sidecar/internal/config"
	"github.com/kafkasidecar/kafka-sidecar/internal/connect"
	"github.com/kafkasidecar/kafka-sidecar/internal/delivery"
	"github.com/kafkasidecar/kafka-sidecar/internal/dispatch"
	"github.com/kafkasidecar/kafka-sidecar/internal/fetch"
	"github.com/kafkasidecar/kafka-sidecar/internal/group"
	"github.com/kafkasidecar/kafka-sidecar/internal/groupstatus"
	"github.com/kafkasidecar/kafka-sidecar/internal/locate"
	"github.com/kafkasidecar/kafka-sidecar/internal/prepare"
	"github.com/kafkasidecar/kafka-sidecar/internal/publish"
	"github.com/kafkasidecar/kafka-sidecar/internal/report"
	"github.com/kafkasidecar/kafka-sidecar/internal/stats"
	"github.com/kafkasidecar/kafka-sidecar/internal/wake"
)

// holdRetry is how long a subscription that is held waits before it connects again.
const holdRetry = 30 * time.Second

// sharedParts is the parts that outlast a set of Kafka clients. Each generation is handed them.
type sharedParts struct {
	settings      config.Subscription
	readCommitted bool
	budget        fetch.Budget
	dispatcher    *dispatch.Dispatcher
	// preparer is nil when records are neither decoded, filtered nor routed.
	preparer *prepare.Preparer
	// publishing is nil unless the app may publish, or --exactly-once is set.
	publishing *publish.Service
	stats      *stats.Stats
	history    *locate.History
	drain      *drainState
	metMembers *atomic.Bool
	reporter   *report.Reporter
	log        *slog.Logger
}

// Subscription is one group's reading of its topics, for the life of the process.
type Subscription struct {
	shared  sharedParts
	dial    dialFunc
	tracker *report.Tracker
	viewer  *groupstatus.Viewer

	mu      sync.Mutex
	current *generation
	// held is why there is none, under --on-fatal=hold.
	held error
}

// New connects to nothing. Of the memory that publishing and parking leave, half is for
// librdkafka's queues, and half for the records that have been taken from them.
func New(settings config.Subscription, share Share, observe delivery.Observer, log *slog.Logger) (*Subscription, error) {
	log = log.With("subscription", settings.Name)
	var preparer *prepare.Preparer
	if prepare.Needed(settings) {
		var err error
		if preparer, err = prepare.Open(settings, log); err != nil {
			return nil, err
		}
	}
	forPublishing, memory := publish.DivideMemory(settings.Publishing, share.Memory)
	if len(settings.RetryDelays) > 0 {
		memory -= memory / 4 // The retry topic's clients copy what they write and read.
	}
	factory, budget := connect.NewFactory(share.kafkaSettings(settings.Kafka), log), fetch.NewBudget(memory/2)
	budget.Readers = share.Subscriptions
	publishing, err := newPublishing(settings, forPublishing, factory, log)
	if err != nil {
		return nil, err
	}
	dispatcher := dispatch.New(dispatchSettings(settings, memory/2, forPublishing.Outbox), observe)
	s := &Subscription{
		dial: dialKafka(factory, share.checkpointClients(factory), settings, budget, log),
		shared: sharedParts{
			settings: settings, readCommitted: factory.ReadCommitted(), budget: budget, dispatcher: dispatcher,
			stats: stats.New(log, dispatcher.ReportRecovery), history: locate.NewHistory(), drain: newDrainState(),
			metMembers: new(atomic.Bool), preparer: preparer, publishing: publishing, log: log,
		},
	}
	s.wireGroupStatus()
	return s, nil
}

// Name is the subscription's name.
func (s *Subscription) Name() string { return s.shared.settings.Name }

// Dispatcher is where the transports get the records and leave the verdicts.
func (s *Subscription) Dispatcher() *dispatch.Dispatcher { return s.shared.dispatcher }

// Run runs one generation after another, until the context ends or something is
// fatal. It drains either way.
func (s *Subscription) Run(ctx context.Context) error {
	drain, log := s.shared.drain, s.shared.log
	defer context.AfterFunc(ctx, drain.stop)()
	defer s.shared.dispatcher.Close()
	defer drain.stop()
	defer s.startServices()()
	defer s.startViewer(ctx)()
	var conflicts group.InstanceIDConflicts
	for {
		err := s.runGeneration(ctx)
		if notice, wait := conflicts.RetryAfter(err, time.Now()); notice != "" {
			if ctx.Err() == nil {
				log.Warn(notice, "error", err)
			}
			err = nil
			wake.Sleep(ctx, wait, nil)
		}
		if ctx.Err() != nil || err != nil && !s.shared.settings.HoldOnFatal {
			return errors.Join(err, drain.read().uncommitted)
		}
		if err != nil {
			log.Error("the subscription is held", "error", err)
			s.set(nil, err)
			if !wake.Sleep(ctx, holdRetry, nil) {
				return nil
			}
		}
	}
}

// startServices runs what outlasts a generation until stop is called, so also through the last drain.
func (s *Subscription) startServices() (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	if preparer := s.shared.preparer; preparer != nil {
		running.Go(func() { preparer.Run(ctx, s.shared.dispatcher, s.shared.log) })
	}
	if publishing := s.shared.publishing; publishing != nil {
		running.Go(func() { publishing.Run(ctx) })
	}
	return func() {
		cancel()
		running.Wait()
	}
}

func (s *Subscription) runGeneration(ctx context.Context) error {
	g, err := newGeneration(s.shared, s.dial)
	if err != nil {
		return err
	}
	s.set(g, nil)
	defer s.shared.drain.leftGroup()
	defer s.set(nil, nil)
	return g.run(ctx)
}

func (s *Subscription) set(current *generation, held error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.current, s.held = current, held
}

func (s *Subscription) get() (current *generation, held error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.current, s.held
}
