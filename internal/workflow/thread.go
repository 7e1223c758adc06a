package workflow

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/google/uuid"

	"trestle/internal/message"
)

// Thread is one line of execution, with a message and variables of its own. It sees those of its ancestors too.
// Its exported fields are its stored state; instructions use its methods.
type Thread struct {
	ID       int `json:",omitempty"`
	Parent   int
	PC       int
	Finished int `json:",omitempty"` // steps, which seeds its ids
	// Rounds counts, by its place, how often each loop's jump backwards was taken since the thread last waited.
	Rounds map[int]int `json:",omitempty"`
	// Clock is the reading that the current step took, which a retry sees again.
	Clock     time.Time        `json:",omitzero"`
	Current   *Cell            `json:",omitempty"` // nil while message is newer
	Variables map[string]*Cell `json:",omitempty"`
	Gathering []*Cell          `json:",omitempty"`
	Scopes    []Scope          `json:",omitempty"`
	Wait      *Wait            `json:",omitempty"`
	Token     string           `json:",omitempty"` // of the request that it made
	Answer    *Cell            `json:",omitempty"`

	instance *Instance
	message  *message.Message
	ids      int
	record   Record
	ended    bool
	emitted  bool // its job is among the effects
}

// Wait is the progress of a step that takes more than one go.
type Wait struct {
	Until   time.Time      `json:",omitzero"`
	Timer   int            `json:",omitempty"` // the case that Until belongs to
	Keys    map[int]string `json:",omitempty"` // by case: the correlation keys that it waits on
	Blocked bool           `json:",omitempty"`

	Performing bool `json:",omitempty"`
	Tries      int  `json:",omitempty"`

	Count, Next, Running int     `json:",omitempty"`
	Items                []*Cell `json:",omitempty"` // in runs of itemsPerCell
}

// Scope is a Try that is open.
type Scope struct {
	Handler int    `json:",omitempty"`
	Undo    []Undo `json:",omitempty"`
}

// Undo is the compensation of a scope that has closed, with the message and loop variables that it had.
type Undo struct {
	PC        int              `json:",omitempty"`
	Current   *Cell            `json:",omitempty"`
	Variables map[string]*Cell `json:",omitempty"`
	// Packed, in place of PC and Current, is the number of a cell that holds a run of compensations.
	Packed int64 `json:",omitempty"`
}

// Context is that of the engine's turn.
func (t *Thread) Context() context.Context { return t.instance.effects.Context }

// Message returns the thread's message, for templates to read and steps to change.
func (t *Thread) Message() *message.Message {
	if t.message == nil {
		stored, ok := t.instance.valueOf(t.Current).(*message.Message)
		if !ok {
			stored = message.New(&message.Source{}) // the instance is broken, and what it does now is dropped
		}
		clone := stored.Clone()
		t.message = &clone
	}
	t.message.Scope = t
	return t.message
}

// Changed must follow a change to the thread's message.
func (t *Thread) Changed() { t.Current = nil }

// SetMessage makes a copy of m the thread's message.
func (t *Thread) SetMessage(m *message.Message) {
	clone := m.Clone()
	t.message, t.Current = &clone, nil
}

// Snapshot returns a copy of the thread's message, fit to be the value of a variable.
func (t *Thread) Snapshot() *message.Message {
	clone := t.Message().Clone()
	clone.Scope = nil
	return &clone
}

func (t *Thread) current() *Cell {
	if t.Current == nil {
		t.Current = newCell(t.Snapshot())
	}
	return t.Current
}

func (t *Thread) parent() *Thread {
	if t.Parent < 0 {
		return nil
	}
	return t.instance.thread(t.Parent)
}

// waited shows that no loop around the current step is spinning.
func (t *Thread) waited() {
	for ; t != nil; t = t.parent() {
		t.Rounds = nil
	}
}

// holder returns the nearest thread that has a variable.
func (t *Thread) holder(name string) *Thread {
	for t != nil && t.Variables[name] == nil {
		t = t.parent()
	}
	return t
}

// Variable implements message.Scope.
func (t *Thread) Variable(name string) (any, bool) {
	if holder := t.holder(name); holder != nil {
		return t.instance.valueOf(holder.Variables[name]), true
	}
	if i := t.instance; name == "run" {
		return map[string]any{"id": i.ID.String(), "workflow": i.program.Name, "started": i.Started}, true
	}
	return nil, false
}

// Set changes the nearest variable of a name, or else gives this thread one. The value must not be changed afterwards.
func (t *Thread) Set(name string, value any) error {
	value, err := Storable(value)
	if holder := t.holder(name); holder != nil {
		t = holder
	}
	if err == nil {
		t.Declare(name, value)
	}
	return err
}

// Declare gives this thread a variable, whose value must be Storable.
func (t *Thread) Declare(name string, value any) {
	if t.Variables == nil {
		t.Variables = map[string]*Cell{}
	}
	t.Variables[name] = newCell(value)
}

// Gather adds a value to a list that is kept item by item, so that a long one is not written again at each step.
func (t *Thread) Gather(value any) (count int) {
	t.Gathering = append(t.Gathering, &Cell{value: value, loaded: true, apart: true})
	return len(t.Gathering)
}

// DropGathered empties that list.
func (t *Thread) DropGathered() { t.Gathering = nil }

// Gathered returns it.
func (t *Thread) Gathered() []any {
	values := make([]any, len(t.Gathering))
	for i, cell := range t.Gathering {
		values[i] = t.instance.valueOf(cell)
	}
	return values
}

// Now implements message.Scope. It is the same throughout a step, and when that step is tried again.
func (t *Thread) Now() time.Time {
	if t.Clock.IsZero() {
		t.Clock = t.instance.effects.Now.Round(0)
	}
	return t.Clock
}

// NewID implements message.Scope. The ids follow from the instance and the step, so a retry sees the same ones.
func (t *Thread) NewID() string {
	t.ids++
	return uuid.NewSHA1(uuid.Nil, fmt.Appendf(nil, "%s %s %d %d %d", t.instance.program.Name, t.instance.ID, t.ID, t.Finished, t.ids)).String()
}

// Subscribe has messages with a correlation key come to the instance from now until it ends.
func (t *Thread) Subscribe(key string) {
	if !slices.Contains(t.instance.Keys, key) {
		t.instance.Keys = append(t.instance.Keys, key)
	}
}

// Note says in the history what the current step was given and what it gave.
func (t *Thread) Note(input, output string) { t.record.Input, t.record.Output = input, output }

// Suspend returns the error with which a step suspends the instance, to go on after that step when it is resumed.
func (t *Thread) Suspend(reason string) error { return &pausing{Failure{Message: reason, Final: true}} }

type pausing struct{ Failure }
