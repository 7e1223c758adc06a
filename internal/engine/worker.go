package engine

import (
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"trestle/internal/fault"
	"trestle/internal/step"
	"trestle/internal/store"
)

// pause is what a worker wants after a turn.
type pause struct {
	wait time.Duration // unless it is poked sooner
	more bool          // work is known to be coming, so a run of Once goes on
	note string        // for the operator
	bad  bool          // the note needs a person
}

var (
	idle  = pause{wait: math.MaxInt64}
	again = pause{more: true}
)

func until(at time.Time) pause {
	if at.IsZero() {
		return idle
	}
	return pause{wait: time.Until(at)}
}

// worker is a goroutine that takes turns at one job. Backing off after a fault and reporting health are the same for all.
type worker struct {
	engine     *Engine
	port, part string
	turn       func(ctx context.Context) (pause, error)
	onNudge    func()          // optional: another process may have left work
	changed    <-chan struct{} // optional: a hint from outside
	close      func() error    // optional

	poked    chan struct{}
	done     chan struct{}
	failures int  // turns in a row
	failing  bool // it counts among the engine's
	reported store.Health
}

func (e *Engine) newWorker(port, part string, turn func(context.Context) (pause, error)) *worker {
	return &worker{engine: e, port: port, part: part, turn: turn, poked: make(chan struct{}, 1), done: make(chan struct{})}
}

// addWorker makes a worker that lasts as long as the run.
func (e *Engine) addWorker(port, part string, turn func(context.Context) (pause, error)) *worker {
	w := e.newWorker(port, part, turn)
	e.workers = append(e.workers, w)
	return w
}

// poke asks for a turn. The engine counts as busy from now until that turn is over.
func (w *worker) poke() {
	w.engine.busy.Add(1)
	select {
	case w.poked <- struct{}{}:
	default:
		w.engine.rest()
	}
}

func (w *worker) start(stopping context.Context) {
	w.engine.busy.Add(1)
	w.engine.running.Go(func() {
		defer close(w.done)
		w.run(stopping)
		if w.close != nil {
			if err := w.close(); err != nil {
				w.engine.Log.Debug("closing", "port", w.port, "error", w.engine.plan.Redact(err.Error()))
			}
		}
	})
}

// run holds one count of the engine's busy whenever it is not asleep.
func (w *worker) run(stopping context.Context) {
	timer := time.NewTimer(0)
	defer timer.Stop()
	for stopping.Err() == nil {
		var next pause
		err := step.Safely(func() (err error) {
			next, err = w.turn(w.engine.working)
			return err
		})
		if isFatal(err) {
			w.engine.stop(err)
		}
		if stopping.Err() != nil {
			break
		}
		if next = w.assess(next, err); next == again {
			continue
		}
		timer.Reset(next.wait)
		if !w.sleep(stopping, timer.C, next.more) {
			return
		}
	}
	w.engine.rest()
}

func isFatal(err error) bool { return errors.Is(err, store.ErrFenced) }

// sleep reports whether the worker is to take another turn.
func (w *worker) sleep(stopping context.Context, timer <-chan time.Time, more bool) bool {
	if more {
		defer w.engine.rest()
	} else {
		w.engine.rest()
	}
	changed := w.changed
	if w.failures > 0 || w.engine.Once {
		changed = nil
	}
	if w.engine.Once && !more {
		timer = nil
	}
	for {
		select {
		case <-stopping.Done():
			return false
		case <-w.poked:
			if w.failures == 0 {
				return true
			}
			w.engine.rest() // new work is no reason to ask a failing server sooner
			continue
		case <-timer:
		case <-changed:
		}
		w.engine.busy.Add(1)
		return true
	}
}

// assess reports how a turn went, and replaces the pause after a failed one.
func (w *worker) assess(next pause, err error) pause {
	if err == nil {
		w.failures = 0
	} else if w.failures++; w.failures == 1 && errors.Is(err, store.ErrConflict) {
		return again
	} else {
		next = pause{wait: fault.Of(err).BackOff(w.failures), note: err.Error(), bad: true}
	}
	if next.bad != w.failing {
		w.failing = next.bad
		w.engine.failing.Add(map[bool]int64{true: 1, false: -1}[next.bad])
	}
	w.report(next.note, next.bad)
	return next
}

// report logs and stores the worker's health when it changes.
func (w *worker) report(note string, bad bool) {
	if note == "" && w.reported.Detail == "" {
		return
	}
	e := w.engine
	health := store.Health{Port: w.port, Part: w.part, Failing: bad, Detail: e.plan.Redact(note)}
	if health == w.reported {
		return
	}
	if bad {
		e.Log.Warn(fmt.Sprintf("%s: %s", w.title(), health.Detail))
	} else if w.reported.Failing {
		e.Log.Info(w.title() + ": working again")
	}
	unit := e.store.NewUnit()
	unit.SetHealth(health)
	if e.store.Commit(e.working, unit) == nil {
		w.reported = health
	}
}

func (w *worker) title() string {
	kind, name := store.SplitPort(w.port)
	if w.part == "" {
		return kind + " " + name
	}
	return fmt.Sprintf("%s %s, %s", kind, name, w.part)
}
