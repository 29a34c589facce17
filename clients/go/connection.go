package sidecar

import (
	"bytes"
	"context"
	"fmt"
	"net"
	"os"
	"strconv"
	"strings"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/mem"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
)

const (
	// A fixed window spares the pings by which gRPC would otherwise size it. The sidecar
	// limits what is in flight, so a large one costs no memory.
	windowBytes = 16 << 20
	// socketBufferBytes lets one system call carry much of a batch.
	socketBufferBytes = 256 << 10

	minReconnectDelay = 50 * time.Millisecond
	maxReconnectDelay = time.Second
)

// dial returns a client that connects at its first call.
func (s *settings) dial() (*grpc.ClientConn, error) {
	network, address, err := parseAddress(s.address)
	if err != nil {
		return nil, err
	}
	authority := address
	if network == "unix" {
		authority = "localhost"
	}
	retry := backoff.DefaultConfig
	retry.BaseDelay, retry.MaxDelay = minReconnectDelay, maxReconnectDelay
	return grpc.NewClient("passthrough:///"+authority, append([]grpc.DialOption{
		grpc.WithTransportCredentials(insecure.NewCredentials()),
		// A dialer of our own also keeps HTTPS_PROXY out of it.
		grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, network, address)
		}),
		grpc.WithConnectParams(grpc.ConnectParams{Backoff: retry, MinConnectTimeout: 10 * time.Second}),
		grpc.WithKeepaliveParams(keepalive.ClientParameters{Time: 30 * time.Second, Timeout: 30 * time.Second}),
		grpc.WithStaticStreamWindowSize(windowBytes),
		grpc.WithStaticConnWindowSize(windowBytes),
		grpc.WithReadBufferSize(socketBufferBytes),
		grpc.WithWriteBufferSize(socketBufferBytes),
		grpc.WithDefaultCallOptions(grpc.ForceCodecV2(bytesCodec{})),
	}, s.dialOptions...)...)
}

func parseAddress(given string) (network, address string, err error) {
	if path, ok := strings.CutPrefix(given, "unix:"); ok && path != "" {
		return "unix", path, nil
	}
	_, port, err := net.SplitHostPort(given)
	if err == nil {
		_, err = strconv.ParseUint(port, 10, 16)
	}
	if err != nil {
		return "", "", fmt.Errorf("the address %q is not HOST:PORT or unix:PATH; set WithAddress or KAFKA_SIDECAR_ADDRESS to the sidecar's --grpc-listen", given)
	}
	return "tcp", given, nil
}

// authorize returns a context for a call, with the token if there is one. A file that has had a
// token and now has none is probably being rewritten, so its error is one to try again after.
func (s *settings) authorize(ctx context.Context) (context.Context, error) {
	if s.tokenFile == "" {
		return ctx, nil
	}
	token, err := readToken(s.tokenFile)
	if err != nil {
		if s.hadToken.Load() {
			err = status.Error(codes.Unavailable, err.Error())
		}
		return nil, err
	}
	s.hadToken.Store(true)
	return metadata.AppendToOutgoingContext(ctx, "authorization", "Bearer "+token), nil
}

func readToken(path string) (string, error) {
	content, err := os.ReadFile(path)
	if err != nil {
		return "", fmt.Errorf("reading the token file: %w", err)
	}
	token, _, _ := strings.Cut(strings.TrimSpace(strings.TrimPrefix(string(content), "\uFEFF")), "\n")
	token = strings.TrimSpace(token)
	switch {
	case token == "":
		return "", fmt.Errorf("the token file %s holds no token", path)
	case strings.ContainsFunc(token, func(r rune) bool { return r < ' ' || r > '~' }):
		return "", fmt.Errorf("the token in %s is not printable ASCII; save the file as UTF-8, with one token a line", path)
	}
	return token, nil
}

// bytesCodec sends a []byte and receives into a *[]byte. Package wire does the rest.
type bytesCodec struct{}

func (bytesCodec) Name() string { return "proto" }

func (bytesCodec) Marshal(v any) (mem.BufferSlice, error) {
	return mem.BufferSlice{mem.SliceBuffer(v.([]byte))}, nil
}

// Unmarshal copies what gRPC will reuse. Unlike Materialize, Join zeroes nothing first. Keeping
// gRPC's buffers would spare the copy, but having it allocate new ones costs more.
func (bytesCodec) Unmarshal(data mem.BufferSlice, v any) error {
	parts := make([][]byte, len(data))
	for i, buffer := range data {
		parts[i] = buffer.ReadOnlyData()
	}
	*v.(*[]byte) = bytes.Join(parts, nil)
	return nil
}
