// Package xsd loads XML Schema 1.0 into a component model that keeps annotations and source order,
// and validates documents against it. A loaded schema is immutable and safe to share between goroutines.
package xsd

import (
	"math"

	"trestle/internal/xml/tree"
)

// Namespace is the namespace of XML Schema itself.
const Namespace = "http://www.w3.org/2001/XMLSchema"

// Unbounded is the Max of a particle that may repeat without end.
const Unbounded = math.MaxInt32

// Schema is one schema file with all that it includes and imports.
type Schema struct {
	Path      string     // of the file, in the file system it was loaded from
	Namespace string     // its target namespace
	Info      AppInfo    // on its xs:schema
	Elements  []*Element // its global elements in source order, then those of the files it includes
	Files     []string   // Path, and every file read with it

	elements   map[tree.Key]*Element
	attributes map[tree.Key]*Attribute
	types      map[tree.Key]*Type
	keyed      bool // some element has an identity constraint
}

// Element returns a global element of the schema or of one that it imports, or nil.
func (s *Schema) Element(name tree.Key) *Element { return s.elements[name] }

// Type returns a named type of the schema, of one that it imports, or a built-in one; else nil.
func (s *Schema) Type(name tree.Key) *Type {
	if parts := name.Value(); parts[0] == Namespace && builtins[parts[1]] != nil {
		return builtins[parts[1]]
	}
	return s.types[name]
}

// Element declares an element. Its name has no prefix, and the namespace that instances must use.
// A type may contain itself, so whoever walks the model guards against cycles.
type Element struct {
	Name     *tree.Name
	Type     *Type // never nil
	Global   bool
	Nillable bool
	Abstract bool
	Preset
	Info        AppInfo
	Substitutes []*Element // the elements that may stand in its place
	Path        string     // of the file that declares it
	Line        int

	head        *Element // of its substitution group
	blocked     derivation
	constraints []*constraint
	plain       bool // with one text and no attributes, only that text needs checking
	anyText     bool // and not even that
}

// Preset is the default or fixed value of an element or attribute.
type Preset struct {
	Default    string // the default value, or the fixed one
	HasDefault bool   // true for a fixed value too
	Fixed      bool

	value value // of Default, if the type is simple
}

// Attribute declares an attribute of a complex type. References and attribute groups are resolved.
type Attribute struct {
	Name     *tree.Name
	Type     *Simple // never nil
	Required bool
	Preset
	Info AppInfo // of the reference, if it is one, then of the declaration
}

// Type is the type of an element.
type Type struct {
	Name    *tree.Name // nil if anonymous
	Base    *Type      // nil for xs:anyType
	Complex bool       // in BizTalk's words a record, and otherwise a field
	Simple  *Simple    // the type of the text, if the element holds text alone; else nil
	Mixed   bool

	// Content and Attributes include what is inherited, the base type's first.
	Content      *Particle // a group; nil if no child elements are allowed
	Attributes   []*Attribute
	AnyAttribute *Wildcard
	Info         AppInfo

	abstract bool
	required int        // how many of Attributes are
	derived  derivation // how, from Base
	blocked  derivation
	model    *model // Content, ready for matching
}

// Particle is one place in a content model. Exactly one of Element, Group and Wildcard is set.
type Particle struct {
	Min, Max int
	Element  *Element // for a reference, the global element
	Group    *Group   // for a reference, the named group
	Wildcard *Wildcard
	Info     AppInfo // of the reference, if it is one, then of the element or group
}

// Compositor says how the particles of a group combine.
type Compositor uint8

// The compositors.
const (
	Sequence Compositor = iota
	Choice
	All
)

// Group is an xs:sequence, xs:choice or xs:all, with its particles in source order.
type Group struct {
	Compositor Compositor
	Particles  []*Particle
}

// Wildcard is an xs:any or xs:anyAttribute.
type Wildcard struct {
	Namespaces []string // "" stands for no namespace
	Except     bool     // allows every namespace but those listed
	Process    string   // strict, lax or skip
}

// Primitive is the built-in type at the top of a simple type's derivation.
type Primitive uint8

// The primitive types. Lists and unions count as AnySimple, and every integer type as Decimal.
const (
	AnySimple Primitive = iota
	String
	Boolean
	Decimal
	Float
	Double
	Duration
	DateTime
	Time
	Date
	GYearMonth
	GYear
	GMonthDay
	GDay
	GMonth
	HexBinary
	Base64Binary
	AnyURI
	QName
	Notation
)

// Simple is a type of text.
type Simple struct {
	Builtin   string // the local name of the nearest built-in type, such as "int"
	Primitive Primitive
	Integer   bool      // derived from xs:integer
	Item      *Simple   // of a list
	Members   []*Simple // of a union

	memberTypes []*Type
	weight      int // the number of types that a value may be tried against
	whitespace  whitespace
	form        form
	facets
}

// AppInfo holds the elements found in a component's xs:annotation/xs:appinfo, in source order.
type AppInfo []Note

// Find returns the first note of a name. If there is none, the result has no attributes or children.
func (a AppInfo) Find(space, local string) Note {
	for _, note := range a {
		if name := note.Doc.Name(note.Node); name.Local == local && name.Space == space {
			return note
		}
	}
	return Note{}
}

// Note is an element of an annotation. Its Doc is nil if it is absent.
type Note struct {
	Doc  *tree.Doc
	Node tree.Node
}

// Lookup returns the value of an attribute that has no namespace.
func (n Note) Lookup(attribute string) (string, bool) {
	if n.Doc == nil {
		return "", false
	}
	return n.Doc.Attribute(n.Node, "", attribute)
}

// Get is Lookup, with "" for an absent attribute.
func (n Note) Get(attribute string) string {
	value, _ := n.Lookup(attribute)
	return value
}

// Children returns the child elements of the note.
func (n Note) Children() AppInfo {
	if n.Doc == nil {
		return nil
	}
	var children AppInfo
	for child := range n.Doc.Elements(n.Node) {
		children = append(children, Note{n.Doc, child})
	}
	return children
}
