package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"trestle/internal/fault"
	"trestle/internal/message"
	"trestle/internal/step"
	"trestle/internal/store"
)

// process is the processor's turn: resumed messages, or else one original.
func (r *receiver) process(ctx context.Context) (next pause, err error) {
	defer func() {
		if r.setStalled(err != nil); next != again || r.engine.stopping.Err() != nil {
			err = cmp.Or(err, r.guard.rest(ctx))
		}
	}()
	if r.resumed.Swap(false) {
		if found, err := r.resume(ctx); found || err != nil {
			r.resumed.Store(true)
			return again, err
		}
	}
	original, err := r.engine.store.NextOriginal(ctx, r.key)
	switch {
	case original == nil:
		if err == nil {
			r.finished(0)
		}
		return idle, err
	case err != nil:
		err = r.engine.abandon(ctx, original, err)
	default:
		if r.progressOf(original.ID) != nil {
			r.finished(0) // this run stored it, so it is newer than those of earlier runs
		}
		err = r.split(ctx, original)
	}
	if err != nil {
		return idle, err
	}
	r.finished(original.ID)
	return again, nil
}

// abandon suspends what is unread of an original as one message, and takes back any batches that it holds.
func (e *Engine) abandon(ctx context.Context, original *store.Original, cause error) error {
	out := e.newOutbox()
	out.abandon(original, restOf(original.Source, original.Position, &step.Failure{Stage: "receive", Err: cause}), nil)
	return out.commit(ctx)
}

func (o *outbox) abandon(original *store.Original, rest *message.Message, stages []message.Stage) {
	if original.Holding {
		rest.Record.Offset = 0
		o.Rewind(original.ID)
	}
	o.publish(o.engine.alone(original.Port, stages, rest), store.DueNew)
	o.suspendFailed(original.Port, rest)
	o.SetOriginalState(original.ID, store.Done)
}

// pinned returns the steps of the version that took an original.
func (r *receiver) pinned(ctx context.Context, original *store.Original) (*pipeline, error) {
	plan, err := r.engine.version(ctx, original.Version)
	if err != nil {
		return nil, err
	}
	i := slices.IndexFunc(plan.Receive, func(port *ReceivePort) bool { return port.Name == r.port.Name })
	if i < 0 {
		return nil, fmt.Errorf("version %s has no port %s", original.Version, r.port.Name)
	}
	return newPipeline(plan.Receive[i]), nil
}

// reach opens an original at its position. The guard begins where the records that are known to be harmless end.
func (r *receiver) reach(ctx context.Context, p *pipeline, original *store.Original) (*reading, error) {
	begin := func() error {
		if err := r.guard.begin(ctx); err != nil || !r.guard.hopeless() {
			return err
		}
		return errCondemned
	}
	if original.Position == 0 {
		if err := begin(); err != nil {
			return nil, err
		}
		return p.open(ctx, original.Source, 0)
	}
	reading, err := p.open(ctx, original.Source, original.Position)
	if err == nil {
		err = reading.catchUp()
	}
	if err != nil {
		return nil, err
	}
	return reading, begin()
}

// split publishes the records of an original from its stored position on.
func (r *receiver) split(ctx context.Context, original *store.Original) error {
	p, err := r.pinned(ctx, original)
	var reading *reading
	if err == nil {
		reading, err = r.reach(ctx, p, original)
	}
	if err != nil && (p == nil && !fault.Of(err).Waits() || errors.Is(err, errCondemned)) {
		return cmp.Or(r.engine.abandon(ctx, original, err), r.guard.survived(ctx, 1))
	} else if err != nil {
		return err
	}
	s := &splitting{receiver: r, original: original, reading: reading, progress: r.progressOf(original.ID)}
	for !s.ended {
		if r.engine.stopping.Err() != nil {
			return errStopping
		}
		if err := s.run(ctx); err != nil {
			return err
		}
	}
	return nil
}
