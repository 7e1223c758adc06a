package xsd

import (
	"slices"
	"strconv"

	"trestle/internal/xml/tree"
)

// declared is an element that awaits its type.
type declared struct {
	*Element
	at site
}

func (b *builder) element(at site, global bool) *Element {
	if e, known := b.elements[at]; known && e != nil {
		return e
	} else if known {
		b.fail(at, "the element %s is in its own substitution group", at.get("name"))
	}
	defer b.ascend()
	if !b.descend(at) {
		return &Element{Name: anyType.Name, Type: anyType}
	}
	b.elements[at] = nil
	e := &Element{
		Name: b.name(at, global), Type: anyType, Global: global, Nillable: at.flag("nillable"), Abstract: at.flag("abstract"),
		Preset: at.preset(), Info: at.info(), Path: at.path, Line: at.doc.Line(at.node), blocked: at.blocked(),
	}
	if head := at.get("substitutionGroup"); head != "" {
		e.head = b.element(b.find(at, "element", head), true)
	}
	for child := range at.children {
		if kind := child.kind(); kind == "unique" || kind == "key" || kind == "keyref" {
			e.constraints = append(e.constraints, b.constraint(child))
		}
	}
	b.elements[at] = e
	b.declared = append(b.declared, declared{e, at})
	return e
}

func (b *builder) name(at site, global bool) *tree.Name {
	name := at.declaredName(global)
	if !tree.IsName(name.Local) {
		b.fail(at, "%q cannot be the name of an %s", name.Local, at.kind())
	}
	return name
}

// finishElements gives each element its type, which may declare more elements. A head comes before its group.
func (b *builder) finishElements() {
	for ; b.finished < len(b.declared) && b.err == nil; b.finished++ {
		e := b.declared[b.finished]
		if t := b.typeOf(e.at, "type"); t != nil {
			e.Type = t
		} else if e.head != nil {
			e.Type = e.head.Type
		}
		b.readPreset(e.at, &e.Preset, e.Type.Simple)
	}
}

func (b *builder) notePlainElements() {
	for _, e := range b.declared {
		e.plain = !e.Type.Complex && !e.Abstract && len(b.constraints) == 0
		e.anyText = e.Type == builtins["string"] && !e.Fixed
	}
}

// readPreset leaves a default that does not fit its type to fail where it is used.
func (b *builder) readPreset(at site, p *Preset, t *Simple) {
	if !p.Fixed || t == nil {
		return
	}
	if expected := t.parse(p.Default, &scope{doc: at.doc, node: at.node, exact: true}, &p.value); expected != "" {
		b.fail(at, "the fixed value %q does not fit its type: expected %s", p.Default, expected)
	}
}

func noteSubstitutes(globals []*Element) {
	for _, e := range globals {
		for head := e.head; head != nil; head = head.head {
			if head.blocked&substitution == 0 && e.Type.derivesFrom(head.Type, head.blocked|head.Type.blocked) {
				head.Substitutes = append(head.Substitutes, e)
			}
		}
	}
}

// derivesFrom reports whether t may stand for base, by no step that is blocked.
func (t *Type) derivesFrom(base *Type, blocked derivation) bool {
	for ancestor := t; ancestor != nil; ancestor = ancestor.Base {
		if ancestor == base {
			return true
		}
		if ancestor.derived&blocked != 0 {
			return false
		}
	}
	return !base.Complex && slices.ContainsFunc(base.Simple.memberTypes, func(member *Type) bool {
		return t.derivesFrom(member, blocked)
	})
}

// particle returns nil for what is no particle, or may not occur at all.
func (b *builder) particle(at site) *Particle {
	p := &Particle{Min: b.occurs(at, "minOccurs"), Max: b.occurs(at, "maxOccurs"), Info: at.info()}
	if p.Max == 0 {
		return nil
	}
	if p.Min > p.Max {
		b.fail(at, "minOccurs is greater than maxOccurs")
	}
	switch ref := at.get("ref"); {
	case at.kind() == "any":
		p.Wildcard = newWildcard(at)
	case at.kind() == "element" && ref == "":
		p.Element = b.element(at, false)
	case at.kind() == "element":
		p.Element = b.element(b.find(at, "element", ref), true)
		p.Info = append(p.Info, p.Element.Info...)
	case at.kind() == "group":
		named := b.find(at, "group", ref)
		if !named.exists() {
			return nil
		}
		if at = named.child(compositorNames...); !at.exists() {
			return nil
		}
		p.Group, p.Info = b.group(at), slices.Concat(p.Info, named.info(), at.info())
	case slices.Contains(compositorNames, at.kind()):
		p.Group = b.group(at)
	default:
		b.fail(at, "xs:%s cannot stand in a content model", at.kind())
		return nil
	}
	return p
}

var compositorNames = []string{Sequence: "sequence", Choice: "choice", All: "all"}

func (b *builder) occurs(at site, attribute string) int {
	text := at.get(attribute)
	if text == "" {
		return 1
	}
	if text == "unbounded" {
		return Unbounded
	}
	return int(min(b.count(at, attribute, text), Unbounded))
}

// count reads a whole number that is not negative. One too great for 64 bits is as good as the greatest.
func (b *builder) count(at site, what, text string) int64 {
	if !builtins["nonNegativeInteger"].Simple.Accepts(text) {
		b.fail(at, "%s is %q: expected a whole number", what, text)
		return 1
	}
	n, _ := strconv.ParseInt(text, 10, 64)
	return n
}

func (b *builder) group(at site) *Group {
	if g, known := b.groups[at]; known && g != nil {
		return g
	} else if known {
		b.fail(at, "this group contains itself")
	}
	g := &Group{Compositor: Compositor(slices.Index(compositorNames, at.kind()))}
	defer b.ascend()
	if !b.descend(at) {
		return g
	}
	b.groups[at] = nil
	for child := range at.children {
		if p := b.particle(child); p != nil {
			g.Particles = append(g.Particles, p)
		}
	}
	b.groups[at] = g
	return g
}

// attributeSet is the attributes that a type or an attribute group lists.
type attributeSet struct {
	uses       []*Attribute
	prohibited map[tree.Key]bool
	wildcard   *Wildcard
}

func (b *builder) attributeSet(at site) *attributeSet {
	if set, known := b.attributeSets[at]; known && set != nil {
		return set
	} else if known {
		b.fail(at, "this attribute group contains itself")
	}
	set := &attributeSet{prohibited: map[tree.Key]bool{}}
	defer b.ascend()
	if !b.descend(at) {
		return set
	}
	b.attributeSets[at] = nil
	for child := range at.children {
		switch child.kind() {
		case "attribute":
			if a := b.attribute(child, false); child.get("use") == "prohibited" {
				set.prohibited[a.Name.Key] = true
			} else {
				set.uses = append(set.uses, a)
			}
		case "attributeGroup":
			group := b.attributeSet(b.find(child, "attributeGroup", child.get("ref")))
			set.uses = override(set.uses, group.uses)
			set.wildcard = combine(set.wildcard, group.wildcard, both)
		case "anyAttribute":
			set.wildcard = combine(newWildcard(child), set.wildcard, both)
		}
	}
	b.attributeSets[at] = set
	return set
}

// override returns the attributes of base, each replaced by its namesake in own, and then the rest of own.
func override(base, own []*Attribute) []*Attribute {
	all := slices.Clone(base)
	for _, a := range own {
		if i := indexOf(base, a.Name.Key); i >= 0 {
			all[i] = a
		} else {
			all = append(all, a)
		}
	}
	return all
}

func indexOf(attributes []*Attribute, name tree.Key) int {
	for i, a := range attributes {
		if a.Name.Key == name {
			return i
		}
	}
	return -1
}

func (b *builder) attribute(at site, global bool) *Attribute {
	a := &Attribute{Name: anyType.Name, Type: builtins["anySimpleType"].Simple}
	if b.err != nil {
		return a
	}
	if ref := at.get("ref"); ref != "" && !global {
		a = b.attribute(b.find(at, "attribute", ref), true)
	} else {
		a.Name = b.name(at, global)
		if t := b.typeOf(at, "type"); t != nil {
			a.Type = b.simpleOf(at, t)
		}
	}
	a.Required, a.Info = at.get("use") == "required", append(at.info(), a.Info...)
	if preset := at.preset(); preset.HasDefault {
		a.Preset = preset
		b.readPreset(at, &a.Preset, a.Type)
	}
	return a
}
