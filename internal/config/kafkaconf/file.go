package kafkaconf

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/kafkasidecar/kafka-sidecar/internal/config/springconf"
	"github.com/kafkasidecar/kafka-sidecar/internal/config/textfile"
)

// A File is what a --kafka-config file says.
type File struct {
	// Settings are the sidecar's own, by the names of their flags.
	Settings []Entry
	// Warnings name what has no effect, and what to do instead.
	Warnings []string
	// Registry is the properties for a schema registry, as they were written.
	Registry []Entry

	properties []Entry
	unapplied  []springconf.Unapplied
	// java and librdkafka say whose file it is. Neither is set if all its names are common to both.
	java, librdkafka bool

	path    string
	regular bool
	env     springconf.Environment
}

// ReadFile reads a file that was written for librdkafka, for Java or for Spring Boot.
// Variables lists the names that lookup knows.
func ReadFile(path string, lookup textfile.Lookup, variables ...string) (*File, error) {
	text, err := textfile.Read(path)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	f := &File{path: path, regular: isRegular(path), env: springconf.Environment{Names: variables, Lookup: lookup}}
	if springconf.Recognizes(path, text) {
		return f, f.readSpring(text)
	}
	lines, err := splitLines(path, text)
	if err != nil {
		return nil, err
	}
	return f, f.readProperties(lines)
}

// Reread returns what the file says now. A pipe can be read only once, and stays as it was.
func (f *File) Reread() (*File, error) {
	if !f.regular {
		return f, nil
	}
	return ReadFile(f.path, f.env.Lookup, f.env.Names...)
}

func (f *File) add(e Entry, expand expander) (err error) {
	e.Name = canonical(e.Name)
	// A JAAS entry is parsed first, so that a quote in a variable is no syntax.
	if e.Name != jaasConfig {
		e.Value, err = expand(e.Value)
	}
	if err == nil {
		err = f.translate(e, expand)
	}
	if err != nil {
		return e.errorf("%w", err)
	}
	return nil
}

// whyIgnored is empty for a property that has an effect.
func whyIgnored(name string) string {
	if name == Brokers || name == "group.id" || name == "auto.offset.reset" {
		return ""
	}
	return cmp.Or(whyOwned(name), whyWithoutEffect(name))
}

func (f *File) translate(e Entry, expand expander) (err error) {
	var translated []Entry
	setting := map[string]string{Brokers: "brokers", "group.id": "group", "max.poll.records": "max-batch"}[e.Name]
	switch {
	case setting != "":
		f.set(setting, e.Value, e)
	case e.Name == "auto.offset.reset":
		f.addStart(e)
	case isForRegistry(e.Name):
		f.Registry = append(f.Registry, e)
	case isStoreType(e.Name):
		err = checkStoreType(e.Value)
	case agreesWithSidecar(e), isProviderSetting(e.Name), javaNames[e.Name] != "" && e.Value == "-1", e.Name == jaasConfig && e.Value == "":
	case whyIgnored(e.Name) != "":
		f.ignore(e, whyIgnored(e.Name))
	case e.Name == jaasConfig:
		translated, err = f.translateJAAS(e, expand)
	case isHandlerClass(e.Name):
		translated, err = translateHandler(e)
	case e.Name == tokenEndpoint && strings.HasPrefix(e.Value, "file:"):
		f.set("sasl-token-file", strings.TrimPrefix(strings.TrimPrefix(e.Value, "file:"), "//"), e)
	default:
		translated = []Entry{f.nearest(e)}
	}
	f.properties = append(f.properties, translated...)
	return err
}

func (f *File) set(setting, value string, from Entry) {
	f.Settings = append(f.Settings, Entry{setting, value, from.place()})
}

func (f *File) warn(e Entry, text string) { f.Warnings = append(f.Warnings, e.place()+": "+text) }

func (f *File) ignore(e Entry, why string) { f.warn(e, "has no effect: "+why) }

func (f *File) addStart(e Entry) {
	switch strings.ToLower(e.Value) {
	case "latest", "largest", "end":
		// Of a repeated property the last counts.
		f.Settings = slices.DeleteFunc(f.Settings, func(earlier Entry) bool { return earlier.Name == "start" })
		f.ignore(e, "latest is never taken over, because a group whose offsets have expired looks new, "+
			"and would skip every waiting record; if this group really is to begin at the end, set --start latest")
	case "earliest", "smallest", "beginning":
		f.set("start", "earliest", e)
	case "error":
		f.set("start", "none", e)
	default:
		f.set("start", e.Value, e)
	}
}
