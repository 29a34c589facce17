package manifest

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// A patcher rewrites a YAML document so that it has another value, and keeps
// every line that need not change. It descends through block mappings and lists,
// and writes anything else that differs again as a whole.
type patcher struct {
	lines []string
	layout
	// stale holds the nodes whose anchor is gone or has another value now. Aliases
	// of them are written out, so that a change reaches no other place.
	stale map[*yaml.Node]bool
	err   error
}

// A span is the lines from one index up to another.
type span struct{ from, to int }

// An entry is a mapping's member or a list's item, with the index of its first line.
type entry struct {
	start      int
	key, value *yaml.Node
}

// patch takes the document's text, what that parses to, and the value that it should have.
func patch(text string, old *yaml.Node, value *Node) (string, error) {
	p := &patcher{lines: splitLines(text), layout: layoutOf(text, old), stale: map[*yaml.Node]bool{}}
	if patched, ok := p.collection(old, value, span{0, len(p.lines)}); ok && p.err == nil && parsesTo(patched, value) {
		return patched, nil
	}
	// The document is in flow style, or its lines do not follow its structure.
	whole, err := p.encode(writable(value))
	if err != nil || !parsesTo(whole, value) {
		return "", errors.New("it cannot be written again with the same meaning; remove its YAML tags and complex keys")
	}
	return strings.Join(p.lines[:p.endOfComments()], "") + whole, nil
}

func parsesTo(text string, value *Node) bool {
	_, parsed, err := parseYAML(text)
	return err == nil && Equal(parsed, value)
}

// endOfComments returns the first line that is neither blank nor a comment.
func (p *patcher) endOfComments() int {
	return max(0, slices.IndexFunc(p.lines, func(line string) bool { return !isBlank(line) && !isComment(line) }))
}

// collection patches a block mapping or list, which ends the span. It returns
// false if that cannot be done line by line.
func (p *patcher) collection(old *yaml.Node, value *Node, s span) (string, bool) {
	if !isBlock(old) || old.Kind != value.Kind || len(value.Content) == 0 {
		return "", false
	}
	p.stale[old] = !Equal(expand(old), value)
	if old.Kind == yaml.MappingNode {
		return p.mapping(old, value, s)
	}
	return p.list(old, value, s)
}

func (p *patcher) mapping(old *yaml.Node, value *Node, s span) (string, bool) {
	column := old.Content[0].Column - 1
	var entries []entry
	last := map[string]*yaml.Node{}
	for pair := range slices.Chunk(old.Content, 2) {
		key := pair[0]
		if key.Kind != yaml.ScalarNode || key.Line <= s.from || key.Line > s.to || indentation(p.lines[key.Line-1]) != column {
			return "", false
		}
		entries, last[key.Value] = append(entries, entry{key.Line - 1, key, pair[1]}), key
	}
	// inherited is what the merge keys that stay still give.
	inherited := &Node{Kind: yaml.MappingNode}
	text, after := p.eachEntry(entries, column, s, func(e entry, body span) string {
		key, was, now := e.key, e.value, value.Get(e.key.Value)
		switch {
		case key.Tag == mergeTag:
			merged := &Node{Kind: yaml.MappingNode, Content: mergedBy(was)}
			if p.hasStaleAlias(was) || slices.ContainsFunc(merged.Members(), func(m Member) bool { return value.Get(m.Key) == nil }) {
				return p.drop(was)
			}
			inherited.Content = append(inherited.Content, merged.Content...)
			return p.text(body)
		case now == nil, last[key.Value] != key && p.hasStaleAlias(was):
			return p.drop(key, was)
		case last[key.Value] != key:
			return p.text(body)
		}
		return p.member(key, was, now, body)
	})
	added := &Node{Kind: yaml.MappingNode}
	for pair := range slices.Chunk(value.Content, 2) {
		if given := inherited.Get(pair[0].Value); last[pair[0].Value] == nil && (given == nil || !Equal(given, (*Node)(pair[1]))) {
			added.Content = append(added.Content, pair...)
		}
	}
	return text + p.write(writable(added), column) + after, true
}

func (p *patcher) member(key, was *yaml.Node, now *Node, body span) string {
	if p.canStay(was, now) {
		return p.text(body)
	}
	if text, ok := p.collection(was, now, body); ok {
		return text
	}
	p.drop(key, was)
	member := writable(&Node{Kind: yaml.MappingNode, Content: []*yaml.Node{key, now.YAML()}})
	commented := member.Content[1]
	if isBlock(commented) {
		commented = member.Content[0]
	}
	commented.LineComment = cmp.Or(key.LineComment, was.LineComment)
	return p.write(member, key.Column-1)
}

func (p *patcher) list(old *yaml.Node, value *Node, s span) (string, bool) {
	starts, column := p.dashes(s)
	if len(starts) != len(old.Content) {
		return "", false
	}
	entries := make([]entry, len(starts))
	for i, start := range starts {
		entries[i] = entry{start: start, value: old.Content[i]}
	}
	items := value.Items()
	text, after := p.eachEntry(entries, column, s, func(e entry, body span) (text string) {
		was := e.value
		for len(items) > 0 && items[0].Line == 0 {
			text, items = text+p.writeItems(items[:1], column), items[1:]
		}
		if len(items) == 0 || items[0].Line != was.Line || items[0].Column != was.Column {
			return text + p.drop(was)
		}
		now := items[0]
		items = items[1:]
		return text + p.item(was, now, body, column)
	})
	return text + p.writeItems(items, column) + after, true
}

// dashes finds the lines that start the items of the outermost list in a span.
func (p *patcher) dashes(s span) (starts []int, column int) {
	for i := s.from; i < s.to; i++ {
		indent := indentation(p.lines[i])
		rest, dashed := strings.CutPrefix(p.lines[i][indent:], "-")
		if dashed && (isBlank(rest) || rest[0] == ' ') && (starts == nil || indent == column) {
			starts, column = append(starts, i), indent
		}
	}
	return starts, column
}

func (p *patcher) item(was *yaml.Node, now *Node, body span, column int) string {
	if p.canStay(was, now) {
		return p.text(body)
	}
	// Without its dash, the first line is like the others.
	first := p.lines[body.from]
	p.lines[body.from] = first[:column] + " " + first[column+1:]
	text, ok := p.collection(was, now, body)
	if ok && indentation(text) > column {
		return text[:column] + "-" + text[column+1:]
	}
	p.drop(was)
	return p.writeItems([]*Node{now}, column)
}

// eachEntry has rewrite replace the entries, and keeps the comments and blank lines
// between them. Those after the last are returned apart.
func (p *patcher) eachEntry(entries []entry, column int, s span, rewrite func(e entry, body span) string) (text, after string) {
	var out strings.Builder
	done := s.from
	for i, e := range entries {
		end := s.to
		if i+1 < len(entries) {
			end = entries[i+1].start
		}
		for end > e.start+1 && isBetweenEntries(p.lines[end-1], column, e.value) {
			end--
		}
		out.WriteString(p.text(span{done, e.start}))
		out.WriteString(rewrite(e, span{e.start, end}))
		done = end
	}
	return out.String(), p.text(span{done, s.to})
}

// isBetweenEntries is false of a line that may belong to a block scalar at the end of the entry before.
func isBetweenEntries(line string, column int, before *yaml.Node) bool {
	for len(before.Content) > 0 {
		before = before.Content[len(before.Content)-1]
	}
	if before.Style&(yaml.LiteralStyle|yaml.FoldedStyle) == 0 {
		return isBlank(line) || isComment(line)
	}
	return isBlank(line) && !strings.HasSuffix(before.Value, "\n\n") || isComment(line) && indentation(line) <= column
}

func (p *patcher) canStay(was *yaml.Node, now *Node) bool {
	return Equal(expand(was), now) && !p.hasStaleAlias(was)
}

func (p *patcher) hasStaleAlias(n *yaml.Node) bool {
	return anyNode(n, func(n *yaml.Node) bool { return n.Alias != nil && p.stale[n.Alias] })
}

// drop notes that the nodes' anchors are gone, and returns no text.
func (p *patcher) drop(nodes ...*yaml.Node) string {
	for _, n := range nodes {
		p.stale[n] = true
		p.drop(n.Content...)
	}
	return ""
}

func (p *patcher) text(s span) string { return strings.Join(p.lines[s.from:s.to], "") }

func (p *patcher) writeItems(items []*Node, column int) string {
	list := &yaml.Node{Kind: yaml.SequenceNode}
	for _, item := range items {
		list.Content = append(list.Content, writable(item))
	}
	return p.write(list, column)
}

// write returns the lines of a collection's entries, indented to the column.
func (p *patcher) write(entries *yaml.Node, column int) string {
	if len(entries.Content) == 0 {
		return ""
	}
	text, err := p.encode(entries)
	p.err = cmp.Or(p.err, err)
	var indented strings.Builder
	for line := range strings.Lines(text) {
		if strings.Trim(line, "\r\n") != "" {
			indented.WriteString(strings.Repeat(" ", column))
		}
		indented.WriteString(line)
	}
	return indented.String()
}
