package yamlfile

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
)

const (
	// replacement stands for a byte that is not UTF-8.
	replacement = string(utf8.RuneError)
	strayByte   = "this line has a byte that is not UTF-8; save the file as UTF-8"
)

var (
	// falseSpace finds what looks like a space, or like nothing, where YAML needs a space: in the
	// indentation, and after a dash or a key's colon.
	falseSpace = regexp.MustCompile(`^[ \t]*(?:- +)*(?:-|[\w.\[\]-]+:)?([^\P{Zs} ]|\p{Cf}|\x{FFFD})`)
	control    = regexp.MustCompile(`[\x00-\x08\x0b-\x1f\x7f-\x84\x86-\x9f]`)
)

// findPasteFault looks for what a web page, a chat or a terminal adds to text that is
// copied from it. It takes the parsed documents, or nil if the text does not parse.
func findPasteFault(name, text string, parsed *yaml.Node) error {
	for i, line := range strings.Split(text, "\n") {
		fault := pasteFault(line, parsed == nil)
		if fault != "" && (parsed == nil || strings.TrimSpace(line) != "" && !isInsideText(parsed, i+1)) {
			return fmt.Errorf("%s:%d: %s", name, i+1, fault)
		}
	}
	return nil
}

func pasteFault(line string, broken bool) string {
	space := falseSpace.FindStringSubmatch(line)
	switch {
	case strings.HasPrefix(strings.TrimSpace(line), "```"), strings.HasPrefix(line, "~~~"):
		return "this line is a Markdown code fence, not YAML; remove it, and the one that goes with it"
	case broken && control.MatchString(line):
		return fmt.Sprintf("this line has the control character %+q; remove it", control.FindString(line))
	case space == nil:
		return ""
	case !utf8.ValidString(space[1]):
		return strayByte
	}
	r, _ := utf8.DecodeRuneInString(space[1])
	return fmt.Sprintf("this line has a no-break space or another invisible character (%U) where YAML needs a plain space; type the spaces again", r)
}

// isInsideText says whether a line continues a quoted or block scalar, which may hold any character.
func isInsideText(n *yaml.Node, line int) bool {
	for _, child := range slices.Backward(n.Content) {
		if child.Line <= line {
			return isInsideText(child, line)
		}
	}
	return n.Kind == yaml.ScalarNode && n.Line < line && n.Style&^yaml.TaggedStyle != 0
}

// invalidLines returns the numbers of the lines that are not valid UTF-8.
func invalidLines(text string) (numbers []int) {
	for i, line := range strings.Split(text, "\n") {
		if !utf8.ValidString(line) {
			numbers = append(numbers, i+1)
		}
	}
	return numbers
}

// strayByteLine returns the first of the invalid lines whose stray byte is in a
// key or a value, or 0 if they are all in comments. A value may span lines.
func strayByteLine(n *yaml.Node, invalid []int) int {
	if strings.Contains(n.Value, replacement) {
		if i, _ := slices.BinarySearch(invalid, n.Line); i < len(invalid) {
			return invalid[i]
		}
	}
	for _, child := range n.Content {
		if line := strayByteLine(child, invalid); line > 0 {
			return line
		}
	}
	return 0
}
