package webhook

import (
	"bytes"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"
)

// maxStrayWait is the longest that a connection is watched for a second answer.
const maxStrayWait = 250 * time.Millisecond

const statusLineStart = "HTTP/1."

// strays knows which servers send answers that no request asked for.
//
// HTTP/1.1 pairs answers with requests only by their order, so a stray answer
// that arrives after the next request has left looks like that request's. The
// one defence is to learn of the habit early and then to reuse no connection.
// So the first answer of each kind is watched before its connection is used again.
type strays struct {
	log  *slog.Logger
	wait time.Duration

	mu      sync.Mutex
	watched map[answerKind]bool
	senders []server
}

// answerKind stands for one path through an app's code.
type answerKind struct {
	server        server
	status        int
	withholdsBody bool
}

// newStrays keeps the wait small beside the ack deadline, which runs meanwhile.
func newStrays(ackDeadline time.Duration, log *slog.Logger) *strays {
	return &strays{log: log, wait: min(maxStrayWait, ackDeadline/10), watched: map[answerKind]bool{}}
}

// waitAfter says how long to watch the connection after an answer.
func (s *strays) waitAfter(kind answerKind) time.Duration {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.watched[kind] {
		return 0
	}
	return s.wait
}

func (s *strays) markWatched(kind answerKind) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.watched[kind] = true
}

// check looks at bytes that no request asked for, and tells whether they are an answer.
func (s *strays) check(from server, surplus []byte) bool {
	if !isAnswer(surplus) {
		return false
	}
	if isIdleTimeout(surplus) {
		return true
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if !slices.Contains(s.senders, from) {
		s.senders = append(s.senders, from)
		s.log.Warn("the app sent an answer that no request asked for; each request now gets a new connection", "address", from.address)
	}
	return true
}

func (s *strays) sentBy(from server) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Contains(s.senders, from)
}

func (s *strays) limitations() (lines []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, from := range s.senders {
		lines = append(lines, fmt.Sprintf("the app at %s sent an answer that no request asked for, so each request gets a new connection, "+
			"which is slower; make it answer each request once, then restart the sidecar", from.address))
	}
	return lines
}

// isAnswer tells whether the bytes hold a status line, or the start of one.
func isAnswer(data []byte) bool {
	version := []byte(statusLineStart)
	return len(data) > 0 && (bytes.Contains(data, version) || bytes.HasPrefix(version, data))
}

// beforeAnswer returns the bytes up to the first status line, or all if there is none.
// A mere "H" stays, since it may as well be the end of a body.
func beforeAnswer(data []byte) []byte {
	before, _, _ := bytes.Cut(data, []byte(statusLineStart))
	return before
}

// isIdleTimeout recognises the 408 with which some servers close an idle connection.
func isIdleTimeout(data []byte) bool {
	_, status, _ := bytes.Cut(data, []byte(" "))
	return bytes.HasPrefix(status, []byte("408"))
}
