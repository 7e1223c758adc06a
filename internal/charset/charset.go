// Package charset converts between UTF-8 and other character sets, and never replaces a character.
//
// A name is an IANA name or a Windows code page number. The empty name is UTF-8.
package charset

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/transform"
)

// Error reports bytes that are not text in the character set.
type Error struct {
	Charset string
	Offset  int64 // from the start of the input, counting any byte order mark
	Byte    byte
}

func (e *Error) Error() string {
	return fmt.Sprintf("the byte 0x%02X at offset %d is not valid %s: the text has another encoding, or is damaged", e.Byte, e.Offset, e.Charset)
}

var marks = []struct{ bytes, name string }{
	{"\xEF\xBB\xBF", "UTF-8"},
	{"\xFF\xFE\x00\x00", "UTF-32LE"},
	{"\x00\x00\xFE\xFF", "UTF-32BE"},
	{"\xFF\xFE", "UTF-16LE"},
	{"\xFE\xFF", "UTF-16BE"},
}

// choose lets a byte order mark override the name, and returns the mark's length.
func choose(head []byte, name string) (set encoding.Encoding, label string, skip int, err error) {
	for _, mark := range marks {
		if bytes.HasPrefix(head, []byte(mark.bytes)) {
			name, skip = mark.name, len(mark.bytes)
			break
		}
	}
	set, label, err = lookup(name)
	return set, label, skip, err
}

// NewReader reads r as UTF-8. A byte order mark overrides the name and is removed.
// The reader gives all text before undecodable bytes, and then an *Error.
func NewReader(r io.Reader, name string) (io.Reader, error) {
	head := make([]byte, 4)
	n, err := io.ReadFull(r, head)
	if err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, io.ErrUnexpectedEOF) {
		return nil, err
	}
	set, label, skip, err := choose(head[:n], name)
	if err != nil {
		return nil, err
	}
	r = io.MultiReader(bytes.NewReader(head[skip:n]), r)
	return transform.NewReader(r, newStrict(set, label, skip)), nil
}

// Decode is NewReader for bytes in memory. For UTF-8, the result is part of data.
func Decode(data []byte, name string) ([]byte, error) {
	set, label, skip, err := choose(data, name)
	if err != nil {
		return nil, err
	}
	if set == nil && utf8.Valid(data[skip:]) {
		return data[skip:], nil
	}
	text, _, err := transform.Bytes(newStrict(set, label, skip), data[skip:])
	if err != nil {
		return nil, err
	}
	return text, nil
}

// Encode converts UTF-8 text to the character set. For UTF-8, the result is text itself.
// It adds no byte order mark: begin the text with U+FEFF for one. UTF-16 means little-endian.
func Encode(text []byte, name string) ([]byte, error) {
	set, label, err := lookup(name)
	if err != nil {
		return nil, err
	}
	if set == nil {
		return text, nil
	}
	data, done, err := transform.Bytes(set.NewEncoder(), text)
	if err != nil {
		r, _ := utf8.DecodeRune(text[done:])
		return nil, fmt.Errorf("%s has no character %q (%U)", label, r, r)
	}
	return data, nil
}
