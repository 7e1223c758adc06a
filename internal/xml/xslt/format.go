package xslt

import (
	"bytes"
	"cmp"
	"fmt"
	"strings"
	"unicode/utf8"

	"trestle/internal/charset"
	"trestle/internal/xml/tree"
)

const (
	methodXML  = "xml"
	methodHTML = "html"
	methodText = "text"
)

// format is what xsl:output says.
type format struct {
	method, encoding, standalone, mediaType string
	doctypePublic, doctypeSystem            string
	indent                                  string
	omitDeclaration                         bool
	cdata                                   map[tree.Key]bool
}

func (k *compiler) declareOutput(e element) {
	f := &k.sheet.format
	for name, value := range map[string]*string{
		"method": &f.method, "encoding": &f.encoding, "standalone": &f.standalone, "media-type": &f.mediaType,
		"doctype-public": &f.doctypePublic, "doctype-system": &f.doctypeSystem, "indent": &f.indent,
	} {
		*value = cmp.Or(tree.TrimSpace(e.get(name)), *value)
	}
	if e.has("omit-xml-declaration") {
		f.omitDeclaration = k.flag(e, "omit-xml-declaration")
	}
	if strings.Contains(f.method, ":") {
		f.method = methodXML
	}
	if f.method != "" && f.method != methodXML && f.method != methodHTML && f.method != methodText {
		k.problemf(e, "the output method must be xml, html or text, not %q", f.method)
	}
	if f.encoding != "" {
		if err := charset.Check(f.encoding); err != nil {
			k.problem(e, err)
		}
	}
	for _, qualified := range tree.Fields(e.get("cdata-section-elements")) {
		name := k.key(e, qualified)
		if !strings.Contains(qualified, ":") {
			space, _ := e.resolve("")
			name = tree.KeyOf(space, qualified)
		}
		if f.cdata == nil {
			f.cdata = map[tree.Key]bool{}
		}
		f.cdata[name] = true
	}
}

func (f *format) isUTF8() bool { return f.encoding == "" || strings.EqualFold(f.encoding, "utf-8") }

// isPlain reports whether the result can be written as it is made.
func (f *format) isPlain() bool {
	return (f.method == "" || f.method == methodXML) && f.indent != "yes" && f.cdata == nil && f.doctypeSystem == ""
}

func (s *Stylesheet) write(dst []byte, in Input, f *format) ([]byte, error) {
	r := s.begin(in)
	defer r.end()
	o := &r.result
	o.beginTree()
	o.writer.Begin(dst)
	if f.isPlain() {
		o.format = f
	}
	if err := r.transform(); err != nil {
		o.writer.Finish()
		return dst, err
	}
	method := methodXML
	if o.sink != &o.writer {
		method = f.writeTree(&o.writer, o.builder.Finish())
	}
	out := o.writer.Finish()
	if f.isUTF8() {
		return out, nil
	}
	encoded, err := f.encode(string(out[len(dst):]), method)
	if err != nil {
		return dst, &Error{s.places[0], err}
	}
	return append(out[:len(dst)], encoded...), nil
}

// chooseSink is called before the first element, which settles the method. Plain XML then skips the tree.
func (o *output) chooseSink(first *tree.Name) {
	f := o.format
	if o.format = nil; f.method == "" && isHTMLRoot(first) {
		return
	}
	o.sink = &o.writer
	f.writeDeclaration(&o.writer)
	if o.size > 0 {
		o.builder.Finish().Replay(tree.Root, o)
	}
}

func isHTMLRoot(name *tree.Name) bool {
	return name.Space == "" && strings.EqualFold(name.Local, "html")
}

func (f *format) writeDeclaration(w *tree.Writer) {
	if f.omitDeclaration {
		return
	}
	w.Raw(`<?xml version="1.0" encoding="`)
	w.Raw(cmp.Or(f.encoding, "UTF-8"))
	if f.standalone == "yes" || f.standalone == "no" {
		w.Raw(`" standalone="` + f.standalone)
	}
	w.Raw("\"?>\n")
}

// writeTree writes a result that was built first, and returns the method that it used.
func (f *format) writeTree(w *tree.Writer, d *tree.Doc) string {
	method, root := f.method, d.RootElement()
	if method == "" && root != tree.None && isHTMLRoot(d.Name(root)) && !hasTextBefore(d, root) {
		method = methodHTML
	}
	if method == methodText {
		w.Raw(d.Value(tree.Root))
		return method
	}
	s := serializer{format: f, w: w, d: d, html: method == methodHTML, root: root}
	if !s.html {
		f.writeDeclaration(w)
	}
	s.children(tree.Root, 0, f.indent == "yes" || s.html && f.indent == "")
	return method
}

func hasTextBefore(d *tree.Doc, end tree.Node) bool {
	for at := range end {
		if d.Kind(at) == tree.Text && tree.TrimSpace(d.Value(at)) != "" {
			return true
		}
	}
	return false
}

// encode converts a result from UTF-8. Markup gets references for the characters that the encoding lacks.
func (f *format) encode(text, method string) ([]byte, error) {
	if strings.EqualFold(f.encoding, "utf-16") {
		text = "\uFEFF" + text
	}
	encoded, err := charset.Encode([]byte(text), f.encoding)
	if err == nil || method == methodText {
		return encoded, err
	}
	var escaped bytes.Buffer
	for _, r := range text {
		if f.lacks(r) {
			fmt.Fprintf(&escaped, "&#%d;", r)
		} else {
			escaped.WriteRune(r)
		}
	}
	return charset.Encode(escaped.Bytes(), f.encoding)
}

func (f *format) lacks(r rune) bool {
	if r < utf8.RuneSelf || f.isUTF8() {
		return false
	}
	_, err := charset.Encode(utf8.AppendRune(nil, r), f.encoding)
	return err != nil
}
