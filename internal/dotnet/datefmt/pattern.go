// Package datefmt parses and formats times with .NET's custom date patterns, such as dd/MM/yyyy HH:mm.
package datefmt

import (
	"cmp"
	"fmt"
	"strings"
	"time"
	"unicode/utf8"
)

// Time is a time that may lack a zone, in which case it is held as UTC.
type Time struct {
	time.Time
	Zoned bool
}

// Names are the words and separators of a culture.
type Names struct {
	Months, ShortMonths          [12]string
	Days, ShortDays              [7]string // from Sunday
	AM, PM                       string
	DateSeparator, TimeSeparator string
	// The patterns behind the standard formats.
	ShortDate, LongDate, ShortTime, LongTime, MonthDay, YearMonth string
}

var invariant = Invariant()

// Invariant returns the names of the invariant culture.
func Invariant() *Names {
	names := &Names{
		AM: "AM", PM: "PM", DateSeparator: "/", TimeSeparator: ":",
		ShortDate: "MM/dd/yyyy", LongDate: "dddd, dd MMMM yyyy", ShortTime: "HH:mm", LongTime: "HH:mm:ss",
		MonthDay: "MMMM dd", YearMonth: "yyyy MMMM",
	}
	for i := range names.Months {
		names.Months[i] = time.Month(i + 1).String()
		names.ShortMonths[i] = names.Months[i][:3]
	}
	for i := range names.Days {
		names.Days[i] = time.Weekday(i).String()
		names.ShortDays[i] = names.Days[i][:3]
	}
	return names
}

const (
	maxFraction = 7
	era         = "A.D."
)

// part is a run of one pattern letter, or literal text.
type part struct {
	letter byte // 0 for text
	count  int
	text   string   // of an F run, the point that vanishes with it
	words  []string // if the value is written as a word
}

// Pattern is a compiled pattern, safe to share between goroutines.
type Pattern struct {
	source string
	parts  []part
	hasZ   bool // an unquoted Z, which ParseExact takes to mean UTC
}

// Compile reads a custom pattern. A lone letter is that one component, not a standard format.
// Nil names are the invariant culture's.
func Compile(pattern string, names *Names) (*Pattern, error) {
	if names == nil {
		names = invariant
	}
	p := &Pattern{source: pattern}
	for rest := pattern; rest != ""; {
		used, err := p.add(rest, names)
		if err != nil {
			return nil, fmt.Errorf("the date pattern %q %w", pattern, err)
		}
		rest = rest[used:]
	}
	return p, nil
}

// CompileFormat reads what ToString and ParseExact take: a custom pattern, or the letter of a standard format.
func CompileFormat(format string, names *Names) (*Pattern, error) {
	switch format {
	case "o", "O":
		return Compile("yyyy-MM-ddTHH:mm:ss.fffffffK", nil)
	case "r", "R":
		return Compile("ddd, dd MMM yyyy HH:mm:ss 'GMT'", nil)
	case "s":
		return Compile("yyyy-MM-ddTHH:mm:ss", nil)
	case "u":
		return Compile("yyyy-MM-dd HH:mm:ss'Z'", nil)
	}
	if len(format) > 1 {
		return Compile(format, names)
	}
	n := cmp.Or(names, invariant)
	pattern, ok := map[string]string{
		"d": n.ShortDate, "D": n.LongDate, "t": n.ShortTime, "T": n.LongTime,
		"f": n.LongDate + " " + n.ShortTime, "F": n.LongDate + " " + n.LongTime, "U": n.LongDate + " " + n.LongTime,
		"g": n.ShortDate + " " + n.ShortTime, "G": n.ShortDate + " " + n.LongTime,
		"m": n.MonthDay, "M": n.MonthDay, "y": n.YearMonth, "Y": n.YearMonth,
	}[cmp.Or(format, "G")]
	if !ok {
		return nil, fmt.Errorf("%q is not a standard date format", format)
	}
	return Compile(pattern, names)
}

// String returns the pattern as it was written.
func (p *Pattern) String() string { return p.source }

// add compiles the part that rest begins with, and returns its length.
func (p *Pattern) add(rest string, names *Names) (int, error) {
	switch c := rest[0]; c {
	case 'y', 'M', 'd', 'h', 'H', 'm', 's', 'f', 'F', 't', 'z', 'K', 'g':
		count := len(rest) - len(strings.TrimLeft(rest, rest[:1]))
		if (c == 'f' || c == 'F') && count > maxFraction {
			return 0, fmt.Errorf("has more than %d fraction digits", maxFraction)
		}
		p.addRun(c, count, names)
		return count, nil
	case '\'', '"':
		return p.addQuoted(rest)
	case '\\':
		if len(rest) == 1 {
			return 0, fmt.Errorf("ends with %q", c)
		}
		p.addText(rest[1:2])
		return 2, nil
	case '/':
		p.addText(names.DateSeparator)
	case ':':
		p.addText(names.TimeSeparator)
	case '%':
	default:
		p.hasZ = p.hasZ || c == 'Z'
		p.addText(rest[:1])
	}
	return 1, nil
}

func (p *Pattern) addQuoted(rest string) (int, error) {
	for i := 1; i < len(rest); i++ {
		if rest[i] == rest[0] {
			return i + 1, nil
		}
		if rest[i] == '\\' && i+1 < len(rest) {
			i++
		}
		p.addText(rest[i : i+1])
	}
	return 0, fmt.Errorf("does not close its %c", rest[0])
}

func (p *Pattern) addText(text string) {
	if n := len(p.parts); n > 0 && p.parts[n-1].letter == 0 {
		p.parts[n-1].text += text
	} else {
		p.parts = append(p.parts, part{text: text})
	}
}

func (p *Pattern) addRun(letter byte, count int, names *Names) {
	run := part{letter: letter, count: count}
	switch {
	case letter == 'g':
		p.addText(era)
		return
	case letter == 'M' && count == 3:
		run.words = names.ShortMonths[:]
	case letter == 'M' && count > 3:
		run.words = names.Months[:]
	case letter == 'd' && count == 3:
		run.words = names.ShortDays[:]
	case letter == 'd' && count > 3:
		run.words = names.Days[:]
	case letter == 't' && count == 1:
		run.words = []string{initial(names.AM), initial(names.PM)}
	case letter == 't':
		run.words = []string{names.AM, names.PM}
	case letter == 'F':
		if n := len(p.parts); n > 0 && p.parts[n-1].letter == 0 && strings.HasSuffix(p.parts[n-1].text, ".") {
			p.parts[n-1].text = strings.TrimSuffix(p.parts[n-1].text, ".")
			run.text = "."
		}
	case strings.IndexByte("hHms", letter) >= 0:
		run.count = min(count, 2)
	}
	p.parts = append(p.parts, run)
}

func initial(word string) string {
	_, size := utf8.DecodeRuneInString(word)
	return word[:size]
}
