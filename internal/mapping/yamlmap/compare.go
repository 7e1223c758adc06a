package yamlmap

import (
	"cmp"
	"math"
	"time"

	"github.com/cockroachdb/apd/v3"

	"trestle/internal/dotnet/datefmt"
	"trestle/internal/xml/tree"
	"trestle/internal/xml/xpath"
	"trestle/internal/xml/xslt"
)

// order compiles <, <=, > and >=. XPath's own are false, without a word, for a date or a number such as +5.
func order(op string, left, right *code) *code {
	return xpath.OfBool(func(c *context, n node) (holds bool) {
		base := len(c.Stack)
		as, bs := left.Value(c, n), right.Value(c, n)
		for i := 0; i < size(as) && !holds; i++ {
			for j := 0; j < size(bs) && !holds; j++ {
				c.Tick()
				sign, known := compare(c, member(as, i), member(bs, j))
				holds = known && (sign < 0 && op[0] == '<' || sign > 0 && op[0] == '>' || sign == 0 && len(op) == 2)
			}
		}
		c.Stack = c.Stack[:base]
		return holds
	})
}

func size(v xpath.Value) int {
	if v.Type == xpath.NodeSet {
		return len(v.Nodes)
	}
	return 1
}

func member(v xpath.Value, i int) xpath.Value {
	if v.Type == xpath.NodeSet {
		return xpath.Value{Str: v.Nodes[i].Value()}
	}
	return v
}

// compare orders two numbers or two dates. A blank, or the NaN that number() gives, has no order.
func compare(c *context, a, b xpath.Value) (sign int, known bool) {
	x, y := a.Number(), b.Number()
	if x < y || x > y || x == y && (a.Type == xpath.Boolean || b.Type == xpath.Boolean || math.IsInf(x, 0)) {
		return cmp.Compare(x, y), true
	}
	s, t := tree.TrimSpace(a.String()), tree.TrimSpace(b.String())
	if s == "" || t == "" || s == "NaN" || t == "NaN" {
		return 0, false
	}
	var d [2]apd.Decimal
	if isDecimal(&d[0], s) && isDecimal(&d[1], t) {
		return d[0].Cmp(&d[1]), true
	}
	from, fromErr := datefmt.ParseISO(s)
	to, toErr := datefmt.ParseISO(t)
	if fromErr != nil || toErr != nil {
		xpath.Failf("%.60q and %.60q have no order: both must be numbers, or ISO 8601 dates", s, t)
	}
	return instant(c, from).Compare(instant(c, to)), true
}

// instant reads a time without a zone in the server's.
func instant(c *context, t datefmt.Time) time.Time {
	if t.Zoned {
		return t.Time
	}
	return time.Date(t.Year(), t.Month(), t.Day(), t.Hour(), t.Minute(), t.Second(), t.Nanosecond(), xslt.Now(c).Location())
}

// condition is a test that refuses the text "false", which XPath takes for true because it is there.
func condition(test *code) func(*context, node) bool {
	if test.Type == xpath.Boolean {
		return test.Bool
	}
	return func(c *context, n node) bool {
		base := len(c.Stack)
		v := test.Value(c, n)
		holds := v.Bool()
		if holds && v.Type != xpath.Boolean && tree.TrimSpace(v.String()) == "false" {
			xpath.Failf(`the test found the text "false": write X = 'true' to test the value, or boolean(X) to test that it is there`)
		}
		c.Stack = c.Stack[:base]
		return holds
	}
}
