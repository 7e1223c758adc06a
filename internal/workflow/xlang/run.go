package xlang

import (
	"errors"
	"fmt"
	"time"

	"github.com/google/uuid"

	"trestle/internal/csharp/vm"
	"trestle/internal/fault"
	"trestle/internal/workflow"
)

// run is a step under way. Its methods, and the step itself, fail by throwing.
type run struct {
	*workflow.Thread
	machine *vm.Machine
	types   *vm.Universe
}

// Variables of an instance that no orchestration declares.
const (
	machineVariable = "$machine"
	thrownVariable  = "$thrown"
)

// resident keeps a machine, and so the static fields of helper classes, until the instance leaves memory.
type resident struct{ *vm.Machine }

// Plain implements workflow.Live.
func (resident) Plain() any { return nil }

// held is the value of a variable.
type held struct {
	class *vm.Type
	value vm.Value
	types *vm.Universe
}

// lost marks the stored form of a value that could not be saved. That matters only if it is used again.
const lost = "lost"

// Plain implements workflow.Live.
func (h *held) Plain() (plain any) {
	saver := &vm.Saver{Universe: h.types, Machine: new(vm.Machine)}
	if err := saver.Machine.Run(func(machine) { plain = saver.Save(h.class, h.value) }); err != nil {
		return map[string]any{lost: errors.Unwrap(err).Error()}
	}
	return plain
}

func (c *compiler) running(step func(*run)) func(*workflow.Thread) error {
	types := c.csharp.Types
	return func(t *workflow.Thread) error { return start(t, types, step) }
}

// computed is running for a function with a result.
func computed[T any](c *compiler, compute func(*run) T) func(*workflow.Thread) (T, error) {
	types := c.csharp.Types
	return func(t *workflow.Thread) (result T, err error) {
		err = start(t, types, func(r *run) { result = compute(r) })
		return result, err
	}
}

func start(t *workflow.Thread, types *vm.Universe, step func(*run)) error {
	r := &run{t, machineOf(t), types}
	return r.failure(r.machine.Run(func(machine) { step(r) }))
}

func machineOf(t *workflow.Thread) *vm.Machine {
	known, _ := t.Variable(machineVariable)
	kept, ok := known.(resident)
	if !ok {
		m := new(vm.Machine)
		m.Clock = func() time.Time { return threadOf(m).Now().Local() }
		m.GUIDs = func() uuid.UUID { return uuid.MustParse(threadOf(m).NewID()) }
		kept = resident{m}
		t.Share(machineVariable, kept)
	}
	kept.Host = t
	return kept.Machine
}

// failure turns an exception into a failure that a catch can see, and a limit into one that none can.
func (r *run) failure(err error) error {
	if err == nil || fault.Of(err).Waits() {
		return err
	}
	cause := errors.Unwrap(err)
	if thrown, ok := errors.AsType[*vm.Thrown](err); ok {
		r.Share(thrownVariable, &held{vm.Exception, vm.Value{R: thrown.Exception}, r.types})
		return &workflow.Failure{Message: cause.Error(), Code: thrownVariable}
	}
	return &workflow.Failure{Message: cause.Error(), Final: true}
}

func (r *run) get(s *symbol) vm.Value { return r.load(s.key, s.Name, s.class) }

func (r *run) load(key, name string, class *vm.Type) vm.Value {
	stored, _ := r.Variable(key)
	switch stored := stored.(type) {
	case *held:
		return stored.value
	case map[string]any:
		if why, ok := stored[lost]; ok {
			vm.Halt(fmt.Errorf("the variable %s did not outlast a wait: %s", name, why))
		}
	}
	return (&vm.Saver{Universe: r.types, Machine: r.machine}).Restore(class, stored)
}

func (r *run) put(s *symbol, value vm.Value) { r.Share(s.key, &held{s.class, value, r.types}) }

func (r *run) message(s *symbol) *envelope {
	e := vm.As[*envelope](r.get(s))
	if e == nil {
		vm.Throw(xlangException, "The message "+s.Name+" has not been constructed.")
	}
	return e
}

// variable returns a variable of the instance that holds a plain value, or the zero T.
func variable[T any](t *workflow.Thread, key string) T {
	stored, _ := t.Variable(key)
	value, _ := stored.(T)
	return value
}
