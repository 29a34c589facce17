package webhook

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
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
)

// reply is the app's answer to a request.
type reply struct {
	status int
	header http.Header
	body   []byte
	// whole is false when body is only the start of what the app sent.
	whole bool
}

// conn is an HTTP/1.1 connection that its user drives directly. http.Transport
// would hand each request between three goroutines, and would not say whether a
// connection that broke had been read from.
type conn struct {
	stream net.Conn
	// socket is the connection beneath TLS, if any, and raw its descriptor.
	socket net.Conn
	raw    syscall.RawConn
	limit  io.LimitedReader
	reader *bufio.Reader
	// release detaches the connection from its client's lifetime.
	release func() bool
}

func newConn(lifetime context.Context, stream, socket net.Conn, raw syscall.RawConn) *conn {
	c := &conn{stream: stream, socket: socket, raw: raw, limit: io.LimitedReader{R: stream}}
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

// idle tells whether a kept connection is open and silent. Bytes that nobody
// asked for must not be taken for the next record's acknowledgement.
func (c *conn) idle() bool {
	var peekErr error
	err := c.raw.Control(func(fd uintptr) {
		var one [1]byte
		_, _, peekErr = syscall.Recvfrom(int(fd), one[:], syscall.MSG_PEEK)
	})
	return err == nil && errors.Is(peekErr, syscall.EAGAIN) && c.reader.Buffered() == 0
}

// exchange sends the request and reads the reply. It is done with the request's
// buffers when it returns.
func (c *conn) exchange(ctx context.Context, req *request) (r reply, reusable bool, err error) {
	stop := context.AfterFunc(ctx, c.abort)
	var writeErr error
	if len(req.head)+len(req.body) <= smallRequestBytes {
		size := len(req.head)
		req.head = append(req.head, req.body...)
		_, writeErr = c.stream.Write(req.head)
		req.head = req.head[:size]
		r, reusable, err = c.read()
	} else {
		// A server may refuse a large request without reading to its end.
		written := make(chan error, 1)
		go func() {
			_, err := (&net.Buffers{req.head, req.body}).WriteTo(c.stream)
			written <- err
		}()
		r, reusable, err = c.read()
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
	return r, stop() && reusable && writeErr == nil, err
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
	pending := 0
	_ = c.raw.Control(func(fd uintptr) {
		pending, _ = syscall.GetsockoptInt(int(fd), syscall.SOL_SOCKET, syscall.SO_ERROR)
	})
	return pending == int(syscall.EPIPE) || pending == int(syscall.ECONNRESET)
}

func (c *conn) read() (r reply, reusable bool, err error) {
	c.limit.N = maxReplyHeadBytes
	if _, err := c.reader.Peek(1); err != nil {
		return reply{}, false, fmt.Errorf("%w: %w", errCut, err)
	}
	response, err := c.readFinalResponse() //nolint:bodyclose // Closing would read the body to its end, however long.
	if err != nil {
		return reply{}, false, fmt.Errorf("the app's answer is not valid HTTP: %w", err)
	}
	r = reply{status: response.StatusCode, header: response.Header, whole: true}
	if response.Body != http.NoBody {
		c.limit.N = maxReplyBodyBytes
		r.body, err = io.ReadAll(response.Body)
		r.whole = err == nil && c.limit.N > 0
	}
	return r, r.whole && !response.Close && r.status != http.StatusSwitchingProtocols, nil
}

func (c *conn) readFinalResponse() (*http.Response, error) {
	for {
		response, err := http.ReadResponse(c.reader, nil)
		if err != nil || response.StatusCode/100 != 1 || response.StatusCode == http.StatusSwitchingProtocols {
			return response, err
		}
	}
}
