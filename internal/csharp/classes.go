package csharp

import (
	"fmt"

	"trestle/internal/csharp/syntax"
	"trestle/internal/csharp/vm"
)

// initializer is the name of a constructor as it runs on an object that exists.
const initializer = "this"

// class is a class or enum that is written in C#.
type class struct {
	*vm.Type
	program   *Program
	outer     *class
	namespace string
	file      *Source // nil for a script
	unusable  error
	unread    []*vm.Error

	bases    []base // until they are found
	declared []member
	named    []vm.Named // of an enum

	fields, statics layout
}

type base struct {
	*syntax.Type
	in *part
}

type member struct {
	*syntax.Member
	in *part
}

// layout is the instance or the static side of a class.
type layout struct {
	zero  []vm.Value
	names []string
	types []*vm.Type
	// setUp gives fields their first values. One that no code uses is never compiled, and so is left out.
	setUp []*function
	// needs is what must compile before the side can be used.
	needs    function
	required []*function
}

func (p *Program) newClass(t *vm.Type, outer *class) *class {
	k := &class{Type: t, program: p, outer: outer}
	if outer != nil {
		k.namespace, k.file = outer.namespace, outer.file
	}
	p.classes[t] = k
	p.Types.Add(t, k.define)
	return k
}

func (p *Program) newDeclared(name, word string, outer *class) (k *class) {
	t := &vm.Type{Name: name}
	if word == "enum" {
		t = vm.NewEnum(name, func() []vm.Named { return k.named })
	}
	if k = p.newClass(t, outer); word == "struct" || word == "interface" {
		k.unusable = fmt.Errorf("%s is declared with %s, which is not supported", t, word)
	}
	return k
}

func (k *class) addPart(path string, d *syntax.Class, usings []syntax.Using) {
	in := &part{k, path, usings}
	for _, written := range d.Bases {
		k.bases = append(k.bases, base{written, in})
	}
	for _, m := range d.Members {
		k.declared = append(k.declared, member{m, in})
	}
	for _, bad := range d.Unread {
		k.unread = append(k.unread, in.fault(bad.At(), bad))
	}
	for _, nested := range d.Nested {
		k.program.newDeclared(k.Name+"."+nested.Name, nested.Word, k).addPart(path, nested, usings)
	}
}

func (k *class) define(d *vm.Members) {
	if k.Kind == vm.EnumKind {
		k.defineEnum(d)
		return
	}
	k.inherit()
	constructors := 0
	var staticConstructor []*function
	for _, m := range k.declared {
		switch {
		case m.Const:
			defineConstant(d, m)
		case m.Kind == syntax.Field:
			k.defineField(d, m)
		case m.Kind == syntax.Property:
			k.defineProperty(d, m)
		case m.Kind == syntax.Method:
			k.defineMethod(d, m)
		case m.Static:
			staticConstructor = append(staticConstructor, m.function(nil, vm.Void, m.Body))
		default:
			constructors++
			k.defineConstructor(d, m)
		}
	}
	if constructors == 0 {
		k.defineConstructor(d, member{&syntax.Member{Body: &syntax.Block{}}, &part{class: k}})
	}
	k.statics.setUp = append(k.statics.setUp, staticConstructor...)
	k.statics.require(k.program, staticConstructor...)
	k.Save, k.Restore = k.fields.save, func(s *vm.Saver, saved any) vm.Value { return k.fields.restore(s, k.Type, saved) }
}

// require makes functions part of every use of the side.
func (l *layout) require(p *Program, functions ...*function) {
	l.required = append(l.required, functions...)
	l.needs.compile = func() {
		for _, f := range l.required {
			p.use(f)
		}
	}
}

func (l *layout) add(name string, t *vm.Type) (slot int) {
	l.zero, l.names, l.types = append(l.zero, t.Zero()), append(l.names, name), append(l.types, t)
	return len(l.zero) - 1
}

func (l *layout) run(m *vm.Machine, args ...func(*vm.Machine) vm.Value) {
	for _, f := range l.setUp {
		if f.body != nil {
			m.Call(f.size, args, f.body)
		}
	}
}

func (l *layout) save(s *vm.Saver, v vm.Value) any {
	saved := map[string]any{}
	for i, field := range vm.As[*vm.Instance](v).Fields {
		saved[l.names[i]] = s.Save(l.types[i], field)
	}
	return saved
}

func (l *layout) restore(s *vm.Saver, t *vm.Type, saved any) vm.Value {
	object := s.Machine.NewInstance(t, l.zero)
	for i, name := range l.names {
		object.Fields[i] = s.Restore(l.types[i], vm.Saved[map[string]any](saved)[name])
	}
	return vm.Value{R: object}
}

func (k *class) inherit() {
	k.findBase()
	if parent := k.program.classes[k.Base]; parent != nil {
		k.program.Types.Declared(k.Base, vm.New)
		for i, name := range parent.fields.names {
			k.fields.add("base."+name, parent.fields.types[i])
		}
	} else if k.Base != nil {
		k.fields.add("base.Message", vm.String)
		k.fields.add("base.InnerException", vm.Exception)
	}
}
