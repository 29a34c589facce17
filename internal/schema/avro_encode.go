package schema

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strings"
)

var (
	errMissing    = errors.New("it is missing, and has no default")
	errBadDefault = errors.New("it is missing, and its default in the schema does not fit its type")
)

func (t *avroType) encode(w *writer, value jsonNode) error {
	e, start := avroEncoder{w: w}, len(w.out)
	if err := e.value(t, value); err != nil {
		return err
	}
	if t.isBareAtTopLevel() {
		_, lengthSize := binary.Varint(w.out[start:])
		w.out = slices.Delete(w.out, start, start+lengthSize)
	}
	return nil
}

// avroEncoder writes JSON values in Avro's binary encoding.
type avroEncoder struct {
	w *writer
	// choosing counts the open unions that more than one branch may fit.
	choosing int
	// inexact counts the values that would be decoded to other JSON, such as a
	// default that was filled in. It is kept up only while choosing.
	inexact int
	// rounding counts likewise the numbers that lose digits, and those in a float twice.
	rounding int
	// inDefault is set inside a default, which is in Avro's own JSON: logical
	// types are their plain types, and bytes have a character each.
	inDefault bool
}

func (e *avroEncoder) value(t *avroType, v jsonNode) error {
	if err := e.w.step(v); err != nil {
		return err
	}
	switch t.kind {
	case avroUnion:
		return e.union(t, v)
	case avroRecord, avroArray, avroMap:
		return e.container(t, v)
	default:
		return e.scalar(t, v)
	}
}

func (e *avroEncoder) container(t *avroType, v jsonNode) error {
	if !t.mayHold(v, e.inDefault) {
		return mustBe(t.describe(), v)
	}
	// The JSON's depth is within the limit, but a default can hold itself.
	defer func() { e.w.depth-- }()
	if e.w.depth++; e.w.depth > MaxDepth {
		return errTooDeep
	}
	if t.kind == avroRecord {
		return e.record(t, v)
	}
	if count := v.count(); count > 0 {
		e.long(int64(count))
	}
	for index, item := range v.items() {
		if err := e.value(t.element, item); err != nil {
			return inItem(index, err)
		}
	}
	for key, item := range v.members() {
		e.bytes(key.text())
		if err := e.value(t.element, item); err != nil {
			return inMap(err)
		}
	}
	e.long(0)
	return nil
}

func (e *avroEncoder) record(t *avroType, v jsonNode) error {
	e.w.charge(len(t.fields))
	given := make([]jsonNode, len(t.fields))
	for name, value := range v.members() {
		position, ok := t.positions[string(name.text())]
		if !ok {
			return inField(string(name.text()), errNoSuchField)
		}
		given[position] = value
	}
	for i := range t.fields {
		var err error
		if field := &t.fields[i]; given[i].present() {
			err = e.value(field.typ, given[i])
		} else {
			err = e.missing(field)
		}
		if err != nil {
			return inField(t.fields[i].name, err)
		}
	}
	return nil
}

// missing writes a field's default. One that can be null needs none.
func (e *avroEncoder) missing(field *avroField) error {
	e.inexact++
	start, fault := len(e.w.out), errMissing
	if field.fallback != "" {
		e.w.charge(len(field.fallback))
		defaults := avroEncoder{w: e.w, inDefault: true}
		if value, err := parseJSON([]byte(field.fallback), MaxDepth); err == nil && defaults.value(field.typ, value) == nil {
			return nil
		}
		e.w.out, fault = e.w.out[:start], errBadDefault
	}
	null := slices.IndexFunc(field.typ.branches, func(b *avroType) bool { return b.kind == avroNull })
	if null < 0 {
		return fault
	}
	e.long(int64(null))
	return nil
}

// union writes a bare value in the first branch that holds it exactly, so that
// it is decoded to the same JSON, or else in the first that rounds it least.
func (e *avroEncoder) union(t *avroType, v jsonNode) error {
	e.w.charge(len(t.branches))
	candidates := make([]int, 0, 4)
	for i, branch := range t.branches {
		if branch.mayHold(v, e.inDefault) {
			candidates = append(candidates, i)
		}
	}
	switch len(candidates) {
	case 0:
		return mustBe(t.describe(), v)
	case 1:
		e.long(int64(candidates[0]))
		return e.value(t.branches[candidates[0]], v)
	}
	return e.choose(t, candidates, v)
}

func (e *avroEncoder) choose(t *avroType, candidates []int, v jsonNode) error {
	e.choosing++
	defer func() { e.choosing-- }()
	// The best branch so far stays in the output, from start to kept.
	start, kept, inexact := len(e.w.out), len(e.w.out), e.inexact
	rounding, least := e.rounding, 0
	var faults []error
	for _, i := range candidates {
		e.long(int64(i))
		err := e.value(t.branches[i], v)
		e.w.charge((len(e.w.out) - kept) / 8)
		switch {
		case err != nil:
			faults = append(faults, err)
		// A default takes the first branch of its JSON type, and "007" is no number.
		case e.inexact == inexact, e.inDefault && (v.kind() != '"' || !t.branches[i].isNumber()):
			e.w.out = slices.Delete(e.w.out, start, kept)
			return nil
		case kept == start || e.rounding < least:
			e.w.out = slices.Delete(e.w.out, start, kept)
			kept, least = len(e.w.out), e.rounding
		}
		e.w.out, e.inexact, e.rounding = e.w.out[:kept], inexact, rounding
	}
	if kept == start {
		return closest(faults, "no branch of the union fits")
	}
	e.inexact, e.rounding = inexact+1, least
	return nil
}

func (e *avroEncoder) long(n int64) { e.w.out = binary.AppendVarint(e.w.out, n) }

func (e *avroEncoder) bytes(data []byte) {
	e.long(int64(len(data)))
	e.w.out = append(e.w.out, data...)
}

// mayHold reports whether the value is of a JSON type that t takes.
func (t *avroType) mayHold(v jsonNode, inDefault bool) bool {
	kind := v.kind()
	switch t.kind {
	case avroNull:
		return kind == 'n'
	case avroBoolean:
		return kind == 't' || kind == 'f'
	case avroInt, avroLong, avroFloat, avroDouble, avroDecimal, avroBigDecimal:
		return kind == '0' || kind == '"'
	case avroArray:
		return kind == '['
	case avroMap, avroRecord:
		return kind == '{'
	case avroDuration:
		return kind == '{' || inDefault
	default:
		return kind == '"' || inDefault && kind == '0' && t.isTime()
	}
}

func (t *avroType) isTime() bool { return t.kind == avroDate || t.unit != 0 }

// isNumber reports whether a default of the type is a number, as that of a time is.
func (t *avroType) isNumber() bool {
	return t.kind == avroInt || t.kind == avroLong || t.kind == avroFloat || t.kind == avroDouble || t.isTime()
}

// describe says what JSON the type takes.
func (t *avroType) describe() string {
	switch t.kind {
	case avroNull:
		return "null"
	case avroBoolean:
		return "a boolean"
	case avroInt, avroLong, avroFloat, avroDouble:
		return "a number"
	case avroDecimal, avroBigDecimal:
		return `a decimal such as "12.30"`
	case avroArray:
		return "an array"
	case avroMap, avroRecord, avroDuration:
		return "an object"
	case avroDate, avroTime, avroTimestamp, avroLocalTimestamp:
		return fmt.Sprintf("a string such as %q", strings.NewReplacer(".999999999", "", "07:00", "").Replace(t.layout()))
	case avroUnion:
		var kinds []string
		for _, branch := range t.branches {
			if kind := branch.describe(); !slices.Contains(kinds, kind) {
				kinds = append(kinds, kind)
			}
		}
		return strings.Join(kinds, " or ")
	default:
		return "a string"
	}
}
