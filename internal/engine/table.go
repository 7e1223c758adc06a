package engine

import (
	"context"
	"errors"
	"slices"
	"time"

	"trestle/internal/adapter"
	"trestle/internal/step"
)

// table keeps a worker running for each row of a source that lists locations.
type table struct {
	location  *location
	source    adapter.Table
	rows      map[string]*row
	beginning chan struct{} // bounds the turns that have just begun
}

type row struct {
	version string
	worker  *worker
	stop    context.CancelFunc
}

func (t *table) refresh(ctx context.Context) (pause, error) {
	listed, wait, err := t.source.Rows(ctx)
	if err != nil {
		return pause{}, err
	}
	wanted := make(map[string]string, len(listed))
	for _, entry := range listed {
		wanted[entry.Name] = entry.Version
	}
	for name, running := range t.rows {
		if version, ok := wanted[name]; !ok || version != running.version {
			running.stop()
		}
		// A row's worker finishes its poll before another takes its place, and its receipts.
		select {
		case <-running.worker.done:
			running.worker.assess(idle, nil)
			delete(t.rows, name)
		default:
		}
	}
	next := pause{wait: wait}
	for _, entry := range listed {
		if running := t.rows[entry.Name]; running == nil {
			t.start(entry)
		} else if running.version != entry.Version {
			next.wait = min(wait, patience)
		}
	}
	return next, nil
}

func (t *table) start(entry adapter.Row) {
	r := t.location.receiver
	w, err := t.build(entry)
	if err != nil {
		// It reports like any other location, and harms none.
		w = r.engine.newWorker(r.key, entry.Name, func(context.Context) (pause, error) { return pause{}, err })
	}
	w.turn = t.aside(w.turn)
	stopping, stop := context.WithCancel(r.engine.stopping)
	t.rows[entry.Name] = &row{version: entry.Version, worker: w, stop: stop}
	w.start(stopping)
}

// aside runs a row's turns on a goroutine of their own, so that thousands of sleeping workers keep small stacks.
// Few begin at once, but one that takes long holds up no other.
func (t *table) aside(turn func(context.Context) (pause, error)) func(context.Context) (pause, error) {
	return func(ctx context.Context) (next pause, err error) {
		t.beginning <- struct{}{}
		done, slow := make(chan struct{}), time.NewTimer(20*time.Millisecond)
		go func() {
			defer close(done)
			err = step.Safely(func() (err error) {
				next, err = turn(ctx)
				return err
			})
		}()
		select {
		case <-done:
		case <-slow.C:
		}
		<-t.beginning
		<-done
		return next, err
	}
}

func (t *table) build(entry adapter.Row) (*worker, error) {
	settings, err := entry.Build()
	if err != nil {
		return nil, err
	}
	if _, polls := settings.Source.(adapter.Poller); !polls {
		return nil, errors.New("a row can only describe a location that is polled")
	}
	settings.Name = entry.Name
	settings.Properties = slices.Concat(t.location.Properties, settings.Properties)
	if settings.Window == nil {
		settings.Window = t.location.Window
	}
	return t.location.receiver.newLocation(settings)
}
