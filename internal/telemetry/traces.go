package telemetry

import (
	"context"
	"strconv"
	"strings"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"

	"github.com/kafkasidecar/kafka-sidecar/internal/delivery"
	"github.com/kafkasidecar/kafka-sidecar/internal/record"
)

const (
	traceparent = "traceparent"
	tracestate  = "tracestate"
)

// tracer gives each sampled record a span whose parent is the producer's, so
// that one trace runs from the producer to the app.
type tracer struct {
	trace.Tracer
	sampler sampler
}

// start sets the Traceparent of the items that get a span. A nil tracer starts none.
func (t *tracer) start(group string, batch *delivery.Batch) []trace.Span {
	if t == nil {
		return nil
	}
	var spans []trace.Span
	for i := range batch.Items {
		if item := &batch.Items[i]; t.sampler.wants(headerValue(item.Record, traceparent)) {
			spans = append(spans, t.startOne(group, batch.Partition, item))
		}
	}
	return spans
}

func (t *tracer) startOne(group string, p record.Partition, item *delivery.Item) trace.Span {
	carrier := propagation.MapCarrier{
		traceparent: string(headerValue(item.Record, traceparent)),
		tracestate:  string(headerValue(item.Record, tracestate)),
	}
	attrs := messagingAttributes(group,
		attribute.String("messaging.operation.type", "process"),
		keyDestination.String(p.Topic),
		attribute.String("messaging.destination.partition.id", strconv.Itoa(int(p.Number))),
		attribute.Int64("messaging.kafka.offset", item.SourceOffset()),
		attribute.String("messaging.message.id", item.ID),
		attribute.Int("sidecar.attempt", int(item.Attempt)),
	)
	if item.Value == nil {
		attrs = append(attrs, attribute.Bool("messaging.kafka.message.tombstone", true))
	}
	var w3c propagation.TraceContext
	ctx, span := t.Start(w3c.Extract(context.Background(), carrier), "process "+p.Topic,
		trace.WithSpanKind(trace.SpanKindConsumer), trace.WithAttributes(attrs...))
	w3c.Inject(ctx, carrier)
	item.Traceparent = carrier[traceparent]
	return span
}

// endSpans marks an error only on a record that went out alone. In a larger
// batch the failure may be a neighbour's.
func endSpans(spans []trace.Span, batchSize int, failure string) {
	for _, span := range spans {
		if failure != "" && batchSize == 1 {
			span.SetAttributes(keyErrorType.String(failure))
			span.SetStatus(codes.Error, failure)
		} else if failure != "" {
			span.SetAttributes(attribute.String("sidecar.batch.failure", failure))
		}
		span.End()
	}
}

// headerValue takes the last of several, as Kafka's Java client does.
func headerValue(r *record.Record, name string) []byte {
	for i := len(r.Headers) - 1; i >= 0; i-- {
		if key := r.Headers[i].Key; len(key) == len(name) && strings.EqualFold(key, name) {
			return r.Headers[i].Value
		}
	}
	return nil
}
