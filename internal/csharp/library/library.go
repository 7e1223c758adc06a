// Package library is the part of the .NET Framework's class library that maps and orchestrations use.
// Nothing in it reaches a file, a process or the network.
package library

import (
	"strings"

	"trestle/internal/csharp/vm"
	"trestle/internal/dotnet/culture"
)

type (
	machine = *vm.Machine
	// provider is a CultureInfo, a NumberFormatInfo or a DateTimeFormatInfo. Nil is the machine's culture.
	provider = *culture.Culture
)

// New returns a universe that holds the library.
func New() *vm.Universe {
	u := vm.NewUniverse()
	u.Everywhere = defineCommon
	u.Add(vm.Void)
	u.Add(vm.Object, func(d *vm.Members) {
		d.Def("new()", vm.F0(func(machine) vm.Box { return vm.Object.Box(vm.Value{R: &vm.Instance{Type: vm.Object}}) }))
	})
	u.AddGeneric(vm.NullableOf, 1, func(t *vm.Type, args []*vm.Type) *vm.Type { return nullable(u, t, args[0]) })
	for _, add := range []func(*vm.Universe){
		addStrings, addNumbers, addConvert, addCultures, addDates, addZones, addSpans, addLists, addTables,
		addBuilder, addRegex, addEncodings, addGUIDs, addExceptions,
	} {
		add(u)
	}
	return u
}

func class(name string) *vm.Type { return &vm.Type{Name: "System." + name} }

// enum adds an enum whose members count from zero.
func enum(u *vm.Universe, name, members string) {
	values := make([]int64, len(strings.Fields(members)))
	for i := range values {
		values[i] = int64(i)
	}
	flags(u, name, members, values...)
}

// flags adds an enum whose members have the given values.
func flags(u *vm.Universe, name, members string, values ...int64) {
	var named []vm.Named
	for i, member := range strings.Fields(members) {
		named = append(named, vm.Named{Name: member, Value: values[i]})
	}
	u.Add(vm.NewEnum("System."+name, func() []vm.Named { return named }), func(d *vm.Members) {
		for _, member := range named {
			d.Const(member.Name, d.Type, vm.Value{N: member.Value})
		}
	})
}

// same is the body of a member that gives its receiver or only argument.
func same(result *vm.Type, args []vm.Code) vm.Code { return args[0].As(result) }

func outOfRange(message string) { vm.Throw(vm.ArgumentOutOfRangeException, message) }

func defineCommon(d *vm.Members) {
	t := d.Type
	text := func(m machine, b vm.Box, format string, c provider) string {
		return m.Made(b.Text(m, vm.OrEmpty(format), c))
	}
	d.Def("string ToString()", func(_ *vm.Type, args []vm.Code) vm.Code { return args[0].Text() })
	d.Def("bool Equals(object)", vm.F2(func(_ machine, a, b vm.Box) bool { return a.Equals(b) }))
	d.Def("static bool Equals(object, object)", vm.F2(func(_ machine, a, b vm.Box) bool { return a.Equals(b) }))
	if t.CanBeNull() && t != vm.String {
		return
	}
	d.Def("bool Equals(This)", vm.F2(func(_ machine, a, b vm.Value) bool { return t.KeyOf(a) == t.KeyOf(b) }))
	d.Def("string ToString(string?, IFormatProvider? = null)", vm.F3(text))
	d.Def("string ToString(IFormatProvider?)", vm.F2(func(m machine, b vm.Box, c provider) string { return text(m, b, "", c) }))
	if t.Compare != nil {
		d.Def("int CompareTo(This)", vm.F2(t.Compare))
		d.Def("static int Compare(This, This)", vm.F2(t.Compare))
	}
}

func nullable(u *vm.Universe, t, element *vm.Type) *vm.Type {
	if element.CanBeNull() {
		return element
	}
	t.Kind, t.Element, t.Keyword = vm.NullableKind, element, element.String()+"?"
	return u.Add(t, func(d *vm.Members) {
		d.Let("T", element)
		d.Def("bool HasValue", vm.F1(func(_ machine, b vm.Box) bool { return b.Type != nil }))
		d.Def("T Value", vm.F1(func(_ machine, b vm.Box) vm.Value {
			if b.Type == nil {
				vm.Throw(vm.InvalidOperationException, "Nullable object must have a value.")
			}
			return b.Value
		}))
		d.Def("T GetValueOrDefault(T = 0)", vm.F2(func(_ machine, b vm.Box, otherwise vm.Value) vm.Value {
			if b.Type == nil {
				return otherwise
			}
			return b.Value
		}))
	})
}

func addExceptions(u *vm.Universe) {
	for _, t := range []*vm.Type{
		vm.Exception, vm.SystemException, vm.ApplicationException, vm.ArgumentException, vm.ArgumentNullException,
		vm.ArgumentOutOfRangeException, vm.ArithmeticException, vm.DivideByZeroException, vm.OverflowException,
		vm.FormatException, vm.IndexOutOfRangeException, vm.InvalidCastException, vm.InvalidOperationException,
		vm.NullReferenceException, vm.KeyNotFoundException,
	} {
		u.Add(t, DefineException)
	}
	for _, name := range strings.Fields("NotSupportedException NotImplementedException TimeoutException Xml.XmlException") {
		u.Add(&vm.Type{Name: "System." + name, Base: vm.SystemException}, DefineException)
	}
	u.Add(vm.Exception, func(d *vm.Members) {
		d.Def("string Message", vm.F1(func(_ machine, e *vm.Instance) string { return vm.MessageOf(e) }))
		d.Def("Exception InnerException", vm.F1(func(_ machine, e *vm.Instance) vm.Value { return e.Fields[vm.InnerField] }))
		d.Def("string StackTrace", vm.F1(func(machine, *vm.Instance) string { return "" }))
	})
}

// DefineException gives the usual constructors to a class that derives from vm.Exception.
func DefineException(d *vm.Members) {
	naming := func(m machine, message, parameter string) *vm.Instance {
		return vm.NewException(d.Type, m.Made(vm.OrEmpty(message)+"\r\nParameter name: "+vm.OrEmpty(parameter)), vm.Value{})
	}
	if usual, ok := map[*vm.Type]string{
		vm.ArgumentNullException:       "Value cannot be null.",
		vm.ArgumentOutOfRangeException: "Specified argument was out of the range of valid values.",
	}[d.Type]; ok {
		d.Def("new(string?)", vm.F1(func(m machine, parameter string) *vm.Instance { return naming(m, usual, parameter) }))
		d.Def("new(string?, string?)", vm.F2(func(m machine, parameter, message string) *vm.Instance { return naming(m, message, parameter) }))
	} else if d.Type == vm.ArgumentException {
		d.Def("new(string?, string?)", vm.F2(naming))
	}
	d.Def("new(string? = null, Exception? = null)", vm.F2(func(_ machine, message string, inner vm.Value) *vm.Instance {
		return vm.NewException(d.Type, message, inner)
	}))
}
