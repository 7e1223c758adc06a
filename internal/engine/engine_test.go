package engine_test

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"trestle/internal/adapter"
	"trestle/internal/engine"
	"trestle/internal/expr"
	"trestle/internal/fault"
	"trestle/internal/message"
	"trestle/internal/queue"
	"trestle/internal/step"
	"trestle/internal/store"
	"trestle/internal/testserver"
)

// rig is a receive port that splits text into lines, with the property Line, before some send ports.
type rig struct {
	*testing.T
	dir     string
	plan    *engine.Plan
	waiting []string    // the bodies that the location has yet to give
	dead    atomic.Bool // lets no more commits through, as if the process had died
}

func newRig(t *testing.T, ports ...*engine.SendPort) *rig {
	r := &rig{T: t, dir: t.TempDir()}
	r.plan = &engine.Plan{
		Version: "1", Retention: time.Hour, Queues: &queue.Set{}, Redact: func(text string) string { return text }, Send: ports,
		Receive: []*engine.ReceivePort{{
			Name: "in", Locations: []*adapter.Location{{Name: "test", Source: r}}, Steps: []step.Named{{Name: "decode", Step: lines{}}},
		}},
	}
	return r
}

func (r *rig) Address() string { return "test" }
func (r *rig) Close() error    { return nil }

func (r *rig) Poll(ctx context.Context, in adapter.Intake) (adapter.Round, error) {
	for ; len(r.waiting) > 0; r.waiting = r.waiting[1:] {
		if err := in.Take(ctx, &adapter.Arrival{Name: "file", Data: []byte(r.waiting[0])}); err != nil {
			return adapter.Round{}, err
		}
	}
	return adapter.Round{Wait: time.Hour}, nil
}

type lines struct{ step.Each }

func (lines) Split(whole *message.Message) (step.Records, error) {
	return &lineReader{scanner: bufio.NewScanner(whole.Body.Open())}, nil
}

type lineReader struct {
	scanner *bufio.Scanner
	at      message.Record
}

func (l *lineReader) Next(m *message.Message) error {
	if !l.scanner.Scan() {
		return io.EOF
	}
	l.at = message.Record{Offset: l.at.Offset + l.at.Length, Length: int64(len(l.scanner.Text()) + 1), Line: l.at.Line + 1}
	m.Record, m.Body = l.at, message.BytesBody([]byte(l.scanner.Text()))
	m.Set("Line", message.TextValue(l.scanner.Text()))
	return nil
}

func lineOf(m *message.Message) string {
	value, _ := m.Get("Line")
	return value.Text
}

// run drains the engine, and returns the causes of what is suspended.
func (r *rig) run(bodies ...string) (suspended []string) {
	r.waiting = append(r.waiting, bodies...)
	r.dead.Store(false)
	box, err := store.Open(r.Context(), r.dir)
	testserver.Must(r, err)
	defer box.Close()
	testserver.Must(r, box.Acquire(r.Context()))
	e, err := engine.New(r.Context(), r.plan, box, engine.Options{Once: true, Log: slog.New(slog.DiscardHandler)})
	testserver.Must(r, err)
	box.BeforeCommit(func() error {
		if r.dead.Load() {
			return store.ErrFenced
		}
		return nil
	})
	if err := e.Run(); !r.dead.Load() {
		testserver.Must(r, err)
	}
	for tracked, err := range box.Search(r.Context(), store.AmongSuspended, nil) {
		testserver.Must(r, err)
		for _, s := range tracked.Suspended {
			suspended = append(suspended, s.Error)
		}
	}
	return suspended
}

// sink is a destination that fails as it is told, and remembers what it was asked.
type sink struct {
	fail       func(line string, tries int) error
	tried, got []string
}

func (s *sink) Address() string { return "sink" }
func (s *sink) Close() error    { return nil }

func (s *sink) Deliver(_ context.Context, attempt *adapter.Attempt) error {
	for i, m := range attempt.Messages {
		line := lineOf(m)
		var err error
		if s.tried = append(s.tried, line); s.fail != nil {
			err = s.fail(line, len(slices.DeleteFunc(slices.Clone(s.tried), func(other string) bool { return other != line })))
		}
		if err == nil {
			s.got = append(s.got, line)
		} else if !attempt.Fail(i, err) {
			break
		}
	}
	return nil
}

func port(name, filter string, to adapter.Destination) *engine.SendPort {
	parsed, err := expr.ParseFilter(filter)
	if err != nil {
		panic(err)
	}
	return &engine.SendPort{Name: name, Filter: parsed, To: to, Retries: 2}
}

func want(t *testing.T, got []string, wanted string) {
	t.Helper()
	if text := strings.Join(got, " "); text != wanted {
		t.Fatalf("got  %.500s\nwant %s", text, wanted)
	}
}

var classes = map[string]fault.Class{"passing": fault.Passing, "permanent": fault.Permanent, "unknown": fault.Unknown, "away": fault.Unreachable}

func failByName(line string, _ int) error {
	if class, fails := classes[line]; fails {
		return class.Wrap(errors.New("no"))
	}
	return nil
}

func TestTheClassOfAFaultDecidesBetweenRetryBackupAndSuspension(t *testing.T) {
	primary, backup := &sink{fail: failByName}, &sink{}
	p := port("out", "true", primary)
	p.Backup = backup
	suspended := newRig(t, p).run("passing\npermanent\nunknown\naway\nfine")
	slices.Sort(primary.tried)
	want(t, primary.tried, "away away away fine passing passing passing permanent unknown unknown unknown")
	want(t, backup.got, "passing away")
	want(t, suspended, "file, line 2: no file, line 3: no")
}

func TestAPortWithoutABackupSpendsNoRetriesWhileItsDestinationIsAway(t *testing.T) {
	out := &sink{fail: failByName}
	r := newRig(t, port("out", "true", out))
	r.waiting = []string{"away"}
	for range 5 {
		want(t, r.run(), "")
	}
	out.fail = nil
	r.run()
	want(t, out.got, "away")
}

func TestOnlyAnOrderedPortHoldsMessagesBehindAFailure(t *testing.T) {
	flaky := func(line string, tries int) error {
		if line == "b" && tries < 3 {
			return errors.New("later")
		}
		return failByName(line, tries)
	}
	loose, strict, stopping := &sink{fail: flaky}, &sink{fail: flaky}, &sink{fail: flaky}
	ports := []*engine.SendPort{port("loose", "true", loose), port("strict", "true", strict), port("stopping", "true", stopping)}
	ports[1].Ordered, ports[2].Ordered, ports[2].StopOnFailure = true, true, true
	newRig(t, ports...).run("a\nb\nc\npermanent\nd")
	want(t, loose.got, "a c d b")
	want(t, strict.got, "a b c d")
	want(t, stopping.got, "a b c")
}

func TestAnUnroutedMessageSaysWhyEachFilterFailedAndAnArchiveDoesNotHideIt(t *testing.T) {
	archive := port("archive", "true", &sink{})
	archive.Archive = true
	r := newRig(t, port("first", `Line == "a"`, &sink{}), port("second", `Line != "" && Missing > 1`, &sink{}), archive)
	want(t, r.run("a\nb"), `file, line 2: route: no filter matches: first wants Line == "a", but Line is the text "b"; second wants Missing > 1, but Missing has no value`)
	want(t, archive.To.(*sink).got, "a")
}

func TestIndexedFiltersRouteAsPlainOnesDo(t *testing.T) {
	var ports []*engine.SendPort
	var file strings.Builder
	for n := range 200 {
		fmt.Fprintln(&file, n)
		ports = append(ports, port(fmt.Sprint(n), fmt.Sprintf(`BTS.ReceivePortName == "in" && (Line == "%d" || Line in ["%d", "%d"])`, n, n, n+1), &sink{}))
	}
	want(t, newRig(t, ports...).run(file.String()), "")
	for n, p := range ports[:199] {
		want(t, p.To.(*sink).got, fmt.Sprint(n, n+1))
	}
}

func TestAPanicFailsOnlyItsMessage(t *testing.T) {
	out := &sink{}
	p := port("out", "true", out)
	p.Steps = []step.Named{{Name: "map", Step: step.Each(func(m *message.Message) error {
		if lineOf(m) == "b" {
			panic("a bug")
		}
		return nil
	})}}
	suspended := newRig(t, p).run("a\nb\nc")
	want(t, out.got, "a c")
	want(t, []string{suspended[0][:60]}, "file, line 2: map: internal error, please report it: a bug\ng")
}

func TestAMessageThatKillsTheProcessIsCorneredAndSuspended(t *testing.T) {
	for _, side := range []string{"receive", "send"} {
		t.Run(side, func(t *testing.T) {
			out := &sink{}
			r := newRig(t, port("out", "true", out))
			deadly := step.Named{Name: "map", Step: step.Each(func(m *message.Message) error {
				if lineOf(m) == "1234" {
					r.dead.Store(true)
				}
				return nil
			})}
			if side == "send" {
				r.plan.Send[0].Steps = []step.Named{deadly}
			} else {
				r.plan.Receive[0].Steps = append(r.plan.Receive[0].Steps, deadly)
			}
			var file strings.Builder
			for n := range 3000 {
				fmt.Fprintln(&file, n+1)
			}
			suspended := r.run(file.String())
			for deaths := 0; r.dead.Load(); suspended = r.run() {
				if deaths++; deaths > 20 {
					t.Fatal("it dies for ever")
				}
			}
			want(t, suspended, "file, line 1234: "+side+": the server died each time it came to this message, perhaps for lack of memory")
			slices.Sort(out.got)
			if delivered := slices.DeleteFunc(slices.Compact(out.got), func(line string) bool { return line == "1234" }); len(delivered) != 2999 {
				t.Fatalf("%d of the others were delivered", len(delivered))
			}
		})
	}
}
