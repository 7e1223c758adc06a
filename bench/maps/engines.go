//go:build unix

package main

import (
	"bytes"
	"context"
	"fmt"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"
	"time"

	"trestle/internal/mapping"
	"trestle/internal/xml/tree"
)

// trial is one map on one workload.
type trial struct {
	workload
	dir, stylesheet string
}

// outcome is the least CPU time that a pass over a workload took, and the result for its last document.
type outcome struct {
	cpu    time.Duration
	result []byte
}

func ownCPU() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // it fails only for bad arguments
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

func (t trial) trestle(passes int) (outcome, error) {
	o := outcome{cpu: math.MaxInt64}
	m, err := mapping.Load(os.DirFS(t.dir), t.stylesheet, mapping.Options{})
	if err != nil {
		return o, err
	}
	inputs := make([][]byte, len(t.files))
	for i, file := range t.files {
		if inputs[i], err = os.ReadFile(file); err != nil {
			return o, err
		}
	}
	for range passes {
		before := ownCPU()
		for i := range t.repeats * len(inputs) {
			doc, err := tree.Parse(inputs[i%len(inputs)])
			if err != nil {
				return o, err
			}
			if o.result, err = m.Append(o.result[:0], mapping.Input{Doc: doc}); err != nil {
				return o, err
			}
		}
		o.cpu = min(o.cpu, ownCPU()-before)
	}
	return o, nil
}

func (t trial) saxon(ctx context.Context, jar string, passes int) (outcome, error) {
	args := []string{"-cp", jar, "Saxon.java", t.stylesheet, strconv.Itoa(passes), strconv.Itoa(t.repeats)}
	printed, _, err := t.command(ctx, "java", append(args, t.files...)...)
	if err != nil {
		return outcome{}, err
	}
	first, result, _ := bytes.Cut(printed, []byte("\n"))
	cpu, err := strconv.ParseInt(string(first), 10, 64)
	return outcome{time.Duration(cpu), result}, err
}

// xsltproc can only read files, so what cat needs for the same files is taken off its time.
func (t trial) xsltproc(ctx context.Context) (o outcome, err error) {
	var names []string
	for i := range t.repeats * len(t.files) {
		names = append(names, filepath.Base(t.files[i%len(t.files)]))
	}
	_, whole, err := t.command(ctx, "xsltproc", append([]string{"--nonet", t.stylesheet}, names...)...)
	if err != nil {
		return o, err
	}
	_, reading, err := t.command(ctx, "cat", names...)
	if err != nil {
		return o, err
	}
	o.cpu = whole - reading
	o.result, _, err = t.command(ctx, "xsltproc", "--nonet", t.stylesheet, names[len(names)-1])
	return o, err
}

// command runs a program in the trial's folder, and returns what it printed and its CPU time.
func (t trial) command(ctx context.Context, name string, args ...string) ([]byte, time.Duration, error) {
	var complaint bytes.Buffer
	cmd := exec.CommandContext(ctx, name, args...)
	cmd.Dir, cmd.Stderr = t.dir, &complaint
	printed, err := cmd.Output()
	if err != nil {
		return nil, 0, fmt.Errorf("%s: %w\n%s", name, err, &complaint)
	}
	return printed, cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime(), nil
}
