// Package stream serves ConsumerService and ProducerService. It checks requests and moves messages;
// retries and commits are the dispatcher's.
package stream

import (
	"context"
	"errors"
	"strings"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	pb "github.com/kafkasidecar/kafka-sidecar/api/gen/kafkasidecar/v1"
	"github.com/kafkasidecar/kafka-sidecar/internal/ack"
	"github.com/kafkasidecar/kafka-sidecar/internal/admin"
	"github.com/kafkasidecar/kafka-sidecar/internal/delivery"
	"github.com/kafkasidecar/kafka-sidecar/internal/protoconv"
	"github.com/kafkasidecar/kafka-sidecar/internal/record"
	"github.com/kafkasidecar/kafka-sidecar/internal/refusal"
)

const (
	defaultSubscription = "default"
	defaultMessageBytes = 4 << 20
	minMessageBytes     = 1024

	negativeLimit = "%s is %d; give a positive number, or 0 for the default"
)

// Session is one open stream of a dispatcher.
type Session interface {
	Next(ctx context.Context) (delivery.Message, error)
	// Close gives back the records that the app still holds.
	Close()
	// Finish is Close for an app that has said that it stops, so that no record is suspected of crashing it.
	Finish()
}

// Source is one subscription. Its Open is nil when it delivers by webhook.
type Source struct {
	Name     string
	Ordering ack.Ordering
	Open     func(delivery.StreamOptions) Session
	// Publisher refuses every record unless Publishes is set.
	Publisher Publisher
	Publishes bool
}

// Settler takes verdicts for all the subscriptions of the process.
type Settler interface {
	// Settle returns the ids for which the verdict did not count.
	Settle(ctx context.Context, ackIDs []string, v delivery.Verdict) ([]delivery.NotAccepted, error)
	// AckAndPublish has accept check the outputs for the source with the given index.
	AckAndPublish(ctx context.Context, ackIDs []string, outputs []record.Output, waitForCommit bool, accept func(source int) error) ([]delivery.NotAccepted, error)
}

// Service implements ConsumerService.
type Service struct {
	pb.UnimplementedConsumerServiceServer
	sources []Source
	settler Settler
	// large is held by the one large verdict that is being settled.
	large chan struct{}
}

// NewService serves the sources' records and hands verdicts to the settler.
func NewService(sources []Source, settler Settler) *Service {
	return &Service{sources: sources, settler: settler, large: make(chan struct{}, 1)}
}

// Receive sends one session's messages until either side ends it.
func (s *Service) Receive(req *pb.ReceiveRequest, out grpc.ServerStreamingServer[pb.ReceiveResponse]) error {
	options, err := streamOptions(req)
	if err != nil {
		return err
	}
	source, err := s.findStreaming(req.GetSubscription())
	if err != nil {
		return err
	}
	session := source.Open(options)
	defer session.Close()
	return statusOf(forward(out.Context(), session, out))
}

// sender is the sending side of Receive or Consume. A ReceiveResponse serves both, since
// a ConsumeResponse has its fields.
type sender interface{ SendMsg(message any) error }

// forward sends the session's messages until the first error.
func forward(ctx context.Context, session Session, out sender) error {
	for {
		message, err := session.Next(ctx)
		if err != nil {
			return err
		}
		if err := send(out, message); err != nil {
			return err
		}
	}
}

func send(out sender, message delivery.Message) error {
	switch {
	case message.Batch != nil:
		return out.SendMsg(wireBatch{message.Batch})
	case message.Notice != nil:
		return out.SendMsg(protoconv.Notice(message.Notice))
	default:
		return out.SendMsg(protoconv.Heartbeat(message.Heartbeat))
	}
}

func (s *Service) findStreaming(name string) (Source, error) {
	source, err := find(s.sources, name)
	if err == nil && source.Open == nil {
		err = status.Errorf(codes.FailedPrecondition,
			"subscription %q delivers by webhook; leave --webhook unset to receive on a stream", source.Name)
	}
	return source, err
}

func find(sources []Source, name string) (Source, error) {
	if name == "" && len(sources) == 1 {
		return sources[0], nil
	}
	if name == "" {
		name = defaultSubscription
	}
	names := make([]string, len(sources))
	for i, source := range sources {
		if source.Name == name {
			return source, nil
		}
		names[i] = source.Name
	}
	return Source{}, status.Errorf(codes.NotFound, "no subscription is named %.100q; name one of: %s", name, strings.Join(names, ", "))
}

func streamOptions(req *pb.ReceiveRequest) (delivery.StreamOptions, error) {
	options := delivery.StreamOptions{
		MaxInFlight:      int(req.GetMaxInFlight()),
		MaxInFlightBytes: req.GetMaxInFlightBytes(),
		MaxBatch:         int(req.GetMaxBatch()),
		MaxMessageBytes:  int(req.GetMaxMessageBytes()),
		Confirm:          req.GetConfirmAssignments(),
	}
	if options.MaxMessageBytes == 0 {
		options.MaxMessageBytes = defaultMessageBytes
	}
	switch {
	case options.MaxInFlight < 0:
		return options, invalid(negativeLimit, "max_in_flight", options.MaxInFlight)
	case options.MaxInFlightBytes < 0:
		return options, invalid(negativeLimit, "max_in_flight_bytes", options.MaxInFlightBytes)
	case options.MaxBatch < 0:
		return options, invalid(negativeLimit, "max_batch", options.MaxBatch)
	case options.MaxMessageBytes < minMessageBytes:
		return options, invalid("max_message_bytes is %d; give at least %d, or 0 for the default", options.MaxMessageBytes, minMessageBytes)
	}
	return options, nil
}

func invalid(format string, args ...any) error {
	return status.Errorf(codes.InvalidArgument, format, args...)
}

func statusOf(err error) error {
	switch {
	case errors.Is(err, delivery.ErrClosed):
		return status.Error(codes.Unavailable, "the sidecar is stopping; reconnect after a short wait")
	case errors.Is(err, delivery.ErrMalformedAckID), errors.Is(err, delivery.ErrSeveralSubscriptions):
		return status.Error(codes.InvalidArgument, err.Error())
	case errors.Is(err, delivery.ErrNoDeadLetterTopic):
		return status.Error(codes.FailedPrecondition, err.Error())
	case errors.Is(err, context.Canceled), errors.Is(err, context.DeadlineExceeded):
		return status.FromContextError(err).Err()
	}
	if _, refused := errors.AsType[*refusal.Error](err); refused {
		return admin.StatusOf(err).Err()
	}
	return err
}
