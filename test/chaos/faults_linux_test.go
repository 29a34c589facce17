package chaos

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	pb "github.com/kafkasidecar/kafka-sidecar/api/gen/kafkasidecar/v1"
	"github.com/kafkasidecar/kafka-sidecar/test/bed"
	"github.com/kafkasidecar/kafka-sidecar/test/chaos/app"
	"github.com/kafkasidecar/kafka-sidecar/test/chaos/check"
)

// injector is one fault with its own dice, so that the seed decides it however
// the faults interleave.
type injector struct {
	*run
	*rand.Rand
}

// faults lists those of a seed, but for that of the brokers. The ones that write
// records off come once, so that most records must be delivered.
func (s scenario) faults() []func(injector) {
	round := []func(injector){
		injector.killSidecar, injector.stopSidecar, injector.freezeSidecar, injector.killApp, injector.stopApp, injector.freezeApp,
		injector.scale, injector.drain, injector.moveLeaders, injector.moveCoordinator, injector.delay, injector.cut, injector.halfOpen,
	}
	once := []func(injector){injector.deleteRecords, injector.loseOffsets, injector.recreateTopic, injector.reset}
	if s.protocol != fixedPartitions {
		once = append(once, injector.addPartition)
	}
	if s.operated {
		once = append(once, injector.pauseGroup)
	}
	// The first release takes no command from another pod.
	if s.operated && !s.rolling {
		round = append(round, injector.skip, injector.skip, injector.redrive, injector.discard)
	}
	return append(slices.Repeat(round, s.rounds), once...)
}

// injectFaults starts the faults in the seed's order, and lets them overlap.
func (r *run) injectFaults() {
	faults := r.scenario.faults()
	random := rand.New(rand.NewPCG(uint64(r.scenario.seed), 1))
	random.Shuffle(len(faults), func(i, j int) { faults[i], faults[j] = faults[j], faults[i] })
	// That of the brokers takes the longest, and so begins early.
	var running, watching sync.WaitGroup
	ended, end := context.WithCancel(r.t.Context())
	faults = slices.Insert(faults, random.IntN(len(faults)/3), func(in injector) {
		in.failBrokers()
		watching.Go(func() { r.awaitReplicas(ended) })
	})
	for i, fault := range faults {
		in := injector{r, rand.New(rand.NewPCG(random.Uint64(), 0))}
		running.Go(func() {
			time.Sleep(time.Duration((float64(i) + in.Float64()) / float64(len(faults)) * float64(r.scenario.span)))
			fault(in)
		})
	}
	running.Wait()
	end()
	watching.Wait()
	if r.scenario.operated && !r.scenario.rolling {
		// The others may have failed, or come before the first dead letter.
		injector{r, random}.redrive()
	}
}

// during enters a fault in the history.
func (r *run) during(f check.Fault, do func()) {
	f.From = r.now()
	do()
	r.noteEnded(f)
}

func (r *run) noteEnded(f check.Fault) {
	f.To = r.now()
	r.mu.Lock()
	defer r.mu.Unlock()
	r.history.Faults = append(r.history.Faults, f)
}

func (in injector) between(least, most time.Duration) time.Duration {
	return least + time.Duration(in.Int64N(int64(most-least)))
}

func (in injector) pause() { time.Sleep(in.between(0, time.Second)) }

func (in injector) pastTimeout() time.Duration {
	return in.between(shortSession+300*time.Millisecond, shortSession+1500*time.Millisecond)
}

func (in injector) anyPod() *pod { return in.pods[in.IntN(podCount)] }

func (p *pod) inject(kind check.Kind, do func(*pod)) {
	p.busy.Lock()
	defer p.busy.Unlock()
	p.run.during(check.Fault{Kind: kind, Pod: p.id}, func() { do(p) })
}

func (in injector) killSidecar() {
	in.anyPod().inject(check.KillSidecar, func(p *pod) { p.sidecar().end(syscall.SIGKILL); in.pause(); p.startSidecar() })
}

func (in injector) stopSidecar() { in.restartSidecar(in.anyPod()) }

func (in injector) restartSidecar(p *pod) {
	p.inject(check.StopSidecar, func(p *pod) { p.sidecar().end(syscall.SIGTERM); in.pause(); p.startSidecar() })
}

func (in injector) killApp() {
	in.anyPod().inject(check.KillApp, func(p *pod) { p.app().end(syscall.SIGKILL); time.Sleep(in.between(0, 3*time.Second)); p.startApp() })
}

func (in injector) stopApp() {
	in.anyPod().inject(check.StopApp, func(p *pod) { p.app().end(syscall.SIGTERM); in.pause(); p.startApp() })
}

func (in injector) freeze(p *process) {
	p.signal(syscall.SIGSTOP)
	time.Sleep(in.pastTimeout())
	p.signal(syscall.SIGCONT)
}

func (in injector) freezeSidecar() {
	in.anyPod().inject(check.FreezeSidecar, func(p *pod) { in.freeze(p.sidecar()) })
}

func (in injector) freezeApp() {
	in.anyPod().inject(check.FreezeApp, func(p *pod) { in.freeze(p.app()) })
}

// scale takes a whole pod away and brings a new one.
func (in injector) scale() {
	in.anyPod().inject(check.Scale, func(p *pod) {
		p.sidecar().end(syscall.SIGTERM)
		p.app().end(syscall.SIGTERM)
		time.Sleep(in.between(time.Second, 2*time.Second))
		p.startSidecar()
		p.startApp()
	})
}

func (in injector) drain() { in.drainAndRejoin(in.anyPod()) }

func (in injector) drainAndRejoin(p *pod) {
	p.busy.Lock()
	defer p.busy.Unlock()
	conn, err := app.Dial(p.grpcAddr)
	bed.Must(in.t, err)
	defer conn.Close()
	admin := pb.NewAdminServiceClient(conn)
	ctx, cancel := context.WithTimeout(in.t.Context(), bed.Timeout)
	defer cancel()
	f := check.Fault{From: in.now(), Kind: check.Drain, Pod: p.id}
	if _, err = admin.Drain(ctx, &pb.DrainRequest{}); err != nil {
		f.Failure = err.Error()
	}
	in.pause()
	if _, err = admin.Rejoin(ctx, &pb.RejoinRequest{}); err != nil {
		in.t.Errorf("pod %d does not rejoin: %v", p.id, err)
	}
	in.noteEnded(f)
}

func (in injector) moveLeaders() {
	tp := in.anyTopic()
	tp.busy.Lock()
	defer tp.busy.Unlock()
	in.during(check.Fault{Kind: check.MoveLeaders, Pod: check.AllPods, Log: tp.log(0)}, func() {
		for _, name := range []string{tp.name, in.checkpointTopic(), in.deadLetterTopic()} {
			in.cluster.moveLeaders(in.t, name, in.Rand)
		}
	})
}

func (in injector) moveCoordinator() {
	in.during(check.Fault{Kind: check.MoveCoordinator, Pod: check.AllPods}, func() { in.cluster.moveLeaders(in.t, offsetsTopic, in.Rand) })
}

func (in injector) onNetwork(kind check.Kind, do func(n *network, direction string)) {
	p := in.anyPod()
	p.network.busy.Lock()
	defer p.network.busy.Unlock()
	in.during(check.Fault{Kind: kind, Pod: p.id}, func() { do(p.network, nth(in.Int(), "upstream", "downstream")) })
}

func (in injector) delay() {
	in.onNetwork(check.Delay, func(n *network, direction string) {
		n.delay(direction, in.between(50*time.Millisecond, 300*time.Millisecond), in.between(time.Second, 4*time.Second))
	})
}

func (in injector) cut() {
	in.onNetwork(check.Cut, func(n *network, _ string) {
		n.cut()
		time.Sleep(in.between(0, shortSession+time.Second))
		n.connect()
	})
}

func (in injector) halfOpen() {
	in.onNetwork(check.HalfOpen, func(n *network, direction string) { n.swallow(direction, in.pastTimeout()) })
}

// loseOffsets stands for their expiry. Kafka deletes only an empty group, so all
// sidecars end first, one of them perhaps by kill -9.
func (in injector) loseOffsets() {
	for _, p := range in.pods {
		p.busy.Lock()
		defer p.busy.Unlock()
	}
	killed := in.IntN(2 * podCount)
	in.during(check.Fault{Kind: check.LoseOffsets, Pod: check.AllPods}, func() {
		var ending sync.WaitGroup
		for _, p := range in.pods {
			if p.id == killed {
				in.during(check.Fault{Kind: check.KillSidecar, Pod: p.id}, func() { p.sidecar().end(syscall.SIGKILL) })
			}
			ending.Go(func() { p.sidecar().end(syscall.SIGTERM) })
		}
		ending.Wait()
		attempt(in.t, func(ctx context.Context) error {
			if _, err := in.cluster.Admin.DeleteGroup(ctx, in.group); !errors.Is(err, kerr.GroupIDNotFound) {
				return err
			}
			return nil
		})
		for _, p := range in.pods {
			p.startSidecar()
		}
	})
}
