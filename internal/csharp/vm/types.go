// Package vm is what compiled C# runs on: types, values, typed closures, and the machine with its limits.
// The class library is written against it, and so are the types that a host adds.
package vm

import (
	"cmp"
	"iter"
	"math"
	"strconv"
	"strings"

	"trestle/internal/dotnet/culture"
	"trestle/internal/dotnet/decimal"
	"trestle/internal/dotnet/numfmt"
	"trestle/internal/dotnet/text16"
)

// Form says which part of a Value holds a type's values, and which Go type its closures return.
type Form uint8

// The forms.
const (
	RefForm    Form = iota // R; any Go type
	IntForm                // N; int64 or int
	FloatForm              // the bits of N; float64
	BoolForm               // N; bool
	StringForm             // S; string
)

// Kind tells apart the types that the language treats specially.
type Kind uint8

// The kinds.
const (
	ClassKind    Kind = iota // may be null
	StructKind               // immutable, and never null; a nil R is its zero value
	EnumKind                 // an int with names
	ArrayKind                // an *Array
	NullableKind             // held as an object is
)

// Type is a C# type. With only a Name, it is a class whose objects are Go pointers.
type Type struct {
	Name    string // with its namespace
	Keyword string
	Kind    Kind
	Form    Form
	Base    *Type
	Integer numfmt.Integer // of integers, char and enums
	Element *Type          // of an array, a nullable, or what Each gives

	// From lists the types that convert to this one without a cast, through its constructors.
	From []*Type
	// Each lets foreach run over a value.
	Each func(m *Machine, v Value) iter.Seq[Value]
	// Format is ToString. Without it a value prints as the name of its type.
	Format func(m *Machine, v Value, format string, c *culture.Culture) string
	// Compare orders values, none of which is null.
	Compare func(m *Machine, a, b Value) int
	// Key makes values that are equal identical.
	Key func(Value) Value
	// Save and Restore turn a value that is not null into nil, bools, strings, []any and map[string]any, and back.
	Save    func(s *Saver, v Value) any
	Restore func(s *Saver, saved any) Value
}

// String returns the name that a programmer would use.
func (t *Type) String() string {
	if t.Kind == ArrayKind {
		return t.Element.String() + "[]"
	}
	plain, _, _ := strings.Cut(t.Name, "<")
	return cmp.Or(t.Keyword, t.Name[strings.LastIndexByte(plain, '.')+1:])
}

// Is reports whether t is base or derives from it.
func (t *Type) Is(base *Type) bool {
	for ; t != nil; t = t.Base {
		if t == base {
			return true
		}
	}
	return false
}

// CanBeNull reports whether null is one of the type's values.
func (t *Type) CanBeNull() bool { return t.Kind != StructKind && t.Kind != EnumKind }

// IsInteger is true for char, but not for enums.
func (t *Type) IsInteger() bool { return t.Integer.Bits != 0 && t.Kind != EnumKind }

// IsNumber is true for char, but not for enums.
func (t *Type) IsNumber() bool { return t.IsInteger() || t.Form == FloatForm || t == Decimal }

// Zero returns the default value.
func (t *Type) Zero() Value {
	if t == String {
		return Value{S: Null}
	}
	return Value{}
}

// IsNull reports whether a value of the type is null.
func (t *Type) IsNull(v Value) bool {
	return v.S == Null || v.R == nil && t.Form == RefForm && t.Kind != StructKind
}

// KeyOf returns what a value is compared and hashed by.
func (t *Type) KeyOf(v Value) Value {
	if box, ok := v.R.(Box); ok {
		return Value{R: Box{box.Type, box.Type.KeyOf(box.Value)}}
	}
	if t.Key != nil {
		return t.Key(v)
	}
	return v
}

// The types that the language itself knows.
var (
	Void     = &Type{Name: "System.Void", Keyword: "void", Kind: StructKind}
	NullType = &Type{Name: "null"}
	Object   = &Type{Name: "System.Object", Keyword: "object"}
	String   = &Type{Name: "System.String", Keyword: "string", Form: StringForm, Element: Char, Each: eachChar}
	Bool     = &Type{Name: "System.Boolean", Keyword: "bool", Kind: StructKind, Form: BoolForm, Format: formatBool, Compare: CompareInts}
	Char     = &Type{
		Name: "System.Char", Keyword: "char", Kind: StructKind, Form: IntForm, Integer: numfmt.Integer{Bits: 16, Unsigned: true},
		Format: func(_ *Machine, v Value, _ string, _ *culture.Culture) string { return text16.Char(v.N) }, Compare: CompareInts,
	}
	SByte   = integer("SByte", "sbyte", 8, false)
	Byte    = integer("Byte", "byte", 8, true)
	Int16   = integer("Int16", "short", 16, false)
	UInt16  = integer("UInt16", "ushort", 16, true)
	Int32   = integer("Int32", "int", 32, false)
	UInt32  = integer("UInt32", "uint", 32, true)
	Int64   = integer("Int64", "long", 64, false)
	UInt64  = integer("UInt64", "ulong", 64, true)
	Single  = floating("Single", "float", 32)
	Double  = floating("Double", "double", 64)
	Decimal = &Type{
		Name: "System.Decimal", Keyword: "decimal", Kind: StructKind,
		Format: func(_ *Machine, v Value, format string, c *culture.Culture) string {
			return formatted(As[decimal.Decimal](v).Format(format, c.Numbers))
		},
		Compare: func(_ *Machine, a, b Value) int { return As[decimal.Decimal](a).Cmp(As[decimal.Decimal](b)) },
		Key:     func(v Value) Value { return Value{S: formatted(As[decimal.Decimal](v).Format("G29", nil))} },
		Save:    func(_ *Saver, v Value) any { return As[decimal.Decimal](v).String() },
		Restore: func(_ *Saver, saved any) Value {
			return Value{R: Restored(decimal.Parse(Saved[string](saved), numfmt.DecimalStyle, nil))}
		},
	}
	Integers = []*Type{SByte, Byte, Int16, UInt16, Int32, UInt32, Int64, UInt64}
)

// CompareInts orders values of IntForm.
func CompareInts(_ *Machine, a, b Value) int { return cmp.Compare(a.N, b.N) }

func eachChar(_ *Machine, v Value) iter.Seq[Value] {
	return func(yield func(Value) bool) {
		for _, unit := range text16.Units(v.S) {
			if !yield(Value{N: int64(unit)}) {
				return
			}
		}
	}
}

func formatBool(_ *Machine, v Value, _ string, _ *culture.Culture) string {
	if v.N != 0 {
		return "True"
	}
	return "False"
}

func formatted(text string, err error) string {
	if err != nil {
		Throw(FormatException, "Format specifier was invalid.")
	}
	return text
}

func integer(name, keyword string, bits int, unsigned bool) *Type {
	t := &Type{Name: "System." + name, Keyword: keyword, Kind: StructKind, Form: IntForm, Compare: CompareInts}
	t.Integer = numfmt.Integer{Bits: bits, Unsigned: unsigned}
	t.Format = func(_ *Machine, v Value, format string, c *culture.Culture) string {
		if format == "" && v.N >= 0 {
			return strconv.FormatInt(v.N, 10)
		}
		return formatted(t.Integer.Format(v.N, format, c.Numbers))
	}
	if unsigned {
		t.Compare = func(_ *Machine, a, b Value) int { return cmp.Compare(uint64(a.N), uint64(b.N)) }
	}
	return t
}

func floating(name, keyword string, bits int) *Type {
	return &Type{
		Name: "System." + name, Keyword: keyword, Kind: StructKind, Form: FloatForm,
		Format: func(_ *Machine, v Value, format string, c *culture.Culture) string {
			return formatted(numfmt.FormatFloat(v.Float(), bits, format, c.Numbers))
		},
		Compare: func(_ *Machine, a, b Value) int { return cmp.Compare(a.Float(), b.Float()) },
		Key: func(v Value) Value {
			if math.IsNaN(v.Float()) {
				return FloatValue(math.NaN())
			}
			return FloatValue(v.Float() + 0) // which makes -0 positive
		},
	}
}

// Named is a member of an enum.
type Named struct {
	Name  string
	Value int64
}

// NewEnum returns an enum. It asks for its members each time that it prints a value.
func NewEnum(name string, members func() []Named) *Type {
	format := func(m *Machine, v Value, format string, c *culture.Culture) string {
		if format == "" || strings.EqualFold(format, "g") {
			for _, member := range members() {
				if member.Value == v.N {
					return member.Name
				}
			}
		}
		if strings.EqualFold(format, "x") {
			format = "X8"
		}
		return Int32.Format(m, v, format, c)
	}
	return &Type{Name: name, Kind: EnumKind, Form: IntForm, Integer: Int32.Integer, Compare: CompareInts, Format: format}
}
