package engine

import (
	"context"
	"errors"
	"time"

	"trestle/internal/adapter"
	"trestle/internal/fault"
	"trestle/internal/message"
	"trestle/internal/store"
	"trestle/internal/workflow"
)

// finish stores the outcome of every message of a delivery. It returns the fault that the port must wait out, if any.
func (d *delivery) finish(ctx context.Context, out *outbox) error {
	for i, m := range d.messages {
		m.Err = d.attempt.Errors[i]
	}
	var away error
	stopped := false
	for i, p := range d.portions {
		fates := fates{delivery: d, out: out, work: p.work, delivered: store.Event{Kind: store.EventDelivered, Stages: d.stages[i]}}
		for _, m := range p.messages {
			if m.Err != nil && (stopped || errors.Is(m.Err, adapter.ErrNotTried)) {
				continue
			}
			if m.Err != nil && d.mustWait(m.Err, p.work) {
				away, stopped = m.Err, d.port.Ordered
				continue
			}
			fates.add(m)
			stopped = stopped || m.Err != nil && d.port.Ordered
		}
		fates.store()
	}
	d.publishReplies(ctx, out)
	if d.lane.Open != nil {
		out.SetLane(d.key, store.Lane{Number: d.lane.Number})
	}
	if err := out.commit(ctx); err != nil {
		return err
	}
	d.lane.Open = nil
	return away
}

// mustWait reports whether a failure spends no retry, because there is nowhere else to go.
func (d *delivery) mustWait(err error, work store.Work) bool {
	class := fault.Of(err)
	return class == fault.Halted || class.Waits() && (d.port.Backup == nil || work.Route == store.PrimaryOnly)
}

// fates sorts the members of one row of work by what becomes of them.
type fates struct {
	*delivery
	out  *outbox
	work store.Work

	decided   message.Members
	delivered store.Event
	failures  []store.Event // one for each cause
	retries   []store.Work  // one for each route
	suspended []*message.Message
}

func (f *fates) add(m *message.Message) {
	f.decided.Add(m.ID.Member)
	if m.Err == nil {
		f.delivered.Members.Add(m.ID.Member)
		f.noteRemarks(m)
		return
	}
	retry, ok := f.retryOf(fault.Of(m.Err))
	if !ok {
		f.giveUp(m)
		return
	}
	failure := store.Event{Kind: store.EventFailed, Port: f.key, Stage: stageSend, Detail: f.engine.plan.Redact(m.Err.Error())}
	if fault.Of(m.Err) == fault.Unknown {
		failure.Kind = store.EventUnknown
	}
	if n := len(f.failures); n == 0 || f.failures[n-1].Detail != failure.Detail {
		f.failures = append(f.failures, failure)
	}
	f.failures[len(f.failures)-1].Members.Add(m.ID.Member)
	for i := range f.retries {
		if f.retries[i].Route == retry.Route {
			f.retries[i].Members.Add(m.ID.Member)
			return
		}
	}
	retry.Members.Add(m.ID.Member)
	f.retries = append(f.retries, retry)
}

// giveUp suspends a message, unless the workflow step that sent it is ready to deal with the failure.
func (f *fates) giveUp(m *message.Message) {
	caller, _ := workflow.CallerOf(m)
	if !caller.Catches {
		f.suspended = append(f.suspended, f.asPublished(m))
		return
	}
	cause := f.engine.plan.Redact(m.Err.Error())
	f.out.noteOne(m.ID, store.Event{Kind: store.EventTerminated, Port: f.key, Stage: stageOf(m.Err), Detail: cause + " (the workflow was told)"})
	f.refusals = append(f.refusals, caller.Acknowledge(m.Source, &workflow.Failure{Message: cause, Code: "DeliveryFailed"}))
}

// noteRemarks keeps what the port's own steps had to say about a message, such as a value that lenient writing cut.
func (f *fates) noteRemarks(m *message.Message) {
	for _, note := range m.Notes {
		f.out.noteOne(m.ID, store.Event{Kind: store.EventNote, Port: f.key, Detail: note})
	}
}

// retryOf returns the work that follows a failure, unless the message is to be suspended.
func (f *fates) retryOf(class fault.Class) (store.Work, bool) {
	next := store.Work{Port: f.key, Batch: f.work.Batch, Route: f.work.Route, Tries: f.work.Tries + 1}
	next.Due = max(time.Now().Add(f.port.RetryEvery).UnixMicro(), store.DueFirst)
	if class == fault.Unknown && !f.onBackup {
		next.Route = store.PrimaryOnly
	}
	switch {
	case class == fault.Permanent:
		return next, false
	case class.Waits() && f.onBackup:
		// Both are away, and either may be the first to come back.
		next.Route, next.Tries, next.Due = store.Primary, 0, max(next.Due, time.Now().Add(time.Second).UnixMicro())
	case next.Tries <= f.port.Retries:
	case next.Route == store.Primary && f.port.Backup != nil:
		next.Route, next.Tries, next.Due = store.Backup, 0, store.DueFirst
	default:
		return next, false
	}
	return next, true
}

func (f *fates) store() {
	f.out.consumePart(f.work, f.decided)
	if len(f.delivered.Members) > 0 {
		f.engine.delivered.Add(int64(f.delivered.Members.Count()))
		f.delivered.Port, f.delivered.Detail = f.key, f.destination.Address()
		f.out.AddEvent(f.work.Batch, f.delivered)
	}
	for _, failure := range f.failures {
		f.out.AddEvent(f.work.Batch, failure)
	}
	for _, retry := range f.retries {
		f.out.AddWork(retry)
	}
	if len(f.failures) > 0 {
		f.engine.Log.Warn("send " + f.port.Name + ": will try again: " + f.failures[0].Detail)
	}
	f.out.suspendFailed(f.key, f.suspended...)
}
