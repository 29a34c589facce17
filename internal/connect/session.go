package connect

import (
	"context"
	"log/slog"
	"regexp"
	"strings"
	"sync"
	"time"
	"unsafe"

	"github.com/confluentinc/confluent-kafka-go/v2/kafka"

	"github.com/kafkasidecar/kafka-sidecar/internal/config/kafkaconf"
)

const (
	closeTimeout = 5 * time.Second
	// failureMemory is a little longer than librdkafka keeps quiet about a
	// failure that repeats.
	failureMemory = 45 * time.Second
)

// A session does for one client what consumers and producers both need.
type session struct {
	factory *Factory
	client  login
	// handle is the client's rd_kafka_t.
	handle  unsafe.Pointer
	ctx     context.Context
	cancel  context.CancelFunc
	onLog   func(kafka.LogEvent)
	stopLog func()
	// background holds the goroutines that end with the client.
	background sync.WaitGroup
}

// startSession returns a session that can be ended even if it fails.
func (f *Factory) startSession(client login, p Properties) (*session, error) {
	ctx, cancel := context.WithCancel(context.Background())
	s := &session{factory: f, client: client, ctx: ctx, cancel: cancel, onLog: p.OnLog, stopLog: func() {}}
	var err error
	if s.handle, err = handleOf(client); err != nil {
		return s, err
	}
	limitReconnects(s.handle)
	if f.readsLog(p) {
		s.stopLog, err = readLog(s.handle, s.forwardLog)
	}
	s.background.Go(func() { f.credentials.follow(ctx.Done()) })
	return s, err
}

// Outdated tells whether the client was made with a certificate or secret that has since changed.
func (s *session) Outdated() bool { return s.factory.credentials.outdated(s.client) }

func (s *session) end(closeClient func()) {
	defer s.cancel()
	s.factory.credentials.forget(s.client)
	done := make(chan struct{})
	go func() {
		defer close(done)
		s.stopLog()
		closeClient()
		s.cancel()
		s.background.Wait()
		TrimHeap()
	}()
	select {
	case <-done:
	case <-time.After(closeTimeout):
	}
}

// serve handles token refreshes and adds causes to errors. It returns nil for an event
// that it has dealt with.
func (s *session) serve(event kafka.Event) kafka.Event {
	switch e := event.(type) {
	case kafka.OAuthBearerTokenRefresh:
		// Signing may wait for AWS, which must not hold up a rebalance.
		s.background.Go(func() { s.factory.credentials.renewToken(s.ctx, s.client) })
		return nil
	case kafka.Error:
		return s.withCause(e)
	}
	return event
}

// withCause keeps "all brokers are down", which follows every failure to connect,
// from hiding the failure itself.
func (s *session) withCause(err kafka.Error) kafka.Error {
	switch err.Code() {
	case kafka.ErrAllBrokersDown:
		if cause := s.factory.LastFailure(); cause != nil {
			return kafka.NewError(err.Code(), cause.Error(), false)
		}
	case kafka.ErrAuthentication, kafka.ErrSsl, kafka.ErrResolve, kafka.ErrTransport:
		s.factory.lastFailure.Store(&failure{err, time.Now()})
	default:
	}
	return err
}

type failure struct {
	err kafka.Error
	at  time.Time
}

// LastFailure returns why a connection of any client failed lately, or nil. It
// is the likely cause of a call that only timed out.
func (f *Factory) LastFailure() error {
	if last := f.lastFailure.Load(); last != nil && time.Since(last.at) < failureMemory {
		return last.err
	}
	return nil
}

// hangUp matches a connection that ended at its first request, or at its second.
var hangUp = regexp.MustCompile(`Disconnected.*\(after (?:\d+ms in state APIVERSION_QUERY|1?\d{1,3}ms in state (UP))`)

// noteHangUp notices a broker that expects TLS or a login, which librdkafka only logs.
func (f *Factory) noteHangUp(line kafka.LogEvent) {
	m := hangUp.FindStringSubmatch(line.Message)
	if line.Tag != "FAIL" || m == nil {
		return
	}
	text := line.Message
	if m[1] != "" {
		if strings.HasPrefix(f.Property(kafkaconf.Protocol), "sasl") {
			return
		}
		text += ": it might require SASL"
	}
	f.lastFailure.Store(&failure{kafka.NewError(kafka.ErrTransport, text, false), time.Now()})
}

// forwardLog keeps librdkafka's lines at debug level unless the user asked for
// them: what matters in them also arrives as an error, which is said plainly.
func (s *session) forwardLog(line kafka.LogEvent) {
	f, level := s.factory, slog.LevelDebug
	if f.Property("debug") != "" {
		level = slog.LevelInfo
	}
	f.noteHangUp(line)
	if s.onLog != nil {
		s.onLog(line)
		return
	}
	f.log.Log(s.ctx, level, "librdkafka", "client", line.Name, "tag", line.Tag, "text", line.Message)
}
