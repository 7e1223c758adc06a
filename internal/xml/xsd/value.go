package xsd

import (
	"cmp"
	"encoding/base64"
	"math"
	"net/url"
	"strconv"
	"strings"
	"unicode/utf8"

	"trestle/internal/xml/tree"
)

// value is a point in a type's value space. Two values are == exactly if XML Schema calls them equal.
type value struct {
	kind     Primitive
	negative bool   // of a decimal or duration
	zoned    bool   // of a date or time
	text     string // a decimal's whole digits without leading zeros, a QName's local part, or the text
	rest     string // fraction digits without trailing zeros, or a QName's namespace
	number   int64  // seconds, or the bits of a float
	months   int64  // of a duration
}

// appendTo writes an encoding of v that no other value shares, even as a prefix.
func (v *value) appendTo(key []byte) []byte {
	key = append(key, byte(v.kind))
	key = strconv.AppendBool(strconv.AppendBool(key, v.negative), v.zoned)
	key = append(strconv.AppendInt(key, v.number, 36), ' ')
	key = append(strconv.AppendInt(key, v.months, 36), ' ')
	key = append(strconv.AppendInt(key, int64(len(v.text)), 36), ' ')
	return append(append(append(key, v.text...), v.rest...), 0)
}

// unordered is what compare returns for two values of which neither comes first.
const unordered = 2

// compare returns -1, 0, 1 or unordered for two values of one kind.
func (v *value) compare(w *value) int {
	switch v.kind {
	case Decimal:
		return compareDecimals(v, w)
	case Float, Double:
		a, b := math.Float64frombits(uint64(v.number)), math.Float64frombits(uint64(w.number))
		if math.IsNaN(a) != math.IsNaN(b) {
			return unordered
		}
		return cmp.Compare(a, b)
	case Duration:
		return compareDurations(v, w)
	default:
		return compareMoments(v, w)
	}
}

func compareDecimals(v, w *value) int {
	order := 1
	if v.negative == w.negative {
		if order = cmp.Compare(len(v.text), len(w.text)); order == 0 {
			order = cmp.Or(strings.Compare(v.text, w.text), strings.Compare(v.rest, w.rest))
		}
	}
	if v.negative {
		return -order
	}
	return order
}

// digits parts the decimal digits at the start of s from what follows.
func digits(s string) (found, rest string) {
	i := 0
	for i < len(s) && s[i]-'0' <= 9 {
		i++
	}
	return s[:i], s[i:]
}

func (v *value) parseDecimal(s string, integer bool) bool {
	if s != "" && (s[0] == '-' || s[0] == '+') {
		v.negative, s = s[0] == '-', s[1:]
	}
	whole, s := digits(s)
	fraction := ""
	if s != "" && s[0] == '.' && !integer {
		fraction, s = digits(s[1:])
	}
	if s != "" || len(whole)+len(fraction) == 0 {
		return false
	}
	v.text, v.rest = strings.TrimLeft(whole, "0"), strings.TrimRight(fraction, "0")
	v.negative = v.negative && len(v.text)+len(v.rest) > 0
	return true
}

func (v *value) parseFloat(s string, bits int) bool {
	if s != "INF" && s != "-INF" && s != "NaN" {
		var part value
		e := strings.IndexAny(s, "eE")
		if e < 0 {
			e = len(s)
		} else if !part.parseDecimal(s[e+1:], true) {
			return false
		}
		if !part.parseDecimal(s[:e], false) {
			return false
		}
	}
	// A number out of range rounds to an infinity, which is the result that comes with the error.
	if f, _ := strconv.ParseFloat(s, bits); f != 0 {
		v.number = int64(math.Float64bits(f))
	}
	return true
}

func (v *value) parseBoolean(s string) bool {
	if s == "true" || s == "1" {
		v.number = 1
		return true
	}
	return s == "false" || s == "0"
}

// parseHex and parseBase64 keep the length in bytes in number.
func (v *value) parseHex(s string) bool {
	v.text, v.number = strings.ToUpper(s), int64(len(s)/2)
	return len(s)%2 == 0 && strings.Trim(s, "0123456789ABCDEFabcdef") == ""
}

var strictBase64 = base64.StdEncoding.Strict()

func (v *value) parseBase64(s string) bool {
	s = strings.ReplaceAll(s, " ", "")
	v.text = s
	var in [512]byte
	var out [384]byte
	for s != "" {
		taken := copy(in[:], s)
		s = s[taken:]
		n, err := strictBase64.Decode(out[:], in[:taken])
		if err != nil || s != "" && n != len(out) {
			return false
		}
		v.number += int64(n)
	}
	return true
}

// isURI is as lenient as the standard, which lets a URI hold any character that could be escaped.
func isURI(s string) bool {
	if strings.Count(s, "#") > 1 {
		return false
	}
	if _, err := url.PathUnescape(s); err != nil {
		return false
	}
	end := strings.IndexAny(s, ":/?#")
	if end < 0 || s[end] != ':' {
		return true
	}
	return end > 0 && isLetter(s[0]) && strings.Trim(s[:end], letters+"0123456789+-.") == ""
}

const letters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"

func isLetter(c byte) bool { return (c|0x20)-'a' < 26 }

func isLanguage(s string) bool {
	allowed := letters
	for part := range strings.SplitSeq(s, "-") {
		if part == "" || len(part) > 8 || strings.Trim(part, allowed) != "" {
			return false
		}
		allowed = letters + "0123456789"
	}
	return true
}

func isNameToken(s string) bool {
	return s != "" && !strings.ContainsFunc(s, func(r rune) bool { return r != ':' && !tree.IsNameChar(r) })
}

func isName(s string) bool {
	first, _ := utf8.DecodeRuneInString(s)
	return isNameToken(s) && (first == ':' || tree.IsNameStart(first))
}
