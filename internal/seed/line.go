package seed

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/kafkasidecar/kafka-sidecar/internal/config/suggest"
	"github.com/kafkasidecar/kafka-sidecar/internal/record"
)

// lineVersion is the version of peek's lines that is read. A line without one has it too.
const lineVersion = 1

var (
	// requiredFields tell a line that peek wrote from a value.
	requiredFields = []string{"id", "topic", "partition", "offset", "headers", "verdict"}
	lineFields     = slices.Concat(requiredFields, []string{
		"version", "timestamp", "key", "keyBase64", "keySchema", "value", "valueText", "valueBase64", "valueSchema", "tombstone", "route", "error",
	})
	headerFields = []string{"key", "keyBase64", "value", "valueBase64"}
	verdicts     = []string{`"deliver"`, `"filtered"`, `"wait"`, `"fail"`}
)

func parseLine(line []byte, format Format) (Record, error) {
	var fields object
	isObject := line[0] == '{' && json.Unmarshal(line, &fields.members) == nil
	missing := slices.DeleteFunc(slices.Clone(requiredFields), fields.has)
	hasVerdict := slices.Contains(verdicts, string(fields.members["verdict"]))
	switch {
	case hasVerdict && len(missing) == 0:
		r, err := fields.record(true)
		if err != nil && format == Values {
			err = fmt.Errorf(`it looks like a line of "sidecar peek --json", but %w; %s`, err, wrapHint)
		}
		return r, err
	case format == Records && isObject:
		return fields.record(false)
	case format == Records && line[0] == '[':
		return Record{}, errors.New("it is an array; put each record on a line of its own, as jq -c '.[]' does")
	case format == Records:
		return Record{}, errors.New(`it is not an object such as {"key": "k", "value": {}}; bare values go to --seed`)
	case hasVerdict && len(missing) <= 2:
		return Record{}, fmt.Errorf(`it looks like a line of "sidecar peek --json" without %s; give such lines to --seed-records, or, %s`,
			strings.Join(missing, " and "), wrapHint)
	}
	return Record{Partition: AnyPartition, Timestamp: -1, Value: jsonPart(line)}, nil
}

const wrapHint = `if it is a record's value, give {"value": ...} to --seed-records`

func isNull(value []byte) bool { return string(value) == "null" }

func jsonPart(value []byte) Part {
	if isNull(value) {
		return Part{}
	}
	return Part{Bytes: value, JSON: value}
}

// An object is a line or a header that is being read. It keeps the first error.
type object struct {
	members map[string]json.RawMessage
	err     error
}

func (o *object) has(name string) bool { return o.members[name] != nil }

func (o *object) fail(format string, args ...any) {
	if o.err == nil {
		o.err = fmt.Errorf(format, args...)
	}
}

// read sets into from a member, unless that is absent or null.
func (o *object) read(name string, into any, mustBe string) {
	if o.has(name) && json.Unmarshal(o.members[name], into) != nil {
		o.fail("%q must be %s", name, mustBe)
	}
}

func (o *object) allow(names []string) {
	for _, name := range slices.Sorted(maps.Keys(o.members)) {
		if !slices.Contains(names, name) {
			o.fail("%q is not a field of a record%s", record.Cut(name, 100), suggest.Hint("%q", suggest.Nearest(name, names)))
		}
	}
}

// record reads a whole line. One by peek says exactly what was in Kafka. In one by a
// person, a JSON key or value is what the app is to get.
func (o *object) record(byPeek bool) (Record, error) {
	version := lineVersion
	if o.read("version", &version, "a number"); version != lineVersion {
		o.fail(`its "version" is %d, and this release reads %d; use the release that wrote it, or a later one`, version, lineVersion)
	}
	o.allow(lineFields)
	r := Record{Partition: o.partition(), Timestamp: o.timestamp(), Key: o.key(byPeek), Value: o.value(byPeek), Headers: o.headers()}
	o.read("topic", &r.Topic, "a string")
	return r, o.err
}

func (o *object) partition() int32 {
	var partition *int32
	mustBe := fmt.Sprintf("a number from 0 to %d", MaxPartitions-1)
	if o.read("partition", &partition, mustBe); partition == nil {
		return AnyPartition
	}
	if *partition < 0 || *partition >= MaxPartitions {
		o.fail(`"partition" must be %s`, mustBe)
	}
	return *partition
}

func (o *object) timestamp() int64 {
	const mustBe = "an RFC 3339 time from 1970 on, such as 2026-01-31T08:00:00Z"
	var text *string
	if o.read("timestamp", &text, mustBe); text == nil {
		return -1
	}
	// RFC 3339 also allows a space and small letters.
	at, err := time.Parse(time.RFC3339, strings.Replace(strings.ToUpper(*text), " ", "T", 1))
	if err != nil || at.UnixMilli() < 0 {
		o.fail(`"timestamp" must be %s`, mustBe)
	}
	return at.UnixMilli()
}

func (o *object) key(byPeek bool) Part {
	if o.has("keySchema") {
		return o.decoded("key")
	}
	part := Part{Bytes: o.text("key")}
	if !byPeek && part.Bytes != nil {
		part.JSON = o.members["key"]
	}
	return part
}

func (o *object) value(byPeek bool) Part {
	var tombstone bool
	o.read("tombstone", &tombstone, "true or false")
	value, stored := o.members["value"], o.base64("value")
	switch {
	case tombstone && (stored != nil || o.has("valueText") || value != nil && !isNull(value)):
		o.fail(`it has "tombstone" and a value; remove one`)
	case tombstone:
	case o.has("valueText") && (value != nil || stored != nil):
		o.fail(`it has "valueText" and another value; remove one`)
	case isNull(o.members["valueText"]) || isNull(o.members["valueBase64"]):
		o.fail(`"valueText" and "valueBase64" cannot be null; write "value": null for a tombstone`)
	case o.has("valueText"):
		var text string
		o.read("valueText", &text, "a string")
		return Part{Bytes: []byte(text)}
	case o.has("valueSchema"):
		return o.decoded("value")
	case stored != nil && value != nil && !sameJSON(value, stored):
		o.fail(`"value" differs from the bytes in "valueBase64"; remove the one that is out of date`)
	case stored != nil:
		return Part{Bytes: stored}
	case value == nil:
		o.fail(`it has no "value"; write "value": null for a tombstone`)
	case byPeek:
		return Part{Bytes: value}
	default:
		return jsonPart(value)
	}
	return Part{}
}

// decoded reads a part that peek has decoded.
func (o *object) decoded(name string) Part {
	var schema struct{ Name string }
	o.read(name+"Schema", &schema, "an object")
	part := Part{Bytes: o.base64(name), JSON: o.members[name], SchemaName: schema.Name}
	if part.Decoded = part.Bytes != nil; !part.Decoded {
		part.Bytes = part.JSON
	}
	if part.JSON == nil {
		o.fail("it has %q and no %q", name+"Schema", name)
	}
	return part
}

func (o *object) base64(name string) (data []byte) {
	if raw := o.members[name+"Base64"]; raw != nil && raw[0] == '[' {
		o.fail("%q must be a string in base64", name+"Base64")
	}
	o.read(name+"Base64", &data, "a string in base64")
	return data
}

// text reads a key, or a part of a header: a string's text, the bytes in base64 beside
// it, or any other JSON as it is written.
func (o *object) text(name string) []byte {
	raw, stored := o.members[name], o.base64(name)
	switch {
	case raw == nil || isNull(raw):
		return stored
	case stored != nil:
		o.fail("it has both %q and %q; remove one", name, name+"Base64")
	case raw[0] == '"':
		var text string
		o.read(name, &text, "a string")
		return []byte(text)
	}
	return raw
}

func (o *object) headers() (headers []record.Header) {
	const mustBe = `a list such as [{"key": "type", "value": "refund"}]`
	var list []map[string]json.RawMessage
	o.read("headers", &list, mustBe)
	for _, members := range list {
		header := object{members: members}
		header.allow(headerFields)
		key, value := header.text("key"), header.text("value")
		if header.err != nil || key == nil {
			o.fail(`"headers" must be %s`, mustBe)
		}
		headers = append(headers, record.Header{Key: string(key), Value: value})
	}
	return headers
}

// sameJSON disregards spaces, escapes and the order of members.
func sameJSON(a, b []byte) bool {
	canonical := func(data []byte) []byte {
		value := jsontext.Value(bytes.Clone(data))
		// What is not JSON stays as it is.
		_ = value.Canonicalize(jsontext.CanonicalizeRawInts(false), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
		return value
	}
	return bytes.Equal(canonical(a), canonical(b))
}
