// Package seed reads what "sidecar dev" loads before the app starts: files of records,
// and the schemas that they are written in.
package seed

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"unicode/utf8"

	"github.com/kafkasidecar/kafka-sidecar/internal/config/textfile"
	"github.com/kafkasidecar/kafka-sidecar/internal/record"
)

// Limits on a file of records.
const (
	MaxFileSize = 64 << 20
	MaxRecords  = 1_000_000
	// MaxPartitions bounds a topic, since the sidecar starts a worker for each partition.
	MaxPartitions = 1000
)

// AnyPartition is the partition of a record that names none.
const AnyPartition = -1

// Format says what a line is that "sidecar peek --json" did not write.
type Format int

const (
	// Values takes such a line as a record's value.
	Values Format = iota
	// Records takes it as an object with any of the fields that peek writes.
	Records
)

// Record is one line of a file.
type Record struct {
	// Line counts from 1.
	Line int
	// Topic is where peek found the record, and otherwise empty.
	Topic     string
	Partition int32
	// Timestamp is in Unix milliseconds, and negative if the line has none.
	Timestamp  int64
	Key, Value Part
	Headers    []record.Header
}

// Part is a key or a value.
type Part struct {
	// Bytes go to Kafka if the part is not encoded. Nil is null.
	Bytes []byte
	// JSON is set if the part is to be encoded where the app expects it decoded.
	JSON []byte
	// Decoded says that peek made JSON from Bytes, by a schema with SchemaName, which may be empty.
	Decoded    bool
	SchemaName string
}

// ReadFile is Parse for a file or a pipe.
func ReadFile(path string, format Format) ([]Record, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, MaxFileSize+1))
	if err != nil {
		return nil, err
	}
	if len(data) > MaxFileSize {
		return nil, fmt.Errorf("%s: the file is larger than the limit of %d MiB; split it, and repeat the flag", path, MaxFileSize>>20)
	}
	records, err := Parse(data, format)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return records, nil
}

// Parse reads JSON values, each of which starts on a line of its own. It returns at least one record.
func Parse(data []byte, format Format) ([]Record, error) {
	text, err := textfile.Decode(bytes.NewReader(data))
	if err != nil || strings.Contains(text, "\x00") {
		return nil, errors.New("the file is not text; save it as UTF-8")
	}
	var records []Record
	values := splitter{decoder: json.NewDecoder(strings.NewReader(text)), text: text}
	for {
		value, err := values.next()
		if errors.Is(err, io.EOF) {
			break
		}
		var r Record
		if err == nil {
			r, err = parseLine(value, format)
		}
		if err != nil {
			return nil, fmt.Errorf("line %d: %w", values.line, err)
		}
		if len(records) == MaxRecords {
			return nil, fmt.Errorf("the file has more than the limit of %d records", MaxRecords)
		}
		r.Line = values.line
		records = append(records, r)
	}
	switch {
	case len(records) == 0:
		return nil, errors.New("the file holds no records; write a JSON value on each line")
	case len(records) == 1 && strings.HasPrefix(strings.TrimSpace(text), "["):
		return nil, errOneArray
	}
	return records, nil
}

var errOneArray = errors.New(`the file is one JSON array; put each record on a line of its own, as jq -c '.[]' does, ` +
	`or, if the array is one record, give {"value": [...]} to --seed-records`)

// A splitter yields the JSON values of a text. One may span lines, as jq prints them.
type splitter struct {
	decoder *json.Decoder
	text    string
	// line is where the last value starts, and start is its offset.
	line, start int
}

func (s *splitter) next() ([]byte, error) {
	end := int(s.decoder.InputOffset())
	start := len(s.text) - len(strings.TrimLeft(s.text[end:], " \t\n"))
	if start == len(s.text) {
		return nil, io.EOF
	}
	s.line = max(s.line, 1) + strings.Count(s.text[s.start:start], "\n")
	s.start = start
	if end > 0 && !strings.Contains(s.text[end:start], "\n") {
		return nil, errors.New("more follows the JSON value; write one value a line, with no comma or comment after it")
	}
	var value json.RawMessage
	if err := s.decoder.Decode(&value); err != nil {
		return nil, fmt.Errorf(`this is not JSON (%v); for a value that is other text, give {"valueText": "..."} to --seed-records`, err) //nolint:errorlint // It must not pass for the end of the file.
	}
	if !utf8.Valid(value) {
		return nil, errors.New("it has a byte that is not UTF-8; save the file as UTF-8")
	}
	if bytes.ContainsRune(value, '\n') {
		return compact(value), nil
	}
	return value, nil
}

// compact takes valid JSON.
func compact(value []byte) []byte {
	var out bytes.Buffer
	_ = json.Compact(&out, value)
	return out.Bytes()
}
