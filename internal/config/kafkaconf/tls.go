package kafkaconf

import (
	"bytes"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"errors"
	"fmt"
	"os"
	"regexp"
	"strings"

	"software.sslmate.com/src/go-pkcs12"

	"github.com/kafkasidecar/kafka-sidecar/internal/config/textfile"
)

const (
	caPEM          = "ssl.ca.pem"
	certificatePEM = "ssl.certificate.pem"
	keyPEM         = "ssl.key.pem"
	truststore     = "ssl.truststore.location"
	keystore       = "ssl.keystore.location"

	truststorePassword = "ssl.truststore.password"
	keystorePassword   = "ssl.keystore.password"
	keyPassword        = "ssl.key.password"
)

func isLocation(name string) bool { return strings.HasSuffix(name, ".location") }

// A tlsSource is a property that holds or points to TLS material, with the
// properties that its certificates and its key go to.
type tlsSource struct {
	name, certificates, key string
}

// tlsSources has the inline forms first, before others are added to them.
var tlsSources = []tlsSource{
	{name: caPEM, certificates: caPEM},
	{name: certificatePEM, certificates: certificatePEM},
	{name: keyPEM, key: keyPEM},
	{name: "ssl.ca.location", certificates: caPEM},
	{name: truststore, certificates: caPEM},
	{name: "ssl.certificate.location", certificates: certificatePEM},
	{name: "ssl.key.location", key: keyPEM},
	{name: keystore, certificates: certificatePEM, key: keyPEM},
}

// pemData is certificates and a private key, as PEM.
type pemData struct {
	certificates, key string
}

// inlineTLS turns every certificate, key and store into a PEM property.
func inlineTLS(properties map[string]string) error {
	for _, source := range tlsSources {
		given, ok := properties[source.name]
		if !ok || source.name == "ssl.ca.location" && isSearchPath(given) {
			continue
		}
		found, err := source.read(given, properties[strings.Replace(source.name, ".location", ".password", 1)])
		if err != nil {
			return &PropertyError{source.name, err}
		}
		delete(properties, source.name)
		for target, text := range map[string]string{source.certificates: found.certificates, source.key: found.key} {
			if target != caPEM && properties[target] != "" {
				return propertyError(source.name, "another property gives the client's certificate or key too; keep one of them")
			}
			if target != "" {
				properties[target] += text
			}
		}
	}
	delete(properties, "ssl.truststore.password")
	delete(properties, "ssl.keystore.password")
	return checkPair(properties)
}

func isSearchPath(location string) bool {
	info, err := os.Stat(location)
	return location == "probe" || err == nil && info.IsDir()
}

func checkPair(properties map[string]string) error {
	certificate, key := properties[certificatePEM], properties[keyPEM]
	switch {
	case certificate == "" && key != "":
		return propertyError("ssl.certificate.location", "there is a private key but no certificate; set this too")
	case certificate != "" && key == "" && properties["ssl.engine.location"] == "":
		return propertyError("ssl.key.location", "there is a certificate but no private key; set this too")
	case strings.Contains(key, "ENCRYPTED") && properties["ssl.key.password"] == "":
		return propertyError("ssl.key.password", "the private key is encrypted; set this too")
	}
	return nil
}

func (s tlsSource) read(given, password string) (found pemData, err error) {
	if strings.HasSuffix(s.name, ".pem") {
		found, err = decodePEM(given)
	} else {
		found, err = s.readFile(given, password)
	}
	switch {
	case err != nil:
	case s.certificates != "" && found.certificates == "":
		err = errors.New("it holds no certificate")
	case s.key != "" && found.key == "":
		err = errors.New("it holds no private key")
	}
	return found, err
}

// ReadPEMFile returns the certificates and the private key, as PEM, in a PEM file
// or a PKCS#12 store. Either may be empty.
func ReadPEMFile(path, password string) (certificates, key string, err error) {
	found, err := tlsSource{name: keystore}.readFile(path, password)
	return found.certificates, found.key, err
}

// DecodePEM is ReadPEMFile for a property that holds the text itself.
func DecodePEM(text string) (certificates, key string, err error) {
	found, err := decodePEM(text)
	return found.certificates, found.key, err
}

// readFile reads PEM or PKCS#12. It goes by the content, since a store's stated
// type is often wrong.
func (s tlsSource) readFile(path, password string) (pemData, error) {
	if strings.Contains(path, "-----BEGIN") {
		return pemData{}, errors.New("this takes a path; give PEM text to ssl.ca.pem, ssl.certificate.pem or ssl.key.pem")
	}
	data, err := textfile.Bytes(path)
	if err != nil {
		return pemData{}, fmt.Errorf("cannot read %q: %w", path, err)
	}
	isStore := s.name == keystore || s.name == truststore
	switch {
	case bytes.HasPrefix(data, []byte("\xfe\xed\xfe\xed")), bytes.HasPrefix(data, []byte("\xce\xce\xce\xce")):
		return pemData{}, fmt.Errorf("a JKS store cannot be read; convert it with: keytool -importkeystore -srckeystore %s -destkeystore store.p12 -deststoretype PKCS12", path)
	case isStore && bytes.HasPrefix(data, []byte{0x30}):
		return decodePKCS12(data, password)
	}
	text, err := textfile.Read(path)
	if err != nil {
		return pemData{}, errors.New("the file is not PEM; a PKCS#12 file belongs in ssl.keystore.location or ssl.truststore.location")
	}
	return decodePEM(text)
}

var pemBlock = regexp.MustCompile(`(?s)-----BEGIN ([A-Z0-9 ]+)-----(.*?)-----END [A-Z0-9 ]+-----`)

// decodePEM also reads blocks whose line breaks are lost, as they are on the
// continuation lines of a Java file.
func decodePEM(text string) (pemData, error) {
	var found pemData
	blocks := pemBlock.FindAllStringSubmatch(strings.ReplaceAll(text, `\n`, "\n"), -1)
	if len(blocks) != strings.Count(text, "-----BEGIN") {
		return found, errors.New("a PEM block is cut short")
	}
	for _, block := range blocks {
		whole, kind, body := block[0]+"\n", block[1], block[2]
		if !strings.Contains(body, "Proc-Type:") {
			der, err := base64.StdEncoding.DecodeString(strings.Join(strings.Fields(body), ""))
			if err != nil {
				return found, errors.New("a PEM block is damaged")
			}
			whole = encodePEM(kind, der)
		}
		if strings.HasSuffix(kind, "PRIVATE KEY") {
			found.key = whole
		} else if strings.HasSuffix(kind, "CERTIFICATE") {
			found.certificates += whole
		}
	}
	return found, nil
}

func encodePEM(kind string, der []byte) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}))
}

func decodePKCS12(data []byte, password string) (pemData, error) {
	var found pemData
	certificates, err := pkcs12.DecodeTrustStore(data, password)
	if errors.Is(err, pkcs12.ErrIncorrectPassword) {
		return found, errors.New("the store's password is wrong or missing")
	}
	if err != nil {
		key, leaf, chain, err := pkcs12.DecodeChain(data, password)
		if err != nil {
			return found, fmt.Errorf("this is neither a Java trust store nor a store with one key (%w); convert it with: openssl pkcs12 -in STORE -out store.pem", err)
		}
		der, err := x509.MarshalPKCS8PrivateKey(key)
		if err != nil {
			return found, fmt.Errorf("the store's key cannot be used: %w", err)
		}
		found.key, certificates = encodePEM("PRIVATE KEY", der), append([]*x509.Certificate{leaf}, chain...)
	}
	for _, c := range certificates {
		found.certificates += encodePEM("CERTIFICATE", c.Raw)
	}
	return found, nil
}
