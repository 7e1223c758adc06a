package btm

import (
	"slices"
	"strings"

	"trestle/internal/xml/tree"
	"trestle/internal/xml/xsd"
)

// node is a place in a schema's tree. Types may contain themselves, so its children are made on demand.
type node struct {
	parent  *node
	depth   int
	name    *tree.Name
	groups  []group // between it and its parent, the outermost first
	twin    int     // its position among those of its name in its group
	hasTwin bool
	xsd.Preset

	attribute, record, nillable bool
	repeats                     bool
	optional                    bool // itself
	skippable                   bool // itself, or through a group

	declared, derived *xsd.Type
	inside            []*node
	expanded          bool

	// What the map gives a target node:
	links       []input
	constant    string
	hasConstant bool
	used        bool // it, or something in it, has a link or a constant
}

// group is a sequence or choice, with its position among its like.
type group struct {
	*xsd.Particle
	position int
}

// The names that links give to wildcards.
var (
	anyName          = tree.NewName("", "<Any>", "")
	anyAttributeName = tree.NewName("", "<AnyAttribute>", "")
)

func elementNode(e *xsd.Element) *node {
	return &node{name: e.Name, Preset: e.Preset, record: e.Type.Complex, nillable: e.Nillable, declared: e.Type}
}

func (n *node) isWildcard() bool { return n.name == anyName || n.name == anyAttributeName }

func (n *node) markUsed() {
	for ; n != nil; n = n.parent {
		n.used = true
	}
}

// children returns the attributes, then the elements.
func (n *node) children() []*node {
	if !n.expanded && n.declared != nil {
		n.expanded, n.inside = true, n.childrenOf(n.declared)
	}
	return n.inside
}

func (n *node) childrenOf(t *xsd.Type) (children []*node) {
	for _, a := range t.Attributes {
		children = append(children, &node{name: a.Name, Preset: a.Preset, attribute: true, optional: !a.Required, skippable: !a.Required})
	}
	if t.AnyAttribute != nil {
		children = append(children, &node{name: anyAttributeName, attribute: true, optional: true, skippable: true})
	}
	if t.Content != nil {
		children = appendGroup(children, []group{{t.Content, 1}})
	}
	for _, child := range children {
		child.parent, child.depth = n, n.depth+1
	}
	return children
}

// appendGroup appends the elements in the last of some nested groups.
func appendGroup(nodes []*node, groups []group) []*node {
	repeats := slices.ContainsFunc(groups, func(g group) bool { return g.Max > 1 })
	skippable := slices.ContainsFunc(groups, func(g group) bool { return g.Min == 0 })
	first, positions, twins := len(nodes), map[xsd.Compositor]int{}, map[tree.Key]int{}
	for _, p := range groups[len(groups)-1].Group.Particles {
		var members []*node
		switch {
		case p.Group != nil:
			positions[p.Group.Compositor]++
			nodes = appendGroup(nodes, append(slices.Clip(groups), group{p, positions[p.Group.Compositor]}))
		case p.Wildcard != nil:
			members = []*node{{name: anyName, record: true}}
		default:
			members = []*node{elementNode(p.Element)}
			for _, substitute := range p.Element.Substitutes {
				members = append(members, elementNode(substitute))
			}
		}
		for _, n := range members {
			twins[n.name.Key]++
			n.groups, n.twin = groups, twins[n.name.Key]
			n.repeats, n.optional, n.skippable = repeats || p.Max > 1, p.Min == 0, skippable || p.Min == 0
		}
		nodes = append(nodes, members...)
	}
	for _, n := range nodes[first:] {
		n.hasTwin = n.hasTwin || len(n.groups) == len(groups) && twins[n.name.Key] > 1
	}
	return nodes
}

// derive gives the node the further children of a type that is derived from its own.
func (n *node) derive(t *xsd.Type) {
	own := n.children()
	n.inside, n.derived = slices.Clone(own), t
	for _, child := range n.childrenOf(t) {
		if !slices.ContainsFunc(own, func(o *node) bool { return o.name.Key == child.name.Key && o.attribute == child.attribute }) {
			n.inside = append(n.inside, child)
		}
	}
	slices.SortStableFunc(n.inside, func(a, b *node) int { return count(b.attribute) - count(a.attribute) })
}

func count(b bool) int {
	if b {
		return 1
	}
	return 0
}

// contains reports whether other is n or lies under it.
func (n *node) contains(other *node) bool {
	for other != nil && other.depth > n.depth {
		other = other.parent
	}
	return other == n
}

func commonAncestor(a, b *node) *node {
	for a != b {
		if a.depth > b.depth {
			a = a.parent
		} else {
			b = b.parent
		}
	}
	return a
}

// below returns the steps that lead from an ancestor down to n.
func (n *node) below(ancestor *node) (steps []*node) {
	for ; n != ancestor; n = n.parent {
		steps = append(steps, n)
	}
	slices.Reverse(steps)
	return steps
}

func (n *node) String() (path string) {
	for _, step := range n.below(nil) {
		path += "/" + strings.Repeat("@", count(step.attribute)) + step.name.Local
	}
	return path
}
