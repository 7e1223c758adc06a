package engine

import (
	"context"
	"errors"
	"slices"

	"trestle/internal/adapter"
)

// table keeps a worker running for each row of a source that lists locations.
type table struct {
	location *location
	source   adapter.Table
	rows     map[string]*row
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
	stopping, stop := context.WithCancel(r.engine.stopping)
	t.rows[entry.Name] = &row{version: entry.Version, worker: w, stop: stop}
	w.start(stopping)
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
