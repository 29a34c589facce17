package kafkaconf

import (
	"errors"
	"os"
	"strings"

	"github.com/kafkasidecar/kafka-sidecar/internal/config/tlsfile"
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

func passwordOf(location string) string {
	return strings.TrimSuffix(location, ".location") + ".password"
}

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

// tokenEndpointTrust is the trust store that a JAAS entry names for its OAuth endpoint.
var tokenEndpointTrust = tlsSource{name: "https.truststore.location", certificates: "https.ca.pem"}

// inlineTLS turns every certificate, key and store into a PEM property.
func inlineTLS(properties map[string]string) error {
	for _, source := range append(tlsSources, tokenEndpointTrust) {
		given, ok := properties[source.name]
		if !ok || source.name == "ssl.ca.location" && isSearchPath(given) {
			continue
		}
		found, err := source.read(properties)
		if err != nil {
			return &PropertyError{source.name, err}
		}
		delete(properties, source.name)
		for target, text := range map[string]string{source.certificates: found.Certificates, source.key: found.Key} {
			if !source.isTrust() && properties[target] != "" {
				return propertyError(source.name, "another property gives the client's certificate or key too; keep one of them")
			}
			if target != "" {
				properties[target] += text
			}
		}
	}
	for _, store := range []string{truststore, keystore, tokenEndpointTrust.name} {
		delete(properties, passwordOf(store))
	}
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
	case tlsfile.IsEncrypted(key) && properties[keyPassword] == "":
		return propertyError(keyPassword, "the private key is encrypted; set this too")
	}
	return nil
}

func (s tlsSource) isTrust() bool { return strings.HasSuffix(s.certificates, ".ca.pem") }

func (s tlsSource) read(properties map[string]string) (found tlsfile.Material, err error) {
	if given := properties[s.name]; isLocation(s.name) {
		found, err = tlsfile.File{Path: given, Password: properties[passwordOf(s.name)], KeyPassword: properties[keyPassword], Trust: s.isTrust()}.Read()
	} else {
		found, err = tlsfile.DecodePEM(given)
	}
	switch {
	case err != nil:
	case s.certificates != "" && found.Certificates == "":
		err = errors.New("it holds no certificate")
	case s.key != "" && found.Key == "":
		err = errors.New("it holds no private key")
	}
	return found, err
}
