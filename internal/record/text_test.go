package record

import "testing"

func TestCutLeavesWholeCharacters(t *testing.T) {
	for _, c := range []struct {
		text     string
		maxBytes int
		want     string
	}{
		{"short", 5, "short"},
		{"longer", 4, "long"},
		{"a€", 3, "a"},
		{"a\xffb", 10, "ab"},
		{"any", 0, ""},
	} {
		if got := Cut(c.text, c.maxBytes); got != c.want {
			t.Errorf("Cut(%q, %d) = %q, want %q", c.text, c.maxBytes, got, c.want)
		}
	}
}
