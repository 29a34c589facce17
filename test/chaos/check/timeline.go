package check

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"
)

const (
	// leadIn is how much of the time before a violation its timeline shows.
	leadIn = 4 * time.Second
	// maxLines bounds a timeline. Its start and its end are kept.
	maxLines = 50
)

type line struct {
	at   Time
	text string
}

func clock(t Time) string { return fmt.Sprintf("%.3fs", t.Seconds()) }

// timelineOf tells what happened to a record up to a time.
func (c *checker) timelineOf(r *record, to Time, format string, args ...any) string {
	from := to
	var lines []line
	for _, v := range slices.Concat(r.visits, c.redriven[r]) {
		from = min(from, v.At)
		lines = append(lines, v.lines()...)
	}
	if r.lettered != never {
		lines = append(lines, line{r.lettered, "* it is dead-lettered"})
	}
	if passed := slices.IndexFunc(c.commits[r.log], func(commit Commit) bool { return commit.Offset > r.Offset }); passed >= 0 {
		at := c.commits[r.log][passed].At
		from = min(from, at)
		if to == never {
			to = at
		}
	}
	if from == never {
		from = 0
	}
	return c.timeline(r.log.Partition, from, to, lines, "record %d (offset %d of %v, generation %d) %s",
		r.Number, r.Offset, r.log.Partition, r.log.Generation, fmt.Sprintf(format, args...))
}

func (v visit) lines() []line {
	lines := []line{{v.At, fmt.Sprintf("* pod %d gets it among offsets %d to %d", v.Pod, v.Offsets[0], v.Offsets[len(v.Offsets)-1])}}
	if v.Redriven {
		lines[0].text += ", redriven"
	}
	for _, verdict := range v.Verdicts {
		if !slices.Contains(verdict.Indexes, v.index) {
			continue
		}
		answer := "no reply"
		switch reply := verdict.Reply; {
		case verdict.Status:
			answer = "by HTTP status"
		case reply != nil && slices.Contains(reply.Refused, v.index):
			answer = "refused at " + clock(reply.At)
		case reply != nil:
			answer = "accepted at " + clock(reply.At)
		}
		if verdict.WaitForCommit {
			answer += ", with waitForCommit"
		}
		lines = append(lines, line{verdict.At, fmt.Sprintf("* pod %d sends %s: %s", v.Pod, verdict.Verb, answer)})
	}
	return lines
}

// timeline puts the lines among what else befell the partition in the span.
func (c *checker) timeline(p Partition, from, to Time, lines []line, format string, args ...any) string {
	for _, l := range c.surroundings(p) {
		if from-leadIn <= l.at && l.at-tick <= to {
			lines = append(lines, l)
		}
	}
	for _, f := range c.Faults {
		if f.From <= to && from-leadIn <= f.To {
			lines = append(lines, line{f.From, f.String()})
		}
	}
	slices.SortStableFunc(lines, func(a, b line) int { return cmp.Compare(a.at, b.at) })
	if lines = thin(lines); len(lines) > maxLines {
		lines = slices.Replace(lines, maxLines/2, len(lines)-maxLines/2, line{lines[maxLines/2].at, "[...]"})
	}
	var text strings.Builder
	fmt.Fprintf(&text, "  %s\n", fmt.Sprintf(format, args...))
	for _, l := range lines {
		fmt.Fprintf(&text, "    %8s  %s\n", clock(l.at), l.text)
	}
	return text.String()
}

// thin keeps the first and the last of each run of commits.
func thin(lines []line) (kept []line) {
	isCommit := func(i int) bool { return i >= 0 && i < len(lines) && strings.HasPrefix(lines[i].text, "commit ") }
	for i, l := range lines {
		if !isCommit(i-1) || !isCommit(i) || !isCommit(i+1) {
			kept = append(kept, l)
		}
	}
	return kept
}

func (c *checker) surroundings(p Partition) (lines []line) {
	for _, t := range c.Tenures {
		if t.Partition != p {
			continue
		}
		end := "loses"
		if t.Orderly {
			end = "releases"
		}
		lines = append(lines, line{t.From, fmt.Sprintf("pod %d is assigned %v", t.Pod, p)}, line{t.To, fmt.Sprintf("pod %d %s %v", t.Pod, end, p)})
	}
	for _, r := range c.Recoveries {
		if r.Partition == p {
			lines = append(lines, line{r.At, fmt.Sprintf("pod %d reports %s, from %d to %d", r.Pod, r.Cause, r.Old, r.New)})
		}
	}
	var last Commit
	for _, commit := range c.Commits {
		if commit.Log.Partition == p && (commit.Offset != last.Offset || commit.Log != last.Log) {
			lines = append(lines, line{commit.At, fmt.Sprintf("commit %d in generation %d", commit.Offset, commit.Log.Generation)})
			last = commit
		}
	}
	return lines
}

func (f Fault) String() string {
	text := "FAULT " + string(f.Kind)
	switch {
	case f.Kind == Reset || f.Kind == DeleteRecords:
		text += fmt.Sprintf(" of %v to offset %d", f.Log.Partition, f.Offset)
	case f.Kind == Skip:
		text += fmt.Sprintf(" of %v, offsets %d to %d", f.Log.Partition, f.Offset, f.End-1)
	case f.Pod != AllPods:
		text += fmt.Sprint(" at pod ", f.Pod)
	case f.Log.Topic != "":
		text += " " + f.Log.Topic
	}
	if f.Failure != "" {
		text += " (failed)"
	}
	return text + ", until " + clock(f.To)
}
