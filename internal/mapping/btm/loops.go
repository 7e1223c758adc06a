package btm

import (
	"slices"
	"strings"
)

// scope is the body of a loop, or a copy that a Looping or Table Looping functoid makes of a node.
type scope struct {
	outer *scope
	at    *node   // the source node that is the context
	head  *markup // takes the variables that all in the scope may use
	known map[*box]expr
	paths map[string]expr

	chosen *node   // the input of a Looping functoid that this copy is for
	rivals []*node // all its inputs
	table  *box    // the Table Looping functoid that this copy is for
	tables []*box  // all that write the node
	row    []input

	isDetached bool // its context was not reached from the outer one
}

// cursor is where instructions go.
type cursor struct {
	*scope
	out *markup
}

func enter(out *markup, at *node, outer *scope) cursor {
	return cursor{&scope{outer: outer, at: at, head: out.add(new(markup)), known: map[*box]expr{}, paths: map[string]expr{}}, out}
}

// when moves into a test.
func (at cursor) when(test string) cursor {
	at.out = at.out.xsl("if", "test", test)
	return at
}

// between leads from one source node to another.
func (c *compiler) between(from, to *node) string {
	common := commonAncestor(from, to)
	steps := slices.Repeat([]string{".."}, from.depth-common.depth)
	for _, n := range to.below(common) {
		steps = append(steps, c.names.step(n))
	}
	if len(steps) == 0 {
		return "."
	}
	return strings.Join(steps, "/")
}

// read selects a source node, followed by more steps. What lies outside the innermost loop is looked for once,
// where that is possible, since a search among a loop's many siblings for each of them would take quadratic time.
func (c *compiler) read(s *scope, n *node, more string) expr {
	common := commonAncestor(s.at, n)
	for inner := s; common != s.at && !inner.isDetached && inner.outer != nil && common.contains(inner.outer.at); inner = inner.outer {
		if outer := inner.outer; outer.at == common {
			path := c.between(common, n) + more
			if _, ok := outer.paths[path]; !ok {
				outer.paths[path] = c.bind(outer.head, expr{source: path}, nil)
			}
			return outer.paths[path]
		}
	}
	return expr{source: c.between(s.at, n) + more}
}

// loop opens a for-each for each step to a source node that repeats or is an optional record.
// With isInput, which is for a functoid's input, an optional field counts too.
func (c *compiler) loop(at cursor, to *node, isInput bool) cursor {
	if to == nil {
		return at
	}
	for _, n := range to.below(commonAncestor(at.at, to)) {
		if n.repeats || n.skippable && (n.record || isInput) {
			each := at.out.xsl("for-each", "select", c.between(at.at, n))
			each.loop, at = n, enter(each, n, at.scope)
		}
	}
	return at
}

// end returns the last step of the path that a feed offers for loops.
func (f feed) end(toAnchor bool) *node {
	if f.whole || f.repeats || f.record && toAnchor || f.parent == nil {
		return f.node
	}
	return f.parent
}

// aboveLoop returns the parent of the last repeating step to a node, or nil if none repeats.
func (n *node) aboveLoop() *node {
	if n = n.lastRepeating(); n == nil {
		return nil
	}
	return n.parent
}

func (n *node) lastRepeating() *node {
	for n != nil && !n.repeats {
		n = n.parent
	}
	return n
}

// isAnchor reports whether the loops for a node's links go round the node itself, and not round its parent.
func (c *compiler) isAnchor(n *node) bool {
	// The fields of a record that has a Looping functoid get no loops for repeating.
	repeats := n.repeats && !slices.ContainsFunc(n.parent.links, func(in input) bool { return in.is(looping) })
	return n.record || repeats || !n.attribute && c.isOn("TreatElementsAsRecords") || slices.ContainsFunc(n.links, func(in input) bool {
		return in.is(logical) || in.is(flattening) || in.box != nil && in.box.traits&scoped != 0
	})
}

// implicitLoop returns the source node down to which an anchor is looped, if any.
// Flattening keeps only its innermost loop to its field: those above go round the parent.
func (c *compiler) implicitLoop(n *node, s *scope) *node {
	var ends []*node
	add := func(in input, toAnchor, flattens bool) {
		for _, source := range in.feeds() {
			end := source.end(toAnchor)
			if flattens && source.flattened {
				end = end.aboveLoop()
			}
			if end != nil {
				ends = append(ends, end)
			}
		}
	}
	for _, in := range s.live(n.links) {
		add(in, !in.is(logical), in.is(logical))
	}
	for _, child := range n.children() {
		for _, in := range s.live(child.links) {
			if !c.isAnchor(child) || in.is(flattening) && !child.record {
				add(in, false, in.is(flattening))
			}
		}
	}
	return choosePath(ends, s.at)
}

// choosePath picks the path to loop over from those that end at some nodes, leaving out the steps down to context.
func choosePath(ends []*node, context *node) *node {
	var winner, common *node
	for _, end := range ends {
		if common == nil {
			common = end
		}
		common = commonAncestor(common, end)
		cut := end
		for !cut.repeats && !cut.contains(context) {
			cut = cut.parent
		}
		if !cut.contains(context) && (winner == nil || winner.contains(cut)) {
			winner = cut
		}
	}
	if winner == nil || winner.contains(common) {
		return common
	}
	return winner
}

// live returns the links that belong in the copies that enclose a scope.
func (s *scope) live(links []input) []input {
	for ; s != nil; s = s.outer {
		if len(s.rivals) > 1 {
			links = slices.DeleteFunc(slices.Clone(links), s.excludes)
		}
		if len(s.tables) > 1 {
			links = slices.DeleteFunc(slices.Clone(links), s.isOfOtherTable)
		}
	}
	return links
}

// excludes reports whether a link belongs to other inputs of a Looping functoid, and not to the chosen one.
func (s *scope) excludes(in input) bool {
	isUnder := func(input *node) bool {
		return slices.ContainsFunc(in.feeds(), func(source feed) bool { return input.contains(source.node) })
	}
	return !isUnder(s.chosen) && slices.ContainsFunc(s.rivals, isUnder)
}

// keepOrder joins neighbouring loops over the members of one repeating group, so that they run in the source's order.
func (c *compiler) keepOrder(parent *markup) {
	var joined []*markup
	for rest := parent.children; len(rest) > 0; {
		n := 1
		for n < len(rest) && shareRepeatingGroup(rest[0].loop, rest[n].loop) {
			n++
		}
		if n == 1 {
			joined = append(joined, rest[0])
		} else {
			joined = append(joined, c.joinLoops(rest[:n]))
		}
		rest = rest[n:]
	}
	parent.children = joined
}

func shareRepeatingGroup(a, b *node) bool {
	return a != nil && b != nil && a.parent == b.parent &&
		slices.ContainsFunc(a.groups, func(g group) bool { return g.Max > 1 && slices.Contains(b.groups, g) })
}

func (c *compiler) joinLoops(loops []*markup) *markup {
	var paths []string
	each := newXSL("for-each")
	for _, member := range loops {
		paths = append(paths, member.get("select"))
		each.xsl("if", "test", "self::"+c.names.step(member.loop)).children = member.children
	}
	each.set("select", strings.Join(paths, " | "))
	return each
}
