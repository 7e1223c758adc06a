package xpath

import (
	"fmt"
	"strings"
	"unicode/utf8"

	"trestle/internal/xml/tree"
)

// Limits on one expression.
const (
	maxLength  = 256 << 10
	maxNesting = 200
)

// parser reads straight from the text, since what a word means in XPath depends on what comes before it.
type parser struct {
	source  string
	pos     int
	depth   int
	options *Options
}

// Parse reads an expression. Of the options it uses those about namespaces.
func Parse(source string, options Options) (s Syntax, err error) {
	if len(source) > maxLength {
		return nil, fmt.Errorf("an XPath expression is longer than the limit of %d KiB", maxLength>>10)
	}
	defer Catch(&err)
	p := parser{source: source, options: &options}
	s = p.expression()
	if p.rest() != "" {
		p.expected("an operator")
	}
	return s, nil
}

func (p *parser) fail(format string, args ...any) {
	Fail(inExpression(p.source, fmt.Errorf(format, args...)))
}

func inExpression(source string, err error) error {
	return fmt.Errorf("in XPath %.200q: %w", source, err)
}

func (p *parser) expected(what string) {
	if rest := p.rest(); rest != "" {
		p.fail("expected %s at %.20q", what, rest)
	}
	p.fail("expected %s at the end", what)
}

// rest passes white space and returns what is left.
func (p *parser) rest() string {
	for p.pos < len(p.source) && isSpace(p.source[p.pos]) {
		p.pos++
	}
	return p.source[p.pos:]
}

func isSpace(c byte) bool { return c == ' ' || c == '\t' || c == '\n' || c == '\r' }

func isDigit(c byte) bool { return c >= '0' && c <= '9' }

func (p *parser) accept(token string) bool {
	found := strings.HasPrefix(p.rest(), token)
	if found {
		p.pos += len(token)
	}
	return found
}

func (p *parser) expect(token string) {
	if !p.accept(token) {
		p.expected("'" + token + "'")
	}
}

// leadingName returns the name without a colon that begins text.
func leadingName(text string) string {
	for i, r := range text {
		if !tree.IsNameChar(r) || i == 0 && !tree.IsNameStart(r) || r == utf8.RuneError {
			return text[:i]
		}
	}
	return text
}

// name reads a qualified name or prefix:*, and returns an empty local name if there is none.
func (p *parser) name() (prefix, local string) {
	local = leadingName(p.rest())
	p.pos += len(local)
	if after, ok := strings.CutPrefix(p.source[p.pos:], ":"); ok && local != "" {
		second := leadingName(after)
		if strings.HasPrefix(after, "*") {
			second = "*"
		}
		if second != "" {
			p.pos += len(":") + len(second)
			return local, second
		}
	}
	return "", local
}

func (p *parser) namespace(prefix string) string {
	switch {
	case prefix == "":
		return ""
	case prefix == "xml":
		return tree.XMLNamespace
	case p.options.Namespace != nil:
		if space, ok := p.options.Namespace(prefix); ok {
			return space
		}
	}
	p.fail("the prefix %q is not declared", prefix)
	return ""
}

func (p *parser) qualifiedName() *tree.Name {
	prefix, local := p.name()
	if local == "" || local == "*" {
		p.expected("a name")
	}
	return tree.NewName(p.namespace(prefix), local, prefix)
}

// operators lists the binary operators from the loosest to the tightest, and the longer of two alike first.
var operators = [][]string{{"or"}, {"and"}, {"=", "!="}, {"<=", ">=", "<", ">"}, {"+", "-"}, {"*", "div", "mod"}}

func (p *parser) expression() Syntax {
	if p.depth++; p.depth > maxNesting {
		p.fail("it is nested deeper than the limit of %d", maxNesting)
	}
	s := p.binary(0)
	p.depth--
	return s
}

func (p *parser) binary(level int) Syntax {
	if level == len(operators) {
		return p.unary()
	}
	left := p.binary(level + 1)
	for op := p.operator(level); op != ""; op = p.operator(level) {
		left = &Binary{Op: op, Left: left, Right: p.binary(level + 1)}
	}
	return left
}

func (p *parser) operator(level int) string {
	word := leadingName(p.rest())
	for _, op := range operators[level] {
		if (word == "" || word == op) && p.accept(op) {
			return op
		}
	}
	return ""
}

func (p *parser) unary() Syntax {
	minuses := 0
	for p.accept("-") {
		minuses++
	}
	s := p.path()
	for p.accept("|") {
		s = &Binary{Op: "|", Left: s, Right: p.path()}
	}
	for range minuses {
		s = &Negation{s}
	}
	return s
}

func (p *parser) path() Syntax {
	path := &Path{Start: p.primary()}
	switch rest := p.rest(); {
	case path.Start != nil:
		if predicates := p.predicates(); predicates != nil {
			path.Start = &Filter{path.Start, predicates}
		}
		if !strings.HasPrefix(p.rest(), "/") {
			return path.Start
		}
	case strings.HasPrefix(rest, "/"):
		path.Absolute = true
		after := tree.TrimSpace(rest[1:])
		if !strings.HasPrefix(rest, "//") && leadingName(after) == "" && strings.IndexAny(after, "*@.") != 0 {
			p.pos++
			return path
		}
	default:
		path.Steps = append(path.Steps, p.step())
	}
	for {
		if p.accept("//") {
			path.Steps = append(path.Steps, Step{Axis: DescendantOrSelf, Test: anyNode})
		} else if !p.accept("/") {
			return path
		}
		path.Steps = append(path.Steps, p.step())
	}
}

// primary returns nil if a step comes next.
func (p *parser) primary() Syntax {
	switch rest := p.rest(); {
	case rest == "":
		p.expected("a path or a value")
	case p.accept("$"):
		return &Variable{p.qualifiedName()}
	case p.accept("("):
		s := p.expression()
		p.expect(")")
		return s
	case rest[0] == '"' || rest[0] == '\'':
		return &Literal{p.literal()}
	case isDigit(rest[0]) || rest[0] == '.' && len(rest) > 1 && isDigit(rest[1]):
		after := strings.TrimLeft(rest, "0123456789")
		after = strings.TrimLeft(strings.TrimPrefix(after, "."), "0123456789")
		p.pos += len(rest) - len(after)
		return &Numeral{rest[:len(rest)-len(after)]}
	}
	from := p.pos
	prefix, local := p.name()
	_, isNodeType := nodeTypes[local]
	called := local != "" && (prefix != "" || !isNodeType) && p.accept("(")
	if p.pos = from; called {
		return p.call()
	}
	return nil
}

func (p *parser) literal() string {
	rest := p.rest()
	length := strings.IndexByte(rest[1:], rest[0])
	if length < 0 {
		p.fail("the quote at %.20q is never closed", rest)
	}
	p.pos += length + 2
	return rest[1 : 1+length]
}

func (p *parser) call() Syntax {
	call := &Call{Name: p.qualifiedName()}
	p.expect("(")
	if p.accept(")") {
		return call
	}
	for more := true; more; more = p.accept(",") {
		call.Args = append(call.Args, p.expression())
	}
	p.expect(")")
	return call
}

func (p *parser) step() Step {
	switch {
	case p.accept(".."):
		return Step{Axis: Parent, Test: anyNode}
	case p.accept("."):
		return Step{Axis: Self, Test: anyNode}
	}
	step := Step{Axis: p.axis()}
	step.Test = p.test(step.Axis)
	step.Predicates = p.predicates()
	step.fold()
	return step
}

func (p *parser) axis() Axis {
	if p.accept("@") {
		return Attribute
	}
	from, name := p.pos, leadingName(p.rest())
	if p.pos += len(name); !p.accept("::") {
		p.pos = from
		return Child
	}
	axis, ok := axes[name]
	if !ok {
		p.fail("there is no axis %q", name)
	}
	return axis
}

func (p *parser) test(axis Axis) Test {
	test := Test{Kind: tree.Element, AnySpace: true}
	switch axis {
	case Attribute:
		test.Kind = tree.Attribute
	case Namespace:
		test.Kind = tree.Namespace
	default:
	}
	if p.accept("*") {
		return test
	}
	prefix, local := p.name()
	if local == "" {
		p.expected("a path or a value")
	}
	if kind, ok := nodeTypes[local]; ok && prefix == "" && p.accept("(") {
		if test.Kind = kind; kind == tree.Instruction && strings.IndexAny(p.rest(), `"'`) == 0 {
			test.Local = p.literal()
		}
		p.expect(")")
		return test
	}
	test.Local = strings.TrimPrefix(local, "*")
	test.Space, test.AnySpace = p.namespace(prefix), prefix == "" && p.options.AnyNamespace
	return test
}

func (p *parser) predicates() (all []Syntax) {
	for p.accept("[") {
		all = append(all, p.expression())
		p.expect("]")
	}
	return all
}
