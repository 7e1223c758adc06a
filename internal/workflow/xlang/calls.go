package xlang

import (
	"errors"
	"fmt"
	"slices"

	"trestle/internal/csharp/vm"
	"trestle/internal/message"
	"trestle/internal/workflow"
	"trestle/internal/workflow/xlang/odx"
)

// maxSteps bounds a program, in which each call is a copy of what it calls.
const maxSteps = 200_000

func (u *unit) isService(full string) bool {
	return u.Service != nil && u.Module+"."+u.Service.Name == full
}

// workflowFor returns the workflow that runs the orchestration which a file calls by a name.
func (a *Application) workflowFor(from *unit, name string) (*Workflow, *unit) {
	files := a.Files.Orchestrations(from.path)
	workflows := slices.SortedStableFunc(slices.Values(a.Workflows), func(x, y *Workflow) int {
		return slices.Index(files, x.File) - slices.Index(files, y.File)
	})
	for _, w := range workflows {
		if u, err := a.read(w.File); err == nil && slices.ContainsFunc(from.candidates(name), u.isService) {
			return w, u
		}
	}
	return nil, nil
}

// isStarted reports whether any orchestration starts one with exec.
func (a *Application) isStarted(target *unit) (started bool) {
	for _, w := range a.Workflows {
		if u, err := a.read(w.File); err == nil && u.Service != nil {
			u.Service.Walk(func(s *odx.Statement) {
				started = started || s.Kind == "exec" && slices.ContainsFunc(u.candidates(s.Name), target.isService)
			})
		}
	}
	return started
}

// argument is what a call gives for a parameter.
type argument struct {
	symbol *symbol  // if it is a message, a port or a correlation set, or is passed by reference
	value  *snippet // otherwise
}

func (a argument) get(r *run) vm.Value {
	if a.symbol != nil {
		return r.get(a.symbol)
	}
	return a.value.run(r)
}

func (c *compiler) callee(s *odx.Statement) (*Workflow, *unit, []argument, error) {
	w, u := c.workflowFor(c.unit, s.Name)
	if w == nil {
		return nil, nil, nil, fmt.Errorf("no enabled workflow runs the orchestration %s", s.Name)
	}
	if len(s.Arguments) != len(u.Service.Parameters) {
		return nil, nil, nil, fmt.Errorf("%s takes %d arguments, not %d", s.Name, len(u.Service.Parameters), len(s.Arguments))
	}
	given, problems := make([]argument, len(s.Arguments)), make([]error, len(s.Arguments))
	for i, code := range s.Arguments {
		if code.At(0) == "out" || code.At(0) == "ref" {
			code = code[1:]
		}
		if parameter := u.Service.Parameters[i]; parameter.Kind != "" || parameter.Out {
			given[i].symbol, problems[i] = c.named(code, parameter.Kind)
		} else if class, err := c.classOf(u, parameter.Type); err != nil {
			problems[i] = err
		} else {
			given[i].value, problems[i] = c.expression(code, class)
		}
	}
	return w, u, given, errors.Join(problems...)
}

// call compiles the other orchestration in place, so that it shares the caller's instance as it does in BizTalk.
func (c *compiler) call(s *odx.Statement) error {
	w, u, given, err := c.callee(s)
	switch {
	case err != nil:
		return err
	case u == c.unit || slices.Contains(c.callers, u):
		return fmt.Errorf("%s calls itself, which is not supported", s.Name)
	case c.next() > maxSteps:
		return fmt.Errorf("with those that it calls, the orchestration has more than %d steps", maxSteps)
	}
	outer, enter := c.frame, c.emit("call "+u.Service.Name, nil)
	c.callers, c.frame = append(c.callers, c.unit), frame{unit: u, workflow: w, symbols: map[string]*symbol{}}
	copies := make([]*symbol, len(given))
	for i, parameter := range u.Service.Parameters {
		if parameter.Kind == "port" || parameter.Kind == "correlation" {
			alias := *given[i].symbol
			alias.Name, alias.Implements, c.symbols[parameter.Name] = parameter.Name, parameter.Implements, &alias
		} else if declared := c.declare(parameter); parameter.Out {
			declared.key = given[i].symbol.key
		} else {
			copies[i] = declared
		}
	}
	c.set(enter, workflow.Do(c.running(func(r *run) {
		for i, parameter := range copies {
			if parameter != nil {
				r.put(parameter, given[i].get(r))
			}
		}
	})))
	c.report(c.scope(u.Service.Statement))
	c.callers, c.frame = c.callers[:len(c.callers)-1], outer
	return nil
}

func (c *compiler) exec(s *odx.Statement) error {
	w, u, given, err := c.callee(s)
	switch {
	case err != nil:
		return err
	case c.around.held != "":
		return errors.New("starting an orchestration inside an atomic scope is not supported")
	case slices.ContainsFunc(given, func(a argument) bool {
		return a.symbol != nil && a.symbol.layout == nil && (a.symbol.port == nil || !a.symbol.port.self)
	}):
		return errors.New("only messages, values and self-correlating ports can be given to an orchestration that is started")
	}
	c.do("start "+w.Name, func(r *run) {
		saver, arguments := &vm.Saver{Universe: r.types, Machine: r.machine}, map[string]any{}
		for i, parameter := range u.Service.Parameters {
			switch {
			case given[i].symbol == nil:
				arguments[parameter.Name] = saver.Save(given[i].value.Type, given[i].get(r))
			case given[i].symbol.port != nil:
				arguments[parameter.Name], _ = r.Variable(given[i].symbol.key)
			default:
				arguments[parameter.Name] = saver.Save(messageType, vm.Value{R: r.message(given[i].symbol).inMemory()})
			}
		}
		check(xlangException, workflow.Starting(r.Send(workflow.ToWorkflow, w.Name, &blank(r.machine).Message), arguments))
	})
	return nil
}

// inMemory returns a copy that does not refer to the store, which keeps nothing for an argument.
func (e *envelope) inMemory() *envelope {
	copied, source := e.copy(), *e.Source
	copied.Source, source.Body = &source, message.Body{}
	for i := range len(e.Parts) + 1 {
		if body := (part{copied, i}).body(); body.Stored() != nil {
			data, err := body.Bytes()
			check(xlangException, err)
			*body = message.BytesBody(data)
		}
	}
	return copied
}

// takeParameters gives an orchestration that is started its arguments.
func (c *compiler) takeParameters() {
	var symbols []*symbol
	for _, parameter := range c.unit.Service.Parameters {
		symbols = append(symbols, c.declare(parameter))
		c.program.Parameters = append(c.program.Parameters, workflow.Parameter{Name: parameter.Name})
	}
	if symbols == nil {
		return
	}
	c.emit("", workflow.Do(func(t *workflow.Thread) error {
		for _, s := range symbols {
			t.Share(s.key, variable[map[string]any](t, "params")[s.Name])
		}
		return nil
	}))
}
