package wdl

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"trestle/internal/message"
)

const maxDepth = 200

// parser keeps its first error, after which it consumes nothing.
type parser struct {
	text string
	own  []string
	err  error
}

var (
	namePattern   = regexp.MustCompile(`^[\pL_$][\pL\pN_$-]*`)
	numberPattern = regexp.MustCompile(`^-?\d+(\.\d+)?([eE][-+]?\d+)?`)
	textPattern   = regexp.MustCompile(`^'([^']|'')*'`)
)

func (p *parser) fail(format string, args ...any) {
	if p.err == nil {
		p.err, p.text = fmt.Errorf(format, args...), ""
	}
}

func (p *parser) take(token string) (found bool) {
	p.text, found = strings.CutPrefix(strings.TrimLeft(p.text, " \t\r\n"), token)
	return found
}

func (p *parser) expect(token string) {
	if !p.take(token) {
		p.fail("expected %s at %.20q", token, p.text)
	}
}

func (p *parser) match(pattern *regexp.Regexp) string {
	p.take("")
	found := pattern.FindString(p.text)
	p.text = p.text[len(found):]
	return found
}

func (p *parser) expression(depth int) Value {
	value := p.primary(depth)
	for ; p.err == nil; depth++ {
		switch optional := p.take("?"); {
		case depth > maxDepth:
			p.fail("it nests more than %d deep", maxDepth)
		case p.take("."):
			value = selection(value, constant(p.match(namePattern)), optional)
		case p.take("["):
			value = selection(value, p.expression(depth+1), optional)
			p.expect("]")
		case optional:
			p.fail("expected . or [ after ?")
		default:
			return value
		}
	}
	return value
}

var literals = map[string]any{"true": true, "false": false, "null": nil}

func (p *parser) primary(depth int) Value {
	if depth > maxDepth {
		p.fail("it nests more than %d deep", maxDepth)
	}
	if quoted := p.match(textPattern); quoted != "" {
		return constant(strings.ReplaceAll(quoted[1:len(quoted)-1], "''", "'"))
	}
	if digits := p.match(numberPattern); digits != "" {
		number, err := parseNumber(digits)
		if err != nil {
			p.fail("%w", err)
		}
		return constant(number)
	}
	name := p.match(namePattern)
	if literal, ok := literals[strings.ToLower(name)]; ok {
		return constant(literal)
	}
	if name == "" {
		p.fail("expected a value at %.20q", p.text)
	}
	p.expect("(")
	var arguments []Value
	for p.err == nil && !p.take(")") {
		if len(arguments) > 0 {
			p.expect(",")
		}
		arguments = append(arguments, p.expression(depth+1))
	}
	return p.call(name, arguments)
}

func (p *parser) call(written string, arguments []Value) Value {
	name := strings.ToLower(written)
	f, known := functions[name]
	switch {
	case slices.Contains(p.own, name):
		f.run = func(c Context, a *args) any { return a.must(c.Call(name, a.values)) }
	case !known:
		p.fail("the function %s is not supported", written)
	case len(arguments) < f.least || len(arguments) > f.most:
		p.fail("%s cannot take %d arguments", written, len(arguments))
	case name == "if":
		return choice(arguments)
	}
	return func(c Context) (any, error) {
		values, err := evaluateAll(arguments, c)
		if err != nil {
			return nil, err
		}
		a := &args{values: values}
		result := f.run(c, a)
		if text, ok := result.(string); ok && len(text) > message.MaxLoaded/4 {
			a.fail(errors.New("the result is too long"))
		}
		if a.err != nil {
			return nil, fmt.Errorf("%s: %w", written, a.err)
		}
		return result, nil
	}
}

// choice evaluates only the branch that it takes.
func choice(arguments []Value) Value {
	return func(c Context) (any, error) {
		holds, err := Holds(arguments[0], c)
		if err != nil {
			return nil, err
		} else if holds {
			return arguments[1](c)
		}
		return arguments[2](c)
	}
}

// Holds evaluates a condition.
func Holds(condition Value, c Context) (bool, error) {
	result, err := condition(c)
	holds, ok := result.(bool)
	if err == nil && !ok {
		err = mismatch("true or false", result)
	}
	return holds, err
}

func selection(from, key Value, optional bool) Value {
	return func(c Context) (any, error) {
		both, err := evaluateAll([]Value{from, key}, c)
		if err != nil {
			return nil, err
		}
		list, isList := both[0].([]any)
		if index, ok := both[1].(int); ok && isList && index >= 0 && index < len(list) {
			return list[index], nil
		}
		if member, ok := Member(both[0], Text(both[1])); ok || optional {
			return member, nil
		}
		return nil, fmt.Errorf("there is no %q in %.100s", Text(both[1]), describe(both[0]))
	}
}

// Condition compiles a Logic App's condition: an expression, or a tree such as {"and": [{"equals": [a, b]}]}.
func Condition(written any, own []string) (Value, error) {
	tree, _ := written.(map[string]any)
	for name, operands := range tree {
		if len(tree) > 1 {
			break
		}
		list, isList := operands.([]any)
		if !isList {
			list = []any{operands}
		}
		compile := Compile
		if slices.Contains([]string{"and", "or", "not"}, strings.ToLower(name)) {
			compile = Condition
		}
		p, arguments := &parser{own: own}, make([]Value, len(list))
		for i := 0; i < len(list) && p.err == nil; i++ {
			arguments[i], p.err = compile(list[i], own)
		}
		value := p.call(name, arguments)
		return value, p.err
	}
	return Compile(written, own)
}

// Apply calls one of the language's functions that need no clock and no ids.
func Apply(name string, arguments ...any) (any, error) {
	a := &args{values: arguments}
	result := functions[name].run(nil, a)
	return result, a.err
}
