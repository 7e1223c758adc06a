// Package dom is an XML document that can be changed, as System.Xml's can.
package dom

import (
	"errors"
	"slices"
	"strings"

	"trestle/internal/xml/tree"
	"trestle/internal/xml/xpath"
)

// Node is a node of a document, or of a piece that is not in one yet. Only its methods may change it.
type Node struct {
	Kind       tree.Kind
	Name       *tree.Name
	Parent     *Node
	Attributes []*Node // with the namespace declarations
	Children   []*Node

	value string
	// frozen is the tree of a node with no parent until something in it changes, and nodes are those of that tree.
	frozen *tree.Doc
	nodes  []*Node
}

// New returns a node that is in no document.
func New(kind tree.Kind, name *tree.Name, value string) *Node {
	return &Node{Kind: kind, Name: name, value: value}
}

// From copies a node of a tree, with all that it contains.
func From(doc *tree.Doc, at tree.Node) *Node {
	n := &Node{Kind: doc.Kind(at), Name: doc.Name(at)}
	if !n.isContainer() {
		n.value = doc.Value(at)
		return n
	}
	for c, content := at+1, doc.Content(at); c < doc.End(at); c = doc.End(c) {
		child := From(doc, c)
		if child.Parent = n; c < content {
			n.Attributes = append(n.Attributes, child)
		} else {
			n.Children = append(n.Children, child)
		}
	}
	return n
}

// WithoutIndentation drops the text that is only white space, as System.Xml does when it reads.
func WithoutIndentation(doc *tree.Doc) *tree.Doc {
	return doc.WithoutText(func(n tree.Node) bool { return tree.TrimSpace(doc.Value(n)) == "" })
}

func (n *Node) isContainer() bool { return n.Kind == tree.Document || n.Kind == tree.Element }

// Top returns the outermost node around n, and how far out that is.
func (n *Node) Top() (top *Node, depth int) {
	for top = n; top.Parent != nil; top = top.Parent {
		depth++
	}
	return top, depth
}

func (n *Node) changed() {
	top, _ := n.Top()
	top.frozen, top.nodes = nil, nil
}

// Walk visits n and its descendants in document order, but no attributes.
func (n *Node) Walk(visit func(*Node)) {
	visit(n)
	for _, child := range n.Children {
		child.Walk(visit)
	}
}

// Text is InnerText.
func (n *Node) Text() string {
	if !n.isContainer() {
		return n.value
	}
	var text strings.Builder
	n.Walk(func(inner *Node) {
		if inner.Kind == tree.Text {
			text.WriteString(inner.value)
		}
	})
	return text.String()
}

// SetText replaces the value or the content.
func (n *Node) SetText(text string) error {
	if n.Kind == tree.Document {
		return errors.New("a document cannot hold text")
	}
	if err := tree.CheckText(text); err != nil {
		return err
	}
	if n.Clear(); n.isContainer() {
		n.Children = []*Node{{Kind: tree.Text, value: text, Parent: n}}
	} else {
		n.value = text
	}
	return nil
}

// Clear removes the children.
func (n *Node) Clear() {
	for _, child := range n.Children {
		child.Parent = nil
	}
	n.Children = nil
	n.changed()
}

// Remove takes n out of its parent.
func (n *Node) Remove() {
	if parent := n.Parent; parent != nil {
		n.changed()
		same := func(other *Node) bool { return other == n }
		parent.Children, parent.Attributes, n.Parent = slices.DeleteFunc(parent.Children, same), slices.DeleteFunc(parent.Attributes, same), nil
	}
}

func (n *Node) height() (height int) {
	for _, child := range n.Children {
		height = max(height, child.height()+1)
	}
	return height
}

// Insert moves a node into n, before one of its children or, with nil, after all.
func (n *Node) Insert(child, before *Node) error {
	depth := 0
	for around := n; around != nil; around, depth = around.Parent, depth+1 {
		if around == child {
			return errors.New("a node cannot be put inside itself")
		}
	}
	switch {
	case !n.isContainer(), child.Kind == tree.Document, child.Kind == tree.Attribute, child.Kind == tree.Namespace:
		return errors.New("the node is of the wrong type to go there")
	case before != nil && (before == child || !slices.Contains(n.Children, before)):
		return errors.New("the reference node is not a child of this node")
	case n.Kind == tree.Document && (child.Kind == tree.Text || child.Kind == tree.Element && n.Element() != nil):
		return errors.New("a document has one root element, and no text")
	case depth+child.height() > tree.MaxDepth:
		return errors.New("the elements would be nested too deep")
	}
	child.Remove()
	child.changed()
	place := len(n.Children)
	if before != nil {
		place = slices.Index(n.Children, before)
	}
	n.Children, child.Parent = slices.Insert(n.Children, place, child), n
	n.changed()
	return nil
}

// Element returns n if it is an element, else its first child element, or nil.
func (n *Node) Element() *Node {
	if n.Kind == tree.Element {
		return n
	}
	if i := slices.IndexFunc(n.Children, func(child *Node) bool { return child.Kind == tree.Element }); i >= 0 {
		return n.Children[i]
	}
	return nil
}

// Attribute returns the attribute with a qualified name, or nil.
func (n *Node) Attribute(name string) *Node {
	for _, a := range n.Attributes {
		if a.Kind == tree.Attribute && a.Name.Qualified() == name {
			return a
		}
	}
	return nil
}

// SetAttribute changes or adds an attribute.
func (n *Node) SetAttribute(name *tree.Name, value string) error {
	a := n.Attribute(name.Qualified())
	if a == nil {
		a = &Node{Kind: tree.Attribute, Name: name, Parent: n}
		n.Attributes = append(n.Attributes, a)
	}
	return a.SetText(value)
}

// Clone copies n, with its descendants if deep.
func (n *Node) Clone(deep bool) *Node {
	copied := New(n.Kind, n.Name, n.value)
	for i, inner := range slices.Concat(n.Attributes, n.Children) {
		if i >= len(n.Attributes) && !deep {
			break
		}
		inner = inner.Clone(true)
		if inner.Parent = copied; i < len(n.Attributes) {
			copied.Attributes = append(copied.Attributes, inner)
		} else {
			copied.Children = append(copied.Children, inner)
		}
	}
	return copied
}

func (n *Node) replay(to tree.Sink) {
	switch n.Kind {
	case tree.Element:
		to.Start(n.Name)
		for _, kind := range [...]tree.Kind{tree.Namespace, tree.Attribute} {
			for _, a := range n.Attributes {
				if a.Kind == kind {
					a.replay(to)
				}
			}
		}
		defer to.End()
	case tree.Namespace:
		to.Declare(n.Name, n.value)
	case tree.Attribute:
		to.Attribute(n.Name, n.value)
	case tree.Text:
		if n.value != "" {
			to.Text(n.value)
		}
	case tree.Comment:
		to.Comment(n.value)
	case tree.Instruction:
		to.Instruction(n.Name, n.value)
	default:
	}
	for _, child := range n.Children {
		child.replay(to)
	}
}

// XML is OuterXml.
func (n *Node) XML() string {
	var w tree.Writer
	w.Begin(nil)
	if n.Kind == tree.Attribute {
		w.Text(n.value)
		return n.Name.Qualified() + `="` + strings.ReplaceAll(string(w.Finish()), `"`, "&quot;") + `"`
	}
	n.replay(&w)
	return string(w.Finish())
}

// Tree returns a document, or an element as a document of its own.
func (n *Node) Tree() *tree.Doc {
	if n.frozen != nil {
		return n.frozen
	}
	var b tree.Builder
	b.Begin()
	if n.Kind != tree.Attribute && n.Kind != tree.Namespace {
		n.replay(&b)
	}
	doc := b.Finish()
	if n.Parent == nil {
		n.frozen = doc
	}
	return doc
}

// index returns the nodes by their places in the tree of n, in which texts that adjoin are one.
func (n *Node) index() []*Node {
	if n.nodes != nil {
		return n.nodes
	}
	doc := n.Tree()
	n.nodes = make([]*Node, doc.Len())
	var pair func(children []*Node, parent tree.Node)
	pair = func(children []*Node, parent tree.Node) {
		at := doc.Content(parent)
		for _, child := range children {
			if at >= doc.End(parent) || doc.Kind(at) != child.Kind || child.Kind == tree.Text && child.value == "" {
				continue
			}
			for a := at + 1; child.Kind == tree.Element && a < doc.Content(at); a++ {
				n.nodes[a] = child.Attribute(doc.Name(a).Qualified())
			}
			if n.nodes[at] = child; child.Kind == tree.Element {
				pair(child.Children, at)
			}
			at = doc.End(at)
		}
	}
	if n.Kind == tree.Document {
		n.nodes[tree.Root] = n
		pair(n.Children, tree.Root)
	} else {
		pair([]*Node{n}, tree.Root)
	}
	return n.nodes
}

// Select returns the nodes that a path leads to from n.
func (n *Node) Select(path *xpath.Expr) (found []*Node, err error) {
	top, _ := n.Top()
	nodes := top.index()
	value, err := path.Evaluate(top.Tree(), tree.Node(max(slices.Index(nodes, n), 0)))
	if err == nil && value.Type != xpath.NodeSet {
		err = errors.New("the expression must give nodes")
	}
	for _, selected := range value.Nodes {
		if node := nodes[selected.At]; node != nil {
			found = append(found, node)
		}
	}
	return found, err
}
