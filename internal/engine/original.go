package engine

import (
	"cmp"
	"context"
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
	if err != nil || plan == r.engine.plan {
		return r.pipeline, err
	}
	i := slices.IndexFunc(plan.Receive, func(port *ReceivePort) bool { return port.Name == r.port.Name })
	if i < 0 {
		return nil, fmt.Errorf("version %s has no port %s", original.Version, r.port.Name)
	}
	return newPipeline(plan.Receive[i]), nil
}

// split publishes the records of an original from its stored position on.
func (r *receiver) split(ctx context.Context, original *store.Original) error {
	if err := r.guard.begin(ctx); err != nil {
		return err
	}
	p, err := r.pinned(ctx, original)
	if r.guard.hopeless() {
		err = errCondemned
	}
	if err != nil {
		if !fault.Of(err).Waits() {
			err = cmp.Or(r.engine.abandon(ctx, original, err), r.guard.survived(ctx, 1))
		}
		return err
	}
	reading, err := p.open(ctx, original.Source, original.Position)
	if err != nil {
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
