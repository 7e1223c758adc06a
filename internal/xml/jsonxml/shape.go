// Package jsonxml turns JSON into XML trees and back, the way BizTalk's JSON pipelines do: a member is an
// element, an array is a repeated element, "@name" is an attribute and "#text" is the text beside attributes.
package jsonxml

import (
	"regexp"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"

	"trestle/internal/xml/tree"
	"trestle/internal/xml/xsd"
)

const (
	attributeMark = "@"
	textKey       = "#text"
	// maxLearnt bounds what is remembered from one document to the next, since senders choose the names.
	maxLearnt = 10_000
)

// member is an element or attribute at one place in a kind of document. Members form a tree that starts
// from the schema, if there is one, and grows by the names that documents bring.
type member struct {
	name      *tree.Name
	key       string // in JSON
	label     []byte // the key in quotes, and a colon
	attribute bool
	repeats   bool
	order     int          // among its siblings in the schema; undeclared ones come last
	element   *xsd.Element // nil if undeclared
	kind      *xsd.Type
	simple    *xsd.Simple

	byKey  map[string]*member
	byName map[nameKey]*member
	first  *member // the child that came first last time: a guess that saves a lookup
	next   *member // likewise, the sibling that followed

	typed map[*xsd.Type]*member // this member with the type that xsi:type chose
	last  int                   // scratch for the encoder: 1 + the index of its latest entry
}

// nameKey leaves out the namespace, as JSON does.
type nameKey struct {
	local     tree.Key
	attribute bool
}

// shapes makes members, and counts them.
type shapes struct{ learnt int }

func (s *shapes) newMember(name *tree.Name, attribute bool) *member {
	s.learnt++
	m := &member{name: name, attribute: attribute, key: unescapeName(name.Local), order: xsd.Unbounded}
	if attribute {
		m.key = attributeMark + m.key
	}
	m.label = append(appendString(nil, m.key), ':')
	return m
}

func (s *shapes) elementMember(name *tree.Name, e *xsd.Element) *member {
	m := s.newMember(name, false)
	if e != nil {
		m.element, m.kind, m.simple = e, e.Type, e.Type.Simple
	}
	return m
}

// expand gives m the children that its type declares.
func (s *shapes) expand(m *member) {
	m.byKey, m.byName = map[string]*member{}, map[nameKey]*member{}
	if m.kind == nil {
		return
	}
	for _, a := range m.kind.Attributes {
		child := s.newMember(a.Name, true)
		child.simple, child.order = a.Type, 0
		m.add(child)
		m.byKey[child.key[len(attributeMark):]] = child // people leave the mark out
	}
	for i, declared := range m.kind.Children() {
		child := s.elementMember(declared.Name, declared.Element)
		child.repeats, child.order = declared.Repeats, i+1
		m.add(child)
	}
}

func (m *member) add(child *member) {
	m.byKey[child.key], m.byName[nameKey{child.name.LocalKey, child.attribute}] = child, child
}

// named returns the child of parent that an element or attribute is.
func (s *shapes) named(parent *member, name *tree.Name, attribute bool) *member {
	if parent.byName == nil {
		s.expand(parent)
	}
	child := parent.byName[nameKey{name.LocalKey, attribute}]
	if child == nil {
		child = s.newMember(name, attribute)
		parent.add(child)
	}
	return child
}

var escapedCharacter = regexp.MustCompile(`_x[0-9A-F]{4,6}_`)

// unescapeName undoes tree.EscapeName.
func unescapeName(name string) string {
	return escapedCharacter.ReplaceAllStringFunc(name, func(escape string) string {
		code, _ := strconv.ParseInt(escape[2:len(escape)-1], 16, 32) // the pattern allows only digits that fit
		return string(rune(code))
	})
}

func appendString(dst []byte, text string) []byte {
	for i := range len(text) {
		if c := text[i]; c < ' ' || c == '"' || c == '\\' {
			dst, _ = jsontext.AppendQuote(dst, text) // it fails only on what is not UTF-8, which no tree holds
			return dst
		}
	}
	return append(append(append(dst, '"'), text...), '"')
}
