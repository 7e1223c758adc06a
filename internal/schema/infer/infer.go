// Package infer writes an XSD that accepts a sample of XML or JSON.
package infer

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strings"

	"trestle/internal/charset"
	"trestle/internal/xml/tree"
	"trestle/internal/xml/xsd"
)

// Options override what is found.
type Options struct {
	Root, Namespace string            // of JSON's root element; XML has its own
	Types           map[string]string // built-in types, by a field's name or path
}

// Field is what was found about one element or attribute that holds text.
type Field struct {
	Path, Type, Example string
	Repeats, Optional   bool
}

// Format returns "xml" or "json" if a sample is one of those, and otherwise "".
func Format(sample []byte) string {
	text, err := charset.Decode(sample, tree.Encoding(sample))
	if err != nil {
		text = sample
	}
	switch text = bytes.TrimSpace(text); {
	case bytes.HasPrefix(text, []byte("<")):
		return "xml"
	case bytes.HasPrefix(text, []byte("{")), bytes.HasPrefix(text, []byte("[")) && bytes.HasPrefix(bytes.TrimSpace(text[1:]), []byte("{")):
		return "json"
	default:
		return ""
	}
}

// Schema returns an XSD for the sample, and its fields. For a JSON array or JSON lines it describes one record.
func Schema(sample []byte, options Options) ([]byte, []Field, error) {
	read := readJSON
	if Format(sample) == "xml" {
		read = readXML
	}
	root, err := read(sample, options)
	if err != nil {
		return nil, nil, err
	}
	w := writer{types: options.Types, used: map[string]bool{}, space: root.name.Space}
	w.schema(root)
	for field, name := range options.Types {
		if xsd.Builtin(name) == nil {
			return nil, nil, fmt.Errorf("%s is not a type of XML Schema", name)
		}
		if !w.used[field] {
			return nil, nil, fmt.Errorf("the sample has no field %s", field)
		}
	}
	return w.out.Bytes(), w.fields, nil
}

// node gathers what all the elements or attributes at one path have shown.
type node struct {
	name       *tree.Name
	children   []*node
	attributes []*node
	index      map[childKey]*node

	count   int // occurrences
	parents int // occurrences of its parent that hold it
	seenIn  int // the latest of those
	nils    int
	repeats bool

	unordered    bool // its children come in differing orders
	anyAttribute bool
	hasText      bool
	hasEmpty     bool
	example      string
	fits         []string // the types that accept all its text so far, best first
}

type childKey struct {
	name      tree.Key
	attribute bool
}

func newNode(name *tree.Name) *node {
	return &node{name: name, index: map[childKey]*node{}, fits: []string{"boolean", "long", "decimal", "double", "date", "dateTime", "time"}}
}

// visit notes that the current occurrence of n holds a child. A new element goes after the one given, which may be nil.
func (n *node) visit(name *tree.Name, attribute bool, after *node) *node {
	key := childKey{name.Key, attribute}
	child := n.index[key]
	if child == nil {
		child = newNode(name)
		if n.index[key] = child; attribute {
			n.attributes = append(n.attributes, child)
		} else {
			n.children = slices.Insert(n.children, n.position(after)+1, child)
		}
	}
	if child.seenIn == n.count {
		child.repeats = true
	} else {
		child.seenIn = n.count
		child.parents++
	}
	child.count++
	return child
}

func (n *node) position(child *node) int {
	if last := len(n.children) - 1; last >= 0 && n.children[last] == child {
		return last
	}
	return slices.Index(n.children, child)
}

// observe narrows the types of n by a text, which may have only those that allowed accepts.
func (n *node) observe(text string, allowed func(builtin string) bool) {
	if tree.TrimSpace(text) == "" {
		n.hasEmpty = true
		return
	}
	n.hasText, n.example = true, cmp.Or(n.example, text)
	n.fits = slices.DeleteFunc(n.fits, func(name string) bool { return !allowed(name) || !xsd.Builtin(name).Accepts(text) })
}

func (n *node) textType() string {
	if !n.hasText || n.hasEmpty || len(n.fits) == 0 {
		return "string"
	}
	return n.fits[0]
}

func readXML(sample []byte, _ Options) (*node, error) {
	doc, err := tree.Parse(sample)
	if err != nil {
		return nil, err
	}
	root := newNode(doc.Name(doc.RootElement()))
	root.count = 1
	root.readElement(doc, doc.RootElement())
	return root, nil
}

// readElement recurses no deeper than the parser's limit.
func (n *node) readElement(doc *tree.Doc, at tree.Node) {
	var text strings.Builder
	var previous *node
	for c, end := at+1, doc.End(at); c < end; c = doc.End(c) {
		switch name := doc.Name(c); doc.Kind(c) {
		case tree.Text:
			text.WriteString(doc.Value(c))
		case tree.Attribute:
			if name.Space == "" {
				n.visit(name, true, nil).observeXML(doc.Value(c))
			} else if name.Space != tree.InstanceNamespace {
				n.anyAttribute = true
			}
		case tree.Element:
			child := n.visit(name, false, previous)
			n.unordered = n.unordered || child != previous && n.position(child) < n.position(previous)
			child.readElement(doc, c)
			previous = child
		default:
		}
	}
	if doc.IsNil(at) {
		n.nils++
	} else {
		n.observeXML(text.String())
	}
}

// observeXML keeps as text what only looks like a number: a code with leading zeros, a phone number, a long identifier.
func (n *node) observeXML(text string) {
	plain := tree.TrimSpace(text)
	n.observe(text, func(builtin string) bool {
		switch builtin {
		case "boolean":
			return plain == "true" || plain == "false"
		case "long":
			return xsd.PlainNumber(plain) == plain
		case "decimal":
			return xsd.PlainNumber(plain) == plain && (strings.Contains(plain, ".") || xsd.Builtin("long").Accepts(plain))
		default:
			return builtin != "double"
		}
	})
}
