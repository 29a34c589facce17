package check

import "testing"

func TestSkips(t *testing.T) {
	skip := func(b *builder) *Fault {
		b.handle(0, 0, 0, 1)
		b.fault(100, 200, Skip, AllPods, 2)
		b.Faults[0].End = 3
		b.handle(300, 0, 3)
		return &b.Faults[0]
	}
	done := func(b *builder) *Fault { b.letter(150, 2); b.report(160, "operator_skip", 2, 3); return skip(b) }
	failed := func(b *builder) { done(b).Failure = "the commit failed"; b.handle(5000, 0, 2) }
	runCases(t, []historyCase{
		{"dead-lettered and reported", "partition", func(b *builder) { done(b) }, nil},
		{"only reported", "none", func(b *builder) { skip(b); b.report(160, "operator_skip", 2, 3) }, []Rule{Obeyed, Accounted, SafeCommit}},
		{"deleted and reported", "none", func(b *builder) {
			skip(b)
			b.fault(50, 60, DeleteRecords, AllPods, 3)
			b.report(160, "operator_skip", 2, 3)
		}, nil},
		{"beyond its range", "none", func(b *builder) { done(b); b.letter(150, 3); b.Recoveries[0].New = 4 }, []Rule{Deserved, Truthful}},
		{"delivered after it", "none", func(b *builder) { done(b); b.handle(5000, 0, 2) }, []Rule{Obeyed}},
		{"failed without Kafka", "none", func(b *builder) { failed(b); b.fault(0, 200, Cut, 1, 0) }, nil},
		{"failed for no reason", "none", failed, []Rule{Obeyed}},
	})
}

func TestPauses(t *testing.T) {
	during := func(b *builder) { b.fault(100, 3000, Pause, AllPods, 0); b.handle(2000, 0, 0, 1, 2, 3) }
	runCases(t, []historyCase{
		{"obeyed", "none", func(b *builder) {
			b.fault(100, 3000, Pause, AllPods, 0)
			b.handle(150, 0, 0, 1)
			b.handle(3010, 0, 2, 3)
		}, nil},
		{"ignored", "none", during, []Rule{Obeyed}},
		{"unknown to a pod without Kafka", "none", func(b *builder) { during(b); b.fault(0, 2500, Cut, 0, 0) }, nil},
		{"ignored beside such a pod", "none", func(b *builder) { during(b); b.fault(0, 2500, Cut, 1, 0) }, []Rule{Obeyed}},
	})
}

func TestRedrives(t *testing.T) {
	rejected := func(b *builder) {
		b.handle(0, 0, 0, 1)
		b.deliver(30, 0, 2).say(35, Reject)
		b.letter(40, 2)
		b.handle(50, 0, 3)
	}
	redeliver := func(b *builder, at int, offset int64) {
		d := b.deliver(at, 1, offset)
		d.Redriven = true
		d.say(at+5, Ack)
	}
	asked := func(b *builder) { rejected(b); b.fault(100, 200, Redrive, AllPods, 1) }
	discarded := func(b *builder) { asked(b); b.fault(60, 70, Discard, AllPods, 1) }
	runCases(t, []historyCase{
		{"done", "partition", func(b *builder) { asked(b); redeliver(b, 150, 2) }, nil},
		{"a letter left out", "none", asked, []Rule{Obeyed}},
		{"a later letter left out", "none", func(b *builder) { asked(b); b.Faults[0].Offset = 0 }, nil},
		{"a discarded letter left out", "none", discarded, nil},
		{"a discarded letter delivered", "none", func(b *builder) {
			rejected(b)
			b.fault(60, 70, Discard, AllPods, 1)
			b.fault(4000, 6000, Redrive, AllPods, 1)
			redeliver(b, 5000, 2)
		}, []Rule{Obeyed}},
		{"a letter delivered by two", "none", func(b *builder) {
			asked(b)
			redeliver(b, 150, 2)
			b.fault(4000, 6000, Redrive, AllPods, 1)
			redeliver(b, 5000, 2)
		}, []Rule{Obeyed}},
		{"a record that has no letter", "none", func(b *builder) { asked(b); redeliver(b, 150, 2); redeliver(b, 160, 3) }, []Rule{Explained}},
		{"unasked", "none", func(b *builder) { rejected(b); redeliver(b, 150, 2) }, []Rule{Explained}},
	})
}
