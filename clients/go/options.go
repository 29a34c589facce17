package sidecar

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"os"
	"strings"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
)

// An Option changes a default of [Run], [Consume] or [NewPublisher].
type Option func(*settings)

type settings struct {
	address      string
	tokenFile    string
	subscription string
	dialOptions  []grpc.DialOption
	log          *slog.Logger
	// hadToken says that tokenFile has been read with success.
	hadToken atomic.Bool

	concurrency     int
	ordering        Ordering
	maxInFlight     int
	maxMessageBytes int
	handlerTimeout  time.Duration
	stopTimeout     time.Duration

	onAssigned func(context.Context, []Partition) error
	onRevoked  func(context.Context, []Partition, bool) error
	onRecovery func(context.Context, Recovery) error
}

func newSettings(options []Option) (*settings, error) {
	s := &settings{concurrency: 16, maxMessageBytes: 1 << 30, handlerTimeout: time.Hour, stopTimeout: 20 * time.Second}
	for _, option := range options {
		option(s)
	}
	s.address = cmp.Or(s.address, variable("KAFKA_SIDECAR_ADDRESS"), "127.0.0.1:7070")
	s.tokenFile = cmp.Or(s.tokenFile, variable("KAFKA_SIDECAR_TOKEN_FILE"))
	s.subscription = cmp.Or(s.subscription, variable("KAFKA_SIDECAR_SUBSCRIPTION"))
	s.log = cmp.Or(s.log, slog.Default())
	return s, s.check()
}

func variable(name string) string { return strings.TrimSpace(os.Getenv(name)) }

func (s *settings) check() error {
	switch {
	case s.concurrency < 1:
		return fmt.Errorf("WithConcurrency has %d; give 1 or more", s.concurrency)
	case s.maxInFlight < 0 || s.maxInFlight > math.MaxInt32:
		return fmt.Errorf("WithMaxInFlight has %d; give a number of records, or 0 for the sidecar's --max-in-flight", s.maxInFlight)
	case s.maxMessageBytes < 1024 || s.maxMessageBytes > math.MaxInt32:
		return fmt.Errorf("WithMaxMessageBytes has %d; give from 1024 to %d", s.maxMessageBytes, math.MaxInt32)
	case s.handlerTimeout <= 0:
		return errors.New("WithHandlerTimeout needs a time of more than 0")
	case s.stopTimeout <= 0:
		return errors.New("WithStopTimeout needs a time of more than 0")
	}
	switch s.ordering {
	case "", OrderingPartition, OrderingKey, OrderingNone:
		return nil
	default:
		return fmt.Errorf("RequireOrdering has %q; give partition, key or none", s.ordering)
	}
}

// WithAddress gives the sidecar's --grpc-listen, as HOST:PORT or unix:PATH. The default is
// the variable KAFKA_SIDECAR_ADDRESS, or else 127.0.0.1:7070.
func WithAddress(address string) Option { return func(s *settings) { s.address = address } }

// WithSubscription chooses among a sidecar's subscriptions. The default is the variable
// KAFKA_SIDECAR_SUBSCRIPTION, or else the sidecar's only one, or else "default".
func WithSubscription(name string) Option { return func(s *settings) { s.subscription = name } }

// WithTokenFile names a file whose first token the sidecar's --api-token-file holds too. It is
// read again for each connection and call. The default is the variable KAFKA_SIDECAR_TOKEN_FILE.
func WithTokenFile(path string) Option { return func(s *settings) { s.tokenFile = path } }

// WithTransportCredentials is for a sidecar that serves TLS. See [credentials.NewTLS].
func WithTransportCredentials(creds credentials.TransportCredentials) Option {
	return WithDialOptions(grpc.WithTransportCredentials(creds))
}

// WithDialOptions adds gRPC options, which override the client's own. An interceptor sees
// messages as encoded bytes.
func WithDialOptions(options ...grpc.DialOption) Option {
	return func(s *settings) { s.dialOptions = append(s.dialOptions, options...) }
}

// WithLogger replaces [slog.Default]. The client logs failures, and changes of its connection.
func WithLogger(log *slog.Logger) Option { return func(s *settings) { s.log = log } }

// WithConcurrency sets how many handlers may run at once. The default is 16. In partition
// order a partition never has more than one.
func WithConcurrency(handlers int) Option { return func(s *settings) { s.concurrency = handlers } }

// WithMaxInFlight limits the records that the client holds, running or waiting. The default
// and the ceiling is the sidecar's --max-in-flight.
func WithMaxInFlight(records int) Option { return func(s *settings) { s.maxInFlight = records } }

// WithMaxMessageBytes limits the size of a batch, so that a larger record fails in the
// sidecar. The default is 1 GiB.
func WithMaxMessageBytes(size int) Option { return func(s *settings) { s.maxMessageBytes = size } }

// WithHandlerTimeout limits the time for one record or callback. The default is one hour.
// Until then the client extends the sidecar's --ack-deadline. After it, the handler's context
// is cancelled, and its error counts as an attempt. If it has not returned after the stop
// time-out as well, [Consume] ends with [ErrHandlerStuck].
func WithHandlerTimeout(d time.Duration) Option { return func(s *settings) { s.handlerTimeout = d } }

// WithStopTimeout sets how long a stop waits for running handlers before it cancels their
// contexts. The default is 20 seconds, like the sidecar's --drain-timeout.
func WithStopTimeout(d time.Duration) Option { return func(s *settings) { s.stopTimeout = d } }

// Ordering is a value of the sidecar's --ordering.
type Ordering string

// The orderings, from the strongest.
const (
	OrderingPartition Ordering = "partition"
	OrderingKey       Ordering = "key"
	OrderingNone      Ordering = "none"
)

// RequireOrdering has [Consume] fail at once if the sidecar's --ordering is weaker than the handler needs.
func RequireOrdering(weakest Ordering) Option { return func(s *settings) { s.ordering = weakest } }
