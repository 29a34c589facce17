package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// process is a child whose errors go to a log file.
type process struct {
	cmd     *exec.Cmd
	logPath string
	exited  chan struct{}
}

// startProcess calls onExit when the child ends, for whatever reason.
func startProcess(cmd *exec.Cmd, logPath string, onExit func(error)) (*process, error) {
	logFile, err := os.Create(logPath)
	if err != nil {
		return nil, err
	}
	defer logFile.Close()
	cmd.Stderr = logFile
	if cmd.Stdout == nil {
		cmd.Stdout = logFile
	}
	// Settings in the environment would change the sidecar's defaults unseen.
	cmd.Env = slices.DeleteFunc(os.Environ(), func(entry string) bool {
		return strings.HasPrefix(entry, "SIDECAR_") || strings.HasPrefix(entry, "KAFKA_SIDECAR_") || strings.HasPrefix(entry, "OTEL_")
	})
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	p := &process{cmd: cmd, logPath: logPath, exited: make(chan struct{})}
	go func() {
		defer close(p.exited)
		_ = cmd.Wait() // ProcessState says the same.
		onExit(fmt.Errorf("%s ended early (%v): see %s", cmd.Args[0], cmd.ProcessState, logPath))
	}()
	return p, nil
}

func (p *process) pid() int { return p.cmd.Process.Pid }

func (p *process) stop() {
	const timeout = 5 * time.Second
	_ = p.cmd.Process.Signal(syscall.SIGTERM) // It may have ended already.
	select {
	case <-p.exited:
	case <-time.After(timeout):
		_ = p.cmd.Process.Kill()
		<-p.exited
	}
}

// awaitLine returns the first line of the log that holds text.
func (p *process) awaitLine(ctx context.Context, text string) (found []byte, _ error) {
	err := until(ctx, func() (bool, error) {
		logged, err := os.ReadFile(p.logPath)
		for line := range bytes.Lines(logged) {
			if bytes.Contains(line, []byte(text)) && bytes.HasSuffix(line, []byte("\n")) {
				found = line
				return true, nil
			}
		}
		return false, err
	})
	return found, err
}

func until(ctx context.Context, done func() (bool, error)) error {
	for {
		if ok, err := done(); ok || err != nil {
			return err
		}
		if err := pause(ctx, 50*time.Millisecond); err != nil {
			return err
		}
	}
}

func pause(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// cpuTime reads the clock that clock_getcpuclockid(3) names. The ticks in /proc
// are too coarse for an idle process.
func cpuTime(pid int) (time.Duration, error) {
	const schedulerClock = 2
	var t unix.Timespec
	err := unix.ClockGettime(int32(^pid<<3|schedulerClock), &t)
	return time.Duration(t.Nano()), err
}

// compilerTime adds up a JVM's compiler threads, which must not come and go.
func compilerTime(pid int) (total time.Duration) {
	tasks, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*", pid)) // The pattern is valid.
	for _, task := range tasks {
		if field(task+"/comm", `(C[12] Compiler)`) != unknown {
			ran, _ := time.ParseDuration(field(task+"/schedstat", `(\d+)`) + "ns")
			total += ran
		}
	}
	return total
}

type footprint struct{ peakKiB, threads int }

var footprintLines = regexp.MustCompile(`(?s)VmHWM:\s*(\d+) kB.*Threads:\s*(\d+)`)

func footprintOf(pid int) (footprint, error) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	if err != nil {
		return footprint{}, err
	}
	match := footprintLines.FindStringSubmatch(string(status))
	if match == nil {
		return footprint{}, fmt.Errorf("process %d has ended", pid)
	}
	peak, peakErr := strconv.Atoi(match[1])
	count, countErr := strconv.Atoi(match[2])
	return footprint{peakKiB: peak, threads: count}, errors.Join(peakErr, countErr)
}
