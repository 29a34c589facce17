package kafkaconf

import (
	"errors"
	"io/fs"
	"maps"
	"slices"
	"strings"

	"github.com/kafkasidecar/kafka-sidecar/internal/config/textfile"
	"github.com/kafkasidecar/kafka-sidecar/internal/config/tlsfile"
)

// AbsentFile is the warning for a file that was allowed to be absent.
const AbsentFile = "the file does not exist here, so it is not checked; it must exist where the sidecar runs"

// checkedTogether lists the TLS properties that mean nothing without each other.
var checkedTogether = [][]string{
	{caPEM, "ssl.ca.location", truststore, truststorePassword},
	{certificatePEM, keyPEM, "ssl.certificate.location", "ssl.key.location", keystore, keystorePassword, keyPassword},
	{tokenEndpointTrust.name, passwordOf(tokenEndpointTrust.name)},
	{"ssl.crl.location"},
	{"https.ca.location"},
}

// withoutAbsentFiles returns the settings that can be checked with the files that exist.
func (b *builder) withoutAbsentFiles() Settings {
	s := Settings{Properties: maps.Clone(b.Properties), SecretFiles: maps.Clone(b.SecretFiles)}
	absent := map[string]bool{}
	for name, path := range b.SecretFiles {
		if absent[name] = isAbsent(path); absent[name] {
			delete(s.SecretFiles, name)
			s.Properties[name] = "absent"
		}
	}
	for _, group := range checkedTogether {
		for _, name := range group {
			if path := b.Properties[name]; isLocation(name) && path != "" && !isSearchPath(path) && isAbsent(path) {
				absent[name] = true
				b.warn(name, AbsentFile)
			}
		}
		if slices.ContainsFunc(group, func(name string) bool { return absent[name] }) {
			for _, name := range group {
				delete(s.Properties, name)
				delete(s.SecretFiles, name)
			}
		}
	}
	return s
}

// isAbsent is false of a location on Java's class path, which no pod has either.
func isAbsent(path string) bool {
	return errors.Is(textfile.Readable(path), fs.ErrNotExist) && !strings.HasPrefix(path, tlsfile.ClassPath)
}
