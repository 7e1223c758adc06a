// Package yamlflow compiles the workflows that trestle.yaml spells out.
package yamlflow

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"trestle/internal/adapter"
	"trestle/internal/conn"
	"trestle/internal/expr"
	"trestle/internal/fault"
	"trestle/internal/message"
	"trestle/internal/setting"
	"trestle/internal/step"
	"trestle/internal/workflow"
)

// Settings declares a workflow.
type Settings struct {
	Steps       Steps                                    `key:"steps" help:"What each instance does, unless a file says that."`
	Filter      *expr.Filter                             `key:"filter" help:"The messages that start an instance."`
	From        []setting.Choice[adapter.SourceSettings] `key:"from" help:"Locations, such as a schedule or an http path, whose every arrival starts an instance. They make a receive port with the workflow's name."`
	Params      setting.Named[*setting.Node]             `key:"params" help:"Parameters with their defaults, read as params.name. One without a default must be given."`
	Correlate   *[]string                                `key:"correlate" help:"Properties of the starting message. A later message with the same values goes to that instance if a receive or collect step wants it. With [] all such messages go to one instance."`
	Concurrency int                                      `key:"concurrency" default:"16" help:"The most list, copy, delete and query steps that all its instances have under way at once."`
	Enabled     bool                                     `key:"enabled" default:"true" help:"A workflow that is not enabled is checked for unknown keys only, and nothing starts it."`
}

// Parameters returns the workflow's parameters.
func (s Settings) Parameters() (parameters []workflow.Parameter) {
	for _, parameter := range s.Params {
		parameters = append(parameters, workflow.Parameter{Name: parameter.Name, Default: constant(parameter.Node)})
	}
	return parameters
}

// Kind is the struct that declares a kind of workflow step.
type Kind interface {
	compile(c *compiler) error
}

// Steps is a list of workflow steps as written. Every port step is one too.
type Steps = []setting.Choice[Kind]

var kinds = setting.Kinds[Kind]{
	&sendStep{}, &publishStep{}, &replyStep{}, &receiveStep{}, &correlateStep{}, &collectStep{},
	&letStep{}, &keepStep{}, &useStep{}, &composeStep{},
	&ifStep{}, &switchStep{}, &whileStep{}, &foreachStep{}, &parallelStep{}, &firstStep{}, &waitStep{},
	&tryStep{}, &failStep{}, &suspendStep{}, &stopStep{}, &callStep{}, &startStep{},
	&listStep{}, &copyStep{}, &deleteStep{}, &queryStep{},
}

// Family describes the kinds of step, for the reference.
func Family() setting.Family {
	family := kinds.Family("Workflow-steps")
	family.Includes = reflect.TypeFor[step.Settings]()
	return family
}

// Env is what a workflow may refer to.
type Env struct {
	Connections *conn.Set
	PortSteps   []string
	BuildStep   func(*setting.Node) (step.Named, error)
	// CheckPort and CheckCall refuse a name, or arguments, that the application does not have.
	CheckPort func(name string) error
	CheckCall func(name string, arguments []string) error
	// Uses is told of each template and filter, with the variables that it can see, to hold them against the properties.
	Uses       func(at *setting.Node, uses expr.Uses, variables []string)
	UsesFilter func(at *setting.Node, filter *expr.Filter)
}

// Compile checks a workflow and returns its program.
func Compile(entry setting.Entry[Settings], env Env) (*workflow.Program, error) {
	settings := entry.Value
	c := &compiler{Env: env, node: entry.Node, filter: settings.Filter, variables: []string{"run.id", "run.workflow", "run.started"}}
	c.program = &workflow.Program{Name: entry.Name, Filter: settings.Filter, Concurrency: max(settings.Concurrency, 1)}
	if settings.Filter != nil {
		env.UsesFilter(entry.Node.Get("filter"), settings.Filter)
	}
	c.program.Parameters = settings.Parameters()
	for _, parameter := range settings.Params {
		c.variables = append(c.variables, "params."+parameter.Name)
	}
	if settings.Correlate != nil {
		c.correlateStart(*settings.Correlate)
	}
	c.block(settings.Steps)
	c.node = entry.Node
	c.emit("", workflow.End{})
	if c.uncorrelated != nil && !c.correlates {
		c.problems = append(c.problems, c.uncorrelated.Place.Errorf("no message could find this step: give it, or the workflow, `correlate`"))
	}
	return c.program, errors.Join(c.problems...)
}

type compiler struct {
	Env
	program   *workflow.Program
	filter    *expr.Filter
	node      *setting.Node // of the step being compiled
	variables []string      // that are in sight
	problems  []error

	read, assigned []string // the names that the steps so far use and set, in order
	catching       int      // how many catch blocks are around the step

	correlates   bool          // some step subscribes for the rest of the instance's life
	uncorrelated *setting.Node // a step that relies on that
}

// emit adds an instruction and returns its place, for set to fill in once its targets are known.
func (c *compiler) emit(label string, instruction workflow.Instruction) int {
	c.program.Steps = append(c.program.Steps, workflow.Step{Instruction: instruction, Label: label, Place: c.node.Place})
	return c.next() - 1
}

func (c *compiler) set(pc int, instruction workflow.Instruction) {
	c.program.Steps[pc].Instruction = instruction
}
func (c *compiler) next() int { return len(c.program.Steps) }

func (c *compiler) block(steps Steps) {
	outer := c.node
	for _, entry := range steps {
		c.node = entry.Node
		c.problems = append(c.problems, entry.Blame(c.step(entry.Node)))
	}
	c.node = outer
}

// thread compiles steps that run in a thread of their own, with some variables that only they see.
func (c *compiler) thread(steps Steps, variables ...string) (start int) {
	outer := c.variables
	c.variables, start = append(slices.Clip(outer), variables...), c.next()
	c.block(steps)
	c.emit("", workflow.End{})
	c.variables = outer
	return start
}

func (c *compiler) step(node *setting.Node) error {
	keys := []string{node.Text}
	for _, item := range node.Items {
		keys = append(keys, item.Key)
	}
	known := slices.Concat(kinds.Names(), c.PortSteps)
	first := slices.IndexFunc(keys, func(key string) bool { return slices.Contains(known, key) })
	if first < 0 {
		unknown := keys[min(1, len(keys)-1)]
		return fmt.Errorf("unknown step %q%s", unknown, setting.Suggest(unknown, known))
	}
	c.noteUses(node)
	if slices.Contains(c.PortSteps, keys[first]) {
		return c.portStep(node)
	}
	kind, err := kinds.Decode(node, "step")
	if err != nil {
		return err
	}
	return kind.compile(c)
}

// blocks are the keys under which further steps stand.
var blocks = []string{"steps", "then", "else", "cases", "default", "parallel", "try", "catch", "compensate"}

func (c *compiler) noteUses(node *setting.Node) {
	if strings.Contains(node.Text, "{{") {
		if template, err := expr.ParseTemplate(node.Text); err == nil {
			c.Uses(node, template.Uses(), slices.Clip(c.variables))
			c.read = append(c.read, template.Uses().Names...)
		}
	}
	for _, item := range node.Items {
		if !slices.Contains(blocks, item.Key) || item.Shape == setting.Scalar {
			c.noteUses(item)
		}
	}
}

var variableName = regexp.MustCompile(`^[\pL_][\pL\pN_]*$`)

// declare brings a variable into sight. An empty name declares nothing.
func (c *compiler) declare(name string) error {
	switch {
	case name == "":
		return nil
	case !variableName.MatchString(name), name == "body", name == "params", name == "run", name == "now":
		return fmt.Errorf("%q cannot be the name of a variable", name)
	}
	c.variables, c.assigned = append(c.variables, name), append(c.assigned, name)
	return nil
}

// assign sets a variable that may have no name.
func assign(t *workflow.Thread, name string, value any) error {
	if name == "" {
		return nil
	}
	return t.Set(name, value)
}

func (c *compiler) portStep(node *setting.Node) error {
	named, err := c.BuildStep(node)
	if err != nil {
		return err
	}
	c.emit(named.Name, workflow.Do(func(t *workflow.Thread) error {
		m := t.Message()
		before := *m
		err := named.Run(t.Context(), []*message.Message{m})
		if err != nil && fault.Of(err) == fault.Passing {
			err = fault.Unreachable.Wrap(err) // as the contract of a step has it
		}
		if err = cmp.Or(err, m.Err); err != nil {
			*m = before
			return err
		}
		if t.Changed(); m.Type != before.Type {
			t.Note(before.Type, m.Type)
		}
		return nil
	}))
	return nil
}
