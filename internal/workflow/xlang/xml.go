package xlang

import (
	"iter"
	"slices"
	"strings"

	"trestle/internal/csharp/vm"
	"trestle/internal/dotnet/text16"
	"trestle/internal/workflow/xlang/dom"
	"trestle/internal/xml/tree"
	"trestle/internal/xml/xpath"
)

// node is an object of System.Xml.
type node struct{ *dom.Node }

type (
	nodeList   struct{ nodes []*dom.Node }
	namespaces struct{ byPrefix map[string]string }
)

// nodeSize is about the memory that a node takes.
const nodeSize = 160

var (
	nodeType      = &vm.Type{Name: "System.Xml.XmlNode"}
	elementType   = &vm.Type{Name: "System.Xml.XmlElement", Base: nodeType}
	attributeType = &vm.Type{Name: "System.Xml.XmlAttribute", Base: nodeType}
	textType      = &vm.Type{Name: "System.Xml.XmlText", Base: nodeType}
	documentType  = &vm.Type{
		Name: "System.Xml.XmlDocument", Base: nodeType, From: []*vm.Type{messageType, partType},
		Save: func(_ *vm.Saver, v vm.Value) any { return vm.As[node](v).XML() },
		Restore: func(_ *vm.Saver, saved any) vm.Value {
			if saved == "" {
				return wrap(dom.New(tree.Document, nil, ""))
			}
			return wrap(dom.From(vm.Restored(new(tree.Parser).ParseText(vm.Saved[string](saved))), tree.Root))
		},
	}
	listType = &vm.Type{Name: "System.Xml.XmlNodeList", Element: nodeType, Each: func(_ machine, v vm.Value) iter.Seq[vm.Value] {
		return func(yield func(vm.Value) bool) {
			for _, n := range vm.As[*nodeList](v).nodes {
				if !yield(wrap(n)) {
					return
				}
			}
		}
	}}
)

// Class implements vm.Typed.
func (n node) Class() *vm.Type {
	switch n.Kind {
	case tree.Document:
		return documentType
	case tree.Element:
		return elementType
	case tree.Attribute:
		return attributeType
	case tree.Text:
		return textType
	default:
		return nodeType
	}
}

func wrap(n *dom.Node) vm.Value {
	if n == nil {
		return vm.Value{}
	}
	return vm.Value{R: node{n}}
}

func nth(nodes []*dom.Node, i int) vm.Value {
	if i < 0 || i >= len(nodes) {
		return vm.Value{}
	}
	return wrap(nodes[i])
}

func expand(m machine, doc *tree.Doc) *dom.Node {
	m.Allocate(doc.Len()*nodeSize + doc.Size())
	return dom.From(dom.WithoutIndentation(doc), tree.Root)
}

func parseXML(m machine, text string) *dom.Node {
	doc, err := new(tree.Parser).ParseText(text16.Valid(text))
	check(xmlException, err)
	return expand(m, doc)
}

func cloned(m machine, n *dom.Node, deep bool) *dom.Node {
	copied := n.Clone(deep)
	copied.Walk(func(*dom.Node) { m.Allocate(nodeSize) })
	return copied
}

func adopt(into, from *dom.Node) {
	children := from.Children
	into.Clear()
	from.Clear()
	for _, child := range children {
		check(vm.InvalidOperationException, into.Insert(child, nil))
	}
}

func nameOf(qualified, space string) *tree.Name {
	prefix, local, ok := tree.SplitName(qualified)
	if !ok {
		vm.Throw(xmlException, "'"+qualified+"' is not a name in XML.")
	}
	return tree.NewName(vm.OrEmpty(space), local, prefix)
}

func compilePath(source string, known *namespaces) *xpath.Expr {
	var options xpath.Options
	if known != nil {
		options.Namespace = func(prefix string) (string, bool) { space, ok := known.byPrefix[prefix]; return space, ok }
	}
	path, err := xpath.Compile(source, options)
	check(pathException, err)
	return path
}

func selectNodes(m machine, n node, source string, known *namespaces) *nodeList {
	found, err := n.Select(compilePath(source, known))
	check(pathException, err)
	m.Step(len(found))
	return &nodeList{found}
}

func addXML(u *vm.Universe) {
	u.Add(nodeType, defineReading, defineChanging)
	u.Add(textType)
	u.Add(attributeType)
	u.Add(documentType, defineDocument, defineSearch)
	u.Add(elementType, defineSearch, func(d *vm.Members) {
		d.Def("bool HasAttribute(string)", vm.F2(func(_ machine, n node, name string) bool { return n.Attribute(name) != nil }))
		d.Def("string GetAttribute(string)", vm.F2(func(_ machine, n node, name string) string {
			if a := n.Attribute(name); a != nil {
				return a.Text()
			}
			return ""
		}))
		d.Def("void SetAttribute(string, string?)", vm.Do3(func(m machine, n node, name, value string) {
			m.Allocate(nodeSize)
			check(xmlException, n.SetAttribute(nameOf(name, ""), vm.OrEmpty(value)))
		}))
	})
	u.Add(listType, func(d *vm.Members) {
		item := vm.F2(func(_ machine, l *nodeList, i int) vm.Value { return nth(l.nodes, i) })
		d.Def("int Count", vm.F1(func(_ machine, l *nodeList) int { return len(l.nodes) }))
		d.Def("XmlNode this[int]", item)
		d.Def("XmlNode Item(int)", item)
	})
	u.Add(&vm.Type{Name: "System.Xml.XmlAttributeCollection"}, func(d *vm.Members) {
		d.Def("XmlAttribute this[string]", vm.F2(func(_ machine, of *dom.Node, name string) vm.Value { return wrap(of.Attribute(name)) }))
	})
	u.Add(&vm.Type{Name: "System.Xml.XmlNameTable"})
	u.Add(&vm.Type{Name: "System.Xml.XmlNamespaceManager"}, func(d *vm.Members) {
		d.Def("new(XmlNameTable?)", vm.F1(func(machine, vm.Value) *namespaces { return &namespaces{map[string]string{}} }))
		d.Def("void AddNamespace(string, string)", vm.Do3(func(_ machine, n *namespaces, prefix, space string) { n.byPrefix[prefix] = space }))
	})
}

var unnamed = map[tree.Kind]string{tree.Document: "#document", tree.Text: "#text", tree.Comment: "#comment"}

func (n node) name() *tree.Name {
	if name, ok := unnamed[n.Kind]; ok {
		return &tree.Name{Local: name}
	}
	return n.Name
}

func (n node) sibling(step int) vm.Value {
	if n.Parent == nil || n.Kind == tree.Attribute {
		return vm.Value{}
	}
	return nth(n.Parent.Children, slices.Index(n.Parent.Children, n.Node)+step)
}

func defineReading(d *vm.Members) {
	d.Def("string Name", vm.F1(func(_ machine, n node) string {
		return strings.TrimPrefix(n.name().Prefix+":"+n.name().Local, ":")
	}))
	d.Def("string LocalName", vm.F1(func(_ machine, n node) string { return n.name().Local }))
	d.Def("string NamespaceURI", vm.F1(func(_ machine, n node) string { return n.name().Space }))
	d.Def("string InnerText", vm.F1(func(m machine, n node) string { return m.Made(n.Text()) }))
	d.Def("string OuterXml", vm.F1(func(m machine, n node) string { return m.Made(n.XML()) }))
	d.Def("string InnerXml", vm.F1(func(m machine, n node) string {
		var text strings.Builder
		for _, child := range n.Children {
			text.WriteString(child.XML())
		}
		return m.Made(text.String())
	}))
	d.Def("string Value", vm.F1(func(_ machine, n node) string {
		if n.Kind == tree.Element || n.Kind == tree.Document {
			return vm.Null
		}
		return n.Text()
	}))
	d.Def("bool HasChildNodes", vm.F1(func(_ machine, n node) bool { return len(n.Children) > 0 }))
	d.Def("XmlNodeList ChildNodes", vm.F1(func(_ machine, n node) *nodeList { return &nodeList{slices.Clone(n.Children)} }))
	d.Def("XmlNode FirstChild", vm.F1(func(_ machine, n node) vm.Value { return nth(n.Children, 0) }))
	d.Def("XmlNode LastChild", vm.F1(func(_ machine, n node) vm.Value { return nth(n.Children, len(n.Children)-1) }))
	d.Def("XmlNode NextSibling", vm.F1(func(_ machine, n node) vm.Value { return n.sibling(1) }))
	d.Def("XmlNode PreviousSibling", vm.F1(func(_ machine, n node) vm.Value { return n.sibling(-1) }))
	d.Def("XmlNode ParentNode", vm.F1(func(_ machine, n node) vm.Value { return wrap(n.Parent) }))
	d.Def("XmlAttributeCollection Attributes", vm.F1(func(_ machine, n node) *dom.Node { return n.Node }))
	d.Def("XmlElement this[string]", vm.F2(func(_ machine, n node, name string) vm.Value {
		return nth(n.Children, slices.IndexFunc(n.Children, func(c *dom.Node) bool { return c.Kind == tree.Element && c.Name.Qualified() == name }))
	}))
	d.Def("XmlNodeList SelectNodes(string, XmlNamespaceManager? = null)", vm.F3(selectNodes))
	d.Def("XmlNode SelectSingleNode(string, XmlNamespaceManager? = null)", vm.F3(func(m machine, n node, path string, known *namespaces) vm.Value {
		return nth(selectNodes(m, n, path, known).nodes, 0)
	}))
	d.Def("XmlNode CloneNode(bool)", vm.F2(func(m machine, n node, deep bool) vm.Value { return wrap(cloned(m, n.Node, deep)) }))
	d.Def("XmlNode Clone()", vm.F1(func(m machine, n node) vm.Value { return wrap(cloned(m, n.Node, true)) }))
}

func defineChanging(d *vm.Members) {
	setText := vm.Do2(func(_ machine, n node, text string) { check(vm.InvalidOperationException, n.SetText(vm.OrEmpty(text))) })
	d.DefSet("string InnerText", setText)
	d.DefSet("string Value", setText)
	d.DefSet("string InnerXml", vm.Do2(func(m machine, n node, text string) {
		if n.Kind == tree.Document {
			adopt(n.Node, parseXML(m, text))
		} else {
			adopt(n.Node, parseXML(m, "<x"+declarationsAt(n.Node)+">"+vm.OrEmpty(text)+"</x>").Element())
		}
	}))
	insert := func(_ machine, n, child, before node) vm.Value {
		check(vm.InvalidOperationException, n.Insert(child.Node, before.Node))
		return wrap(child.Node)
	}
	d.Def("XmlNode InsertBefore(XmlNode, XmlNode?)", vm.F3(insert))
	d.Def("XmlNode AppendChild(XmlNode)", vm.F2(func(m machine, n, child node) vm.Value { return insert(m, n, child, node{}) }))
	d.Def("XmlNode RemoveChild(XmlNode)", vm.F2(func(_ machine, n, child node) vm.Value {
		if child.Parent != n.Node {
			vm.Throw(vm.ArgumentException, "The node to be removed is not a child of this node.")
		}
		child.Remove()
		return wrap(child.Node)
	}))
}

// declarationsAt spells the namespace declarations in scope at a node.
func declarationsAt(n *dom.Node) string {
	var text strings.Builder
	seen := map[string]bool{}
	declare := func(prefix, space string) {
		if !seen[prefix] {
			seen[prefix] = true
			text.WriteString(" " + strings.TrimSuffix("xmlns:"+prefix, ":") + strings.TrimPrefix(dom.New(tree.Attribute, nameOf("x", ""), space).XML(), "x"))
		}
	}
	for ; n != nil && n.Kind == tree.Element; n = n.Parent {
		declare(n.Name.Prefix, n.Name.Space)
		for _, a := range n.Attributes {
			if a.Kind == tree.Namespace {
				declare(a.Name.Local, a.Text())
			}
		}
	}
	return text.String()
}

func defineSearch(d *vm.Members) {
	d.Def("XmlNodeList GetElementsByTagName(string)", vm.F2(func(m machine, n node, name string) *nodeList {
		found := new(nodeList)
		n.Walk(func(e *dom.Node) {
			if m.Step(1); e != n.Node && e.Kind == tree.Element && (name == "*" || e.Name.Qualified() == name) {
				found.nodes = append(found.nodes, e)
			}
		})
		return found
	}))
}

func defineDocument(d *vm.Members) {
	create := func(m machine, kind tree.Kind, name *tree.Name, value string) vm.Value {
		m.Allocate(nodeSize)
		return wrap(dom.New(kind, name, value))
	}
	d.Def("new()", vm.F0(func(m machine) vm.Value { return create(m, tree.Document, nil, "") }))
	d.Def("new(XLANGMessage)", vm.F1(func(m machine, from *envelope) vm.Value { return wrap(expand(m, part{from, 0}.tree())) }))
	d.Def("new(XLANGPart)", vm.F1(func(m machine, from part) vm.Value { return wrap(expand(m, from.tree())) }))
	d.Def("void LoadXml(string)", vm.Do2(func(m machine, n node, text string) { adopt(n.Node, parseXML(m, text)) }))
	d.Def("void RemoveAll()", vm.Do1(func(_ machine, n node) { n.Clear() }))
	d.Def("XmlElement DocumentElement", vm.F1(func(_ machine, n node) vm.Value { return wrap(n.Element()) }))
	d.Def("XmlNameTable NameTable", vm.F1(func(_ machine, n node) *dom.Node { return n.Node }))
	d.Def("XmlNode ImportNode(XmlNode, bool)", vm.F3(func(m machine, _, n node, deep bool) vm.Value { return wrap(cloned(m, n.Node, deep)) }))
	d.Def("XmlElement CreateElement(string, string? = null)", vm.F3(func(m machine, _ node, name, space string) vm.Value {
		return create(m, tree.Element, nameOf(name, space), "")
	}))
	d.Def("XmlElement CreateElement(string?, string, string?)", vm.F4(func(m machine, _ node, prefix, local, space string) vm.Value {
		return create(m, tree.Element, nameOf(strings.TrimPrefix(vm.OrEmpty(prefix)+":"+local, ":"), space), "")
	}))
	d.Def("XmlText CreateTextNode(string?)", vm.F2(func(m machine, _ node, text string) vm.Value {
		check(xmlException, tree.CheckText(vm.OrEmpty(text)))
		return create(m, tree.Text, nil, vm.OrEmpty(text))
	}))
}
