// Package adaptertest is the one conformance suite for sources and destinations, and the stand-in for the engine that it runs on.
package adaptertest

import (
	"errors"
	"log/slog"
	"reflect"
	"slices"
	"strconv"
	"testing"

	"trestle/internal/adapter"
	"trestle/internal/conn"
	"trestle/internal/queue"
	"trestle/internal/setting"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Equal fails the test unless two lists are the same.
func Equal(t testing.TB, what string, got []string, want ...string) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Fatalf("%s: got %d %.200q, want %d %.200q", what, len(got), got[:min(len(got), 20)], len(want), want[:min(len(want), 20)])
	}
}

// Setup is an entry of trestle.yaml with what it needs.
type Setup struct {
	Dir string
	// Connections is the YAML of the `connections` section.
	Connections string
	// Kind points to an empty settings struct, and Entry is the YAML to fill it from.
	Kind  any
	Entry string
	// Log, if set, replaces the test's own log.
	Log slog.Handler
}

// Env makes what a freshly started process would have.
func (s Setup) Env(t testing.TB) *adapter.Env {
	t.Helper()
	node, err := setting.Parse("connections", []byte(s.Connections))
	must(t, err)
	var entries setting.Named[conn.Settings]
	must(t, entries.UnmarshalNode(node))
	set, err := conn.NewSet(s.Dir, entries)
	must(t, err)
	t.Cleanup(func() { _ = set.Close() })
	if s.Log == nil {
		s.Log = slog.NewTextHandler(t.Output(), nil)
	}
	return &adapter.Env{Dir: s.Dir, Port: "port", Connections: set, Queues: new(queue.Set), Log: slog.New(s.Log)}
}

// Settings reads the entry.
func (s Setup) Settings(t testing.TB) any {
	t.Helper()
	node, err := setting.Parse("entry", []byte(s.Entry))
	must(t, err)
	settings := reflect.New(reflect.TypeOf(s.Kind).Elem()).Interface()
	must(t, setting.Decode(node, settings))
	return settings
}

// errStopped is what a call to the store returns, or panics with, at a stop.
var errStopped = errors.New("stopped by the test")

// Stop interrupts the work at one of the points just before and just after each write to the store.
type Stop struct {
	At int // from 1; 0 for never
	// Die makes it the death of the process. Otherwise the write returns an error, and the adapter carries on.
	Die bool

	passed int
}

// around runs a write to the store between two points.
func (s *Stop) around(write func()) error {
	for _, step := range []func(){write, func() {}} {
		if s.passed++; s.passed == s.At && s.Die {
			panic(errStopped)
		} else if s.passed == s.At {
			return errStopped
		}
		step()
	}
	return nil
}

// survive turns a Stop's death into an error.
func survive(work func() error) (died bool, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			if died, err = true, errStopped; cause != any(errStopped) {
				panic(cause)
			}
		}
	}()
	return false, work()
}

// everyStop runs a test with a stop at each point in turn, until one is not reached.
func everyStop(t *testing.T, test func(t *testing.T, stop *Stop)) {
	for name, die := range map[string]bool{"after a crash at any point": true, "after the store fails at any point": false} {
		t.Run(name, func(t *testing.T) {
			for at, reached := 1, true; reached && !t.Failed(); at++ {
				stop := &Stop{At: at, Die: die}
				t.Run(strconv.Itoa(at), func(t *testing.T) { test(t, stop) })
				reached = stop.passed >= at
			}
		})
	}
}
