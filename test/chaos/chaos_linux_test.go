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
	var seeds, faults, records, delivered int
	var failed []int
	for seed := *firstSeed; seed < *firstSeed+*seedCount; seed++ {
		passed := t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			s := scenarioOf(seed, *faultSpan)
			r := startRun(t, cluster, s)
			r.injectFaults()
			tally := r.finish()
			faults, records = faults+len(r.history.Faults), records+tally.Records
			delivered += tally.Delivered
			t.Logf("%v: %d faults, %s", s, len(r.history.Faults), describe(tally))
		})
		if seeds++; !passed {
			failed = append(failed, seed)
		}
	}
	t.Logf("TOTAL: %d seeds (%d failed), %d faults, %d records (%d delivered) in %v",
		seeds, len(failed), faults, records, delivered, time.Since(began).Round(time.Second))
	for _, seed := range failed {
		t.Logf("repeat with: make chaos SEED=%d SEEDS=1", seed)
	}
}

func describe(t check.Tally) string {
	return fmt.Sprintf("%d records (%d delivered, %d of them under faults), %d repeats, %d dead letters, %d commits, %d recoveries",
		t.Records, t.Delivered, t.UnderFaults, t.Repeats, t.DeadLetters, t.Commits, t.Recoveries)
}
