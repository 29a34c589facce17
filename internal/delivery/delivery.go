// Package delivery is the one interface between the dispatcher and the two
// transports. A transport moves messages and reports answers; it never retries
// a record and never commits.
package delivery

import (
	"context"
	"errors"
	"time"

	pb "github.com/kafkasidecar/kafka-sidecar/api/gen/kafkasidecar/v1"
	"github.com/kafkasidecar/kafka-sidecar/internal/record"
)

// ErrClosed ends a session's messages when it or its source has been closed.
var ErrClosed = errors.New("the session is closed")

// Source is a subscription's records.
type Source interface {
	Open(Options) Session
}

// Options are a session's limits. Zero means the subscription's own.
type Options struct {
	// Requests marks a session that sends each batch as a request, and so calls
	// Answer for each and SetReachable. Its in-flight limit counts batches.
	Requests bool
	// Route names the endpoint that a topic's records go to, so that one that is
	// unavailable holds up no other. Nil means that there is only one.
	Route func(topic string) string

	MaxInFlight      int
	MaxInFlightBytes int64
	MaxBatch         int
	// MaxMessageBytes is the size of message that the app accepts. Zero means
	// any, and batches of several records stay within 4 MiB regardless.
	MaxMessageBytes int

	// Notices asks for the messages of NextNotice.
	Notices bool
	// Confirm makes assigned and revoking carry an ack id and wait for it.
	Confirm bool
}

// Session is one stream, or the webhook. It is safe for concurrent use.
type Session interface {
	// Next waits for the next batch. Without Options.Requests it also returns
	// notices and heartbeats, in order with the batches.
	Next(ctx context.Context) (Message, error)
	// NextNotice waits for the next notice of a session with Options.Requests.
	NextNotice(ctx context.Context) (*pb.ReceiveResponse, error)
	// Confirm acknowledges a notice by its ack id.
	Confirm(ackID string)
	// Answer ends the request that carried the batch. Call it once per batch.
	Answer(*Batch, Answer)
	// SetReachable tells whether the app accepts connections. A session with
	// Options.Requests starts out unreachable.
	SetReachable(bool)
	// Close gives back the records that the session still holds.
	Close()
}

// Message has one of its fields set.
type Message struct {
	Batch  *Batch
	Notice *pb.ReceiveResponse
}

// Batch is records of one partition on their way to the app.
type Batch struct {
	Partition record.Partition
	AckID     string
	Items     []Item
	// Context is set with Options.Requests. It ends when the deadline, which
	// Extend moves, has passed or the partition is gone: drop the request then.
	Context context.Context
}

// Item is one record of a batch.
type Item struct {
	*record.Record
	ID      string
	AckID   string
	Attempt int32
	// Traceparent is the context of the sidecar's own span, when it has one.
	Traceparent string
}

// Observer sees batches go out, for traces and timings. It may set an item's
// Traceparent. The function that it returns, if any, is called once and must
// not block: with "" when all the records were acknowledged, else with
// "failed", "expired", "returned" or "rejected".
type Observer func(*Batch) (ended func(failure string))

// Outcome is what became of a request.
type Outcome int

// The outcomes follow the webhook's table of answers.
const (
	// Failed spends an attempt.
	Failed Outcome = iota
	// Acked finishes the records, except those in Answer.Failures.
	Acked
	// Accepted leaves them open for an Ack RPC.
	Accepted
	// Refused says that they will never work.
	Refused
	// Unavailable blames the app and not the records.
	Unavailable
	// Unreachable is Unavailable without a connection: the app saw nothing.
	Unreachable
	// Cut is a connection that broke after the request went out.
	Cut
)

// Answer is the end of a request.
type Answer struct {
	Outcome Outcome
	// Reason is shown to operators and put on dead letters.
	Reason string
	// RetryAfter is the wait that the app asked for, or zero.
	RetryAfter time.Duration
	// Failures are the records that an Acked batch's reply listed as failed.
	Failures []Failure
}

// Failure is one failed record, by its index in Batch.Items.
type Failure struct {
	Index  int
	Reason string
}
