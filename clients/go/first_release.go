package sidecar

import (
	"context"
	"fmt"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/kafkasidecar/kafka-sidecar/clients/go/internal/wire"
)

// A sidecar of the first release has no Consume. This file does the same with Receive
// and a call for each verdict.

const cannotPublish = "this sidecar is of the first release, which cannot publish; upgrade it"

// openReceive also checks what that release cannot be asked to check.
func (s *stream) openReceive(ctx context.Context, conn *grpc.ClientConn, start wire.Start) (grpc.ClientStream, *wire.Response, error) {
	call, first, err := s.open(ctx, conn, &grpc.StreamDesc{StreamName: "Receive", ServerStreams: true}, start.ReceiveRequest())
	if err != nil {
		return nil, nil, err
	}
	required := s.settings.ordering
	switch open := first.Heartbeat.MaxOpenBatches; {
	case open > 1:
		err = fmt.Errorf("a sidecar of the first release cannot keep a partition's order for this client with --max-open-batches %d; set that to 1, or upgrade it", open)
	case open == 0 && required == OrderingPartition:
		err = fmt.Errorf("the app requires %s ordering, and the sidecar's is weaker; start it with --ordering partition", required)
	case open == 0 && required == OrderingKey:
		err = fmt.Errorf("the app requires %s ordering, which a sidecar of the first release cannot confirm; start it with --ordering partition, or upgrade it", required)
	}
	return call, first, err
}

// sendByCalls returns what is to end the stream.
func (s *stream) sendByCalls(ctx context.Context, conn *grpc.ClientConn) error {
	for {
		verdict, err := s.nextVerdict(ctx)
		if err != nil {
			return err
		}
		result, err := s.call(ctx, conn, *verdict)
		if err != nil {
			return err
		}
		if result.VerdictID != 0 || result.Code != codes.OK {
			s.responses <- &wire.Response{Result: result}
		}
	}
}

// call returns the result that Consume would give.
func (s *stream) call(ctx context.Context, conn *grpc.ClientConn, v wire.Verdict) (*wire.Result, error) {
	var method string
	switch v.Verb {
	case wire.AckAndPublish:
		return &wire.Result{VerdictID: v.ID, Code: codes.Unavailable, Message: cannotPublish}, nil
	case wire.Ack:
		method = "Ack"
	case wire.Nack:
		method = "Nack"
	case wire.Release:
		method, v.Verb, v.Unavailable, v.Reason = "Nack", wire.Nack, true, "the app gave back records that it had not begun"
	case wire.Reject:
		method = "Reject"
	case wire.Extend:
		method = "Extend"
	}
	ctx, err := s.settings.authorize(ctx)
	if err != nil {
		return nil, err
	}
	err = conn.Invoke(ctx, consumerService+method, v.CallRequest(), new([]byte))
	switch st := status.Convert(err); st.Code() {
	case codes.OK, codes.FailedPrecondition, codes.InvalidArgument:
		return &wire.Result{VerdictID: v.ID, Code: st.Code(), Message: st.Message()}, nil
	default:
		return nil, err
	}
}
