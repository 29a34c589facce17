package server

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"io"
	"log/slog"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/grpc"

	pb "github.com/kafkasidecar/kafka-sidecar/api/gen/kafkasidecar/v1"
	"github.com/kafkasidecar/kafka-sidecar/internal/config"
)

var quiet = slog.New(slog.DiscardHandler)

// services counts the calls that got past the server.
type services struct {
	pb.UnimplementedConsumerServiceServer
	pb.UnimplementedAdminServiceServer
	calls, streams atomic.Int32
}

func (s *services) Ack(_ context.Context, req *pb.AckRequest) (*pb.AckResponse, error) {
	s.calls.Add(1)
	return &pb.AckResponse{NotAccepted: []*pb.NotAccepted{{AckId: strings.Join(req.GetAckIds(), "+")}}}, nil
}

func (s *services) Receive(req *pb.ReceiveRequest, out grpc.ServerStreamingServer[pb.ReceiveResponse]) error {
	s.calls.Add(1)
	s.streams.Add(1)
	defer s.streams.Add(-1)
	err := out.Send(&pb.ReceiveResponse{Message: &pb.ReceiveResponse_Heartbeat{Heartbeat: &pb.Heartbeat{MaxBatch: req.GetMaxBatch()}}})
	<-out.Context().Done()
	return err
}

func (*services) Status(context.Context, *pb.StatusRequest) (*pb.StatusResponse, error) {
	return &pb.StatusResponse{Subscriptions: []*pb.SubscriptionStatus{{
		Problems: []string{"a\xff"}, Partitions: []*pb.PartitionStatus{{Blocked: &pb.BlockedRecord{LastError: "b\xff"}}},
	}}}, nil
}

func loopback() *config.Config {
	return &config.Config{GRPCListen: "127.0.0.1:0", HTTPListen: "127.0.0.1:0", HealthListen: "127.0.0.1:0"}
}

type fixture struct {
	*Server
	*services
	t   *testing.T
	tls *tls.Config
}

func listen(cfg *config.Config, s *services) (*Server, error) {
	ok := http.HandlerFunc(func(http.ResponseWriter, *http.Request) {})
	return Listen(cfg, Handlers{Consumer: s, Admin: s, Probes: ok, Metrics: ok}, quiet)
}

func start(t *testing.T, cfg *config.Config) *fixture {
	t.Helper()
	f := &fixture{services: &services{}, t: t}
	var err error
	f.Server, err = listen(cfg, f.services)
	must(t, err)
	t.Cleanup(f.Stop)
	return f
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (f *fixture) dial(access config.APIAccess) *grpc.ClientConn {
	f.t.Helper()
	conn, err := Dial(&config.Config{GRPCListen: f.Addresses().GRPC, API: access}, quiet)
	must(f.t, err)
	f.t.Cleanup(func() { _ = conn.Close() })
	return conn
}

// send takes a request such as "GET /path", and headers as "Name: value".
func (f *fixture) send(address, request, body string, headers ...string) (*http.Response, error) {
	method, path, _ := strings.Cut(request, " ")
	scheme := "http"
	if f.tls != nil {
		scheme = "https"
	}
	req, err := http.NewRequestWithContext(bounded(f.t), method, scheme+"://localhost:1"+path, strings.NewReader(body))
	must(f.t, err)
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		req.Header.Set(name, value)
	}
	if host := req.Header.Get("Host"); host != "" {
		req.Host = host
	}
	return (&http.Transport{
		DisableKeepAlives: true, TLSClientConfig: f.tls,
		DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) { return dialListener(ctx, address) },
	}).RoundTrip(req)
}

// call returns status 0 when there is no answer.
func (f *fixture) call(request, body string, headers ...string) (int, string) {
	f.t.Helper()
	reply, err := f.send(f.Addresses().HTTP, request, body, headers...)
	if err != nil {
		return 0, err.Error()
	}
	defer reply.Body.Close()
	text, err := io.ReadAll(reply.Body)
	must(f.t, err)
	return reply.StatusCode, string(text)
}

// bounded ends a call that wrongly opened a stream.
func bounded(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	t.Cleanup(cancel)
	return ctx
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for limit := time.Now().Add(time.Minute); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(limit) {
			t.Fatal("never happened: " + what)
		}
	}
}

func writeFile(t *testing.T, path, content string) string {
	t.Helper()
	if path == "" {
		path = filepath.Join(t.TempDir(), "file")
	}
	must(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

type identity struct {
	tls.Certificate
	certPEM, keyPEM string
}

// newIdentity makes a certificate for localhost. Without an issuer it is its own.
func newIdentity(t *testing.T, issuer *identity, usage ...x509.ExtKeyUsage) *identity {
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	must(t, err)
	template := &x509.Certificate{
		DNSNames: []string{"localhost"}, NotAfter: time.Now().Add(time.Hour), ExtKeyUsage: usage,
		IsCA: issuer == nil, BasicConstraintsValid: true,
	}
	template.Subject.CommonName = rand.Text()
	parent, signer := template, any(key)
	if issuer != nil {
		parent, signer = issuer.Leaf, issuer.PrivateKey
	}
	cert, err := x509.CreateCertificate(rand.Reader, template, parent, key.Public(), signer)
	must(t, err)
	keyDER, err := x509.MarshalPKCS8PrivateKey(key)
	must(t, err)
	certPEM, keyPEM := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert}), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER})
	pair, err := tls.X509KeyPair(certPEM, keyPEM)
	must(t, err)
	return &identity{pair, string(certPEM), string(keyPEM)}
}
