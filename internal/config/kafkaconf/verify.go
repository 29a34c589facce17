package kafkaconf

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/confluentinc/confluent-kafka-go/v2/kafka"

	"github.com/kafkasidecar/kafka-sidecar/internal/config/suggest"
)

var errUnknown = errors.New("librdkafka has no such property")

func knownNames() []string { return slices.Concat(integerNames, otherNames) }

// Verify has librdkafka make a consumer and a producer from what Settings.Read
// returned, and lists what it refuses. They get no address, so they stay offline.
func Verify(properties map[string]string) []error {
	var faults []error
	remaining := maps.Clone(properties)
	for {
		err := makeClients(offline(remaining))
		if err == nil {
			return faults
		}
		fault := explainRefusal(strings.TrimSpace(err.Error()), remaining)
		faults = append(faults, fault)
		// librdkafka stops at the first name or value that is wrong by itself.
		of, ok := errors.AsType[*PropertyError](fault)
		if !ok || !refusedAlone.MatchString(err.Error()) || remaining[of.Name] == "" {
			slices.SortFunc(faults, func(a, b error) int { return strings.Compare(a.Error(), b.Error()) })
			return faults
		}
		delete(remaining, of.Name)
	}
}

func offline(properties map[string]string) kafka.ConfigMap {
	m := kafka.ConfigMap{}
	for name, value := range properties {
		m[name] = value
	}
	delete(m, Brokers)
	if m[tokenMethod] == "oidc" && (m[tokenEndpoint] != nil || m["sasl.oauthbearer.metadata.authentication.type"] != nil) {
		// A client asks for its first token as soon as it is made.
		m[tokenEndpoint] = "offline://"
	}
	if m[caPEM] == nil && m["ssl.ca.location"] == nil {
		// The system's bundle is slow to load, and a directory is read only on demand.
		m["ssl.ca.location"] = "/"
	}
	// With -X debug librdkafka logs at any level, straight to standard error unless it has a queue.
	m["log_level"], m["log.queue"] = 0, true
	return m
}

func makeClients(m kafka.ConfigMap) error {
	forProducer := maps.Clone(m)
	FitProducer(forProducer)
	FitConsumer(m, "verify")
	// An admin client is a producer that starts no goroutines.
	producer, err := kafka.NewAdminClient(&forProducer)
	if err != nil {
		return err
	}
	producer.Close()
	consumer, err := kafka.NewConsumer(&m)
	if err != nil {
		return err
	}
	return consumer.Close()
}

var (
	refusedAlone = regexp.MustCompile(`(?i)propert(?:y:?|ies) "([^"]+)"`)
	mentioned    = regexp.MustCompile(`[a-z]+(?:\.[a-z_]+)+`)
)

func explainRefusal(text string, properties map[string]string) error {
	name := ""
	if m := refusedAlone.FindStringSubmatch(text); m != nil {
		// librdkafka names a property without this prefix.
		if name = canonical(m[1]); properties[name] == "" && properties["topic."+name] != "" {
			name = "topic." + name
		}
	} else if names := mentioned.FindAllString(text, -1); len(names) > 0 {
		name = names[max(0, slices.IndexFunc(names, func(n string) bool { return properties[n] != "" }))]
	}
	switch {
	case strings.HasPrefix(text, "No such configuration property"):
		return propertyError(name, "%w%s", errUnknown, suggest.Hint("%s", suggest.Nearest(name, knownNames())))
	case strings.Contains(text, "GSSAPI"):
		return propertyError(Mechanism, "this build has no Kerberos (GSSAPI); use another login, or build with -tags dynamic against a librdkafka that has it")
	case strings.Contains(text, "key values mismatch"), strings.HasPrefix(text, "Private key check failed"):
		return propertyError("ssl.key.location", "the private key does not belong to the certificate")
	case strings.HasPrefix(text, keyPEM) && strings.Contains(properties[keyPEM], "ENCRYPTED"):
		return propertyError("ssl.key.password", "it does not decrypt the private key")
	case name == "":
		return fmt.Errorf("librdkafka refuses the Kafka settings: %s", withoutSecrets(text, properties))
	}
	return propertyError(name, "%s", withoutSecrets(text, properties))
}

func withoutSecrets(text string, properties map[string]string) string {
	for name, value := range properties {
		// A very short secret would show through the holes that it left in other words.
		if IsSecret(name) && len(value) > 3 {
			text = strings.ReplaceAll(text, value, "[hidden]")
		}
	}
	return text
}
