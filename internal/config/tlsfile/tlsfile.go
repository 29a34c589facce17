// Package tlsfile reads certificates and private keys from PEM, PKCS#12 and JKS
// files. It goes by a file's content, since a store's stated type is often wrong.
package tlsfile

import (
	"bytes"
	"errors"
	"fmt"
	"strings"

	"github.com/kafkasidecar/kafka-sidecar/internal/config/textfile"
)

// Material is certificates and a private key, as PEM. Either may be empty.
type Material struct {
	Certificates, Key string
}

// A File is a PEM file or a store, and how to open it.
type File struct {
	Path string
	// Password is the store's. KeyPassword is for a JKS key that has its own.
	Password, KeyPassword string
	// Trust asks for the certificates to trust. Otherwise a store gives its key, with
	// that key's chain.
	Trust bool
}

// ClassPath starts a location inside a Java program.
const ClassPath = "classpath:"

var errStorePassword = errors.New("the store's password is wrong or missing")

// Read returns what the file holds now. The same bytes always give the same text, so
// that a change in it means a rotation.
func (f File) Read() (Material, error) {
	switch {
	case strings.Contains(f.Path, "-----BEGIN"):
		return Material{}, errors.New("this takes a path; give PEM text to ssl.ca.pem, ssl.certificate.pem or ssl.key.pem")
	case strings.HasPrefix(f.Path, ClassPath):
		return Material{}, fmt.Errorf("%q is inside the Java app, which the sidecar cannot read; mount the file, and give its path", f.Path)
	}
	data, err := textfile.Bytes(f.Path)
	if err != nil {
		return Material{}, fmt.Errorf("cannot read %q: %w", f.Path, err)
	}
	switch {
	case bytes.HasPrefix(data, []byte("\xfe\xed\xfe\xed")):
		return f.decodeJKS(data)
	case bytes.HasPrefix(data, []byte("\xce\xce\xce\xce")):
		return Material{}, errors.New("a JCEKS store cannot be read; convert it with: " + f.convertCommand())
	case isPKCS12(data):
		return f.decodePKCS12(data)
	}
	text, err := textfile.Read(f.Path)
	if err != nil {
		return Material{}, errors.New("the file is not PEM, PKCS#12 or JKS, or it is cut short; openssl can convert other forms to PEM")
	}
	return DecodePEM(text)
}

func (f File) convertCommand() string {
	return fmt.Sprintf("keytool -importkeystore -srckeystore %s -destkeystore store.p12 -deststoretype PKCS12", f.Path)
}

func (f File) severalKeys() error {
	return errors.New("the store has several private keys; copy the sidecar's with: " + f.convertCommand() + " -srcalias ALIAS")
}
