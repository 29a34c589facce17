package delivery

import "errors"

// ErrClosed ends a session's messages when it or its dispatcher has been closed.
var ErrClosed = errors.New("the session is closed")

// StreamOptions are what an app asks of its stream. A limit of zero means the
// subscription's own.
type StreamOptions struct {
	// MaxInFlight counts records.
	MaxInFlight      int
	MaxInFlightBytes int64
	MaxBatch         int
	// MaxMessageBytes is the size of message that the app accepts. Zero means
	// any, and batches of several records stay within 4 MiB regardless.
	MaxMessageBytes int
	// Confirm makes Assigned and Revoking notices carry an ack id and wait for it.
	Confirm bool
	// Lanes asks for Batch.Lane and Batch.Follows. Such a stream may have OpenBatches
	// of a partition open, in place of the subscription's number.
	Lanes       bool
	OpenBatches int
}

// RequestOptions describe a transport that sends each batch as a request. The
// subscription's in-flight limit then counts requests.
type RequestOptions struct {
	// Route names the endpoint for a topic and a record's Route, so that one that is
	// unavailable holds up no other. Nil means that there is only one.
	Route func(topic string, route int) string
	// MaxBatch is zero for the subscription's own limit.
	MaxBatch int
	// Notices asks for notices. Assigned and Revoking must then be confirmed.
	Notices bool
}

// Message is what a stream sends. It has one of its fields set.
type Message struct {
	Batch     *Batch
	Notice    *Notice
	Heartbeat *Heartbeat
}
