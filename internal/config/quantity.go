package config

import (
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"
)

const decimal = `(\d+(?:\.\d+)?)`

var (
	isoDuration  = regexp.MustCompile(`^p(?:(\d+)w)?(?:(\d+)d)?(?:t(?:` + decimal + `h)?(?:` + decimal + `m)?(?:` + decimal + `s)?)?$`)
	leadingDays  = regexp.MustCompile(`^` + decimal + `d(.*)$`)
	sizeWithUnit = regexp.MustCompile(`^` + decimal + ` ?(?:([kmg])(i?))?b?$`)
)

const day = 24 * time.Hour

// parseDuration reads Go's form, with days added, and ISO 8601's.
func parseDuration(text string) (time.Duration, error) {
	compact := strings.ToLower(strings.ReplaceAll(text, " ", ""))
	if m := isoDuration.FindStringSubmatch(compact); m != nil && strings.Join(m[1:], "") != "" {
		return sumDuration(text, 0, m[1:], 7*day, day, time.Hour, time.Minute, time.Second)
	}
	days := "0"
	if m := leadingDays.FindStringSubmatch(compact); m != nil {
		days, compact = m[1], "0s"+m[2]
	}
	rest, err := time.ParseDuration(compact)
	if err != nil || rest < 0 {
		return 0, fmt.Errorf("%q is not a duration; write a number and its unit, such as 250ms, 30s, 5m, 24h or 7d", text)
	}
	return sumDuration(text, rest, []string{days}, day)
}

func sumDuration(text string, sum time.Duration, amounts []string, units ...time.Duration) (time.Duration, error) {
	const longest = 100 * 365 * day
	for i, amount := range amounts {
		n, _ := strconv.ParseFloat(amount, 64) // an absent part counts as 0
		part := n * float64(units[i])
		if float64(sum)+part > float64(longest) {
			return 0, fmt.Errorf("%q is longer than 100 years", text)
		}
		sum += time.Duration(math.Round(part))
	}
	return sum, nil
}

// parseSize reads bytes, with the units of Kubernetes and their longer spellings.
func parseSize(text string) (int64, error) {
	m := sizeWithUnit.FindStringSubmatch(strings.ToLower(text))
	if m == nil {
		return 0, fmt.Errorf("%q is not a size; write it like 64MiB or 1GiB", text)
	}
	size, _ := strconv.ParseFloat(m[1], 64) // too large a number is infinite
	if m[2] != "" {
		base := 1000.0
		if m[3] != "" {
			base = 1024
		}
		size *= math.Pow(base, float64(strings.Index("kmg", m[2])+1))
	}
	if size > 1<<40 {
		return 0, fmt.Errorf("%q is more than 1024GiB", text)
	}
	return int64(size), nil
}

func parseRate(text string) (float64, error) {
	if strings.EqualFold(text, "unlimited") {
		return 0, nil
	}
	rate, err := strconv.ParseFloat(strings.TrimSuffix(text, "/s"), 64)
	if err != nil || rate < 0 || math.IsNaN(rate) || math.IsInf(rate, 0) {
		return 0, fmt.Errorf("%q is not a rate; write records a second, such as 100 or 0.5, or unlimited", text)
	}
	return rate, nil
}

// parseRange reads "N" or "N-M" and returns every number in it.
func parseRange(text string, least, most int) ([]int, bool) {
	from, to, isRange := strings.Cut(text, "-")
	if !isRange {
		to = from
	}
	first, errFirst := strconv.Atoi(from)
	last, errLast := strconv.Atoi(to)
	if errFirst != nil || errLast != nil || first < least || last > most || first > last {
		return nil, false
	}
	numbers := make([]int, 0, last-first+1)
	for n := first; n <= last; n++ {
		numbers = append(numbers, n)
	}
	return numbers, true
}
