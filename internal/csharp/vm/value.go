package vm

import (
	"iter"
	"math"

	"trestle/internal/dotnet/culture"
)

// Value holds a value of any type without allocating. Only the part that its type's Form names is set.
type Value struct {
	N int64
	S string
	R any
}

// Null is the null string. It is not UTF-8, so no text equals it.
const Null = "\xffnull"

// OrEmpty returns "" for the null string.
func OrEmpty(s string) string {
	if s == Null {
		return ""
	}
	return s
}

// FloatValue returns the Value of a double or float.
func FloatValue(f float64) Value { return Value{N: int64(math.Float64bits(f))} }

// BoolValue returns the Value of a bool.
func BoolValue(b bool) Value {
	if b {
		return Value{N: 1}
	}
	return Value{}
}

// Float reads a double or float.
func (v Value) Float() float64 { return math.Float64frombits(uint64(v.N)) }

// As reads a value of RefForm. Null gives the zero T.
func As[T any](v Value) T {
	r, _ := v.R.(T)
	return r
}

// Box is how a variable of type object, or of a nullable type, holds all but null. The zero Box stands for null.
type Box struct {
	Type *Type
	Value
}

// Typed is an object that knows its class, which may derive from that of the variable that holds it.
type Typed interface{ Class() *Type }

// Box returns a value of the type together with its own type.
func (t *Type) Box(v Value) Box {
	switch r := v.R.(type) {
	case Box:
		return r
	case Typed:
		return Box{r.Class(), v}
	}
	if t.IsNull(v) {
		return Box{}
	}
	return Box{t, v}
}

// Object returns the box as a value of type object.
func (b Box) Object() Value {
	if b.Type == nil {
		return Value{}
	}
	return Value{R: b}
}

// Text is ToString, which here gives "" for null. A nil culture is the machine's.
func (b Box) Text(m *Machine, format string, c *culture.Culture) string {
	switch {
	case b.Type == nil:
		return ""
	case b.Type.Form == StringForm:
		return b.S
	}
	for t := b.Type; t != nil; t = t.Base {
		if t.Format != nil {
			return OrEmpty(t.Format(m, b.Value, format, m.CultureOr(c)))
		}
	}
	return b.Type.Name
}

// Equals is object.Equals.
func (b Box) Equals(other Box) bool {
	return b.Type == other.Type && (b.Type == nil || b.Type.KeyOf(b.Value) == b.Type.KeyOf(other.Value))
}

// Instance is an object of a class that is written in C#, or an exception.
type Instance struct {
	Type   *Type
	Fields []Value
}

// Class implements Typed.
func (o *Instance) Class() *Type { return o.Type }

// Holds implements Holder.
func (o *Instance) Holds() (int, []Value) { return 0, o.Fields }

// Sequence is an array or a collection, as IEnumerable<T> sees it.
type Sequence interface {
	Len() int
	All() iter.Seq[Value]
}

// EachOfSequence is the Each of types whose objects are a Sequence.
func EachOfSequence(_ *Machine, v Value) iter.Seq[Value] { return As[Sequence](v).All() }

// Array is an array. One of bytes keeps them in Bytes, and all others keep their elements in Items.
type Array struct {
	Items []Value
	Bytes []byte
}

// NewArray returns an array of default values.
func (m *Machine) NewArray(element *Type, size int) *Array {
	if size < 0 {
		Throw(OverflowException, overflowed)
	}
	if element == Byte {
		m.Allocate(size)
		return &Array{Bytes: make([]byte, size)}
	}
	m.Allocate(min(size, math.MaxInt32) * ValueSize)
	a := &Array{Items: make([]Value, size)}
	if element == String {
		for i := range a.Items {
			a.Items[i].S = Null
		}
	}
	return a
}

// Len returns the number of elements.
func (a *Array) Len() int { return len(a.Items) + len(a.Bytes) }

func (a *Array) check(i int) {
	if uint(i) >= uint(a.Len()) {
		ThrowIndex()
	}
}

// Address returns where an element of Items is.
func (a *Array) Address(i int) *Value {
	a.check(i)
	return &a.Items[i]
}

// At returns an element.
func (a *Array) At(i int) Value {
	if a.check(i); a.Bytes != nil {
		return Value{N: int64(a.Bytes[i])}
	}
	return a.Items[i]
}

// Set replaces an element.
func (a *Array) Set(i int, v Value) {
	if a.check(i); a.Bytes != nil {
		a.Bytes[i] = byte(v.N)
	} else {
		a.Items[i] = v
	}
}

// All implements Sequence.
func (a *Array) All() iter.Seq[Value] {
	return func(yield func(Value) bool) {
		for i := 0; i < a.Len() && yield(a.At(i)); i++ {
		}
	}
}

// Holds implements Holder.
func (a *Array) Holds() (int, []Value) { return len(a.Bytes), a.Items }
