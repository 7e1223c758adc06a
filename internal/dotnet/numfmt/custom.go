package numfmt

import (
	"strings"
	"unicode/utf8"
)

// picture is one section of a custom format, such as #,##0.00.
type picture struct {
	tokens                    []string
	places, whole             int // digit places in all, and before the point
	firstZero, lastZero       int // the places from the first 0 to after the last
	shift                     int // powers of ten from % and scaling commas
	grouped, hasExponentField bool
}

// token returns the length of the unit that a format begins with.
func token(format string) int {
	switch format[0] {
	case '\'', '"':
		if end := strings.IndexByte(format[1:], format[0]); end >= 0 {
			return end + 2
		}
		return len(format)
	case '\\':
		_, size := utf8.DecodeRuneInString(format[1:])
		return 1 + size
	case 'E', 'e':
		digits := format[1:]
		if digits != "" && (digits[0] == '+' || digits[0] == '-') {
			digits = digits[1:]
		}
		if rest := strings.TrimLeft(digits, "0"); rest != digits {
			return len(format) - len(rest)
		}
	}
	_, size := utf8.DecodeRuneInString(format)
	return size
}

func isExponent(token string) bool { return len(token) > 1 && token[0]|0x20 == 'e' }

// section returns the tokens for positive (0), negative (1) or zero (2) values, and whether they have their own.
func section(format string, wanted int) (tokens []string, own bool) {
	tokens = make([]string, 0, 16)
	for at, rest := 0, format; rest != "" && at <= wanted; {
		size := token(rest)
		if rest[0] == ';' {
			at++
		} else if at == wanted {
			tokens = append(tokens, rest[:size])
		}
		rest = rest[size:]
	}
	if len(tokens) == 0 && wanted > 0 {
		return section(format, 0)
	}
	return tokens, wanted > 0
}

func newPicture(tokens []string) picture {
	p := picture{tokens: tokens, whole: -1, firstZero: -1}
	commaAt, commas := -1, 0
	for _, t := range tokens {
		switch {
		case t == "0":
			if p.firstZero < 0 {
				p.firstZero = p.places
			}
			p.places++
			p.lastZero = p.places
		case t == "#":
			p.places++
		case t == "." && p.whole < 0:
			p.whole = p.places
		case t == "," && p.places > 0 && p.whole < 0:
			if commaAt != p.places {
				p.grouped = p.grouped || commaAt >= 0
				commaAt, commas = p.places, 0
			}
			commas++
		case t == "%":
			p.shift += 2
		case t == "‰":
			p.shift += 3
		case isExponent(t):
			p.hasExponentField = true
		}
	}
	if p.whole < 0 {
		p.whole = p.places
	}
	if commaAt == p.whole {
		p.shift -= 3 * commas
	} else if commaAt >= 0 {
		p.grouped = true
	}
	return p
}

func (n Number) custom(format string, s *Symbols) string {
	wanted := 0
	if len(n.Digits) == 0 {
		n, wanted = Number{}, 2
	} else if n.Negative {
		wanted = 1
	}
	tokens, own := section(format, wanted)
	p := newPicture(tokens)
	power := 0
	switch {
	case wanted == 2:
	case p.hasExponentField:
		n.Point += p.shift
		if n = n.round(p.places); len(n.Digits) > 0 {
			power, n.Point = n.Point-p.whole, p.whole
		}
	default:
		n.Point += p.shift
		if n = n.round(n.Point + p.places - p.whole); len(n.Digits) == 0 {
			return n.custom(format, s)
		}
	}
	return s.signed(p.write(n, power, s), n.Negative && !own)
}

func (p *picture) write(n Number, power int, s *Symbols) string {
	width := max(n.Point, 0) // digits before the point
	if p.firstZero >= 0 {
		width = max(width, p.whole-p.firstZero)
	}
	fraction := max(len(n.Digits)-n.Point, p.lastZero-p.whole)
	out := make([]byte, 0, 32)
	// wholeDown writes the digits before the point until only so many are left.
	wholeDown := func(left int) {
		for ; width > left; width-- {
			out = append(out, n.digit(n.Point-width))
			if p.grouped && width > 1 && width%3 == 1 {
				out = append(out, s.Group...)
			}
		}
	}
	place, pointed := 0, false
	for _, t := range p.tokens {
		switch {
		case t == "0", t == "#":
			if place++; place <= p.whole {
				wholeDown(p.whole - place)
			} else if place-p.whole <= fraction {
				out = append(out, n.digit(n.Point+place-p.whole-1))
			}
		case t == ".":
			if wholeDown(0); !pointed && fraction > 0 {
				out = append(out, s.Point...)
			}
			pointed = true
		case t == ",":
		case t[0] == '\'', t[0] == '"':
			out = append(out, strings.TrimSuffix(t[1:], t[:1])...)
		case t[0] == '\\':
			out = append(out, t[1:]...)
		case isExponent(t) && p.hasExponentField:
			out = append(out, exponent(t[0], power, min(strings.Count(t, "0"), 10), t[1] == '+')...)
			p.hasExponentField = false
		default:
			out = append(out, t...)
		}
	}
	return string(out)
}
