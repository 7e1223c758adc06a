package datefmt

import (
	"cmp"
	"math"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"
)

// loose is the state of a parse without a pattern.
type loose struct {
	scan
	names      *Names
	numbers    [3]int // of the date, in the order met, without a year of three or more digits
	count      int
	yearAt     int // how many numbers came before such a year
	monthFirst bool
	hasTime    bool
}

// ParseAny reads a date, a time or both as DateTime.Parse does. Nil names are the invariant culture's.
// A missing year is that of today, and a missing date is today.
func ParseAny(text string, names *Names, today func() time.Time) (Time, bool) {
	l := loose{scan: scan{rest: text, weekday: -1, half: -1}, names: cmp.Or(names, invariant)}
	for l.skipSpace(); l.rest != ""; l.skipSpace() {
		if !l.next() {
			return Time{}, false
		}
	}
	if !l.placeNumbers() || l.month > 12 || l.day > 31 {
		return Time{}, false
	}
	if l.half == 0 && l.hour == 12 {
		l.hour = 0
	}
	l.fillDate(today)
	return l.result()
}

func (l *loose) skipSpace() { l.rest = strings.TrimLeftFunc(l.rest, unicode.IsSpace) }

func (l *loose) take(prefix string) (ok bool) {
	l.rest, ok = strings.CutPrefix(l.rest, prefix)
	return ok
}

func (l *loose) atDigit() bool { return l.rest != "" && l.rest[0]-'0' <= 9 }

func (l *loose) dateParts() int { return l.count + min(l.year, 1) + min(l.month, 1) }

func (l *loose) next() bool {
	switch c := l.rest[0]; {
	case l.atDigit():
		return l.readNumber()
	case c == '+', c == '-' && (l.dateParts() == 3 || l.hasTime && l.dateParts() == 0):
		return l.readOffset()
	case c == ',', c == '.':
		l.rest = l.rest[1:]
		return true
	case c == '/', c == '-':
		l.rest = strings.TrimLeft(l.rest[1:], " ")
		return l.dateParts() > 0 && l.dateParts() < 3 && !strings.HasPrefix(l.rest, "/") && !strings.HasPrefix(l.rest, "-")
	}
	return l.readWord()
}

// wholeWord reads one of the words, unless more letters follow it.
func (l *loose) wholeWord(into *int, words ...string) bool {
	start, index := l.rest, 0
	found := l.word(&index, words) && l.rest != start
	if next, _ := utf8.DecodeRuneInString(l.rest); !found || unicode.IsLetter(next) {
		l.rest = start
		return false
	}
	*into = index
	return true
}

func (l *loose) readWord() bool {
	var index int
	for _, names := range [...]*Names{l.names, invariant} {
		if l.month == 0 && (l.wholeWord(&index, names.Months[:]...) || l.wholeWord(&index, names.ShortMonths[:]...)) {
			l.month, l.monthFirst = index+1, l.count == 0
			return true
		}
		if l.wholeWord(&l.weekday, names.Days[:]...) || l.wholeWord(&l.weekday, names.ShortDays[:]...) {
			return true
		}
	}
	switch {
	case l.zone == nil && l.wholeWord(&index, "Z", "GMT"):
		l.zone = time.UTC
		return true
	case !l.hasTime && l.dateParts() == 3 && l.wholeWord(&index, "T"):
		return l.atDigit() && l.readNumber() && l.hasTime
	}
	return l.readHalf() || strings.Contains(l.names.LongDate, "'de'") && l.wholeWord(&index, "de")
}

func (l *loose) readHalf() bool {
	return l.half < 0 && (l.wholeWord(&l.half, l.names.AM, l.names.PM) || l.wholeWord(&l.half, "AM", "PM"))
}

func (l *loose) readNumber() bool {
	value, count := l.digits(8)
	l.skipSpace()
	switch {
	case count > 4:
		return false
	case count > 2:
		first := l.year == 0
		l.year, l.yearAt = value, l.count
		return first && value > 0
	case !l.hasTime && (strings.HasPrefix(l.rest, ":") || l.readHalf()):
		l.hour, l.hasTime = value, true
		return value < 24 && l.readClock()
	case l.count == len(l.numbers):
		return false
	}
	l.numbers[l.count] = value
	l.count++
	return true
}

// readClock reads what follows the hour.
func (l *loose) readClock() bool {
	for _, part := range [...]*int{&l.minute, &l.second} {
		if !l.take(":") {
			return true
		}
		if l.skipSpace(); !l.number(part, 1, 0, 59) || l.atDigit() {
			return false
		}
	}
	if !l.take(".") {
		return true
	}
	value, count := l.digits(9)
	l.nano = int(math.Round(float64(value*powers[9-count])/100)) * 100
	l.rest = strings.TrimLeft(l.rest, "0123456789")
	return count > 0
}

func (l *loose) readOffset() bool {
	sign := 1
	if l.rest[0] == '-' {
		sign = -1
	}
	l.rest = l.rest[1:]
	hours, count := l.digits(4)
	minutes := 0
	if count > 2 {
		hours, minutes = hours/100, hours%100
	} else if l.take(":") && !l.number(&minutes, 1, 0, 59) {
		return false
	}
	first := l.zone == nil
	l.zone = time.FixedZone("", sign*(hours*3600+minutes*60))
	return first && count > 0 && hours <= 14 && minutes < 60
}

// placeNumbers decides which number is the day, the month and the year.
func (l *loose) placeNumbers() bool {
	short := l.names.ShortDate
	dayFirst, yearFirst := strings.HasPrefix(short, "d"), strings.HasPrefix(short, "y")
	var year int
	var order []*int
	switch named := l.month > 0; {
	case l.dateParts() == 0:
		return l.hasTime
	case l.dateParts() == 1, l.dateParts() > 3:
		return false
	case named && l.count == 2 && (l.numbers[0] > 31 || yearFirst && !l.monthFirst):
		order = []*int{&year, &l.day}
	case named && l.count == 1 && l.year == 0 && l.numbers[0] > 31:
		order = []*int{&year}
	case named:
		order = []*int{&l.day, &year}
	case l.count == 3 && yearFirst:
		order = []*int{&year, &l.month, &l.day}
	case dayFirst && l.count > 1 && (l.year == 0 || l.yearAt > 0):
		order = []*int{&l.day, &l.month, &year}
	default:
		order = []*int{&l.month, &l.day, &year}
	}
	for i, value := range l.numbers[:l.count] {
		if *order[i] = value; order[i] == &year {
			l.year = fullYear(value)
		} else if value == 0 {
			return false
		}
	}
	return true
}
