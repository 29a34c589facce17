package audit

import (
	"encoding/base64"
	"fmt"
	"strconv"
	"strings"
)

// checkCommits looks at each order under the first commit that passes it, by its offset or
// by its metadata. The brokers that stamp commits and writes share one clock.
func (a *audit) checkCommits() {
	below, judged := make([]int, len(a.accounts)), map[Place]bool{}
	for _, c := range a.Commits {
		a.tally.Commits++
		for ; below[c.Partition] < c.Offset; below[c.Partition]++ {
			p := Place{c.Partition, below[c.Partition]}
			if !judged[p] {
				a.checkPassed(p, c)
			}
			delete(judged, p)
		}
		for _, run := range doneRuns(c) {
			for p := (Place{c.Partition, max(run[0], below[c.Partition])}); p.Offset < run[1]; p.Offset++ {
				if !judged[p] {
					judged[p] = true
					a.checkPassed(p, c)
				}
			}
		}
	}
}

func (a *audit) checkPassed(p Place, c Commit) {
	const clock = "15:04:05.000"
	o := a.find(p)
	switch {
	case o == nil:
		a.broken(ResultFirst, "%v was never placed", p)
	case o.Fate == Excluded:
	case o.safeAt.IsZero():
		a.broken(ResultFirst, "%v is passed at %s, and has nothing written", p, c.At.Format(clock))
	case o.safeAt.After(c.At):
		rule := ResultFirst
		if o.parked {
			rule = CopyFirst
		}
		a.broken(rule, "%v is passed at %s, and first written at %s", p, c.At.Format(clock), o.safeAt.Format(clock))
	}
}

// doneRuns reads the field "done" as docs/compatibility.md describes it: the lengths of holes
// and runs in turn, in Elias gamma code. Each run is its first offset and the one after its last.
func doneRuns(c Commit) (runs [][2]int) {
	_, field, _ := strings.Cut(c.Metadata, " done=")
	field, _, _ = strings.Cut(field, " ")
	raw, _ := base64.RawURLEncoding.DecodeString(field) // The sidecar ignores a damaged field too.
	var bits strings.Builder
	for _, b := range raw {
		fmt.Fprintf(&bits, "%08b", b)
	}
	rest, at := bits.String(), c.Offset
	next := func() int {
		zeros := strings.IndexByte(rest, '1')
		if zeros < 0 || 2*zeros >= len(rest) {
			rest = ""
			return at
		}
		length, _ := strconv.ParseInt(rest[zeros:2*zeros+1], 2, 32) // It has only binary digits.
		rest, at = rest[2*zeros+1:], at+int(length)
		return at
	}
	for strings.Contains(rest, "1") {
		runs = append(runs, [2]int{next(), next()})
	}
	return runs
}
