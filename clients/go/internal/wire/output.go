package wire

import (
	"fmt"
	"unicode/utf8"

	"google.golang.org/protobuf/encoding/protowire"
)

// What one call may publish. Of the 8 MiB that it may have, some is left for its other fields.
const (
	maxOutputsBytes = 8<<20 - 1024
	maxOutputs      = 100_000
	maxHeaders      = 400_000
)

// Output is an OutputRecord.
type Output struct {
	Topic      string
	Key, Value []byte
	Headers    []Header
	Partition  *int32
}

// Header is a header of an Output. Its Key may hold any bytes.
type Header struct {
	Key   string
	Value []byte
}

// CheckOutputs says why the sidecar could not read a call with these outputs. On
// Consume, such a call would end the stream.
func CheckOutputs(outputs []Output) error {
	headers := 0
	for i, o := range outputs {
		if !utf8.ValidString(o.Topic) {
			return fmt.Errorf("the topic of the output at index %d is not UTF-8", i)
		}
		headers += len(o.Headers)
	}
	if size := OutputsSize(outputs); size > maxOutputsBytes || len(outputs) > maxOutputs || headers > maxHeaders {
		return fmt.Errorf("%d outputs with %d headers and %d bytes are too much for one call, which takes 100,000 outputs, 400,000 headers and 8 MiB",
			len(outputs), headers, size)
	}
	return nil
}

// OutputsSize returns the bytes that outputs add to a request.
func OutputsSize(outputs []Output) (size int) {
	for i := range outputs {
		size += fieldSize(outputs[i].size())
	}
	return size
}

func (o *Output) size() int {
	size := fieldSize(len(o.Topic)) + bytesSize(o.Key) + bytesSize(o.Value)
	for _, h := range o.Headers {
		size += fieldSize(h.size())
	}
	if o.Partition != nil {
		size += 1 + protowire.SizeVarint(uint64(*o.Partition))
	}
	return size
}

func (h Header) size() int { return fieldSize(len(h.Key)) + bytesSize(h.Value) }

func appendOutputs(dst []byte, field protowire.Number, outputs []Output) []byte {
	for i := range outputs {
		o := &outputs[i]
		dst = appendLength(dst, field, o.size())
		dst = appendString(dst, 1, o.Topic)
		dst = appendBytes(dst, 2, o.Key)
		dst = appendBytes(dst, 3, o.Value)
		for _, h := range o.Headers {
			dst = appendHeader(appendLength(dst, 4, h.size()), h)
		}
		if o.Partition != nil {
			dst = appendNumber(dst, 5, uint64(*o.Partition))
		}
	}
	return dst
}

func appendHeader(dst []byte, h Header) []byte {
	const key, rawKey = 1, 3
	if utf8.ValidString(h.Key) {
		dst = appendString(dst, key, h.Key)
	} else {
		dst = appendString(dst, rawKey, h.Key)
	}
	return appendBytes(dst, 2, h.Value)
}

// PublishRequest encodes what Publish takes.
func PublishRequest(subscription string, outputs []Output) []byte {
	request := make([]byte, 0, OutputsSize(outputs)+fieldSize(len(subscription)))
	return appendString(appendOutputs(request, 1, outputs), 2, subscription)
}

// PublishResult is where an output is, or why it may not be.
type PublishResult struct {
	Topic     string
	Partition int32
	Offset    int64
	Error     string
	Failure   Failure
}

// Failure is the kind of a PublishResult's error.
type Failure int32

// The kinds.
const (
	Written Failure = iota
	Refused
	Unavailable
	Unconfirmed
)

// DecodePublishResponse returns a result for each output.
func DecodePublishResponse(data []byte) (results []PublishResult, err error) {
	f := fields{data: data}
	for f.next() {
		if f.tag == 1<<3|delimited {
			results = append(results, nested(&f, decodePublishResult))
		}
	}
	return results, f.err
}

func decodePublishResult(data []byte) (r PublishResult, err error) {
	f := fields{data: data}
	for f.next() {
		switch f.tag {
		case 1<<3 | delimited:
			r.Topic = string(f.bytes())
		case 2<<3 | varint:
			r.Partition = int32(f.number)
		case 3<<3 | varint:
			r.Offset = int64(f.number)
		case 4<<3 | delimited:
			r.Error = string(f.bytes())
		case 5<<3 | varint:
			r.Failure = Failure(f.number)
		}
	}
	return r, f.err
}
