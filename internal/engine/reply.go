package engine

import (
	"cmp"
	"context"
	"slices"
	"time"

	"trestle/internal/fault"
	"trestle/internal/message"
	"trestle/internal/step"
	"trestle/internal/store"
	"trestle/internal/workflow"
)

// publishReplies publishes what the destination answered, and tells the workflow steps that wait, in the commit that stores the outcomes.
func (d *delivery) publishReplies(ctx context.Context, out *outbox) {
	var replies []*message.Message
	acknowledgements := d.refusals
	for i, request := range d.messages {
		caller, awaited := workflow.CallerOf(request)
		switch reply := d.attempt.Replies[i]; {
		case request.Err != nil:
		case reply != nil:
			source := *reply.Source
			source.ReceivedAt = time.Now()
			source.Properties = slices.Concat(inherited(request), source.Properties).With(message.SendPortName, d.port.Name).Current()
			if awaited {
				source.Properties = append(source.Properties, caller.Answering())
			}
			reply.Source, replies = &source, append(replies, reply)
		case awaited:
			acknowledgements = append(acknowledgements, caller.Acknowledge(request.Source, nil))
		}
	}
	if len(replies)+len(acknowledgements) == 0 {
		return
	}
	batch := message.NewBatch(d.engine.store.NewID(), d.key)
	for _, m := range slices.Concat(replies, acknowledgements) {
		batch.Add(m)
	}
	var err error
	if batch.Stages, err = step.RunAll(ctx, d.port.ReplySteps, replies); err != nil {
		// The requests cannot be taken back, so the replies are kept as they came.
		for _, m := range replies {
			m.Body, m.Err = m.Source.Body, err
		}
	}
	out.publishOwn(out.routeReplies(batch))
}

// inherited is the properties that a reply takes from its request.
func inherited(request *message.Message) message.Properties {
	return slices.DeleteFunc(request.Properties(), func(p message.Property) bool {
		return p.Name == message.MessageType || p.Name == message.ReceivePortName || workflow.IsControl(p)
	})
}

// routeReplies gives each reply to whoever waits for it, or else to the filters.
func (o *outbox) routeReplies(batch *message.Batch) *routed {
	result := newRouted(batch)
	for _, m := range batch.Messages {
		token, _ := m.Get(message.ReplyToken)
		switch address, awaited := workflow.AnswerTo(m); {
		case m.Err != nil:
		case awaited:
			result.giveTo(o.engine.router, m, store.Workflow, address.Workflow)
		case !o.answer(m, token.Text):
			result.route(o.engine.router, m)
		}
	}
	return result
}

// caller is someone who waits for a reply, with the steps that their port runs on it.
type caller struct {
	replies chan *message.Message
	steps   []step.Named
}

// answer hands a message to the HTTP caller with a token, if that caller still waits. One that the port's steps refuse fails.
func (o *outbox) answer(m *message.Message, token string) bool {
	waiter, waits := o.engine.waiters.Load(token)
	if !waits {
		return false
	}
	reply, waiting := m.Clone(), waiter.(caller)
	_, err := step.RunAll(o.engine.working, waiting.steps, []*message.Message{&reply})
	if m.Err = cmp.Or(err, reply.Err); m.Err != nil {
		return true
	}
	o.noteOne(m.ID, store.Event{Kind: store.EventDelivered, Detail: "the waiting caller"})
	o.then(func() {
		select {
		case waiting.replies <- &reply:
		default: // it has had one
		}
	})
	return true
}

// reroute is the turn of the worker that passes resumed replies through the newest steps and filters.
func (e *Engine) reroute(ctx context.Context) (pause, error) {
	resumed, err := e.store.Resumed(ctx, store.Unrouted, resumeLimit)
	if len(resumed) == 0 {
		return idle, err
	}
	for group := range byBatch(resumed) {
		out := e.newOutbox()
		old, err := e.store.Batch(ctx, group[0].Batch)
		if err == nil {
			err = e.republish(ctx, out, old, group)
		} else if !fault.Of(err).Waits() {
			out.suspendAgain(group, err.Error())
			err = nil
		}
		if err == nil {
			err = out.commit(ctx)
		}
		if err != nil {
			return idle, err
		}
	}
	return again, nil
}

func (e *Engine) republish(ctx context.Context, out *outbox, old *message.Batch, resumed []store.Suspension) (err error) {
	var steps []step.Named
	for _, port := range e.plan.Send {
		if old.Port == store.PortKey(store.SendPort, port.Name) {
			steps = port.ReplySteps
		}
	}
	batch := message.NewBatch(e.store.NewID(), old.Port)
	for _, s := range resumed {
		if m := old.Messages[s.Member]; steps != nil {
			batch.Add(message.New(m.Source))
		} else {
			batch.Add(m)
		}
	}
	if batch.Stages, err = step.RunAll(ctx, steps, batch.Messages); err != nil {
		return err
	}
	out.publishOwn(out.routeReplies(batch))
	out.EndSuspensions(resumed, store.EventReplaced, batch.Messages[0].ID.String())
	return nil
}
