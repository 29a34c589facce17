package webhook

import (
	"encoding/json"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/kafkasidecar/kafka-sidecar/internal/record"
)

// This file reads the attributes of a CloudEvent in Kafka's binary mode, also
// from producers that do not follow the binding to the letter.

// writtenAttribute is a header that was meant as an attribute.
type writtenAttribute struct {
	header string
	// name is the attribute's, and may still be invalid.
	name  string
	value string
}

var nameSeparators = strings.NewReplacer("_", "", "-", "", ".", "")

// writtenAttributes returns them in the order in which they count: those that
// are spelt as the binding says, from the last, and then the others.
func writtenAttributes(headers []record.Header) []writtenAttribute {
	var exact, others []writtenAttribute
	for _, h := range slices.Backward(headers) {
		if h.Value == nil || len(h.Key) < 3 || !strings.EqualFold(h.Key[:2], "ce") || h.Key[2] != '_' && h.Key[2] != '-' {
			continue
		}
		written := writtenAttribute{h.Key, nameSeparators.Replace(strings.ToLower(h.Key[3:])), string(h.Value)}
		if h.Key[:3] == "ce_" && h.Key[3:] == written.name {
			exact = append(exact, written)
		} else {
			others = append(others, written)
		}
	}
	all := append(exact, others...) //nolint:gocritic // exact is not used again.
	unquoteJSON(all, headers)
	return all
}

// unquoteJSON undoes a header mapper that writes values as JSON strings. Quotes
// may also be part of a value, so they go only where they cannot be, where even
// the version has them, or where Spring says that it added them.
func unquoteJSON(all []writtenAttribute, headers []record.Header) {
	if !slices.ContainsFunc(all, func(w writtenAttribute) bool { return isQuoted(w.value) }) {
		return
	}
	everywhere := slices.ContainsFunc(all, func(w writtenAttribute) bool { return w.name == "specversion" && isQuoted(w.value) })
	var javaTypes map[string]string
	_ = json.Unmarshal([]byte(lastHeader(headers, "spring_json_header_types")), &javaTypes) // Only Spring writes it.
	for i, w := range all {
		neverQuoted := slices.Contains([]string{"source", "time", "dataschema", "schemaurl", "datacontenttype"}, w.name)
		if javaType := javaTypes[w.header]; everywhere || neverQuoted || javaType != "" && javaType != "java.lang.String" {
			all[i].value = unquoted(w.value)
		}
	}
}

func isQuoted(value string) bool { return strings.HasPrefix(value, `"`) }

// unquoted returns what a JSON string holds, and any other text as it is.
func unquoted(value string) string {
	var text string
	if isQuoted(value) && utf8.ValidString(value) && json.Unmarshal([]byte(value), &text) == nil {
		return text
	}
	return value
}

var versionOne = regexp.MustCompile(`^1(\.0(\.\d+)?)?$`)

// valid returns the value in the form that CloudEvents asks for, or false when
// it has none. A receiver's SDK would refuse the whole request for such a value.
func (w writtenAttribute) valid() (string, bool) {
	foreign := func(r rune) bool { return (r < 'a' || r > 'z') && (r < '0' || r > '9') }
	if w.name == "" || strings.ContainsFunc(w.name, foreign) || ownExtension(w.name) ||
		!utf8.ValidString(w.value) || strings.ContainsFunc(w.value, unicode.IsControl) {
		return "", false
	}
	switch w.name {
	case "data", "datacontenttype":
		return "", false
	case "id", "type", "subject":
		return w.value, strings.TrimSpace(w.value) != ""
	case "specversion":
		if versionOne.MatchString(w.value) {
			return specVersion, true
		}
		return w.value, w.value == oldSpecVersion
	case "time":
		return asRFC3339(w.value)
	case "source", "schemaurl":
		if _, err := url.Parse(w.value); err != nil {
			return string(appendEscaped(nil, w.value)), true
		}
		return w.value, strings.TrimSpace(w.value) != ""
	case "dataschema":
		u, err := url.Parse(w.value)
		return w.value, err == nil && u.IsAbs()
	}
	return w.value, true
}

var (
	// Java leaves out seconds that are 0, and Python puts a space for the T.
	timeLayouts = []string{time.RFC3339, "2006-01-02T15:04Z07:00", "2006-01-02T15:04:05Z0700", "2006-01-02 15:04:05Z07:00"}
	// Go also parses an hour of one digit and a decimal comma, which RFC 3339 lacks.
	strictTime = regexp.MustCompile(`T\d\d:[^,]*$`)
	// Jackson writes seconds with a fraction, or milliseconds. For the years 2001
	// to 2286 the number of digits tells them apart.
	unixTime = regexp.MustCompile(`^(\d{10})(?:\.(\d{1,9})|(\d{3}))?$`)
)

// asRFC3339 refuses a time without a zone, which would be a guess.
func asRFC3339(value string) (string, bool) {
	if _, err := time.Parse(time.RFC3339, value); err == nil && strictTime.MatchString(value) {
		return value, true
	}
	if parts := unixTime.FindStringSubmatch(value); parts != nil {
		seconds, _ := strconv.ParseInt(parts[1], 10, 64)
		fraction, _ := time.ParseDuration("0." + parts[2] + parts[3] + "s")
		return time.Unix(seconds, int64(fraction)).UTC().Format(time.RFC3339Nano), true
	}
	// Java's ZonedDateTime adds the zone's name, as in [Europe/Paris].
	value, _, _ = strings.Cut(strings.ToUpper(value), "[")
	for _, layout := range timeLayouts {
		if at, err := time.Parse(layout, value); err == nil {
			return at.Format(time.RFC3339Nano), true
		}
	}
	return "", false
}
