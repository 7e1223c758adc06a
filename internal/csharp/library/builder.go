package library

import (
	"strconv"
	"strings"

	"trestle/internal/csharp/vm"
	"trestle/internal/dotnet/text16"
)

// builder is a StringBuilder.
type builder struct {
	text   []byte
	length int // in code units
}

func (b *builder) Holds() (int, []vm.Value) { return cap(b.text), nil }

func (b *builder) add(m machine, s string) *builder {
	m.Allocate(len(s))
	b.text, b.length = text16.Append(b.text, s), b.length+text16.Len(s)
	return b
}

func (b *builder) set(m machine, s string) *builder {
	b.text, b.length = b.text[:0], 0
	return b.add(m, s)
}

func (b *builder) string(m machine) string { return m.Made(string(b.text)) }

func (b *builder) resize(m machine, length int) {
	switch {
	case length > b.length:
		b.add(m, repeat(m, 0, length-b.length))
	case length >= 0 && b.length == len(b.text):
		b.text, b.length = b.text[:length], length
	default:
		b.set(m, substring(m, b.string(m), 0, length))
	}
}

func addBuilder(u *vm.Universe) {
	t := class("Text.StringBuilder")
	t.Format = func(m machine, v vm.Value, _ string, _ provider) string { return vm.As[*builder](v).string(m) }
	t.Save = func(s *vm.Saver, v vm.Value) any { return text16.Valid(vm.As[*builder](v).string(s.Machine)) }
	t.Restore = func(s *vm.Saver, saved any) vm.Value {
		return vm.Value{R: new(builder).add(s.Machine, vm.Saved[string](saved))}
	}
	u.Add(t, defineAppending, defineEditing)
}

func defineAppending(d *vm.Members) {
	d.Def("new(int = 0)", vm.F0(func(machine) *builder { return new(builder) }))
	d.Def("new(string?, int = 0)", vm.F1(func(m machine, s string) *builder { return new(builder).add(m, vm.OrEmpty(s)) }))
	d.Def("This Append(string?)", vm.F2(func(m machine, b *builder, s string) *builder { return b.add(m, vm.OrEmpty(s)) }))
	for _, of := range []string{"object", "char", "int"} {
		d.Def("This Append("+of+")", vm.F2(func(m machine, b *builder, x vm.Box) *builder { return b.add(m, x.Text(m, "", nil)) }))
	}
	d.Def("This Append(char[])", vm.F2(func(m machine, b *builder, chars *vm.Array) *builder { return b.add(m, textOfChars(m, chars.Items)) }))
	d.Def("This Append(char, int)", vm.F3(func(m machine, b *builder, c int64, count int) *builder { return b.add(m, repeat(m, c, count)) }))
	d.Def("This Append(string, int, int)", vm.F4(func(m machine, b *builder, s string, from, count int) *builder {
		return b.add(m, substring(m, s, from, count))
	}))
	d.Def("This AppendLine(string? = null)", vm.F2(func(m machine, b *builder, s string) *builder { return b.add(m, vm.OrEmpty(s)).add(m, newLine) }))
	d.Def("This AppendFormat(string, params object[])", vm.F3(func(m machine, b *builder, format string, args *vm.Array) *builder {
		return b.add(m, compose(m, nil, format, args))
	}))
	d.Def("This AppendFormat(IFormatProvider?, string, params object[])", vm.F4(func(m machine, b *builder, c provider, format string, args *vm.Array) *builder {
		return b.add(m, compose(m, c, format, args))
	}))
}

func defineEditing(d *vm.Members) {
	edit := func(m machine, b *builder, from, count int, with string) *builder {
		return b.set(m, splice(m, b.string(m), from, count, with))
	}
	d.Def("int Length", vm.F1(func(_ machine, b *builder) int { return b.length }))
	d.DefSet("int Length", vm.Do2(func(m machine, b *builder, length int) { b.resize(m, length) }))
	d.Def("char this[int]", vm.F2(func(m machine, b *builder, i int) int64 {
		if b.length == len(b.text) && uint(i) < uint(b.length) {
			return int64(b.text[i])
		}
		return m.Index(b.string(m)).At(i)
	}))
	d.DefSet("char this[int]", vm.Do3(func(m machine, b *builder, i int, c int64) { edit(m, b, i, 1, text16.Char(c)) }))
	d.Def("This Clear()", vm.F1(func(m machine, b *builder) *builder { return b.set(m, "") }))
	d.Def("This Insert(int, object)", vm.F3(func(m machine, b *builder, at int, x vm.Box) *builder { return edit(m, b, at, 0, x.Text(m, "", nil)) }))
	d.Def("This Remove(int, int)", vm.F3(func(m machine, b *builder, from, count int) *builder { return edit(m, b, from, count, "") }))
	for _, pair := range []string{"string, string?", "char, char"} {
		d.Def("This Replace("+pair+")", vm.F3(func(m machine, b *builder, old, with vm.Box) *builder {
			return b.set(m, replace(m, b.string(m), old.Text(m, "", nil), with.Text(m, "", nil)))
		}))
	}
	d.Def("string ToString(int, int)", vm.F3(func(m machine, b *builder, from, count int) string { return substring(m, b.string(m), from, count) }))
}

func defineJoining(d *vm.Members) {
	d.Def("static string Join(string?, params object[])", vm.F2(join))
	d.Def("static string Join(string?, string[], int, int)", vm.F4(func(m machine, separator string, items *vm.Array, from, count int) string {
		checkRange(from, count, items.Len())
		return joinAll(m, separator, vm.String, (&vm.Array{Items: items.Items[from : from+count]}).All())
	}))
	d.Def("static string Concat(params object[])", vm.F1(func(m machine, items *vm.Array) string { return join(m, "", items) }))
	d.Def("static string Format(string, params object[])", vm.F2(func(m machine, format string, args *vm.Array) string { return compose(m, nil, format, args) }))
	d.Def("static string Format(IFormatProvider?, string, params object[])", vm.F3(compose))
}

// join also stands for the generic overloads, which take one collection.
func join(m machine, separator string, items *vm.Array) string {
	if items.Len() == 1 {
		if only := vm.As[vm.Box](items.Items[0]); only.Type != nil && only.Type != vm.String && only.Type.Each != nil {
			return joinAll(m, separator, only.Type.Element, only.Type.Each(m, only.Value))
		}
	}
	return joinAll(m, separator, vm.Object, items.All())
}

func joinAll(m machine, separator string, of *vm.Type, items func(func(vm.Value) bool)) string {
	var out growing
	between := ""
	for item := range items {
		m.Step(1)
		out.add(m, between, of.Box(item).Text(m, "", nil))
		between = vm.OrEmpty(separator)
	}
	return string(out)
}

// growing is text that no variable holds yet, so that the machine cannot see it when it measures memory.
type growing []byte

func (g *growing) add(m machine, parts ...string) {
	for _, part := range parts {
		if size := len(*g) + len(part); size > cap(*g) {
			m.Allocate(size)
		}
		*g = text16.Append(*g, part)
	}
}

func badFormat() { vm.Throw(vm.FormatException, "Input string was not in a correct format.") }

// compose is String.Format.
func compose(m machine, c provider, format string, args *vm.Array) string {
	out := make(growing, 0, 64)
	for m.Step(len(format) / 8); ; {
		brace := strings.IndexAny(format, "{}")
		if brace < 0 {
			out.add(m, format)
			return m.Made(string(out))
		}
		out.add(m, format[:brace])
		if format = format[brace:]; len(format) > 1 && format[1] == format[0] {
			out.add(m, format[:1])
			format = format[2:]
			continue
		}
		item, rest, closed := strings.Cut(format[1:], "}")
		if !closed || format[0] == '}' {
			badFormat()
		}
		out.add(m, formatItem(m, c, item, args))
		format = rest
	}
}

// formatItem fills in index,width:format.
func formatItem(m machine, c provider, item string, args *vm.Array) string {
	item, format, _ := strings.Cut(item, ":")
	item, alignment, aligned := strings.Cut(item, ",")
	index, err := strconv.ParseUint(strings.TrimRight(item, " "), 10, 20)
	if err != nil {
		badFormat()
	}
	if int(index) >= args.Len() {
		vm.Throw(vm.FormatException, "Index (zero based) must be greater than or equal to zero and less than the size of the argument list.")
	}
	text := vm.As[vm.Box](args.Items[index]).Text(m, format, c)
	if !aligned {
		return text
	}
	width, err := strconv.ParseInt(strings.Trim(alignment, " "), 10, 21)
	if err != nil {
		badFormat()
	}
	padding := repeat(m, ' ', max(0, int(max(width, -width))-text16.Len(text)))
	if width < 0 {
		return text + padding
	}
	return padding + text
}
