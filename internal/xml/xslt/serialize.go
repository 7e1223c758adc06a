package xslt

import (
	"cmp"
	"strings"

	"trestle/internal/xml/tree"
)

// serializer writes a result that needs more than plain XML: indentation, CDATA, a DOCTYPE or HTML.
type serializer struct {
	*format
	w    *tree.Writer
	d    *tree.Doc
	root tree.Node
	html bool
	raw  bool
}

// margin is a line break and the deepest indentation written.
var margin = "\n" + strings.Repeat("  ", 40)

func (s *serializer) newLine(depth int) {
	if s.html {
		depth = 0
	}
	s.w.Raw(margin[:min(len(margin), 1+2*depth)])
}

// canIndent reports whether white space between the children of n would be no more than layout.
func (s *serializer) canIndent(n tree.Node) bool {
	for at, end := s.d.Content(n), s.d.End(n); at < end; at = s.d.End(at) {
		if s.d.Kind(at) == tree.Text || s.html && s.isInline(at) {
			return false
		}
	}
	space, _ := s.d.Attribute(n, tree.XMLNamespace, "space")
	return space != "preserve" && s.d.Content(n) < s.d.End(n)
}

func (s *serializer) children(n tree.Node, depth int, indent bool) {
	indent = indent && s.canIndent(n)
	for at, end := s.d.Content(n), s.d.End(n); at < end; at = s.d.End(at) {
		if indent && at > tree.Root+1 {
			s.newLine(depth)
		}
		s.node(at, depth, indent)
	}
	if indent && n != tree.Root {
		s.newLine(depth - 1)
	}
}

func (s *serializer) node(n tree.Node, depth int, indent bool) {
	switch name := s.d.Name(n); s.d.Kind(n) {
	case tree.Element:
		if n == s.root {
			s.doctype(name)
		}
		if s.html && name.Space == "" {
			s.htmlElement(n, depth, indent)
		} else {
			s.xmlElement(n, depth, indent)
		}
	case tree.Text:
		s.text(n)
	case tree.Comment:
		s.w.Comment(s.d.Value(n))
	default:
		switch {
		case name == rawMark:
			s.raw = s.d.Value(n) != ""
		case s.html:
			s.w.Raw("<?" + name.Local + " " + s.d.Value(n) + ">")
		default:
			s.w.Instruction(name, s.d.Value(n))
		}
	}
}

func (s *serializer) doctype(root *tree.Name) {
	if s.doctypeSystem == "" && (!s.html || s.doctypePublic == "") {
		return
	}
	name, identifiers := root.Qualified(), " SYSTEM"
	if s.html {
		name = "HTML"
	}
	if s.doctypePublic != "" {
		identifiers = " PUBLIC " + quoted(s.doctypePublic)
	}
	if s.doctypeSystem != "" {
		identifiers += " " + quoted(s.doctypeSystem)
	}
	s.w.Raw("<!DOCTYPE " + name + identifiers + ">\n")
}

func quoted(text string) string {
	if strings.Contains(text, `"`) {
		return "'" + text + "'"
	}
	return `"` + text + `"`
}

func (s *serializer) xmlElement(n tree.Node, depth int, indent bool) {
	s.w.Start(s.d.Name(n))
	for a := n + 1; a < s.d.Content(n); a++ {
		s.d.Replay(a, s.w)
	}
	s.children(n, depth+1, indent)
	s.w.End()
}

func (s *serializer) text(n tree.Node) {
	switch text, parent := s.d.Value(n), s.d.Name(s.d.Parent(n)); {
	case s.raw, s.html && parent.Space == "" && htmlTraits[strings.ToLower(parent.Local)]&rawContent != 0:
		s.w.Raw(text)
	case s.cdata[parent.Key] && !s.html:
		s.cdataSections(text)
	default:
		s.w.Text(text)
	}
}

// cdataSections writes text as CDATA, leaving it only for what CDATA cannot hold.
func (s *serializer) cdataSections(text string) {
	outside := func(r rune) bool { return r == '\r' || s.lacks(r) }
	for text != "" {
		rest := strings.TrimLeftFunc(text, func(r rune) bool { return !outside(r) })
		if inside := text[:len(text)-len(rest)]; inside != "" {
			s.w.Raw("<![CDATA[" + strings.ReplaceAll(inside, "]]>", "]]]]><![CDATA[>") + "]]>")
		}
		text = strings.TrimLeftFunc(rest, outside)
		s.w.Text(rest[:len(rest)-len(text)])
	}
}

// Traits of HTML's elements and attributes.
const (
	void = 1 << iota
	block
	rawContent
	booleanValue
	uriValue
)

var htmlTraits = func() map[string]int {
	traits := map[string]int{}
	for trait, names := range map[int]string{
		void: "area base basefont br col frame hr img input isindex link meta param",
		block: "address base blockquote body caption center col colgroup dd dir div dl dt fieldset form frame frameset " +
			"h1 h2 h3 h4 h5 h6 head hr html li link menu meta noframes noscript ol p pre script style table tbody td tfoot th thead title tr ul",
		rawContent:   "script style",
		booleanValue: "checked compact declare defer disabled ismap multiple nohref noresize noshade nowrap readonly selected",
		uriValue:     "action archive background cite classid codebase data href longdesc profile src usemap",
	} {
		for name := range strings.FieldsSeq(names) {
			traits[name] |= trait
		}
	}
	return traits
}()

func (s *serializer) isInline(n tree.Node) bool {
	return s.d.Kind(n) == tree.Element && htmlTraits[strings.ToLower(s.d.Name(n).Local)]&block == 0
}

func (s *serializer) htmlElement(n tree.Node, depth int, indent bool) {
	name := s.d.Name(n).Local
	lower := strings.ToLower(name)
	s.w.Raw("<" + name)
	for a := n + 1; a < s.d.Content(n); a++ {
		s.w.Raw(" " + htmlAttribute(s.d.Kind(a), s.d.Name(a), s.d.Value(a)))
	}
	s.w.Raw(">")
	if lower == "head" {
		if indent {
			s.newLine(depth + 1)
		}
		content := cmp.Or(s.mediaType, "text/html") + "; charset=" + cmp.Or(s.encoding, "UTF-8")
		s.w.Raw(`<META http-equiv="Content-Type" content="` + htmlValue.Replace(content) + `">`)
	}
	s.children(n, depth+1, indent && lower != "pre")
	if htmlTraits[lower]&void == 0 {
		s.w.Raw("</" + name + ">")
	}
}

var htmlValue = strings.NewReplacer("&{", "&{", "&", "&amp;", `"`, "&quot;")

func htmlAttribute(kind tree.Kind, name *tree.Name, value string) string {
	written := name.Qualified()
	switch traits := htmlTraits[strings.ToLower(written)]; {
	case kind == tree.Namespace:
		written = strings.TrimSuffix("xmlns:"+written, ":")
	case traits&booleanValue != 0 && strings.EqualFold(value, written):
		return written
	case traits&uriValue != 0:
		value = escapeURI(value)
	}
	return written + `="` + htmlValue.Replace(value) + `"`
}

func escapeURI(text string) string {
	const hex = "0123456789ABCDEF"
	var escaped []byte
	for _, c := range []byte(text) {
		if c > '~' || c == '"' {
			escaped = append(escaped, '%', hex[c>>4], hex[c&15])
		} else {
			escaped = append(escaped, c)
		}
	}
	return string(escaped)
}
