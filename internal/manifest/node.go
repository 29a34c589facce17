package manifest

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

const (
	stringTag = "!!str"
	nullTag   = "!!null"
)

// A Node is a YAML value without aliases, merge keys or repeated keys. Its
// scalars stay as they were typed. Nil is an absent value, which can be read.
// Line is 0 in a node that was built and not parsed.
type Node yaml.Node

// YAML returns the same node as the YAML library's type.
func (n *Node) YAML() *yaml.Node { return (*yaml.Node)(n) }

// IsNull is also true of an absent value.
func (n *Node) IsNull() bool { return n == nil || n.tag() == nullTag }

// IsMapping is false of an absent value.
func (n *Node) IsMapping() bool { return n != nil && n.Kind == yaml.MappingNode }

// IsList is false of an absent value.
func (n *Node) IsList() bool { return n != nil && n.Kind == yaml.SequenceNode }

// IsString is false of a number, a boolean and null.
func (n *Node) IsString() bool { return n != nil && n.tag() == stringTag }

// tag takes a date for a string, as Kubernetes does.
func (n *Node) tag() string {
	if tag := n.YAML().ShortTag(); tag != "!!timestamp" {
		return tag
	}
	return stringTag
}

// Get follows keys through mappings.
func (n *Node) Get(keys ...string) *Node {
	for _, key := range keys {
		i := n.index(key)
		if i < 0 {
			return nil
		}
		n = (*Node)(n.Content[i+1])
	}
	return n
}

func (n *Node) index(key string) int {
	for i := 0; n.IsMapping() && i < len(n.Content); i += 2 {
		if n.Content[i].Value == key {
			return i
		}
	}
	return -1
}

// Text returns the scalar under the keys as it was typed, or "" if there is none.
func (n *Node) Text(keys ...string) string {
	if n = n.Get(keys...); n.IsNull() {
		return ""
	}
	return n.Value
}

// Items returns the items of the list under the keys, or nil if there is none.
func (n *Node) Items(keys ...string) (items []*Node) {
	if n = n.Get(keys...); n.IsList() {
		for _, item := range n.Content {
			items = append(items, (*Node)(item))
		}
	}
	return items
}

// A Member is one key of a mapping with its value.
type Member struct {
	Key   string
	Line  int
	Value *Node
}

// Members returns a mapping's members in their order, or nil for anything else.
func (n *Node) Members() (members []Member) {
	for i := 0; n.IsMapping() && i < len(n.Content); i += 2 {
		members = append(members, Member{n.Content[i].Value, n.Content[i].Line, (*Node)(n.Content[i+1])})
	}
	return members
}

// Set gives a mapping's key a value that From takes. A new key goes last.
func (n *Node) Set(key string, value any) {
	n.Put(Member{Key: key, Value: From(value)})
}

// Put is Set for a value that is not to be copied, and so keeps its lines.
func (n *Node) Put(m Member) {
	if i := n.index(m.Key); i >= 0 {
		n.Content[i+1] = m.Value.YAML()
		return
	}
	key := From(m.Key)
	key.Line = m.Line
	n.Content = append(n.Content, key.YAML(), m.Value.YAML())
}

// Delete removes a key, if it is there.
func (n *Node) Delete(key string) {
	if i := n.index(key); i >= 0 {
		n.Content = slices.Delete(n.Content, i, i+2)
	}
}

// Mapping returns the mapping under the key, which it makes if the key has no value.
func (n *Node) Mapping(key string) *Node {
	if n.Get(key).IsNull() {
		n.Set(key, Object{})
	}
	return n.Get(key)
}

// SetItems makes the items the list under the key. Without any, it removes the key.
func (n *Node) SetItems(key string, items []*Node) {
	if len(items) == 0 {
		n.Delete(key)
		return
	}
	if !n.Get(key).IsList() {
		n.Set(key, []any{})
	}
	list := n.Get(key)
	list.Content = nil
	for _, item := range items {
		list.Content = append(list.Content, item.YAML())
	}
}

// Replace gives the node another value. It keeps its place, so that only the
// lines that differ are written again.
func (n *Node) Replace(value any) {
	with := From(value)
	with.Line, with.Column = n.Line, n.Column
	*n = *with
}

// Equal compares values, whatever their style and the order of their keys.
func Equal(a, b *Node) bool {
	switch {
	case a.IsNull() || b.IsNull():
		return a.IsNull() && b.IsNull()
	case a.Kind != b.Kind || a.tag() != b.tag() || a.Value != b.Value || len(a.Content) != len(b.Content):
		return false
	case a.IsList():
		return slices.EqualFunc(a.Items(), b.Items(), Equal)
	}
	for i := 0; i < len(a.Content); i += 2 {
		j := i
		if a.Content[i].Value != b.Content[j].Value {
			j = b.index(a.Content[i].Value)
		}
		if j < 0 || !Equal((*Node)(a.Content[i+1]), (*Node)(b.Content[j+1])) {
			return false
		}
	}
	return true
}

// An Object is a mapping for From.
type Object = map[string]any

// From builds a node from objects, lists, strings, numbers, booleans and copies
// of other nodes. It leaves out the members of an object that are nil.
func From(value any) *Node {
	switch v := value.(type) {
	case *Node:
		return v.copy()
	case Object:
		return fromObject(v)
	case []any:
		return fromList(v)
	case []*Node:
		return fromList(v)
	case []string:
		return fromList(v)
	case string:
		return fromString(v)
	default:
		return &Node{Kind: yaml.ScalarNode, Value: fmt.Sprint(v)}
	}
}

// fromObject sorts the keys, but starts with those that say what the object is.
func fromObject(object Object) *Node {
	rank := func(key string) int { return slices.Index([]string{"image", "name", "kind", "apiVersion"}, key) }
	n := &Node{Kind: yaml.MappingNode}
	for _, key := range slices.SortedFunc(maps.Keys(object), func(a, b string) int { return cmp.Or(rank(b)-rank(a), strings.Compare(a, b)) }) {
		if value := object[key]; value != nil && value != any((*Node)(nil)) {
			n.Set(key, value)
		}
	}
	return n
}

func fromList[T any](items []T) *Node {
	n := &Node{Kind: yaml.SequenceNode}
	for _, item := range items {
		n.Content = append(n.Content, From(item).YAML())
	}
	return n
}

// fromString quotes what Kubernetes would read as something else, such as "on".
func fromString(text string) *Node {
	n := &Node{Kind: yaml.ScalarNode, Tag: stringTag, Value: text}
	if encoded, _ := yaml.Marshal(text); strings.HasPrefix(string(encoded), `"`) {
		n.Style = yaml.DoubleQuotedStyle
	}
	return n
}

// copy returns the value alone, without its place, style and comments.
func (n *Node) copy() *Node {
	switch {
	case n.IsNull():
		return &Node{Kind: yaml.ScalarNode, Value: "null"}
	case n.Kind == yaml.ScalarNode && (n.IsString() || n.Style != 0):
		return fromString(n.Value)
	}
	copied := &Node{Kind: n.Kind, Value: n.Value}
	for _, child := range n.Content {
		copied.Content = append(copied.Content, (*Node)(child).copy().YAML())
	}
	return copied
}
