package schema

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"math/big"
	"strconv"
	"strings"
	"time"

	"github.com/google/uuid"
)

var (
	errNotUUID     = errors.New("it must be a UUID")
	errBadDuration = errors.New("it must have months, days and milliseconds, and nothing else")
	errTooPrecise  = errors.New("the time has more digits after the point than the schema's type can hold")
	errTimeRange   = errors.New("the time is out of the type's range")
)

// scalar writes a value that is no record, array, map or union.
func (e *avroEncoder) scalar(t *avroType, v jsonNode) (err error) {
	if !t.mayHold(v, e.inDefault) {
		return mustBe(t.describe(), v)
	}
	start := len(e.w.out)
	switch t.kind {
	case avroNull:
	case avroBoolean:
		e.w.out = append(e.w.out, bit(v.kind() == 't'))
	case avroString:
		e.bytes(v.text())
		return nil
	case avroFloat, avroDouble:
		return e.float(t, v)
	case avroBytes, avroDecimal, avroBigDecimal, avroUUID, avroDuration:
		err = e.sized(t, v)
	default:
		var n int64
		n, err = e.integer(t, v)
		e.long(n)
	}
	if err == nil && e.choosing > 0 && !decodesTo(t, e.w.out[start:], v) {
		e.inexact++
	}
	return err
}

func bit(set bool) byte {
	if set {
		return 1
	}
	return 0
}

// decodesTo reports whether an encoded scalar would be decoded to v.
func decodesTo(t *avroType, encoded []byte, v jsonNode) bool {
	d := avroDecoder{w: newWriter(nil, len(encoded)), data: encoded}
	defer d.w.release()
	if t.kind == avroDuration || d.value(t) != nil {
		return t.kind == avroDuration
	}
	return (d.w.out[0] == '"') == (v.kind() == '"') && bytes.Equal(bytes.Trim(d.w.out, `"`), v.text())
}

func (e *avroEncoder) float(t *avroType, v jsonNode) error {
	bits := 64
	if t.kind == avroFloat {
		bits = 32
	}
	n, err := floatValue(v, bits)
	if err != nil {
		return err
	}
	if bits == 32 {
		e.w.out = binary.LittleEndian.AppendUint32(e.w.out, math.Float32bits(float32(n)))
	} else {
		e.w.out = binary.LittleEndian.AppendUint64(e.w.out, math.Float64bits(n))
	}
	if e.choosing > 0 && !math.IsNaN(n) && !math.IsInf(n, 0) {
		given, ok := exactNumber(v.text())
		if written, _ := exactNumber(strconv.AppendFloat(nil, n, 'g', -1, bits)); !ok || written.Cmp(given) != 0 {
			e.inexact, e.rounding = e.inexact+1, e.rounding+64/bits
		} else if v.kind() == '"' {
			e.inexact++
		}
	}
	return nil
}

// integer reads a value of a type that is encoded as an int or long.
func (e *avroEncoder) integer(t *avroType, v jsonNode) (int64, error) {
	switch {
	case t.kind == avroEnum:
		position, ok := t.positions[string(v.text())]
		if !ok {
			return 0, errNoSymbol
		}
		return int64(position), nil
	case t.isTime() && !e.inDefault:
		return t.parseTime(string(v.text()))
	case t.kind == avroInt || t.kind == avroDate:
		n, err := integerValue(v, 32, true)
		return int64(n), err
	default:
		n, err := integerValue(v, 64, true)
		return int64(n), err
	}
}

// parseTime undoes dateTime. A timestamp may have any offset from UTC.
func (t *avroType) parseTime(text string) (int64, error) {
	// Go parses only years of four digits, and the calendar repeats every 400.
	var shift int
	if month := strings.IndexByte(text[min(1, len(text)):], '-') + 1; month > 4 && (text[0] == '+' || text[0] == '-') {
		if year, err := strconv.ParseInt(text[:month], 10, 32); err == nil {
			standIn := 2000 + int(year)%400
			text, shift = strconv.Itoa(standIn)+text[month:], int(year)-standIn
		}
	}
	if t.kind == avroTime {
		shift = 1970
	}
	parsed, err := time.Parse(t.layout(), text)
	if err != nil {
		return 0, errors.New("it must be " + t.describe())
	}
	// Go drops the digits after the ninth.
	if point := strings.IndexAny(text, ".,"); point >= 0 {
		digits := strings.TrimSuffix(text[point+1:], strings.TrimLeft(text[point+1:], "0123456789"))
		if len(strings.TrimRight(digits, "0")) > 9 {
			return 0, errTooPrecise
		}
	}
	parsed = parsed.AddDate(shift, 0, 0)
	if t.kind == avroDate {
		days := parsed.Unix() / int64(day/time.Second)
		if days != int64(int32(days)) {
			return 0, errTimeRange
		}
		return days, nil
	}
	if parsed.Nanosecond()%int(t.unit) != 0 {
		return 0, errTooPrecise
	}
	// If this overflows, it does not lead back to the time.
	n := parsed.Unix()*int64(time.Second/t.unit) + int64(parsed.Nanosecond())/int64(t.unit)
	if !sinceEpoch(n, t.unit).Equal(parsed) {
		return 0, errTimeRange
	}
	return n, nil
}

// sized writes a value of a type that is encoded as bytes or a fixed.
func (e *avroEncoder) sized(t *avroType, v jsonNode) error {
	data, err := t.bytesFor(v)
	if e.inDefault {
		data, err = latin1(v)
	}
	switch {
	case err != nil:
		return err
	case !t.fixed:
		e.bytes(data)
	case len(data) == t.size:
		e.w.out = append(e.w.out, data...)
	default:
		return fmt.Errorf("it must have %d bytes", t.size)
	}
	return nil
}

func (t *avroType) bytesFor(v jsonNode) ([]byte, error) {
	switch t.kind {
	case avroDecimal:
		unscaled, err := unscaledValue(v.text(), t.precision, t.scale)
		if err != nil {
			return nil, err
		}
		// A fixed of a size past every limit is refused for its size.
		return twosComplement(unscaled, min(t.size, BaseJSONSize)), nil
	case avroBigDecimal:
		scale := scaleOf(string(v.text()))
		unscaled, err := unscaledValue(v.text(), MaxDecimalDigits, scale)
		if err != nil {
			return nil, err
		}
		number := twosComplement(unscaled, 0)
		return binary.AppendVarint(append(binary.AppendVarint(nil, int64(len(number))), number...), int64(scale)), nil
	case avroUUID:
		id, err := uuid.ParseBytes(v.text())
		if err != nil {
			return nil, errNotUUID
		}
		return id[:], nil
	case avroDuration:
		return durationBytes(v)
	default:
		return base64Value(v)
	}
}

func durationBytes(v jsonNode) (data []byte, err error) {
	for _, name := range []string{"months", "days", "milliseconds"} {
		part := v.member(name)
		if !part.present() || v.count() != 3 {
			return nil, errBadDuration
		}
		n, err := integerValue(part, 32, false)
		if err != nil {
			return nil, inField(name, err)
		}
		data = binary.LittleEndian.AppendUint32(data, uint32(n))
	}
	return data, nil
}

func latin1(v jsonNode) (data []byte, err error) {
	for _, r := range string(v.text()) {
		if r > 0xff || v.kind() != '"' {
			return nil, errBadDefault
		}
		data = append(data, byte(r))
	}
	return data, nil
}

// unscaledValue returns a decimal times ten to the power of scale. It never rounds.
func unscaledValue(text []byte, precision, scale int) (*big.Int, error) {
	if !isNumber(text) {
		return nil, errors.New(`it must be a decimal such as "12.30"`)
	}
	number, ok := exactNumber(text)
	if !ok || scale > MaxDecimalDigits {
		return nil, errLongDecimal
	}
	number.Mul(number, new(big.Rat).SetInt(new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(scale)), nil)))
	if !number.IsInt() {
		return nil, fmt.Errorf("the decimal has more than %d digits after the point", scale)
	}
	if precision = min(precision, MaxDecimalDigits); len(strings.TrimPrefix(number.Num().String(), "-")) > precision {
		return nil, fmt.Errorf("the decimal has more than %d digits", precision)
	}
	return number.Num(), nil
}

// scaleOf counts the digits after the point that a number is written with.
func scaleOf(text string) int {
	mantissa, exponent, _ := strings.Cut(strings.ToLower(text), "e")
	_, fraction, _ := strings.Cut(mantissa, ".")
	// A number whose exponent does not parse is refused for that.
	shift, _ := strconv.ParseInt(exponent, 10, 16)
	return max(0, len(fraction)-int(shift))
}

// twosComplement returns n in big-endian order, in at least size bytes.
func twosComplement(n *big.Int, size int) []byte {
	negative := n.Sign() < 0
	if negative {
		n = new(big.Int).Not(n)
	}
	data := n.FillBytes(make([]byte, max(size, n.BitLen()/8+1)))
	if negative {
		for i := range data {
			data[i] = ^data[i]
		}
	}
	return data
}
