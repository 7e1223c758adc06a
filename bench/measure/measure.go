// Package measure runs the real binary for the benchmarks, and reads its use of time and memory from Linux's /proc.
package measure

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"trestle/internal/testserver"
)

// Application builds the binary, and returns a folder and a command to run in it.
func Application(b *testing.B, yaml string, args ...string) (string, *exec.Cmd) {
	dir, binary := b.TempDir(), filepath.Join(b.TempDir(), "trestle")
	if output, err := exec.Command("go", "build", "-o", binary, "../../cmd/trestle").CombinedOutput(); err != nil {
		b.Fatalf("%v: %s", err, output)
	}
	testserver.Must(b, os.WriteFile(filepath.Join(dir, "trestle.yaml"), []byte(yaml), 0o600))
	command := exec.CommandContext(b.Context(), binary, args...)
	command.Dir = dir
	return dir, command
}

// Usage reads the CPU time and the peak of resident memory of a running process.
func Usage(process *os.Process) (cpu time.Duration, peakMiB float64) {
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", process.Pid))
	if fields := strings.Fields(string(stat)); len(fields) > 14 {
		user, _ := strconv.Atoi(fields[13])
		system, _ := strconv.Atoi(fields[14])
		cpu = time.Duration(user+system) * 10 * time.Millisecond
	}
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", process.Pid))
	_, peak, _ := strings.Cut(string(status), "VmHWM:")
	_, _ = fmt.Sscan(peak, &peakMiB)
	return cpu, peakMiB / 1024
}

// RunToEnd watches the memory itself, because the figure that Wait gives starts from that of the parent.
func RunToEnd(b *testing.B, command *exec.Cmd) (took time.Duration, peakMiB float64) {
	var output strings.Builder
	command.Stderr = &output
	begun, ended := time.Now(), make(chan error)
	testserver.Must(b, command.Start())
	go func() { ended <- command.Wait() }()
	for {
		select {
		case err := <-ended:
			if err != nil {
				b.Fatalf("%v: %s", err, &output)
			}
			return time.Since(begun), peakMiB
		case <-time.After(20 * time.Millisecond):
			_, now := Usage(command.Process)
			peakMiB = max(peakMiB, now)
		}
	}
}

// Report gives a figure, and fails the benchmark if it misses its target.
func Report(b *testing.B, value float64, unit string, met bool) {
	if b.ReportMetric(value, unit); !met {
		b.Errorf("%.2f %s misses the target", value, unit)
	}
}

// Await waits for a file to exist.
func Await(b *testing.B, path string) {
	for deadline := time.Now().Add(2 * time.Minute); ; time.Sleep(5 * time.Millisecond) {
		if _, err := os.Stat(path); err == nil {
			return
		} else if time.Now().After(deadline) {
			b.Fatal(err)
		}
	}
}
