package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"golang.org/x/sync/errgroup"

	"trestle/internal/adapter"
	"trestle/internal/fault"
	"trestle/internal/message"
	"trestle/internal/step"
	"trestle/internal/store"
)

// delivery is one attempt on its way from the backlog, through the steps and the destination, into the trail.
type delivery struct {
	*sender
	portions    []*portion
	stages      [][]message.Stage // of each portion
	onBackup    bool
	destination adapter.Destination
	messages    []*message.Message // given to the destination; the Err of each tells its outcome in the end
	attempt     adapter.Attempt
	refusals    []*message.Message             // for workflow steps whose messages could not be delivered
	published   map[message.ID]message.Message // see keepPublished
}

func (s *sender) newDelivery(portions []*portion) *delivery {
	d := &delivery{sender: s, portions: portions, stages: make([][]message.Stage, len(portions)), destination: s.port.To}
	if portions[0].work.Route == store.Backup && s.port.Backup != nil {
		d.onBackup, d.destination = true, s.port.Backup
	}
	return d
}

func (d *delivery) runSteps(ctx context.Context) error {
	if d.guard.condemned() {
		d.portions[0].messages[0].Err = &step.Failure{Stage: stageSend, Err: errCondemned}
	}
	if len(d.port.Steps) == 0 {
		return nil
	}
	d.keepPublished()
	var group errgroup.Group
	for i, p := range d.portions {
		run := func() (err error) {
			d.stages[i], err = step.RunAll(ctx, d.port.Steps, p.messages)
			return err
		}
		if len(p.messages) >= message.BatchCount/10 && i < len(d.portions)-1 {
			group.Go(run)
		} else if err := run(); err != nil {
			return cmp.Or(group.Wait(), err)
		}
	}
	return group.Wait()
}

// begin gathers the messages that passed the steps into an attempt.
func (d *delivery) begin(number int64) {
	stopped := false
	for _, p := range d.portions {
		for _, m := range p.messages {
			switch {
			case stopped:
				m.Err = adapter.ErrNotTried
			case m.Err == nil:
				d.messages = append(d.messages, m)
			default:
				m.Err, stopped = fault.Permanent.Wrap(m.Err), d.port.Ordered
			}
		}
	}
	lane := d.engine.store.Identity + "/" + d.port.Name
	if d.onBackup {
		lane += "/backup"
	}
	d.attempt = adapter.Attempt{
		Lane: lane, Number: number, Count: len(d.messages), Messages: d.messages, Ordered: d.port.Ordered, Record: d.record,
		Errors: make([]error, len(d.messages)), Replies: make([]*message.Message, len(d.messages)),
	}
}

func (d *delivery) record(ctx context.Context, intent []byte) error {
	open := &store.Attempt{Intent: intent}
	for _, p := range d.portions {
		var sent message.Members
		for _, m := range p.messages {
			if m.Err == nil {
				sent.Add(m.ID.Member)
			}
		}
		open.Work, open.Sent = append(open.Work, p.work), append(open.Sent, sent)
	}
	lane := store.Lane{Number: d.attempt.Number, Open: open}
	unit := d.engine.store.NewUnit()
	unit.SetLane(d.key, lane)
	err := d.engine.store.Commit(ctx, unit)
	if err == nil {
		*d.lane = lane
	}
	return err
}

func (d *delivery) deliver(ctx context.Context) error {
	d.begin(d.lane.Number + 1)
	out := d.engine.newOutbox()
	var err error
	if enlister, ok := d.destination.(adapter.Enlister); ok {
		out.then(enlister.Enlist(out.Unit, &d.attempt))
	} else if len(d.messages) > 0 {
		err = d.destination.Deliver(ctx, &d.attempt)
	}
	if err != nil && d.lane.Open != nil {
		if fault.Of(err) == fault.Unknown {
			err = fault.Unreachable.Wrap(err) // it is about to be known
		}
		if unsettled := d.settle(ctx, err); unsettled != nil {
			return fmt.Errorf("%w (after: %w)", unsettled, err)
		}
	} else if err != nil {
		for i, own := range d.attempt.Errors {
			d.attempt.Errors[i] = cmp.Or(own, err)
		}
	}
	return d.finish(ctx, out)
}

// settle asks the destination which messages of the recorded attempt arrived, and gives the others an error.
func (d *delivery) settle(ctx context.Context, otherwise error) error {
	settler, ok := d.destination.(adapter.Settler)
	if !ok {
		for i := range d.attempt.Errors {
			d.attempt.Errors[i] = fault.Permanent.Wrap(errors.New("the port's destination was changed during a delivery, which may have arrived"))
		}
		return nil
	}
	asked := d.attempt
	asked.Messages = nil
	delivered, err := settler.Settle(ctx, &asked, d.lane.Open.Intent)
	if err != nil {
		return fmt.Errorf("finding out whether the last attempt arrived: %w", err)
	}
	for i, own := range d.attempt.Errors {
		if d.attempt.Errors[i] = cmp.Or(own, otherwise); delivered[i] {
			d.attempt.Errors[i] = nil
		}
	}
	return nil
}
