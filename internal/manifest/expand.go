package manifest

import (
	"errors"
	"slices"

	"go.yaml.in/yaml/v3"
)

const (
	mergeTag = "!!merge"
	// maxAliased bounds what a document's aliases add to it. Every node counts
	// for nodeCost bytes beside its text.
	maxAliased = 16 << 20
	nodeCost   = 64
	maxDepth   = 200
)

var errTooLarge = errors.New("it is nested too deeply, or too large once its aliases are written out")

// Expand returns a copy of a parsed value with its aliases and merge keys written
// out. Of a repeated key the last value counts, as in Kubernetes.
func Expand(n *yaml.Node) (*Node, error) {
	budget := maxAliased
	if !fits(n, &budget, false, 0) {
		return nil, errTooLarge
	}
	return expand(n), nil
}

func fits(n *yaml.Node, budget *int, aliased bool, depth int) bool {
	if aliased {
		*budget -= nodeCost + len(n.Value)
	}
	if *budget < 0 || depth > maxDepth {
		return false
	}
	if n.Alias != nil {
		return fits(n.Alias, budget, true, depth+1)
	}
	return !slices.ContainsFunc(n.Content, func(child *yaml.Node) bool { return !fits(child, budget, aliased, depth+1) })
}

func expand(n *yaml.Node) *Node {
	if n.Alias != nil {
		expanded := expand(n.Alias)
		expanded.Line, expanded.Column = n.Line, n.Column
		return expanded
	}
	expanded := Node(*n)
	expanded.Anchor, expanded.Content = "", nil
	if n.Kind == yaml.MappingNode {
		expanded.Content = expandMembers(n)
		return &expanded
	}
	for _, item := range n.Content {
		expanded.Content = append(expanded.Content, expand(item).YAML())
	}
	return &expanded
}

func expandMembers(mapping *yaml.Node) (content []*yaml.Node) {
	places := map[string]int{}
	add := func(key, value *yaml.Node, replace bool) {
		if i, known := places[key.Value]; !known {
			places[key.Value], content = len(content), append(content, key, value)
		} else if replace {
			content[i], content[i+1] = key, value
		}
	}
	for pair := range slices.Chunk(mapping.Content, 2) {
		if pair[0].Tag != mergeTag {
			add(expand(pair[0]).YAML(), expand(pair[1]).YAML(), true)
			continue
		}
		for merged := range slices.Chunk(mergedBy(pair[1]), 2) {
			add(merged[0], merged[1], false)
		}
	}
	return content
}

// mergedBy returns the keys and values that a merge key's value brings, the strongest first.
func mergedBy(value *yaml.Node) (content []*yaml.Node) {
	expanded := expand(value)
	for _, source := range append(expanded.Items(), expanded) {
		if source.IsMapping() {
			content = append(content, source.Content...)
		}
	}
	return content
}
