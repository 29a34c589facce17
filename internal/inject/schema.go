package inject

import (
	"errors"
	"fmt"

	"github.com/kafkasidecar/kafka-sidecar/charts"
	"github.com/kafkasidecar/kafka-sidecar/internal/config/suggest"
	"github.com/kafkasidecar/kafka-sidecar/internal/manifest"
	"github.com/kafkasidecar/kafka-sidecar/internal/schema"
)

// A valueSchema is the library chart's values.schema.json.
type valueSchema struct {
	tree      *manifest.Node
	validator *schema.Encoder
}

func newValueSchema() (s valueSchema, err error) {
	if s.tree, err = manifest.Parse(charts.LibrarySchema); err == nil {
		s.validator, err = schema.CompileEncoder(&schema.Source{Type: schema.JSON, Text: charts.LibrarySchema})
	}
	return s, err
}

// check leaves the settings to package config, which knows more about them.
func (s valueSchema) check(source string, given *manifest.Node) error {
	return s.checkMembers(source, given, s.tree, func(member *manifest.Node) *manifest.Node { return member })
}

// checkMembers validates each value by itself, so that a problem has that value's line.
// enclose puts a member under the keys that lead to the mapping.
func (s valueSchema) checkMembers(source string, mapping, rules *manifest.Node, enclose func(*manifest.Node) *manifest.Node) error {
	var problems []error
	for _, m := range mapping.Members() {
		at, own := origin(source, m.Line), rules.Get("properties", m.Key)
		switch {
		case own == nil:
			problems = append(problems, fmt.Errorf("%s: %s: unknown value%s", at, m.Key, unknownValueHint(m.Key, rules)))
		case m.Value.IsNull(), m.Key == settingsKey:
		case m.Value.IsMapping() && own.Get("properties") != nil:
			problems = append(problems, s.checkMembers(source, m.Value, own, func(member *manifest.Node) *manifest.Node {
				return enclose(under(member, m.Key))
			}))
		default:
			if err := s.validate(enclose(under(m.Value, m.Key))); err != nil {
				problems = append(problems, fmt.Errorf("%s: %w", at, err))
			}
		}
	}
	return errors.Join(problems...)
}

func (s valueSchema) validate(given *manifest.Node) error {
	text, err := given.JSON()
	if err == nil {
		_, err = s.validator.Append(nil, 1, []byte(text))
	}
	return err
}

func unknownValueHint(key string, rules *manifest.Node) string {
	var names []string
	for _, m := range rules.Get("properties").Members() {
		names = append(names, m.Key)
	}
	if hint := suggest.Hint("%q", suggest.Nearest(key, names)); hint != "" {
		return hint
	}
	return "; docs/kubernetes.md lists the values, and a settings file goes to --config"
}
