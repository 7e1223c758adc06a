package engine

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"trestle/internal/fault"
	"trestle/internal/message"
	"trestle/internal/step"
	"trestle/internal/store"
)

// pipeline is a receive port's steps, parted at the first that can make many messages of one.
type pipeline struct {
	port          string
	before, after []step.Named
	splitter      step.Splitter // nil when each arrival is one message
	splitStage    string
	wholeFile     bool
}

func newPipeline(port *ReceivePort) *pipeline {
	p := &pipeline{port: store.PortKey(store.ReceivePort, port.Name), after: port.Steps, wholeFile: port.WholeFile}
	for i, named := range port.Steps {
		if splitter, ok := named.Step.(step.Splitter); ok {
			p.before, p.splitter, p.splitStage, p.after = port.Steps[:i], splitter, named.Name, port.Steps[i+1:]
			break
		}
	}
	return p
}

// reading is the messages of one source, in order.
type reading struct {
	pipeline *pipeline
	source   *message.Source // with what the steps before the split added
	stages   []message.Stage
	records  step.Records
	ahead    *message.Message // read, and to be given first
	last     *message.Message // to be given when there are no more records
	// position is the offset below which records have been given, in this run or an earlier one.
	position int64
	ended    bool
}

// open starts reading a source at a position. An error means that something is away.
func (p *pipeline) open(ctx context.Context, source *message.Source, position int64) (*reading, error) {
	whole := message.New(source)
	r := &reading{pipeline: p, source: source, position: position}
	if cause, bad := source.Properties.Get(message.Fault); bad {
		r.last = r.rest(&step.Failure{Stage: "receive", Err: errors.New(cause.Text)})
		return r, nil
	}
	if p.splitter == nil {
		r.last = whole
		return r, nil
	}
	var err error
	if r.stages, err = step.RunAll(ctx, p.before, []*message.Message{whole}); err != nil {
		return nil, err
	}
	if whole.Err != nil {
		r.last = r.rest(whole.Err)
		return r, nil
	}
	if len(whole.Own) > 0 {
		derived := *source
		derived.Properties = slices.Concat(source.Properties, whole.Own).Current()
		r.source = &derived
	}
	err = step.Safely(func() (err error) {
		r.records, err = p.splitter.Split(whole)
		return err
	})
	return r, r.giveUp(err)
}

// giveUp ends the reading with a message that stands for all that is unread, unless err only means that the store is away.
func (r *reading) giveUp(err error) error {
	if err == nil || fault.Of(err).Waits() {
		return err
	}
	r.records, r.last = nil, r.rest(&step.Failure{Stage: r.pipeline.splitStage, Err: err})
	return nil
}

func (r *reading) rest(cause error) *message.Message { return restOf(r.source, r.position, cause) }

func restOf(source *message.Source, position int64, cause error) *message.Message {
	m := message.New(source)
	m.Record.Offset, m.Err = position, cause
	return m
}

// catchUp reads past the records that were given in an earlier run.
func (r *reading) catchUp() (err error) {
	position := r.position
	r.position-- // the offset of the last of them
	if r.ahead, err = r.next(new(arena)); r.ahead != nil && r.ahead.Record.Offset < position {
		if r.ahead.Record.Length == message.Rest {
			r.ahead.Record.Offset = position
		} else {
			r.ahead = nil
		}
	}
	r.position, r.ended = max(r.position, position), false
	return err
}

// next returns the next message, or nil after the last.
func (r *reading) next(room *arena) (*message.Message, error) {
	if m := r.ahead; m != nil {
		r.ahead = nil
		return m, nil
	}
	for r.records != nil {
		m := room.message(r.source)
		err := step.Safely(func() error { return r.records.Next(m) })
		switch {
		case err == io.EOF: //nolint:errorlint // a wrapped EOF is a file that ends too soon
			r.records = nil
		case err != nil:
			if err = r.giveUp(err); err != nil {
				return nil, err
			}
		case m.Record.Offset >= r.position:
			if r.position = m.Record.Offset + 1; m.Err != nil {
				m.Err = &step.Failure{Stage: r.pipeline.splitStage, Err: m.Err}
			}
			room.keep()
			return m, nil
		}
	}
	last := r.last
	r.last, r.ended = nil, true
	return last, nil
}

// fill adds messages to a batch until it holds limit, or is heavy, or the reading has ended.
func (r *reading) fill(batch *message.Batch, room *arena, limit, maxWeight int) error {
	for weight := 0; len(batch.Messages) < limit && weight < maxWeight && !r.ended; {
		m, err := r.next(room)
		if err != nil {
			return err
		}
		if m != nil {
			batch.Add(m)
			weight += m.Weight()
		}
	}
	return nil
}

// finish takes a batch that this reading, or ones like it, filled through the remaining steps and the filters.
func (r *reading) finish(ctx context.Context, batch *message.Batch, router *router) (*routed, error) {
	batch.Stages = slices.Clone(r.stages)
	if r.pipeline.splitter != nil {
		batch.Stages = append(batch.Stages, message.Stage{Name: r.pipeline.splitStage, At: time.Now()})
	}
	stages, err := step.RunAll(ctx, r.pipeline.after, batch.Messages)
	if err != nil {
		return nil, err
	}
	batch.Stages = append(batch.Stages, stages...)
	result := newRouted(batch)
	result.route(router, batch.Messages...)
	return result, nil
}

// rejectFile returns the message that stands for a whole source of which one record has failed.
func rejectFile(failed *message.Message) *message.Message {
	cause := fmt.Errorf("%w (no record of this file was published)", failed.Err)
	m := restOf(failed.Source, 0, cause)
	m.Record.Line = failed.Record.Line
	return m
}

// arena hands out messages, and room for their properties, from a few allocations.
type arena struct {
	messages   []message.Message
	properties message.Properties
	size       int
}

// propertyRoom is what most messages need; one with more grows its own list.
const propertyRoom = 3

// message returns a blank message, which is used again unless it is kept.
func (a *arena) message(source *message.Source) *message.Message {
	if len(a.messages) == 0 {
		a.size = min(2*a.size+2, 125)
		a.messages, a.properties = make([]message.Message, a.size), make(message.Properties, a.size*propertyRoom)
	}
	a.messages[0] = message.Message{Source: source, Own: a.properties[:0:propertyRoom]}
	return &a.messages[0]
}

func (a *arena) keep() { a.messages, a.properties = a.messages[1:], a.properties[propertyRoom:] }
