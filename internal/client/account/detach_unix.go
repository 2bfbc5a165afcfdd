//go:build unix

package account

import (
	"os/exec"
	"syscall"
)

// detach keeps a process from the signals that its parent's group gets.
func detach(command *exec.Cmd) { command.SysProcAttr = &syscall.SysProcAttr{Setsid: true} }
