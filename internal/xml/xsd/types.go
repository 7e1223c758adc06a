package xsd

import (
	"slices"
	"strings"

	"trestle/internal/xml/tree"
)

// typeOf returns the type that at names in an attribute or defines in a child, or nil if it does neither.
func (b *builder) typeOf(at site, attribute string) *Type {
	if name := at.get(attribute); name != "" {
		return b.namedType(at, name)
	}
	if inline := at.child("simpleType", "complexType"); inline.exists() {
		return b.typeAt(inline)
	}
	return nil
}

func (b *builder) namedType(at site, qualified string) *Type {
	if space, local := b.expand(at, qualified); space == Namespace && builtins[local] != nil {
		return builtins[local]
	}
	return b.typeAt(b.find(at, "type", qualified))
}

func (b *builder) simpleOf(at site, t *Type) *Simple {
	if t == nil || t.Complex {
		b.fail(at, "this xs:%s needs a simple type", at.kind())
		return builtins["string"].Simple
	}
	return t.Simple
}

func (b *builder) typeAt(at site) *Type {
	if t, known := b.types[at]; known && t != nil {
		return t
	} else if known {
		b.fail(at, "this type is derived from itself")
	}
	defer b.ascend()
	if !b.descend(at) {
		return builtins["string"]
	}
	b.types[at] = nil
	t := &Type{Info: at.info(), derived: restriction}
	if name := at.get("name"); name != "" {
		t.Name = tree.NewName(at.target, name, "")
	}
	if at.kind() == "simpleType" {
		b.defineSimple(t, at)
	} else {
		b.defineComplex(t, at)
	}
	b.types[at] = t
	return t
}

func (b *builder) defineSimple(t *Type, at site) {
	t.Base = builtins["anySimpleType"]
	t.Simple = new(*t.Base.Simple)
	switch how := at.child("restriction", "list", "union"); {
	case !how.exists():
		b.fail(at, "a simple type needs a restriction, a list or a union")
	case how.kind() == "restriction":
		t.Base = b.typeOf(how, "base")
		t.Simple = b.restrict(b.simpleOf(how, t.Base), how)
	case how.kind() == "list":
		t.Simple.Item, t.Simple.whitespace = b.simpleOf(how, b.typeOf(how, "itemType")), collapse
		t.Simple.weight = t.Simple.Item.weight + 1
	default:
		b.defineUnion(t.Simple, how)
	}
	if t.Simple.weight > maxMembers {
		b.fail(at, "this type has more than the limit of %d member types", maxMembers)
	}
}

// maxMembers bounds the work of checking one value, which unions of unions multiply.
const maxMembers = 1000

func (b *builder) defineUnion(s *Simple, at site) {
	for name := range strings.FieldsSeq(at.get("memberTypes")) {
		s.memberTypes = append(s.memberTypes, b.namedType(at, name))
	}
	for child := range at.children {
		s.memberTypes = append(s.memberTypes, b.typeAt(child))
	}
	var wanted []string
	for _, t := range s.memberTypes {
		member := b.simpleOf(at, t)
		s.Members, s.weight = append(s.Members, member), s.weight+member.weight+1
		wanted = append(wanted, member.describe())
	}
	s.expected = list(wanted)
}

func (b *builder) defineComplex(t *Type, at site) {
	t.Complex, t.Base, t.Mixed, t.abstract, t.blocked = true, anyType, at.flag("mixed"), at.flag("abstract"), at.blocked()
	body, content := at, at.child("simpleContent", "complexContent")
	if content.exists() {
		if body = content.child("restriction", "extension"); !body.exists() {
			b.fail(content, "xs:%s needs a restriction or an extension", content.kind())
			return
		}
		t.Base, t.derived = b.namedType(body, body.get("base")), derivations[body.kind()]
		if _, given := content.lookup("mixed"); given {
			t.Mixed = content.flag("mixed")
		}
	}
	if content.exists() && content.kind() == "simpleContent" {
		b.defineText(t, body)
	} else {
		b.defineContent(t, body)
		b.complex = append(b.complex, at)
	}
	own := b.attributeSet(body)
	t.Attributes, t.AnyAttribute = override(t.Base.Attributes, own.uses), own.wildcard
	if t.derived == extension {
		t.AnyAttribute = combine(own.wildcard, t.Base.AnyAttribute, either)
	} else {
		t.Attributes = slices.DeleteFunc(t.Attributes, func(a *Attribute) bool { return own.prohibited[a.Name.Key] })
	}
	for _, a := range t.Attributes {
		if a.Required {
			t.required++
		}
	}
}

func (b *builder) defineText(t *Type, body site) {
	t.Simple, t.Mixed = t.Base.Simple, false
	if inline := body.child("simpleType"); inline.exists() {
		t.Simple = b.typeAt(inline).Simple
	}
	if t.Simple == nil {
		if !t.Base.Mixed {
			b.fail(body, "the base of simple content must hold text")
		}
		t.Simple = builtins["anySimpleType"].Simple
	}
	if t.derived == restriction {
		t.Simple = b.restrict(t.Simple, body)
	}
}

func (b *builder) defineContent(t *Type, body site) {
	if at := body.child("sequence", "choice", "all", "group"); at.exists() {
		t.Content = b.particle(at)
	}
	if c := t.Content; c != nil && len(c.Group.Particles) == 0 && (c.Group.Compositor != Choice || c.Min == 0) {
		t.Content = nil
	}
	switch {
	case t.derived != extension:
	case t.Content == nil:
		t.Content, t.Simple, t.Mixed = t.Base.Content, t.Base.Simple, t.Mixed || t.Base.Mixed
	case t.Base.Content != nil:
		t.Content = &Particle{Min: 1, Max: 1, Group: &Group{Particles: []*Particle{t.Base.Content, t.Content}}}
	}
}

// compileModels runs once substitution groups are known.
func (b *builder) compileModels() {
	for _, at := range b.complex {
		if t := b.types[at]; t.Content != nil && b.err == nil {
			var err error
			if t.model, err = newModel(t.Content, &b.places); err != nil {
				b.fail(at, "%v", err)
			}
		}
	}
}
