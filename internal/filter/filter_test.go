package filter

import (
	"encoding/json"
	"errors"
	"strings"
	"sync"
	"testing"

	"github.com/kafkasidecar/kafka-sidecar/internal/record"
)

const order = `{"id": 9007199254740993, "big": 18446744073709551615, "total": "12.30", "price": 2.5, "count": 3, "note": null,
	"made_at": "2026-01-02T03:04:05Z", "name": "SECRET", "items": [{"sku": "a"}, {"sku": "b"}], "twice": 1, "twice": 2}`

func inputOf(changes ...func(*record.Record)) *Input {
	r := &record.Record{Offset: 42, Timestamp: 1767323045000, Key: []byte("order-7"), Value: []byte(order), Headers: []record.Header{
		{Key: "type", Value: []byte("order")}, {Key: "null"}, {Key: "type", Value: []byte("refund")}, {Key: "raw", Value: []byte{0xff, 0}},
	}}
	for _, change := range changes {
		change(r)
	}
	return &Input{Partition: record.Partition{Topic: "orders", Number: 3}, Record: r, Key: r.Key, Value: r.Value}
}

func withValue(text string) *Input { return inputOf(func(r *record.Record) { r.Value = []byte(text) }) }
func tombstone() *Input            { return inputOf(func(r *record.Record) { r.Value = nil }) }
func withoutTime() *Input          { return inputOf(func(r *record.Record) { r.Timestamp = -1 }) }

func withDecodedKey(text string) *Input {
	in := inputOf()
	in.Key = []byte(text)
	return in
}

func mustCompile(t testing.TB, text string) *Expression {
	t.Helper()
	e, err := Compile(text)
	if err != nil {
		t.Fatalf("%s: %v", text, err)
	}
	return e
}

func TestWhatExpressionsSee(t *testing.T) {
	t.Parallel()
	for text, in := range map[string]*Input{
		`topic == "orders" && partition == 3 && offset == 42 && !tombstone`:             inputOf(),
		`timestamp == timestamp("2026-01-02T03:04:05Z") && timestamp != null`:           inputOf(),
		`headers["type"] == "refund" && headers.type == "refund" && has(headers.type)`:  inputOf(),
		`"null" in headers && headers["null"] == "" && !("other" in headers)`:           inputOf(),
		`headers[?"other"].orValue("none") == "none"`:                                   inputOf(),
		`size(headers) == 3 && headers.exists(name, name.startsWith("ra"))`:             inputOf(),
		`bytes(headers.raw) == b"\xff\x00" && headers.raw != "\ufffd\x00"`:              inputOf(),
		`key.upperAscii().split("-") == ["ORDER", "7"] && key.matches("^order-[0-9]$")`: inputOf(),
		`value.id == 9007199254740993 && value.id != 9007199254740992`:                  inputOf(),
		`value.big == 18446744073709551615u && value.big != 18446744073709551614u`:      inputOf(),
		`value.price > 2 && value.count < 3.5 && value.count == 3.0`:                    inputOf(),
		`value.count in [1, 3] && !(value.count in [1, 2]) && 4 != value.count`:         inputOf(),
		`double(value.total) == 12.3 && value.total == "12.30" && value.name != 1`:      inputOf(),
		`7 in value.a && !(8 in value.b) && "7" in value.c && !("8" in value.c)`:        withValue(`{"a":["7",7],"b":[7,"x"],"c":{"7":1}}`),
		`value.count in ["3", 3] && value.note != 1`:                                    inputOf(),
		`!(value.count in ["4", 4]) && !(value.total in [4, "4"])`:                      inputOf(),
		`value.a == ["7"] && value.a != [7, 8] && value.b != [7, "y"] && value.a != 7`:  withValue(`{"a":["7"],"b":["7","x"]}`),
		`value == {"7": 1} && value != {8: 1} && value[?8].orValue(0) == 0`:             withValue(`{"7":1}`),
		`value.?count == optional.of(3) && value.?other != optional.of(3)`:              inputOf(),
		`{3: "a", "3": "b"}[value.count] == "a" && !(value.total in {3: true})`:         inputOf(),
		`!optional.ofNonZeroValue(value).hasValue() && type(value) == map`:              withValue(`{}`),
		`"%s".format([value]) == "{a: 1}" && value.all(name, name == "a")`:              withValue(`{"a":1}`),
		`timestamp(value.made_at) == timestamp`:                                         inputOf(),
		`has(value.note) && value.note == null && !has(value.other)`:                    inputOf(),
		`value.?other.?deeper.orValue(1) == 1 && value.twice == 2`:                      inputOf(),
		`value.items.exists(item, item.sku == "b")`:                                     inputOf(),
		"// A comment.\r\nkey != ''\r\n":                                                inputOf(),
		`key == ""`:                                                                     inputOf(func(r *record.Record) { r.Key = nil }),
		`key == '"quoted"'`:                                                             inputOf(func(r *record.Record) { r.Key = []byte(`"quoted"`) }),
		`key == "decoded"`:                                                              withDecodedKey(`"decoded"`),
		`key == '{"id":1}'`:                                                             withDecodedKey(`{"id":1}`),
		`offset == 7`:                                                                   inputOf(func(r *record.Record) { r.Origin = &record.Origin{Offset: 7} }),
		`headers.type == "refund" && "" in headers`:                                     inputOf(func(r *record.Record) { r.Headers = append(r.Headers, make([]record.Header, 100)...) }),
		`timestamp == null`: withoutTime(),
		`tombstone && value == null && !has(value.id) && value.?id.orValue(0) == 0`: tombstone(),
		`!tombstone && value == null`:       withValue("null"),
		`value.id == 1 || key == "order-7"`: withValue("not JSON"),
		`value == "a\ufffd"`:                withValue("\"a\xff\""),
		`size(value) == 1`:                  withValue(strings.Repeat("[", maxValueDepth) + strings.Repeat("]", maxValueDepth)),
	} {
		for text, want := range map[string]bool{text: true, "!(" + text + ")": false} {
			if got, err := mustCompile(t, text).Matches(in); got != want || err != nil {
				t.Errorf("%s gives %v, %v", text, got, err)
			}
		}
	}
}

func TestFailuresNameTheFixAndQuoteNoPayload(t *testing.T) {
	t.Parallel()
	list := func(items int) *Input { return withValue("[" + strings.Repeat("0,", items) + "0]") }
	for _, c := range []struct {
		text string
		in   *Input
		want string
	}{
		{`value.other == 1`, inputOf(), "value.other is missing; test for a field with has(value.name)"},
		{`value.note.deeper == "a"`, inputOf(), "value.note.deeper is missing"},
		{`value.items.all(i, i.size > 1)`, inputOf(), "i.size is missing"},
		{`headers["other"] == "a"`, inputOf(), `headers["other"] is missing; test for a header with "name" in headers`},
		{`headers[value.name] == "a"`, inputOf(), "is missing"},
		{`value.id == 1`, tombstone(), "the record is a tombstone"},
		{`value.total > 10`, inputOf(), "double(value.total)"},
		{`value.total == 12.3`, inputOf(), "value.total == 12.3 compares a number with a string"},
		{`value.stock[?7].hasValue()`, withValue(`{"stock":{"7":1}}`), "value.stock[?7] compares a number with a string"},
		{`12.3 != value.total`, inputOf(), "int(value.id)"},
		{`value.total in [1, 2]`, inputOf(), "compares a number with a string"},
		{`value.count == "3"`, inputOf(), "compares a number with a string"},
		{`7 in value.ids`, withValue(`{"ids":["7"]}`), "7 in value.ids compares a number with a string"},
		{`"7" in value.ids`, withValue(`{"ids":[7]}`), "compares a number with a string"},
		{`7 in value.stock`, withValue(`{"stock":{"7":1}}`), "compares a number with a string"},
		{`7 in value.ids`, withValue(`{}`), "is missing"},
		{`value.note > 1`, inputOf(), "!= null"},
		{`timestamp(value.name) > timestamp`, inputOf(), "timestamp(value.name) cannot convert"},
		{`int(value.name) > 1`, inputOf(), "int(value.name) cannot convert"},
		{`key.matches(value.name + "(")`, inputOf(), "cannot be evaluated"},
		{`value.items[value.count].sku == "a"`, inputOf(), "out of range"},
		{`1 / (value.count - 3) == 1`, inputOf(), "divides by zero"},
		{`value.id * value.id > 1`, inputOf(), "overflows"},
		{`value.name`, inputOf(), "gives string, not true or false"},
		{`timestamp > timestamp("2026-01-01T00:00:00Z")`, withoutTime(), "timestamp != null"},
		{`has(value.id)`, withValue("SECRET"), "not JSON"},
		{`value.?id.orValue(0) == 1`, withValue(""), "not JSON"},
		{`value == 1`, withValue("1 SECRET"), "not JSON"},
		{`value.id == 1`, withValue("\x00\x00\x00\x00\x01SECRET"), "--decode value"},
		{`value == 1`, withValue(strings.Repeat("[", maxValueDepth+1)), "nested more than 256 deep"},
		{`value == 1`, list(maxValueItems), "more than 500000 fields"},
		{`value == 1`, withValue(strings.Repeat(" ", maxValueBytes) + "1"), "larger than 32 MiB"},
		{`value.all(a, value.all(b, a == b))`, list(1000), "costs more than the limit"},
		{`value.all(a, a in value)`, list(1000), "costs more than the limit"},
		{`value.exists(a, "b" in value)`, list(1000), "costs more than the limit"},
		{`value.matches("` + strings.Repeat("a", 100) + `")`, withValue(`"` + strings.Repeat("b", 1<<20) + `"`), "costs more than the limit"},
	} {
		got, err := mustCompile(t, c.text).Matches(c.in)
		if got || err == nil || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), "SECRET") {
			t.Errorf("%s gives %v, %v; want an error with %q", c.text, got, err, c.want)
		}
	}
}

func TestANumberAgainstAStringIsNeverANo(t *testing.T) {
	t.Parallel()
	const value = `{"id": "7", "n": 7, "price": 12.3, "ids": ["7"], "ns": [7], "items": [{"id": "7", "stock": {"7": 1}}], "stock": {"7": 1}}`
	for _, text := range []string{
		`value.ids == [7]`, `[7] != value.ids`, `value.ids in [[7]]`, `value.items[0] == {"id": 7, "stock": {"7": 1}}`, `value.stock == {7: 1}`,
		`value.?id == optional.of(7)`, `value.ids.first() == optional.of(7)`, `optional.of(7) in [value.?id]`, `value.?id.optMap(id, id == value.n).value()`,
		`value.id == value.n`, `value.ids == value.ns`, `value.n in value.ids`, `key == value.n`, `value.id == offset`, `value.id == 3 + 4`,
		`value.id in [value.n]`, `value.id in [7, "8"]`, `value.id in {7: true}`, `value.price in {"12.30": true}`, `value.n in value.stock`,
		`[7].exists(n, n == value.id)`, `value.ns.exists_one(n, n in value.ids)`, `value.items.map(i, i.id) == [7]`, `value.ids.all(id, id != value.n)`,
		`value.stock[?7].hasValue()`, `value.?stock[value.n].hasValue()`, `value.?items[0].stock[7].hasValue()`, `value.items.exists(i, i.stock[?7].hasValue())`,
		`optional.of(value.stock)[7].hasValue()`, `optional.of(value.items)[0].stock[7].hasValue()`, `(value.items + [])[0].stock[?7].hasValue()`,
		`{7: true}[?value.id].hasValue()`, `{value.n: true}[?value.id].hasValue()`, `optional.of({7: true})[?value.id].hasValue()`,
		`headers[?value.n].hasValue()`, `value.n in headers`,
	} {
		// A large record takes the program that counts its cost.
		for _, padding := range []int{0, smallRecordBytes} {
			in := inputOf(func(r *record.Record) {
				r.Key, r.Value, r.Headers = []byte("7"), []byte(value+strings.Repeat(" ", padding)), []record.Header{{Key: "7"}}
			})
			if got, err := mustCompile(t, text).Matches(in); !errors.Is(err, errNumberAndString) {
				t.Errorf("%s gives %v, %v", text, got, err)
			}
		}
	}
}

func TestMistakesAreFoundAtStartUp(t *testing.T) {
	t.Parallel()
	for text, want := range map[string]string{
		` `:                            "empty",
		`key = "a"`:                    "write ==",
		`key == "a" and tombstone`:     "&&",
		`key == “a”`:                   "straight quotes",
		"tombstone ||\n total > 1":     "line 2, column 2: undeclared reference to 'total'; the variables are",
		`headers.event-type == "a"`:    `headers["event-type"]`,
		`has(headers["a"])`:            `"name" in headers`,
		`headers[?"a"] == "b"`:         "orValue",
		`headers["version"] > 1`:       `int(headers["version"])`,
		`key.id == 1`:                  "are strings",
		`key`:                          "gives string",
		`key.matches("(")`:             "matches",
		`timestamp > timestamp("now")`: "timestamp",
		`int("a") == 1`:                "cannot run",
		strings.Repeat("!", 1<<20):     "the limit is 16384",
		strings.Repeat("(", 10_000):    "recursion",
	} {
		if _, err := Compile(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40s gives %v, want an error with %q", text, err, want)
		}
	}
}

func TestOnlyWhatIsReadIsPaidFor(t *testing.T) {
	t.Parallel()
	for _, text := range []string{`headers["type"] == "a"`, `headers[?"type"].orValue("") == "a"`, `"type" in headers && headers.type.startsWith("a")`, `headers.type in ["a", "b"]`} {
		e, in := mustCompile(t, text), inputOf()
		if _, err := e.Matches(in); err != nil || e.UsesKey() || e.UsesValue() || e.unlimited == nil || in.value != nil || in.headers != nil {
			t.Errorf("%s reads or counts more than it needs: %v, %+v, %+v", text, err, e, in)
		}
	}
	e, in := mustCompile(t, `key != "" && [1].all(n, value.count > n)`), inputOf()
	for range 2 {
		if got, err := e.Matches(in); !got || !e.UsesKey() || !e.UsesValue() {
			t.Errorf("got %v, %v from %+v", got, err, e)
		}
		in.Value = []byte("not parsed again")
	}
}

func TestAnExpressionServesManyGoroutines(t *testing.T) {
	t.Parallel()
	e := mustCompile(t, `value.items.all(a, value.items.exists(b, a == b)) && value.count == 3`)
	var group sync.WaitGroup
	for range 4 {
		group.Go(func() {
			if got, err := e.Matches(inputOf()); !got {
				t.Errorf("got no match: %v", err)
			}
			if _, err := e.Matches(tombstone()); err == nil {
				t.Error("a tombstone has items")
			}
		})
	}
	group.Wait()
}

// A value can be read exactly if encoding/json takes it, and no failure quotes the record.
func FuzzMatches(f *testing.F) {
	f.Add(`value.items[0].sku == key`, order)
	f.Add(`timestamp(value.name) > timestamp`, order)
	f.Add(`headers[key] == "1" || int(value) in [1]`, `"1"`)
	f.Add(`value[0] == 1e999`, `[1e999,]`)
	readsValue := mustCompile(f, `value == value`)
	f.Fuzz(func(t *testing.T, text, value string) {
		const secret = "\x01hidden\x01"
		in := inputOf(func(r *record.Record) { r.Key, r.Value = []byte(secret), append([]byte{}, value...) })
		if _, err := readsValue.Matches(in); (err == nil) != json.Valid(in.Value) && len(value) <= maxValueDepth {
			t.Errorf("reading %q gives %v", value, err)
		}
		e, err := Compile(text)
		if err != nil {
			return
		}
		matches, err := e.Matches(in)
		if err != nil && (matches || strings.Contains(err.Error(), "hidden") && !strings.Contains(text, "hidden")) {
			t.Errorf("%s gives %v, %v", text, matches, err)
		}
	})
}

func BenchmarkMatches(b *testing.B) {
	for name, text := range map[string]string{
		"header": `headers["type"] == "order"`, "optional header": `headers[?"type"].orValue("") == "order"`, "value": `value.count > 5`,
	} {
		b.Run(name, func(b *testing.B) {
			e, fresh, in := mustCompile(b, text), inputOf(), new(Input)
			b.ReportAllocs()
			for b.Loop() {
				*in = *fresh
				if matches, err := e.Matches(in); matches || err != nil {
					b.Fatal(matches, err)
				}
			}
		})
	}
}

// A record whose value awaits its schema is excluded if the filter says no all the same.
func TestAValueThatCannotBeReadIsNeverANo(t *testing.T) {
	t.Parallel()
	for _, text := range []string{
		`has(value.a)`, `value.?a.hasValue()`, `value[?"a"].orValue(false)`, `value == null`, `value in ["a", "b"]`, `string(value) in ["a"]`,
		`"a" in value`, `7 in value`, `value.exists(x, true)`, `type(value) == map`, `size([value]) == 0`, `has({"a": value}.b)`,
		`optional.ofNonZeroValue(value).hasValue()`, `(tombstone ? {} : value).?a.hasValue()`, `headers[?string(value)].hasValue()`,
	} {
		if matches, err := mustCompile(t, text).Matches(withValue("\x00")); err == nil {
			t.Errorf("%s gives %t", text, matches)
		}
	}
}
