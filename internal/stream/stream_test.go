package stream

import (
	"context"
	"fmt"
	"math"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/testing/protocmp"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"
	"pgregory.net/rapid"

	pb "github.com/kafkasidecar/kafka-sidecar/api/gen/kafkasidecar/v1"
	"github.com/kafkasidecar/kafka-sidecar/internal/delivery"
	"github.com/kafkasidecar/kafka-sidecar/internal/record"
)

// script is a source and its only session: it plays messages and then closes.
type script struct {
	messages []delivery.Message
	options  *delivery.StreamOptions
	closed   bool
}

func (s *script) Open(o delivery.StreamOptions) Session { s.options = &o; return s }
func (s *script) Close()                                { s.closed = true }
func (s *script) Finish()                               { s.closed = true }
func (s *script) Next(context.Context) (delivery.Message, error) {
	if len(s.messages) == 0 {
		return delivery.Message{}, delivery.ErrClosed
	}
	next := s.messages[0]
	s.messages = s.messages[1:]
	return next, nil
}

// wire marshals on Send, as gRPC does.
type wire struct {
	grpc.ServerStream
	got []*pb.ReceiveResponse
}

func (*wire) Context() context.Context { return context.Background() }
func (w *wire) Send(m *pb.ReceiveResponse) error {
	data, err := proto.Marshal(m)
	if err != nil {
		return err
	}
	return w.receive(data)
}

func (w *wire) SendMsg(m any) error {
	if batch, ok := m.(wireBatch); ok {
		return w.receive(batch.MarshalWire().Materialize())
	}
	return w.Send(m.(*pb.ReceiveResponse))
}

func (w *wire) receive(data []byte) error {
	w.got = append(w.got, &pb.ReceiveResponse{})
	return proto.Unmarshal(data, w.got[len(w.got)-1])
}

func batchOf(records ...record.Record) *delivery.Batch {
	batch := &delivery.Batch{Partition: record.Partition{Topic: "t", Number: 3}, AckID: "b"}
	for i := range records {
		batch.Items = append(batch.Items, delivery.Item{Record: &records[i], ID: "id", AckID: "a", Attempt: 2})
	}
	return batch
}

func TestReceiveSendsRecordsExactly(t *testing.T) {
	heartbeat := &pb.ReceiveResponse{Message: &pb.ReceiveResponse_Heartbeat{Heartbeat: &pb.Heartbeat{MaxBatch: 7, AckDeadline: durationpb.New(time.Minute)}}}
	revoked := &pb.ReceiveResponse{Message: &pb.ReceiveResponse_Revoked{Revoked: &pb.Revoked{Lost: true}}}
	first := batchOf(
		record.Record{Offset: 1, Timestamp: 1500, Key: []byte{}, Headers: []record.Header{{Key: "a"}, {Key: "a", Value: []byte{}}}},
		record.Record{Offset: 2, Timestamp: math.MaxInt64, Value: []byte{}, Headers: []record.Header{{Key: "b\xff", Value: []byte{0}}}},
	)
	first.Items[0].Traceparent = "trace"
	// The second batch reuses the first one's memory.
	second := batchOf(record.Record{Offset: 9, Timestamp: -1, Origin: &record.Origin{Offset: 4}, Headers: []record.Header{{Key: "x"}, {Key: "y"}, {Key: "z"}}})
	source := &script{messages: []delivery.Message{
		{Heartbeat: &delivery.Heartbeat{MaxBatch: 7, AckDeadline: time.Minute}},
		{Notice: &delivery.Notice{Kind: delivery.Revoked, Lost: true}},
		{Batch: first},
		{Batch: second},
	}}
	out := &wire{}

	err := NewService([]Source{{Name: "only", Open: source.Open}}, nil).Receive(&pb.ReceiveRequest{MaxBatch: 7, MaxInFlight: 8, MaxInFlightBytes: 9, ConfirmAssignments: true}, out)

	if status.Code(err) != codes.Unavailable || !source.closed {
		t.Errorf("ended with %v, session closed: %v", err, source.closed)
	}
	wantOptions := &delivery.StreamOptions{MaxBatch: 7, MaxInFlight: 8, MaxInFlightBytes: 9, MaxMessageBytes: 4 << 20, Confirm: true}
	if diff := cmp.Diff(wantOptions, source.options); diff != "" {
		t.Error(diff)
	}
	message := func(records ...*pb.Record) *pb.ReceiveResponse {
		for _, r := range records {
			r.Id, r.AckId, r.Attempt = "id", "a", 2
		}
		return &pb.ReceiveResponse{Message: &pb.ReceiveResponse_Batch{Batch: &pb.Batch{Topic: "t", Partition: 3, AckId: "b", Records: records}}}
	}
	want := []*pb.ReceiveResponse{
		heartbeat,
		revoked,
		message(
			&pb.Record{
				Offset: 1, Timestamp: timestamppb.New(time.UnixMilli(1500)), Key: []byte{}, Traceparent: "trace",
				Headers: []*pb.Header{{Key: "a"}, {Key: "a", Value: []byte{}}},
			},
			&pb.Record{Offset: 2, Value: []byte{}, Headers: []*pb.Header{{Key: "b\uFFFD", RawKey: []byte("b\xff"), Value: []byte{0}}}},
		),
		message(&pb.Record{Offset: 4, Headers: []*pb.Header{{Key: "x"}, {Key: "y"}, {Key: "z"}}}),
	}
	if diff := cmp.Diff(want, out.got, protocmp.Transform()); diff != "" {
		t.Error(diff)
	}
}

func TestReceiveRefusesBadRequests(t *testing.T) {
	for _, c := range []struct {
		request *pb.ReceiveRequest
		code    codes.Code
		says    string
	}{
		{&pb.ReceiveRequest{}, codes.NotFound, "one of: a, hook"},
		{&pb.ReceiveRequest{Subscription: "b"}, codes.NotFound, `"b"`},
		{&pb.ReceiveRequest{Subscription: "hook"}, codes.FailedPrecondition, "webhook"},
		{&pb.ReceiveRequest{Subscription: "a", MaxInFlight: -1}, codes.InvalidArgument, "max_in_flight is"},
		{&pb.ReceiveRequest{Subscription: "a", MaxInFlightBytes: -1}, codes.InvalidArgument, "max_in_flight_bytes"},
		{&pb.ReceiveRequest{Subscription: "a", MaxBatch: -1}, codes.InvalidArgument, "max_batch"},
		{&pb.ReceiveRequest{Subscription: "a", MaxMessageBytes: 1023}, codes.InvalidArgument, "max_message_bytes"},
	} {
		source := &script{}
		err := NewService([]Source{{Name: "a", Open: source.Open}, {Name: "hook"}}, nil).Receive(c.request, &wire{})
		if status.Code(err) != c.code || !strings.Contains(err.Error(), c.says) || source.options != nil {
			t.Errorf("%v: got %v, want %v with %q and no session", c.request, err, c.code, c.says)
		}
	}
}

func TestBatchStaysWithinTheDispatchersEstimate(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		name := strings.Repeat(rapid.SampledFrom([]string{"a", "\xff", "a\xff", "é\xff\xfe"}).Draw(t, "part"), rapid.IntRange(0, 300).Draw(t, "repeat"))
		value := make([]byte, rapid.SampledFrom([]int{0, 1, 200, 20_000}).Draw(t, "value"))
		r := record.Record{Offset: math.MaxInt64, Timestamp: 253402300799999, Key: value, Value: value}
		for range rapid.IntRange(0, 100).Draw(t, "headers") {
			r.Headers = append(r.Headers, record.Header{Key: name, Value: value})
		}
		batch := batchOf(r, r, r)
		batch.Partition.Topic, batch.AckID = strings.Repeat("t", 249), strings.Repeat("b", 64)
		for i := range batch.Items {
			item := &batch.Items[i]
			item.ID, item.AckID, item.Traceparent, item.Attempt = strings.Repeat("i", 64), strings.Repeat("a", 64), strings.Repeat("0", 55), math.MaxInt32
		}
		data := wireBatch{batch}.MarshalWire().Materialize()
		err := proto.Unmarshal(data, &pb.ReceiveResponse{})
		if limit := 512 + 3*(r.Size()+256+len(r.Headers)*(16+len(name))); err != nil || len(data) > limit {
			t.Fatalf("%d bytes, want at most %d: %v", len(data), limit, err)
		}
	})
}

func fullBatch() *delivery.Batch {
	records := make([]record.Record, 500)
	for i := range records {
		records[i] = record.Record{Offset: int64(i), Timestamp: 1e12, Value: make([]byte, 100), Headers: []record.Header{{Key: "h", Value: []byte("v")}}}
	}
	return batchOf(records...)
}

func TestEncodingAllocatesNothingPerRecord(t *testing.T) {
	batch := wireBatch{fullBatch()}
	if n := testing.AllocsPerRun(10, func() { batch.MarshalWire().Free() }); n > 10 {
		t.Errorf("%v allocations for a batch", n)
	}
}

// The encoder names the fields by hand, so it must learn of new ones.
func TestEncoderWritesEveryField(t *testing.T) {
	batch := batchOf(record.Record{Offset: 1, Timestamp: 1001, Key: []byte{}, Value: []byte{}, Headers: []record.Header{{Key: "\xff", Value: []byte{}}}})
	batch.Lane, batch.Follows = "lane", true
	batch.Items[0].Traceparent = "parent"
	schema := &record.Schema{ID: 7, GUID: "g", Type: "AVRO", Name: "Order"}
	batch.Items[0].Prepared = &record.Prepared{Key: []byte(`"k"`), Value: []byte(`{}`), KeySchema: schema, ValueSchema: schema, Error: "e"}
	batch.Items[0].Origin = &record.Origin{Offset: 1, Redriven: true, Replayed: true}
	out := &wire{}
	if err := out.SendMsg(wireBatch{batch}); err != nil {
		t.Fatal(err)
	}
	got := out.got[0].GetBatch()
	first := got.GetRecords()[0]
	for _, message := range []proto.Message{got, first, first.GetTimestamp(), first.GetHeaders()[0], first.GetValueSchema()} {
		fields := message.ProtoReflect().Descriptor().Fields()
		for i := range fields.Len() {
			if !message.ProtoReflect().Has(fields.Get(i)) {
				t.Errorf("%s is not written", fields.Get(i).FullName())
			}
		}
	}
}

func BenchmarkEncodeBatch(b *testing.B) {
	batch := wireBatch{fullBatch()}
	for b.Loop() {
		batch.MarshalWire().Free()
	}
}

type settler struct {
	Settler
	verdicts []delivery.Verdict
	err      error
}

func (s *settler) Settle(_ context.Context, ids []string, v delivery.Verdict) ([]delivery.NotAccepted, error) {
	s.verdicts = append(s.verdicts, v)
	return []delivery.NotAccepted{{AckID: ids[0], Cause: delivery.Stale}}, s.err
}

func settle(s *settler, request any) (reply interface{ GetNotAccepted() []*pb.NotAccepted }, err error) {
	ctx, service := context.Background(), NewService(nil, s)
	switch r := request.(type) {
	case *pb.AckRequest:
		return service.Ack(ctx, r)
	case *pb.NackRequest:
		return service.Nack(ctx, r)
	case *pb.RejectRequest:
		return service.Reject(ctx, r)
	default:
		return service.Extend(ctx, request.(*pb.ExtendRequest))
	}
}

func TestVerdicts(t *testing.T) {
	ids, day := []string{"x"}, 24*time.Hour
	for _, c := range []struct {
		request any
		want    delivery.Verdict
	}{
		{&pb.AckRequest{AckIds: ids, WaitForCommit: true}, delivery.Verdict{Verb: delivery.Ack, WaitForCommit: true}},
		{&pb.NackRequest{AckIds: ids, Reason: "busy", Unavailable: true}, delivery.Verdict{Verb: delivery.Nack, Reason: "busy", Unavailable: true}},
		{&pb.NackRequest{AckIds: ids, Delay: durationpb.New(0)}, delivery.Verdict{Verb: delivery.Nack, Duration: new(time.Duration(0))}},
		{&pb.RejectRequest{AckIds: ids, Reason: "busy"}, delivery.Verdict{Verb: delivery.Reject, Reason: "busy"}},
		{&pb.ExtendRequest{AckIds: ids}, delivery.Verdict{Verb: delivery.Extend}},
		{&pb.ExtendRequest{AckIds: ids, Deadline: durationpb.New(day)}, delivery.Verdict{Verb: delivery.Extend, Duration: &day}},
	} {
		s := &settler{}
		reply, err := settle(s, c.request)
		if err != nil || len(reply.GetNotAccepted()) != 1 || !utf8.ValidString(s.verdicts[0].Reason) {
			t.Fatalf("%T: got %v, %v", c.request, reply, err)
		}
		if diff := cmp.Diff([]delivery.Verdict{c.want}, s.verdicts); diff != "" {
			t.Error(diff)
		}
	}
}

func TestBadVerdictsChangeNothing(t *testing.T) {
	ids, tooLong := []string{"x"}, durationpb.New(24*time.Hour+1)
	for _, request := range []any{
		&pb.AckRequest{}, &pb.NackRequest{}, &pb.RejectRequest{}, &pb.ExtendRequest{},
		&pb.NackRequest{AckIds: ids, Delay: durationpb.New(-1)},
		&pb.NackRequest{AckIds: ids, Delay: tooLong},
		&pb.NackRequest{AckIds: ids, Delay: &durationpb.Duration{Seconds: 5, Nanos: -1}},
		&pb.ExtendRequest{AckIds: ids, Deadline: durationpb.New(0)},
		&pb.ExtendRequest{AckIds: ids, Deadline: tooLong},
	} {
		s := &settler{}
		if _, err := settle(s, request); status.Code(err) != codes.InvalidArgument || len(s.verdicts) > 0 {
			t.Errorf("%T %[1]v: got %v and %d verdicts", request, err, len(s.verdicts))
		}
	}
}

func TestSettlersErrorsGetTheirCodes(t *testing.T) {
	for cause, want := range map[error]codes.Code{
		delivery.ErrMalformedAckID:    codes.InvalidArgument,
		delivery.ErrNoDeadLetterTopic: codes.FailedPrecondition,
		delivery.ErrClosed:            codes.Unavailable,
		context.DeadlineExceeded:      codes.DeadlineExceeded,
	} {
		if _, err := settle(&settler{err: fmt.Errorf("x: %w", cause)}, &pb.RejectRequest{AckIds: []string{"x"}}); status.Code(err) != want {
			t.Errorf("%v became %v, want %v", cause, err, want)
		}
	}
}
