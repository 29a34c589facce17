package kafkaconf

import (
	"errors"
	"regexp"
	"slices"
	"strings"

	"github.com/kafkasidecar/kafka-sidecar/internal/config/propfile"
	"github.com/kafkasidecar/kafka-sidecar/internal/config/springconf"
)

// readSpring reads a Spring Boot app's file. In a .properties file, Kafka's own names
// count beside Spring's keys, and beat them.
func (f *File) readSpring(text string) error {
	found, err := springconf.Read(f.path, text, f.env)
	if err != nil {
		return err
	}
	plain, err := plainLines(found)
	if err != nil {
		return err
	}
	names, origins := map[string]Entry{}, map[string]bool{}
	for _, line := range plain {
		e, _ := parseEntry(line)
		names[canonical(e.Name)], origins[e.Origin] = e, true
	}
	f.java, f.Warnings = true, found.Warnings
	f.unapplied = slices.DeleteFunc(found.Unapplied, func(u springconf.Unapplied) bool { return origins[u.Origin] })
	var problems []error
	for _, p := range found.Properties {
		e := Entry{canonical(p.Name), p.Value, p.Origin}
		if !IsSecret(e.Name) || e.Name == jaasConfig {
			e.Value = strings.TrimSpace(e.Value)
		}
		switch stronger, beaten := names[e.Name]; {
		case beaten && stronger.Value != e.Value:
			f.ignore(e, stronger.Origin+" sets it under Kafka's own name")
		case beaten:
		case e.Name == "client.id" && errors.Is(p.Err, springconf.ErrRandom):
			f.ignore(e, p.Err.Error())
		case p.Err != nil && whyIgnored(e.Name) == "":
			problems = append(problems, e.errorf("%w", p.Err))
		default:
			problems = append(problems, f.add(e, asWritten))
		}
	}
	return errors.Join(append(problems, f.readProperties(plain))...)
}

// plainLines returns the lines that set Kafka's own names in the documents that apply. It leaves
// out one such as group.id=a beside group-id=${group.id}-v2, from which Spring makes the property.
func plainLines(found springconf.Result) (plain []propfile.Line, err error) {
	for _, file := range found.Files {
		lines, err := splitLines(file.Path, file.Text)
		if err != nil {
			return nil, err
		}
		// Inactive lacks a line whose key comes again in its document.
		inactive := map[int]bool{}
		for _, line := range lines {
			inactive[line.Document] = inactive[line.Document] || found.Inactive[line.Origin]
		}
		for _, line := range lines {
			e, _ := parseEntry(line)
			isSame := func(p springconf.Property) bool { return canonical(p.Name) == canonical(e.Name) }
			fillsSpringsKey := found.Referenced[e.Name] && slices.ContainsFunc(found.Properties, isSame)
			if isPlainProperty(line) && !inactive[line.Document] && !fillsSpringsKey {
				plain = append(plain, line)
			}
		}
	}
	return plain, nil
}

// springPlaceholder matches ${a.key} and ${NAME:default}, which only Spring fills in.
var springPlaceholder = regexp.MustCompile(`\$\{[\w-]+(\.|:[^-])`)

// isPlainProperty tells a Kafka client's property from the keys of Spring and of the app.
func isPlainProperty(line propfile.Line) bool {
	e, ok := parseEntry(line)
	switch {
	case !ok, strings.HasPrefix(e.Name, "spring."), springPlaceholder.MatchString(strings.ReplaceAll(e.Value, "${env:", "${")):
		return false
	case e.Name == "debug":
		return !slices.Contains([]string{"", "true", "false"}, strings.ToLower(e.Value))
	}
	return isJavaOnly(e.Name) || slices.Contains(knownNames(), canonical(e.Name))
}

// checkUnapplied refuses to connect without TLS and a login by default, where the file has
// a security setting that is left out. Beside other problems such a setting is often their cause.
func (b *builder) checkUnapplied(unapplied []springconf.Unapplied) {
	refuse := !b.has(Protocol) || len(b.problems) > 0
	for _, u := range unapplied {
		text := strings.TrimPrefix(u.Origin+": "+u.Key, ": ") + ": this security setting is not applied: " + u.Why
		switch {
		case !b.has(Protocol):
			b.problems = append(b.problems, errors.New(text+"; if Kafka really has no TLS and no login, set -X security.protocol=plaintext"))
		case refuse:
			b.problems = append(b.problems, errors.New(text))
		default:
			b.warnings = append(b.warnings, text)
		}
	}
}
