package server

import (
	"bytes"
	"crypto/sha256"
	"crypto/subtle"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"log/slog"
	"strings"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/kafkasidecar/kafka-sidecar/internal/config"
)

// tokenMaxAge is how long a token that was taken out of the file still works.
const tokenMaxAge = time.Second

// door checks callers. Each field is nil when its setting is unset, and every
// check that is set must pass.
type door struct {
	tokens       *reloaded[[]string]
	certificates *reloaded[tls.Certificate]
	clientCAs    *reloaded[*x509.CertPool]
}

func newDoor(access config.APIAccess, log *slog.Logger) (*door, error) {
	if (access.CertFile == "") != (access.KeyFile == "") || access.ClientCAFile != "" && access.CertFile == "" {
		return nil, errors.New("TLS needs both --api-cert-file and --api-key-file")
	}
	d := &door{}
	var errs [3]error
	if access.TokenFile != "" {
		d.tokens, errs[0] = load("--api-token-file", parseTokens, log, access.TokenFile)
	}
	if access.CertFile != "" {
		d.certificates, errs[1] = load("--api-cert-file and --api-key-file", parseKeyPair, log, access.CertFile, access.KeyFile)
	}
	if access.ClientCAFile != "" {
		d.clientCAs, errs[2] = load("--api-client-ca-file", parseCAs, log, access.ClientCAFile)
	}
	return d, errors.Join(errs[:]...)
}

func (d *door) guarded() bool { return d.tokens != nil || d.clientCAs != nil }

func (d *door) admit(authorization string, connection *tls.ConnectionState) error {
	// The handshake verifies a certificate but demands none, so that health checks get in.
	if d.clientCAs != nil && (connection == nil || len(connection.PeerCertificates) == 0) {
		return status.Error(codes.Unauthenticated, "a client certificate is required")
	}
	if d.tokens == nil {
		return nil
	}
	scheme, token, _ := strings.Cut(authorization, " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return status.Error(codes.Unauthenticated, `a token is required; send the header "authorization: Bearer TOKEN"`)
	}
	// A token that is not known may have been added a moment ago.
	if token = strings.TrimSpace(token); !isAmong(token, d.tokens.get(tokenMaxAge)) && !isAmong(token, d.tokens.get(0)) {
		return status.Error(codes.Unauthenticated, "the token is not one of those in --api-token-file")
	}
	return nil
}

// isAmong compares digests, so that its time tells nothing of a token's length.
func isAmong(token string, tokens []string) bool {
	given, matches := sha256.Sum256([]byte(token)), 0
	for _, known := range tokens {
		want := sha256.Sum256([]byte(known))
		matches |= subtle.ConstantTimeCompare(given[:], want[:])
	}
	return matches == 1
}

func (d *door) tlsConfig(protocol string) *tls.Config {
	settings := &tls.Config{
		MinVersion: tls.VersionTLS12,
		NextProtos: []string{protocol},
		GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
			return new(d.certificates.get(0)), nil
		},
	}
	if d.clientCAs != nil {
		settings.ClientAuth, settings.VerifyConnection = tls.RequestClientCert, d.verifyClient
	}
	return settings
}

// verifyClient also accepts the sidecar's own certificate, which is all that
// `sidecar drain` has when it runs in the sidecar's container.
func (d *door) verifyClient(connection tls.ConnectionState) error {
	chain := connection.PeerCertificates
	if len(chain) == 0 || bytes.Equal(chain[0].Raw, d.certificates.get(0).Certificate[0]) {
		return nil
	}
	options := x509.VerifyOptions{
		Roots: d.clientCAs.get(0), Intermediates: x509.NewCertPool(), KeyUsages: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
	}
	for _, intermediate := range chain[1:] {
		options.Intermediates.AddCert(intermediate)
	}
	_, err := chain[0].Verify(options)
	return err
}

// parseTokens reads a token a line, so that an old and a new one can overlap.
func parseTokens(files [][]byte) ([]string, error) {
	var tokens []string
	for line := range strings.Lines(strings.TrimPrefix(string(files[0]), "\uFEFF")) {
		token := strings.TrimSpace(line)
		if strings.ContainsFunc(token, func(r rune) bool { return r < ' ' || r > '~' }) {
			return nil, errors.New("a token must be printable ASCII, since it travels in a header")
		}
		if token != "" {
			tokens = append(tokens, token)
		}
	}
	if len(tokens) == 0 {
		return nil, errors.New("the file holds no token")
	}
	return tokens, nil
}

func parseKeyPair(files [][]byte) (tls.Certificate, error) {
	return tls.X509KeyPair(files[0], files[1])
}

func parseCAs(files [][]byte) (*x509.CertPool, error) {
	pool := x509.NewCertPool()
	if !pool.AppendCertsFromPEM(files[0]) {
		return nil, errors.New("the file holds no PEM certificate")
	}
	return pool, nil
}
