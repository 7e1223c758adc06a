package flatfile

import (
	"bytes"
	"fmt"
	"strings"
	"unicode/utf8"

	"trestle/internal/charset"
)

// Separators are the characters that people's tools put between columns.
const Separators = ",;\t|"

// checkEncoding refuses text that decoded without an error, but plainly has another encoding than the one named.
func (r *Reader) checkEncoding() error {
	text, name := r.p.text, r.options.Charset
	if r.offset == 0 && len(text) > 3 && (text[0] == 0 && text[2] == 0 && text[1] != 0 || text[1] == 0 && text[3] == 0 && text[0] != 0) {
		return r.faultHere("the text looks like UTF-16 without a byte order mark: save it with one, or set the schema's codepage to 1200 (1201 if big-endian)")
	}
	if r.encodingKnown || name == "" || name == "65001" || r.options.Lenient && !strings.HasPrefix(name, "120") {
		return nil
	}
	original, err := charset.Encode(r.buffer, name)
	if err == nil && bytes.Equal(original, r.buffer) {
		return nil
	}
	r.encodingKnown = true
	// Text in a double-byte code page can pass for UTF-8 by chance.
	count := utf8.RuneCountInString(text)
	simple := len(original) == count || len(original) == 2*count && strings.HasPrefix(name, "120")
	if !r.eof {
		original = original[:max(len(original)-utf8.UTFMax, 0)]
		original = bytes.TrimRightFunc(original, func(c rune) bool { return c == utf8.RuneError })
	}
	if err == nil && simple && utf8.Valid(original) && bytes.IndexByte(original, 0) < 0 && !bytes.HasPrefix(r.buffer, original) {
		return r.faultHere(fmt.Sprintf("the text is UTF-8, but is to be read as code page %s: set the schema's codepage to 65001, or save the file with a byte order mark", name))
	}
	return nil
}

// otherSeparator returns a cause if the first lines fail because something else than the schema's delimiter parts their fields.
func (r *Reader) otherSeparator() string {
	if r.anyRead {
		return ""
	}
	var lines []string
	for line := range strings.Lines(r.p.text[r.start:r.p.end]) {
		if strings.TrimSpace(line) != "" {
			if lines = append(lines, line); len(lines) == 20 {
				break
			}
		}
	}
	n := r.p.failure.node
	if n.kind == field {
		n = n.record
	}
	if n == nil || n.delimiter.text == "" || n.delimiter.isLineEnd() {
		return ""
	}
	for _, s := range n.stops {
		if len(s.text) == 1 && strings.Contains(Separators, s.text) {
			return "" // the schema has a use for other separators
		}
	}
	need := -1
	for _, m := range n.members {
		need += min(m.min, 1)
	}
	return blameSeparator(lines, n.delimiter.text, max(need, 1))
}

// blameSeparator returns a cause if most lines have enough of another separator, and hardly any enough of the expected one.
func blameSeparator(lines []string, expected string, need int) string {
	having := func(separator string) (count int) {
		for _, line := range lines {
			if strings.Count(line, separator) >= need {
				count++
			}
		}
		return count
	}
	for other := range strings.SplitSeq(Separators, "") {
		if count := having(other); other != expected && 2*count > len(lines) && 2*having(expected) < count {
			return fmt.Sprintf("the fields are separated by %q, but the schema's delimiter is %q", other, expected)
		}
	}
	return ""
}
