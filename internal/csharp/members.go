package csharp

import (
	"fmt"

	"trestle/internal/csharp/syntax"
	"trestle/internal/csharp/vm"
	"trestle/internal/dotnet/culture"
)

func (k *class) defineEnum(d *vm.Members) {
	next := int64(0)
	for _, m := range k.declared {
		if m.Value != nil {
			c := m.in.newCompiler(new(function), true, vm.Void)
			if !c.attempt(func() { next = c.constant(c.cast(c.expression(m.Value), vm.Int64)).N }) {
				d.Add(vm.Get+m.Name, &vm.Method{Static: true, Err: c.faults[0]})
				continue
			}
		}
		d.Const(m.Name, k.Type, vm.Value{N: next})
		k.named = append(k.named, vm.Named{Name: m.Name, Value: next})
		next++
	}
}

// signature returns the method that a member declares, without a body.
func (m member) signature() *vm.Method {
	method := &vm.Method{Static: m.Static, Public: m.Public, Result: vm.Void}
	resolve := func(written *syntax.Type) *vm.Type {
		t, err := m.in.resolve(written)
		if err != nil {
			method.Err = m.in.fault(m.At(), err)
		}
		return t
	}
	if m.Type != nil {
		method.Result = resolve(m.Type)
	}
	for _, p := range m.Params {
		param := vm.Param{Type: resolve(p.Type), ByRef: p.ByRef, Rest: p.Rest && p.Type.Name == "[]"}
		if p.Default != nil {
			param.Default = m.constant(p.Default, param.Type)
		}
		method.Params = append(method.Params, param)
	}
	return method
}

// constant returns what compiles a constant on first use, so that constants may be declared in any order.
func (m member) constant(x syntax.Expr, t *vm.Type) func() vm.Code {
	var code vm.Code
	var f *function
	return func() vm.Code {
		if f == nil {
			f = new(function)
			c := m.in.newCompiler(f, true, vm.Void)
			c.line = m.At()
			code = vm.Of(t, func(*vm.Machine) vm.Value { return t.Zero() }) // no constant, to one that needs itself
			c.attempt(func() { code = vm.Constant(t, c.constant(c.initial(x, t))) })
		}
		m.in.program.use(f)
		return code
	}
}

func defineConstant(d *vm.Members, m member) {
	getter := m.signature()
	value := m.constant(m.Value, getter.Result)
	getter.Body = func(*vm.Type, []vm.Code) vm.Code { return value() }
	d.Add(vm.Get+m.Name, getter)
}

func fieldAddress(object vm.Code, slot int) func(*vm.Machine) *vm.Value {
	instance := vm.Fn[*vm.Instance](object)
	return func(m *vm.Machine) *vm.Value { return &instance(m).Fields[slot] }
}

func (k *class) staticFields(m *vm.Machine) *vm.Instance {
	fields, fresh := m.Statics(k.Type, k.statics.zero)
	if fresh {
		k.setUpStatics(m)
	}
	return fields
}

// setUpStatics leaves no half-made fields behind if it fails, since they outlive the run.
func (k *class) setUpStatics(m *vm.Machine) {
	done := false
	defer func() {
		if !done {
			m.ForgetStatics(k.Type)
		}
	}()
	k.statics.run(m)
	done = true
}

func (k *class) defineField(d *vm.Members, m member) {
	getter := m.signature()
	if d.Add(vm.Get+m.Name, getter); getter.Err != nil {
		return
	}
	side, t, setUp := &k.fields, getter.Result, new(function)
	if m.Static {
		side = &k.statics
	}
	slot := side.add(m.Name, t)
	getter.Address = func(args []vm.Code) vm.Code {
		if k.program.use(setUp); m.Static {
			k.program.use(&side.needs)
			k.program.hasStatics = true
			args = []vm.Code{vm.Of(k.Type, k.staticFields)}
		}
		return vm.Of(t, fieldAddress(args[0], slot))
	}
	getter.Body = func(_ *vm.Type, args []vm.Code) vm.Code { return load(t, vm.Fn[*vm.Value](getter.Address(args))) }
	if m.Value == nil {
		return
	}
	assign := &syntax.Assign{Line: m.Line, X: &syntax.Name{Line: m.Line, Text: m.Name}, Y: m.Value}
	setUp.compile = func() { m.in.newCompiler(setUp, m.Static, vm.Void).body(assign) }
	side.setUp = append(side.setUp, setUp)
	if call, ok := m.Value.(*syntax.Call); ok {
		if _, own := call.X.(*syntax.Name); own {
			side.require(k.program, setUp) // it may be there for what the method does
		}
	}
}

func (k *class) defineProperty(d *vm.Members, m member) {
	if m.Override {
		k.refuseOverride(m)
	}
	if m.Body != nil {
		d.Add(vm.Get+m.Name, m.method(m.Body))
	}
	if m.Setter != nil {
		setter := *m.Member
		setter.Type, setter.Params = nil, append(m.Params[:len(m.Params):len(m.Params)], syntax.Param{Name: "value", Type: m.Type})
		d.Add(vm.Set+m.Name, member{&setter, m.in}.method(m.Setter))
	}
}

func (k *class) refuseOverride(m member) {
	fault := m.in.fault(m.At(), fmt.Errorf("%s overrides %s, but only ToString may be overridden", k.Type, m.Name))
	k.fields.needs.faults = append(k.fields.needs.faults, fault)
}

func (k *class) defineMethod(d *vm.Members, m member) {
	method := m.method(m.Body)
	switch d.Add(m.Name, method); {
	case !m.Override:
	case m.Name == "ToString" && len(m.Params) == 0 && !m.Static:
		f := m.function(nil, vm.String, m.Body)
		k.fields.require(k.program, f)
		k.Format = func(m *vm.Machine, v vm.Value, _ string, _ *culture.Culture) string {
			return m.Call(f.size, []func(*vm.Machine) vm.Value{func(*vm.Machine) vm.Value { return v }}, f.body).S
		}
	default:
		k.refuseOverride(m)
	}
}

func (k *class) defineConstructor(d *vm.Members, m member) {
	method, f := m.signature(), new(function)
	f.compile = func() { m.compiler(f, method.Params, vm.Void).constructor(m) }
	method.Body = k.program.caller(f)
	d.Add(initializer, method)

	maker := *method
	maker.Static, maker.Result = true, k.Type
	maker.Body = func(_ *vm.Type, args []vm.Code) vm.Code {
		object := vm.Of(k.Type, func(m *vm.Machine) *vm.Instance { return m.NewInstance(k.Type, k.fields.zero) })
		return method.Body(k.Type, append([]vm.Code{object}, args...))
	}
	d.Add(vm.New, &maker)
}
