package csharp

import (
	"math"
	"math/big"
	"slices"

	"trestle/internal/csharp/vm"
	"trestle/internal/dotnet/decimal"
)

// arithmetic applies an operator to two numbers of one type.
func (c *compiler) arithmetic(op string, x, y vm.Code) vm.Code {
	t, compares := x.Type, slices.Contains(comparisons, op)
	switch {
	case compares && (t == vm.Decimal || t == vm.UInt64):
		return ordered(op, x, y)
	case compares && t.Form == vm.FloatForm:
		return compare(op, vm.Fn[float64](x), vm.Fn[float64](y))
	case compares:
		return compare(op, vm.Fn[int64](x), vm.Fn[int64](y))
	case t == vm.Decimal:
		if apply := decimalOperators[op]; apply != nil {
			a, b := vm.Fn[decimal.Decimal](x), vm.Fn[decimal.Decimal](y)
			return vm.Of(t, func(m *vm.Machine) decimal.Decimal { return vm.Exact(apply(a(m), b(m))) })
		}
	case t.Form == vm.FloatForm:
		if f := onFloats(op, vm.Fn[float64](x), vm.Fn[float64](y)); f != nil && t == vm.Single {
			return vm.Of(t, func(m *vm.Machine) float64 { return float64(float32(f(m))) })
		} else if f != nil {
			return vm.Of(t, f)
		}
	case c.checked && checkedOperators[op] != nil:
		return onChecked(checkedOperators[op], x, y)
	default:
		if f := onIntegers(op, t, vm.Fn[int64](x), vm.Fn[int64](y)); f != nil {
			return vm.Of(t, f)
		}
	}
	return c.refuse(op, x, y)
}

var decimalOperators = map[string]func(a, b decimal.Decimal) (decimal.Decimal, error){
	"+": decimal.Decimal.Add, "-": decimal.Decimal.Sub, "*": decimal.Decimal.Mul, "/": decimal.Decimal.Quo, "%": decimal.Decimal.Rem,
}

func onFloats(op string, a, b func(*vm.Machine) float64) func(*vm.Machine) float64 {
	return map[string]func(*vm.Machine) float64{
		"+": func(m *vm.Machine) float64 { return a(m) + b(m) },
		"-": func(m *vm.Machine) float64 { return a(m) - b(m) },
		"*": func(m *vm.Machine) float64 { return a(m) * b(m) },
		"/": func(m *vm.Machine) float64 { return a(m) / b(m) },
		"%": func(m *vm.Machine) float64 { return math.Mod(a(m), b(m)) },
	}[op]
}

func onIntegers(op string, t *vm.Type, a, b func(*vm.Machine) int64) func(*vm.Machine) int64 {
	width := t.Integer
	divide := func(m *vm.Machine) (quotient, remainder int64) {
		p, q := a(m), b(m)
		switch {
		case q == 0:
			vm.ThrowDivideByZero()
		case width.Unsigned:
			return int64(uint64(p) / uint64(q)), int64(uint64(p) % uint64(q))
		case q == -1 && p == -1<<(width.Bits-1):
			vm.ThrowOverflow()
		}
		return p / q, p % q
	}
	return map[string]func(*vm.Machine) int64{
		"+": func(m *vm.Machine) int64 { return width.Wrap(a(m) + b(m)) },
		"-": func(m *vm.Machine) int64 { return width.Wrap(a(m) - b(m)) },
		"*": func(m *vm.Machine) int64 { return width.Wrap(a(m) * b(m)) },
		"/": func(m *vm.Machine) int64 { quotient, _ := divide(m); return quotient },
		"%": func(m *vm.Machine) int64 { _, remainder := divide(m); return remainder },
		"&": func(m *vm.Machine) int64 { return a(m) & b(m) },
		"|": func(m *vm.Machine) int64 { return a(m) | b(m) },
		"^": func(m *vm.Machine) int64 { return a(m) ^ b(m) },
	}[op]
}

var checkedOperators = map[string]func(z, a, b *big.Int) *big.Int{"+": (*big.Int).Add, "-": (*big.Int).Sub, "*": (*big.Int).Mul}

func onChecked(apply func(z, a, b *big.Int) *big.Int, x, y vm.Code) vm.Code {
	a, b, width := vm.Fn[int64](x), vm.Fn[int64](y), x.Type.Integer
	exact := func(n int64) *big.Int {
		if width.Unsigned {
			return new(big.Int).SetUint64(uint64(n))
		}
		return big.NewInt(n)
	}
	return vm.Of(x.Type, func(m *vm.Machine) int64 {
		z := apply(new(big.Int), exact(a(m)), exact(b(m)))
		negative := z.Sign() < 0
		n, fits := width.Of(negative, z.Abs(z).Uint64())
		if !fits || !z.IsUint64() {
			vm.ThrowOverflow()
		}
		return n
	})
}

func shift(op string, x, y vm.Code) vm.Code {
	a, b, width := vm.Fn[int64](x), vm.Fn[int64](y), x.Type.Integer
	return vm.Of(x.Type, func(m *vm.Machine) int64 {
		n, count := a(m), b(m)&int64(width.Bits-1)
		switch {
		case op == "<<":
			return width.Wrap(n << count)
		case width.Unsigned:
			return int64(uint64(n) >> count)
		}
		return n >> count
	})
}
