package csharp

import (
	"cmp"
	"slices"
	"strings"

	"trestle/internal/csharp/syntax"
	"trestle/internal/csharp/vm"
)

// argument is a value, or a variable that is passed by reference. An out var has no type until it is bound.
type argument struct {
	vm.Code
	reference *variable
}

func (c *compiler) arguments(list []syntax.Expr) []argument {
	args := make([]argument, len(list))
	for i, x := range list {
		switch r, ok := x.(*syntax.Reference); {
		case !ok:
			args[i].Code = c.value(x)
		case r.Type != nil:
			name, _ := dotted(r.X)
			args[i].reference = c.declare(name, c.declaredType(r.Type))
		case isName(r.X, "_") && c.names["_"] == nil:
			args[i].reference = &variable{slot: c.newSlot()}
		default:
			to := c.target(r.X, nil)
			args[i].reference = &variable{t: to.t, address: to.address()}
		}
	}
	return args
}

func isName(x syntax.Expr, text string) bool {
	name, ok := x.(*syntax.Name)
	return ok && name.Text == text
}

func (c *compiler) invocation(x *syntax.Call) vm.Code {
	switch callee := x.X.(type) {
	case *syntax.Select:
		t, receiver := c.receiver(callee)
		if c.program.members(t, callee.Name) == nil {
			c.fail(c.program.missing(t, callee.Name))
		}
		return c.call(t, callee.Name, receiver, c.arguments(x.Args))
	case *syntax.Name:
		if owner := c.owner(callee.Text); owner != nil && callee.Text != initializer {
			return c.call(owner, callee.Text, c.implicit(owner), c.arguments(x.Args))
		}
		if callee.Text == "nameof" && len(x.Args) == 1 {
			_, whole := dotted(x.Args[0])
			return vm.Constant(vm.String, vm.Value{S: whole[strings.LastIndexByte(whole, '.')+1:]})
		}
		c.unknown(callee.Text)
	}
	c.failf("only a method can be called")
	return vm.Code{}
}

// call compiles a call of a member. The receiver has no type if there is none.
func (c *compiler) call(t *vm.Type, name string, receiver vm.Code, args []argument) vm.Code {
	method, operands := c.bind(t, name, receiver, args)
	if method.Check != nil {
		if err := method.Check(operands); err != nil {
			c.fail(err)
		}
	}
	return method.Body(method.Result, operands)
}

// candidate is a method that could take some arguments.
type candidate struct {
	*vm.Method
	types  []*vm.Type // of each argument
	spread bool       // the last arguments go into a params array
}

// bind picks the overload, and returns it with its receiver and converted arguments.
func (c *compiler) bind(t *vm.Type, name string, receiver vm.Code, args []argument) (*vm.Method, []vm.Code) {
	levels := c.program.members(t, name)
	if name == vm.New || name == initializer {
		levels = [][]*vm.Method{c.program.Types.Declared(t, name)}
	}
	var unusable error
	for _, methods := range levels {
		best, ok := c.pick(methods, receiver.Type != nil, args)
		if ok {
			return best.Method, c.operands(best, receiver, args)
		}
		for _, method := range methods {
			unusable = cmp.Or(unusable, method.Err)
		}
	}
	if unusable != nil {
		c.fail(unusable)
	}
	if name = strings.TrimPrefix(strings.TrimPrefix(name, vm.Get), vm.Set); len(args) == 0 && receiver.Type == nil && name != vm.New {
		c.failf("%s.%s needs an object or arguments", t, name)
	}
	types := make([]string, len(args))
	for i, arg := range args {
		if types[i] = "out"; arg.reference == nil {
			types[i] = arg.Type.String()
		}
	}
	if name == vm.New {
		c.failf("new %s(%s) is not available", t, strings.Join(types, ", "))
	}
	c.failf("%s.%s(%s) is not available", t, name, strings.Join(types, ", "))
	return nil, nil
}

// pick returns the best of the methods that fit. Of equally good ones, the first is taken.
func (c *compiler) pick(methods []*vm.Method, hasReceiver bool, args []argument) (best candidate, found bool) {
	for _, method := range methods {
		if method.Err != nil || !method.Static && !hasReceiver {
			continue
		}
		next, ok := c.fit(method, args, false)
		if !ok {
			next, ok = c.fit(method, args, true)
		}
		if ok && (!found || c.better(next, best, args)) {
			best, found = next, true
		}
	}
	return best, found
}

func (c *compiler) fit(method *vm.Method, args []argument, spread bool) (candidate, bool) {
	fixed, fits := method.Params, candidate{Method: method, spread: spread}
	var rest vm.Param
	if last := len(fixed) - 1; spread && last >= 0 && fixed[last].Rest {
		fixed, rest.Type = fixed[:last], fixed[last].Type.Element
	} else if spread || len(args) > len(fixed) {
		return fits, false
	}
	for i, arg := range args {
		param := rest
		if i < len(fixed) {
			param = fixed[i]
		}
		if r := arg.reference; param.ByRef != (r != nil) || r != nil && r.t != nil && r.t != param.Type || r == nil && !c.converts(arg.Code, param.Type) {
			return fits, false
		}
		fits.types = append(fits.types, param.Type)
	}
	return fits, !slices.ContainsFunc(fixed[min(len(args), len(fixed)):], func(p vm.Param) bool { return p.Default == nil })
}

func (c *compiler) better(a, b candidate, args []argument) bool {
	closer := func(arg argument, t, other *vm.Type) bool {
		signed := t.IsInteger() && other.IsInteger() && !t.Integer.Unsigned && other.Integer.Unsigned && !c.widens(other, t)
		return t != other && arg.Type != other && (arg.Type == t || c.widens(t, other) || signed)
	}
	wins := false
	for i, arg := range args {
		if closer(arg, b.types[i], a.types[i]) {
			return false
		}
		wins = wins || closer(arg, a.types[i], b.types[i])
	}
	return wins || !a.spread && (b.spread || len(a.Params) == len(args) && len(b.Params) > len(args))
}

func (c *compiler) operands(method candidate, receiver vm.Code, args []argument) (operands []vm.Code) {
	if !method.Static {
		if receiver.Type.Kind != vm.NullableKind {
			receiver = receiver.NotNull(vm.NullReferenceException)
		}
		operands = append(operands, receiver)
	}
	for i, param := range method.Params {
		var code vm.Code
		switch {
		case param.Rest && method.spread:
			var items []vm.Code
			for _, arg := range args[min(i, len(args)):] {
				items = append(items, arg.Code)
			}
			code = c.array(param.Type, items)
		case i >= len(args):
			code = param.Default()
		case param.ByRef:
			args[i].reference.t = param.Type
			code = vm.Of(param.Type, c.variable(args[i].reference).address())
		default:
			if code = c.convert(args[i].Code, param.Type); param.RefusesNull {
				code = code.NotNull(vm.ArgumentNullException)
			}
		}
		operands = append(operands, code)
	}
	return operands
}
