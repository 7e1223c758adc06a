package csharp

import (
	"trestle/internal/csharp/syntax"
	"trestle/internal/csharp/vm"
)

// initial compiles the value of a variable, which for an array may be a bare list in braces.
func (c *compiler) initial(x syntax.Expr, t *vm.Type) vm.Code {
	braces, ok := x.(*syntax.Braces)
	if !ok || t.Kind != vm.ArrayKind {
		return c.convert(c.expression(x), t)
	}
	return c.array(t, c.values(braces.Items))
}

func (c *compiler) values(list []syntax.Expr) []vm.Code {
	codes := make([]vm.Code, len(list))
	for i, x := range list {
		codes[i] = c.value(x)
	}
	return codes
}

func (c *compiler) array(t *vm.Type, items []vm.Code) vm.Code {
	values := make([]func(*vm.Machine) vm.Value, len(items))
	for i, item := range items {
		values[i] = vm.Fn[vm.Value](c.convert(item, t.Element))
	}
	return vm.Of(t, func(m *vm.Machine) *vm.Array {
		array := m.NewArray(t.Element, len(values))
		for i, value := range values {
			array.Set(i, value(m))
		}
		return array
	})
}

func (c *compiler) creation(x *syntax.New) vm.Code {
	if x.Type == nil {
		return c.impliedArray(c.values(x.Items.Items))
	}
	switch t := c.typeOf(x.Type); {
	case t.Kind != vm.ArrayKind:
		return c.filled(c.construct(t, c.arguments(x.Args)), x.Items)
	case x.Items != nil:
		return c.initial(x.Items, t)
	case len(x.Args) == 1:
		size := vm.Fn[int](c.convert(c.value(x.Args[0]), vm.Int64))
		return vm.Of(t, func(m *vm.Machine) *vm.Array { return m.NewArray(t.Element, size(m)) })
	}
	c.failf("an array needs one size: more than one dimension is not supported")
	return vm.Code{}
}

func (c *compiler) impliedArray(items []vm.Code) vm.Code {
	element := vm.NullType
	for _, item := range items {
		if c.widens(element, item.Type) || element == vm.NullType {
			element = item.Type
		}
	}
	return c.array(c.program.Types.Find(vm.ArrayOf, element), items)
}

func (c *compiler) construct(t *vm.Type, args []argument) vm.Code {
	if !t.CanBeNull() && len(args) == 0 {
		return vm.Constant(t, t.Zero())
	}
	code := c.call(t, vm.New, vm.Code{}, args)
	code.NeverNull = t.Kind != vm.NullableKind
	return code
}

// filled applies an object or collection initializer.
func (c *compiler) filled(object vm.Code, items *syntax.Braces) vm.Code {
	if items == nil {
		return object
	}
	held, hold := c.stash(object)
	effects := []func(*vm.Machine){hold}
	for _, item := range items.Items {
		effects = append(effects, c.fill(held, item))
	}
	return held.After(inTurn(effects))
}

func (c *compiler) fill(object vm.Code, item syntax.Expr) func(*vm.Machine) {
	list := []syntax.Expr{item}
	switch item := item.(type) {
	case *syntax.Braces:
		list = item.Items
	case *syntax.Assign:
		name, _ := dotted(item.X)
		var args []argument
		if index, ok := item.X.(*syntax.Index); ok {
			name, args = vm.Indexer, c.arguments(index.Args)
		}
		to := c.property(object.Type, name, object, args)
		return to.set(c.initial(item.Y, to.t))
	}
	return c.call(object.Type, "Add", object, c.arguments(list)).Effect()
}
