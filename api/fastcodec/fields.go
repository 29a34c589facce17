package fastcodec

import (
	"unicode/utf8"
	"unsafe"

	"google.golang.org/protobuf/encoding/protowire"
)

// The low bits of a tag, after the field's number.
const (
	varint    = byte(protowire.VarintType)
	delimited = byte(protowire.BytesType)
)

// fields reads one message. After a failure it has no further field.
type fields struct {
	rest   []byte
	failed bool
}

func (f *fields) more() bool { return len(f.rest) > 0 }

func (f *fields) require(ok bool) {
	if !ok {
		f.rest, f.failed = nil, true
	}
}

// tag reads one byte, which is all that a field number below 16 takes.
func (f *fields) tag() byte {
	tag := f.rest[0]
	f.rest = f.rest[1:]
	return tag
}

func (f *fields) number() int64 {
	value, size := protowire.ConsumeVarint(f.rest)
	f.rest = f.rest[max(size, 0):]
	f.require(size > 0)
	return int64(value)
}

// bytes has no spare capacity, so that appending to it cannot change its neighbour.
func (f *fields) bytes() []byte {
	value, size := protowire.ConsumeBytes(f.rest)
	f.rest = f.rest[max(size, 0):]
	f.require(size > 0)
	return value[:len(value):len(value)]
}

// text need not copy: no slice that the app gets covers these bytes.
func (f *fields) text() string {
	value := f.bytes()
	f.require(utf8.Valid(value))
	return unsafe.String(unsafe.SliceData(value), len(value))
}
