package library

import (
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"

	"trestle/internal/csharp/vm"
)

const (
	ticksPerMillisecond = 10_000
	ticksPerSecond      = 1000 * ticksPerMillisecond
	ticksPerMinute      = 60 * ticksPerSecond
	ticksPerHour        = 60 * ticksPerMinute
	ticksPerDay         = 24 * ticksPerHour
)

var units = map[string]int64{
	"Days": ticksPerDay, "Hours": ticksPerHour, "Minutes": ticksPerMinute, "Seconds": ticksPerSecond, "Milliseconds": ticksPerMillisecond,
}

// TimeSpan is System.TimeSpan. Its values count ticks of 100 ns.
var TimeSpan = &vm.Type{Name: "System.TimeSpan", Kind: vm.StructKind, Form: vm.IntForm, Format: formatSpan, Compare: vm.CompareInts}

// ticksOf rounds to whole milliseconds, as the Framework does.
func ticksOf(count float64, unit int64) int64 {
	milliseconds := math.Round(count * float64(unit/ticksPerMillisecond))
	if !(math.Abs(milliseconds) <= math.MaxInt64/ticksPerMillisecond) {
		outOfRange("Value to add was out of range.")
	}
	return int64(milliseconds) * ticksPerMillisecond
}

func formatSpan(_ machine, v vm.Value, format string, _ provider) string {
	negative, ticks := vm.Int64.Integer.Split(v.N)
	if format != "" && format != "c" {
		return customSpan(ticks, format)
	}
	text := customSpan(ticks, `hh\:mm\:ss`)
	if ticks >= ticksPerDay {
		text = customSpan(ticks, `d\.`) + text
	}
	if ticks%ticksPerSecond != 0 {
		text += customSpan(ticks, `\.fffffff`)
	}
	if negative {
		return "-" + text
	}
	return text
}

var spanToken = regexp.MustCompile(`(?s)d{1,8}|hh?|mm?|ss?|f{1,7}|\\.|'[^']*'|.`)

func customSpan(ticks uint64, format string) string {
	parts := map[byte]uint64{'d': ticks / ticksPerDay, 'h': ticks / ticksPerHour % 24, 'm': ticks / ticksPerMinute % 60, 's': ticks / ticksPerSecond % 60}
	return spanToken.ReplaceAllStringFunc(format, func(token string) string {
		switch part, known := parts[token[0]]; {
		case len(format) == 1:
		case known:
			return fmt.Sprintf("%0*d", len(token), part)
		case token[0] == 'f':
			return fmt.Sprintf("%07d", ticks%ticksPerSecond)[:len(token)]
		case token[0] == '\\', token == "%":
			return token[1:]
		case token[0] == '\'' && len(token) > 1:
			return token[1 : len(token)-1]
		}
		badFormat()
		return ""
	})
}

var spanText = regexp.MustCompile(`^\s*(-?)(?:(\d{1,7})|(?:(\d{1,7})\.)?(\d\d?):(\d\d?)(?::(\d\d?)(?:\.(\d{1,7}))?)?)\s*$`)

func trySpan(_ machine, text string, into *vm.Value) bool {
	*into = vm.Value{}
	parts := spanText.FindStringSubmatch(text)
	if parts == nil {
		return false
	}
	number := func(digits string) int64 { n, _ := strconv.ParseInt(digits, 10, 64); return n }
	hours, minutes, seconds := number(parts[4]), number(parts[5]), number(parts[6])
	if hours > 23 || minutes > 59 || seconds > 59 {
		return false
	}
	into.N = number(parts[2]+parts[3])*ticksPerDay + (hours*3600+minutes*60+seconds)*ticksPerSecond + number((parts[7] + "0000000")[:7])
	if parts[1] != "" {
		into.N = -into.N
	}
	return true
}

func addSpans(u *vm.Universe) { u.Add(TimeSpan, defineSpanParts, defineSpanArithmetic) }

func defineSpanParts(d *vm.Members) {
	d.Const("Zero", TimeSpan, vm.Value{})
	d.Const("MinValue", TimeSpan, vm.Value{N: math.MinInt64})
	d.Const("MaxValue", TimeSpan, vm.Value{N: math.MaxInt64})
	for _, signature := range []string{"new(long)", "static This FromTicks(long)", "long Ticks"} {
		d.Def(signature, same)
	}
	of := func(_ machine, days, hours, minutes, seconds, milliseconds int64) int64 {
		return ticksOf(float64((((days*24+hours)*60+minutes)*60+seconds)*1000+milliseconds), ticksPerMillisecond)
	}
	d.Def("new(int, int, int, int, int = 0)", vm.F5(of))
	d.Def("new(int, int, int)", vm.F3(func(m machine, hours, minutes, seconds int64) int64 { return of(m, 0, hours, minutes, seconds, 0) }))
	for name, unit := range units {
		whole := map[string]int64{"Days": math.MaxInt64, "Hours": 24, "Minutes": 60, "Seconds": 60, "Milliseconds": 1000}[name]
		d.Const("TicksPer"+strings.TrimSuffix(name, "s"), vm.Int64, vm.Value{N: unit})
		d.Def("static This From"+name+"(double)", vm.F1(func(_ machine, count float64) int64 { return ticksOf(count, unit) }))
		d.Def("int "+name, vm.F1(func(_ machine, ticks int64) int64 { return ticks / unit % whole }))
		// The Framework multiplies by the reciprocal, which shows in the last digit.
		d.Def("double Total"+name, vm.F1(func(_ machine, ticks int64) float64 { return float64(ticks) * (1 / float64(unit)) }))
	}
	d.Def("static bool TryParse(string?, out This)", vm.F2(trySpan))
	d.Def("static This Parse(string, IFormatProvider? = null)", vm.F1(func(m machine, text string) (v vm.Value) {
		if !trySpan(m, text, &v) {
			vm.Throw(vm.FormatException, "String was not recognized as a valid TimeSpan.")
		}
		return v
	}))
}

func defineSpanArithmetic(d *vm.Members) {
	add := func(_ machine, a, b int64) int64 {
		if (a+b < a) != (b < 0) {
			vm.Throw(vm.OverflowException, "TimeSpan overflowed because the duration is too long.")
		}
		return a + b
	}
	subtract := vm.F2(func(m machine, a, b int64) int64 { return add(m, a, -b) })
	negate := vm.F1(func(_ machine, a int64) int64 { return -a })
	d.Def("This Add(This)", vm.F2(add))
	d.Def("static This operator +(This, This)", vm.F2(add))
	d.Def("This Subtract(This)", subtract)
	d.Def("static This operator -(This, This)", subtract)
	d.Def("This Negate()", negate)
	d.Def("static This operator -(This)", negate)
	d.Def("This Duration()", vm.F1(func(_ machine, a int64) int64 { return max(a, -a) }))
}
