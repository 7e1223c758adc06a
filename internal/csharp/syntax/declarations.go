package syntax

import (
	"slices"
	"strings"
)

// ParseFile reads the types of a source file. It returns those before a fault together with the fault.
func ParseFile(source string) (classes []*Class, bad *Bad) {
	_, bad = whole(source, 1, func(p *parser) bool {
		p.namespace("", nil, &classes)
		return true
	})
	return classes, bad
}

// ParseMembers reads the inside of a class, beginning on a line.
func ParseMembers(source string, line int) *Class {
	class := &Class{Line: Line(line), Word: "class"}
	if _, bad := whole(source, line, func(p *parser) bool { p.members(class); return true }); bad != nil {
		class.Unread = append(class.Unread, bad)
	}
	return class
}

// ParseSignature reads the head of a member, in which parameters need no names and a constructor is called new.
func ParseSignature(source string) (*Member, error) {
	m, bad := whole(source, 1, func(p *parser) *Member {
		m := &Member{Static: p.take("static"), Public: true}
		if p.take("new") {
			m.Kind, m.Params = Constructor, p.parameters("(", ")")
		} else {
			p.head(m)
		}
		return m
	})
	if bad != nil {
		return nil, bad
	}
	return m, nil
}

func (p *parser) namespace(name string, usings []Using, classes *[]*Class) {
	defer p.nest()()
	for p.skipAttributes(); p.peek(0).kind != end && !p.is("}"); p.skipAttributes() {
		switch {
		case p.take(";"):
		case p.take("using"):
			using := Using{Static: p.take("static"), Name: p.typeName().String()}
			if p.take("=") {
				using.Alias, using.Name = using.Name, p.typeName().String()
			}
			p.need(";")
			usings = append(slices.Clip(usings), using)
		case p.take("namespace"):
			inner := strings.TrimPrefix(name+"."+p.typeName().Name, ".")
			if p.take(";") {
				name = inner
				continue
			}
			p.need("{")
			p.namespace(inner, usings, classes)
			p.need("}")
		default:
			partial := p.modifiers(new(Member))
			if p.is("delegate") {
				p.skipValue()
				continue
			}
			class := p.class()
			class.Namespace, class.Usings, class.Partial = name, usings, partial
			*classes = append(*classes, class)
		}
	}
}

func (p *parser) skipAttributes() {
	for depth := 0; p.peek(0).kind != end && (depth > 0 || p.is("[")); p.next() {
		if p.is("[") {
			depth++
		} else if p.is("]") {
			depth--
		}
	}
}

func (p *parser) modifiers(m *Member) (partial bool) {
	for p.skipAttributes(); ; p.next() {
		switch {
		case p.is("public"):
			m.Public = true
		case p.is("static"):
			m.Static = true
		case p.is("const"):
			m.Static, m.Const = true, true
		case p.is("override"):
			m.Override = true
		case p.is("private", "protected", "internal", "readonly", "sealed", "abstract", "virtual", "new", "volatile", "extern", "unsafe"):
		case p.peek(0).isWord("partial") && p.peek(1).is("class", "struct", "interface", "void"):
			partial = true
		default:
			return partial
		}
	}
}

func (p *parser) atClass() bool { return p.is("class", "struct", "interface", "enum") }

func (p *parser) class() *Class {
	defer p.nest()()
	if !p.atClass() {
		p.expected("a class")
	}
	class := &Class{Line: p.line(), Word: p.next().text, Name: p.typeName().String()}
	for more := p.take(":"); more; more = p.take(",") {
		class.Bases = append(class.Bases, p.typeName())
	}
	for p.peek(0).kind != end && !p.is("{") {
		p.next() // constraints
	}
	if p.need("{"); class.Word != "enum" {
		p.members(class)
		p.need("}")
		return class
	}
	p.list("}", func() {
		p.skipAttributes()
		m := &Member{Line: p.line(), Name: p.name(), Static: true, Const: true, Public: true}
		if p.take("=") {
			m.Value = p.expression()
		}
		class.Members = append(class.Members, m)
	})
	return class
}

func (p *parser) members(class *Class) {
	for p.peek(0).kind != end && !p.is("}") {
		if p.take(";") {
			continue
		}
		if bad := p.recovering(func() { p.member(class) }); bad != nil {
			class.Unread = append(class.Unread, bad)
		}
	}
}

func (p *parser) member(class *Class) {
	m := new(Member)
	p.modifiers(m)
	switch m.Line = p.line(); {
	case p.atClass():
		class.Nested = append(class.Nested, p.class())
		return
	case p.peek(0).isWord(class.Name) && p.peek(1).is("("):
		p.next()
		m.Kind, m.Params = Constructor, p.parameters("(", ")")
		if p.take(":") {
			target := &Name{p.line(), p.next().text}
			p.need("(")
			m.Chain = &Call{target.Line, target, p.arguments(")")}
		}
	default:
		p.head(m)
	}
	switch {
	case m.Kind == Method, m.Kind == Constructor:
		m.Body = p.body(m.Kind == Method && m.Type.Name != "void")
	case p.is("{", "=>"):
		p.accessors(m)
	default:
		p.at--
		for _, v := range p.variables() {
			field := *m
			field.Name, field.Value = v.Name, v.Value
			class.Members = append(class.Members, &field)
		}
		p.need(";")
		return
	}
	class.Members = append(class.Members, m)
}

// head reads a member's type, name and parameters.
func (p *parser) head(m *Member) {
	switch m.Type = p.typeName(); {
	case p.take("this"):
		m.Kind, m.Name, m.Params = Property, "Item", p.parameters("[", "]")
	case p.take("operator"):
		op, size := p.operator()
		p.at += size
		m.Kind, m.Name, m.Params = Method, op, p.parameters("(", ")")
	default:
		if m.Name = p.name(); p.is("<") {
			p.fail("%s: generic methods are not supported", m.Name)
		} else if p.is("(") {
			m.Kind, m.Params = Method, p.parameters("(", ")")
		}
	}
}

func (p *parser) parameters(opening, closing string) (params []Param) {
	p.need(opening)
	p.list(closing, func() {
		p.skipAttributes()
		p.take("this")
		param := Param{ByRef: p.take("ref") || p.take("out"), Rest: p.take("params"), Type: p.typeName()}
		if p.peek(0).kind == identifier {
			param.Name = p.name()
		}
		if p.take("=") {
			param.Default = p.expression()
		}
		params = append(params, param)
	})
	return params
}

// body returns nil for a member that has none.
func (p *parser) body(returns bool) Stmt {
	if p.take(";") {
		return nil
	}
	if !p.take("=>") {
		return p.block()
	}
	line, x := p.line(), p.expression()
	if p.need(";"); returns {
		x = &Jump{line, "return", x}
	}
	return &Block{Line: line, List: []Stmt{x}}
}

// accessors makes a field of a property that has no code.
func (p *parser) accessors(m *Member) {
	if m.Kind = Property; !p.take("{") {
		m.Body = p.body(true)
		return
	}
	for !p.take("}") {
		if p.modifiers(new(Member)); p.name() == "get" {
			m.Body = p.body(true)
		} else {
			m.Setter = p.body(false)
		}
	}
	if m.Body == nil && m.Setter == nil && m.Params == nil {
		if m.Kind = Field; p.take("=") {
			m.Value = p.initializer()
			p.need(";")
		}
	}
}
