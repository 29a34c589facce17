package webhook

import (
	"bytes"
	"context"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/kafkasidecar/kafka-sidecar/internal/config"
	"github.com/kafkasidecar/kafka-sidecar/internal/delivery"
	"github.com/kafkasidecar/kafka-sidecar/internal/record"
)

const testTimeout = time.Minute

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// session stands in for the dispatcher.
type session struct {
	t         testing.TB
	sender    *Sender
	batches   chan *delivery.Batch
	answers   chan delivery.Answer
	notices   chan *delivery.Notice
	confirmed chan string
	reachable chan bool
	stop      func()
}

func (s *session) Confirm(ackID string)                        { s.confirmed <- ackID }
func (s *session) Answer(_ *delivery.Batch, a delivery.Answer) { s.answers <- a }
func (s *session) SetReachable(reachable bool)                 { s.reachable <- reachable }

func (s *session) NextBatch(ctx context.Context) (*delivery.Batch, error) {
	select {
	case batch := <-s.batches:
		return batch, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (s *session) NextNotice(ctx context.Context) (*delivery.Notice, error) {
	select {
	case n := <-s.notices:
		return n, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (s *session) send(batch *delivery.Batch) delivery.Answer {
	s.t.Helper()
	s.batches <- batch
	return next(s.t, s.answers)
}

func (s *session) expect(want delivery.Outcome, batch *delivery.Batch) delivery.Answer {
	s.t.Helper()
	answer := s.send(batch)
	if answer.Outcome != want {
		s.t.Fatalf("answer %+v, want outcome %d", answer, want)
	}
	return answer
}

func subscription(hook config.Webhook) config.Subscription {
	hook.AckStatuses = []int{200, 201, 204}
	hook.RejectStatuses = []int{400, 413, 415, 422, 431}
	hook.UnavailableStatuses = []int{301, 302, 304, 307, 401, 403, 404, 405, 410, 429, 502, 503}
	return config.Subscription{Name: "default", Topics: []string{"orders"}, MaxInFlight: 4, AckDeadline: testTimeout, Webhook: &hook}
}

func start(t testing.TB, hook config.Webhook) *session {
	t.Helper()
	sender, err := New(subscription(hook), slog.New(slog.DiscardHandler))
	if err != nil {
		t.Fatal(err)
	}
	return run(t, sender)
}

func run(t testing.TB, sender *Sender) *session {
	t.Helper()
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan struct{})
	s := &session{
		t: t, sender: sender, batches: make(chan *delivery.Batch, 100),
		answers: make(chan delivery.Answer, 100), notices: make(chan *delivery.Notice),
		confirmed: make(chan string, 100), reachable: make(chan bool, 100),
		stop: func() { cancel(); next(t, done) },
	}
	go func() { sender.Run(ctx, s); close(done) }()
	t.Cleanup(s.stop)
	return s
}

func next[T any](t testing.TB, c <-chan T) T {
	t.Helper()
	timer := time.NewTimer(testTimeout)
	defer timer.Stop()
	select {
	case v := <-c:
		return v
	case <-timer.C:
		t.Fatal("waited in vain")
		panic("unreachable")
	}
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(testTimeout); !holds(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("waited in vain until %s", what)
		}
	}
}

// batchOf gives the records the offsets 0, 1, ..., the ids r0, r1, ... and the ack ids a0, a1, ...
func batchOf(records ...record.Record) *delivery.Batch {
	batch := &delivery.Batch{Partition: record.Partition{Topic: "orders", Number: 3}, AckID: "whole", Context: context.Background()}
	for i, r := range records {
		r.Offset, r.Timestamp = int64(i), 1_700_000_000_123
		batch.Items = append(batch.Items, delivery.Item{Record: &r, ID: "r" + strconv.Itoa(i), AckID: "a" + strconv.Itoa(i), Attempt: 2})
	}
	return batch
}

func valued(value string, headers ...string) record.Record {
	r := record.Record{Value: []byte(value)}
	for i := 0; i < len(headers); i += 2 {
		r.Headers = append(r.Headers, record.Header{Key: headers[i], Value: []byte(headers[i+1])})
	}
	return r
}

func one() *delivery.Batch { return batchOf(valued("{}")) }

func serve(t testing.TB, handler http.HandlerFunc) *httptest.Server {
	t.Helper()
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server
}

// seen is a request as the app got it.
type seen struct {
	*http.Request
	body []byte
}

// withBody copies a request whose body has been read.
func withBody(r *http.Request, body []byte) seen {
	clone := r.Clone(context.WithoutCancel(r.Context()))
	clone.Body = io.NopCloser(bytes.NewReader(body))
	return seen{clone, body}
}

// recorder answers 200 and passes each request on.
func recorder() (http.HandlerFunc, <-chan seen) {
	requests := make(chan seen, 1000)
	return func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		requests <- withBody(r, body)
	}, requests
}

// posted returns the request that the batch becomes.
func posted(t *testing.T, hook config.Webhook, batch *delivery.Batch) seen {
	t.Helper()
	handler, requests := recorder()
	hook.URL = serve(t, handler).URL
	start(t, hook).expect(delivery.Acked, batch)
	return next(t, requests)
}

func writeFile(t *testing.T, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	replaceFile(t, path, content)
	return path
}

func replaceFile(t *testing.T, path, content string) {
	t.Helper()
	if err := os.WriteFile(path+".new", []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	if err := os.Rename(path+".new", path); err != nil {
		t.Fatal(err)
	}
}
