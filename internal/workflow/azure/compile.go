package azure

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"trestle/internal/fault"
	"trestle/internal/workflow"
	"trestle/internal/workflow/azure/wdl"
)

// action is an activity or an action.
type action struct {
	name, kind string // the kind is in lower case
	source     any
	after      map[string][]string // the statuses, in lower case, in which it runs after others
	retries    int
	retryEvery time.Duration
}

type compiler struct {
	Env
	Settings
	file     *File
	program  *workflow.Program
	problems []error

	functions []string
	// body compiles the current action, and actionsIn lists those directly in a container.
	body      func()
	actionsIn func(container any) []*action
	current   *action
	// handled says that something runs after a failure here. Otherwise a failure suspends the instance at its step.
	handled bool
	results []string // of the actions so far in the innermost loop
	depth   int
}

func (c *compiler) refuse(format string, args ...any) {
	err := c.file.Place(c.current.name).Errorf("%s: %s", c.current.name, fmt.Sprintf(format, args...))
	if !slices.ContainsFunc(c.problems, func(other error) bool { return other.Error() == err.Error() }) {
		c.problems = append(c.problems, err)
	}
}

func (c *compiler) check(err error) {
	if err != nil {
		c.refuse("%v", err)
	}
}

func (c *compiler) next() int { return len(c.program.Steps) }

func (c *compiler) emit(label string, instruction workflow.Instruction) int {
	c.program.Steps = append(c.program.Steps, workflow.Step{Instruction: instruction, Label: label, Place: c.file.Place(c.current.name)})
	return c.next() - 1
}

func (c *compiler) set(pc int, instruction workflow.Instruction) {
	c.program.Steps[pc].Instruction = instruction
}
func (c *compiler) jumpHere(pc int)           { c.set(pc, workflow.Jump{Target: c.next()}) }
func (c *compiler) on(t *workflow.Thread) run { return run{Thread: t, settings: &c.Settings} }

func (c *compiler) value(written any) wdl.Value {
	value, err := wdl.Compile(written, c.functions)
	c.check(err)
	return value
}

func (c *compiler) condition(written any) func(*workflow.Thread) (bool, error) {
	value, err := wdl.Condition(written, c.functions)
	c.check(err)
	return func(t *workflow.Thread) (bool, error) { return wdl.Holds(value, c.on(t)) }
}

// do compiles an action that evaluates its inputs and gives its outputs at once.
func (c *compiler) do(inputs any, act func(r run, inputs any) (outputs any, err error)) {
	name, value := c.current.name, c.value(inputs)
	c.emit(name, workflow.Do(func(t *workflow.Thread) error {
		result, err := value(c.on(t))
		if err == nil {
			result, err = act(c.on(t), result)
		}
		if err != nil {
			return err
		}
		return conclude(t, name, succeeded, result, nil)
	}))
}

// job is the part of an action that runs outside the store. It may give outputs together with an error.
type job func(ctx context.Context) (outputs any, err error)

// perform compiles an action that works outside the store.
func (c *compiler) perform(inputs any, prepare func(r run, inputs any) (job, error)) {
	name, value, handled := c.current.name, c.value(inputs), c.handled
	c.emit(name, workflow.Perform(func(t *workflow.Thread) (workflow.Job, error) {
		evaluated, err := value(c.on(t))
		if err != nil {
			return nil, err
		}
		work, err := prepare(c.on(t), evaluated)
		return func(ctx context.Context) (func(*workflow.Thread) error, error) {
			outputs, err := work(ctx)
			// A server that is away is waited for, unless the author has said what to do instead.
			if class := fault.Of(err); class.Waits() && !handled {
				return nil, err
			} else if err != nil {
				err = &workflow.Failure{Message: err.Error(), Code: map[bool]string{true: "Permanent", false: "Transient"}[class == fault.Permanent]}
			}
			return func(t *workflow.Thread) error { return cmp.Or(conclude(t, name, succeeded, outputs, nil), err) }, nil
		}, err
	}))
}

// container compiles actions that depend on one another. Those that are ready together run side by side.
func (c *compiler) container(source any) {
	const deepest = 32
	outer, handled, actions := c.current, c.handled, c.actionsIn(source)
	defer func() { c.current, c.handled, c.depth = outer, handled, c.depth-1 }()
	if c.depth++; c.depth > deepest {
		c.refuse("it nests more than %d deep", deepest)
		return
	}
	for _, a := range actions {
		for _, statuses := range a.after {
			c.handled = c.handled || !slices.Equal(statuses, []string{"succeeded"})
		}
	}
	done := map[string]bool{}
	for waiting := slices.Clone(actions); len(waiting) > 0; {
		var ready []*action
		waiting = slices.DeleteFunc(waiting, func(a *action) bool {
			blocked := slices.ContainsFunc(slices.Collect(maps.Keys(a.after)), func(name string) bool { return !done[name] })
			if !blocked {
				ready = append(ready, a)
			}
			return !blocked
		})
		if len(ready) == 0 {
			c.current = waiting[0]
			c.refuse("it waits for something that is not beside it, or for itself")
			return
		}
		c.together(ready)
		for _, a := range ready {
			done[a.name] = true
		}
	}
	if c.current = outer; c.handled {
		c.emit("", workflow.Do(func(t *workflow.Thread) error { return c.on(t).outcome(actions) }))
	}
}

func (c *compiler) together(ready []*action) {
	if len(ready) == 1 {
		c.action(ready[0])
		return
	}
	fork := c.emit("", nil)
	var branches []int
	for _, a := range ready {
		branches = append(branches, c.next())
		c.action(a)
		c.emit("", workflow.End{})
	}
	c.set(fork, workflow.Fork{Branches: branches, Concurrency: len(branches), Join: c.next()})
}

// outcome fails if an action that nothing waits for has failed, or was skipped after one that has.
func (r run) outcome(actions []*action) error {
	pending := slices.DeleteFunc(slices.Clone(actions), func(a *action) bool {
		return slices.ContainsFunc(actions, func(other *action) bool { return other.after[a.name] != nil })
	})
	for i := 0; i < len(pending); i++ {
		switch a := pending[i]; r.status(a.name) {
		case failed:
			result, _ := r.result("actions", a.name)
			return &workflow.Failure{Message: a.name + " failed: " + wdl.TextAt(result, "error", "message"), Code: "ActionFailed"}
		case skipped:
			for _, parent := range actions {
				if a.after[parent.name] != nil && !slices.Contains(pending, parent) {
					pending = append(pending, parent)
				}
			}
		}
	}
	return nil
}

func (c *compiler) action(a *action) {
	c.current, c.results = a, append(c.results, resultOf+strings.ToLower(a.name))
	if !c.handled {
		c.attempts(a)
		return
	}
	gate, try := c.emit("", nil), c.emit("", nil)
	c.attempts(a)
	c.emit("", workflow.Commit{})
	exit := c.emit("", nil)
	c.set(try, workflow.Try{Handler: c.emit("", workflow.Compensate{})})
	c.emit("", workflow.Do(func(t *workflow.Thread) error {
		failure, _ := t.Variable(workflow.ErrorVariable)
		outputs, _ := c.on(t).result("outputs", a.name)
		code := wdl.At(failure, "code")
		return conclude(t, a.name, failed, outputs, map[string]any{"message": wdl.At(failure, "message"), "code": code, "errorCode": code})
	}))
	c.jumpHere(exit)
	c.set(gate, workflow.Jump{Target: c.next(), Unless: func(t *workflow.Thread) (bool, error) {
		for name, statuses := range a.after {
			if status := c.on(t).status(name); !slices.Contains(statuses, strings.ToLower(status)) &&
				(status == skipped || !slices.Contains(statuses, "completed")) {
				return false, conclude(t, a.name, skipped, nil, nil)
			}
		}
		return true, t.Set(resultOf+strings.ToLower(a.name), nil)
	}})
}

// attempts compiles an action with its retries. The last try stands outside their handler, so that it fails at its own step.
func (c *compiler) attempts(a *action) {
	defer func() { c.current = a }()
	if a.retries == 0 {
		c.body()
		return
	}
	tries := "tries:" + a.name
	c.emit("", workflow.Do(func(t *workflow.Thread) error { t.Declare(tries, 0); return nil }))
	try := c.emit("", nil)
	c.body()
	c.emit("", workflow.Commit{})
	exit := c.emit("", nil)
	c.set(try, workflow.Try{Handler: c.emit("", workflow.Compensate{})})
	c.emit("", workflow.Do(func(t *workflow.Thread) error {
		// A Logic App repeats only what may pass.
		if failure, _ := t.Variable(workflow.ErrorVariable); c.LogicApp != "" && wdl.At(failure, "code") != "Transient" {
			return &workflow.Failure{Message: wdl.TextAt(failure, "message"), Code: wdl.TextAt(failure, "code")}
		}
		return nil
	}))
	c.sleep("", func(r run) (time.Time, error) { return r.Now().Add(a.retryEvery), nil })
	c.emit("", workflow.Jump{Target: try, Unless: func(t *workflow.Thread) (bool, error) {
		count, _ := t.Variable(tries)
		t.Declare(tries, count.(int)+1)
		return count.(int)+1 >= a.retries, nil
	}})
	c.body()
	c.jumpHere(exit)
}
