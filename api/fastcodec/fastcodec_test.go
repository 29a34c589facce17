package fastcodec

import (
	"slices"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	pb "github.com/kafkasidecar/kafka-sidecar/api/gen/kafkasidecar/v1"
)

// fullBatch sets every field, and has null and empty values.
func fullBatch() *pb.Batch {
	return &pb.Batch{Lane: "l", Follows: true, Topic: "orders", Partition: 3, AckId: "b", Records: []*pb.Record{
		{
			Id: "a-1", AckId: "b-1", Offset: 1 << 40, Timestamp: &timestamppb.Timestamp{Seconds: 5, Nanos: 6},
			Key: []byte("k"), Value: []byte("v"), Attempt: 2, Traceparent: "00-ab",
			ValueSchema: &pb.Schema{Id: 7, Type: "AVRO", Name: "Order", Guid: "g"}, KeySchema: &pb.Schema{Id: 8},
			DecodeError: "e", Redriven: true, Replayed: true,
			Headers: []*pb.Header{{Key: "\uFFFD", Value: []byte("x"), RawKey: []byte{0xff}}, {Key: "null"}, {Key: "empty", Value: []byte{}}},
		},
		{Id: "null"},
		{Id: "empty", Key: []byte{}, Value: []byte{}, Headers: []*pb.Header{{Key: "last"}}},
	}}
}

func encode(tb testing.TB, batch *pb.Batch) []byte {
	tb.Helper()
	data, err := proto.Marshal(&pb.ReceiveResponse{Message: &pb.ReceiveResponse_Batch{Batch: batch}})
	if err != nil {
		tb.Fatal(err)
	}
	return data
}

// receive hands the data over in two buffers, and then overwrites them as gRPC would.
func receive(data []byte) (*pb.ReceiveResponse, error) {
	option, _ := CallOption().(grpc.ForceCodecV2CallOption)
	data, response := slices.Clone(data), &pb.ReceiveResponse{}
	defer clear(data)
	half := len(data) / 2
	return response, option.CodecV2.Unmarshal(mem.BufferSlice{mem.SliceBuffer(data[:half]), mem.SliceBuffer(data[half:])}, response)
}

// A field that the decoder lacks would silently send every batch the slow way.
func TestEveryFieldIsDecodedTheFastWay(t *testing.T) {
	want := fullBatch()
	first := want.GetRecords()[0]
	for _, message := range []proto.Message{want, first, first.GetHeaders()[0], first.GetValueSchema()} {
		all := message.ProtoReflect().Descriptor().Fields()
		for i := range all.Len() {
			if !message.ProtoReflect().Has(all.Get(i)) {
				t.Errorf("the sample does not set %s", all.Get(i).FullName())
			}
		}
	}
	if got, ok := decodeResponse(encode(t, want)); !ok || !proto.Equal(got, want) {
		t.Errorf("decoded %v (%v), want %v", got, ok, want)
	}
}

func TestAppendingToOneRecordChangesNoOther(t *testing.T) {
	response, err := receive(encode(t, fullBatch()))
	if err != nil {
		t.Fatal(err)
	}
	first := response.GetBatch().GetRecords()[0]
	_ = append(first.GetKey(), "overwrite"...)
	_ = append(first.GetHeaders(), &pb.Header{Key: "overwrite"})
	if !proto.Equal(response.GetBatch(), fullBatch()) {
		t.Errorf("the batch became %v", response.GetBatch())
	}
}

func FuzzDecodesAsProtobufDoes(f *testing.F) {
	later := fullBatch()
	later.GetRecords()[0].ProtoReflect().SetUnknown(protowire.AppendVarint(protowire.AppendTag(nil, 99, protowire.VarintType), 1))
	heartbeat, _ := proto.Marshal(&pb.ReceiveResponse{Message: &pb.ReceiveResponse_Heartbeat{Heartbeat: &pb.Heartbeat{MaxBatch: 1}}})
	whole := encode(f, fullBatch())
	notUTF8 := []byte("\x0a\x03\x0a\x01\xff")
	for _, seed := range [][]byte{nil, whole, whole[:len(whole)-1], slices.Concat(whole, whole), encode(f, later), heartbeat, notUTF8} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		want := &pb.ReceiveResponse{}
		wantErr := proto.Unmarshal(data, want)
		got, err := receive(data)
		if (err == nil) != (wantErr == nil) || err == nil && !proto.Equal(got, want) {
			t.Errorf("decoded %v (%v), want %v (%v)", got, err, want, wantErr)
		}
	})
}
