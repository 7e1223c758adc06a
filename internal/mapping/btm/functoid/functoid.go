// Package functoid holds BizTalk's built-in functoids as XSLT extension functions, under BizTalk's names for them.
// Their arguments are text, and nearly all give empty text for bad input.
package functoid

import (
	"trestle/internal/xml/xpath"
)

// Namespace is that of the functions.
const Namespace = "urn:trestle:functoid"

type code = xpath.Code

// find returns a function that needs no database.
func find(name string) xpath.Function {
	for _, table := range []map[string]xpath.Function{texts, numbers, logic, dates, totals} {
		if f, ok := table[name]; ok {
			return f
		}
	}
	return xpath.Function{}
}

// folded makes a function whose result depends on its arguments alone, and so is computed at once if they are constant.
func folded(least, most int, build func(args []*code) *code) xpath.Function {
	return xpath.Function{Min: least, Max: most, Build: func(args []*code) *code {
		built := build(args)
		for _, arg := range args {
			if arg.Constant == nil {
				return built
			}
		}
		return xpath.OfConstant(built.Value(new(xpath.Context), xpath.Node{}))
	}}
}

func ofText(f func(string) string) xpath.Function {
	return folded(1, 1, func(args []*code) *code {
		text := args[0].String
		return xpath.OfString(func(c *xpath.Context, n xpath.Node) string { return f(text(c, n)) })
	})
}
