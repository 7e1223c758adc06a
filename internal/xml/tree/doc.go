// Package tree holds XML documents as flat arrays of nodes, and reads and writes them.
package tree

import (
	"strings"
	"unsafe"
)

// Kind is the kind of a node.
type Kind uint8

// The kinds of node. Their numbers are part of the stored form of a document.
const (
	Document Kind = iota
	Element
	Namespace // a declaration: its local name is the prefix, its value the namespace
	Attribute
	Text
	Comment
	Instruction
)

// Node is a node's place in document order. An element is followed by its namespace declarations,
// then its attributes, then its descendants.
type Node int32

const (
	// None stands for a missing node.
	None Node = -1
	// Root is the document node.
	Root Node = 0
)

// node holds no pointer, so the collector never looks into a document.
type node struct {
	label  uint32 // the number of its name, above its kind
	parent Node
	// In a document or element, the range of its descendants; in any other node, that of its text.
	from, to uint32
}

const kindBits = 3

func (at *node) kind() Kind { return Kind(at.label & (1<<kindBits - 1)) }

func (d *Doc) nameOf(at *node) *Name { return d.names[at.label>>kindBits] }

// Doc is an immutable document, safe to share between goroutines.
// Strings taken from it point into its memory: clone those that are kept for long.
type Doc struct {
	nodes  []node
	text   []byte
	names  []*Name
	source *source
}

// source is what few documents know about the text that they were read from.
type source struct {
	lines   []int32
	doctype *doctype
}

// Line returns the line on which n begins, or 0 unless the parser kept lines. An attribute has its element's.
func (d *Doc) Line(n Node) int {
	if d.source == nil || n < 0 || int(n) >= len(d.source.lines) {
		return 0
	}
	return int(d.source.lines[n])
}

// IsID reports whether n is xml:id, or an attribute that the DOCTYPE declares to be an ID.
func (d *Doc) IsID(n Node) bool {
	at := &d.nodes[n]
	if at.kind() != Attribute {
		return false
	}
	if d.source != nil && d.source.doctype != nil {
		if d.source.doctype.types[[2]string{d.Name(at.parent).written, d.nameOf(at).written}] == "ID" {
			return true
		}
	}
	return d.nameOf(at).Local == "id" && d.nameOf(at).Space == XMLNamespace
}

// Declarations iterates over the namespace declarations in scope at n, innermost element first.
func (d *Doc) Declarations(n Node) func(yield func(Node) bool) {
	return func(yield func(Node) bool) {
		seen := map[Key]bool{}
		for e := n; e > Root; e = d.Parent(e) {
			for a, end := e+1, d.Content(e); a < end && d.nodes[a].kind() == Namespace; a++ {
				if prefix := d.Name(a).Key; !seen[prefix] {
					seen[prefix] = true
					if !yield(a) {
						return
					}
				}
			}
		}
	}
}

// Len is the number of nodes.
func (d *Doc) Len() int { return len(d.nodes) }

// Size is the memory that the document holds, in bytes.
func (d *Doc) Size() int { return len(d.nodes)*int(unsafe.Sizeof(node{})) + len(d.text) }

// Kind returns the kind of n.
func (d *Doc) Kind(n Node) Kind { return d.nodes[n].kind() }

// Name returns the name of n, which is empty but not nil for nodes without one.
func (d *Doc) Name(n Node) *Name { return d.nameOf(&d.nodes[n]) }

// Parent returns the parent of n, or None for Root.
func (d *Doc) Parent(n Node) Node { return d.nodes[n].parent }

// Content returns where the children of n begin. Its declarations and attributes lie between the two.
func (d *Doc) Content(n Node) Node {
	if at := &d.nodes[n]; at.kind() <= Element {
		return Node(at.from)
	}
	return n + 1
}

// End returns the first node after n and all that it contains. The children of n are
//
//	for c, end := d.Content(n), d.End(n); c < end; c = d.End(c)
func (d *Doc) End(n Node) Node {
	if at := &d.nodes[n]; at.kind() <= Element {
		return Node(at.to)
	}
	return n + 1
}

// Value returns the string value of n, as XPath defines it.
func (d *Doc) Value(n Node) string {
	at := &d.nodes[n]
	switch {
	case at.kind() > Element:
		return d.textOf(at)
	case at.to == at.from+1 && d.nodes[at.from].kind() == Text:
		return d.textOf(&d.nodes[at.from])
	}
	return d.textUnder(at)
}

func (d *Doc) textUnder(at *node) string {
	var all strings.Builder
	for i := at.from; i < at.to; i++ {
		if d.nodes[i].kind() == Text {
			all.WriteString(d.textOf(&d.nodes[i]))
		}
	}
	return all.String()
}

func (d *Doc) textOf(at *node) string {
	text := d.text[at.from:at.to]
	return unsafe.String(unsafe.SliceData(text), len(text))
}

// Seek returns the first of the siblings from n to before end that has a kind and a name, or else end.
// With anySpace the name is compared with LocalKey.
func (d *Doc) Seek(n, end Node, kind Kind, name Key, anySpace bool) Node {
	nodes := d.nodes[:end]
	for uint(n) < uint(len(nodes)) {
		at := &nodes[n]
		if at.kind() == kind {
			if own := d.nameOf(at); own.Key == name || anySpace && own.LocalKey == name {
				return n
			}
		}
		if n++; at.kind() == Element {
			n = Node(at.to)
		}
	}
	return end
}

// RootElement returns the first element of the document, or None.
func (d *Doc) RootElement() Node {
	for n := range d.nodes {
		if d.nodes[n].kind() == Element {
			return Node(n)
		}
	}
	return None
}

// Elements iterates over the child elements of n.
func (d *Doc) Elements(n Node) func(yield func(Node) bool) {
	return func(yield func(Node) bool) {
		for c, end := d.Content(n), d.End(n); c < end; c = d.End(c) {
			if d.nodes[c].kind() == Element && !yield(c) {
				return
			}
		}
	}
}

// Attribute returns the value of an attribute of n.
func (d *Doc) Attribute(n Node, space, local string) (string, bool) {
	for a, end := n+1, d.Content(n); a < end; a++ {
		if at := &d.nodes[a]; at.kind() == Attribute && d.nameOf(at).Local == local && d.nameOf(at).Space == space {
			return d.textOf(at), true
		}
	}
	return "", false
}

// IsNil reports whether n is marked xsi:nil.
func (d *Doc) IsNil(n Node) bool {
	value, _ := d.Attribute(n, InstanceNamespace, "nil")
	value = strings.TrimSpace(value)
	return value == "true" || value == "1"
}

// Resolve returns the namespace that a prefix stands for at n. An element's own name binds its
// prefix too, so documents built in code need no declarations.
func (d *Doc) Resolve(n Node, prefix string) (string, bool) {
	if prefix == "xml" {
		return XMLNamespace, true
	}
	for ; n > Root; n = d.Parent(n) {
		if at := &d.nodes[n]; at.kind() == Element && d.nameOf(at).Prefix == prefix {
			return d.nameOf(at).Space, true
		}
		for a, end := n+1, d.Content(n); a < end; a++ {
			if at := &d.nodes[a]; at.kind() == Namespace && d.nameOf(at).Local == prefix {
				return d.textOf(at), true
			}
		}
	}
	return "", prefix == ""
}

// WithoutText returns a copy of the document that lacks the text nodes for which drop is true.
func (d *Doc) WithoutText(drop func(Node) bool) *Doc {
	kept, moved := make([]node, 0, len(d.nodes)), make([]uint32, len(d.nodes)+1)
	for i, at := range d.nodes {
		if at.kind() != Text || !drop(Node(i)) {
			kept = append(kept, at)
		}
		moved[i+1] = uint32(len(kept))
	}
	for i := range kept {
		at := &kept[i]
		if at.kind() <= Element {
			at.from, at.to = moved[at.from], moved[at.to]
		}
		if i > 0 {
			at.parent = Node(moved[at.parent])
		}
	}
	result := &Doc{nodes: kept, names: d.names, text: d.text}
	if d.source != nil {
		result.source = &source{doctype: d.source.doctype}
	}
	return result
}
