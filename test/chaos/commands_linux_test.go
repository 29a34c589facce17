package chaos

import (
	"fmt"
	"strings"
	"syscall"
	"time"

	"github.com/kafkasidecar/kafka-sidecar/test/bed"
	"github.com/kafkasidecar/kafka-sidecar/test/chaos/check"
)

// commandLimit is when the operator interrupts a command.
const commandLimit = 20 * time.Second

// operate runs a command for the group, and returns its output if it fails. Half go
// straight to Kafka, and half through any pod, which may fail meanwhile.
func (in injector) operate(args ...string) (failure string) {
	if in.IntN(2) == 0 {
		failure = in.runCommand(args, "SIDECAR_BROKERS="+in.cluster.Addr(), "SIDECAR_GRPC_LISTEN="+in.anyPod().grpcAddr)
		// A pod that is starting or drained refuses before it does anything.
		if !strings.Contains(failure, "the sidecar is not connected to Kafka") {
			return failure
		}
	}
	return in.runCommand(append(args, "--brokers", in.cluster.Addr()))
}

func (in injector) runCommand(args []string, env ...string) (failure string) {
	name := fmt.Sprint("command", in.commands.Add(1), "-", args[0])
	env = append(env, "SIDECAR_GROUP="+in.group, "SIDECAR_DEAD_LETTER_TOPIC="+in.deadLetterTopic())
	cmd := sidecarCommand(in.binary, args...)
	cmd.Env = append(cmd.Env, env...)
	tool := in.startProcess(name, cmd)
	select {
	case <-tool.done:
	case <-time.After(commandLimit):
		tool.end(syscall.SIGINT)
	}
	if tool.cmd.ProcessState.Success() {
		return ""
	}
	failure = fmt.Sprint(tool.cmd.ProcessState, ": ", strings.TrimSpace(endOfOutput(tool)))
	// Exit code 2 is for bad usage, and for a skip of what is done.
	if tool.cmd.ProcessState.ExitCode() != 1 && !strings.Contains(failure, nothingToSkip) {
		in.t.Errorf("%v ended with %s", args, failure)
	}
	in.t.Logf("at %.1fs, %s ended with %.300s", in.now().Seconds(), name, failure)
	return failure
}

const nothingToSkip = "are done and committed"

// skip gives up on a few records of the busy topic: some that the app holds, or some further on.
func (in injector) skip() {
	tp := in.topics[0]
	partition := in.Int32N(firstPartitions)
	committed := in.cluster.Commits(in.group, tp.name)[partition].At
	f := check.Fault{Kind: check.Skip, Pod: check.AllPods, Log: check.Log{Partition: check.Partition{Topic: tp.name, Index: partition}}}
	end := in.highWatermark(tp.name, partition)
	f.Offset = max(min(committed+nth(in.Int(), 0, in.Int64N(max(end-committed, 1)), end), end-20), 0)
	f.From, f.End = in.now(), min(f.Offset+1+in.Int64N(100), end)
	f.Failure = in.operate("skip", "--topic", tp.name, "--partition", fmt.Sprint(partition), "--offset", fmt.Sprint(f.Offset), "--last-offset", fmt.Sprint(f.End-1))
	if strings.Contains(f.Failure, nothingToSkip) {
		f.Failure = "" // The checker holds it to that claim.
		in.mu.Lock()
		in.needless = append(in.needless, f.From)
		in.mu.Unlock()
	}
	in.noteEnded(f)
}

func (in injector) pauseGroup() {
	f := check.Fault{Kind: check.Pause, Pod: check.AllPods, Failure: in.operate("pause")}
	in.during(f, func() { time.Sleep(in.between(ackDeadline*3/4, ackDeadline*5/4)) })
	bed.Eventually(in.t, "a resume that succeeds", func() bool { return in.operate("resume") == "" })
}

func (in injector) redrive() { in.repair(check.Fault{Kind: check.Redrive}, "dlq", "redrive") }

func (in injector) discard() {
	p := check.Partition{Topic: in.topics[0].name, Index: in.Int32N(firstPartitions)}
	in.repair(check.Fault{Kind: check.Discard, Log: check.Log{Partition: p}}, "dlq", "discard", "--only", p.String())
}

// repair leaves its command out while another runs, since a group takes one at a time.
func (in injector) repair(f check.Fault, args ...string) {
	if !in.repairing.TryLock() {
		return
	}
	defer in.repairing.Unlock()
	f.Offset = in.highWatermark(in.deadLetterTopic(), 0)
	f.From, f.Pod = in.now(), check.AllPods
	f.Failure = in.operate(args...)
	in.noteEnded(f)
}
