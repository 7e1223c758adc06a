package xsd

import (
	"fmt"
	"sync"

	"trestle/internal/xml/tree"
)

// maxDocumentDepth bounds recursion for documents that were built and not parsed.
const maxDocumentDepth = 10_000

// validator holds the state of one validation, and buffers that the next can use.
type validator struct {
	scope
	schema   *Schema
	problems Problems
	depth    int
	cursors  []cursor // a stack: the readings of each open element's children
	spare    []cursor
	seen     []bool // a stack: the members met so far of each open xs:all
	idTable  idTable
	identity
}

var validators = sync.Pool{New: func() any { return new(validator) }}

// Validate checks a document whose root is any global element. Its error is of type Problems.
// Hints in the document, such as xsi:schemaLocation, are never followed.
func (s *Schema) Validate(doc *tree.Doc) error {
	root := doc.RootElement()
	if root == tree.None {
		return Problems{{Path: "/", Cause: "the document has no root element"}}
	}
	v := validators.Get().(*validator)
	v.schema, v.doc, v.ids = s, doc, &v.idTable
	if s.keyed {
		v.assigned = make([]assignment, doc.Len())
	}
	if e := s.elements[doc.Name(root).Key]; e != nil || hasType(doc, root) {
		v.element(root, e)
	} else {
		v.report(root, "%s", unexpected(doc.Name(root), s.Elements))
	}
	v.checkReferences()
	problems := v.problems
	v.schema, v.doc, v.problems, v.idTable, v.identity = nil, nil, nil, idTable{}, identity{}
	validators.Put(v)
	if problems == nil {
		return nil
	}
	return problems
}

func hasType(doc *tree.Doc, n tree.Node) bool {
	_, ok := doc.Attribute(n, tree.InstanceNamespace, "type")
	return ok
}

func (v *validator) report(n tree.Node, format string, args ...any) {
	if !v.full() {
		v.problems = append(v.problems, Problem{PathOf(v.doc, n), v.doc.Line(n), fmt.Sprintf(format, args...)})
	}
}

func (v *validator) full() bool { return len(v.problems) == maxProblems }

// undeclared governs an element that a lax wildcard lets in.
var undeclared = &Element{Type: anyType, Nillable: true}

// element checks n against e, which is nil if the schema does not declare it.
func (v *validator) element(n tree.Node, e *Element) {
	switch doc := v.doc; {
	case e == nil:
		v.anyElement(n, undeclared)
	case !e.plain || doc.End(n) != n+2 || doc.Kind(n+1) != tree.Text:
		v.anyElement(n, e)
	case !e.anyText:
		v.check(n, doc.Value(n+1), e.Type.Simple, &e.Preset)
	}
}

func (v *validator) anyElement(n tree.Node, e *Element) {
	t, isNil := e.Type, false
	attributed := v.doc.Content(n) > n+1
	if attributed {
		t, isNil = v.instanceType(n, e), v.isNil(n, e)
	}
	switch {
	case t == nil:
		return
	case e.Abstract:
		v.report(n, "this element is abstract: expected one of its substitution group")
		return
	case t.abstract:
		v.report(n, "the type of this element is abstract: expected an xsi:type that is derived from it")
		return
	}
	if attributed || len(t.Attributes) > 0 {
		v.attributes(n, t)
	}
	tables := len(v.tables)
	switch {
	case isNil:
	case t.Simple != nil:
		v.text(n, e, t.Simple)
	default:
		v.children(n, t)
		if e.Fixed {
			v.fixedContent(n, e)
		}
	}
	if v.assigned != nil {
		v.assigned[n] = assignment{element: e, kind: t, simple: t.Simple, isNil: isNil}
		v.checkConstraints(n, e, tables)
	}
}

// instanceType returns the type of n, which xsi:type may choose, or nil if that is wrong.
func (v *validator) instanceType(n tree.Node, e *Element) *Type {
	written, ok := v.doc.Attribute(n, tree.InstanceNamespace, "type")
	if !ok {
		return e.Type
	}
	var t *Type
	prefix, local, _ := tree.SplitName(tree.TrimSpace(written))
	if space, declared := v.doc.Resolve(n, prefix); declared {
		t = v.schema.Type(tree.KeyOf(space, local))
	}
	if t == nil {
		v.report(n, "xsi:type is %s, expected a type that the schema defines", quote(written))
	} else if !t.derivesFrom(e.Type, e.blocked|e.Type.blocked) {
		v.report(n, "xsi:type is %s, expected a type that may stand for this element's own", quote(written))
		return nil
	}
	return t
}

func (v *validator) isNil(n tree.Node, e *Element) bool {
	written, ok := v.doc.Attribute(n, tree.InstanceNamespace, "nil")
	if !ok {
		return false
	}
	var flag value
	switch {
	case !flag.parseBoolean(tree.TrimSpace(written)):
		v.report(n, "xsi:nil is %s, expected true or false", quote(written))
	case !e.Nillable:
		v.report(n, "found xsi:nil, but the element is not nillable")
	case flag.number == 0:
	case e.Fixed:
		v.report(n, "found xsi:nil, expected the fixed value %s", quote(e.Default))
	case v.firstChild(n) != tree.None || v.doc.Value(n) != "":
		v.report(n, "found content, expected none since xsi:nil is true")
	}
	return flag.number == 1
}

func (v *validator) firstChild(n tree.Node) tree.Node {
	for child := range v.doc.Elements(n) {
		return child
	}
	return tree.None
}

func (v *validator) attributes(n tree.Node, t *Type) {
	required := 0
	for a, end := n+1, v.doc.Content(n); a < end; a++ {
		if v.doc.Kind(a) != tree.Attribute {
			continue
		}
		if i := indexOf(t.Attributes, v.doc.Name(a).Key); i >= 0 {
			v.attribute(a, t.Attributes[i])
			if t.Attributes[i].Required {
				required++
			}
		} else {
			v.otherAttribute(a, t.AnyAttribute)
		}
	}
	if required == t.required {
		return
	}
	for _, use := range t.Attributes {
		if _, present := v.doc.Attribute(n, use.Name.Space, use.Name.Local); use.Required && !present {
			v.report(n, "the required attribute %s is missing", use.Name.Local)
		}
	}
}

func (v *validator) otherAttribute(a tree.Node, w *Wildcard) {
	name := v.doc.Name(a)
	if name.Space == tree.InstanceNamespace {
		switch name.Local {
		case "type", "nil", "schemaLocation", "noNamespaceSchemaLocation":
			return
		}
	}
	switch global := v.schema.attributes[name.Key]; {
	case w == nil || !w.allows(name.Space):
		v.report(a, "the schema allows no such attribute in %s here", describeSpace(name.Space))
	case w.Process == skip:
	case global != nil:
		v.attribute(a, global)
	case w.Process == strict:
		v.report(a, "the schema does not declare this attribute in %s", describeSpace(name.Space))
	}
}

func (v *validator) attribute(a tree.Node, use *Attribute) {
	v.check(a, v.doc.Value(a), use.Type, &use.Preset)
	if v.assigned != nil {
		v.assigned[a].simple = use.Type
	}
}

func (v *validator) text(n tree.Node, e *Element, t *Simple) {
	if child := v.firstChild(n); child != tree.None {
		v.report(child, "found an element, expected %s", t.describe())
		return
	}
	text := v.doc.Value(n)
	if text == "" && e.HasDefault {
		if e.Fixed && t == e.Type.Simple {
			return // it was checked on loading, where its prefixes are known
		}
		text = e.Default
	}
	preset := &e.Preset
	if e.Fixed && t != e.Type.Simple {
		preset = new(e.Preset)
		t.parse(e.Default, &scope{doc: v.doc, node: n, exact: true}, &preset.value)
	}
	v.check(n, text, t, preset)
}

func (v *validator) check(n tree.Node, text string, t *Simple, preset *Preset) {
	var found value
	v.node, v.exact = n, preset.Fixed
	expected := t.parse(text, &v.scope, &found)
	if expected == "" && preset.Fixed && found != preset.value {
		expected = "the fixed value " + quote(preset.Default)
	}
	if expected != "" {
		v.report(n, "%s", mismatch(text, expected))
	}
}

func (v *validator) fixedContent(n tree.Node, e *Element) {
	if text := v.doc.Value(n); v.firstChild(n) != tree.None || text != "" && text != e.Default {
		v.report(n, "found %s, expected only the fixed value %s", quote(text), quote(e.Default))
	}
}

func isBlank(text string) bool {
	for i := range len(text) {
		if text[i] > ' ' {
			return false
		}
	}
	return true
}

// idTable holds the IDs of a document and the references to them.
type idTable struct {
	defined    map[string]bool
	references []idReference
}

type idReference struct {
	id   string
	node tree.Node
}

func (t *idTable) add(f form, id string, n tree.Node) (expected string) {
	if f == idRefForm {
		t.references = append(t.references, idReference{id, n})
		return ""
	}
	if t.defined[id] {
		return "an ID that nothing else in the document has"
	}
	if t.defined == nil {
		t.defined = map[string]bool{}
	}
	t.defined[id] = true
	return ""
}

func (v *validator) checkReferences() {
	for _, reference := range v.idTable.references {
		if !v.idTable.defined[reference.id] {
			v.report(reference.node, "found %s, expected an ID that the document has", quote(reference.id))
		}
	}
}
