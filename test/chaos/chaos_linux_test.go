package chaos

import (
	"fmt"
	"slices"
	"testing"

	"github.com/kafkasidecar/kafka-sidecar/test/bed"
)

// TestChaos runs its seeds one after another on the same brokers, and goes on after one that fails.
func TestChaos(t *testing.T) {
	if *seedCount == 0 {
		t.Skip("run make chaos")
	}
	var scenarios []scenario
	for seed := range *seedCount {
		scenarios = append(scenarios, scenarioOf(*firstSeed+seed, *faultSpan).widened(*roundCount))
	}
	total, binary := loadTotals(t), bed.Binary(t)
	c := newCluster(t, shortSession, slices.ContainsFunc(scenarios, func(s scenario) bool { return s.tls }))
	for _, s := range scenarios {
		var r *run
		passed := t.Run(fmt.Sprint("seed=", s.seed), func(t *testing.T) {
			r = startRun(t, c.restoredFor(t), s, binary)
			r.injectFaults()
			calm := r.now()
			tally := r.judge()
			total.add(r, tally)
			t.Logf("%v: %d faults until %.0fs, judged at %.0fs; %v", s, len(r.history.Faults), calm.Seconds(), r.now().Seconds(), tally)
		})
		total.Seeds++
		if !passed {
			total.addFailure(s, r)
		}
		total.save(t)
	}
	fmt.Print("\n", total, "\n")
}

// TestHistory checks the history that a failed seed has left, without running it again.
func TestHistory(t *testing.T) {
	if *historyFile == "" {
		t.Skip("give -history")
	}
	for _, v := range recheck(t, *historyFile) {
		t.Error(v)
	}
}
