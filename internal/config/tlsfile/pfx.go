package tlsfile

// This file writes the outer layer of a PKCS#12 store (RFC 7292), because the library
// takes a password only for a store with a MAC. All decrypting is the library's.

import (
	"crypto/hmac"
	"crypto/pbkdf2"
	"crypto/sha256"
	"encoding/asn1"
)

var (
	oidData         = asn1.ObjectIdentifier{1, 2, 840, 113549, 1, 7, 1}
	oidPBKDF2       = asn1.ObjectIdentifier{1, 2, 840, 113549, 1, 5, 12}
	oidPBMAC1       = asn1.ObjectIdentifier{1, 2, 840, 113549, 1, 5, 14}
	oidHMACSHA256   = asn1.ObjectIdentifier{1, 2, 840, 113549, 2, 9}
	oidX509         = asn1.ObjectIdentifier{1, 2, 840, 113549, 1, 9, 22, 1}
	oidEncryptedKey = asn1.ObjectIdentifier{1, 2, 840, 113549, 1, 12, 10, 1, 2}
	oidCertificate  = asn1.ObjectIdentifier{1, 2, 840, 113549, 1, 12, 10, 1, 3}
)

// sequence is written as an ASN.1 SEQUENCE.
type sequence = []any

// typed is a value after the identifier of its type, as contents and bags are.
type typed[T any] struct {
	Type  asn1.ObjectIdentifier
	Value T `asn1:"tag:0,explicit"`
}

type pfx struct {
	Version  int
	Contents typed[[]byte]
	MAC      asn1.RawValue `asn1:"optional"`
}

func isPKCS12(data []byte) bool {
	_, err := asn1.Unmarshal(data, new(pfx))
	return err == nil
}

// ensureMAC gives a store that has no MAC one for the password, and says whether it did.
func ensureMAC(data []byte, password string) (_ []byte, added bool, err error) {
	var store pfx
	if _, err := asn1.Unmarshal(data, &store); err != nil || len(store.MAC.Bytes) > 0 {
		return data, false, err
	}
	data, err = withMAC(store.Contents.Value, password)
	return data, true, err
}

// withMAC returns a store of the contents. Its MAC (RFC 9579) protects nothing, so it is
// the cheapest there is.
func withMAC(contents []byte, password string) ([]byte, error) {
	const iterations = 1
	salt := make([]byte, 16)
	key, err := pbkdf2.Key(sha256.New, password, salt, iterations, sha256.Size)
	if err != nil {
		return nil, err
	}
	mac := hmac.New(sha256.New, key)
	mac.Write(contents)
	derivation := sequence{oidPBKDF2, sequence{salt, iterations, sha256.Size, sequence{oidHMACSHA256}}}
	algorithm := sequence{oidPBMAC1, sequence{derivation, sequence{oidHMACSHA256}}}
	return asn1.Marshal(sequence{3, typed[[]byte]{oidData, contents}, sequence{sequence{algorithm, mac.Sum(nil)}, salt}})
}

// wrapKey returns a store of an encrypted PKCS#8 key and its certificate.
func wrapKey(key, certificate []byte, password string) ([]byte, error) {
	bags, err := asn1.Marshal(sequence{
		sequence{oidEncryptedKey, asn1.RawValue{Class: asn1.ClassContextSpecific, IsCompound: true, Bytes: key}},
		typed[typed[[]byte]]{oidCertificate, typed[[]byte]{oidX509, certificate}},
	})
	if err != nil {
		return nil, err
	}
	contents, err := asn1.Marshal(sequence{typed[[]byte]{oidData, bags}})
	if err != nil {
		return nil, err
	}
	return withMAC(contents, password)
}
