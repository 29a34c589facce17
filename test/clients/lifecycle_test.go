package clients

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/kafkasidecar/kafka-sidecar/test/bed"
)

func TestStopFinishesRunningHandlersAndBeginsNoMore(t *testing.T) {
	bed.Parallel(t)
	for ordering, signal := range map[string]syscall.Signal{"partition": syscall.SIGTERM, "key": syscall.SIGINT} {
		t.Run(ordering, func(t *testing.T) {
			eachClient(t, func(t *testing.T, c client) { c.newService(t, 1).stopInTheMiddle(ordering, signal) })
		})
	}
}

func (s *service) stopInTheMiddle(ordering string, signal syscall.Signal) {
	jobs := keyed(20, job{}.times(20))
	jobs[4].SleepMs = 2000
	s.produce(0, jobs...)
	p := s.newPod().startSidecar("--ordering", ordering, "--max-batch", "3").startApp("--concurrency", "1")
	s.waitFor(1, func(e event) bool { return e.Offset == 4 })
	begun := s.count(started)

	p.app.Signal(signal)
	if signal == syscall.SIGTERM {
		// Wrappers such as timeout send it twice. A status takes long enough for the first to arrive.
		p.sidecar.Status()
		if s.count(succeeded) < begun {
			p.app.Signal(signal)
		}
	}
	p.app.WaitExit(0)
	bed.WantEqual(s.t, "records begun", s.count(started), begun)
	bed.WantEqual(s.t, "records finished", s.count(succeeded), begun)
	bed.WantEqual(s.t, "records acknowledged", p.sidecar.Status().GetTotals().GetAcked(), int64(begun))

	p.startApp().finish()
	s.wantFlawless(ordering)
}

func TestSidecarThatStartsLateAndRestarts(t *testing.T) {
	eachClient(t, func(t *testing.T, c client) {
		s := c.newService(t, 2)
		impatient, p := s.newPod().startApp(), s.newPod().startApp()
		impatient.waitForLog("the missing sidecar")
		impatient.app.Stop()
		p.waitForLog("the missing sidecar")

		for range 2 {
			p.startSidecar()
			s.underLoad(job{SleepMs: 20}, 30, "work", func() bool { return p.works(2) })
			p.sidecar.Stop()
		}
		p.startSidecar().finish()
		s.wantFlawless("partition")
	})
}

func TestRedeliveryWaitsForAHandlerThatOutlivedItsSidecar(t *testing.T) {
	bed.Parallel(t)
	for _, ordering := range []string{"partition", "none"} {
		t.Run(ordering, func(t *testing.T) {
			eachClient(t, func(t *testing.T, c client) {
				s := c.newService(t, 1)
				s.produce(0, job{}, job{SleepMs: 2500}, job{}, job{})
				// With fixed partitions the second sidecar need not wait for the first one's session to end.
				flags := []string{"--ordering", ordering, "--partitions", "0"}
				p := s.runPod(flags...)
				s.waitFor(1, func(e event) bool { return e.Offset == 1 })
				p.sidecar.Kill()
				p.startSidecar(flags...).finish()
				s.wantAllHandledInTurn(ordering)
			})
		})
	}
}

func TestTokenOverAUnixSocket(t *testing.T) {
	eachClient(t, func(t *testing.T, c client) {
		s := c.newService(t, 1)
		// The test's own directory has too long a path for a socket.
		dir, err := os.MkdirTemp("", "socket")
		bed.Must(t, err)
		t.Cleanup(func() { os.RemoveAll(dir) })
		appToken := bed.File(t, "token", "wrong-secret")
		p := &pod{service: s, address: "unix:" + filepath.Join(dir, "grpc"), env: []string{"KAFKA_SIDECAR_TOKEN_FILE=" + appToken}}

		s.produce(0, job{})
		p.startSidecar("--api-token-file", bed.File(t, "token", "old-secret")).startApp().wantFatal("token")
		if strings.Contains(p.app.Stderr(), "secret") {
			t.Error("the error shows the token")
		}

		bed.Must(t, os.WriteFile(appToken, []byte("\r\nold-secret\r\nwrong-secret\r\n"), 0o600))
		p.startApp()
		s.feed.WaitLagZero()

		p.sidecar.Stop()
		// As in a pod, the file is replaced in one step, so the running app never finds it empty.
		bed.Must(t, os.Rename(bed.File(t, "token", "new-secret\n"), appToken))
		s.produce(0, job{})
		p.startSidecar("--api-token-file", appToken).finish()
		s.wantFlawless("partition")
	})
}

func TestSubscriptionThatCannotBeStreamedIsFatal(t *testing.T) {
	eachClient(t, func(t *testing.T, c client) {
		p := c.newService(t, 1).runPod("--webhook", bed.StoppedWebhook(t, bed.Always(200)).URL)
		p.wantFatal("delivers by webhook")
		p.env = []string{"KAFKA_SIDECAR_SUBSCRIPTION=refunds"}
		p.startApp().wantFatal("no subscription is named", "refunds")
	})
}
