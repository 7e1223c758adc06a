package xslt

import (
	"strings"

	"trestle/internal/xml/tree"
	"trestle/internal/xml/xpath"
)

// nodeCost is what a node counts towards the size of a result, beside its text.
const nodeCost = 16

// rawMark names the instructions that bracket unescaped text while it is in a tree.
var rawMark = tree.NewName("", "trestle-unescaped", "")

// output stands between instructions and a sink. It applies XSLT's rules for attributes
// and namespaces, and the limits on a result. It is a tree.Sink itself.
type output struct {
	run     *run
	sink    tree.Sink
	builder tree.Builder
	writer  tree.Writer

	open       []openElement
	scope      []binding
	inTag      bool
	own        string // the prefix of the element just opened
	attributes []attribute
	size       int
	checks     bool // for characters that XML forbids
	raw        bool
	format     *format // set until the first element, if the result may go straight to the writer
}

type openElement struct {
	scope  int  // how many bindings came before it
	copied node // its source, if xsl:copy made it
}

type binding struct{ prefix, space string }

type attribute struct {
	name  *tree.Name
	value string
}

func (o *output) beginTree() {
	o.builder.Begin()
	o.sink, o.open, o.scope, o.attributes = &o.builder, o.open[:0], o.scope[:0], o.attributes[:0]
	o.inTag, o.size, o.raw, o.format = false, 0, false, nil
}

func (o *output) count(text string) {
	if o.size += len(text) + nodeCost; o.size > o.run.limit || o.checks {
		o.check(text)
	}
}

func (o *output) check(text string) {
	if o.size > o.run.limit {
		xpath.Failf("the result is larger than the limit of %d MiB", o.run.limit>>20)
	}
	if tree.IndexIllegal(text) >= 0 {
		xpath.Failf("cannot write %.60q: %w", text, tree.CheckText(text))
	}
}

// content ends any start tag that is still open.
func (o *output) content() {
	if o.inTag {
		for _, a := range o.attributes {
			o.sink.Attribute(a.name, a.value)
		}
		o.inTag, o.attributes = false, o.attributes[:0]
	}
}

// lookup returns the namespace of a prefix, and the place of its binding in the scope or -1.
func (o *output) lookup(prefix string) (string, int) {
	for i := len(o.scope) - 1; i >= 0; i-- {
		if o.scope[i].prefix == prefix {
			return o.scope[i].space, i
		}
	}
	return "", -1
}

// Start opens an element.
func (o *output) Start(name *tree.Name) {
	if o.format != nil {
		o.chooseSink(name)
	}
	if len(o.open) == tree.MaxDepth {
		xpath.Failf("the result is nested deeper than the limit of %d", tree.MaxDepth)
	}
	o.content()
	o.size += len(name.Local)
	o.count("")
	o.sink.Start(name)
	o.open, o.inTag = append(o.open, openElement{scope: len(o.scope)}), true
	if space, _ := o.lookup(name.Prefix); space != name.Space {
		o.bind(o.run.name("", name.Prefix, ""), name.Space)
	}
	o.own = name.Prefix
}

func (o *output) bind(prefix *tree.Name, space string) {
	o.size += len(space) + nodeCost
	o.scope = append(o.scope, binding{prefix.Local, space})
	o.sink.Declare(prefix, space)
}

// Declare adds a namespace to the element just opened, unless it has that prefix already.
func (o *output) Declare(prefix *tree.Name, space string) {
	if !o.inTag || prefix.Local == o.own || prefix.Local == "xml" {
		return
	}
	if bound, at := o.lookup(prefix.Local); bound != space && at < o.open[len(o.open)-1].scope {
		o.bind(prefix, space)
	}
}

// Attribute sets an attribute of the element just opened. One that comes too late is an error, not a silent loss.
func (o *output) Attribute(name *tree.Name, value string) {
	if !o.inTag {
		if o.run.sheet.format.method == methodText {
			return // it would not be written anyway
		}
		xpath.Failf("attribute %s comes after its element's content, or has no element", name.Qualified())
	}
	o.count(value)
	for i := range o.attributes {
		if o.attributes[i].name.Key == name.Key {
			o.attributes[i].value = value
			return
		}
	}
	o.attributes = append(o.attributes, attribute{name, value})
}

// End closes the innermost open element.
func (o *output) End() {
	o.content()
	o.sink.End()
	last := len(o.open) - 1
	o.scope, o.open = o.scope[:o.open[last].scope], o.open[:last]
}

// Leaf writes an element that holds only text.
func (o *output) Leaf(name *tree.Name, value string) {
	if space, _ := o.lookup(name.Prefix); space != name.Space || o.format != nil {
		o.Start(name)
		o.Text(value)
		o.End()
		return
	}
	o.content()
	o.size += len(name.Local)
	o.count(value)
	o.sink.Leaf(name, value)
}

// Text writes text.
func (o *output) Text(value string) {
	if value == "" {
		return
	}
	o.content()
	o.count(value)
	if o.raw {
		o.writer.Raw(value)
	} else {
		o.sink.Text(value)
	}
}

// unescaped writes text for which output escaping is disabled.
func (o *output) unescaped(value string) {
	if value != "" {
		o.Instruction(rawMark, "on")
		o.Text(value)
		o.Instruction(rawMark, "")
	}
}

// Comment writes a comment.
func (o *output) Comment(value string) {
	o.content()
	o.count(value)
	o.sink.Comment(value)
}

// Instruction writes a processing instruction.
func (o *output) Instruction(target *tree.Name, value string) {
	o.content()
	o.count(value)
	if target == rawMark && o.sink == &o.writer {
		o.raw = value != ""
	} else {
		o.sink.Instruction(target, strings.TrimLeft(value, " \t\r\n"))
	}
}

// copy writes a node and all that it contains.
func (o *output) copy(n node) {
	if n.Kind() == tree.Namespace {
		o.Declare(n.Name(), n.Value())
	} else {
		n.Doc.Replay(n.At, o)
	}
}

// startCopy opens a copy of an element, with its namespaces.
func (o *output) startCopy(n node) {
	inherits := len(o.open) > 0 && o.open[len(o.open)-1].copied == n.Parent()
	d := n.Doc
	o.Start(n.Name())
	o.open[len(o.open)-1].copied = n
	if inherits {
		for a, end := n.At+1, d.Content(n.At); a < end && d.Kind(a) == tree.Namespace; a++ {
			o.Declare(d.Name(a), d.Value(a))
		}
		return
	}
	for a := range d.Declarations(n.At) {
		o.Declare(d.Name(a), d.Value(a))
	}
}
