package xpath

import (
	"math"
	"slices"
)

type predicate struct {
	holds      func(*Context, Node) bool
	positional bool
	nth        int   // the position that it asks for, if that is constant
	index      *Code // what gives that position, if it is the same for every candidate
}

func (k *compiler) predicate(s Syntax) predicate {
	if b, ok := s.(*Binary); ok && b.Op == "=" && isCall(b.Left, "position") && ignoresContext(b.Right) {
		index := k.compile(b.Right)
		if index.Type == Number {
			return byPosition(index, true)
		}
		return predicate{holds: comparison(equal, k.compile(b.Left), index), positional: true, index: index}
	}
	code := k.compile(s)
	if code.Type == Number || code.Type == Any {
		return byPosition(code, ignoresContext(s))
	}
	return predicate{holds: code.Bool, positional: usesPosition(s)}
}

// byPosition makes the predicate of code that gives a number, or may.
func byPosition(code *Code, same bool) predicate {
	p := predicate{positional: true, holds: func(c *Context, n Node) bool {
		base := len(c.Stack)
		v := code.Value(c, n)
		if c.Stack = c.Stack[:base]; v.Type == Number {
			return v.Num == float64(c.Position)
		}
		return v.Bool()
	}}
	if code.Constant != nil {
		p.nth = asPosition(*code.Constant)
	}
	if same {
		p.index = code
	}
	return p
}

func asPosition(v Value) int {
	if v.Type == Number && v.Num >= 1 && v.Num <= math.MaxInt32 && v.Num == math.Trunc(v.Num) {
		return int(v.Num)
	}
	return 0
}

// position returns the one position that the predicate keeps, or 0 if it must be asked of each candidate.
func (p predicate) position(c *Context, n Node) int {
	if p.index == nil {
		return 0
	}
	base := len(c.Stack)
	v := p.index.Value(c, n)
	c.Stack = c.Stack[:base]
	return asPosition(v)
}

func isCall(s Syntax, name string) bool {
	call, ok := s.(*Call)
	return ok && call.Name.Qualified() == name
}

// ignoresContext reports whether s is plainly made of nothing but numbers and variables.
func ignoresContext(s Syntax) bool {
	switch s.(type) {
	case *Numeral, *Variable:
		return true
	case *Binary, *Call:
		if _, ok := s.(*Call); ok && !isCall(s, "number") {
			return false
		}
		operands := Operands(s)
		return operands != nil && !slices.ContainsFunc(operands, func(o Syntax) bool { return !ignoresContext(o) })
	}
	return false
}

// filter keeps those of the nodes above base for which the predicate holds.
func (p predicate) filter(c *Context, base int) {
	position, size, end, kept := c.Position, c.Size, len(c.Stack), base
	for i := base; i < end; i++ {
		c.Tick()
		c.Position, c.Size = i-base+1, end-base
		if n := c.Stack[i]; p.holds(c, n) {
			c.Stack[kept] = n
			kept++
		}
	}
	c.Stack, c.Position, c.Size = c.Stack[:kept], position, size
}

func (k *compiler) filter(f *Filter) *Code {
	code := k.compile(f.Nodes).NeedNodes("a predicate")
	for _, syntax := range f.Predicates {
		code = filtered(code, k.predicate(syntax))
	}
	return code
}

func filtered(all *Code, p predicate) *Code {
	if p.nth == 1 {
		return OfNode(all.First)
	}
	return OfNodes(func(c *Context, n Node) {
		base, nth := len(c.Stack), p.position(c, n)
		if nth == 0 {
			all.Nodes(c, n)
			p.filter(c, base)
			return
		}
		nodes := all.Value(c, n).NodeSet() // a variable's nodes are not copied
		c.Stack = append(c.Stack[:base], nodes[min(nth-1, len(nodes)):min(nth, len(nodes))]...)
	})
}
