package server

import (
	"bytes"
	"context"
	"fmt"
	"strings"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/encoding"
	protocodec "google.golang.org/grpc/encoding/proto"
	"google.golang.org/grpc/mem"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	pb "github.com/kafkasidecar/kafka-sidecar/api/gen/kafkasidecar/v1"
)

// unreadableMark starts the unknown fields of a request that could not be read.
// No real field starts with 0.
const unreadableMark = "\x00"

// codec is gRPC's own, but for the two ways in which that one ends a call with
// INTERNAL.
type codec struct {
	encoding.CodecV2
	ackIDs ackIDLimit
}

func newCodec(ackIDs ackIDLimit) codec { return codec{encoding.GetCodecV2(protocodec.Name), ackIDs} }

// Unmarshal can only mark a bad request, because gRPC answers a codec's error by
// itself. The interceptors below then refuse it.
func (c codec) Unmarshal(data mem.BufferSlice, v any) error {
	err := c.decode(data, v)
	if err == nil {
		return nil
	}
	fault := err.Error()
	message, ok := v.(proto.Message)
	if !ok {
		return status.Error(codes.InvalidArgument, fault)
	}
	message.ProtoReflect().SetUnknown([]byte(unreadableMark + fault))
	return nil
}

func (c codec) decode(data mem.BufferSlice, v any) error {
	if data.Len() > maxRequestBytes {
		return errOversized
	}
	// An id or an output takes two bytes or more, so an everyday call needs no counting.
	if data.Len()/2 > min(int(c.ackIDs), maxOutputs) {
		request := data.MaterializeToBuffer(mem.DefaultBufferPool())
		defer request.Free()
		if err := c.checkCounts(request.ReadOnlyData(), v); err != nil {
			return err
		}
		data = mem.BufferSlice{request}
	}
	if err := c.CodecV2.Unmarshal(data, v); err != nil {
		return fmt.Errorf("the request is malformed: %w", err)
	}
	return nil
}

// checkCounts refuses a request, of v's type, that has too many ack ids or outputs.
func (c codec) checkCounts(request []byte, v any) error {
	if _, isConsume := v.(*pb.ConsumeRequest); isConsume {
		return c.checkConsume(request)
	}
	if _, isVerdict := v.(interface{ GetAckIds() []string }); isVerdict {
		if err := c.ackIDs.checkWire(request); err != nil {
			return err
		}
	}
	return checkOutputs(request, outputsField(v))
}

// checkConsume checks the verdict in a ConsumeRequest as it would that verdict's own call.
func (c codec) checkConsume(request []byte) error {
	const firstVerdictField = 2
	verdicts := []any{
		&pb.AckRequest{}, &pb.AckAndPublishRequest{}, &pb.NackRequest{}, &pb.RejectRequest{}, &pb.ExtendRequest{}, &pb.ReleaseRequest{},
	}
	for i, v := range verdicts {
		// The decoder merges the occurrences of a field.
		var verdict []byte
		for part := range fields(request, protowire.Number(firstVerdictField+i)) {
			verdict = append(verdict, part...)
		}
		if err := c.checkCounts(verdict, v); err != nil {
			return err
		}
	}
	return nil
}

func checkReadable(request any) error {
	if message, ok := request.(proto.Message); ok {
		if fault, marked := bytes.CutPrefix(message.ProtoReflect().GetUnknown(), []byte(unreadableMark)); marked {
			return status.Error(codes.InvalidArgument, string(fault))
		}
	}
	return nil
}

func refuseUnreadableCall(ctx context.Context, request any, _ *grpc.UnaryServerInfo, next grpc.UnaryHandler) (any, error) {
	if err := checkReadable(request); err != nil {
		return nil, err
	}
	return next(ctx, request)
}

func refuseUnreadableStream(service any, stream grpc.ServerStream, _ *grpc.StreamServerInfo, next grpc.StreamHandler) error {
	return next(service, checkedStream{stream})
}

type checkedStream struct{ grpc.ServerStream }

func (s checkedStream) RecvMsg(request any) error {
	if err := s.ServerStream.RecvMsg(request); err != nil {
		return err
	}
	return checkReadable(request)
}

// selfMarshalling is a message that is too hot for reflection.
type selfMarshalling interface{ MarshalWire() mem.BufferSlice }

// Marshal replaces text that is not UTF-8. Reasons quote apps and brokers, and
// one bad byte must not hide the status.
func (c codec) Marshal(v any) (mem.BufferSlice, error) {
	if message, ok := v.(selfMarshalling); ok {
		return message.MarshalWire(), nil
	}
	data, err := c.CodecV2.Marshal(v)
	if message, ok := v.(proto.Message); ok && err != nil {
		mended := proto.Clone(message)
		replaceInvalidUTF8(mended.ProtoReflect())
		return c.CodecV2.Marshal(mended)
	}
	return data, err
}

// replaceInvalidUTF8 leaves maps alone: the API's only hold names of its own.
func replaceInvalidUTF8(message protoreflect.Message) {
	for field, value := range message.Range {
		switch {
		case field.IsMap():
		case field.IsList():
			for i := range value.List().Len() {
				value.List().Set(i, replaceInvalidUTF8InValue(value.List().Get(i)))
			}
		default:
			message.Set(field, replaceInvalidUTF8InValue(value))
		}
	}
}

func replaceInvalidUTF8InValue(value protoreflect.Value) protoreflect.Value {
	switch v := value.Interface().(type) {
	case string:
		return protoreflect.ValueOfString(strings.ToValidUTF8(v, "\uFFFD"))
	case protoreflect.Message:
		replaceInvalidUTF8(v)
	}
	return value
}
