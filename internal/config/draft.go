package config

import (
	"fmt"
	"slices"

	"github.com/kafkasidecar/kafka-sidecar/internal/config/kafkaconf"
)

// required stands in place of a default that there cannot be.
const required = "required"

// A draft is the settings of one subscription, or of the process, while they are
// being read. It collects every problem, so that one run names them all.
type draft struct {
	Subscription
	process Config
	hook    Webhook
	client  kafkaconf.Input

	// layers are the sources, strongest first.
	layers   []layer
	problems []error
	warnings []string
}

func newDraft(layers ...layer) *draft {
	return &draft{
		Subscription: Subscription{Recover: map[Cause]Action{}},
		hook:         Webhook{HeaderFiles: map[string]string{}, Topics: map[string]WebhookTopic{}},
		layers:       layers,
	}
}

func (d *draft) apply(settings []setting) {
	for _, s := range settings {
		for _, v := range d.valuesOf(s) {
			if s.shape == shapePairs && v.key == "" {
				d.refuseAt(v.origin, "write it as %s", s.argument)
			} else if err := s.set(d, v); err != nil {
				d.refuseAt(v.origin, "%w", err)
			}
		}
	}
}

// valuesOf returns the strongest source's values. Pairs come from every source,
// the strongest last.
func (d *draft) valuesOf(s setting) []value {
	if s.shape == shapePairs || s.shape == shapeTopics {
		var merged []value
		for _, l := range slices.Backward(d.layers) {
			merged = append(merged, l[s.name]...)
		}
		return merged
	}
	if values, ok := d.strongest(s.name); ok || s.initial == "" {
		return values
	}
	return s.values(s.initial, "the default of --"+s.name)
}

func (d *draft) strongest(name string) ([]value, bool) {
	for _, l := range d.layers {
		if values, ok := l[name]; ok {
			return values, true
		}
	}
	return nil, false
}

func (d *draft) given(name string) bool {
	_, ok := d.strongest(name)
	return ok
}

// where names the place at which a setting was given, or else its flag.
func (d *draft) where(name string) string {
	if values, _ := d.strongest(name); len(values) > 0 {
		return values[0].origin
	}
	return "--" + name
}

func (d *draft) refuse(name, format string, args ...any) { d.refuseAt(d.where(name), format, args...) }

func (d *draft) refuseAt(origin, format string, args ...any) {
	d.problems = append(d.problems, fmt.Errorf("%s: %w", origin, fmt.Errorf(format, args...)))
}

// text returns a scalar setting before it is applied.
func (d *draft) text(name string) string {
	if values, _ := d.strongest(name); len(values) > 0 {
		return values[0].text
	}
	return ""
}
