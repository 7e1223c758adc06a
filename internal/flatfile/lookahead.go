package flatfile

import (
	"slices"
	"strings"
)

// probe reports whether match succeeds at pos, and leaves no trace.
func (p *parser) probe(pos int, match func() bool) bool {
	var in slots
	at, failure, probing := p.save(&in), p.failure, p.probing
	p.pos, p.probing = pos, true
	ok := match()
	p.restore(at, &in)
	p.failure, p.probing = failure, probing
	return ok
}

// atTrailer reports whether all that is left from pos on is the trailer.
func (p *parser) atTrailer(pos int) bool {
	return p.probe(pos, func() bool { return p.message(p.trailer, pos) && p.skipBlanks(p.pos, " \t") >= p.end })
}

// invites reports whether what comes next could be meant for n, and is not claimed by a tag or the trailer.
func (p *parser) invites(n *node, in *slots) bool {
	record, pos := in.record, p.pos
	if p.budget--; pos >= p.end {
		return false
	}
	if record.kind == positional {
		return stopAt(n.stops, p.text[pos:]) == nil
	}
	if in.leads() {
		size := record.delimiter.match(p.text[pos:])
		if size == 0 || slices.ContainsFunc(record.longer, func(d delimiter) bool { return d.match(p.text[pos:]) > 0 }) {
			return false
		}
		pos += size
	}
	if record.delimiter.isLineEnd() {
		if record.blanksMatter && lineEndAt(p.text[pos:]) > 0 {
			return false
		}
		if pos = p.skipBlanksBefore(n, pos); pos >= p.end {
			return false
		}
	}
	p.reach = max(p.reach, pos)
	own := p.longestMark(n.marks, pos)
	if p.longestMark(n.rivals, pos) > own {
		return false
	}
	return !record.outermost || !p.trailerClaims(pos, own > 0)
}

// trailerClaims reports whether the trailer comes next. A trailer that could pass for body lines takes as little as it can.
func (p *parser) trailerClaims(pos int, bodyTag bool) bool {
	if p.trailer == nil || p.probing || p.g != p.body || p.trailer.root.untagged && (bodyTag || p.trailer.lines == 0) {
		return false
	}
	return p.atTrailer(pos)
}

// longestMark returns the length of the longest of the tags that the record at pos has, or 0.
func (p *parser) longestMark(marks []mark, pos int) int {
	longest := 0
	p.budget -= len(marks)
	for i := range marks {
		m, at := &marks[i], pos
		if m.offset > 0 {
			if at, _, _ = p.advance(pos, m.offset, nil); strings.Contains(p.text[pos:at], "\n") {
				continue
			}
		}
		if rest, ok := strings.CutPrefix(p.text[at:], m.text); ok && (m.then == nil || m.then.match(rest) > 0) {
			longest = max(longest, len(m.text))
		}
	}
	return longest
}

// skipBlanksBefore passes the blank lines at pos, unless n could be one of them.
func (p *parser) skipBlanksBefore(n *node, pos int) int {
	switch {
	case pos < p.end && p.text[pos] > ' ' && strings.IndexByte(p.g.filler, p.text[pos]) < 0, n.record.blanksMatter:
		return pos
	case !n.untagged || n.max > 1 && (n.kind != field || !p.lenient):
		return p.skipBlanks(pos, p.filler())
	case !n.mayBeVoid:
		return p.skipBlanks(pos, "")
	}
	return pos
}

// filler returns what an empty row may hold. BizTalk reads a row of delimiters as a record.
func (p *parser) filler() string {
	if p.lenient {
		return " "
	}
	return p.g.filler
}

// skipBlanks passes the lines at pos that hold nothing but characters of filler.
func (p *parser) skipBlanks(pos int, filler string) int {
	for i := pos; ; {
		p.budget--
		size := lineEndAt(p.text[i:])
		switch {
		case size > 0:
			i += size
			pos = i
		case i >= p.end:
			p.reach = len(p.text)
			return max(pos, i)
		case strings.IndexByte(filler, p.text[i]) >= 0:
			i++
		default:
			p.reach = max(p.reach, i)
			return pos
		}
	}
}
