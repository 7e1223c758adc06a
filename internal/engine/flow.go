package engine

import (
	"cmp"
	"context"
	"slices"
	"sync"

	"trestle/internal/expr"
	"trestle/internal/fault"
	"trestle/internal/message"
	"trestle/internal/step"
	"trestle/internal/store"
	"trestle/internal/workflow"
)

const (
	// mostJobs is how many jobs a workflow may have outstanding before it takes no more messages.
	mostJobs = 2000
	mostDue  = 1000
)

// flow runs the instances of one workflow. One goroutine does all of it, so a message that starts an
// instance and the next that belongs to it cannot race. Only jobs run beside it.
type flow struct {
	backlog
	program *workflow.Program
	guard   guard
	// correlations are the sets of properties that instances of any version wait on.
	correlations [][]string

	receives []*expr.Filter // of the messages that they wait for
	parked   map[string]int // how many messages, by correlation key

	held    int                         // bytes that the round under way keeps in memory
	damaged map[store.InstanceKey]error // instances with a cell that cannot be read
	running map[workflow.Ticket]context.CancelFunc
	outage  error // that the last job met
	slots   chan struct{}
	jobs    sync.WaitGroup
	mu      sync.Mutex
	results []jobResult
}

type jobResult struct {
	workflow.Ticket
	apply func(*workflow.Thread) error
	err   error
}

func (e *Engine) newFlow(ctx context.Context, program *workflow.Program) (*flow, error) {
	key := store.PortKey(store.Workflow, program.Name)
	f := &flow{
		program: program, guard: e.newGuard(key),
		damaged: map[store.InstanceKey]error{}, running: map[workflow.Ticket]context.CancelFunc{}, slots: make(chan struct{}, program.Concurrency),
	}
	f.subscriber, f.engine = &subscriber{key: key, activation: program.Filter}, e
	f.opens = true
	if program.Filter != nil {
		f.filters = append(f.filters, program.Filter)
	}
	f.listenFor(program)
	var err error
	if f.parked, err = e.store.Parked(ctx, key); err != nil {
		return nil, err
	}
	versions, err := e.store.InstanceVersions(ctx, key)
	for _, version := range versions {
		// An instance whose version does not load is suspended when its turn comes.
		if earlier, err := f.programOf(ctx, version); err == nil && earlier != program {
			f.listenFor(earlier)
		}
	}
	f.attach(e.addWorker(key, "", f.turn))
	f.worker.close = f.close
	unit := e.store.NewUnit()
	unit.WakeBusy(key)
	return f, cmp.Or(err, e.store.Commit(ctx, unit))
}

// retired stands for a workflow that the application no longer has. Its instances finish, and no new one starts.
func retired(name string) *workflow.Program {
	const concurrency = 16
	return &workflow.Program{Name: name, Concurrency: concurrency}
}

func (f *flow) isRetired() bool { return len(f.program.Steps) == 0 }

func (f *flow) listenFor(program *workflow.Program) {
	f.filters, f.receives = append(f.filters, program.Receives...), append(f.receives, program.Receives...)
	for _, names := range program.Correlations {
		if !slices.ContainsFunc(f.correlations, func(known []string) bool { return slices.Equal(known, names) }) {
			f.correlations = append(f.correlations, names)
		}
	}
}

func (f *flow) programOf(ctx context.Context, version string) (*workflow.Program, error) {
	plan, err := f.engine.version(ctx, version)
	if err != nil {
		return nil, err
	}
	for _, program := range plan.Workflows {
		if program.Name == f.program.Name {
			return program, nil
		}
	}
	return nil, store.ErrNotFound
}

func (f *flow) instanceKey(id message.ID) store.InstanceKey {
	return store.InstanceKey{Batch: id.Batch, Member: id.Member, Workflow: f.key}
}

// Cell implements workflow.Host.
func (f *flow) Cell(ctx context.Context, instance message.ID, number int64) ([]byte, error) {
	data, err := f.engine.store.Cell(ctx, f.instanceKey(instance), number)
	f.held += len(data)
	return data, err
}

// Stored implements workflow.Host.
func (f *flow) Stored(original, size int64) message.Stored {
	return f.engine.store.Stored(original, size)
}

// Running implements workflow.Host.
func (f *flow) Running(ticket workflow.Ticket) bool { return f.running[ticket] != nil }

// turn commits one round of what is waiting: results of jobs, timers, and messages.
func (f *flow) turn(ctx context.Context) (next pause, err error) {
	defer func() {
		if err != nil {
			f.lagging.Store(true)
		}
		if err != nil || next != again || f.engine.stopping.Err() != nil {
			err = cmp.Or(err, f.guard.rest(ctx))
		}
	}()
	if err := f.requeue(ctx); err != nil {
		return idle, err
	}
	f.mu.Lock()
	results := slices.Clone(f.results)
	f.mu.Unlock()
	r := f.newRound(ctx)
	next = idle
	if len(f.running) < mostJobs {
		if next, err = r.gather(); err != nil {
			return idle, err
		}
	}
	if len(results)+len(r.due)+len(r.portions) == 0 {
		if f.outage != nil {
			next.note, next.bad = f.outage.Error(), true
		}
		return next, nil
	}
	limit := f.guard.limit()
	if err := f.guard.begin(ctx); err != nil || f.guard.limit() != limit {
		return again, err
	}
	if err := r.play(results); err != nil {
		return idle, err
	}
	f.retire(results)
	// The jobs of branches that were ended, by a failure or by a person, must not go on.
	for ticket, cancel := range f.running {
		if !r.wants(ticket) {
			cancel()
		}
	}
	for _, job := range r.effects.Jobs {
		if r.wants(job.Ticket) {
			f.start(job)
		}
	}
	return again, f.guard.survived(ctx, r.count)
}

func (f *flow) retire(results []jobResult) {
	for _, result := range results {
		delete(f.running, result.Ticket)
		if f.outage = nil; fault.Of(result.err).Waits() {
			f.outage = result.err
		}
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.results = slices.Delete(f.results, 0, len(results))
}

func (f *flow) start(job workflow.Ticketed) {
	e := f.engine
	ctx, cancel := context.WithCancel(e.working)
	f.running[job.Ticket] = cancel
	e.busy.Add(1)
	f.jobs.Go(func() {
		defer e.rest()
		defer cancel()
		select {
		case f.slots <- struct{}{}:
		case <-e.stopping.Done():
			return
		}
		result := jobResult{Ticket: job.Ticket}
		result.err = step.Safely(func() (err error) {
			if err = ctx.Err(); err == nil {
				result.apply, err = job.Job(ctx)
			}
			return err
		})
		if ctx.Err() != nil && result.err != nil {
			result.err = ctx.Err() // whatever the job made of that, no server is away
		}
		if <-f.slots; e.working.Err() != nil {
			return // it was cut short, and the next run does it again
		}
		f.mu.Lock()
		f.results = append(f.results, result)
		f.mu.Unlock()
		f.worker.poke()
	})
}

// close stores the results of the jobs that were under way at a clean stop, so that none is done again.
func (f *flow) close() error {
	if f.jobs.Wait(); len(f.results) == 0 {
		return nil
	}
	return f.newRound(f.engine.working).play(f.results)
}
