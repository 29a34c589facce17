package bed

import (
	"io"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"
)

// Request is a request that a webhook got. Delivery is filled from the headers
// of the binary format.
type Request struct {
	Delivery
	// HTTP is the request itself. Its body has been read into Body.
	HTTP *http.Request
	Body []byte
}

// WebhookHandler answers a request. One that waits must also watch the
// request's context. To cut the connection, panic with http.ErrAbortHandler.
type WebhookHandler func(http.ResponseWriter, *Request)

// Always answers every request with the status.
func Always(status int) WebhookHandler {
	return Answer(func(*Request) int { return status })
}

// Answer answers with the status that choose returns.
func Answer(choose func(*Request) int) WebhookHandler {
	return func(w http.ResponseWriter, r *Request) { w.WriteHeader(choose(r)) }
}

// WebhookApp is an app behind a webhook. Its journal holds the requests in the
// binary format.
type WebhookApp struct {
	*Journal
	// URL has no path. Every path is served.
	URL string

	t    testing.TB
	addr string

	mu       sync.Mutex
	server   *http.Server
	handler  WebhookHandler
	requests []*Request
}

// Webhook starts an app.
func Webhook(t testing.TB, handler WebhookHandler) *WebhookApp {
	t.Helper()
	app := StoppedWebhook(t, handler)
	app.Start()
	return app
}

// StoppedWebhook makes an app whose port refuses connections until Start.
func StoppedWebhook(t testing.TB, handler WebhookHandler) *WebhookApp {
	t.Helper()
	addr := FreeAddr(t)
	app := &WebhookApp{Journal: NewJournal(t), URL: "http://" + addr, t: t, addr: addr, handler: handler}
	t.Cleanup(app.Stop)
	return app
}

// Start opens the app's port.
func (a *WebhookApp) Start() {
	a.t.Helper()
	listener, err := listenAgain("tcp", a.addr)
	Must(a.t, err)
	server := &http.Server{Handler: http.HandlerFunc(a.serve)}
	a.mu.Lock()
	a.server = server
	a.mu.Unlock()
	go func() { _ = server.Serve(listener) }() // It ends with Stop.
}

// Stop closes the port and cuts every connection. Any goroutine may call it.
func (a *WebhookApp) Stop() {
	a.mu.Lock()
	server := a.server
	a.mu.Unlock()
	if server != nil {
		server.Close()
	}
}

// Handle replaces the handler.
func (a *WebhookApp) Handle(handler WebhookHandler) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.handler = handler
}

// Requests returns the requests so far, in any format.
func (a *WebhookApp) Requests() []*Request {
	a.mu.Lock()
	defer a.mu.Unlock()
	return slices.Clip(a.requests)
}

// WaitRequests waits for at least n requests and returns all.
func (a *WebhookApp) WaitRequests(n int) []*Request {
	a.t.Helper()
	Reach(a.t, "requests", n, func() int { return len(a.Requests()) })
	return a.Requests()
}

func (a *WebhookApp) serve(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		panic(http.ErrAbortHandler)
	}
	request := &Request{Delivery: binaryDelivery(r.Header, body), HTTP: r, Body: body}
	a.mu.Lock()
	a.requests = append(a.requests, request)
	if request.Topic != "" {
		a.add(request.Delivery)
	}
	handler := a.handler
	a.mu.Unlock()
	handler(w, request)
}

// binaryDelivery gives -1 for a number that is missing or malformed.
func binaryDelivery(header http.Header, body []byte) Delivery {
	number := func(name string) int64 {
		n, err := strconv.ParseInt(header.Get(name), 10, 64)
		if err != nil {
			return -1
		}
		return n
	}
	d := Delivery{
		Topic: header.Get("Kafka-Topic"), Partition: int(number("Kafka-Partition")), Offset: number("Kafka-Offset"),
		ID: header.Get("Sidecar-Record-Id"), AckID: header.Get("Sidecar-Ack-Id"), Attempt: int(number("Sidecar-Attempt")),
		At: time.Now(),
	}
	if header.Get("Kafka-Tombstone") != "true" {
		d.Value = body
	}
	for _, encoded := range header.Values("Kafka-Key") {
		if key, err := url.PathUnescape(encoded); err == nil {
			d.Key = []byte(key)
		}
	}
	return d
}
