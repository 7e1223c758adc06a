// Package csharp compiles the C# of maps and orchestrations to closures, which run on a vm.Machine.
//
// Only what a host calls is compiled, with all that it reaches, so a class may have members that cannot run.
// A Program is for one goroutine. Compile everything first; the code may then be shared by any number of machines.
package csharp

import (
	"cmp"
	"errors"
	"slices"

	"trestle/internal/csharp/library"
	"trestle/internal/csharp/syntax"
	"trestle/internal/csharp/vm"
)

// Source is some C#, and where it comes from.
type Source struct {
	Path string
	Line int // on which Text begins, unless it is a whole file
	Text string
	// Distance decides between files that declare the same class: the least wins.
	Distance int
}

// Program is the class library, the host's types, and the classes that have been asked for.
type Program struct {
	// Types is where a host adds its own.
	Types *vm.Universe

	files   func(name string) []Source
	loaded  map[string]bool
	classes map[*vm.Type]*class
	current *function // that is being compiled
	pending []*function
	depth   int

	hasStatics bool
}

// New returns a program. files, if set, gives the source files that may declare a type with a simple name.
func New(files func(name string) []Source) *Program {
	return &Program{Types: library.New(), files: files, loaded: map[string]bool{}, classes: map[*vm.Type]*class{}}
}

// Type returns the type that is spelt with full names, such as System.Collections.Generic.List<System.String>.
func (p *Program) Type(name string) (*vm.Type, error) {
	written, err := syntax.ParseType(name)
	if err != nil {
		return nil, err
	}
	return (&part{class: &class{program: p}}).resolve(written)
}

// Script makes one class of blocks of members. Of methods with the same signature, the first is kept.
func (p *Program) Script(name string, usings []string, blocks ...Source) *vm.Type {
	k := p.newClass(&vm.Type{Name: name}, nil)
	for _, block := range blocks {
		k.addPart(block.Path, syntax.ParseMembers(block.Text, block.Line), usingsOf(usings))
	}
	return k.Type
}

func usingsOf(namespaces []string) (usings []syntax.Using) {
	for _, name := range namespaces {
		usings = append(usings, syntax.Using{Name: name})
	}
	return usings
}

// Methods returns the methods of a name that a type has or inherits. The error says why there are none.
func (p *Program) Methods(t *vm.Type, name string) ([]*vm.Method, error) {
	if methods := slices.Concat(p.members(t, name)...); len(methods) > 0 {
		return methods, nil
	}
	return nil, p.missing(t, name)
}

// Call compiles a call. The first argument of an instance method is its receiver.
// The error lists everything that the call reaches and that cannot run.
func (p *Program) Call(method *vm.Method, args ...vm.Code) (code vm.Code, err error) {
	if method.Err != nil {
		return code, method.Err
	}
	err = p.link(func() { code = method.Body(method.Result, args) })
	return code, err
}

// HasStatics reports whether the code compiled so far uses a static field.
func (p *Program) HasStatics() bool { return p.hasStatics }

// Construct compiles the making of an object with no arguments.
func (p *Program) Construct(t *vm.Type) (code vm.Code, err error) {
	err = p.link(func() {
		c := &compiler{part: &part{class: &class{program: p}}, function: p.current}
		c.attempt(func() { code = c.construct(t, nil) })
	})
	return code, err
}

// link runs compile, then compiles all that it reached, and returns the faults of both.
func (p *Program) link(compile func()) error {
	root := new(function)
	p.current = root
	compile()
	for ; len(p.pending) > 0; p.pending = p.pending[1:] {
		p.current = p.pending[0]
		p.current.compile()
	}
	var faults []*vm.Error
	seen := map[*function]bool{}
	for reached := []*function{root}; len(reached) > 0; reached = reached[1:] {
		if f := reached[0]; !seen[f] {
			seen[f] = true
			faults, reached = append(faults, f.faults...), append(reached, f.uses...)
		}
	}
	slices.SortStableFunc(faults, func(a, b *vm.Error) int {
		return cmp.Or(cmp.Compare(a.Place.Path, b.Place.Path), a.Place.Line-b.Place.Line)
	})
	var errs []error
	for _, fault := range slices.CompactFunc(faults, func(a, b *vm.Error) bool { return a.Error() == b.Error() }) {
		errs = append(errs, fault)
	}
	return errors.Join(errs...)
}
