package library

import (
	"cmp"
	"strings"
	"sync"

	"golang.org/x/text/collate"
	"golang.org/x/text/language"

	"trestle/internal/csharp/vm"
	"trestle/internal/dotnet/text16"
)

// Parts of a StringComparison.
const (
	ignoreCase = 1
	ordinal    = 4
)

func folded(m machine, s string, comparison int) string {
	if m.Scan(s); comparison&ignoreCase == 0 || s == vm.Null {
		return s
	}
	m.Step(len(s) / 8)
	return strings.Map(upper, s)
}

// search returns the position of part within count code units of s, found by find, or -1.
func search(m machine, s, part string, from, count, comparison int, find func(s, part string) int) int {
	s = substring(m, s, from, count)
	if comparison&ignoreCase != 0 {
		s, part = folded(m, s, comparison), folded(m, part, comparison)
	}
	at := find(s, part)
	if at < 0 {
		m.Scan(s)
		return -1
	}
	m.Scan(s[:at])
	return from + text16.Len(s[:at])
}

func defineSearching(d *vm.Members) {
	defineIndexOf(d, "", "string", func(part vm.Value) string { return part.S }, strings.Index, lastIndex)
	defineIndexOf(d, "", "char", func(part vm.Value) string { return text16.Char(part.N) }, strings.Index, lastIndex)
	defineIndexOf(d, "Any", "char[]", func(set vm.Value) (text string) {
		var all strings.Builder
		for c := range vm.As[*vm.Array](set).All() {
			all.WriteRune(rune(c.N))
		}
		return all.String()
	}, strings.IndexAny, strings.LastIndexAny)
	d.Def("bool Contains(string)", vm.F2(func(m machine, s, part string) bool { m.Scan(s); return strings.Contains(s, part) }))
	d.Def("bool Contains(char)", vm.F2(func(m machine, s string, c int64) bool { m.Scan(s); return strings.Contains(s, text16.Char(c)) }))
	for name, has := range map[string]func(s, part string) bool{"StartsWith": strings.HasPrefix, "EndsWith": strings.HasSuffix} {
		d.Def("bool "+name+"(string, StringComparison = 0)", vm.F3(func(m machine, s, part string, comparison int) bool {
			return has(folded(m, s, comparison), folded(m, part, comparison))
		}))
		d.Def("bool "+name+"(string, bool, CultureInfo?)", vm.F3(func(m machine, s, part string, anyCase vm.Value) bool {
			return has(folded(m, s, int(anyCase.N)), folded(m, part, int(anyCase.N)))
		}))
	}
}

// lastIndex finds empty text at the last character, as the Framework does.
func lastIndex(s, part string) int {
	if part == "" {
		return max(len(s)-1, 0)
	}
	return strings.LastIndex(s, part)
}

func defineIndexOf(d *vm.Members, suffix, of string, text func(vm.Value) string, first, last func(s, part string) int) {
	forward := func(m machine, s string, part vm.Value, from, count, comparison int) int {
		return search(m, s, text(part), from, count, comparison, first)
	}
	onward := func(m machine, s string, part vm.Value, from, comparison int) int {
		return forward(m, s, part, from, m.Index(s).Len()-from, comparison)
	}
	backward := func(m machine, s string, part vm.Value, from, count, comparison int) int {
		if s == "" {
			return last(s, text(part))
		}
		if checkRange(from, 0, m.Index(s).Len()); from == m.Index(s).Len() && of == "string" {
			from, count = from-1, max(count-1, 0)
		}
		return search(m, s, text(part), from+1-count, count, comparison, last)
	}
	head := "IndexOf" + suffix + "(" + of
	d.Def("int "+head+", int = 0, StringComparison = 0)", vm.F4(onward))
	d.Def("int "+head+", StringComparison)", vm.F3(func(m machine, s string, part vm.Value, comparison int) int { return onward(m, s, part, 0, comparison) }))
	d.Def("int "+head+", int, int, StringComparison = 0)", vm.F5(forward))
	d.Def("int Last"+head+", int, StringComparison = 0)", vm.F4(func(m machine, s string, part vm.Value, from, comparison int) int {
		return backward(m, s, part, from, from+1, comparison)
	}))
	d.Def("int Last"+head+", StringComparison = 0)", vm.F3(func(m machine, s string, part vm.Value, comparison int) int {
		return search(m, s, text(part), 0, m.Index(s).Len(), comparison, last)
	}))
	d.Def("int Last"+head+", int, int, StringComparison = 0)", vm.F5(backward))
}

var collators = sync.Pool{New: func() any { return collate.New(language.Und) }}

// Windows sorts words as if they had no hyphens or apostrophes, and only then looks at those.
var wordMarks = strings.NewReplacer("-", "", "'", "")

func compareStrings(m machine, a, b string, comparison int) int {
	a, b = folded(m, a, comparison), folded(m, b, comparison)
	switch {
	case a == b:
		return 0
	case a == vm.Null:
		return -1
	case b == vm.Null:
		return 1
	}
	if m.Step(len(a) + len(b)); comparison&ordinal != 0 {
		x, y := text16.Units(a), text16.Units(b)
		for i := range min(len(x), len(y)) {
			if x[i] != y[i] {
				return int(x[i]) - int(y[i])
			}
		}
		return len(x) - len(y)
	}
	collator := collators.Get().(*collate.Collator)
	defer collators.Put(collator)
	if order := collator.CompareString(wordMarks.Replace(a), wordMarks.Replace(b)); order != 0 {
		return order
	}
	return cmp.Or(cmp.Compare(len(a), len(b)), strings.Compare(b, a))
}

func defineComparing(d *vm.Members) {
	byCulture := vm.F2(func(m machine, a, b string) int { return compareStrings(m, a, b, 0) })
	d.Def("int CompareTo(string?)", byCulture)
	d.Def("static int Compare(string?, string?, StringComparison = 0)", vm.F3(compareStrings))
	d.Def("static int Compare(string?, string?, bool, CultureInfo? = null)", vm.F3(func(m machine, a, b string, anyCase vm.Value) int {
		return compareStrings(m, a, b, int(anyCase.N))
	}))
	d.Def("static int CompareOrdinal(string?, string?)", vm.F2(func(m machine, a, b string) int { return compareStrings(m, a, b, ordinal) }))
	equal := vm.F3(func(m machine, a, b string, comparison int) bool {
		return folded(m, a, comparison) == folded(m, b, comparison)
	})
	d.Def("bool Equals(string?, StringComparison)", equal)
	d.Def("static bool Equals(string?, string?, StringComparison = 4)", equal)
}

// compareBoxes is the order in which lists and arrays sort.
func compareBoxes(m machine, a, b vm.Box) int {
	switch m.Step(1); {
	case a.Type == nil && b.Type == nil:
		return 0
	case a.Type == nil:
		return -1
	case b.Type == nil:
		return 1
	case a.Type == vm.String && b.Type == vm.String:
		return compareStrings(m, a.S, b.S, 0)
	case a.Type != b.Type || a.Type.Compare == nil:
		vm.Throw(vm.InvalidOperationException, "Failed to compare two elements in the array.")
	}
	return a.Type.Compare(m, a.Value, b.Value)
}
