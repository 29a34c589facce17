package clients

import (
	"strconv"
	"syscall"
	"testing"

	pb "github.com/kafkasidecar/kafka-sidecar/api/gen/kafkasidecar/v1"
	"github.com/kafkasidecar/kafka-sidecar/test/bed"
)

// underLoad keeps each partition's backlog filled with copies of the job until the condition holds.
func (s *service) underLoad(j job, backlog int, what string, holds func() bool) {
	s.t.Helper()
	bed.Eventually(s.t, what, func() bool {
		for partition, jobs := range s.jobs {
			done := s.count(func(e event) bool { return succeeded(e) && e.Partition == partition })
			if missing := backlog - (len(jobs) - done); missing > backlog/5 {
				s.produce(partition, keyed(backlog, j.times(missing))...)
			}
		}
		return holds()
	})
}

// works reports whether the pod has so many partitions, and its app has finished a record.
func (p *pod) works(partitions int) bool {
	status := p.sidecar.Status()
	return len(status.GetPartitions()) == partitions && status.GetTotals().GetAcked() > 0
}

func (p *pod) drain() {
	p.service.t.Helper()
	_, err := p.sidecar.Admin.Drain(bed.Context(p.service.t), &pb.DrainRequest{})
	bed.Must(p.service.t, err)
}

func (p *pod) rejoin() {
	p.service.t.Helper()
	_, err := p.sidecar.Admin.Rejoin(bed.Context(p.service.t), &pb.RejoinRequest{})
	bed.Must(p.service.t, err)
}

type scaling struct {
	ordering    string
	protocol    bed.Protocol
	concurrency int
	job         job
	backlog     int
}

// slowScaling has more in each partition than the app can finish before a revoke's deadline.
var slowScaling = scaling{"partition", bed.Cooperative, 16, job{SleepMs: 100}, 50}

func TestScalingToThreePodsAndBackRepeatsNothing(t *testing.T) {
	bed.Parallel(t)
	for name, test := range map[string]scaling{
		"quick":        {"partition", bed.Eager, 16, job{SleepMs: 1}, 200},
		"slow":         slowScaling,
		"slow and key": {"key", bed.Cooperative, 3, job{SleepMs: 100}, 50},
	} {
		t.Run(name, func(t *testing.T) {
			eachClient(t, func(t *testing.T, c client) { test.run(c.newService(t, 3)) })
		})
	}
}

func (test scaling) run(s *service) {
	start := func() *pod {
		return s.newPod().startSidecar(test.protocol.With("--ordering", test.ordering, "--drain-timeout", "3s", "--max-batch", "20")...).
			startApp("--concurrency", strconv.Itoa(test.concurrency))
	}
	until := func(what string, holds func() bool) { s.underLoad(test.job, test.backlog, what, holds) }

	first := start()
	until("one pod at work", func() bool { return first.works(3) })
	second, third := start(), start()
	until("three pods at work", func() bool { return first.works(1) && second.works(1) && third.works(1) })

	// A native sidecar is stopped after its app, and a plain container together with it.
	third.app.Stop()
	for _, process := range []*bed.Process{third.sidecar.Process, second.sidecar.Process, second.app} {
		process.Signal(syscall.SIGTERM)
	}
	until("one pod at work again", func() bool { return first.works(3) })
	for _, process := range []*bed.Process{third.sidecar.Process, second.sidecar.Process, second.app} {
		process.WaitExit(0)
	}
	first.finish()
	s.wantFlawless(test.ordering)
}

func TestRebalanceWaitsOnlyForRunningHandlers(t *testing.T) {
	bed.Parallel(t)
	for _, ordering := range []string{"partition", "key"} {
		t.Run(ordering, func(t *testing.T) {
			eachClient(t, func(t *testing.T, c client) {
				s := c.newService(t, 2)
				s.produceToAll(keyed(20, append(job{SleepMs: 2000}.times(1), job{}.times(19)...))...)
				// A client that keeps a record makes the drain last longer than the test waits.
				p := s.newPod().startSidecar("--ordering", ordering, "--max-batch", "3", "--drain-timeout", "2m").startApp("--concurrency", "2")
				s.waitFor(2, func(e event) bool { return e.Offset == 0 })
				begun := s.count(started)

				p.drain()
				bed.WantEqual(t, "records begun", s.count(started), begun)
				bed.WantEqual(t, "records finished", s.count(succeeded), begun)
				p.rejoin()
				p.finish()
				s.wantFlawless(ordering)
			})
		})
	}
}

func TestRedeliveryWaitsForAHandlerThatOutlastedItsRevoke(t *testing.T) {
	bed.Parallel(t)
	for _, ordering := range []string{"partition", "key"} {
		t.Run(ordering, func(t *testing.T) {
			eachClient(t, func(t *testing.T, c client) {
				s := c.newService(t, 1)
				s.produce(0, keyed(1, []job{{SleepMs: 2500}, {}, {}})...)
				p := s.runPod("--ordering", ordering, "--drain-timeout", "100ms")
				s.waitFor(1, started)
				p.drain()
				p.rejoin()
				p.finish()
				s.wantAllHandledInTurn(ordering)
			})
		})
	}
}
