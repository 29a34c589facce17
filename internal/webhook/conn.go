package webhook

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"syscall"
	"time"
)

const (
	maxReplyHeadBytes = 1 << 20
	maxReplyBodyBytes = 4 << 20
	// A request up to this size fits the socket's buffer, so it can be written
	// in one piece before the reply is awaited.
	smallRequestBytes = 16 << 10
)

var (
	errNotSent = errors.New("cannot connect to the app")
	errCut     = errors.New("the connection broke before the app answered")
	// errUnread comes with errCut when the app closed without reading the request.
	errUnread = errors.New("the request was not read")
	// errUnpaired is an answer on a kept connection that may belong to an earlier request.
	errUnpaired = errors.New("the answer may not be this request's")
)

// reply is the app's answer to a request.
type reply struct {
	status int
	header http.Header
	body   []byte
	// whole is false when body is only the start of what the app sent.
	whole bool
	// unframed says that the body had no length and no chunks. It ended with the
	// connection, so one that was cut looks whole.
	unframed bool
	// unfinished says that the app had given no length and was still sending the
	// body when it died, or when we hung up.
	unfinished bool
	// overlong says that the body went on past its end. It holds only as much of
	// the rest as had been read.
	overlong bool
	// closing says that the app ends the connection after this answer.
	closing bool
	// early says that the request could not be written to its end.
	early bool
}

// withholdsBody tells whether a body may follow that the status does not allow:
// one that is announced, or that would end with the connection. Some servers send it.
func (r reply) withholdsBody() bool {
	length := r.header.Get("Content-Length")
	return r.status == http.StatusNoContent && length != "0" && (length != "" || r.closing)
}

// conn is an HTTP/1.1 connection that its user drives directly.
//
// It is our own for safety, not for speed: on a kept connection, net/http and
// fasthttp both take an app's stray second answer for the next request's, which
// acknowledges a record that the app may have failed. fasthttp is as fast as this,
// but with a connection for each request, which is safe, it takes three times the
// CPU. bench/httpclient shows both; the figures are in docs/performance.md.
type conn struct {
	stream net.Conn
	socket *socket
	limit  io.LimitedReader
	reader *bufio.Reader
	// used says that the connection has carried a request.
	used bool
	// release detaches the connection from its client's lifetime.
	release func() bool
}

func newConn(lifetime context.Context, stream net.Conn, socket *socket) *conn {
	c := &conn{stream: stream, socket: socket, limit: io.LimitedReader{R: stream}}
	c.reader = bufio.NewReader(&c.limit)
	c.release = context.AfterFunc(lifetime, c.abort)
	return c
}

// abort wakes whoever waits on the connection.
func (c *conn) abort() { _ = c.socket.Close() }

func (c *conn) close() {
	c.release()
	_ = c.stream.Close()
}

// surplus returns what the app has sent beyond its answers, waiting up to wait
// for the first byte. It reads through TLS, which has buffers of its own. Only a
// connection that is silent, and so also open, may carry a request.
func (c *conn) surplus(wait time.Duration) (data []byte, silent bool) {
	c.limit.N = maxReplyHeadBytes
	var err error
	c.socket.within(wait, func() { _, err = c.reader.Peek(1) })
	data, _ = c.reader.Peek(c.reader.Buffered())
	return data, errors.Is(err, os.ErrDeadlineExceeded) && !c.socket.midRecord()
}

// exchange sends the request and reads the reply. It is done with the request's
// buffers when it returns.
func (c *conn) exchange(req *request) (r reply, err error) {
	c.used = true
	var writeErr error
	if len(req.head)+len(req.body) <= smallRequestBytes {
		size := len(req.head)
		req.head = append(req.head, req.body...)
		_, writeErr = c.stream.Write(req.head)
		req.head = req.head[:size]
		r, err = c.read()
	} else {
		// A server may refuse a large request without reading to its end.
		written := make(chan error, 1)
		go func() {
			_, err := (&net.Buffers{req.head, req.body}).WriteTo(c.stream)
			written <- err
		}()
		r, err = c.read()
		if r.status/100 == 2 {
			// An app that answers first and reads then must still get all of it.
			writeErr = <-written
		} else {
			writeErr = c.awaitWrite(written)
		}
	}
	if errors.Is(err, errCut) && c.wasReset(err, writeErr) {
		err = fmt.Errorf("%w (%w)", err, errUnread)
	}
	r.early = writeErr != nil
	return r, err
}

// awaitWrite cuts short a write that the server no longer reads.
func (c *conn) awaitWrite(written <-chan error) error {
	_ = c.socket.SetWriteDeadline(time.Unix(1, 0))
	if err := <-written; err != nil {
		c.abort()
		return err
	}
	return c.socket.SetWriteDeadline(time.Time{})
}

// wasReset tells whether the peer's kernel refused our bytes, which it does when
// the socket is closed with them unread. A close after reading them is an EOF.
func (c *conn) wasReset(readErr, writeErr error) bool {
	if errors.Is(readErr, syscall.ECONNRESET) || errors.Is(writeErr, syscall.EPIPE) || errors.Is(writeErr, syscall.ECONNRESET) {
		return true
	}
	pending := c.socket.pendingError()
	return pending == syscall.EPIPE || pending == syscall.ECONNRESET
}

func (c *conn) read() (reply, error) {
	c.limit.N = maxReplyHeadBytes
	response, err := c.readFinalResponse() //nolint:bodyclose // Closing would read the body to its end, however long.
	if err != nil {
		return reply{}, err
	}
	r := reply{
		status: response.StatusCode, header: response.Header, whole: true,
		closing: response.Close || response.StatusCode == http.StatusSwitchingProtocols,
	}
	if response.Body != http.NoBody {
		c.limit.N = maxReplyBodyBytes
		r.body, err = io.ReadAll(response.Body)
		r.whole = err == nil && c.limit.N > 0
		r.unframed = response.ContentLength < 0 && len(response.TransferEncoding) == 0
		// An app that leaves its request unread ends an unframed body with a reset.
		brokeOff := err != nil && c.limit.N > 0 && (!r.unframed || errors.Is(err, net.ErrClosed))
		r.unfinished = brokeOff && response.ContentLength < 0
	}
	return r, nil
}

// readFinalResponse passes over interim responses, such as 100 Continue.
func (c *conn) readFinalResponse() (*http.Response, error) {
	for {
		if _, err := c.reader.Peek(1); err != nil {
			return nil, fmt.Errorf("%w: %w", errCut, err)
		}
		response, err := http.ReadResponse(c.reader, nil)
		if err != nil {
			return nil, fmt.Errorf("the app's answer is not valid HTTP: %w", err)
		}
		if response.StatusCode/100 != 1 || response.StatusCode == http.StatusSwitchingProtocols {
			return response, nil
		}
	}
}
