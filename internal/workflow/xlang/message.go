package xlang

import (
	"fmt"
	"slices"

	"trestle/internal/csharp/vm"
	"trestle/internal/message"
	"trestle/internal/workflow"
	"trestle/internal/workflow/xlang/dom"
	"trestle/internal/xml/tree"
	"trestle/internal/xml/xpath"
)

// envelope is the value of a message variable. Only the construct that makes it changes it.
type envelope struct{ message.Message }

// part is a part of a message. The first is its body.
type part struct {
	*envelope
	index int
}

var (
	messageType = &vm.Type{
		Name:    baseTypes + "XLANGMessage",
		Save:    func(_ *vm.Saver, v vm.Value) any { return &vm.As[*envelope](v).copy().Message },
		Restore: func(_ *vm.Saver, saved any) vm.Value { return vm.Value{R: enclose(vm.Saved[*message.Message](saved))} },
	}
	partType = &vm.Type{Name: baseTypes + "XLANGPart"}
)

func enclose(m *message.Message) *envelope {
	e := &envelope{m.Clone()}
	e.Parts, e.Scope = slices.Clone(e.Parts), nil
	return e
}

func (e *envelope) copy() *envelope { return enclose(&e.Message) }

// blank returns a message with no context.
func blank(m machine) *envelope {
	e := &envelope{message.Message{Source: &message.Source{Name: "orchestration", ReceivedAt: threadOf(m).Now()}}}
	id := m.NewGUID()
	copy(e.ID.Salt[:], id[:])
	return e
}

func (e *envelope) takeContext(from *envelope) {
	e.Source, e.Own = from.Source, slices.Clip(from.Own)
}

func (p part) body() *message.Body {
	if p.index == 0 {
		return &p.Body
	}
	for len(p.Parts) < p.index {
		p.Parts = append(p.Parts, message.Part{})
	}
	return &p.Parts[p.index-1].Body
}

func (p part) tree() *tree.Doc {
	doc, err := p.body().Tree()
	check(xmlException, err)
	return doc
}

func (p part) setTree(doc *tree.Doc) {
	if doc.RootElement() == tree.None {
		p.setBody(message.BytesBody(nil), "", "")
	} else if p.index == 0 {
		p.SetTree(doc)
	} else {
		*p.body() = message.TreeBody(doc)
	}
}

func (p part) setBody(body message.Body, messageType, contentType string) {
	if *p.body() = body; p.index == 0 {
		p.Type, p.ContentType, p.Preamble, p.Separator = messageType, contentType, 0, ""
	}
}

// assignable lists what a message or a part can be made of, besides nodes and scalars.
var assignable = []*vm.Type{messageType, partType, rawType, listType, vm.NullType, vm.Object}

func (p part) assign(m machine, from vm.Box) {
	switch source := from.R.(type) {
	case *envelope:
		p.setBody(source.Body, source.Type, source.ContentType)
	case part:
		if source.index == 0 {
			p.setBody(source.Body, source.Type, source.ContentType)
		} else {
			p.setBody(*source.body(), "", "")
		}
	case node:
		p.setTree(source.Tree())
	case *nodeList:
		if len(source.nodes) != 1 {
			vm.Throw(pathException, fmt.Sprintf("A message is made of one node, but the path selects %d.", len(source.nodes)))
		}
		p.setTree(source.nodes[0].Tree())
	case string:
		p.setBody(message.BytesBody([]byte(source)), "", "text/plain")
	default:
		p.assignScalar(m, from)
	}
}

// assignScalar writes a value as .NET serializes it: <string>text</string>.
func (p part) assignScalar(m machine, from vm.Box) {
	s, ok := scalarOf(from.Type)
	switch {
	case from.Type == nil:
		p.setBody(message.BytesBody(nil), "", "")
	case !ok:
		vm.Throw(vm.InvalidCastException, "A message cannot be made of a "+from.Type.Name+".")
	default:
		root := dom.New(tree.Element, tree.NewName("", s.builtin, ""), "")
		check(xmlException, root.SetText(s.write(m, from.Value).Text))
		p.setTree(root.Tree())
	}
}

// assign replaces a whole message. Another message brings its context along.
func (e *envelope) assign(m machine, from vm.Box) {
	source, isMessage := from.R.(*envelope)
	if !isMessage {
		part{e, 0}.assign(m, from)
		return
	}
	id := e.ID
	*e = *source.copy()
	e.ID = id
}

func (e *envelope) drop(names ...string) {
	workflow.Drop(&e.Message, func(p message.Property) bool { return workflow.IsControl(p) || slices.Contains(names, p.Name) })
}

func (p part) field(path *xpath.Expr) (text string, found bool) {
	text, found, err := path.Text(p.tree(), tree.Root)
	check(pathException, err)
	return text, found
}

// subject returns the part or the node that xpath() is given.
func subject(from vm.Box) (part, *dom.Node) {
	switch source := from.R.(type) {
	case *envelope:
		return part{source, 0}, nil
	case part:
		return source, nil
	case node:
		return part{}, source.Node
	}
	vm.Throw(vm.InvalidOperationException, "xpath needs a message that has been constructed, a part or an XmlDocument.")
	return part{}, nil
}

func evaluate(from vm.Box, path *xpath.Expr) xpath.Value {
	var doc *tree.Doc
	if p, n := subject(from); n != nil {
		doc = n.Tree()
	} else {
		doc = p.tree()
	}
	value, err := path.Evaluate(doc, tree.Root)
	check(pathException, err)
	return value
}

// detached copies the nodes that a path selected.
func detached(m machine, value xpath.Value) *nodeList {
	list := new(nodeList)
	for _, n := range value.Nodes {
		if n.Kind() != tree.Element && n.Kind() != tree.Document {
			list.nodes = append(list.nodes, dom.From(n.Doc, n.At))
			continue
		}
		list.nodes = append(list.nodes, expand(m, standalone(n.Doc, n.At)).Element())
	}
	return list
}

// standalone makes a document of an element.
func standalone(doc *tree.Doc, at tree.Node) *tree.Doc {
	var b tree.Builder
	b.Begin()
	b.Copy(doc, at)
	return b.Finish()
}

// converted gives the result of xpath() the type that its place in the code wants.
func converted(m machine, value xpath.Value, want *vm.Type) vm.Value {
	if s, ok := scalarOf(want); ok {
		if value.Type == xpath.NodeSet && len(value.Nodes) == 0 && want == vm.String {
			return want.Zero()
		}
		return s.read(value.String())
	}
	if value.Type != xpath.NodeSet {
		if want != vm.Object {
			vm.Throw(vm.InvalidCastException, "The path gives "+value.Type.String()+", not nodes.")
		}
		return pathTypes[value.Type].Box(converted(m, value, pathTypes[value.Type])).Object()
	}
	switch list := detached(m, value); {
	case want == vm.Object:
		return listType.Box(vm.Value{R: list}).Object()
	case want == listType:
		return vm.Value{R: list}
	case want == documentType && len(list.nodes) > 0:
		doc := dom.New(tree.Document, nil, "")
		check(vm.InvalidCastException, doc.Insert(list.nodes[0], nil))
		return wrap(doc)
	default:
		return nth(list.nodes, 0)
	}
}

var pathTypes = map[xpath.Type]*vm.Type{xpath.String: vm.String, xpath.Number: vm.Double, xpath.Boolean: vm.Bool}

// store replaces the value of the one node that a path selects, or with XML the element itself.
func store(m machine, into vm.Box, path *xpath.Expr, value vm.Box) {
	p, root := subject(into)
	if root == nil {
		root = dom.From(p.tree(), tree.Root)
	}
	found, err := root.Select(path)
	switch check(pathException, err); {
	case len(found) == 0:
		vm.Throw(pathException, "The path "+path.Source+" selects no node to assign to.")
	case len(found) > 1:
		vm.Throw(pathException, "The path "+path.Source+" selects more than one node to assign to.")
	}
	if s, isScalar := scalarOf(value.Type); isScalar {
		check(xmlException, found[0].SetText(s.write(m, value.Value).Text))
	} else if replacements := elementsOf(m, value); replacements == nil {
		check(xmlException, found[0].SetText(value.Text(m, "", nil)))
	} else {
		replace(found[0], replacements)
	}
	if p.envelope != nil {
		p.setTree(root.Tree())
	}
}

// elementsOf copies the XML that a value is, and returns nil if it is none.
func elementsOf(m machine, value vm.Box) (copies []*dom.Node) {
	var nodes []*dom.Node
	switch source := value.R.(type) {
	case *nodeList:
		nodes, copies = source.nodes, []*dom.Node{}
	case node:
		nodes = []*dom.Node{source.Node}
	case *envelope, part:
		p, _ := subject(value)
		nodes = []*dom.Node{expand(m, p.tree())}
	}
	for _, n := range nodes {
		if n.Kind == tree.Document {
			n = n.Element()
		}
		if n != nil {
			copies = append(copies, cloned(m, n, true))
		}
	}
	return copies
}

func replace(old *dom.Node, with []*dom.Node) {
	if len(with) == 1 && (old.Kind != tree.Element || with[0].Kind != tree.Element) {
		check(xmlException, old.SetText(with[0].Text()))
		return
	}
	parent := old.Parent
	if parent == nil {
		vm.Throw(pathException, "The path selects the document itself.")
	}
	next := vm.As[node](node{old}.sibling(1)).Node
	old.Remove()
	for _, n := range with {
		check(vm.InvalidOperationException, parent.Insert(n, next))
	}
}
