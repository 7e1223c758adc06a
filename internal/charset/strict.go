package charset

import (
	"bytes"
	"errors"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/transform"
)

var replacement = []byte(string(utf8.RuneError))

// strict fails where the decoders of x/text would write U+FFFD for bytes that they cannot read.
type strict struct {
	set     encoding.Encoding // nil for UTF-8
	decoder transform.Transformer
	label   string
	offset  int64
}

func newStrict(set encoding.Encoding, label string, offset int) *strict {
	s := &strict{set: set, label: label, offset: int64(offset)}
	if set != nil {
		s.decoder = set.NewDecoder()
	}
	return s
}

func (s *strict) Reset() {}

func (s *strict) Transform(dst, src []byte, atEOF bool) (written, read int, err error) {
	if s.set == nil {
		written, read, err = copyValid(dst, src, atEOF)
	} else {
		written, read, err = s.decode(dst, src, atEOF)
	}
	s.offset += int64(read)
	if errors.Is(err, encoding.ErrInvalidUTF8) {
		err = &Error{Charset: s.label, Offset: s.offset, Byte: src[min(read, len(src)-1)]}
	}
	return written, read, err
}

// copyValid leaves to the slower validator only the last character, which may be cut, or text with a fault.
func copyValid(dst, src []byte, atEOF bool) (written, read int, err error) {
	n := max(min(len(dst), len(src))-1, 0)
	for n > 0 && !utf8.RuneStart(src[n]) {
		n--
	}
	if !utf8.Valid(src[:n]) {
		n = 0
	}
	copy(dst, src[:n])
	written, read, err = encoding.UTF8Validator.Transform(dst[n:], src[n:], atEOF)
	return n + written, n + read, err
}

func (s *strict) decode(dst, src []byte, atEOF bool) (written, read int, err error) {
	written, read, err = s.decoder.Transform(dst, src, atEOF)
	// Decoding again up to each U+FFFD finds its bytes, which may be that very character.
	for to, from := 0, 0; ; {
		ahead := bytes.Index(dst[to:written], replacement)
		if ahead < 0 {
			return written, read, err
		}
		_, passed, _ := s.set.NewDecoder().Transform(dst[to:to+ahead], src[from:], atEOF)
		to, from = to+ahead, from+passed
		genuine, refused := s.set.NewEncoder().Bytes(replacement)
		if refused != nil || !bytes.HasPrefix(src[from:], genuine) {
			return to, from, encoding.ErrInvalidUTF8
		}
		to, from = to+len(replacement), from+len(genuine)
	}
}
