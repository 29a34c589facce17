// Package propfile reads the syntax of Java's .properties files.
package propfile

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/magiconair/properties"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/runes"
	"golang.org/x/text/transform"
)

// A Line is one property as it is written, with its continuation lines joined.
type Line struct {
	Text, Origin string
	// Document counts the separators "#---" above the line, which Spring Boot reads.
	Document int
	// Latin1 says that the line has bytes that are not UTF-8.
	Latin1 bool
}

// Latin1Warning is for a line that is Latin1 and is used. Such bytes may be of any code page.
const Latin1Warning = "this line has a byte that is not UTF-8, and it is read as Latin-1, as Java would; save the file as UTF-8"

// Split returns the lines that are neither empty nor comments. The path is for their
// origins. A line for which isVerbatim is true is never continued.
func Split(path, text string, isVerbatim func(line string) bool) ([]Line, error) {
	var found []Line
	document, separated := 0, false
	lines := strings.Split(text, "\n")
	for i := 0; i < len(lines); i++ {
		line, origin := strings.TrimSpace(lines[i]), fmt.Sprintf("%s:%d", path, i+1)
		switch {
		case isSeparator(lines, i):
			separated = true
		case strings.HasPrefix(line, "#"), strings.HasPrefix(line, "!"):
			// To Spring, a comment before a document's first property undoes the separator.
			separated = false
		case strings.HasPrefix(line, "```"), strings.HasPrefix(line, "~~~"):
			return nil, fmt.Errorf("%s: this line is a Markdown code fence; remove it, and the one that goes with it", origin)
		case line != "":
			if separated {
				document, separated = document+1, false
			}
			var joined strings.Builder
			for verbatim := isVerbatim(line); !verbatim && continues(line); {
				if endsInEscapedSpace(lines, i) && !isOpenJAASEntry(joined.String(), line) {
					line = strings.TrimSuffix(line, `\`)
					break
				}
				joined.WriteString(strings.TrimSuffix(line, `\`))
				if i, line = i+1, ""; i < len(lines) {
					line = strings.TrimSpace(lines[i])
				}
			}
			found = append(found, newLine(joined.String()+line, origin, document))
		}
	}
	return found, nil
}

// isSeparator is true of "#---" or "!---" at the start of a line, unless a comment of the same kind is right above.
func isSeparator(lines []string, i int) bool {
	line, above := strings.TrimRight(lines[i], " \t"), strings.TrimSpace(lines[max(i-1, 0)])
	return (line == "#---" || line == "!---") && (above == line || !strings.HasPrefix(above, line[:1]))
}

var startsWithKey = regexp.MustCompile(`^[\w-]+\.[\w.\[\]-]+\s*=`)

// endsInEscapedSpace takes a space after the last backslash as Java does, if a property
// follows. Before any other line it is a slip in a value that was meant to go on.
func endsInEscapedSpace(lines []string, i int) bool {
	return i+1 < len(lines) && !strings.HasSuffix(lines[i], `\`) && startsWithKey.MatchString(lines[i+1])
}

// isOpenJAASEntry is true of a JAAS entry before its semicolon. Its options may look like properties.
func isOpenJAASEntry(earlier, line string) bool {
	const module = "LoginModule"
	return (strings.Contains(earlier, module) || strings.Contains(line, module)) && !strings.HasSuffix(strings.TrimRight(line, `\ `), ";")
}

func continues(line string) bool { return (len(line)-len(strings.TrimRight(line, `\`)))%2 == 1 }

// newLine takes Latin-1 beside UTF-8 because it is the format's own encoding, which
// deployed files rely on.
func newLine(text, origin string, document int) Line {
	latin1 := !utf8.ValidString(text)
	if latin1 {
		isStray := runes.Predicate(func(r rune) bool { return r == utf8.RuneError })
		text, _, _ = transform.String(runes.If(isStray, charmap.Windows1252.NewDecoder(), nil), text) // Every byte decodes.
	}
	return Line{strings.TrimSpace(text), origin, document, latin1}
}

var errEscape = errors.New(`an escape is malformed; write a backslash as \\`)

// Unescape reads Java's backslash escapes in a key or a value.
func Unescape(text string) (string, error) {
	if !strings.Contains(text, `\`) {
		return text, nil
	}
	loader := properties.Loader{Encoding: properties.UTF8, DisableExpansion: true}
	parsed, err := loader.LoadBytes([]byte("value=" + joinSurrogates(text)))
	if err != nil {
		return "", errEscape
	}
	return parsed.GetString("value", ""), nil
}

var backslashOrSurrogates = regexp.MustCompile(`\\\\|\\u[dD][89abAB][[:xdigit:]]{2}\\u[dD][c-fC-F][[:xdigit:]]{2}`)

// joinSurrogates reads Java's two escapes for one character past U+FFFF, which the
// library would take for two invalid ones.
func joinSurrogates(value string) string {
	return backslashOrSurrogates.ReplaceAllStringFunc(value, func(found string) string {
		var high, low rune
		if _, err := fmt.Sscanf(found, `\u%4x\u%4x`, &high, &low); err != nil {
			return found
		}
		return string(utf16.DecodeRune(high, low))
	})
}

var invisible = regexp.MustCompile(`^[^=:]*[=:]?\s*?([^\P{Zs} ]|\p{Cf})`)

// CheckSpaces refuses what looks like a space, or like nothing, in or right after the
// line's key. It would silently make the key another one.
func (l Line) CheckSpaces() error {
	if m := invisible.FindStringSubmatch(l.Text); m != nil {
		return fmt.Errorf("%s: this line has a no-break space or another invisible character (%U) around its key; type the key and the spaces again",
			l.Origin, []rune(m[1])[0])
	}
	return nil
}
