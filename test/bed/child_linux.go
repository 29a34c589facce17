package bed

import "syscall"

// A child has a process group of its own so that freezing it raises no SIGHUP,
// and the kernel kills it if the test binary dies. A session of its own would
// get as much CPU as the whole test binary, embedded broker included.
func childAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
}
