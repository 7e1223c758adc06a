package xpath

import (
	"math"
	"slices"

	"trestle/internal/xml/tree"
)

// matcher is a Test with its name interned.
type matcher struct {
	Test
	key tree.Key
}

func newMatcher(test Test) matcher { return matcher{test, tree.KeyOf(test.Space, test.Local)} }

func (m *matcher) matches(kind tree.Kind, name *tree.Name) bool {
	switch {
	case kind != m.Kind:
		return m.Kind == AnyKind
	case m.Local == "":
		return m.AnySpace || name.Space == m.Space
	case m.AnySpace:
		return name.LocalKey == m.key
	}
	return name.Key == m.key
}

// step is a compiled Step. Its predicates are parted so that the usual ones need no list of candidates.
type step struct {
	matcher
	axis       Axis
	condition  func(*Context, Node) bool // the leading predicates that ignore position, or nil
	nth        int                       // a constant position after those, or 0
	positional []predicate               // the rest
}

type predicate struct {
	holds      func(*Context, Node) bool
	positional bool
	nth        int
}

func (k *compiler) predicate(s Syntax) predicate {
	code := k.compile(s)
	switch {
	case code.Type == Number:
		number := code.Number
		p := predicate{positional: true, holds: func(c *Context, n Node) bool { return number(c, n) == float64(c.Position) }}
		if v := code.Constant; v != nil && v.Num >= 1 && v.Num <= math.MaxInt32 && v.Num == math.Trunc(v.Num) {
			p.nth = int(v.Num)
		}
		return p
	case code.Type == Any:
		value := code.Value
		return predicate{positional: true, holds: func(c *Context, n Node) bool {
			base := len(c.Stack)
			v := value(c, n)
			if c.Stack = c.Stack[:base]; v.Type == Number {
				return v.Num == float64(c.Position)
			}
			return v.Bool()
		}}
	}
	return predicate{holds: code.Bool, positional: usesPosition(s)}
}

func (k *compiler) step(from Step) *step {
	s := &step{matcher: newMatcher(from.Test), axis: from.Axis}
	for _, syntax := range from.Predicates {
		switch p, earlier := k.predicate(syntax), s.condition; {
		case s.isPositional() || p.positional && p.nth == 0:
			s.positional = append(s.positional, p)
		case p.nth > 0:
			s.nth = p.nth
		case earlier != nil:
			s.condition = func(c *Context, n Node) bool { return earlier(c, n) && p.holds(c, n) }
		default:
			s.condition = p.holds
		}
	}
	return s
}

func (s *step) isPositional() bool { return s.nth > 0 || s.positional != nil }

// push adds the nodes that the step reaches from n, in document order. With firstOnly it may stop at one.
func (s *step) push(c *Context, n Node, firstOnly bool) {
	base := len(c.Stack)
	w := walk{step: s, c: c, skip: s.nth - 1, firstOnly: s.nth > 0 || firstOnly && s.positional == nil && s.axis < Parent}
	w.from(n)
	for _, p := range s.positional {
		p.filter(c, base)
	}
	if s.axis > Parent {
		slices.Reverse(c.Stack[base:])
	}
}

// filter keeps those of the nodes above base for which the predicate holds.
func (p predicate) filter(c *Context, base int) {
	position, size, end, kept := c.Position, c.Size, len(c.Stack), base
	for i := base; i < end; i++ {
		c.Tick()
		c.Position, c.Size = i-base+1, end-base
		if n := c.Stack[i]; p.holds(c, n) {
			c.Stack[kept] = n
			kept++
		}
	}
	c.Stack, c.Position, c.Size = c.Stack[:kept], position, size
}

// walk is one trip along an axis. Its methods report whether it is over.
type walk struct {
	*step
	c         *Context
	skip      int
	firstOnly bool
}

func (w *walk) offer(n Node) bool { return w.matches(n.Kind(), n.Name()) && w.take(n) }

func (w *walk) take(n Node) bool {
	c := w.c
	c.Tick()
	if w.condition != nil && !w.condition(c, n) {
		return false
	}
	if w.skip > 0 {
		w.skip--
		return false
	}
	c.Stack = append(c.Stack, n)
	return w.firstOnly
}

func isContent(kind tree.Kind) bool { return kind != tree.Attribute && kind != tree.Namespace }

func (w *walk) from(n Node) {
	if (w.axis == Self || w.axis == DescendantOrSelf || w.axis == AncestorOrSelf) && w.offer(n) {
		return
	}
	d, at := n.Doc, n.At
	switch w.axis {
	case Child, Attribute, Namespace, Descendant, DescendantOrSelf:
		if n.Declaration == 0 {
			w.down(d, at)
		}
	case Parent, Ancestor, AncestorOrSelf:
		for n = n.Parent(); n.Doc != nil && !w.offer(n) && w.axis != Parent; {
			n = n.Parent()
		}
	case FollowingSibling:
		if at != tree.Root && isContent(n.Kind()) {
			w.siblings(d, d.End(at), d.End(d.Parent(at)))
		}
	case PrecedingSibling:
		if at != tree.Root && isContent(n.Kind()) {
			w.earlierSiblings(d, at)
		}
	case Following:
		if n.Declaration == 0 {
			at = d.End(at)
		} else {
			at++
		}
		w.span(d, at, d.End(tree.Root))
	case Preceding:
		w.preceding(d, at)
	case Self:
	}
}

func (w *walk) down(d *tree.Doc, at tree.Node) {
	switch w.axis {
	case Child:
		w.siblings(d, d.Content(at), d.End(at))
	case Attribute:
		for a, end := at+1, d.Content(at); a < end; a++ {
			if d.Kind(a) == tree.Attribute && w.matches(tree.Attribute, d.Name(a)) && w.take(Node{Doc: d, At: a}) {
				return
			}
		}
	case Namespace:
		if d.Kind(at) == tree.Element {
			w.namespaces(d, at)
		}
	default:
		w.span(d, d.Content(at), d.End(at))
	}
}

func (w *walk) siblings(d *tree.Doc, at, end tree.Node) {
	for ; at < end; at = d.End(at) {
		if w.matches(d.Kind(at), d.Name(at)) && w.take(Node{Doc: d, At: at}) {
			return
		}
	}
}

func (w *walk) earlierSiblings(d *tree.Doc, at tree.Node) {
	parent := d.Parent(at)
	for first := d.Content(parent); at > first; {
		for at--; d.Parent(at) != parent; {
			at = d.Parent(at)
		}
		if w.matches(d.Kind(at), d.Name(at)) && w.take(Node{Doc: d, At: at}) {
			return
		}
	}
}

func (w *walk) span(d *tree.Doc, at, end tree.Node) {
	w.c.ticks += int(end-at) / 64
	for ; at < end; at++ {
		if kind := d.Kind(at); w.matches(kind, d.Name(at)) && isContent(kind) && w.take(Node{Doc: d, At: at}) {
			return
		}
	}
}

func (w *walk) preceding(d *tree.Doc, from tree.Node) {
	for at := from - 1; at > tree.Root; at-- {
		kind := d.Kind(at)
		if w.matches(kind, d.Name(at)) && isContent(kind) && d.End(at) <= from && w.take(Node{Doc: d, At: at}) {
			return
		}
	}
}

func (w *walk) namespaces(d *tree.Doc, at tree.Node) {
	for _, declaration := range append(slices.Sorted(d.Declarations(at)), tree.None) {
		n := Node{Doc: d, At: at, Declaration: declaration}
		if n.Value() != "" && (declaration == tree.None || n.Name().Local != "xml") && w.offer(n) {
			return
		}
	}
}
