package manifest

import (
	"strings"
	"unicode"

	"go.yaml.in/yaml/v3"
)

// A layout is how a document was written, which new lines in it follow.
type layout struct {
	// indentLists puts a list's dashes further in than its key.
	indentLists bool
	crlf        bool
}

// Encode writes a value as YAML, in the layout of kubectl and Helm.
func Encode(n *Node) (string, error) { return layout{}.encode(writable(n)) }

func (l layout) encode(n *yaml.Node) (string, error) {
	var text strings.Builder
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(2)
	if !l.indentLists {
		encoder.CompactSeqIndent()
	}
	if err := encoder.Encode(n); err != nil {
		return "", err
	}
	err := encoder.Close()
	return l.withLineEnds(text.String()), err
}

func (l layout) withLineEnds(text string) string {
	if l.crlf {
		return strings.ReplaceAll(text, "\n", "\r\n")
	}
	return text
}

func layoutOf(text string, root *yaml.Node) layout {
	indented, _ := firstListIsIndented(root)
	return layout{indentLists: indented, crlf: strings.Contains(text, "\r\n")}
}

func firstListIsIndented(n *yaml.Node) (indented, found bool) {
	for i, child := range n.Content {
		if n.Kind == yaml.MappingNode && i%2 == 1 && isBlock(child) && child.Kind == yaml.SequenceNode && child.Anchor == "" {
			return child.Column > n.Content[i-1].Column, true
		}
		if indented, found = firstListIsIndented(child); found {
			return indented, true
		}
	}
	return false, false
}

func isBlock(n *yaml.Node) bool { return len(n.Content) > 0 && n.Style&yaml.FlowStyle == 0 }

// writable returns a copy without comments, in styles that the encoder writes faithfully.
func writable(n *Node) *yaml.Node {
	w := &yaml.Node{Kind: n.Kind, Tag: n.Tag, Value: n.Value, Style: n.Style}
	switch {
	case n.IsNull():
		return From(n).YAML()
	case n.Kind != yaml.ScalarNode:
		if holdsNew(n.YAML()) {
			w.Style &^= yaml.FlowStyle
		}
	case strings.ContainsAny(n.Value, otherLineEnds), strings.Contains(n.Value, "\n") && !suitsBlockScalar(n.Value):
		w.Style = n.Style&yaml.TaggedStyle | yaml.DoubleQuotedStyle
	case n.Style&yaml.FoldedStyle != 0, strings.Contains(n.Value, "\n"):
		w.Style = n.Style&yaml.TaggedStyle | yaml.LiteralStyle
	}
	for _, child := range n.Content {
		w.Content = append(w.Content, writable((*Node)(child)))
	}
	return w
}

// suitsBlockScalar is false where the value would depend on the indentation or on the lines after it.
func suitsBlockScalar(text string) bool {
	return strings.TrimLeftFunc(text, unicode.IsSpace) == text && !strings.HasSuffix(text, "\n\n")
}

func holdsNew(n *yaml.Node) bool {
	return anyNode(n, func(n *yaml.Node) bool { return n.Line == 0 })
}

// anyNode tries a node and all that it holds. It does not follow aliases.
func anyNode(n *yaml.Node, test func(*yaml.Node) bool) bool {
	if test(n) {
		return true
	}
	for _, child := range n.Content {
		if anyNode(child, test) {
			return true
		}
	}
	return false
}
