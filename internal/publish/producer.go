package publish

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/confluentinc/confluent-kafka-go/v2/kafka"

	"github.com/kafkasidecar/kafka-sidecar/internal/cluster"
	"github.com/kafkasidecar/kafka-sidecar/internal/connect"
	"github.com/kafkasidecar/kafka-sidecar/internal/delivery"
	"github.com/kafkasidecar/kafka-sidecar/internal/fetch"
	"github.com/kafkasidecar/kafka-sidecar/internal/record"
)

// writeTimeout is how long a record outside a transaction may take, unless -X says otherwise.
const writeTimeout = 30 * time.Second

// Producer is one librdkafka producer. It is safe for concurrent use.
type Producer interface {
	// Write returns a result for each output once it has all of them, or the context ends.
	Write(context.Context, []record.Output) []delivery.WriteResult
	// Outdated tells whether a new producer would do better, as with smaller batches.
	Outdated() bool
	// Close drops what is not yet written. It must not overlap with any other call.
	Close()
}

// Producers makes the producers of one subscription.
type Producers interface {
	// New makes one that is not transactional. With gapless it writes nothing more once the
	// broker has refused a record, which keeps the order.
	New(ctx context.Context, gapless bool) (Producer, error)
	NewTransactional(id string) (TransactionalProducer, error)
	// FitBatches has later producers make no batch larger than this.
	FitBatches(maxBytes int64)
}

// kafkaProducers makes them with librdkafka.
type kafkaProducers struct {
	factory *connect.Factory
	prober  *cluster.Prober
	// window is the bytes that one Write leaves with librdkafka, which copies them.
	window             int64
	transactionTimeout time.Duration
	// batchBytes is batch.size. librdkafka has one for all topics, and never splits a batch
	// that is too large for its topic, so it only falls.
	batchBytes atomic.Int64
}

// NewProducers connects to nothing.
func NewProducers(factory *connect.Factory, window int64, transactionTimeout time.Duration) Producers {
	const defaultBatchBytes = 1_000_000
	ps := &kafkaProducers{factory: factory, prober: cluster.NewProber(factory, true), window: window, transactionTimeout: transactionTimeout}
	ps.batchBytes.Store(defaultBatchBytes)
	if set, err := strconv.ParseInt(factory.Property("batch.size"), 10, 32); err == nil {
		ps.batchBytes.Store(set)
	}
	return ps
}

func (ps *kafkaProducers) FitBatches(maxBytes int64) {
	for now := ps.batchBytes.Load(); maxBytes < now && !ps.batchBytes.CompareAndSwap(now, max(1, maxBytes)); {
		now = ps.batchBytes.Load()
	}
}

func (ps *kafkaProducers) New(ctx context.Context, gapless bool) (Producer, error) {
	features, err := ps.prober.Features(ctx)
	if err != nil {
		return nil, err
	}
	properties := connect.Properties{
		NotIdempotent: !features.Idempotent(),
		Defaults:      kafka.ConfigMap{"message.timeout.ms": int(writeTimeout.Milliseconds()), "linger.ms": 2},
		Fixed:         kafka.ConfigMap{"enable.gapless.guarantee": gapless && features.Idempotent()},
	}
	p, err := ps.open(properties, gapless)
	if err != nil {
		return nil, err
	}
	return p, nil
}

// open adds what all the producers have to the properties of one. None is Secondary, since
// librdkafka would then write a fatal error to the standard error itself.
func (ps *kafkaProducers) open(properties connect.Properties, stopsAtFailure bool) (*kafkaProducer, error) {
	p := &kafkaProducer{maker: ps, batchBytes: ps.batchBytes.Load(), stopsAtFailure: stopsAtFailure}
	properties.Defaults["partitioner"] = "murmur2_random" // As Java's client, which is not librdkafka's default.
	// A topic that was missing or forbidden stays so for the producer until this has passed.
	properties.Defaults["topic.metadata.refresh.interval.ms"] = 10_000
	for name, value := range map[string]kafka.ConfigValue{
		"batch.size": int(p.batchBytes),
		// With retries that never end, a write that the broker keeps refusing would only time
		// out, and its cause be lost. A change of leader uses none up.
		"message.send.max.retries":          5,
		"message.max.bytes":                 1_000_000_000,
		"queue.buffering.max.messages":      0,
		"queue.buffering.max.kbytes":        2_147_483_647,
		"topic.metadata.propagation.max.ms": 1000,
		"statistics.interval.ms":            0,
		"go.delivery.report.fields":         "none",
	} {
		properties.Fixed[name] = value
	}
	var err error
	p.client, err = ps.factory.NewProducer(properties)
	return p, err
}

type kafkaProducer struct {
	client     *connect.Producer
	maker      *kafkaProducers
	batchBytes int64
	// stopsAtFailure has a Write try no further output once one has failed.
	stopsAtFailure bool
}

func (p *kafkaProducer) Outdated() bool { return p.batchBytes > p.maker.batchBytes.Load() }

func (p *kafkaProducer) Close() { p.client.Close() }

func (p *kafkaProducer) Write(ctx context.Context, outputs []record.Output) []delivery.WriteResult {
	w := &write{
		producer: p, outputs: outputs, results: make([]delivery.WriteResult, len(outputs)), reports: make(chan kafka.Event, len(outputs)),
	}
	for i := range w.results {
		w.results[i].Partition = outputs[i].Partition
	}
	for w.sent < len(outputs) && w.awaitReports(ctx, p.maker.window) && (!w.failed || !p.stopsAtFailure) {
		w.send()
	}
	if !w.awaitReports(ctx, 0) {
		w.giveUp()
	}
	return w.results
}

// write is one call of Write.
type write struct {
	producer *kafkaProducer
	outputs  []record.Output
	results  []delivery.WriteResult
	reports  chan kafka.Event
	// sent counts the outputs that librdkafka was given, and openCost is that of those
	// which await their reports. Their results are Unconfirmed till then.
	sent     int
	openCost int64
	failed   bool
	headers  []kafka.Header
}

func (w *write) send() {
	i, o := w.sent, &w.outputs[w.sent]
	w.sent++
	w.headers = w.headers[:0]
	for _, h := range o.Headers {
		w.headers = append(w.headers, kafka.Header(h))
	}
	message := kafka.Message{
		TopicPartition: kafka.TopicPartition{Topic: &o.Topic, Partition: o.Partition},
		Key:            o.Key, Value: o.Value, Headers: w.headers, Opaque: i,
	}
	if err := w.producer.client.Produce(&message, w.reports); err != nil {
		w.fail(i, err, delivery.TopicUnavailable)
		return
	}
	w.results[i].Outcome = delivery.Unconfirmed
	w.openCost += o.Cost()
}

// awaitReports waits until no more than so many bytes are open. It is false when the context ends first.
func (w *write) awaitReports(ctx context.Context, open int64) bool {
	for w.openCost > open {
		select {
		case event := <-w.reports:
			if report, ok := event.(*kafka.Message); ok {
				w.take(report)
			}
		case <-ctx.Done():
			return false
		}
	}
	return true
}

var errNoOffset = errors.New("the broker has not confirmed the write")

// take trusts only a report with an offset. librdkafka takes a refused batch for written
// when a later one succeeds, but a broker checks no order in a new producer's first.
func (w *write) take(report *kafka.Message) {
	i, _ := report.Opaque.(int)
	at := report.TopicPartition
	w.openCost -= w.outputs[i].Cost()
	w.results[i].Partition = at.Partition
	switch {
	case at.Error != nil:
		w.fail(i, at.Error, delivery.Unconfirmed)
	case at.Offset < 0:
		w.fail(i, errNoOffset, delivery.Unconfirmed)
	default:
		w.results[i].Outcome, w.results[i].Offset = delivery.Written, int64(at.Offset)
	}
}

func (w *write) giveUp() {
	for i := range w.sent {
		if r := &w.results[i]; r.Outcome == delivery.Unconfirmed && r.Reason == "" {
			r.Reason = explainTimeOut(w.outputs[i].Topic)
		}
	}
}

func explainTimeOut(topic string) string {
	return fmt.Sprintf("the topic %s did not take it in time; check that its partitions have their leaders", topic)
}

// fail sets an output's result. otherwise is the outcome of an error that says no more.
func (w *write) fail(i int, err error, otherwise delivery.WriteOutcome) {
	w.failed = true
	p, o, r := w.producer, &w.outputs[i], &w.results[i]
	unusable := explainUnusable(o.Topic, err)
	switch {
	case fetch.HasCode(err, kafka.ErrPurgeQueue, kafka.ErrInvalidDifferentRecord, kafka.ErrFatal, kafka.ErrState):
		r.Outcome = delivery.NotTried
	case cluster.IsTooLarge(err) && int64(batchOverhead+o.Size()) < p.batchBytes && (!p.stopsAtFailure || len(w.outputs) > 1):
		// The batch may have held others. Smaller ones will tell.
		p.maker.FitBatches(p.batchBytes / 4)
		r.Outcome = delivery.NotTried
	case cluster.IsTooLarge(err):
		r.Outcome, r.Reason = delivery.WriteRefused, fmt.Sprintf("its %d bytes are too large for the topic %s; raise that topic's max.message.bytes", o.Size(), o.Topic)
	case cluster.IsInvalidRecord(err):
		r.Outcome, r.Reason = delivery.BatchRefused, explainInvalid(o, err)
	case unusable != "":
		r.Outcome, r.Reason = delivery.TopicUnavailable, unusable
	case fetch.HasCode(err, kafka.ErrMsgTimedOut):
		r.Outcome, r.Reason = delivery.Unconfirmed, explainTimeOut(o.Topic)
	default:
		// The try during which a replica fell out has appended the record, and the Go binding gives only the
		// last try's error. That matters to Publish alone: the outbox writes the record again either way.
		lacksReplicas := p.stopsAtFailure && fetch.HasCode(err, kafka.ErrNotEnoughReplicas)
		if lacksReplicas || cluster.IsRejected(err) || fetch.HasCode(err, kafka.ErrUnknownPartition) {
			otherwise = delivery.TopicUnavailable
		}
		r.Outcome, r.Reason = otherwise, fmt.Sprintf("the topic %s does not take it: %s", o.Topic, connect.Explain(err))
	}
}

// explainInvalid leaves the broker's own words out, since a validator may quote the record.
func explainInvalid(o *record.Output, err error) string {
	if o.Key == nil {
		return fmt.Sprintf("the topic %s refuses it (%v); if that is compacted, give the record a key", o.Topic, codeOf(err))
	}
	return fmt.Sprintf("the topic %s refuses it (%v); check the broker's rules about its records, such as schema validation", o.Topic, codeOf(err))
}

func codeOf(err error) kafka.ErrorCode {
	failure, _ := errors.AsType[kafka.Error](err)
	return failure.Code()
}
