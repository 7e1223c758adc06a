package app_test

import (
	"fmt"
	"io/fs"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"trestle/internal/adapter"
	"trestle/internal/adapter/files"
	"trestle/internal/adapter/queues"
	"trestle/internal/app"
	"trestle/internal/engine"
	"trestle/internal/step"
	"trestle/internal/step/assign"
	"trestle/internal/step/codec"
	"trestle/internal/step/inspect"
	"trestle/internal/store"
	"trestle/internal/testserver"
)

var registry = app.Registry{
	Steps:        []step.Settings{&codec.Decode{}, &codec.Encode{}, &inspect.Promote{}, &assign.Settings{}},
	Sources:      []adapter.SourceSettings{&files.Source{}, &queues.Source{}},
	Destinations: []adapter.DestinationSettings{&files.Destination{}, &queues.Destination{}},
}

// runOnce runs an application, and lets no commit through from the one numbered stopAt on, as if the process had died there.
func runOnce(t *testing.T, dir string, stopAt int64) (stopped, unfinished bool) {
	log := slog.New(slog.DiscardHandler)
	application, err := app.Load(dir, app.Options{Registry: registry, Log: log})
	testserver.Must(t, err)
	defer application.Close()
	box, err := store.Open(t.Context(), filepath.Join(dir, store.Folder))
	testserver.Must(t, err)
	defer box.Close()
	testserver.Must(t, box.Acquire(t.Context()))
	e, err := engine.New(t.Context(), application.Plan, box, engine.Options{Once: true, Log: log})
	testserver.Must(t, err)
	var commits atomic.Int64
	box.BeforeCommit(func() error {
		if stopAt > 0 && commits.Add(1) >= stopAt {
			return store.ErrFenced
		}
		return nil
	})
	_ = e.Run() // it fails when it is stopped
	backlogs, err := box.Backlogs(t.Context())
	testserver.Must(t, err)
	for _, backlog := range backlogs {
		if backlog.Suspended > 0 {
			t.Fatalf("stopped at commit %d: %s has suspended messages", stopAt, backlog.Port)
		}
	}
	return stopAt > 0 && commits.Load() >= stopAt, len(backlogs) > 0
}

// effects runs an application to its end, with one stop on the way, and returns its files.
func effects(t *testing.T, given map[string]string, stopAt int64) (found map[string]string, stopped bool) {
	dir := t.TempDir()
	for name, content := range given {
		testserver.Must(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o777))
		testserver.Must(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o666))
		testserver.Must(t, os.Chtimes(filepath.Join(dir, name), time.Time{}, time.Unix(1e9, 0))) // so that names decide the order
	}
	stopped, _ = runOnce(t, dir, stopAt)
	for unfinished, deadline := true, time.Now().Add(time.Minute); unfinished; {
		if _, unfinished = runOnce(t, dir, 0); time.Now().After(deadline) {
			t.Fatalf("stopped at commit %d: the work never ends", stopAt)
		}
	}
	found = map[string]string{}
	testserver.Must(t, fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if name == store.Folder {
			return fs.SkipDir
		}
		if data, err := os.ReadFile(filepath.Join(dir, name)); err == nil && name != app.File && !strings.Contains(name, "/.trestle") {
			found[name] = string(data)
		}
		return err
	}))
	return found, stopped
}

func stopAtEveryCommit(t *testing.T, given, want map[string]string) {
	t.Parallel()
	for stopAt := int64(1); ; stopAt++ {
		got, stopped := effects(t, given, stopAt)
		if !maps.Equal(got, want) {
			t.Fatalf("stopped at commit %d:\ngot  %.600q\nwant %.600q", stopAt, got, want)
		}
		if !stopped {
			t.Logf("stopped at each of %d commits", stopAt-1)
			return
		}
	}
}

func TestAWorkflowStoppedAtAnyCommitHasTheSameEffects(t *testing.T) {
	stopAtEveryCommit(t, map[string]string{
		"in/order.xml": "<Order><Id>7</Id></Order>",
		"stock/a":      "apples", "stock/b": "bread",
		app.File: `
receive:
  in:
    from: [{files: in, settle: 0s}]
    steps: [{decode: xml}, {promote: {Id: /*/Id}}]
workflows:
  fulfil:
    filter: BTS.MessageType == "Order"
    correlate: [Id]
    steps:
      - try:
          - list: stock
          - foreach: "{{ files }}"
            steps:
              - try:
                  - copy: "{{ item.path }}"
                    to: "picked/{{ item.name }}"
                    as: copied
                  - send: log
                    body: "reserved {{ item.name }} ({{ copied.bytes }});"
                compensate:
                  - delete: "picked/{{ item.name }}"
                  - send: log
                    body: "released {{ item.name }};"
          - send: bank
            body: "<Payment><Id>{{ Id }}</Id><Paid>no</Paid></Payment>"
            reply: true
          - wait: 1ms
          - receive: BTS.MessageType == "Payment"
          - if: '{{ xpath("/*/Paid") == "no" }}'
            then: [{fail: "order {{ Id }} is not paid"}]
        catch:
          - let: {round: 0}
          - while: "{{ round < 2 }}"
            steps:
              - let: {round: "{{ round + 1 }}"}
              - wait: 1ms
              - send: log
                body: "reminder {{ round }}: {{ error.message }};"
  bank:
    from: [{queue: payments}]
    steps: [{decode: xml}, {promote: {Id: /*/Id}}, publish]
queues:
  payments: {}
send:
  bank:
    to: {queue: payments}
  log:
    ordered: true
    to: {file: out/log, mode: append}
`}, map[string]string{
		"stock/a": "apples", "stock/b": "bread",
		"out/log": "reserved a (6);reserved b (5);released b;released a;reminder 1: order 7 is not paid;reminder 2: order 7 is not paid;",
	})
}

func TestPortsStoppedAtAnyCommitDeliverEachRecordOnceAndInOrder(t *testing.T) {
	var large, lines strings.Builder
	for n := range 2500 {
		fmt.Fprintf(&large, `{"n":"%030d"}`+"\n", n)
	}
	lines.WriteString(large.String() + `{"n":"x"}` + "\n" + `{"n":"y"}` + "\n")
	for _, errors := range []string{"record", "file"} {
		t.Run(errors, func(t *testing.T) {
			stopAtEveryCommit(t, map[string]string{
				"in/1-large": large.String(), "in/2-small": `{"n":"x"}` + "\n" + `{"n":"y"}`,
				app.File: `
receive:
  in:
    from: [{files: in, settle: 0s}]
    errors: ` + errors + `
    steps: [{decode: json, root: Row}, {promote: {N: /*/n}}]
send:
  all:
    filter: BTS.ReceivePortName == "in"
    ordered: true
    steps: [{encode: json}]
    to: {file: out/all, mode: append}
  each:
    filter: N in ["x", "y"]
    steps: [{encode: json}]
    to: {file: "out/{{ N }}"}
`}, map[string]string{"out/all": lines.String(), "out/x": `{"n":"x"}` + "\n", "out/y": `{"n":"y"}` + "\n"})
		})
	}
}
