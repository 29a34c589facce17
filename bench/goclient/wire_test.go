package goclient

import (
	"context"
	"errors"
	"fmt"
	"math"
	"reflect"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	pb "github.com/kafkasidecar/kafka-sidecar/api/gen/kafkasidecar/v1"
	sidecar "github.com/kafkasidecar/kafka-sidecar/clients/go"
)

func succeed(context.Context, *sidecar.Record) error { return nil }

func wantEqual(t *testing.T, got, want any) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v\nwant %+v", got, want)
	}
}

// wantEveryField fails once a proto file has gained a field that the test, and so perhaps the client, lacks.
func wantEveryField(t *testing.T, message protoreflect.Message) {
	t.Helper()
	for i := range message.Descriptor().Fields().Len() {
		if field := message.Descriptor().Fields().Get(i); !message.Has(field) {
			t.Errorf("%s is not tested", field.FullName())
		}
	}
}

func TestStart(t *testing.T) {
	f := newFake(t)
	f.consume(succeed, sidecar.WithSubscription("refunds"), sidecar.WithMaxInFlight(300), sidecar.WithMaxMessageBytes(4096),
		sidecar.RequireOrdering(sidecar.OrderingKey))
	wantMessage(t, f.accept().start, &pb.ConsumeStart{
		Receive: &pb.ReceiveRequest{Subscription: "refunds", MaxInFlight: 300, MaxMessageBytes: 4096}, OpenBatches: 4, RequireOrdering: "key",
	})
}

func TestRecords(t *testing.T) {
	f := newFake(t)
	records := make(chan *sidecar.Record, 3)
	f.consume(func(_ context.Context, record *sidecar.Record) error {
		records <- record
		return nil
	})
	at, long := time.Unix(-1e9, 123e6), []byte(strings.Repeat("v", 70_000))
	full := &pb.Record{
		Id: "id", Offset: math.MaxInt64, Timestamp: timestamppb.New(at), Key: []byte("key"), Value: long, Attempt: 200,
		Headers:     []*pb.Header{{Key: "null"}, {Key: "empty", Value: []byte{}}, {Key: "\uFFFD", RawKey: []byte{0xff}, Value: []byte("raw")}},
		Traceparent: "trace", DecodeError: "undecodable", Redriven: true, Replayed: true,
		KeySchema: &pb.Schema{}, ValueSchema: &pb.Schema{Id: 1000, Type: "AVRO", Name: "Order", Guid: "guid"},
	}
	s := f.accept()
	s.deliver(300, &pb.Record{}, &pb.Record{Offset: 1, Key: []byte{}, Value: []byte{}, Headers: []*pb.Header{{Key: "h"}}, Replayed: true}, full)
	wantEveryField(t, full.ProtoReflect())
	wantEveryField(t, full.GetValueSchema().ProtoReflect())

	got := []*sidecar.Record{next(t, records), next(t, records), next(t, records)}
	wantEqual(t, got[0], &sidecar.Record{Topic: "orders", Partition: 300})
	wantEqual(t, got[1], &sidecar.Record{
		Topic: "orders", Partition: 300, Offset: 1, Key: []byte{}, Value: []byte{}, Headers: []sidecar.Header{{Key: "h"}}, Replayed: true,
	})
	wantEqual(t, got[2], &sidecar.Record{
		Topic: "orders", Partition: 300, ID: "id", Offset: math.MaxInt64, Timestamp: at, Key: []byte("key"), Value: long, Attempt: 200,
		Headers:     []sidecar.Header{{Key: "null"}, {Key: "empty", Value: []byte{}}, {Key: "\xff", Value: []byte("raw")}},
		Traceparent: "trace", DecodeError: "undecodable", Redriven: true, Replayed: true,
		KeySchema: &sidecar.Schema{}, ValueSchema: &sidecar.Schema{ID: 1000, Type: "AVRO", Name: "Order", GUID: "guid"},
	})
}

func TestFailures(t *testing.T) {
	f := newFake(t)
	cause := errors.New("no stock")
	tests := []struct {
		err  error
		want *pb.NackRequest
	}{
		{cause, &pb.NackRequest{Reason: "no stock"}},
		{nil, &pb.NackRequest{Reason: "panic: oh"}},
		{errors.New("\xff" + strings.Repeat("é", 600)), &pb.NackRequest{Reason: "\uFFFD" + strings.Repeat("é", 511) + "\uFFFD"}},
		{fmt.Errorf("shop: %w", sidecar.Unavailable(cause)), &pb.NackRequest{Reason: "shop: no stock", Unavailable: true}},
		{sidecar.RetryAfter(1500*time.Millisecond, cause), &pb.NackRequest{Reason: "no stock", Delay: durationpb.New(1500 * time.Millisecond)}},
		{sidecar.RetryAfter(-time.Second, cause), &pb.NackRequest{Reason: "no stock", Delay: durationpb.New(0)}},
		{sidecar.RetryAfter(25*time.Hour, cause), &pb.NackRequest{Reason: "no stock", Delay: durationpb.New(24 * time.Hour)}},
	}
	f.consume(func(_ context.Context, record *sidecar.Record) error {
		if tests[record.Offset].err == nil {
			panic("oh")
		}
		return tests[record.Offset].err
	})
	s := f.accept()
	for i, test := range tests {
		s.deliver(0, &pb.Record{Offset: int64(i)})
		test.want.AckIds = []string{fmt.Sprint("0-", i)}
		wantMessage(t, next(t, s.verdicts).GetNack(), test.want)
	}
}

func TestRefusedRejectBecomesANack(t *testing.T) {
	f := newFake(t)
	f.consume(func(context.Context, *sidecar.Record) error { return sidecar.Reject(errors.New("no such item")) })
	s := f.accept()
	s.deliver(0, &pb.Record{}, &pb.Record{Offset: 1})
	reject := next(t, s.verdicts)
	wantMessage(t, reject.GetReject(), &pb.RejectRequest{AckIds: []string{"0-0"}, Reason: "no such item"})
	s.answer(reject, &pb.VerdictResult{ErrorCode: int32(codes.FailedPrecondition)})
	wantMessage(t, next(t, s.verdicts).GetNack(), &pb.NackRequest{AckIds: []string{"0-0"}, Reason: "no such item"})
	wantMessage(t, next(t, s.verdicts).GetRelease(), &pb.ReleaseRequest{AckIds: []string{"0-1"}})
}

var (
	outputs = []sidecar.Output{
		{Topic: "nulls"},
		{Topic: "empties", Key: []byte{}, Value: []byte{}, Partition: new(int32(0))},
		{Topic: "full", Key: []byte("key"), Value: make([]byte, 300), Partition: new(int32(-1)), Headers: []sidecar.Header{
			{Key: "null"}, {Key: "\xff", Value: []byte{}},
		}},
	}
	outputRecords = []*pb.OutputRecord{
		{Topic: "nulls"},
		{Topic: "empties", Key: []byte{}, Value: []byte{}, Partition: new(int32(0))},
		{Topic: "full", Key: []byte("key"), Value: make([]byte, 300), Partition: new(int32(-1)), Headers: []*pb.Header{
			{Key: "null"}, {RawKey: []byte{0xff}, Value: []byte{}},
		}},
	}
)

func TestOutputs(t *testing.T) {
	f := newFake(t)
	f.consume(func(_ context.Context, record *sidecar.Record) error {
		if record.Emit(outputs...); record.Offset == 1 {
			record.Emit(sidecar.Output{Value: make([]byte, 8<<20)})
		}
		return nil
	})
	s := f.accept()
	s.deliver(0, &pb.Record{}, &pb.Record{Offset: 1})
	verdict := next(t, s.verdicts)
	wantMessage(t, verdict.GetAckAndPublish(), &pb.AckAndPublishRequest{AckIds: []string{"0-0"}, Records: outputRecords})
	wantEveryField(t, outputRecords[2].ProtoReflect())
	s.answer(verdict, &pb.VerdictResult{})
	if reason := next(t, s.verdicts).GetNack().GetReason(); !strings.Contains(reason, "too much for one call") {
		t.Errorf("the reason is %q", reason)
	}
}

func TestPublish(t *testing.T) {
	f := newFake(t)
	f.published = &pb.PublishResponse{Results: []*pb.PublishResult{
		{Topic: "a", Partition: new(int32(2)), Offset: new(int64(1 << 40))},
		{Topic: "b", Error: "too large", Failure: pb.PublishResult_FAILURE_REFUSED},
		{Failure: pb.PublishResult_FAILURE_UNAVAILABLE},
		{Failure: pb.PublishResult_FAILURE_UNCONFIRMED},
	}}
	publisher, err := sidecar.NewPublisher(sidecar.WithAddress(f.address), sidecar.WithSubscription("refunds"))
	must(t, err)
	defer publisher.Close()
	results, err := publisher.Publish(t.Context(), outputs...)
	wantMessage(t, next(t, f.calls), &pb.PublishRequest{Subscription: "refunds", Records: outputRecords})
	if !errors.Is(err, sidecar.ErrOutputRefused) || !strings.Contains(err.Error(), "too large") {
		t.Fatalf("got %v", err)
	}
	wantEqual(t, results[0], sidecar.PublishResult{Topic: "a", Partition: 2, Offset: 1 << 40})
	if !errors.Is(results[2].Err, sidecar.ErrOutputUnavailable) || !errors.Is(results[3].Err, sidecar.ErrOutputUnconfirmed) {
		t.Errorf("got %v", results)
	}
}

func TestNotices(t *testing.T) {
	f := newFake(t)
	calls := make(chan []any, 3)
	note := func(arguments ...any) error {
		calls <- arguments
		return nil
	}
	f.consume(succeed,
		sidecar.OnAssigned(func(_ context.Context, partitions []sidecar.Partition) error { return note(partitions) }),
		sidecar.OnRecovery(func(_ context.Context, recovery sidecar.Recovery) error { return note(recovery) }),
		sidecar.OnRevoked(func(_ context.Context, partitions []sidecar.Partition, lost bool) error {
			return note(partitions, lost)
		}))
	named, at := []*pb.PartitionOffset{{Topic: "orders", Partition: 3, Offset: 40}}, time.Unix(1e9, 5)
	recovery := &pb.Recovery{
		Topic: "orders", Partition: 3, Cause: "log_truncated", OldOffset: new(int64(0)), NewOffset: 7,
		OffsetsLost: new(int64(8)), OffsetsReplayed: new(int64(9)), Detail: "detail", Time: timestamppb.New(at),
	}
	wantEveryField(t, recovery.ProtoReflect())
	s := f.accept()
	s.send(&pb.ConsumeResponse{}) // A kind of a later release.
	s.send(&pb.ConsumeResponse{Message: &pb.ConsumeResponse_Assigned{Assigned: &pb.Assigned{Partitions: named}}})
	s.send(&pb.ConsumeResponse{Message: &pb.ConsumeResponse_Recovery{Recovery: recovery}})
	s.send(&pb.ConsumeResponse{Message: &pb.ConsumeResponse_Revoked{Revoked: &pb.Revoked{Partitions: named, Lost: true}}})

	partitions := []sidecar.Partition{{Topic: "orders", Partition: 3, Offset: 40}}
	wantEqual(t, next(t, calls), []any{partitions})
	wantEqual(t, next(t, calls), []any{sidecar.Recovery{
		Topic: "orders", Partition: 3, Cause: "log_truncated", OldOffset: new(int64(0)), NewOffset: 7,
		OffsetsLost: new(int64(8)), OffsetsReplayed: new(int64(9)), Detail: "detail", Time: at,
	}})
	wantEqual(t, next(t, calls), []any{partitions, true})
}
