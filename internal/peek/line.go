package peek

import (
	"bytes"
	"encoding/json"
	"io"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/kafkasidecar/kafka-sidecar/internal/record"
	"github.com/kafkasidecar/kafka-sidecar/internal/telemetry"
)

// LineVersion is the version of a Line, which people save and "sidecar dev" reads.
const LineVersion = 1

// Line is a record in the output of --json. It is readable, and also holds the record whole:
// a field that ends in Base64 has the bytes in Kafka wherever the readable one differs from them.
type Line struct {
	Version   int    `json:"version"`
	ID        string `json:"id"`
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	Offset    int64  `json:"offset,string"`
	Timestamp string `json:"timestamp,omitempty"`

	// Key is JSON if it was decoded, and otherwise a string. It is absent for bytes that are not text.
	Key       json.RawMessage `json:"key,omitempty"`
	KeyBase64 []byte          `json:"keyBase64,omitempty"`
	KeySchema *SchemaName     `json:"keySchema,omitempty"`
	Headers   []LineHeader    `json:"headers"`

	// Value is present if the app gets JSON, and null for a tombstone. ValueText is for other text.
	Value       json.RawMessage `json:"value,omitempty"`
	ValueText   *string         `json:"valueText,omitempty"`
	ValueBase64 []byte          `json:"valueBase64,omitempty"`
	ValueSchema *SchemaName     `json:"valueSchema,omitempty"`
	Tombstone   bool            `json:"tombstone,omitempty"`

	Verdict verdict `json:"verdict"`
	// Route counts from 1.
	Route int    `json:"route,omitempty"`
	Error string `json:"error,omitempty"`
}

// LineHeader is a header. Each part is a string, null, or absent for bytes that are not text.
type LineHeader struct {
	Key         json.RawMessage `json:"key,omitempty"`
	KeyBase64   []byte          `json:"keyBase64,omitempty"`
	Value       json.RawMessage `json:"value,omitempty"`
	ValueBase64 []byte          `json:"valueBase64,omitempty"`
}

// SchemaName is what a part was decoded by, as the stream has it.
type SchemaName struct {
	ID   int32  `json:"id,omitempty"`
	GUID string `json:"guid,omitempty"`
	Type string `json:"type"`
	Name string `json:"name,omitempty"`
}

// NameOf returns nil for nil.
func NameOf(s *record.Schema) *SchemaName {
	if s == nil {
		return nil
	}
	return &SchemaName{ID: s.ID, GUID: s.GUID, Type: s.Type, Name: s.Name}
}

// NewLine describes a record whose Prepared is set.
func NewLine(partition record.Partition, id string, r *record.Record) Line {
	prepared := r.Prepared
	line := Line{
		Version: LineVersion, ID: id, Topic: partition.Topic, Partition: partition.Number, Offset: r.Offset, Timestamp: timestamp(r),
		KeySchema: NameOf(prepared.KeySchema), ValueSchema: NameOf(prepared.ValueSchema), Headers: make([]LineHeader, len(r.Headers)),
		Verdict: verdictOf(prepared), Route: prepared.Route, Error: prepared.Error,
	}
	if prepared.KeySchema != nil {
		line.Key, _ = inlineJSON(prepared.Key)
		line.KeyBase64 = r.Key
	} else {
		line.Key, line.KeyBase64 = stringOrBytes(r.Key)
	}
	for i, h := range r.Headers {
		header := &line.Headers[i]
		header.Key, header.KeyBase64 = stringOrBytes([]byte(h.Key))
		header.Value, header.ValueBase64 = stringOrBytes(h.Value)
	}
	line.setValue(r)
	return line
}

func writeLine(out io.Writer, s shown) error {
	var document bytes.Buffer
	encoder := json.NewEncoder(&document)
	// Escaping would change a value that is given as it is.
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(NewLine(s.partition, s.id, s.record)); err != nil {
		return err
	}
	_, err := out.Write(telemetry.PrintableJSON(document.Bytes()))
	return err
}

func (l *Line) setValue(r *record.Record) {
	switch inline, isJSON := inlineJSON(r.AppValue()); {
	case r.Value == nil:
		l.Value, l.Tombstone = json.RawMessage("null"), true
	case isJSON && bytes.Equal(inline, r.Value):
		l.Value = inline
	case isJSON:
		l.Value, l.ValueBase64 = inline, r.Value
	case utf8.Valid(r.Value):
		l.ValueText = new(string(r.Value))
	default:
		l.ValueBase64 = r.Value
	}
}

// inlineJSON returns a JSON document as a line holds it: without spaces, and safe for a terminal.
func inlineJSON(data []byte) (inline []byte, isJSON bool) {
	var compact bytes.Buffer
	if !utf8.Valid(data) || json.Compact(&compact, data) != nil {
		return nil, false
	}
	return telemetry.PrintableJSON(compact.Bytes()), true
}

// stringOrBytes returns text and null as JSON, and anything else as it is.
func stringOrBytes(data []byte) (json.RawMessage, []byte) {
	if data == nil {
		return json.RawMessage("null"), nil
	}
	quoted, err := jsontext.AppendQuote(nil, data)
	if err != nil {
		return nil, data
	}
	return quoted, nil
}
