package odx

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

const maxNesting = 200

// parser drops what is left at its first error, so that every loop ends.
type parser struct {
	rest        Code
	line, depth int
	err         *Error
}

func (p *parser) fail(format string, args ...any) {
	if p.err == nil {
		p.err = &Error{p.here(), fmt.Sprintf(format, args...)}
	}
	p.rest = nil
}

func (p *parser) here() int {
	if len(p.rest) > 0 {
		return p.rest[0].Line
	}
	return p.line
}

func (p *parser) expected(what string) {
	p.fail("expected %s, but found %.40s", what, cmp.Or(p.rest.At(0), "the end of the file"))
}

func (p *parser) advance(size int) Code {
	taken := p.rest[:size]
	p.line, p.rest = p.here(), p.rest[size:]
	return taken
}

func (p *parser) take(texts ...string) bool {
	found := slices.Contains(texts, p.rest.At(0))
	if found {
		p.advance(1)
	}
	return found
}

func (p *parser) need(text string) {
	if !p.take(text) {
		p.expected(text)
	}
}

func (p *parser) name() string {
	name, size := p.rest.Name()
	if p.advance(size); size == 0 {
		p.expected("a name")
	}
	return name
}

func (p *parser) until(marks ...string) Code { return p.advance(p.rest.Until(marks...)) }

func (p *parser) parenthesized() Code {
	p.need("(")
	code := p.until()
	p.need(")")
	return code
}

// braces calls item until the closing brace.
func (p *parser) braces(item func()) {
	if p.depth++; p.depth > maxNesting {
		p.fail("shapes are nested more than %d deep", maxNesting)
	}
	for p.need("{"); p.err == nil && !p.take("}"); {
		if !p.take(";", ",") {
			item()
		}
	}
	p.depth--
}

func (p *parser) attributes() map[string][]Code {
	attributes := map[string][]Code{}
	for p.take("[") {
		name := p.name()
		name = strings.TrimSuffix(name[strings.LastIndexByte(name, '.')+1:], "Attribute")
		if attributes[name] = []Code{}; p.rest.At(0) == "(" {
			attributes[name] = append(attributes[name], p.parenthesized().Split()...)
		}
		p.need("]")
	}
	return attributes
}

func (p *parser) file() *File {
	f := &File{PortTypes: map[string][]Operation{}, MessageTypes: map[string][]Part{}, Correlations: map[string][]string{}}
	p.attributes()
	p.need("module")
	f.Module = p.name()
	p.braces(func() {
		p.attributes()
		p.take("public", "internal", "private")
		switch {
		case p.take("porttype"):
			name := f.Module + "." + p.name()
			p.braces(func() { f.PortTypes[name] = append(f.PortTypes[name], p.operation()) })
		case p.take("messagetype"):
			name := f.Module + "." + p.name()
			f.MessageTypes[name] = p.parts()
		case p.take("correlationtype"):
			name := f.Module + "." + p.name()
			p.braces(func() { f.Correlations[name] = append(f.Correlations[name], p.name()) })
		case p.take("servicelinktype"):
			p.name()
			p.need("{")
			p.until()
			p.need("}")
		case p.take("service"):
			f.Service = p.service()
		default:
			p.expected("a type or a service")
		}
	})
	return f
}

func (p *parser) operation() (o Operation) {
	if p.attributes(); !p.take("oneway", "requestresponse") {
		p.expected("an operation")
	}
	o.Name = p.name()
	p.braces(func() {
		switch name := p.name(); {
		case p.take("="):
			o.Faults = append(o.Faults, Part{name, p.name()})
		case o.Request == "":
			o.Request = name
		default:
			o.Response = name
		}
	})
	return o
}

func (p *parser) parts() []Part {
	parts := []Part{}
	p.braces(func() {
		p.attributes()
		place := len(parts)
		if p.take("body") {
			place = 0
		}
		parts = slices.Insert(parts, place, Part{Type: p.name(), Name: p.name()})
	})
	return parts
}

func (p *parser) service() *Service {
	s := &Service{Statement: &Statement{Line: p.here(), Kind: "scope"}}
	if p.transaction(s.Statement); s.Statement.Name == "" {
		s.Statement.Name = p.name()
	}
	s.Name, s.Parameters = s.Statement.Name, p.scope(s.Statement)
	return s
}

func (p *parser) transaction(s *Statement) {
	p.take("synchronized")
	if s.Atomic = p.take("atomic"); s.Atomic || p.take("longrunning") {
		p.need("transaction")
		s.Name = p.name()
	}
	if p.take("timeout") {
		s.Code = p.until("{")
	}
}

// scope reads the inside of a scope or a service, and returns the parameters of its body.
func (p *parser) scope(s *Statement) (parameters []Declaration) {
	p.braces(func() {
		switch attributes := p.attributes(); {
		case p.take("body"):
			if p.take("(") {
				for p.err == nil && !p.take(")") {
					parameters = append(parameters, p.declaration(p.attributes()))
					p.take(",")
				}
			}
			s.Body = p.block()
		case p.take("exceptions"):
			p.braces(func() { s.Branches = append(s.Branches, p.catch()) })
		case p.take("compensation"):
			p.parenthesized()
			s.Compensation = &Statement{Line: p.line, Kind: "task", Body: p.block()}
		default:
			s.Declarations = append(s.Declarations, p.declaration(attributes))
		}
	})
	return parameters
}

func (p *parser) catch() *Statement {
	p.attributes()
	s := &Statement{Line: p.here(), Kind: "catch"}
	if p.need("catch"); p.rest.At(0) == "(" {
		s.Code = p.parenthesized()
		if _, size := s.Code.Name(); size < len(s.Code) {
			s.Code, s.Name = s.Code[:size], s.Code.At(size)
		}
	}
	s.Body = p.block()
	return s
}

func (p *parser) declaration(attributes map[string][]Code) Declaration {
	d := Declaration{Line: p.here(), Attributes: attributes, Out: p.take("out", "ref")}
	if kind := p.rest.At(0); p.rest.At(1) != "." && p.take("port", "message", "correlation", "servicelink") {
		d.Kind = kind
	}
	if d.Kind == "port" || d.Kind == "servicelink" {
		d.Implements = !p.take("uses") && p.take("implements")
		d.Dynamic = p.take("dynamic")
	}
	d.Type, d.Name = p.name(), p.name()
	return d
}

func (p *parser) block() (statements []*Statement) {
	p.braces(func() {
		if p.attributes(); p.rest.At(0) != "}" && p.rest.At(0) != ";" {
			statements = append(statements, p.statement())
		}
	})
	return statements
}

// branch reads what follows if or else, which in an expression shape needs no braces.
func (p *parser) branch() []*Statement {
	if p.attributes(); p.rest.At(0) == "{" {
		return p.block()
	}
	if p.depth++; p.depth > maxNesting {
		p.fail("decisions are nested more than %d deep", maxNesting)
		return nil
	}
	defer func() { p.depth-- }()
	return []*Statement{p.statement()}
}

func (p *parser) statement() *Statement {
	s := &Statement{Line: p.here()}
	if s.Activates = p.take("activate"); s.Activates && p.rest.At(0) == "(" {
		s.Code = p.parenthesized()
	}
	switch s.Kind = p.rest.At(0); {
	case p.take("receive", "send"):
		s.Arguments = p.parenthesized().Split()
	case p.take("call", "exec", "compensate"):
		s.Name, s.Arguments = p.name(), p.parenthesized().Split()
	case p.take("transform"):
		s.Results = p.parenthesized().Split()
		p.need("=")
		s.Name, s.Arguments = p.name(), p.parenthesized().Split()
	case p.take("delay", "terminate", "suspend", "throw"):
		s.Code = p.until(";")
	default:
		p.compound(s)
		return s
	}
	if p.rest.At(0) != "{" { // as in a listen
		p.need(";")
	}
	return s
}

func (p *parser) compound(s *Statement) {
	switch {
	case p.take("construct"):
		s.Results, s.Body = p.until("{").Split(), p.block()
	case p.take("if", "while"):
		if s.Code, s.Body = p.parenthesized(), p.branch(); s.Kind == "if" && p.take("else") {
			s.Else = p.branch()
		}
	case p.take("scope"):
		p.transaction(s)
		p.scope(s)
	case p.take("task"), s.Kind == "{":
		s.Kind, s.Body = "task", p.block()
	case p.take("parallel"):
		s.Branches = p.block()
	case p.take("listen"):
		p.braces(func() { s.Branches = append(s.Branches, p.event()) })
	default:
		s.Kind, s.Code = "", p.until(";")
		p.need(";")
	}
}

// event reads a branch of a listen: a receive or a delay, with a body.
func (p *parser) event() (s *Statement) {
	if p.attributes(); p.take("timeout") {
		s = &Statement{Line: p.line, Kind: "delay", Code: p.until("{")}
	} else {
		p.need("until")
		if s = p.statement(); s.Kind != "receive" {
			p.expected("a receive")
		}
	}
	s.Body = p.block()
	return s
}
