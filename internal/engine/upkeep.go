package engine

import (
	"context"
	"errors"
	"slices"
	"time"

	"trestle/internal/store"
)

const (
	upkeepPort  = "store/upkeep"
	nudgeEvery  = 250 * time.Millisecond
	upkeepEvery = 10 * time.Second
	// upkeepPause leaves the store to others between small steps.
	upkeepPause = 5 * time.Millisecond
)

func (e *Engine) addUpkeep() {
	e.addWorker(store.Unrouted, "", e.reroute).onNudge = func() {}
	e.addWorker(upkeepPort, "retention", e.purge)
	e.addWorker(upkeepPort, "queues", func(ctx context.Context) (pause, error) {
		return pause{wait: time.Second}, e.plan.Queues.Sweep(ctx)
	})
	if e.Once {
		return
	}
	var last string
	e.addWorker(upkeepPort, "commands", func(ctx context.Context) (pause, error) {
		nudge, err := e.store.LastNudge(ctx)
		if err == nil && nudge != last {
			last = nudge
			e.nudge()
		}
		return pause{wait: nudgeEvery}, err
	})
	var merged int64
	e.addWorker(upkeepPort, "merging", func(ctx context.Context) (next pause, err error) {
		if merged, err = e.store.Merge(ctx, merged); merged != 0 {
			return pause{wait: upkeepPause}, err
		}
		return pause{wait: upkeepEvery}, err
	})
}

// nudge has the workers look for what a command left in the store.
func (e *Engine) nudge() {
	for _, w := range e.workers {
		if w.onNudge != nil {
			w.onNudge()
			w.poke()
		}
	}
}

func (e *Engine) purge(ctx context.Context) (pause, error) {
	more, err := e.store.Purge(ctx, time.Now().Add(-e.plan.Retention))
	if more {
		return pause{wait: upkeepPause, more: true}, err
	}
	return pause{wait: upkeepEvery}, err
}

// suspendOrphans suspends the backlog of ports that the application no longer has.
func (e *Engine) suspendOrphans(ctx context.Context, backlogs []store.Backlog) (err error) {
	for _, backlog := range backlogs {
		if backlog.Waiting > 0 && !slices.ContainsFunc(e.workers, func(w *worker) bool { return w.port == backlog.Port }) {
			err = errors.Join(err, e.suspendBacklog(ctx, backlog.Port))
		}
	}
	return err
}

func (e *Engine) suspendBacklog(ctx context.Context, port string) error {
	cause := missingPort(port).Error()
	if err := e.abandonLane(ctx, port, cause); err != nil {
		return err
	}
	for {
		rows, err := e.store.Work(ctx, port, 1)
		if err != nil {
			return err
		}
		original, err := e.store.NextOriginal(ctx, port)
		switch {
		case len(rows) > 0:
			err = e.suspendWork(ctx, rows[0], cause)
		case original != nil:
			err = e.abandon(ctx, original, errors.New(cause))
		case err == nil:
			return e.suspendResumed(ctx, port, cause)
		}
		if err != nil {
			return err
		}
	}
}

func (e *Engine) abandonLane(ctx context.Context, port, cause string) error {
	lane, err := e.store.Lane(ctx, port)
	if err != nil || lane.Open == nil {
		return err
	}
	out := e.newOutbox()
	for _, work := range lane.Open.Work {
		out.suspendWork(work, cause+", and its last attempt to deliver this message may have arrived")
	}
	out.SetLane(port, store.Lane{Number: lane.Number})
	return out.commit(ctx)
}

func (e *Engine) suspendResumed(ctx context.Context, port, cause string) error {
	for {
		resumed, err := e.store.Resumed(ctx, port, resumeLimit)
		if len(resumed) == 0 {
			return err
		}
		out := e.newOutbox()
		out.suspendAgain(resumed, cause)
		if err := out.commit(ctx); err != nil {
			return err
		}
	}
}
