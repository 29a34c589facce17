package audit

import (
	"fmt"
	"slices"
	"time"
)

// Rule is a promise.
type Rule string

// The rules.
const (
	Accounted     Rule = "each order has an invoice or a dead letter, unless the filter is false for it"
	RightResult   Rule = "no order has a result that its bytes rule out"
	Once          Rule = "with --exactly-once no order has two results"
	InTransaction Rule = "with --exactly-once each result is written in a transaction"
	CopyFirst     Rule = "no commit passes a parked order before its copy is written"
	ResultFirst   Rule = "no commit passes any other order before its result is written"
	NoOvertaking  Rule = "no key overtakes its parked order"
	KeyOrder      Rule = "each key's other invoices are in order"
	Replayed      Rule = "a replay gives each chosen order a further result"
)

// Violation is a broken rule.
type Violation struct {
	Rule  Rule
	Count int
	// First describes the first few cases.
	First []string
}

func (v Violation) String() string {
	return fmt.Sprintf("broken %d times: %s; first %q", v.Count, v.Rule, v.First)
}

// account is what is known of one order.
type account struct {
	Order
	invoices, letters int
	parked, replayed  bool
	// safeAt is the time of the first write for it, from which on a commit may pass it.
	safeAt time.Time
}

type audit struct {
	*History
	accounts   [][]account
	violations []Violation
	tally      Tally
}

// Check returns the broken rules, and what it has counted.
func Check(h *History) ([]Violation, Tally) {
	a := &audit{History: h, accounts: make([][]account, len(h.Orders))}
	for partition, orders := range h.Orders {
		for _, order := range orders {
			a.accounts[partition] = append(a.accounts[partition], account{Order: order})
		}
	}
	for _, r := range h.Replays {
		for offset := r.First; offset < r.End; offset++ {
			a.accounts[r.Partition][offset].replayed = true
		}
	}
	a.enter(h.Copies, func(o *account, _ Write) { o.parked = true })
	a.enter(h.Invoices, a.enterInvoice)
	a.enter(h.Letters, a.enterLetter)
	a.checkResults()
	a.checkOrder()
	a.checkCommits()
	return a.violations, a.tally
}

func (a *audit) broken(rule Rule, format string, args ...any) {
	const described = 3
	i := slices.IndexFunc(a.violations, func(v Violation) bool { return v.Rule == rule })
	if i < 0 {
		i, a.violations = len(a.violations), append(a.violations, Violation{Rule: rule})
	}
	v := &a.violations[i]
	if v.Count++; v.Count <= described {
		v.First = append(v.First, fmt.Sprintf(format, args...))
	}
}

// find is nil for a place that has no order.
func (a *audit) find(p Place) *account {
	if p.Partition < 0 || p.Partition >= len(a.accounts) || p.Offset < 0 || p.Offset >= len(a.accounts[p.Partition]) {
		return nil
	}
	return &a.accounts[p.Partition][p.Offset]
}

func (a *audit) enter(writes []Write, note func(*account, Write)) {
	for _, w := range writes {
		o := a.find(w.Of)
		if o == nil || o.Fate == Excluded {
			a.broken(RightResult, "%v is excluded or was never placed", w.Of)
			continue
		}
		if a.ExactlyOnce && !w.Transactional && !o.replayed {
			a.broken(InTransaction, "%v", w.Of)
		}
		if o.safeAt.IsZero() || w.At.Before(o.safeAt) {
			o.safeAt = w.At
		}
		note(o, w)
	}
}

func (a *audit) enterInvoice(o *account, w Write) {
	o.invoices++
	if o.Fate == Bad || w.Key != o.Key {
		a.broken(RightResult, "%v is bad, or its invoice has the key %q in place of %q", w.Of, w.Key, o.Key)
	}
}

// enterLetter admits a billable order that has no attempt left, since the app's death spends one.
func (a *audit) enterLetter(o *account, w Write) {
	o.letters++
	if o.Fate == Billable && w.Attempts < a.MaxAttempts {
		a.broken(RightResult, "%v is billable, and was given up after %d attempts", w.Of, w.Attempts)
	}
}

func (a *audit) checkResults() {
	for partition, accounts := range a.accounts {
		for offset, o := range accounts {
			a.checkResultsOf(Place{partition, offset}, o)
		}
	}
	if a.tally.GivenUp > a.tally.Orders/1000 {
		a.broken(RightResult, "%d billable orders were given up, which is more than the faults explain", a.tally.GivenUp)
	}
}

func (a *audit) checkResultsOf(p Place, o account) {
	t, results := &a.tally, o.invoices+o.letters
	t.Orders++
	if o.parked {
		t.Parked++
	}
	switch {
	case o.Fate == Excluded:
		t.Excluded++
		return
	case results == 0:
		t.Unaccounted++
		a.broken(Accounted, "%v", p)
		return
	case o.invoices > 0:
		t.Invoiced++
	case o.Fate == Billable:
		t.GivenUp++
		fallthrough
	default:
		t.DeadLettered++
	}
	switch {
	case o.replayed:
		t.Replayed++
		if results == 1 {
			a.broken(Replayed, "%v", p)
		}
	case !a.ExactlyOnce:
		t.Repeats += results - 1
	case results > 1:
		t.Duplicates += results - 1
		a.broken(Once, "%v has %d invoices and %d dead letters", p, o.invoices, o.letters)
	}
}

// checkOrder goes by each order's first invoice. It leaves out a replayed order, which keeps no
// order with live ones, and one with a dead letter, whose invoice may be a repeat.
func (a *audit) checkOrder() {
	if !a.Ordered {
		return
	}
	seen, last := map[Place]bool{}, map[string]Place{}
	for _, invoice := range a.Invoices {
		o := a.find(invoice.Of)
		if o == nil || o.replayed || o.letters > 0 || seen[invoice.Of] {
			continue
		}
		if o.invoices > 1 {
			seen[invoice.Of] = true
		}
		switch later := last[o.Key]; {
		case later.Offset <= invoice.Of.Offset:
			last[o.Key] = invoice.Of
		case o.parked:
			a.broken(NoOvertaking, "%v is billed after %v", invoice.Of, later)
		default:
			a.broken(KeyOrder, "%v is billed after %v", invoice.Of, later)
		}
	}
}
