package manifest

import (
	"strings"
	"unicode/utf8"
)

// otherLineEnds are what the YAML parser counts as a line's end beside "\n".
const otherLineEnds = "\r\u0085\u2028\u2029"

// splitLines keeps each line's end, and numbers lines as the YAML parser does.
func splitLines(text string) (lines []string) {
	for text != "" {
		end := len(text)
		if i := strings.IndexAny(text, "\n"+otherLineEnds); i >= 0 {
			_, size := utf8.DecodeRuneInString(text[i:])
			if strings.HasPrefix(text[i:], "\r\n") {
				size++
			}
			end = i + size
		}
		lines, text = append(lines, text[:end]), text[end:]
	}
	return lines
}

func indentation(line string) int { return len(line) - len(strings.TrimLeft(line, " ")) }

func isBlank(line string) bool { return strings.Trim(line, " \t\n"+otherLineEnds) == "" }

func isComment(line string) bool { return strings.HasPrefix(strings.TrimLeft(line, " \t"), "#") }

// isSeparator is true of a line that is between documents and part of none.
func isSeparator(line string) bool {
	for _, marker := range []string{"---", "..."} {
		if rest, ok := strings.CutPrefix(line, marker); ok {
			return isBlank(rest) || isComment(rest) && rest[0] != '#'
		}
	}
	return strings.HasPrefix(line, "%YAML ")
}

// terminated ends the last line, as kubectl does before it parses.
func terminated(text string) string {
	if text == "" || strings.HasSuffix(text, "\n") {
		return text
	}
	return text + layout{crlf: strings.Contains(text, "\r\n")}.withLineEnds("\n")
}
