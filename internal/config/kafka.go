package config

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/kafkasidecar/kafka-sidecar/internal/config/kafkaconf"
	"github.com/kafkasidecar/kafka-sidecar/internal/config/textfile"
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

func addProperty(d *draft, v value) error {
	d.client.Properties = append(d.client.Properties, kafkaconf.Entry{Name: v.key, Value: v.text, Origin: v.origin})
	return nil
}

func addPasswordFile(d *draft, v value) error {
	if v.text == "" {
		return nil
	}
	v.key = kafkaconf.Password
	return addSecretFile(d, v)
}

func addSecretFile(d *draft, v value) error {
	path, err := parseSecretFile(strings.TrimSpace(v.text))
	d.client.SecretFiles = append(d.client.SecretFiles, kafkaconf.Entry{Name: v.key, Value: path, Origin: v.origin})
	return err
}

// readKafkaConfig returns the sidecar's own settings in the file, such as the group.
func (d *draft) readKafkaConfig(lookup textfile.Lookup) layer {
	path := d.text(kafkaConfig)
	if path == "" {
		return nil
	}
	if _, err := parseFile(path); err != nil {
		d.refuse(kafkaConfig, "%w", err)
		return nil
	}
	f, err := kafkaconf.ReadFile(path, lookup)
	if err != nil {
		d.problems = append(d.problems, err)
		return nil
	}
	d.client.File, d.warnings = f, append(d.warnings, f.Warnings...)
	found := layer{}
	for _, e := range f.Settings {
		s, _ := findSetting(allSettings(), e.Name)
		found[e.Name] = s.values(e.Value, e.Origin)
	}
	return found
}

func (d *draft) finishClient() {
	settings, warnings, err := kafkaconf.Build(d.client)
	d.Kafka, d.warnings = settings, append(d.warnings, warnings...)
	if err != nil {
		d.problems = append(d.problems, err)
	}
}
