package record

import "strings"

// Cut makes text from outside valid UTF-8 of at most maxBytes. It copies what it
// shortens, so that the long text can be freed.
func Cut(text string, maxBytes int) string {
	if len(text) > maxBytes {
		text = strings.Clone(text[:maxBytes])
	}
	return strings.ToValidUTF8(text, "")
}

// CutReason makes the reason of a failure fit a status, a header and a dead letter.
func CutReason(reason string) string { return Cut(reason, 1024) }
