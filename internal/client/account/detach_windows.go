package account

import (
	"os/exec"
	"syscall"

	"golang.org/x/sys/windows"
)

// detach keeps a process from its parent's console.
func detach(command *exec.Cmd) {
	command.SysProcAttr = &syscall.SysProcAttr{
		CreationFlags: windows.DETACHED_PROCESS | windows.CREATE_NEW_PROCESS_GROUP,
	}
}
