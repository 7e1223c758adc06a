package yamlmap

import (
	"regexp"
	"strings"

	"github.com/cockroachdb/apd/v3"

	"trestle/internal/xml/tree"
	"trestle/internal/xml/xpath"
)

const (
	maxDigits      = 100 // of a number that is read or computed
	quotientDigits = 28  // as in .NET's decimal
)

var (
	exact = apd.Context{
		Precision: maxDigits, MaxExponent: maxDigits, MinExponent: -maxDigits, Rounding: apd.RoundHalfUp, Traps: apd.DefaultTraps,
	}
	dividing = exact.WithPrecision(quotientDigits)
)

func readDecimal(d *apd.Decimal, text string) *apd.Decimal {
	text = tree.TrimSpace(text)
	if text == "" {
		xpath.Failf("a number is absent or empty; use coalesce() to give it a default")
	}
	if !isDecimal(d, text) {
		xpath.Failf("%.60q is not a number", text)
	}
	return d
}

// isDecimal reads text into d, and reports whether it is a number.
func isDecimal(d *apd.Decimal, text string) bool {
	if len(text) > maxDigits {
		return false
	}
	_, _, err := exact.SetString(d, text)
	return err == nil && d.Form == apd.Finite
}

func decimalValue(c *context, d *apd.Decimal) xpath.Value {
	d.Negative = d.Negative && !d.IsZero()
	text := c.Keep(d.Append(c.Scratch(), 'f'))
	return xpath.Value{Type: xpath.Number, Num: xpath.ParseNumber(text), Str: text}
}

type operation func(result, a, b *apd.Decimal) (apd.Condition, error)

func divide(result, a, b *apd.Decimal) (apd.Condition, error) {
	condition, err := dividing.Quo(result, a, b)
	result.Reduce(result)
	return condition, err
}

var operations = map[string]operation{"+": exact.Add, "-": exact.Sub, "*": exact.Mul, "div": divide, "mod": exact.Rem}

// arithmetic compiles XPath's operators to work on exact decimals.
func arithmetic(op string, left, right *code) *code {
	operate := operations[op]
	return xpath.OfStored(xpath.Number, func(c *context, n node) xpath.Value {
		var d [3]apd.Decimal
		a, b := left.String(c, n), right.String(c, n)
		if _, err := operate(&d[0], readDecimal(&d[1], a), readDecimal(&d[2], b)); err != nil {
			xpath.Failf("cannot compute %s %s %s: %w", a, op, b, err)
		}
		return decimalValue(c, &d[0])
	})
}

// ofDecimal makes code that changes a number, and leaves a blank one absent.
func ofDecimal(number *code, change func(*context, node, *apd.Decimal)) *code {
	return xpath.OfStored(xpath.Any, func(c *context, n node) xpath.Value {
		text := tree.TrimSpace(number.String(c, n))
		if text == "" {
			return absent
		}
		d := readDecimal(new(apd.Decimal), text)
		change(c, n, d)
		return decimalValue(c, d)
	})
}

func abs(args []*code) *code {
	return ofDecimal(args[0], func(_ *context, _ node, d *apd.Decimal) { d.Negative = false })
}

func round(args []*code) *code {
	return ofDecimal(args[0], func(c *context, n node, d *apd.Decimal) {
		places := 0
		if len(args) == 2 {
			places = wholeNumber(c, n, args[1], -quotientDigits, quotientDigits)
		}
		if _, err := exact.Quantize(d, d, int32(-places)); err != nil {
			xpath.Failf("cannot round %s to %d places: %w", args[0].String(c, n), places, err)
		}
	})
}

// localForms are numbers as people write them, by their decimal mark.
var localForms = map[string]*regexp.Regexp{
	".": regexp.MustCompile(`^([-+]?)(\d*|\d{1,3}(?:[,' \x{A0}\x{202F}]\d{3})+)(?:\.(\d*))?(-?)$`),
	",": regexp.MustCompile(`^([-+]?)(\d*|\d{1,3}(?:[.' \x{A0}\x{202F}]\d{3})+)(?:,(\d*))?(-?)$`),
}

func parseDecimal(args []*code) *code {
	onlyDigits := func(r rune) rune {
		if r < '0' || r > '9' {
			return -1
		}
		return r
	}
	plain := xpath.OfString(func(c *context, n node) string {
		text, mark := strings.TrimSpace(args[0].String(c, n)), args[1].String(c, n)
		if localForms[mark] == nil {
			xpath.Failf("the decimal mark must be '.' or ',', not %.40q", mark)
		}
		if text == "" {
			return ""
		}
		parts := localForms[mark].FindStringSubmatch(text)
		if parts == nil || parts[2]+parts[3] == "" || parts[1] != "" && parts[4] != "" {
			xpath.Failf("%.60q is not a number with the decimal mark %q", text, mark)
		}
		return parts[1] + parts[4] + strings.Map(onlyDigits, parts[2]) + "." + parts[3]
	})
	return ofDecimal(plain, func(*context, node, *apd.Decimal) {})
}

// fold makes code that combines the numbers of a node-set, or of an expression at each of its nodes.
// Blank ones are passed over. With no numbers at all the result is what empty holds.
func fold(args []*code, empty xpath.Value, combine func(total, next *apd.Decimal), finish func(total *apd.Decimal, count int)) *code {
	nodes := args[0].NeedNodes("a function over many numbers").Value
	textAt := func(_ *context, n node) string { return n.Value() }
	if len(args) == 2 {
		textAt = args[1].String
	}
	return xpath.OfValue(xpath.Any, func(c *context, n node) xpath.Value {
		var total, next apd.Decimal
		count := 0
		for _, member := range nodes(c, n).NodeSet() {
			c.Tick()
			if text := tree.TrimSpace(textAt(c, member)); text == "" {
				continue
			} else if count++; count == 1 {
				readDecimal(&total, text)
			} else {
				combine(&total, readDecimal(&next, text))
			}
		}
		if count == 0 {
			return empty
		}
		if finish != nil {
			finish(&total, count)
		}
		return decimalValue(c, &total)
	})
}

func add(total, next *apd.Decimal) {
	if _, err := exact.Add(total, total, next); err != nil {
		xpath.Failf("cannot add %s: %w", next, err)
	}
}

func sum(args []*code) *code { return fold(args, xpath.Value{Type: xpath.Number}, add, nil) }

func average(args []*code) *code {
	return fold(args, absent, add, func(total *apd.Decimal, count int) {
		if _, err := divide(total, total, apd.New(int64(count), 0)); err != nil {
			xpath.Failf("cannot compute an average: %w", err)
		}
	})
}

func extreme(sign int) xpath.Function {
	return xpath.Function{Min: 1, Max: 2, Build: func(args []*code) *code {
		return fold(args, absent, func(best, next *apd.Decimal) {
			if next.Cmp(best) == sign {
				best.Set(next)
			}
		}, nil)
	}}
}
