package vm

import "reflect"

// Code is a compiled expression. Closures that agree on a Go type pass values to each other as that type.
type Code struct {
	Type *Type
	// Constant is the result, if it is known beforehand.
	Constant *Value
	// NeverNull spares a check.
	NeverNull bool

	typed any // a func(*Machine) T, or a func(*Machine)
	value func(*Machine) Value
}

// Of makes code from a closure. T is Value, the Go type of the type's Form, or Box for object.
func Of[T any](t *Type, f func(*Machine) T) Code {
	c := Code{Type: t, typed: f}
	switch f := c.typed.(type) {
	case func(*Machine) Value:
		c.value = f
	case func(*Machine) int64:
		c.value = func(m *Machine) Value { return Value{N: f(m)} }
	case func(*Machine) int:
		c.value = func(m *Machine) Value { return Value{N: int64(f(m))} }
	case func(*Machine) float64:
		c.value = func(m *Machine) Value { return FloatValue(f(m)) }
	case func(*Machine) bool:
		c.value = func(m *Machine) Value { return BoolValue(f(m)) }
	case func(*Machine) string:
		c.value = func(m *Machine) Value { return Value{S: f(m)} }
	case func(*Machine) Box:
		c.value = func(m *Machine) Value { return f(m).Object() }
	}
	if c.value == nil {
		var null any
		if reflect.TypeFor[T]().Kind() == reflect.Pointer {
			null = *new(T)
		}
		c.value = func(m *Machine) Value {
			if r := any(f(m)); r != null {
				return Value{R: r}
			}
			return Value{}
		}
	}
	return c
}

// Action makes code of type void.
func Action(f func(*Machine)) Code {
	return Code{Type: Void, typed: f, value: func(m *Machine) Value { f(m); return Value{} }}
}

// Constant makes code for a value that never changes.
func Constant(t *Type, v Value) Code {
	return Code{Type: t, Constant: &v, NeverNull: !t.IsNull(v), value: func(*Machine) Value { return v }}
}

// Fn returns the closure that computes the code as a T, which is as for Of.
func Fn[T any](c Code) func(*Machine) T {
	if f, ok := c.typed.(func(*Machine) T); ok {
		return f
	}
	f := adapt[T](c)
	if c.Constant != nil {
		constant := f(nil)
		return func(*Machine) T { return constant }
	}
	return f
}

func adapt[T any](c Code) func(*Machine) T {
	var f any
	switch value := c.value; any((*T)(nil)).(type) {
	case *Value:
		f = value
	case *int64:
		f = func(m *Machine) int64 { return value(m).N }
		if narrow, ok := c.typed.(func(*Machine) int); ok {
			f = func(m *Machine) int64 { return int64(narrow(m)) }
		}
	case *int:
		wide := adapt[int64](c)
		if typed, ok := c.typed.(func(*Machine) int64); ok {
			wide = typed
		}
		f = func(m *Machine) int { return int(wide(m)) }
	case *float64:
		f = func(m *Machine) float64 { return value(m).Float() }
	case *bool:
		f = func(m *Machine) bool { return value(m).N != 0 }
	case *string:
		f = func(m *Machine) string { return value(m).S }
	case *Box:
		f = func(m *Machine) Box { return c.Type.Box(value(m)) }
	default:
		return func(m *Machine) T { return As[T](value(m)) }
	}
	return f.(func(*Machine) T)
}

// Effect returns a closure that runs the code and drops its result.
func (c Code) Effect() func(*Machine) {
	if f, ok := c.typed.(func(*Machine)); ok {
		return f
	}
	return func(m *Machine) { c.value(m) }
}

// As gives the code another type that holds its values in the same way.
func (c Code) As(t *Type) Code {
	c.Type = t
	return c
}

// Boxed converts the code to object, or to a nullable type.
func (c Code) Boxed(t *Type) Code { return Of(t, Fn[Box](c)) }

// NotNull makes code throw an exception of a class rather than give null.
func (c Code) NotNull(class *Type) Code {
	if c.NeverNull || !c.Type.CanBeNull() {
		return c
	}
	message := "Value cannot be null."
	if class == NullReferenceException {
		message = "Object reference not set to an instance of an object."
	}
	if c.Type == String {
		f := Fn[string](c)
		return Of(String, func(m *Machine) string {
			s := f(m)
			if s == Null {
				Throw(class, message)
			}
			return s
		})
	}
	return Of(c.Type, func(m *Machine) Value {
		v := c.value(m)
		if v.R == nil {
			Throw(class, message)
		}
		return v
	})
}

// Text converts the code to a string as + does.
func (c Code) Text() Code {
	text := Of(String, func(m *Machine) string { return c.Type.Box(c.value(m)).Text(m, "", nil) })
	if c.Type == String {
		if c.NeverNull {
			return c
		}
		f := Fn[string](c)
		text = Of(String, func(m *Machine) string { return OrEmpty(f(m)) })
	}
	text.NeverNull = true
	return text
}

// After makes code that has an effect first.
func (c Code) After(effect func(*Machine)) Code {
	return Of(c.Type, func(m *Machine) Value { effect(m); return c.value(m) })
}

// Local reads a slot of the frame.
func Local(t *Type, slot int) Code {
	c := Of(t, func(m *Machine) Value { return m.Frame[slot] })
	switch t.Form {
	case IntForm:
		c.typed = func(m *Machine) int64 { return m.Frame[slot].N }
	case FloatForm:
		c.typed = func(m *Machine) float64 { return m.Frame[slot].Float() }
	case StringForm:
		c.typed = func(m *Machine) string { return m.Frame[slot].S }
	case BoolForm:
		c.typed = func(m *Machine) bool { return m.Frame[slot].N != 0 }
	default:
	}
	return c
}

// SetLocal writes a slot of the frame, which must always hold the one type.
func SetLocal(slot int, c Code) func(*Machine) {
	switch c.Type.Form {
	case IntForm:
		f := Fn[int64](c)
		return func(m *Machine) { n := f(m); m.Frame[slot].N = n }
	case StringForm:
		f := Fn[string](c)
		return func(m *Machine) { s := f(m); m.Frame[slot].S = s }
	default:
		return func(m *Machine) { v := c.value(m); m.Frame[slot] = v }
	}
}
