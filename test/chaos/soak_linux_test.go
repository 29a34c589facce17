package chaos

import (
	"flag"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	pb "github.com/kafkasidecar/kafka-sidecar/api/gen/kafkasidecar/v1"
	"github.com/kafkasidecar/kafka-sidecar/test/bed"
)

var soakRound = flag.Duration("round", 6*time.Second, "the least time between the drains of TestSoak")

// TestSoak runs a shop with everything on, and watches two sidecars that live throughout.
// One only meets the rebalances, and the other drains and rejoins in each round. A third restarts.
func TestSoak(t *testing.T) {
	if *soakSpan == 0 {
		t.Skip("run make soak")
	}
	bed.NeedKafka(t)
	const ordersPerRound, roundsPerRestart = 1800, 4
	broker, collector := bed.Shared(t), startCollector(t)
	s := openShop(t, broker, shopSettings{
		app: goBilling, protocol: nth(*firstSeed, bed.Eager, bed.Cooperative, bed.KIP848), ordering: "key", exactlyOnce: true, parking: true,
		// A small budget fills early, so that buffers filling up do not look like a leak.
		moreFlags: []string{"--memory", "16MiB"},
	})
	env := []string{
		"LD_PRELOAD=" + buildHeapProbe(t), "HEAP_PROBE=" + heapSocket,
		"OTEL_EXPORTER_OTLP_ENDPOINT=" + collector.url, "OTEL_METRIC_EXPORT_INTERVAL=5000",
		"OTEL_TRACES_SAMPLER=traceidratio", "OTEL_TRACES_SAMPLER_ARG=0.1",
	}
	env = append(env, mallocSettings(t)...)
	staying, rejoining, restarting := s.addPod(env...), s.addPod(env...), s.addPod(env...)
	// A drained sidecar has closed its clients, so the least leak shows there.
	stays, drained, rejoined := newWatch("staying", staying, 256), newWatch("drained", rejoining, 32), newWatch("rejoined", rejoining, 256)

	rounds, pace := 0, time.Tick(*soakRound)
	for began := time.Now(); time.Since(began) < *soakSpan; rounds++ {
		s.order(ordersPerRound / 2)
		rejoining.drain()
		drained.sample()
		rejoining.rejoin()
		rejoining.awaitPartitions()
		s.order(ordersPerRound / 2)
		if rounds%roundsPerRestart == 0 {
			restarting.endSidecar(syscall.SIGTERM)
			restarting.startSidecar()
			restarting.awaitPartitions()
		}
		s.feed.WaitLagZero()
		<-pace
		stays.sample()
		rejoined.sample()
	}
	s.close()

	t.Logf("%v for %v: %d rounds, %d exports of traces and %d of metrics", s.shopSettings, *soakSpan, rounds, collector.traces.Load(), collector.metrics.Load())
	if collector.traces.Load() == 0 || collector.metrics.Load() == 0 {
		t.Error("the sidecars have exported no traces, or no metrics")
	}
	for _, w := range []*watch{stays, drained, rejoined} {
		w.judge()
	}
	s.judge(shopCommits(t, broker))
}

// mallocSettings returns the image's variables for glibc.
func mallocSettings(t *testing.T) (env []string) {
	dockerfile, err := os.ReadFile(filepath.Join(moduleRoot, "Dockerfile"))
	bed.Must(t, err)
	for _, match := range regexp.MustCompile(`(?m)^ENV ((?:MALLOC|GLIBC)_.*)`).FindAllSubmatch(dockerfile, -1) {
		env = append(env, string(match[1]))
	}
	return env
}

// awaitPartitions keeps the soak from ending members that are still joining. Those
// may fail to leave, and then hold every rebalance up for a session time-out.
func (p *shopPod) awaitPartitions() {
	p.sidecar.WaitStatus("a partition for "+p.name, func(status *pb.SubscriptionStatus) bool { return len(status.GetPartitions()) > 0 })
}

// otlpCollector counts exports, and drops them.
type otlpCollector struct {
	url             string
	traces, metrics atomic.Int64
}

func startCollector(t *testing.T) *otlpCollector {
	c, routes := &otlpCollector{}, http.NewServeMux()
	for path, count := range map[string]*atomic.Int64{"/v1/traces": &c.traces, "/v1/metrics": &c.metrics} {
		routes.HandleFunc(path, func(_ http.ResponseWriter, r *http.Request) {
			if _, err := io.Copy(io.Discard, r.Body); err == nil {
				count.Add(1)
			}
		})
	}
	server := httptest.NewServer(routes)
	t.Cleanup(server.Close)
	c.url = server.URL
	return c
}
