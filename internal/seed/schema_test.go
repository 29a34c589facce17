package seed

import (
	"testing"

	"github.com/kafkasidecar/kafka-sidecar/internal/schema"
)

const avroOrder = `{"type": "record", "name": "Order", "namespace": "shop", "fields": [{"name": "n", "type": ["int", "long"]}]}`

func TestSchemaFileGivesItsKindAndWhatItRefersTo(t *testing.T) {
	path := writeFiles(t, map[string]string{
		"order.json":       "\uFEFF" + avroOrder + "\r\n",
		"cart.AVSC":        `{"type": "record", "name": "Cart", "fields": [{"name": "order", "type": "shop.Order"}]}`,
		"refund.json":      `{"type": "object", "properties": {"sum": {"$ref": "parts/money.json#"}}}`,
		"parts/money.json": `{"type": "number"}`,
		"shop/order.proto": `syntax = "proto3"; import "shop/money.proto"; import "google/protobuf/empty.proto"; message Order { Money sum = 1; }`,
		"shop/money.proto": `syntax = "proto3"; message Money { int64 cents = 1; }`,
	})
	var reader SchemaReader
	for _, c := range []struct{ file, kind, reference string }{
		{"order.json", schema.Avro, ""},
		{"cart.AVSC", schema.Avro, "shop.Order"},
		{"refund.json", schema.JSON, "parts/money.json"},
		{"shop/order.proto", schema.Protobuf, "shop/money.proto"},
	} {
		read, err := reader.Read(path(c.file))
		if err != nil {
			t.Fatal(err)
		}
		var references string
		for _, reference := range read.Source.References {
			references += reference.Name
		}
		if read.Source.Type != c.kind || references != c.reference {
			t.Errorf("%s is %s and refers to %q, want %s and %q", c.file, read.Source.Type, references, c.kind, c.reference)
		}
	}
}

func TestBadSchemaFileNamesTheCause(t *testing.T) {
	for _, c := range []struct{ file, text, want string }{
		{"a.avsc", " \n", "is empty"},
		{"a.avsc", `{"type": "record", "name": "A", "fields": [{"name": "b", "type": "Missing"}]}`, "Missing"},
		{"a.avsc", "{\n\"type\": \"long\",\n}", "line 3: this is not JSON"},
		{"a.txt", "\nsyntax = \"proto3\";", "line 2: this is not JSON"},
		{"a.json", `{"type": "string"}`, "not clear what kind"},
		{"a.json", `{"id": 1, "schema": "\"long\""}`, "jq -r .schema"},
		{"a.proto", `syntax = "proto3"; import "a.proto";`, "refers to itself"},
		{"a.proto", `syntax = "proto3"; import "absent.proto"; message A { Money m = 1; }`, "absent.proto"},
	} {
		_, err := new(SchemaReader).Read(writeFiles(t, map[string]string{c.file: c.text})(c.file))
		wantError(t, err, c.want)
	}
}
