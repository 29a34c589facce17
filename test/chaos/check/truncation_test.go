package check

import "testing"

func TestTruncations(t *testing.T) {
	// Offsets 2 and 3 first held the records 202 and 203, which the group commits.
	cut := func(b *builder) *Delivery {
		b.Truncations = []Truncation{{At: ms(200), Log: orders, Offset: 2}}
		b.Records[orders.RemovedPart()] = []Record{{202, 2, "even"}, {203, 3, "odd"}}
		b.handle(0, 0, 0, 1)
		d := b.deliver(50, 0, 2, 3)
		d.Numbers = []int64{202, 203}
		d.say(60, Ack)
		b.commit(100, 4)
		return d
	}
	recovered := func(b *builder) *Delivery {
		d := cut(b)
		b.report(300, "log_truncated", 4, 2)
		b.commit(310, 2)
		b.handle(320, 0, 2, 3)
		return d
	}
	runCases(t, []historyCase{
		{"resumed at the cut", "partition", func(b *builder) { recovered(b) }, nil},
		{"resumed below the cut", "partition", func(b *builder) {
			cut(b)
			b.report(300, "log_truncated", 4, 1)
			b.commit(310, 1)
			b.handle(2000, 0, 1, 2, 3)
		}, nil},
		{"resumed above the cut", "none", func(b *builder) {
			cut(b)
			b.report(300, "log_truncated", 4, 3)
			b.handle(320, 0, 3)
		}, []Rule{Truthful, Accounted, SafeCommit}},
		{"not noticed", "none", func(b *builder) { cut(b) }, []Rule{Reported, Accounted, CaughtUp}},
		{"not reported", "none", func(b *builder) { cut(b); b.handle(320, 0, 2, 3) }, []Rule{Reported}},
		{"of what was never read", "partition", func(b *builder) {
			cut(b)
			b.Deliveries, b.Commits = b.Deliveries[:2], nil
			b.handle(320, 0, 2, 3)
		}, nil},
		{"a removed record committed while open", "none", func(b *builder) { recovered(b).Verdicts = nil }, []Rule{SafeCommit}},
		{"an ack id from before it accepted", "none", func(b *builder) { recovered(b).say(400, Ack) }, []Rule{Fenced}},
	})
}
