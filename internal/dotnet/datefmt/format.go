package datefmt

import "time"

var powers = [...]int{1, 10, 100, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9}

// Append appends t as the pattern spells it.
func (p *Pattern) Append(dst []byte, t Time) []byte {
	year, month, day := t.Date()
	for i := range p.parts {
		switch part := &p.parts[i]; {
		case part.letter == 0:
			dst = append(dst, part.text...)
		case part.letter == 'y' && part.count <= 2:
			dst = appendNumber(dst, year%100, part.count)
		case part.letter == 'y':
			dst = appendNumber(dst, year, part.count)
		case part.letter == 'M' && part.words != nil:
			dst = append(dst, part.words[month-1]...)
		case part.letter == 'M':
			dst = appendNumber(dst, int(month), part.count)
		case part.letter == 'd' && part.words != nil:
			dst = append(dst, part.words[t.Weekday()]...)
		case part.letter == 'd':
			dst = appendNumber(dst, day, part.count)
		default:
			dst = part.appendClock(dst, t)
		}
	}
	return dst
}

func (p *part) appendClock(dst []byte, t Time) []byte {
	switch p.letter {
	case 'H':
		return appendNumber(dst, t.Hour(), p.count)
	case 'h':
		return appendNumber(dst, (t.Hour()+11)%12+1, p.count)
	case 'm':
		return appendNumber(dst, t.Minute(), p.count)
	case 's':
		return appendNumber(dst, t.Second(), p.count)
	case 't':
		return append(dst, p.words[t.Hour()/12]...)
	case 'f':
		return appendNumber(dst, t.Nanosecond()/powers[9-p.count], p.count)
	case 'F':
		fraction, digits := t.Nanosecond()/powers[9-p.count], p.count
		if fraction == 0 {
			return dst
		}
		for ; fraction%10 == 0; digits-- {
			fraction /= 10
		}
		return appendNumber(append(dst, p.text...), fraction, digits)
	case 'K':
		if !t.Zoned {
			return dst
		}
		if t.Location() == time.UTC {
			return append(dst, 'Z')
		}
		return appendOffset(dst, t, 3)
	}
	return appendOffset(dst, t, p.count)
}

func appendOffset(dst []byte, t Time, count int) []byte {
	sign := byte('+')
	_, seconds := t.Zone()
	if seconds < 0 {
		sign, seconds = '-', -seconds
	}
	dst = appendNumber(append(dst, sign), seconds/3600, min(count, 2))
	if count > 2 {
		dst = appendNumber(append(dst, ':'), seconds/60%60, 2)
	}
	return dst
}

func appendNumber(dst []byte, n, width int) []byte {
	n = max(n, 0)
	if width == 2 && n < 100 {
		return append(dst, byte('0'+n/10), byte('0'+n%10))
	}
	for width < len(powers) && n >= powers[width] {
		width++
	}
	if width == 4 && n < 1e4 {
		return append(dst, byte('0'+n/1000), byte('0'+n/100%10), byte('0'+n/10%10), byte('0'+n%10))
	}
	dst = append(dst, make([]byte, width)...)
	for i := len(dst) - 1; i >= len(dst)-width; i-- {
		dst[i] = byte('0' + n%10)
		n /= 10
	}
	return dst
}
