package csharp

import (
	"errors"
	"fmt"
	"slices"

	"trestle/internal/csharp/syntax"
	"trestle/internal/csharp/vm"
)

// The slots of a frame. Parameters come next, or take the place of this in a static method.
const (
	resultSlot = iota
	thisSlot
)

// function is a unit of compiling: a method, an accessor, or the first value of a field.
type function struct {
	size int // of its frame
	body func(*vm.Machine)

	compile func()
	queued  bool
	uses    []*function
	faults  []*vm.Error
}

// use notes that the code being compiled needs f, and has it compiled in its turn.
func (p *Program) use(f *function) {
	p.current.uses = append(p.current.uses, f)
	if !f.queued && f.compile != nil {
		f.queued, p.pending = true, append(p.pending, f)
	}
}

func (p *Program) caller(f *function) vm.Body {
	return func(result *vm.Type, args []vm.Code) vm.Code {
		p.use(f)
		values := make([]func(*vm.Machine) vm.Value, len(args))
		for i, arg := range args {
			values[i] = vm.Fn[vm.Value](arg)
		}
		return vm.Of(result, func(m *vm.Machine) vm.Value { return m.Call(f.size, values, f.body) })
	}
}

func (m member) method(body syntax.Stmt) *vm.Method {
	method := m.signature()
	method.Body = m.in.program.caller(m.function(method.Params, method.Result, body))
	return method
}

func (m member) function(params []vm.Param, result *vm.Type, body syntax.Stmt) *function {
	f := new(function)
	if body == nil {
		body = &syntax.Bad{Line: m.Line, Cause: m.Name + " has no body"}
	}
	f.compile = func() { m.compiler(f, params, result).body(body) }
	return f
}

// compiler compiles one function. It reports a fault with fail, which ends the statement under way.
type compiler struct {
	*part
	*function
	static  bool
	result  *vm.Type
	names   map[string]*variable
	hidden  []hiddenName // what the open blocks' variables replaced in names
	line    int
	checked bool
	// What break, continue and a bare throw may refer to.
	loops, switches int
	caught          func(*vm.Machine) *vm.Thrown
}

// variable is a local or a parameter. Its type is nil if its declaration failed.
type variable struct {
	t        *vm.Type
	slot     int
	address  func(*vm.Machine) *vm.Value // if it is not in the frame
	constant *vm.Value
}

type hiddenName struct {
	name string
	*variable
}

func (s *part) newCompiler(f *function, static bool, result *vm.Type) *compiler {
	if f.size = thisSlot; !static {
		f.size++
	}
	return &compiler{part: s, function: f, static: static, result: result, names: map[string]*variable{}}
}

func (m member) compiler(f *function, params []vm.Param, result *vm.Type) *compiler {
	c := m.in.newCompiler(f, m.Static, result)
	c.line = m.At()
	for i, param := range params {
		if v := c.declare(m.Params[i].Name, param.Type); param.ByRef {
			v.address = func(m *vm.Machine) *vm.Value { return m.Frame[v.slot].R.(*vm.Value) }
		}
	}
	return c
}

func (c *compiler) body(s syntax.Stmt) {
	run, gives := c.nested(s), c.result != vm.Void
	c.function.body = func(m *vm.Machine) {
		if run(m) != returning && gives {
			vm.Halt(errors.New("the method ended without returning a value"))
		}
	}
}

func (c *compiler) constructor(m member) {
	chain := m.Chain
	if chain == nil {
		chain = &syntax.Call{Line: m.Line, X: &syntax.Name{Text: "base"}}
	}
	k, this := c.class, vm.Fn[vm.Value](c.this())
	toOwn := chain.X.(*syntax.Name).Text == "this"
	c.program.use(&k.fields.needs)
	first := func(*vm.Machine) {}
	c.attempt(func() {
		switch args := c.arguments(chain.Args); {
		case toOwn:
			first = c.call(k.Type, initializer, c.this(), args).Effect()
		case c.program.classes[k.Base] != nil:
			first = c.call(k.Base, initializer, c.this(), args).Effect()
		case k.Base != nil:
			exception := vm.Fn[*vm.Instance](c.construct(k.Base, args))
			first = func(m *vm.Machine) { copy(vm.As[*vm.Instance](this(m)).Fields, exception(m).Fields) }
		}
	})
	c.body(m.Body)
	rest := c.function.body
	c.function.body = func(m *vm.Machine) {
		if !toOwn {
			k.fields.run(m, this)
		}
		first(m)
		rest(m)
		m.Frame[resultSlot] = this(m)
	}
}

// errReported stops a statement whose fault follows from one that is listed.
var errReported = errors.New("reported")

type failure struct{ error }

func (c *compiler) fail(err error) { panic(failure{err}) }

func (c *compiler) failf(format string, args ...any) { c.fail(fmt.Errorf(format, args...)) }

// attempt runs compile, and lists the fault that ends it, if any.
func (c *compiler) attempt(compile func()) (ok bool) {
	depth := c.program.depth
	defer func() {
		switch r := recover().(type) {
		case nil:
		case failure:
			if c.program.depth = depth; !errors.Is(r.error, errReported) {
				c.faults = append(c.faults, c.fault(c.line, r.error))
			}
		default:
			panic(r)
		}
	}()
	compile()
	return true
}

// enter counts a level of nesting, which the caller takes back.
func (c *compiler) enter(node syntax.Expr) {
	if node == nil {
		c.failf("a value or a body is missing")
	}
	if c.line = node.At(); c.program.depth >= syntax.MaxNesting {
		c.failf("the code is nested more than %d deep", syntax.MaxNesting)
	}
	c.program.depth++
}

func (c *compiler) placeOf(node syntax.Expr) *vm.Place {
	return &vm.Place{Path: c.path, Line: node.At()}
}

func (c *compiler) typeOf(written *syntax.Type) *vm.Type {
	t, err := c.resolve(written)
	if err != nil {
		c.fail(err)
	}
	return t
}

func (c *compiler) this() vm.Code {
	if c.static {
		c.failf("a static member cannot use this, or a member that is not static")
	}
	code := vm.Of(c.Type, func(m *vm.Machine) *vm.Instance { return m.Frame[thisSlot].R.(*vm.Instance) })
	code.NeverNull = true
	return code
}

func (c *compiler) newSlot() int {
	c.size++
	return c.size - 1
}

func (c *compiler) declare(name string, t *vm.Type) *variable {
	c.hidden = append(c.hidden, hiddenName{name, c.names[name]})
	c.names[name] = &variable{t: t, slot: c.newSlot()}
	return c.names[name]
}

// open begins a block. The caller defers what it returns.
func (c *compiler) open() (end func()) {
	start, checked := len(c.hidden), c.checked
	return func() {
		for _, h := range slices.Backward(c.hidden[start:]) {
			c.names[h.name] = h.variable
		}
		c.hidden, c.checked = c.hidden[:start], checked
	}
}

// stash returns code that reads a value, and the effect that computes it once.
func (c *compiler) stash(code vm.Code) (vm.Code, func(*vm.Machine)) {
	slot := c.newSlot()
	return vm.Local(code.Type, slot), vm.SetLocal(slot, code)
}
