package webhook

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"mime"
	"net/url"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"go.opentelemetry.io/otel/propagation"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/kafkasidecar/kafka-sidecar/internal/delivery"
	"github.com/kafkasidecar/kafka-sidecar/internal/record"
)

const (
	specVersion     = "1.0"
	recordEventType = "io.kafkasidecar.record"

	typeJSON       = "application/json"
	typeBytes      = "application/octet-stream"
	typeEvent      = "application/cloudevents+json"
	typeEventBatch = "application/cloudevents-batch+json"
	// A receiver takes a body whose type starts like this for an event, not for data.
	typeEventPrefix = "application/cloudevents"
)

// event is a record seen as a CloudEvent.
type event struct {
	*delivery.Item
	// At most one of these is set, when the record already is a CloudEvent:
	// attributes for one in Kafka's binary mode, members for one in JSON.
	attributes map[string]string
	members    map[string]json.RawMessage

	contentType string
	// mediaType is contentType in lower case and without parameters.
	mediaType string
	// knownJSON saves checking the value twice.
	knownJSON bool

	traceparent, tracestate string
}

func newEvent(item *delivery.Item, defaultType string) event {
	e := event{Item: item}
	e.traceparent, e.tracestate = traceContext(item)
	if !e.adoptType(lastHeader(item.Headers, "content-type")) && !e.adoptType(defaultType) {
		e.contentType = typeBytes
		if e.knownJSON = isJSON(item.Value); e.knownJSON {
			e.contentType = typeJSON
		}
		e.mediaType = e.contentType
	}
	if !e.enveloped() {
		e.attributes = headerAttributes(item.Headers)
	}
	return e
}

// adoptType refuses a type that is malformed, or that announces an event which
// the value is not.
func (e *event) adoptType(contentType string) bool {
	mediaType := mediaTypeOf(contentType)
	switch {
	case mediaType == "":
		return false
	case mediaType == typeEvent:
		if e.members = eventMembers(e.Value); e.members == nil {
			return false
		}
	case strings.HasPrefix(mediaType, typeEventPrefix) && !strings.HasPrefix(mediaType, typeEventPrefix+"+"):
		return false
	}
	e.contentType, e.mediaType = strings.TrimSpace(contentType), mediaType
	return true
}

// enveloped tells whether the value is a whole event, in JSON or another format.
func (e *event) enveloped() bool { return strings.HasPrefix(e.mediaType, typeEventPrefix) }

// id is the id that the app sees on the event.
func (e *event) id() string {
	if e.members != nil {
		return stringMember(e.members, "id")
	}
	return cmp.Or(e.attributes["id"], e.ID)
}

// mediaTypeOf returns "" for what cannot be sent as a Content-Type.
func mediaTypeOf(contentType string) string {
	const maxLength = 256
	if contentType == "" || contentType == typeJSON {
		return contentType
	}
	if len(contentType) > maxLength || !printableASCII(contentType) {
		return ""
	}
	mediaType, _, err := mime.ParseMediaType(contentType)
	if err != nil || !strings.Contains(mediaType, "/") {
		return ""
	}
	return mediaType
}

// isJSON takes half the time of json.Valid. Its options allow what RFC 8259 does:
// a repeated name, and an escape that is half a surrogate pair.
func isJSON(value []byte) bool {
	return jsontext.Value(value).IsValid(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)) && utf8.Valid(value)
}

func lastHeader(headers []record.Header, name string) string {
	for _, h := range slices.Backward(headers) {
		if len(h.Key) == len(name) && strings.EqualFold(h.Key, name) {
			return string(h.Value)
		}
	}
	return ""
}

// traceContext prefers the sidecar's span to the producer's. The producer's
// tracestate goes along only within the producer's trace.
func traceContext(item *delivery.Item) (traceparent, tracestate string) {
	own := lastHeader(item.Headers, "traceparent")
	if own == "" {
		return item.Traceparent, ""
	}
	var w3c propagation.TraceContext
	given := propagation.MapCarrier{"traceparent": own, "tracestate": lastHeader(item.Headers, "tracestate")}
	valid := propagation.MapCarrier{}
	w3c.Inject(w3c.Extract(context.Background(), given), valid)

	const endOfTraceID = len("00-") + 32
	traceparent = cmp.Or(item.Traceparent, valid["traceparent"])
	if valid["tracestate"] != "" && strings.HasPrefix(traceparent, valid["traceparent"][:endOfTraceID]) {
		tracestate = valid["tracestate"]
	}
	return traceparent, tracestate
}

// headerAttributes returns the valid ce_ headers, or nil when they make no event.
func headerAttributes(headers []record.Header) map[string]string {
	var attributes map[string]string
	for _, h := range headers {
		name, ok := strings.CutPrefix(h.Key, "ce_")
		if !ok || h.Value == nil || !validAttribute(name, string(h.Value)) {
			continue
		}
		if attributes == nil {
			attributes = map[string]string{}
		}
		attributes[name] = string(h.Value)
	}
	if attributes == nil || !hasRequired(func(name string) string { return attributes[name] }) {
		return nil
	}
	return attributes
}

func validAttribute(name, value string) bool {
	foreign := func(r rune) bool { return (r < 'a' || r > 'z') && (r < '0' || r > '9') }
	if name == "" || strings.ContainsFunc(name, foreign) || ownExtension(name) ||
		!utf8.ValidString(value) || strings.ContainsFunc(value, unicode.IsControl) {
		return false
	}
	switch name {
	case "data", "datacontenttype":
		return false
	case "subject":
		return value != ""
	case "time":
		_, err := time.Parse(time.RFC3339Nano, value)
		return err == nil
	case "source", "dataschema":
		u, err := url.Parse(value)
		return err == nil && (name == "source" || u.IsAbs())
	}
	return true
}

// eventMembers returns the members of a JSON event, or nil when value is none.
func eventMembers(value []byte) map[string]json.RawMessage {
	var members map[string]json.RawMessage
	if !utf8.Valid(value) || json.Unmarshal(value, &members) != nil ||
		!hasRequired(func(name string) string { return stringMember(members, name) }) {
		return nil
	}
	// Some SDKs ignore the case of names.
	maps.DeleteFunc(members, func(name string, _ json.RawMessage) bool { return ownExtension(strings.ToLower(name)) })
	return members
}

func stringMember(members map[string]json.RawMessage, name string) string {
	var s string
	if json.Unmarshal(members[name], &s) != nil {
		return ""
	}
	return s
}

func hasRequired(attribute func(name string) string) bool {
	return attribute("specversion") == specVersion &&
		attribute("id") != "" && attribute("source") != "" && attribute("type") != ""
}

// ownExtension names the attributes that only the sidecar may set, so that a
// record cannot pose as another.
func ownExtension(name string) bool {
	switch name {
	case "kafkatopic", "kafkapartition", "kafkaoffset", "kafkakey", "kafkaheaders", "kafkatombstone",
		"sidecarrecordid", "sidecarackid", "sidecarattempt":
		return true
	}
	return false
}
