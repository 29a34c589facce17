package springconf

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/kafkasidecar/kafka-sidecar/internal/config/propfile"
	"github.com/kafkasidecar/kafka-sidecar/internal/config/yamlfile"
)

var (
	yamlExtensions = []string{".yaml", ".yml"}
	springMapping  = regexp.MustCompile(`(?m)^[^\w#!\n]*spring(\.kafka)?["']?:[ \t]*([#{&].*)?$`)
	nestedMapping  = regexp.MustCompile(`(?m)^[\w.-]+:[ \t]*\n\s+[\w.-]+:`)
	springProperty = regexp.MustCompile(`(?m)^spring\.[\w.-]+\s*=`)
)

// IsYAML goes by the text too, since a pipe has no extension and "key: value" is also a property.
func IsYAML(path, text string) bool {
	named := slices.Contains(yamlExtensions, strings.ToLower(filepath.Ext(path)))
	return springMapping.MatchString(text) ||
		named && !springProperty.MatchString(text) && (springKey.MatchString(text) || nestedMapping.MatchString(text))
}

func (f *files) parse(path, text string) ([]document, error) {
	if IsYAML(path, text) || slices.Contains(yamlExtensions, filepath.Ext(path)) && !springProperty.MatchString(text) {
		return parseYAML(path, text)
	}
	f.properties = append(f.properties, File{path, text})
	return parseProperties(path, text)
}

var keyAndValue = regexp.MustCompile(`^((?:[^\s=:\\]|\\.)*)\s*[=:]?\s*(.*)$`)

func parseProperties(path, text string) ([]document, error) {
	lines, err := propfile.Split(path, text, func(string) bool { return false })
	var documents []document
	for _, line := range lines {
		if err := line.CheckSpaces(); err != nil && strings.Contains(strings.ToLower(line.Text), "spring") {
			return nil, err
		}
		for len(documents) <= line.Document {
			documents = append(documents, document{})
		}
		m := keyAndValue.FindStringSubmatch(line.Text)
		key, keyErr := propfile.Unescape(m[1])
		text, textErr := propfile.Unescape(m[2])
		documents[line.Document].set(value{key: key, text: text, place: line.Origin, latin1: line.Latin1, err: cmp.Or(keyErr, textErr)})
	}
	return documents, err
}

// bareMavenToken is not YAML until Maven has replaced it.
var bareMavenToken = regexp.MustCompile(`(?m)^([ \t]*(?:[\w.-]+:|-)[ \t]+)(@[\w.-]+@[^\s'#]*)`)

func parseYAML(path, text string) ([]document, error) {
	roots, err := yamlfile.Parse(path, bareMavenToken.ReplaceAllString(text, "$1'$2'"))
	if err != nil {
		return nil, err
	}
	var documents []document
	for _, root := range roots {
		if root.Kind != yaml.MappingNode {
			return nil, fmt.Errorf(`%s:%d: expected lines of the form "key: value"`, path, root.Line)
		}
		d := document{}
		d.flatten(path, "", root.Line, root)
		if kind := d["kind"]; kind.text == "ConfigMap" || kind.text == "Secret" {
			return nil, fmt.Errorf("%s: this is a Kubernetes %s; name the file that it holds", kind.place, kind.text)
		}
		documents = append(documents, d)
	}
	return documents, nil
}

// maxKeyBytes bounds what flattening deep mappings can cost.
const maxKeyBytes = 1000

var errTag = errors.New("YAML takes a value that starts with ! for a tag; put it in quotes")

// flatten sets a key with dots for each value below a node.
func (d document) flatten(path, key string, line int, n *yaml.Node) {
	if n.Alias != nil {
		n = n.Alias
	}
	v := value{key: key, text: n.Value, place: fmt.Sprintf("%s:%d", path, line)}
	switch {
	case len(key) > maxKeyBytes:
	case n.Kind == yaml.MappingNode:
		d.flattenMapping(path, key, n)
	case n.Kind == yaml.SequenceNode:
		for i, item := range n.Content {
			d.flatten(path, fmt.Sprintf("%s[%d]", key, i), line, item)
		}
	case n.Tag == "!!null":
		v.text = ""
		d.set(v)
	case !strings.HasPrefix(n.Tag, "!!"):
		v.err = errTag
		d.set(v)
	case n.Style == 0:
		v.text, v.err = unquotedValue(n.Value)
		d.set(v)
	default:
		d.set(v)
	}
}

func (d document) flattenMapping(path, key string, n *yaml.Node) {
	for _, pair := range members(n) {
		d.flatten(path, strings.TrimPrefix(key+"."+keyName(pair[0]), "."), pair[0].Line, pair[1])
	}
}

// members returns a mapping's keys with their values, and before them those that "<<" merges in.
// A key gets its whole value from the first mapping that has it.
func members(n *yaml.Node) [][]*yaml.Node {
	var own, merged [][]*yaml.Node
	var sources []*yaml.Node
	taken := map[string]bool{}
	for pair := range slices.Chunk(n.Content, 2) {
		switch {
		case pair[0].Tag != "!!merge":
			own, taken[keyName(pair[0])] = append(own, pair), true
		case pair[1].Kind == yaml.SequenceNode:
			sources = append(sources, pair[1].Content...)
		default:
			sources = append(sources, pair[1])
		}
	}
	for _, source := range sources {
		if source = cmp.Or(source.Alias, source); source.Kind != yaml.MappingNode {
			continue
		}
		for _, pair := range members(source) {
			if name := keyName(pair[0]); !taken[name] {
				merged, taken[name] = append(merged, pair), true
			}
		}
	}
	return append(merged, own...)
}

func keyName(key *yaml.Node) string {
	// Without its quotes, the key [a.b] is a list to YAML.
	if len(key.Content) == 1 {
		return key.Content[0].Value
	}
	return key.Value
}
