package tree

import (
	"fmt"
	"strings"
	"unicode/utf8"
)

// Classes of byte, as bits of classOf. Bytes beyond ASCII stop every scan, since they need decoding.
const (
	stopsCheck = 1 << iota // may not be a legal character
	stopsText              // needs attention when text is read
	stopsValue             // needs attention when an attribute is read or written
	stopsWrite             // needs attention when text is written
	inName
	isSpace
)

var classOf = func() (classes [256]uint8) {
	mark := func(chars string, class uint8) {
		for _, c := range []byte(chars) {
			classes[c] |= class
		}
	}
	for c := range rune(len(classes)) {
		if c >= utf8.RuneSelf || !isChar(c) {
			classes[c] = stopsCheck | stopsText | stopsValue | stopsWrite
		}
		if c >= utf8.RuneSelf || c == ':' || IsNameChar(c) {
			classes[c] |= inName
		}
	}
	mark("<&]\r", stopsText)
	mark("<>&\"'\t\n\r", stopsValue)
	mark("<>&\r", stopsWrite)
	mark(" \t\n\r", isSpace)
	return classes
}()

func isChar(r rune) bool {
	if r < ' ' {
		return r == '\t' || r == '\n' || r == '\r'
	}
	return r < 0xD800 || r >= 0xE000 && r <= 0xFFFD || r >= 0x10000 && r <= utf8.MaxRune
}

// charWidth is the length of the character that begins text, or 0 if XML forbids it or it is not UTF-8.
func charWidth(text string) int {
	r, width := utf8.DecodeRuneInString(text)
	if !isChar(r) || r == utf8.RuneError && width == 1 {
		return 0
	}
	return width
}

// IndexIllegal returns the offset of the first character that XML forbids or byte that is not UTF-8, or -1.
func IndexIllegal(text string) int {
	for i := 0; i < len(text); i++ {
		if classOf[text[i]]&stopsCheck != 0 {
			width := charWidth(text[i:])
			if width == 0 {
				return i
			}
			i += width - 1
		}
	}
	return -1
}

// CheckText returns an error that names the first character of text that XML forbids, if there is one.
func CheckText(text string) error {
	at := IndexIllegal(text)
	if at < 0 {
		return nil
	}
	r, _ := utf8.DecodeRuneInString(text[at:])
	if r == utf8.RuneError {
		return fmt.Errorf("byte 0x%02X is not UTF-8", text[at])
	}
	return fmt.Errorf("character U+%04X is not allowed in XML", r)
}

// IsNameStart reports whether r may begin a prefix or local name.
func IsNameStart(r rune) bool {
	if r < utf8.RuneSelf {
		return r|0x20 >= 'a' && r|0x20 <= 'z' || r == '_'
	}
	return r >= 0xC0 && r <= 0x2FF && r != 0xD7 && r != 0xF7 ||
		r >= 0x370 && r <= 0x1FFF && r != 0x37E ||
		r == 0x200C || r == 0x200D || r >= 0x2070 && r <= 0x218F ||
		r >= 0x2C00 && r <= 0x2FEF || r >= 0x3001 && r <= 0xD7FF ||
		r >= 0xF900 && r <= 0xFDCF || r >= 0xFDF0 && r <= 0xFFFD || r >= 0x10000 && r <= 0xEFFFF
}

// IsNameChar reports whether r may continue a prefix or local name.
func IsNameChar(r rune) bool {
	return IsNameStart(r) || r >= '0' && r <= '9' || r == '-' || r == '.' || r == 0xB7 ||
		r >= 0x300 && r <= 0x36F || r == 0x203F || r == 0x2040
}

// IsName reports whether text may be a prefix or local name (an NCName).
func IsName(text string) bool {
	for i, r := range text {
		if !IsNameChar(r) || i == 0 && !IsNameStart(r) {
			return false
		}
	}
	return text != "" && utf8.ValidString(text)
}

// SplitName parts a qualified name, and reports whether it is one.
func SplitName(qualified string) (prefix, local string, ok bool) {
	prefix, local, found := strings.Cut(qualified, ":")
	if !found {
		return "", qualified, IsName(qualified)
	}
	return prefix, local, IsName(prefix) && IsName(local)
}

// EscapeName makes any text a name the way .NET and SQL Server do: "Unit Price" gives "Unit_x0020_Price".
func EscapeName(text string) string {
	if IsName(text) {
		return text
	}
	var name strings.Builder
	for i, r := range text {
		if IsNameStart(r) || i > 0 && IsNameChar(r) {
			name.WriteRune(r)
		} else {
			fmt.Fprintf(&name, "_x%04X_", r)
		}
	}
	return name.String()
}

// TrimSpace removes XML's four white space characters from both ends of text.
func TrimSpace(text string) string {
	for text != "" && classOf[text[0]]&isSpace != 0 {
		text = text[1:]
	}
	for text != "" && classOf[text[len(text)-1]]&isSpace != 0 {
		text = text[:len(text)-1]
	}
	return text
}

// Fields splits text at XML's white space.
func Fields(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return r <= ' ' })
}
