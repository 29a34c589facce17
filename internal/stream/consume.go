package stream

import (
	"context"
	"errors"
	"io"
	"sync"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	pb "github.com/kafkasidecar/kafka-sidecar/api/gen/kafkasidecar/v1"
	"github.com/kafkasidecar/kafka-sidecar/internal/ack"
	"github.com/kafkasidecar/kafka-sidecar/internal/delivery"
)

// maxUnanswered is how many verdicts of one stream may wait for Kafka, and how many results
// for the app to read. Beyond that, its next verdict is not read.
const maxUnanswered = 1024

type consumeStream = grpc.BidiStreamingServer[pb.ConsumeRequest, pb.ConsumeResponse]

// Consume sends one session's messages and applies the verdicts that come back, until either side ends it.
func (s *Service) Consume(stream consumeStream) error {
	session, err := s.start(stream)
	if err != nil {
		return err
	}
	defer session.Close()

	ctx, stop := context.WithCancelCause(stream.Context())
	defer stop(nil)
	out := &sharedSender{stream: stream}
	results := make(chan *pb.VerdictResult, maxUnanswered)
	// Only the call's end interrupts a read, so this goroutine cannot be waited for.
	go func() { stop(s.applyVerdicts(ctx, stream, results)) }()
	var answering sync.WaitGroup
	answering.Go(func() { sendResults(ctx, out, results) })

	stop(forward(ctx, session, out))
	err = context.Cause(ctx)
	if errors.Is(err, io.EOF) {
		session.Finish()
		err = nil
	}
	answering.Wait()
	return statusOf(err)
}

// start opens the session that the first request asks for.
func (s *Service) start(stream consumeStream) (Session, error) {
	first, err := stream.Recv()
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	start := first.GetStart()
	if start == nil {
		return nil, invalid("the first request has no start; send one before any verdict")
	}
	options, err := streamOptions(start.GetReceive())
	if err != nil {
		return nil, err
	}
	options.Lanes, options.OpenBatches = true, int(start.GetOpenBatches())
	if options.OpenBatches < 0 {
		return nil, invalid(negativeLimit, "open_batches", options.OpenBatches)
	}
	source, err := s.findStreaming(start.GetReceive().GetSubscription())
	if err != nil {
		return nil, err
	}
	if err := checkOrdering(source, ack.Ordering(start.GetRequireOrdering())); err != nil {
		return nil, err
	}
	return source.Open(options), nil
}

// orderingStrength ranks the orderings. Each keeps the promise of those below it.
var orderingStrength = map[ack.Ordering]int{"": 0, ack.OrderNone: 0, ack.OrderKey: 1, ack.OrderPartition: 2}

func checkOrdering(source Source, required ack.Ordering) error {
	strength, known := orderingStrength[required]
	switch {
	case !known:
		return invalid("require_ordering is %.100q; give partition, key or none, or leave it empty", required)
	case strength > orderingStrength[source.Ordering]:
		return status.Errorf(codes.FailedPrecondition,
			"the app requires %[1]s order, but subscription %[2]q has --ordering %[3]s; set --ordering %[1]s", required, source.Name, source.Ordering)
	}
	return nil
}

// applyVerdicts returns io.EOF once the app has closed its side and every verdict has its result.
func (s *Service) applyVerdicts(ctx context.Context, stream consumeStream, results chan<- *pb.VerdictResult) error {
	answer := func(req *pb.ConsumeRequest) {
		if result := s.apply(ctx, req); result != nil {
			select {
			case results <- result:
			case <-ctx.Done():
			}
		}
	}
	var waiting sync.WaitGroup
	slots := make(chan struct{}, maxUnanswered)
	for {
		req, err := stream.Recv()
		switch {
		case errors.Is(err, io.EOF):
			waiting.Wait()
			return err
		case err != nil:
			return err
		case req.GetStart() != nil:
			return invalid("the stream has started already; send start only as the first request")
		case mayWaitForKafka(req):
			slots <- struct{}{}
			waiting.Go(func() {
				answer(req)
				<-slots
			})
		default:
			answer(req)
		}
	}
}

func mayWaitForKafka(req *pb.ConsumeRequest) bool {
	return req.GetAckAndPublish() != nil || req.GetAck().GetWaitForCommit()
}

// apply makes the call that the request stands for. The result is nil if the app has no use for it.
func (s *Service) apply(ctx context.Context, req *pb.ConsumeRequest) *pb.VerdictResult {
	var response interface{ GetNotAccepted() []*pb.NotAccepted }
	var err error
	switch verdict := req.GetMessage().(type) {
	case *pb.ConsumeRequest_Ack:
		response, err = s.Ack(ctx, verdict.Ack)
	case *pb.ConsumeRequest_AckAndPublish:
		response, err = s.AckAndPublish(ctx, verdict.AckAndPublish)
	case *pb.ConsumeRequest_Nack:
		response, err = s.Nack(ctx, verdict.Nack)
	case *pb.ConsumeRequest_Reject:
		response, err = s.Reject(ctx, verdict.Reject)
	case *pb.ConsumeRequest_Extend:
		response, err = s.Extend(ctx, verdict.Extend)
	case *pb.ConsumeRequest_Release:
		response, err = s.release(ctx, verdict.Release)
	default:
		err = status.Error(codes.Unimplemented, "the request has no verdict that this sidecar knows; send one, or upgrade the sidecar")
	}
	if err != nil {
		refusal := status.Convert(err)
		return &pb.VerdictResult{VerdictId: req.GetVerdictId(), ErrorCode: int32(refusal.Code()), ErrorMessage: refusal.Message()}
	}
	if req.GetVerdictId() == 0 && len(response.GetNotAccepted()) == 0 {
		return nil
	}
	return &pb.VerdictResult{VerdictId: req.GetVerdictId(), NotAccepted: response.GetNotAccepted()}
}

func (s *Service) release(ctx context.Context, req *pb.ReleaseRequest) (*pb.VerdictResult, error) {
	refused, err := s.settle(ctx, req.GetAckIds(), delivery.Verdict{Verb: delivery.Release})
	return &pb.VerdictResult{NotAccepted: refused}, err
}

// sendResults runs apart from applyVerdicts, so that verdicts count while the app is not reading.
// When the context ends it sends those that are left.
func sendResults(ctx context.Context, out sender, results <-chan *pb.VerdictResult) {
	for ctx.Err() == nil || len(results) > 0 {
		select {
		case result := <-results:
			// A stream that cannot be written to has ended, and its context with it.
			_ = out.SendMsg(&pb.ConsumeResponse{Message: &pb.ConsumeResponse_Result{Result: result}})
		case <-ctx.Done():
		}
	}
}

// sharedSender lets several goroutines send on one stream.
type sharedSender struct {
	mu     sync.Mutex
	stream sender
}

func (s *sharedSender) SendMsg(message any) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.stream.SendMsg(message)
}
