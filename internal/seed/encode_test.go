package seed

import (
	"fmt"
	"testing"

	"github.com/kafkasidecar/kafka-sidecar/internal/record"
)

func encodeLine(t *testing.T, line string, subjects ...string) (record.Record, error) {
	t.Helper()
	order, err := new(SchemaReader).Read(writeFiles(t, map[string]string{"order.avsc": avroOrder})("order.avsc"))
	if err != nil {
		t.Fatal(err)
	}
	encoder := Encoder{Topic: "orders", Value: true, Subjects: Subjects{}}
	for i, subject := range subjects {
		encoder.Subjects[subject] = Version{ID: int32(i + 1), Schema: order}
	}
	records, err := Parse([]byte(line), Records)
	if err != nil {
		t.Fatal(err)
	}
	return encoder.Encode(records[0])
}

func TestValueThatIsToBeDecodedIsWrittenInItsSchema(t *testing.T) {
	// The bytes have the id 99 and the union's second branch.
	const decoded = peekStart + `,"valueBase64":"AAAAAGMCDg==","valueSchema":{"id":99,"name":"%s"},"value":{"n":%d}}`
	for name, c := range map[string]struct{ line, want string }{
		"JSON":                                  {`{"value": {"n": 7}}`, "\x00\x00\x00\x00\x01\x00\x0e"},
		"bytes stay":                            {`{"valueText": "junk"}`, "junk"},
		"a peeked record gets only a new id":    {fmt.Sprintf(decoded, "Other", 7), "\x00\x00\x00\x00\x01\x02\x0e"},
		"an edited one is written anew":         {fmt.Sprintf(decoded, "Other", 8), "\x00\x00\x00\x00\x01\x00\x10"},
		"a subject with the record's name wins": {fmt.Sprintf(decoded, "shop.Order", 7), "\x00\x00\x00\x00\x02\x02\x0e"},
	} {
		if got, err := encodeLine(t, c.line, "orders-value", "shop.Order"); err != nil || string(got.Value) != c.want {
			t.Errorf("%s: got %q, %v; want %q", name, got.Value, err, c.want)
		}
	}
}

func TestTombstoneNeedsNoSchema(t *testing.T) {
	if got, err := encodeLine(t, `{"key": "k", "value": null}`); err != nil || got.Value != nil || string(got.Key) != "k" {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestValueThatCannotBeEncodedIsRefused(t *testing.T) {
	_, err := encodeLine(t, `{"value": {"n": 7}}`)
	wantError(t, err, "add --schema orders-value=FILE")
	_, err = encodeLine(t, `{"value": {"n": "seven"}}`, "orders-value")
	wantError(t, err, "does not fit the schema of orders-value")
}
