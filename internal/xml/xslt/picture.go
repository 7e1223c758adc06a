package xslt

import (
	"math"
	"strconv"
	"strings"
	"unicode/utf8"

	"trestle/internal/xml/tree"
	"trestle/internal/xml/xpath"
)

// symbols is an xsl:decimal-format.
type symbols struct {
	decimal, group, minus, percent, perMille, zero, digit, pattern rune
	infinity, nan                                                  string
}

func defaultSymbols() *symbols {
	return &symbols{'.', ',', '-', '%', '‰', '0', '#', ';', "Infinity", "NaN"}
}

func (k *compiler) declareSymbols(e element) {
	name := k.key(e, e.get("name"))
	if k.symbols[name] == nil {
		k.symbols[name] = defaultSymbols()
	}
	s := k.symbols[name]
	chars := map[string]*rune{
		"decimal-separator": &s.decimal, "grouping-separator": &s.group, "minus-sign": &s.minus, "percent": &s.percent,
		"per-mille": &s.perMille, "zero-digit": &s.zero, "digit": &s.digit, "pattern-separator": &s.pattern,
	}
	for attribute, value := range e.attributes {
		switch char := chars[attribute.Qualified()]; {
		case attribute.Qualified() == "infinity":
			s.infinity = value
		case attribute.Qualified() == "NaN":
			s.nan = value
		case char == nil:
		case utf8.RuneCountInString(value) != 1:
			k.problemf(e, "%s must be one character, not %q", attribute.Local, value)
		default:
			*char, _ = utf8.DecodeRuneInString(value)
		}
	}
}

// picture is a parsed pattern of format-number().
type picture struct {
	*symbols
	positive, negative                   affixes
	minInteger, minFraction, maxFraction int
	grouping                             grouping
	shift                                int // powers of ten, for percent and per-mille
	pointAlways                          bool
}

type affixes struct{ prefix, suffix string }

func (s *symbols) parse(text string) *picture {
	p := &picture{symbols: s}
	var rest string
	p.positive, rest = p.read(text)
	p.negative = affixes{string(s.minus) + p.positive.prefix, p.positive.suffix}
	if rest != "" {
		if own, _ := (&picture{symbols: s}).read(rest); own != p.positive {
			p.negative = own
		}
	}
	return p
}

// read takes one sub-pattern into p, and returns its affixes and what follows the pattern separator.
func (p *picture) read(text string) (a affixes, rest string) {
	a.prefix, rest = p.affix(text)
	suffix := strings.TrimLeftFunc(rest, p.isNumeric)
	integer, fraction, hasPoint := strings.Cut(rest[:len(rest)-len(suffix)], string(p.decimal))
	a.suffix, rest = p.affix(suffix)
	rest, separated := strings.CutPrefix(rest, string(p.pattern))
	if !separated && rest != "" || strings.ContainsRune(fraction, p.decimal) {
		xpath.Failf("%.60q is not a valid pattern for format-number()", text)
	}
	p.minInteger, p.minFraction = strings.Count(integer, string(p.zero)), strings.Count(fraction, string(p.zero))
	p.maxFraction = p.minFraction + strings.Count(fraction, string(p.digit))
	p.pointAlways = hasPoint && fraction == ""
	if last := strings.LastIndex(integer, string(p.group)); last >= 0 {
		p.grouping = grouping{string(p.group), utf8.RuneCountInString(integer[last:]) - 1}
	}
	return a, rest
}

func (s *symbols) isNumeric(r rune) bool {
	return r == s.zero || r == s.digit || r == s.decimal || r == s.group
}

// affix reads literal text, in which apostrophes quote.
func (p *picture) affix(text string) (affix, rest string) {
	var literal []rune
	quoted := false
	for i, r := range text {
		switch {
		case r == '\'':
			if quoted = !quoted; quoted && i > 0 && text[i-1] == '\'' || !quoted && text[i-1] == '\'' && len(literal) == 0 {
				literal = append(literal, r)
			}
			continue
		case quoted:
		case p.isNumeric(r) || r == p.pattern:
			return string(literal), text[i:]
		case r == p.percent:
			p.shift = 2
		case r == p.perMille:
			p.shift = 3
		}
		literal = append(literal, r)
	}
	return string(literal), ""
}

// significantDigits is how many digits of a binary number are taken as meant, as in .NET.
const significantDigits = 15

// decimalDigits appends the digits of a number's size, and says how many of them come before the point.
func decimalDigits(dst []byte, v xpath.Value) (digits []byte, point int) {
	if v.Str != "" {
		integer, fraction, _ := strings.Cut(strings.TrimPrefix(v.Str, "-"), ".")
		return append(append(dst, integer...), fraction...), len(integer)
	}
	digits = strconv.AppendFloat(dst, math.Abs(v.Num), 'e', significantDigits-1, 64)
	exponent, _ := strconv.Atoi(string(digits[significantDigits+len(".e"):]))
	return append(digits[:1], digits[2:significantDigits+1]...), exponent + 1
}

// rounded returns the digits on both sides of the point, with halves rounded away from zero.
func (p *picture) rounded(dst []byte, v xpath.Value) (integer, fraction []byte) {
	digits, point := decimalDigits(make([]byte, 0, 32), v)
	point += p.shift
	digit := func(i int) byte {
		if i >= 0 && i < len(digits) {
			return digits[i]
		}
		return '0'
	}
	for i := min(-1, point-p.minInteger-1); i < point+p.maxFraction; i++ {
		dst = append(dst, digit(i))
	}
	if digit(point+p.maxFraction) >= '5' {
		i := len(dst) - 1
		for ; dst[i] == '9'; i-- {
			dst[i] = '0'
		}
		dst[i]++
	}
	integer, fraction = dst[:len(dst)-p.maxFraction], dst[len(dst)-p.maxFraction:]
	for len(fraction) > p.minFraction && fraction[len(fraction)-1] == '0' {
		fraction = fraction[:len(fraction)-1]
	}
	for len(integer) > p.minInteger && integer[0] == '0' && (len(integer) > 1 || len(fraction) > 0) {
		integer = integer[1:]
	}
	return integer, fraction
}

func (p *picture) format(c *xpath.Context, v xpath.Value) string {
	a := p.positive
	switch {
	case math.IsNaN(v.Num):
		return p.nan
	case v.Num < 0:
		a = p.negative
	}
	if math.IsInf(v.Num, 0) {
		return a.prefix + p.infinity + a.suffix
	}
	integer, fraction := p.rounded(make([]byte, 0, 32), v)
	out := p.grouping.append(append(make([]byte, 0, 64), a.prefix...), string(integer), p.zero)
	if len(fraction) > 0 || p.pointAlways {
		out = grouping{}.append(utf8.AppendRune(out, p.decimal), string(fraction), p.zero)
	}
	return c.Keep(append(out, a.suffix...))
}

func (k *compiler) formatNumberCall(e element, args []*xpath.Code) *xpath.Code {
	all, named, pattern := k.symbols, xpath.OfConstant(xpath.Value{}), args[1]
	chosen := func(*xpath.Context, node) *symbols { return all[unnamed] }
	if len(args) == 3 {
		named, chosen = args[2], byName(e, args[2], func(name *tree.Name) *symbols {
			if all[name.Key] == nil {
				xpath.Failf("there is no decimal format named %s", name.Qualified())
			}
			return all[name.Key]
		})
	}
	parsed := func(c *xpath.Context, n node) *picture { return chosen(c, n).parse(pattern.String(c, n)) }
	if pattern.Constant != nil && named.Constant != nil {
		p := parsed(nil, node{})
		parsed = func(*xpath.Context, node) *picture { return p }
	}
	number := args[0].Value
	if k.Arithmetic != nil {
		number = k.Arithmetic("+", args[0], xpath.OfConstant(xpath.Value{Type: xpath.Number})).Value
	} else if args[0].Type != xpath.Number {
		number = xpath.OfNumber(args[0].Number).Value
	}
	return xpath.OfString(func(c *xpath.Context, n node) string { return parsed(c, n).format(c, number(c, n)) })
}
