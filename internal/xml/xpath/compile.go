package xpath

import "math"

type compiler struct {
	Options
	hostUses int // how many variables and host functions have been compiled
}

func (k *compiler) compile(s Syntax) *Code {
	switch s := s.(type) {
	case *Literal:
		return OfConstant(Value{Str: s.Text})
	case *Numeral:
		v := Value{Type: Number, Num: ParseNumber(s.Text)}
		if k.Arithmetic != nil {
			v.Str = s.Text
		}
		return OfConstant(v)
	case *Variable:
		return k.variable(s)
	case *Call:
		return k.call(s)
	case *Binary:
		return k.binary(s.Op, k.compile(s.Left), k.compile(s.Right))
	case *Negation:
		return k.negation(k.compile(s.Operand))
	case *Filter:
		return k.filter(s)
	}
	return k.path(s.(*Path))
}

func (k *compiler) variable(v *Variable) (code *Code) {
	if k.Variable != nil {
		code = k.Variable(v.Name)
	}
	if code == nil {
		Failf("there is no variable $%s", v.Name.Qualified())
	}
	k.hostUses++
	return code
}

func (k *compiler) call(call *Call) *Code {
	args := make([]*Code, len(call.Args))
	for i, arg := range call.Args {
		args[i] = k.compile(arg)
	}
	if k.Function != nil {
		if code := k.Function(call.Name, args); code != nil {
			k.hostUses++
			return code
		}
	}
	f, ok := core[call.Name.Qualified()]
	if !ok {
		Failf("there is no function %s()", call.Name.Qualified())
	}
	return f.Compile(call.Name.Local, args)
}

func (k *compiler) negation(operand *Code) *Code {
	if k.Arithmetic != nil {
		return k.Arithmetic("-", OfConstant(Value{Type: Number}), operand)
	}
	if operand.Constant != nil {
		return OfConstant(Value{Type: Number, Num: -operand.Constant.Number()})
	}
	number := operand.Number
	return OfNumber(func(c *Context, n Node) float64 { return -number(c, n) })
}

func (k *compiler) binary(op string, left, right *Code) *Code {
	switch l, r := left.Bool, right.Bool; op {
	case "or":
		return OfBool(func(c *Context, n Node) bool { return l(c, n) || r(c, n) })
	case "and":
		return OfBool(func(c *Context, n Node) bool { return l(c, n) && r(c, n) })
	case "|":
		return union(left.NeedNodes("'|'").Nodes, right.NeedNodes("'|'").Nodes)
	}
	if k.Order != nil && (op[0] == '<' || op[0] == '>') {
		return k.Order(op, left, right)
	}
	if relation, ok := relations[op]; ok {
		return OfBool(comparison(relation, left, right))
	}
	if k.Arithmetic != nil {
		return k.Arithmetic(op, left, right)
	}
	return OfNumber(arithmetic(op, left.Number, right.Number))
}

func arithmetic(op string, l, r func(*Context, Node) float64) func(*Context, Node) float64 {
	switch op {
	case "+":
		return func(c *Context, n Node) float64 { return l(c, n) + r(c, n) }
	case "-":
		return func(c *Context, n Node) float64 { return l(c, n) - r(c, n) }
	case "*":
		return func(c *Context, n Node) float64 { return l(c, n) * r(c, n) }
	case "div":
		return func(c *Context, n Node) float64 { return l(c, n) / r(c, n) }
	}
	return func(c *Context, n Node) float64 { return remainder(l(c, n), r(c, n)) }
}

// remainder is math.Mod, which is slow, with a short cut for the usual whole numbers.
func remainder(a, b float64) float64 {
	if i, j := int32(a), int32(b); i > 0 && j > 0 && float64(i) == a && float64(j) == b {
		return float64(i % j)
	}
	return math.Mod(a, b)
}

func union(left, right func(*Context, Node)) *Code {
	return OfNodes(func(c *Context, n Node) {
		base := len(c.Stack)
		left(c, n)
		right(c, n)
		c.Order(base)
	})
}
