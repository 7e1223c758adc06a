package workflow

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"trestle/internal/fault"
	"trestle/internal/message"
	"trestle/internal/step"
)

const (
	// share is how many steps an instance takes before others get their turn.
	share = 2000
	// stepWeight is how many bytes sent count as one step, so that a share cannot fill the memory.
	stepWeight = 8 << 10
)

// errWaiting is returned by an instruction that has to be executed again later.
var errWaiting = errors.New("waiting")

// Run takes the instance as far as it can go. An error means that something it needs is away:
// the instance and the effects are then half done, and must be dropped.
func (i *Instance) Run(effects *Effects) error {
	i.effects, i.busy, i.left = effects, false, share
	for moved := true; moved; {
		moved = false
		for place := 0; place < len(i.Threads); place++ {
			t := i.Threads[place]
			for !t.ended && !i.Done && i.Failure == nil && i.broken == nil {
				if i.busy = i.left <= 0; i.busy {
					i.sweep()
					return nil
				}
				if !t.step() {
					break
				}
				i.left, moved = i.left-1, true
			}
		}
		i.sweep()
	}
	return i.broken
}

func (i *Instance) sweep() {
	if len(i.Threads) > 1 {
		i.Threads = slices.DeleteFunc(i.Threads, func(t *Thread) bool { return t.ended })
	}
}

// step executes one instruction, and reports whether the thread got anywhere.
func (t *Thread) step() bool {
	i := t.instance
	at := &i.program.Steps[t.PC]
	t.ids, t.record = 0, Record{}
	t.PC++
	pc := t.PC - 1
	err := step.Safely(func() error { return at.execute(t) })
	if err == nil {
		t.complete(at)
		return true
	}
	if pause, ok := errors.AsType[*pausing](err); ok {
		t.record.Output = pause.Message
		t.complete(at)
		pause.Step, pause.Place = at.Label, at.Place.String()
		i.Failure = &pause.Failure
		return true
	}
	if t.PC == pc+1 {
		t.PC = pc
	}
	switch {
	case errors.Is(err, errWaiting):
		return false
	case fault.Of(err).Waits():
		i.broken = fmt.Errorf("%s at %s: %w", at.Label, at.Place, err)
	default:
		t.fail(err)
	}
	return true
}

func (t *Thread) complete(at *Step) {
	if at.Label != "" {
		t.log(at.Label)
	}
	t.Finished, t.Clock = t.Finished+1, time.Time{}
	if !t.ended {
		t.Wait = nil
	}
}

func (t *Thread) log(label string) {
	t.record.Instance, t.record.Label = t.instance.ID, label
	if r := &t.record; t.message != nil && len(r.Input)+len(r.Output)+len(r.Error) > 0 {
		r.Input, r.Output, r.Error = t.message.Redact(r.Input), t.message.Redact(r.Output), t.message.Redact(r.Error)
	}
	t.instance.effects.History = append(t.instance.effects.History, t.record)
	t.record = Record{}
}

// fail passes an error to the nearest handler. Without one the instance is suspended, with the thread at the step that failed.
func (t *Thread) fail(err error) {
	i := t.instance
	at := &i.program.Steps[t.PC]
	failure := Failure{Message: err.Error()}
	if raised, ok := errors.AsType[*Failure](err); ok {
		failure = *raised
	}
	if failure.Step == "" {
		failure.Step, failure.Place = at.Label, at.Place.String()
	}
	t.record.Error, t.Wait = failure.Message, nil
	t.log(cmp.Or(at.Label, "step"))
	if !failure.Final && t.unwind(&failure) {
		return
	}
	if caller, _ := parseAddress(i.Caller); caller.Catches && !failure.Final {
		i.end(&failure)
	} else if i.Failure == nil {
		i.Failure = &failure
		if t.message != nil {
			failure.Message = t.message.Redact(failure.Message)
		}
	}
}

func (t *Thread) handler() (holder *Thread, scope int) {
	for ; t != nil; t = t.parent() {
		for scope = len(t.Scopes) - 1; scope >= 0; scope-- {
			if t.Scopes[scope].Handler != 0 {
				return t, scope
			}
		}
	}
	return nil, 0
}

// catches reports whether a failure of this thread would be handled, here or by a caller.
func (t *Thread) catches() bool {
	holder, _ := t.handler()
	caller, _ := parseAddress(t.instance.Caller)
	return holder != nil || caller.Catches
}

// ErrorVariable holds the failure that a handler deals with: its message, code, step and place.
const ErrorVariable = "error"

// unwind moves to the nearest handler, ending the threads within its scope and keeping what they have to undo.
func (t *Thread) unwind(failure *Failure) bool {
	holder, level := t.handler()
	if holder == nil {
		return false
	}
	scope := &holder.Scopes[level]
	inner := holder.Scopes[level+1:]
	within := map[int]bool{holder.ID: true}
	for _, other := range t.instance.Threads {
		if within[other.Parent] {
			within[other.ID], other.ended = true, true
			inner = append(slices.Clip(inner), other.Scopes...)
		}
	}
	for _, open := range inner {
		scope.Undo = append(scope.Undo, open.Undo...)
	}
	holder.PC, scope.Handler, holder.Scopes = scope.Handler, 0, holder.Scopes[:level+1]
	holder.Wait, holder.Token, holder.Answer, holder.Gathering = nil, "", nil, nil
	holder.Finished, holder.Clock = holder.Finished+1, time.Time{}
	holder.Declare(ErrorVariable, map[string]any{"message": failure.Message, "code": failure.Code, "step": failure.Step, "place": failure.Place})
	return true
}

func (do Do) execute(t *Thread) error { return do(t) }

func (perform Perform) execute(t *Thread) error {
	i := t.instance
	if t.Wait == nil {
		t.Wait = &Wait{}
	}
	ticket := Ticket{i.ID, t.ID, t.Finished}
	if t.Wait.Until.After(i.effects.Now) || t.Wait.Performing && (t.emitted || i.host.Running(ticket)) {
		return errWaiting
	}
	job, err := perform(t)
	if err != nil {
		return err
	}
	t.Wait.Performing, t.Wait.Until, t.emitted = true, time.Time{}, true
	i.effects.Jobs = append(i.effects.Jobs, Ticketed{ticket, job})
	return errWaiting
}

func (t *Thread) finishJob(result func(*Thread) error, err error) {
	at := &t.instance.program.Steps[t.PC]
	t.record, t.emitted = Record{}, false
	if err == nil {
		err = result(t)
	}
	switch class := fault.Of(err); {
	case err == nil:
		t.PC++
		t.complete(at)
	case class.Waits():
		if t.Wait.Tries++; t.Wait.Tries == 1 {
			t.record.Error = err.Error() + " (it will be tried again)"
			t.log(at.Label)
		}
		t.Wait.Performing, t.Wait.Until = false, t.instance.effects.Now.Add(class.BackOff(t.Wait.Tries))
	default:
		t.fail(err)
	}
}

func (jump Jump) execute(t *Thread) error {
	if jump.Unless != nil {
		if holds, err := jump.Unless(t); holds || err != nil {
			return err
		}
	}
	if jump.Limit > 0 {
		here := t.PC - 1
		if t.Rounds == nil {
			t.Rounds = map[int]int{}
		}
		maps.DeleteFunc(t.Rounds, func(inner, _ int) bool { return jump.Target <= inner && inner < here })
		if t.Rounds[here]++; t.Rounds[here] > jump.Limit {
			delete(t.Rounds, here)
			return &Failure{
				Final: true, Step: "loop", Place: t.instance.program.Steps[here].Place.String(),
				Message: fmt.Sprintf("the loop went round %d times without waiting, and seems endless", jump.Limit),
			}
		}
	}
	t.PC = jump.Target
	return nil
}

// itemsPerCell is how many items of a long list are read together.
const itemsPerCell = 256

func (fork Fork) execute(t *Thread) error {
	if t.Wait == nil {
		wait := &Wait{Count: len(fork.Branches)}
		if fork.Items != nil {
			items, err := fork.Items(t)
			if err != nil {
				return err
			}
			wait.Count = len(items)
			for run := range slices.Chunk(items, itemsPerCell) {
				wait.Items = append(wait.Items, &Cell{value: run, loaded: true, apart: len(items) > itemsPerCell})
			}
		}
		t.Wait = wait
	}
	for w := t.Wait; w.Next < w.Count && w.Running < fork.Concurrency && t.instance.broken == nil; w.Next++ {
		if fork.Items == nil {
			t.spawn(fork.Branches[w.Next], t.current())
			continue
		}
		run, _ := t.instance.valueOf(w.Items[w.Next/itemsPerCell]).([]any)
		if run == nil {
			break // the instance is broken
		}
		child, item := t.spawn(fork.Branches[0], t.current()), run[w.Next%itemsPerCell]
		child.Declare(fork.Item, item)
		child.Declare(fork.Index, w.Next)
		if m, isMessage := item.(*message.Message); isMessage {
			child.SetMessage(m)
		}
	}
	if t.Wait.Running > 0 || t.Wait.Next < t.Wait.Count {
		return errWaiting
	}
	t.PC = fork.Join
	t.Note(fmt.Sprint(t.Wait.Count), "")
	return nil
}

func (t *Thread) spawn(pc int, current *Cell) *Thread {
	i := t.instance
	i.Spawned++
	t.Wait.Running++
	child := &Thread{instance: i, ID: i.Spawned, Parent: t.ID, PC: pc, Current: current}
	i.Threads = append(i.Threads, child)
	return child
}

func (end End) execute(t *Thread) error {
	if parent := t.parent(); parent != nil && !end.All {
		t.ended = true
		parent.Wait.Running--
	} else {
		t.instance.end(nil)
	}
	return nil
}

func (try Try) execute(t *Thread) error {
	t.Scopes = append(t.Scopes, Scope{Handler: try.Handler})
	return nil
}

func (commit Commit) execute(t *Thread) error {
	undo := t.Scopes[len(t.Scopes)-1].Undo
	t.Scopes = t.Scopes[:len(t.Scopes)-1]
	// Variables of threads that will have ended by then go along with the compensation.
	outer, variables := t, map[string]*Cell{}
	for ; outer != nil && len(outer.Scopes) == 0; outer = outer.parent() {
		inner := maps.Clone(variables)
		maps.Copy(variables, outer.Variables)
		maps.Copy(variables, inner)
	}
	if outer == nil {
		return nil
	}
	if commit.Compensation != 0 {
		kept := map[string]*Cell{}
		for _, name := range commit.Keeps {
			if holder := t.holder(name); holder != nil {
				kept[name] = holder.Variables[name]
			}
		}
		undo = []Undo{{PC: commit.Compensation, Current: t.current(), Variables: kept}}
	}
	outer.Scopes[len(outer.Scopes)-1].add(undo, variables)
	return nil
}

// add gives the scope compensations, and gives them the variables that they do not have themselves.
func (s *Scope) add(undo []Undo, variables map[string]*Cell) {
	for _, u := range undo {
		own := u.Variables
		u.Variables = map[string]*Cell{}
		maps.Copy(u.Variables, variables)
		maps.Copy(u.Variables, own)
		s.Undo = append(s.Undo, u)
	}
}

func (Compensate) execute(t *Thread) error {
	if t.Wait == nil {
		t.Wait = &Wait{}
	}
	scope := &t.Scopes[len(t.Scopes)-1]
	if last := len(scope.Undo) - 1; t.Wait.Running == 0 && last >= 0 && scope.Undo[last].Packed != 0 {
		pack := scope.Undo[last]
		scope.Undo = scope.Undo[:last]
		scope.add(t.instance.unpack(pack.Packed), pack.Variables)
	}
	switch last := len(scope.Undo) - 1; {
	case t.instance.broken != nil:
		return errWaiting
	case t.Wait.Running > 0:
		return errWaiting
	case last >= 0:
		undo := scope.Undo[last]
		scope.Undo = scope.Undo[:last]
		t.spawn(undo.PC, undo.Current).Variables = undo.Variables
		return errWaiting
	}
	t.Scopes = t.Scopes[:len(t.Scopes)-1]
	return nil
}
