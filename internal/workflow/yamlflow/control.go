package yamlflow

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"trestle/internal/expr"
	"trestle/internal/setting"
	"trestle/internal/workflow"
)

type ifStep struct {
	Condition expr.Template `key:"if" required:"true" help:"Runs then if the condition is true, and otherwise else."`
	Then      Steps         `key:"then" help:"The steps for true."`
	Else      Steps         `key:"else" help:"The steps for false."`
}

func (s *ifStep) compile(c *compiler) error {
	test, err := condition("if", s.Condition)
	branch := c.emit("if", nil)
	c.block(s.Then)
	if len(s.Else) == 0 {
		c.set(branch, workflow.Jump{Unless: test, Target: c.next()})
		return err
	}
	skip := c.emit("", nil)
	c.set(branch, workflow.Jump{Unless: test, Target: c.next()})
	c.block(s.Else)
	c.set(skip, workflow.Jump{Target: c.next()})
	return err
}

type switchStep struct {
	Value   expr.Template        `key:"switch" required:"true" help:"Runs the case whose name is the value, as text."`
	Cases   setting.Named[Steps] `key:"cases" required:"true" help:"The steps for each value."`
	Default *Steps               `key:"default" help:"The steps for any other value. Without them such a value fails the step; [] does nothing."`
}

func (s *switchStep) compile(c *compiler) error {
	const chosen = "$switch"
	var names []string
	for _, entry := range s.Cases {
		names = append(names, entry.Name)
	}
	c.emit("switch", workflow.Do(func(t *workflow.Thread) error {
		text, err := s.Value.Text(t.Message())
		if err == nil && s.Default == nil && !slices.Contains(names, text) {
			err = fmt.Errorf("there is no case for %q, and no default", brief(text))
		}
		t.Declare(chosen, text)
		t.Note(brief(text), "")
		return err
	}))
	var exits []int
	for _, entry := range s.Cases {
		test := c.emit("", nil)
		c.block(entry.Value)
		exits = append(exits, c.emit("", nil))
		c.set(test, workflow.Jump{Target: c.next(), Unless: func(t *workflow.Thread) (bool, error) {
			text, _ := t.Variable(chosen)
			return text == entry.Name, nil
		}})
	}
	if s.Default != nil {
		c.block(*s.Default)
	}
	c.jumpHere(exits)
	return nil
}

func (c *compiler) jumpHere(from []int) {
	for _, pc := range from {
		c.set(pc, workflow.Jump{Target: c.next()})
	}
}

type whileStep struct {
	Condition expr.Template `key:"while" required:"true" help:"Repeats steps for as long as the condition is true."`
	Steps     Steps         `key:"steps" required:"true" help:"The steps of one round."`
	Limit     int           `key:"limit" default:"10000" help:"After this many rounds with no wait or receive between them, the loop counts as endless and the instance is suspended. Resuming it allows as many again."`
}

func (s *whileStep) compile(c *compiler) error {
	test, err := condition("while", s.Condition)
	top := c.emit("while", nil)
	c.block(s.Steps)
	c.emit("", workflow.Jump{Target: top, Limit: max(s.Limit, 1)})
	c.set(top, workflow.Jump{Unless: test, Target: c.next()})
	return err
}

// mostPasses bounds the threads of one foreach, since each is stored with the instance.
const mostPasses = 1000

type foreachStep struct {
	Items       value  `key:"foreach" required:"true" help:"Runs steps for each item of a list, with its place from 0 as index. An item that is a message becomes the current one of its pass."`
	Steps       Steps  `key:"steps" required:"true" help:"The steps of one pass."`
	As          string `key:"as" default:"item" help:"The variable that holds the item."`
	Concurrency int    `key:"concurrency" default:"1" help:"How many passes may be under way at once, up to 1000."`
}

func (s *foreachStep) compile(c *compiler) error {
	if s.Concurrency < 1 || s.Concurrency > mostPasses {
		return setting.Wrong("concurrency", fmt.Errorf("it must be from 1 to %d", mostPasses))
	}
	fork := c.emit("foreach", nil)
	body := c.thread(s.Steps, s.As, "index")
	c.set(fork, workflow.Fork{Branches: []int{body}, Items: s.items, Item: s.As, Index: "index", Concurrency: s.Concurrency, Join: c.next()})
	return nil
}

func (s *foreachStep) items(t *workflow.Thread) ([]any, error) {
	result, err := s.Items.evaluate(t)
	if err == nil {
		result, err = workflow.Storable(result)
	}
	items, isList := result.([]any)
	if err == nil && !isList {
		err = fmt.Errorf("expected a list, got %s", brief(result))
	}
	return items, err
}

type parallelStep struct {
	Branches []branch `key:"parallel" required:"true" help:"Runs branches side by side, each with a copy of the current message, and goes on when all have ended."`
}

type branch struct {
	Steps Steps `key:"steps" required:"true" help:"The steps of one branch."`
}

func (s *parallelStep) compile(c *compiler) error {
	fork := c.emit("parallel", nil)
	var starts []int
	for _, b := range s.Branches {
		starts = append(starts, c.thread(b.Steps))
	}
	c.set(fork, workflow.Fork{Branches: starts, Concurrency: len(starts), Join: c.next()})
	return nil
}

type tryStep struct {
	Steps      Steps  `key:"try" required:"true" help:"Runs steps. If one fails, the try steps that had finished inside this one are compensated, last first, and then catch runs."`
	Catch      *Steps `key:"catch" help:"The steps after a failure, which is in error.message, error.code and error.step. [] ignores it. Without catch, the failure passes on to an outer try, or suspends the instance."`
	Compensate Steps  `key:"compensate" help:"The steps that undo this one, should a try around it fail later. They get the message and the variables that it ended with, but see and change the latest value of a variable that they set."`
}

func (s *tryStep) compile(c *compiler) error {
	if s.Catch == nil && len(s.Compensate) == 0 {
		return errors.New("a try needs catch or compensate")
	}
	if c.catching > 0 && s.Catch != nil {
		defer c.keepError()()
	}
	try := c.emit("", workflow.Try{})
	c.block(s.Steps)
	commit := c.emit("", workflow.Commit{})
	exits := []int{c.emit("", nil)}
	if len(s.Compensate) > 0 {
		c.set(commit, c.compensation(s.Compensate))
	}
	if s.Catch != nil {
		c.set(try, workflow.Try{Handler: c.emit("catch", workflow.Compensate{})})
		for _, member := range []string{"message", "code", "step", "place"} {
			c.variables = append(c.variables, workflow.ErrorVariable+"."+member)
		}
		c.catching++
		c.block(*s.Catch)
		c.catching--
	}
	c.jumpHere(exits)
	return nil
}

// keepError sets aside the failure that a catch deals with, and returns what brings it back after a try within that catch.
func (c *compiler) keepError() (restore func()) {
	kept := fmt.Sprint("$error", c.catching)
	move := func(from, to string) {
		c.emit("", workflow.Do(func(t *workflow.Thread) error {
			failure, _ := t.Variable(from)
			t.Declare(to, failure)
			return nil
		}))
	}
	move(workflow.ErrorVariable, kept)
	return func() { move(kept, workflow.ErrorVariable) }
}

// compensation compiles steps that see the variables as their try left them, but for those that they set themselves.
func (c *compiler) compensation(steps Steps) workflow.Commit {
	read, set := len(c.read), len(c.assigned)
	commit := workflow.Commit{Compensation: c.thread(steps)}
	for _, name := range c.read[read:] {
		if name, _, _ = strings.Cut(name, "."); name != workflow.ErrorVariable && name != "params" && !slices.Contains(c.assigned[set:], name) {
			commit.Keeps = append(commit.Keeps, name)
		}
	}
	return commit
}

type failStep struct {
	Message expr.Template `key:"fail" required:"true" help:"Fails with this message. Unless a try catches that, the instance is suspended."`
	Code    expr.Template `key:"code" help:"A word by which catch can tell failures apart."`
}

func (s *failStep) compile(c *compiler) error {
	c.emit("fail", workflow.Do(func(t *workflow.Thread) error {
		text, textErr := s.Message.Text(t.Message())
		code, codeErr := s.Code.Text(t.Message())
		return cmp.Or(textErr, codeErr, error(&workflow.Failure{Message: text, Code: code}))
	}))
	return nil
}

type suspendStep struct {
	Reason expr.Template `key:"suspend" required:"true" help:"Suspends the instance with this reason. Resuming it goes on with the next step."`
}

func (s *suspendStep) compile(c *compiler) error {
	c.emit("suspend", workflow.Do(func(t *workflow.Thread) error {
		reason, err := s.Reason.Text(t.Message())
		return cmp.Or(err, t.Suspend(reason))
	}))
	return nil
}

type stopStep struct {
	Reason string `key:"stop" help:"Ends the instance, with all its branches, as finished. Any text is kept in its history."`
}

func (s *stopStep) compile(c *compiler) error {
	c.emit(strings.TrimSpace("stop "+s.Reason), workflow.End{All: true})
	return nil
}
