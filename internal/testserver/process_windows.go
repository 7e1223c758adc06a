package testserver

import "os/exec"

func handOver(string) error { return nil }
func confine(*exec.Cmd)     {}
func keepAccount(*exec.Cmd) {}

func stop(command *exec.Cmd, ended <-chan struct{}) {
	_ = command.Process.Kill()
	<-ended
}
