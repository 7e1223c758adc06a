package vm

import (
	"cmp"

	"trestle/internal/dotnet/culture"
)

// An exception is an Instance whose first fields are these.
const (
	MessageField = iota
	InnerField
)

// The exceptions of the class library.
var (
	Exception = &Type{Name: "System.Exception", Format: formatException}

	SystemException             = exception("SystemException", Exception)
	ApplicationException        = exception("ApplicationException", Exception)
	ArgumentException           = exception("ArgumentException", SystemException)
	ArgumentNullException       = exception("ArgumentNullException", ArgumentException)
	ArgumentOutOfRangeException = exception("ArgumentOutOfRangeException", ArgumentException)
	ArithmeticException         = exception("ArithmeticException", SystemException)
	DivideByZeroException       = exception("DivideByZeroException", ArithmeticException)
	OverflowException           = exception("OverflowException", ArithmeticException)
	FormatException             = exception("FormatException", SystemException)
	IndexOutOfRangeException    = exception("IndexOutOfRangeException", SystemException)
	InvalidCastException        = exception("InvalidCastException", SystemException)
	InvalidOperationException   = exception("InvalidOperationException", SystemException)
	NullReferenceException      = exception("NullReferenceException", SystemException)
	KeyNotFoundException        = exception("Collections.Generic.KeyNotFoundException", SystemException)
)

const overflowed = "Arithmetic operation resulted in an overflow."

func exception(name string, base *Type) *Type { return &Type{Name: "System." + name, Base: base} }

func formatException(_ *Machine, v Value, _ string, _ *culture.Culture) string {
	return (&Thrown{Exception: As[*Instance](v)}).Error()
}

// NewException returns an exception of a class of the library or the host. inner may be null.
func NewException(class *Type, message string, inner Value) *Instance {
	return &Instance{class, []Value{MessageField: {S: message}, InnerField: inner}}
}

// MessageOf returns the message of an exception.
func MessageOf(exception *Instance) string {
	if message := exception.Fields[MessageField].S; message != Null {
		return message
	}
	return "Exception of type '" + exception.Type.Name + "' was thrown."
}

// Thrown is an exception on its way up.
type Thrown struct {
	Exception *Instance
	place     *Place
}

func (t *Thrown) Error() string {
	text := t.Exception.Type.Name + ": " + MessageOf(t.Exception)
	inner := As[*Instance](t.Exception.Fields[InnerField])
	for shown := 0; inner != nil && shown < 8; shown++ {
		text += " ---> " + inner.Type.Name + ": " + MessageOf(inner)
		inner = As[*Instance](inner.Fields[InnerField])
	}
	return text
}

// Raise throws the exception, or throws it on.
func (t *Thrown) Raise() { panic(t) }

// Throw throws a new exception.
func Throw(class *Type, message string) {
	(&Thrown{Exception: NewException(class, message, Value{})}).Raise()
}

// ThrowIndex throws what an index outside an array or a string does.
func ThrowIndex() { Throw(IndexOutOfRangeException, "Index was outside the bounds of the array.") }

// ThrowOverflow throws what checked arithmetic does.
func ThrowOverflow() { Throw(OverflowException, overflowed) }

// Try runs code, and returns any exception that it throws.
func (m *Machine) Try(code func(*Machine)) (thrown *Thrown) {
	frame, depth, free := m.Frame, len(m.frames), m.free
	returned := false
	defer func() {
		if returned {
			return
		}
		r := recover()
		var ok bool
		if thrown, ok = r.(*Thrown); !ok {
			panic(r)
		}
		thrown.place = cmp.Or(thrown.place, m.Place)
		m.Frame, m.frames, m.free = frame, m.frames[:depth], free
		m.steps -= 200 // what unwinding costs
	}()
	code(m)
	returned = true
	return nil
}
