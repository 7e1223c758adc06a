package library

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"trestle/internal/csharp/vm"
	"trestle/internal/dotnet/text16"
)

func addStrings(u *vm.Universe) {
	enum(u, "StringSplitOptions", "None RemoveEmptyEntries")
	enum(u, "StringComparison", "CurrentCulture CurrentCultureIgnoreCase InvariantCulture InvariantCultureIgnoreCase Ordinal OrdinalIgnoreCase")
	u.Add(vm.String, defineString, defineSlicing, defineSearching, defineComparing, defineSplitting, defineJoining)
	u.Add(vm.Char, defineChar)
	u.Add(class("Environment"), func(d *vm.Members) { d.Const("NewLine", vm.String, vm.Value{S: newLine}) })
}

const newLine = "\r\n"

func stringArray(m machine, items []string) *vm.Array {
	array := m.NewArray(vm.String, len(items))
	for i, item := range items {
		array.Items[i].S = item
	}
	return array
}

func textOfChars(m machine, chars []vm.Value) string {
	text := make([]byte, 0, len(chars))
	for _, c := range chars {
		text = text16.AppendRune(text, rune(c.N))
	}
	return m.Made(string(text))
}

func repeat(m machine, c int64, count int) string {
	if count < 0 {
		outOfRange("Count cannot be less than zero.")
	}
	unit := text16.Char(c)
	m.Allocate(len(unit) * count)
	return strings.Repeat(unit, count)
}

// upper and lower leave the letters whose case .NET's invariant culture does not change.
func upper(r rune) rune {
	if r == 'ı' || r == 'ſ' || r == 'µ' {
		return r
	}
	return unicode.ToUpper(r)
}

func lower(r rune) rune {
	if r == 'İ' {
		return r
	}
	return unicode.ToLower(r)
}

func defineString(d *vm.Members) {
	d.Const("Empty", vm.String, vm.Value{})
	d.Def("new(char, int)", vm.F2(repeat))
	d.Def("new(char[])", vm.F1(func(m machine, chars *vm.Array) string { return textOfChars(m, chars.Items) }))
	d.Def("new(char[], int, int)", vm.F3(func(m machine, chars *vm.Array, from, count int) string {
		checkRange(from, count, chars.Len())
		return textOfChars(m, chars.Items[from:from+count])
	}))
	d.Def("static string Copy(string)", same)
	d.Def("int Length", vm.F1(func(m machine, s string) int { return m.Index(s).Len() }))
	d.Def("char this[int]", vm.F2(func(m machine, s string, i int) int64 { return m.Index(s).At(i) }))
	d.Def("static bool IsNullOrEmpty(string?)", vm.F1(func(_ machine, s string) bool { return s == "" || s == vm.Null }))
	d.Def("static bool IsNullOrWhiteSpace(string?)", vm.F1(func(m machine, s string) bool { return trim(m, vm.OrEmpty(s), nil, strings.TrimFunc) == "" }))
	for name, change := range map[string]func(rune) rune{"ToUpper": upper, "ToLower": lower} {
		body := vm.F1(func(m machine, s string) string { return m.Made(strings.Map(change, s)) })
		d.Def("string "+name+"(CultureInfo? = null)", body)
		d.Def("string "+name+"Invariant()", body)
	}
	for name, cut := range map[string]func(string, func(rune) bool) string{
		"Trim": strings.TrimFunc, "TrimStart": strings.TrimLeftFunc, "TrimEnd": strings.TrimRightFunc,
	} {
		d.Def("string "+name+"()", vm.F1(func(m machine, s string) string { return trim(m, s, nil, cut) }))
		d.Def("string "+name+"(params char[]?)", vm.F2(func(m machine, s string, set *vm.Array) string { return trim(m, s, set, cut) }))
	}
	padding := func(m machine, s string, width int, c int64) string {
		if width < 0 {
			outOfRange("Non-negative number required.")
		}
		return repeat(m, c, max(0, width-m.Index(s).Len()))
	}
	d.Def("string PadLeft(int, char = 32)", vm.F3(func(m machine, s string, width int, c int64) string { return m.Concat(padding(m, s, width, c), s) }))
	d.Def("string PadRight(int, char = 32)", vm.F3(func(m machine, s string, width int, c int64) string { return m.Concat(s, padding(m, s, width, c)) }))
	d.Def("string Replace(string, string?)", vm.F3(replace))
	d.Def("string Replace(char, char)", vm.F3(func(m machine, s string, old, with int64) string {
		return replace(m, s, text16.Char(old), text16.Char(with))
	}))
}

// oneOf tests for the characters of a set, or for white space if it is empty.
func oneOf(m machine, set *vm.Array) func(rune) bool {
	if set == nil || set.Len() == 0 {
		return unicode.IsSpace
	}
	return func(r rune) bool {
		m.Step(set.Len() / 8)
		return slices.Contains(set.Items, vm.Value{N: int64(r)})
	}
}

func trim(m machine, s string, set *vm.Array, cut func(string, func(rune) bool) string) string {
	trimmed := cut(s, oneOf(m, set))
	m.Step((len(s) - len(trimmed)) / 8)
	return trimmed
}

func replace(m machine, s, old, with string) string {
	if old == "" {
		vm.Throw(vm.ArgumentException, "String cannot be of zero length.")
	}
	with = vm.OrEmpty(with)
	m.Allocate(len(s) + strings.Count(s, old)*len(with))
	return strings.ReplaceAll(s, old, with)
}

func checkRange(from, count, length int) {
	switch {
	case from < 0:
		outOfRange("StartIndex cannot be less than zero.\r\nParameter name: startIndex")
	case from > length:
		outOfRange("startIndex cannot be larger than length of string.\r\nParameter name: startIndex")
	case count < 0:
		outOfRange("Length cannot be less than zero.\r\nParameter name: length")
	case from+count > length:
		outOfRange("Index and length must refer to a location within the string.\r\nParameter name: length")
	}
}

func substring(m machine, s string, from, count int) string {
	x := m.Index(s)
	checkRange(from, count, x.Len())
	return x.Slice(m, from, from+count)
}

// splice replaces count code units.
func splice(m machine, s string, from, count int, with string) string {
	x := m.Index(s)
	checkRange(from, count, x.Len())
	return m.Concat(m.Concat(x.Slice(m, 0, from), with), x.Slice(m, from+count, x.Len()))
}

func chars(m machine, s string) *vm.Array {
	x := m.Index(s)
	array := m.NewArray(vm.Char, x.Len())
	for i := range array.Items {
		array.Items[i].N = x.At(i)
	}
	return array
}

func defineSlicing(d *vm.Members) {
	d.Def("string Substring(int, int)", vm.F3(substring))
	d.Def("string Substring(int)", vm.F2(func(m machine, s string, from int) string { return substring(m, s, from, m.Index(s).Len()-from) }))
	d.Def("string Insert(int, string)", vm.F3(func(m machine, s string, at int, with string) string { return splice(m, s, at, 0, with) }))
	d.Def("string Remove(int, int)", vm.F3(func(m machine, s string, from, count int) string { return splice(m, s, from, count, "") }))
	d.Def("string Remove(int)", vm.F2(func(m machine, s string, from int) string {
		checkRange(from, 1, m.Index(s).Len())
		return substring(m, s, 0, from)
	}))
	d.Def("char[] ToCharArray()", vm.F1(chars))
	d.Def("char[] ToCharArray(int, int)", vm.F3(func(m machine, s string, from, count int) *vm.Array { return chars(m, substring(m, s, from, count)) }))
}

// split cuts s into at most so many parts. separator gives the length of any that its text begins with.
func split(m machine, s string, most int, dropEmpty bool, separator func(string) int) *vm.Array {
	if most < 0 {
		outOfRange("Count cannot be less than zero.")
	}
	m.Step(len(s) / 4)
	parts, start := new(vm.Array), 0
	add := func(part string) {
		if most > 0 && (part != "" || !dropEmpty) {
			m.Allocate(vm.ValueSize)
			parts.Items = append(parts.Items, vm.Value{S: part})
		}
	}
	for i := 0; i < len(s) && most > 1; {
		size := separator(s[i:])
		if parts.Len() == most-1 && (size == 0 || !dropEmpty) {
			break
		}
		if size > 0 {
			add(s[start:i])
			start = i + size
		}
		i += max(size, 1)
	}
	add(s[start:])
	return parts
}

func splitBy(m machine, s string, separators *vm.Array, of *vm.Type, most int, options int) *vm.Array {
	var texts []string
	for i := 0; separators != nil && i < separators.Len(); i++ {
		texts = append(texts, of.Box(separators.Items[i]).Text(m, "", nil))
	}
	m.Step(len(s) * (len(texts) / 8))
	return split(m, s, most, options != 0, func(rest string) int {
		for _, text := range texts {
			if text != "" && strings.HasPrefix(rest, text) {
				return len(text)
			}
		}
		if r, size := utf8.DecodeRuneInString(rest); texts == nil && unicode.IsSpace(r) {
			return size
		}
		return 0
	})
}

func defineSplitting(d *vm.Members) {
	const all = 1 << 30
	d.Def("string[] Split(params char[]?)", vm.F2(func(m machine, s string, set *vm.Array) *vm.Array { return splitBy(m, s, set, vm.Char, all, 0) }))
	for _, of := range []*vm.Type{vm.Char, vm.String} {
		d.Def("string[] Split("+of.Keyword+"[]?, StringSplitOptions)", vm.F3(func(m machine, s string, set *vm.Array, options int) *vm.Array {
			return splitBy(m, s, set, of, all, options)
		}))
		d.Def("string[] Split("+of.Keyword+"[]?, int, StringSplitOptions = 0)", vm.F4(func(m machine, s string, set *vm.Array, most, options int) *vm.Array {
			return splitBy(m, s, set, of, most, options)
		}))
	}
}

func defineChar(d *vm.Members) {
	d.Const("MinValue", vm.Char, vm.Value{})
	d.Const("MaxValue", vm.Char, vm.Value{N: 0xFFFF})
	for name, test := range map[string]func(rune) bool{
		"IsDigit": unicode.IsDigit, "IsLetter": unicode.IsLetter, "IsNumber": unicode.IsNumber, "IsWhiteSpace": unicode.IsSpace,
		"IsUpper": unicode.IsUpper, "IsLower": unicode.IsLower, "IsPunctuation": unicode.IsPunct, "IsSymbol": unicode.IsSymbol,
		"IsControl":       unicode.IsControl,
		"IsLetterOrDigit": func(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) },
		"IsSeparator":     func(r rune) bool { return unicode.Is(unicode.Z, r) },
		"IsSurrogate":     func(r rune) bool { return unicode.Is(unicode.Cs, r) },
	} {
		d.Def("static bool "+name+"(char)", vm.F1(func(_ machine, c int64) bool { return test(rune(c)) }))
		d.Def("static bool "+name+"(string, int)", vm.F2(func(m machine, s string, i int) bool {
			checkRange(i, 1, m.Index(s).Len())
			return test(rune(m.Index(s).At(i)))
		}))
	}
	for name, change := range map[string]func(rune) rune{"ToUpper": upper, "ToLower": lower} {
		body := vm.F1(func(_ machine, c int64) int64 { return int64(change(rune(c))) })
		d.Def("static char "+name+"(char, CultureInfo? = null)", body)
		d.Def("static char "+name+"Invariant(char)", body)
	}
	d.Def("static char Parse(string)", vm.F1(parseChar))
	d.Def("static string ToString(char)", vm.F1(func(_ machine, c int64) string { return text16.Char(c) }))
	d.Def("static string ConvertFromUtf32(int)", vm.F1(func(_ machine, code int64) string {
		if code < 0 || code > unicode.MaxRune || unicode.Is(unicode.Cs, rune(code)) {
			outOfRange("A valid UTF32 value is between 0x000000 and 0x10ffff, and is not a surrogate.")
		}
		return text16.Char(code)
	}))
	d.Def("static double GetNumericValue(char)", vm.F1(func(_ machine, c int64) float64 {
		if c < '0' || c > '9' {
			return -1
		}
		return float64(c - '0')
	}))
}

func parseChar(m machine, s string) int64 {
	if m.Index(s).Len() != 1 {
		vm.Throw(vm.FormatException, "String must be exactly one character long.")
	}
	return m.Index(s).At(0)
}
