package functoid

import (
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"

	"trestle/internal/xml/xpath"
)

var texts = map[string]xpath.Function{
	"StringLowerCase": ofText(strings.ToLower),
	"StringUpperCase": ofText(strings.ToUpper),
	"StringTrimLeft":  ofText(func(s string) string { return strings.TrimLeftFunc(s, unicode.IsSpace) }),
	"StringTrimRight": ofText(func(s string) string { return strings.TrimRightFunc(s, unicode.IsSpace) }),
	"StringSize":      ofText(func(s string) string { return strconv.Itoa(length(s)) }),
	"StringFind":      folded(2, 2, position),
	"StringConcat":    folded(1, -1, concat),
	"StringLeft":      ofCount(func(s string, n int) string { return slice(s, 0, n) }),
	"StringRight":     ofCount(func(s string, n int) string { return slice(s, max(length(s)-n, 0), len(s)) }),
	"StringSubstring": folded(3, 3, extract),
	"ConvertAsc":      ofText(firstCode),
}

// length counts UTF-16 code units, as .NET does.
func length(s string) (units int) {
	for _, r := range s {
		units += utf16.RuneLen(r)
	}
	return units
}

// slice cuts between two counts of UTF-16 code units, which may lie past the end. Half a character becomes U+FFFD.
func slice(s string, from, to int) string {
	to = min(to, len(s))
	if from >= to {
		return ""
	}
	for i := range to {
		if s[i] >= utf8.RuneSelf {
			units := utf16.Encode([]rune(s))
			return string(utf16.Decode(units[min(from, len(units)):min(to, len(units))]))
		}
	}
	return s[from:to]
}

func firstCode(s string) string {
	for _, r := range s {
		return strconv.Itoa(int(utf16.AppendRune(nil, r)[0]))
	}
	return ""
}

func position(args []*code) *code {
	text, sought := args[0].String, args[1].String
	return xpath.OfString(func(c *xpath.Context, n xpath.Node) string {
		s, t := text(c, n), sought(c, n)
		before, _, found := strings.Cut(s, t)
		if !found || t == "" {
			return "0"
		}
		return strconv.Itoa(length(before) + 1)
	})
}

func concat(args []*code) *code {
	return xpath.OfString(func(c *xpath.Context, n xpath.Node) string {
		parts := make([]string, len(args))
		for i, arg := range args {
			parts[i] = arg.String(c, n)
		}
		return c.Join(parts)
	})
}

// ofCount makes a function of text and a number of characters, which must be above zero.
func ofCount(f func(string, int) string) xpath.Function {
	return folded(2, 2, func(args []*code) *code {
		text, count := args[0].String, numeric(args[1])
		return xpath.OfString(func(c *xpath.Context, n xpath.Node) string {
			if x, ok := count(c, n); ok && truncate(x) > 0 {
				return f(text(c, n), truncate(x))
			}
			return ""
		})
	})
}

func extract(args []*code) *code {
	text, first, last := args[0].String, numeric(args[1]), numeric(args[2])
	return xpath.OfString(func(c *xpath.Context, n xpath.Node) string {
		from, hasFrom := first(c, n)
		to, hasTo := last(c, n)
		if !hasFrom || !hasTo || truncate(from) < 1 {
			return ""
		}
		return slice(text(c, n), truncate(from)-1, truncate(to))
	})
}
