package xlang

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"trestle/internal/csharp"
	"trestle/internal/csharp/vm"
	"trestle/internal/mapping"
	"trestle/internal/mapping/btm/functoid"
	"trestle/internal/project"
	"trestle/internal/schema"
	"trestle/internal/setting"
	"trestle/internal/workflow"
	"trestle/internal/workflow/xlang/odx"
)

// Application is the orchestrations of an application, with what they may refer to.
type Application struct {
	Files     *project.Project
	Schemas   *schema.Catalog
	Workflows []*Workflow
	// CheckPort refuses the name of a receive port, or of a send port, that the application does not have.
	CheckPort func(name string, receives bool) error
	// RepliesWithFaults reports whether a send port gives a SOAP fault as its reply.
	RepliesWithFaults func(port string) bool

	units map[string]*unit
	maps  map[string]*mapping.Map
}

// Workflow is an orchestration as trestle.yaml declares it.
type Workflow struct {
	Name, File string
	// Ports binds logical ports to the application's.
	Ports     map[string][]string
	Pipelines map[string]Pipeline
	// Database, if set, answers the database functoids of its maps.
	Database functoid.Database
}

// Compile checks an orchestration and returns its program. The error lists all that cannot run, each with its file and line.
func (a *Application) Compile(w *Workflow) (*workflow.Program, error) {
	program := &workflow.Program{Name: w.Name, Concurrency: 1}
	if a.units == nil {
		a.units, a.maps = map[string]*unit{}, map[string]*mapping.Map{}
	}
	u, err := a.read(w.File)
	if bad, ok := errors.AsType[*odx.Error](err); ok {
		return program, setting.Place{File: w.File, Line: bad.Line}.Errorf("%s", bad.Cause)
	} else if err != nil {
		return program, fmt.Errorf("%s: %w", w.File, err)
	} else if u.Service == nil {
		return program, fmt.Errorf("%s only declares types", w.File)
	}
	c := &compiler{Application: a, program: program, types: map[string]*mapping.Map{}, frame: frame{unit: u, workflow: w, line: u.Service.Line}}
	c.csharp = csharp.New(func(name string) (sources []csharp.Source) {
		for _, file := range a.Files.Declaring(name) {
			sources = append(sources, csharp.Source{Path: file.Path, Text: file.Text, Distance: project.Distance(u.path, file.Path)})
		}
		return sources
	})
	addLibrary(c.csharp.Types)
	c.csharp.Types.Add(messageType, func(d *vm.Members) { c.accessors = d })
	c.csharp.Types.Declared(messageType, "")
	c.orchestration()
	return program, errors.Join(c.problems...)
}

type compiler struct {
	*Application
	frame
	program     *workflow.Program
	csharp      *csharp.Program
	accessors   *vm.Members // of messages, to which each field and property in the code adds one
	count       int         // of the names made up
	activations []activation
	types       map[string]*mapping.Map // that System.Type values may name
	mentioned   []*symbol               // by the code so far, in order
	problems    []error

	callers   []*unit
	around    enclosure
	requested request // that has not been answered
}

// frame is the orchestration whose text is being compiled, which may be one that is called.
type frame struct {
	unit     *unit
	workflow *Workflow
	symbols  map[string]*symbol
	line     int
}

// symbol is a declared name.
type symbol struct {
	odx.Declaration
	key        string   // of the instance's variable that holds it
	class      *vm.Type // of a variable or a message
	layout     *layout
	port       *port
	properties []string // of a correlation set, which a self-correlating port is too
	broken     bool     // which has been reported
}

// errReported stands for a problem that follows from an earlier one.
var errReported = errors.New("reported")

func (c *compiler) place() setting.Place { return setting.Place{File: c.unit.path, Line: c.line} }

func (c *compiler) report(err error) {
	if joined, ok := err.(interface{ Unwrap() []error }); ok {
		for _, inner := range joined.Unwrap() {
			c.report(inner)
		}
		return
	}
	if err == nil || errors.Is(err, errReported) {
		return
	}
	place := c.place()
	if inCode, ok := errors.AsType[*vm.Error](err); ok && inCode.Place.Path == place.File {
		place.Line, err = inCode.Place.Line, inCode.Err
	}
	for line := range strings.Lines(err.Error()) {
		problem := place.Errorf("%s", strings.TrimSpace(line))
		if !slices.ContainsFunc(c.problems, func(known error) bool { return known.Error() == problem.Error() }) {
			c.problems = append(c.problems, problem)
		}
	}
}

func (c *compiler) unique(name string) string {
	c.count++
	return fmt.Sprintf("%s_%d", name, c.count)
}

// emit adds an instruction and returns its place, for set to fill in once its targets are known.
func (c *compiler) emit(label string, instruction workflow.Instruction) int {
	c.program.Steps = append(c.program.Steps, workflow.Step{Instruction: instruction, Label: label, Place: c.place()})
	return c.next() - 1
}

func (c *compiler) set(pc int, instruction workflow.Instruction) {
	c.program.Steps[pc].Instruction = instruction
}

func (c *compiler) next() int { return len(c.program.Steps) }

// do emits a step that may throw.
func (c *compiler) do(label string, step func(r *run)) int {
	return c.emit(label, workflow.Do(c.running(step)))
}

func (c *compiler) orchestration() {
	service := c.unit.Service
	c.symbols = map[string]*symbol{}
	for name := range c.workflow.Ports {
		if !slices.ContainsFunc(service.Declarations, func(d odx.Declaration) bool { return d.Kind == "port" && d.Name == name }) {
			c.report(fmt.Errorf("the orchestration has no port named %s to bind", name))
		}
	}
	start := c.emit("", nil)
	activated := false
	service.Walk(func(s *odx.Statement) { activated = activated || s.Activates })
	if !activated && !c.isStarted(c.unit) {
		// Its callers compile it as part of themselves.
		c.set(start, workflow.Do(func(*workflow.Thread) error { return errors.New("this orchestration runs only when another calls it") }))
		c.checkAlone()
		return
	}
	c.takeParameters()
	c.report(c.scope(service.Statement))
	c.emit("", workflow.End{})
	c.set(start, c.activate())
}

// checkAlone finds the problems of an orchestration that is only called, and keeps none of its code.
func (c *compiler) checkAlone() {
	for _, parameter := range c.unit.Service.Parameters {
		c.declare(parameter)
	}
	c.report(c.scope(c.unit.Service.Statement))
	c.program.Steps, c.program.Receives, c.program.Correlations = c.program.Steps[:1], nil, nil
}

// declare brings a name into sight until the caller restores c.symbols.
func (c *compiler) declare(d odx.Declaration) *symbol {
	c.line = d.Line
	s := &symbol{Declaration: d, key: c.unique(d.Name)}
	var err error
	switch d.Kind {
	case "message":
		s.class = messageType
		s.layout, err = c.layoutOf(c.unit, d.Type)
	case "port":
		s.port, err = c.portOf(d)
		s.properties = []string{selfToken}
	case "correlation":
		s.properties, err = c.correlationOf(d.Type)
	case "servicelink":
		err = errors.New("role links are not supported: use a port for each party")
	default:
		s.class, err = c.classOf(c.unit, d.Type)
	}
	c.report(err)
	s.broken, c.symbols = err != nil, maps.Clone(c.symbols)
	c.symbols[d.Name] = s
	return s
}

// named returns the symbol of a kind that some code consists of.
func (c *compiler) named(code odx.Code, kind string) (*symbol, error) {
	switch s := c.symbols[code.At(0)]; {
	case s != nil && s.broken:
		return nil, errReported
	case s == nil || len(code) != 1 || s.Kind != kind:
		return nil, fmt.Errorf("%s is not a %s", code, kind)
	default:
		c.mentioned = append(c.mentioned, s)
		return s, nil
	}
}

func (c *compiler) block(statements []*odx.Statement) {
	for _, s := range statements {
		c.line = s.Line
		err := c.statement(s)
		c.line = s.Line
		c.report(err)
	}
}

func (c *compiler) statement(s *odx.Statement) error {
	switch s.Kind {
	case "":
		return c.expressionStatement(s.Code)
	case "task":
		c.block(s.Body)
		return nil
	case "receive":
		return c.listen("receive", s)
	case "listen":
		return c.listen("listen", s.Branches...)
	case "delay":
		return c.listen("delay", s)
	case "send":
		return c.send(s)
	case "construct":
		return c.construct(s)
	case "transform":
		return c.transform(s)
	case "if":
		return c.decide(s)
	case "while":
		return c.loop(s)
	case "parallel":
		return c.parallel(s)
	case "scope":
		return c.scope(s)
	case "compensate":
		return c.compensate(s)
	case "throw":
		return c.throw(s)
	case "terminate", "suspend":
		return c.stop(s)
	case "call":
		return c.call(s)
	default:
		return c.exec(s)
	}
}
