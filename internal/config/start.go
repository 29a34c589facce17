package config

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/kafkasidecar/kafka-sidecar/internal/config/suggest"
)

var leadingDate = regexp.MustCompile(`^\d{4}-\d\d?-\d`)

// ParseStart reads a --start value: none, earliest, latest, an RFC 3339 time, or
// an age such as 24h, 7d, PT24H or by_duration:PT24H.
func ParseStart(text string) (Start, error) {
	return parseStart(text, []string{"none", "earliest", "latest"})
}

// parseStart names the nearest of words when the text is nothing it knows.
func parseStart(text string, words []string) (Start, error) {
	text = strings.TrimSpace(text)
	lower := strings.ToLower(text)
	switch {
	case lower == "none":
		return Start{Kind: StartNone}, nil
	case lower == "earliest":
		return Start{Kind: StartEarliest}, nil
	case lower == "latest":
		return Start{Kind: StartLatest}, nil
	case leadingDate.MatchString(text):
		at, err := time.Parse(time.RFC3339, strings.Replace(strings.ToUpper(text), " ", "T", 1))
		if err != nil {
			return Start{}, fmt.Errorf("%q is not an RFC 3339 time; write the date, time and zone, such as 2026-01-31T08:00:00Z", text)
		}
		return Start{Kind: StartAtTime, Time: at}, nil
	}
	// A bare 0 is a duration to Go, but its writer more likely meant the first offset.
	if age, err := parseDuration(strings.TrimPrefix(lower, "by_duration:")); err == nil && strings.Trim(lower, "+-0") != "" {
		return Start{Kind: StartAtAge, Age: age}, nil
	}
	return Start{}, fmt.Errorf("unknown value %q%s (valid: %s, an RFC 3339 time, or an age such as 24h or PT24H)",
		text, suggest.Hint("%q", nearestStart(lower, words)), strings.Join(words, ", "))
}

// nearestStart knows other clients' words, some of which are spelled most like
// their opposite.
func nearestStart(text string, words []string) string {
	switch text {
	case "oldest", "smallest", "beginning", "first", "start", "0":
		return "earliest"
	case "newest", "largest", "end", "last", "now":
		return "latest"
	}
	return suggest.Nearest(text, words)
}

// recoverableCauses leaves out what an operator asked for, which is always obeyed, and
// what moves no position.
func recoverableCauses() []string {
	return asStrings(slices.DeleteFunc(Causes(), func(c Cause) bool { return c == OperatorReset || c == OperatorSkip || c == ParkedLost }))
}

func recoveryPrefixes() []string {
	prefixes := recoverableCauses()
	for i := range prefixes {
		prefixes[i] += "="
	}
	return prefixes
}

// addRecovery also reads further pairs that follow the action after a comma.
func addRecovery(b *builder, v value) error {
	for pair := range strings.SplitSeq(v.key+"="+v.text, ",") {
		cause, action, ok := strings.Cut(pair, "=")
		if !ok {
			return fmt.Errorf("%q lacks an action; write CAUSE=ACTION", pair)
		}
		if err := setRecovery(b, strings.TrimSpace(cause), strings.TrimSpace(action)); err != nil {
			return err
		}
	}
	return nil
}

func setRecovery(b *builder, name, action string) error {
	if _, err := suggest.Choose(name, asStrings([]Cause{OperatorReset, OperatorSkip})); err == nil {
		return fmt.Errorf("%s cannot be overridden, because an operator's order is always obeyed", name)
	}
	if _, err := suggest.Choose(name, []string{string(ParkedLost)}); err == nil {
		return fmt.Errorf("%s cannot be overridden; it waits for `sidecar retries accept-loss`", name)
	}
	cause, err := suggest.Choose(name, recoverableCauses())
	if err != nil {
		return err
	}
	switch strings.ToLower(action) {
	case "auto":
		delete(b.Recover, Cause(cause))
	case "fail":
		b.Recover[Cause(cause)] = Action{}
	default:
		start, err := parseStart(action, []string{"auto", "fail", "earliest", "latest"})
		if err != nil {
			return fmt.Errorf("%s: %w", cause, err)
		}
		b.Recover[Cause(cause)] = Action{Start: start}
	}
	return nil
}
