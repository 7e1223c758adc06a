package syntax

import (
	"slices"
	"strconv"
	"strings"
)

var precedence = map[string]int{
	"??": 1, "||": 2, "&&": 3, "|": 4, "^": 5, "&": 6, "==": 7, "!=": 7, "<": 8, ">": 8, "<=": 8, ">=": 8, "is": 8, "as": 8,
	"<<": 9, ">>": 9, "+": 10, "-": 10, "*": 11, "/": 11, "%": 11,
}

// operator returns the operator that is next, and how many tokens it has.
func (p *parser) operator() (string, int) {
	t, after := p.peek(0), p.peek(1)
	switch {
	case t.kind != symbol:
		return "", 0
	case t.text == ">" && after.glued && after.is(">", ">="):
		return ">" + after.text, 2
	}
	return t.text, 1
}

func (p *parser) expression() Expr {
	defer p.nest()()
	line, x := p.line(), p.binary(1)
	switch op, size := p.operator(); {
	case op == "=>":
		p.fail("lambda expressions are not supported")
	case op == "?":
		p.next()
		then := p.expression()
		p.need(":")
		return &Choice{line, x, then, p.expression()}
	case strings.HasSuffix(op, "="):
		p.at += size
		return &Assign{line, op[:len(op)-1], x, p.expression()}
	}
	return x
}

func (p *parser) binary(least int) Expr {
	for x := p.unary(); ; {
		line := p.line()
		op, size := p.operator()
		if precedence[op] < least {
			return x
		}
		if p.at += size; op != "is" && op != "as" {
			x = &Binary{line, op, x, p.binary(precedence[op] + 1)}
			continue
		}
		t := p.typeName()
		if t.Name == "?" && !p.is(")", ";", ",", "??") {
			t, p.at = t.Element, p.at-1 // the mark begins a choice
		}
		x = &TypeOp{line, op, t, x}
	}
}

func (p *parser) unary() Expr {
	line := p.line()
	if p.is("+", "-", "!", "~", "++", "--") {
		defer p.nest()()
		return &Unary{Line: line, Op: p.next().text, X: p.unary()}
	}
	if p.take("(") {
		if t := p.typeBefore(p.endsCast); t != nil {
			defer p.nest()()
			p.next()
			return &TypeOp{line, "cast", t, p.unary()}
		}
		p.at--
	}
	return p.postfix(p.primary())
}

func (p *parser) endsCast(t *Type) bool {
	after := p.peek(1)
	switch {
	case !p.is(")"):
		return false
	case t.Element != nil, slices.Contains(typeWords, t.Name), after.kind != symbol:
		return after.kind != end
	}
	return after.is("(", "!", "~") || slices.Contains(keywords, after.text) && !after.is("is", "as")
}

func (p *parser) postfix(x Expr) Expr {
	for {
		switch line := p.line(); {
		case p.take("."):
			x = &Select{line, x, p.name()}
		case p.take("("):
			x = &Call{line, x, p.arguments(")")}
		case p.take("["):
			x = &Index{line, x, p.arguments("]")}
		case p.is("++", "--"):
			x = &Unary{line, p.next().text, x, true}
		case p.is("?") && p.peek(1).is(".", "["):
			defer p.nest()()
			p.next()
			return &IfNotNull{line, x, p.postfix(&Name{line, Receiver})}
		case p.is("<") && p.isGenericCall():
			p.fail("generic methods are not supported")
		default:
			return x
		}
	}
}

func (p *parser) isGenericCall() bool {
	start := p.at
	p.at--
	found := p.peek(0).kind == identifier && p.typeBefore(func(*Type) bool { return p.is("(") }) != nil
	p.at = start
	return found
}

func (p *parser) arguments(closing string) (args []Expr) {
	p.list(closing, func() {
		switch line := p.line(); {
		case p.take("out"), p.take("ref"):
			declared := p.typeBefore(func(*Type) bool { return p.peek(0).kind == identifier })
			args = append(args, &Reference{line, declared, p.expression()})
		case p.peek(0).kind == identifier && p.peek(1).is(":"):
			p.fail("named arguments are not supported")
		default:
			args = append(args, p.expression())
		}
	})
	return args
}

func (p *parser) parenthesized() Expr {
	p.need("(")
	x := p.expression()
	p.need(")")
	return x
}

func (p *parser) primary() Expr {
	p.skipGlobal()
	switch t := p.peek(0); {
	case t.kind <= Char:
		return &Literal{t.line, t.kind, p.next().text}
	case t.kind == interpolated:
		return p.interpolation(p.next())
	case t.isWord("from") && p.peek(2).is("in"):
		p.fail("LINQ queries are not supported")
	case t.kind == identifier, t.is("this", "base", "null", "true", "false"), t.is(typeWords...):
		return &Name{t.line, p.next().text}
	case t.is("(") && (p.peek(1).is(")") || p.peek(2).is(",")):
		p.fail("lambda expressions and tuples are not supported")
	case t.is("("):
		return p.parenthesized()
	case t.is("checked", "unchecked"):
		return &Unary{Line: t.line, Op: p.next().text, X: p.parenthesized()}
	case p.take("default"):
		p.need("(")
		of := p.typeName()
		p.need(")")
		return &TypeOp{Line: t.line, Op: "default", Type: of}
	case p.take("new"):
		return p.creation(t.line)
	case t.is("typeof", "sizeof", "delegate", "stackalloc"):
		p.fail("%s is not supported", t.text)
	}
	p.expected("an expression")
	return nil
}

func (p *parser) creation(line Line) Expr {
	n := &New{Line: line}
	switch {
	case p.is("{"):
		p.fail("anonymous types are not supported")
	case p.take("["):
		p.need("]")
	default:
		if n.Type = p.typeName(); p.take("[") {
			n.Args = p.arguments("]")
			n.Type = p.ranks(&Type{Name: "[]", Element: n.Type})
		} else if !p.is("{") {
			p.need("(")
			n.Args = p.arguments(")")
		}
	}
	if p.is("{") || n.Type == nil {
		n.Items = p.braces()
	}
	return n
}

func (p *parser) braces() *Braces {
	defer p.nest()()
	b := &Braces{Line: p.line()}
	p.need("{")
	p.list("}", func() {
		if line := p.line(); p.is("[") {
			target := p.postfix(&Name{line, Receiver})
			p.need("=")
			b.Items = append(b.Items, &Assign{line, "", target, p.expression()})
		} else {
			b.Items = append(b.Items, p.initializer())
		}
	})
	return b
}

func (p *parser) initializer() Expr {
	if p.is("{") {
		return p.braces()
	}
	return p.expression()
}

// interpolation rewrites $"..." as a call of string.Format.
func (p *parser) interpolation(t token) Expr {
	var format strings.Builder
	args := []Expr{nil}
	for rest := t.text; rest != ""; {
		size := 1
		if strings.HasPrefix(rest, "{{") {
			size = 2
		} else if rest[0] == '{' {
			size, expressionEnd := hole(rest)
			inner := parser{tokens: lex(rest[1:expressionEnd], t.line), depth: p.depth + MaxNesting/10}
			format.WriteString("{" + strconv.Itoa(len(args)-1) + rest[expressionEnd:size])
			args = append(args, &TypeOp{t.line, "cast", &Type{Name: "object"}, inner.expression()})
			if rest = rest[size:]; inner.peek(0).kind != end {
				inner.expected("}")
			}
			continue
		}
		format.WriteString(rest[:size])
		rest = rest[size:]
	}
	args[0] = &Literal{t.line, String, format.String()}
	return &Call{t.line, &Select{t.line, &Name{t.line, "string"}, "Format"}, args}
}
