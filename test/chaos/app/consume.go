package app

import (
	"context"
	"errors"
	"log"
	"sync"
	"time"

	pb "github.com/kafkasidecar/kafka-sidecar/api/gen/kafkasidecar/v1"
	"github.com/kafkasidecar/kafka-sidecar/test/chaos/check"
)

// consumeStream is one call of Consume, which carries the verdicts too.
type consumeStream struct {
	stream pb.ConsumerService_ConsumeClient
	// results maps the id of a verdict to the channel that waits for its result.
	results sync.Map

	mu     sync.Mutex
	lastID uint64
	closed bool
}

// consume serves one stream. When ctx ends it closes its side, and reads to the end.
func (a *app) consume(ctx context.Context, stale staleAcks) error {
	streamCtx, cancel := context.WithCancel(context.Background())
	defer cancel()
	// A sidecar that is frozen or gone must not hold up the stop.
	defer context.AfterFunc(ctx, func() { time.AfterFunc(3*stopGrace, cancel) })()
	stream, err := a.client.Consume(streamCtx)
	if err != nil {
		return err
	}
	start := &pb.ConsumeStart{Receive: &pb.ReceiveRequest{ConfirmAssignments: a.ConfirmAssignments}, OpenBatches: int32(a.OpenBatches)}
	if err := stream.Send(&pb.ConsumeRequest{Message: &pb.ConsumeRequest_Start{Start: start}}); err != nil {
		return err
	}
	s := &consumeStream{stream: stream}
	a.open.Store(s)
	defer a.open.Store(nil)
	defer context.AfterFunc(ctx, func() { time.AfterFunc(stopGrace, s.closeSend) })()
	for {
		message, err := stream.Recv()
		if err != nil {
			return err
		}
		if waiting, ok := s.results.LoadAndDelete(message.GetResult().GetVerdictId()); ok {
			waiting.(chan *pb.VerdictResult) <- message.GetResult()
		}
		a.take(message, stale)
	}
}

func (s *consumeStream) closeSend() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closed = true
	_ = s.stream.CloseSend() // Recv reports what is wrong with the stream.
}

// call sends a verdict and waits for its result.
func (s *consumeStream) call(ctx context.Context, verdict check.Verdict, ids []string) ([]*pb.NotAccepted, error) {
	request := &pb.ConsumeRequest{}
	switch verdict.Verb {
	case check.Nack:
		request.Message = &pb.ConsumeRequest_Nack{Nack: &pb.NackRequest{AckIds: ids}}
	case check.Release:
		request.Message = &pb.ConsumeRequest_Release{Release: &pb.ReleaseRequest{AckIds: ids}}
	case check.Reject:
		request.Message = &pb.ConsumeRequest_Reject{Reject: &pb.RejectRequest{AckIds: ids}}
	case check.Ack:
		request.Message = &pb.ConsumeRequest_Ack{Ack: &pb.AckRequest{AckIds: ids, WaitForCommit: verdict.WaitForCommit}}
	}
	answer := make(chan *pb.VerdictResult, 1)
	if err := s.send(request, answer); err != nil {
		return nil, err
	}
	select {
	case result := <-answer:
		if result.GetErrorCode() != 0 {
			log.Print("a verdict was refused: ", result.GetErrorMessage())
			return nil, errors.New(result.GetErrorMessage())
		}
		return result.GetNotAccepted(), nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (s *consumeStream) send(request *pb.ConsumeRequest, answer chan *pb.VerdictResult) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return errors.New("the app has closed its side")
	}
	s.lastID++
	request.VerdictId = s.lastID
	s.results.Store(s.lastID, answer)
	return s.stream.Send(request)
}
