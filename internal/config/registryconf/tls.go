package registryconf

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"slices"
	"strings"

	"github.com/kafkasidecar/kafka-sidecar/internal/config/tlsfile"
)

const (
	checkName        = "ssl.endpoint.identification.algorithm"
	checkCertificate = "enable.ssl.certificate.verification"
	keyPassword      = "ssl.key.password"
)

// Each property that holds or points to TLS material. Java's names come first, then librdkafka's.
var (
	trustSources = []string{"ssl.truststore.location", "ssl.truststore.certificates", "ssl.ca.location", "ssl.ca.pem"}
	certSources  = []string{"ssl.keystore.location", "ssl.keystore.certificate.chain", "ssl.certificate.location", "ssl.certificate.pem"}
	keySources   = []string{"ssl.keystore.location", "ssl.keystore.key", "ssl.key.location", "ssl.key.pem"}

	tlsProperties = slices.Concat(trustSources, certSources, keySources[1:],
		[]string{"ssl.truststore.password", "ssl.keystore.password", keyPassword, checkName, checkCertificate})
)

// TLS is what a connection to the registry trusts and shows, as PEM.
type TLS struct {
	// CA is empty for the system's.
	CA               string
	Certificate, Key string
	// AnyName accepts a trusted certificate whatever host it is for.
	AnyName bool
}

// ReadTLS returns what the files hold now. Each of the sidecar's own settings
// beats the properties for the same thing.
func (s Settings) ReadTLS() (TLS, error) {
	p, err := s.properties()
	if err != nil {
		return TLS{}, err
	}
	if strings.EqualFold(p.value(checkCertificate), "false") {
		return TLS{}, p.errorf(checkCertificate, "the registry's certificate is always checked; remove this, and name its CA with --%s", CAFile)
	}
	algorithm, given := p[checkName]
	t := TLS{AnyName: given && (algorithm.Value == "" || strings.EqualFold(algorithm.Value, "none"))}
	trust, certificate, key := p.material(trustSources...), p.material(certSources...), p.material(keySources...)
	if s.CAFile != "" {
		trust = []material{flagMaterial(CAFile, s.CAFile)}
	}
	if s.CertFile != "" {
		certificate, key = []material{flagMaterial(CertFile, s.CertFile)}, []material{flagMaterial(KeyFile, s.KeyFile)}
	}
	if t.CA, err = readTrust(trust); err != nil {
		return TLS{}, err
	}
	own, err := readIdentity(certificate, key, p.value(keyPassword))
	t.Certificate, t.Key = own.Certificates, own.Key
	return t, err
}

// A material is one source of certificates or a key.
type material struct {
	// file is read if there is no text.
	file  tlsfile.File
	text  string
	blame func(error) error
}

func (m material) read() (tlsfile.Material, error) {
	if m.text != "" {
		return tlsfile.DecodePEM(m.text)
	}
	return m.file.Read()
}

func flagMaterial(setting, path string) material {
	return material{file: tlsfile.File{Path: path}, blame: func(err error) error { return &SettingError{setting, err} }}
}

func (p Properties) material(names ...string) (found []material) {
	for _, name := range names {
		if p.value(name) == "" {
			continue
		}
		m := material{blame: func(err error) error { return p.errorf(name, "%w", err) }}
		if store, isFile := strings.CutSuffix(name, ".location"); isFile {
			m.file = tlsfile.File{Path: p.value(name), Password: p.value(store + ".password"), KeyPassword: p.value(keyPassword)}
		} else {
			m.text = p.value(name)
		}
		found = append(found, m)
	}
	return found
}

func readTrust(sources []material) (all string, err error) {
	for _, source := range sources {
		source.file.Trust = true
		found, err := source.read()
		if err == nil && !x509.NewCertPool().AppendCertsFromPEM([]byte(found.Certificates)) {
			err = errors.New("it holds no certificate")
		}
		if err != nil {
			return "", source.blame(err)
		}
		all += found.Certificates
	}
	return all, nil
}

// readIdentity takes the key from the certificate's file if it has no source of
// its own, as Python's client does.
func readIdentity(certificates, keys []material, password string) (own tlsfile.Material, err error) {
	switch {
	case len(certificates) == 0 && len(keys) == 0:
		return own, nil
	case len(certificates) == 0:
		return own, keys[0].blame(errors.New("there is a private key but no certificate"))
	case len(certificates) > 1:
		return own, certificates[1].blame(errors.New("another property gives the client's certificate too; keep one of them"))
	case len(keys) > 1:
		return own, keys[1].blame(errors.New("another property gives the client's key too; keep one of them"))
	}
	source := certificates[0]
	if own, err = source.read(); err != nil || own.Certificates == "" {
		return own, source.blame(cmp.Or(err, errors.New("it holds no certificate")))
	}
	if len(keys) > 0 {
		source = keys[0]
		separate, err := source.read()
		if err != nil {
			return own, source.blame(err)
		}
		own.Key = separate.Key
	}
	if own, err = usable(own, password); err != nil {
		return own, source.blame(err)
	}
	return own, nil
}

// usable decrypts the key, and checks that it is the certificate's.
func usable(own tlsfile.Material, password string) (tlsfile.Material, error) {
	switch {
	case own.Key == "":
		return own, errors.New("it holds no private key for the certificate")
	case tlsfile.IsEncrypted(own.Key) && password == "":
		return own, errors.New("the private key is encrypted; set " + prefix + keyPassword + " in --kafka-config")
	}
	own, err := own.DecryptKey(password)
	if err == nil {
		_, err = tls.X509KeyPair([]byte(own.Certificates), []byte(own.Key))
	}
	return own, err
}

// tlsWarnings names the TLS properties, for a registry that is reached without TLS.
func (p Properties) tlsWarnings() (warnings []string) {
	for _, name := range tlsProperties {
		if p.value(name) != "" {
			warnings = append(warnings, p.errorf(name, "has no effect: the registry's URL starts with http://").Error())
		}
	}
	return warnings
}
