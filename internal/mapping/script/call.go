package script

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"trestle/internal/csharp/library"
	"trestle/internal/csharp/vm"
	"trestle/internal/xml/tree"
	"trestle/internal/xml/xpath"
)

// stepsPerTick is how much of a script's work counts as one unit of the transform's.
const stepsPerTick = 256

type evaluator func(*xpath.Context, xpath.Node) xpath.Value

// call is one call of a method in a stylesheet.
type call struct {
	host *Host
	name string
	args []evaluator
}

// natural returns the C# type that an XPath value is nearest to.
func natural(t xpath.Type) *vm.Type {
	switch t {
	case xpath.Number:
		return vm.Double
	case xpath.Boolean:
		return vm.Bool
	default:
		return vm.String
	}
}

// argument converts an argument by XPath's rules, as far as XPath's own types go.
func argument(arg *xpath.Code, to *vm.Type) evaluator {
	switch {
	case to == vm.Bool:
		return func(c *xpath.Context, at xpath.Node) xpath.Value { return xpath.BooleanValue(arg.Bool(c, at)) }
	case to.IsNumber() && arg.Type != xpath.String:
		return func(c *xpath.Context, at xpath.Node) xpath.Value {
			return xpath.Value{Type: xpath.Number, Num: arg.Number(c, at)}
		}
	case to == vm.Object, to == iteratorType, to == navigatorType:
		return func(c *xpath.Context, at xpath.Node) xpath.Value {
			base := len(c.Stack)
			v := arg.Value(c, at)
			v.Nodes, c.Stack = slices.Clone(v.Nodes), c.Stack[:base]
			return v
		}
	}
	return func(c *xpath.Context, at xpath.Node) xpath.Value { return xpath.Value{Str: arg.String(c, at)} }
}

// parameter returns the code that hands an argument to a method.
func parameter(param vm.Param, i int) (vm.Code, error) {
	given := func(m *vm.Machine) *xpath.Value {
		t := m.Host.(*transform)
		return &t.args[t.first+i]
	}
	switch t := param.Type; {
	case param.ByRef:
		return vm.Code{}, errors.New("a map cannot pass an out or ref argument")
	case t == vm.String:
		return vm.Of(t, func(m *vm.Machine) string { return given(m).Str }), nil
	case t == vm.Bool:
		return vm.Of(t, func(m *vm.Machine) bool { return given(m).Bool() }), nil
	case t.IsNumber() && t != vm.Char:
		cast, whole := vm.Cast(vm.Double, t, true), t.IsInteger()
		return vm.Of(t, func(m *vm.Machine) vm.Value {
			f := given(m).Number()
			if whole {
				f = math.RoundToEven(f)
			}
			return cast(vm.FloatValue(f))
		}), nil
	case t == library.DateTime:
		return vm.Of(t, func(m *vm.Machine) vm.Value { return library.ParseXML(m, given(m).Str, t) }), nil
	case t == iteratorType:
		return vm.Of(t, func(m *vm.Machine) *iterator { return &iterator{nodes: given(m).NodeSet()} }), nil
	case t == navigatorType:
		return vm.Of(t, func(m *vm.Machine) *navigator { return onlyNode(*given(m)) }), nil
	case t == vm.Object:
		return vm.Of(t, func(m *vm.Machine) vm.Box { return boxed(*given(m)) }), nil
	}
	return vm.Code{}, fmt.Errorf("a map cannot pass a value of type %s", param.Type)
}

func boxed(v xpath.Value) vm.Box {
	switch v.Type {
	case xpath.Number:
		return vm.Double.Box(vm.FloatValue(v.Num))
	case xpath.Boolean:
		return vm.Bool.Box(vm.BoolValue(v.Bool()))
	case xpath.NodeSet:
		return iteratorType.Box(vm.Value{R: &iterator{nodes: v.Nodes}})
	default:
		return vm.String.Box(vm.Value{S: v.String()})
	}
}

// returned gives the XPath type of a C# type, and the conversion to it. That is nil if there is none.
func returned(t *vm.Type) (xpath.Type, func(*vm.Machine, vm.Value) xpath.Value) {
	switch {
	case t == vm.Void:
		return xpath.String, func(*vm.Machine, vm.Value) xpath.Value { return xpath.Value{} }
	case t == vm.Bool:
		return xpath.Boolean, func(_ *vm.Machine, v vm.Value) xpath.Value { return xpath.BooleanValue(v.N != 0) }
	case t == vm.String, t == vm.Char, t == library.DateTime:
		return xpath.String, func(m *vm.Machine, v vm.Value) xpath.Value {
			text := library.FormatXML(m, t.Box(v))
			if err := tree.CheckText(text); err != nil {
				vm.Halt(fmt.Errorf("in its result: %w", err))
			}
			return xpath.Value{Str: text}
		}
	case t.IsNumber():
		cast := vm.Cast(t, vm.Double, false)
		return xpath.Number, func(_ *vm.Machine, v vm.Value) xpath.Value {
			return xpath.Value{Type: xpath.Number, Num: cast(v).Float()}
		}
	case t == iteratorType:
		return xpath.NodeSet, func(_ *vm.Machine, v vm.Value) xpath.Value {
			return xpath.Value{Type: xpath.NodeSet, Nodes: vm.As[*iterator](v).nodes}
		}
	case t == navigatorType:
		return xpath.NodeSet, func(_ *vm.Machine, v vm.Value) xpath.Value {
			return xpath.Value{Type: xpath.NodeSet, Nodes: []xpath.Node{vm.As[*navigator](v).Node}}
		}
	case t == vm.Object:
		return xpath.Any, func(m *vm.Machine, v vm.Value) xpath.Value {
			box := vm.As[vm.Box](v)
			_, convert := returned(box.Type)
			if convert == nil || box.Type == vm.Object {
				vm.Halt(fmt.Errorf("a map cannot use a value of type %s", box.Type))
			}
			return convert(m, box.Value)
		}
	}
	return xpath.Any, nil
}

func (c *call) result(code vm.Code) (*xpath.Code, error) {
	of, convert := returned(code.Type)
	if convert == nil {
		return nil, fmt.Errorf("a map cannot use the %s that it returns", code.Type)
	}
	value := vm.Fn[vm.Value](code)
	run := func(m *vm.Machine) xpath.Value {
		v := value(m)
		if code.Type.IsNull(v) {
			vm.Halt(errors.New("it returned null"))
		}
		return convert(m, v)
	}
	if of == xpath.String {
		return xpath.OfString(func(x *xpath.Context, at xpath.Node) string { return c.run(x, at, run).Str }), nil
	}
	return xpath.OfStored(of, func(x *xpath.Context, at xpath.Node) xpath.Value { return c.run(x, at, run) }), nil
}

func (c *call) run(x *xpath.Context, at xpath.Node, run func(*vm.Machine) xpath.Value) (result xpath.Value) {
	t := c.host.state.Get(x)
	first := len(t.args)
	for _, arg := range c.args {
		v := arg(x, at)
		if c.host.program.HasStatics() {
			v.Str = strings.Clone(v.Str) // a static field must not hold on to the message
		}
		t.args = append(t.args, v)
	}
	t.first = first
	if err := t.Run(func(m *vm.Machine) { result = run(m) }); err != nil {
		xpath.Fail(fmt.Errorf("%s(%s): %w", c.name, shown(t.args[first:]), err))
	}
	t.args = t.args[:first]
	for range t.Steps() / stepsPerTick {
		x.Tick()
	}
	if len(result.Str) > 1024 {
		x.Hold(len(result.Str))
	}
	return result
}

func shown(args []xpath.Value) string {
	texts := make([]string, len(args))
	for i, arg := range args {
		texts[i] = fmt.Sprintf("%.100q", arg.String())
	}
	return strings.Join(texts, ", ")
}
