package sidecar

import (
	"context"
	"fmt"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"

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
		result := &wire.Result{VerdictID: verdict.ID, Code: codes.Unavailable, Message: cannotPublish}
		if verdict.Verb != wire.AckAndPublish {
			if result, err = callVerdict(ctx, s.settings, conn, *verdict); err != nil {
				return err
			}
		}
		if result.VerdictID != 0 || result.Code != codes.OK {
			s.responses <- &wire.Response{Result: result}
		}
	}
}
