// Package text16 treats Go strings as .NET's, which are rows of UTF-16 code units.
// Half of a surrogate pair is held as the three bytes that UTF-8 would give it, until it meets its other half.
package text16

import (
	"unicode/utf16"
	"unicode/utf8"
)

// IsASCII reports whether every byte of s is one code unit.
func IsASCII(s string) bool {
	var all byte
	for i := range len(s) {
		all |= s[i]
	}
	return all < utf8.RuneSelf
}

// half returns the surrogate that s begins with, or 0.
func half[T string | []byte](s T) rune {
	if len(s) < 3 || s[0] != 0xED || s[1] < 0xA0 {
		return 0
	}
	return 0xD000 | rune(s[1]&0x3F)<<6 | rune(s[2]&0x3F)
}

// Units returns the code units of s.
func Units(s string) []uint16 {
	units := make([]uint16, 0, len(s))
	for s != "" {
		r, size := utf8.DecodeRuneInString(s)
		if h := half(s); h != 0 {
			units, size = append(units, uint16(h)), 3
		} else {
			units = utf16.AppendRune(units, r)
		}
		s = s[size:]
	}
	return units
}

// Len returns the number of code units in s.
func Len(s string) (n int) {
	for i := range len(s) {
		if s[i]&0xC0 != 0x80 {
			n++
		}
		if s[i] >= 0xF0 {
			n++
		}
	}
	return n
}

// String returns the text of code units.
func String(units []uint16) string {
	text := make([]byte, 0, len(units))
	for _, unit := range units {
		text = AppendRune(text, rune(unit))
	}
	return string(text)
}

// AppendRune appends a character or a surrogate.
func AppendRune(dst []byte, r rune) []byte {
	if !utf16.IsSurrogate(r) {
		return utf8.AppendRune(dst, r)
	}
	if last := len(dst) - 3; last >= 0 {
		if pair := utf16.DecodeRune(half(dst[last:]), r); pair != utf8.RuneError {
			return utf8.AppendRune(dst[:last], pair)
		}
	}
	return append(dst, 0xED, 0x80|byte(r>>6)&0x3F, 0x80|byte(r)&0x3F)
}

// Append appends s.
func Append(dst []byte, s string) []byte {
	if h := half(s); h != 0 {
		dst, s = AppendRune(dst, h), s[3:]
	}
	return append(dst, s...)
}

// Concat returns a followed by b.
func Concat(a, b string) string {
	if half(b) != 0 {
		return string(Append([]byte(a), b))
	}
	return a + b
}

// Char returns the text of one code unit.
func Char(unit int64) string {
	var buffer [4]byte
	return string(AppendRune(buffer[:0], rune(unit)))
}

// Valid returns s as UTF-8, with U+FFFD for each surrogate that lacks its other half.
func Valid(s string) string {
	if utf8.ValidString(s) {
		return s
	}
	return string(utf16.Decode(Units(s)))
}
