package xsd

import (
	"cmp"
	"strings"
	"time"
)

const (
	secondsPerDay = 24 * 60 * 60
	widestZone    = 14 * 60 * 60
	maxYearDigits = 11 // keeps seconds within 64 bits
)

// layouts spell each calendar type: a letter is a field, anything else stands for itself.
var layouts = [...]string{
	DateTime: "Y-M-DTh:m:s", Time: "h:m:s", Date: "Y-M-D", GYearMonth: "Y-M",
	GYear: "Y", GMonthDay: "--M-D", GDay: "---D", GMonth: "--M",
}

// parseMoment reads any of the calendar types. Absent fields come from a leap year's January.
func (v *value) parseMoment(s string) bool {
	year, month, day, hour, minute, second := int64(1972), 1, 1, 0, 0, 0
	for _, field := range []byte(layouts[v.kind]) {
		var ok bool
		switch field {
		case 'Y':
			year, s, ok = cutYear(s)
		case 'M':
			month, s, ok = cutPair(s, 12)
		case 'D':
			day, s, ok = cutPair(s, 31)
		case 'h':
			hour, s, ok = cutPair(s, 24)
		case 'm':
			minute, s, ok = cutPair(s, 59)
		case 's':
			if second, s, ok = cutPair(s, 59); ok {
				v.rest, s, ok = cutFraction(s)
			}
		default:
			if ok = s != "" && s[0] == field; ok {
				s = s[1:]
			}
		}
		if !ok {
			return false
		}
	}
	offset, ok := parseZone(s)
	if !ok || month == 0 || day == 0 || day > daysIn(year, month) || hour == 24 && (minute+second > 0 || v.rest != "") {
		return false
	}
	if v.kind == Time {
		hour %= 24
	}
	v.zoned = s != ""
	v.number = dayNumber(year, month, day)*secondsPerDay + int64(hour*3600+minute*60+second-offset)
	return true
}

func cutYear(s string) (year int64, rest string, ok bool) {
	s, negative := strings.CutPrefix(s, "-")
	found, rest := digits(s)
	if len(found) < 4 || len(found) > maxYearDigits || len(found) > 4 && found[0] == '0' {
		return 0, "", false
	}
	if year = wholeNumber(found); negative {
		year = -year
	}
	return year, rest, year != 0
}

func wholeNumber(decimalDigits string) (n int64) {
	for _, c := range []byte(decimalDigits) {
		n = n*10 + int64(c-'0')
	}
	return n
}

func cutPair(s string, most int) (n int, rest string, ok bool) {
	if len(s) < 2 || s[0]-'0' > 9 || s[1]-'0' > 9 {
		return 0, "", false
	}
	n = int(s[0]-'0')*10 + int(s[1]-'0')
	return n, s[2:], n <= most
}

func cutFraction(s string) (fraction, rest string, ok bool) {
	if s == "" || s[0] != '.' {
		return "", s, true
	}
	fraction, rest = digits(s[1:])
	return strings.TrimRight(fraction, "0"), rest, fraction != ""
}

func parseZone(s string) (seconds int, ok bool) {
	if s == "" || s == "Z" {
		return 0, true
	}
	if len(s) != len("+00:00") || s[0] != '+' && s[0] != '-' || s[3] != ':' {
		return 0, false
	}
	hours, _, hoursOK := cutPair(s[1:], 14)
	minutes, _, minutesOK := cutPair(s[4:], 59)
	seconds = hours*3600 + minutes*60
	ok = hoursOK && minutesOK && seconds <= widestZone
	if s[0] == '-' {
		seconds = -seconds
	}
	return seconds, ok
}

func daysIn(year int64, month int) int {
	if month == 2 && year%4 == 0 && (year%100 != 0 || year%400 == 0) {
		return 29
	}
	return [...]int{1: 31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31}[month]
}

// dayNumber counts days from 1970. Months past 12 carry into the year.
func dayNumber(year int64, month, day int) int64 {
	return time.Date(int(year), time.Month(month), day, 0, 0, 0, 0, time.UTC).Unix() / secondsPerDay
}

// compareMoments orders a time without a zone against one that has a zone only if every zone agrees.
func compareMoments(v, w *value) int {
	at := func(shift int64) int {
		return cmp.Or(cmp.Compare(v.number+shift, w.number), strings.Compare(v.rest, w.rest))
	}
	if v.zoned == w.zoned {
		return at(0)
	}
	if order := at(-widestZone); order == at(widestZone) {
		return order
	}
	return unordered
}

var durationUnits = [...]struct {
	letter          byte
	months, seconds int64
}{{'Y', 12, 0}, {'M', 1, 0}, {'D', 0, secondsPerDay}, {'T', 0, 0}, {'H', 0, 3600}, {'M', 0, 60}, {'S', 0, 1}}

func (v *value) parseDuration(s string) bool {
	s, v.negative = strings.CutPrefix(s, "-")
	s, ok := strings.CutPrefix(s, "P")
	if !ok || s == "" {
		return false
	}
	for _, unit := range durationUnits {
		if unit.letter == 'T' {
			if s, ok = strings.CutPrefix(s, "T"); ok == (s == "") {
				return false
			}
			continue
		}
		count, rest := digits(s)
		if unit.letter == 'S' {
			v.rest, rest, ok = cutFraction(rest)
			if !ok {
				return false
			}
		}
		if count != "" && len(strings.TrimLeft(count, "0")) <= maxYearDigits && rest != "" && rest[0] == unit.letter {
			v.months += unit.months * wholeNumber(count)
			v.number += unit.seconds * wholeNumber(count)
			s = rest[1:]
		}
	}
	v.negative = v.negative && (v.months+v.number > 0 || v.rest != "")
	return s == ""
}

// compareDurations adds both to the four dates that the standard names, and wants one answer from all.
func compareDurations(v, w *value) int {
	if v.negative != w.negative {
		return compareDecimals(v, w)
	}
	sign := int64(1)
	if v.negative {
		sign = -1
	}
	orders := [4]int{}
	for i, start := range [...][2]int64{{1696, 9}, {1697, 2}, {1903, 3}, {1903, 7}} {
		end := func(d *value) int64 {
			return dayNumber(start[0], int(start[1]+sign*d.months), 1)*secondsPerDay + sign*d.number
		}
		orders[i] = cmp.Or(cmp.Compare(end(v), end(w)), int(sign)*strings.Compare(v.rest, w.rest))
		if orders[i] != orders[0] {
			return unordered
		}
	}
	return orders[0]
}
