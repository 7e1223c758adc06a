package flatfile

import (
	"slices"
	"strings"
)

// framing describes where messages begin and end, which matters most after a bad one.
// A line is whatever the separator ends, even if that is no line end.
type framing struct {
	separator    delimiter
	impliedLines bool    // the schema names no line end, so one can only part messages
	solitary     bool    // a text holds only one message, because nothing would show where another begins
	lines        int     // in every message, or 0 if that varies
	opening      []mark  // tags that only the first line of a message has
	closing      []mark  // tags that only its last line has
	inner        []*node // what else than an opening line a message can hold
	width        int     // of a positional root, or 0
	filler       string  // the characters that an empty row consists of
}

func (g *Grammar) frame() {
	root, hasLineEnd := g.root, false
	g.framing = framing{separator: lineEnd, lines: 1, filler: " \t"}
	root.walk(func(n *node) {
		hasLineEnd = hasLineEnd || strings.ContainsAny(n.delimiter.text+n.repeat.text, "\r\n")
		if len(n.delimiter.text) == 1 && n.untagged && !n.delimiter.isLineEnd() {
			g.filler += n.delimiter.text
		}
	})
	for root.kind == delimited && root.delimiter.text == "" && root.tag == "" && len(root.members) == 1 && root.members[0].max == 1 && root.members[0].isRecord() {
		root = root.members[0]
	}
	switch {
	case root.kind == positional:
		g.width = root.fixed(func(n *node) (int, bool) { return n.offset + n.width, n.kind == field })
	case root.delimiter.text == "":
		g.lines = 0
		g.frameLines(root)
	case root.order == postfix && !root.isRow() || g.breakUp || strings.ContainsAny(root.delimiter.text, "\r\n"):
		g.separator = root.delimiter
		g.lines = root.fixed(func(n *node) (int, bool) {
			return 1, n != root && !n.isGroup() && n.delimiter.key() != root.delimiter.key()
		})
		g.frameLines(root)
	case hasLineEnd:
		g.lines = 0
	default:
		g.impliedLines = root.order != postfix
	}
}

// isRow reports whether n is a record of several fields and nothing else.
func (n *node) isRow() bool {
	return len(n.members) > 1 && !slices.ContainsFunc(n.members, func(m *node) bool { return m.kind != field })
}

func (g *Grammar) frameLines(root *node) {
	if root.order == prefix && g.lines > 0 {
		g.lines++
	}
	if g.solitary = root.order != postfix && root.endsInField() && !g.breakUp; g.solitary {
		g.lines = 0
	}
	g.inner = root.members
	if len(root.members) == 0 {
		return
	}
	once := func(n *node) bool { return n.min == 1 && n.max == 1 && n.isRecord() }
	if first := root.members[0]; root.tag != "" {
		g.opening = root.marks
	} else if first.max == 1 {
		g.inner = root.members[1:]
		if once(first) && !first.untagged {
			g.opening = first.marks
		}
	}
	if last := root.members[len(root.members)-1]; once(last) && last.tag != "" && last.delimiter.key() != root.delimiter.key() {
		g.closing = last.marks
	}
}

// fixed adds up the sizes of the parts of n, and returns 0 if the sum can vary.
func (n *node) fixed(size func(*node) (size int, isPart bool)) int {
	if own, isPart := size(n); isPart {
		return own
	}
	sum := 0
	for i, m := range n.members {
		one := m.fixed(size)
		if one == 0 || m.min != m.max && !m.attribute || n.kind == choice && i > 0 && one*m.max != sum {
			return 0
		}
		if n.kind == choice {
			sum = 0
		}
		if sum += one * m.max; sum > maxMessage {
			return 0
		}
	}
	return sum
}

// endsInField reports whether a root is a list of untagged values, where a surplus one would pass for a new message.
func (n *node) endsInField() bool {
	return n.tag == "" && len(n.members) > 1 && n.members[len(n.members)-1].kind == field
}

// nextLine returns the position after the next separator from pos on, or the end of the text.
func (p *parser) nextLine(pos int) int {
	for ; pos < p.end; pos++ {
		if size := p.g.separator.match(p.text[pos:]); size > 0 {
			pos += size
			p.reach = max(p.reach, pos)
			return pos
		}
	}
	p.reach = len(p.text)
	return len(p.text)
}

// startsMessage reports whether the line at pos belongs to no message before it.
func (p *parser) startsMessage(pos int) bool {
	g := p.g
	if pos = p.skipBlanks(pos, " \t"); pos >= p.end || p.trailer != nil && p.atTrailer(pos) {
		return true
	}
	if g.opening != nil {
		return p.longestMark(g.opening, pos) > 0
	}
	for _, n := range g.inner {
		if p.probe(pos, func() bool { return p.once(n, &slots{record: n.record, bare: true}) }) {
			return false
		}
	}
	return len(g.inner) < len(g.root.members) && p.probe(pos, func() bool { return p.once(g.root.members[0], &slots{record: g.root, bare: true}) })
}

// endOfBad returns where reading goes on after the bad message that begins at start.
func (p *parser) endOfBad(start int) int {
	g, fault := p.g, max(min(p.failure.pos, p.end), start)
	if p.backToBack {
		end, _, _ := p.advance(start, max(g.width, 1), nil)
		return end
	}
	for line, pos := 1, start; ; line++ {
		previous := p.skipBlanks(pos, "")
		pos = p.nextLine(previous)
		switch {
		case pos >= p.end || p.spent():
			return pos
		case g.opening != nil && g.lines != 1:
			if p.startsMessage(pos) {
				return pos
			}
		case pos <= fault:
		case g.lines > 0:
			if line >= g.lines {
				return pos
			}
		case p.longestMark(g.closing, previous) > 0 || g.closing == nil && p.startsMessage(pos):
			return pos
		}
	}
}
