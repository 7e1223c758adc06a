package xpath

import (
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

// push adds the nodes that the step reaches from n, in document order. With nearest it may stop at one.
func (s *step) push(c *Context, n Node, nearest bool) {
	base, nth, rest := len(c.Stack), s.nth, s.positional
	if nth == 0 && rest != nil {
		if nth = rest[0].position(c, n); nth > 0 {
			rest = rest[1:]
		}
	}
	w := walk{step: s, c: c, skip: nth - 1, firstOnly: nth > 0 || nearest && rest == nil}
	w.from(n)
	for _, p := range rest {
		p.filter(c, base)
	}
	if s.axis > Parent {
		slices.Reverse(c.Stack[base:])
	}
}
