package webhook

import (
	"bufio"
	"context"
	"crypto/tls"
	"io"
	"net"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kafkasidecar/kafka-sidecar/internal/config"
	"github.com/kafkasidecar/kafka-sidecar/internal/delivery"
)

const okReply = "HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n"

// wire is the server's end of a connection, which the test plays by hand.
type wire struct {
	net.Conn
	t *testing.T
	// beneath is the connection without its TLS.
	beneath *heldConn
}

func (w wire) readRequest() {
	w.t.Helper()
	r, err := http.ReadRequest(bufio.NewReader(w))
	if err == nil {
		_, err = io.Copy(io.Discard, r.Body)
	}
	if err != nil {
		w.t.Fatal(err)
	}
}

func (w wire) say(s string) { _, _ = io.WriteString(w, s) }

// byHand starts a sender and returns the connections that follow its probe.
func byHand(t *testing.T) (s *session, accept func() wire) {
	t.Helper()
	return byHandWith(t, config.Webhook{}, nil)
}

// byHandWith speaks TLS unless secure is nil.
func byHandWith(t *testing.T, hook config.Webhook, secure *tls.Config) (s *session, accept func() wire) {
	t.Helper()
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	conns := make(chan net.Conn, 10)
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			conns <- conn
		}
	}()
	accept = func() wire {
		conn := next(t, conns)
		t.Cleanup(func() { _ = conn.Close() })
		beneath := &heldConn{Conn: conn}
		if secure != nil {
			return wire{tls.Server(beneath, secure), t, beneath}
		}
		return wire{beneath, t, beneath}
	}
	hook.URL = "http://" + listener.Addr().String()
	if secure != nil {
		hook.URL = "https://" + listener.Addr().String()
	}
	s = start(t, hook)
	if sent, _ := io.ReadAll(accept()); len(sent) > 0 {
		t.Fatalf("the probe sent %q", sent)
	}
	return s, accept
}

// kept returns a connection on which one request has been answered.
func kept(s *session, accept func() wire, answer string) wire {
	s.batches <- one()
	w := accept()
	w.readRequest()
	w.say(answer)
	equal(w.t, "first outcome", next(w.t, s.answers).Outcome, delivery.Acked)
	return w
}

func TestConnectionCutAfterTheRequestWasRead(t *testing.T) {
	t.Parallel()
	s, accept := byHand(t)
	w := kept(s, accept, okReply)
	s.batches <- one()
	w.readRequest()
	_ = w.Close()
	equal(t, "outcome", next(t, s.answers).Outcome, delivery.Cut)
}

func TestKeptConnectionClosedWhileIdleIsNoCut(t *testing.T) {
	t.Parallel()
	s, accept := byHand(t)
	_ = kept(s, accept, okReply).Close()
	kept(s, accept, okReply)
}

func TestKeptConnectionClosedWithTheRequestUnreadIsNoCut(t *testing.T) {
	t.Parallel()
	s, accept := byHand(t)
	w := kept(s, accept, okReply)
	s.batches <- one()
	_, _ = w.Read(make([]byte, 1))
	_ = w.Close()
	w = accept()
	w.readRequest()
	w.say(okReply)
	equal(t, "outcome", next(t, s.answers).Outcome, delivery.Acked)
}

func TestRefusalOfALargeRequestThatIsNotRead(t *testing.T) {
	t.Parallel()
	s, accept := byHand(t)
	s.batches <- batchOf(valued(strings.Repeat("x", 32<<20)))
	w := accept()
	_, _ = w.Read(make([]byte, 1))
	w.say("HTTP/1.1 413 Too Large\r\nContent-Length: 0\r\n\r\n")
	equal(t, "outcome", next(t, s.answers).Outcome, delivery.Refused)
}

func TestAppThatAnswersBeforeItReadsGetsTheWholeRequest(t *testing.T) {
	t.Parallel()
	s, accept := byHand(t)
	s.batches <- batchOf(valued(strings.Repeat("x", 32<<20)))
	w := accept()
	r, err := http.ReadRequest(bufio.NewReader(w))
	if err != nil {
		t.Fatal(err)
	}
	w.say(okReply)
	size, _ := io.Copy(io.Discard, r.Body)
	equal(t, "size", size, 32<<20)
	equal(t, "outcome", next(t, s.answers).Outcome, delivery.Acked)
}

func TestSuccessDoesNotCountWhenTheDeadlineCutsItsRequestShort(t *testing.T) {
	t.Parallel()
	s, accept := byHand(t)
	batch := batchOf(valued(strings.Repeat("x", 32<<20)))
	ctx, expire := context.WithCancel(t.Context())
	batch.Context = ctx
	s.batches <- batch
	w := accept()
	// Writing more than the sockets' buffers hold waits until the status has been read.
	_ = w.beneath.Conn.(*net.TCPConn).SetWriteBuffer(4096)
	_, _ = w.Read(make([]byte, 1))
	w.say("HTTP/1.1 200 OK\r\nContent-Length: 1000000\r\n\r\n" + strings.Repeat(" ", 1e6))
	expire()
	equal(t, "answer", next(t, s.answers), delivery.Answer{Outcome: delivery.Failed, Reason: "no answer before the deadline"})
}

func TestLargeRequestsShareAConnection(t *testing.T) {
	t.Parallel()
	s, accept := byHand(t)
	w := kept(s, accept, okReply)
	for range 3 {
		s.batches <- batchOf(valued(strings.Repeat("x", 1<<20)))
		w.readRequest()
		w.say(okReply)
		equal(t, "outcome", next(t, s.answers).Outcome, delivery.Acked)
	}
}

func TestDeadlineDropsTheRequest(t *testing.T) {
	t.Parallel()
	s, accept := byHand(t)
	batch := one()
	ctx, expire := context.WithCancel(t.Context())
	batch.Context = ctx
	s.batches <- batch
	accept().readRequest()
	expire()
	equal(t, "answer", next(t, s.answers), delivery.Answer{Outcome: delivery.Failed, Reason: "no answer before the deadline"})
}

func TestSendersGrowToTheLimitAndStopWithRequestsOpen(t *testing.T) {
	t.Parallel()
	s, accept := byHand(t)
	for range 5 {
		s.batches <- one()
	}
	var w wire
	for range 4 {
		w = accept()
		w.readRequest()
	}
	equal(t, "waiting batches", len(s.batches), 1)
	w.say(okReply)
	w.readRequest()
	s.stop()
}

func TestReachabilityFollowsTheApp(t *testing.T) {
	t.Parallel()
	socket := filepath.Join(t.TempDir(), "s")
	s := start(t, config.Webhook{URL: "http://app/hook", Socket: socket})
	for range 2 {
		s.expect(delivery.Unreachable, one())
		listener, err := new(net.ListenConfig).Listen(t.Context(), "unix", socket)
		if err != nil {
			t.Fatal(err)
		}
		handler, requests := recorder()
		app := &http.Server{Handler: handler, ReadHeaderTimeout: testTimeout}
		go func() { _ = app.Serve(listener) }()
		equal(t, "reachable", next(t, s.reachable), true)
		s.expect(delivery.Acked, one())
		equal(t, "host", next(t, requests).Host, "app")

		_ = app.Close()
		s.expect(delivery.Unreachable, one())
		equal(t, "reachable", next(t, s.reachable), false)
	}
}

func TestAppIsMissedWhileNoRecordsFlow(t *testing.T) {
	t.Parallel()
	handler, _ := recorder()
	app := serve(t, handler)
	s := start(t, config.Webhook{URL: app.URL})
	s.expect(delivery.Acked, one())
	app.Close()
	equal(t, "reachable", []bool{next(t, s.reachable), next(t, s.reachable)}, []bool{true, false})
}

func TestTopicsHaveTheirOwnEndpoints(t *testing.T) {
	t.Parallel()
	handler, requests := recorder()
	app, other := serve(t, handler), serve(t, handler)
	s := start(t, config.Webhook{
		URL:    app.URL + "/in/{topic}?q=a b",
		Topics: map[string]config.WebhookTopic{"refunds": {URL: strings.Replace(other.URL, "//", "//me:pw@", 1), ContentType: "text/csv"}},
	})
	options := s.sender.Options()
	equal(t, "options", []any{options.MaxBatch, options.Notices, options.Route("orders", 0)},
		[]any{1, false, app.URL + "/in/orders?q=a b"})

	refund := one()
	refund.Partition.Topic = "refunds"
	s.expect(delivery.Acked, refund)
	got := next(t, requests)
	equal(t, "refund", []string{"http://" + got.Host, got.Header.Get("Content-Type"), got.Header.Get("Authorization")},
		[]string{other.URL, "text/csv", "Basic bWU6cHc="})

	other.Close()
	s.expect(delivery.Acked, one())
	equal(t, "target", next(t, requests).RequestURI, "/in/orders?q=a%20b")
	s.expect(delivery.Unreachable, refund)
	equal(t, "reachable", next(t, s.reachable), true)
	equal(t, "further changes", len(s.reachable), 0)
}

func BenchmarkPost(b *testing.B) {
	app := serve(b, func(_ http.ResponseWriter, r *http.Request) { _, _ = io.Copy(io.Discard, r.Body) })
	s := start(b, config.Webhook{URL: app.URL})
	batch := batchOf(valued(`{"text":"`+strings.Repeat("x", 1013)+`"}`, "source", "bench"))
	b.ReportAllocs()
	for b.Loop() {
		s.batches <- batch
		if answer := <-s.answers; answer.Outcome != delivery.Acked {
			b.Fatal(answer)
		}
	}
}

// Flask's own server, for one, closes 10 ms after its answer.
func TestClosing204IsNotAwaitedWhereNoBodyCounts(t *testing.T) {
	t.Parallel()
	s, accept := byHand(t)
	s.sender.strays.wait = 2 * testTimeout
	kept(s, accept, "HTTP/1.1 204 No Content\r\nConnection: close\r\n\r\n")
}
