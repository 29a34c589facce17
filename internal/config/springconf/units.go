package springconf

import (
	"fmt"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"time"
)

var numberAndUnit = regexp.MustCompile(`^\+?(\d{1,12}) ?([a-z]*)$`)

// milliseconds reads a duration as Spring does: 500, 500ms, 3s, 1d or PT3S.
func milliseconds(text string) (string, error) {
	lower := strings.ToLower(text)
	if m := numberAndUnit.FindStringSubmatch(lower); m != nil && (m[2] == "" || m[2] == "d") {
		return scaled(m[1], map[string]int64{"": 1, "d": 24 * time.Hour.Milliseconds()}[m[2]]), nil
	}
	d, err := time.ParseDuration(strings.TrimPrefix(lower, "pt"))
	if err != nil {
		return "", fmt.Errorf("%q is not a duration, such as 500ms or 3s", text)
	}
	return strconv.FormatInt(d.Milliseconds(), 10), nil
}

// byteCount reads a size as Spring does, to which a KB is 1024 bytes.
func byteCount(text string) (string, error) {
	units := map[string]int64{"": 1, "b": 1, "kb": 1 << 10, "mb": 1 << 20, "gb": 1 << 30}
	m := numberAndUnit.FindStringSubmatch(strings.ToLower(text))
	if m == nil || units[m[2]] == 0 {
		return "", fmt.Errorf("%q is not a size, such as 512B or 1MB", text)
	}
	return scaled(m[1], units[m[2]]), nil
}

// scaled stops at 32 bits for the number, which is all that Kafka takes.
func scaled(digits string, unit int64) string {
	n, _ := strconv.ParseInt(digits, 10, 32) // Out of range, it returns the largest.
	return strconv.FormatInt(n*unit, 10)
}

// resourcePath returns the path in a file: URL. Anything else stays as it is.
func resourcePath(text string) (string, error) {
	path, isURL := strings.CutPrefix(text, "file:")
	if decoded, err := url.PathUnescape(path); isURL && err == nil {
		path = decoded
	}
	if isURL {
		path = strings.TrimPrefix(path, "//")
	}
	return path, nil
}
