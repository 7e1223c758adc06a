package library

import (
	"errors"
	"fmt"
	"iter"
	"strconv"
	"strings"
	"time"

	"github.com/dlclark/regexp2/v2"

	"trestle/internal/csharp/vm"
	"trestle/internal/dotnet/text16"
)

const (
	// matchTimeLimit bounds one search, whose backtracking the machine cannot count.
	matchTimeLimit = 5 * time.Second
	stepsPerSecond = 20_000_000
	maxPattern     = 1 << 16
	// meaningfulOptions leaves out Compiled and CultureInvariant.
	meaningfulOptions = 0x177
)

type regex = *regexp2.Regexp

type regexKey struct {
	pattern string
	options int
}

var regexes cache[regexKey, regex]

func newRegex(m machine, pattern string, options int) regex {
	return regexes.get(regexKey{pattern, options}, func() (regexKey, regex) {
		if m.Step(100 * len(pattern)); len(pattern) > maxPattern {
			vm.Halt(fmt.Errorf("a regular expression is longer than the limit of %d characters", maxPattern))
		}
		pattern = strings.Clone(pattern)
		re, err := regexp2.Compile(pattern, regexp2.RegexOptions(options&meaningfulOptions))
		if err != nil {
			vm.Throw(vm.ArgumentException, err.Error())
		}
		re.MatchTimeout = matchTimeLimit
		return regexKey{pattern, options}, re
	})
}

// timed runs a search, and counts the time that it takes as steps.
func timed[T any](m machine, search func() (T, error)) T {
	start := time.Now()
	result, err := search()
	if err != nil {
		vm.Halt(fmt.Errorf("a regular expression backtracked past its limits of %v or of memory", matchTimeLimit))
	}
	m.Step(int(time.Since(start).Seconds() * stepsPerSecond))
	return result
}

// group is a Group or, if it has found, a Match. One that did not match has no captures.
type group struct {
	*regexp2.Group
	re    regex
	input string
	found *regexp2.Match
}

func newMatch(re regex, input string, found *regexp2.Match) *group {
	if found == nil {
		return &group{re: re}
	}
	return &group{&found.Group, re, input, found}
}

func (g *group) Holds() (int, []vm.Value) { return 256, []vm.Value{{S: g.input}} }

func (g *group) success() bool { return g.Group != nil && len(g.Captures) > 0 }

func (g *group) value() string {
	if !g.success() {
		return ""
	}
	return g.String()
}

func (g *group) span() (start, end int) {
	start, length := g.ByteRange()
	return start, start + length
}

func (g *group) named(name string) *group {
	if g.found == nil {
		return g
	}
	inner := g.found.GroupByName(name)
	if number, err := strconv.Atoi(name); err == nil {
		inner = g.found.GroupByNumber(number)
	}
	return &group{Group: inner, input: g.input}
}

// Len and All make a match a GroupCollection.
func (g *group) Len() int {
	if g.found == nil {
		return 1
	}
	return g.found.GroupCount()
}

func (g *group) All() iter.Seq[vm.Value] {
	return func(yield func(vm.Value) bool) {
		for _, name := range g.re.GetGroupNames()[:g.Len()] {
			if !yield(vm.Value{R: g.named(name)}) {
				return
			}
		}
	}
}

func firstMatch(m machine, re regex, input string) *group {
	return newMatch(re, input, timed(m, func() (*regexp2.Match, error) { return re.FindStringMatch(input) }))
}

func nextMatch(m machine, g *group) *group {
	if g.found == nil {
		return g
	}
	return newMatch(g.re, g.input, timed(m, func() (*regexp2.Match, error) { return g.re.FindNextMatch(g.found) }))
}

func allMatches(m machine, re regex, input string) *list {
	all := new(list)
	for g := firstMatch(m, re, input); g.success(); g = nextMatch(m, g) {
		if all.items = append(all.items, vm.Value{R: g}); all.Len()%1024 == 0 {
			m.Allocate(all.Len() * 256)
		}
	}
	return all
}

// expand appends a replacement, with its $ references filled in.
func (g *group) expand(m machine, out *growing, replacement string) {
	start, end := g.span()
	for {
		text, rest, found := strings.Cut(replacement, "$")
		if out.add(m, text); !found {
			return
		}
		name, size := rest[:len(rest)-len(strings.TrimLeft(rest, "0123456789"))], 0
		if braced, _, closed := strings.Cut(rest, "}"); closed && strings.HasPrefix(rest, "{") {
			name, size = braced[1:], 2
		}
		switch special := strings.IndexAny("$&`'_", rest[:min(1, len(rest))]); {
		case special >= 0:
			out.add(m, [...]string{"$", g.input[start:end], g.input[:start], g.input[end:], g.input}[special])
			replacement = rest[1:]
		case name != "" && g.named(name).Group != nil:
			out.add(m, g.named(name).value())
			replacement = rest[len(name)+size:]
		default:
			out.add(m, "$")
			replacement = rest
		}
	}
}

// pieces calls each, from left to right, with up to most matches and the text before them. It returns the rest.
func pieces(m machine, re regex, input string, most int, each func(before string, g *group)) string {
	if re.RightToLeft() {
		vm.Halt(errors.New("RegexOptions.RightToLeft is not supported when replacing or splitting"))
	}
	done := 0
	for g := firstMatch(m, re, input); g.success() && most != 0; g, most = nextMatch(m, g), most-1 {
		start, end := g.span()
		each(input[done:start], g)
		done = end
	}
	return input[done:]
}

func replaceMatches(m machine, re regex, input, replacement string, most int) string {
	var out growing
	rest := pieces(m, re, input, most, func(before string, g *group) {
		out.add(m, before)
		g.expand(m, &out, replacement)
	})
	out.add(m, rest)
	return string(out)
}

func splitAtMatches(m machine, re regex, input string) *vm.Array {
	var parts []string
	rest := pieces(m, re, input, -1, func(before string, g *group) {
		parts = append(parts, before)
		for _, inner := range g.found.Groups()[1:] {
			if len(inner.Captures) > 0 {
				parts = append(parts, inner.String())
			}
		}
	})
	return stringArray(m, append(parts, rest))
}

func addRegex(u *vm.Universe) {
	const space = "Text.RegularExpressions."
	flags(u, space+"RegexOptions", `None IgnoreCase Multiline ExplicitCapture Compiled Singleline IgnorePatternWhitespace
		RightToLeft ECMAScript CultureInvariant`, 0, 1, 2, 4, 8, 16, 32, 64, 256, 512)
	u.Add(class(space+"Regex"), defineRegex).Format = func(_ machine, v vm.Value, _ string, _ provider) string { return vm.As[regex](v).String() }
	groupType := u.Add(class(space+"Group"), defineGroup)
	groupType.Format = func(_ machine, v vm.Value, _ string, _ provider) string { return vm.As[*group](v).value() }
	match := u.Add(&vm.Type{Name: "System." + space + "Match", Base: groupType}, func(d *vm.Members) {
		d.Def("GroupCollection Groups", same)
		d.Def("Match NextMatch()", vm.F1(nextMatch))
	})
	u.Alias("System."+space+"MatchCollection", u.Find(generic+"List", match))
	u.Add(sequence(&vm.Type{Name: "System." + space + "GroupCollection", Base: u.Find(enumerable, groupType)}, groupType), func(d *vm.Members) {
		d.Def("Group this[string]", vm.F2(func(_ machine, g *group, name string) *group { return g.named(name) }))
		d.Def("Group this[int]", vm.F2(func(_ machine, g *group, number int) *group { return g.named(strconv.Itoa(number)) }))
	})
}

func defineGroup(d *vm.Members) {
	d.Def("bool Success", vm.F1(func(_ machine, g *group) bool { return g.success() }))
	d.Def("string Value", vm.F1(func(_ machine, g *group) string { return g.value() }))
	d.Def("int Length", vm.F1(func(m machine, g *group) int { return m.Index(g.value()).Len() }))
	d.Def("int Index", vm.F1(func(m machine, g *group) int {
		if !g.success() {
			return 0
		}
		start, _ := g.span()
		m.Scan(g.input[:start])
		return text16.Len(g.input[:start])
	}))
}

func defineRegex(d *vm.Members) {
	d.Def("new(string, RegexOptions = 0)", vm.F2(newRegex))
	// Each method has a static twin, which takes the pattern after the input and the options last.
	both := func(head, more string, body vm.Body) {
		d.Def(head+"(string"+more+")", body)
		d.Def("static "+head+"(string, string"+more+", RegexOptions = 0)", func(result *vm.Type, args []vm.Code) vm.Code {
			last := len(args) - 1
			re := vm.F2(newRegex)(d.Type, []vm.Code{args[1], args[last]})
			return body(result, append([]vm.Code{re, args[0]}, args[2:last]...))
		})
	}
	both("bool IsMatch", "", vm.F2(func(m machine, re regex, input string) bool {
		return timed(m, func() (bool, error) { return re.MatchString(input) })
	}))
	both("Match Match", "", vm.F2(firstMatch))
	both("MatchCollection Matches", "", vm.F2(allMatches))
	both("string[] Split", "", vm.F2(splitAtMatches))
	both("string Replace", ", string", vm.F3(func(m machine, re regex, input, with string) string { return replaceMatches(m, re, input, with, -1) }))
	d.Def("string Replace(string, string, int)", vm.F4(replaceMatches))
	d.Def("static string Escape(string)", vm.F1(func(m machine, s string) string { return m.Made(regexp2.Escape(s)) }))
}
