package springconf

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/kafkasidecar/kafka-sidecar/internal/config/propfile"
)

// maxPlaceholders and maxValueBytes bound one value, and so end placeholders that hold each other.
const (
	maxPlaceholders = 200
	maxValueBytes   = 1 << 20
)

// ErrRandom is the fault of a value that holds ${random.uuid} or its like.
var ErrRandom = errors.New("it holds a random value, which would be another at each start; write a fixed one")

var (
	errCircular = errors.New("its placeholders refer to each other without end, or are too many")
	mavenToken  = regexp.MustCompile(`^@[\w.-]+@$`)
	encrypted   = regexp.MustCompile(`^(\{cipher\}|ENC\(.*\)$)`)
)

// text returns a value with its placeholders filled in, and marks it as used.
func (r *reader) text(v value) (string, error) {
	e := &expansion{reader: r}
	text, err := e.value(v)
	return strings.Trim(text, "\r\n"), err
}

// textOf is text for a key that may be unset.
func (r *reader) textOf(key string) (string, error) { return r.textIn(r.values, key) }

func (r *reader) textIn(d document, key string) (string, error) {
	v := d.get(key)
	if v.key == "" {
		return "", nil
	}
	text, err := r.text(v)
	if err != nil {
		return "", fmt.Errorf("%s: %w", v.origin(), err)
	}
	return strings.TrimSpace(text), nil
}

// An expansion fills in the placeholders of one value.
type expansion struct {
	*reader
	count int
}

func (e *expansion) value(v value) (string, error) {
	if v.latin1 && !e.used[fold(v.key)] {
		e.warn(v.origin(), propfile.Latin1Warning)
	}
	e.used[fold(v.key)] = true
	switch {
	case v.err != nil:
		return "", v.err
	case mavenToken.MatchString(v.text):
		return "", errors.New("the build fills this value in; name the built file, or write ${VARIABLE}")
	case encrypted.MatchString(v.text):
		return "", errors.New("the value is encrypted for the Java app; write ${VARIABLE}, and give the plain value in that")
	}
	return e.expand(v.text)
}

// expand replaces ${name} and ${name:default}, which may hold further placeholders.
func (e *expansion) expand(text string) (string, error) {
	var out strings.Builder
	for {
		before, after, found := strings.Cut(text, "${")
		end := indexOutsideBraces(after, '}')
		if !found || end < 0 {
			return out.String() + text, nil
		}
		if e.count++; e.count > maxPlaceholders || out.Len() > maxValueBytes {
			return "", errCircular
		}
		if literal, escaped := strings.CutSuffix(before, `\`); escaped {
			out.WriteString(literal + "${" + after[:end+1])
		} else {
			filled, err := e.fill(after[:end])
			if err != nil {
				return "", err
			}
			out.WriteString(before + filled)
		}
		text = after[end+1:]
	}
}

func indexOutsideBraces(text string, wanted byte) int {
	depth := 0
	for i := range len(text) {
		switch {
		case text[i] == wanted && depth == 0:
			return i
		case text[i] == '{':
			depth++
		case text[i] == '}':
			depth--
		}
	}
	return -1
}

var placeholderName = regexp.MustCompile(`^[\w.\[\]-]{1,120}$`)

func (e *expansion) fill(placeholder string) (string, error) {
	// Spring would read Kafka's ${env:NAME} as the text NAME, which nobody means.
	name, fallback := strings.TrimPrefix(placeholder, "env:"), ""
	colon := indexOutsideBraces(name, ':')
	if colon >= 0 {
		name, fallback = name[:colon], name[colon+1:]
	}
	name, err := e.expand(name)
	if err != nil {
		return "", err
	}
	e.Referenced[name] = true
	if text, ok := e.variable(name); ok {
		e.used[letters(name)] = true
		return text, nil
	}
	// Only a name such as ${kafka.user-name} finds the other spellings of its key.
	if v := e.values.get(name); v.key != "" && (name == v.key || name == strings.ToLower(name) && !strings.Contains(name, "_")) {
		return e.value(v)
	}
	switch {
	case strings.HasPrefix(name, "random."):
		return "", ErrRandom
	case colon >= 0:
		return e.expand(fallback)
	case !placeholderName.MatchString(name):
		return "", errors.New("it holds a placeholder that names no key or variable")
	}
	return "", fmt.Errorf("nothing sets ${%s}; set the variable %s, or write ${%[1]s:default}", name, variableNames(name)[1])
}

// variableNames lists the variables that stand for a key.
func variableNames(key string) []string {
	upper := strings.ToUpper(strings.ReplaceAll(key, ".", "_"))
	return []string{key, strings.ReplaceAll(upper, "-", "_"), strings.ReplaceAll(upper, "-", "")}
}

// variable's result is never taken for syntax.
func (r *reader) variable(key string) (string, bool) {
	for _, name := range variableNames(key) {
		if text, ok := r.env.Lookup(name); ok {
			return strings.TrimRight(text, "\r\n"), true
		}
	}
	return "", false
}
