package springconf

import (
	"errors"
	"math"
	"regexp"
	"strconv"
	"strings"
)

// The numbers of YAML 1.1, which Spring reads.
var (
	yamlInteger = regexp.MustCompile(`^[-+]?(0b[01_]+|0[0-7_]*|[1-9][\d_]*|0x[[:xdigit:]_]+)$`)
	yamlFloat   = regexp.MustCompile(`^[-+]?((\d[\d_]*\.[\d_]*|\.\d[\d_]*)([eE][-+]?\d+)?|\d[\d_]*[eE][-+]?\d+)$`)
	yamlBase60  = regexp.MustCompile(`^[-+]?[1-9][\d_]*(:[0-5]?\d)+$`)
)

var errNumber = errors.New("YAML takes the value for a number, which Spring may write in another way; put what the app uses in quotes")

// unquotedValue returns what Spring makes of a YAML value without quotes. It parses
// numbers and booleans and prints them again, so that 1.10 becomes 1.1.
func unquotedValue(text string) (string, error) {
	digits := strings.ReplaceAll(text, "_", "")
	switch text {
	case "yes", "Yes", "YES", "on", "On", "ON", "True", "TRUE":
		return "true", nil
	case "no", "No", "NO", "off", "Off", "OFF", "False", "FALSE":
		return "false", nil
	}
	switch {
	case yamlInteger.MatchString(text):
		if n, err := strconv.ParseInt(digits, 0, 64); err == nil {
			return strconv.FormatInt(n, 10), nil
		}
	case yamlFloat.MatchString(text):
		// Outside this range Java prints an exponent.
		n, err := strconv.ParseFloat(digits, 64)
		if err != nil || n != 0 && (math.Abs(n) < 1e-3 || math.Abs(n) >= 1e7) {
			return text, errNumber
		}
		if n == math.Trunc(n) {
			return strconv.FormatFloat(n, 'f', 1, 64), nil
		}
		return strconv.FormatFloat(n, 'f', -1, 64), nil
	case yamlBase60.MatchString(text):
		return text, errNumber
	}
	return text, nil
}
