package jsonxml

import (
	"errors"
	"fmt"
	"strings"

	"trestle/internal/xml/tree"
	"trestle/internal/xml/xsd"
)

// Encoder writes documents as JSON, and is quicker for having seen their like. Its zero value is ready.
type Encoder struct {
	shapes
	roots   map[rootKey]*member
	last    rootKey
	root    *member
	doc     *tree.Doc
	out     []byte
	entries []entry // a stack: the attributes and children of each open element
}

type rootKey struct {
	name   tree.Key
	schema *xsd.Schema
}

// entry is an attribute or child element. Those of one name are chained, since they make one array.
type entry struct {
	member   *member
	node     tree.Node
	next     int32 // the index of the next of its name, or 0
	repeated bool  // it is not the first of its name
}

// Append appends the content of doc's root element as JSON, on one line. Numbers, booleans and arrays are
// those of the schema, which may be nil. Without one, values are text and only a repeated name is an array.
func (e *Encoder) Append(dst []byte, doc *tree.Doc, schema *xsd.Schema) ([]byte, error) {
	root := doc.RootElement()
	if root == tree.None {
		return dst, errors.New("the document has no root element")
	}
	e.begin(doc.Name(root), schema)
	e.doc, e.out, e.entries = doc, dst, e.entries[:0]
	err := e.element(root, e.root, 0)
	dst, e.doc, e.out = e.out, nil, nil
	return dst, err
}

func (e *Encoder) begin(name *tree.Name, schema *xsd.Schema) {
	if e.roots == nil || e.learnt > maxLearnt {
		*e = Encoder{roots: map[rootKey]*member{}}
	}
	key := rootKey{name.Key, schema}
	if key == e.last {
		return
	}
	if e.roots[key] == nil {
		var declared *xsd.Element
		if schema != nil {
			declared = schema.Element(name.Key)
		}
		e.roots[key] = e.elementMember(name, declared)
	}
	e.last, e.root = key, e.roots[key]
}

func (e *Encoder) element(n tree.Node, m *member, depth int) error {
	doc := e.doc
	content, end := doc.Content(n), doc.End(n)
	isLeaf := end == content || end == content+1 && doc.Kind(content) == tree.Text
	if content == n+1 && isLeaf && (m.kind == nil || !m.kind.Complex) {
		return e.value(n, doc.Value(n), m.simple)
	}
	if depth > tree.MaxDepth {
		return fmt.Errorf("elements nest deeper than the limit of %d", tree.MaxDepth)
	}
	if content > n+1 {
		m = e.retyped(n, m)
	}
	from := len(e.entries)
	text := e.gather(n, m)
	var err error
	switch {
	case len(e.entries) > from || m.isRecord(text) && !doc.IsNil(n):
		err = e.object(n, m, from, text, depth)
	case doc.IsNil(n):
		e.out = append(e.out, "null"...)
	default:
		err = e.value(n, text, m.simple)
	}
	e.entries = e.entries[:from]
	return err
}

// isRecord reports whether an element that has no attributes or children is an object all the same.
func (m *member) isRecord(text string) bool {
	return m.kind != nil && m.kind.Complex && (len(m.kind.Attributes) > 0 || m.simple == nil && !m.kind.Mixed && tree.TrimSpace(text) == "")
}

// retyped returns m as the type that an xsi:type on n names.
func (e *Encoder) retyped(n tree.Node, m *member) *member {
	written, ok := e.doc.Attribute(n, tree.InstanceNamespace, "type")
	if !ok || e.last.schema == nil {
		return m
	}
	prefix, local, _ := tree.SplitName(tree.TrimSpace(written))
	space, _ := e.doc.Resolve(n, prefix)
	t := e.last.schema.Type(tree.KeyOf(space, local))
	if t == nil {
		return m
	}
	if m.typed[t] == nil {
		if m.typed == nil {
			m.typed = map[*xsd.Type]*member{}
		}
		m.typed[t] = e.elementMember(m.name, &xsd.Element{Type: t})
	}
	return m.typed[t]
}

// gather pushes the entries of n, and returns its own text.
func (e *Encoder) gather(n tree.Node, parent *member) (text string) {
	doc, from, guess := e.doc, len(e.entries), &parent.first
	var more []string
	for c, end := n+1, doc.End(n); c < end; c = doc.End(c) {
		kind, name := doc.Kind(c), doc.Name(c)
		switch {
		case kind == tree.Text && text == "":
			text = doc.Value(c)
		case kind == tree.Text:
			more = append(more, doc.Value(c))
		case kind == tree.Element || kind == tree.Attribute && name.Space != tree.InstanceNamespace:
			m := *guess
			if m == nil || m.name.LocalKey != name.LocalKey || m.attribute != (kind == tree.Attribute) {
				m = e.named(parent, name, kind == tree.Attribute)
				*guess = m
			}
			if m.last > 0 {
				e.entries[m.last-1].next = int32(len(e.entries))
			}
			e.entries = append(e.entries, entry{member: m, node: c, repeated: m.last > 0})
			m.last, guess = len(e.entries), &m.next
		}
	}
	for i := range e.entries[from:] {
		e.entries[from+i].member.last = 0
	}
	if more != nil {
		text += strings.Join(more, "")
	}
	return text
}

func (e *Encoder) object(n tree.Node, m *member, from int, text string, depth int) error {
	opener := byte('{')
	for i, end := from, len(e.entries); i < end; i++ {
		if first := e.entries[i]; !first.repeated {
			e.out, opener = append(append(e.out, opener), first.member.label...), ','
			if err := e.values(first, depth+1); err != nil {
				return err
			}
		}
	}
	if tree.TrimSpace(text) != "" {
		e.out, opener = append(append(e.out, opener), `"`+textKey+`":`...), ','
		if err := e.value(n, text, m.simple); err != nil {
			return err
		}
	}
	if opener == '{' {
		e.out = append(e.out, opener)
	}
	e.out = append(e.out, '}')
	return nil
}

// values writes an entry, or the array that it begins.
func (e *Encoder) values(at entry, depth int) error {
	if at.next == 0 && !at.member.repeats {
		return e.one(at, depth)
	}
	for opener := byte('['); ; at, opener = e.entries[at.next], ',' {
		e.out = append(e.out, opener)
		if err := e.one(at, depth); err != nil {
			return err
		}
		if at.next == 0 {
			e.out = append(e.out, ']')
			return nil
		}
	}
}

func (e *Encoder) one(at entry, depth int) error {
	if at.member.attribute {
		return e.value(at.node, e.doc.Value(at.node), at.member.simple)
	}
	return e.element(at.node, at.member, depth)
}

var decimal, double, boolean = xsd.Builtin("decimal"), xsd.Builtin("double"), xsd.Builtin("boolean")

// value keeps every digit of a number. An empty number or boolean is null.
func (e *Encoder) value(n tree.Node, text string, t *xsd.Simple) error {
	if t == nil || !t.IsNumber() && t.Primitive != xsd.Boolean {
		e.out = appendString(e.out, text)
		return nil
	}
	text, lexical := tree.TrimSpace(text), double
	switch t.Primitive {
	case xsd.Decimal:
		lexical = decimal
	case xsd.Boolean:
		lexical = boolean
	}
	if text == "" {
		e.out = append(e.out, "null"...)
		return nil
	}
	if err := lexical.Check(text); err != nil {
		return fmt.Errorf("%s: %w", xsd.PathOf(e.doc, n), err)
	}
	switch {
	case lexical == boolean && (text == "true" || text == "1"):
		e.out = append(e.out, "true"...)
	case lexical == boolean:
		e.out = append(e.out, "false"...)
	case text == "INF" || text == "-INF" || text == "NaN":
		e.out = appendString(e.out, text)
	default:
		e.out = append(e.out, xsd.PlainNumber(text)...)
	}
	return nil
}
