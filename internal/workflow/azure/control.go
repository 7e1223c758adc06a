package azure

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"trestle/internal/message"
	"trestle/internal/workflow"
	"trestle/internal/workflow/azure/wdl"
)

// succeed ends an action that has no outputs of its own.
func (c *compiler) succeed() {
	name := c.current.name
	c.emit("", workflow.Do(func(t *workflow.Thread) error { return conclude(t, name, succeeded, nil, nil) }))
}

// scope compiles a container in which the results of actions start afresh: the whole run, or one pass of a loop.
func (c *compiler) scope(container any, begin func(*workflow.Thread) error) {
	outer := c.results
	c.results = nil
	first := c.emit("", nil)
	c.container(container)
	results := c.results
	c.results = outer
	c.set(first, workflow.Do(func(t *workflow.Thread) error {
		for _, name := range results {
			t.Declare(name, nil)
		}
		return begin(t)
	}))
}

func (c *compiler) sleep(label string, until func(run) (time.Time, error)) {
	c.emit(label, workflow.Await{Cases: []workflow.Case{{Target: c.next() + 1, Until: func(t *workflow.Thread) (time.Time, error) { return until(c.on(t)) }}}})
}

func (c *compiler) wait(count, unit, timestamp any) {
	value := c.value([]any{count, unit, timestamp})
	c.sleep(c.current.name, func(r run) (time.Time, error) {
		evaluated, err := value(r)
		if err != nil {
			return time.Time{}, err
		}
		given := items(evaluated)
		if timestamp != nil {
			at, err := wdl.ParseTime(wdl.Text(given[2]), r.Now)
			return time.Unix(max(at.Unix(), 1), int64(at.Nanosecond())), err
		}
		count, err := strconv.Atoi(wdl.Text(given[0]))
		if err != nil {
			return time.Time{}, fmt.Errorf("%q is not a whole number", wdl.Text(given[0]))
		}
		return wdl.Shift(r.Now(), count, wdl.Text(given[1]))
	})
	c.succeed()
}

func (c *compiler) branch(condition, then, otherwise any) {
	test, fork := c.condition(condition), c.emit(c.current.name, nil)
	c.container(then)
	skip := c.emit("", nil)
	c.set(fork, workflow.Jump{Unless: test, Target: c.next()})
	c.container(otherwise)
	c.jumpHere(skip)
	c.succeed()
}

type switchCase struct{ value, container any }

func (c *compiler) choose(on any, cases []switchCase, otherwise any) {
	chosen, value := "switch:"+c.current.name, c.value(on)
	c.emit(c.current.name, workflow.Do(func(t *workflow.Thread) error {
		result, err := value(c.on(t))
		t.Declare(chosen, wdl.Text(result))
		t.Note(fmt.Sprintf("%.200s", wdl.Text(result)), "")
		return err
	}))
	var exits []int
	for _, one := range cases {
		test := c.emit("", nil)
		c.container(one.container)
		exits = append(exits, c.emit("", nil))
		c.set(test, workflow.Jump{Target: c.next(), Unless: func(t *workflow.Thread) (bool, error) {
			text, _ := t.Variable(chosen)
			return text == wdl.Text(one.value), nil
		}})
	}
	c.container(otherwise)
	for _, exit := range exits {
		c.jumpHere(exit)
	}
	c.succeed()
}

func asList(value any, err error) ([]any, error) {
	list, ok := value.([]any)
	if err == nil && !ok {
		err = fmt.Errorf("expected an array, got %.100s", cmp.Or(wdl.Text(value), "nothing"))
	}
	return list, err
}

// each compiles a loop. Where failures are handled, one pass that fails does not stop the others, but fails the loop at its end.
func (c *compiler) each(list, container any, concurrency int) {
	name, value := strings.ToLower(c.current.name), c.value(list)
	failure := "failure:" + name
	c.emit("", workflow.Do(func(t *workflow.Thread) error { t.Declare(failure, nil); return nil }))
	fork := c.emit(c.current.name, nil)
	try := c.emit("", workflow.Try{})
	c.scope(container, func(t *workflow.Thread) error {
		item, _ := t.Variable(innermost)
		t.Declare(itemOf+name, item)
		return nil
	})
	c.emit("", workflow.End{})
	if c.handled {
		c.set(try, workflow.Try{Handler: c.emit("", workflow.Compensate{})})
		c.emit("", workflow.Do(func(t *workflow.Thread) error {
			cause, _ := t.Variable(workflow.ErrorVariable)
			return t.Set(failure, wdl.At(cause, "message"))
		}))
		c.emit("", workflow.End{})
	}
	c.set(fork, workflow.Fork{
		Branches: []int{try}, Item: innermost, Index: indexOf + name, Concurrency: min(max(concurrency, 1), 50), Join: c.next(),
		Items: func(t *workflow.Thread) ([]any, error) { return asList(value(c.on(t))) },
	})
	c.emit("", workflow.Do(func(t *workflow.Thread) error {
		if cause, _ := t.Variable(failure); cause != nil {
			return &workflow.Failure{Message: wdl.Text(cause), Code: "ActionFailed"}
		}
		return nil
	}))
	c.succeed()
}

// repeat compiles a loop whose body runs first. It ends at its condition, or after some rounds (if above 0) or some time.
func (c *compiler) repeat(condition, container any, rounds int, timeout time.Duration) {
	const endless = 100_000
	name, test := strings.ToLower(c.current.name), c.condition(condition)
	index, deadline := indexOf+name, "deadline:"+name
	c.emit("", workflow.Do(func(t *workflow.Thread) error {
		t.Declare(index, 0)
		t.Declare(deadline, t.Now().Add(timeout))
		return nil
	}))
	top := c.next()
	c.container(container)
	c.emit(c.current.name, workflow.Jump{Target: top, Limit: endless, Unless: func(t *workflow.Thread) (bool, error) {
		done, err := test(t)
		round, _ := t.Variable(index)
		until, _ := t.Variable(deadline)
		late := t.Now().After(until.(time.Time))
		if err == nil && !done && late && c.DataFactory != "" {
			err = &workflow.Failure{Message: "the loop timed out", Code: "Timeout"}
		} else if err == nil {
			t.Declare(index, round.(int)+1)
		}
		return done || late || round.(int)+1 == rounds, err
	}})
	c.succeed()
}

// change compiles an action that gives a variable a new value, from its old one and the action's.
func (c *compiler) change(name, written any, update func(old, value any) (any, error)) {
	key := variableOf + strings.ToLower(wdl.Text(name))
	c.do(written, func(r run, value any) (any, error) {
		old, err := r.Call("variables", []any{name})
		if err == nil {
			value, err = update(old, value)
		}
		if err != nil {
			return nil, err
		}
		r.Note("", fmt.Sprintf("%.200s", wdl.Text(value)))
		about := map[string]any{"name": name, "value": value}
		if c.LogicApp != "" {
			about = map[string]any{"body": about}
		}
		return about, r.Set(key, value)
	})
}

func replace(_, value any) (any, error) { return value, nil }

func appendItem(old, value any) (any, error) {
	list, err := asList(old, nil)
	return append(slices.Clip(list), value), err
}

// project compiles an action that evaluates an expression for each item of an array, and makes its outputs of the items and results.
func (c *compiler) project(list any, each wdl.Value, outputs func(items, results []any) any) {
	c.do(list, func(r run, value any) (any, error) {
		all, err := asList(value, nil)
		results := make([]any, len(all))
		for i := 0; i < len(all) && err == nil; i++ {
			r.item = &all[i]
			results[i], err = each(r)
		}
		return outputs(all, results), err
	})
}

func (c *compiler) filter(list, condition any, outputs func(all, kept []any) any) {
	test, err := wdl.Condition(condition, c.functions)
	c.check(err)
	c.project(list, func(context wdl.Context) (any, error) { return wdl.Holds(test, context) }, func(all, results []any) any {
		kept := []any{}
		for i, item := range all {
			if results[i] == true {
				kept = append(kept, item)
			}
		}
		return outputs(all, kept)
	})
}

// call compiles the start of the workflow that the action is pointed at. outgoing gives what that workflow gets;
// with outputs, the action waits for its reply or its end.
func (c *compiler) call(inputs any, outgoing func(inputs any) (body, arguments any), outputs func(answer any) (any, error)) {
	name, value := c.current.name, c.value(inputs)
	target, ok := lookUp(c.Calls, name)
	if !ok {
		c.refuse("what it runs was not found: name a workflow for it under calls")
		return
	}
	c.check(c.CheckWorkflow(target))
	send := c.emit(name, workflow.Do(func(t *workflow.Thread) error {
		evaluated, err := value(c.on(t))
		if err != nil {
			return err
		}
		body, arguments := outgoing(evaluated)
		sent := t.Send(workflow.ToWorkflow, target, newMessage(t, body, wdl.TextAt(evaluated, "headers", "Content-Type")))
		if outputs != nil {
			t.Request(sent)
		}
		given, _ := arguments.(map[string]any)
		return workflow.Starting(sent, given)
	}))
	if outputs == nil {
		c.succeed()
		return
	}
	c.emit("", workflow.Await{Cases: []workflow.Case{{Answer: true, Resend: send, Target: c.next() + 1}}})
	c.do(nil, func(r run, _ any) (any, error) {
		answer, _ := r.Variable(workflow.AnswerVariable)
		return outputs(answer)
	})
}

// newMessage makes a message that has nothing of the one that started the run.
func newMessage(t *workflow.Thread, body any, contentType string) *message.Message {
	data, own := wdl.Bytes(body)
	return message.New(&message.Source{
		Name: t.Message().Source.Name, ReceivedAt: t.Now(), Body: message.BytesBody(data), ContentType: cmp.Or(contentType, own),
	})
}
