package engine

import (
	"fmt"
	"slices"

	"trestle/internal/message"
	"trestle/internal/step"
	"trestle/internal/store"
	"trestle/internal/workflow"
)

// batchFor adds a message to the batch that the round is filling.
func (r *round) batchFor(m *message.Message) *routed {
	if n := len(r.sent); n == 0 || len(r.sent[n-1].batch.Messages) >= message.BatchCount || r.weight >= message.BatchWeight {
		r.sent, r.weight = append(r.sent, newRouted(message.NewBatch(r.engine.store.NewID(), r.key))), 0
	}
	last := r.sent[len(r.sent)-1]
	last.batch.Add(m)
	weight := m.Weight()
	r.weight, r.held = r.weight+weight, r.held+weight
	return last
}

// post routes the messages that instances have sent since it was last called, and then writes down their steps.
func (r *round) post() {
	for _, sent := range r.effects.Sent {
		m, into := sent.Message, r.batchFor(sent.Message)
		switch sent.Way {
		case workflow.ToFilters:
			into.route(r.engine.router, m)
		case workflow.ToPort:
			into.giveTo(r.engine.router, m, store.SendPort, sent.To)
		case workflow.ToWorkflow:
			into.giveTo(r.engine.router, m, store.Workflow, sent.To)
		case workflow.ToCaller:
			if !r.out.answer(m, sent.To) {
				r.out.noteOne(m.ID, store.Event{Kind: store.EventTerminated, Port: r.key, Stage: "reply", Detail: "the caller no longer waits"})
			}
		}
	}
	r.effects.Sent = r.effects.Sent[:0]
	r.chronicle()
}

// giveTo routes a message to one port by name. If the application no longer has it, the message is suspended there.
func (r *routed) giveTo(router *router, m *message.Message, kind, name string) {
	if to := router.named[[2]string{kind, name}]; to != nil {
		r.give(m, to)
	} else {
		m.Err = &step.Failure{Stage: stageRoute, Err: missingPort(store.PortKey(kind, name))}
	}
}

type missingPort string

func (key missingPort) Error() string {
	kind, name := store.SplitPort(string(key))
	return fmt.Sprintf("%s %s is no longer in the application", kind, name)
}

func (r *round) commit() error {
	if err := r.unpark(); err != nil {
		return err
	}
	r.post()
	for _, l := range r.touched {
		if err := r.save(l); err != nil {
			return err
		}
	}
	for _, sent := range r.sent {
		r.out.publishOwn(sent)
	}
	r.out.suspendFailed(r.key, r.failed...)
	for batch, t := range r.trails {
		r.out.AddEvent(batch, store.Event{Kind: store.EventSteps, Port: r.key, At: r.effects.Now, Members: t.members, Steps: t.Data})
	}
	r.engine.handover.makeRoom(r.engine.stopping, r.subscriber)
	return r.out.commit(r.ctx)
}

func (r *round) save(l *live) error {
	id := message.ID{Batch: l.key.Batch, Member: l.key.Member}
	switch {
	case l.Instance == nil && l.row.Ending:
		r.out.RemoveInstance(l.row, true)
		return nil
	case l.Instance == nil:
		r.out.HaltInstance(l.key)
		r.suspendInstance(l, id, l.unusable.Error())
		return nil
	case l.Done:
		r.remove(l)
	default:
		if err := r.keep(l); err != nil {
			return err
		}
		if l.Failure != nil {
			r.suspendInstance(l, id, l.Failure.Cause())
		}
	}
	for _, key := range l.storedKeys {
		if !slices.Contains(l.keys, key) {
			r.out.Unsubscribe(l.key, key)
		}
	}
	for _, key := range l.keys {
		if !slices.Contains(l.storedKeys, key) {
			r.out.Subscribe(l.key, key)
		}
	}
	return nil
}

func (r *round) suspendInstance(l *live, id message.ID, cause string) {
	if !l.suspended {
		cause = r.engine.plan.Redact(cause)
		r.out.suspend(r.key, id, "workflow", cause)
		r.out.logSuspended(r.key, 1, func() string { return cause })
	}
}

func (r *round) remove(l *live) {
	if l.row != nil {
		r.out.RemoveInstance(l.row, l.Cells > 0)
	}
	if l.Failure != nil && (l.row == nil || !l.row.Ending) {
		r.out.noteOne(message.ID{Batch: l.key.Batch, Member: l.key.Member}, store.Event{Kind: store.EventTerminated, Port: r.key, Stage: "workflow", Detail: r.engine.plan.Redact(l.Failure.Cause())})
	}
}

func (r *round) keep(l *live) error {
	saved, err := l.Save()
	if err != nil {
		return err
	}
	row := &store.Instance{InstanceKey: l.key, Version: r.engine.plan.Version, Suspended: l.Failure != nil, Data: saved.State}
	wake, busy := l.Wake()
	if row.Busy = busy; !wake.IsZero() {
		row.Wake = max(wake.UnixMicro(), 1)
	}
	if l.row == nil {
		r.out.AddInstance(row)
	} else {
		r.out.UpdateInstance(row)
	}
	for number, data := range saved.Added {
		r.out.AddCell(l.key, number, data)
	}
	for _, number := range saved.Removed {
		r.out.RemoveCell(l.key, number)
	}
	r.out.HoldFor(l.key, saved.Messages)
	return nil
}

// trail is the steps of the instances that started from one batch.
type trail struct {
	store.History
	members message.Members
}

func (r *round) chronicle() {
	for i := range r.effects.History {
		record := &r.effects.History[i]
		t := r.trails[record.Instance.Batch]
		if t == nil {
			t = &trail{History: store.History{Redact: r.engine.plan.Redact}}
			r.trails[record.Instance.Batch] = t
		}
		step := store.Step{Member: record.Instance.Member, Label: record.Label, At: r.effects.Now, Input: record.Input, Output: record.Output, Error: record.Error}
		if record.Message != nil {
			step.Message = record.Message.ID
		}
		t.Add(&step)
		t.members.Add(step.Member)
	}
	r.steps, r.effects.History = r.steps+len(r.effects.History), r.effects.History[:0]
}
