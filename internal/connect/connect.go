// Package connect makes librdkafka clients that log through slog and log in as
// the settings say.
package connect

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"strings"
	"sync/atomic"

	"github.com/confluentinc/confluent-kafka-go/v2/kafka"

	"github.com/kafkasidecar/kafka-sidecar/internal/config"
	"github.com/kafkasidecar/kafka-sidecar/internal/config/kafkaconf"
)

// Factory makes the clients for one cluster.
type Factory struct {
	settings    config.Kafka
	log         *slog.Logger
	credentials *credentials
	lastFailure atomic.Pointer[failure]
}

// NewFactory returns a Factory, without I/O.
func NewFactory(settings config.Kafka, log *slog.Logger) *Factory {
	return &Factory{settings: settings, log: log, credentials: newCredentials(settings, log)}
}

// Property returns what the user set a librdkafka property to, or "".
func (f *Factory) Property(name string) string { return f.settings.Properties[name] }

// ReadCommitted tells whether consumers leave out open and aborted transactions.
func (f *Factory) ReadCommitted() bool {
	return !strings.EqualFold(f.Property("isolation.level"), "read_uncommitted")
}

// Rotated returns a channel that is closed when a certificate or secret that
// clients read only once has changed since this call, or since a client that is
// still open was made, so that all must be replaced. The watch ends with the context.
func (f *Factory) Rotated(ctx context.Context) <-chan struct{} {
	rotated := f.credentials.nextRotation()
	go f.credentials.follow(ctx.Done())
	return rotated
}

// Properties are what one kind of client needs beside the user's settings.
type Properties struct {
	// Defaults give way to the user's settings, and Fixed ones beat them.
	Defaults, Fixed kafka.ConfigMap
	// Member keeps the user's group protocol, instance id and time-outs, which
	// only the client that joins the group may have.
	Member bool
	// Secondary marks a client beside another, whose log tells of the same faults.
	// Its own is read only for debugging.
	Secondary bool
	// OnLog takes librdkafka's log lines in place of the sidecar's log. It must not block.
	OnLog func(kafka.LogEvent)
	// NotIdempotent is for a producer on a cluster that gives it no producer id.
	NotIdempotent bool
}

func (p Properties) around(user map[string]string) kafka.ConfigMap {
	m := kafka.ConfigMap{"client.id": "kafka-sidecar", "log.queue": true, "socket.keepalive.enable": true}
	maps.Copy(m, p.Defaults)
	for name, value := range user {
		m[name] = value
	}
	if !p.Member {
		for _, name := range []string{"group.protocol", "group.remote.assignor", "group.instance.id", "max.poll.interval.ms", "session.timeout.ms"} {
			delete(m, name)
		}
	}
	maps.Copy(m, p.Fixed)
	return m
}

func (f *Factory) readsLog(p Properties) bool {
	return !p.Secondary || f.Property("debug") != "" || f.log.Enabled(context.Background(), slog.LevelDebug)
}

func (f *Factory) spareLog(m kafka.ConfigMap, p Properties) {
	if !f.readsLog(p) {
		m["log.queue"], m["log_level"] = false, 0
	}
}

// Producer is a librdkafka producer whose writes keep their order and are confirmed
// by all replicas. Give each Produce a delivery channel.
type Producer struct {
	*kafka.Producer
	*session
}

// NewProducer makes a producer.
func (f *Factory) NewProducer(p Properties) (*Producer, error) {
	producer := &Producer{}
	err := f.credentials.open(func(user map[string]string) (_ login, err error) {
		m := f.producerSettings(p, user)
		// The binding's default allocates a million slots for each.
		m["go.events.channel.size"] = 64
		m["go.produce.channel.size"] = 1
		producer.Producer, err = kafka.NewProducer(&m)
		return producer.Producer, err
	})
	if err != nil {
		return nil, fmt.Errorf("make a Kafka producer: %w", err)
	}
	if producer.session, err = f.startSession(producer.Producer, p); err != nil {
		producer.Close()
		return nil, err
	}
	producer.background.Go(func() {
		for event := range producer.Events() {
			event = producer.serve(event)
			if event != nil {
				f.log.Debug("producer event", "event", event.String())
			}
		}
	})
	return producer, nil
}

func (f *Factory) producerSettings(p Properties, user map[string]string) kafka.ConfigMap {
	m := p.around(user)
	f.spareLog(m, p)
	kafkaconf.FitProducer(m)
	if p.NotIdempotent {
		// One request at a time keeps the order.
		m["enable.idempotence"], m["max.in.flight.requests.per.connection"] = false, 1
	}
	return m
}

// Close drops what is not yet written.
func (p *Producer) Close() { p.end(p.Producer.Close) }
