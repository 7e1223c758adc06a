package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"trestle/internal/message"
	"trestle/internal/step"
	"trestle/internal/store"
)

// The stages of a trail that are not steps.
const (
	stageRoute = "route"
	stageSend  = "send"
)

// outbox is a unit of the store together with what follows its commit.
type outbox struct {
	*store.Unit
	engine    *Engine
	handed    []handing
	poked     []*subscriber
	committed []func()
}

func (e *Engine) newOutbox() *outbox { return &outbox{Unit: e.store.NewUnit(), engine: e} }

func (o *outbox) then(f func()) { o.committed = append(o.committed, f) }

func (o *outbox) join(other *outbox) {
	o.Join(other.Unit)
	o.poked = append(o.poked, other.poked...)
	o.handed, o.committed = append(o.handed, other.handed...), append(o.committed, other.committed...)
}

func (o *outbox) commit(ctx context.Context) error {
	for _, r := range o.handed {
		o.engine.handover.put(r.batch, r.readers)
	}
	if err := o.engine.store.Commit(ctx, o.Unit); err != nil {
		return err
	}
	for _, reader := range o.poked {
		reader.worker.poke()
	}
	for _, f := range o.committed {
		f()
	}
	return nil
}

// routed is a batch with the members that each subscriber gets.
type routed struct {
	batch   *message.Batch
	readers []*subscriber
	members map[*subscriber]*message.Members
}

func newRouted(batch *message.Batch) *routed {
	return &routed{batch: batch, members: map[*subscriber]*message.Members{}}
}

func (r *routed) give(m *message.Message, to *subscriber) {
	members := r.members[to]
	if members == nil {
		members = new(message.Members)
		r.members[to], r.readers = members, append(r.readers, to)
	}
	members.Add(m.ID.Member)
}

// route passes messages through the filters. One that has failed stays out, and one that nothing matches fails.
func (r *routed) route(router *router, messages ...*message.Message) {
	var found []*subscriber
	for _, m := range messages {
		if m.Err != nil {
			continue
		}
		var err error
		if found, err = router.match(m, found[:0]); err != nil {
			m.Err = &step.Failure{Stage: stageRoute, Err: err}
			continue
		}
		for _, to := range found {
			r.give(m, to)
		}
	}
}

// publish stores a new batch and its work. Failed members are left to the caller.
func (o *outbox) publish(r *routed, due int64) {
	o.AddBatch(r.batch)
	whole := handing{batch: r.batch}
	for _, to := range r.readers {
		work := store.Work{Port: to.key, Due: due, ID: r.batch.ID, Batch: r.batch.ID, Members: *r.members[to]}
		if to.sends && len(r.readers) > scattered && work.Members.Count()*scattered <= len(r.batch.Messages) {
			work.Extract = store.Extract(r.batch, work.Members)
		} else {
			whole.readers = append(whole.readers, to)
		}
		o.AddWork(work)
	}
	if due != store.DueHeld {
		o.handed, o.poked = append(o.handed, whole), append(o.poked, r.readers...)
	}
}

// A batch that scatters over more ports than this gives each a copy of its few members. Otherwise the
// cost of reading it from the store would grow with the number of ports.
const scattered = 8

// handing is a batch with the subscribers that will ask for all of it.
type handing struct {
	batch   *message.Batch
	readers []*subscriber
}

// publishOwn publishes replies, or what workflows sent, and suspends those that have nowhere to go.
func (o *outbox) publishOwn(r *routed) {
	o.publish(r, store.DueNew)
	var unrouted []*message.Message
	for _, m := range r.batch.Messages {
		if m.Err == nil {
			continue
		}
		if port, missing := errors.AsType[missingPort](m.Err); missing {
			o.suspendFailed(string(port), m)
		} else {
			unrouted = append(unrouted, m)
		}
	}
	o.suspendFailed(store.Unrouted, unrouted...)
}

// consumePart removes some members from a row of work, and leaves the rest in its place.
func (o *outbox) consumePart(work store.Work, members message.Members) {
	if len(members) == 0 {
		return
	}
	if o.ConsumeWork(work); members.Count() < work.Members.Count() {
		work.Members = work.Members.Without(members)
		o.AddWork(work)
	}
}

// noteOne adds an event to the trail of one message.
func (o *outbox) noteOne(id message.ID, event store.Event) {
	event.Members.Add(id.Member)
	o.AddEvent(id.Batch, event)
}

// suspendFailed suspends those of messages that have failed, unless the port routes their reports.
func (o *outbox) suspendFailed(port string, messages ...*message.Message) {
	var failed []*message.Message
	for _, m := range o.routeFailures(port, messages) {
		if m.Err != nil {
			failed = append(failed, m)
			o.suspend(port, m.ID, stageOf(m.Err), o.engine.explain(m, m.Err))
		}
	}
	o.logSuspended(port, len(failed), func() string { return o.engine.explain(failed[0], failed[0].Err) })
}

func (o *outbox) suspend(port string, id message.ID, stage, cause string) {
	o.Suspend(store.Suspension{Batch: id.Batch, Member: id.Member, Port: port, Stage: stage, Error: cause})
}

func (o *outbox) logSuspended(port string, count int, first func() string) {
	if count > 0 {
		cause := first()
		o.then(func() {
			o.engine.Log.Warn(fmt.Sprintf("%s: %d suspended: %s", strings.Replace(port, "/", " ", 1), count, cause))
		})
	}
}

func stageOf(err error) string {
	if failure, ok := errors.AsType[*step.Failure](err); ok {
		return failure.Stage
	}
	return stageSend
}

// explain words an error for the operator, with the file and line that the message came from.
func (e *Engine) explain(m *message.Message, err error) string {
	const longest = 4000
	place, cause := m.Source.Name, m.Redact(e.plan.Redact(err.Error()))
	if line := fmt.Sprintf("line %d", m.Record.Line); m.Record.Line > 0 && !strings.Contains(cause, line) {
		place = strings.TrimPrefix(place+", "+line, ", ")
	}
	if place != "" {
		cause = place + ": " + cause
	}
	if len(cause) > longest {
		cause = cause[:longest] + "…"
	}
	return strings.ToValidUTF8(cause, "?")
}

func firstFailed(messages []*message.Message) *message.Message {
	if i := slices.IndexFunc(messages, func(m *message.Message) bool { return m.Err != nil }); i >= 0 {
		return messages[i]
	}
	return nil
}
