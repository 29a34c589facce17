package server

import (
	"strings"

	"google.golang.org/grpc/encoding"
	protocodec "google.golang.org/grpc/encoding/proto"
	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
)

// codec is gRPC's own, except that text which is not UTF-8 fails no message.
// Reasons quote apps and brokers, and one bad byte must not hide the status.
type codec struct{ encoding.CodecV2 }

func newCodec() codec { return codec{encoding.GetCodecV2(protocodec.Name)} }

func (c codec) Marshal(v any) (mem.BufferSlice, error) {
	data, err := c.CodecV2.Marshal(v)
	if message, ok := v.(proto.Message); ok && err != nil {
		mended := proto.Clone(message)
		mendText(mended.ProtoReflect())
		return c.CodecV2.Marshal(mended)
	}
	return data, err
}

// mendText leaves maps alone: the API's only hold names of its own.
func mendText(message protoreflect.Message) {
	for field, value := range message.Range {
		switch {
		case field.IsMap():
		case field.IsList():
			for i := range value.List().Len() {
				value.List().Set(i, mendValue(value.List().Get(i)))
			}
		default:
			message.Set(field, mendValue(value))
		}
	}
}

func mendValue(value protoreflect.Value) protoreflect.Value {
	switch v := value.Interface().(type) {
	case string:
		return protoreflect.ValueOfString(strings.ToValidUTF8(v, "\uFFFD"))
	case protoreflect.Message:
		mendText(v)
	}
	return value
}
