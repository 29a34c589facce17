package sidecar

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/kafkasidecar/kafka-sidecar/clients/go/internal/wire"
)

// Record is one Kafka record. A test makes one as a literal.
//
// A handler may keep a record and its bytes, which the client never reuses. They share
// memory with the rest of their batch, so clone a key or value that you keep for long.
type Record struct {
	Topic     string
	Partition int32
	Offset    int64
	// ID is the idempotency key: the same on every attempt, pod and redrive.
	ID string
	// Attempt counts from 1. A crash or an outage spends no attempt, so 1 does not
	// prove a first delivery.
	Attempt int
	// Timestamp is zero if the record has none.
	Timestamp time.Time
	// Key and Value are nil for null, which differs from empty.
	Key, Value []byte
	// Headers are in the producer's order. A key may repeat.
	Headers []Header
	// Traceparent is the W3C context of the sidecar's span for this delivery. If it is
	// empty, take the record's own traceparent header as the parent.
	Traceparent string
	// KeySchema and ValueSchema are set for what the sidecar has decoded to JSON.
	KeySchema, ValueSchema *Schema
	// DecodeError says, under --undecodable pass, why the key or the value is not decoded.
	DecodeError string
	// Redriven marks a record from `sidecar dlq redrive`, and Replayed one from `sidecar replay`.
	Redriven, Replayed bool

	outputs []wire.Output
}

// Header is a header of a record or an output.
type Header struct {
	// Key has the name's exact bytes, which need not be UTF-8.
	Key string
	// Value is nil for null, which differs from empty.
	Value []byte
}

// Schema names a schema of the registry.
type Schema struct {
	// ID is 0 if the record names the schema by GUID and the registry gives no id.
	ID int32
	// Type is AVRO, PROTOBUF or JSON.
	Type string
	// Name is the full name of the Avro type or the Protobuf message, or the JSON Schema's title.
	Name string
	// GUID is set if the record names the schema by it.
	GUID string
}

// Header returns the value of the last header with the key, and whether there is one.
func (r *Record) Header(key string) ([]byte, bool) {
	for _, h := range slices.Backward(r.Headers) {
		if h.Key == key {
			return h.Value, true
		}
	}
	return nil, false
}

// JSON decodes the record's value into v, as [json.Unmarshal] does. The error wraps that of
// package json, but its text quotes nothing of the value, since a reason ends up in logs.
func (r *Record) JSON(v any) error {
	if r.Value == nil {
		return errors.New("the record's value is null, as a tombstone's is")
	}
	err := json.Unmarshal(r.Value, v)
	if err == nil {
		return nil
	}
	text := fmt.Sprintf("the record's value does not fit %T", v)
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		text = fmt.Sprintf("the record's value is not JSON (at byte %d)", syntax.Offset)
	} else if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		text += fmt.Sprintf(" (expected %v at byte %d)", mismatch.Type, mismatch.Offset)
	} else if _, ok := errors.AsType[*json.InvalidUnmarshalError](err); ok {
		return err
	}
	return &rewordedError{text, err}
}

// rewordedError wraps an error whose own text must not show.
type rewordedError struct {
	text string
	err  error
}

func (e *rewordedError) Error() string { return e.text }
func (e *rewordedError) Unwrap() error { return e.err }
