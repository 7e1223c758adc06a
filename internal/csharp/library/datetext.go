package library

import (
	"strings"
	"time"

	"trestle/internal/csharp/vm"
	"trestle/internal/dotnet/datefmt"
)

type patternKey struct {
	format string
	names  *datefmt.Names
}

var datePatterns cache[patternKey, *datefmt.Pattern]

func datePattern(m machine, format string, c provider) *datefmt.Pattern {
	compile := func() (patternKey, *datefmt.Pattern) {
		m.Allocate(64 * len(format))
		key := patternKey{strings.Clone(format), c.Dates}
		pattern, err := datefmt.CompileFormat(key.format, key.names)
		if err != nil {
			badFormat()
		}
		return key, pattern
	}
	if c.Writable || len(format) > 200 {
		_, pattern := compile()
		return pattern
	}
	return datePatterns.get(patternKey{format, c.Dates}, compile)
}

func formatDate(m machine, v vm.Value, format string, c provider) string {
	t := vm.As[dateTime](v)
	shown := datefmt.Time{Time: t.Time, Zoned: t.kind != unspecified}
	switch {
	case format == "U":
		shown.Time = t.moment(m).UTC()
	case t.kind != universal && strings.ContainsAny(format, "zKoO"):
		_, offset := t.moment(m).Zone()
		shown.Time = t.Add(-time.Duration(offset) * time.Second).In(time.FixedZone("", offset))
	}
	return string(datePattern(m, format, c).Append(make([]byte, 0, 40), shown))
}

// styled makes a DateTime of what was parsed, as DateTimeStyles say.
func styled(m machine, parsed datefmt.Time, styles int) dateTime {
	t := parsed.Time
	switch {
	case parsed.Zoned && styles&roundtripKind != 0 && t.Location() == time.UTC:
		return reading(t, universal)
	case parsed.Zoned, styles&assumeUniversal != 0:
	case styles&assumeLocal != 0:
		t = dateTime{Time: t}.moment(m)
	default:
		return dateTime{Time: t}
	}
	if styles&adjustToUniversal != 0 {
		return reading(t.UTC(), universal)
	}
	return reading(t.In(localZone(m)), local)
}

func today(m machine, styles int) func() time.Time {
	if styles&noCurrentDate != 0 {
		return func() time.Time { return time.Time{} }
	}
	return m.Now
}

// readDate reads text in one of the formats, or in any form if they are nil.
func readDate(m machine, text string, formats []vm.Value, c provider, styles int) (datefmt.Time, bool) {
	if m.Step(len(text)); formats == nil {
		return datefmt.ParseAny(text, m.CultureOr(c).Dates, today(m, styles))
	}
	if styles&allowWhite != 0 {
		text = strings.TrimSpace(text)
	}
	for _, format := range formats {
		if parsed, ok := datePattern(m, format.S, m.CultureOr(c)).ParseOn(text, today(m, styles)); ok && format.S != "" {
			return parsed, true
		}
	}
	return datefmt.Time{}, false
}

func badDate() { vm.Throw(vm.FormatException, "String was not recognized as a valid DateTime.") }

func parseDate(m machine, text string, c provider, styles int) dateTime {
	parsed, ok := readDate(m, text, nil, c, styles)
	if !ok {
		badDate()
	}
	return styled(m, parsed, styles)
}

// defineDateParsing defines the Parse methods of a type whose values finish makes.
func defineDateParsing[T any](d *vm.Members, finish func(machine, datefmt.Time, int) T) {
	try := func(m machine, text string, formats vm.Box, c provider, styles int, into *vm.Value) bool {
		var list []vm.Value
		if formats.Type == vm.String {
			list = []vm.Value{formats.Value}
		} else if formats.Type != nil {
			list = append([]vm.Value{}, vm.As[*vm.Array](formats.Value).Items...)
		}
		parsed, ok := readDate(m, text, list, c, styles)
		if *into = (vm.Value{}); ok {
			into.R = finish(m, parsed, styles)
		}
		return ok
	}
	parse := func(m machine, text string, formats vm.Box, c provider, styles int) (v vm.Value) {
		if !try(m, text, formats, c, styles, &v) {
			badDate()
		}
		return v
	}
	d.Def("static This Parse(string, IFormatProvider? = null, DateTimeStyles = 0)", vm.F3(func(m machine, text string, c provider, styles int) vm.Value {
		return parse(m, text, vm.Box{}, c, styles)
	}))
	d.Def("static bool TryParse(string?, out This)", vm.F2(func(m machine, text string, into *vm.Value) bool { return try(m, text, vm.Box{}, nil, 0, into) }))
	d.Def("static bool TryParse(string?, IFormatProvider?, DateTimeStyles, out This)", vm.F4(func(m machine, text string, c provider, styles int, into *vm.Value) bool {
		return try(m, text, vm.Box{}, c, styles, into)
	}))
	for _, formats := range []string{"string", "string[]"} {
		d.Def("static This ParseExact(string, "+formats+", IFormatProvider?, DateTimeStyles = 0)", vm.F4(parse))
		d.Def("static bool TryParseExact(string?, "+formats+", IFormatProvider?, DateTimeStyles, out This)", vm.F5(try))
	}
}
