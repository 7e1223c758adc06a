package yamlmap

import (
	"fmt"
	"slices"
	"strings"

	"trestle/internal/setting"
	"trestle/internal/xml/tree"
	"trestle/internal/xml/xsd"
)

// target is an element or attribute of the result.
type target struct {
	node        *setting.Node
	name        *tree.Name
	isAttribute bool
	element     *xsd.Element // nil without a schema
	rank        int          // its place among its siblings
}

// content is what an element may hold, in the schema's order.
type content struct {
	elements   []*xsd.Element
	attributes []*xsd.Attribute
	// Wildcards allow others.
	open, openAttributes bool
	mingled              bool // the order of the elements is not the schema's to give
}

// contentOf includes what the types derived from the element's own would add.
func contentOf(schema *xsd.Schema, e *xsd.Element) (c content) {
	if e.Type.Base == nil && e.Type.Complex { // xs:anyType
		return content{open: true, openAttributes: true}
	}
	seen := map[*xsd.Group]bool{}
	for _, t := range append([]*xsd.Type{e.Type}, schema.Derived(e.Type)...) {
		if t.Content != nil {
			c.add(t.Content, seen)
		}
		c.attributes = append(c.attributes, t.Attributes...)
		c.openAttributes = c.openAttributes || t.AnyAttribute != nil
	}
	return c
}

func (c *content) add(p *xsd.Particle, seen map[*xsd.Group]bool) {
	switch {
	case p.Element != nil:
		c.mingled = c.mingled || slices.ContainsFunc(c.elements, func(e *xsd.Element) bool { return e.Name.Key == p.Element.Name.Key })
		c.elements = append(append(c.elements, p.Element), p.Element.Substitutes...)
	case p.Wildcard != nil:
		c.open, c.mingled = true, true
	case !seen[p.Group]:
		seen[p.Group], c.mingled = true, c.mingled || p.Max > 1
		for _, member := range p.Group.Particles {
			c.add(member, seen)
		}
	}
}

// target finds what the key of a field names, under an element that a schema may declare.
func (g *generator) target(node *setting.Node, parent *xsd.Element) (target, error) {
	t := target{node: node}
	qualified, isAttribute := strings.CutPrefix(node.Key, "@")
	prefix, local, ok := tree.SplitName(qualified)
	if !ok {
		return t, fmt.Errorf("%q is not a valid name for a field", node.Key)
	}
	space, ok := g.resolve(prefix)
	if builtin := map[string]string{"xml": tree.XMLNamespace, "xsi": tree.InstanceNamespace}[prefix]; builtin != "" && !ok {
		space, parent = builtin, nil
	} else if prefix != "" && !ok {
		return t, fmt.Errorf("the prefix of %s is not under namespaces", node.Key)
	}
	if t.name, t.isAttribute = g.name(space, local), isAttribute; isAttribute {
		t.rank = -1
	}
	if parent == nil {
		return t, nil
	}

	c := contentOf(g.targetSchema, parent)
	names := c.names()
	if isAttribute {
		names, c.open = c.attributeNames(), c.openAttributes
	}
	found := slices.IndexFunc(names, func(n *tree.Name) bool { return n.Local == local && (prefix == "" || n.Space == space) })
	switch {
	case found < 0 && !c.open:
		return t, lacks("target", parent.Name.Local, local, isAttribute, names)
	case found >= 0:
		if t.name = g.name(names[found].Space, local); !isAttribute {
			if t.element = c.elements[found]; !c.mingled {
				t.rank = found
			}
		}
	}
	return t, nil
}

func (c *content) names() (names []*tree.Name) {
	for _, e := range c.elements {
		names = append(names, e.Name)
	}
	return names
}

func (c *content) attributeNames() (names []*tree.Name) {
	for _, a := range c.attributes {
		names = append(names, a.Name)
	}
	return names
}

// lacks is the error for a name that a schema does not have.
func lacks(side, parent, local string, isAttribute bool, known []*tree.Name) error {
	kind := "element"
	if isAttribute {
		kind = "attribute"
	}
	var names []string
	for _, name := range known {
		if name.Local == local {
			return fmt.Errorf("in the %s schema, %s %s of %s is in the namespace %q", side, kind, local, parent, name.Space)
		}
		if !slices.Contains(names, name.Local) {
			names = append(names, name.Local)
		}
	}
	return fmt.Errorf("in the %s schema, %s has no %s %s%s", side, parent, kind, local, setting.Suggest(local, names))
}
