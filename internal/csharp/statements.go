package csharp

import (
	"trestle/internal/csharp/syntax"
	"trestle/internal/csharp/vm"
)

// flow is how a statement ends.
type flow uint8

const (
	onward flow = iota
	breaking
	continuing
	returning
)

type statement func(*vm.Machine) flow

func nothing(*vm.Machine) flow { return onward }

// nested compiles a statement that is part of another, with a scope of its own.
func (c *compiler) nested(s syntax.Stmt) statement {
	defer c.open()()
	if b, ok := s.(*syntax.Block); ok && b != nil && b.Mode == "" {
		return c.list(b.List)
	}
	return c.list([]syntax.Stmt{s})
}

func (c *compiler) list(list []syntax.Stmt) statement {
	type step struct {
		run   statement
		place *vm.Place
	}
	steps := make([]step, 0, len(list))
	for _, s := range list {
		c.attempt(func() { steps = append(steps, step{c.statement(s), c.placeOf(s)}) })
	}
	cost := len(steps) / 4
	return func(m *vm.Machine) flow {
		m.Step(cost)
		for _, s := range steps {
			m.Place = s.place
			if ended := s.run(m); ended != onward {
				return ended
			}
		}
		return onward
	}
}

func (c *compiler) statement(s syntax.Stmt) statement {
	c.enter(s)
	defer func() { c.program.depth-- }()
	switch s := s.(type) {
	case *syntax.Block:
		defer c.open()()
		c.checked = s.Mode == "checked" || c.checked && s.Mode == ""
		return c.list(s.List)
	case *syntax.Declare:
		return c.declaration(s)
	case *syntax.If:
		return c.branch(s)
	case *syntax.Loop:
		return c.loop(s)
	case *syntax.Each:
		return c.each(s)
	case *syntax.Switch:
		return c.switchOn(s)
	case *syntax.Jump:
		return c.jump(s)
	case *syntax.Try:
		return c.try(s)
	}
	effect := c.effect(s)
	return func(m *vm.Machine) flow { effect(m); return onward }
}

// declaredType returns nil for var.
func (c *compiler) declaredType(written *syntax.Type) *vm.Type {
	if written.Name == "var" {
		return nil
	}
	return c.typeOf(written)
}

func (c *compiler) declaration(s *syntax.Declare) statement {
	var t *vm.Type
	known := c.attempt(func() { t = c.declaredType(s.Type) })
	var effects []func(*vm.Machine)
	for _, d := range s.Variables {
		if v := c.declare(d.Name, t); known {
			c.attempt(func() { effects = append(effects, c.define(v, d.Value, s.Const)) })
		}
	}
	effect := inTurn(effects)
	return func(m *vm.Machine) flow { effect(m); return onward }
}

func (c *compiler) define(v *variable, value syntax.Expr, constant bool) func(*vm.Machine) {
	var code vm.Code
	switch {
	case v.t == nil:
		code = c.value(value)
		v.t = code.Type
	case value == nil:
		code = vm.Constant(v.t, v.t.Zero())
	default:
		code = c.initial(value, v.t)
	}
	if constant {
		v.constant = new(c.constant(code))
	}
	return vm.SetLocal(v.slot, code)
}

func inTurn(effects []func(*vm.Machine)) func(*vm.Machine) {
	if len(effects) == 1 {
		return effects[0]
	}
	return func(m *vm.Machine) {
		for _, effect := range effects {
			effect(m)
		}
	}
}

// test compiles a condition. A fault in it does not hide those in the statements that it guards.
func (c *compiler) test(x syntax.Expr) (test func(*vm.Machine) bool) {
	if x == nil {
		return func(*vm.Machine) bool { return true }
	}
	c.attempt(func() { test = vm.Fn[bool](c.convert(c.expression(x), vm.Bool)) })
	return test
}

func (c *compiler) branch(s *syntax.If) statement {
	test, then, otherwise := c.test(s.Test), c.nested(s.Then), nothing
	if s.Else != nil {
		otherwise = c.nested(s.Else)
	}
	return func(m *vm.Machine) flow {
		if test(m) {
			return then(m)
		}
		return otherwise(m)
	}
}

func (c *compiler) loopBody(s syntax.Stmt) statement {
	c.loops++
	defer func() { c.loops-- }()
	return c.nested(s)
}

// leaves reports whether a turn ends its loop, and how the loop then ends.
func (f flow) leaves() (flow, bool) {
	if f == breaking {
		return onward, true
	}
	return f, f == returning
}

func (c *compiler) loop(s *syntax.Loop) statement {
	defer c.open()()
	start, test, next, body := c.list(s.Start), c.test(s.Test), c.list(s.Next), c.loopBody(s.Body)
	place := c.placeOf(s)
	return func(m *vm.Machine) flow {
		start(m)
		for more := s.TestsLast || test(m); more; more = test(m) {
			m.Step(1)
			if ended, leaves := body(m).leaves(); leaves {
				return ended
			}
			next(m)
			m.Place = place
		}
		return onward
	}
}

func (c *compiler) each(s *syntax.Each) statement {
	defer c.open()()
	var in vm.Code
	var t *vm.Type
	var hold, set func(*vm.Machine)
	item := c.newSlot()
	v := &variable{}
	c.attempt(func() {
		if in = c.value(s.In); in.Type.Each == nil {
			c.failf("foreach cannot run over %s", in.Type)
		}
		element := vm.Local(in.Type.Element, item)
		if t = c.declaredType(s.Type); t != nil {
			element = c.cast(element, t)
		}
		in, hold = c.stash(in.NotNull(vm.NullReferenceException))
		v.t, v.slot = element.Type, c.newSlot()
		set = vm.SetLocal(v.slot, element)
	})
	*c.declare(s.Name, nil) = *v
	body := c.loopBody(s.Body)
	if v.t == nil {
		return nothing
	}
	items, each := vm.Fn[vm.Value](in), in.Type.Each
	return func(m *vm.Machine) flow {
		hold(m)
		for m.Frame[item] = range each(m, items(m)) {
			m.Step(1)
			set(m)
			if ended, leaves := body(m).leaves(); leaves {
				return ended
			}
		}
		return onward
	}
}

func (c *compiler) switchOn(s *syntax.Switch) statement {
	defer c.open()()
	x := c.value(s.X)
	c.switches++
	defer func() { c.switches-- }()
	cases, otherwise := map[vm.Value]statement{}, nothing
	for _, section := range s.Sections {
		run := c.list(section.List)
		for _, label := range section.Labels {
			if label == nil {
				otherwise = run
				continue
			}
			c.attempt(func() { cases[x.Type.KeyOf(c.constant(c.convert(c.expression(label), x.Type)))] = run })
		}
	}
	value := vm.Fn[vm.Value](x)
	return func(m *vm.Machine) flow {
		run := cases[x.Type.KeyOf(value(m))]
		if run == nil {
			run = otherwise
		}
		if ended := run(m); ended != breaking {
			return ended
		}
		return onward
	}
}

func (c *compiler) jump(s *syntax.Jump) statement {
	switch {
	case s.Word == "break" && c.loops+c.switches > 0:
		return func(*vm.Machine) flow { return breaking }
	case s.Word == "continue" && c.loops > 0:
		return func(*vm.Machine) flow { return continuing }
	case s.Word == "return" && s.X == nil && c.result == vm.Void:
		return func(*vm.Machine) flow { return returning }
	case s.Word == "return":
		set := vm.SetLocal(resultSlot, c.convert(c.expression(s.X), c.result))
		return func(m *vm.Machine) flow { set(m); return returning }
	case s.Word == "throw" && s.X != nil:
		exception := vm.Fn[*vm.Instance](c.convert(c.expression(s.X), vm.Exception).NotNull(vm.NullReferenceException))
		return func(m *vm.Machine) flow { (&vm.Thrown{Exception: exception(m)}).Raise(); return onward }
	case s.Word == "throw" && c.caught != nil:
		caught := c.caught
		return func(m *vm.Machine) flow { caught(m).Raise(); return onward }
	}
	c.failf("%s is out of place", s.Word)
	return nil
}

// guarded runs a statement, and returns how it ended or what it threw.
func guarded(m *vm.Machine, run statement) (ended flow, thrown *vm.Thrown) {
	thrown = m.Try(func(m *vm.Machine) { ended = run(m) })
	return ended, thrown
}

func (c *compiler) try(s *syntax.Try) statement {
	run := c.nested(s.Body)
	if s.Catches != nil {
		run = c.catching(run, s.Catches)
	}
	if s.Finally == nil {
		return run
	}
	finally := c.nested(s.Finally)
	return func(m *vm.Machine) flow {
		ended, thrown := guarded(m, run)
		if finally(m); thrown != nil {
			thrown.Raise()
		}
		return ended
	}
}

type handler struct {
	class *vm.Type
	slot  int
	when  func(*vm.Machine) bool
	run   statement
}

func (c *compiler) catching(body statement, clauses []syntax.Catch) statement {
	slot, outer := c.newSlot(), c.caught
	c.caught = func(m *vm.Machine) *vm.Thrown { return m.Frame[slot].R.(*vm.Thrown) }
	defer func() { c.caught = outer }()
	var handlers []handler
	for _, clause := range clauses {
		handlers = append(handlers, c.handler(clause))
	}
	return func(m *vm.Machine) flow {
		ended, thrown := guarded(m, body)
		if thrown == nil {
			return ended
		}
		m.Frame[slot].R = thrown
		for _, h := range handlers {
			if m.Frame[h.slot].R = thrown.Exception; thrown.Exception.Type.Is(h.class) && h.when(m) {
				return h.run(m)
			}
		}
		thrown.Raise()
		return onward
	}
}

func (c *compiler) handler(clause syntax.Catch) handler {
	defer c.open()()
	class := vm.Exception
	if c.line = clause.Body.At(); clause.Type != nil {
		c.attempt(func() { class = c.typeOf(clause.Type) })
	}
	return handler{class, c.declare(clause.Name, class).slot, c.test(clause.When), c.nested(clause.Body)}
}
