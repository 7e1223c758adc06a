package engine

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"trestle/internal/store"
	"trestle/internal/workflow"
)

// grace is how long work under way may go on after the engine is told to stop.
const grace = 20 * time.Second

// Options are the choices of one run.
type Options struct {
	// Once ends the run when nothing more can be done without waiting for a retry, a window or a person.
	Once bool
	Log  *slog.Logger
}

// Engine runs one plan on one store.
type Engine struct {
	Options
	plan  *Plan
	store *store.Store

	router   *router
	handover handover
	loaded   loaded
	waiters  sync.Map      // callers that wait for a reply, by token
	floor    chan struct{} // see guard
	mux      *http.ServeMux
	versions sync.Map // earlier plans, by hash

	// stopping ends waits, and is the sign to begin nothing new. working outlives it by the grace period.
	stopping, working context.Context
	stop              context.CancelCauseFunc
	running           sync.WaitGroup
	workers           []*worker // those that the plan names
	busy              atomic.Int64
	sending           atomic.Int64 // ports in an attempt
	delivered         atomic.Int64
	failing           atomic.Int64 // workers that need a person
}

// New prepares a run on a store that the caller has acquired. The run ends when ctx does.
func New(ctx context.Context, plan *Plan, box *store.Store, options Options) (*Engine, error) {
	e := &Engine{Options: options, plan: plan, store: box, loaded: loaded{store: box}, mux: http.NewServeMux(), floor: make(chan struct{}, 1)}
	e.stopping, e.stop = context.WithCancelCause(ctx)
	var abandon context.CancelFunc
	e.working, abandon = context.WithCancel(context.WithoutCancel(ctx))
	context.AfterFunc(e.stopping, func() { time.AfterFunc(grace, abandon) })

	unit := box.NewUnit()
	unit.AddVersion(plan.Version, plan.Snapshot)
	if err := box.Commit(ctx, unit); err != nil {
		return nil, err
	}
	plan.Queues.Attach(box)
	var subscribers []*subscriber
	for _, port := range plan.Send {
		subscribers = append(subscribers, e.newSender(port).subscriber)
	}
	backlogs, err := box.Backlogs(ctx)
	if err != nil {
		return nil, err
	}
	for _, program := range withRetired(plan.Workflows, backlogs) {
		f, err := e.newFlow(ctx, program)
		if err != nil {
			return nil, err
		}
		subscribers = append(subscribers, f.subscriber)
	}
	e.router = newRouter(subscribers)
	for _, port := range plan.Receive {
		if err := e.newReceiver(port); err != nil {
			return nil, fmt.Errorf("receive port %s: %w", port.Name, err)
		}
	}
	e.addUpkeep()
	return e, e.suspendOrphans(ctx, backlogs)
}

// withRetired adds the workflows that are gone from the application and have something unfinished.
func withRetired(programs []*workflow.Program, backlogs []store.Backlog) []*workflow.Program {
	for _, backlog := range backlogs {
		kind, name := store.SplitPort(backlog.Port)
		if kind == store.Workflow && !slices.ContainsFunc(programs, func(p *workflow.Program) bool { return p.Name == name }) {
			programs = append(slices.Clip(programs), retired(name))
		}
	}
	return programs
}

// Routes serves the application's http locations.
func (e *Engine) Routes() *http.ServeMux { return e.mux }

// errDrained is the cause with which a run of Once stops itself.
var errDrained = fmt.Errorf("drained: %w", context.Canceled)

// Run works until the engine's context ends and the work under way is done.
func (e *Engine) Run() error {
	e.busy.Add(1)
	for _, w := range e.workers {
		w.start(e.stopping)
	}
	e.rest()
	<-e.stopping.Done()
	e.running.Wait()
	if cause := context.Cause(e.stopping); isFatal(cause) {
		return cause
	}
	return nil
}

// Failing is the number of parts that cannot do their work.
func (e *Engine) Failing() int { return int(e.failing.Load()) }

// Delivered is the number of messages that send ports have delivered in this run.
func (e *Engine) Delivered() int64 { return e.delivered.Load() }

// rest gives back one count of busy.
func (e *Engine) rest() {
	if e.busy.Add(-1) == 0 && e.Once {
		e.stop(errDrained)
	}
}

// version returns the plan that something stored earlier is pinned to.
func (e *Engine) version(ctx context.Context, hash string) (*Plan, error) {
	if hash == e.plan.Version {
		return e.plan, nil
	}
	if plan, ok := e.versions.Load(hash); ok {
		return plan.(*Plan), nil
	}
	snapshot, err := e.store.Version(ctx, hash)
	if err != nil {
		return nil, err
	}
	plan, err := e.plan.Restore(snapshot)
	if err != nil {
		return nil, fmt.Errorf("the version of the application that began this work no longer loads: %w", err)
	}
	e.versions.Store(hash, plan)
	return plan, nil
}
