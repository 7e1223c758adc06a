package expr

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/parser"

	"trestle/internal/message"
)

// Filter is a condition on a message. It is a setting's type.
type Filter struct {
	source string
	terms  []term // all must hold
}

type term struct {
	*expression
	// keys, when there are any, are values of which the message must have one for the term to hold.
	keys []Key
}

// Key is a property with one value.
type Key struct {
	Name  string
	Value message.Value
}

// ParseFilter compiles a filter.
func ParseFilter(source string) (*Filter, error) {
	if strings.HasPrefix(strings.TrimSpace(source), "{{") {
		return nil, errors.New("a filter is written without {{ }}")
	}
	parsed, err := parser.Parse(source)
	if err != nil {
		return nil, explain(source, err)
	}
	filter := &Filter{source: source}
	for _, node := range conjuncts(parsed.Node) {
		compiled, err := compile(node.String())
		if err != nil {
			return nil, err
		}
		filter.terms = append(filter.terms, term{compiled, keysOf(node)})
	}
	return filter, nil
}

func conjuncts(node ast.Node) []ast.Node {
	if and, ok := node.(*ast.BinaryNode); ok && (and.Operator == "&&" || and.Operator == "and") {
		return append(conjuncts(and.Left), conjuncts(and.Right)...)
	}
	return []ast.Node{node}
}

func keysOf(node ast.Node) []Key {
	binary, ok := node.(*ast.BinaryNode)
	if !ok {
		return nil
	}
	switch binary.Operator {
	case "==":
		return append(keysFrom(binary.Left, binary.Right), keysFrom(binary.Right, binary.Left)...)
	case "in":
		if list, ok := binary.Right.(*ast.ArrayNode); ok {
			return keysFrom(binary.Left, list.Nodes...)
		}
	case "&&", "and":
		if keys := keysOf(binary.Right); keys != nil {
			return keys
		}
		return keysOf(binary.Left)
	case "||", "or":
		if left, right := keysOf(binary.Left), keysOf(binary.Right); left != nil && right != nil {
			return append(left, right...)
		}
	}
	return nil
}

func keysFrom(property ast.Node, literals ...ast.Node) []Key {
	name, ok := dottedName(property)
	if !ok || name == bodyName || strings.HasPrefix(name, bodyName+".") {
		return nil
	}
	var keys []Key
	for _, literal := range literals {
		switch literal := literal.(type) {
		case *ast.StringNode:
			keys = append(keys, Key{name, message.TextValue(literal.Value)})
		case *ast.IntegerNode:
			keys = append(keys, Key{name, message.Value{Kind: message.Number, Text: strconv.Itoa(literal.Value)}})
		default:
			return nil
		}
	}
	return keys
}

// UnmarshalText compiles a filter.
func (f *Filter) UnmarshalText(text []byte) error {
	parsed, err := ParseFilter(string(text))
	if err == nil {
		*f = *parsed
	}
	return err
}

// String returns the filter as written.
func (f *Filter) String() string { return f.source }

// Uses returns what the filter reads.
func (f *Filter) Uses() Uses {
	var uses Uses
	for _, term := range f.terms {
		uses.add(term.uses)
	}
	return uses
}

// Needs returns sets of keys. A message can match only if it has a key from every set, so an index may use any one of them.
func (f *Filter) Needs() [][]Key {
	var needs [][]Key
	for _, term := range f.terms {
		if term.keys != nil {
			needs = append(needs, term.keys)
		}
	}
	return needs
}

// Match reports whether the message passes.
func (f *Filter) Match(m *message.Message) (bool, error) {
	failed, err := f.firstFailed(m)
	return failed == nil, err
}

func (f *Filter) firstFailed(m *message.Message) (*term, error) {
	for i := range f.terms {
		if holds, err := f.terms[i].holds(m); !holds {
			return &f.terms[i], err
		}
	}
	return nil, nil
}

func (t *term) holds(m *message.Message) (bool, error) {
	// A term that is one equality needs no machine when the property is spelt as its literal is.
	if len(t.keys) == 1 && m.Scope == nil {
		if value, ok := m.Get(t.keys[0].Name); ok && value == t.keys[0].Value {
			return true, nil
		}
	}
	result, err := t.run(m)
	if err != nil || result == nil {
		return false, err
	}
	holds, ok := result.(bool)
	if !ok {
		return false, fmt.Errorf("`%s` gives %s, not true or false", t.source, describe(result))
	}
	return holds, nil
}

// WhyNot says which part of the filter a message fails, and what the message has instead.
func (f *Filter) WhyNot(m *message.Message) string {
	failed, err := f.firstFailed(m)
	switch {
	case err != nil:
		return err.Error()
	case failed == nil:
		return ""
	}
	var has []string
	for _, name := range failed.uses.Names {
		value, _, _ := newReference(name).read(m)
		if property, _ := m.Get(name); value == nil {
			has = append(has, absent(name).Error())
		} else if property.Kind != message.Secret {
			has = append(has, name+" is "+describe(value))
		}
	}
	return strings.TrimSuffix(fmt.Sprintf("wants %s, but %s", failed.source, strings.Join(has, " and ")), ", but ")
}
