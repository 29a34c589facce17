package audit

import (
	"slices"
	"testing"
	"time"
)

func write(offset int, key string, at int64) Write {
	return Write{Of: Place{0, offset}, Key: key, At: time.Unix(at, 0), Transactional: true}
}

func commit(offset int, at int64, metadata string) Commit {
	return Commit{Place{0, offset}, time.Unix(at, 0), metadata}
}

// soundHistory parks offset 0, and offset 1 behind it. Offset 2 is excluded, and 3 is bad.
func soundHistory() *History {
	return &History{
		ExactlyOnce: true, Ordered: true, MaxAttempts: 2,
		Orders:   [][]Order{{{"a", Billable}, {"a", Billable}, {"b", Excluded}, {"b", Bad}, {"c", Billable}, {"c", Billable}}},
		Copies:   []Write{write(0, "", 10), write(1, "", 11)},
		Letters:  []Write{write(3, "", 12)},
		Invoices: []Write{write(4, "c", 13), write(5, "c", 14), write(0, "a", 30), write(1, "a", 31)},
		Commits:  []Commit{commit(1, 10, ""), commit(6, 20, "")},
	}
}

func TestRules(t *testing.T) {
	// The bits 011 1 are a hole of three offsets and a run of one, and 00100 1 a hole of four.
	const fourthIsDone, fifthIsDone = "sidecar1 done=cA crc=0", "sidecar1 done=JA crc=0"
	repeat := func(h *History) { h.Invoices = append(h.Invoices, write(4, "c", 40)) }
	replay := func(h *History) { h.Replays = []Replay{{0, 4, 5}} }
	for name, c := range map[string]struct {
		change func(*History)
		breaks []Rule
	}{
		"nothing wrong":               {func(*History) {}, nil},
		"a parked order is lost":      {func(h *History) { h.Invoices = h.Invoices[:3] }, []Rule{Accounted}},
		"a filter's error is a no":    {func(h *History) { h.Letters = nil }, []Rule{Accounted, ResultFirst}},
		"an excluded order is billed": {func(h *History) { h.Invoices = append(h.Invoices, write(2, "b", 9)) }, []Rule{RightResult}},
		"an unknown order is billed":  {func(h *History) { h.Invoices = append(h.Invoices, write(6, "b", 9)) }, []Rule{RightResult}},
		"a bad order is billed":       {func(h *History) { h.Letters, h.Invoices = nil, append(h.Invoices, write(3, "b", 9)) }, []Rule{RightResult}},
		"a wrong key":                 {func(h *History) { h.Invoices[0].Key = "a" }, []Rule{RightResult}},
		"a good order is given up":    {func(h *History) { h.Orders[0][3].Fate, h.Letters[0].Attempts = Billable, 2 }, []Rule{RightResult}},
		"a duplicate":                 {repeat, []Rule{Once}},
		"a repeat at least once":      {func(h *History) { repeat(h); h.ExactlyOnce = false }, nil},
		"a repeat by a replay":        {func(h *History) { repeat(h); replay(h) }, nil},
		"a replay that does nothing":  {replay, []Rule{Replayed}},
		"no transaction":              {func(h *History) { h.Invoices[0].Transactional = false }, []Rule{InTransaction}},
		"a commit before the copy":    {func(h *History) { h.Commits[0] = commit(2, 10, "") }, []Rule{CopyFirst}},
		"a commit before the invoice": {func(h *History) { h.Commits[1] = commit(6, 13, "") }, []Rule{ResultFirst}},
		"a commit past the end":       {func(h *History) { h.Commits[1].Offset++ }, []Rule{ResultFirst}},
		"done in time":                {func(h *History) { h.Commits[0] = commit(0, 12, fourthIsDone) }, nil},
		"done too early":              {func(h *History) { h.Commits[0] = commit(0, 12, fifthIsDone) }, []Rule{ResultFirst}},
		"a parked order is overtaken": {func(h *History) { slices.Reverse(h.Invoices[2:]) }, []Rule{NoOvertaking}},
		"a live order is overtaken":   {func(h *History) { slices.Reverse(h.Invoices[:2]) }, []Rule{KeyOrder}},
		"no order is promised":        {func(h *History) { slices.Reverse(h.Invoices); h.Ordered = false }, nil},
		"a dead letter with attempts left": {func(h *History) {
			h.Orders = append(h.Orders, slices.Repeat([]Order{{Fate: Excluded}}, 1000))
			h.Orders[0][3].Fate = Billable
		}, []Rule{RightResult}},
	} {
		h := soundHistory()
		c.change(h)
		violations, _ := Check(h)
		if !slices.EqualFunc(violations, c.breaks, func(v Violation, rule Rule) bool { return v.Rule == rule }) {
			t.Errorf("%s: found %v, want %q", name, violations, c.breaks)
		}
	}
}

func TestTally(t *testing.T) {
	h := soundHistory()
	h.Invoices = append(h.Invoices[1:], write(5, "c", 40))
	_, one := Check(h)
	h.ExactlyOnce = false
	_, total := Check(h)
	total.Add(one)
	want := Tally{Orders: 12, Invoiced: 6, DeadLettered: 2, Excluded: 2, Unaccounted: 2, Parked: 4, Duplicates: 1, Repeats: 1, Commits: 4}
	if total != want {
		t.Errorf("got %v\nwant %v", total, want)
	}
}
