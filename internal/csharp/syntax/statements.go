package syntax

func (p *parser) block() *Block {
	b := &Block{Line: p.line()}
	p.need("{")
	b.List = p.statements()
	p.need("}")
	return b
}

func (p *parser) atLabel() bool { return p.is("case") || p.is("default") && p.peek(1).is(":") }

func (p *parser) statements() (list []Stmt) {
	for p.peek(0).kind != end && !p.is("}") && !p.atLabel() {
		if bad := p.recovering(func() { list = append(list, p.statement()) }); bad != nil {
			list = append(list, bad)
		}
	}
	return list
}

func (p *parser) statement() Stmt {
	defer p.nest()()
	line := p.line()
	switch {
	case p.is("{"):
		return p.block()
	case p.take(";"):
		return &Block{Line: line}
	case p.is("checked", "unchecked") && p.peek(1).is("{"):
		return &Block{line, p.next().text, p.block().List}
	case p.take("if"):
		s := &If{Line: line, Test: p.parenthesized(), Then: p.statement()}
		if p.take("else") {
			s.Else = p.statement()
		}
		return s
	case p.take("while"):
		return &Loop{Line: line, Test: p.parenthesized(), Body: p.statement()}
	case p.take("for"):
		return p.forLoop(line)
	case p.take("foreach"):
		return p.each(line)
	case p.take("switch"):
		return p.switchOn(line)
	case p.take("try"):
		return p.try(line)
	case p.take("lock"): // a machine runs one thread, and shares nothing
		p.parenthesized()
		return p.statement()
	case p.take("using"): // nothing that can be made needs disposing of
		p.need("(")
		resource := p.simple()
		p.need(")")
		return &Block{Line: line, List: []Stmt{resource, p.statement()}}
	case p.is("goto", "fixed", "unsafe"), p.peek(0).isWord("yield") && p.peek(1).is("return", "break"):
		p.fail("%s is not supported", p.peek(0).text)
	}
	s := p.unterminated(line)
	p.need(";")
	return s
}

func (p *parser) unterminated(line Line) Stmt {
	switch {
	case p.take("do"):
		body := p.statement()
		p.need("while")
		return &Loop{Line: line, Body: body, Test: p.parenthesized(), TestsLast: true}
	case p.is("break", "continue"):
		return &Jump{Line: line, Word: p.next().text}
	case p.is("return", "throw"):
		jump := &Jump{Line: line, Word: p.next().text}
		if !p.is(";") {
			jump.X = p.expression()
		}
		return jump
	}
	return p.simple()
}

// simple reads a declaration or an expression.
func (p *parser) simple() Stmt {
	d := &Declare{Line: p.line(), Const: p.take("const")}
	d.Type = p.typeBefore(func(*Type) bool { return p.peek(0).kind == identifier && p.peek(1).is("=", ",", ";") })
	if d.Type == nil {
		return p.expression()
	}
	d.Variables = p.variables()
	return d
}

// variables gives a value that cannot be read as Bad, so that the variable is still known.
func (p *parser) variables() (list []Variable) {
	for more := true; more; more = p.take(",") {
		v := Variable{Name: p.name()}
		if p.take("=") {
			start := p.at
			if bad := attempt(func() { v.Value = p.initializer() }); bad != nil {
				v.Value, p.at = bad, start
				p.skipValue()
			}
		}
		list = append(list, v)
	}
	return list
}

func (p *parser) skipValue() {
	for depth := 0; p.peek(0).kind != end && (depth > 0 || !p.is(";", "}")); p.next() {
		if p.is("{") {
			depth++
		} else if p.is("}") {
			depth--
		}
	}
}

func (p *parser) forLoop(line Line) Stmt {
	loop := &Loop{Line: line}
	p.need("(")
	p.list(";", func() { loop.Start = append(loop.Start, p.simple()) })
	if !p.is(";") {
		loop.Test = p.expression()
	}
	p.need(";")
	p.list(")", func() { loop.Next = append(loop.Next, p.expression()) })
	loop.Body = p.statement()
	return loop
}

func (p *parser) each(line Line) Stmt {
	p.need("(")
	each := &Each{Line: line, Type: p.typeName(), Name: p.name()}
	p.need("in")
	each.In = p.expression()
	p.need(")")
	each.Body = p.statement()
	return each
}

func (p *parser) switchOn(line Line) Stmt {
	s := &Switch{Line: line, X: p.parenthesized()}
	for p.need("{"); !p.take("}"); {
		var section Section
		for ; p.atLabel(); p.need(":") {
			var label Expr
			if p.next().text == "case" {
				label = p.expression()
			}
			section.Labels = append(section.Labels, label)
		}
		if section.Labels == nil {
			p.expected("case")
		}
		section.List = p.statements()
		s.Sections = append(s.Sections, section)
	}
	return s
}

func (p *parser) try(line Line) Stmt {
	s := &Try{Line: line, Body: p.block()}
	for p.take("catch") {
		var c Catch
		if p.take("(") {
			if c.Type = p.typeName(); !p.is(")") {
				c.Name = p.name()
			}
			p.need(")")
		}
		if p.peek(0).isWord("when") {
			p.next()
			c.When = p.parenthesized()
		}
		c.Body = p.block()
		s.Catches = append(s.Catches, c)
	}
	if p.take("finally") {
		s.Finally = p.block()
	}
	return s
}
