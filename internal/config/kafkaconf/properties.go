package kafkaconf

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/magiconair/properties"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/runes"
	"golang.org/x/text/transform"

	"github.com/kafkasidecar/kafka-sidecar/internal/config/textfile"
)

// An Entry is one property, with the place where it was written.
type Entry struct {
	Name, Value, Origin string
}

func (e Entry) errorf(format string, args ...any) error {
	return fmt.Errorf("%s: %s: %w", e.Origin, e.Name, fmt.Errorf(format, args...))
}

// A name needs a dot, or to be short, so that a stray line of a secret is never
// taken for one and shown.
var assignment = regexp.MustCompile(`^([\w-]+(?:\.[\w-]+)+)(?:\s*[=:]\s*|\s+)(.*)$|^([a-z_]{1,12})\s*[=:]\s*(.*)$`)

var configProvider = regexp.MustCompile(`\$\{(file|directory|dir|secrets|vault):`)

// readProperties reads a file of either dialect. Java's has escapes, while in
// librdkafka's a backslash is itself. A file is Java's if any of its names is.
func readProperties(path string, lookup textfile.Lookup) ([]Entry, error) {
	text, err := textfile.Read(path)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	entries, err := splitEntries(path, decode(text))
	problems := []error{err}
	java := slices.ContainsFunc(entries, func(e Entry) bool { return isJavaOnly(e.Name) })
	for i, e := range entries {
		if java && !isVerbatim(e.Name) {
			if e.Value, err = unescape(e.Value); err != nil {
				problems = append(problems, e.errorf(`an escape is malformed; write a backslash as \\`))
			}
		}
		if configProvider.MatchString(e.Value) {
			problems = append(problems, e.errorf("config providers are not run; use ${VARIABLE}, --sasl-password-file or --kafka-secret-file"))
		}
		// Variables wait until here, or a backslash in one would count as an escape.
		if e.Name != jaasConfig {
			if e.Value, err = textfile.Expand(e.Value, lookup); err != nil {
				problems = append(problems, e.errorf("%w", err))
			}
		}
		entries[i] = e
	}
	return entries, errors.Join(problems...)
}

// decode reads both of the format's encodings: UTF-8, and Java's Latin-1 as Windows extends it.
func decode(text string) string {
	isStray := runes.Predicate(func(r rune) bool { return r == utf8.RuneError })
	decoded, _, _ := transform.String(runes.If(isStray, charmap.Windows1252.NewDecoder(), nil), text) // Every byte decodes.
	return decoded
}

// isVerbatim is true of the secrets that only librdkafka has.
func isVerbatim(name string) bool {
	return name == Password || name == Username || name == clientSecret
}

func splitEntries(path, text string) ([]Entry, error) {
	var entries []Entry
	var problems []error
	lines := strings.Split(text, "\n")
	for i := 0; i < len(lines); i++ {
		line, origin := strings.TrimSpace(lines[i]), fmt.Sprintf("%s:%d", path, i+1)
		if line == "" || line[0] == '#' || line[0] == '!' {
			continue
		}
		m := assignment.FindStringSubmatch(line)
		if strings.HasPrefix(line, "```") {
			return nil, fmt.Errorf("%s: this line is a Markdown code fence; remove it, and the one that goes with it", origin)
		}
		if m == nil {
			problems = append(problems, fmt.Errorf(`%s: this line is not KEY=VALUE; if it continues the one before, end that one with \`, origin))
			continue
		}
		name, parts := strings.ToLower(m[1]+m[3]), []string{m[2] + m[4]}
		for last := 0; !isVerbatim(name) && continues(parts[last]); last++ {
			parts[last] = strings.TrimSuffix(parts[last], `\`)
			i++
			if i == len(lines) {
				break
			}
			parts = append(parts, strings.TrimSpace(lines[i]))
		}
		entries = append(entries, Entry{name, strings.TrimSpace(strings.Join(parts, "")), origin})
	}
	return entries, errors.Join(problems...)
}

func continues(line string) bool { return (len(line)-len(strings.TrimRight(line, `\`)))%2 == 1 }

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

func unescape(value string) (string, error) {
	loader := properties.Loader{Encoding: properties.UTF8, DisableExpansion: true}
	parsed, err := loader.LoadBytes([]byte("value=" + joinSurrogates(value)))
	if err != nil {
		return "", err
	}
	return parsed.GetString("value", ""), nil
}
