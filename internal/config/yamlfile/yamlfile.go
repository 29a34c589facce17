// Package yamlfile parses YAML that a person typed or pasted. It refuses what the parser
// would misread, and its errors name the line and the cause.
package yamlfile

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// expandedLimit bounds a file with its aliases written out. Every node counts
// for nodeCost bytes, which also ends an alias that holds itself.
const (
	expandedLimit = 4 << 20
	nodeCost      = 64
)

var (
	syntaxError   = regexp.MustCompile(`^yaml: (?:line (\d+): )?(.*)`)
	unknownAnchor = regexp.MustCompile(`unknown anchor '(.*)' referenced`)
)

// Parse returns the roots of the documents that are not empty. The name is for errors.
func Parse(name, text string) ([]*yaml.Node, error) {
	// The parser refuses a byte that is not UTF-8 even in a comment.
	valid := strings.ToValidUTF8(text, replacement)
	all := &yaml.Node{}
	for decoder := yaml.NewDecoder(strings.NewReader(valid)); ; {
		var document yaml.Node
		err := decoder.Decode(&document)
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return nil, cmp.Or(findPasteFault(name, text, nil), explainSyntax(name, valid, err))
		}
		if root := document.Content[0]; root.Tag != "!!null" {
			all.Content = append(all.Content, root)
		}
	}
	if budget := expandedLimit; !fits(all, &budget) {
		return nil, fmt.Errorf("%s: the file is too large once its aliases are written out", name)
	}
	if line := strayByteLine(all, invalidLines(text)); line > 0 {
		return nil, fmt.Errorf("%s:%d: %s", name, line, strayByte)
	}
	return all.Content, findPasteFault(name, text, all)
}

// explainSyntax hides an unknown anchor, which is often a password that starts with "*".
func explainSyntax(name, text string, err error) error {
	if m := unknownAnchor.FindStringSubmatch(err.Error()); m != nil {
		before, _, _ := strings.Cut(text, "*"+m[1])
		return fmt.Errorf("%s:%d: an alias has no anchor; put a value that starts with * in quotes", name, strings.Count(before, "\n")+1)
	}
	m := syntaxError.FindStringSubmatch(err.Error())
	if m == nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	// The parser gives no number for the first line.
	number, _ := strconv.Atoi(cmp.Or(m[1], "1"))
	// It may name the line on which the value above the tab begins.
	lines := strings.Split(text, "\n")
	for i := max(number, 1) - 1; i < min(number+1, len(lines)); i++ {
		if strings.HasPrefix(strings.TrimLeft(lines[i], " "), "\t") {
			return fmt.Errorf("%s:%d: found a tab in the indentation; indent with spaces", name, i+1)
		}
	}
	return fmt.Errorf("%s:%d: %s; indent with spaces, and put a value with special characters in single quotes", name, number, m[2])
}

func fits(n *yaml.Node, budget *int) bool {
	*budget -= nodeCost + len(n.Value)
	if *budget < 0 {
		return false
	}
	for _, child := range n.Content {
		if !fits(child, budget) {
			return false
		}
	}
	return n.Alias == nil || fits(n.Alias, budget)
}
