package kafkaconf

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/kafkasidecar/kafka-sidecar/internal/config/propfile"
)

// An Entry is one property, with the place where it was written.
type Entry struct {
	Name, Value, Origin string
}

func (e Entry) errorf(format string, args ...any) error {
	return fmt.Errorf("%s: %w", e.place(), fmt.Errorf(format, args...))
}

// place names the property once, though the key of Spring's that gave it may end in its name.
func (e Entry) place() string {
	if strings.HasSuffix(e.Origin, "."+e.Name) {
		return e.Origin
	}
	return e.Origin + ": " + e.Name
}

// A name needs a dot, or to be a word with a value, so that a stray line of a secret
// is never taken for one and shown.
var assignment = regexp.MustCompile(`^([\w-]+(?:\.[\w-]+)+)(?:\s*[=:]\s*|\s+)(.*)$|^([a-z_]{1,12})\s*[=:]\s*(.*)$|^([A-Za-z_-]{1,40})\s*=\s*([^=\s].*)$`)

func parseEntry(line propfile.Line) (Entry, bool) {
	m := assignment.FindStringSubmatch(line.Text)
	if m == nil {
		return Entry{}, false
	}
	return Entry{strings.ToLower(m[1] + m[3] + m[5]), strings.TrimSpace(m[2] + m[4] + m[6]), line.Origin}, true
}

// isVerbatim is true of the secrets that only librdkafka has.
func isVerbatim(name string) bool {
	return name == Password || name == Username || name == clientSecret
}

func splitLines(path, text string) ([]propfile.Line, error) {
	return propfile.Split(path, text, func(line string) bool {
		e, _ := parseEntry(propfile.Line{Text: line})
		return isVerbatim(e.Name)
	})
}

// readProperties reads lines of either dialect. Java's has escapes, while in
// librdkafka's a backslash is itself. A file is Java's if any of its names is.
func (f *File) readProperties(lines []propfile.Line) error {
	var entries []Entry
	var problems []error
	for _, line := range lines {
		e, ok := parseEntry(line)
		if !ok {
			problems = append(problems, explainLine(line))
			continue
		}
		if entries = append(entries, e); line.Latin1 {
			f.warn(e, propfile.Latin1Warning)
		}
	}
	f.java = f.java || slices.ContainsFunc(entries, func(e Entry) bool { return isJavaOnly(e.Name) })
	f.librdkafka = !f.java && slices.ContainsFunc(entries, func(e Entry) bool { return isLibrdkafkaOnly(e.Name) })
	for i, e := range entries {
		if f.java && !isVerbatim(e.Name) {
			var err error
			if entries[i].Value, err = propfile.Unescape(e.Value); err != nil {
				problems = append(problems, e.errorf("%w", err))
			}
		}
	}
	if err := errors.Join(problems...); err != nil {
		return err
	}
	// Variables wait until here, or a backslash in one would count as an escape.
	expand := newExpander(entries, f.env.Lookup)
	for _, e := range entries {
		problems = append(problems, f.add(e, expand))
	}
	return errors.Join(problems...)
}

func explainLine(line propfile.Line) error {
	if err := line.CheckSpaces(); err != nil {
		return err
	}
	return fmt.Errorf(`%s: this line is not KEY=VALUE; if it continues the one before, end that one with \`, line.Origin)
}
