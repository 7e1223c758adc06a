package functoid

import (
	"math"
	"slices"
	"strconv"
	"strings"

	"trestle/internal/dotnet/numfmt"
	"trestle/internal/xml/tree"
	"trestle/internal/xml/xpath"
)

var numbers = map[string]xpath.Function{
	"MathAdd":      combining(-1, func(x, y float64) (float64, bool) { return x + y, true }),
	"MathSubtract": combining(-1, func(x, y float64) (float64, bool) { return x - y, true }),
	"MathMultiply": combining(-1, func(x, y float64) (float64, bool) { return x * y, true }),
	"MathMax":      combining(-1, func(x, y float64) (float64, bool) { return max(x, y), true }),
	"MathMin":      combining(-1, func(x, y float64) (float64, bool) { return min(x, y), true }),
	"MathDivide":   combining(2, func(x, y float64) (float64, bool) { return x / y, y != 0 }),
	"MathMod":      combining(2, func(x, y float64) (float64, bool) { return math.Mod(x, y), y != 0 }),
	"SciPow":       combining(2, func(x, y float64) (float64, bool) { return math.Pow(x, y), true }),
	"SciLogn": combining(2, func(x, base float64) (float64, bool) {
		return math.Log(x) / math.Log(base), x > 0 && base > 0 && base != 1
	}),
	"MathRound": {Min: 1, Max: 2, Build: func(args []*code) *code {
		return combining(2, round).Build([]*code{args[0], append(args, xpath.OfConstant(xpath.Value{Str: "0"}))[1]})
	}},

	"MathAbs": scientific(math.Abs, nil),
	"MathInt": scientific(math.Floor, func(x float64) bool {
		return math.RoundToEven(x) >= math.MinInt32 && math.RoundToEven(x) <= math.MaxInt32
	}),
	"MathSqrt":  scientific(math.Sqrt, func(x float64) bool { return x >= 0 }),
	"SciArcTan": scientific(math.Atan, nil),
	"SciCos":    scientific(math.Cos, nil),
	"SciSin":    scientific(math.Sin, nil),
	"SciTan":    scientific(math.Tan, nil),
	"SciExp":    scientific(math.Exp, nil),
	"SciExp10":  scientific(func(x float64) float64 { return math.Pow(10, x) }, nil),
	"SciLog":    scientific(math.Log, func(x float64) bool { return x > 0 }),
	"SciLog10":  scientific(math.Log10, func(x float64) bool { return x > 0 }),

	"ConvertHex": ofNumber(func(x float64) string { return strings.ToUpper(strconv.FormatUint(uint64(uint32(truncate(x))), 16)) }),
	"ConvertOct": ofNumber(func(x float64) string { return strconv.FormatUint(uint64(uint32(truncate(x))), 8) }),
	"ConvertChr": ofNumber(func(x float64) string {
		if ascii := truncate(x); ascii >= 1 && ascii <= 127 {
			return string(rune(ascii))
		}
		return ""
	}),
}

func parse(text string) (float64, bool) {
	if x, ok := parsePlain(text); ok {
		return x, true
	}
	x, err := numfmt.ParseDouble(text, numfmt.DoubleStyle, nil)
	return x, err == nil
}

// parsePlain reads the usual number: digits with a point at most, few enough for the quotient to be correctly rounded.
func parsePlain(text string) (float64, bool) {
	const exactDigits = 15
	if text == "" || text == "." || len(text) > exactDigits {
		return 0, false
	}
	var units, scale int64
	for i := range len(text) {
		switch digit := text[i] - '0'; {
		case digit <= 9:
			units, scale = units*10+int64(digit), scale*10
		case text[i] == '.' && scale == 0:
			scale = 1
		default:
			return 0, false
		}
	}
	return float64(units) / float64(max(scale, 1)), true
}

// format is numfmt.Double, without its cost for the short decimals that amounts are.
func format(c *xpath.Context, x float64) string {
	const scale, limit = 10_000, 1e15
	units := math.Abs(math.Round(x * scale))
	if units >= limit || units/scale != math.Abs(x) {
		return numfmt.Double(x)
	}
	text := c.Scratch()
	if x < 0 {
		text = append(text, '-')
	}
	text = strconv.AppendInt(text, int64(units)/scale, 10)
	if rest := int64(units) % scale; rest != 0 {
		for text = append(text, '.'); rest != 0; rest %= scale {
			rest *= 10
			text = append(text, byte('0'+rest/scale))
		}
	}
	return c.Keep(text)
}

// number gives an argument's value, and whether it is numeric.
type number func(*xpath.Context, xpath.Node) (float64, bool)

func numeric(arg *code) number {
	if arg.Constant != nil {
		x, ok := parse(arg.Constant.String())
		return func(*xpath.Context, xpath.Node) (float64, bool) { return x, ok }
	}
	text := arg.String
	return func(c *xpath.Context, n xpath.Node) (float64, bool) { return parse(text(c, n)) }
}

// truncate is C#'s cast to int, which gives the least int for what does not fit.
func truncate(x float64) int {
	if x > math.MinInt32 && x < math.MaxInt32+1 {
		return int(x)
	}
	return math.MinInt32
}

func ofNumber(f func(float64) string) xpath.Function {
	return ofText(func(text string) string {
		if x, ok := parse(text); ok {
			return f(x)
		}
		return ""
	})
}

// scientific makes a function of one number. A nil domain is all of them.
func scientific(f func(float64) float64, domain func(float64) bool) xpath.Function {
	return ofNumber(func(x float64) string {
		if domain != nil && !domain(x) {
			return ""
		}
		return numfmt.Double(f(x))
	})
}

// combining makes a function that applies an operation to its arguments from left to right.
func combining(most int, operation func(x, y float64) (float64, bool)) xpath.Function {
	return folded(max(most, 1), most, func(args []*code) *code {
		first := numeric(args[0])
		var rest []number
		for _, arg := range args[1:] {
			rest = append(rest, numeric(arg))
		}
		return xpath.OfString(func(c *xpath.Context, n xpath.Node) string {
			x, ok := first(c, n)
			for i := 0; ok && i < len(rest); i++ {
				var y float64
				if y, ok = rest[i](c, n); ok {
					x, ok = operation(x, y)
				}
			}
			if !ok {
				return ""
			}
			return format(c, x)
		})
	})
}

// round is the .NET Framework's Math.Round, which scales in binary and takes halves to the even neighbour.
func round(x, digits float64) (float64, bool) {
	const mostDigits, whole = 15, 1e16
	places := truncate(digits)
	if places < 0 || places > mostDigits {
		return 0, false
	}
	if scale := math.Pow10(places); math.Abs(x) < whole {
		x = math.RoundToEven(x*scale) / scale
	}
	return x, true
}

// totals are the cumulative functoids. Each takes nodes, and uses the first text of each.
// A second argument says that they are of a field that does not repeat, so that only the first in each parent counts.
var totals = map[string]xpath.Function{
	"CumulativeSum": totalling(add, false),
	"CumulativeAvg": totalling(add, true),
	"CumulativeMin": totalling(math.Min, false),
	"CumulativeMax": totalling(math.Max, false),
	"CumulativeConcat": ofNodes(func(c *xpath.Context, nodes []xpath.Node) string {
		parts := make([]string, len(nodes))
		for i, n := range nodes {
			parts[i] = firstText(n)
		}
		return c.Join(parts)
	}),
}

func add(x, y float64) float64 { return x + y }

func ofNodes(f func(*xpath.Context, []xpath.Node) string) xpath.Function {
	return xpath.Function{Min: 1, Max: 2, Build: func(args []*code) *code {
		push := args[0].NeedNodes("a cumulative functoid").Nodes
		return xpath.OfString(func(c *xpath.Context, n xpath.Node) string {
			base := len(c.Stack)
			push(c, n)
			nodes := c.Stack[base:]
			if len(args) > 1 {
				nodes = slices.CompactFunc(nodes, func(a, b xpath.Node) bool { return a.Doc.Parent(a.At) == b.Doc.Parent(b.At) })
			}
			result := f(c, nodes)
			c.Stack = c.Stack[:base]
			return result
		})
	}}
}

func firstText(n xpath.Node) string {
	if n.Kind() != tree.Element {
		return n.Value()
	}
	for at, end := n.Doc.Content(n.At), n.Doc.End(n.At); at < end; at = n.Doc.End(at) {
		if n.Doc.Kind(at) == tree.Text {
			return n.Doc.Value(at)
		}
	}
	return ""
}

// totalling skips what is not numeric, though an average counts it.
func totalling(operation func(x, y float64) float64, averages bool) xpath.Function {
	return ofNodes(func(c *xpath.Context, nodes []xpath.Node) string {
		total, found := 0.0, false
		for _, n := range nodes {
			if x, ok := parse(firstText(n)); ok && found {
				total = operation(total, x)
			} else if ok {
				total, found = x, true
			}
		}
		if !found {
			return ""
		} else if averages {
			total /= float64(len(nodes))
		}
		return format(c, total)
	})
}
