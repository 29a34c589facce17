package schema_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/kafkasidecar/kafka-sidecar/internal/schema"
)

func compileEncoder(t testing.TB, source *schema.Source) *schema.Encoder {
	t.Helper()
	e, err := schema.CompileEncoder(source)
	if err != nil {
		t.Fatalf("%v in\n%.2000s", err, source.Text)
	}
	return e
}

// encode returns what follows the schema id, or else "error: " and the error.
func encode(e *schema.Encoder, json string) string {
	const before = "kept"
	data, err := e.Append([]byte(before), 7, []byte(json))
	if err != nil && string(data) == before {
		return "error: " + err.Error()
	}
	if payload, ok := strings.CutPrefix(string(data), before+id7); ok && err == nil {
		return payload
	}
	return fmt.Sprintf("%q is not framed (%v)", data, err)
}

func TestEncodeAvro(t *testing.T) {
	withDefault := func(typ, value string) string { return avroRecord("In", "d", typ+`,"default":`+value) }
	events := `[` + avroRecord("A", "id", `"int"`, "note", `["null","string"]`) + `,` + avroRecord("B", "id", `"int"`) + `,` +
		avroRecord("C", "lines", arrayOf(`"int"`)) + `]`
	for _, c := range []struct{ typ, json, want string }{
		{`"long"`, `9007199254740993`, long(9007199254740993)},
		{`"long"`, `"-9007199254740993"`, long(-9007199254740993)},
		{`"int"`, `1.0e2`, long(100)},
		{`"float"`, `1`, float(1)},
		{`"double"`, `"NaN"`, "\x00\x00\x00\x00\x00\x00\xf8\x7f"},
		{`"string"`, `"\u00e9\n"`, sized("é\n")},
		{`"bytes"`, `"+/8="`, sized("\xfb\xff")},
		{`"bytes"`, `"-_8"`, sized("\xfb\xff")},
		{decimal(9, 2), `12.3`, sized("\x04\xce")},
		{decimal(9, 2), `"-1.2800"`, sized("\x80")},
		{decimal(9, 2), `"1.28"`, sized("\x00\x80")},
		{fixed(3, `"logicalType":"decimal","precision":4`), `-1`, "\xff\xff\xff"},
		{logical("bytes", "big-decimal"), `1.50e-1`, sized(sized("\x00\x96") + long(3))},
		{logical("long", "timestamp-millis"), `"1970-01-01T01:00:00.500000+01:00"`, long(500)},
		{logical("int", "time-millis"), `"00:00:01"`, long(1000)},

		// A union takes the first branch that changes nothing.
		{`["int","long"]`, `2147483648`, long(1) + long(1<<31)},
		{`["float","double"]`, `0.50`, long(0) + float(0.5)},
		{`["float","double"]`, `0.1234567891`, long(1) + double(0.1234567891)},
		{`["double","long"]`, `9007199254740993`, long(1) + long(9007199254740993)},
		{`["long","string"]`, `"7"`, long(1) + sized("7")},
		{`["null","long","boolean","double"]`, `"7"`, long(1) + long(7)},
		{`[` + decimal(9, 2) + `,"string"]`, `"1.5"`, long(1) + sized("1.5")},
		{`["double","long"]`, `"9007199254740993"`, long(1) + long(9007199254740993)},
		{`["float","double"]`, `"0.5"`, long(0) + float(0.5)},
		{`["float","double"]`, `1234567.8899999999`, long(1) + double(1234567.89)},
		{`["float",` + decimal(9, 0) + `]`, `16777217`, long(1) + sized("\x01\x00\x00\x01")},
		{events, `{"id":1}`, long(1) + long(1)},
		{events, `{"note":"","id":1}`, long(0) + long(1) + long(1) + sized("")},

		{avroRecord("In", "d", `["string","null"]`), `{}`, long(1)},
		{withDefault(`["string","null"]`, `"x"`), `{}`, long(0) + sized("x")},
		{withDefault(`["null","int"]`, `"null"`), `{}`, long(0)},
		{withDefault(`["int","string"]`, `"007"`), `{}`, long(1) + sized("007")},
		{withDefault(`[`+logical("int", "date")+`,"string"]`, `"20260101"`), `{}`, long(1) + sized("20260101")},
		{withDefault(`"long"`, `9007199254740993`), `{}`, long(9007199254740993)},
		{withDefault(decimal(4, 2), `"\u00ff"`), `{}`, sized("\xff")},
		{withDefault(logical("int", "date"), `3`), `{}`, long(3)},
		{withDefault(avroRecord("Inner", "n", `"int","default":4`), `{}`), `{}`, long(4)},

		{withDefault(`"string"`, `null`), `{}`, "error: field v.d: it is missing, and its default in the schema does not fit its type"},
		{withDefault(`"In"`, `{}`), `{}`, "error: field v.d: it is missing, and its default in the schema does not fit its type"},
		{avroRecord("In", "d", `"int"`), `{}`, "error: field v.d: it is missing, and has no default"},
		{avroRecord("In", "d", `"int"`), `{"d":1,"e":"secret"}`, "error: field v.e: the schema has no such field"},
		{events, `{"lines":[1,"secret"]}`, "error: field v.lines[1]: it must be a whole number (no branch of the union fits)"},
		{`["null","string"]`, `7`, "error: field v: it must be null or a string, and is a number"},
		{mapOf(`"boolean"`), `{"secret":0}`, "error: field v[*]: it must be a boolean, and is a number"},
		{`"int"`, `2147483648`, "error: field v: the number is out of the type's range"},
		{`"int"`, `1.5`, "error: field v: it must be a whole number"},
		{`"long"`, `1e999999999`, "error: field v: it must be a whole number"},
		{`"float"`, `1e39`, "error: field v: the number is out of the type's range"},
		{`"double"`, `"secret"`, "error: field v: it must be a number, and is a string"},
		{`"bytes"`, `"secret!"`, "error: field v: it must be a string in base64"},
		{fixed(3, `"doc":""`), `"aGk="`, "error: field v: it must have 3 bytes"},
		{fixed(16, `"logicalType":"uuid"`), `"secret"`, "error: field v: it must be a UUID"},
		{fixed(12, `"logicalType":"duration"`), `{"days":1}`, "error: field v: it must have months, days and milliseconds, and nothing else"},
		{`{"type":"enum","name":"E","symbols":["A"],"default":"A"}`, `"secret"`, "error: field v: the enum has no such symbol"},
		{decimal(4, 2), `"1.234"`, "error: field v: the decimal has more than 2 digits after the point"},
		{decimal(4, 2), `100`, "error: field v: the decimal has more than 4 digits"},
		{decimal(4, 2), `"1/2"`, `error: field v: it must be a decimal such as "12.30"`},
		{logical("bytes", "big-decimal"), `1e-99999`, "error: field v: a decimal has more than the limit of 1000 digits"},
		{logical("int", "date"), `"2026-02-30"`, `error: field v: it must be a string such as "2006-01-02"`},
		{logical("int", "date"), `"+9999999-01-01"`, "error: field v: the time is out of the type's range"},
		{logical("long", "timestamp-millis"), `1700000000`, `error: field v: it must be a string such as "2006-01-02T15:04:05Z", and is a number`},
		{logical("long", "timestamp-millis"), `"2026-01-01T00:00:00"`, `error: field v: it must be a string such as "2006-01-02T15:04:05Z"`},
		{logical("long", "timestamp-millis"), `"2026-01-01T00:00:00.0001Z"`, "error: field v: the time has more digits after the point than the schema's type can hold"},
		{logical("long", "timestamp-nanos"), `"2026-01-01T00:00:00.0000000009Z"`, "error: field v: the time has more digits after the point than the schema's type can hold"},
		{logical("long", "timestamp-nanos"), `"2263-01-01T00:00:00Z"`, "error: field v: the time is out of the type's range"},
		{`"int"`, `secret`, "error: it is not valid JSON after byte 4"},
		{`"int"`, `1,"v":2`, "error: an object has the same name twice, after byte 6"},
		{`"int"`, `1}{`, "error: more follows the JSON value that ends at byte 7"},
	} {
		e := compileEncoder(t, avroSource(avroRecord("R", "v", c.typ)))
		if got := encode(e, `{"v":`+c.json+`}`); got != c.want {
			t.Errorf("%s as %s:\n got %q\nwant %q", c.json, c.typ, got, c.want)
		}
	}
	if got := encode(compileEncoder(t, avroSource(`"bytes"`)), `"aGk="`); got != "hi" {
		t.Errorf("top-level bytes: got %q", got)
	}
}

func TestEncodeProtobuf(t *testing.T) {
	const first = "\x00"
	for _, c := range []struct{ fields, json, want string }{
		{`int32 b = 2; int64 a_a = 1; string c = 3; double d = 4;`, `{"b":"2","aA":1,"c":"","d":0}`, first + varint(1, 1) + varint(2, 2)},
		{`optional int32 a = 1; Other b = 2; Other c = 3;`, `{"a":0,"b":{"n":0},"c":null}`, first + varint(1, 0) + nested(2, "")},
		{`int32 a = 1 [json_name = "x"];`, `{"x":-1}`, first + varint(1, -1)},
		{`repeated E a = 1; repeated E b = 2 [packed = false]; repeated E c = 3;`, `{"a":["Z",7],"b":["Z"],"c":[]}`, first + nested(1, "\x00\x07") + varint(2, 0)},
		{`map<bool, int32> a = 1;`, `{"a":{"false":0}}`, first + nested(1, varint(1, 0)+varint(2, 0))},
		{`string a = 1;`, `{"a":"\u0000"}`, first + nested(1, "\x00")},
		{`google.protobuf.Timestamp a = 1;`, `{"a":"1970-01-01T01:00:02+01:00"}`, first + nested(1, varint(1, 2))},
		{`google.protobuf.Any a = 1;`, `{"a":{"n":4,"@type":"x/Other"}}`, first + nested(1, nested(1, "x/Other")+nested(2, varint(1, 4)))},
		{`google.protobuf.Any a = 1;`, `{"a":{"@type":"x/Other"}}`, first + nested(1, nested(1, "x/Other"))},
		{`google.protobuf.Any a = 1;`, `{"a":{"@type":"x/not.Imported","value":"aGk="}}`, first + nested(1, nested(1, "x/not.Imported")+nested(2, "hi"))},
		{``, `{"@type":"M"}`, first},
		{``, `{"@type":"Other","n":1}`, "\x02\x02" + varint(1, 1)},
		{`map<int32, int32> m = 1; message A {} message B {}`, `{"@type":"type.googleapis.com/M.B"}`, "\x04\x00\x02"},

		{``, `{"@type":"google.protobuf.Empty"}`, "error: field @type: the schema's own file has no message of this name"},
		{``, `[]`, "error: it must be an object, and is an array"},
		{`Other a = 1;`, `{"a":{"m":"secret"}}`, "error: field a.m: the schema has no such field"},
		{`oneof o { int32 a = 1; int32 b = 2; }`, `{"a":1,"b":2}`, "error: field b: the field, or another of its oneof, is already set"},
		{`int32 a_a = 1;`, `{"a_a":1,"aA":2}`, "error: field a_a: the field, or another of its oneof, is already set"},
		{`uint32 a = 1;`, `{"a":-1}`, "error: field a: the number is out of the type's range"},
		{`bool a = 1;`, `{"a":"true"}`, "error: field a: it must be a boolean, and is a string"},
		{`repeated string a = 1;`, `{"a":["secret",null]}`, "error: field a[1]: it must be a string, and is null"},
		{`E a = 1;`, `{"a":"secret"}`, "error: field a: the enum has no such symbol"},
		{`map<int32, int32> a = 1;`, `{"a":{"secret":1}}`, "error: field a[*]: a key must be of the type int32"},
		{`google.protobuf.Duration a = 1;`, `{"a":"secret"}`, `error: field a: it must be a string such as "1.5s"`},
		{`google.protobuf.Any a = 1;`, `{"a":{"n":1}}`, "error: field a: an Any has a value but no type"},
		{`google.protobuf.Any a = 1;`, `{"a":{"@type":"secret","n":1}}`, `error: field a: the schema has no such type, so the Any must have only "value", with the message's bytes in base64`},
	} {
		e := compileEncoder(t, protoSource(proto3+standardImports+`message M { `+c.fields+` } message Other { int32 n = 1; } enum E { Z = 0; }`))
		if got := encode(e, c.json); got != c.want {
			t.Errorf("%s as %s:\n got %q\nwant %q", c.json, c.fields, got, c.want)
		}
	}
	required := compileEncoder(t, protoSource(proto2+`message M { required int32 a = 1; }`))
	if got := encode(required, `{"a":null}`); got != "error: field a: it is required, and missing" {
		t.Errorf("got %q without a required field", got)
	}
}

func TestEncodingPastALimit(t *testing.T) {
	const tooCostly = "bytes or steps"
	// Each level is tried as A and then as B, and the last fits neither.
	eitherOf := avroSource(avroRecord("A", "v", `["A",`+avroRecord("B", "v", `["A","B"]`)+`]`))
	deep := strings.Repeat(`{"v":`, 100) + "1" + strings.Repeat("}", 100)
	for name, c := range map[string]struct {
		source     *schema.Source
		json, want string
	}{
		"deep JSON":              {avroSource(`"int"`), strings.Repeat("[", 1e6), "deeper than the limit of 256"},
		"many values":            {avroSource(`"int"`), "[" + strings.Repeat("0,", schema.MaxItems) + "0]", "limit of 1048576 values"},
		"unions in unions":       {eitherOf, deep, tooCostly},
		"large defaults":         {avroSource(arrayOf(avroRecord("R", "v", `"string","default":"`+strings.Repeat("x", 1e5)+`"`))), "[" + strings.Repeat("{},", 1000) + "{}]", tooCostly},
		"branches in branches":   {jsonSource(`{"type":"object","anyOf":[{"additionalProperties":{"$ref":"#"}},{"additionalProperties":{"$ref":"#"}}]}`), deep, tooCostly},
		"a schema that loops":    {jsonSource(`{"not":{"$ref":"#"}}`), "1", tooCostly},
		"a number with no limit": {jsonSource(`{"multipleOf":3}`), "3e999999999", "a multiple of 3"},
	} {
		if got := encode(compileEncoder(t, c.source), c.json); !strings.HasPrefix(got, "error: ") || !strings.Contains(got, c.want) {
			t.Errorf("%s: got %.300q, want %s", name, got, c.want)
		}
	}
}
