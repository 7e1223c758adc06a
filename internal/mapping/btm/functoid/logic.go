package functoid

import (
	"cmp"
	"slices"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"trestle/internal/xml/xpath"
)

var logic = map[string]xpath.Function{
	"LogicalEq":  comparing(func(x, y float64) bool { return x == y }),
	"LogicalNe":  comparing(func(x, y float64) bool { return x != y }),
	"LogicalGt":  comparing(func(x, y float64) bool { return x > y }),
	"LogicalGte": comparing(func(x, y float64) bool { return x >= y }),
	"LogicalLt":  comparing(func(x, y float64) bool { return x < y }),
	"LogicalLte": comparing(func(x, y float64) bool { return x <= y }),

	"LogicalIsString":  predicate(func(text string) bool { return text != "" }),
	"LogicalIsNumeric": predicate(func(text string) bool { _, ok := parse(text); return ok }),
	"LogicalExistence": folded(1, 1, func(args []*code) *code { return xpath.OfBool(args[0].Bool) }),

	"LogicalOr":  seeking(-1, true, true),
	"LogicalAnd": seeking(-1, false, false),
	"LogicalNot": seeking(1, true, false),
}

func predicate(holds func(string) bool) xpath.Function {
	return folded(1, 1, func(args []*code) *code {
		text := args[0].String
		return xpath.OfBool(func(c *xpath.Context, n xpath.Node) bool { return holds(text(c, n)) })
	})
}

// comparing compares as numbers if both arguments are numeric, and else as text.
func comparing(holds func(x, y float64) bool) xpath.Function {
	return folded(2, 2, func(args []*code) *code {
		left, right := args[0].String, args[1].String
		mayBeNumbers := !slices.ContainsFunc(args, func(arg *code) bool {
			if arg.Constant == nil {
				return false
			}
			_, ok := parse(arg.Constant.String())
			return !ok
		})
		return xpath.OfBool(func(c *xpath.Context, n xpath.Node) bool {
			s, t := left(c, n), right(c, n)
			if mayBeNumbers {
				if x, ok := parse(s); ok {
					if y, ok := parse(t); ok {
						return holds(x, y)
					}
				}
			}
			return holds(float64(compareOrdinal(s, t)), 0)
		})
	})
}

// compareOrdinal orders by UTF-16 code units.
func compareOrdinal(s, t string) int {
	for i := range min(len(s), len(t)) {
		if s[i] == t[i] {
			continue
		} else if s[i] < utf8.RuneSelf || t[i] < utf8.RuneSelf {
			return cmp.Compare(s[i], t[i])
		}
		return slices.Compare(utf16.Encode([]rune(s)), utf16.Encode([]rune(t)))
	}
	return cmp.Compare(len(s), len(t))
}

// seeking makes a function that gives result if any argument has the truth that is sought, and else the opposite.
func seeking(most int, sought, result bool) xpath.Function {
	return folded(1, most, func(args []*code) *code {
		var tests []func(*xpath.Context, xpath.Node) bool
		for _, arg := range args {
			if arg.Type == xpath.Boolean {
				tests = append(tests, arg.Bool)
			} else {
				tests = append(tests, func(c *xpath.Context, n xpath.Node) bool { return truth(arg.String(c, n)) })
			}
		}
		return xpath.OfBool(func(c *xpath.Context, n xpath.Node) bool {
			for _, test := range tests {
				if test(c, n) == sought {
					return result
				}
			}
			return !result
		})
	})
}

func truth(text string) bool {
	text = strings.TrimSpace(text)
	x, ok := parse(text)
	return ok && x > 0 || strings.EqualFold(text, "true")
}
