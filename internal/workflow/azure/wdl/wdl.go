// Package wdl is the expression language that Data Factory pipelines and Logic Apps share.
// Its values are those of JSON: nil, bool, int, float64, json.Number, string, []any and map[string]any.
package wdl

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
)

// Context is what an expression can ask of the run that it belongs to.
type Context interface {
	// Call calls one of the front end's own functions, whose name is in lower case.
	Call(name string, arguments []any) (any, error)
	Now() time.Time
	NewID() string
}

// Value is a compiled JSON value, with the expressions in it.
type Value func(Context) (any, error)

// Compile compiles a value of any shape. own lists the front end's functions, in lower case.
func Compile(written any, own []string) (Value, error) {
	switch written := written.(type) {
	case string:
		return compileText(written, own)
	case []any:
		items, err := compileAll(written, own)
		return func(c Context) (any, error) { return evaluateAll(items, c) }, err
	case map[string]any:
		if len(written) == 2 && written["type"] == "Expression" {
			return Compile(written["value"], own)
		}
		return compileObject(written, own)
	}
	return constant(written), nil
}

func constant(value any) Value { return func(Context) (any, error) { return value, nil } }

func compileAll(written []any, own []string) (values []Value, err error) {
	values = make([]Value, len(written))
	for i := 0; i < len(written) && err == nil; i++ {
		values[i], err = Compile(written[i], own)
	}
	return values, err
}

func evaluateAll(values []Value, c Context) (results []any, err error) {
	results = make([]any, len(values))
	for i := 0; i < len(values) && err == nil; i++ {
		results[i], err = values[i](c)
	}
	return results, err
}

// compileObject keeps the order of evaluation fixed, so that a retry draws the same ids for the same members.
func compileObject(written map[string]any, own []string) (Value, error) {
	var pairs []any
	for _, key := range slices.Sorted(maps.Keys(written)) {
		value := written[key]
		// Only a key that is interpolated is an expression: "@odata.type" is a name.
		if strings.HasPrefix(key, "@") && !strings.HasPrefix(key, "@{") && !strings.HasPrefix(key, "@@") {
			key = "@" + key
		}
		pairs = append(pairs, key, value)
	}
	compiled, err := compileAll(pairs, own)
	return func(c Context) (any, error) {
		results, err := evaluateAll(compiled, c)
		object := make(map[string]any, len(results)/2)
		for pair := range slices.Chunk(results, 2) {
			object[Text(pair[0])] = pair[1]
		}
		return object, err
	}, err
}

func compileText(text string, own []string) (Value, error) {
	if strings.HasPrefix(text, "@") && len(text) > 1 && text[1] != '@' && text[1] != '{' {
		return Expression(text[1:], own)
	}
	var pieces []Value
	rest := text
	if strings.HasPrefix(rest, "@@") {
		pieces, rest = append(pieces, constant("@")), rest[2:]
	}
	for {
		before, after, found := strings.Cut(rest, "@{")
		if !found {
			pieces = append(pieces, constant(rest))
			break
		}
		if strings.HasSuffix(before, "@") {
			pieces, rest = append(pieces, constant(before+"{")), after
			continue
		}
		p := &parser{text: after, own: own}
		value := p.expression(0)
		if p.expect("}"); p.err != nil {
			return nil, inExpression(text, p.err)
		}
		pieces, rest = append(pieces, constant(before), located(text, value)), p.text
	}
	return func(c Context) (any, error) {
		results, err := evaluateAll(pieces, c)
		return joined(results, ""), err
	}, nil
}

// Expression compiles one expression, written without its @.
func Expression(text string, own []string) (Value, error) {
	p := &parser{text: text, own: own}
	value := p.expression(0)
	if p.err == nil && strings.TrimSpace(p.text) != "" {
		p.err = errors.New("more follows its end")
	}
	return located(text, value), inExpression(text, p.err)
}

func located(text string, value Value) Value {
	return func(c Context) (any, error) {
		result, err := value(c)
		return result, inExpression(text, err)
	}
}

func inExpression(text string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("in `%.120s`: %w", text, err)
}

// Member returns a member of an object, whatever the letter case of its name.
func Member(value any, name string) (any, bool) {
	object, _ := value.(map[string]any)
	if member, ok := object[name]; ok {
		return member, true
	}
	for _, key := range slices.Sorted(maps.Keys(object)) {
		if strings.EqualFold(key, name) {
			return object[key], true
		}
	}
	return nil, false
}

// At follows members, and gives nil where one is missing.
func At(value any, names ...string) any {
	for _, name := range names {
		value, _ = Member(value, name)
	}
	return value
}

// TextAt is At as text.
func TextAt(value any, names ...string) string { return Text(At(value, names...)) }
