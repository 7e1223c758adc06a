package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"trestle/internal/fault"
	"trestle/internal/message"
	"trestle/internal/store"
	"trestle/internal/workflow"
)

// round is one commit of a workflow: the instances that it touches, and all that they do.
type round struct {
	*flow
	ctx          context.Context
	out          *outbox
	effects      workflow.Effects
	due          []store.InstanceKey
	portions     []*portion
	count, steps int
	trails       map[int64]*trail   // by batch
	spare        *workflow.Instance // one that has ended, to be used again

	instances map[store.InstanceKey]*live // that have a row, or will need one
	touched   []*live                     // the same, in order
	waiting   map[string][]*live          // by correlation key, once that has been looked up
	sent      []*routed                   // the batches being filled
	weight    int                         // of the last of them

	parking map[string]int // what it adds to the flow's parked

	unread        []*message.Message // that instances left when they ended
	redispatching bool
	failed        []*message.Message // those of them that no instance takes
}

// live is an instance in memory.
type live struct {
	*workflow.Instance                 // nil if it cannot be run
	row                *store.Instance // nil until it is first stored
	key                store.InstanceKey
	unusable           error
	storedKeys, keys   []string // its subscriptions in the store, and in waiting
	suspended          bool     // it has a row among the suspended
	ended              bool
	weight             int // that the round has counted for it
}

func (f *flow) newRound(ctx context.Context) *round {
	f.held = 0
	return &round{
		flow: f, ctx: ctx, out: f.engine.newOutbox(), effects: workflow.Effects{Context: ctx, Now: time.Now()},
		instances: map[store.InstanceKey]*live{}, waiting: map[string][]*live{}, trails: map[int64]*trail{}, parking: map[string]int{},
	}
}

// gather finds what is due, and returns how long to wait if nothing is.
func (r *round) gather() (pause, error) {
	portions, wait, err := r.next(r.ctx, min(attemptLimit, r.guard.limit()))
	if err != nil || wait == again {
		return wait, err
	}
	// Timers keep their place in the backlog, so a message that arrived in time is not beaten by its timeout.
	var reached int64
	if len(portions) > 0 {
		reached = portions[len(portions)-1].work.Batch
	}
	var next time.Time
	r.due, next, err = r.engine.store.DueInstances(r.ctx, r.key, reached, min(mostDue, r.guard.limit()))
	r.portions, r.effects.Now = portions, time.Now()
	return until(next), err
}

// play runs the instances and commits. After an error nothing of the round remains.
func (r *round) play(results []jobResult) error {
	for _, result := range results {
		l, err := r.load(r.instanceKey(result.Instance))
		if l != nil && l.Instance != nil && !l.Done {
			l.Finish(&r.effects, result.Ticket, result.apply, result.err)
			err = r.run(l)
		}
		if err != nil {
			return err
		}
	}
	for _, p := range r.portions {
		if err := r.consume(p); err != nil {
			return err
		}
	}
	for _, key := range r.due {
		if r.full() {
			break
		}
		l, err := r.load(key)
		if l != nil && r.guard.condemned() {
			l.Instance, l.unusable = nil, errCondemned
		} else if l != nil {
			err = r.run(l)
		}
		if r.count++; err != nil {
			return err
		}
	}
	return r.commit()
}

// full closes a round early, which bounds its memory however busy or large each instance is.
func (r *round) full() bool {
	const mostSteps, mostHeld = 50_000, 8 * message.BatchWeight
	return r.steps > mostSteps || r.held > mostHeld
}

func (r *round) consume(p *portion) error {
	var taken, done message.Members
	var failed []*message.Message
	parked := map[string]message.Members{}
	for _, m := range p.messages {
		if r.full() {
			break
		}
		taken.Add(m.ID.Member)
		waits, err := r.park(m, p.work, parked)
		switch {
		case err != nil:
			return err
		case waits:
			continue
		case r.guard.condemned():
			m.Err = errCondemned
		default:
			if err := r.dispatch(m, p.work.Due == store.DueFirst); err != nil {
				return err
			}
		}
		if r.count++; m.Err != nil {
			failed = append(failed, m)
		} else {
			done.Add(m.ID.Member)
		}
	}
	r.out.consumePart(p.work, taken)
	r.storeParked(p, taken, parked)
	if len(done) > 0 {
		r.out.AddEvent(p.work.Batch, store.Event{Kind: store.EventDelivered, Port: r.key, At: r.effects.Now, Members: done})
	}
	r.out.suspendFailed(r.key, failed...)
	return nil
}

// wants reports whether, after this round, a thread may still wait for a job.
func (r *round) wants(ticket workflow.Ticket) bool {
	l, touched := r.instances[r.instanceKey(ticket.Instance)]
	return !touched || l.Instance != nil && l.Awaits(ticket)
}

// dispatch gives a message to the instance that it belongs to, or starts one. It sets m.Err if it can do neither.
func (r *round) dispatch(m *message.Message, resumed bool) error {
	if resumed {
		if l, err := r.load(r.instanceKey(m.ID)); l != nil || err != nil {
			return r.resume(l, err)
		}
	}
	if address, ok := workflow.AnswerTo(m); ok {
		l, err := r.load(r.instanceKey(address.Instance))
		if l != nil && l.Instance == nil {
			m.Err = fmt.Errorf("the instance that waits for this answer cannot run: %w", l.unusable)
		} else if l != nil && l.Answer(address.Token, m) {
			return r.run(l)
		}
		return err // an answer that nobody waits for any more stays in the trail
	}
	if _, starts := m.Own.Get(workflow.Arguments); starts || len(r.correlations) == 0 && r.program.Filter != nil {
		return r.begin(m)
	}
	if found, err := r.correlate(m); found || err != nil || m.Err != nil {
		return err
	}
	starts := r.isRetired()
	if publisher, _ := m.Own.Get(workflow.Publisher); r.program.Filter != nil && publisher.Text != r.program.Name {
		starts, m.Err = r.program.Filter.Match(m)
	}
	if starts {
		return r.begin(m)
	}
	m.Err = cmp.Or(m.Err, fmt.Errorf("no instance waits for it: it has %s", cmp.Or(strings.Join(r.keysOf(m), " or "), "none of the properties that correlate")))
	return nil
}

func (r *round) resume(l *live, err error) error {
	if err != nil {
		return err
	}
	if l.suspended = false; l.Instance != nil && !l.Done {
		l.Resume()
	}
	return r.run(l)
}

func (r *round) keysOf(m *message.Message) (keys []string) {
	for _, names := range r.correlations {
		if key, ok := workflow.Key(names, m.Get); ok {
			keys = append(keys, key)
		}
	}
	return keys
}

// correlate delivers a message to every instance that waits for it, and reports whether there was one.
func (r *round) correlate(m *message.Message) (found bool, err error) {
	keys := r.keysOf(m)
	var candidates []*live
	for _, key := range keys {
		subscribers, err := r.subscribers(key)
		if err != nil {
			return false, err
		}
		for _, l := range subscribers {
			if !slices.Contains(candidates, l) {
				candidates = append(candidates, l)
			}
		}
	}
	for _, l := range candidates {
		taken := false
		if l.Instance == nil {
			m.Err = fmt.Errorf("the instance that waits for it cannot run: %w", l.unusable)
		} else if taken, err = l.Deliver(m, keys); err != nil {
			m.Err = err
		}
		if taken {
			found = true
			if err := r.run(l); err != nil {
				return false, err
			}
		}
	}
	return found, nil
}

// subscribers returns the instances that wait on a key, with this round's changes.
func (r *round) subscribers(key string) ([]*live, error) {
	if _, known := r.waiting[key]; !known {
		stored, err := r.engine.store.Subscribers(r.ctx, r.key, key)
		if err != nil {
			return nil, err
		}
		r.waiting[key] = nil
		for _, instance := range stored {
			l, err := r.load(instance)
			if err != nil {
				return nil, err
			}
			if l != nil && (l.Instance == nil || slices.Contains(l.keys, key)) && !slices.Contains(r.waiting[key], l) {
				r.waiting[key] = append(r.waiting[key], l)
			}
		}
	}
	return r.waiting[key], nil
}

// reindex brings waiting up to date with an instance's subscriptions.
func (r *round) reindex(l *live) error {
	before := l.keys
	l.keys = l.Subscriptions()
	for _, key := range before {
		if known, ok := r.waiting[key]; ok && !slices.Contains(l.keys, key) {
			r.waiting[key] = slices.DeleteFunc(slices.Clone(known), func(other *live) bool { return other == l })
		}
	}
	for _, key := range l.keys {
		if slices.Contains(before, key) {
			continue
		}
		subscribers, err := r.subscribers(key)
		if err != nil {
			return err
		}
		if !slices.Contains(subscribers, l) {
			r.waiting[key] = append(slices.Clip(subscribers), l)
		}
	}
	return nil
}

func (r *round) begin(m *message.Message) error {
	if r.isRetired() {
		m.Err = missingPort(r.key)
		return nil
	}
	caller, _ := workflow.CallerOf(m)
	if r.spare == nil {
		r.spare = new(workflow.Instance)
	}
	instance := r.spare
	if instance.Start(r.program, r.flow, m, r.effects.Now); instance.Done {
		r.refuse(m, caller, instance.Failure)
		return nil
	}
	if err := instance.Run(&r.effects); err != nil {
		return err
	}
	if instance.Done && instance.Failure == nil {
		r.post()
		return nil // most instances end here, and never have a row
	}
	r.spare = nil
	l := &live{Instance: instance, key: r.instanceKey(instance.ID)}
	r.instances[l.key], r.touched = l, append(r.touched, l)
	return r.settle(l)
}

// refuse suspends a message that could not start an instance, unless the step that sent it is ready to deal with the failure.
func (r *round) refuse(m *message.Message, caller workflow.Address, failure *workflow.Failure) {
	if !caller.Catches {
		m.Err = failure
		return
	}
	r.out.noteOne(m.ID, store.Event{Kind: store.EventTerminated, Port: r.key, Stage: "workflow", Detail: r.engine.plan.Redact(failure.Message)})
	r.effects.Sent = append(r.effects.Sent, workflow.Outgoing{Message: caller.Acknowledge(m.Source, failure), Way: workflow.ToWorkflow, To: caller.Workflow})
	r.post()
}

// load returns nil for an instance that has ended.
func (r *round) load(key store.InstanceKey) (*live, error) {
	if l, ok := r.instances[key]; ok {
		return l, nil
	}
	row, err := r.engine.store.Instance(r.ctx, key)
	if row == nil {
		return nil, err
	}
	l := &live{row: row, key: key, suspended: row.Suspended}
	program, err := r.programOf(r.ctx, row.Version)
	if err = cmp.Or(err, r.damaged[key]); err == nil {
		l.Instance, err = workflow.Load(program, r.flow, row.Data)
	}
	if fault.Of(err).Waits() {
		return nil, err
	}
	r.instances[key], r.touched = l, append(r.touched, l)
	if l.unusable = err; err != nil {
		return l, nil
	}
	l.keys = l.Subscriptions()
	if l.storedKeys = l.keys; row.Ending {
		l.Terminate(&r.effects)
		return l, r.settle(l)
	}
	return l, nil
}

func (r *round) run(l *live) error {
	if l.Instance == nil || l.ended {
		return nil
	}
	if err := l.Run(&r.effects); errors.Is(err, store.ErrDamaged) || errors.Is(err, store.ErrNotFound) {
		r.damaged[l.key] = err
		return store.ErrConflict // the round is played again, with this instance set aside
	} else if err != nil {
		return err
	}
	return r.settle(l)
}

// settle follows a run. Messages that an instance leaves unread at its end are dispatched afresh, so none is lost.
func (r *round) settle(l *live) error {
	r.post()
	weight := l.Weight()
	r.held, l.weight = r.held+max(weight-l.weight, 0), weight
	if err := r.reindex(l); err != nil || !l.Done || l.ended {
		return err
	}
	l.ended = true
	unread, err := l.Unread(&r.effects)
	if fault.Of(err).Waits() {
		return err
	}
	r.unread = append(r.unread, unread...)
	if r.redispatching {
		return nil
	}
	r.redispatching = true
	defer func() { r.redispatching = false }()
	for ; len(r.unread) > 0; r.unread = r.unread[1:] {
		stored := r.unread[0].Clone()
		r.batchFor(&stored)
		m := stored.Clone()
		if err := r.dispatch(&m, false); err != nil {
			return err
		}
		if m.Err != nil {
			r.failed = append(r.failed, &m)
			continue
		}
		r.out.noteOne(m.ID, store.Event{Kind: store.EventDelivered, Port: r.key})
	}
	return nil
}
