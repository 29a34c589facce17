// Package suggest finds the valid name that someone most likely meant.
package suggest

import (
	"fmt"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

// longestName bounds the work on input that is no name at all.
const longestName = 100

// Choose returns the choice that the text names, whatever its letter case and separators.
func Choose(text string, choices []string) (string, error) {
	for _, c := range choices {
		if Distance(text, c) == 0 {
			return c, nil
		}
	}
	return "", fmt.Errorf("unknown value %q%s (valid: %s)", text, Hint("%q", Nearest(text, choices)), strings.Join(choices, ", "))
}

// Hint returns the clause that offers what Nearest found, written in the given
// format. It is empty if nothing was found.
func Hint(format, nearest string) string {
	if nearest == "" {
		return ""
	}
	return "; the nearest is " + fmt.Sprintf(format, nearest)
}

// Nearest returns the valid name that the given one mistypes, or else one that it
// shortens or lengthens. It returns "" if there is neither.
func Nearest(given string, valid []string) string {
	for _, near := range []func(given, name string) bool{mistypes, sharesWords} {
		found := slices.DeleteFunc(slices.Clone(valid), func(name string) bool { return !near(given, name) })
		if len(found) > 0 {
			return slices.MinFunc(found, func(a, b string) int { return Distance(given, a) - Distance(given, b) })
		}
	}
	return ""
}

// mistypes allows an edit for every four letters, up to three, or two letters that changed places.
func mistypes(given, name string) bool {
	a, b, edits := fold(given), fold(name), Distance(given, name)
	return edits <= min(max(len(a), len(b))/4, 3) || edits == 2 && letters(a) == letters(b)
}

// sharesWords is true if one name has every word of the other. A word that was
// given may be cut short or mistyped.
func sharesWords(given, name string) bool {
	typed, valid := words(given), words(name)
	isValid := func(word string) bool {
		return slices.ContainsFunc(valid, func(v string) bool {
			return len(word) >= 3 && strings.HasPrefix(v, word) || word == v || len(v) > 4 && mistypes(word, v)
		})
	}
	isTyped := func(word string) bool { return slices.Contains(typed, word) }
	return len(typed) > 0 && all(typed, isValid) || 2*len(valid) >= len(typed) && all(valid, isTyped)
}

func all(words []string, holds func(string) bool) bool {
	return !slices.ContainsFunc(words, func(word string) bool { return !holds(word) })
}

// Distance counts the edits between two names, apart from letter case and separators.
func Distance(a, b string) int { return levenshtein.ComputeDistance(fold(a), fold(b)) }

func letters(name string) string { return string(slices.Sorted(slices.Values([]rune(name)))) }

func words(name string) []string {
	return strings.FieldsFunc(strings.ToLower(name[:min(len(name), longestName)]), func(r rune) bool { return strings.ContainsRune("-_. ", r) })
}

func fold(name string) string { return strings.Join(words(name), "") }
