package xpath

import (
	"slices"

	"trestle/internal/xml/tree"
)

// Pattern is one alternative of an XSLT pattern.
type Pattern struct {
	// Test is passed by every node that matches, so patterns can be indexed by it.
	Test Test
	// Priority is the default that XSLT gives it.
	Priority float64
	Matches  func(*Context, Node) bool
}

// CompilePattern compiles an XSLT pattern into its alternatives.
func CompilePattern(source string, options Options) (patterns []Pattern, err error) {
	syntax, err := Parse(source, options)
	if err != nil {
		return nil, err
	}
	if err := Try(func() { patterns = (&compiler{Options: options}).alternatives(syntax) }); err != nil {
		return nil, inExpression(source, err)
	}
	return patterns, nil
}

func (k *compiler) alternatives(s Syntax) []Pattern {
	if b, ok := s.(*Binary); ok && b.Op == "|" {
		return append(k.alternatives(b.Left), k.alternatives(b.Right)...)
	}
	path, ok := s.(*Path)
	if !ok {
		path = &Path{Start: s}
	}
	p := Pattern{Test: anyNode, Priority: defaultPriority(path)}
	if path.Absolute {
		p.Test.Kind, p.Matches = tree.Document, func(_ *Context, n Node) bool { return n.At == tree.Root }
	} else if path.Start != nil {
		p.Matches = k.anchor(path.Start)
	}
	for _, step := range path.Steps {
		switch {
		case step.isBare(DescendantOrSelf):
			p.Matches = selfOrAncestor(p.Matches)
		case step.Axis == Child || step.Axis == Attribute:
			if step.Axis == Attribute && step.Test.Kind == AnyKind {
				step.Test.Kind = tree.Attribute
			}
			p.Test, p.Matches = step.Test, k.patternStep(step, p.Matches)
		default:
			Failf("a pattern may step only to children and attributes")
		}
	}
	return []Pattern{p}
}

func defaultPriority(path *Path) float64 {
	if path.Absolute || path.Start != nil || len(path.Steps) != 1 {
		return 0.5
	}
	switch step := path.Steps[0]; {
	case len(step.Predicates) > 0 || step.Folded:
		return 0.5
	case step.Test.Local != "":
		return 0
	case !step.Test.AnySpace:
		return -0.25
	}
	return -0.5
}

// anchor matches the nodes of the id() or key() that begins a pattern.
func (k *compiler) anchor(s Syntax) func(*Context, Node) bool {
	if call, ok := s.(*Call); !ok || call.Name.Qualified() != "id" && call.Name.Qualified() != "key" {
		Failf("a pattern must be a path, or begin with id() or key()")
	}
	value := k.compile(s).Value
	return func(c *Context, n Node) bool {
		base := len(c.Stack)
		_, found := slices.BinarySearchFunc(value(c, n).Nodes, n, c.compare)
		c.Stack = c.Stack[:base]
		return found
	}
}

func selfOrAncestor(matches func(*Context, Node) bool) func(*Context, Node) bool {
	return func(c *Context, n Node) bool {
		for ; n.Doc != nil; n = n.Parent() {
			if c.Tick(); matches == nil || matches(c, n) {
				return true
			}
		}
		return false
	}
}

func (k *compiler) patternStep(syntax Step, parentMatches func(*Context, Node) bool) func(*Context, Node) bool {
	hostUses := k.hostUses
	s := k.step(syntax)
	holds := s.condition
	if s.isPositional() {
		repeatable := k.hostUses == hostUses
		holds = func(c *Context, n Node) bool { return s.reaches(c, n, repeatable) }
	}
	return func(c *Context, n Node) bool {
		kind := n.Kind()
		onAxis := s.axis == Attribute && kind == tree.Attribute || s.axis == Child && isContent(kind) && kind != tree.Document
		return onAxis && s.matches(kind, n.Name()) &&
			(parentMatches == nil || parentMatches(c, n.Parent())) && (holds == nil || holds(c, n))
	}
}

// siblingMatches remembers what a step reached from one parent, so that matching all its children is not quadratic.
type siblingMatches struct {
	parent Node
	nodes  []Node
}

// reaches reports whether the step leads to n from its parent.
func (s *step) reaches(c *Context, n Node, repeatable bool) bool {
	known := c.matched[s]
	if known == nil {
		if c.matched == nil {
			c.matched = map[*step]*siblingMatches{}
		}
		known = new(siblingMatches)
		c.matched[s] = known
	}
	if parent := n.Parent(); known.parent != parent || !repeatable {
		base := len(c.Stack)
		s.push(c, parent, false)
		known.parent, known.nodes, c.Stack = parent, append(known.nodes[:0], c.Stack[base:]...), c.Stack[:base]
	}
	_, found := slices.BinarySearchFunc(known.nodes, n, c.compare)
	return found
}
