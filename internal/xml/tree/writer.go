package tree

import (
	"strconv"
	"strings"
	"sync"
)

var writers = sync.Pool{New: func() any { return new(Writer) }}

// AppendXML appends n and all that it contains as UTF-8, without an XML declaration.
// An attribute or declaration alone gives its escaped value.
func (d *Doc) AppendXML(dst []byte, n Node) []byte {
	w := writers.Get().(*Writer)
	defer writers.Put(w)
	w.Begin(dst)
	if kind := d.Kind(n); kind == Attribute || kind == Namespace {
		w.Text(d.Value(n))
	} else {
		d.Replay(n, w)
	}
	return w.Finish()
}

// String returns the whole document as XML.
func (d *Doc) String() string { return view(d.AppendXML(nil, Root)) }

// Writer is a Sink that writes XML text. It adds the namespace declarations that names need, and writes
// U+FFFD for a character that XML forbids. Callers give an attribute once. Its zero value is ready.
type Writer struct {
	out   []byte
	open  []writtenTag
	scope []declaration
	state tagState
}

type writtenTag struct {
	name  *Name
	scope int // how many declarations were in scope before it
}

type declaration struct{ prefix, space string }

type tagState uint8

const (
	inContent tagState = iota
	declaring          // in a start tag whose own prefix may yet be declared
	inAttributes
)

// Begin starts writing at the end of dst.
func (w *Writer) Begin(dst []byte) {
	w.out, w.open, w.scope, w.state = dst, w.open[:0], w.scope[:0], inContent
}

// Len is the length of what Finish would return.
func (w *Writer) Len() int { return len(w.out) }

// Finish returns the text.
func (w *Writer) Finish() []byte {
	out := w.out
	w.out = nil
	return out
}

// Start opens an element.
func (w *Writer) Start(name *Name) {
	w.content()
	w.out = append(w.out, name.opening[:len(name.opening)-1]...)
	w.open = append(w.open, writtenTag{name, len(w.scope)})
	w.state = declaring
}

// Declare writes a namespace declaration, unless it would contradict the element's name or another declaration.
func (w *Writer) Declare(prefix *Name, space string) {
	tag := w.open[len(w.open)-1]
	_, at := w.lookup(prefix.Local)
	contradicts := prefix.Local == tag.name.Prefix && space != tag.name.Space
	if at < tag.scope && !contradicts && (space != "" || prefix.Local == "") && prefix.Local != "xml" {
		w.declare(prefix.Local, space)
	}
}

func (w *Writer) declare(prefix, space string) {
	w.scope = append(w.scope, declaration{prefix, space})
	w.out = append(w.out, " xmlns"...)
	if prefix != "" {
		w.out = append(append(w.out, ':'), prefix...)
	}
	w.out = append(escape(append(w.out, `="`...), space, stopsValue), '"')
}

// lookup returns the namespace of a prefix, and the place of its declaration in the scope or -1.
func (w *Writer) lookup(prefix string) (string, int) {
	for i := len(w.scope) - 1; i >= 0; i-- {
		if w.scope[i].prefix == prefix {
			return w.scope[i].space, i
		}
	}
	if prefix == "xml" {
		return XMLNamespace, -1
	}
	return "", -1
}

func (w *Writer) bindOwnPrefix() {
	name := w.open[len(w.open)-1].name
	if space, _ := w.lookup(name.Prefix); space != name.Space {
		w.declare(name.Prefix, name.Space)
	}
	w.state = inAttributes
}

// Attribute writes an attribute of the element just opened.
func (w *Writer) Attribute(name *Name, value string) {
	if w.state == declaring {
		w.bindOwnPrefix()
	}
	written := name.written
	if name.Space != "" {
		if prefix := w.attributePrefix(name); prefix != name.Prefix {
			written = prefix + ":" + EscapeName(name.Local)
		}
	}
	w.out = append(append(append(w.out, ' '), written...), `="`...)
	w.out = append(escape(w.out, value, stopsValue), '"')
}

// attributePrefix finds or declares a prefix for an attribute: its own, unless that means something else here.
func (w *Writer) attributePrefix(name *Name) string {
	prefix := name.Prefix
	for n := 0; ; n++ {
		switch space, _ := w.lookup(prefix); {
		case prefix == "" || prefix == "xmlns":
		case space == name.Space:
			return prefix
		case space == "":
			w.declare(prefix, name.Space)
			return prefix
		}
		prefix = "ns" + strconv.Itoa(n)
	}
}

// content ends any start tag that is still open.
func (w *Writer) content() {
	if w.state != inContent {
		w.endStartTag(">")
	}
}

func (w *Writer) endStartTag(end string) {
	if w.state == declaring {
		w.bindOwnPrefix()
	}
	w.out, w.state = append(w.out, end...), inContent
}

// End closes the innermost open element.
func (w *Writer) End() {
	tag := w.open[len(w.open)-1]
	if w.state == inContent {
		w.out = append(w.out, tag.name.closing...)
	} else {
		w.endStartTag("/>")
	}
	w.open, w.scope = w.open[:len(w.open)-1], w.scope[:tag.scope]
}

// Text writes text.
func (w *Writer) Text(value string) {
	if value != "" {
		w.content()
		w.out = escape(w.out, value, stopsWrite)
	}
}

// Raw writes text without escaping it.
func (w *Writer) Raw(value string) {
	w.content()
	w.out = append(w.out, value...)
}

// Leaf writes an element that holds only text.
func (w *Writer) Leaf(name *Name, value string) {
	w.content()
	if space, _ := w.lookup(name.Prefix); space != name.Space || value == "" {
		w.Start(name)
		w.Text(value)
		w.End()
		return
	}
	w.out = append(escape(append(w.out, name.opening...), value, stopsWrite), name.closing...)
}

// Comment writes a comment, parting any hyphens that would end it.
func (w *Writer) Comment(value string) {
	for strings.Contains(value, "--") {
		value = strings.ReplaceAll(value, "--", "- -")
	}
	if strings.HasSuffix(value, "-") {
		value += " "
	}
	w.content()
	w.out = append(escape(append(w.out, "<!--"...), value, stopsCheck), "-->"...)
}

// Instruction writes a processing instruction, parting any "?>" in it.
func (w *Writer) Instruction(target *Name, value string) {
	w.content()
	w.out = append(append(w.out, "<?"...), target.written...)
	if value != "" {
		w.out = escape(append(w.out, ' '), strings.ReplaceAll(value, "?>", "? >"), stopsCheck)
	}
	w.out = append(w.out, "?>"...)
}

var escapes = [...]string{
	'<': "&lt;", '>': "&gt;", '&': "&amp;", '"': "&quot;", '\t': "&#x9;", '\n': "&#xA;", '\r': "&#xD;",
}

// escape appends text, replacing the characters of a class as they need.
func escape(dst []byte, text string, class uint8) []byte {
	from := 0
	for i := 0; i < len(text); i++ {
		c := text[i]
		if classOf[c]&class == 0 {
			continue
		}
		if int(c) < len(escapes) && escapes[c] != "" {
			dst, from = append(append(dst, text[from:i]...), escapes[c]...), i+1
		} else if width := charWidth(text[i:]); width > 0 {
			i += width - 1
		} else {
			dst, from = append(append(dst, text[from:i]...), replacement...), i+1
		}
	}
	return append(dst, text[from:]...)
}
