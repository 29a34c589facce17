package config

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/kafkasidecar/kafka-sidecar/internal/config/kafkaconf"
	"github.com/kafkasidecar/kafka-sidecar/internal/config/suggest"
	"github.com/kafkasidecar/kafka-sidecar/internal/config/textfile"
)

const (
	configFile       = "config"
	subscriptionsKey = "subscriptions"
	nameKey          = "name"
	// extensionPrefix marks top-level keys that are only there to hold anchors.
	extensionPrefix = "x-"

	leadingTag = "YAML reads a leading ! as a tag; put the value in quotes"
)

var (
	subscriptionName = regexp.MustCompile(`^[a-zA-Z0-9][a-zA-Z0-9._-]{0,62}$`)
	topicFields      = []string{"webhook", "content-type"}
)

// A settingsFile is what the YAML file says.
type settingsFile struct {
	top           layer
	subscriptions []namedLayer

	path     string
	lookup   textfile.Lookup
	problems []error
}

type namedLayer struct {
	name string
	layer
}

// readSettingsFile leaves the subscriptions' keys unread if processOnly is set.
func readSettingsFile(path string, lookup textfile.Lookup, processOnly bool) *settingsFile {
	root, err := parseYAML(path)
	if err != nil {
		return &settingsFile{top: layer{}, problems: []error{err}}
	}
	return readSettings(root, path, lookup, processOnly)
}

// readSettings takes a parsed file, which is nil if it is empty.
func readSettings(root *yaml.Node, path string, lookup textfile.Lookup, processOnly bool) *settingsFile {
	f := &settingsFile{top: layer{}, path: path, lookup: lookup}
	if root == nil {
		return f
	}
	settings := fileSettings()
	for _, m := range f.members(root, fmt.Sprintf("%s:%d", path, root.Line)) {
		_, ofProcess := findSetting(settingsOf(true), m.key)
		switch {
		case strings.HasPrefix(m.key, extensionPrefix), m.key == "$schema", processOnly && !ofProcess:
		case m.key == configFile:
			f.addProblem(f.at(m.line, m.key), "one file cannot name another")
		case m.key == subscriptionsKey:
			f.readSubscriptions(m)
		default:
			f.readSetting(f.top, m, settings, subscriptionsKey)
		}
	}
	return f
}

func fileSettings() []setting {
	return slices.DeleteFunc(allSettings(), func(s setting) bool { return s.name == configFile })
}

// at leaves out what follows an "=", since KEY=VALUE in a key's place may hold a secret.
func (f *settingsFile) at(line int, key string) string {
	key, _, _ = strings.Cut(key, "=")
	return fmt.Sprintf("%s:%d: %s", f.path, line, key)
}

func (f *settingsFile) addProblem(origin, format string, args ...any) {
	f.problems = append(f.problems, fmt.Errorf("%s: %w", origin, fmt.Errorf(format, args...)))
}

func (f *settingsFile) readSubscriptions(list member) {
	if list.value.Kind != yaml.SequenceNode || len(list.value.Content) == 0 {
		f.addProblem(f.at(list.line, list.key), "expected a list whose items start with \"- name: NAME\"")
		return
	}
	for _, item := range items(list.value) {
		origin := f.at(item.Line, list.key)
		sub := f.readSubscription(item, origin)
		switch {
		case sub.name == "" && len(list.value.Content) == 1:
			sub.name = DefaultSubscription
		case !subscriptionName.MatchString(sub.name):
			f.addProblem(origin, "each needs a name of up to 63 letters, digits, dots, dashes and underscores, not %q", sub.name)
		case slices.ContainsFunc(f.subscriptions, func(other namedLayer) bool { return other.name == sub.name }):
			f.addProblem(origin, "two have the name %q; give each its own", sub.name)
		}
		f.subscriptions = append(f.subscriptions, sub)
	}
}

func (f *settingsFile) readSubscription(item *yaml.Node, origin string) namedLayer {
	sub := namedLayer{layer: layer{}}
	for _, m := range f.members(item, origin) {
		if _, ofProcess := findSetting(settingsOf(true), m.key); ofProcess {
			f.addProblem(f.at(m.line, m.key), "this belongs to the process; move it to the top level")
		} else if m.key == nameKey {
			sub.name = strings.TrimSpace(f.scalar(m.value, f.at(m.line, m.key)))
		} else {
			f.readSetting(sub.layer, m, settingsOf(false), nameKey)
		}
	}
	return sub
}

func (f *settingsFile) readSetting(into layer, m member, settings []setting, otherKey string) {
	origin := f.at(m.line, m.key)
	s, ok := findSetting(settings, m.key)
	defer f.attribute(len(f.problems), s.name)
	switch {
	case !ok:
		f.addProblem(origin, "unknown key%s", suggest.Hint("%q", nearestSetting(m.key, append(namesOf(settings), otherKey))))
	case s.name == filterSetting && f.refuseTag(m.value, origin):
	case isNull(m.value):
	case s.shape == shapeTopics:
		into[s.name] = f.topicValues(m)
	case s.shape == shapeRoutes:
		into[s.name] = f.routeValues(m)
	case s.shape == shapePairs && m.value.Kind == yaml.MappingNode:
		into[s.name] = append(into[s.name], f.pairValues(m)...)
	case s.shape == shapePairs, s.shape == shapeList:
		values := into[s.name]
		for _, item := range items(m.value) {
			values = append(values, f.itemValues(s, item, f.at(item.Line, m.key))...)
		}
		into[s.name] = values
	default:
		into[s.name] = s.values(f.scalar(m.value, origin), origin)
	}
}

// itemValues splits pairs before it expands them, so that a line break in a
// variable cannot start another pair.
func (f *settingsFile) itemValues(s setting, item *yaml.Node, origin string) []value {
	if s.shape == shapeList {
		return s.values(f.scalar(item, origin), origin)
	}
	values := s.lines(f.unexpanded(item, origin), origin)
	for i, v := range values {
		f.checkCutSecret(v.key, item, origin)
		values[i].text = f.expand(v.text, origin)
	}
	return values
}

func (f *settingsFile) pairValues(pairs member) []value {
	var values []value
	for _, m := range f.members(pairs.value, "") {
		origin := f.at(m.line, pairs.key)
		if isNull(m.value) {
			f.addProblem(f.at(m.line, m.key), "the value is missing; put it in quotes if it starts with # or &")
		}
		f.checkCutSecret(m.key, m.value, origin)
		values = append(values, value{key: m.key, text: f.scalar(m.value, f.at(m.line, m.key)), origin: origin})
	}
	return values
}

// checkCutSecret notices the password "abc #def", of which YAML keeps "abc". A
// real comment has a space after its "#".
func (f *settingsFile) checkCutSecret(key string, n *yaml.Node, origin string) {
	cut := n.Style == 0 && len(n.LineComment) > 1 && n.LineComment[1] != ' ' && !strings.HasSuffix(n.Value, "}")
	if cut && kafkaconf.IsSecret(key) {
		f.addProblem(origin, "%s: what follows \" #\" would be dropped as a comment; put the value in single quotes", key)
	}
}

func (f *settingsFile) topicValues(topics member) []value {
	var values []value
	for _, topic := range f.members(topics.value, f.at(topics.line, topics.key)) {
		for _, m := range f.members(topic.value, f.at(topic.line, topic.key)) {
			origin := f.at(m.line, m.key)
			if !slices.Contains(topicFields, m.key) {
				f.addProblem(origin, "unknown key%s (valid: %s)", suggest.Hint("%q", nearestSetting(m.key, topicFields)), strings.Join(topicFields, ", "))
			}
			values = append(values, value{key: topic.key, field: m.key, text: strings.TrimSpace(f.scalar(m.value, origin)), origin: origin})
		}
	}
	return values
}

func (f *settingsFile) scalar(n *yaml.Node, origin string) string {
	return f.expand(f.unexpanded(n, origin), origin)
}

// unexpanded returns a scalar as it was typed, so that 007 and "no" stay text.
func (f *settingsFile) unexpanded(n *yaml.Node, origin string) string {
	switch {
	case n.Kind != yaml.ScalarNode:
		f.addProblem(origin, "expected one value, not a list or a mapping; put it in quotes if it holds \": \" or starts with [ or {")
	case !strings.HasPrefix(n.Tag, "!!"):
		f.addProblem(origin, leadingTag)
	}
	return n.Value
}

func (f *settingsFile) expand(text, origin string) string {
	expanded, err := textfile.Expand(text, f.lookup)
	if err != nil {
		f.addProblem(origin, "%w", err)
	}
	return expanded
}
