package xpath

import (
	"slices"

	"trestle/internal/xml/tree"
)

// shape is what is known of the nodes that a path has reached, without sorting them.
type shape uint8

const (
	single    shape = iota // at most one
	flat                   // in order, and none inside another
	ordered                // in order
	scattered              // in any order, perhaps repeated
)

func (from shape) after(s *step) shape {
	narrow := s.axis == Child || s.axis == Attribute || s.axis == Namespace
	named := s.axis == Attribute && s.Local != "" && !s.AnySpace
	switch {
	case s.axis == Self:
		return from
	case from == single && (s.axis == Parent || s.nth > 0 || named):
		return single
	case from == single && (s.axis == FollowingSibling || s.axis == PrecedingSibling),
		from <= flat && narrow, from == ordered && s.axis == Attribute:
		return flat
	case from == single, from == flat && (s.axis == Descendant || s.axis == DescendantOrSelf):
		return ordered
	}
	return scattered
}

func (k *compiler) steps(syntax []Step) (steps []*step) {
	for i, from := range syntax {
		if from.isBare(Self) {
			continue
		}
		s := k.step(from)
		if i > 0 && syntax[i-1].isBare(DescendantOrSelf) && s.axis == Child && !s.isPositional() {
			s.axis, steps = Descendant, steps[:len(steps)-1]
		}
		steps = append(steps, s)
	}
	return steps
}

var (
	contextNode = OfNode(func(_ *Context, n Node) Node { return n })
	rootNode    = OfNode(func(_ *Context, n Node) Node { return n.to(tree.Root) })
)

func (k *compiler) path(p *Path) *Code {
	start := contextNode
	if p.Absolute {
		start = rootNode
	} else if p.Start != nil {
		start = k.compile(p.Start).NeedNodes("'/'")
	}
	steps := k.steps(p.Steps)
	if len(steps) == 0 && start.Type == NodeSet {
		return start
	}

	// As many steps as keep their order run as nested loops; the rest work on whole sets.
	nested, reached := 0, single
	for start.single && nested < len(steps) && reached.after(steps[nested]) != scattered {
		reached = reached.after(steps[nested])
		nested++
	}
	if nested > 0 {
		start = nestedLoops(start, steps[:nested], reached)
	}
	if nested == len(steps) && start.Type == NodeSet {
		return start
	}
	push, rest := start.Nodes, steps[nested:]
	return OfNodes(func(c *Context, n Node) {
		base := len(c.Stack)
		push(c, n)
		for _, s := range rest {
			s.advance(c, base)
		}
	})
}

// advance replaces the nodes above base with those that the step reaches from them.
func (s *step) advance(c *Context, base int) {
	end, limit := len(c.Stack), 1<<16
	for i := base; i < end; i++ {
		s.push(c, c.Stack[i], false)
		if len(c.Stack)-end > limit { // repeats must not pile up
			c.Order(end)
			limit = max(limit, 2*(len(c.Stack)-end))
		}
	}
	c.Stack = append(c.Stack[:base], c.Stack[end:]...)
	c.Order(base)
}

// visit continues a path from a node. It returns a node to end the search with it.
type visit = func(*Context, Node) Node

func nestedLoops(start *Code, steps []*step, reached shape) *Code {
	var first, some visit
	all := func(c *Context, n Node) Node {
		c.Stack = append(c.Stack, n)
		return Node{}
	}
	for _, s := range slices.Backward(steps) {
		first, some, all = s.loop(first, s.axis < Parent), s.loop(some, true), s.loop(all, false)
	}
	if start != contextNode {
		first, some, all = startingAt(start, first), startingAt(start, some), startingAt(start, all)
	}
	if reached == single {
		return OfNode(first)
	}
	code := ofNodes(func(c *Context, n Node) { all(c, n) }, first)
	code.Bool = func(c *Context, n Node) bool { return some(c, n).Doc != nil }
	return code
}

func startingAt(start *Code, next visit) visit {
	if start == rootNode {
		return func(c *Context, n Node) Node { return next(c, n.to(tree.Root)) }
	}
	find := start.First
	return func(c *Context, n Node) Node {
		if n = find(c, n); n.Doc == nil {
			return n
		}
		return next(c, n)
	}
}

// loop visits with next each node that the step reaches. If next is nil, it finds the first of them,
// or with nearest the first along the axis.
func (s *step) loop(next visit, nearest bool) visit {
	if (s.axis == Child || s.axis == Attribute) && !s.isPositional() {
		return s.directLoop(next)
	}
	return func(c *Context, n Node) (found Node) {
		base := len(c.Stack)
		s.push(c, n, next == nil && nearest)
		end := len(c.Stack)
		for i := base; i < end && found.Doc == nil; i++ {
			if found = c.Stack[i]; next != nil {
				found = next(c, found)
			}
		}
		c.Stack = append(c.Stack[:base], c.Stack[end:]...)
		return found
	}
}

// directLoop is loop for the children or attributes of a node, which most steps are.
func (s *step) directLoop(next visit) visit {
	if condition, then := s.condition, next; condition != nil {
		next = func(c *Context, n Node) Node {
			if c.Tick(); !condition(c, n) {
				return Node{}
			}
			if then == nil {
				return n
			}
			return then(c, n)
		}
	}
	m, attributes := s.matcher, s.axis == Attribute
	if attributes && m.Kind == AnyKind {
		m.Kind = tree.Attribute
	}
	if m.Local != "" {
		return namedLoop(m, attributes, next)
	}
	return func(c *Context, n Node) Node {
		d := n.Doc
		for at, end := n.below(attributes); at < end; at = d.End(at) {
			if !m.matches(d.Kind(at), d.Name(at)) {
				continue
			}
			if next == nil {
				return Node{Doc: d, At: at}
			}
			if found := next(c, Node{Doc: d, At: at}); found.Doc != nil {
				return found
			}
		}
		return Node{}
	}
}

// namedLoop is directLoop for a test with a name.
func namedLoop(m matcher, attributes bool, next visit) visit {
	kind, key, anySpace := m.Kind, m.key, m.AnySpace
	return func(c *Context, n Node) Node {
		d := n.Doc
		at, end := n.below(attributes)
		if end-at > wide && !attributes {
			if children, ok := c.namedChildren(n, m); ok {
				return visitEach(c, d, children, next)
			}
		}
		for ; ; at = d.End(at) {
			if at = d.Seek(at, end, kind, key, anySpace); at == end {
				return Node{}
			}
			if next == nil {
				return Node{Doc: d, At: at}
			}
			if found := next(c, Node{Doc: d, At: at}); found.Doc != nil {
				return found
			}
		}
	}
}

func visitEach(c *Context, d *tree.Doc, nodes []tree.Node, next visit) (found Node) {
	for i := 0; i < len(nodes) && found.Doc == nil; i++ {
		if found = (Node{Doc: d, At: nodes[i]}); next != nil {
			found = next(c, found)
		}
	}
	return found
}

// wide is how many descendants make an element worth indexing.
const wide = 2048

type childQuery struct {
	parent   Node
	name     tree.Key
	kind     tree.Kind
	anySpace bool
}

// namedChildren remembers the children of a wide element from the second time that they are asked for.
// Without it, a path such as ../Trailer in a loop over the records would make a map quadratic.
func (c *Context) namedChildren(parent Node, m matcher) ([]tree.Node, bool) {
	const maxQueries = 64
	query := childQuery{parent, m.key, m.Kind, m.AnySpace}
	children, asked := c.children[query]
	if children != nil {
		return children, true
	}
	if asked {
		children = []tree.Node{}
		for at, end := parent.below(false); at < end; at = parent.Doc.End(at) {
			if m.matches(parent.Doc.Kind(at), parent.Doc.Name(at)) {
				children = append(children, at)
			}
		}
	} else if c.children == nil || len(c.children) == maxQueries {
		c.children = map[childQuery][]tree.Node{}
	}
	c.children[query] = children
	return children, asked
}

// below returns the range of n's attributes, or of its children.
func (n Node) below(attributes bool) (from, to tree.Node) {
	from, to = n.Doc.Content(n.At), n.Doc.End(n.At)
	if attributes {
		from, to = n.At+1, from
	}
	if n.Declaration != 0 {
		return to, to
	}
	return from, to
}
