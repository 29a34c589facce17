package sidecar

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/kafkasidecar/kafka-sidecar/clients/go/internal/wire"
)

// A Publisher writes records that answer no consumed record. For a handler's results, use
// [Record.Emit]. It is safe for concurrent use.
type Publisher struct {
	settings *settings
	conn     *grpc.ClientConn
}

// NewPublisher returns a publisher that connects when it is first used. It heeds the
// options for the address, the subscription, the token and gRPC.
func NewPublisher(options ...Option) (*Publisher, error) {
	settings, err := newSettings(options)
	if err != nil {
		return nil, fmt.Errorf("kafka-sidecar: %w", err)
	}
	conn, err := settings.dial()
	if err != nil {
		return nil, fmt.Errorf("kafka-sidecar: %w", err)
	}
	return &Publisher{settings, conn}, nil
}

// Close ends the connection, and fails the calls that are under way.
func (p *Publisher) Close() error { return p.conn.Close() }

// PublishResult is where an output was written, unless Err is set.
type PublishResult struct {
	Topic     string
	Partition int32
	Offset    int64
	// Err wraps [ErrOutputRefused], [ErrOutputUnavailable] or [ErrOutputUnconfirmed].
	Err error
}

// These say what can be done about an output that failed.
var (
	// ErrOutputRefused says that the broker refuses what the output holds. Sending it again does not help.
	ErrOutputRefused = errors.New("the output was refused")
	// ErrOutputUnavailable says that it is not written, and may be sent again once the cause is gone.
	ErrOutputUnavailable = errors.New("the output cannot be written now")
	// ErrOutputUnconfirmed says that Kafka did not confirm it. It may be written all the same.
	ErrOutputUnconfirmed = errors.New("the output was not confirmed")
)

// Publish returns once all in-sync replicas have the outputs, with a result for each. If any
// has failed, it also returns the first such error. If the call as a whole fails, as while the
// sidecar is away, there are no results.
//
// It is never part of a transaction, so repeating a call repeats its outputs.
func (p *Publisher) Publish(ctx context.Context, outputs ...Output) ([]PublishResult, error) {
	if len(outputs) == 0 {
		return nil, nil
	}
	answers, err := p.call(ctx, outputs)
	if err != nil {
		return nil, fmt.Errorf("kafka-sidecar: publishing: %w", err)
	}
	results := make([]PublishResult, len(answers))
	for i, answer := range answers {
		results[i] = PublishResult{answer.Topic, answer.Partition, answer.Offset, outputError(answer)}
		err = cmp.Or(err, results[i].Err)
	}
	return results, err
}

func (p *Publisher) call(ctx context.Context, outputs []Output) ([]wire.PublishResult, error) {
	records := make([]wire.Output, len(outputs))
	for i, o := range outputs {
		records[i] = o.toWire()
	}
	if err := wire.CheckOutputs(records); err != nil {
		return nil, err
	}
	ctx, err := p.settings.authorize(ctx)
	if err != nil {
		return nil, err
	}
	var response []byte
	err = p.conn.Invoke(ctx, "/kafkasidecar.v1.ProducerService/Publish", wire.PublishRequest(p.settings.subscription, records),
		&response, grpc.MaxCallRecvMsgSize(math.MaxInt32))
	switch {
	case err == nil:
		return wire.DecodePublishResponse(response)
	case status.Code(err) == codes.Unimplemented:
		return nil, &rewordedError{cannotPublish, err}
	case ctx.Err() != nil:
		// gRPC's error does not wrap the context's.
		return nil, &rewordedError{err.Error(), errors.Join(err, ctx.Err())}
	default:
		return nil, err
	}
}

func outputError(answer wire.PublishResult) error {
	kind := ErrOutputUnconfirmed // A kind of a later release promises nothing either.
	switch answer.Failure {
	case wire.Written:
		return nil
	case wire.Refused:
		kind = ErrOutputRefused
	case wire.Unavailable:
		kind = ErrOutputUnavailable
	default:
	}
	return fmt.Errorf("kafka-sidecar: publishing to %s: %w: %s", answer.Topic, kind, answer.Error)
}
