package inject

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/kafkasidecar/kafka-sidecar/charts"
	"github.com/kafkasidecar/kafka-sidecar/internal/manifest"
)

// valuesKey is where a chart that depends on the library has its values.
const valuesKey = "sidecar"

// A File is parsed YAML, with the name that messages give it. Root is nil if it is empty.
type File struct {
	Name string
	Root *yaml.Node
}

// A valueTree is the chart's default values, with the user's merged in.
type valueTree struct {
	root   *manifest.Node
	schema valueSchema
	// settingsSources names where the settings came from.
	settingsSources []string
}

func mergeValues(options Options, functionValues *manifest.Node) (*valueTree, error) {
	defaults, err := manifest.Parse(charts.LibraryValues)
	if err != nil {
		return nil, err
	}
	t := &valueTree{root: manifest.From(defaults)}
	if t.schema, err = newValueSchema(); err != nil {
		return nil, err
	}
	var problems []error
	add := func(source string, given *manifest.Node, err error) {
		if err == nil {
			err = t.add(source, given)
		}
		problems = append(problems, err)
	}
	for _, file := range options.Values {
		given, err := file.expand()
		if given.Get(valuesKey) != nil {
			given = given.Get(valuesKey)
		}
		add(file.Name, given, err)
	}
	add("the function's input", functionValues, nil)
	if file := options.Settings; file != nil {
		given, err := file.expand()
		add(file.Name, under(given, settingsKey), err)
	}
	for _, assignment := range options.Set {
		given, err := parseAssignment(assignment)
		add("--set", given, err)
	}
	for _, name := range options.Secrets {
		problems = append(problems, t.schema.check("--secret", manifest.From(object{"secrets": []string{name}})))
	}
	return t, errors.Join(problems...)
}

// expand returns a mapping, which may be empty.
func (f File) expand() (*manifest.Node, error) {
	if f.Root == nil {
		return manifest.From(object{}), nil
	}
	if f.Root.Kind != yaml.MappingNode {
		return nil, fmt.Errorf("%s:%d: expected lines of the form \"key: value\"", f.Name, f.Root.Line)
	}
	if first, again := repeatedKey(f.Root); again != nil {
		return nil, fmt.Errorf("%s:%d: line %d sets this key too; keep one, with a list if it has several values", f.Name, again.Line, first.Line)
	}
	expanded, err := manifest.Expand(f.Root)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", f.Name, err)
	}
	return expanded, nil
}

func repeatedKey(n *yaml.Node) (first, again *yaml.Node) {
	seen := map[string]*yaml.Node{}
	for i, child := range n.Content {
		if n.Kind == yaml.MappingNode && i%2 == 0 && child.Tag != "!!merge" {
			if seen[child.Value] != nil {
				return seen[child.Value], child
			}
			seen[child.Value] = child
		}
		if first, again = repeatedKey(child); again != nil {
			return first, again
		}
	}
	return nil, nil
}

// parseAssignment reads PATH=VALUE. As in Helm, "\." is a dot within a key.
func parseAssignment(assignment string) (value *manifest.Node, err error) {
	path, text, ok := strings.Cut(assignment, "=")
	keys := regexp.MustCompile(`(\\\.|[^.])+`).FindAllString(strings.TrimPrefix(path, valuesKey+"."), -1)
	if !ok || len(keys) == 0 {
		return nil, errors.New("--set: write it as PATH=VALUE, such as resources.limits.memory=256Mi")
	}
	switch {
	case text == "":
		value = manifest.From("")
	case strings.ContainsAny(text[:1], `[{"'`):
		if value, err = manifest.Parse(text); err != nil {
			return nil, fmt.Errorf("--set %s: a value that starts with a bracket or a quote must be YAML, such as [a, b]", path)
		}
	default:
		value = &manifest.Node{Kind: yaml.ScalarNode, Value: text}
		value.Tag = value.YAML().ShortTag()
	}
	for _, key := range slices.Backward(keys) {
		value = under(value, strings.ReplaceAll(key, `\.`, "."))
	}
	return value, nil
}

// under returns a mapping with this one member.
func under(value *manifest.Node, key string) *manifest.Node {
	mapping := manifest.From(object{})
	mapping.Put(manifest.Member{Key: key, Value: value})
	return mapping
}

func (t *valueTree) add(source string, given *manifest.Node) error {
	if given.IsNull() {
		return nil
	}
	if !given.IsMapping() {
		return fmt.Errorf("%s: expected lines of the form \"key: value\"", origin(source, given.Line))
	}
	for _, m := range given.Members() {
		switch {
		case m.Value.IsNull() && (m.Key == settingsKey || t.root.Text(m.Key) != ""):
			// No pod can be made without these.
			given.Delete(m.Key)
		case m.Key != settingsKey:
			readBooleans(m.Value)
		case !m.Value.IsMapping():
			return fmt.Errorf("%s: settings: expected lines of the form \"key: value\"", origin(source, m.Line))
		case !slices.Contains(t.settingsSources, source):
			t.settingsSources = append(t.settingsSources, source)
		}
	}
	if err := t.schema.check(source, given); err != nil {
		return err
	}
	merge(t.root, given)
	return nil
}

func origin(source string, line int) string {
	if line == 0 || strings.HasPrefix(source, "--") {
		return source
	}
	return fmt.Sprintf("%s:%d", source, line)
}

// readBooleans turns a bare yes, no, on or off into the boolean that Helm takes it for.
func readBooleans(n *manifest.Node) {
	var b bool
	if n.IsString() && n.Style == 0 && n.YAML().Decode(&b) == nil {
		n.Replace(b)
	}
	for _, item := range n.Items() {
		readBooleans(item)
	}
	for _, m := range n.Members() {
		readBooleans(m.Value)
	}
}

// merge follows Helm: mappings merge, anything else replaces, and null removes.
func merge(into, given *manifest.Node) {
	for _, m := range given.Members() {
		switch old := into.Get(m.Key); {
		case old != nil && m.Value.IsNull():
			into.Delete(m.Key)
		case old.IsMapping() && m.Value.IsMapping():
			merge(old, m.Value)
		default:
			// The key too is replaced, since messages name its line.
			into.Delete(m.Key)
			into.Put(m)
		}
	}
}
