package goclient

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"

	pb "github.com/kafkasidecar/kafka-sidecar/api/gen/kafkasidecar/v1"
	sidecar "github.com/kafkasidecar/kafka-sidecar/clients/go"
)

// fake is a sidecar that does what its test says.
type fake struct {
	pb.UnimplementedConsumerServiceServer
	pb.UnimplementedProducerServiceServer
	t       *testing.T
	address string
	streams chan *stream
	// calls has the requests of unary calls.
	calls     chan proto.Message
	published *pb.PublishResponse
}

func newFake(t *testing.T) *fake {
	t.Parallel()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	f := &fake{t: t, address: listener.Addr().String(), streams: make(chan *stream, 8), calls: make(chan proto.Message, 8)}
	server := grpc.NewServer()
	pb.RegisterConsumerServiceServer(server, f)
	pb.RegisterProducerServiceServer(server, f)
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(server.Stop)
	return f
}

func (f *fake) Ack(_ context.Context, request *pb.AckRequest) (*pb.AckResponse, error) {
	f.calls <- request
	return &pb.AckResponse{}, nil
}

func (f *fake) AckAndPublish(_ context.Context, request *pb.AckAndPublishRequest) (*pb.AckAndPublishResponse, error) {
	f.calls <- request
	return nil, status.Error(codes.PermissionDenied, "not that topic")
}

func (f *fake) Nack(_ context.Context, request *pb.NackRequest) (*pb.NackResponse, error) {
	f.calls <- request
	return &pb.NackResponse{}, nil
}

func (f *fake) Publish(_ context.Context, request *pb.PublishRequest) (*pb.PublishResponse, error) {
	f.calls <- request
	return f.published, nil
}

// stream is a call of Consume, which ends with OK once the client has closed its side.
type stream struct {
	t     *testing.T
	call  pb.ConsumerService_ConsumeServer
	start *pb.ConsumeStart
	// verdicts leaves out the extends, whose time no test chooses.
	verdicts chan *pb.ConsumeRequest
	end      chan error
}

func (f *fake) Consume(call pb.ConsumerService_ConsumeServer) error {
	first, err := call.Recv()
	if err != nil {
		return err
	}
	s := &stream{t: f.t, call: call, start: first.GetStart(), verdicts: make(chan *pb.ConsumeRequest, 100), end: make(chan error, 2)}
	go func() {
		for request, err := call.Recv(); err == nil; request, err = call.Recv() {
			if request.GetExtend() == nil {
				s.verdicts <- request
			}
		}
		s.end <- nil
	}()
	f.streams <- s
	return <-s.end
}

// consume runs the client until the test ends, and returns where its error goes.
func (f *fake) consume(handler sidecar.Handler, options ...sidecar.Option) <-chan error {
	result, returned := make(chan error, 1), make(chan struct{})
	options = append(options, sidecar.WithAddress(f.address), sidecar.WithLogger(slog.New(slog.DiscardHandler)), sidecar.WithStopTimeout(time.Second))
	go func() {
		defer close(returned)
		result <- sidecar.Consume(f.t.Context(), handler, options...)
	}()
	f.t.Cleanup(func() { <-returned })
	return result
}

// accept takes the next stream, and says that the ordering is by partition.
func (f *fake) accept() *stream {
	f.t.Helper()
	s := next(f.t, f.streams)
	s.send(&pb.ConsumeResponse{Message: &pb.ConsumeResponse_Heartbeat{
		Heartbeat: &pb.Heartbeat{MaxOpenBatches: 4, AckDeadline: durationpb.New(time.Minute)},
	}})
	return s
}

func (s *stream) send(response *pb.ConsumeResponse) { must(s.t, s.call.Send(response)) }

// deliver gives each record the ack id PARTITION-OFFSET.
func (s *stream) deliver(partition int32, records ...*pb.Record) {
	for _, record := range records {
		record.AckId = fmt.Sprint(partition, "-", record.GetOffset())
	}
	s.send(&pb.ConsumeResponse{Message: &pb.ConsumeResponse_Batch{
		Batch: &pb.Batch{Topic: "orders", Partition: partition, AckId: "batch", Lane: "live", Records: records},
	}})
}

func (s *stream) answer(verdict *pb.ConsumeRequest, result *pb.VerdictResult) {
	result.VerdictId = verdict.GetVerdictId()
	s.send(&pb.ConsumeResponse{Message: &pb.ConsumeResponse_Result{Result: result}})
}

func (s *stream) cut() { s.end <- status.Error(codes.Unavailable, "cut") }

func next[T any](t *testing.T, from <-chan T) (value T) {
	t.Helper()
	select {
	case value = <-from:
	case <-time.After(time.Minute):
		t.Fatalf("no %T came", value)
	}
	return value
}

func wantMessage(t *testing.T, got, want proto.Message) {
	t.Helper()
	if !proto.Equal(got, want) {
		t.Errorf("got %v\nwant %v", got, want)
	}
}
