package chaos

import (
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"os"
	"regexp"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/kafkasidecar/kafka-sidecar/test/bed"
	"github.com/kafkasidecar/kafka-sidecar/test/chaos/check"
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
	r := startRun(t, startCluster(t), s)
	watches := []*watch{newWatch(r.pods[0]), newWatch(r.pods[1])}

	ctx, cancel := context.WithTimeout(t.Context(), *soakSpan)
	defer cancel()
	var churn sync.WaitGroup
	defer churn.Wait()
	for pod, fault := range map[int]func(injector, *pod){1: injector.drainAndRejoin, 2: injector.restartSidecar} {
		churn.Go(func() {
			for in := (injector{r, rand.New(rand.NewPCG(uint64(s.seed), uint64(pod)))}); ctx.Err() == nil; time.Sleep(in.between(time.Second, 4*time.Second)) {
				fault(in, r.pods[pod])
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

	tally := r.finish()
	t.Logf("%v: %d drains and restarts, %d assignments of a partition, %s", s, len(r.history.Faults), len(r.history.Tenures), describe(tally))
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

type watch struct {
	pod    *pod
	pid    int
	gauges []gauge
}

// gauge finds its value in the sidecar's metrics or in the kernel's account of
// it, which covers C's heap and threads too.
type gauge struct {
	*check.Gauge
	pattern *regexp.Regexp
}

func newWatch(p *pod) *watch {
	newGauge := func(name, label string, slack float64) gauge {
		return gauge{&check.Gauge{Name: name, Slack: slack}, regexp.MustCompile(`(?m)^` + label + `\s+(\d+)`)}
	}
	return &watch{pod: p, pid: p.sidecar().cmd.Process.Pid, gauges: []gauge{
		newGauge("resident KiB", "VmRSS:", 4096),
		newGauge("threads", "Threads:", 4),
		newGauge("goroutines", "go_goroutines", 10),
		newGauge("file descriptors", "process_open_fds", 6),
	}}
}

func (w *watch) sample() error {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", w.pid))
	if err != nil {
		return err
	}
	response, err := (&http.Client{Timeout: bed.Patience}).Get("http://" + w.pod.healthAddr + "/metrics")
	if err != nil {
		return err
	}
	defer response.Body.Close()
	metrics, err := io.ReadAll(response.Body)
	if err != nil {
		return err
	}
	for _, g := range w.gauges {
		match := g.pattern.FindStringSubmatch(string(status) + string(metrics))
		if match == nil {
			return fmt.Errorf("nothing matches %v", g.pattern)
		}
		value, _ := strconv.ParseFloat(match[1], 64) // The pattern admits only digits.
		g.Samples = append(g.Samples, value)
	}
	return nil
}
