// Package kafkaconf turns Kafka client settings, librdkafka's or Java's, into
// checked librdkafka properties, and reads the credentials that they point to.
package kafkaconf

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/kafkasidecar/kafka-sidecar/internal/config/textfile"
)

// The properties that more than one part of the sidecar looks at.
const (
	Brokers       = "bootstrap.servers"
	Protocol      = "security.protocol"
	Mechanism     = "sasl.mechanism"
	Username      = "sasl.username"
	Password      = "sasl.password"
	tokenMethod   = "sasl.oauthbearer.method"
	tokenEndpoint = "sasl.oauthbearer.token.endpoint.url"
	clientID      = "sasl.oauthbearer.client.id"
	clientSecret  = "sasl.oauthbearer.client.secret"
	assignors     = "partition.assignment.strategy"
)

// Settings is how to reach and log in to a cluster.
type Settings struct {
	// Properties are librdkafka's, bootstrap.servers included, and Java's two for
	// a trust store. They may hold secrets. Clients are made from Read.
	Properties map[string]string
	// SecretFiles maps a property to the file that holds its value.
	SecretFiles map[string]string
	// TokenFile holds an OAUTHBEARER token.
	TokenFile string
	// MSKRegion, when set, is the AWS region to sign MSK IAM tokens for.
	MSKRegion string
	// Reread, when set, returns the credentials that --kafka-config holds now. RereadPath is that file.
	Reread     func() (map[string]string, error)
	RereadPath string
}

// SameAs tells whether a client that is made from one would serve for the other.
func (s Settings) SameAs(other Settings) bool {
	return maps.Equal(s.Properties, other.Properties) && maps.Equal(s.SecretFiles, other.SecretFiles) &&
		s.TokenFile == other.TokenFile && s.MSKRegion == other.MSKRegion && s.RereadPath == other.RereadPath
}

// A PropertyError is a fault of one property.
type PropertyError struct {
	Name string
	Err  error
}

func (e *PropertyError) Error() string { return e.Name + ": " + e.Err.Error() }

func (e *PropertyError) Unwrap() error { return e.Err }

func propertyError(name, format string, args ...any) error {
	return &PropertyError{name, fmt.Errorf(format, args...)}
}

// Read returns the properties with what their files hold now in place of the
// paths, so that a client made from them never sees a file that is being replaced.
func (s Settings) Read() (map[string]string, error) {
	properties := map[string]string{}
	maps.Copy(properties, s.Properties)
	if s.Reread != nil {
		fresh, err := s.Reread()
		if err != nil {
			return nil, err
		}
		maps.Copy(properties, fresh)
	}
	for _, name := range slices.Sorted(maps.Keys(s.SecretFiles)) {
		secret, err := textfile.Secret(s.SecretFiles[name])
		if err != nil {
			return nil, propertyError(name, "cannot read its file: %w", err)
		}
		if !strings.HasSuffix(name, ".pem") && strings.ContainsAny(secret, "\r\n") {
			return nil, propertyError(name, "its file has several lines; it must hold the value alone")
		}
		properties[name] = secret
	}
	if err := inlineTLS(properties); err != nil {
		return nil, err
	}
	return properties, nil
}

// IsSecret says whether a property's value must never be shown.
func IsSecret(name string) bool {
	return slices.ContainsFunc([]string{"password", "secret", "passphrase", ".pem", "jaas", "keystore.key", "oauthbearer.config"},
		func(word string) bool { return strings.Contains(name, word) })
}

// isCredential says whether a property follows its file while the sidecar runs.
func isCredential(name string) bool { return IsSecret(name) || name == Username || name == clientID }
