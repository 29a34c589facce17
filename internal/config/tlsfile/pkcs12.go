package tlsfile

import (
	"bytes"
	"crypto"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"slices"
	"strings"

	"software.sslmate.com/src/go-pkcs12"
)

func (f File) decodePKCS12(data []byte) (Material, error) {
	data, unchecked, err := ensureMAC(data, f.Password)
	if err != nil {
		return Material{}, err
	}
	trusted, err := pkcs12.DecodeTrustStore(data, f.Password)
	if err == nil {
		return Material{Certificates: encodeCertificates(trusted)}, nil
	}
	if errors.Is(err, pkcs12.ErrIncorrectPassword) {
		return Material{}, errStorePassword
	}
	key, first, others, err := pkcs12.DecodeChain(data, f.Password)
	switch {
	case err == nil:
	case strings.Contains(err.Error(), "exactly one key bag"):
		return Material{}, f.severalKeys()
	case unchecked && strings.Contains(err.Error(), "decrypt"):
		return Material{}, errStorePassword
	default:
		return Material{}, fmt.Errorf("this is neither a Java trust store nor a store with one key (%w); convert it with: openssl pkcs12 -in STORE -out store.pem", err)
	}
	certificates := append([]*x509.Certificate{first}, others...)
	if f.Trust {
		return Material{Certificates: encodeCertificates(certificates)}, nil
	}
	encoded, err := encodeKey(key)
	return Material{Certificates: encodeCertificates(chainOf(key, certificates)), Key: encoded}, err
}

// chainOf returns the key's certificate, and then each one's issuer. A store may hold
// them in any order, among others that it only trusts.
func chainOf(key any, certificates []*x509.Certificate) (chain []*x509.Certificate) {
	next := slices.IndexFunc(certificates, func(c *x509.Certificate) bool {
		signer, canSign := key.(crypto.Signer)
		public, canCompare := c.PublicKey.(interface{ Equal(crypto.PublicKey) bool })
		return canSign && canCompare && public.Equal(signer.Public())
	})
	for next >= 0 {
		last := certificates[next]
		chain = append(chain, last)
		next = slices.IndexFunc(certificates, func(c *x509.Certificate) bool {
			return bytes.Equal(c.RawSubject, last.RawIssuer) && !slices.ContainsFunc(chain, c.Equal)
		})
	}
	return chain
}

// DecryptKey returns the material with its key in the clear, for a TLS library that
// takes no password.
func (m Material) DecryptKey(password string) (Material, error) {
	if !IsEncrypted(m.Key) {
		return m, nil
	}
	encrypted, _ := pem.Decode([]byte(m.Key))
	certificate, _ := pem.Decode([]byte(m.Certificates))
	if encrypted == nil || encrypted.Type != "ENCRYPTED PRIVATE KEY" || certificate == nil {
		return m, errors.New("an encrypted key must be PKCS#8; convert it with: openssl pkcs8 -topk8 -in KEY -out new.pem")
	}
	// The library knows the ciphers that Java does, but only for a key inside a store.
	store, err := wrapKey(encrypted.Bytes, certificate.Bytes, password)
	var key any
	if err == nil {
		key, _, _, err = pkcs12.DecodeChain(store, password)
	}
	if err != nil {
		return m, fmt.Errorf("ssl.key.password does not decrypt the private key (%w)", err)
	}
	m.Key, err = encodeKey(key)
	return m, err
}

func encodeKey(key any) (string, error) {
	der, err := x509.MarshalPKCS8PrivateKey(key)
	if err != nil {
		return "", fmt.Errorf("the key cannot be used: %w", err)
	}
	return encodePEM("PRIVATE KEY", der), nil
}

func encodeCertificates(certificates []*x509.Certificate) string {
	var text strings.Builder
	for _, c := range certificates {
		text.WriteString(encodePEM("CERTIFICATE", c.Raw))
	}
	return text.String()
}
