// Package suggest finds the valid name that someone most likely meant.
package suggest

import (
	"fmt"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

// Choose returns the choice that the text names, whatever its letter case and separators.
func Choose(text string, choices []string) (string, error) {
	for _, c := range choices {
		if Distance(text, c) == 0 {
			return c, nil
		}
	}
	return "", fmt.Errorf("unknown value %q; the nearest is %q (valid: %s)",
		text, Nearest(text, choices), strings.Join(choices, ", "))
}

// Nearest returns the valid name most like the given one, or "" if there is none.
// A name that holds the given one, is held by it or only swaps its letters counts
// as closer than its edits alone would make it.
func Nearest(given string, valid []string) string {
	best, bestScore := "", 0.0
	for _, name := range valid {
		a, b := fold(given), fold(name)
		score := float64(Distance(given, name)) / float64(max(len(a), len(b), 1))
		if len(a) > 2 && len(b) > 2 && (strings.Contains(a, b) || strings.Contains(b, a) || letters(a) == letters(b)) {
			score /= 2
		}
		if best == "" || score < bestScore {
			best, bestScore = name, score
		}
	}
	return best
}

// Distance counts the edits between two names, apart from letter case and separators.
func Distance(a, b string) int { return levenshtein.ComputeDistance(fold(a), fold(b)) }

func letters(name string) string { return string(slices.Sorted(slices.Values([]rune(name)))) }

var separators = strings.NewReplacer("-", "", "_", "", ".", "", " ", "")

func fold(name string) string {
	const longest = 100 // bounds the work on input that is no name at all
	return separators.Replace(strings.ToLower(name[:min(len(name), longest)]))
}
