package xlang

import (
	"errors"
	"fmt"
	"slices"

	"trestle/internal/csharp/vm"
	"trestle/internal/workflow"
	"trestle/internal/workflow/xlang/odx"
)

// enclosure is what the statement being compiled lies within.
type enclosure struct {
	loops, parallel bool
	catches         bool
	held            string // the variable in which an atomic scope keeps what it sends
	caught          *symbol
	constructed     []*symbol
	transaction     *transaction
}

// transaction is a scope that has a name.
type transaction struct {
	name         string
	done         string // the variable that says that it has completed
	compensation int
	inner        []*transaction
	outer        *transaction
}

func (t *transaction) compensates() bool {
	return t.compensation != 0 || slices.ContainsFunc(t.inner, (*transaction).compensates)
}

func (c *compiler) scope(s *odx.Statement) (err error) {
	symbols, around := c.symbols, c.around
	defer func() { c.symbols, c.around = symbols, around }()
	if s.Code != nil {
		err = errors.New("the timeout of a transaction is not supported: use a listen with a delay")
	}
	var keys []string
	var selves []*symbol
	for _, d := range s.Declarations {
		declared := c.declare(d)
		if keys = append(keys, declared.key); !declared.broken && declared.port != nil && declared.port.self {
			selves = append(selves, declared)
		}
	}
	if c.line = s.Line; around.loops {
		c.emit("", forget(keys...))
	}
	for _, port := range selves {
		c.openSelf(port)
	}
	var own *transaction
	if s.Name != "" {
		own = &transaction{name: s.Name, done: c.unique("$done"), outer: around.transaction}
		if c.around.transaction = own; own.outer != nil {
			own.outer.inner = append(own.outer.inner, own)
		}
		c.emit("", forget(own.done))
	}
	c.guarded(s, own)
	if s.Compensation != nil {
		if c.line = s.Compensation.Line; around.loops || own == nil {
			c.report(errors.New("compensation is supported for transactions that are not inside a loop"))
			return err
		}
		skip := c.emit("", nil)
		start := c.next()
		c.around.held = ""
		c.block(s.Compensation.Body)
		c.emit("", workflow.End{})
		c.jumpHere(skip)
		own.compensation = start
	}
	return err
}

func forget(keys ...string) workflow.Do {
	return func(t *workflow.Thread) error {
		for _, key := range keys {
			if _, known := t.Variable(key); known {
				t.Share(key, nil)
			}
		}
		return nil
	}
}

// guarded compiles the body of a scope and its handlers. A scope with nothing to handle lets a failure stay where it happened.
func (c *compiler) guarded(s *odx.Statement, own *transaction) {
	outer, first := c.around, len(c.mentioned)
	keep, try := c.emit("", nil), c.emit("", nil)
	c.set(keep, workflow.Jump{Target: try})
	if c.around.catches = outer.catches || s.Branches != nil; s.Atomic {
		c.around.held = c.unique("$held")
		c.emit("", forget(c.around.held))
	}
	c.block(s.Body)
	if c.line = s.Line; s.Atomic {
		c.release()
	}
	if c.around = outer; own != nil {
		c.emit("", workflow.Do(func(t *workflow.Thread) error { t.Share(own.done, true); return nil }))
	}
	rollsBack := s.Atomic && outer.catches
	if s.Branches == nil && !rollsBack && (own == nil || !own.compensates()) {
		c.set(try, workflow.Jump{Target: try + 1})
		return
	}
	c.emit("", workflow.Commit{})
	exits := []int{c.emit("", nil)}
	c.set(try, workflow.Try{Handler: c.emit("", workflow.Compensate{})})
	caught := c.takeException(s.Branches)
	if rollsBack {
		c.rollBack(keep, slices.Clone(c.mentioned[first:]))
	}
	for _, handler := range s.Branches {
		exits = append(exits, c.catch(handler, caught)...)
	}
	if c.line = s.Line; own != nil {
		c.undoInner(own)
	}
	c.rethrow(caught)
	c.jumpHere(exits...)
}

// rollBack has the step at keep save some variables, and emits the step that restores them.
func (c *compiler) rollBack(keep int, symbols []*symbol) {
	key := c.unique("$before")
	c.set(keep, workflow.Do(func(t *workflow.Thread) error {
		saved := map[string]any{}
		for _, s := range symbols {
			value, _ := t.Variable(s.key)
			if live, ok := value.(workflow.Live); ok {
				value = live.Plain()
			}
			saved[s.key] = value
		}
		t.Share(key, saved)
		return nil
	}))
	c.emit("roll back", workflow.Do(func(t *workflow.Thread) error {
		for name, value := range variable[map[string]any](t, key) {
			t.Share(name, value)
		}
		return nil
	}))
}

// takeException emits the step that gives the failure at hand to a variable, as an exception.
func (c *compiler) takeException(handlers []*odx.Statement) *symbol {
	caught := &symbol{key: c.unique("$caught"), class: vm.Exception}
	// BizTalk's own exception for a failed request is caught as either of these.
	undelivered := soapException
	for _, handler := range slices.Backward(handlers) {
		if t := c.csharp.Types.Find(handler.Code.String()); t.Is(soapException) || t != nil && deliveryException.Is(t) && t != vm.Exception {
			undelivered = map[bool]*vm.Type{true: soapException, false: deliveryException}[t == soapException]
		}
	}
	c.do("", func(r *run) {
		failure := variable[map[string]any](r.Thread, workflow.ErrorVariable)
		text, _ := failure["message"].(string)
		switch r.Share(caught.key+"at", failure); failure["code"] {
		case thrownVariable:
			r.put(caught, r.load(thrownVariable, "exception", vm.Exception))
		case "DeliveryFailed":
			r.put(caught, vm.Value{R: vm.NewException(undelivered, text, vm.Value{})})
		default:
			r.put(caught, vm.Value{R: vm.NewException(xlangException, text, vm.Value{})})
		}
	})
	return caught
}

// rethrow passes an exception on, with the place at which it first arose.
func (c *compiler) rethrow(caught *symbol) {
	c.emit("", workflow.Do(func(t *workflow.Thread) error {
		text := func(key string) string {
			value, _ := variable[map[string]any](t, caught.key+"at")[key].(string)
			return value
		}
		exception, _ := t.Variable(caught.key)
		t.Share(thrownVariable, exception)
		return &workflow.Failure{Message: text("message"), Code: text("code"), Step: text("step"), Place: text("place")}
	}))
}

// catch compiles a handler, and returns the jump at its end.
func (c *compiler) catch(handler *odx.Statement, caught *symbol) (exits []int) {
	symbols, outer, requested := c.symbols, c.around.caught, c.requested
	defer func() { c.symbols, c.around.caught, c.requested = symbols, outer, requested }()
	c.line, c.around.caught, c.requested = handler.Line, caught, request{}
	named := &symbol{key: c.unique("$exception"), class: vm.Exception}
	if s := c.symbols[handler.Code.At(0)]; s != nil && s.Kind == "port" {
		exits, err := c.catchFault(handler, caught)
		c.report(err)
		return exits
	} else if handler.Code != nil {
		named = c.declare(odx.Declaration{Line: handler.Line, Type: handler.Code.String(), Name: handler.Name})
	}
	c.when("", computed(c, func(r *run) bool { return vm.As[*vm.Instance](r.get(caught)).Type.Is(named.class) }), func() {
		c.do("catch", func(r *run) {
			r.put(named, r.get(caught))
			r.Note(vm.As[*vm.Instance](r.get(caught)).Type.Name, "")
		})
		c.block(handler.Body)
		exits = append(exits, c.emit("", nil))
	})
	return exits
}

func (c *compiler) throw(s *odx.Statement) error {
	if len(s.Code) == 0 && c.around.caught != nil {
		c.rethrow(c.around.caught)
		return nil
	}
	compiled, err := c.expression(s.Code, vm.Exception)
	c.do("throw", func(r *run) {
		exception := vm.As[*vm.Instance](compiled.run(r))
		if exception == nil {
			vm.Throw(vm.NullReferenceException, "The exception to throw is null.")
		}
		(&vm.Thrown{Exception: exception}).Raise()
	})
	return err
}

// transactionNamed looks among the transactions around the statement, and those directly inside them.
func (c *compiler) transactionNamed(name string) (found *transaction, isAround bool, err error) {
	for t := c.around.transaction; t != nil; t = t.outer {
		if i := slices.IndexFunc(t.inner, func(inner *transaction) bool { return inner.name == name }); t.name == name {
			return t, true, nil
		} else if i >= 0 {
			return t.inner[i], false, nil
		}
	}
	return nil, false, fmt.Errorf("there is no transaction named %s here", name)
}

func (c *compiler) compensate(s *odx.Statement) error {
	t, isAround, err := c.transactionNamed(s.Name)
	if isAround {
		c.undoInner(t)
	} else if err == nil {
		c.undo(t)
	}
	return err
}

func (c *compiler) undoInner(t *transaction) {
	for _, inner := range slices.Backward(t.inner) {
		c.undo(inner)
	}
}

// undo compensates a transaction if it has completed, and only once.
func (c *compiler) undo(t *transaction) {
	if !t.compensates() {
		return
	}
	c.when("", func(thread *workflow.Thread) (bool, error) { return variable[bool](thread, t.done), nil }, func() {
		if c.emit("", forget(t.done)); t.compensation == 0 {
			c.undoInner(t)
		} else {
			c.emit("compensate "+t.name, workflow.Fork{Branches: []int{t.compensation}, Concurrency: 1, Join: c.next() + 1})
		}
	})
}

func (w *rewriter) succeeded(at odx.Token, name string) odx.Code {
	t, _, err := w.transactionNamed(name)
	w.fail(err)
	return w.global(at, vm.Bool, func(m machine) vm.Value { return vm.BoolValue(variable[bool](threadOf(m), t.done)) }, nil)
}
