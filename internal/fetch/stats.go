package fetch

import (
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// useBundledLibrary is the cure for statistics that cannot be read. Only a build
// with -tags dynamic can have them.
const useBundledLibrary = "use the version of librdkafka that the sidecar's releases have"

// unescapedFields lists the text fields that librdkafka writes without escaping them,
// each with the field that follows. The first covers the client's name and id.
var unescapedFields = []struct{ start, next string }{
	{`"name": "`, `"type": "consumer"`},
	{`"rebalance_reason": "`, `"assignment_size":`},
	{`"reason": "`, `"cnt":`},
}

// decodeStats parses librdkafka's statistics. They are not JSON when one of
// unescapedFields holds a quote or a backslash, and are then parsed without those.
func decodeStats(text string, into any) error {
	decode := func() error {
		return json.UnmarshalRead(strings.NewReader(text), into, jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	}
	if decode() == nil {
		return nil
	}
	for _, field := range unescapedFields {
		before, rest, _ := strings.Cut(text, field.start)
		if _, after, found := strings.Cut(rest, field.next); found {
			text = before + field.next + after
		}
	}
	return decode()
}
