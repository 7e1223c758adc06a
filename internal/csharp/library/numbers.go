package library

import (
	"errors"
	"math"
	"strconv"
	"strings"

	"trestle/internal/csharp/vm"
	"trestle/internal/dotnet/decimal"
	"trestle/internal/dotnet/numfmt"
)

type money = decimal.Decimal

var numberTypes = append([]*vm.Type{vm.Single, vm.Double, vm.Decimal}, vm.Integers...)

func addNumbers(u *vm.Universe) {
	flags(u, "Globalization.NumberStyles", `None AllowLeadingWhite AllowTrailingWhite AllowLeadingSign AllowTrailingSign
		AllowParentheses AllowDecimalPoint AllowThousands AllowExponent AllowCurrencySymbol AllowHexSpecifier
		Integer HexNumber Number Float Currency Any`, 0, 1, 2, 4, 8, 16, 32, 64, 128, 256, 512, 7, 515, 111, 167, 383, 511)
	enum(u, "MidpointRounding", "ToEven AwayFromZero")
	for _, t := range numberTypes {
		u.Add(t, defineParsing, defineRange)
	}
	u.Add(vm.Decimal, defineDecimalMath, defineDecimal)
	u.Add(vm.Bool, defineBool)
	u.Add(class("Math"), defineMath, defineDecimalMath)
}

func usualStyle(t *vm.Type) numfmt.Style {
	switch {
	case t == vm.Decimal:
		return numfmt.DecimalStyle
	case t.Form == vm.FloatForm:
		return numfmt.DoubleStyle
	}
	return numfmt.IntegerStyle
}

func tryNumber(m machine, t *vm.Type, text string, style numfmt.Style, c provider) (vm.Value, error) {
	m.Step(len(text) / 8)
	switch symbols := m.CultureOr(c).Numbers; t {
	case vm.Decimal:
		d, err := decimal.Parse(text, style, symbols)
		return vm.Value{R: d}, err
	case vm.Double:
		f, err := numfmt.ParseDouble(text, style, symbols)
		return vm.FloatValue(f), err
	case vm.Single:
		f, err := numfmt.ParseDouble(text, style, symbols)
		narrow := float64(float32(f))
		if math.IsInf(narrow, 0) && !math.IsInf(f, 0) {
			return vm.Value{}, numfmt.ErrOverflow
		}
		return vm.FloatValue(narrow), err
	default:
		n, err := t.Integer.Parse(text, style, symbols)
		return vm.Value{N: n}, err
	}
}

func checkParsed(t *vm.Type, err error) {
	if errors.Is(err, numfmt.ErrOverflow) {
		vm.ThrowRange(t)
	} else if err != nil {
		badFormat()
	}
}

func parseNumber(m machine, t *vm.Type, text string, style numfmt.Style, c provider) vm.Value {
	v, err := tryNumber(m, t, text, style, c)
	checkParsed(t, err)
	return v
}

func defineParsing(d *vm.Members) {
	t, usual := d.Type, usualStyle(d.Type)
	try := func(m machine, text string, style int, c provider, into *vm.Value) bool {
		var err error
		*into, err = tryNumber(m, t, text, numfmt.Style(style), c)
		return err == nil
	}
	d.Def("static This Parse(string, IFormatProvider? = null)", vm.F2(func(m machine, text string, c provider) vm.Value {
		return parseNumber(m, t, text, usual, c)
	}))
	d.Def("static This Parse(string, NumberStyles, IFormatProvider? = null)", vm.F3(func(m machine, text string, style int, c provider) vm.Value {
		return parseNumber(m, t, text, numfmt.Style(style), c)
	}))
	d.Def("static bool TryParse(string?, NumberStyles, IFormatProvider?, out This)", vm.F4(try))
	d.Def("static bool TryParse(string?, out This)", vm.F2(func(m machine, text string, into *vm.Value) bool { return try(m, text, int(usual), nil, into) }))
}

func defineRange(d *vm.Members) {
	t := d.Type
	var least, most vm.Value
	switch {
	case t == vm.Decimal:
		largest := vm.Exact(decimal.Parse("79228162514264337593543950335", 0, nil))
		least.R, most.R = largest.Neg(), largest
	case t.Form == vm.FloatForm:
		largest, smallest := math.MaxFloat64, math.SmallestNonzeroFloat64
		if t == vm.Single {
			largest, smallest = math.MaxFloat32, math.SmallestNonzeroFloat32
		}
		least, most = vm.FloatValue(-largest), vm.FloatValue(largest)
		for name, f := range map[string]float64{"Epsilon": smallest, "NaN": math.NaN(), "PositiveInfinity": math.Inf(1), "NegativeInfinity": math.Inf(-1)} {
			d.Const(name, t, vm.FloatValue(f))
		}
		d.Def("static bool IsNaN(This)", vm.F1(func(_ machine, f float64) bool { return math.IsNaN(f) }))
		d.Def("static bool IsInfinity(This)", vm.F1(func(_ machine, f float64) bool { return math.IsInf(f, 0) }))
	case t.Integer.Unsigned:
		most.N = t.Integer.Wrap(-1)
	default:
		least.N = -1 << (t.Integer.Bits - 1)
		most.N = ^least.N
	}
	d.Const("MinValue", t, least)
	d.Const("MaxValue", t, most)
}

func tryBool(_ machine, text string, into *vm.Value) bool {
	text = strings.TrimSpace(text)
	*into = vm.BoolValue(strings.EqualFold(text, "true"))
	return into.N != 0 || strings.EqualFold(text, "false")
}

func parseBool(m machine, text string) (v vm.Value) {
	if !tryBool(m, text, &v) {
		vm.Throw(vm.FormatException, "String was not recognized as a valid Boolean.")
	}
	return v
}

func defineBool(d *vm.Members) {
	d.Const("TrueString", vm.String, vm.Value{S: "True"})
	d.Const("FalseString", vm.String, vm.Value{S: "False"})
	d.Def("static bool Parse(string)", vm.F1(parseBool))
	d.Def("static bool TryParse(string?, out bool)", vm.F2(tryBool))
}

func defineDecimal(d *vm.Members) {
	d.Const("Zero", vm.Decimal, vm.Value{R: money{}})
	d.Const("One", vm.Decimal, vm.Value{R: decimal.OfInteger(false, 1)})
	d.Const("MinusOne", vm.Decimal, vm.Value{R: decimal.OfInteger(true, 1)})
	for name, apply := range map[string]func(a, b money) (money, error){
		"Add": money.Add, "Subtract": money.Sub, "Multiply": money.Mul, "Divide": money.Quo, "Remainder": money.Rem,
	} {
		d.Def("static decimal "+name+"(decimal, decimal)", vm.F2(func(_ machine, a, b money) money { return vm.Exact(apply(a, b)) }))
	}
	d.Def("static decimal Negate(decimal)", vm.F1(func(_ machine, a money) money { return a.Neg() }))
	for _, t := range numberTypes {
		from, to := vm.Cast(t, vm.Decimal, true), vm.Cast(vm.Decimal, t, true)
		d.Def("new("+t.Keyword+")", vm.F1(func(_ machine, v vm.Value) vm.Value { return from(v) }))
		d.Def("static "+t.Keyword+" To"+simpleName(t)+"(decimal)", vm.F1(func(_ machine, v vm.Value) vm.Value { return to(v) }))
	}
}

func simpleName(t *vm.Type) string { return strings.TrimPrefix(t.Name, "System.") }

func checkPlaces(places, most int) {
	if places < 0 || places > most {
		outOfRange("Rounding digits must be between 0 and " + strconv.Itoa(most) + ", inclusive.")
	}
}

func defineDecimalMath(d *vm.Members) {
	round := func(_ machine, x money, places, away int) money {
		if checkPlaces(places, 28); away != 0 {
			return x.Round(places, decimal.AwayFromZero)
		}
		return x.Round(places, decimal.ToEven)
	}
	d.Def("static decimal Round(decimal, int = 0, MidpointRounding = 0)", vm.F3(round))
	d.Def("static decimal Round(decimal, MidpointRounding)", vm.F2(func(m machine, x money, away int) money { return round(m, x, 0, away) }))
	for name, rounding := range map[string]decimal.Rounding{"Floor": decimal.Floor, "Ceiling": decimal.Ceiling, "Truncate": decimal.Truncate} {
		d.Def("static decimal "+name+"(decimal)", vm.F1(func(_ machine, x money) money { return x.Round(0, rounding) }))
	}
}

func roundDouble(_ machine, x float64, places, away int) float64 {
	if checkPlaces(places, 15); math.Abs(x) >= 1e16 {
		return x
	}
	scale := math.Pow10(places)
	if away != 0 {
		return math.Round(x*scale) / scale
	}
	return math.RoundToEven(x*scale) / scale
}

func defineMath(d *vm.Members) {
	d.Const("PI", vm.Double, vm.FloatValue(math.Pi))
	d.Const("E", vm.Double, vm.FloatValue(math.E))
	for name, f := range map[string]func(float64) float64{
		"Floor": math.Floor, "Ceiling": math.Ceil, "Truncate": math.Trunc, "Abs": math.Abs, "Sqrt": math.Sqrt, "Exp": math.Exp,
		"Log": math.Log, "Log10": log10, "Sin": math.Sin, "Cos": math.Cos, "Tan": math.Tan, "Asin": math.Asin, "Acos": math.Acos,
		"Atan": math.Atan, "Sinh": math.Sinh, "Cosh": math.Cosh, "Tanh": math.Tanh,
	} {
		d.Def("static double "+name+"(double)", vm.F1(func(_ machine, x float64) float64 { return f(x) }))
	}
	for name, f := range map[string]func(x, y float64) float64{
		"Pow": power, "Atan2": math.Atan2, "IEEERemainder": math.Remainder, "Min": math.Min, "Max": math.Max,
		"Log": func(x, base float64) float64 { return math.Log(x) / math.Log(base) },
	} {
		d.Def("static double "+name+"(double, double)", vm.F2(func(_ machine, x, y float64) float64 { return f(x, y) }))
	}
	d.Def("static double Round(double, int = 0, MidpointRounding = 0)", vm.F3(roundDouble))
	d.Def("static double Round(double, MidpointRounding)", vm.F2(func(m machine, x float64, away int) float64 { return roundDouble(m, x, 0, away) }))
	d.Def("static float Abs(float)", vm.F1(func(_ machine, x float64) float64 { return math.Abs(x) }))
	d.Def("static decimal Abs(decimal)", vm.F1(func(_ machine, x money) money { return x.Abs() }))
	for _, t := range []*vm.Type{vm.Int32, vm.Int64, vm.Single, vm.Double, vm.Decimal} {
		defineOrderMath(d, t)
	}
}

// log10 is exact for powers of ten, which code that counts digits relies on.
func log10(x float64) float64 {
	result := math.Log10(x)
	if whole := math.Round(result); math.Abs(whole) < 300 && math.Pow10(int(whole)) == x {
		return whole
	}
	return result
}

func power(x, y float64) float64 {
	if x == 10 && y == math.Trunc(y) && math.Abs(y) < 300 {
		return math.Pow10(int(y))
	}
	return math.Pow(x, y)
}

func defineOrderMath(d *vm.Members, t *vm.Type) {
	d.Let("T", t)
	d.Def("static int Sign(T)", vm.F1(func(m machine, x vm.Value) int { return t.Compare(m, x, vm.Value{}) }))
	for name, sign := range map[string]int{"Min": -1, "Max": 1} {
		d.Def("static T "+name+"(T, T)", vm.F2(func(m machine, x, y vm.Value) vm.Value {
			if t.Compare(m, y, x) == sign {
				return y
			}
			return x
		}))
	}
	if t.IsInteger() {
		d.Def("static T Abs(T)", vm.F1(func(_ machine, n int64) int64 {
			if n == -1<<(t.Integer.Bits-1) {
				vm.Throw(vm.OverflowException, "Negating the minimum value of a twos complement number is invalid.")
			}
			return max(n, -n)
		}))
	}
}
