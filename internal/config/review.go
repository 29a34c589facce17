package config

import (
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/kafkasidecar/kafka-sidecar/internal/exit"
)

// placeholderPrefix and a variable's name stand in for a value that is not known yet.
const placeholderPrefix = "value-of-"

// ReadYAML parses a file as it would a settings file, and returns nil for an empty
// one. Its error carries exit code 2.
func ReadYAML(path string) (*yaml.Node, error) {
	root, err := parseYAML(path)
	return root, exit.Usage(err)
}

// Elsewhere describes a sidecar that will run on another machine, where its files are.
type Elsewhere struct {
	// Settings is its parsed settings file, which messages call Name.
	Settings *yaml.Node
	Name     string
	// Environ is all of its environment. A variable is nil if its value is not known yet.
	Environ map[string]*string
}

// A Review is what valid settings need of the place where they run.
type Review struct {
	// Paths are the files and Unix sockets that the settings name.
	Paths []Reference
	// Listeners are the API's TCP addresses, each with the name of its setting as its origin.
	Listeners []Reference
	Warnings  []string
}

// A Reference is a path or an address, with the place where it was written.
type Reference struct{ Text, Origin string }

// Review checks the settings as far as that can be done here. Its error carries exit code 2.
func (e Elsewhere) Review() (Review, error) {
	env, loader := e.environment(), &Loader{flags: layer{}, allowAbsent: true}
	file := readSettings(e.Settings, e.Name, env.lookup, false)
	process := newBuilder(env.layer(settingsOf(true)), file.top)
	if process.problems = file.problems; len(process.problems) > 0 {
		return Review{}, usageError(process)
	}
	subs := loader.applySources(env, process, file)
	all := append(slices.Clone(subs), process)

	// Settings cannot be checked against each other once a placeholder has failed as a value.
	if !e.dropPlaceholderProblems(all) && usageError(all...) == nil {
		resolveAll(process, subs, []string{"brokers", "group", "topic"})
		if e.dropPlaceholderProblems(all) {
			return review(process, all), nil
		}
	}
	return review(process, all), usageError(all...)
}

func (e Elsewhere) environment() *environment {
	env := newEnvironment(nil)
	for name, text := range e.Environ {
		if env.values[name] = placeholderPrefix + name; text != nil {
			env.values[name] = *text
		}
	}
	return env
}

// dropPlaceholderProblems removes the problems of values that are not known yet, and
// says whether there were any.
func (e Elsewhere) dropPlaceholderProblems(builders []*builder) (dropped bool) {
	var origins []string
	for name, text := range e.Environ {
		if text == nil {
			origins = append(origins, name)
		}
	}
	for _, b := range builders {
		for _, l := range b.layers {
			for _, v := range slices.Concat(slices.Collect(maps.Values(l))...) {
				if strings.Contains(v.text, placeholderPrefix) {
					origins = append(origins, v.origin)
				}
			}
		}
	}
	for _, b := range builders {
		before := len(b.problems)
		b.problems = slices.DeleteFunc(b.problems, func(problem error) bool {
			return slices.ContainsFunc(origins, func(origin string) bool { return strings.Contains(problem.Error(), origin+": ") })
		})
		dropped = dropped || len(b.problems) < before
	}
	return dropped
}

func review(process *builder, all []*builder) (r Review) {
	for _, s := range allSettings() {
		for _, b := range all {
			for _, v := range b.valuesOf(s) {
				found := Reference{s.pathIn(v), v.origin}
				if found.Text != "" && !strings.Contains(found.Text, placeholderPrefix) && !slices.Contains(r.Paths, found) {
					r.Paths = append(r.Paths, found)
				}
			}
		}
	}
	for _, listener := range []Reference{{process.process.GRPCListen, "grpc-listen"}, {process.process.HTTPListen, "http-listen"}} {
		if _, _, ok := splitAddress(listener.Text); ok {
			r.Listeners = append(r.Listeners, listener)
		}
	}
	// That files are absent here is no news.
	r.Warnings = slices.DeleteFunc(process.process.Warnings, func(warning string) bool {
		return strings.HasSuffix(warning, "it must exist where the sidecar runs")
	})
	return r
}

// pathIn returns the file or socket that a value of the setting names, or "".
func (s setting) pathIn(v value) string {
	text := strings.TrimSpace(v.text)
	switch {
	case strings.HasSuffix(s.argument, "FILE"):
		return text
	case s.argument == "PATH", s.argument == "ADDRESS" && strings.HasPrefix(text, unixPrefix):
		path, _ := parseSocket(text)
		return path
	case s.shape == shapePairs && text != "probe" && (strings.HasSuffix(v.key, ".location") || strings.HasSuffix(v.key, ".file")):
		return text
	}
	return ""
}
