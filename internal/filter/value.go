package filter

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strconv"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"github.com/go-json-experiment/json/jsontext"
)

// The limits on a value that an expression reads. Parsed JSON takes many times the memory of its text.
const (
	maxValueBytes = 32 << 20
	maxValueDepth = 256
	maxValueItems = 500_000
)

// valueError says why a value cannot be read, and quotes none of it.
type valueError string

func (e valueError) Error() string { return string(e) }

// parseValue gives a record's value to CEL: null for a tombstone, and an error value for
// what is not JSON or is past a limit.
func parseValue(data []byte) ref.Val {
	if data == nil {
		return types.NullValue
	}
	if len(data) > maxValueBytes {
		return types.WrapErr(pastLimit("is larger than %d MiB", maxValueBytes>>20))
	}
	// The decoder reads a bytes.Buffer in place. It is as lenient as the apps' parsers are.
	p := valueParser{decoder: jsontext.NewDecoder(bytes.NewBuffer(data), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))}
	value, err := p.next()
	if limit, ok := errors.AsType[valueError](err); ok {
		return types.WrapErr(limit)
	}
	if err != nil || !p.atEnd() {
		return types.WrapErr(notJSON(data))
	}
	return valueAdapter{}.NativeToValue(value)
}

func pastLimit(format string, limit int) valueError {
	return valueError("the value " + fmt.Sprintf(format, limit) + ", which is the limit for expressions; test a header or the key instead")
}

func notJSON(data []byte) valueError {
	if bytes.HasPrefix(data, []byte{0}) {
		return "the value is not JSON, and starts like one with a schema id; set --decode value and --schema-registry"
	}
	return `the value is not JSON; if the topic mixes formats, test a header first, as in headers[?"content-type"].orValue("") == "application/json" && ...`
}

// valueParser builds maps and slices from JSON, with exact integers and within the limits.
type valueParser struct {
	decoder *jsontext.Decoder
	items   int
}

func (p *valueParser) atEnd() bool {
	_, err := p.decoder.ReadToken()
	return errors.Is(err, io.EOF)
}

func (p *valueParser) next() (any, error) {
	token, err := p.decoder.ReadToken()
	if err != nil {
		return nil, err
	}
	if p.items++; p.items > maxValueItems {
		return nil, pastLimit("has more than %d fields and list items", maxValueItems)
	}
	if p.decoder.StackDepth() > maxValueDepth {
		return nil, pastLimit("is nested more than %d deep", maxValueDepth)
	}
	switch token.Kind() {
	case '{':
		return p.object()
	case '[':
		return p.list()
	case '"':
		return types.String(token.String()), nil
	case '0':
		return parseNumber(token.String()), nil
	case 't', 'f':
		return types.Bool(token.Bool()), nil
	default:
		return types.NullValue, nil
	}
}

func (p *valueParser) object() (any, error) {
	fields := map[string]any{}
	for {
		token, err := p.decoder.ReadToken()
		if err != nil || token.Kind() == '}' {
			return fields, err
		}
		name := token.String()
		if fields[name], err = p.next(); err != nil {
			return nil, err
		}
	}
}

func (p *valueParser) list() (any, error) {
	items := []any{}
	for p.decoder.PeekKind() != ']' {
		item, err := p.next()
		if err != nil {
			return nil, err
		}
		items = append(items, item)
	}
	_, err := p.decoder.ReadToken()
	return items, err
}

// parseNumber keeps 64-bit integers exact: as doubles, neighbouring ids would be equal.
func parseNumber(text string) ref.Val {
	if n, err := strconv.ParseInt(text, 10, 64); err == nil {
		return types.Int(n)
	}
	if n, err := strconv.ParseUint(text, 10, 64); err == nil {
		return types.Uint(n)
	}
	n, _ := strconv.ParseFloat(text, 64) // A JSON number can only be out of range, which gives an infinity.
	return types.Double(n)
}
