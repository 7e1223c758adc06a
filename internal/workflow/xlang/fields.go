package xlang

import (
	"fmt"
	"slices"
	"strings"

	"trestle/internal/csharp/vm"
	"trestle/internal/message"
	"trestle/internal/schema"
	"trestle/internal/workflow/xlang/odx"
	"trestle/internal/xml/tree"
	"trestle/internal/xml/xpath"
)

// partAt returns the part that code such as .Body begins by naming, and the tokens that this takes. Without one it is the body.
func (l *layout) partAt(code odx.Code) (index, size int) {
	if l.named && code.At(0) == "." {
		if i := slices.IndexFunc(l.parts, func(p content) bool { return p.name == code.At(1) }); i >= 0 {
			return i, 2
		}
	}
	return 0, 0
}

// accessor adds a member to messages, and returns the code that selects it.
func (w *rewriter) accessor(at odx.Token, t *vm.Type, get func(machine, *envelope) vm.Value, set func(machine, *envelope, vm.Value)) odx.Code {
	name := w.unique("_member")
	if get != nil {
		w.accessors.Add(vm.Get+name, &vm.Method{Result: t, Body: vm.F1(get)})
	}
	if set != nil {
		w.accessors.Add(vm.Set+name, &vm.Method{Result: vm.Void, Params: []vm.Param{{Type: t}}, Body: vm.Do2(set), Check: w.changing(at)})
	}
	return words(at, ".", name)
}

func (w *rewriter) changing(at odx.Token) func([]vm.Code) error {
	return func([]vm.Code) error {
		if !slices.Contains(w.around.constructed, w.symbols[at.Text]) {
			return fmt.Errorf("%s can be changed only where it is constructed", at.Text)
		}
		return nil
	}
}

// assigner returns the member through which a whole message, or one part, is assigned.
func (w *rewriter) assigner(at odx.Token, index int, whole bool) odx.Code {
	name := w.unique("_content")
	body := vm.Do2(func(m machine, e *envelope, from vm.Box) {
		if whole {
			e.assign(m, from)
		} else {
			part{e, index}.assign(m, from)
		}
	})
	w.accessors.Add(vm.Set+name, &vm.Method{Result: vm.Void, Params: []vm.Param{{Type: vm.Object}}, Body: body, Check: w.changing(at)})
	return words(at, ".", name)
}

// messageTerm rewrites what follows the name of a message.
func (w *rewriter) messageTerm(s *symbol, at odx.Token, code odx.Code) (made, rest odx.Code) {
	index, size := s.layout.partAt(code)
	kind, code := s.layout.parts[index], code[size:]
	switch {
	case code.At(0) == "(":
		inside, rest := arguments(code)
		return w.propertyTerm(s.layout, at, index, inside.String()), rest
	case kind.class != nil && (size > 0 || !s.layout.named):
		return w.accessor(at, kind.class, func(_ machine, e *envelope) vm.Value { return part{e, index}.object(kind.class) }, nil), code
	case code.At(0) == "." && kind.roots == nil && (size > 0 || !s.layout.named):
		return w.accessor(at, documentType, func(m machine, e *envelope) vm.Value { return wrap(expand(m, part{e, index}.tree())) }, nil), code
	case code.At(0) == ".":
		return w.fieldTerm(kind, at, index, code)
	case size > 0:
		return w.accessor(at, partType, func(_ machine, e *envelope) vm.Value { return vm.Value{R: part{e, index}} }, nil), code
	}
	return nil, code
}

// object reads a part whose type is a .NET class.
func (p part) object(class *vm.Type) vm.Value {
	if s, ok := scalarOf(class); ok {
		return s.read(p.tree().Value(tree.Root))
	}
	data, err := p.body().Bytes()
	check(xlangException, err)
	return vm.Value{R: strings.ToValidUTF8(string(data), "\ufffd")}
}

// fieldTerm rewrites the longest run of names that is a distinguished field.
func (w *rewriter) fieldTerm(kind content, at odx.Token, index int, code odx.Code) (made, rest odx.Code) {
	whole, _ := code[1:].Name()
	for names := strings.Split(whole, "."); len(names) > 0; names = names[:len(names)-1] {
		field := kind.promotion(func(p *schema.Promotion) bool {
			_, below, _ := strings.Cut(p.Name, ".")
			return p.Distinguished && strings.ReplaceAll(below, "-", "_") == strings.Join(names, ".")
		})
		if field == nil {
			continue
		}
		s := scalarFor(field.Simple())
		return w.accessor(at, s.Type, func(_ machine, e *envelope) vm.Value {
			text, found := part{e, index}.field(field.Path())
			if !found {
				vm.Throw(pathException, "The message "+at.Text+" has no field "+field.Name+".")
			}
			return s.read(text)
		}, func(m machine, e *envelope, v vm.Value) {
			part{e, index}.setField(m, field.Path(), s.write(m, v))
		}), code[2*len(names):]
	}
	w.fail(fmt.Errorf("%s has no part or distinguished field %s", at.Text, whole))
	return nil, code
}

func (p part) setField(m machine, path *xpath.Expr, value message.Value) {
	store(m, partType.Box(vm.Value{R: p}), path, vm.String.Box(vm.Value{S: value.Text}))
}

const (
	contentType = baseTypes + "ContentType"
	partName    = "MIME.FileName"
)

// lookUp returns a property's text. One that the schema promotes is in the body.
func lookUp(e *envelope, name string, promoted *schema.Promotion) (string, bool) {
	if promoted != nil {
		if text, found := (part{e, 0}).field(promoted.Path()); found {
			return text, true
		}
	}
	value, found := e.Get(name)
	return value.Text, found
}

func (l *layout) promoted(name string) *schema.Promotion {
	return l.parts[0].promotion(func(p *schema.Promotion) bool { return !p.Distinguished && p.Name == name })
}

func (w *rewriter) propertyTerm(l *layout, at odx.Token, index int, name string) odx.Code {
	if name == contentType || index > 0 && name == partName {
		return w.partProperty(at, index, name)
	}
	p, err := w.propertyOf(w.unit, name)
	if err != nil {
		w.fail(err)
		return nil
	}
	promoted := l.promoted(p.name)
	return w.accessor(at, p.Type, func(_ machine, e *envelope) vm.Value {
		text, found := lookUp(e, p.name, promoted)
		if !found {
			vm.Throw(missingProperty, "There is no value associated with the property '"+p.name+"' in the message.")
		}
		return p.read(text)
	}, func(m machine, e *envelope, v vm.Value) {
		value, body := p.write(m, v), part{e, 0}
		if strings.HasSuffix(p.name, "Password") {
			value.Kind = message.Secret
		}
		if e.Set(p.name, value); promoted != nil {
			if _, found := body.field(promoted.Path()); found {
				body.setField(m, promoted.Path(), value)
			}
		}
	})
}

// partProperty is the content type of a part, or the name of one beside the body.
func (w *rewriter) partProperty(at odx.Token, index int, name string) odx.Code {
	field := func(e *envelope) *string {
		switch (part{e, index}).body(); {
		case index == 0:
			return &e.ContentType
		case name == partName:
			return &e.Parts[index-1].Name
		}
		return new(string) // a destination takes the type of an attachment from its name
	}
	return w.accessor(at, vm.String, func(_ machine, e *envelope) vm.Value { return vm.Value{S: *field(e)} },
		func(_ machine, e *envelope, v vm.Value) { *field(e) = vm.OrEmpty(v.S) })
}

// exists rewrites Property exists message.
func (w *rewriter) exists(name string, code odx.Code) (made, rest odx.Code) {
	rest = code[min(2, len(code)):]
	s, err := w.named(code[1:min(2, len(code))], "message")
	p, missing := w.propertyOf(w.unit, name)
	if err != nil || missing != nil {
		w.fail(err)
		w.fail(missing)
		return code[:1], rest
	}
	w.mention(s)
	promoted := s.layout.promoted(p.name)
	return append(verbatim(code[1]), w.accessor(code[1], vm.Bool, func(_ machine, e *envelope) vm.Value {
		_, found := lookUp(e, p.name, promoted)
		return vm.BoolValue(found)
	}, nil)...), rest
}
