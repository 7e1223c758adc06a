//go:build unix

package testserver

import (
	"os"
	"os/exec"
	"syscall"
	"time"
)

const nobody = 65534

func handOver(path string) error {
	if os.Geteuid() != 0 {
		return nil
	}
	return os.Chown(path, nobody, nobody)
}

func confine(command *exec.Cmd) {
	command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if os.Geteuid() == 0 {
		command.SysProcAttr.Credential = &syscall.Credential{Uid: nobody, Gid: nobody}
	}
	endWithParent(command.SysProcAttr)
}

func keepAccount(command *exec.Cmd) { command.SysProcAttr.Credential = nil }

// stop ends the process group that confine made. SIGQUIT first lets PostgreSQL free its shared memory.
func stop(command *exec.Cmd, ended <-chan struct{}) {
	_ = command.Process.Signal(syscall.SIGQUIT)
	select {
	case <-ended:
	case <-time.After(200 * time.Millisecond):
	}
	_ = syscall.Kill(-command.Process.Pid, syscall.SIGKILL)
	<-ended
}
