// Package fastcodec lets a Go app decode batches without an allocation for each
// record:
//
//	stream, err := client.Receive(ctx, request, fastcodec.CallOption())
//
// The messages are the same as without it, but the records of a batch share
// their memory. Clone an id or a value that you keep for long, or it keeps the
// rest of its batch alive.
package fastcodec

import (
	"bytes"

	"google.golang.org/grpc"
	"google.golang.org/grpc/encoding"
	protocodec "google.golang.org/grpc/encoding/proto"
	"google.golang.org/grpc/mem"

	pb "github.com/kafkasidecar/kafka-sidecar/api/gen/kafkasidecar/v1"
)

// CallOption is for ConsumerServiceClient.Receive and Consume.
func CallOption() grpc.CallOption {
	return grpc.ForceCodecV2(codec{encoding.GetCodecV2(protocodec.Name)})
}

// codec leaves to gRPC's own whatever is not a batch as this version knows it:
// notices, fields of a later release, and damage.
type codec struct{ encoding.CodecV2 }

func (c codec) Unmarshal(data mem.BufferSlice, v any) error {
	switch response := v.(type) {
	case *pb.ConsumeResponse:
		if batch, ok := decodeResponse(join(data)); ok {
			response.Reset()
			response.Message = &pb.ConsumeResponse_Batch{Batch: batch}
			return nil
		}
	case *pb.ReceiveResponse:
		if batch, ok := decodeResponse(join(data)); ok {
			response.Reset()
			response.Message = &pb.ReceiveResponse_Batch{Batch: batch}
			return nil
		}
	}
	return c.CodecV2.Unmarshal(data, v)
}

// join copies what gRPC will reuse. Unlike Materialize, it zeroes nothing first.
func join(data mem.BufferSlice) []byte {
	parts := make([][]byte, len(data))
	for i, buffer := range data {
		parts[i] = buffer.ReadOnlyData()
	}
	return bytes.Join(parts, nil)
}
