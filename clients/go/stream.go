package sidecar

import (
	"context"
	"errors"
	"io"
	"sync"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/kafkasidecar/kafka-sidecar/clients/go/internal/wire"
)

const (
	consumerService = "/kafkasidecar.v1.ConsumerService/"
	// openBatches keeps a partition's next batches at hand while the acks of earlier ones travel.
	openBatches = 4
)

// stream is one attempt to connect and consume. It turns gRPC's blocking calls into channels.
type stream struct {
	settings *settings
	// responses begins with a heartbeat, and is closed at the end. err is set by then.
	responses chan *wire.Response
	// verdicts is closed by the owner, to end the stream in good order.
	verdicts chan *wire.Verdict
	// firstRelease is set before the first response.
	firstRelease bool
	// err is io.EOF after an end in good order.
	err    error
	cancel context.CancelCauseFunc
}

// startStream returns at once. The caller must close the stream.
func startStream(ctx context.Context, settings *settings) *stream {
	s := &stream{settings: settings, responses: make(chan *wire.Response), verdicts: make(chan *wire.Verdict)}
	ctx, s.cancel = context.WithCancelCause(ctx)
	go func() {
		defer close(s.responses)
		s.err = s.run(ctx)
	}()
	return s
}

// close cuts the stream if it has not ended, and waits for its goroutines.
func (s *stream) close() {
	s.cancel(nil)
	for range s.responses { // What is still on its way is dropped.
	}
}

func (s *stream) run(ctx context.Context) error {
	// With a connection for each stream, gRPC's back-off does not come on top of ours.
	conn, err := s.settings.dial()
	if err != nil {
		return err
	}
	defer conn.Close()

	start := wire.Start{
		Subscription: s.settings.subscription, RequireOrdering: string(s.settings.ordering), OpenBatches: openBatches,
		MaxInFlight: int32(s.settings.maxInFlight), MaxMessageBytes: int32(s.settings.maxMessageBytes),
	}
	send := s.sendOnStream
	call, response, err := s.open(ctx, conn, &grpc.StreamDesc{StreamName: "Consume", ServerStreams: true, ClientStreams: true}, start.ConsumeRequest())
	if status.Code(err) == codes.Unimplemented {
		s.firstRelease = true
		send = func(ctx context.Context, _ grpc.ClientStream) { s.cancel(s.sendByCalls(ctx, conn)) }
		call, response, err = s.openReceive(ctx, conn, start)
	}
	if err != nil {
		return err
	}

	var sender sync.WaitGroup
	defer sender.Wait()
	defer s.cancel(nil)
	sender.Go(func() { send(ctx, call) })
	for ; err == nil; response, err = s.receive(call) {
		s.responses <- response
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

// open starts a streaming call, and returns it with its first message.
func (s *stream) open(ctx context.Context, conn *grpc.ClientConn, method *grpc.StreamDesc, request []byte) (grpc.ClientStream, *wire.Response, error) {
	ctx, err := s.settings.authorize(ctx)
	if err != nil {
		return nil, nil, err
	}
	call, err := conn.NewStream(ctx, method, consumerService+method.StreamName, grpc.MaxCallRecvMsgSize(s.settings.maxMessageBytes))
	if err != nil {
		return nil, nil, err
	}
	// If sending fails, receiving gives the cause.
	_ = call.SendMsg(request)
	first, err := s.receive(call)
	if err == nil && first.Heartbeat == nil {
		err = errors.New("the stream did not begin with a heartbeat, so this is no kafka-sidecar")
	}
	return call, first, err
}

func (s *stream) receive(call grpc.ClientStream) (*wire.Response, error) {
	var data []byte
	if err := call.RecvMsg(&data); err != nil {
		return nil, err
	}
	return wire.DecodeResponse(data)
}

// sendOnStream returns when the stream has ended or all is sent. Receiving gives any error.
func (s *stream) sendOnStream(ctx context.Context, call grpc.ClientStream) {
	for {
		verdict, err := s.nextVerdict(ctx)
		if errors.Is(err, io.EOF) {
			_ = call.CloseSend()
		}
		if err != nil || call.SendMsg(verdict.ConsumeRequest()) != nil {
			return
		}
	}
}

// nextVerdict returns io.EOF when there are no more.
func (s *stream) nextVerdict(ctx context.Context) (*wire.Verdict, error) {
	select {
	case verdict, ok := <-s.verdicts:
		if !ok {
			return nil, io.EOF
		}
		return verdict, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// isFatal tells whether a stream's error would come again on the next one.
func isFatal(err error) bool {
	st, fromCall := status.FromError(err)
	if !fromCall {
		return !errors.Is(err, io.EOF)
	}
	switch st.Code() {
	case codes.NotFound, codes.FailedPrecondition, codes.InvalidArgument, codes.Unauthenticated, codes.PermissionDenied, codes.Unimplemented:
		return true
	default:
		return false
	}
}
