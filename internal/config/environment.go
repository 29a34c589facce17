package config

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/kafkasidecar/kafka-sidecar/internal/config/suggest"
)

// serviceLink matches what Kubernetes injects for a Service called "sidecar", or
// one whose name starts so.
var serviceLink = regexp.MustCompile(`_(SERVICE_HOST|SERVICE_PORT(_\w+)?|PORT(_\d+_(TCP|UDP|SCTP)(_\w+)?)?)$`)

// An environment remembers which of its variables were asked for.
type environment struct {
	values map[string]string
	used   map[string]bool
}

func newEnvironment(entries []string) *environment {
	e := &environment{values: map[string]string{}, used: map[string]bool{}}
	for _, entry := range entries {
		name, text, _ := strings.Cut(entry, "=")
		e.values[name] = text
	}
	return e
}

// lookup returns a variable and marks it as used. Other goroutines call it once
// loading is over. By then used is nil, and nothing is written.
func (e *environment) lookup(name string) (string, bool) {
	if e.used != nil {
		e.used[name] = true
	}
	text, ok := e.values[name]
	return text, ok
}

// layer returns what the variables say about the settings. An empty one counts as
// unset, since templates write those.
func (e *environment) layer(settings []setting) layer {
	found := layer{}
	for _, s := range settings {
		if s.onlyInFile() {
			continue
		}
		names := []string{s.variable()}
		if s.shorthand != "" {
			names = append(names, variablePrefix+s.shorthand)
		}
		for _, name := range names {
			if text, ok := e.lookup(name); ok && (strings.TrimSpace(text) != "" || s.mayBeEmpty) {
				found[s.name] = append(found[s.name], s.lines(text, name)...)
			}
		}
	}
	return found
}

// checkUnused reports the SIDECAR_ variables that nothing read. Only a near miss is an
// error, because other programs in a pod may use the prefix too.
func (e *environment) checkUnused() (problems []error, warnings []string) {
	settings := slices.DeleteFunc(allSettings(), setting.onlyInFile)
	for _, name := range slices.Sorted(maps.Keys(e.values)) {
		given, ours := strings.CutPrefix(name, variablePrefix)
		if !ours || e.used[name] || serviceLink.MatchString(name) {
			continue
		}
		switch nearest, found := findSetting(settings, nearestSetting(given, namesOf(settings))); {
		case !found:
			warnings = append(warnings, name+": has no effect: it is no setting")
		case suggest.Distance(given, nearest.name) <= min(2, len(given)/4):
			problems = append(problems, fmt.Errorf("%s: unknown variable; the nearest is %s", name, nearest.variable()))
		default:
			warnings = append(warnings, fmt.Sprintf("%s: has no effect: it is no setting; the nearest is %s", name, nearest.variable()))
		}
	}
	e.used = nil
	return problems, warnings
}
