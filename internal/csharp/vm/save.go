package vm

import (
	"errors"
	"fmt"
	"strconv"

	"trestle/internal/dotnet/text16"
)

const (
	maxSavedDepth  = 100
	maxSavedValues = 10_000_000
)

// Saver turns values into plain Go values and back. These survive JSON, since numbers are kept as text.
// An object that two variables share comes back as two objects. Its methods report a fault with Halt.
type Saver struct {
	Universe     *Universe
	Machine      *Machine
	depth, count int
}

// Saved returns part of a saved value as the Go type that it should have.
func Saved[T any](saved any) T {
	part, ok := saved.(T)
	if !ok {
		Halt(fmt.Errorf("a saved value is a %T, not a %T", saved, part))
	}
	return part
}

// Restored returns what was read from a saved value, unless reading it failed.
func Restored[T any](v T, err error) T {
	if err != nil {
		Halt(fmt.Errorf("a saved value cannot be read: %w", err))
	}
	return v
}

func (s *Saver) nest() func() {
	if s.count++; s.depth >= maxSavedDepth || s.count > maxSavedValues {
		Halt(errors.New("the value is too large or too deep to save, or contains itself"))
	}
	s.depth++
	return func() { s.depth-- }
}

// isOpen reports whether a variable of the type may hold another type, which is then saved with the value.
func isOpen(t *Type) bool { return t.Form == RefForm && t.Kind != StructKind && t.Kind != ArrayKind }

// Save returns the plain form of a value.
func (s *Saver) Save(t *Type, v Value) any {
	defer s.nest()()
	box := t.Box(v)
	switch {
	case box.Type == nil:
		return nil
	case isOpen(t):
		return map[string]any{"type": box.Type.Name, "value": s.content(box.Type, box.Value)}
	}
	return s.content(t, v)
}

func (s *Saver) content(t *Type, v Value) any {
	switch {
	case t.Save != nil:
		return t.Save(s, v)
	case t.Form == IntForm:
		return strconv.FormatInt(v.N, 10)
	case t.Form == FloatForm:
		return strconv.FormatFloat(v.Float(), 'g', -1, 64)
	case t.Form == BoolForm:
		return v.N != 0
	case t.Form == StringForm:
		return text16.Valid(v.S)
	case t.Is(Exception):
		fields := As[*Instance](v).Fields
		return []any{s.Save(String, fields[MessageField]), s.Save(Exception, fields[InnerField])}
	}
	Halt(fmt.Errorf("a %s cannot be saved", t))
	return nil
}

// Restore returns the value that was saved.
func (s *Saver) Restore(t *Type, saved any) Value {
	defer s.nest()()
	if saved == nil {
		return t.Zero()
	}
	if !isOpen(t) {
		return s.fromContent(t, saved)
	}
	parts := Saved[map[string]any](saved)
	actual := Restored(s.Universe.Parse(Saved[string](parts["type"])))
	v := s.fromContent(actual, parts["value"])
	switch {
	case t == Object, t.Kind == NullableKind && t.Element == actual:
		return actual.Box(v).Object()
	case !actual.Is(t):
		Halt(fmt.Errorf("a saved %s is not a %s", actual, t))
	}
	return v
}

func (s *Saver) fromContent(t *Type, saved any) Value {
	switch {
	case t.Restore != nil:
		return t.Restore(s, saved)
	case t.Form == IntForm:
		return Value{N: Restored(strconv.ParseInt(Saved[string](saved), 10, 64))}
	case t.Form == FloatForm:
		return FloatValue(Restored(strconv.ParseFloat(Saved[string](saved), 64)))
	case t.Form == BoolForm:
		return BoolValue(Saved[bool](saved))
	case t.Form == StringForm:
		return Value{S: Saved[string](saved)}
	case t.Is(Exception) && len(Saved[[]any](saved)) == 2:
		parts := Saved[[]any](saved)
		return Value{R: NewException(t, s.Restore(String, parts[0]).S, s.Restore(Exception, parts[1]))}
	}
	Halt(fmt.Errorf("a %s cannot be restored", t))
	return Value{}
}

// SaveAll saves the elements of a collection.
func (s *Saver) SaveAll(element *Type, items Sequence) any {
	saved := make([]any, 0, items.Len())
	for item := range items.All() {
		saved = append(saved, s.Save(element, item))
	}
	return saved
}

// RestoreAll is the reverse of SaveAll.
func (s *Saver) RestoreAll(element *Type, saved any) (items []Value) {
	for _, item := range Saved[[]any](saved) {
		items = append(items, s.Restore(element, item))
	}
	return items
}
