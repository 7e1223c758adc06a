package testserver

import (
	"os"
	"os/exec"
)

func handOver(string) error        { return nil }
func accountName() (string, error) { return os.Getenv("USERNAME"), nil }
func confine(*exec.Cmd)            {}

func stop(command *exec.Cmd, ended <-chan struct{}) {
	_ = command.Process.Kill()
	<-ended
}
