package manifest

import (
	"encoding/json"
	"errors"
	"io"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"go.yaml.in/yaml/v3"
)

// splitJSON cuts a text after each of its JSON objects and the rest of that line.
// It returns nil if the text is anything else.
func splitJSON(text string) (parts []string) {
	decoder := jsontext.NewDecoder(strings.NewReader(text), jsontext.AllowDuplicateNames(true))
	start := 0
	for decoder.PeekKind() == '{' {
		if decoder.SkipValue() != nil {
			return nil
		}
		end := len(text) - len(strings.TrimLeft(text[decoder.InputOffset():], " \t\r\n"))
		parts, start = append(parts, text[start:end]), end
	}
	if _, err := decoder.ReadToken(); !errors.Is(err, io.EOF) {
		return nil
	}
	return parts
}

// A jsonParser reads JSON into YAML's nodes. The YAML parser refuses some JSON,
// such as an escaped surrogate pair.
type jsonParser struct {
	*jsontext.Decoder
	text         string
	offset, line int
}

func parseJSON(text string) (*yaml.Node, error) {
	p := &jsonParser{Decoder: jsontext.NewDecoder(strings.NewReader(text), jsontext.AllowDuplicateNames(true)), text: text, line: 1}
	return p.value()
}

func (p *jsonParser) value() (*yaml.Node, error) {
	token, err := p.ReadToken()
	if err != nil {
		return nil, err
	}
	end := int(p.InputOffset())
	p.line, p.offset = p.line+strings.Count(p.text[p.offset:end], "\n"), end
	n := &yaml.Node{Kind: yaml.ScalarNode, Line: p.line}
	switch token.Kind() {
	case '{':
		n.Kind = yaml.MappingNode
	case '[':
		n.Kind = yaml.SequenceNode
	case '"':
		n.Tag, n.Style, n.Value = stringTag, yaml.DoubleQuotedStyle, token.String()
		return n, nil
	default:
		// YAML would take a number that is too large for a string.
		if n.Value = token.String(); (*Node)(n).IsString() {
			n.Tag = "!!float"
		}
		return n, nil
	}
	for p.PeekKind() != '}' && p.PeekKind() != ']' {
		child, err := p.value()
		if err != nil {
			return nil, err
		}
		n.Content = append(n.Content, child)
	}
	_, err = p.ReadToken()
	return n, err
}

// JSON writes a value on one line, with its keys in their order.
func (n *Node) JSON() (string, error) { return encodeJSON(n, "") }

// encodeJSON indents as the text like does, which is JSON too.
func encodeJSON(n *Node, like string) (string, error) {
	var options []jsontext.Options
	if _, second, ok := strings.Cut(strings.TrimSpace(like), "\n"); ok {
		options = append(options, jsontext.WithIndent(strings.TrimSuffix(second, strings.TrimLeft(second, " \t"))))
	}
	var text strings.Builder
	err := writeJSON(jsontext.NewEncoder(&text, options...), n)
	return layout{crlf: strings.Contains(like, "\r\n")}.withLineEnds(text.String()), err
}

func writeJSON(encoder *jsontext.Encoder, n *Node) error {
	begin, end := jsontext.BeginArray, jsontext.EndArray
	switch {
	case n.IsString():
		return encoder.WriteToken(jsontext.String(n.Value))
	case n.Kind == yaml.ScalarNode:
		return writeJSONLiteral(encoder, n)
	case n.IsMapping():
		begin, end = jsontext.BeginObject, jsontext.EndObject
	}
	err := encoder.WriteToken(begin)
	for i := 0; i < len(n.Content) && err == nil; i++ {
		if n.IsMapping() && i%2 == 0 {
			err = encoder.WriteToken(jsontext.String(n.Content[i].Value))
		} else {
			err = writeJSON(encoder, (*Node)(n.Content[i]))
		}
	}
	if err != nil {
		return err
	}
	return encoder.WriteToken(end)
}

// writeJSONLiteral keeps a number's digits, unless it is in a form that only YAML has.
func writeJSONLiteral(encoder *jsontext.Encoder, n *Node) error {
	literal := []byte(n.Value)
	if !json.Valid(literal) {
		var value any
		err := n.YAML().Decode(&value)
		if err == nil {
			literal, err = json.Marshal(value)
		}
		if err != nil {
			return errors.New("a value has no form in JSON; put it in quotes")
		}
	}
	return encoder.WriteValue(literal)
}
