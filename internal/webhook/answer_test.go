package webhook

import (
	"context"
	"io"
	"net"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/kafkasidecar/kafka-sidecar/internal/config"
	"github.com/kafkasidecar/kafka-sidecar/internal/delivery"
)

func TestTableOfAnswers(t *testing.T) {
	t.Parallel()
	app := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/moved" {
			t.Error("a redirect was followed")
			return
		}
		body, _ := io.ReadAll(r.Body)
		status, _ := strconv.Atoi(string(body))
		w.Header().Set("Location", "/moved")
		w.WriteHeader(http.StatusEarlyHints)
		w.WriteHeader(status)
	})
	s := start(t, config.Webhook{URL: app.URL})
	for want, statuses := range map[delivery.Outcome][]int{
		delivery.Acked:       {200, 201, 204},
		delivery.Accepted:    {202, 207},
		delivery.Refused:     {400, 413, 415, 422, 431},
		delivery.Unavailable: {301, 302, 304, 307, 401, 403, 404, 405, 410, 429, 502, 503},
		delivery.Failed:      {408, 409, 500, 504, 999},
	} {
		for _, status := range statuses {
			equal(t, strconv.Itoa(status), s.send(batchOf(valued(strconv.Itoa(status)))).Outcome, want)
		}
	}
}

func TestSuccessThatBreaksOffWhileItIsStreamedAcknowledgesNothing(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		header, value string
		size          int
		dies          bool
		want          delivery.Outcome
	}{
		"the handler dies":            {"Transfer-Encoding", "chunked", 1, true, delivery.Failed},
		"the handler returns":         {"Transfer-Encoding", "chunked", 1, false, delivery.Acked},
		"more than is read":           {"Transfer-Encoding", "chunked", 2 * maxReplyBodyBytes, false, delivery.Acked},
		"a length that is too large":  {"Content-Length", "10", 1, false, delivery.Acked},
		"a body that ends by a close": {"Transfer-Encoding", "identity", 1, false, delivery.Acked},
	} {
		app := serve(t, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set(c.header, c.value)
			_, _ = w.Write(make([]byte, c.size))
			_ = http.NewResponseController(w).Flush()
			if c.dies {
				panic(http.ErrAbortHandler)
			}
		})
		equal(t, name, start(t, config.Webhook{URL: app.URL}).send(one()).Outcome, c.want)
	}
}

func TestSuccessThatIsStillStreamedAtTheDeadlineAcknowledgesNothing(t *testing.T) {
	t.Parallel()
	for name, framing := range map[string]string{"chunks": "Transfer-Encoding: chunked\r\n\r\nffffff\r\n", "no length": "\r\n"} {
		plainAndTLS(t, name, func(t *testing.T, s *session, accept func() wire) {
			batch := one()
			ctx, expire := context.WithCancel(t.Context())
			batch.Context = ctx
			s.batches <- batch
			w := accept()
			w.readRequest()
			// Writing more than the sockets' buffers hold waits until the status has been read.
			_ = w.beneath.Conn.(*net.TCPConn).SetWriteBuffer(4096)
			w.say("HTTP/1.1 200 OK\r\n" + framing + strings.Repeat(" ", 1e6))
			expire()
			equal(t, "outcome", next(t, s.answers).Outcome, delivery.Failed)
		})
	}
}

func TestReasonIsShortAndClean(t *testing.T) {
	t.Parallel()
	app := serve(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Retry-After", "7")
		http.Error(w, "no\r\n\x1b[2J\xff\u202e 👩\u200d💻 stock "+strings.Repeat("x", 2*maxReplyBodyBytes), http.StatusServiceUnavailable)
	})
	answer := start(t, config.Webhook{URL: app.URL}).expect(delivery.Unavailable, one())
	if !strings.HasPrefix(answer.Reason, "HTTP 503 Service Unavailable: no [2J 👩\u200d💻 stock xxx") || len(answer.Reason) > 320 {
		t.Errorf("reason %q", answer.Reason)
	}
	equal(t, "Retry-After", answer.RetryAfter, 7*time.Second)
}

func TestRetryAfter(t *testing.T) {
	t.Parallel()
	now := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	for header, want := range map[string]time.Duration{
		"": 0, "3": 3 * time.Second, "-1": 0, "soon": 0, "86400": maxRetryAfter, "99999999999999999999999": maxRetryAfter,
		"Tue, 01 Jan 2030 00:01:00 GMT": time.Minute,
		"Mon, 01 Jan 2029 00:00:00 GMT": 0,
		"Wed, 01 Jan 2031 00:00:00 GMT": maxRetryAfter,
	} {
		equal(t, header, retryAfter(header, maxRetryAfter, now), want)
	}
}

func TestBatchReply(t *testing.T) {
	t.Parallel()
	theirs := valued("1", "ce_specversion", "1.0", "ce_id", "theirs", "ce_source", "s", "ce_type", "t")
	answerTo := func(handler http.HandlerFunc) delivery.Answer {
		return start(t, config.Webhook{URL: serve(t, handler).URL, Format: config.FormatBatch}).send(batchOf(valued("1"), theirs, theirs))
	}
	says := func(body string) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, body) }
	}

	for body, want := range map[string][]delivery.Failure{
		``: nil, `OK`: nil, `null`: nil, `[]`: nil, `{"ok": true}`: nil, `{"failed": []}`: nil, `{"failed": null, "done": ["r0"]}`: nil,
		`{"ok": false, "failedCount": 1, "errors": ["no stock"], "failed": [{"id": "r0"}]}`: {{Index: 0, Reason: "listed as failed"}},
		`{"failed": [{"id": "r2", "reason": "a\nb"}, {"id": "r0"}, {"id": "r2"}]}`:          {{Index: 0, Reason: "listed as failed"}, {Index: 2, Reason: "a b"}},
		byteOrderMark + `{"failed": [{"id": "theirs", "reason": "x"}]}`:                     {{Index: 1, Reason: "x"}, {Index: 2, Reason: "x"}},
	} {
		equal(t, body, answerTo(says(body)), delivery.Answer{Outcome: delivery.Acked, Failures: want})
	}

	unreadable := map[string]http.HandlerFunc{
		"cut short": func(w http.ResponseWriter, _ *http.Request) { w.Header().Set("Content-Length", "10") },
		"compressed": func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Content-Encoding", "br")
			says("x")(w, r)
		},
		"too long": says(strings.Repeat(" ", 2*maxReplyBodyBytes)),
	}
	for _, body := range []string{
		`{"failed": [{"id": "r0"}`, `{"failed": [{"id": "r9"}]}`, `{"failed": [{}]}`, `{"failed": ["r0"]}`, `{"failed": "r0"}`,
		`{"failures": [{"id": "r0"}]}`, `[{"id": "r0"}]`, `"{\"failed\": [{\"id\": \"r0\"}]}"`, `{"failed": []} {"failed": [{"id": "r0"}]}`,
		`{"failed": [{"id": "r0"}], "failed": []}`, `{"failed": [{"id": "r0"}], "Failed": 3}`, `{"failed": [{"id": "r0"}], "retry": [{"id": "r1"}]}`,
	} {
		unreadable[body] = says(body)
	}
	for name, handler := range unreadable {
		if answer := answerTo(handler); answer.Outcome != delivery.Failed || !strings.Contains(answer.Reason, "nothing is acknowledged") {
			t.Errorf("%s: %+v", name, answer)
		}
	}
}
