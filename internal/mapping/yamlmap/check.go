package yamlmap

import (
	"slices"

	"trestle/internal/xml/tree"
	"trestle/internal/xml/xpath"
	"trestle/internal/xml/xsd"
)

// place is a node as the source schema describes it: the document, an element or an attribute.
type place struct {
	root      *xsd.Element
	element   *xsd.Element
	attribute *xsd.Attribute
	parent    *place // nil if unknown
}

// places is where the nodes of a node-set may be. It is nil if the schema cannot tell.
type places []*place

func (p *place) name() *tree.Name {
	switch {
	case p.attribute != nil:
		return p.attribute.Name
	case p.element != nil:
		return p.element.Name
	}
	return &tree.Name{Local: "the document"}
}

func (all places) areNumbers() bool {
	return all != nil && !slices.ContainsFunc(all, func(p *place) bool {
		var text *xsd.Simple
		if p.attribute != nil {
			text = p.attribute.Type
		} else if p.element != nil {
			text = p.element.Type.Simple
		}
		return text == nil || text.Primitive != xsd.Decimal && text.Primitive != xsd.Float && text.Primitive != xsd.Double
	})
}

// checker follows the paths of an expression through the source schema, and reports those that lead nowhere.
type checker struct {
	schema   *xsd.Schema
	document *place
	report   func(error)
}

func (c *checker) follow(s xpath.Syntax, at scope) places {
	switch s := s.(type) {
	case *xpath.Path:
		return c.path(s, at)
	case *xpath.Variable:
		return at.variables[s.Name.Qualified()]
	case *xpath.Filter:
		at.context = c.follow(s.Nodes, at)
		c.followAll(s.Predicates, at)
		return at.context
	case *xpath.Call:
		if len(s.Args) == 2 && aggregates[s.Name.Qualified()] {
			at.context = c.follow(s.Args[0], at)
			c.follow(s.Args[1], at)
			return nil
		}
	case *xpath.Binary:
		if s.Op == "|" {
			if left, right := c.follow(s.Left, at), c.follow(s.Right, at); left != nil && right != nil {
				return slices.Concat(left, right)
			}
			return nil
		}
	}
	c.followAll(xpath.Operands(s), at)
	return nil
}

func (c *checker) followAll(all []xpath.Syntax, at scope) {
	for _, s := range all {
		c.follow(s, at)
	}
}

func (c *checker) path(p *xpath.Path, at scope) places {
	switch {
	case p.Start != nil:
		at.context = c.follow(p.Start, at)
	case p.Absolute && c.document != nil:
		at.context = places{c.document}
	case p.Absolute:
		at.context = nil
	}
	for _, step := range p.Steps {
		at.context = c.step(step, at.context)
		c.followAll(step.Predicates, at)
	}
	return at.context
}

func (c *checker) step(step xpath.Step, from places) (reached places) {
	kind := step.Test.Kind
	if from == nil || kind != tree.Element && kind != tree.Attribute && kind != xpath.AnyKind {
		return nil
	}
	candidates, open := c.along(step.Axis, from)
	var names []*tree.Name
	for _, p := range candidates {
		if names = append(names, p.name()); step.Test.Accepts(p.name()) {
			reached = append(reached, p)
		}
	}
	if open {
		return nil
	}
	named := step.Test.Local != "" && !step.Folded && step.Test.Space != tree.InstanceNamespace
	if reached == nil && named && step.Axis != xpath.Self {
		c.report(lacks("source", from[0].name().Local, step.Test.Local, step.Axis == xpath.Attribute, names))
	}
	return reached
}

// along returns the places on an axis, and whether there may be others.
func (c *checker) along(axis xpath.Axis, from places) (found places, open bool) {
	seen := map[*xsd.Element]bool{}
	for i := 0; i < len(from); i++ {
		switch p := from[i]; axis {
		case xpath.Self:
			found = append(found, p)
		case xpath.Parent:
			if p.parent == nil {
				return nil, true
			}
			found = append(found, p.parent)
		case xpath.Attribute:
			held := c.content(p)
			for _, a := range held.attributes {
				found = append(found, &place{attribute: a, parent: p})
			}
			open = open || held.openAttributes
		case xpath.Child, xpath.Descendant, xpath.DescendantOrSelf:
			held := c.content(p)
			open = open || held.open
			for _, e := range held.elements {
				if !seen[e] {
					seen[e] = true
					found = append(found, &place{element: e})
					if axis != xpath.Child {
						from = append(slices.Clip(from), found[len(found)-1])
					} else if len(from) == 1 {
						found[len(found)-1].parent = p
					}
				}
			}
		default:
			return nil, true
		}
	}
	if axis == xpath.DescendantOrSelf {
		return from, open
	}
	return found, open
}

func (c *checker) content(p *place) content {
	switch {
	case p.root != nil:
		return content{elements: []*xsd.Element{p.root}}
	case p.element != nil:
		return contentOf(c.schema, p.element)
	}
	return content{}
}
