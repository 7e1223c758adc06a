package engine

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"trestle/internal/adapter"
	"trestle/internal/message"
)

// location is one source of a receive port, and the adapter.Intake that it is given.
type location struct {
	*adapter.Location
	receiver   *receiver
	key        string
	properties message.Properties
	// behind is the last original that it stored, which its next small arrival must not overtake.
	behind atomic.Pointer[progress]
}

// newLocation returns the location's worker, or nil for one that only listens.
func (r *receiver) newLocation(settings *adapter.Location) (*worker, error) {
	l := &location{Location: settings, receiver: r, key: r.key + "/" + cmp.Or(settings.Key, settings.Name)}
	l.properties = settings.Properties.
		With(message.ReceivePortName, r.port.Name).
		With(message.ReceiveLocationName, settings.Name).
		With(message.InboundTransportType, settings.Kind).
		With(message.InboundTransportLocation, settings.Source.Address())
	l.behind.Store(r.progressOf(0))

	switch source := settings.Source.(type) {
	case adapter.Poller:
		w := r.engine.newWorker(r.key, l.Name, func(ctx context.Context) (pause, error) { return l.poll(ctx, source) })
		if waker, ok := source.(adapter.Waker); ok && !r.engine.Once {
			w.changed = waker.Changed()
		}
		if inner, ok := source.(adapter.Inner); ok {
			inner.OnChange(w.poke)
		}
		w.close = source.Close
		return w, nil
	case adapter.Table:
		t := &table{location: l, source: source, rows: map[string]*row{}, beginning: make(chan struct{}, 32)}
		w := r.engine.newWorker(r.key, l.Name, t.refresh)
		w.close = source.Close
		return w, nil
	case adapter.Listener:
		if r.engine.Once {
			return nil, nil
		}
		handler, err := source.Handler(l)
		if err == nil {
			r.engine.mux.Handle(source.Pattern(), handler)
		}
		return nil, err
	}
	panic(fmt.Sprintf("engine: %T is no kind of source", settings.Source))
}

// closed returns the pause of a part that is outside its window.
func closed(window adapter.Window) (pause, bool) {
	if window == nil {
		return pause{}, false
	}
	open, change := window.At(time.Now())
	if open {
		return pause{}, false
	}
	next := until(change)
	next.note = "outside its window until " + change.Format(time.RFC3339)
	return next, true
}

func (l *location) poll(ctx context.Context, source adapter.Poller) (pause, error) {
	if next, is := closed(l.Window); is {
		return next, nil
	}
	// Nothing that a poll has under way is acknowledged, so it need not outlast a stop by much.
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(l.receiver.engine.stopping, func() { time.AfterFunc(2*time.Second, cancel) })()

	round, err := source.Poll(ctx, l)
	next := pause{wait: round.Wait, more: round.More}
	next.note, next.bad = describeLeft(round.Left)
	return next, err
}

func describeLeft(left []adapter.Left) (note string, bad bool) {
	const listed = 5
	if faults := slices.DeleteFunc(slices.Clone(left), func(l adapter.Left) bool { return !l.Fault }); len(faults) > 0 {
		left, bad = faults, true
	}
	var lines []string
	for _, l := range left[:min(len(left), listed)] {
		lines = append(lines, fmt.Sprintf("left %s: %s", l.Name, l.Reason))
	}
	if len(left) > listed {
		lines = append(lines, fmt.Sprintf("and %d more", len(left)-listed))
	}
	return strings.Join(lines, "; "), bad
}
