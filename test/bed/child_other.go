//go:build !linux

package bed

import "syscall"

// Only Linux can tie a child's life to its parent's. Elsewhere it stays in the
// process group, so that an interrupt reaches it.
func childAttributes() *syscall.SysProcAttr { return nil }
