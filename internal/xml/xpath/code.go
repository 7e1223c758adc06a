package xpath

import (
	"strconv"

	"trestle/internal/xml/tree"
)

// Code is a compiled expression, with a closure for each type in which its result can be wanted.
// Each takes the context node. Hosts make the Code of their variables and functions with the Of functions.
type Code struct {
	Type   Type
	String func(*Context, Node) string
	Number func(*Context, Node) float64
	Bool   func(*Context, Node) bool
	// Value leaves the nodes of a node-set on the stack, where they last until the caller pops them.
	Value func(*Context, Node) Value
	// Nodes pushes a node-set in document order. It is nil for text, numbers and booleans, as is First.
	Nodes func(*Context, Node)
	First func(*Context, Node) Node
	// Constant is the result if it is known beforehand.
	Constant *Value

	single bool // a node-set of at most one node
}

// OfString makes code that computes text.
func OfString(f func(*Context, Node) string) *Code {
	return &Code{
		Type:   String,
		String: f,
		Number: func(c *Context, n Node) float64 { return ParseNumber(f(c, n)) },
		Bool:   func(c *Context, n Node) bool { return f(c, n) != "" },
		Value:  func(c *Context, n Node) Value { return Value{Str: f(c, n)} },
	}
}

// OfNumber makes code that computes a number.
func OfNumber(f func(*Context, Node) float64) *Code {
	return &Code{
		Type: Number,
		String: func(c *Context, n Node) string {
			var room [32]byte
			return c.Keep(appendNumber(room[:0], f(c, n)))
		},
		Number: f,
		Bool:   func(c *Context, n Node) bool { return numberBool(f(c, n)) },
		Value:  func(c *Context, n Node) Value { return Value{Type: Number, Num: f(c, n)} },
	}
}

// OfBool makes code that computes a boolean.
func OfBool(f func(*Context, Node) bool) *Code {
	return &Code{
		Type:   Boolean,
		String: func(c *Context, n Node) string { return strconv.FormatBool(f(c, n)) },
		Number: func(c *Context, n Node) float64 { return boolNumber(f(c, n)) },
		Bool:   f,
		Value:  func(c *Context, n Node) Value { return BooleanValue(f(c, n)) },
	}
}

// OfNodes makes code that pushes nodes, in document order, onto the stack.
func OfNodes(push func(*Context, Node)) *Code {
	return ofNodes(push, func(c *Context, n Node) (first Node) {
		base := len(c.Stack)
		if push(c, n); len(c.Stack) > base {
			first, c.Stack = c.Stack[base], c.Stack[:base]
		}
		return first
	})
}

// OfNode makes code that finds at most one node.
func OfNode(find func(*Context, Node) Node) *Code {
	code := ofNodes(func(c *Context, n Node) {
		if found := find(c, n); found.Doc != nil {
			c.Stack = append(c.Stack, found)
		}
	}, find)
	code.single = true
	return code
}

func ofNodes(push func(*Context, Node), first func(*Context, Node) Node) *Code {
	return &Code{
		Type:   NodeSet,
		String: func(c *Context, n Node) string { return first(c, n).Value() },
		Number: func(c *Context, n Node) float64 { return ParseNumber(first(c, n).Value()) },
		Bool:   func(c *Context, n Node) bool { return first(c, n).Doc != nil },
		Value: func(c *Context, n Node) Value {
			base := len(c.Stack)
			push(c, n)
			return Value{Type: NodeSet, Nodes: c.Stack[base:]}
		},
		Nodes: push,
		First: first,
	}
}

// OfValue makes code that computes a Value of a type, which may be Any. Its nodes may lie on the stack.
func OfValue(of Type, f func(*Context, Node) Value) *Code {
	code := OfStored(of, func(c *Context, n Node) Value {
		base := len(c.Stack)
		v := f(c, n)
		c.Stack = c.Stack[:base]
		return v
	})
	if of >= NodeSet {
		code.Value = f
	}
	return code
}

// OfStored is OfValue for a function that leaves the stack as it was, such as one that reads a variable.
func OfStored(of Type, f func(*Context, Node) Value) *Code {
	code := &Code{
		Type:   of,
		String: func(c *Context, n Node) string { return f(c, n).String() },
		Number: func(c *Context, n Node) float64 { return f(c, n).Number() },
		Bool:   func(c *Context, n Node) bool { return f(c, n).Bool() },
		Value:  f,
	}
	if of >= NodeSet {
		code.Nodes = func(c *Context, n Node) {
			nodes := f(c, n).NodeSet()
			c.Stack = append(c.Stack, nodes...)
		}
		code.First = func(c *Context, n Node) Node {
			if nodes := f(c, n).NodeSet(); len(nodes) > 0 {
				return nodes[0]
			}
			return Node{}
		}
	}
	return code
}

// OfConstant makes code for text, a number or a boolean that never changes.
func OfConstant(v Value) *Code {
	text, number, truth := v.String(), v.Number(), v.Bool()
	return &Code{
		Type:     v.Type,
		String:   func(*Context, Node) string { return text },
		Number:   func(*Context, Node) float64 { return number },
		Bool:     func(*Context, Node) bool { return truth },
		Value:    func(*Context, Node) Value { return v },
		Constant: &v,
	}
}

// NodeSet returns the nodes of a node-set or the root of a fragment, and fails for any other value.
func (v Value) NodeSet() []Node {
	if v.Type < NodeSet {
		Failf("a node-set is needed, not %v (%.40q)", v.Type, v.String())
	}
	if v.Type == Fragment && v.Nodes == nil {
		var b tree.Builder
		b.Begin()
		b.Text(v.Str)
		return []Node{{Doc: b.Finish()}}
	}
	return v.Nodes
}

// NeedNodes fails unless the code can give a node-set.
func (code *Code) NeedNodes(user string) *Code {
	if code.Nodes == nil {
		Failf("%s needs a node-set, not %v", user, code.Type)
	}
	return code
}
