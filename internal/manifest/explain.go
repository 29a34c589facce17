package manifest

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
)

// falseSpace matches what looks like a space and is none to YAML. Text from a web page has it.
const falseSpace = `[^\P{Zs} ]`

const falseSpaceFault = "this line has a no-break space where YAML needs a plain one; type the spaces again"

// explain quotes nothing of the document, which may be a Secret.
func (d *document) explain(err error) error {
	cause, isSyntax := strings.CutPrefix(err.Error(), "yaml: ")
	if !isSyntax {
		return fmt.Errorf("%s: %w", d.at(1), err)
	}
	for _, f := range d.faults(cause) {
		if i := slices.IndexFunc(splitLines(d.text), f.isIn); i >= 0 {
			return fmt.Errorf("%s: %s", d.at(i+1), f.message)
		}
	}
	line := 1
	if number, rest, ok := strings.Cut(strings.TrimPrefix(cause, "line "), ": "); ok {
		line, _ = strconv.Atoi(number)
		cause = rest
	}
	fix := "indent with spaces, and put a value with special characters in quotes"
	if strings.Contains(d.text, "{{") {
		fix += `; if this is a chart's template, give the output of "helm template"`
	}
	return fmt.Errorf("%s or soon after: not valid YAML: %s; %s", d.at(line), cause, fix)
}

// A fault is a mistake that one line shows, and that the parser's own error does not name.
type fault struct {
	isIn    func(line string) bool
	message string
}

// faults returns those that can be the cause of a syntax error, the surest first.
func (d *document) faults(cause string) []fault {
	matching := func(pattern string) func(string) bool { return regexp.MustCompile(pattern).MatchString }
	faults := []fault{
		{isNotText, "this line has a control character, or a byte that is not UTF-8; save the file as UTF-8"},
		{matching("^```"), "this line is a Markdown code fence, not YAML; remove it, and the one that goes with it"},
	}
	if mayBeJSON := matching(`^\s*(\{|/[/*])`); mayBeJSON(d.text) {
		faults = append(faults, fault{matching(`^\s*/[/*]`), "JSON has no comments; remove this one"})
	}
	if anchor, ok := strings.CutPrefix(cause, "unknown anchor '"); ok {
		alias := regexp.QuoteMeta("*" + strings.TrimSuffix(anchor, "' referenced"))
		faults = append(faults, fault{matching(alias), "an alias has no anchor in this document; put a value that starts with * in quotes"})
	}
	// A text may hold such spaces, so they count only if the document parses without them.
	if _, err := Parse(regexp.MustCompile(falseSpace).ReplaceAllString(d.text, " ")); err == nil {
		faults = append(faults, fault{matching(`^[ -]*([\w./-]+:)?` + falseSpace), falseSpaceFault})
	}
	return faults
}

func isNotText(line string) bool {
	return !utf8.ValidString(line) || strings.ContainsFunc(line, func(r rune) bool { return unicode.IsControl(r) && !unicode.IsSpace(r) })
}

// keyWithFalseSpace returns the first key without quotes that starts with one, or nil. A dash may come before it.
func keyWithFalseSpace(value *Node) (key *yaml.Node) {
	isFalseSpace := func(r rune) bool { return r != ' ' && unicode.Is(unicode.Zs, r) }
	if value == nil {
		return nil
	}
	anyNode(value.YAML(), func(n *yaml.Node) bool {
		for i := 0; n.Kind == yaml.MappingNode && i < len(n.Content) && key == nil; i += 2 {
			if strings.IndexFunc(strings.TrimPrefix(n.Content[i].Value, "-"), isFalseSpace) == 0 && n.Content[i].Style == 0 {
				key = n.Content[i]
			}
		}
		return key != nil
	})
	return key
}
