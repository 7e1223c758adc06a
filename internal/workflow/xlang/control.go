package xlang

import (
	"errors"
	"slices"
	"strconv"
	"time"

	"trestle/internal/csharp/library"
	"trestle/internal/csharp/vm"
	"trestle/internal/dotnet/text16"
	"trestle/internal/workflow"
	"trestle/internal/workflow/xlang/odx"
)

// maxRounds is how often a loop may go round without waiting.
const maxRounds = 1_000_000

type test = func(*workflow.Thread) (bool, error)

func (c *compiler) test(code odx.Code) (test, error) {
	compiled, err := c.expression(code, vm.Bool)
	return computed(c, func(r *run) bool {
		holds := compiled.run(r).N != 0
		r.Note("", strconv.FormatBool(holds))
		return holds
	}), err
}

// when compiles steps that run only if a test holds.
func (c *compiler) when(label string, holds test, steps func()) {
	jump := c.emit(label, nil)
	steps()
	c.set(jump, workflow.Jump{Unless: holds, Target: c.next()})
}

func (c *compiler) jumpHere(jumps ...int) {
	for _, jump := range jumps {
		c.set(jump, workflow.Jump{Target: c.next()})
	}
}

func (c *compiler) decide(s *odx.Statement) error {
	holds, err := c.test(s.Code)
	before, exit := c.requested, 0
	c.when("decide", holds, func() {
		c.block(s.Body)
		exit = c.emit("", nil)
	})
	after := c.requested
	c.requested = before
	if c.block(s.Else); c.requested == before {
		c.requested = after
	}
	c.jumpHere(exit)
	return err
}

func (c *compiler) loop(s *odx.Statement) error {
	holds, err := c.test(s.Code)
	start, outer := c.next(), c.around.loops
	c.around.loops = true
	c.when("", holds, func() {
		c.block(s.Body)
		c.line = s.Line
		c.emit("", workflow.Jump{Target: start, Limit: maxRounds})
	})
	c.around.loops = outer
	return err
}

func (c *compiler) parallel(s *odx.Statement) error {
	at, fork := c.emit("parallel", nil), workflow.Fork{Concurrency: len(s.Branches)}
	outer, requested := c.around.parallel, c.requested
	c.around.parallel = true
	for _, branch := range s.Branches {
		fork.Branches, c.requested = append(fork.Branches, c.next()), request{}
		c.block([]*odx.Statement{branch})
		c.emit("", workflow.End{})
	}
	fork.Join, c.around.parallel, c.requested = c.next(), outer, requested
	c.set(at, fork)
	return nil
}

// stop compiles terminate and suspend.
func (c *compiler) stop(s *odx.Statement) error {
	if len(s.Code) == 0 {
		s.Code = words(odx.Token{Line: s.Line}, `""`)
	}
	compiled, err := c.expression(s.Code, vm.String)
	reason := computed(c, func(r *run) string { return text16.Valid(vm.OrEmpty(compiled.run(r).S)) })
	if s.Kind == "terminate" {
		c.release()
	}
	c.emit(s.Kind, workflow.Do(func(t *workflow.Thread) error {
		text, err := reason(t)
		if t.Note("", text); err == nil && s.Kind == "suspend" {
			return t.Suspend(text)
		}
		return err
	}))
	if s.Kind == "terminate" {
		c.emit("", workflow.End{All: true})
	}
	return err
}

// deadline compiles a TimeSpan, or a DateTime, which counts as UTC.
func (c *compiler) deadline(code odx.Code) (func(*workflow.Thread) (time.Time, error), error) {
	compiled, err := c.expression(code, nil)
	if err == nil && compiled.Type == library.DateTime {
		compiled, err = c.expression(slices.Concat(words(code[0], "("), code, words(code[0], ")", "-", "System.DateTime.UtcNow")), nil)
	}
	if err == nil && compiled.Type != library.TimeSpan {
		err = errors.New("a delay needs a TimeSpan or a DateTime")
	}
	const tick, longest = 100 * time.Nanosecond, 200 * 365 * 24 * time.Hour
	return computed(c, func(r *run) time.Time {
		return r.Now().Add(min(max(time.Duration(compiled.run(r).N), 0), longest/tick) * tick)
	}), err
}

// listen waits for the first of some receives and delays, and runs its body.
func (c *compiler) listen(label string, events ...*odx.Statement) error {
	if len(events) == 0 {
		return errors.New("there is nothing to listen for")
	}
	if c.around.held != "" && label != "receive" {
		return errors.New("an atomic scope cannot hold a listen or a delay")
	}
	receives, problems := make([]*receiving, len(events)), make([]error, len(events))
	for i, event := range events {
		if event.Kind == "receive" {
			c.line = event.Line
			receives[i], problems[i] = c.receiving(event)
		}
	}
	shortcuts := make([]int, len(events))
	for i, r := range receives {
		if r != nil {
			shortcuts[i] = c.prepare(r)
		}
	}
	await, requested := c.emit(label, nil), c.requested
	var cases []workflow.Case
	var exits []int
	for i, event := range events {
		next, err := workflow.Case{Target: c.next()}, problems[i]
		if c.line, c.requested = event.Line, requested; receives[i] != nil {
			next, err = c.receive(receives[i], shortcuts[i])
		} else if event.Kind == "delay" {
			next.Until, err = c.deadline(event.Code)
		}
		c.report(err)
		c.block(event.Body)
		cases, exits = append(cases, next), append(exits, c.emit("", nil))
	}
	c.set(await, workflow.Await{Cases: cases})
	if c.jumpHere(exits...); slices.ContainsFunc(cases, func(next workflow.Case) bool { return next.Answer }) && c.requested == requested {
		c.requested = request{}
	}
	return nil
}
