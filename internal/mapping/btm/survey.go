package btm

import (
	"slices"
	"strconv"
	"strings"
)

// feed is a source node that a value depends on.
type feed struct {
	*node
	whole     bool // the path for loops goes down to the node itself, whatever it is
	flattened bool // it passes through Value Mapping (Flattening)
}

// trait is something about a chain of functoids that limits where it may be computed.
type trait uint8

const (
	ordered trait = 1 << iota // it has effects, can fail, or guards what follows, so it runs just before its target is written
	varies                    // it may differ between two runs at one source node
	scoped                    // it has a cumulative functoid that is limited to an ancestor
)

// survey checks a functoid and all that feeds it, and works out its feeds and traits.
func (c *compiler) survey(f *box, depth int) {
	const maxChain = 1000
	if f.surveyed {
		return
	}
	if f.visiting || depth > maxChain {
		f.role, f.excuse = unsupported, "it feeds itself, or is in a chain of more than "+strconv.Itoa(maxChain)+" functoids"
		c.problemf("%s: %s", f, f.excuse)
		return
	}
	f.visiting, f.traits = true, traitsOf(f)
	for _, in := range f.used() {
		if in.box != nil {
			c.survey(in.box, depth+1)
			f.traits |= in.box.traits
			f.noteTables(in.box.tables...)
			if in.is(tableLooping) {
				f.noteTables(in.box)
			}
		}
	}
	switch n := len(f.inputs); {
	case f.role == unsupported:
		c.problemf("%s: %s", f, f.excuse)
	case n < f.least || n > f.most && f.most < many:
		f.role = unsupported
		c.problemf("%s has %d inputs, but takes %s", f, n, f.arity())
	default:
		if f.feeds = feedsOf(f); f.role == cumulative && len(f.feeds) > 0 {
			f.traits |= scoped
		}
	}
	f.surveyed = true
}

func (f *box) noteTables(tables ...*box) {
	for _, table := range tables {
		if !slices.Contains(f.tables, table) {
			f.tables = append(f.tables, table)
		}
	}
}

func (k kind) arity() string {
	switch k.most {
	case k.least:
		return strconv.Itoa(k.least)
	case many:
		return "at least " + strconv.Itoa(k.least)
	}
	return strconv.Itoa(k.least) + " or " + strconv.Itoa(k.most)
}

// used returns the inputs that are computed: not a connection string, and not the scope of a cumulative functoid.
func (f *box) used() []input {
	switch f.role {
	case lookup:
		return []input{f.input(0), f.input(2), f.input(3)}
	case cumulative:
		return []input{f.input(0)}
	default:
		return f.inputs
	}
}

func traitsOf(f *box) trait {
	switch f.role {
	case scripting, lookup, tableExtractor:
		return ordered | varies
	case cumulative, valueMapping, flattening:
		return ordered
	default:
		return 0
	}
}

func (in input) feeds() []feed {
	switch {
	case in.box != nil:
		return in.box.feeds
	case in.node != nil:
		return []feed{{node: in.node}}
	}
	return nil
}

func feedsOf(f *box) (feeds []feed) {
	inputs := f.used()
	switch f.role {
	case recordCount, tableExtractor:
		return nil
	case cumulative:
		if within := f.within(); within != nil {
			return []feed{{node: within, whole: true}}
		}
		return nil
	case index:
		if steps := f.indexed(); len(steps) > 0 {
			inputs = inputs[1:]
			if above := steps[len(steps)-1].parent.lastRepeating(); above != nil {
				feeds = []feed{{node: above}}
			}
		}
	default:
	}
	for _, in := range inputs {
		for _, source := range in.feeds() {
			source.flattened = source.flattened || f.role == flattening
			if !slices.Contains(feeds, source) {
				feeds = append(feeds, source)
			}
		}
	}
	return feeds
}

// within returns the ancestor that a cumulative functoid is limited to, or nil if it takes the whole document.
func (f *box) within() *node {
	levels, err := strconv.Atoi(strings.TrimSpace(f.input(1).constant))
	feeds := f.input(0).feeds()
	if err != nil || levels <= 0 || len(feeds) == 0 {
		return nil
	}
	n := slices.MaxFunc(feeds, func(a, b feed) int { return a.depth - b.depth }).node
	if levels >= n.depth {
		return nil
	}
	for range levels {
		n = n.parent
	}
	return n
}

// indexed returns the steps that an Index functoid's indexes apply to, the innermost first.
func (f *box) indexed() (steps []*node) {
	n := f.input(0).node
	if n != nil && !n.record && !n.repeats {
		n = n.parent
	}
	for ; n != nil && n.parent != nil && len(steps) < len(f.inputs)-1; n = n.parent {
		steps = append(steps, n)
	}
	return steps
}
