package syntax

import (
	"fmt"
	"slices"
)

// MaxNesting bounds how deep statements, expressions and types lie in one another.
const MaxNesting = 1000

type parser struct {
	tokens    []token
	at, depth int
	// looked counts the tokens read ahead and given back, which hostile text could make quadratic.
	looked int
}

func (p *parser) peek(ahead int) token { return p.tokens[min(p.at+ahead, len(p.tokens)-1)] }

func (p *parser) line() Line { return p.peek(0).line }

func (p *parser) next() token {
	t := p.peek(0)
	p.at = min(p.at+1, len(p.tokens)-1)
	return t
}

func (t token) is(symbols ...string) bool {
	return t.kind == symbol && slices.Contains(symbols, t.text)
}

func (t token) isWord(word string) bool { return t.kind == identifier && t.text == word }

func (p *parser) is(symbols ...string) bool { return p.peek(0).is(symbols...) }

func (p *parser) take(symbol string) bool {
	found := p.is(symbol)
	if found {
		p.at++
	}
	return found
}

func (p *parser) need(symbol string) {
	if !p.take(symbol) {
		p.expected(symbol)
	}
}

func (p *parser) fail(format string, args ...any) {
	panic(&Bad{p.line(), fmt.Sprintf(format, args...)})
}

func (p *parser) expected(what string) {
	switch t := p.peek(0); t.kind {
	case invalid:
		p.fail("%s", t.text)
	case end:
		p.fail("expected %s, but the text ends", what)
	default:
		p.fail("expected %s, but found %.40q", what, t.text)
	}
}

func (p *parser) name() string {
	if p.peek(0).kind != identifier {
		p.expected("a name")
	}
	return p.next().text
}

// nest counts a level of nesting. The caller defers what it returns.
func (p *parser) nest() func() {
	if p.depth >= MaxNesting {
		p.fail("the code is nested more than %d deep", MaxNesting)
	}
	p.depth++
	return func() { p.depth-- }
}

// attempt runs parse and returns its fault.
func attempt(parse func()) (bad *Bad) {
	defer func() {
		if r := recover(); r != nil {
			var ok bool
			if bad, ok = r.(*Bad); !ok {
				panic(r)
			}
		}
	}()
	parse()
	return nil
}

// recovering runs parse. After a fault it moves past the statement or member that began here.
func (p *parser) recovering(parse func()) *Bad {
	start := p.at
	bad := attempt(parse)
	if bad == nil {
		return nil
	}
	p.at = start
	for depth := 0; p.peek(0).kind != end && (depth > 0 || p.at == start || !p.is("}")); {
		t := p.next()
		if t.is("{", "(") {
			depth++
		} else if t.is("}", ")") {
			depth = max(depth-1, 0)
		}
		if depth == 0 && t.is(";", "}") && !p.is("else", "catch", "finally", ";", ",", ")") {
			break
		}
	}
	return bad
}

// list reads items parted by commas, up to and including a closing symbol.
func (p *parser) list(closing string, item func()) {
	for !p.take(closing) {
		if item(); !p.is(closing) && !p.take(",") {
			p.expected(", or " + closing)
		}
	}
}

func (p *parser) typeName() *Type {
	t := p.maybeType()
	if t == nil {
		p.expected("a type")
	}
	return t
}

// typeBefore reads a type only if what comes after it passes a test.
func (p *parser) typeBefore(follows func(*Type) bool) *Type {
	start := p.at
	if t := p.maybeType(); t != nil && follows(t) {
		return t
	}
	if p.looked += p.at - start; p.looked > 20*len(p.tokens) {
		p.fail("the code is too ambiguous to read")
	}
	p.at = start
	return nil
}

// maybeType returns nil, having read some tokens, if no type is here.
func (p *parser) maybeType() *Type {
	defer p.nest()()
	p.skipGlobal()
	if p.peek(0).kind != identifier && !p.is(typeWords...) {
		return nil
	}
	t := &Type{Name: p.next().text}
	for parts := 0; p.is(".") && p.peek(1).kind == identifier && parts < 32; parts++ {
		p.next()
		t.Name += "." + p.next().text
	}
	for more := p.take("<"); more; more = !p.take(">") {
		if len(t.Args) > 0 && !p.take(",") {
			return nil
		}
		arg := p.maybeType()
		if arg == nil {
			return nil
		}
		t.Args = append(t.Args, arg)
	}
	if p.take("?") {
		t = &Type{Name: "?", Element: t}
	}
	if t = p.ranks(t); t.Name == "[]" && p.take("?") {
		t = &Type{Name: "?", Element: t}
	}
	return t
}

func (p *parser) skipGlobal() {
	if p.peek(0).isWord("global") && p.peek(1).is("::") {
		p.at += 2
	}
}

func (p *parser) ranks(t *Type) *Type {
	for rank := 0; p.is("[") && p.peek(1).is("]", ",") && rank < 32; rank++ {
		if p.next(); p.is(",") {
			p.fail("arrays of more than one dimension are not supported")
		}
		p.next()
		t = &Type{Name: "[]", Element: t}
	}
	return t
}

func whole[T any](source string, line int, parse func(*parser) T) (result T, bad *Bad) {
	p := &parser{tokens: lex(source, Line(line))}
	bad = attempt(func() {
		if result = parse(p); p.peek(0).kind != end {
			p.expected("the end")
		}
	})
	return result, bad
}

// ParseType reads the name of a type.
func ParseType(source string) (*Type, error) {
	t, bad := whole(source, 1, (*parser).typeName)
	if bad != nil {
		return nil, bad
	}
	return t, nil
}

// ParseExpression reads an expression that begins on a line.
func ParseExpression(source string, line int) Expr {
	e, bad := whole(source, line, (*parser).expression)
	if bad != nil {
		return bad
	}
	return e
}

// ParseStatements reads a list of statements that begins on a line.
func ParseStatements(source string, line int) Stmt {
	list, bad := whole(source, line, (*parser).statements)
	if bad != nil {
		return bad
	}
	return &Block{Line: Line(line), List: list}
}
