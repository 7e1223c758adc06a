package vm

import (
	"errors"
	"math"
	"strings"

	"trestle/internal/dotnet/decimal"
)

// ThrowRange throws what a value that is too large for a type does.
func ThrowRange(t *Type) {
	name := "a " + strings.TrimPrefix(t.Name, "System.")
	if strings.HasPrefix(t.Name, "System.Int") {
		name = "an" + name[1:]
	}
	Throw(OverflowException, "Value was either too large or too small for "+name+".")
}

// Exact returns the result of decimal arithmetic, or throws its fault.
func Exact(d decimal.Decimal, err error) decimal.Decimal {
	if errors.Is(err, decimal.ErrDivideByZero) {
		ThrowDivideByZero()
	} else if err != nil {
		ThrowRange(Decimal)
	}
	return d
}

// ThrowDivideByZero throws what dividing an integer or a decimal by zero does.
func ThrowDivideByZero() { Throw(DivideByZeroException, "Attempted to divide by zero.") }

// Cast converts between numbers, characters and enums. If it is checked, a value that does not fit throws.
func Cast(from, to *Type, checked bool) func(Value) Value {
	switch {
	case to == Decimal:
		return toDecimal(from)
	case to.Form == FloatForm:
		wide := toFloat(from)
		if to == Single {
			return func(v Value) Value { return FloatValue(float64(float32(wide(v)))) }
		}
		return func(v Value) Value { return FloatValue(wide(v)) }
	}
	convert := toInteger(from, to)
	return func(v Value) Value {
		n, fits := convert(v)
		if !fits && (checked || from == Decimal) {
			ThrowRange(to)
		}
		return Value{N: n}
	}
}

func toDecimal(from *Type) func(Value) Value {
	digits := map[*Type]int{Single: 7, Double: 15}[from]
	return func(v Value) Value {
		switch from.Form {
		case FloatForm:
			return Value{R: Exact(decimal.OfFloat(v.Float(), digits))}
		case IntForm:
			return Value{R: decimal.OfInteger(from.Integer.Split(v.N))}
		default:
			return v
		}
	}
}

func toFloat(from *Type) func(Value) float64 {
	switch {
	case from == Decimal:
		return func(v Value) float64 { return As[decimal.Decimal](v).Float() }
	case from == UInt64:
		return func(v Value) float64 { return float64(uint64(v.N)) }
	case from.Form == IntForm:
		return func(v Value) float64 { return float64(v.N) }
	}
	return Value.Float
}

func toInteger(from, to *Type) func(Value) (n int64, fits bool) {
	target := to.Integer
	switch from.Form {
	case IntForm:
		return func(v Value) (int64, bool) {
			_, fits := target.Of(from.Integer.Split(v.N))
			return target.Wrap(v.N), fits
		}
	case FloatForm:
		return func(v Value) (int64, bool) {
			f := math.Trunc(v.Float())
			if math.Abs(f) < 1<<64 {
				if n, fits := target.Of(f < 0, uint64(math.Abs(f))); fits {
					return n, true
				}
			}
			// What does not fit gives what it does on x64.
			if math.Abs(f) < 1<<31 || math.Abs(f) < 1<<63 && (to == UInt32 || to == UInt64) {
				return target.Wrap(int64(f)), false
			}
			if to == Int32 {
				return math.MinInt32, false
			}
			return target.Wrap(math.MinInt64), false
		}
	default:
		return func(v Value) (int64, bool) { return As[decimal.Decimal](v).Integer(target) }
	}
}
