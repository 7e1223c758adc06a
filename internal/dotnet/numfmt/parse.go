package numfmt

import (
	"math"
	"strconv"
	"strings"
)

// Style says what a number's text may hold. The values are those of .NET's NumberStyles.
type Style int

// The parts of a style.
const (
	LeadingWhite Style = 1 << iota
	TrailingWhite
	LeadingSign
	TrailingSign
	Parentheses
	DecimalPoint
	Thousands
	Exponent
	CurrencySymbol
	Hex
)

// The styles that Parse methods use when they are given none.
const (
	IntegerStyle = LeadingWhite | TrailingWhite | LeadingSign
	DoubleStyle  = IntegerStyle | DecimalPoint | Exponent | Thousands
	DecimalStyle = IntegerStyle | TrailingSign | DecimalPoint | Thousands
)

const white = " \t\n\v\f\r"

type scanner struct {
	rest                  string
	style                 Style
	symbols               *Symbols
	signed, open, hasUnit bool
	Number
}

func (s *scanner) take(prefix string) (ok bool) {
	s.rest, ok = strings.CutPrefix(s.rest, prefix)
	return ok && prefix != ""
}

func (s *scanner) atDigit() bool { return s.rest != "" && s.rest[0]-'0' <= 9 }

// Parse reads a number, using buffer for its digits. They keep their trailing zeros.
func Parse(buffer []byte, text string, style Style, symbols *Symbols) (Number, error) {
	s := scanner{rest: text, style: style, symbols: symbols.orInvariant()}
	s.before()
	digits, ok := s.mantissa(buffer[:0])
	if !ok {
		return Number{}, ErrSyntax
	}
	s.exponent()
	s.after()
	if s.open || strings.TrimLeft(s.rest, "\x00") != "" {
		return Number{}, ErrSyntax
	}
	return Number{s.Negative, digits, s.Point}, nil
}

func (s *scanner) sign(allowed Style) bool {
	if s.style&allowed == 0 || s.signed {
		return false
	}
	s.Negative = s.take(s.symbols.Minus)
	s.signed = s.Negative || s.take("+")
	return s.signed
}

func (s *scanner) unit() bool {
	found := s.style&CurrencySymbol != 0 && !s.hasUnit && s.take(s.symbols.Currency)
	s.hasUnit = s.hasUnit || found
	return found
}

func (s *scanner) before() {
	for s.rest != "" && !s.atDigit() {
		switch {
		case s.style&LeadingWhite != 0 && strings.IndexByte(white, s.rest[0]) >= 0 && (!s.signed || s.hasUnit):
			s.rest = s.rest[1:]
		case s.sign(LeadingSign), s.unit():
		case s.style&Parentheses != 0 && !s.signed && s.take("("):
			s.signed, s.open, s.Negative = true, true, true
		default:
			return
		}
	}
}

func (s *scanner) mantissa(digits []byte) (_ []byte, found bool) {
	for fraction := false; s.rest != ""; {
		switch {
		case s.atDigit():
			if s.rest[0] != '0' || len(digits) > 0 {
				digits = append(digits, s.rest[0])
				if !fraction {
					s.Point++
				}
			} else if fraction {
				s.Point--
			}
			s.rest, found = s.rest[1:], true
		case !fraction && s.style&DecimalPoint != 0 && s.take(s.symbols.Point):
			fraction = true
		case !fraction && found && s.style&Thousands != 0 && (s.take(s.symbols.Group) || s.symbols.Group == "\u00a0" && s.take(" ")):
		default:
			return digits, found
		}
	}
	return digits, found
}

func (s *scanner) exponent() {
	start := s.rest
	if s.style&Exponent == 0 || !s.take("e") && !s.take("E") {
		return
	}
	negative := !s.take("+") && s.take("-")
	if !s.atDigit() {
		s.rest = start
		return
	}
	power := 0
	for ; s.atDigit(); s.rest = s.rest[1:] {
		power = min(power*10+int(s.rest[0]-'0'), 9999)
	}
	if negative {
		power = -power
	}
	s.Point += power
}

func (s *scanner) after() {
	for s.rest != "" {
		switch {
		case s.style&TrailingWhite != 0 && strings.IndexByte(white, s.rest[0]) >= 0:
			s.rest = s.rest[1:]
		case s.sign(TrailingSign), s.unit():
		case s.open && s.take(")"):
			s.open = false
		default:
			return
		}
	}
}

// ParseDouble reads a double. With DoubleStyle and nil symbols it is what functoids call numeric.
func ParseDouble(text string, style Style, symbols *Symbols) (float64, error) {
	var buffer [40]byte
	n, err := Parse(buffer[:], text, style, symbols)
	if err != nil {
		return parseWord(text)
	}
	var f float64
	if scale := len(n.Digits) - n.Point; len(n.Digits) <= 15 && scale >= 0 && scale <= 22 {
		// Both operands are exact, so the quotient is correctly rounded.
		for _, digit := range n.Digits {
			f = f*10 + float64(digit-'0')
		}
		f /= math.Pow10(scale)
	} else if f, err = strconv.ParseFloat("0."+string(n.Digits)+"e"+strconv.Itoa(n.Point), 64); err != nil {
		return 0, ErrOverflow
	}
	if n.Negative && f != 0 {
		f = -f
	}
	return f, nil
}

func parseWord(text string) (float64, error) {
	switch strings.TrimSpace(text) {
	case "NaN":
		return math.NaN(), nil
	case "Infinity":
		return math.Inf(1), nil
	case "-Infinity":
		return math.Inf(-1), nil
	}
	return 0, ErrSyntax
}

// Integer describes an integer type. Its values travel as int64, unsigned ones of 64 bits by their bit pattern.
type Integer struct {
	Bits     int
	Unsigned bool
}

// Wrap cuts n to the type's width.
func (t Integer) Wrap(n int64) int64 {
	spare := 64 - t.Bits
	if t.Unsigned {
		return int64(uint64(n) << spare >> spare)
	}
	return n << spare >> spare
}

// Of returns the value with a sign and a magnitude, if the type has it.
func (t Integer) Of(negative bool, magnitude uint64) (int64, bool) {
	n := int64(magnitude)
	if negative && n != 0 {
		return -n, !t.Unsigned && -n < 0 && t.Wrap(-n) == -n
	}
	return n, t.Wrap(n) == n && (t.Unsigned || n >= 0)
}

// Split returns the sign and magnitude of a value.
func (t Integer) Split(n int64) (negative bool, magnitude uint64) {
	if n < 0 && !t.Unsigned {
		return true, uint64(-n)
	}
	return false, uint64(n)
}

// Parse reads a value of the type.
func (t Integer) Parse(text string, style Style, symbols *Symbols) (int64, error) {
	if style&Hex != 0 {
		if style&(LeadingWhite|TrailingWhite) != 0 {
			text = strings.Trim(text, white)
		}
		return t.ParseBits(text, 16)
	}
	var buffer [40]byte
	n, err := Parse(buffer[:], text, style, symbols)
	if n = n.round(len(n.Digits)); err != nil {
		return 0, err
	}
	var magnitude uint64
	for i := range n.Point {
		digit := uint64(n.digit(i) - '0')
		if magnitude > (math.MaxUint64-digit)/10 {
			return 0, ErrOverflow
		}
		magnitude = magnitude*10 + digit
	}
	value, ok := t.Of(n.Negative, magnitude)
	if !ok || len(n.Digits) > n.Point {
		return 0, ErrOverflow
	}
	return value, nil
}

// ParseBits reads the bit pattern of a value in base 2, 8 or 16.
func (t Integer) ParseBits(text string, base int) (int64, error) {
	bits, err := strconv.ParseUint(text, base, t.Bits)
	switch {
	case err == nil:
		return t.Wrap(int64(bits)), nil
	case bits == 0:
		return 0, ErrSyntax
	}
	return 0, ErrOverflow
}
