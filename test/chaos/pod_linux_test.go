package chaos

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	pb "github.com/kafkasidecar/kafka-sidecar/api/gen/kafkasidecar/v1"
	"github.com/kafkasidecar/kafka-sidecar/test/bed"
	"github.com/kafkasidecar/kafka-sidecar/test/chaos/app"
	"github.com/kafkasidecar/kafka-sidecar/test/chaos/check"
)

// process is one life of a sidecar or an app. Its output goes to a file.
type process struct {
	cmd    *exec.Cmd
	output string
	done   chan struct{}
	// endedAt is set before done is closed.
	endedAt check.Time
	// endedBy is the signal that was sent to end it, or 0.
	endedBy syscall.Signal
}

func (r *run) startProcess(name string, cmd *exec.Cmd) *process {
	p := &process{cmd: cmd, output: filepath.Join(r.dir, name+".log"), done: make(chan struct{})}
	output, err := os.Create(p.output)
	bed.Must(r.t, err)
	defer output.Close()
	cmd.Stdout, cmd.Stderr = output, output
	// Its own process group spares a frozen process SIGHUP.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
	started := make(chan error)
	go func() {
		runtime.LockOSThread() // Pdeathsig follows the thread that forked.
		defer runtime.UnlockOSThread()
		defer close(p.done)
		started <- cmd.Start()
		_ = cmd.Wait() // The exit code is read from ProcessState.
		p.endedAt = r.now()
	}()
	bed.Must(r.t, <-started)
	r.t.Cleanup(func() { p.signal(syscall.SIGKILL); <-p.done })
	return p
}

// signal does nothing to a process that has ended, which the checker will see.
func (p *process) signal(sig syscall.Signal) { _ = p.cmd.Process.Signal(sig) }

// end follows SIGTERM up with SIGQUIT, whose goroutine dump shows what hung.
func (p *process) end(sig syscall.Signal) {
	select {
	case <-p.done:
		return
	default:
	}
	p.endedBy = sig
	p.signal(sig)
	select {
	case <-p.done:
	case <-time.After(40 * time.Second):
		p.signal(syscall.SIGQUIT)
		<-p.done
	}
}

// pod is a sidecar and its app, with every life that they have had.
type pod struct {
	run                               *run
	id                                int
	grpcAddr, healthAddr, webhookAddr string
	network                           *network

	// busy is held for the length of a fault, and guards the rest.
	busy           sync.Mutex
	sidecars, apps []*process
}

func (r *run) startPod(id int) *pod {
	p := &pod{
		run: r, id: id, grpcAddr: bed.FreeAddr(r.t), healthAddr: bed.FreeAddr(r.t),
		network: startNetwork(r.t, r.cluster.Listener(listenerOf(id, r.scenario.tls))),
	}
	if r.scenario.isWebhook() {
		p.webhookAddr = bed.FreeAddr(r.t)
	}
	p.startApp()
	p.startSidecar()
	return p
}

func (p *pod) sidecar() *process { return p.sidecars[len(p.sidecars)-1] }
func (p *pod) app() *process     { return p.apps[len(p.apps)-1] }

func (p *pod) status() (*pb.StatusResponse, error) {
	conn, err := app.Dial(p.grpcAddr)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	ctx, cancel := context.WithTimeout(p.run.t.Context(), 5*time.Second)
	defer cancel()
	return pb.NewAdminServiceClient(conn).Status(ctx, &pb.StatusRequest{})
}

func (p *pod) startSidecar() {
	r := p.run
	brokers := throughProxy(strings.Join(p.network.brokers, ","))
	binary := r.binary
	// Each restart takes the pod to the other release.
	if r.scenario.rolling && (p.id+len(p.sidecars))%2 == 0 {
		binary = bed.Released(r.t)
	}
	cmd := r.command(binary, slices.Concat([]string{
		"run", "--brokers", brokers, "--dead-letter-topic", r.deadLetterTopic(), "--log-format", "json",
		"--grpc-listen", p.grpcAddr, "--health-listen", p.healthAddr, "--http-listen", brokerHost + ":0",
	}, r.scenario.flags(p))...)
	p.sidecars = append(p.sidecars, r.startProcess(fmt.Sprintf("pod%d-sidecar%d", p.id, len(p.sidecars)), cmd))
	// SIGTERM before it is up would end it by the signal, with nothing to judge.
	bed.Eventually(r.t, "the first line of "+p.sidecar().output, func() bool {
		info, err := os.Stat(p.sidecar().output)
		return err == nil && info.Size() > 0
	})
}

// command is a sidecar binary, told the run's group and topics.
func (r *run) command(binary string, args ...string) *exec.Cmd {
	args = append(args, "--group", r.group)
	for _, topic := range r.topics {
		args = append(args, "--topic", topic.name)
	}
	return sidecarCommand(binary, args...)
}

func sidecarCommand(binary string, args ...string) *exec.Cmd {
	cmd := exec.Command(binary, args...)
	cmd.Env = slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "SIDECAR_") || strings.HasPrefix(v, "OTEL_") })
	return cmd
}

func (p *pod) startApp() {
	r, name := p.run, fmt.Sprintf("pod%d-app%d", p.id, len(p.apps))
	settings, err := json.Marshal(app.Config{
		Pod: p.id, Seed: uint64(r.scenario.seed<<16 | p.id<<12 | len(p.apps)), Epoch: r.epoch,
		EventLog: filepath.Join(r.dir, name+".events"), CalmFile: r.calmFile(), AckDeadline: ackDeadline,
		Sidecar: p.grpcAddr, Webhook: p.webhookAddr, ConfirmAssignments: r.scenario.confirmAssignments,
		Consume: r.scenario.transport == "consume", OpenBatches: r.scenario.openBatches,
	})
	bed.Must(r.t, err)
	self, err := os.Executable()
	bed.Must(r.t, err)
	cmd := exec.Command(self)
	cmd.Env = append(os.Environ(), appVariable+"="+string(settings))
	p.apps = append(p.apps, r.startProcess(name, cmd))
}
