package engine

import (
	"context"
	"slices"
	"time"

	"trestle/internal/fault"
	"trestle/internal/message"
	"trestle/internal/step"
	"trestle/internal/store"
)

// publishReplies publishes what the destination answered, in the commit that marks the requests delivered.
func (d *delivery) publishReplies(ctx context.Context, out *outbox) {
	var batch *message.Batch
	for i, reply := range d.attempt.Replies {
		if reply == nil || d.messages[i].Err != nil {
			continue
		}
		if batch == nil {
			batch = message.NewBatch(d.engine.store.NewID(), d.key)
		}
		source := *reply.Source
		source.ReceivedAt = time.Now()
		source.Properties = slices.Concat(inherited(d.messages[i]), source.Properties).With(message.SendPortName, d.port.Name).Current()
		reply.Source = &source
		batch.Add(reply)
	}
	if batch == nil {
		return
	}
	var err error
	if batch.Stages, err = step.RunAll(ctx, d.port.ReplySteps, batch.Messages); err != nil {
		// The requests cannot be taken back, so the replies are kept as they came.
		for _, m := range batch.Messages {
			m.Body, m.Err = m.Source.Body, err
		}
	}
	result := newRouted(batch)
	out.routeReplies(result, batch.Messages...)
	out.publish(result, store.DueNew)
	out.suspendFailed(store.Unrouted, batch.Messages...)
}

// inherited is the properties that a reply takes from its request.
func inherited(request *message.Message) message.Properties {
	return slices.DeleteFunc(request.Properties(), func(p message.Property) bool {
		return p.Name == message.MessageType || p.Name == message.ReceivePortName
	})
}

// routeReplies gives each reply to whoever waits for it, or else to the filters.
func (o *outbox) routeReplies(result *routed, replies ...*message.Message) {
	for _, m := range replies {
		if m.Err == nil && !o.answer(m) {
			result.route(o.engine.router, m)
		}
	}
}

// answer hands a message to the caller whose token it carries, if that caller still waits.
func (o *outbox) answer(m *message.Message) bool {
	token, _ := m.Get(message.ReplyToken)
	waiter, waits := o.engine.waiters.LoadAndDelete(token.Text)
	if !waits {
		return false
	}
	event := store.Event{Kind: store.EventDelivered, Detail: "the waiting caller"}
	event.Members.Add(m.ID.Member)
	o.AddEvent(m.ID.Batch, event)
	reply := m.Clone()
	o.then(func() { waiter.(chan *message.Message) <- &reply })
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
	result := newRouted(batch)
	out.routeReplies(result, batch.Messages...)
	out.publish(result, store.DueNew)
	out.suspendFailed(store.Unrouted, batch.Messages...)
	out.EndSuspensions(resumed, store.EventReplaced, batch.Messages[0].ID.String())
	return nil
}
