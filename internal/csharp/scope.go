package csharp

import (
	"fmt"
	"slices"

	"trestle/internal/csharp/syntax"
	"trestle/internal/csharp/vm"
)

// Scope is a set of variables that outlive the expressions and statements that are compiled against it.
type Scope struct {
	// Type stands for the scope. Members that a host adds to it, before compiling, are called by their bare names.
	Type *vm.Type

	class     *class
	usings    []syntax.Using
	variables []*Variable
}

// Variable is a variable of a scope.
type Variable struct {
	Name string
	Type *vm.Type
	// Key is what Save stores it under: its name, numbered if an earlier variable has that.
	Key string
	// Hidden keeps it from the code compiled from now on, as when its block has ended.
	Hidden bool
	slot   int
}

// State holds a value for each variable of a scope.
type State struct{ vm.Instance }

// Snippet is compiled code, safe to share between goroutines.
type Snippet struct {
	Type *vm.Type
	function
}

// NewScope returns a scope in which names are looked for in a namespace, those around it, and usings.
func (p *Program) NewScope(namespace string, usings ...string) *Scope {
	k := &class{Type: &vm.Type{Name: "this scope"}, program: p, namespace: namespace}
	return &Scope{Type: k.Type, class: k, usings: usingsOf(usings)}
}

// Declare adds a variable. It hides any earlier one of that name from the code compiled from now on.
func (s *Scope) Declare(name string, t *vm.Type) *Variable {
	v := &Variable{Name: name, Type: t, Key: name, slot: len(s.variables)}
	for n := 2; slices.ContainsFunc(s.variables, func(other *Variable) bool { return other.Key == v.Key }); n++ {
		v.Key = fmt.Sprint(name, " ", n)
	}
	s.variables = append(s.variables, v)
	return v
}

// Expression compiles an expression, converted to a type unless that is nil.
func (s *Scope) Expression(source Source, want *vm.Type) (*Snippet, error) {
	return s.compile(source, func(c *compiler, snippet *Snippet) {
		x := syntax.ParseExpression(source.Text, source.Line)
		c.attempt(func() {
			code := c.expression(x)
			if want != nil {
				code = c.convert(code, want)
			}
			place, set := c.placeOf(x), vm.SetLocal(resultSlot, code)
			snippet.Type, snippet.body = code.Type, func(m *vm.Machine) { m.Place = place; set(m) }
		})
	})
}

// Statements compiles a list of statements.
func (s *Scope) Statements(source Source) (*Snippet, error) {
	return s.compile(source, func(c *compiler, _ *Snippet) { c.body(syntax.ParseStatements(source.Text, source.Line)) })
}

func (s *Scope) compile(source Source, compile func(*compiler, *Snippet)) (*Snippet, error) {
	snippet, p := &Snippet{Type: vm.Void}, s.class.program
	err := p.link(func() {
		p.current.uses = append(p.current.uses, &snippet.function)
		p.current = &snippet.function
		c := (&part{s.class, source.Path, s.usings}).newCompiler(&snippet.function, false, vm.Void)
		for _, v := range s.variables {
			if !v.Hidden {
				c.names[v.Name] = &variable{t: v.Type, address: fieldAddress(c.this(), v.slot)}
			}
		}
		compile(c, snippet)
	})
	if err != nil {
		return nil, err
	}
	return snippet, nil
}

// Run runs the snippet against the state of its scope. Its error is a *vm.Error.
func (s *Snippet) Run(m *vm.Machine, state *State) (result vm.Value, err error) {
	err = m.Run(func(m *vm.Machine) { result = s.Call(m, state) })
	return result, err
}

// Call is Run for a machine that is running already. It throws what the snippet does.
func (s *Snippet) Call(m *vm.Machine, state *State) vm.Value {
	this := func(*vm.Machine) vm.Value { return vm.Value{R: &state.Instance} }
	return m.Call(s.size, []func(*vm.Machine) vm.Value{this}, s.body)
}

// NewState returns the default values of the variables, all of which must have been declared by now.
func (s *Scope) NewState() *State {
	state := &State{vm.Instance{Type: s.Type}}
	for _, v := range s.variables {
		state.Fields = append(state.Fields, v.Type.Zero())
	}
	return state
}

// Of returns where a variable's value is, to read or write.
func (s *State) Of(v *Variable) *vm.Value { return &s.Fields[v.slot] }

// Save returns the variables by key, as values that survive JSON. See vm.Saver.
func (s *Scope) Save(m *vm.Machine, state *State) (map[string]any, error) {
	saved := make(map[string]any, len(s.variables))
	return saved, s.each(m, func(saver *vm.Saver, v *Variable) { saved[v.Key] = saver.Save(v.Type, *state.Of(v)) })
}

// Restore is the reverse of Save. A variable that was not saved has its default value.
func (s *Scope) Restore(m *vm.Machine, saved map[string]any) (*State, error) {
	state := s.NewState()
	return state, s.each(m, func(saver *vm.Saver, v *Variable) { *state.Of(v) = saver.Restore(v.Type, saved[v.Key]) })
}

func (s *Scope) each(m *vm.Machine, do func(*vm.Saver, *Variable)) error {
	saver := &vm.Saver{Universe: s.class.program.Types, Machine: m}
	for _, v := range s.variables {
		if err := m.Run(func(*vm.Machine) { do(saver, v) }); err != nil {
			return fmt.Errorf("the variable %s: %w", v.Name, err)
		}
	}
	return nil
}
