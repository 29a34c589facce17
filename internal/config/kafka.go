package config

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/kafkasidecar/kafka-sidecar/internal/config/kafkaconf"
	"github.com/kafkasidecar/kafka-sidecar/internal/config/registryconf"
)

const kafkaConfig = "kafka-config"

var awsRegion = regexp.MustCompile(`^[a-z]+(-[a-z]+)+-\d+$`)

func parseRegion(text string) (string, error) {
	region := strings.ToLower(text)
	if !awsRegion.MatchString(region) {
		return "", fmt.Errorf("%q is not an AWS region, such as eu-west-1", text)
	}
	return region, nil
}

func addProperty(b *builder, v value) error {
	b.client.Properties = append(b.client.Properties, kafkaconf.Entry{Name: v.key, Value: v.text, Origin: v.origin})
	return nil
}

func addPasswordFile(b *builder, v value) error {
	if v.text == "" {
		return nil
	}
	v.key = kafkaconf.Password
	return addSecretFile(b, v)
}

func addSecretFile(b *builder, v value) error {
	path, err := parseSecretFile(strings.TrimSpace(v.text))
	b.client.SecretFiles = append(b.client.SecretFiles, kafkaconf.Entry{Name: v.key, Value: path, Origin: v.origin})
	return err
}

// readKafkaConfig returns the sidecar's own settings in the file, such as the group.
func (b *builder) readKafkaConfig(env *environment) layer {
	path := b.text(kafkaConfig)
	if path == "" {
		return nil
	}
	if _, err := parseFile(path); err != nil {
		// A file that the command line names is the very thing to check.
		origin := b.originOf(kafkaConfig)
		if b.kafkaConfigAbsent = origin != "--"+kafkaConfig && b.excuseAbsent(origin, err); !b.kafkaConfigAbsent {
			b.addProblemAt(origin, "%w", err)
		}
		return nil
	}
	f, err := kafkaconf.ReadFile(path, env.lookup, slices.Sorted(maps.Keys(env.values))...)
	if err != nil {
		b.addKafkaConfigProblem(err)
		return nil
	}
	b.client.File, b.warnings = f, append(b.warnings, f.Warnings...)
	found := layer{}
	for _, e := range f.Settings {
		s, _ := findSetting(allSettings(), e.Name)
		found[e.Name] = s.values(e.Value, e.Origin)
	}
	// A file that names a registry keeps weaker sources from sending it to another,
	// where the same ids are other schemas.
	if registryconf.NamesRegistry(f) {
		for _, name := range registryconf.Names() {
			found[name] = nil
		}
	}
	return found
}

// addKafkaConfigProblem excuses the absent files of config providers, where files may be absent.
func (b *builder) addKafkaConfigProblem(err error) {
	if joined, ok := err.(interface{ Unwrap() []error }); ok {
		for _, each := range joined.Unwrap() {
			b.addKafkaConfigProblem(each)
		}
	} else if b.allowAbsent && errors.Is(err, fs.ErrNotExist) {
		b.kafkaConfigAbsent = true
		b.warnings = append(b.warnings, err.Error()+"; the Kafka settings go unchecked, and it must exist where the sidecar runs")
	} else {
		b.problems = append(b.problems, err)
	}
}

func (b *builder) resolveClient() {
	b.client.AllowAbsent, b.client.Incomplete = b.allowAbsent, b.kafkaConfigAbsent
	settings, warnings, err := kafkaconf.Build(b.client)
	b.Kafka, b.warnings = settings, append(b.warnings, warnings...)
	if err != nil {
		b.problems = append(b.problems, err)
	}
}
