package tree

import "strings"

type openTag struct {
	tag      *tag
	bindings int // how many were in scope before it
}

// pendingAttribute waits for the end of its tag, since a later declaration may bind its prefix.
type pendingAttribute struct {
	tag      *tag
	from, to int
}

func (p *Parser) startTag() error {
	switch {
	case len(p.open) == 0 && p.stage == pastRoot:
		return p.fail("a second root element begins here")
	case len(p.open) == MaxDepth:
		return p.fail("elements are nested deeper than the limit of %d", MaxDepth)
	case p.names.needsTrim():
		p.names.trim()
	}
	p.pos++
	t, err := p.name()
	if err != nil {
		return err
	}
	if p.leaf(t) {
		return nil
	}
	p.stage = pastRoot
	p.open = append(p.open, openTag{t, len(p.names.shadowed)})
	p.out.Start(noName)
	if p.pos == len(p.src) || p.src[p.pos] != '>' || p.doctype != nil {
		if err := p.attributes(t); err != nil {
			return err
		}
	}
	space := t.binding.space
	if space == "" && t.prefix != "" || t.prefix == "xmlns" {
		return p.fail("the prefix of <%s> is not declared", t.raw)
	}
	p.out.nodes[p.out.open].label = p.out.label(Element, t.resolve(&t.element, space))
	if p.src[p.pos] == '/' {
		p.pos++
		p.closeElement()
	}
	p.pos++
	return nil
}

// leaf reads the rest of an element in one go if it is as most are: a known name, no attributes and plain text.
func (p *Parser) leaf(t *tag) bool {
	src, name := p.src[p.pos:], t.element
	if !p.takesLeaves || name == nil || src == "" || src[0] != '>' || name.Space != t.binding.space {
		return false
	}
	end := 1
	for end < len(src) && classOf[src[end]]&stopsText == 0 {
		end++
	}
	if !strings.HasPrefix(src[end:], t.closing) {
		return false
	}
	p.out.Leaf(name, src[1:end])
	p.pos += end + len(t.closing)
	p.stage = pastRoot
	return true
}

// attributes reads up to the ">" or "/>" that ends a start tag.
func (p *Parser) attributes(element *tag) error {
	p.pending = p.pending[:0]
	for {
		spaced := p.skipSpace()
		if rest := p.src[p.pos:]; rest != "" && rest[0] == '>' || len(rest) > 1 && rest[:2] == "/>" {
			break
		}
		t, err := p.name()
		if err != nil {
			return err
		}
		if !spaced {
			return p.fail("a space must come before attribute %s", t.raw)
		}
		if err := p.attribute(t); err != nil {
			return err
		}
	}
	if p.doctype != nil {
		if err := p.applyDeclaredAttributes(element); err != nil {
			return err
		}
	}
	return p.addAttributes()
}

func (p *Parser) attribute(t *tag) error {
	if len(p.pending) == maxAttributes {
		return p.fail("an element has more than the limit of %d attributes", maxAttributes)
	}
	p.skipSpace()
	if !p.accept("=") {
		return p.fail("attribute %s needs '=' and a value", t.raw)
	}
	p.skipSpace()
	from := len(p.out.text)
	p.inAttribute = t
	if err := p.quotedValue(); err != nil {
		return err
	}
	p.inAttribute = nil
	p.pending = append(p.pending, pendingAttribute{t, from, len(p.out.text)})
	return nil
}

func (p *Parser) addAttributes() error {
	out := &p.out
	for _, a := range p.pending {
		if a.tag.declares {
			if err := p.declare(a.tag, view(out.text[a.from:a.to])); err != nil {
				return err
			}
			out.push(Namespace, a.tag.attribute, a.from, a.to)
		}
	}
	declared := len(out.nodes)
	for _, a := range p.pending {
		if a.tag.declares {
			continue
		}
		space := ""
		if a.tag.prefix != "" {
			if space = a.tag.binding.space; space == "" {
				return p.fail("the prefix of attribute %s is not declared", a.tag.raw)
			}
		}
		out.push(Attribute, a.tag.resolve(&a.tag.attribute, space), a.from, a.to)
	}
	out.nodes[out.open].from = uint32(len(out.nodes))
	if name := out.repeated(out.nodes[out.open+1 : declared]); name != nil {
		return p.fail("prefix %q is declared twice", name.Local)
	}
	if name := out.repeated(out.nodes[declared:]); name != nil {
		return p.fail("attribute %s is given twice", name.Qualified())
	}
	return nil
}

func (p *Parser) declare(t *tag, space string) error {
	prefix := t.attribute.Local
	switch {
	case prefix == "xmlns", space == XMLNSNamespace, (prefix == "xml") != (space == XMLNamespace):
		return p.fail("%s may not be %q: XML reserves the prefixes xml and xmlns and their namespaces", t.raw, space)
	case prefix != "" && space == "":
		return p.fail("%s may not be empty", t.raw)
	case len(p.names.shadowed) == maxBindings:
		return p.fail("more than the limit of %d namespace declarations are in scope", maxBindings)
	}
	p.names.bind(t.binding, space)
	return nil
}

// repeated returns a name that two of the nodes share, or nil.
func (b *Builder) repeated(nodes []node) *Name {
	const few = 32
	if len(nodes) > few {
		seen := make(map[Key]bool, len(nodes))
		for i := range nodes {
			name := b.nameOf(&nodes[i])
			if seen[name.Key] {
				return name
			}
			seen[name.Key] = true
		}
		return nil
	}
	for i := 1; i < len(nodes); i++ {
		for j := range i {
			if b.nameOf(&nodes[i]).Key == b.nameOf(&nodes[j]).Key {
				return b.nameOf(&nodes[i])
			}
		}
	}
	return nil
}

func (p *Parser) endTag() error {
	from := p.pos + len("</")
	if len(p.open) == p.floor {
		return p.fail("this end tag closes nothing")
	}
	raw := p.open[len(p.open)-1].tag.raw
	if end := from + len(raw); end < len(p.src) && p.src[end] == '>' && p.src[from:end] == raw {
		p.pos = end + 1
		p.closeElement()
		return nil
	}
	p.pos = from
	if found := p.word(); found != raw {
		p.pos = from - len("</")
		return p.fail("found </%.60s> where </%s> belongs", found, raw)
	}
	p.skipSpace()
	if !p.accept(">") {
		return p.fail("</%s lacks its '>'", raw)
	}
	p.closeElement()
	return nil
}

func (p *Parser) closeElement() {
	last := len(p.open) - 1
	if outer := p.open[last].bindings; outer < len(p.names.shadowed) {
		p.names.unbind(outer)
	}
	p.open = p.open[:last]
	p.out.End()
}
