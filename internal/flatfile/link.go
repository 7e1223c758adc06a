package flatfile

import (
	"cmp"
	"slices"
	"strings"
)

// lookups are what the parser needs to know about a node's surroundings, worked out once.
type lookups struct {
	stops   []stop      // the delimiters in force just after it, innermost first
	classes *[256]class // of a field
	quote   string      // of a field: its wrap character, or else one that a neighbour has
	escaper string      // of a field: its record's escape character

	marks    []mark // the tags that it can begin with
	untagged bool   // whether it can begin with none of them
	rivals   []mark // the tags of what could stand in its place, which win if they are longer

	last      bool // nothing required follows in its record
	givesBack bool // something required and untagged follows, which may need its data
	mayBeVoid bool // it can consist of no text at all

	// Of a record.
	longer       []delimiter // outer delimiters that begin with its own
	blanksMatter bool        // an empty line may mean something, so it is not skipped
	outermost    bool        // it shares the root's delimiter, so a trailer can follow any member
}

// stop is a delimiter that ends a field.
type stop struct {
	delimiter
	owner  *node
	usable bool // false if nothing can follow it, in which case BizTalk reads it as data
}

// mark is text that identifies a record.
type mark struct {
	text   string
	offset int
	then   *delimiter // must follow the text
}

// class says why a byte interrupts the scan of a field.
type class uint8

const (
	mayStop   class = 1 << iota // begins a delimiter
	ends                        // is a whole delimiter, which something can follow
	mayEscape                   // begins the escape character
	mayBeOdd                    // begins a CR or a character that XML forbids
	multibyte                   // in a positional field
)

// link fills in the lookups of every node.
func (g *Grammar) link() {
	g.loosenLineEnds()
	g.describe(g.root)
	g.frame()
	var stops []stop
	if g.impliedLines {
		stops = []stop{{delimiter: lineEnd, owner: g.root}}
	}
	var next []mark
	if g.root.order == postfix || g.root.delimiter.isLineEnd() {
		next = g.root.marks
	}
	g.root.last = true
	g.surround(g.root, stops, next)
}

func (g *Grammar) loosenLineEnds() {
	spellings := map[string]bool{}
	g.root.walk(func(n *node) {
		for _, d := range []delimiter{n.delimiter, n.repeat} {
			if oneLineFeed.Replace(d.text) == "\n" {
				spellings[d.text] = true
			}
			g.lookahead = max(g.lookahead, 2*len(d.text)+len(n.tag)+4*n.tagOffset+8)
		}
	})
	g.exactLines = len(spellings) > 1
	g.root.walk(func(n *node) {
		for _, d := range []*delimiter{&n.delimiter, &n.repeat} {
			if !g.exactLines && strings.ContainsAny(d.text, "\r\n") {
				d.loose = oneLineFeed.Replace(d.text)
			}
		}
	})
}

// describe works out what depends only on what a node contains.
func (g *Grammar) describe(n *node) {
	n.lookups = lookups{}
	for _, m := range n.members {
		g.describe(m)
	}
	switch {
	case n.kind == field:
		n.untagged, n.mayBeVoid = true, n.width == 0
	case n.tag != "":
		n.marks = []mark{{text: n.tag, offset: n.tagOffset}}
		if n.order == prefix && slices.ContainsFunc(n.members, required) {
			n.marks[0].then = &n.delimiter
		}
	case n.kind == choice || n.kind == all:
		for _, m := range n.members {
			n.marks = append(n.marks, m.marks...)
			n.untagged = n.untagged || m.untagged
			n.mayBeVoid = n.mayBeVoid || m.mayBeVoid
		}
	default:
		n.marks, n.untagged, _ = firstMarks(n.members)
		if n.order == prefix {
			n.marks, n.untagged = nil, true
		}
		n.mayBeVoid = n.order == infix && len(n.members) == 1 && n.members[0].mayBeVoid
	}
}

func required(n *node) bool { return n.min > 0 }

// firstMarks returns the tags that a sequence can begin with, and whether it can be left out whole.
func firstMarks(members []*node) (marks []mark, untagged, optional bool) {
	for _, m := range members {
		marks, untagged = append(marks, m.marks...), untagged || m.untagged
		if required(m) {
			return marks, untagged, false
		}
	}
	return marks, untagged, true
}

// surround tells n which delimiters and tags can come after it, and does the same for its members.
func (g *Grammar) surround(n *node, stops []stop, next []mark) {
	n.stops = stops
	switch {
	case n.kind == field:
		g.classify(n)
		return
	case n.max > 1:
		next = slices.Concat(next, n.marks)
	}
	if n.isRecord() {
		stops = n.enclose(stops, g.breakUp)
		if n.record != nil && n.delimiter.key() != n.record.delimiter.key() {
			next = nil
		}
	}
	followed, needy := !n.isRecord() && !n.last, false
	for i, m := range slices.Backward(n.members) {
		m.last, m.givesBack = !followed, needy && m.untagged && m.min < m.max
		more := i < len(n.members)-1 && n.kind != choice || n.kind == all || m.max > 1
		m.setRivals(next)
		g.surround(m, m.stopsInside(stops, more), next)
		if n.kind == choice || n.kind == all {
			m.setRivals(slices.Concat(next, n.marks))
			continue
		}
		if required(m) {
			followed, needy, next = true, needy || m.untagged, nil
		}
		if len(m.marks) > 0 {
			next = slices.Concat(next, m.marks)
		}
	}
}

// enclose adds a record's own delimiters to those in force around it.
func (n *node) enclose(outer []stop, breakUp bool) []stop {
	own := n.delimiter.key()
	n.outermost = n.record == nil || n.record.outermost && n.record.delimiter.key() == own
	if own == "" {
		return n.withRepeat(outer)
	}
	for _, s := range outer {
		if len(s.key()) > len(own) && strings.HasPrefix(s.key(), own) {
			n.longer = append(n.longer, s.delimiter)
			n.blanksMatter = true
		}
		n.blanksMatter = n.blanksMatter || s.key() == own && (n.order == postfix || s.owner.blanksMatter)
	}
	usable := n.order == postfix || n.record == nil && (breakUp || n.delimiter.isLineEnd() && !n.endsInField())
	return n.withRepeat(slices.Concat([]stop{{n.delimiter, n, usable}}, outer))
}

func (n *node) withRepeat(stops []stop) []stop {
	if n.repeat.text == "" {
		return stops
	}
	return slices.Concat([]stop{{n.repeat, n, false}}, stops)
}

// stopsInside marks the delimiters of n's record as usable if more can follow n.
func (n *node) stopsInside(stops []stop, more bool) []stop {
	var own []stop
	for _, s := range stops {
		s.usable = s.usable || more && s.owner == n.record && (s.delimiter == n.record.delimiter || n.max > 1 && s.delimiter == n.record.repeat)
		own = append(own, s)
	}
	return own
}

// setRivals keeps those of the marks that could match where n does.
func (n *node) setRivals(marks []mark) {
	n.rivals = nil
	for _, rival := range marks {
		if n.untagged || slices.ContainsFunc(n.marks, func(own mark) bool {
			return len(rival.text) > len(own.text) && rival.offset == own.offset && strings.HasPrefix(rival.text, own.text)
		}) {
			n.rivals = append(n.rivals, rival)
		}
	}
}

func (g *Grammar) classify(n *node) {
	n.classes = new([256]class)
	for b := range byte(' ') {
		if b != '\t' && b != '\n' {
			n.classes[b] = mayBeOdd
		}
	}
	n.classes[0xEF] = mayBeOdd
	if n.record != nil && n.record.kind == positional {
		g.classifyPositional(n)
	} else if n.quote = n.wrap; n.record != nil {
		for _, m := range n.record.members {
			if n.quote = cmp.Or(n.quote, m.wrap); n.quote != "" {
				break
			}
		}
		if n.record.escape != "" && n.record.escape != n.quote {
			n.escaper = n.record.escape
			n.classes[n.escaper[0]] |= mayEscape
		}
	}
	for _, s := range n.stops {
		n.classes[s.key()[0]] |= mayStop
		if s.loose != "" && s.loose[0] == '\n' {
			n.classes['\r'] |= mayStop
		}
		if len(s.key()) == 1 && s.usable && n.escaper == "" {
			n.classes[s.key()[0]] |= ends
			n.classes[s.text[0]] |= ends
		}
	}
}

// classifyPositional keeps only the delimiters that can cut a positional field short.
func (g *Grammar) classifyPositional(n *node) {
	for b := 0x80; b <= 0xFF; b++ {
		n.classes[b] |= multibyte
	}
	n.stops = slices.DeleteFunc(slices.Clone(n.stops), func(s stop) bool {
		return !s.isLineEnd() && (!g.earlyEnd || !n.last)
	})
	if !g.exactLines {
		n.stops = append(n.stops, stop{delimiter: lineEnd, owner: g.root})
	}
}
