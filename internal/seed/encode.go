package seed

import (
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/kafkasidecar/kafka-sidecar/internal/record"
	"github.com/kafkasidecar/kafka-sidecar/internal/schema"
)

// Subjects holds the latest schema of each subject.
type Subjects map[string]Version

// Version is a schema with the id that the embedded registry gave it.
type Version struct {
	ID int32
	*Schema
}

// Encoder makes the records of one topic into what Kafka is to hold.
type Encoder struct {
	Topic string
	// Key and Value say which parts the app expects to have decoded.
	Key, Value bool
	Subjects   Subjects
}

// Encode writes each part that is given as JSON and is to be decoded in the topic's schema.
// Other parts stay as they are.
func (e Encoder) Encode(r Record) (stored record.Record, err error) {
	stored = record.Record{Timestamp: r.Timestamp, Key: r.Key.Bytes, Value: r.Value.Bytes, Headers: slices.Clone(r.Headers)}
	if e.Key && r.Key.JSON != nil {
		stored.Key, stored.Headers, err = e.encode(schema.Key, r.Key, stored.Headers)
	}
	if err == nil && e.Value && r.Value.JSON != nil {
		stored.Value, stored.Headers, err = e.encode(schema.Value, r.Value, stored.Headers)
	}
	return stored, err
}

func (e Encoder) encode(which schema.Part, part Part, headers []record.Header) ([]byte, []record.Header, error) {
	// These are the subjects of Confluent's three naming strategies, the most exact first.
	subjects := []string{e.Topic + "-" + part.SchemaName, part.SchemaName, e.Topic + "-" + which.String()}
	found := slices.IndexFunc(subjects, func(subject string) bool { return e.Subjects[subject].Schema != nil })
	if found < 0 {
		return nil, nil, fmt.Errorf("the settings decode the %s, so it must be written in a schema; add --schema %s-%[1]s=FILE", which, e.Topic)
	}
	version := e.Subjects[subjects[found]]
	// The original bytes keep what JSON cannot say: a union's branch, or which message of a .proto file it is.
	if part.Decoded && version.decodesAlike(which, part, headers) {
		data := version.takeOver(which, part.Bytes, headers)
		return data, headers, nil
	}
	data, err := version.encoder.Append(nil, version.ID, part.JSON)
	if err != nil {
		return nil, nil, fmt.Errorf("the %s does not fit the schema of %s: %w", which, subjects[found], err)
	}
	return data, slices.DeleteFunc(headers, which.IsSchemaHeader), nil
}

// decodesAlike tells whether this schema makes the same JSON of a part's bytes as peek did.
func (v Version) decodesAlike(which schema.Part, part Part, headers []record.Header) bool {
	frame, err := schema.ReadFrame(which, part.Bytes, headers)
	if err != nil {
		return false
	}
	json, _, err := v.decoder.AppendJSON(nil, frame)
	return err == nil && sameJSON(json, part.JSON)
}

// takeOver puts this version's id where a valid frame has another: in the part's last
// schema header, which it changes in place, or else in front of the data.
func (v Version) takeOver(which schema.Part, data []byte, headers []record.Header) []byte {
	for i, h := range slices.Backward(headers) {
		if h.Key != which.Header() {
			continue
		}
		if h.Value == nil {
			break
		}
		headers[i].Value = v.replaceID(h.Value)
		return data
	}
	return v.replaceID(data)
}

func (v Version) replaceID(framed []byte) []byte {
	const byNumber, numberEnd, guidEnd = 0, 5, 17
	end := guidEnd
	if framed[0] == byNumber {
		end = numberEnd
	}
	return append(binary.BigEndian.AppendUint32([]byte{byNumber}, uint32(v.ID)), framed[end:]...)
}
