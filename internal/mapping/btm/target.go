package btm

import (
	"slices"
	"strings"

	"trestle/internal/xml/tree"
	"trestle/internal/xml/xsd"
)

// surveyLinks surveys the functoids that reach a target node, or anything in it.
func (c *compiler) surveyLinks(n *node) {
	for _, in := range n.links {
		if in.box != nil {
			c.survey(in.box, 0)
		}
	}
	for _, child := range n.inside {
		c.surveyLinks(child)
	}
}

// write writes a target node in its loops.
func (c *compiler) write(n *node, at cursor) {
	if !c.isWritten(n, at.scope) {
		return
	}
	var inputs []*node
	var tables []*box
	for _, in := range n.links {
		if in.is(tableLooping) && len(at.live([]input{in})) > 0 {
			tables = append(tables, in.box)
		} else if in.is(looping) {
			for _, source := range at.live(in.box.inputs) {
				if source.node != nil {
					inputs = append(inputs, source.node)
				}
			}
		}
	}
	switch {
	case n.parent == nil, len(inputs)+len(tables) == 0 && !c.isAnchor(n):
		c.writeOnce(n, at)
	case len(inputs)+len(tables) == 0:
		c.writeOnce(n, c.loop(at, c.implicitLoop(n, at.scope), false))
	case len(tables) > 0:
		for _, table := range tables {
			c.writeTable(n, table, tables, at)
		}
	default:
		for _, source := range inputs {
			inner := c.loop(at, source, true)
			inner = enter(inner.out, inner.at, inner.scope)
			inner.chosen, inner.rivals = source, inputs
			c.writeOnce(n, inner)
		}
	}
}

// isWritten reports whether a node, or something in it, has a link that counts in a scope, a constant or a default.
func (c *compiler) isWritten(n *node, s *scope) bool {
	switch {
	case c.isSpent():
		return false
	case n.parent == nil, len(s.live(n.links)) > 0, len(n.links) == 0 && (n.hasConstant || c.writesDefault(n)):
		return true
	case !n.used && (!c.writesDefaultsIn(n) || !c.holdsDefault(n.declared)):
		return false
	}
	return slices.ContainsFunc(n.children(), func(child *node) bool { return c.isWritten(child, s) })
}

func (c *compiler) writesDefault(n *node) bool { return n.HasDefault && c.writesDefaultsIn(n) }

func (c *compiler) writesDefaultsIn(n *node) bool {
	for above := n.parent; above != nil && n.record; above = above.parent {
		if above.declared == n.declared && !n.used {
			return false // a type that contains itself has no end
		}
	}
	option := c.root.get("GenerateDefaultFixedNodes")
	return option == "" || isYes(option) || strings.EqualFold(option, "RequiredDefaults") && !n.skippable
}

// holdsDefault reports whether there is a default anywhere in a type. It spares the walk of large schemas that have none.
func (c *compiler) holdsDefault(t *xsd.Type) bool {
	holds, known := c.defaults[t]
	if !known && t != nil {
		walkTypes(t, map[*xsd.Type]bool{}, func(_ *tree.Name, preset xsd.Preset) { holds = holds || preset.HasDefault })
		c.defaults[t] = holds
	}
	return holds
}

// walkTypes visits the attributes and elements that a type contains at any depth.
func walkTypes(t *xsd.Type, seen map[*xsd.Type]bool, visit func(*tree.Name, xsd.Preset)) {
	for pending := []*xsd.Type{t}; len(pending) > 0; {
		t, pending = pending[0], pending[1:]
		if seen[t] {
			continue
		}
		seen[t] = true
		for _, a := range t.Attributes {
			visit(a.Name, a.Preset)
		}
		for _, child := range t.Children() {
			visit(child.Name, child.Preset)
			pending = append(pending, child.Type)
		}
	}
}

// writeOnce writes a node for one turn of its loops, if its conditions hold.
func (c *compiler) writeOnce(n *node, at cursor) {
	var values []input
	for _, in := range at.live(n.links) {
		switch {
		case in.is(logical):
			test := c.evaluate(in, &at)
			at = at.when(test.isTrue())
		case !in.is(looping) && !in.is(tableLooping):
			values = append(values, in)
		}
	}
	isOverridden := slices.ContainsFunc(n.links, func(in input) bool { return !in.is(logical) && !in.is(looping) && !in.is(tableLooping) })
	if !isOverridden && n.hasConstant {
		values = []input{{constant: n.constant}}
	} else if !isOverridden && c.writesDefault(n) {
		values = []input{{constant: n.Default}}
	}
	switch {
	case n.record && !slices.ContainsFunc(values, input.replaces):
		c.writeRecord(n, values, at)
	case n.record:
		values = slices.DeleteFunc(values, func(in input) bool { return !in.replaces() })
		fallthrough
	default:
		for _, in := range values {
			c.writeField(n, in, at)
		}
	}
}

// replaces reports whether the input is XSLT that stands in the place of its target.
func (in input) replaces() bool { return in.is(inlineXSLT) || in.is(callTemplate) }

// open adds the element or attribute of a node, and returns what takes its content.
func (c *compiler) open(n *node, out *markup) *markup {
	switch {
	case n.isWildcard():
		return out
	case n.attribute:
		return out.xsl("attribute", "name", c.names.of(n.name).Qualified())
	}
	return out.add(&markup{name: c.names.of(n.name)})
}

func (c *compiler) writeRecord(n *node, values []input, at cursor) {
	at.out = c.open(n, at.out)
	if n.derived != nil {
		at.out.xsl("attribute", "name", "xsi:type").value(literal(c.names.of(n.derived.Name).Qualified()))
	}
	isCopied := false
	for _, in := range values {
		if in.is(nilValue) {
			markNil(c.whenNil(in.box, at).out)
		}
	}
	for _, in := range values {
		if in.is(massCopy) {
			c.writeCopy(in.box, at)
			isCopied = true
		}
	}
	if !isCopied {
		for _, child := range n.children() {
			c.write(child, at)
		}
	}
	if c.isOn("PreserveSequenceOrder") {
		c.keepOrder(at.out)
	}
	for _, in := range values {
		if !in.is(nilValue) && !in.is(massCopy) {
			inner := at
			text := c.evaluate(in, &inner)
			inner.out.value(text)
		}
	}
}

func (c *compiler) writeField(n *node, in input, at cursor) {
	switch {
	case in.is(inlineXSLT):
		at.out.add(in.box.script.fragment)
	case in.is(callTemplate):
		c.writeCall(in.box, at)
	case in.is(nilValue):
		if at = c.whenNil(in.box, at); !n.attribute {
			markNil(c.open(n, at.out))
		}
	case in.is(massCopy):
		at.out = c.open(n, at.out)
		c.writeCopy(in.box, at)
	case in.node != nil:
		c.writeLinked(n, in, at)
	default:
		text := c.evaluate(in, &at)
		c.open(n, at.out).value(text)
	}
}

// writeLinked writes a field that is linked straight to a source node.
func (c *compiler) writeLinked(n *node, in input, at cursor) {
	if in.node.optional && in.node != at.at {
		at = at.when(c.read(at.scope, in.node, "").source)
	}
	if n.nillable && in.node.nillable && !in.node.record && !in.nameOnly {
		choice := at.out.xsl("choose")
		markNil(c.open(n, choice.xsl("when", "test", c.isNil(in.node, at.scope).source)))
		at.out = choice.xsl("otherwise")
	}
	c.open(n, at.out).value(c.evaluate(in, &at))
}

func markNil(out *markup) { out.xsl("attribute", "name", "xsi:nil").value(literal("true")) }

func (c *compiler) whenNil(f *box, at cursor) cursor {
	if len(f.inputs) == 0 {
		return at
	}
	test := c.evaluate(f.inputs[0], &at)
	return at.when(test.isTrue())
}

func (c *compiler) writeCopy(f *box, at cursor) {
	switch source := f.inputs[0].node; {
	case source == nil:
		c.problemf("%s must be linked from a node of the source", f)
	case source.isWildcard():
		at.out.xsl("copy-of", "select", c.between(at.at, source)).at(c.place(f))
	default:
		at.out.xsl("copy-of", "select", c.between(at.at, source)+"/@*").at(c.place(f))
		at.out.xsl("copy-of", "select", c.between(at.at, source)+"/*").at(c.place(f))
	}
}
