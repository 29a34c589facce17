package config

import (
	"fmt"
	"slices"

	"github.com/kafkasidecar/kafka-sidecar/internal/config/kafkaconf"
)

// required stands in place of a default that there cannot be.
const required = "required"

// A builder assembles the settings of one subscription, or of the process, from
// their sources. It collects every problem, so that one run names them all.
type builder struct {
	Subscription
	process Config
	hook    Webhook
	client  kafkaconf.Input

	// layers are the sources, in order of precedence: the strongest first.
	layers   []layer
	problems []error
	warnings []string

	// allowAbsent is Loader.AllowAbsentFiles. If that excused --kafka-config,
	// whatever the file might set is unknown.
	allowAbsent, kafkaConfigAbsent bool
}

func newBuilder(layers ...layer) *builder {
	return &builder{
		Subscription: Subscription{Recover: map[Cause]Action{}},
		hook:         Webhook{HeaderFiles: map[string]string{}, Topics: map[string]WebhookTopic{}},
		layers:       layers,
	}
}

func (b *builder) apply(settings []setting) {
	for _, s := range settings {
		for _, v := range b.valuesOf(s) {
			if s.shape == shapePairs && v.key == "" {
				b.addProblemAt(v.origin, "write it as %s", s.argument)
			} else if err := s.set(b, v); err != nil && !b.excuseAbsent(v.origin, err) {
				b.addProblemAt(v.origin, "%w", err)
			}
		}
	}
}

// valuesOf returns the strongest source's values. Pairs come from every source,
// the strongest last.
func (b *builder) valuesOf(s setting) []value {
	if s.shape == shapePairs || s.shape == shapeTopics {
		var merged []value
		for _, l := range slices.Backward(b.layers) {
			merged = append(merged, l[s.name]...)
		}
		return merged
	}
	if values, ok := b.strongest(s.name); ok || s.initial == "" {
		return values
	}
	return s.values(s.initial, "the default of --"+s.name)
}

func (b *builder) strongest(name string) ([]value, bool) {
	for _, l := range b.layers {
		if values, ok := l[name]; ok {
			return values, true
		}
	}
	return nil, false
}

func (b *builder) given(name string) bool {
	_, ok := b.strongest(name)
	return ok
}

// originOf names the place at which a setting was given, or else its flag.
func (b *builder) originOf(name string) string {
	if values, _ := b.strongest(name); len(values) > 0 {
		return values[0].origin
	}
	return "--" + name
}

// addProblem records a problem of the named setting, with the place that gave it.
func (b *builder) addProblem(name, format string, args ...any) {
	b.addProblemAt(b.originOf(name), format, args...)
}

func (b *builder) addProblemAt(origin, format string, args ...any) {
	b.problems = append(b.problems, fmt.Errorf("%s: %w", origin, fmt.Errorf(format, args...)))
}

// text returns a scalar setting before it is applied.
func (b *builder) text(name string) string {
	if values, _ := b.strongest(name); len(values) > 0 {
		return values[0].text
	}
	return ""
}
