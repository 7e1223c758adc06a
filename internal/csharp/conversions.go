package csharp

import (
	"fmt"
	"slices"

	"trestle/internal/csharp/vm"
)

// widens reports whether every value of a type converts to another without a cast.
func (c *compiler) widens(from, to *vm.Type) bool {
	switch {
	case from.Is(to):
		return true
	case from == vm.Void:
		return false
	case from == vm.NullType:
		return to.CanBeNull()
	case to == vm.Object, slices.Contains(to.From, from):
		return true
	case to.Kind == vm.NullableKind:
		return c.widens(plain(from), to.Element)
	case from.IsInteger() && to.IsInteger():
		a, b := from.Integer, to.Integer
		return to != vm.Char && (a.Bits < b.Bits && (a.Unsigned || !b.Unsigned) || a == b)
	case from.IsInteger():
		return to.IsNumber()
	case from.Kind == vm.ArrayKind && to.Kind == vm.ArrayKind:
		return from.Element.CanBeNull() && to.Element == vm.Object
	}
	return from == vm.Single && to == vm.Double
}

// converts is widens, but also true for a constant that fits.
func (c *compiler) converts(x vm.Code, to *vm.Type) bool {
	if c.widens(x.Type, to) {
		return true
	}
	if to = plain(to); x.Constant == nil || x.Type != vm.Int32 && (x.Type != vm.Int64 || to != vm.UInt64) {
		return false
	}
	if to.Kind == vm.EnumKind {
		return x.Constant.N == 0
	}
	if !to.IsInteger() || to == vm.Char {
		return false
	}
	_, fits := to.Integer.Of(x.Type.Integer.Split(x.Constant.N))
	return fits
}

func (c *compiler) convert(x vm.Code, to *vm.Type) vm.Code {
	if !c.converts(x, to) {
		c.failf("%s cannot be used as %s", x.Type, to)
	}
	return c.cast(x, to)
}

func isNumeric(t *vm.Type) bool { return t.IsNumber() || t.Kind == vm.EnumKind }

func mapped(x vm.Code, to *vm.Type, convert func(vm.Value) vm.Value) vm.Code {
	value := vm.Fn[vm.Value](x)
	return folded(vm.Of(to, func(m *vm.Machine) vm.Value { return convert(value(m)) }), x)
}

func (c *compiler) cast(x vm.Code, to *vm.Type) vm.Code {
	switch from := x.Type; {
	case from.Is(to), from.IsInteger() && to.IsInteger() && c.widens(from, to):
		return x.As(to)
	case from == vm.NullType && to.CanBeNull():
		return vm.Constant(to, to.Zero())
	case to == vm.Object:
		return folded(x.Boxed(to), x)
	case slices.Contains(to.From, from):
		return c.construct(to, []argument{{Code: x}})
	case from == vm.Int32 && to == vm.Double:
		n := vm.Fn[int64](x)
		return folded(vm.Of(to, func(m *vm.Machine) float64 { return float64(n(m)) }), x)
	case isNumeric(from) && isNumeric(to):
		return mapped(x, to, vm.Cast(from, to, c.checked))
	case from == vm.Object, to.Is(from):
		return unboxed(x, to)
	case from.Kind == vm.NullableKind && to.Kind == vm.NullableKind:
		held, hold := c.stash(x)
		return c.choose(isNull(held), null, c.cast(c.cast(held, to.Element), to)).After(hold)
	case from.Kind == vm.NullableKind:
		return c.cast(c.call(from, vm.Get+"Value", x, nil), to)
	case to.Kind == vm.NullableKind:
		return folded(c.cast(x, to.Element).Boxed(to), x)
	case c.widens(from, to):
		return objects(x, to)
	}
	c.failf("%s cannot be converted to %s", x.Type, to)
	return x
}

// unboxed checks the type of an object as the code runs.
func unboxed(x vm.Code, to *vm.Type) vm.Code {
	box, wanted := vm.Fn[vm.Box](x), plain(to)
	return vm.Of(to, func(m *vm.Machine) vm.Value {
		switch b := box(m); {
		case b.Type == nil && !to.CanBeNull():
			vm.Throw(vm.NullReferenceException, "Object reference not set to an instance of an object.")
		case b.Type == nil:
		case b.Type == wanted && to != wanted:
			return b.Object()
		case b.Type.Is(to), b.Type.Kind == vm.EnumKind && to == vm.Int32, b.Type == vm.Int32 && to.Kind == vm.EnumKind:
			return b.Value
		case to.CanBeNull():
			vm.Throw(vm.InvalidCastException, fmt.Sprintf("Unable to cast object of type '%s' to type '%s'.", b.Type.Name, to.Name))
		default:
			vm.Throw(vm.InvalidCastException, "Specified cast is not valid.")
		}
		return to.Zero()
	})
}

// objects copies an array of strings or other objects into an object[], whose elements are held differently.
func objects(x vm.Code, to *vm.Type) vm.Code {
	array, element := vm.Fn[*vm.Array](x), x.Type.Element
	return vm.Of(to, func(m *vm.Machine) *vm.Array {
		from := array(m)
		if from == nil {
			return nil
		}
		copied := m.NewArray(vm.Object, from.Len())
		for i, item := range from.Items {
			copied.Items[i] = element.Box(item).Object()
		}
		return copied
	})
}
