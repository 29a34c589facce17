package webhook

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/kafkasidecar/kafka-sidecar/internal/config"
	"github.com/kafkasidecar/kafka-sidecar/internal/delivery"
	"github.com/kafkasidecar/kafka-sidecar/internal/httprecord"
	"github.com/kafkasidecar/kafka-sidecar/internal/record"
	"github.com/kafkasidecar/kafka-sidecar/internal/refusal"
	"github.com/kafkasidecar/kafka-sidecar/internal/schema"
)

// AcceptFunc is publish.Service.Accept.
type AcceptFunc func(context.Context, []record.Output) error

// replies makes outputs of the app's answers, under --reply-topic.
type replies struct {
	settings config.Publishing
	accept   AcceptFunc
}

// answerFor is the answer to a request that the app has acknowledged. A reply that cannot be
// published acknowledges nothing.
func (rs replies) answerFor(ctx context.Context, r reply, item *delivery.Item) delivery.Answer {
	if len(r.body) == 0 && r.whole && !r.unframed && !httprecord.IsTombstone(r.header) {
		return delivery.Answer{Outcome: delivery.Acked}
	}
	output, err := rs.outputOf(ctx, r, item)
	if err == nil {
		return delivery.Answer{Outcome: delivery.Acked, Outputs: []record.Output{output}}
	}
	answer := delivery.Answer{Outcome: delivery.Failed, Reason: fmt.Sprintf("%s, but its reply cannot be published: %v", statusText(r.status), err)}
	// The registry and the settings are no fault of the record's.
	if refused, ok := errors.AsType[*refusal.Error](err); ok && refused.Kind != refusal.Invalid {
		answer.Outcome = delivery.Unavailable
	}
	return answer
}

func (rs replies) outputOf(ctx context.Context, r reply, item *delivery.Item) (record.Output, error) {
	switch {
	case !r.whole:
		return record.Output{}, fmt.Errorf("it is cut short, or longer than %d MiB", maxReplyBodyBytes>>20)
	case r.overlong:
		return record.Output{}, errors.New("bytes follow its end; give Content-Length in bytes, and send no body with the status 204")
	case r.unframed && (len(r.body) == 0 || !showsItsEnd(r.body)):
		return record.Output{}, errors.New("it has no Content-Length and no chunks, so it may be cut short; send either, or the status 204 for no output")
	}
	output, err := httprecord.Read(r.header, r.body)
	if err != nil {
		return output, err
	}
	output.Topic = cmp.Or(r.header.Get("Kafka-Topic"), rs.settings.ReplyTopic)
	switch decodedKey := item.Prepared != nil && item.Prepared.KeySchema != nil; {
	case httprecord.HasKey(r.header):
	case decodedKey && rs.settings.EncodeKey:
		output.Key = item.AppKey()
	default:
		output.Key, output.KeyIsEncoded = slices.Clone(item.Key), true // The clone lets go of the input's batch.
		output.Headers = withKeySchemaOf(item.Headers, output.Headers)
	}
	outputs := []record.Output{output}
	cmp.Or(httprecord.Trace(r.header), traceOf(item)).AddTo(outputs)
	err = rs.accept(ctx, outputs)
	return outputs[0], err
}

// withKeySchemaOf gives an output the headers without which its input's key cannot be decoded.
func withKeySchemaOf(input, output []record.Header) []record.Header {
	output = slices.DeleteFunc(output, schema.Key.IsSchemaHeader)
	for _, h := range input {
		if schema.Key.IsSchemaHeader(h) {
			output = append(output, record.Header{Key: strings.Clone(h.Key), Value: slices.Clone(h.Value)})
		}
	}
	return output
}

// traceOf is the context that the app was given with the record.
func traceOf(item *delivery.Item) record.Trace {
	trace := item.Trace()
	trace.Parent = cmp.Or(item.Traceparent, trace.Parent)
	return trace
}
