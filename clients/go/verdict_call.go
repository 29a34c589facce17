package sidecar

import (
	"context"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/kafkasidecar/kafka-sidecar/clients/go/internal/wire"
)

var verdictMethods = map[wire.Verb]string{
	wire.Ack: "Ack", wire.AckAndPublish: "AckAndPublish", wire.Nack: "Nack", wire.Reject: "Reject", wire.Extend: "Extend",
}

// callVerdict sends a verdict by a call of its own, and returns the result that Consume would give.
func callVerdict(ctx context.Context, settings *settings, conn *grpc.ClientConn, v wire.Verdict) (*wire.Result, error) {
	if v.Verb == wire.Release {
		// There is no such call, and this spends no attempt either.
		v.Verb, v.Unavailable, v.Reason = wire.Nack, true, "the app gave back records that it had not begun"
	}
	ctx, err := settings.authorize(ctx)
	if err != nil {
		return nil, err
	}
	var response []byte
	err = conn.Invoke(ctx, consumerService+verdictMethods[v.Verb], v.CallRequest(), &response)
	switch refusal := status.Convert(err); refusal.Code() {
	case codes.OK:
		notAccepted, err := wire.DecodeCallResponse(response)
		return &wire.Result{VerdictID: v.ID, NotAccepted: notAccepted}, err
	case codes.FailedPrecondition, codes.InvalidArgument, codes.PermissionDenied:
		return &wire.Result{VerdictID: v.ID, Code: refusal.Code(), Message: refusal.Message()}, nil
	default:
		return nil, err
	}
}
