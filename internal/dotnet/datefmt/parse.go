package datefmt

import (
	"fmt"
	"strings"
	"time"
)

// lastShortYear is the latest year that two digits stand for, as in current versions of Windows and .NET.
const lastShortYear = 2049

// scan is the state of one parse. Components that a pattern lacks keep the values of 0001-01-01T00:00:00.
type scan struct {
	rest                       string
	year, month, day           int
	hour, minute, second, nano int
	weekday, half              int // -1 if not given
	zone                       *time.Location
}

// Parse reads text that follows the pattern exactly. Words may be in any letter case.
func (p *Pattern) Parse(text string) (Time, error) {
	if t, ok := p.parse(text); ok {
		return t, nil
	}
	return Time{}, fmt.Errorf("%q is not a date of the form %s", text, p.source)
}

// ParseOn is Parse as DateTime.ParseExact does it: a missing year is that of today, and a missing date is today.
func (p *Pattern) ParseOn(text string, today func() time.Time) (Time, bool) {
	s := scan{rest: text, weekday: -1, half: -1}
	if !s.follow(p) {
		return Time{}, false
	}
	if s.fillDate(today); p.hasZ {
		s.zone = time.UTC
	}
	return s.result()
}

func (p *Pattern) parse(text string) (Time, bool) {
	s := scan{rest: text, year: 1, month: 1, day: 1, weekday: -1, half: -1}
	if !s.follow(p) {
		return Time{}, false
	}
	return s.result()
}

func (s *scan) follow(p *Pattern) bool {
	for i := range p.parts {
		if !s.read(&p.parts[i]) {
			return false
		}
	}
	return true
}

func (s *scan) fillDate(today func() time.Time) {
	if s.year == 0 {
		now := today()
		if s.year = now.Year(); s.month == 0 && s.day == 0 {
			s.month, s.day = int(now.Month()), now.Day()
		}
	}
	s.month, s.day = max(s.month, 1), max(s.day, 1)
}

func (s *scan) result() (Time, bool) {
	if s.half == 1 && s.hour < 12 {
		s.hour += 12
	}
	if s.rest != "" || s.half == 0 && s.hour >= 12 {
		return Time{}, false
	}
	zone := s.zone
	if zone == nil {
		zone = time.UTC
	}
	t := time.Date(s.year, time.Month(s.month), s.day, s.hour, s.minute, s.second, s.nano, zone)
	exists := s.day <= 28 || t.Day() == s.day
	return Time{t, s.zone != nil}, exists && (s.weekday < 0 || s.weekday == int(t.Weekday()))
}

func (s *scan) read(p *part) (ok bool) {
	switch p.letter {
	case 0:
		s.rest, ok = strings.CutPrefix(s.rest, p.text)
	case 'y':
		ok = s.readYear(p.count)
	case 'M':
		if p.words == nil {
			return s.number(&s.month, p.count, 1, 12)
		}
		ok = s.word(&s.month, p.words)
		s.month++
	case 'd':
		if p.words == nil {
			return s.number(&s.day, p.count, 1, 31)
		}
		ok = s.word(&s.weekday, p.words)
	case 'H':
		ok = s.number(&s.hour, p.count, 0, 23)
	case 'h':
		ok = s.number(&s.hour, p.count, 0, 12)
		s.hour %= 12
	case 'm':
		ok = s.number(&s.minute, p.count, 0, 59)
	case 's':
		ok = s.number(&s.second, p.count, 0, 59)
	case 't':
		ok = s.word(&s.half, p.words)
	case 'f', 'F':
		ok = s.readFraction(p)
	default:
		ok = s.readZone(p)
	}
	return ok
}

// digits reads up to most digits, and returns their value and count.
func (s *scan) digits(most int) (value, count int) {
	for ; count < most && count < len(s.rest) && s.rest[count]-'0' <= 9; count++ {
		value = value*10 + int(s.rest[count]-'0')
	}
	s.rest = s.rest[count:]
	return value, count
}

// number reads as many digits as the pattern has letters, or one or two for a single letter.
func (s *scan) number(into *int, letters, least, most int) bool {
	value, count := s.digits(max(letters, 2))
	*into = value
	return count >= letters && value >= least && value <= most
}

func (s *scan) readYear(letters int) bool {
	if letters == 3 {
		year, count := s.digits(4)
		s.year = year
		return count >= 3 && year > 0
	}
	if letters > 3 {
		return s.number(&s.year, letters, 1, 9999)
	}
	ok := s.number(&s.year, letters, 0, 99)
	s.year = fullYear(s.year)
	return ok
}

func fullYear(short int) int { return lastShortYear - (lastShortYear-short)%100 }

// word reads the longest of the words that the text begins with.
func (s *scan) word(into *int, words []string) bool {
	longest := -1
	for i, word := range words {
		if len(word) > longest && len(word) <= len(s.rest) && strings.EqualFold(s.rest[:len(word)], word) {
			*into, longest = i, len(word)
		}
	}
	s.rest = s.rest[max(longest, 0):]
	return longest >= 0
}

func (s *scan) readFraction(p *part) bool {
	var present bool
	if s.rest, present = strings.CutPrefix(s.rest, p.text); !present {
		return true
	}
	value, count := s.digits(p.count)
	s.nano = value * powers[9-count]
	return p.letter == 'F' || count == p.count
}

func (s *scan) readZone(p *part) bool {
	if strings.HasPrefix(s.rest, "Z") {
		s.rest, s.zone = s.rest[1:], time.UTC
		return true
	}
	if s.rest == "" || s.rest[0] != '+' && s.rest[0] != '-' {
		return p.letter == 'K'
	}
	behind := s.rest[0] == '-'
	s.rest = s.rest[1:]
	var hours, minutes int
	ok := s.number(&hours, 1, 0, 14)
	if p.letter == 'K' || p.count > 2 {
		s.rest = strings.TrimPrefix(s.rest, ":")
		ok = ok && s.number(&minutes, 2, 0, 59)
	}
	seconds := hours*3600 + minutes*60
	if behind {
		seconds = -seconds
	}
	s.zone = time.FixedZone("", seconds)
	return ok
}

// The forms of XML Schema's dateTime, date and time.
var (
	ISODateTime = iso("yyyy-MM-ddTHH:mm:ss.FFFFFFFK")
	ISODate     = iso("yyyy-MM-ddK")
	ISOTime     = iso("HH:mm:ss.FFFFFFFK")
)

func iso(pattern string) *Pattern {
	p, err := Compile(pattern, nil)
	if err != nil {
		panic(err)
	}
	return p
}

// ParseISO reads an XML Schema date, dateTime or time.
func ParseISO(text string) (Time, error) {
	for _, p := range [...]*Pattern{ISODate, ISODateTime, ISOTime} {
		if t, ok := p.parse(text); ok {
			return t, nil
		}
	}
	return Time{}, fmt.Errorf("%q is not an ISO 8601 date or time, such as 2026-12-31 or 2026-12-31T23:59:00", text)
}
