package main

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net"
	"time"

	"golang.org/x/sync/errgroup"
)

// roundTrip is how far away the distant broker is.
const roundTrip = 50 * time.Millisecond

// startDelay forwards connections to target until it is closed, and makes each round trip longer by delay.
//
// The whole delay falls on the requests, which are small. The kernel splices the
// responses through, so the proxy takes next to no CPU from the contenders.
func startDelay(ctx context.Context, addr, target string, delay time.Duration) (io.Closer, error) {
	listener, err := net.Listen("tcp", addr)
	if err != nil {
		return nil, fmt.Errorf("starting the proxy of the distant broker: %w", err)
	}
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go forward(ctx, client, target, delay)
		}
	}()
	return listener, nil
}

// forward ends when either side does. A client notices that, so no error is passed on.
func forward(ctx context.Context, client net.Conn, target string, delay time.Duration) {
	defer client.Close()
	server, err := net.Dial("tcp", target)
	if err != nil {
		return
	}
	defer server.Close()
	all, ctx := errgroup.WithContext(ctx)
	held := make(chan heldBytes, 1024)
	all.Go(func() error { return hold(ctx, client, held, delay) })
	all.Go(func() error { return passOn(ctx, held, server) })
	all.Go(func() error {
		_, _ = io.Copy(client, server)
		return io.EOF
	})
	<-ctx.Done()
}

type heldBytes struct {
	data []byte
	due  time.Time
}

func hold(ctx context.Context, from io.Reader, held chan<- heldBytes, delay time.Duration) error {
	buffer := make([]byte, 32*kib)
	for {
		n, err := from.Read(buffer)
		if err != nil {
			return err
		}
		select {
		case held <- heldBytes{bytes.Clone(buffer[:n]), time.Now().Add(delay)}:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func passOn(ctx context.Context, held <-chan heldBytes, to io.Writer) error {
	for {
		select {
		case next := <-held:
			time.Sleep(time.Until(next.due))
			if _, err := to.Write(next.data); err != nil {
				return err
			}
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
