package engine

import (
	"context"
	"errors"
	"math"

	"trestle/internal/adapter"
	"trestle/internal/message"
	"trestle/internal/store"
)

// parcel is some small arrivals whose location waits for their commit.
type parcel struct {
	arrivals []taken
	done     chan struct{}
}

// submit has the port's intake store and process small arrivals, in one commit with whatever else is waiting.
func (r *receiver) submit(ctx context.Context, arrivals []taken) error {
	p := &parcel{arrivals, make(chan struct{})}
	select {
	case r.parcels <- p:
	case <-ctx.Done():
		return ctx.Err()
	case <-r.intake.done:
		return errStopping
	}
	r.intake.poke()
	select {
	case <-p.done:
		return nil
	case <-r.intake.done:
		select {
		case <-p.done:
			return nil
		default:
			return errStopping
		}
	}
}

// admit is the intake's turn. It never fails: each caller is told what became of its arrivals.
func (r *receiver) admit(ctx context.Context) (pause, error) {
	var parcels []*parcel
	var arrivals []taken
	for len(r.parcels) > 0 && len(arrivals) < message.BatchCount {
		p := <-r.parcels
		parcels, arrivals = append(parcels, p), append(arrivals, p.arrivals...)
	}
	if len(parcels) == 0 {
		return idle, nil
	}
	for _, t := range arrivals {
		t.Outcome.Err = errStopping // stands if this turn panics
	}
	defer func() {
		for _, p := range parcels {
			close(p.done)
		}
	}()
	for len(arrivals) > 0 {
		admitted, err := r.admitSome(ctx, arrivals)
		if err != nil {
			// What the steps need is away, or they may be what kills the process. The bytes are safe as originals.
			for _, t := range arrivals {
				t.Outcome = adapter.Outcome{}
			}
			for _, watched := range r.storeOriginals(ctx, arrivals) {
				if watched != nil {
					watched.awaited.Store(false)
				}
			}
			admitted = len(arrivals)
		}
		arrivals = arrivals[admitted:]
		_ = r.intakeGuard.survived(ctx, admitted) // at worst the next run is more careful than it need be
	}
	if len(r.parcels) > 0 {
		return again, nil
	}
	return idle, nil
}

// admitSome commits one batch made of the first arrivals, and returns how many it took.
func (r *receiver) admitSome(ctx context.Context, arrivals []taken) (int, error) {
	e := r.engine
	if err := r.intakeGuard.begin(ctx); err != nil {
		return 0, err
	}
	if r.intakeGuard.careful() || r.isStalled() {
		return 0, errors.New("they are left to the processor")
	}
	batch := message.NewBatch(e.store.NewID(), r.key)
	last, ends, err := r.readArrivals(ctx, batch, arrivals)
	if err != nil {
		return 0, err
	}
	out := e.newOutbox()
	if len(batch.Messages) > 0 {
		result, err := last.finish(ctx, batch, e.router)
		if err != nil {
			return 0, err
		}
		if failed := firstFailed(batch.Messages); failed != nil && r.port.WholeFile {
			result, ends[0] = e.alone(r.key, batch.Stages, rejectFile(failed)), 1
		}
		batch = result.batch
		out.publish(result, store.DueNew)
	}
	start := 0
	for i, end := range ends {
		r.conclude(out, arrivals[i], batch.Messages[start:end])
		start = end
	}
	e.handover.makeRoom(e.stopping)
	return len(ends), out.commit(ctx)
}

// readArrivals fills a batch with whole arrivals, and returns where in it each ends.
func (r *receiver) readArrivals(ctx context.Context, batch *message.Batch, arrivals []taken) (last *reading, ends []int, err error) {
	var room arena
	keys, size := map[string]bool{}, 0
	for _, t := range arrivals {
		if len(batch.Messages) >= message.BatchCount || size >= message.BatchWeight/4 || r.port.WholeFile && len(ends) > 0 {
			break
		}
		t.Outcome = adapter.Outcome{Err: errStopping}
		if t.Outcome.Duplicate, err = t.duplicate(ctx, keys); err != nil {
			return nil, nil, err
		}
		if !t.Outcome.Duplicate {
			if last, err = r.pipeline.open(ctx, t.source, 0); err != nil {
				return nil, nil, err
			}
			before := len(batch.Messages)
			if err = last.fill(batch, &room, math.MaxUint16, math.MaxInt); err != nil {
				return nil, nil, err
			}
			if !last.ended {
				return nil, nil, errors.New("too many records for one batch")
			}
			if len(batch.Messages) == before {
				batch.Add(last.rest(errNoRecords))
			}
		}
		ends, size = append(ends, len(batch.Messages)), size+len(t.Data)
	}
	return last, ends, nil
}

// errNoRecords marks the message that keeps track of an arrival with nothing in it.
var errNoRecords = errors.New("it holds no records")

// conclude stores what became of one arrival's messages, and tells its location once that is committed.
func (r *receiver) conclude(out *outbox, t taken, messages []*message.Message) {
	outcome := adapter.Outcome{Duplicate: t.Outcome.Duplicate}
	defer func() { out.then(func() { t.Outcome = outcome }) }()
	if outcome.Duplicate {
		return
	}
	for _, m := range messages {
		if m.Err == nil {
			outcome.Accepted++
		}
	}
	first := messages[0]
	outcome.First = first.ID
	if outcome.Accepted == 0 && t.Refusable && !r.port.RouteFailures {
		// Its key is not kept, so that the sender can mend the request and send it again.
		outcome.Refusal = errors.New(r.engine.explain(first, first.Err))
		event := store.Event{Kind: store.EventRefused, Port: r.key, Stage: stageOf(first.Err), Detail: outcome.Refusal.Error()}
		for _, m := range messages {
			event.Members.Add(m.ID.Member)
		}
		out.AddEvent(first.ID.Batch, event)
		return
	}
	t.record(out, 0)
	if errors.Is(first.Err, errNoRecords) {
		out.noteEmpty(r.key, first)
		return
	}
	outcome.Suspended = len(messages) - outcome.Accepted
	out.suspendFailed(r.key, messages...)
}

func (o *outbox) noteEmpty(port string, m *message.Message) {
	o.noteOne(m.ID, store.Event{Kind: store.EventEmpty, Port: port, Detail: errNoRecords.Error()})
}

// alone puts a failed message in a batch of its own.
func (e *Engine) alone(port string, stages []message.Stage, m *message.Message) *routed {
	batch := message.NewBatch(e.store.NewID(), port)
	batch.Stages = stages
	batch.Add(m)
	return newRouted(batch)
}
