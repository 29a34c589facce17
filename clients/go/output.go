package sidecar

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/kafkasidecar/kafka-sidecar/clients/go/internal/wire"
)

// Output is a record for the sidecar to write.
type Output struct {
	// Topic must be one that the sidecar's --publish-topic allows.
	Topic string
	// Key and Value are nil for null. Under the sidecar's --encode they are JSON.
	Key, Value []byte
	Headers    []Header
	// Partition is nil for the one that Java's producer picks for the key.
	Partition *int32
}

// Emit adds outputs to the record's ack. They are written only if the handler returns nil,
// and the commit passes the record only once they are durable. With the sidecar's
// --exactly-once they appear once.
//
// Emit copies the outputs. Call it before the handler returns, and from one goroutine at a time.
func (r *Record) Emit(outputs ...Output) {
	for _, o := range outputs {
		w := o.toWire()
		w.Key, w.Value = bytes.Clone(w.Key), bytes.Clone(w.Value)
		for i := range w.Headers {
			w.Headers[i].Value = bytes.Clone(w.Headers[i].Value)
		}
		if w.Partition != nil {
			w.Partition = new(*w.Partition)
		}
		r.outputs = append(r.outputs, w)
	}
}

// EmitJSON is [Record.Emit] for one output, whose value it encodes with [json.Marshal].
func (r *Record) EmitJSON(topic string, key []byte, value any) error {
	encoded, err := json.Marshal(value)
	if err != nil {
		return fmt.Errorf("encoding an output for %s: %w", topic, err)
	}
	r.outputs = append(r.outputs, wire.Output{Topic: topic, Key: bytes.Clone(key), Value: encoded})
	return nil
}

// Outputs returns what was emitted, for a test of a handler to check.
func (r *Record) Outputs() []Output {
	var outputs []Output
	for _, w := range r.outputs {
		o := Output{Topic: w.Topic, Key: w.Key, Value: w.Value, Partition: w.Partition}
		for _, h := range w.Headers {
			o.Headers = append(o.Headers, Header(h))
		}
		outputs = append(outputs, o)
	}
	return outputs
}

// toWire shares the output's bytes.
func (o Output) toWire() wire.Output {
	w := wire.Output{Topic: o.Topic, Key: o.Key, Value: o.Value, Partition: o.Partition, Headers: make([]wire.Header, len(o.Headers))}
	for i, h := range o.Headers {
		w.Headers[i] = wire.Header(h)
	}
	return w
}

// traceOutputs gives the record's trace context to those of its outputs that have none.
// The sidecar does that only for a call of one record, and records share calls.
func (r *Record) traceOutputs() {
	const traceparent, tracestate = "traceparent", "tracestate"
	parent := []byte(r.Traceparent)
	if len(parent) == 0 {
		parent, _ = r.Header(traceparent)
	}
	if len(parent) == 0 {
		return
	}
	trace := []wire.Header{{Key: traceparent, Value: bytes.Clone(parent)}}
	if state, _ := r.Header(tracestate); len(state) > 0 {
		trace = append(trace, wire.Header{Key: tracestate, Value: bytes.Clone(state)})
	}
	for i := range r.outputs {
		o := &r.outputs[i]
		if !slices.ContainsFunc(o.Headers, func(h wire.Header) bool { return strings.EqualFold(h.Key, traceparent) }) {
			o.Headers = append(o.Headers, trace...)
		}
	}
}
