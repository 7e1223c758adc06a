package testserver

import "syscall"

// endWithParent keeps a server from outliving a test that panics or times out.
func endWithParent(process *syscall.SysProcAttr) { process.Pdeathsig = syscall.SIGKILL }
