package bed

import "syscall"

// A child has a session of its own so that freezing it raises no SIGHUP, and
// the kernel kills it if the test binary dies.
func childAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setsid: true, Pdeathsig: syscall.SIGKILL}
}
