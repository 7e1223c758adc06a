package xsd

import (
	"slices"
	"strings"

	"trestle/internal/xml/tree"
)

// source is one xs:schema element. A file without a target namespace is a source for each namespace that includes it.
type source struct {
	path      string
	doc       *tree.Doc
	root      tree.Node
	target    string
	chameleon bool
}

// site is an element of a schema file. Its source is nil if there is no such element.
type site struct {
	*source
	node tree.Node
}

func (s site) exists() bool { return s.source != nil }

// kind is the local name, such as "complexType".
func (s site) kind() string { return s.doc.Name(s.node).Local }

func (s site) lookup(attribute string) (string, bool) { return s.doc.Attribute(s.node, "", attribute) }

func (s site) get(attribute string) string {
	value, _ := s.lookup(attribute)
	return tree.TrimSpace(value)
}

func (s site) flag(attribute string) bool {
	value := s.get(attribute)
	return value == "true" || value == "1"
}

// inherited returns an attribute, or else its default from xs:schema.
func (s site) inherited(attribute, onSchema string) string {
	if value, ok := s.lookup(attribute); ok {
		return tree.TrimSpace(value)
	}
	return site{s.source, s.root}.get(onSchema)
}

// children iterates over the XML Schema elements inside s, but for annotations.
func (s site) children(yield func(site) bool) {
	for n := range s.doc.Elements(s.node) {
		if name := s.doc.Name(n); name.Space == Namespace && name.Local != "annotation" && !yield(site{s.source, n}) {
			return
		}
	}
}

// child returns the first child of one of some kinds.
func (s site) child(kinds ...string) site {
	for child := range s.children {
		if slices.Contains(kinds, child.kind()) {
			return child
		}
	}
	return site{}
}

func (s site) info() AppInfo {
	var info AppInfo
	for annotation := range s.doc.Elements(s.node) {
		if s.doc.Name(annotation).Local != "annotation" {
			continue
		}
		for part := range s.doc.Elements(annotation) {
			if s.doc.Name(part).Local == "appinfo" {
				info = append(info, Note{s.doc, part}.Children()...)
			}
		}
	}
	return info
}

func (s site) preset() Preset {
	if value, ok := s.lookup("fixed"); ok {
		return Preset{Default: value, HasDefault: true, Fixed: true}
	}
	value, ok := s.lookup("default")
	return Preset{Default: value, HasDefault: ok}
}

// declaredName is the name that an xs:element or xs:attribute declares.
func (s site) declaredName(global bool) *tree.Name {
	space := s.target
	if !global && s.inherited("form", s.kind()+"FormDefault") != "qualified" {
		space = ""
	}
	return tree.NewName(space, s.get("name"), "")
}

// derivation is a set of the ways in which one type or element can stand for another.
type derivation uint8

const (
	extension derivation = 1 << iota
	restriction
	substitution
)

var derivations = map[string]derivation{
	"extension": extension, "restriction": restriction, "substitution": substitution,
	"#all": extension | restriction | substitution,
}

func (s site) blocked() (set derivation) {
	for word := range strings.FieldsSeq(s.inherited("block", "blockDefault")) {
		set |= derivations[word]
	}
	return set
}
