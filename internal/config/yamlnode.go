package config

import (
	"fmt"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/kafkasidecar/kafka-sidecar/internal/config/textfile"
	"github.com/kafkasidecar/kafka-sidecar/internal/config/yamlfile"
)

var bareTag = regexp.MustCompile(`^(&\S+\s+)?!(\s|$)`)

// parseYAML returns the file's one document, or nil when it is empty.
func parseYAML(path string) (*yaml.Node, error) {
	text, err := textfile.Read(path)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	documents, err := yamlfile.Parse(path, text)
	switch {
	case err != nil || len(documents) == 0:
		return nil, err
	case len(documents) > 1:
		return nil, fmt.Errorf("%s:%d: a second document starts here; list several consumers under \"subscriptions\"", path, documents[1].Line)
	}
	markBareTags(documents[0], strings.Split(text, "\n"))
	return documents[0], nil
}

// markBareTags marks each value after a lone "!" as tagged. The parser drops that tag
// without a trace, which would turn the expression "! tombstone" into its opposite.
func markBareTags(root *yaml.Node, lines []string) {
	characters := map[int][]rune{}
	var visit func(*yaml.Node)
	visit = func(n *yaml.Node) {
		if n.Kind == yaml.ScalarNode && n.Line <= len(lines) {
			if characters[n.Line] == nil {
				characters[n.Line] = []rune(lines[n.Line-1])
			}
			from := characters[n.Line][min(n.Column-1, len(characters[n.Line])):]
			if bareTag.MatchString(string(from[:min(len(from), len(n.Anchor)+16)])) {
				n.Style |= yaml.TaggedStyle
			}
		}
		for _, child := range n.Content {
			visit(child)
		}
	}
	visit(root)
}

func resolved(n *yaml.Node) *yaml.Node {
	if n.Alias != nil {
		return n.Alias
	}
	return n
}

func isNull(n *yaml.Node) bool { return n.Kind == yaml.ScalarNode && n.Tag == "!!null" }

// items takes anything but a sequence as a sequence of one.
func items(n *yaml.Node) []*yaml.Node {
	if n.Kind != yaml.SequenceNode {
		return []*yaml.Node{n}
	}
	found := make([]*yaml.Node, len(n.Content))
	for i, item := range n.Content {
		found[i] = resolved(item)
	}
	return found
}

// A member is one key of a mapping, with its value.
type member struct {
	key   string
	line  int
	value *yaml.Node
}

// members lists a mapping's own keys, and then those that "<<" merges in.
func (f *settingsFile) members(n *yaml.Node, origin string) []member {
	if n.Kind != yaml.MappingNode {
		f.addProblem(origin, "expected lines of the form \"key: value\"")
		return nil
	}
	var own, merged []member
	lines := map[string]int{}
	for i := 0; i < len(n.Content); i += 2 {
		key, value := resolved(n.Content[i]), resolved(n.Content[i+1])
		if key.Tag == "!!merge" {
			for _, source := range items(value) {
				merged = append(merged, f.members(source, f.at(key.Line, "<<"))...)
			}
			continue
		}
		if first, twice := lines[key.Value]; twice {
			f.addProblem(f.at(key.Line, key.Value), "line %d sets this key too; keep one, with a list if it has several values", first)
		}
		lines[key.Value] = key.Line
		own = append(own, member{key.Value, key.Line, value})
	}
	for _, m := range merged {
		if _, set := lines[m.key]; !set {
			lines[m.key], own = m.line, append(own, m)
		}
	}
	return own
}
