package telemetry

import (
	"fmt"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// Printable spells out whatever a terminal would act on or could not show: line
// breaks, escapes, direction marks and bytes that are not UTF-8.
func Printable(text string) string {
	var out strings.Builder
	for len(text) > 0 {
		r, size := utf8.DecodeRuneInString(text)
		if strconv.IsGraphic(r) && (r != utf8.RuneError || size > 1) {
			out.WriteString(text[:size])
		} else {
			quoted := strconv.Quote(text[:size])
			out.WriteString(quoted[1 : len(quoted)-1])
		}
		text = text[size:]
	}
	return out.String()
}

// PrintableJSON escapes the control characters that JSON allows in strings, from
// DEL up. The document's value stays the same.
func PrintableJSON(document []byte) []byte {
	const del = 0x7f
	out := make([]byte, 0, len(document))
	for _, r := range string(document) {
		if r < del || strconv.IsGraphic(r) {
			out = utf8.AppendRune(out, r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			out = fmt.Appendf(out, `\u%04x`, unit)
		}
	}
	return out
}

// StateName turns a state such as STATE_WAITING_FOR_APP into waiting_for_app.
func StateName(state fmt.Stringer) string {
	return strings.ToLower(strings.TrimPrefix(state.String(), "STATE_"))
}
