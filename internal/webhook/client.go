package webhook

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"
)

const dialTimeout = 5 * time.Second

// client keeps connections alive between requests. It follows no redirect and
// uses no proxy. All its connections close when its lifetime ends.
type client struct {
	lifetime context.Context
	files    *files
	strays   *strays
	// dialled hears how each dial went.
	dialled func(server, error)
	// busy counts the connections that carry a request.
	busy atomic.Int64
	// needsBodies says that a success's body may hold a failure list or a reply.
	needsBodies bool

	mu   sync.Mutex
	idle map[server][]*conn
}

func newClient(lifetime context.Context, files *files, strays *strays, dialled func(server, error)) *client {
	return &client{lifetime: lifetime, files: files, strays: strays, dialled: dialled, idle: map[server][]*conn{}}
}

// post fails with errNotSent when the app saw nothing of the request, and with
// errCut when it may have.
func (c *client) post(ctx context.Context, to server, req *request) (reply, error) {
	if err := ctx.Err(); err != nil {
		return reply{}, err
	}
	if kept := c.take(to); kept != nil {
		r, err := c.exchange(ctx, to, kept, req)
		// The app may close a kept connection just as the request sets out. On a
		// new connection the first answer can belong to no other request.
		again := errors.Is(err, errUnread) || errors.Is(err, errUnpaired)
		if !again || ctx.Err() != nil {
			return r, err
		}
	}
	fresh, err := c.dial(ctx, to)
	if err != nil {
		return reply{}, fmt.Errorf("%w: %w", errNotSent, err)
	}
	if surplus, _ := fresh.surplus(0); len(surplus) > 0 {
		fresh.close()
		return reply{}, fmt.Errorf("%w: it spoke before it was sent a request: %s", errNotSent, surplus)
	}
	return c.exchange(ctx, to, fresh, req)
}

func (c *client) exchange(ctx context.Context, to server, conn *conn, req *request) (reply, error) {
	c.busy.Add(1)
	defer c.busy.Add(-1)
	stop := context.AfterFunc(ctx, conn.abort)
	kept := conn.used
	r, err := conn.exchange(req)
	var reusable, followed bool
	if err == nil && r.whole {
		reusable, followed = c.readSurplus(to, conn, &r)
	}
	if stop() && reusable {
		c.keep(to, conn)
	} else {
		conn.close()
	}
	if err == nil && kept && (followed || mayPrecedeRequest(r) || c.strays.sentBy(to)) {
		return reply{}, errUnpaired
	}
	if r.early && r.status/100 == 2 && ctx.Err() != nil {
		// The app answered before it read, and we have dropped the rest of the request.
		return reply{}, ctx.Err()
	}
	return r, err
}

// readSurplus looks past the end of an answer. It reports whether another answer
// follows. The bytes before that are the rest of a body whose length was given wrong.
func (c *client) readSurplus(to server, conn *conn, r *reply) (reusable, followed bool) {
	reusable = !r.closing && !r.early
	kind := answerKind{to, r.status, r.withholdsBody()}
	var wait time.Duration
	if kind.withholdsBody && c.needsBodies || reusable && !c.strays.sentBy(to) {
		wait = c.strays.waitAfter(kind)
	}
	surplus, silent := conn.surplus(wait)
	followed = c.strays.check(to, surplus)
	rest := beforeAnswer(surplus)
	r.body, r.overlong = append(r.body, rest...), len(rest) > 0
	if wait > 0 && silent {
		c.strays.markWatched(kind)
	}
	return reusable && silent && !c.strays.sentBy(to), followed
}

// mayPrecedeRequest tells whether the app may have sent the answer before it saw
// the request: a success for a request that it did not take whole, or the 408
// that closes an idle connection.
func mayPrecedeRequest(r reply) bool {
	return r.early && r.status/100 == 2 || r.closing && r.status == http.StatusRequestTimeout
}

// connected tells whether a connection to any of the servers is open.
func (c *client) connected(servers []server) bool {
	if c.busy.Load() > 0 {
		return true
	}
	for _, to := range servers {
		if conn := c.take(to); conn != nil {
			c.keep(to, conn)
			return true
		}
	}
	return false
}

func (c *client) keep(to server, conn *conn) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.idle[to] = append(c.idle[to], conn)
}

// take returns the most recently used connection that is still good, or nil.
func (c *client) take(to server) *conn {
	for {
		conn := c.pop(to)
		if conn == nil {
			return nil
		}
		surplus, silent := conn.surplus(0)
		c.strays.check(to, surplus)
		if silent && !c.strays.sentBy(to) {
			return conn
		}
		conn.close()
	}
}

func (c *client) pop(to server) *conn {
	c.mu.Lock()
	defer c.mu.Unlock()
	idle := c.idle[to]
	if len(idle) == 0 {
		return nil
	}
	c.idle[to] = idle[:len(idle)-1]
	return idle[len(idle)-1]
}

func (c *client) dial(ctx context.Context, to server) (*conn, error) {
	dialCtx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	defer context.AfterFunc(c.lifetime, cancel)()

	conn, err := c.connect(dialCtx, to)
	if ctx.Err() == nil && c.lifetime.Err() == nil {
		c.dialled(to, err)
	}
	return conn, err
}

func (c *client) connect(ctx context.Context, to server) (*conn, error) {
	dialled, err := new(net.Dialer).DialContext(ctx, to.network, to.address)
	if err != nil {
		return nil, err
	}
	socket, err := newSocket(dialled, to.tlsName != "")
	var stream net.Conn = socket
	if err == nil && to.tlsName != "" {
		secured := tls.Client(socket, &tls.Config{
			ServerName: to.tlsName,
			RootCAs:    c.files.current().roots,
			MinVersion: tls.VersionTLS12,
			NextProtos: []string{"http/1.1"},
		})
		stream, err = secured, secured.HandshakeContext(ctx)
	}
	if err != nil {
		_ = socket.Close()
		return nil, err
	}
	return newConn(c.lifetime, stream, socket), nil
}
