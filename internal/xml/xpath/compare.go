package xpath

import "slices"

type relation uint8

const (
	equal relation = iota
	unequal
	less
	lessOrEqual
	greater
	greaterOrEqual
)

var relations = map[string]relation{
	"=": equal, "!=": unequal, "<": less, "<=": lessOrEqual, ">": greater, ">=": greaterOrEqual,
}

func (r relation) mirrored() relation {
	return [...]relation{equal, unequal, greater, greaterOrEqual, less, lessOrEqual}[r]
}

func (r relation) ofNumbers(a, b float64) bool {
	switch r {
	case equal:
		return a == b
	case unequal:
		return a != b
	case less:
		return a < b
	case lessOrEqual:
		return a <= b
	case greater:
		return a > b
	default:
		return a >= b
	}
}

func (r relation) ofText(a, b string) bool {
	if r <= unequal {
		return (a == b) == (r == equal)
	}
	return r.ofNumbers(ParseNumber(a), ParseNumber(b))
}

// comparison compiles a comparison, without boxing its operands if their types are known.
func comparison(r relation, left, right *Code) func(*Context, Node) bool {
	if right.Type == NodeSet && left.Type != NodeSet {
		r, left, right = r.mirrored(), right, left
	}
	numeric := left.Type == Number || right.Type == Number
	switch {
	case left.Type <= Number && right.Type <= Number && numeric:
		a, b := left.Number, right.Number
		return func(c *Context, n Node) bool { return r.ofNumbers(a(c, n), b(c, n)) }
	case left.Type == String && right.Type == String:
		a, b := left.String, right.String
		return func(c *Context, n Node) bool { return r.ofText(a(c, n), b(c, n)) }
	case left.Type == NodeSet && right.Type == Number:
		return anyNodeHolds(left, right.Number, func(a string, b float64) bool { return r.ofNumbers(ParseNumber(a), b) })
	case left.Type == NodeSet && right.Type == String:
		return anyNodeHolds(left, right.String, r.ofText)
	}
	a, b := left.Value, right.Value
	return func(c *Context, n Node) bool {
		base := len(c.Stack)
		holds := r.ofValues(a(c, n), b(c, n))
		c.Stack = c.Stack[:base]
		return holds
	}
}

func anyNodeHolds[T any](set *Code, other func(*Context, Node) T, holds func(string, T) bool) func(*Context, Node) bool {
	first, push := set.First, set.Nodes
	if set.single {
		return func(c *Context, n Node) bool {
			found := first(c, n)
			return found.Doc != nil && holds(found.Value(), other(c, n))
		}
	}
	return func(c *Context, n Node) bool {
		value, base := other(c, n), len(c.Stack)
		push(c, n)
		nodes := c.Stack[base:]
		c.Stack = c.Stack[:base]
		for _, found := range nodes {
			if holds(found.Value(), value) {
				return true
			}
		}
		return false
	}
}

func (r relation) ofValues(a, b Value) bool {
	if b.Type >= NodeSet && a.Type < NodeSet || b.Type == NodeSet && a.Type != NodeSet {
		r, a, b = r.mirrored(), b, a
	}
	switch {
	case b.Type == NodeSet:
		return r.ofNodeSets(a.Nodes, b.Nodes)
	case (a.Type == Boolean || b.Type == Boolean) && (r <= unequal || a.Type >= NodeSet):
		return r.ofNumbers(boolNumber(a.Bool()), boolNumber(b.Bool()))
	case a.Type == NodeSet:
		return slices.ContainsFunc(a.Nodes, func(n Node) bool { return r.ofValues(Value{Str: n.Value()}, b) })
	case r > unequal || a.Type == Number || b.Type == Number:
		return r.ofNumbers(a.Number(), b.Number())
	}
	return r.ofText(a.String(), b.String())
}

func (r relation) ofNodeSets(a, b []Node) bool {
	if len(a) < len(b) {
		r, a, b = r.mirrored(), b, a
	}
	const few = 8
	if r == equal && len(b) > few {
		values := make(map[string]bool, len(b))
		for _, n := range b {
			values[n.Value()] = true
		}
		return slices.ContainsFunc(a, func(n Node) bool { return values[n.Value()] })
	}
	for _, second := range b {
		value := second.Value()
		for _, first := range a {
			if r.ofText(first.Value(), value) {
				return true
			}
		}
	}
	return false
}
