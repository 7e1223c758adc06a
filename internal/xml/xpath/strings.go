package xpath

import (
	"math"
	"strings"
	"unicode/utf8"

	"trestle/internal/xml/tree"
)

func concat(parts []*Code) *Code {
	return OfString(func(c *Context, n Node) string {
		texts := make([]string, 0, 8)
		for _, part := range parts {
			texts = append(texts, part.String(c, n))
		}
		return c.Join(texts)
	})
}

func substringBefore(text, mark string) string { return text[:max(0, strings.Index(text, mark))] }

func substringAfter(text, mark string) string {
	_, after, _ := strings.Cut(text, mark)
	return after
}

func substring(args []*Code) *Code {
	whole, start := args[0].String, args[1].Number
	return OfString(func(c *Context, n Node) string {
		text, from, to := whole(c, n), Round(start(c, n)), math.Inf(1)
		if len(args) == 3 {
			to = from + Round(args[2].Number(c, n))
		}
		if from = max(from, 1); to > from {
			text = text[offsetOf(text, from-1):]
			return text[:offsetOf(text, to-from)]
		}
		return ""
	})
}

// offsetOf returns how many bytes some characters at the start of text take.
func offsetOf(text string, chars float64) int {
	if chars < float64(len(text)) {
		left := int(chars)
		for offset := range text {
			if left--; left < 0 {
				return offset
			}
		}
	}
	return len(text)
}

func stringLength(arg *Code) *Code {
	text := arg.String
	return OfNumber(func(c *Context, n Node) float64 { return float64(utf8.RuneCountInString(text(c, n))) })
}

func normalizeSpace(arg *Code) *Code {
	whole := arg.String
	return OfString(func(c *Context, n Node) string {
		text := tree.TrimSpace(whole(c, n))
		for i := range len(text) {
			if text[i] <= ' ' && (text[i] != ' ' || text[i+1] <= ' ') {
				return c.keep(appendCollapsed(c.room(len(text)), text))
			}
		}
		return text
	})
}

func appendCollapsed(dst []byte, trimmed string) []byte {
	for i := range len(trimmed) {
		if !isSpace(trimmed[i]) {
			dst = append(dst, trimmed[i])
		} else if !isSpace(trimmed[i-1]) {
			dst = append(dst, ' ')
		}
	}
	return dst
}

// translation says what translate() makes of each character. Zero keeps it, and a negative drops it.
type translation struct {
	ascii  [utf8.RuneSelf]rune
	others map[rune]rune
}

func (t *translation) fill(from, to string) {
	for _, old := range from {
		replacement, width := utf8.DecodeRuneInString(to)
		if to = to[width:]; width == 0 {
			replacement = -1
		}
		switch {
		case t.of(old) != 0:
		case old < utf8.RuneSelf:
			t.ascii[old] = replacement
		case t.others == nil:
			t.others = map[rune]rune{old: replacement}
		default:
			t.others[old] = replacement
		}
	}
}

func (t *translation) of(r rune) rune {
	if r < utf8.RuneSelf {
		return t.ascii[r]
	}
	return t.others[r]
}

func (t *translation) apply(c *Context, text string) string {
	result := c.room(len(text))
	for _, r := range text {
		if replacement := t.of(r); replacement == 0 {
			result = utf8.AppendRune(result, r)
		} else if replacement > 0 {
			result = utf8.AppendRune(result, replacement)
		}
	}
	return c.keep(result)
}

func translate(args []*Code) *Code {
	text, from, to := args[0].String, args[1], args[2]
	if from.Constant != nil && to.Constant != nil {
		t := new(translation)
		t.fill(from.Constant.String(), to.Constant.String())
		return OfString(func(c *Context, n Node) string { return t.apply(c, text(c, n)) })
	}
	return OfString(func(c *Context, n Node) string {
		var t translation
		t.fill(from.String(c, n), to.String(c, n))
		return t.apply(c, text(c, n))
	})
}
