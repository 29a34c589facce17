// Package certs makes certificates for tests.
package certs

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"testing"
	"time"

	"software.sslmate.com/src/go-pkcs12"
)

// A Pair is a certificate for 127.0.0.1 with its key.
type Pair struct {
	CertPEM, KeyPEM string

	t    testing.TB
	cert *x509.Certificate
	key  *ecdsa.PrivateKey
}

// NewCA returns a pair that signed itself.
func NewCA(t testing.TB) *Pair { return issue(t, "test CA", nil) }

// Issue returns a pair that p signed, for servers and clients.
func (p *Pair) Issue(name string) *Pair { return issue(p.t, name, p) }

func issue(t testing.TB, name string, signer *Pair) *Pair {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	must(t, err)
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: name}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(24 * time.Hour),
		IsCA: signer == nil, BasicConstraintsValid: true,
	}
	if signer == nil {
		signer = &Pair{cert: template, key: key}
	}
	der, err := x509.CreateCertificate(rand.Reader, template, signer.cert, key.Public(), signer.key)
	must(t, err)
	cert, err := x509.ParseCertificate(der)
	must(t, err)
	keyDER, err := x509.MarshalPKCS8PrivateKey(key)
	must(t, err)
	return &Pair{
		CertPEM: string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})),
		KeyPEM:  string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER})),
		t:       t, cert: cert, key: key,
	}
}

// KeyStore returns the pair as PKCS#12.
func (p *Pair) KeyStore(password string) string {
	store, err := pkcs12.Modern.Encode(p.key, p.cert, nil, password)
	must(p.t, err)
	return string(store)
}

// TrustStore returns the certificate as Java's PKCS#12 trust store.
func (p *Pair) TrustStore(password string) string {
	store, err := pkcs12.Modern.EncodeTrustStore([]*x509.Certificate{p.cert}, password)
	must(p.t, err)
	return string(store)
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
