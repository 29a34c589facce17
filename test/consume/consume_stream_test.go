package consume

import (
	"errors"
	"io"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	pb "github.com/kafkasidecar/kafka-sidecar/api/gen/kafkasidecar/v1"
	"github.com/kafkasidecar/kafka-sidecar/test/bed"
)

// consumeCall is an open call of Consume, driven by the test's own goroutine.
type consumeCall struct {
	grpc.BidiStreamingClient[pb.ConsumeRequest, pb.ConsumeResponse]
	t       *testing.T
	batches []*pb.Batch
	lastID  uint64
}

func startConsume(t *testing.T, sidecar *bed.Sidecar, start *pb.ConsumeStart) *consumeCall {
	t.Helper()
	stream, err := pb.NewConsumerServiceClient(sidecar.Dial()).Consume(bed.Context(t))
	bed.Must(t, err)
	bed.Must(t, stream.Send(&pb.ConsumeRequest{Message: &pb.ConsumeRequest_Start{Start: start}}))
	return &consumeCall{BidiStreamingClient: stream, t: t}
}

func (c *consumeCall) next() *pb.ConsumeResponse {
	c.t.Helper()
	message, err := c.Recv()
	bed.Must(c.t, err)
	if message.GetBatch() != nil {
		c.batches = append(c.batches, message.GetBatch())
	}
	return message
}

// wantBatch checks where the next batch starts, and whether it follows another.
func (c *consumeCall) wantBatch(first int64, follows bool) *pb.Batch {
	c.t.Helper()
	for len(c.batches) == 0 {
		c.next()
	}
	batch := c.batches[0]
	c.batches = c.batches[1:]
	if offset := batch.GetRecords()[0].GetOffset(); offset != first || batch.GetFollows() != follows || batch.GetLane() == "" {
		c.t.Fatalf("a batch from %d with follows %v in lane %q, want from %d with %v", offset, batch.GetFollows(), batch.GetLane(), first, follows)
	}
	return batch
}

// settle sends a verdict and waits for its result.
func (c *consumeCall) settle(req *pb.ConsumeRequest) *pb.VerdictResult {
	c.t.Helper()
	c.lastID++
	req.VerdictId = c.lastID
	bed.Must(c.t, c.Send(req))
	for {
		if result := c.next().GetResult(); result != nil {
			bed.WantEqual(c.t, "the result's id", result.GetVerdictId(), c.lastID)
			return result
		}
	}
}

// end reads until the call has ended.
func (c *consumeCall) end() error {
	for {
		if _, err := c.Recv(); err != nil {
			return err
		}
	}
}

func (c *consumeCall) stop() {
	c.t.Helper()
	bed.Must(c.t, c.CloseSend())
	if err := c.end(); !errors.Is(err, io.EOF) {
		c.t.Fatalf("the call ended with %v, want OK", err)
	}
}

func ackOf(ids ...string) *pb.ConsumeRequest {
	return &pb.ConsumeRequest{Message: &pb.ConsumeRequest_Ack{Ack: &pb.AckRequest{AckIds: ids}}}
}

func TestConsumeKeepsOrderWithSeveralOpenBatches(t *testing.T) {
	bed.Parallel(t)
	feed := bed.Shared(t).Feed(1)
	feed.Fill(0, 5)
	sidecar := feed.Run(bed.WithFastRetries()...)
	call := startConsume(t, sidecar, &pb.ConsumeStart{Receive: &pb.ReceiveRequest{MaxBatch: 1}, OpenBatches: 3, RequireOrdering: "key"})
	bed.WantEqual(t, "the open batches in force", call.next().GetHeartbeat().GetMaxOpenBatches(), 3)
	first, second := call.wantBatch(0, false), call.wantBatch(1, true)
	call.wantBatch(2, true)
	bed.WantEqual(t, "the limit that stops a fourth", call.next().GetHeartbeat().GetFull(), pb.Limit_LIMIT_OPEN_BATCHES)

	// The app now drops whatever follows, so the released record must wait until nothing is open.
	call.settle(&pb.ConsumeRequest{Message: &pb.ConsumeRequest_Release{Release: &pb.ReleaseRequest{AckIds: []string{second.GetAckId()}}}})
	bed.WantCommitStays(t, feed, 0)
	call.settle(ackOf(first.GetAckId()))
	again := call.wantBatch(1, false)
	bed.WantEqual(t, "the attempt after a release", again.GetRecords()[0].GetAttempt(), 1)
	call.wantBatch(2, true)
	call.wantBatch(3, true)

	call.settle(&pb.ConsumeRequest{Message: &pb.ConsumeRequest_Nack{Nack: &pb.NackRequest{AckIds: []string{again.GetAckId()}}}})
	again = call.wantBatch(1, false)
	bed.WantEqual(t, "the attempt after a nack", again.GetRecords()[0].GetAttempt(), 2)

	stored := ackOf(again.GetAckId())
	stored.GetAck().WaitForCommit = true
	call.settle(stored)
	bed.WantEqual(t, "the commit when the result comes", feed.Committed(0), 2)
}

func TestConsumeStopsWithoutSuspectingRecords(t *testing.T) {
	bed.Parallel(t)
	feed := bed.Shared(t).Feed(1)
	feed.Fill(0, 8)
	sidecar := feed.Run("--dead-letter-topic", bed.Shared(t).Topic(1))

	// After two cuts the records would be tried alone.
	for done := range int64(4) {
		call := startConsume(t, sidecar, &pb.ConsumeStart{})
		records := call.wantBatch(done, false).GetRecords()
		bed.WantEqual(t, "the records that come together", int64(len(records)), 8-done)
		bed.Must(t, call.Send(ackOf(records[0].GetAckId())))
		call.stop()
	}
	feed.WaitCommit(0, 4)
}

func TestConsumeRefusesWhatCannotWork(t *testing.T) {
	bed.Parallel(t)
	feed := bed.Shared(t).Feed(1)
	feed.Fill(0, 1)
	sidecar := feed.Run("--ordering", "key")
	wantEnd := func(call *consumeCall, code codes.Code, words string) {
		t.Helper()
		if err := call.end(); status.Code(err) != code || !bed.ContainsAll(err.Error(), words) {
			t.Errorf("the call ended with %v, want %v and %q", err, code, words)
		}
	}
	wantEnd(startConsume(t, sidecar, &pb.ConsumeStart{RequireOrdering: "partition"}), codes.FailedPrecondition, "set --ordering partition")
	wantEnd(startConsume(t, sidecar, &pb.ConsumeStart{RequireOrdering: "Key"}), codes.InvalidArgument, "give partition, key or none")
	wantEnd(startConsume(t, sidecar, &pb.ConsumeStart{OpenBatches: -1}), codes.InvalidArgument, "open_batches is -1")
	wantEnd(startConsume(t, sidecar, &pb.ConsumeStart{Receive: &pb.ReceiveRequest{Subscription: "x"}}), codes.NotFound, "name one of: default")

	call := startConsume(t, sidecar, &pb.ConsumeStart{RequireOrdering: "key"})
	for len(call.batches) == 0 {
		call.next()
	}
	ids := []string{call.batches[0].GetAckId()}
	for code, req := range map[codes.Code]*pb.ConsumeRequest{
		codes.InvalidArgument:    ackOf("nonsense"),
		codes.Unimplemented:      {},
		codes.FailedPrecondition: {Message: &pb.ConsumeRequest_Reject{Reject: &pb.RejectRequest{AckIds: ids}}},
		codes.PermissionDenied: {Message: &pb.ConsumeRequest_AckAndPublish{
			AckAndPublish: &pb.AckAndPublishRequest{AckIds: ids, Records: []*pb.OutputRecord{{Topic: "other"}}},
		}},
	} {
		if result := call.settle(req); codes.Code(result.GetErrorCode()) != code || result.GetErrorMessage() == "" {
			t.Errorf("%v gave %v, want %v", req, result, code)
		}
	}
	bed.WantCommitStays(t, feed, 0)

	// Without an id, only a verdict that did not count is answered.
	const stale = "8000000000000000-1"
	bed.Must(t, call.Send(ackOf(ids...)))
	bed.Must(t, call.Send(ackOf(stale)))
	var result *pb.VerdictResult
	for result == nil {
		result = call.next().GetResult()
	}
	if refused := result.GetNotAccepted(); len(refused) != 1 || refused[0].GetAckId() != stale {
		t.Errorf("the first result is %v, want that of the stale id", result)
	}
	feed.WaitCommit(0, 1)

	bed.Must(t, call.Send(ackOf(make([]string, 100_001)...)))
	wantEnd(call, codes.InvalidArgument, "more than 100000 ack ids")
}
