package queues

import (
	"context"
	"errors"
	"fmt"

	"trestle/internal/adapter"
	"trestle/internal/fault"
	"trestle/internal/message"
	"trestle/internal/queue"
	"trestle/internal/store"
)

type builtInDestination struct {
	*Destination
	queue *queue.Queue
}

var _ adapter.Enlister = (*builtInDestination)(nil)

func (d *builtInDestination) Address() string { return "queue " + d.Queue }
func (d *builtInDestination) Close() error    { return nil }

// Deliver sends in a commit of its own. The engine calls Enlist instead.
func (d *builtInDestination) Deliver(ctx context.Context, attempt *adapter.Attempt) error {
	unit := d.queue.Store().NewUnit()
	defer d.Enlist(unit, attempt)()
	return d.queue.Store().Commit(ctx, unit)
}

func (d *builtInDestination) Enlist(unit *store.Unit, attempt *adapter.Attempt) (committed func()) {
	entries := make([]store.Entry, 0, len(attempt.Messages))
	for i, m := range attempt.Messages {
		entry, err := d.admit(m)
		if err == nil {
			entries = append(entries, entry)
		} else if !attempt.Fail(i, err) {
			break
		}
	}
	unit.Enqueue(d.queue.Rules, entries)
	return d.queue.Announce
}

func (d *builtInDestination) admit(m *message.Message) (store.Entry, error) {
	if stored := m.Body.Stored(); d.Body == nil && stored != nil && stored.Size() > int64(d.queue.MaxSize) {
		return store.Entry{}, fault.Permanent.Wrap(d.queue.TooLarge(stored.Size()))
	}
	entry, err := d.render(m)
	if err == nil {
		err = d.queue.Admit(&entry)
	}
	return entry, err
}

type builtInSource struct {
	*Source
	queue *queue.Queue
}

var _ adapter.Inner = (*builtInSource)(nil)

func (s *builtInSource) Close() error         { return nil }
func (s *builtInSource) OnChange(poke func()) { s.queue.OnChange(poke) }

func (s *builtInSource) Address() string {
	if s.Dead {
		return "dead letters of " + s.Queue
	}
	return "queue " + s.Queue
}

// Poll removes each entry in the commit that stores it as a message.
func (s *builtInSource) Poll(ctx context.Context, in adapter.Intake) (adapter.Round, error) {
	const inMemory = 64 << 20
	rules := s.queue.Rules
	entries, err := s.queue.Store().Ready(ctx, rules, s.Dead, max(1, min(message.BatchCount, inMemory/(int(s.queue.MaxSize)+1))))
	round := adapter.Round{Wait: queue.Recheck}
	var arrivals []*adapter.Arrival
	for i := range entries {
		entry := &entries[i]
		if entry.Damaged() && !s.Dead {
			round.Left = append(round.Left, adapter.Left{Name: fmt.Sprint("entry ", entry.Sequence), Reason: entry.Description, Fault: true})
			continue
		}
		entry.Deliveries++
		arrival := arrivalOf(s.Queue, entry)
		arrival.Enlist = func(unit *store.Unit) { unit.TakeEntry(rules, entry) }
		arrivals = append(arrivals, arrival)
	}
	if len(arrivals) == 0 {
		return round, err
	}
	if err = in.Take(ctx, arrivals...); errors.Is(err, store.ErrConflict) {
		err = nil // another receiver was quicker
	}
	return adapter.Round{More: true}, err
}
