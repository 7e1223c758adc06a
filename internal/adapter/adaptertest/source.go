package adaptertest

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"trestle/internal/adapter"
)

// Inbox is an adapter.Intake that keeps everything in memory, where it outlives a Location's restarts.
type Inbox struct {
	Stop *Stop

	mu       sync.Mutex
	arrivals []*adapter.Arrival // released, each with its Data
	held     map[string]*adapter.Arrival
	receipts map[string]adapter.Receipt
	keys     map[string]bool
}

// NewInbox returns an empty inbox that never stops.
func NewInbox() *Inbox {
	return &Inbox{Stop: new(Stop), held: map[string]*adapter.Arrival{}, receipts: map[string]adapter.Receipt{}, keys: map[string]bool{}}
}

// Take implements adapter.Intake.
func (in *Inbox) Take(_ context.Context, arrivals ...*adapter.Arrival) (first error) {
	in.mu.Lock()
	defer in.mu.Unlock()
	for _, arrival := range arrivals {
		stored, err := *arrival, first
		if err == nil && arrival.Stream != nil {
			stored.Data, err = io.ReadAll(arrival.Stream)
		}
		if arrival.Outcome.Duplicate = in.keys[arrival.Key]; err == nil && !arrival.Outcome.Duplicate {
			err = in.Stop.around(func() { in.keep(&stored) })
		}
		arrival.Outcome.Err, first = err, err
	}
	return first
}

func (in *Inbox) keep(arrival *adapter.Arrival) {
	for i, receipt := range arrival.Receipts {
		receipt.Held = arrival.Held && i == 0
		in.receipts[receipt.Key] = receipt
	}
	if in.keys[arrival.Key] = arrival.Key != ""; arrival.Held {
		in.held[arrival.Receipts[0].Key] = arrival
	} else {
		in.arrivals = append(in.arrivals, arrival)
	}
}

// Receipts implements adapter.Intake.
func (in *Inbox) Receipts(context.Context) (all []adapter.Receipt, _ error) {
	in.mu.Lock()
	defer in.mu.Unlock()
	for _, receipt := range in.receipts {
		all = append(all, receipt)
	}
	return all, nil
}

// Update implements adapter.Intake.
func (in *Inbox) Update(_ context.Context, change adapter.Change) error {
	in.mu.Lock()
	defer in.mu.Unlock()
	return in.Stop.around(func() {
		for _, receipt := range change.Put {
			in.receipts[receipt.Key] = receipt
		}
		for _, key := range change.Release {
			if arrival := in.held[key]; arrival != nil {
				in.arrivals = append(in.arrivals, arrival)
			}
		}
		for _, key := range slices.Concat(change.End, change.Release, change.Void) {
			delete(in.receipts, key)
			delete(in.held, key)
		}
	})
}

// Arrivals returns what has been released for processing.
func (in *Inbox) Arrivals() []*adapter.Arrival {
	in.mu.Lock()
	defer in.mu.Unlock()
	return slices.Clone(in.arrivals)
}

// Bodies returns the bodies of the Arrivals.
func (in *Inbox) Bodies() (bodies []string) {
	for _, arrival := range in.Arrivals() {
		bodies = append(bodies, string(arrival.Data))
	}
	return bodies
}

// Location polls a source as the engine would.
type Location struct {
	*Inbox
	Source adapter.Poller

	t     testing.TB
	setup Setup
	env   *adapter.Env
}

// NewLocation builds the source.
func NewLocation(t testing.TB, setup Setup) *Location {
	t.Helper()
	l := &Location{Inbox: NewInbox(), t: t, setup: setup}
	l.Restart()
	t.Cleanup(func() { _ = l.Source.Close() })
	return l
}

// Restart drops all that the source knows, but for its receipts.
func (l *Location) Restart() {
	l.t.Helper()
	if l.env != nil {
		must(l.t, errors.Join(l.Source.Close(), l.env.Connections.Close()))
	}
	l.env = l.setup.Env(l.t)
	source, err := l.setup.Settings(l.t).(adapter.SourceSettings).Build(l.env)
	must(l.t, err)
	l.Source = source.(adapter.Poller)
}

// Poll polls once.
func (l *Location) Poll() (round adapter.Round, err error) {
	died, err := survive(func() (err error) {
		round, err = l.Source.Poll(l.t.Context(), l.Inbox)
		return err
	})
	if died {
		l.Restart()
	}
	return round, err
}

// Drain polls as `run --once` does, and returns the last round. It goes on after a Stop.
func (l *Location) Drain() adapter.Round {
	l.t.Helper()
	for range 1000 {
		round, err := l.Poll()
		if errors.Is(err, errStopped) {
			continue
		}
		if must(l.t, err); !round.More {
			return round
		}
		time.Sleep(round.Wait)
	}
	l.t.Fatal("the source never ran dry")
	return adapter.Round{}
}

// SourceRig is a source with a fresh and empty other side.
type SourceRig struct {
	Setup
	// Add offers one item with some text, which has only letters and digits, under a name such as a.txt.
	Add func(name, text string)
	// Texts finds those texts in a body. Without it, a body is one text.
	Texts func(body string) []string
	// Waiting counts what the other side still holds. It is nil for a source that takes nothing away.
	Waiting func() int
}

func (r SourceRig) expect(t *testing.T, l *Location, want ...string) {
	t.Helper()
	got := l.Bodies()
	if r.Texts != nil {
		got = nil
		for _, body := range l.Bodies() {
			got = append(got, r.Texts(body)...)
		}
	}
	Equal(t, "taken", slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want))...)
	if len(l.held) > 0 {
		t.Errorf("%d arrivals are still held", len(l.held))
	}
	if r.Waiting != nil && r.Waiting() != 0 {
		t.Errorf("%d items are left at the source", r.Waiting())
	}
}

func (r SourceRig) addMany(first, count int) (texts []string) {
	for i := first; i < first+count; i++ {
		texts = append(texts, fmt.Sprint("item", i))
		r.Add(fmt.Sprint(i, ".txt"), texts[i-first])
	}
	return texts
}

// Source checks that a source takes everything exactly once.
func Source(t *testing.T, prepare func(*testing.T) SourceRig) {
	t.Run("takes each item once, across a restart", func(t *testing.T) {
		rig := prepare(t)
		l := NewLocation(t, rig.Setup)
		l.Drain()
		rig.expect(t, l)
		large := strings.Repeat("large", adapter.SmallArrival/2)
		texts := append(rig.addMany(0, 12), large)
		rig.Add("large.txt", large)
		l.Drain()
		l.Drain()
		rig.expect(t, l, texts...)
		l.Restart()
		texts = append(texts, rig.addMany(12, 2)...)
		l.Drain()
		rig.expect(t, l, texts...)
	})
	t.Run("takes an item again when it is sent again", func(t *testing.T) {
		rig := prepare(t)
		if rig.Waiting == nil {
			t.Skip("the source takes nothing away")
		}
		l := NewLocation(t, rig.Setup)
		for range 2 {
			rig.Add("daily.txt", "same")
			l.Drain()
		}
		rig.expect(t, l, "same", "same")
	})
	everyStop(t, func(t *testing.T, stop *Stop) {
		rig := prepare(t)
		l := NewLocation(t, rig.Setup)
		l.Stop = stop
		texts := rig.addMany(0, 2)
		l.Drain()
		texts = append(texts, rig.addMany(2, 1)...)
		l.Drain()
		rig.expect(t, l, texts...)
	})
}
