package btm

import (
	"slices"
	"strings"

	"trestle/internal/xml/tree"
	"trestle/internal/xml/xslt"
)

// markup is a piece of the stylesheet being written. Without a name it is its text, then its children.
type markup struct {
	name         *tree.Name
	declarations []attribute
	attributes   []attribute
	text         string
	children     []*markup
	verbatim     bool  // it is the user's, so it is not indented
	loop         *node // what an xsl:for-each visits
}

type attribute struct {
	name  *tree.Name
	value string
}

var placeName = tree.NewName(xslt.ExtensionNamespace, "place", "trestle")

// newXSL makes an element of XSLT from the names and values of its attributes.
func newXSL(local string, pairs ...string) *markup {
	m := &markup{name: tree.NewName(xslt.Namespace, local, "xsl")}
	for pair := range slices.Chunk(pairs, 2) {
		m.set(pair[0], pair[1])
	}
	return m
}

func (m *markup) set(name, value string) {
	m.attributes = append(m.attributes, attribute{tree.NewName("", name, ""), value})
}

func (m *markup) get(name string) string {
	for _, a := range m.attributes {
		if a.name.Qualified() == name {
			return a.value
		}
	}
	return ""
}

func (m *markup) is(local string) bool {
	return m.name != nil && m.name.Space == xslt.Namespace && m.name.Local == local
}

// at gives errors in m a place.
func (m *markup) at(place string) *markup {
	m.attributes = append(m.attributes, attribute{placeName, place})
	return m
}

func (m *markup) add(child *markup) *markup {
	m.children = append(m.children, child)
	return child
}

func (m *markup) xsl(local string, pairs ...string) *markup { return m.add(newXSL(local, pairs...)) }

func (m *markup) value(x expr) {
	if x.isConstant {
		m.xsl("text").text = x.constant
	} else {
		m.xsl("value-of", "select", x.source)
	}
}

// markupOf copies an element that the user wrote.
func markupOf(doc *tree.Doc, at tree.Node) *markup {
	m := &markup{name: doc.Name(at), verbatim: true}
	for n := at + 1; n < doc.End(at); n = doc.End(n) {
		switch doc.Kind(n) {
		case tree.Namespace:
			m.declarations = append(m.declarations, attribute{doc.Name(n), doc.Value(n)})
		case tree.Attribute:
			m.attributes = append(m.attributes, attribute{doc.Name(n), doc.Value(n)})
		case tree.Text:
			m.add(&markup{text: doc.Value(n)})
		case tree.Element:
			m.add(markupOf(doc, n))
		default:
		}
	}
	return m
}

func (m *markup) document() *tree.Doc {
	var b tree.Builder
	b.Begin()
	m.build(&b, "\n")
	return b.Finish()
}

func (m *markup) build(b *tree.Builder, indent string) {
	const deepestIndent = 120
	b.Start(m.name)
	for _, d := range m.declarations {
		b.Declare(d.name, d.value)
	}
	for _, a := range m.attributes {
		b.Attribute(a.name, a.value)
	}
	content := m.flattened(nil)
	indents := len(content) > 0 && !m.verbatim && !slices.ContainsFunc(content, func(c *markup) bool { return c.name == nil })
	inner := indent + strings.Repeat("  ", count(len(indent) < deepestIndent))
	for _, child := range content {
		if indents {
			b.Text(inner)
		}
		if child.name == nil {
			b.Text(child.text)
		} else {
			child.build(b, inner)
		}
	}
	if indents {
		b.Text(indent)
	}
	b.End()
}

// flattened appends the elements and texts in m.
func (m *markup) flattened(content []*markup) []*markup {
	if m.text != "" {
		content = append(content, &markup{text: m.text})
	}
	for _, child := range m.children {
		if child.name == nil {
			content = child.flattened(content)
		} else {
			content = append(content, child)
		}
	}
	return content
}

// expr is an XPath expression.
type expr struct {
	source     string
	isBoolean  bool
	isText     bool
	isConstant bool
	constant   string
}

func literal(text string) expr {
	x := expr{source: "'" + text + "'", isText: true, isConstant: true, constant: text}
	switch {
	case !strings.Contains(text, "'"):
	case !strings.Contains(text, `"`):
		x.source = `"` + text + `"`
	default:
		x.source = "concat('" + strings.ReplaceAll(text, "'", `', "'", '`) + "')"
	}
	return x
}

func call(function string, args ...expr) expr {
	var sources []string
	for _, arg := range args {
		sources = append(sources, arg.source)
	}
	return expr{source: function + "(" + strings.Join(sources, ", ") + ")"}
}

func (x expr) asText() expr {
	if x.isText {
		return x
	}
	return expr{source: "string(" + x.source + ")", isText: true}
}

// isTrue is the test that x is exactly the word true.
func (x expr) isTrue() string {
	if x.isBoolean {
		return x.source
	}
	return x.asText().source + " = 'true'"
}
