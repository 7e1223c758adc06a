package xpath

import (
	"fmt"
	"math"
	"strings"

	"trestle/internal/xml/tree"
)

// Function says how to compile the calls of a function.
type Function struct {
	Min, Max int // numbers of arguments; a negative Max allows any
	Build    func(args []*Code) *Code
}

// Compile checks the number of arguments and builds a call.
func (f Function) Compile(name string, args []*Code) *Code {
	if len(args) >= f.Min && (f.Max < 0 || len(args) <= f.Max) {
		return f.Build(args)
	}
	wanted := fmt.Sprint(f.Min)
	if f.Max < 0 {
		wanted += " or more"
	} else if f.Max > f.Min {
		wanted += fmt.Sprint(" to ", f.Max)
	}
	Failf("%s() takes %s argument(s), not %d", name, wanted, len(args))
	return nil
}

// IsFunction reports whether XPath 1.0 has a function of that name.
func IsFunction(name string) bool { return core[name].Build != nil }

var core = map[string]Function{
	"last":     fixed(OfNumber(func(c *Context, _ Node) float64 { return float64(c.Size) })),
	"position": fixed(OfNumber(func(c *Context, _ Node) float64 { return float64(c.Position) })),
	"count":    {1, 1, count},
	"id":       {1, 1, id},

	"local-name":    ofName(func(name *tree.Name) string { return name.Local }),
	"namespace-uri": ofName(func(name *tree.Name) string { return name.Space }),
	"name":          ofName((*tree.Name).Qualified),

	"string":           orContext(func(arg *Code) *Code { return OfString(arg.String) }),
	"concat":           {2, -1, concat},
	"starts-with":      ofTwoStrings(OfBool, strings.HasPrefix),
	"contains":         ofTwoStrings(OfBool, strings.Contains),
	"substring-before": ofTwoStrings(OfString, substringBefore),
	"substring-after":  ofTwoStrings(OfString, substringAfter),
	"substring":        {2, 3, substring},
	"string-length":    orContext(stringLength),
	"normalize-space":  orContext(normalizeSpace),
	"translate":        {3, 3, translate},

	"boolean": {1, 1, func(args []*Code) *Code { return OfBool(args[0].Bool) }},
	"not":     {1, 1, not},
	"true":    fixed(OfConstant(BooleanValue(true))),
	"false":   fixed(OfConstant(BooleanValue(false))),
	"lang":    {1, 1, lang},

	"number":  orContext(func(arg *Code) *Code { return OfNumber(arg.Number) }),
	"sum":     {1, 1, sum},
	"floor":   ofOneNumber(math.Floor),
	"ceiling": ofOneNumber(math.Ceil),
	"round":   ofOneNumber(Round),
}

func fixed(code *Code) Function { return Function{Build: func([]*Code) *Code { return code }} }

// orContext describes a function whose one argument defaults to the context node.
func orContext(build func(*Code) *Code) Function {
	return Function{0, 1, func(args []*Code) *Code { return build(append(args, contextNode)[0]) }}
}

func ofName(part func(*tree.Name) string) Function {
	return orContext(func(arg *Code) *Code {
		first := arg.NeedNodes("a function about names").First
		return OfString(func(c *Context, n Node) string {
			if n = first(c, n); n.Doc == nil {
				return ""
			}
			return part(n.Name())
		})
	})
}

func ofTwoStrings[T any](of func(func(*Context, Node) T) *Code, f func(a, b string) T) Function {
	return Function{2, 2, func(args []*Code) *Code {
		a, b := args[0].String, args[1].String
		return of(func(c *Context, n Node) T { return f(a(c, n), b(c, n)) })
	}}
}

func ofOneNumber(f func(float64) float64) Function {
	return Function{1, 1, func(args []*Code) *Code {
		number := args[0].Number
		return OfNumber(func(c *Context, n Node) float64 { return f(number(c, n)) })
	}}
}

func not(args []*Code) *Code {
	holds := args[0].Bool
	return OfBool(func(c *Context, n Node) bool { return !holds(c, n) })
}

func count(args []*Code) *Code {
	value := args[0].NeedNodes("count()").Value
	return OfNumber(func(c *Context, n Node) float64 {
		base := len(c.Stack)
		size := len(value(c, n).NodeSet())
		c.Stack = c.Stack[:base]
		return float64(size)
	})
}

func sum(args []*Code) *Code {
	value := args[0].NeedNodes("sum()").Value
	return OfNumber(func(c *Context, n Node) (total float64) {
		base := len(c.Stack)
		for _, term := range value(c, n).NodeSet() {
			total += ParseNumber(term.Value())
		}
		c.Stack = c.Stack[:base]
		return total
	})
}

func lang(args []*Code) *Code {
	wanted := args[0].String
	return OfBool(func(c *Context, n Node) bool {
		for at := n.At; at != tree.None; at = n.Doc.Parent(at) {
			if language, ok := n.Doc.Attribute(at, tree.XMLNamespace, "lang"); ok {
				return strings.HasPrefix(strings.ToLower(language)+"-", strings.ToLower(wanted(c, n))+"-")
			}
		}
		return false
	})
}

// Strings returns the string value of each node of a node-set, or else the value as text.
func (v Value) Strings() func(yield func(string) bool) {
	return func(yield func(string) bool) {
		if v.Type != NodeSet {
			yield(v.String())
			return
		}
		for _, n := range v.Nodes {
			if !yield(n.Value()) {
				return
			}
		}
	}
}

func id(args []*Code) *Code {
	value := args[0].Value
	return OfNodes(func(c *Context, n Node) {
		base, index := len(c.Stack), c.idsOf(n.Doc)
		v := value(c, n)
		end := len(c.Stack)
		for text := range v.Strings() {
			for _, name := range tree.Fields(text) {
				if at, ok := index[name]; ok {
					c.Stack = append(c.Stack, n.to(at))
				}
			}
		}
		c.Stack = append(c.Stack[:base], c.Stack[end:]...)
		c.Order(base)
	})
}

func (c *Context) idsOf(d *tree.Doc) map[string]tree.Node {
	if c.ids[d] == nil {
		index := map[string]tree.Node{}
		for at := d.End(tree.Root) - 1; at > tree.Root; at-- {
			if d.IsID(at) {
				index[d.Value(at)] = d.Parent(at)
			}
		}
		if c.ids == nil {
			c.ids = map[*tree.Doc]map[string]tree.Node{}
		}
		c.ids[d] = index
	}
	return c.ids[d]
}
