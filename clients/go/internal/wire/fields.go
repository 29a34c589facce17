// Package wire reads and writes the messages of consumer.proto and producer.proto,
// whose field numbers it repeats.
//
// It stands in for generated code for two reasons. An app may import the sidecar's
// generated package too, and a program can register a proto file only once. And
// generated code allocates several times for each record.
package wire

import (
	"errors"
	"time"

	"google.golang.org/protobuf/encoding/protowire"
)

var errMalformed = errors.New("the sidecar sent a message that is not valid protobuf")

// A field's tag is its number<<3 and one of these.
const (
	varint    = uint64(protowire.VarintType)
	delimited = uint64(protowire.BytesType)
)

// fields reads a message one field at a time. Callers switch on the tag, and so pass
// over the fields of later releases.
type fields struct {
	rest []byte
	err  error

	// The current field. Its value is in number or in bytes, by its type.
	tag    uint64
	number uint64
	bytes  []byte
}

// next is false at the end of the message, and once err is set.
func (f *fields) next() bool {
	if len(f.rest) == 0 || f.err != nil {
		return false
	}
	tag, size := protowire.ConsumeVarint(f.rest)
	if size < 0 {
		f.err = errMalformed
		return false
	}
	value := f.rest[size:]
	switch tag & 7 {
	case varint:
		f.number, size = protowire.ConsumeVarint(value)
	case delimited:
		f.bytes, size = protowire.ConsumeBytes(value)
		// An app that appends to a key must not write over the value behind it.
		f.bytes = f.bytes[:len(f.bytes):len(f.bytes)]
	default:
		number, kind := protowire.DecodeTag(tag)
		size = protowire.ConsumeFieldValue(number, kind, value)
	}
	if size < 0 {
		f.err = errMalformed
		return false
	}
	f.tag, f.rest = tag, value[size:]
	return true
}

// nested decodes the current field as a message, and keeps its error in f.
func nested[T any](f *fields, decode func([]byte) (T, error)) (message T) {
	message, f.err = decode(f.bytes)
	return message
}

// decodeSeconds reads a Timestamp or a Duration, which have the same fields.
func decodeSeconds(data []byte) (seconds, nanos int64, err error) {
	f := fields{rest: data}
	for f.next() {
		switch f.tag {
		case 1<<3 | varint:
			seconds = int64(f.number)
		case 2<<3 | varint:
			nanos = int64(int32(f.number))
		}
	}
	return seconds, nanos, f.err
}

func decodeTime(data []byte) (time.Time, error) {
	seconds, nanos, err := decodeSeconds(data)
	return time.Unix(seconds, nanos), err
}

func decodeDuration(data []byte) (time.Duration, error) {
	seconds, nanos, err := decodeSeconds(data)
	return time.Duration(seconds)*time.Second + time.Duration(nanos), err
}

func appendNumber(dst []byte, field protowire.Number, value uint64) []byte {
	return protowire.AppendVarint(protowire.AppendTag(dst, field, protowire.VarintType), value)
}

// appendLength begins a field whose bytes the caller appends.
func appendLength(dst []byte, field protowire.Number, length int) []byte {
	return protowire.AppendVarint(protowire.AppendTag(dst, field, protowire.BytesType), uint64(length))
}

func appendString(dst []byte, field protowire.Number, value string) []byte {
	return append(appendLength(dst, field, len(value)), value...)
}

// appendBytes leaves out a nil value, which stands for null, but not an empty one.
func appendBytes(dst []byte, field protowire.Number, value []byte) []byte {
	if value == nil {
		return dst
	}
	return append(appendLength(dst, field, len(value)), value...)
}

// fieldSize is the size of a field with so many bytes, and a number under 16.
func fieldSize(length int) int { return 1 + protowire.SizeBytes(length) }

func bytesSize(value []byte) int {
	if value == nil {
		return 0
	}
	return fieldSize(len(value))
}
