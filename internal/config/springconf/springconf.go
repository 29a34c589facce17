// Package springconf finds the Kafka properties that Spring Boot would give an app's
// consumer, from the app's application.properties or application.yaml.
package springconf

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/kafkasidecar/kafka-sidecar/internal/config/textfile"
)

// A Property is one of the Java consumer's.
type Property struct {
	Name, Value string
	// Origin is the place and the key that gave it.
	Origin string
	// Err says why the value is unknown. It matters only if the property does.
	Err error
}

// A Result is what a Spring file says about Kafka.
type Result struct {
	// Properties has each name once.
	Properties []Property
	Warnings   []string
	// Unapplied are the security settings that reach no property.
	Unapplied []Unapplied
	// Files are the .properties files that apply, the weakest first.
	Files []File
	// Inactive holds the places of the values in documents that do not apply.
	Inactive map[string]bool
	// Referenced holds the names in the placeholders that were filled in.
	Referenced map[string]bool
}

// A File is a path and the text that was read from it.
type File struct{ Path, Text string }

// Unapplied is a security setting that is left out.
type Unapplied struct{ Origin, Key, Why string }

// An Environment is the process's variables, which Spring lets beat its files.
type Environment struct {
	Names  []string
	Lookup textfile.Lookup
}

// springKey leaves out the keys that Spring's deserializers read from a plain client's file.
var springKey = regexp.MustCompile(`(?im)^[^\w#!\n]*spring[._](kafka|cloud|application|profiles|config|main|datasource|ssl)[._]`)

// Recognizes says whether a file is Spring's, and not a Kafka client's own.
func Recognizes(path, text string) bool { return springKey.MatchString(text) || IsYAML(path, text) }

// Read reads a file whose text is given, and the files of its profiles beside it.
func Read(path, text string, env Environment) (Result, error) {
	r := &reader{Result: Result{Inactive: map[string]bool{}, Referenced: map[string]bool{}}, env: env, used: map[string]bool{}}
	if err := r.load(path, text); err != nil {
		return Result{}, err
	}
	r.bind()
	for _, d := range r.inactive {
		r.reportInactive(d)
	}
	if len(r.Properties) == 0 && len(r.Unapplied) == 0 {
		r.warn(path, "has no effect: it holds no setting under spring.kafka")
	}
	return r.Result, nil
}

// A reader holds the state of one Read.
type reader struct {
	Result
	env Environment
	// values is what the active documents and the variables say together.
	values document
	// profiles are the active ones, chosen says whether anything chose them, and inactive are the other documents.
	profiles []string
	chosen   bool
	inactive []document
	// used holds the folded keys that gave a property or filled a placeholder. Of a variable it holds the letters.
	used map[string]bool
}

// isUsed is also true of a key whose variable was used in its place.
func (r *reader) isUsed(key string) bool { return r.used[fold(key)] || r.used[letters(key)] }

func (r *reader) warn(origin, format string, args ...any) {
	r.Warnings = append(r.Warnings, origin+": "+fmt.Sprintf(format, args...))
}

// A value is what one key is set to. A list is its items with commas between them.
type value struct {
	key, text, place string
	// order is its position among all values, which keeps messages in the file's order.
	order  int
	latin1 bool
	// err is a fault of the text, which matters only if the value is used.
	err error
}

func (v value) origin() string {
	if v.place == "" {
		return v.key
	}
	return v.place + ": " + v.key
}

// A document is a set of values by their folded keys.
type document map[string]value

var (
	listIndex  = regexp.MustCompile(`\[\d+\]$`)
	separators = strings.NewReplacer(".", "", "-", "", "_", "", "[", "", "]", "")
	brackets   = strings.NewReplacer(".[", ".", "[", ".", "]", "")
	dashes     = strings.NewReplacer("-", "", "_", "")
)

// fold makes all spellings of a key equal, as Spring's relaxed binding does:
// group-id, groupId, group_id and GROUPID. To Spring, group.id is another key.
func fold(key string) string {
	if isVariable(key) {
		return letters(key)
	}
	return dashes.Replace(brackets.Replace(strings.ToLower(key)))
}

// letters returns a key without anything between its words.
func letters(key string) string { return separators.Replace(strings.ToLower(key)) }

// isVariable is true of a key such as SPRING_KAFKA_CLIENT_ID, in which "_" may stand for a dot or a dash.
func isVariable(key string) bool {
	return strings.HasPrefix(strings.ToUpper(key), "SPRING_") && !strings.Contains(key, ".")
}

// get returns a key's value, whose own key is empty if there is none. A variable for the key comes first.
func (d document) get(key string) value {
	if v := d[letters(key)]; isVariable(v.key) {
		return v
	}
	return d[fold(key)]
}

// dotted writes a key with dots alone between its parts.
func dotted(key string) string {
	if !strings.Contains(key, ".") {
		key = strings.ReplaceAll(key, "_", ".")
	}
	return brackets.Replace(key)
}

// cutPrefix returns the rest of a key that starts with the prefix in any spelling.
func cutPrefix(key, prefix string) (rest string, ok bool) {
	rest = dotted(key)
	for want := letters(prefix); want != ""; {
		var part string
		part, rest, _ = strings.Cut(rest, ".")
		if want, ok = strings.CutPrefix(want, letters(part)); !ok || rest == "" {
			return "", false
		}
	}
	return rest, true
}

func (d document) set(v value) {
	key := listIndex.ReplaceAllString(v.key, "")
	if list, ok := d[fold(key)]; ok && key != v.key && !strings.HasSuffix(v.key, "[0]") {
		list.text += "," + v.text
		v = list
	} else {
		v.key, v.order = key, len(d)
	}
	d[fold(key)] = v
}

// override lets a stronger document's values replace d's.
func (d document) override(stronger document) {
	for _, v := range stronger.inOrder() {
		d.set(v)
	}
}

func (d document) inOrder() []value {
	values := make([]value, 0, len(d))
	for _, key := range slices.Sorted(maps.Keys(d)) {
		values = append(values, d[key])
	}
	slices.SortStableFunc(values, func(a, b value) int { return a.order - b.order })
	return values
}
