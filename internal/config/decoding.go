package config

import (
	"errors"
	"io/fs"
	"slices"
	"strings"

	"github.com/kafkasidecar/kafka-sidecar/internal/config/registryconf"
	"github.com/kafkasidecar/kafka-sidecar/internal/config/suggest"
)

const decode = "decode"

// SchemaRegistry is how to reach and log in to a schema registry.
type SchemaRegistry = registryconf.Settings

// Decodes says whether any part of a record is decoded.
func (s *Subscription) Decodes() bool { return s.DecodeValue || s.DecodeKey }

// UsesRegistry says whether any part of a record is decoded or encoded.
func (s *Subscription) UsesRegistry() bool { return s.Decodes() || s.Publishing.Encodes() }

func decodingSettings() []setting {
	return []setting{
		{
			name: decode, argument: "value|key", parser: list(addDecodedPart).withCompletions("value", "key"),
			help: "A list. These parts of a record reach the app as JSON, decoded with their Avro, Protobuf or JSON schema.",
		},
		{
			name: "undecodable", initial: "reject",
			parser: choice(func(b *builder, c string) { b.PassUndecodable = c == "pass" }, "reject", "pass"),
			help:   "Reject a record that cannot be decoded, or pass its bytes to the app with the error beside them.",
		},
		{
			name: registryconf.URL, argument: "URL", parser: list(addRegistryURL),
			help: "The schema registry. Repeat it for failover. It is also taken from --kafka-config, with its login and TLS settings.",
		},
		{
			name: registryconf.User, argument: "NAME",
			parser: scalar(parseRegistryUser, func(b *builder) *string { return &b.SchemaRegistry.User }),
			help:   "The user or API key for the registry's basic authentication.",
		},
		{
			name: registryconf.PasswordFile, argument: "FILE",
			parser: secretFile(func(b *builder) *string { return &b.SchemaRegistry.PasswordFile }),
			help:   "The password or API secret of --schema-registry-user.",
		},
		{
			name: registryconf.TokenFile, argument: "FILE",
			parser: secretFile(func(b *builder) *string { return &b.SchemaRegistry.TokenFile }),
			help:   "A bearer token for the registry, which something else keeps fresh.",
		},
		{
			name: registryconf.CAFile, argument: "FILE",
			parser: file(func(b *builder) *string { return &b.SchemaRegistry.CAFile }),
			help:   "PEM certificates to check an HTTPS registry against.",
		},
		{
			name: registryconf.CertFile, argument: "FILE",
			parser: file(func(b *builder) *string { return &b.SchemaRegistry.CertFile }),
			help:   "A PEM certificate to show to the registry (mTLS).",
		},
		{
			name: registryconf.KeyFile, argument: "FILE",
			parser: secretFile(func(b *builder) *string { return &b.SchemaRegistry.KeyFile }),
			help:   "The PEM key of --schema-registry-cert-file.",
		},
	}
}

func addDecodedPart(b *builder, v value) error {
	part, err := suggest.Choose(v.text, []string{"value", "key"})
	b.DecodeValue = b.DecodeValue || part == "value"
	b.DecodeKey = b.DecodeKey || part == "key"
	return err
}

func addRegistryURL(b *builder, v value) error {
	b.SchemaRegistry.URLs = append(b.SchemaRegistry.URLs, v.text)
	_, err := registryconf.ParseURL(v.text)
	return err
}

// parseRegistryUser leaves the text out of its error, since it may hold the password.
func parseRegistryUser(text string) (string, error) {
	if strings.ContainsAny(text, ":\r\n") {
		return "", errors.New("give the user's name alone, and the password in --" + registryconf.PasswordFile)
	}
	return text, nil
}

// resolveDecoding looks at the registry's settings only if a part is decoded or encoded, so
// that a file which names a registry switches nothing on and breaks nothing.
func (b *builder) resolveDecoding() {
	b.PassUndecodable = b.PassUndecodable && b.Decodes()
	if !b.UsesRegistry() {
		b.SchemaRegistry = SchemaRegistry{}
		return
	}
	settings, warnings, err := registryconf.Build(b.SchemaRegistry, b.client.File, b.Kafka)
	b.SchemaRegistry, b.warnings = settings, append(b.warnings, warnings...)
	if err != nil {
		b.addRegistryProblem(err)
	} else if len(settings.URLs) == 0 && !b.kafkaConfigAbsent {
		setting := decode
		if !b.Decodes() {
			setting = encode
		}
		b.addProblem(setting, "it needs a schema registry; set --%s, or schema.registry.url in --kafka-config", registryconf.URL)
	}
}

// addRegistryProblem puts the place where a setting was given in place of its flag.
func (b *builder) addRegistryProblem(err error) {
	if joined, ok := err.(interface{ Unwrap() []error }); ok {
		for _, each := range joined.Unwrap() {
			b.addRegistryProblem(each)
		}
	} else if of, ok := errors.AsType[*registryconf.SettingError](err); ok {
		if !b.excuseAbsent(b.originOf(of.Name), err) {
			b.addProblem(of.Name, "%w", of.Err)
		}
	} else if b.allowAbsent && errors.Is(err, fs.ErrNotExist) {
		b.warnings = append(b.warnings, err.Error()+"; it must exist where the sidecar runs")
	} else {
		b.problems = append(b.problems, err)
	}
}

// checkDecodingIsUsed warns of a setting for decoding that reaches no subscription
// that decodes.
func (b *builder) checkDecodingIsUsed(all []*builder) {
	const why = ": has no effect: records reach the app as bytes; set --decode to have them decoded"
	for _, s := range decodingSettings() {
		for _, v := range b.valuesOf(s) {
			uses := func(other *builder) bool {
				needs := other.Decodes() || other.UsesRegistry() && strings.HasPrefix(s.name, registryconf.URL)
				return needs && slices.ContainsFunc(other.layers, func(l layer) bool { return slices.Contains(l[s.name], v) })
			}
			if v.text != s.initial && !slices.ContainsFunc(all, uses) {
				b.warnings = append(b.warnings, v.origin+why)
			}
		}
	}
	readsFile := func(other *builder) bool {
		return other.UsesRegistry() && other.text(kafkaConfig) == b.text(kafkaConfig)
	}
	if b.client.File != nil && !slices.ContainsFunc(all, readsFile) {
		for _, e := range b.client.File.Registry {
			b.warnings = append(b.warnings, e.Origin+": "+e.Name+why)
		}
	}
}
