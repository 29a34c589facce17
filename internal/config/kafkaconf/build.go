package kafkaconf

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/kafkasidecar/kafka-sidecar/internal/config/suggest"
)

// Input is everything that the user said about one cluster.
type Input struct {
	Brokers []string
	// Schemes are the security protocols that stood before brokers' addresses.
	Schemes []Entry
	// File, if there is one, gives way to Properties, and those to SecretFiles,
	// whose values are paths. Later entries win.
	File                    *File
	Properties, SecretFiles []Entry
	TokenFile, MSKRegion    string
	// AllowAbsent leaves files that do not exist unchecked. Incomplete says that File
	// is one of those, so the other properties are not checked against each other.
	AllowAbsent, Incomplete bool
}

type builder struct {
	Settings
	origins map[string]string
	// fromFile holds the properties that nothing but the file sets.
	fromFile map[string]bool
	// java says that the file is Java's.
	java     bool
	warnings []string
	problems []error
}

// Build checks the input, against librdkafka too, without using the network.
func Build(in Input) (settings Settings, warnings []string, err error) {
	b := merge(in)
	if in.Incomplete {
		return b.Settings, b.warnings, errors.Join(b.problems...)
	}
	if len(b.problems) == 0 {
		b.resolveGroup()
		b.reconcile()
		b.dropUnused()
		b.resolveProtocol(in.Schemes)
		b.resolveLogin(in.Brokers)
	}
	if len(b.problems) == 0 {
		checked := b.Settings
		if in.AllowAbsent {
			checked = b.withoutAbsentFiles()
		}
		b.verify(checked)
	}
	if in.File != nil {
		b.checkUnapplied(in.File.unapplied)
	}
	if in.File != nil && in.File.regular {
		b.Reread, b.RereadPath = rereader(in.File, b.fromFile), in.File.path
	}
	return b.Settings, b.warnings, errors.Join(b.problems...)
}

func merge(in Input) *builder {
	b := &builder{
		Settings: Settings{
			Properties:  map[string]string{Brokers: strings.Join(in.Brokers, ",")},
			SecretFiles: map[string]string{},
			TokenFile:   in.TokenFile,
			MSKRegion:   in.MSKRegion,
		},
		origins:  map[string]string{},
		fromFile: map[string]bool{},
	}
	if in.File != nil {
		b.java = in.File.java
		for _, e := range in.File.properties {
			b.set(e)
			b.fromFile[e.Name] = true
		}
	}
	for _, e := range in.Properties {
		if e, ok := b.checkAllowed(e); ok {
			b.set(e)
		}
	}
	for _, e := range in.SecretFiles {
		if e, ok := b.checkAllowed(e); ok {
			b.setSecretFile(e)
		}
	}
	return b
}

func isRegular(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular()
}

var propertyName = regexp.MustCompile(`^[\w.{}-]{1,80}$`)

// checkAllowed returns the entry under its canonical name, and whether the user may set it.
func (b *builder) checkAllowed(e Entry) (Entry, bool) {
	e.Name = canonical(e.Name)
	delete(b.fromFile, e.Name)
	switch {
	case !propertyName.MatchString(e.Name):
		b.problems = append(b.problems, fmt.Errorf("%s: what stands before = is not a property's name", e.Origin))
	case agreesWithSidecar(e):
	case whyOwned(e.Name) != "":
		b.problems = append(b.problems, e.errorf("cannot be set: %s", whyOwned(e.Name)))
	case isJavaOnly(e.Name) && e.Name != truststore && e.Name != truststorePassword:
		b.problems = append(b.problems, e.errorf("this is Java's property; put it in a file and name that with --kafka-config"))
	default:
		return e, true
	}
	return e, false
}

func (b *builder) setSecretFile(e Entry) {
	if !isCredential(e.Name) {
		b.problems = append(b.problems, e.errorf("only user names, passwords, secrets and PEM text are read from files; use -X"))
		return
	}
	delete(b.Properties, e.Name)
	b.SecretFiles[e.Name], b.origins[e.Name] = e.Value, e.Origin
}

// set stores a property. An empty value undoes a weaker source.
func (b *builder) set(e Entry) {
	value, err := b.normalize(e)
	if err != nil {
		b.problems = append(b.problems, e.errorf("%w", err))
	}
	b.origins[e.Name] = e.Origin
	if value == "" {
		delete(b.Properties, e.Name)
	} else {
		b.Properties[e.Name] = value
	}
}

var secondProperty = regexp.MustCompile(`[,; ]\s*([a-z]+(?:\.[a-z]+)+)=`)

func (b *builder) normalize(e Entry) (string, error) {
	if strings.ContainsRune(e.Value, 0) {
		return "", errors.New("the value holds a NUL byte")
	}
	if IsSecret(e.Name) {
		return strings.Trim(e.Value, "\r\n"), nil
	}
	value := strings.TrimSpace(e.Value)
	if m := secondProperty.FindStringSubmatch(value); m != nil && slices.Contains(knownNames(), m[1]) {
		return "", fmt.Errorf("%s follows in the same value; give each property its own -X, or its own line", m[1])
	}
	switch {
	case e.Name == "ssl.endpoint.identification.algorithm":
		return cmp.Or(strings.ToLower(value), "none"), nil
	case value == "":
		return "", nil
	case e.Name == Mechanism:
		return normalizeMechanism(value)
	case e.Name == assignors:
		return b.normalizeAssignors(e)
	case enumerations[e.Name] != nil:
		return suggest.Choose(value, enumerations[e.Name])
	case slices.Contains(integerNames, e.Name):
		n, err := strconv.ParseInt(value, 10, 32)
		if err != nil {
			return "", fmt.Errorf("%q is not a whole number that fits 32 bits; write digits only, with no unit", value)
		}
		return strconv.FormatInt(n, 10), nil
	}
	return value, nil
}

func (b *builder) normalizeAssignors(e Entry) (string, error) {
	kept, dropped, err := translateAssignors(e.Value)
	if err == nil && len(dropped) > 0 {
		b.warnings = append(b.warnings, e.errorf("only %s is used, because librdkafka lacks %s or cannot offer it beside that",
			strings.Join(kept, ","), strings.Join(dropped, ",")).Error())
	}
	return strings.Join(kept, ","), err
}

// resolveGroup lets a file that was written for the classic protocol serve the new one.
func (b *builder) resolveGroup() {
	if b.Properties["group.protocol"] != "consumer" {
		return
	}
	for _, name := range []string{"session.timeout.ms", "heartbeat.interval.ms", assignors} {
		if b.fromFile[name] {
			b.drop(name, "the broker decides it under group.protocol=consumer")
		}
	}
}

// drop leaves out one of the file's properties.
func (b *builder) drop(name, why string) {
	delete(b.Properties, name)
	delete(b.fromFile, name)
	b.warn(name, "has no effect: "+why)
}

func (b *builder) namesFromFile() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(b.fromFile)), func(name string) bool { return !b.has(name) })
}

func (b *builder) has(name string) bool { return b.Properties[name] != "" || b.SecretFiles[name] != "" }

func (b *builder) entry(name string) Entry {
	return Entry{Name: name, Origin: cmp.Or(b.origins[name], "Kafka settings")}
}

func (b *builder) addProblem(name, format string, args ...any) {
	b.problems = append(b.problems, b.entry(name).errorf(format, args...))
}

func (b *builder) warn(name, text string) {
	b.warnings = append(b.warnings, b.entry(name).errorf("%s", text).Error())
}

func (b *builder) verify(settings Settings) {
	properties, err := settings.Read()
	faults := []error{err}
	if err == nil {
		faults = Verify(properties)
	}
	for _, fault := range faults {
		switch of, ok := errors.AsType[*PropertyError](fault); {
		case !ok:
			b.problems = append(b.problems, fault)
		case !errors.Is(fault, errUnknown) || !b.excuseUnknown(of.Name):
			b.addProblem(of.Name, "%w", of.Err)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(properties)) {
		if value := properties[name]; isCredential(name) && strings.Trim(value, " \t") != value {
			b.warn(name, "begins or ends with a space, which counts as part of it")
		}
	}
}

// rereader returns what reads a file's credentials again. One that has vanished
// is taken for a file that is being written.
func rereader(old *File, fromFile map[string]bool) func() (map[string]string, error) {
	credentials := func(f *File) map[string]string {
		found := map[string]string{}
		for _, e := range f.properties {
			if isCredential(e.Name) && fromFile[e.Name] && e.Value != "" {
				found[e.Name] = e.Value
			}
		}
		return found
	}
	return func() (map[string]string, error) {
		f, err := old.Reread()
		if err != nil {
			return nil, err
		}
		fresh := credentials(f)
		for name := range credentials(old) {
			if fresh[name] == "" {
				return nil, propertyError(name, "%s no longer sets it", old.path)
			}
		}
		return fresh, nil
	}
}
