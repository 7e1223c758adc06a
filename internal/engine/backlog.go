package engine

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"trestle/internal/fault"
	"trestle/internal/message"
	"trestle/internal/store"
)

// backlog reads the work of one subscriber.
type backlog struct {
	*subscriber
	engine  *Engine
	ordered bool
	opens   bool           // its steps may read whole bodies into memory
	resumed atomic.Bool    // a person may have resumed messages
	rows    int            // how many to ask for, going by what the last attempt used
	current *message.Batch // kept while its members take several attempts
}

// portion is the members of one row of work that an attempt covers.
type portion struct {
	work     store.Work
	batch    *message.Batch     // that they were copied from; nil for an extract
	messages []*message.Message // the subscriber's own copies
}

func (b *backlog) attach(w *worker) {
	b.worker, w.onNudge = w, func() { b.resumed.Store(true) }
	b.resumed.Store(true)
}

// requeue turns resumed messages into work that goes before the rest.
func (b *backlog) requeue(ctx context.Context) error {
	for b.resumed.Swap(false) {
		resumed, err := b.engine.store.Resumed(ctx, b.key, resumeLimit)
		out := b.engine.newOutbox()
		for group := range byBatch(resumed) {
			work := store.Work{Port: b.key, Due: store.DueFirst, Batch: group[0].Batch}
			for _, s := range group {
				work.Members.Add(s.Member)
			}
			out.EndSuspensions(group, store.EventResumed, "")
			out.AddWork(work)
		}
		if err == nil {
			err = out.commit(ctx)
		}
		if err != nil || len(resumed) == resumeLimit {
			b.resumed.Store(true)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// next returns up to limit messages that are due and share a route; or, with none, how long to wait.
func (b *backlog) next(ctx context.Context, limit int) ([]*portion, pause, error) {
	const fewestRows, mostRows, heaviest = 8, 512, 2 * message.BatchWeight
	rows, err := b.engine.store.Work(ctx, b.key, max(b.rows, fewestRows))
	if err != nil {
		return nil, idle, err
	}
	rows, wait := b.due(rows)
	var portions []*portion
	for weight := 0; len(rows) > 0 && limit > 0 && weight < heaviest; rows = rows[1:] {
		work := rows[0]
		// Half a batch is left for next time, rather than split, unless it is all there is.
		if len(portions) > 0 && (work.Members.Count() > limit || (work.Route == store.Backup) != (portions[0].work.Route == store.Backup)) {
			break
		}
		p, err := b.portionOf(ctx, work, limit)
		if fault.Of(err).Waits() {
			return nil, idle, err
		} else if err != nil {
			return nil, again, b.engine.suspendWork(ctx, work, err.Error())
		}
		if p.batch != nil {
			weight += p.batch.Weight() // a few messages keep all the memory of their batch
		} else {
			weight += (&message.Batch{Messages: p.messages}).Weight()
		}
		for _, m := range p.messages {
			if stored := m.Body.Stored(); stored != nil && b.opens {
				weight += int(min(stored.Size(), heaviest))
			}
		}
		portions, limit = append(portions, p), limit-len(p.messages)
	}
	b.rows = min(2*len(portions), mostRows)
	if len(portions) == 0 {
		b.lagging.Store(false)
	}
	return portions, wait, nil
}

// due leaves out the retries whose time has not come, and in an ordered backlog all that is behind them.
func (b *backlog) due(rows []store.Work) ([]store.Work, pause) {
	now := time.Now().UnixMicro()
	early := func(w store.Work) bool { return w.Due > now }
	first := slices.IndexFunc(rows, early)
	if first < 0 {
		return rows, idle
	}
	wait := until(time.UnixMicro(rows[first].Due))
	if b.ordered {
		return rows[:first], wait
	}
	return slices.DeleteFunc(rows, early), wait
}

func (b *backlog) portionOf(ctx context.Context, work store.Work, limit int) (*portion, error) {
	if messages, ok := b.engine.store.Extracted(work); ok {
		for _, m := range messages {
			m.Notes = nil // those belong to the publisher
		}
		return &portion{work: work, messages: messages[:min(limit, len(messages))]}, nil
	}
	batch, err := b.load(ctx, work.Batch)
	if err != nil {
		return nil, err
	}
	p := newPortion(work, batch, work.Members, limit)
	if b.current = nil; len(p.messages) < work.Members.Count() {
		b.current = batch
	}
	return p, nil
}

func (b *backlog) load(ctx context.Context, id int64) (*message.Batch, error) {
	if b.current != nil && b.current.ID == id {
		return b.current, nil
	}
	if batch := b.engine.handover.take(id, b.subscriber); batch != nil {
		return batch, nil
	}
	return b.engine.loaded.batch(ctx, id)
}

func newPortion(work store.Work, batch *message.Batch, members message.Members, limit int) *portion {
	copies := make([]message.Message, 0, min(limit, members.Count()))
	p := &portion{work: work, batch: batch, messages: make([]*message.Message, 0, cap(copies))}
	for member := range members.All() {
		if len(copies) == cap(copies) {
			break
		}
		copies = append(copies, batch.Messages[member].Clone())
		m := &copies[len(copies)-1]
		m.Notes, m.Err = nil, nil // those belong to the publisher
		p.messages = append(p.messages, m)
	}
	return p
}

// suspendWork suspends all the members of a row of work without reading them.
func (e *Engine) suspendWork(ctx context.Context, work store.Work, cause string) error {
	out := e.newOutbox()
	out.suspendWork(work, cause)
	return out.commit(ctx)
}

func (o *outbox) suspendWork(work store.Work, cause string) {
	o.ConsumeWork(work)
	for member := range work.Members.All() {
		o.suspend(work.Port, message.ID{Batch: work.Batch, Member: member}, stageSend, cause)
	}
	o.logSuspended(work.Port, work.Members.Count(), func() string { return cause })
}
