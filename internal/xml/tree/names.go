package tree

import "strings"

// maxCachedNames bounds a parser's memory when names never repeat.
const maxCachedNames = 8192

// tag is a name as written, checked and split once.
type tag struct {
	raw, prefix, local string
	closing            string   // its end tag
	binding            *binding // of its prefix, or of the one that it declares
	declares           bool     // it is xmlns or xmlns:prefix
	element, attribute *Name    // as last resolved
	next               *tag     // what followed it last time, and so probably will again
}

// binding is the namespace that a prefix stands for now.
type binding struct {
	space string
	uses  int
}

type shadowed struct {
	binding *binding
	space   string
}

// nameCache interns a parser's names and keeps the namespace declarations in scope.
type nameCache struct {
	tags     map[string]*tag
	bindings map[string]*binding
	spaces   map[string]string
	last     *tag
	shadowed []shadowed
}

// trim empties a cache that is new or full. No tag may be half read.
func (c *nameCache) trim() {
	c.tags, c.spaces, c.last = map[string]*tag{}, map[string]string{}, new(tag)
	kept := map[string]*binding{"xml": {space: XMLNamespace, uses: 1}}
	for prefix, b := range c.bindings {
		if b.uses > 0 {
			kept[prefix] = b
		}
	}
	c.bindings = kept
}

func (c *nameCache) needsTrim() bool {
	return c.last == nil || len(c.tags)+len(c.spaces) > maxCachedNames
}

// tag returns nil if raw is not a qualified name.
func (c *nameCache) tag(raw string) *tag {
	if t := c.tags[raw]; t != nil {
		return t
	}
	raw = strings.Clone(raw)
	prefix, local, ok := SplitName(raw)
	if !ok {
		return nil
	}
	t := &tag{raw: raw, closing: "</" + raw + ">", prefix: prefix, local: local, declares: raw == "xmlns" || prefix == "xmlns"}
	if prefix == "xmlns" {
		prefix = local
	}
	if t.declares {
		t.attribute = NewName("", prefix, "")
	}
	if t.binding = c.bindings[prefix]; t.binding == nil {
		t.binding = new(binding)
		c.bindings[prefix] = t.binding
	}
	c.tags[raw] = t
	return t
}

func (c *nameCache) bind(b *binding, space string) {
	owned, ok := c.spaces[space]
	if !ok {
		owned = strings.Clone(space)
		c.spaces[owned] = owned
	}
	c.shadowed = append(c.shadowed, shadowed{b, b.space})
	b.space = owned
	b.uses++
}

// unbind ends all but the first n declarations.
func (c *nameCache) unbind(n int) {
	for i := len(c.shadowed) - 1; i >= n; i-- {
		was := c.shadowed[i]
		was.binding.space = was.space
		was.binding.uses--
	}
	c.shadowed = c.shadowed[:n]
}

// resolve returns the tag's name in a namespace, reusing the one in slot when it can.
func (t *tag) resolve(slot **Name, space string) *Name {
	if name := *slot; name == nil || name.Space != space {
		*slot = NewName(space, t.local, t.prefix)
	}
	return *slot
}

// name reads a qualified name.
func (p *Parser) name() (*tag, error) {
	c := &p.names
	if guess := c.last.next; guess != nil {
		end := p.pos + len(guess.raw)
		if end < len(p.src) && p.src[p.pos:end] == guess.raw && classOf[p.src[end]]&inName == 0 {
			p.pos, c.last = end, guess
			return guess, nil
		}
	}
	raw := p.word()
	t := c.tag(raw)
	if t == nil {
		p.pos -= len(raw)
		return nil, p.badName(raw)
	}
	c.last.next, c.last = t, t
	return t, nil
}

func (p *Parser) badName(raw string) error {
	switch {
	case raw != "":
		return p.fail("%.60q is not a valid name", raw)
	case p.pos == len(p.src):
		return p.fail("a tag is not closed")
	case p.src[p.pos-1] == '<':
		return p.fail("a name must follow '<'; write &lt; for the character")
	}
	return p.fail("expected an attribute or the end of the tag, not %q", p.src[p.pos])
}
