package numfmt

import (
	"bytes"
	"math"
	"strconv"
	"strings"
)

// Double returns what a double's ToString gives in the invariant culture: at most 15 digits.
func Double(f float64) string {
	if f == math.Trunc(f) && math.Abs(f) < 1e15 {
		return strconv.FormatInt(int64(f), 10)
	}
	text, _ := FormatFloat(f, 64, "", nil)
	return text
}

// standard splits a format such as N2. The letter is 0 for a custom format, and the precision -1 if there is none.
func standard(format string) (letter byte, precision int) {
	if format == "" {
		return 'G', -1
	}
	if format[0]|0x20-'a' >= 26 || len(format) > 3 || strings.Trim(format[1:], "0123456789") != "" {
		return 0, -1
	}
	if len(format) == 1 {
		return format[0], -1
	}
	precision, _ = strconv.Atoi(format[1:])
	return format[0], precision
}

// FormatFloat writes a double, or a float if bits is 32.
func FormatFloat(f float64, bits int, format string, symbols *Symbols) (string, error) {
	switch {
	case math.IsNaN(f):
		return "NaN", nil
	case math.IsInf(f, 1):
		return "Infinity", nil
	case math.IsInf(f, -1):
		return "-Infinity", nil
	}
	digits, most := 15, 17
	if bits == 32 {
		digits, most = 7, 9
	}
	switch letter, precision := standard(format); letter | 0x20 {
	case 'r':
		format = "G"
		if back, _ := strconv.ParseFloat(strconv.FormatFloat(f, 'e', digits-1, 64), bits); back != f {
			digits = most
		}
	case 'g':
		if precision > digits {
			digits = most
		}
	case 'e':
		if precision >= digits {
			digits = most
		}
	}
	var buffer [32]byte
	return OfFloat(buffer[:], f, digits).Format(format, digits, symbols)
}

// Format writes a value of the type.
func (t Integer) Format(n int64, format string, symbols *Symbols) (string, error) {
	negative, magnitude := t.Split(n)
	letter, precision := standard(format)
	padded := func(text string) string { return strings.Repeat("0", max(0, precision-len(text))) + text }
	switch {
	case letter == 'x':
		return padded(strconv.FormatUint(uint64(Integer{t.Bits, true}.Wrap(n)), 16)), nil
	case letter == 'X':
		return padded(strings.ToUpper(strconv.FormatUint(uint64(Integer{t.Bits, true}.Wrap(n)), 16))), nil
	case letter|0x20 == 'd', letter|0x20 == 'g' && precision <= 0:
		if negative {
			return symbols.orInvariant().Minus + padded(strconv.FormatUint(magnitude, 10)), nil
		}
		return padded(strconv.FormatUint(magnitude, 10)), nil
	}
	var buffer [20]byte
	digits := bytes.TrimLeft(strconv.AppendUint(buffer[:0], magnitude, 10), "0")
	return Number{negative, digits, len(digits)}.Format(format, 20, symbols)
}

// Format writes n in a standard or custom format. The format G gives so many significant digits unless it
// says otherwise; with 0 it gives them all, trailing zeros too, as for a decimal.
func (n Number) Format(format string, significant int, symbols *Symbols) (string, error) {
	s := symbols.orInvariant()
	letter, precision := standard(format)
	or := func(usual int) int {
		if precision < 0 {
			return usual
		}
		return precision
	}
	switch letter | 0x20 {
	case 0x20:
		return n.custom(format, s), nil
	case 'f':
		return s.signed(n.fixed(or(s.Digits), s.Point, "")), nil
	case 'n':
		return s.signed(n.fixed(or(s.Digits), s.Point, s.Group)), nil
	case 'p':
		n.Point += 2
		return strings.Replace(s.Percent, "n", s.signed(n.fixed(or(s.Digits), s.Point, s.Group)), 1), nil
	case 'c':
		text, negative := n.fixed(or(s.CurrencyDigits), s.CurrencyPoint, s.CurrencyGroup)
		layout := s.Price
		if negative {
			layout = s.NegativePrice
		}
		return strings.Replace(strings.Replace(layout, "n", text, 1), "$", s.Currency, 1), nil
	case 'e':
		return s.signed(n.scientific(or(6), letter, 3, s)), nil
	case 'g':
		return s.signed(n.general(precision, significant, letter-'G'+'E', s)), nil
	}
	return "", ErrFormat
}

func (s *Symbols) signed(text string, negative bool) string {
	if negative {
		return s.Minus + text
	}
	return text
}

func (n Number) fixed(places int, point, group string) (text string, negative bool) {
	n = n.round(n.Point + places)
	out := make([]byte, 0, 32)
	if n.Point <= 0 {
		out = append(out, '0')
	}
	for i := range n.Point {
		if i > 0 && (n.Point-i)%3 == 0 {
			out = append(out, group...)
		}
		out = append(out, n.digit(i))
	}
	if places > 0 {
		out = append(out, point...)
	}
	for i := range places {
		out = append(out, n.digit(n.Point+i))
	}
	return string(out), n.Negative
}

func (n Number) scientific(places int, mark byte, width int, s *Symbols) (text string, negative bool) {
	power := 0
	if n = n.round(places + 1); len(n.Digits) > 0 {
		power, n.Point = n.Point-1, 1
	}
	text, negative = n.fixed(places, s.Point, "")
	return text + exponent(mark, power, width, true), negative
}

func exponent(mark byte, power, width int, plus bool) string {
	sign := ""
	if power < 0 {
		sign, power = "-", -power
	} else if plus {
		sign = "+"
	}
	digits := strconv.Itoa(power)
	return string(rune(mark)) + sign + strings.Repeat("0", max(0, width-len(digits))) + digits
}

func (n Number) general(precision, significant int, mark byte, s *Symbols) (text string, negative bool) {
	switch {
	case precision > 0:
	case significant > 0:
		precision = significant
	case precision == 0:
		precision = 29
	default:
		return n.fixed(max(0, len(n.Digits)-n.Point), s.Point, "")
	}
	if n = n.round(precision); n.Point > precision || n.Point < -3 {
		return n.scientific(len(n.Digits)-1, mark, 2, s)
	}
	return n.fixed(max(0, len(n.Digits)-n.Point), s.Point, "")
}
