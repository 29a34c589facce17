package chaos

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync"
	"testing"
	"time"

	"github.com/kafkasidecar/kafka-sidecar/test/bed"
)

// TestSoak watches two sidecars that live throughout: pod 0 only meets the
// rebalances, and pod 1 causes some by draining and rejoining. Pod 2 restarts.
func TestSoak(t *testing.T) {
	if *soakSpan == 0 {
		t.Skip("run make soak")
	}
	const recordsPerSecond = 1500
	s := scenarioOf(*firstSeed, *soakSpan)
	// A small budget fills early, so that buffers filling up do not look like a leak.
	s.records, s.memory = int(recordsPerSecond*soakSpan.Seconds()), "8MiB"
	binary := bed.Binary(t)
	// No fault here ends a session, and a busy machine should not either.
	cluster := startCluster(t, 10*time.Second)
	// As in the image. Else each rejoin's new threads fill more of glibc's arenas, eight a core.
	t.Setenv("MALLOC_ARENA_MAX", "2")
	r := startRun(t, cluster, s, binary)
	watches := []*watch{newWatch(r.pods[0]), newWatch(r.pods[1])}

	ctx, cancel := context.WithTimeout(t.Context(), *soakSpan)
	defer cancel()
	var churn sync.WaitGroup
	defer churn.Wait()
	for pod, fault := range map[int]func(injector, *pod){1: injector.drainAndRejoin, 2: injector.restartSidecar} {
		churn.Go(func() {
			for in := (injector{r, rand.New(rand.NewPCG(uint64(s.seed), uint64(pod)))}); ctx.Err() == nil; time.Sleep(in.between(time.Second, 4*time.Second)) {
				fault(in, r.pods[pod])
				r.pods[pod].awaitPartitions()
			}
		})
	}
	for ; ctx.Err() == nil; time.Sleep(time.Second) {
		for _, w := range watches {
			if err := w.sample(); err != nil {
				t.Errorf("measuring pod %d: %v", w.pod.id, err)
				cancel()
			}
		}
	}
	churn.Wait()

	tally := r.judge()
	t.Logf("%v for %v: %d drains and restarts, %d assignments of a partition; %v", s, *soakSpan, len(r.history.Faults), len(r.history.Tenures), tally)
	if len(r.history.Tenures) < int(soakSpan.Seconds())/10 {
		t.Error("too few partitions moved for a soak")
	}
	for _, w := range watches {
		for _, g := range w.gauges {
			if summary, grew := g.Growth(); grew {
				t.Errorf("pod %d leaks %s", w.pod.id, summary)
			} else {
				t.Logf("pod %d %s", w.pod.id, summary)
			}
		}
	}
}

// awaitPartitions keeps the churn from ending members that are still joining. Those
// may fail to leave, and then hold every rebalance up for a session time-out.
func (p *pod) awaitPartitions() {
	bed.Eventually(p.run.t, fmt.Sprint("pod ", p.id, " to get a partition"), func() bool {
		status, err := p.status()
		return err == nil && len(status.GetSubscriptions()[0].GetPartitions()) > 0
	})
}
