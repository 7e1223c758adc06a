package flatfile

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"trestle/internal/dotnet/datefmt"
	"trestle/internal/xml/tree"
)

// field writes one value. A field that the message lacks is not wrapped.
func (w *Writer) field(n *node, value string, present bool) {
	if !w.titles {
		value = w.convert(n, value)
	}
	if n.record != nil && n.record.kind == positional {
		w.positionalValue(n, value)
		return
	}
	if n.minWidth > 0 && !w.titles {
		value = n.padded(value, n.minWidth-utf8.RuneCountInString(value))
	}
	special := n.nextSpecial(value, 0) < len(value)
	switch {
	case n.wrap != "" && (present && !n.wrapIfNeeded || special || n.needsWrap(value)):
		w.wrapped(n, value)
	case special && n.escaper != "":
		w.escaped(n, value)
	default:
		if special {
			w.refuse(n, value, "the value holds a delimiter, and the schema gives the field no wrap or escape character", "it was written as it is")
		}
		w.out = append(w.out, value...)
	}
}

func (w *Writer) convert(n *node, value string) string {
	if n.typed {
		value = tree.TrimSpace(value)
	}
	if n.date != nil && value != "" {
		when, err := datefmt.ParseISO(value)
		if err != nil {
			w.fail(n, value, "expected an ISO 8601 date or time, such as 2026-12-31")
		}
		value = string(n.date.Append(make([]byte, 0, 40), when))
	}
	if w.g.foldCase != nil {
		value = w.g.foldCase(value)
	}
	for _, bounds := range w.g.restricted {
		if i := strings.IndexFunc(value, func(r rune) bool { return r >= bounds[0] && r <= bounds[1] }); i >= 0 {
			r, _ := utf8.DecodeRuneInString(value[i:])
			w.fail(n, value, fmt.Sprintf("the schema restricts the character %U", r))
		}
	}
	return value
}

// nextSpecial returns where the value, from i on, next has something that a reader would act on, or its length.
func (n *node) nextSpecial(value string, i int) int {
	for ; i < len(value); i++ {
		c, rest := n.classes[value[i]], value[i:]
		if c&mayEscape != 0 && strings.HasPrefix(rest, n.escaper) {
			break
		}
		// The end of a value and the delimiter after it could also make a delimiter between them.
		if c&mayStop != 0 && slices.ContainsFunc(n.stops, func(s stop) bool { return s.match(rest) > 0 || strings.HasPrefix(s.text, rest) }) {
			break
		}
	}
	return i
}

// needsWrap reports whether a value without delimiters would still change if it were read back bare.
func (n *node) needsWrap(value string) bool {
	if strings.Contains(value, n.wrap) || n.minWidth == 0 && strings.HasPrefix(value, " ") {
		return true
	}
	return n.pad != "" && n.minWidth == 0 && (n.right && strings.HasPrefix(value, n.pad) || !n.right && strings.HasSuffix(value, n.pad))
}

func (w *Writer) wrapped(n *node, value string) {
	if n.escaper != "" {
		value = strings.ReplaceAll(value, n.escaper, n.escaper+n.escaper)
	}
	if strings.Contains(value, n.wrap) {
		value = strings.ReplaceAll(value, n.wrap, cmp.Or(n.escaper, n.wrap)+n.wrap)
	}
	w.out = append(append(append(w.out, n.wrap...), value...), n.wrap...)
}

func (w *Writer) escaped(n *node, value string) {
	for from := 0; from < len(value); {
		at := n.nextSpecial(value, from)
		if w.out = append(w.out, value[from:at]...); at == len(value) {
			return
		}
		from = at + max(lineEndAt(value[at:]), 1)
		w.out = append(append(w.out, n.escaper...), value[at:from]...)
	}
}

func (n *node) padded(value string, count int) string {
	if count <= 0 {
		return value
	}
	padding := strings.Repeat(cmp.Or(n.pad, " "), count)
	if n.right {
		return padding + value
	}
	return value + padding
}

func (w *Writer) positionalValue(n *node, value string) {
	if n.nextSpecial(value, 0) < len(value) {
		w.refuse(n, value, "the value holds a line end or delimiter, which would cut the record short", "it was written as it is")
	}
	size := w.measure(value)
	if size > n.width && !w.titles {
		w.refuse(n, value, fmt.Sprintf("the value needs a width of %d, and the field has %d", size, n.width), "it was cut")
	}
	for size > n.width {
		r, length := utf8.DecodeLastRuneInString(value)
		if n.right && !w.titles {
			r, length = utf8.DecodeRuneInString(value)
			value = value[length:]
		} else {
			value = value[:len(value)-length]
		}
		size -= w.ruler.measure(w.g, r)
	}
	pad := n.pad
	if pad == "" || w.titles {
		pad = " "
	}
	w.fill(" ", n.offset)
	if n.right {
		w.fill(pad, n.width-size)
	}
	if w.out = append(w.out, value...); !n.right {
		w.fill(pad, n.width-size)
	}
}

func (w *Writer) fill(pad string, width int) {
	for size := w.measure(pad); width >= size; width -= size {
		w.out = append(w.out, pad...)
	}
}

func (w *Writer) measure(text string) (size int) {
	for _, r := range text {
		size += w.ruler.measure(w.g, r)
	}
	return size
}

// placeTag writes a positional record's tag into a gap or an empty field, unless a field's value supplied it.
func (w *Writer) placeTag(n *node, start int) {
	w.fill(" ", n.tagOffset+w.measure(n.tag)-w.measure(string(w.out[start:])))
	skip := func(pos, width int) int {
		for width > 0 && pos < len(w.out) {
			r, size := utf8.DecodeRune(w.out[pos:])
			pos, width = pos+size, width-w.ruler.measure(w.g, r)
		}
		return pos
	}
	from := skip(start, n.tagOffset)
	to := skip(from, w.measure(n.tag))
	if found := string(w.out[from:to]); strings.Trim(found, " ") == "" {
		w.out = slices.Replace(w.out, from, to, []byte(n.tag)...)
	} else if found != n.tag {
		w.refuse(n, found, fmt.Sprintf("the field at the tag's position must hold the tag %q", n.tag), "it was written as it is")
	}
}
