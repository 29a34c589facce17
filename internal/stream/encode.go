package stream

import (
	"encoding/binary"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"

	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/kafkasidecar/kafka-sidecar/internal/delivery"
	"github.com/kafkasidecar/kafka-sidecar/internal/record"
)

// headerAllowance is what the dispatcher reserves for a header beyond its value
// and twice its name.
const headerAllowance = 16

// usualFraming is about what a message adds to a record's own bytes.
const usualFraming = 128

// wireBatch is a ReceiveResponse that holds a batch. It is written straight from
// the records, which takes less time than building and marshalling the generated
// types. The field numbers are those of consumer.proto.
type wireBatch struct{ *delivery.Batch }

// MarshalWire is called once, by the server's codec. It reads each record's bytes in
// one pass, since they have left the processor's cache by now, and then releases them.
func (b wireBatch) MarshalWire() mem.BufferSlice {
	buffer := buffers.Get(b.roomNeeded())
	out := appendNumber(appendText((*buffer)[:0], 1, b.Partition.Topic), 2, int64(b.Partition.Number))
	for i := range b.Items {
		out = appendRecordField(out, &b.Items[i])
	}
	out = appendOptionalText(appendText(out, 4, b.AckID), 5, b.Lane)
	if b.Follows {
		out = appendBool(out, 6, true)
	}
	*buffer = out
	b.Release()
	return mem.BufferSlice{mem.SliceBuffer(appendLength(nil, 1, len(*buffer))), mem.NewBuffer(buffer, &buffers)}
}

// roomNeeded is nearly always enough. Where it is not, the buffer grows.
func (b wireBatch) roomNeeded() int {
	size := usualFraming + len(b.Partition.Topic)
	for i := range b.Items {
		size += usualFraming + b.Items[i].AppSize()
	}
	return size
}

// appendRecordField writes the record behind a guess of its length, which spares a pass to measure it.
func appendRecordField(out []byte, item *delivery.Item) []byte {
	field := len(out)
	out = appendLength(out, 3, usualFraming+len(item.AppValue()))
	start := len(out)
	out = appendRecord(out, item)
	var scratch [1 + binary.MaxVarintLen64]byte
	return slices.Replace(out, field, start, appendLength(scratch[:0], 3, len(out)-start)...)
}

func appendRecord(out []byte, item *delivery.Item) []byte {
	out = appendNumber(appendText(appendText(out, 1, item.ID), 2, item.AckID), 3, item.SourceOffset())
	if t, ok := item.Time(); ok {
		seconds, nanos := t.Unix(), int64(t.Nanosecond())
		out = appendNumber(appendNumber(appendLength(out, 4, number(seconds)+number(nanos)), 1, seconds), 2, nanos)
	}
	out = appendNullable(appendNullable(out, 5, item.AppKey()), 6, item.AppValue())
	for _, each := range item.Headers {
		h := headerOf(each)
		out = appendNullable(appendNullable(appendText(appendLength(out, 7, h.size()), 1, h.key), 2, h.value), 3, h.rawKey)
	}
	out = appendOptionalText(appendNumber(out, 8, int64(item.Attempt)), 9, item.Traceparent)
	if p := item.Prepared; p != nil {
		out = appendOptionalText(appendSchema(appendSchema(out, 10, p.ValueSchema), 11, p.KeySchema), 12, p.Error)
	}
	if origin := item.Origin; origin != nil {
		out = appendBool(appendBool(out, 13, origin.Redriven), 14, origin.Replayed)
	}
	return out
}

func schemaSize(s *record.Schema) int {
	return number(int64(s.ID)) + delimited(len(s.Type)) + optionalText(s.Name) + optionalText(s.GUID)
}

func appendSchema(out []byte, field byte, s *record.Schema) []byte {
	if s == nil {
		return out
	}
	out = appendText(appendNumber(appendLength(out, field, schemaSize(s)), 1, int64(s.ID)), 2, s.Type)
	return appendOptionalText(appendOptionalText(out, 3, s.Name), 4, s.GUID)
}

type wireHeader struct {
	key           string
	value, rawKey []byte
}

func headerOf(h record.Header) wireHeader {
	if utf8.ValidString(h.Key) {
		return wireHeader{key: h.Key, value: h.Value}
	}
	out := wireHeader{strings.ToValidUTF8(h.Key, "\uFFFD"), h.Value, []byte(h.Key)}
	// U+FFFD takes three bytes, so the readable name can outgrow the room kept for it.
	if excess := delimited(out.size()) - (2*len(h.Key) + len(h.Value) + headerAllowance); excess > 0 {
		out.key = record.Cut(out.key, max(len(out.key)-excess, 0))
	}
	return out
}

func (h wireHeader) size() int { return delimited(len(h.key)) + nullable(h.value) + nullable(h.rawKey) }

// The sizes of fields. Every field number is below 16, so its tag takes a byte.

func delimited(length int) int { return 1 + protowire.SizeBytes(length) }

func number(n int64) int { return 1 + protowire.SizeVarint(uint64(n)) }

func nullable(b []byte) int {
	if b == nil {
		return 0
	}
	return delimited(len(b))
}

func optionalText(text string) int {
	if text == "" {
		return 0
	}
	return delimited(len(text))
}

func appendLength(out []byte, field byte, length int) []byte {
	return protowire.AppendVarint(append(out, field<<3|byte(protowire.BytesType)), uint64(length))
}

func appendNumber(out []byte, field byte, n int64) []byte {
	return protowire.AppendVarint(append(out, field<<3|byte(protowire.VarintType)), uint64(n))
}

func appendText(out []byte, field byte, text string) []byte {
	return append(appendLength(out, field, len(text)), text...)
}

func appendOptionalText(out []byte, field byte, text string) []byte {
	if text == "" {
		return out
	}
	return appendText(out, field, text)
}

func appendBool(out []byte, field byte, value bool) []byte {
	return appendNumber(out, field, int64(protowire.EncodeBool(value)))
}

func appendNullable(out []byte, field byte, b []byte) []byte {
	if b == nil {
		return out
	}
	return append(appendLength(out, field, len(b)), b...)
}

// bufferPool differs from gRPC's own in not zeroing what is about to be overwritten.
type bufferPool struct{ free sync.Pool }

var buffers bufferPool

func (p *bufferPool) Get(length int) *[]byte {
	if buffer, ok := p.free.Get().(*[]byte); ok && cap(*buffer) >= length {
		*buffer = (*buffer)[:length]
		return buffer
	}
	// The spare room lets it serve the next batches, which are about as large.
	return new(make([]byte, length, length+length/8))
}

func (p *bufferPool) Put(buffer *[]byte) { p.free.Put(buffer) }
