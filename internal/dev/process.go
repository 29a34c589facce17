package dev

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"syscall"
	"time"

	"github.com/kafkasidecar/kafka-sidecar/internal/server"
)

// appEnvironment adds the variables by which the app finds this sidecar, in place of any that it would inherit.
func (s *session) appEnvironment(inherited []string, at server.Addresses) []string {
	environment := append(slices.Clone(inherited),
		"KAFKA_SIDECAR_ADDRESS="+at.GRPC,
		"KAFKA_SIDECAR_HTTP_ADDRESS="+at.HTTP,
		"KAFKA_SIDECAR_BROKER_ADDRESS="+s.kafka.Address(),
		"KAFKA_SIDECAR_REGISTRY_URL="+s.registry.URL,
		"KAFKA_SIDECAR_TOKEN_FILE="+s.cfg.API.TokenFile,
	)
	if _, port, err := net.SplitHostPort(s.AppAddress); err == nil {
		environment = append(environment, "PORT="+port)
	}
	return environment
}

// A process is the app. It has a process group of its own, so that what a wrapper such as
// "go run" or "npm start" has started is stopped too.
type process struct {
	// group is 0 if no app was started.
	group int
	// exited is closed once err is set.
	exited chan struct{}
	err    error
}

// startApp returns a process that never exits if there is no command.
func startApp(command, environment []string) (*process, error) {
	p := &process{exited: make(chan struct{})}
	if len(command) == 0 {
		return p, nil
	}
	cmd := exec.Command(command[0], command[1:]...)
	cmd.Env, cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = environment, os.Stdout, os.Stderr, processAttributes()
	started := make(chan error)
	go func() {
		// Linux takes the end of the thread that started a process for the death of its parent.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		err := cmd.Start()
		if started <- err; err == nil {
			p.err = cmd.Wait()
			close(p.exited)
		}
	}()
	if err := <-started; err != nil {
		return nil, fmt.Errorf("start the app: %w", err)
	}
	p.group = cmd.Process.Pid
	return p, nil
}

// stop sends the group SIGTERM, and SIGKILL once the app has exited or has had its time.
func (p *process) stop() {
	if p.group == 0 {
		return
	}
	// A signal fails only if nothing of the group is left.
	_ = syscall.Kill(-p.group, syscall.SIGTERM)
	select {
	case <-p.exited:
	case <-time.After(stopTimeout):
	}
	_ = syscall.Kill(-p.group, syscall.SIGKILL)
	<-p.exited
}
