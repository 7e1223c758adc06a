package jsonxml

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unsafe"

	"github.com/cockroachdb/apd/v3"
	"github.com/go-json-experiment/json/jsontext"

	"trestle/internal/xml/tree"
	"trestle/internal/xml/xsd"
)

// DefaultRoot names the root element where the user does not.
const DefaultRoot = "Root"

const maxAttributes = 1000

var (
	nilName        = tree.NewName(tree.InstanceNamespace, "nil", "xsi")
	instancePrefix = tree.NewName("", "xsi", "")
	// textMember stands for the key #text.
	textMember = &member{key: textKey, order: xsd.Unbounded}
)

// Decoder makes documents of JSON values, all with one root element.
type Decoder struct {
	shapes
	rootName *tree.Name
	declared *xsd.Element
	root     *member

	tokens  jsontext.Decoder
	input   bytes.Buffer
	items   []item
	text    []byte
	order   []int32 // a stack: the children of each open item, as they will be written
	builder tree.Builder
}

// item is a JSON value that becomes an element or attribute. The items inside it follow it.
type item struct {
	member   *member
	kind     jsontext.Kind
	from, to int   // its text
	end      int32 // the first item after those inside it
}

// NewDecoder returns a decoder whose documents have a root of some name. With a declaration of that root,
// members get the namespaces and the order that it wants; without one they are in no namespace.
func NewDecoder(root *tree.Name, declared *xsd.Element) *Decoder {
	return &Decoder{rootName: root, declared: declared}
}

// Decode reads one JSON value.
func (d *Decoder) Decode(text []byte) (*tree.Doc, error) {
	if d.root == nil || d.learnt > maxLearnt {
		d.learnt, d.root = 0, d.elementMember(d.rootName, d.declared)
	}
	d.input = *bytes.NewBuffer(text)
	d.tokens.Reset(&d.input)
	d.items, d.text, d.order = d.items[:0], d.text[:0], d.order[:0]
	if err := d.read(d.root, true); err != nil {
		return nil, d.explain(err)
	}
	if _, err := d.tokens.ReadToken(); !errors.Is(err, io.EOF) {
		return nil, errors.New("more follows the JSON value")
	}
	d.builder.Begin()
	d.write(0)
	return d.builder.Finish(), nil
}

var errTooDeep = fmt.Errorf("values nest deeper than the limit of %d", tree.MaxDepth)

func (d *Decoder) explain(err error) error {
	if errors.Is(err, errTooDeep) {
		return err
	}
	if _, ok := errors.AsType[*jsontext.SyntacticError](err); ok || errors.Is(err, io.EOF) {
		return notJSON(err)
	}
	return fmt.Errorf("%s: %w", cmp.Or(d.tokens.StackPointer(), "/"), err)
}

func notJSON(err error) error {
	syntax, ok := errors.AsType[*jsontext.SyntacticError](err)
	switch {
	case errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF):
		return errors.New("the JSON ends too early")
	case !ok:
		return err
	case syntax.JSONPointer == "":
		return fmt.Errorf("this is not JSON: %w", syntax.Err)
	default:
		return fmt.Errorf("this is not JSON at %s: %w", syntax.JSONPointer, syntax.Err)
	}
}

// read adds the items for the next value. An array is the occurrences of m, unless it must be one itself.
func (d *Decoder) read(m *member, single bool) error {
	kind := d.tokens.PeekKind()
	if d.tokens.StackDepth() >= tree.MaxDepth {
		return errTooDeep
	}
	if kind != '{' && kind != '[' {
		return d.readScalar(m, kind)
	}
	if _, err := d.tokens.ReadToken(); err != nil {
		return err
	}
	if m.attribute || m == textMember {
		return errors.New("found an object or array, expected a single value")
	}
	if kind == '[' && !single {
		return d.readArray(m)
	}
	at := len(d.items)
	d.items = append(d.items, item{member: m, kind: kind})
	var err error
	if kind == '[' {
		err = d.readArray(d.named(m, m.name, false))
	} else {
		err = d.readObject(m)
	}
	d.items[at].end = int32(len(d.items))
	return err
}

func (d *Decoder) readArray(m *member) error {
	for d.tokens.PeekKind() != ']' {
		if err := d.read(m, true); err != nil {
			return err
		}
	}
	_, err := d.tokens.ReadToken()
	return err
}

func (d *Decoder) readObject(parent *member) error {
	var attributes []*member
	for guess := &parent.first; d.tokens.PeekKind() != '}'; {
		from := len(d.text)
		if err := d.readText(); err != nil {
			return err
		}
		m := *guess
		if m == nil || m.key != string(d.text[from:]) {
			var err error
			if m, err = d.keyed(parent, string(d.text[from:])); err != nil {
				return err
			}
			*guess = m
		}
		if d.text = d.text[:from]; m != textMember {
			guess = &m.next
		}
		if m.attribute {
			if len(attributes) == maxAttributes || slices.Contains(attributes, m) {
				return fmt.Errorf("this attribute is given twice, or is past the limit of %d", maxAttributes)
			}
			attributes = append(attributes, m)
		}
		if err := d.read(m, false); err != nil {
			return err
		}
	}
	_, err := d.tokens.ReadToken()
	return err
}

func (d *Decoder) keyed(parent *member, key string) (*member, error) {
	if parent.byKey == nil {
		d.expand(parent)
	}
	if m := parent.byKey[key]; m != nil {
		return m, nil
	}
	if key == "" {
		return nil, errors.New("a member with an empty name cannot be an element")
	}
	name, attribute := NameOf(key)
	if name == nil {
		return textMember, nil
	}
	return d.named(parent, name, attribute), nil
}

// NameOf returns the element or attribute that a key stands for where no schema says, or nil for the key of text.
func NameOf(key string) (name *tree.Name, attribute bool) {
	if key == textKey {
		return nil, false
	}
	local, attribute := strings.CutPrefix(key, attributeMark)
	if local == "" || local == "xmlns" {
		local, attribute = key, false
	}
	return tree.NewName("", tree.EscapeName(local), ""), attribute
}

// readText appends the next string, without its quotes, or any other single value as written.
func (d *Decoder) readText() error {
	raw, err := d.tokens.ReadValue()
	switch {
	case err != nil:
	case raw[0] != '"':
		d.text = append(d.text, raw...)
	case bytes.IndexByte(raw, '\\') < 0:
		d.text = append(d.text, raw[1:len(raw)-1]...)
	default:
		d.text, err = jsontext.AppendUnquote(d.text, raw)
	}
	return err
}

func (d *Decoder) readScalar(m *member, kind jsontext.Kind) error {
	scalar := item{member: m, kind: kind, from: len(d.text), end: int32(len(d.items) + 1)}
	if err := d.readText(); err != nil {
		return err
	}
	if kind == '0' && m.simple != nil && m.simple.Primitive == xsd.Decimal {
		d.text = respell(d.text, scalar.from, m.simple.Integer)
	}
	scalar.to = len(d.text)
	// Where XML has no way to say null, it says nothing.
	if kind != 'n' || len(d.items) == 0 || !m.attribute && m != textMember && (m.element == nil || m.element.Nillable) {
		d.items = append(d.items, scalar)
	}
	return tree.CheckText(d.textOf(&scalar))
}

// respell rewrites the number at the end of text, such as 1.5e3 or 2.0, as xs:decimal or xs:integer spells that value.
func respell(text []byte, from int, integer bool) []byte {
	const maxExponent = 400 // beyond any float's; validation refuses what is left as written
	if !bytes.ContainsAny(text[from:], "eE") && (!integer || bytes.IndexByte(text[from:], '.') < 0) || len(text)-from > maxExponent {
		return text
	}
	number, _, err := apd.NewFromString(string(text[from:]))
	if err != nil || number.Exponent > maxExponent || number.Exponent < -maxExponent {
		return text
	}
	if integer {
		number.Reduce(number)
	}
	return number.Append(text[:from], 'f')
}

// textOf lasts until the next document, which the builder allows since it copies.
func (d *Decoder) textOf(it *item) string {
	text := d.text[it.from:it.to]
	return unsafe.String(unsafe.SliceData(text), len(text))
}

func (d *Decoder) write(at int32) {
	b, it := &d.builder, &d.items[at]
	switch {
	case it.member == textMember:
		b.Text(d.textOf(it))
	case it.member.attribute:
		b.Attribute(it.member.name, d.textOf(it))
	case it.kind == 'n':
		b.Start(it.member.name)
		b.Declare(instancePrefix, tree.InstanceNamespace)
		b.Attribute(nilName, "true")
		b.End()
	case it.kind == '{' || it.kind == '[':
		b.Start(it.member.name)
		d.writeChildren(at)
		b.End()
	default:
		b.Leaf(it.member.name, d.textOf(it))
	}
}

// writeChildren writes attributes first, and then elements in the order of the schema.
func (d *Decoder) writeChildren(parent int32) {
	from := len(d.order)
	for at := parent + 1; at < d.items[parent].end; at = d.items[at].end {
		d.order = append(d.order, at)
	}
	children := d.order[from:]
	compare := func(a, b int32) int { return d.items[a].member.rank() - d.items[b].member.rank() }
	if !slices.IsSortedFunc(children, compare) {
		slices.SortStableFunc(children, compare)
	}
	for _, at := range children {
		d.write(at)
	}
	d.order = d.order[:from]
}

func (m *member) rank() int {
	if m.attribute {
		return 0
	}
	return m.order
}
