package chaos

import (
	"fmt"
	"maps"
	"math"
	"os"
	"path/filepath"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/kafkasidecar/kafka-sidecar/test/bed"
	"github.com/kafkasidecar/kafka-sidecar/test/chaos/check"
)

const (
	// stallLimit is how long the commits may stand still once the faults have ended.
	stallLimit = 40 * time.Second
	// hangLimit is how long a run may outlast its span.
	hangLimit = 10 * time.Minute
)

// run is one seed: a group of pods on topics of its own.
type run struct {
	t        *testing.T
	cluster  *cluster
	scenario scenario
	binary   string
	group    string
	// dir holds the logs and event logs, and is kept when the run fails.
	dir    string
	epoch  time.Time
	topics []*topic
	pods   []*pod
	// numbers is the last number given to a record, and aborted counts those in aborted transactions.
	numbers, aborted atomic.Int64
	// spanFrom is when the scenario's span begins, which is after the first commit.
	spanFrom atomic.Int64
	// firstCommit is where the run's commits begin in the offsets topic.
	firstCommit map[int32]int64
	// commands counts those that an operator has run, and repairing is held for a redrive or a discard.
	commands  atomic.Int64
	repairing sync.Mutex

	mu      sync.Mutex
	history check.History
	// needless holds the start of each skip that found nothing left to do.
	needless []check.Time
}

// startRun returns once the group has made its first commit.
func startRun(t *testing.T, c *cluster, s scenario, binary string) *run {
	if s.rolling {
		bed.Released(t) // It may have to be built first.
	}
	watchdog := time.AfterFunc(s.span+hangLimit, func() {
		debug.SetTraceback("all")
		panic(fmt.Sprint(s, " hangs"))
	})
	t.Cleanup(func() { watchdog.Stop() })
	r := &run{t: t, cluster: c, scenario: s, binary: binary, group: fmt.Sprint("seed", s.seed)}
	r.history = check.History{
		Settings: check.Settings{Ordering: s.ordering, OpenBatches: s.openBatches, Prompt: ackDeadline / 2},
		Records:  map[check.Log][]check.Record{}, Ends: map[check.Log]int64{},
	}
	var err error
	r.dir, err = os.MkdirTemp("", "chaos-"+r.group+"-")
	bed.Must(t, err)
	t.Cleanup(r.cleanUp)
	r.firstCommit = r.ends(offsetsTopic, 1)
	r.createTopic(r.deadLetterTopic(), 1, map[string]*string{"message.timestamp.type": new("LogAppendTime")})
	// Brokers, apps and sidecars share only the wall clock.
	r.epoch = time.Now().Round(0)
	r.spanFrom.Store(math.MaxInt64)
	r.startTopics()
	for id := range podCount {
		r.pods = append(r.pods, r.startPod(id))
	}
	bed.Eventually(t, "the first commit", func() bool { return len(c.Commits(r.group, r.topics[0].name)) > 0 })
	r.spanFrom.Store(int64(r.now()))
	return r
}

func (r *run) cleanUp() {
	r.deleteTopic(r.deadLetterTopic())
	r.deleteTopic(r.checkpointTopic())
	if r.t.Failed() || *keepLogs {
		r.t.Logf("the logs of seed %d are in %s, where time 0 is %s", r.scenario.seed, r.dir, r.epoch.Format(time.RFC3339Nano))
		return
	}
	bed.Must(r.t, os.RemoveAll(r.dir))
}

func (r *run) now() check.Time         { return time.Since(r.epoch) }
func (r *run) calmFile() string        { return filepath.Join(r.dir, "calm") }
func (r *run) deadLetterTopic() string { return r.group + "-dead" }
func (r *run) checkpointTopic() string { return r.group + ".checkpoints" }

// judge fails the test for each broken rule, and for a run that tried too little.
func (r *run) judge() check.Tally {
	violations, tally := r.finish()
	for _, v := range violations {
		r.t.Errorf("%v: %v", r.scenario, v)
	}
	if len(violations) > 0 || *keepLogs {
		r.keepEvidence(violations)
	}
	if tally.Records < r.scenario.records/2 || tally.UnderFaults == 0 || r.aborted.Load() == 0 {
		r.t.Errorf("%v proves little: of %d planned there were %v, and %d aborted", r.scenario, r.scenario.records, tally, r.aborted.Load())
	}
	return tally
}

// finish lets the group catch up in peace, stops it and checks the history.
func (r *run) finish() ([]check.Violation, check.Tally) {
	bed.Must(r.t, os.WriteFile(r.calmFile(), nil, 0o600))
	for _, tp := range r.topics {
		tp.stopFeeding()
	}
	for _, tp := range r.topics {
		tp.readBack()
		for partition, end := range tp.read {
			r.history.Ends[tp.log(partition)] = end
		}
	}
	if !r.awaitNoLag() {
		r.showStatus()
	}
	// What the stop itself commits must not hide a stall.
	r.history.Commits = r.readCommits()
	var stopping sync.WaitGroup
	for _, p := range r.pods {
		stopping.Go(func() { p.sidecar().end(syscall.SIGTERM); p.app().end(syscall.SIGTERM) })
	}
	stopping.Wait()
	r.collect()
	return check.Check(&r.history)
}

func (r *run) awaitNoLag() bool {
	var before map[check.Log]int64
	for moved := time.Now(); time.Since(moved) < stallLimit; time.Sleep(100 * time.Millisecond) {
		committed := map[check.Log]int64{}
		for _, tp := range r.topics {
			for partition, commit := range r.cluster.Commits(r.group, tp.name) {
				committed[tp.log(partition)] = commit.At
			}
		}
		if maps.Equal(committed, r.history.Ends) {
			return true
		}
		if !maps.Equal(committed, before) {
			before, moved = committed, time.Now()
		}
	}
	return false
}
