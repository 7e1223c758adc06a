package yamlflow

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"trestle/internal/expr"
	"trestle/internal/message"
	"trestle/internal/setting"
	"trestle/internal/workflow"
)

// correlation is properties, each with the value that a message must have.
type correlation = setting.Named[expr.Template]

// correlationSet makes messages be looked up by some properties, and returns those in the order of a key.
func (c *compiler) correlationSet(names []string) []string {
	names = slices.Compact(slices.Sorted(slices.Values(names)))
	if !slices.ContainsFunc(c.program.Correlations, func(set []string) bool { return slices.Equal(set, names) }) {
		c.program.Correlations = append(c.program.Correlations, names)
	}
	c.Uses(c.node, expr.Uses{Names: names}, nil)
	return names
}

func (c *compiler) key(values correlation) func(*workflow.Thread) (string, error) {
	templates := map[string]expr.Template{}
	for _, entry := range values {
		templates[entry.Name] = entry.Value
	}
	names := c.correlationSet(slices.Collect(maps.Keys(templates)))
	return func(t *workflow.Thread) (string, error) {
		var err error
		key, _ := workflow.Key(names, func(name string) (value message.Value, ok bool) {
			value, err = templates[name].Property(t.Message())
			return value, err == nil
		})
		t.Note(key, "")
		return key, err
	}
}

func (c *compiler) correlateStart(properties []string) {
	c.correlates = true
	names := c.correlationSet(properties)
	c.emit("correlate", workflow.Do(func(t *workflow.Thread) error {
		key, ok := workflow.Key(names, t.Message().Get)
		if !ok {
			return fmt.Errorf("the message needs the properties %s", strings.Join(names, ", "))
		}
		t.Subscribe(key)
		t.Note(key, "")
		return nil
	}))
}

type correlateStep struct {
	Values correlation `key:"correlate" required:"true" help:"From now on, messages whose properties have these values come to this instance, and wait there for a receive step. Put it before the send that such a message answers."`
}

func (s *correlateStep) compile(c *compiler) error {
	c.correlates = true
	key := c.key(s.Values)
	c.emit("correlate", workflow.Do(func(t *workflow.Thread) error {
		key, err := key(t)
		if err == nil {
			t.Subscribe(key)
		}
		return err
	}))
	return nil
}

// receiving is the settings of every step that takes a message, but for its filter.
type receiving struct {
	Correlate correlation `key:"correlate" help:"The values that the message's properties must have. They count only while the step waits. Without them, the instance's correlations decide."`
	As        string      `key:"as" help:"A variable that keeps the message."`
}

func (c *compiler) receiveCase(filter *expr.Filter, values correlation) workflow.Case {
	c.program.Receives = append(c.program.Receives, filter)
	if filter != c.filter {
		c.UsesFilter(c.node, filter)
	}
	result := workflow.Case{Receive: len(c.program.Receives), Target: c.next()}
	if len(values) > 0 {
		result.Key = c.key(values)
	} else if c.uncorrelated == nil {
		c.uncorrelated = c.node
	}
	return result
}

// received compiles what follows a message's arrival, and returns the case that leads there.
func (r *receiving) received(c *compiler, filter *expr.Filter) (workflow.Case, error) {
	result := c.receiveCase(filter, r.Correlate)
	if r.As != "" {
		c.emit("", workflow.Do(func(t *workflow.Thread) error { return t.Set(r.As, t.Snapshot()) }))
	}
	return result, c.declare(r.As)
}

type receiveStep struct {
	Filter *expr.Filter `key:"receive" required:"true" help:"Waits for a message that matches this filter and the correlation. It becomes the current message."`
	receiving
	Timeout *moment `key:"timeout" help:"How long to wait before the step fails with the code Timeout."`
}

func (s *receiveStep) compile(c *compiler) error {
	await := c.emit("receive", nil)
	arrival, err := s.received(c, s.Filter)
	cases := []workflow.Case{arrival}
	if s.Timeout != nil {
		cases = append(cases, workflow.Case{Until: s.Timeout.until, Timeout: true})
	}
	c.set(await, workflow.Await{Cases: cases})
	return err
}

type waitStep struct {
	Until moment `key:"wait" required:"true" help:"Waits for a length of time such as 30s or 2d, or until a time."`
}

func (s *waitStep) compile(c *compiler) error {
	c.emit("wait", workflow.Await{Cases: []workflow.Case{{Until: s.Until.until, Target: c.next() + 1}}})
	return nil
}

type firstStep struct {
	Events []event `key:"first" required:"true" help:"Waits for the first of several events, each a receive or a wait, and runs its steps."`
}

type event struct {
	Filter *expr.Filter `key:"receive" help:"The filter of a message to wait for."`
	receiving
	Until *moment `key:"wait" help:"A length of time, or a time, to wait for."`
	Steps Steps   `key:"steps" help:"What follows this event."`
}

func (s *firstStep) compile(c *compiler) (err error) {
	if len(s.Events) == 0 {
		return errors.New("there is no event to wait for")
	}
	await := c.emit("first", nil)
	var cases []workflow.Case
	var exits []int
	for _, e := range s.Events {
		var next workflow.Case
		switch {
		case (e.Filter == nil) == (e.Until == nil):
			return errors.New("each event is either a receive or a wait")
		case e.Until != nil:
			next = workflow.Case{Until: e.Until.until, Target: c.next()}
		default:
			if next, err = e.received(c, e.Filter); err != nil {
				return err
			}
		}
		c.block(e.Steps)
		cases, exits = append(cases, next), append(exits, c.emit("", nil))
	}
	c.set(await, workflow.Await{Cases: cases})
	c.jumpHere(exits)
	return nil
}
