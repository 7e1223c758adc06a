package csharp

import (
	"slices"

	"trestle/internal/csharp/syntax"
	"trestle/internal/csharp/vm"
)

// target is a variable, field, property or element. Each function compiles one use of it, and may fail.
type target struct {
	t       *vm.Type
	get     func() vm.Code
	set     func(vm.Code) func(*vm.Machine)
	address func() func(*vm.Machine) *vm.Value
}

func load(t *vm.Type, address func(*vm.Machine) *vm.Value) vm.Code {
	switch t.Form {
	case vm.IntForm:
		return vm.Of(t, func(m *vm.Machine) int64 { return address(m).N })
	case vm.StringForm:
		return vm.Of(t, func(m *vm.Machine) string { return address(m).S })
	default:
		return vm.Of(t, func(m *vm.Machine) vm.Value { return *address(m) })
	}
}

func addressed(t *vm.Type, address func(*vm.Machine) *vm.Value) target {
	return target{
		t:       t,
		get:     func() vm.Code { return load(t, address) },
		address: func() func(*vm.Machine) *vm.Value { return address },
		set: func(code vm.Code) func(*vm.Machine) {
			value := vm.Fn[vm.Value](code)
			return func(m *vm.Machine) { at := address(m); *at = value(m) }
		},
	}
}

func (c *compiler) readOnly(code vm.Code) target {
	return target{
		t:       code.Type,
		get:     func() vm.Code { return code },
		set:     func(vm.Code) func(*vm.Machine) { c.failf("this cannot be assigned to"); return nil },
		address: func() func(*vm.Machine) *vm.Value { c.failf("this cannot be an out or ref argument"); return nil },
	}
}

func (c *compiler) variable(v *variable) target {
	switch {
	case v.t == nil:
		c.fail(errReported)
	case v.constant != nil:
		return c.readOnly(vm.Constant(v.t, *v.constant))
	case v.address != nil:
		return addressed(v.t, v.address)
	}
	slot := v.slot
	local := addressed(v.t, func(m *vm.Machine) *vm.Value { return &m.Frame[slot] })
	local.get = func() vm.Code { return vm.Local(v.t, slot) }
	local.set = func(code vm.Code) func(*vm.Machine) { return vm.SetLocal(slot, code) }
	return local
}

// target compiles what x refers to. For a target that is used twice, before collects what must run first.
func (c *compiler) target(x syntax.Expr, before *[]func(*vm.Machine)) target {
	once := func(code vm.Code) vm.Code {
		if before == nil || code.Type == nil || code.Constant != nil {
			return code
		}
		held, hold := c.stash(code)
		*before = append(*before, hold)
		return held
	}
	switch x := x.(type) {
	case *syntax.Name:
		if found, ok := c.name(x.Text); ok {
			return found
		}
		c.unknown(x.Text)
	case *syntax.Select:
		t, receiver := c.receiver(x)
		return c.property(t, x.Name, once(receiver), nil)
	case *syntax.Index:
		receiver := once(c.value(x.X))
		args := c.arguments(x.Args)
		for i := range args {
			args[i].Code = once(args[i].Code)
		}
		return c.property(receiver.Type, vm.Indexer, receiver, args)
	}
	return c.readOnly(c.expression(x))
}

func (c *compiler) unknown(name string) {
	if len(c.unread) > 0 {
		c.fail(c.program.missing(c.Type, name))
	}
	c.failf("%s is not available", name)
}

// owner returns the type in scope that has a member of one of the names.
func (c *compiler) owner(names ...string) *vm.Type {
	var types []*vm.Type
	for k := c.class; k != nil; k = k.outer {
		types = append(types, k.Type)
	}
	for _, using := range c.usings {
		if using.Static {
			types = append(types, c.findType(using.Name))
		}
	}
	for _, t := range types {
		if slices.ContainsFunc(names, func(name string) bool { return c.program.members(t, name) != nil }) {
			return t
		}
	}
	return nil
}

// implicit returns the receiver of a member that is named without one: this, or no code.
func (c *compiler) implicit(owner *vm.Type) vm.Code {
	if owner != c.Type || c.static {
		return vm.Code{}
	}
	return c.this()
}

func (c *compiler) name(name string) (target, bool) {
	switch name {
	case "null":
		return c.readOnly(null), true
	case "true", "false":
		return c.readOnly(vm.Constant(vm.Bool, vm.BoolValue(name == "true"))), true
	case "this":
		return c.readOnly(c.this()), true
	case "base":
		if c.Base != nil {
			return c.readOnly(c.this().As(c.Base)), true
		}
	}
	if v := c.names[name]; v != nil {
		return c.variable(v), true
	}
	if owner := c.owner(vm.Get+name, vm.Set+name); owner != nil {
		return c.property(owner, name, c.implicit(owner), nil), true
	}
	return target{}, false
}

// dotted spells a chain of names, and returns "" for anything else.
func dotted(x syntax.Expr) (first, whole string) {
	for range 32 {
		switch part := x.(type) {
		case *syntax.Name:
			return part.Text, part.Text + whole
		case *syntax.Select:
			x, whole = part.X, "."+part.Name+whole
		}
	}
	return "", ""
}

// receiver returns the type in which the member that x selects lies, and the object unless it is static.
func (c *compiler) receiver(x *syntax.Select) (*vm.Type, vm.Code) {
	if first, whole := dotted(x.X); first != "" {
		found, isValue := c.name(first)
		// A property may have the name of its own type, and then stands for either.
		if !isValue || first == whole && found.t.String() == first && c.isStatic(found.t, x.Name) {
			if c.findType(whole) != nil {
				return c.typeOf(&syntax.Type{Name: whole}), vm.Code{}
			}
			if !isValue && !c.beginsWithType(x.X) {
				c.unknown(whole + "." + x.Name)
			}
		}
	}
	code := c.value(x.X)
	return code.Type, code
}

func (c *compiler) isStatic(t *vm.Type, name string) bool {
	members := slices.Concat(append(c.program.members(t, name), c.program.members(t, vm.Get+name)...)...)
	return len(members) > 0 && members[0].Static
}

func (c *compiler) beginsWithType(x syntax.Expr) bool {
	for s, ok := x.(*syntax.Select); ok; s, ok = s.X.(*syntax.Select) {
		if _, whole := dotted(s.X); c.findType(whole) != nil {
			return true
		}
	}
	return false
}

func (c *compiler) property(t *vm.Type, name string, receiver vm.Code, args []argument) target {
	var found target
	if c.program.members(t, vm.Get+name) != nil {
		getter, operands := c.bind(t, vm.Get+name, receiver, args)
		if getter.Address != nil {
			return addressed(getter.Result, vm.Fn[*vm.Value](getter.Address(operands)))
		}
		found = c.readOnly(vm.Code{Type: getter.Result})
		found.get = func() vm.Code { return getter.Body(getter.Result, operands) }
	}
	setters := c.program.members(t, vm.Set+name)
	switch {
	case setters == nil && found.t == nil:
		c.fail(c.program.missing(t, name))
	case setters == nil:
		return found
	case found.t == nil:
		setter := setters[0][0]
		if setter.Err != nil {
			c.fail(setter.Err)
		}
		found = c.readOnly(vm.Code{Type: setter.Params[len(setter.Params)-1].Type})
		found.get = func() vm.Code { c.failf("%s cannot be read", name); return vm.Code{} }
	}
	found.set = func(value vm.Code) func(*vm.Machine) {
		return c.call(t, vm.Set+name, receiver, append(slices.Clip(args), argument{Code: value})).Effect()
	}
	return found
}

// store assigns a value, and gives it too if that is wanted.
func (c *compiler) store(to target, value vm.Code, wanted bool, before []func(*vm.Machine)) vm.Code {
	if !wanted {
		return vm.Action(inTurn(append(before, to.set(value))))
	}
	held, hold := c.stash(value)
	return held.After(inTurn(append(before, hold, to.set(held))))
}

func (c *compiler) assignment(x *syntax.Assign, wanted bool) vm.Code {
	var before []func(*vm.Machine)
	if x.Op == "" && !wanted {
		to := c.target(x.X, nil)
		return c.store(to, c.initial(x.Y, to.t), false, nil)
	}
	to := c.target(x.X, &before)
	if x.Op == "" {
		return c.store(to, c.initial(x.Y, to.t), true, before)
	}
	operand := c.value(x.Y)
	value := c.binary(x.Op, to.get(), operand)
	if c.converts(operand, to.t) || x.Op == "<<" || x.Op == ">>" {
		value = c.cast(value, to.t)
	}
	return c.store(to, c.convert(value, to.t), wanted, before)
}

func (c *compiler) increment(x *syntax.Unary, wanted bool) vm.Code {
	var before []func(*vm.Machine)
	to := c.target(x.X, &before)
	if !plain(to.t).IsNumber() && to.t.Kind != vm.EnumKind {
		c.failf("%s cannot be applied to %s", x.Op, to.t)
	}
	next := func(old vm.Code) vm.Code {
		return c.cast(c.binary(x.Op[:1], old, vm.Constant(vm.Int32, vm.Value{N: 1})), to.t)
	}
	if !wanted || !x.Postfix {
		return c.store(to, next(to.get()), wanted, before)
	}
	old, hold := c.stash(to.get())
	return old.After(inTurn(append(before, hold, to.set(next(old)))))
}
