package chaos

import (
	"fmt"
	"testing"
	"time"

	"github.com/kafkasidecar/kafka-sidecar/test/chaos/check"
)

func TestChaos(t *testing.T) {
	if *seedCount == 0 {
		t.Skip("run make chaos")
	}
	cluster := startCluster(t)
	began := time.Now()
	var seeds, faults, records int
	var failed []int
	for seed := *firstSeed; seed < *firstSeed+*seedCount; seed++ {
		passed := t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			s := scenarioOf(seed, *faultSpan)
			r := startRun(t, cluster, s)
			r.injectFaults()
			tally := r.finish()
			faults, records = faults+len(r.history.Faults), records+tally.Records
			t.Logf("%v: %d faults, %s", s, len(r.history.Faults), describe(tally))
		})
		if seeds++; !passed {
			failed = append(failed, seed)
		}
	}
	t.Logf("TOTAL: %d seeds (%d failed), %d faults, %d records in %v", seeds, len(failed), faults, records, time.Since(began).Round(time.Second))
	for _, seed := range failed {
		t.Logf("repeat with: make chaos SEED=%d SEEDS=1", seed)
	}
}

func describe(t check.Tally) string {
	return fmt.Sprintf("%d records (%d delivered under faults, %d never), %d repeats, %d dead letters, %d commits, %d recoveries",
		t.Records, t.UnderFaults, t.Lost, t.Repeats, t.DeadLetters, t.Commits, t.Recoveries)
}
