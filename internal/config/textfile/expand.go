package textfile

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
)

// A Lookup finds an environment variable, as os.LookupEnv does.
type Lookup func(name string) (string, bool)

var reference = regexp.MustCompile(`\$\$\{|\$\{(?:env:)?([A-Za-z_]\w*)(:-[^}]*)?\}`)

// Expand replaces ${NAME}, ${NAME:-default} and Java's ${env:NAME}. "$${" stands
// for "${", and any other "$" for itself. Call it on a value that is parsed
// already, so that what a variable holds is never taken for syntax.
func Expand(text string, lookup Lookup) (string, error) {
	var unset []error
	expanded := reference.ReplaceAllStringFunc(text, func(found string) string {
		m := reference.FindStringSubmatch(found)
		name, fallback := m[1], m[2]
		if name == "" {
			return "${"
		}
		value, ok := lookup(name)
		if value == "" && fallback != "" {
			return strings.TrimPrefix(fallback, ":-")
		}
		if !ok {
			unset = append(unset, fmt.Errorf("the variable %s is not set; set it, or write ${%[1]s:-default}", name))
		}
		return strings.TrimRight(value, "\r\n")
	})
	return expanded, errors.Join(unset...)
}
