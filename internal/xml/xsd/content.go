package xsd

import (
	"errors"
	"fmt"
	"slices"

	"trestle/internal/xml/tree"
)

const (
	maxPlaces   = 1_000_000 // in all content models of a schema, with every group written out
	maxCounters = 10        // nested particles whose bounds need counting
	maxCursors  = 256       // readings of one element's children that are open at once
)

// model is a content model, ready for matching. It takes space in proportion to its particles:
// bounds are counted and never unrolled, and what may follow a place is worked out from the tree.
type model struct {
	root      *place
	start     place    // before the first child
	leaves    []*place // elements and wildcards, in source order
	named     map[tree.Key][]candidate
	wildcards []candidate
	unordered bool // an xs:all
}

// candidate is a leaf, with the declaration that governs an element of some name there.
type candidate struct {
	at      *place
	element *Element // nil for a wildcard
}

// place is a particle at one position of a model.
type place struct {
	*Particle
	parent     *place
	depth      int
	from, to   int // the leaves under it
	firstUpTo  int // it can begin each ancestor of this depth or more
	needBefore int // earlier siblings that cannot be empty, if the parent is a sequence
	needInside int // children that cannot be empty, if it is a sequence
	emptiable  bool
	least      int32 // Min, or 0 if the missing rounds can be empty
	counter    int   // index into cursor.counts, or -1 if the bounds need no counting

	// The next leaf, if an element of that name can only be that leaf and changes no count.
	usual    candidate
	usualKey tree.Key
}

// cursor is one reading of the children so far: the last leaf, and the rounds begun of each counted ancestor.
type cursor struct {
	candidate
	counts [maxCounters]int32
}

// newModel compiles content. It adds its places to used, the count for the whole schema.
func newModel(content *Particle, used *int) (*model, error) {
	m := &model{named: map[tree.Key][]candidate{}}
	m.unordered = content.Group.Compositor == All
	m.root = &place{Particle: content}
	if err := m.add(m.root, 0, used); err != nil {
		return nil, err
	}
	previous := &m.start
	for _, leaf := range m.leaves {
		m.noteUsual(previous, leaf)
		previous = leaf
	}
	return m, nil
}

func (m *model) add(p *place, counters int, used *int) error {
	if *used++; *used > maxPlaces {
		return fmt.Errorf("the content models have more than the limit of %d particles", maxPlaces)
	}
	if p.counter = -1; p.Min > 1 || p.Max > 1 && p.Max != Unbounded {
		p.counter = counters
		counters++
	}
	if counters > maxCounters || p.depth > maxSchemaDepth {
		return fmt.Errorf("groups nest deeper than the limit of %d, or of %d with counted bounds", maxSchemaDepth, maxCounters)
	}
	p.from = len(m.leaves)
	if p.Group == nil {
		m.addLeaf(p)
	} else if err := m.addChildren(p, counters, used); err != nil {
		return err
	}
	p.to = len(m.leaves)
	if !p.emptiable {
		p.least = int32(p.Min)
	}
	p.emptiable = p.least == 0
	return nil
}

func (m *model) addChildren(p *place, counters int, used *int) error {
	if p.Group.Compositor == All && p.parent != nil || m.unordered && p.parent != nil {
		return errors.New("an xs:all must be the whole content of a type, and hold only elements")
	}
	for _, particle := range p.Group.Particles {
		child := &place{Particle: particle, parent: p, depth: p.depth + 1, firstUpTo: p.firstUpTo, needBefore: p.needInside}
		if child.needBefore > 0 {
			child.firstUpTo = child.depth
		}
		if err := m.add(child, counters, used); err != nil {
			return err
		}
		if p.Group.Compositor == Choice {
			p.emptiable = p.emptiable || child.emptiable
		} else if !child.emptiable {
			p.needInside++
		}
	}
	if p.Group.Compositor != Choice {
		p.emptiable = p.needInside == 0
	}
	return nil
}

func (m *model) addLeaf(p *place) {
	m.leaves = append(m.leaves, p)
	if p.Element == nil {
		m.wildcards = append(m.wildcards, candidate{at: p})
		return
	}
	for _, e := range append([]*Element{p.Element}, p.Element.Substitutes...) {
		m.named[e.Name.Key] = append(m.named[e.Name.Key], candidate{p, e})
	}
}

func (m *model) noteUsual(from, to *place) {
	if m.unordered || to.Element == nil || len(m.named[to.Element.Name.Key]) > 1 || from.counted() || to.counted() {
		return
	}
	for _, wild := range m.wildcards {
		if wild.at.Wildcard.allows(to.Element.Name.Space) && m.reaches(cursor{candidate: candidate{at: from}}, wild) {
			return
		}
	}
	if next := (candidate{to, to.Element}); m.reaches(cursor{candidate: candidate{at: from}}, next) {
		from.usual, from.usualKey = next, to.Element.Name.Key
	}
}

func (p *place) counted() bool {
	for ; p != nil && p.Particle != nil; p = p.parent {
		if p.counter >= 0 {
			return true
		}
	}
	return false
}

func (m *model) reaches(from cursor, to candidate) bool {
	var room [4]cursor
	return len(m.advance(room[:0], &from, to)) > 0
}

// step appends to next every reading that results from one of now and an element of some name.
func (m *model) step(next, now []cursor, name *tree.Name) []cursor {
	for _, to := range m.named[name.Key] {
		for i := range now {
			next = m.advance(next, &now[i], to)
		}
	}
	for _, to := range m.wildcards {
		if to.at.Wildcard.allows(name.Space) {
			for i := range now {
				next = m.advance(next, &now[i], to)
			}
		}
	}
	return next
}

// advance appends the ways to go from a cursor to a leaf. It climbs from the cursor's leaf for as long as
// each particle may end, trying at each one another round of it, and then a later sibling.
func (m *model) advance(next []cursor, from *cursor, to candidate) []cursor {
	if from.at == &m.start {
		if to.at.firstUpTo == 0 {
			next = enter(next, cursor{candidate: to}, nil)
		}
		return next
	}
	moved := cursor{to, from.counts}
	for p := from.at; ; p = p.parent {
		if p.holds(to.at) && to.at.firstUpTo <= p.depth && p.Max > 1 {
			next = p.repeat(next, moved)
		}
		if !p.satisfied(from) || p.parent == nil {
			return next
		}
		if p.counter >= 0 {
			moved.counts[p.counter] = 0
		}
		if p.parent.Group.Compositor == Sequence && p.parent.holds(to.at) && to.at.from >= p.to {
			sibling := to.at
			for sibling.parent != p.parent {
				sibling = sibling.parent
			}
			if sibling.needBefore == p.needThrough() && to.at.firstUpTo <= sibling.depth {
				next = enter(next, moved, p.parent)
			}
		}
		if !p.mayEndParent() {
			return next
		}
	}
}

func (p *place) holds(leaf *place) bool { return p.from <= leaf.from && leaf.from < p.to }

func (p *place) satisfied(c *cursor) bool { return p.counter < 0 || c.counts[p.counter] >= p.least }

func (p *place) needThrough() int {
	if p.emptiable {
		return p.needBefore
	}
	return p.needBefore + 1
}

func (p *place) mayEndParent() bool {
	return p.parent.Group.Compositor == Choice || p.needThrough() == p.parent.needInside
}

func (p *place) repeat(next []cursor, c cursor) []cursor {
	if p.counter >= 0 {
		count := &c.counts[p.counter]
		if int(*count) == p.Max {
			return next
		}
		if p.Max != Unbounded || *count < p.least {
			*count++
		}
	}
	return enter(next, c, p)
}

// enter begins the first round of each particle between c's leaf and below, and adds c unless it is redundant.
func enter(next []cursor, c cursor, below *place) []cursor {
	for p := c.at; p != below; p = p.parent {
		if p.counter >= 0 {
			c.counts[p.counter] = 1
		}
	}
	for i := range next {
		if next[i].covers(&c) {
			return next
		}
	}
	if len(next) > maxCursors {
		return next
	}
	kept := next[:0]
	for i := range next {
		if !c.covers(&next[i]) {
			kept = append(kept, next[i])
		}
	}
	return append(kept, c)
}

// covers reports whether c accepts whatever other accepts.
func (c *cursor) covers(other *cursor) bool {
	if c.at != other.at {
		return false
	}
	for p := c.at; p != nil; p = p.parent {
		if p.counter < 0 {
			continue
		}
		mine, theirs := c.counts[p.counter], other.counts[p.counter]
		if mine > theirs && p.Max != Unbounded || mine < theirs && mine < p.least {
			return false
		}
	}
	return true
}

// complete reports whether the children may end after any of some readings.
func (m *model) complete(now []cursor) bool {
	for i := range now {
		if now[i].at == &m.start {
			return m.root.emptiable
		}
		for p := now[i].at; p.satisfied(&now[i]); p = p.parent {
			if p.parent == nil {
				return true
			}
			if !p.mayEndParent() {
				break
			}
		}
	}
	return false
}

// following lists the leaves that may come next.
func (m *model) following(now []cursor) []*place {
	var leaves []*place
	for _, leaf := range m.leaves {
		if slices.ContainsFunc(now, func(c cursor) bool { return m.reaches(c, candidate{at: leaf}) }) {
			leaves = append(leaves, leaf)
		}
	}
	return leaves
}
