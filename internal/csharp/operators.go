package csharp

import (
	"cmp"
	"slices"

	"trestle/internal/csharp/vm"
	"trestle/internal/dotnet/decimal"
)

var (
	comparisons = []string{"==", "!=", "<", "<=", ">", ">="}
	// promotions are the types in which arithmetic is done, in the order in which they are tried.
	promotions = []*vm.Type{vm.Int32, vm.UInt32, vm.Int64, vm.UInt64, vm.Single, vm.Double, vm.Decimal}
)

func (c *compiler) promoted(operands ...vm.Code) *vm.Type {
	for _, t := range promotions {
		if !slices.ContainsFunc(operands, func(x vm.Code) bool { return !x.Type.IsNumber() || !c.converts(x, t) }) {
			return t
		}
	}
	return nil
}

func (c *compiler) prefix(op string, x vm.Code) vm.Code {
	switch t := c.promoted(x); {
	case op == "!" && x.Type == vm.Bool:
		holds := vm.Fn[bool](x)
		return vm.Of(vm.Bool, func(m *vm.Machine) bool { return !holds(m) })
	case op == "~" && x.Type.Form == vm.IntForm && isNumeric(x.Type):
		t = cmp.Or(t, x.Type)
		return mapped(x, t, func(v vm.Value) vm.Value { return vm.Value{N: t.Integer.Wrap(^v.N)} })
	case t == nil, op == "!", op == "~":
	case op == "+":
		return c.cast(x, t)
	case t == vm.Decimal:
		return mapped(x, t, func(v vm.Value) vm.Value { return vm.Value{R: vm.As[decimal.Decimal](v).Neg()} })
	case t.Form == vm.FloatForm:
		return mapped(x, t, func(v vm.Value) vm.Value { return vm.FloatValue(-v.Float()) })
	case t == vm.UInt32:
		return c.prefix(op, c.cast(x, vm.Int64))
	default:
		return c.binary("-", vm.Constant(t, vm.Value{}), x)
	}
	code, ok := c.overloaded(op, x)
	if !ok {
		c.failf("%s cannot be applied to %s", op, x.Type)
	}
	return code
}

// overloaded applies an operator that the type of an operand defines.
func (c *compiler) overloaded(op string, operands ...vm.Code) (vm.Code, bool) {
	var methods []*vm.Method
	var args []argument
	for _, x := range operands {
		methods, args = append(methods, slices.Concat(c.program.members(x.Type, op)...)...), append(args, argument{Code: x})
	}
	best, ok := c.pick(methods, false, args)
	if !ok {
		return vm.Code{}, false
	}
	return best.Body(best.Result, c.operands(best, vm.Code{}, args)), true
}

func (c *compiler) binary(op string, x, y vm.Code) vm.Code {
	equality := op == "==" || op == "!="
	switch t := c.promoted(x, y); {
	case op == "??":
		return c.coalesce(x, y)
	case op == "+" && (x.Type == vm.String || y.Type == vm.String):
		return concat(x, y)
	case (op == "<<" || op == ">>") && x.Type.IsInteger():
		return folded(shift(op, c.cast(x, c.promoted(x)), c.convert(y, vm.Int32)), x, y)
	case t != nil:
		return folded(c.arithmetic(op, c.cast(x, t), c.cast(y, t)), x, y)
	case x.Type == vm.Bool && y.Type == vm.Bool:
		return folded(c.logic(op, x, y), x, y)
	case equality && x.Type == vm.String && y.Type == vm.String:
		return compare(op, vm.Fn[string](x), vm.Fn[string](y))
	case equality && y.Type == vm.NullType:
		return c.logic(op, isNull(x), vm.Constant(vm.Bool, vm.BoolValue(true)))
	case equality && x.Type == vm.NullType:
		return c.binary(op, y, x)
	case x.Type.Kind == vm.NullableKind, y.Type.Kind == vm.NullableKind:
		return c.lifted(op, x, y)
	case x.Type.Kind == vm.EnumKind && isNumeric(y.Type), y.Type.Kind == vm.EnumKind && isNumeric(x.Type):
		return c.onEnums(op, x, y)
	}
	return c.onObjects(op, x, y)
}

func (c *compiler) refuse(op string, x, y vm.Code) vm.Code {
	c.failf("%s cannot be applied to %s and %s", op, x.Type, y.Type)
	return vm.Code{}
}

func concat(x, y vm.Code) vm.Code {
	a, b := vm.Fn[string](x.Text()), vm.Fn[string](y.Text())
	code := vm.Of(vm.String, func(m *vm.Machine) string { return m.Concat(a(m), b(m)) })
	if code.NeverNull = true; x.Type != y.Type {
		return code // a number's text depends on the machine's culture
	}
	return folded(code, x, y)
}

func (c *compiler) logic(op string, x, y vm.Code) vm.Code {
	a, b := vm.Fn[bool](x), vm.Fn[bool](y)
	f := map[string]func(*vm.Machine) bool{
		"&&": func(m *vm.Machine) bool { return a(m) && b(m) },
		"||": func(m *vm.Machine) bool { return a(m) || b(m) },
		"==": func(m *vm.Machine) bool { return a(m) == b(m) },
		"!=": func(m *vm.Machine) bool { return a(m) != b(m) },
		"^":  func(m *vm.Machine) bool { return a(m) != b(m) },
		"&":  func(m *vm.Machine) bool { p, q := a(m), b(m); return p && q },
		"|":  func(m *vm.Machine) bool { p, q := a(m), b(m); return p || q },
	}[op]
	if f == nil {
		return c.refuse(op, x, y)
	}
	return vm.Of(vm.Bool, f)
}

func compare[T cmp.Ordered](op string, a, b func(*vm.Machine) T) vm.Code {
	return vm.Of(vm.Bool, map[string]func(*vm.Machine) bool{
		"==": func(m *vm.Machine) bool { return a(m) == b(m) },
		"!=": func(m *vm.Machine) bool { return a(m) != b(m) },
		"<":  func(m *vm.Machine) bool { return a(m) < b(m) },
		"<=": func(m *vm.Machine) bool { return a(m) <= b(m) },
		">":  func(m *vm.Machine) bool { return a(m) > b(m) },
		">=": func(m *vm.Machine) bool { return a(m) >= b(m) },
	}[op])
}

// ordered compares two values of a type that has an order.
func ordered(op string, x, y vm.Code) vm.Code {
	a, b, order := vm.Fn[vm.Value](x), vm.Fn[vm.Value](y), x.Type.Compare
	return compare(op, func(m *vm.Machine) int { return order(m, a(m), b(m)) }, func(*vm.Machine) int { return 0 })
}

func (c *compiler) onEnums(op string, x, y vm.Code) vm.Code {
	result := c.binary(op, c.cast(x, vm.Int32), c.cast(y, vm.Int32))
	switch {
	case result.Type == vm.Bool, op == "-" && x.Type == y.Type:
		return result
	case x.Type.Kind == vm.EnumKind:
		return result.As(x.Type)
	}
	return result.As(y.Type)
}

// lifted applies an operator to values that may be null.
func (c *compiler) lifted(op string, x, y vm.Code) vm.Code {
	a, holdA := c.stash(x)
	b, holdB := c.stash(y)
	result, otherwise := c.binary(op, c.cast(a, plain(a.Type)), c.cast(b, plain(b.Type))), null
	switch {
	case op == "==" || op == "!=":
		otherwise = c.logic(op, isNull(a), isNull(b))
	case slices.Contains(comparisons, op):
		otherwise = vm.Constant(vm.Bool, vm.Value{})
	case result.Type == vm.Bool:
		return c.refuse(op, x, y)
	default:
		result = c.orNull(result)
	}
	return c.choose(c.logic("||", isNull(a), isNull(b)), otherwise, result).After(holdB).After(holdA)
}

func (c *compiler) onObjects(op string, x, y vm.Code) vm.Code {
	if code, ok := c.overloaded(op, x, y); ok {
		return code
	}
	if x.Type == y.Type && x.Type.Kind == vm.StructKind && x.Type.Compare != nil && slices.Contains(comparisons, op) {
		return ordered(op, x, y)
	}
	if op != "==" && op != "!=" || !c.widens(x.Type, y.Type) && !c.widens(y.Type, x.Type) {
		return c.refuse(op, x, y)
	}
	a, b, same := vm.Fn[vm.Box](x), vm.Fn[vm.Box](y), op == "=="
	return vm.Of(vm.Bool, func(m *vm.Machine) bool { return a(m).Equals(b(m)) == same })
}
