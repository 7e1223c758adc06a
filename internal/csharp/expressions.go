package csharp

import (
	"math"
	"strconv"
	"strings"

	"trestle/internal/csharp/syntax"
	"trestle/internal/csharp/vm"
	"trestle/internal/dotnet/decimal"
	"trestle/internal/dotnet/numfmt"
	"trestle/internal/dotnet/text16"
)

func (c *compiler) expression(x syntax.Expr) vm.Code {
	c.enter(x)
	defer func() { c.program.depth-- }()
	switch x := x.(type) {
	case *syntax.Literal:
		return c.literal(x)
	case *syntax.Name, *syntax.Select, *syntax.Index:
		return c.target(x, nil).get()
	case *syntax.IfNotNull:
		return c.ifNotNull(x)
	case *syntax.Call:
		return c.invocation(x)
	case *syntax.Unary:
		return c.unary(x)
	case *syntax.Binary:
		return c.binary(x.Op, c.value(x.X), c.value(x.Y))
	case *syntax.Assign:
		return c.assignment(x, true)
	case *syntax.Choice:
		test := c.convert(c.expression(x.If), vm.Bool)
		return c.choose(test, c.value(x.Then), c.value(x.Else))
	case *syntax.TypeOp:
		return c.typeOp(x)
	case *syntax.New:
		return c.creation(x)
	case *syntax.Bad:
		c.fail(x)
	}
	c.failf("a list in braces, or an out or ref argument, is out of place")
	return vm.Code{}
}

// value compiles an expression that must give something.
func (c *compiler) value(x syntax.Expr) vm.Code {
	code := c.expression(x)
	if code.Type == vm.Void {
		c.failf("the method gives no value")
	}
	return code
}

// effect compiles an expression whose value is not wanted.
func (c *compiler) effect(x syntax.Expr) func(*vm.Machine) {
	switch x := x.(type) {
	case *syntax.Assign:
		return c.assignment(x, false).Effect()
	case *syntax.Unary:
		if x.Op == "++" || x.Op == "--" {
			return c.increment(x, false).Effect()
		}
	}
	return c.expression(x).Effect()
}

func (c *compiler) constant(code vm.Code) vm.Value {
	if code.Constant == nil {
		c.failf("a constant is needed here")
	}
	return *code.Constant
}

// folded computes code now if its operands are constant. What would throw is left to throw when it runs.
func folded(code vm.Code, operands ...vm.Code) vm.Code {
	for _, operand := range operands {
		if operand.Constant == nil {
			return code
		}
	}
	var v vm.Value
	m := vm.Machine{MaxMemory: 1 << 18}
	if m.Run(func(m *vm.Machine) { v = vm.Fn[vm.Value](code)(m) }) != nil {
		return code
	}
	return vm.Constant(code.Type, v)
}

func (c *compiler) literal(x *syntax.Literal) vm.Code {
	switch x.Kind {
	case syntax.String:
		return vm.Constant(vm.String, vm.Value{S: x.Text})
	case syntax.Char:
		return vm.Constant(vm.Char, vm.Value{N: int64(text16.Units(x.Text)[0])})
	default:
	}
	text := strings.ReplaceAll(strings.ToLower(x.Text), "_", "")
	code, ok := integerLiteral(text)
	if !ok {
		code, ok = realLiteral(text)
	}
	if !ok {
		c.failf("%.40s is not a number", x.Text)
	}
	return code
}

func integerLiteral(text string) (vm.Code, bool) {
	digits, base := strings.TrimRight(text, "ul"), 10
	suffix := text[len(digits):]
	if strings.HasPrefix(text, "0x") || strings.HasPrefix(text, "0b") {
		base = 0
	}
	magnitude, err := strconv.ParseUint(digits, base, 64)
	for _, t := range [...]*vm.Type{vm.Int32, vm.UInt32, vm.Int64, vm.UInt64} {
		allowed := (t.Integer.Unsigned || !strings.Contains(suffix, "u")) && (t.Integer.Bits == 64 || !strings.Contains(suffix, "l"))
		if n, fits := t.Integer.Of(false, magnitude); fits && allowed && err == nil {
			return vm.Constant(t, vm.Value{N: n}), true
		}
	}
	return vm.Code{}, false
}

func realLiteral(text string) (vm.Code, bool) {
	const style = numfmt.DecimalPoint | numfmt.Exponent
	if digits, ok := strings.CutSuffix(text, "m"); ok {
		d, err := decimal.Parse(digits, style, nil)
		return vm.Constant(vm.Decimal, vm.Value{R: d}), err == nil
	}
	if digits, ok := strings.CutSuffix(text, "f"); ok {
		f, err := strconv.ParseFloat(digits, 32)
		return vm.Constant(vm.Single, vm.FloatValue(f)), err == nil
	}
	f, err := numfmt.ParseDouble(strings.TrimSuffix(text, "d"), style, nil)
	return vm.Constant(vm.Double, vm.FloatValue(f)), err == nil && strings.ContainsAny(text, ".ed")
}

func (c *compiler) unary(x *syntax.Unary) vm.Code {
	switch x.Op {
	case "++", "--":
		return c.increment(x, true)
	case "checked", "unchecked":
		defer func(outer bool) { c.checked = outer }(c.checked)
		c.checked = x.Op == "checked"
		return c.expression(x.X)
	}
	operand := c.value(x.X)
	if literal, ok := x.X.(*syntax.Literal); ok && x.Op == "-" {
		// The least values have no positive twins to negate.
		switch literal.Text {
		case "2147483648":
			return vm.Constant(vm.Int32, vm.Value{N: math.MinInt32})
		case "9223372036854775808":
			return vm.Constant(vm.Int64, vm.Value{N: math.MinInt64})
		}
	}
	return folded(c.prefix(x.Op, operand), operand)
}

// choose compiles test ? a : b.
func (c *compiler) choose(test, a, b vm.Code) vm.Code {
	t := a.Type
	if c.widens(a.Type, b.Type) || !c.converts(b, t) {
		t = b.Type
	}
	holds, then, otherwise := vm.Fn[bool](test), vm.Fn[vm.Value](c.convert(a, t)), vm.Fn[vm.Value](c.convert(b, t))
	return folded(vm.Of(t, func(m *vm.Machine) vm.Value {
		if holds(m) {
			return then(m)
		}
		return otherwise(m)
	}), test, a, b)
}

var null = vm.Constant(vm.NullType, vm.Value{})

func isNull(x vm.Code) vm.Code {
	value := vm.Fn[vm.Value](x)
	return vm.Of(vm.Bool, func(m *vm.Machine) bool { return x.Type.IsNull(value(m)) })
}

// plain returns the type that a nullable one holds, and any other as it is.
func plain(t *vm.Type) *vm.Type {
	if t.Kind == vm.NullableKind {
		return t.Element
	}
	return t
}

func (c *compiler) orNull(x vm.Code) vm.Code {
	return c.convert(x, c.program.Types.Find(vm.NullableOf, x.Type))
}

func (c *compiler) coalesce(a, b vm.Code) vm.Code {
	held, hold := c.stash(a)
	present := held
	if c.converts(b, plain(a.Type)) {
		present = c.cast(held, plain(a.Type))
	}
	return c.choose(isNull(held), b, present).After(hold)
}

func (c *compiler) ifNotNull(x *syntax.IfNotNull) vm.Code {
	held, hold := c.stash(c.value(x.X))
	present := c.cast(held, plain(held.Type))
	defer func(outer *variable) { c.names[syntax.Receiver] = outer }(c.names[syntax.Receiver])
	v := &variable{t: present.Type, slot: c.newSlot()}
	c.names[syntax.Receiver] = v
	then := c.expression(x.Then).After(vm.SetLocal(v.slot, present))
	if then.Type == vm.Void {
		return c.choose(isNull(held), vm.Constant(vm.Void, vm.Value{}), then).After(hold)
	}
	return c.choose(isNull(held), null, c.orNull(then)).After(hold)
}

func (c *compiler) typeOp(x *syntax.TypeOp) vm.Code {
	if x.Op == "is" && x.Type.Name == "null" {
		return isNull(c.value(x.X))
	}
	t := c.typeOf(x.Type)
	switch x.Op {
	case "default":
		return vm.Constant(t, t.Zero())
	case "cast":
		return c.cast(c.value(x.X), t)
	}
	held, hold := c.stash(c.convert(c.value(x.X), vm.Object))
	box := vm.Fn[vm.Box](held)
	is := vm.Of(vm.Bool, func(m *vm.Machine) bool { b := box(m); return b.Type.Is(plain(t)) || b.Type != nil && t == vm.Object })
	if x.Op == "is" {
		return is.After(hold)
	}
	return c.choose(is, c.cast(held, t), null).After(hold)
}
