// Package wire reads and writes the messages of consumer.proto and producer.proto,
// whose field numbers it repeats.
//
// It stands in for generated code for two reasons. An app may import the sidecar's
// generated package too, and a program can register a proto file only once. And
// generated code allocates several times for each record.
package wire

import (
	"encoding/binary"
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
	data []byte
	err  error

	// The current field ends at the index end. It has its value or its length in number.
	// These are not slices, since storing a pointer is slow while the collector runs.
	tag, number uint64
	end         int
}

// next is false at the end of the message, and once err is set.
func (f *fields) next() bool {
	rest := f.data[f.end:]
	if len(rest) == 0 || f.err != nil {
		return false
	}
	var size int
	if kind := uint64(rest[0] & 7); len(rest) >= 2 && rest[0]|rest[1] < 0x80 && (kind == varint || kind == delimited) {
		// Most fields begin with a tag of one byte, and a value or a length of one byte.
		f.tag, f.number, size = uint64(rest[0]), uint64(rest[1]), 2
	} else {
		f.tag, f.number, size = readHead(rest)
	}
	if size < 0 || f.length() > uint64(len(rest)-size) {
		f.err = errMalformed
		return false
	}
	f.end += size + int(f.length())
	return true
}

// readHead reads all of a field but the bytes of a delimited one. The size is negative for an error.
func readHead(data []byte) (tag, number uint64, size int) {
	tag, tagSize := binary.Uvarint(data)
	switch {
	case tagSize <= 0:
	case tag&7 == varint || tag&7 == delimited:
		number, size = protowire.ConsumeVarint(data[tagSize:])
	default:
		field, kind := protowire.DecodeTag(tag)
		size = protowire.ConsumeFieldValue(field, kind, data[tagSize:])
	}
	if size <= 0 {
		return 0, 0, -1
	}
	return tag, number, tagSize + size
}

// length is 0 unless the current field is delimited.
func (f *fields) length() uint64 {
	if f.tag&7 == delimited {
		return f.number
	}
	return 0
}

// bytes is the value of a delimited field. It has no room to spare, so an app that
// appends to a key does not write over the value behind it.
func (f *fields) bytes() []byte { return f.data[f.end-int(f.number) : f.end : f.end] }

// nested decodes the current field as a message, and keeps its error in f.
func nested[T any](f *fields, decode func([]byte) (T, error)) (message T) {
	message, f.err = decode(f.bytes())
	return message
}

// decodeSeconds reads a Timestamp or a Duration, which have the same fields.
func decodeSeconds(data []byte) (seconds, nanos int64, err error) {
	f := fields{data: data}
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
