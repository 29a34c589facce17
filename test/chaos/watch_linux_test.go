package chaos

import (
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"testing"

	"github.com/kafkasidecar/kafka-sidecar/test/bed"
	"github.com/kafkasidecar/kafka-sidecar/test/chaos/check"
)

// watch samples the resources of a sidecar that has the heap probe.
type watch struct {
	name                                               string
	pod                                                *shopPod
	inUse, heap, goHeap, resident, threads, goroutines check.Gauge
	descriptors                                        check.Gauge
}

// newWatch takes the KiB by which the C heap's bytes in use may rise.
func newWatch(name string, p *shopPod, slack float64) *watch {
	return &watch{
		name: name, pod: p,
		inUse:       check.Gauge{Name: "C heap in use, KiB", Slack: slack},
		heap:        check.Gauge{Name: "C heap resident, KiB", Slack: 768},
		goHeap:      check.Gauge{Name: "Go's next collection, KiB", Slack: 2048},
		resident:    check.Gauge{Name: "all resident, KiB", Slack: 4096},
		threads:     check.Gauge{Name: "threads", Slack: 4},
		goroutines:  check.Gauge{Name: "goroutines", Slack: 10},
		descriptors: check.Gauge{Name: "file descriptors", Slack: 6},
	}
}

// buildHeapProbe returns the library to preload. The sidecar itself does not report its C heap.
func buildHeapProbe(t *testing.T) string {
	library := filepath.Join(t.TempDir(), "heap_probe.so")
	if out, err := exec.Command("cc", "-Wall", "-Werror", "-shared", "-fPIC", "-pthread", "-o", library, "testdata/heap_probe.c").CombinedOutput(); err != nil {
		t.Fatalf("building the heap probe, which needs glibc 2.33: %v\n%s", err, out)
	}
	return library
}

// heapSocket is in the sidecar's own working directory.
const heapSocket = "heap"

var figureLine = regexp.MustCompile(`(?m)^(\w+):?[ \t]+(\S+)`)

func (w *watch) sample() {
	t, process := w.pod.t, fmt.Sprint("/proc/", w.pod.sidecar.PID(), "/")
	probe, err := net.Dial("unix", process+"cwd/"+heapSocket)
	bed.Must(t, err)
	defer probe.Close()
	malloc, err := io.ReadAll(probe)
	bed.Must(t, err)
	status, err := os.ReadFile(process + "status")
	bed.Must(t, err)
	mappings, err := os.ReadFile(process + "smaps")
	bed.Must(t, err)
	_, metrics := w.pod.sidecar.Probe("/metrics")

	figures := map[string]string{}
	for _, match := range figureLine.FindAllStringSubmatch(string(malloc)+string(status)+metrics, -1) {
		figures[match[1]] = match[2]
	}
	figure := func(name string) float64 {
		value, err := strconv.ParseFloat(figures[name], 64)
		if err != nil {
			t.Fatalf("there is no figure %s", name)
		}
		return value
	}
	add := func(g *check.Gauge, value float64) { g.Samples = append(g.Samples, value) }
	add(&w.inUse, figure("malloc_in_use")/1024)
	add(&w.heap, residentArenas(t, string(mappings))+figure("malloc_mapped")/1024)
	add(&w.goHeap, figure("go_memstats_next_gc_bytes")/1024)
	add(&w.resident, figure("VmRSS"))
	add(&w.threads, figure("Threads"))
	add(&w.goroutines, figure("go_goroutines"))
	add(&w.descriptors, figure("process_open_fds"))
}

var mappingLines = regexp.MustCompile(`(?m)^([0-9a-f]+)-[0-9a-f]+ (\S+) \S+ \S+ \S+ *(.*)\n(?:.*\n)*?Rss: +(\d+)`)

// residentArenas returns the KiB of glibc's arenas that are resident. The first is named. The
// others start at multiples of 64 MiB among the shared libraries, far above Go's heap.
func residentArenas(t *testing.T, smaps string) (kib float64) {
	const arenaSize, nearby = 64 << 20, 64 << 30
	var libc uint64
	starts := map[uint64]float64{}
	for _, match := range mappingLines.FindAllStringSubmatch(smaps, -1) {
		start, _ := strconv.ParseUint(match[1], 16, 64) // The pattern admits only digits.
		resident, _ := strconv.ParseFloat(match[4], 64)
		switch name := match[3]; {
		case name == "[heap]":
			kib += resident
		case filepath.Base(name) == "libc.so.6":
			libc = start
		case name == "" && match[2] == "rw-p" && start%arenaSize == 0:
			starts[start] = resident
		}
	}
	if libc == 0 || kib == 0 {
		t.Fatal("the sidecar's mappings show no heap of glibc")
	}
	for start, resident := range starts {
		if start > libc-nearby {
			kib += resident
		}
	}
	return kib
}

func (w *watch) judge() {
	for _, g := range []check.Gauge{w.inUse, w.heap, w.goHeap, w.resident, w.threads, w.goroutines, w.descriptors} {
		if summary, grew := g.Growth(); grew {
			w.pod.t.Errorf("GROWS: %s, %s", w.name, summary)
		} else {
			w.pod.t.Logf("%s, %s", w.name, summary)
		}
	}
}
