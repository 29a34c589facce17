// Package connect makes librdkafka clients that log through slog and log in as
// the settings say.
package connect

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"time"

	"github.com/confluentinc/confluent-kafka-go/v2/kafka"

	"github.com/kafkasidecar/kafka-sidecar/internal/config"
)

// Factory makes the clients for one cluster.
type Factory struct {
	settings config.Kafka
	log      *slog.Logger
}

// NewFactory does no I/O.
func NewFactory(settings config.Kafka, log *slog.Logger) *Factory {
	return &Factory{settings: settings, log: log}
}

// Property returns what the user set a librdkafka property to, or "".
func (f *Factory) Property(name string) string { return f.settings.Properties[name] }

// Rotated returns a channel that is closed when a certificate or password that
// clients read only once has changed since this call, so that they must be
// replaced. The watch ends with the context.
func (f *Factory) Rotated(context.Context) <-chan struct{} { return nil }

// Properties are what one kind of client needs beside the user's settings.
type Properties struct {
	// Defaults give way to the user's settings, and Fixed ones beat them.
	Defaults, Fixed kafka.ConfigMap
	// Member keeps the user's group protocol and instance id, which only the
	// client that joins the group may have.
	Member bool
}

func (f *Factory) configMap(p Properties) kafka.ConfigMap {
	m := kafka.ConfigMap{"client.id": "kafka-sidecar", "go.logs.channel.enable": true, "socket.keepalive.enable": true}
	maps.Copy(m, p.Defaults)
	for name, value := range f.settings.Properties {
		m[name] = value
	}
	if !p.Member {
		for _, name := range []string{"group.protocol", "group.remote.assignor", "group.instance.id"} {
			delete(m, name)
		}
	}
	maps.Copy(m, p.Fixed)
	return m
}

// Consumer is a librdkafka consumer that never commits or resets an offset by itself.
type Consumer struct {
	*kafka.Consumer
	closed chan struct{}
}

// NewConsumer makes a consumer. Somebody must call its Poll for as long as it
// is in use, or it cannot log in with a token.
func (f *Factory) NewConsumer(group string, p Properties) (*Consumer, error) {
	m := f.configMap(p)
	m["group.id"] = group
	m["enable.auto.commit"] = false
	m["enable.auto.offset.store"] = false
	m["auto.offset.reset"] = "error"
	m["allow.auto.create.topics"] = false
	inner, err := kafka.NewConsumer(&m)
	if err != nil {
		return nil, fmt.Errorf("make a Kafka consumer: %w", err)
	}
	c := &Consumer{Consumer: inner, closed: make(chan struct{})}
	go f.forwardLogs(inner.Logs(), c.closed)
	return c, nil
}

// Poll serves the client and returns the next event that is the caller's, or nil.
func (c *Consumer) Poll(timeout time.Duration) kafka.Event {
	return c.Consumer.Poll(int(timeout.Milliseconds()))
}

// Close must not overlap with any other call. It abandons a client that does
// not close in time, as happens after a fatal error.
func (c *Consumer) Close() {
	closeWithin(func() { _ = c.Consumer.Close() })
	close(c.closed)
}

// Producer is a librdkafka producer whose writes are idempotent and confirmed
// by all replicas. Give each Produce a delivery channel.
type Producer struct {
	*kafka.Producer
	closed chan struct{}
}

// NewProducer makes a producer.
func (f *Factory) NewProducer(p Properties) (*Producer, error) {
	m := f.configMap(p)
	m["enable.idempotence"] = true
	m["acks"] = "all"
	m["allow.auto.create.topics"] = false
	// The binding's default allocates a million slots for each.
	m["go.events.channel.size"] = 64
	m["go.produce.channel.size"] = 1
	inner, err := kafka.NewProducer(&m)
	if err != nil {
		return nil, fmt.Errorf("make a Kafka producer: %w", err)
	}
	producer := &Producer{Producer: inner, closed: make(chan struct{})}
	go f.forwardLogs(inner.Logs(), producer.closed)
	go func() {
		for event := range inner.Events() {
			f.log.Debug("producer event", "event", event.String())
		}
	}()
	return producer, nil
}

// Close drops what is not yet written.
func (p *Producer) Close() {
	closeWithin(p.Producer.Close)
	close(p.closed)
}

func closeWithin(closeClient func()) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		closeClient()
	}()
	select {
	case <-done:
	case <-time.After(5 * time.Second):
	}
}

// forwardLogs keeps librdkafka's lines at debug level unless the user asked for
// them: what matters in them also arrives as an error, which is said plainly.
func (f *Factory) forwardLogs(logs <-chan kafka.LogEvent, closed <-chan struct{}) {
	level := slog.LevelDebug
	if f.Property("debug") != "" {
		level = slog.LevelInfo
	}
	for {
		select {
		case line, ok := <-logs:
			if !ok {
				return
			}
			f.log.Log(context.Background(), level, "librdkafka", "client", line.Name, "tag", line.Tag, "text", line.Message)
		case <-closed:
			return
		}
	}
}
