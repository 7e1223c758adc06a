package infer

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"

	"github.com/go-json-experiment/json/jsontext"

	"trestle/internal/charset"
	"trestle/internal/xml/jsonxml"
	"trestle/internal/xml/tree"
	"trestle/internal/xml/xsd"
)

func readJSON(sample []byte, options Options) (*node, error) {
	text, err := charset.Decode(sample, "")
	if err != nil {
		return nil, err
	}
	root := newNode(tree.NewName(options.Namespace, cmp.Or(options.Root, jsonxml.DefaultRoot), ""))
	if !tree.IsName(root.name.Local) {
		return nil, fmt.Errorf("%q cannot be the name of an element", root.name.Local)
	}
	records, checker := jsonxml.NewScanner(bytes.NewReader(text), len(text)), jsonxml.NewDecoder(root.name, nil)
	for {
		record, err := records.Next()
		if errors.Is(err, io.EOF) {
			return root, nil
		} else if err != nil {
			return nil, err
		}
		if _, err := checker.Decode(record.Text); err != nil {
			return nil, fmt.Errorf("line %d: %w", record.Line, err)
		}
		root.count++
		root.readValue(tokens{jsontext.NewDecoder(bytes.NewBuffer(record.Text))})
	}
}

// tokens reads JSON that a jsonxml.Decoder has accepted, so it meets no error and no deep nesting.
type tokens struct{ *jsontext.Decoder }

func (t tokens) next() jsontext.Token {
	token, _ := t.ReadToken()
	return token
}

// readValue reads one occurrence of n.
func (n *node) readValue(t tokens) {
	switch token := t.next(); token.Kind() {
	case 'n':
		n.nils++
	case '{':
		n.readMembers(t)
	case '[':
		n.hasEmpty = true
		n.readItems(t, tree.NewName("", n.name.Local, ""), nil)
	default:
		kind := token.Kind()
		n.observe(token.String(), func(builtin string) bool {
			return xsd.Builtin(builtin).IsNumber() == (kind == '0') && (builtin == "boolean") == (kind == 't' || kind == 'f')
		})
	}
}

func (n *node) readMembers(t tokens) {
	var previous *node
	hasText := false
	for t.PeekKind() != '}' {
		name, attribute := jsonxml.NameOf(t.next().String())
		switch {
		case (name == nil || attribute) && t.PeekKind() == 'n':
			t.next()
		case name == nil:
			hasText = true
			n.readValue(t)
		case attribute:
			n.visit(name, true, nil).readValue(t)
		case t.PeekKind() == '[':
			t.next()
			previous = n.readItems(t, name, previous)
		default:
			previous = n.visit(name, false, previous)
			previous.readValue(t)
		}
	}
	t.next()
	n.hasEmpty = n.hasEmpty || !hasText
}

// readItems reads the rest of an array as children of n. Any array may be empty, so they are optional.
func (n *node) readItems(t tokens, name *tree.Name, after *node) *node {
	child := n.visit(name, false, after)
	child.count--
	for t.PeekKind() != ']' {
		child.count++
		child.readValue(t)
	}
	t.next()
	child.repeats, child.parents = true, 0
	return child
}
