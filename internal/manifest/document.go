package manifest

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"go.yaml.in/yaml/v3"
)

// A document is a part of the stream's text, which may hold no value.
type document struct {
	text string
	// number counts the documents that hold a value, from 1.
	number int
	// linesBefore is what to add to a node's line to get the stream's.
	linesBefore int
	isJSON      bool

	// parsed is what the text says, and value what it is to say.
	parsed *yaml.Node
	value  *Node
	// followers are new documents to write after this one.
	followers []*Node
}

func (d *document) at(line int) string {
	return fmt.Sprintf("document %d, line %d", d.number, d.linesBefore+max(line, 1))
}

func (d *document) parse() (err error) {
	if d.isJSON {
		if d.parsed, err = parseJSON(d.text); err == nil {
			d.value, err = Expand(d.parsed)
		}
	} else {
		d.parsed, d.value, err = parseYAML(terminated(d.text))
	}
	if err != nil {
		return d.explain(err)
	}
	// Indented with such spaces, a line parses as a key of an outer mapping.
	if key := keyWithFalseSpace(d.value); key != nil {
		return fmt.Errorf("%s: %s", d.at(key.Line), falseSpaceFault)
	}
	return nil
}

// Parse reads one YAML document. It returns nil for an empty one.
func Parse(text string) (*Node, error) {
	_, value, err := parseYAML(text)
	return value, err
}

var errSecondDocument = errors.New(`something follows the "---" that starts the next document; give that a line of its own`)

func parseYAML(text string) (parsed *yaml.Node, value *Node, err error) {
	var first, second yaml.Node
	decoder := yaml.NewDecoder(strings.NewReader(text))
	if err := decoder.Decode(&first); errors.Is(err, io.EOF) {
		return nil, nil, nil
	} else if err != nil {
		return nil, nil, err
	}
	if err := decoder.Decode(&second); err == nil {
		return nil, nil, errSecondDocument
	} else if !errors.Is(err, io.EOF) {
		return nil, nil, err
	}
	value, err = Expand(first.Content[0])
	return first.Content[0], value, err
}

// render returns the text itself, unless the value has changed or has followers.
// separator is the line that goes before each of those.
func (d *document) render(separator string) (text string, err error) {
	text = d.text
	switch {
	case d.value == nil || Equal(expand(d.parsed), d.value):
	case d.isJSON:
		text, err = encodeJSON(d.value, d.text)
	default:
		text, err = patch(terminated(d.text), d.parsed, d.value)
	}
	for i := 0; i < len(d.followers) && err == nil; i++ {
		var follower string
		l := layoutOf(d.text, d.parsed)
		if d.isJSON {
			follower, err = encodeJSON(d.followers[i], d.text)
		} else {
			follower, err = l.encode(writable(d.followers[i]))
		}
		text = terminated(text) + l.withLineEnds(separator) + follower
	}
	if err != nil {
		return "", fmt.Errorf("%s: %w", d.at(1), err)
	}
	return text, nil
}
