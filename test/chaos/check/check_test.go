package check

import (
	"slices"
	"strings"
	"testing"
)

// A case is a history up to its last commit, which is at the log's end.
type historyCase struct {
	name     string
	ordering string
	write    func(b *builder)
	broken   []Rule
}

func runCases(t *testing.T, cases []historyCase) {
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			b := newBuilder(c.ordering)
			c.write(b)
			b.commit(60_000, 5)
			violations, _ := Check(&b.History)
			var broken []Rule
			for _, v := range violations {
				broken = append(broken, v.Rule)
			}
			if !slices.Equal(slices.Sorted(slices.Values(broken)), slices.Sorted(slices.Values(c.broken))) {
				t.Errorf("want %q broken, got:\n%v", c.broken, violations)
			}
		})
	}
}

func TestLosses(t *testing.T) {
	lost := []Rule{Accounted, SafeCommit}
	resetRecreated := func(b *builder, at int) {
		b.fault(at, at+20, Reset, AllPods, 0)
		b.commit(10, 0)
		b.Faults[0].Log.Generation, b.Commits[0].Log.Generation = 1, 1
	}
	runCases(t, []historyCase{
		{"all acknowledged", "partition", func(b *builder) { b.handle(0, 0, 0, 1, 2, 3) }, nil},
		{"never delivered", "none", func(b *builder) { b.handle(0, 0, 0, 1, 3) }, lost},
		{"never answered", "none", func(b *builder) { b.handle(0, 0, 0, 1, 3); b.deliver(50, 0, 2) }, lost},
		{"only a refused ack", "none", func(b *builder) { b.handle(0, 0, 0, 1, 3); b.deliver(50, 0, 2).say(60, Ack).refuse() }, lost},
		{"rejected but not dead-lettered", "none", func(b *builder) { b.handle(0, 0, 0, 1, 3); b.deliver(50, 0, 2).say(60, Reject) }, lost},
		{"dead-lettered", "none", func(b *builder) {
			b.handle(0, 0, 0, 1, 3)
			b.deliver(50, 0, 2).say(60, Reject)
			b.letter(70, 2)
		}, nil},
		{"dead-lettered untried", "none", func(b *builder) { b.handle(0, 0, 0, 1, 3); b.letter(70, 2) }, []Rule{Deserved}},
		{"deleted and reported", "partition", func(b *builder) {
			b.fault(0, 10, DeleteRecords, AllPods, 2)
			b.report(20, "retention_overrun", 0, 2)
			b.handle(30, 0, 2, 3)
		}, nil},
		{"deleted and not reported", "none", func(b *builder) { b.fault(0, 10, DeleteRecords, AllPods, 2); b.handle(30, 0, 2, 3) }, lost},
		{"deleted and reported in part", "none", func(b *builder) {
			b.fault(0, 10, DeleteRecords, AllPods, 2)
			b.report(20, "retention_overrun", 1, 2)
			b.handle(30, 0, 2, 3)
		}, lost},
		{"more skipped than deleted", "none", func(b *builder) {
			b.fault(0, 10, DeleteRecords, AllPods, 2)
			b.report(20, "retention_overrun", 0, 3)
			b.handle(30, 0, 3)
		}, []Rule{Truthful, Accounted, SafeCommit}},
		{"deleted, and resumed behind what was done", "none", func(b *builder) {
			b.deliver(0, 0, 2).say(5, Ack)
			b.fault(6, 10, DeleteRecords, AllPods, 2)
			b.report(20, "retention_overrun", 0, 3)
			b.handle(30, 0, 3)
		}, nil},
		{"skipped by a reset", "partition", func(b *builder) {
			b.fault(0, 30, Reset, AllPods, 3)
			b.report(20, "operator_reset", 0, 3)
			b.handle(30, 0, 3)
		}, nil},
		{"recreated and reported", "none", func(b *builder) { b.fault(0, 10, RecreateTopic, AllPods, 0); b.report(20, "topic_recreated", 0, 0) }, nil},
		{"recreated and not reported", "none", func(b *builder) { b.fault(0, 10, RecreateTopic, AllPods, 0) }, lost},
		{"reset into the recreated topic", "none", func(b *builder) { resetRecreated(b, 5) }, nil},
		{"reset after a recreation that was not reported", "none", func(b *builder) { resetRecreated(b, 100) }, lost},
		{"truncation out of nowhere", "none", func(b *builder) { b.handle(0, 0, 0, 1, 2, 3); b.report(50, "log_truncated", 4, 4) }, []Rule{Truthful}},
		{"expiry out of nowhere", "none", func(b *builder) { b.handle(0, 0, 0, 1, 2, 3); b.report(50, "offsets_expired", 4, 4) }, []Rule{Truthful}},
	})
}

func TestCommits(t *testing.T) {
	all := func(b *builder) { b.handle(0, 0, 0, 1, 2, 3); b.commit(100, 5) }
	outage := func(b *builder) { b.commit(50, 2); b.fault(90, 150, TwoBrokersDown, AllPods, 0); all(b) }
	reset := func(b *builder) { all(b); b.fault(200, 300, Reset, AllPods, 2); b.commit(250, 2) }
	runCases(t, []historyCase{
		{"before the ack", "none", func(b *builder) { b.deliver(0, 0, 0, 1, 2, 3).say(50, Ack); b.commit(20, 4) }, []Rule{SafeCommit}},
		{"up to the open record", "none", func(b *builder) { b.handle(0, 0, 0, 2, 3); b.commit(50, 1); b.handle(60, 0, 1) }, nil},
		{"before the dead letter", "none", func(b *builder) {
			b.handle(0, 0, 0, 1, 3)
			b.deliver(50, 0, 2).say(60, Reject)
			b.commit(65, 4)
			b.letter(70, 2)
		}, []Rule{SafeCommit}},
		{"back over a record", "none", func(b *builder) { all(b); b.commit(200, 3) }, []Rule{Forward}},
		{"back over a commit that lacked replicas", "none", func(b *builder) { outage(b); b.commit(200, 2) }, nil},
		{"further back than that", "none", func(b *builder) { outage(b); b.commit(200, 1) }, []Rule{Forward}},
		{"back over a commit after the outage", "none", func(b *builder) { outage(b); b.commit(160, 5); b.commit(200, 2) }, []Rule{Forward}},
		{"back over a marker", "none", func(b *builder) { all(b); b.commit(200, 4) }, nil},
		{"back by a reset", "none", func(b *builder) { reset(b); b.handle(260, 0, 2, 3) }, nil},
		{"past a replay that did not happen", "none", reset, []Rule{SafeCommit}},
		{"back to a stale checkpoint", "none", func(b *builder) {
			all(b)
			b.fault(200, 300, LoseOffsets, AllPods, 0)
			b.report(400, "checkpoint_stale", 2, 2)
			b.commit(410, 2)
			b.handle(420, 0, 2, 3)
		}, nil},
		{"back to the start for want of a checkpoint", "none", func(b *builder) {
			all(b)
			b.fault(200, 300, LoseOffsets, AllPods, 0)
			b.report(400, "no_position", -1, 0)
			b.commit(410, 0)
			b.handle(2000, 0, 0, 1, 2, 3)
		}, []Rule{Forward, Explained}},
		{"short of the end", "none", func(b *builder) { all(b); b.Ends[orders] = 6 }, []Rule{CaughtUp}},
	})
}

func TestOrder(t *testing.T) {
	disorder := []Rule{Ordered}
	overlap := func(b *builder) { b.deliver(0, 0, 0, 1).say(50, Ack); b.deliver(10, 0, 2, 3).say(60, Ack) }
	replay := func(b *builder) {
		b.handle(0, 0, 0, 1, 2, 3)
		b.commit(100, 5)
		b.fault(200, 300, Reset, AllPods, 1)
		b.commit(250, 1)
	}
	runCases(t, []historyCase{
		{"replayed in order", "partition", func(b *builder) { replay(b); b.handle(260, 0, 1, 2, 3) }, nil},
		{"swapped in a replay", "partition", func(b *builder) { replay(b); b.handle(260, 0, 2, 1, 3) }, disorder},
		{"swapped within a key in a replay", "key", func(b *builder) { replay(b); b.handle(260, 0, 3, 2, 1) }, disorder},
		{"swapped in a replay with two batches open", "partition", func(b *builder) {
			replay(b)
			b.handle(260, 0, 2, 1, 3)
			b.Settings.OpenBatches = 2
		}, disorder},
		{"a frozen pod wakes during a replay", "partition", func(b *builder) {
			replay(b)
			b.fault(0, 254, FreezeSidecar, 1, 0)
			b.deliver(255, 1, 3)
			b.handle(260, 0, 1, 2, 3)
		}, nil},
		{"swapped", "partition", func(b *builder) { b.handle(0, 0, 0, 2, 1, 3) }, disorder},
		{"swapped across keys", "key", func(b *builder) { b.handle(0, 0, 0, 2, 1, 3) }, nil},
		{"swapped within a key", "key", func(b *builder) { b.handle(0, 0, 2, 0, 1, 3) }, disorder},
		{"one key twice in a batch", "key", func(b *builder) { b.deliver(0, 0, 0, 1, 2, 3).say(5, Ack) }, disorder},
		{"a hole in a batch", "partition", func(b *builder) { b.deliver(0, 0, 0, 2).say(5, Ack); b.handle(10, 0, 1, 3) }, disorder},
		{"a batch backwards", "partition", func(b *builder) { b.handle(0, 0, 0); b.deliver(10, 0, 1, 3, 2).say(15, Ack) }, disorder},
		{"past an open record before a done one", "partition", func(b *builder) {
			d := b.deliver(0, 0, 0, 1)
			d.say(5, Ack).Indexes = []int{1}
			d.say(500, Ack)
			b.handle(10, 0, 2, 3)
		}, disorder},
		{"two batches open", "partition", overlap, disorder},
		{"two batches open by leave", "partition", func(b *builder) { overlap(b); b.Settings.OpenBatches = 2 }, nil},
	})
}

func TestRepeats(t *testing.T) {
	unexplained := []Rule{Explained}
	moved := func(b *builder) { b.handle(0, 0, 0, 1, 2, 3); b.handle(5000, 1, 3) }
	runCases(t, []historyCase{
		{"after an ack", "none", func(b *builder) { b.handle(0, 0, 0, 1, 2, 3, 3) }, unexplained},
		{"after an ack by status", "none", func(b *builder) {
			b.deliver(0, 0, 0, 1, 2, 3).Verdicts = []*Verdict{{At: ms(5), Verb: Ack, Indexes: []int{0, 1, 2, 3}, Status: true}}
			b.handle(5000, 0, 3)
		}, unexplained},
		{"after an ack by status from an app that stalled", "none", func(b *builder) {
			b.deliver(0, 0, 0, 1, 2).Verdicts = []*Verdict{{At: ms(3000), Verb: Ack, Indexes: []int{0, 1, 2}, Status: true, Stalled: true}}
			b.deliver(2990, 0, 3).Verdicts = []*Verdict{{At: ms(3000), Verb: Ack, Indexes: []int{0}, Status: true}}
			b.handle(5000, 0, 3)
		}, nil},
		{"before the deadline", "none", func(b *builder) { b.deliver(0, 0, 0); b.handle(100, 0, 0, 1, 2, 3) }, unexplained},
		{"after the deadline", "none", func(b *builder) { b.deliver(0, 0, 0); b.handle(2000, 0, 0, 1, 2, 3) }, nil},
		{"long after a late ack", "none", func(b *builder) {
			b.deliver(0, 0, 0).say(2500, Ack)
			b.deliver(2000, 0, 0)
			b.handle(4000, 0, 0, 1, 2, 3)
		}, unexplained},
		{"after a nack", "none", func(b *builder) { b.deliver(0, 0, 0).say(5, Nack); b.handle(100, 0, 0, 1, 2, 3) }, nil},
		{"behind a nack", "partition", func(b *builder) {
			d := b.deliver(0, 0, 0, 1)
			d.say(5, Nack).Indexes = []int{0}
			d.say(7, Ack).refuse()
			b.handle(100, 1, 0, 1, 2, 3)
		}, nil},
		{"ahead of a nack", "partition", func(b *builder) { b.deliver(0, 0, 0, 1).say(5, Nack).Indexes = []int{1}; b.handle(100, 0, 0, 1, 2, 3) }, unexplained},
		{"beside a nack", "none", func(b *builder) { b.deliver(0, 0, 0, 1).say(5, Nack).Indexes = []int{0}; b.handle(100, 0, 0, 1, 2, 3) }, unexplained},
		{"after the app died", "none", func(b *builder) { b.deliver(0, 0, 0); b.fault(5, 50, KillApp, 0, 0); b.handle(100, 0, 0, 1, 2, 3) }, nil},
		{"acknowledged before the app died", "none", func(b *builder) { moved(b); b.fault(100, 200, KillApp, 0, 0) }, unexplained},
		{"after an orderly rebalance", "none", func(b *builder) { moved(b); b.tenure(0, 100, 0, true); b.fault(90, 200, Cut, 0, 0) }, unexplained},
		{"after a crash", "none", func(b *builder) { moved(b); b.tenure(0, 100, 0, false); b.fault(90, 200, KillSidecar, 0, 0) }, nil},
		{"after a loss that no fault caused", "none", func(b *builder) { moved(b); b.tenure(0, 100, 0, false) }, unexplained},
		{"after another pod's crash", "none", func(b *builder) { moved(b); b.tenure(0, 100, 0, false); b.fault(90, 200, KillSidecar, 2, 0) }, unexplained},
		{"after a crash though committed", "none", func(b *builder) {
			moved(b)
			b.Deliveries[3].Verdicts[0].WaitForCommit = true
			b.tenure(0, 100, 0, false)
			b.fault(90, 200, KillSidecar, 0, 0)
		}, unexplained},
		{"after a final checkpoint", "none", func(b *builder) {
			moved(b)
			b.fault(90, 200, LoseOffsets, AllPods, 0)
			b.report(300, "offsets_expired", 3, 3)
		}, unexplained},
	})
}

func TestStrays(t *testing.T) {
	all := func(b *builder) { b.handle(0, 0, 0, 1, 2, 3) }
	old := func(b *builder) *Verdict { all(b); b.tenure(0, 100, 0, true); return b.Deliveries[0].say(200, Ack) }
	beforeReset := func(b *builder) *Verdict {
		all(b)
		b.tenure(0, 9000, 0, true)
		b.fault(90, 110, Reset, AllPods, 4)
		b.report(100, "operator_reset", 4, 4)
		return b.Deliveries[0].say(200, Ack)
	}
	failedDrain := func(b *builder) { all(b); b.fault(100, 200, Drain, 0, 0); b.Faults[0].Failure = "no commit" }
	runCases(t, []historyCase{
		{"an aborted record", "none", func(b *builder) { all(b); b.deliver(50, 0, 4).Numbers[0] = -104 }, []Rule{Genuine}},
		{"a record at another offset", "none", func(b *builder) { all(b); b.deliver(50, 0, 4).Numbers[0] = 103 }, []Rule{Genuine}},
		{"an aborted dead letter", "none", func(b *builder) { all(b); b.DeadLetters = []DeadLetter{{At: ms(70), Number: -104}} }, []Rule{Genuine}},
		{"an old ack id accepted", "none", func(b *builder) { old(b) }, []Rule{Fenced}},
		{"an old ack id refused", "none", func(b *builder) { old(b).refuse() }, nil},
		{"an ack id from before a reset accepted", "none", func(b *builder) { beforeReset(b) }, []Rule{Fenced}},
		{"an ack id from before a reset refused", "none", func(b *builder) { beforeReset(b).refuse() }, nil},
		{"a drain that fails", "none", failedDrain, []Rule{Alive}},
		{"a drain that fails without Kafka", "none", func(b *builder) { failedDrain(b); b.fault(0, 200, Cut, 0, 0) }, nil},
		{"an orderly stop", "none", func(b *builder) { all(b); b.Exits = []Exit{{Asked: true}} }, nil},
		{"an exit unasked", "none", func(b *builder) { all(b); b.Exits = []Exit{{}} }, []Rule{Alive}},
		{"a stop that fails", "none", func(b *builder) { all(b); b.Exits = []Exit{{Asked: true, Code: 1}} }, []Rule{Alive}},
		{"a stop that fails without Kafka", "none", func(b *builder) {
			all(b)
			b.fault(0, 200, Cut, 0, 0)
			b.Exits = []Exit{{At: ms(100), Asked: true, Code: 1}}
		}, nil},
	})
}

func TestTally(t *testing.T) {
	b := newBuilder("none")
	b.fault(0, 35, DeleteRecords, AllPods, 1)
	b.report(20, "retention_overrun", 0, 1)
	b.deliver(25, 0, 1).say(26, Nack)
	b.handle(30, 0, 1, 2)
	b.deliver(50, 0, 3).say(60, Reject)
	b.letter(70, 3)
	b.commit(80, 5)
	b.tenure(0, 100, 0, true)
	b.Deliveries[1].say(200, Ack).refuse()
	_, tally := Check(&b.History)
	tally.Add(tally)
	want := Tally{Records: 8, Acked: 4, DeadLettered: 2, WrittenOff: 2, Delivered: 6, UnderFaults: 2, Repeats: 2, StaleVerdicts: 2, Commits: 2, Recoveries: 2}
	if tally != want {
		t.Errorf("twice the tally is %v, want %v", tally, want)
	}
}

func TestTimelineShowsWhatLedToTheViolation(t *testing.T) {
	b := newBuilder("none")
	b.deliver(10_000, 1, 0, 1, 2, 3).say(10_900, Ack)
	b.fault(100, 200, Delay, 0, 0)
	b.fault(9000, 9500, Cut, 1, 0)
	b.commit(10_100, 5)
	violations, _ := Check(&b.History)
	want := `broken 4 times: no commit passes an open record
  record 100 (offset 0 of orders/0, generation 0) was open when 5 was committed
      9.000s  FAULT cut at pod 1, until 9.500s
     10.000s  * pod 1 gets it among offsets 0 to 3
     10.100s  commit 5 in generation 0
     10.900s  * pod 1 sends ack: accepted at 10.901s
`
	if len(violations) != 1 || !strings.HasPrefix(violations[0].String(), want) {
		t.Errorf("got:\n%v\nwant it to begin:\n%s", violations, want)
	}
}
