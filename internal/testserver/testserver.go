// Package testserver starts real servers on loopback for tests, and stops them when the test ends.
// Where a program is missing the test is skipped, unless CI is true.
package testserver

import (
	"context"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"testing"
	"time"
)

// Must ends the test if there is an error.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Program finds a program on PATH, in /usr/sbin, or by further patterns. install says how to get it.
func Program(t testing.TB, name, install string, patterns ...string) string {
	t.Helper()
	for _, pattern := range append(patterns, "/usr/sbin") {
		if found, _ := filepath.Glob(filepath.Join(pattern, name)); len(found) > 0 {
			return found[len(found)-1]
		}
	}
	path, err := exec.LookPath(name)
	if err != nil && os.Getenv("CI") == "true" {
		t.Fatalf("%s is missing: %s", name, install)
	} else if err != nil {
		t.Skipf("%s is missing: %s", name, install)
	}
	return path
}

// Folder returns a scratch folder that belongs to the account that servers run as: the current one, or nobody in place of root.
func Folder(t testing.TB) string {
	t.Helper()
	folder, err := os.MkdirTemp("", "trestle-server-") // the parent of t.TempDir is closed to other accounts
	Must(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(folder) })
	Must(t, handOver(folder))
	return folder
}

// WriteFile writes a file that belongs to the servers' account, and returns its path.
func WriteFile(t testing.TB, folder, name, content string) string {
	t.Helper()
	path := filepath.Join(folder, name)
	Must(t, os.WriteFile(path, []byte(content), 0o600))
	Must(t, handOver(path))
	return path
}

// Listen listens on a free port of 127.0.0.1 until the test ends.
func Listen(t testing.TB) net.Listener {
	t.Helper()
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	Must(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	return listener
}

// FreePort returns a port of 127.0.0.1 that nothing listens on.
func FreePort(t testing.TB) string {
	t.Helper()
	listener := Listen(t)
	Must(t, listener.Close())
	return strconv.Itoa(listener.Addr().(*net.TCPAddr).Port)
}

// Command prepares a program to run in a Folder, as the servers' account.
func Command(folder, program string, args ...string) *exec.Cmd {
	command := exec.CommandContext(context.Background(), program, args...) // tests name the programs
	command.Dir = folder
	confine(command)
	return command
}

func runToEnd(t testing.TB, command *exec.Cmd) {
	t.Helper()
	if output, err := command.CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", command, err, output)
	}
}

// Serve starts a Command, and waits until it listens on a port and ready, if there is one, returns nil.
func Serve(t testing.TB, command *exec.Cmd, port string, ready func() error) {
	t.Helper()
	log, err := os.CreateTemp(command.Dir, "log-")
	Must(t, err)
	command.Stdout, command.Stderr = log, log
	Must(t, command.Start())
	Must(t, log.Close())
	ended := make(chan struct{})
	go func() { _ = command.Wait(); close(ended) }()
	t.Cleanup(func() { stop(command, ended) })
	for deadline := time.After(time.Minute); ; {
		var socket net.Conn
		if socket, err = new(net.Dialer).DialContext(t.Context(), "tcp", "127.0.0.1:"+port); err == nil {
			if err = socket.Close(); ready != nil {
				err = ready()
			}
		}
		if err == nil {
			return
		}
		select {
		case <-time.After(10 * time.Millisecond):
			continue
		case <-ended:
		case <-deadline:
		}
		output, _ := os.ReadFile(log.Name())
		t.Fatalf("%s did not start: %v\n%s", command, err, output)
	}
}
