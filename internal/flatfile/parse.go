package flatfile

import (
	"slices"
	"strings"
)

// token is a matched field or record. The tokens of a record's members follow its own.
type token struct {
	node *node
	// The text of a field. For a record, where its text begins and the index of the first token after it.
	from, to int32
	flags    flags
}

type flags uint8

const (
	wrapped flags = 1 << iota
	escaped       // holds an escape or a doubled wrap character
	odd           // may hold a CR or a character that XML forbids
	folded        // holds a delimiter that nothing could use
	short         // is narrower than its width
	dropped       // a required record that the text lacks
)

// parser matches one window of text against a grammar.
type parser struct {
	g             *Grammar // the one being matched
	body, trailer *Grammar
	lenient       bool
	// backToBack is set if positional messages follow each other without line ends.
	backToBack bool
	// Whether a positional line has been read, and whether spaces followed the last one.
	anyLine, paddedLines bool
	ruler                ruler

	text string
	end  int // of the text, less the line ends and end-of-file marks that it finishes with
	pos  int
	// reach is the farthest position looked at. If that is near the end of the window, the result may change with more text.
	reach int
	// budget is the work still allowed, which keeps the time linear whatever the schema and the text are.
	budget int

	tokens   []token
	failure  failure
	deadEnds map[deadEnd]bool
	probing  bool
}

// deadEnd is a place from which the rest of a sequence is known not to match.
type deadEnd struct {
	next *node
	pos  int
	used bool
}

// slots is the progress through one record.
type slots struct {
	record *node
	used   bool // a member has been read, so an infix delimiter comes before the next
	bare   bool // the first member has no delimiter before it, whatever the order
}

type checkpoint struct {
	pos, tokens int
	used        bool
}

func (p *parser) save(in *slots) checkpoint { return checkpoint{p.pos, len(p.tokens), in.used} }

func (p *parser) restore(c checkpoint, in *slots) {
	p.reach = max(p.reach, p.pos)
	p.pos, p.tokens, in.used = c.pos, p.tokens[:c.tokens], c.used
}

func (p *parser) spent() bool { return p.budget < 0 || len(p.tokens) > maxTokens }

// message matches one message at pos, and the separator after it.
func (p *parser) message(g *Grammar, pos int) bool {
	outer := p.g
	p.g, p.pos = g, pos
	ok := p.item(g.root) && p.endOfMessage()
	p.g, p.reach = outer, max(p.reach, p.pos)
	return ok
}

func (p *parser) endOfMessage() bool {
	root := p.g.root
	if p.pos >= p.end || root.order == postfix || p.pos > 0 && root.delimiter.text == "" && lineEndAt(p.text[p.pos-1:]) > 0 {
		return true
	}
	size := p.g.separator.match(p.text[p.pos:])
	if size > 0 && p.g.solitary && p.g == p.body {
		return p.fail(p.pos, surplus, root)
	}
	p.pos += size
	return size > 0 || p.pos >= p.end || p.backToBack || p.g.lines == 0 && root.delimiter.text == "" || p.fail(p.pos, surplus, root)
}

// item matches a field or a record, without the delimiters around it.
func (p *parser) item(n *node) bool {
	if n.kind == field {
		if n.record != nil && n.record.kind == positional {
			return p.positionalField(n)
		}
		return p.delimitedField(n)
	}
	start := p.pos
	if n.tag != "" {
		if p.longestMark([]mark{{text: n.tag, offset: n.tagOffset}}, start) == 0 {
			return p.fail(start, wrongTag, n)
		}
		if n.kind == delimited {
			p.pos += len(n.tag)
		}
	}
	index := len(p.tokens)
	p.tokens = append(p.tokens, token{node: n, from: int32(start)})
	if !p.sequence(n.members, &slots{record: n}) {
		return false
	}
	p.tokens[index].to = int32(len(p.tokens))
	if n.kind == positional {
		p.finishPositional(n, start)
	}
	return true
}

func (p *parser) sequence(members []*node, in *slots) bool {
	for i, n := range members {
		switch {
		case n.min == 1 && n.max == 1:
			if !p.once(n, in) {
				return false
			}
		case n.givesBack && in.record.kind == delimited && (n.kind != field || n.max > 1 || p.g.holdBack || p.lenient):
			return p.backtrack(n, members[i+1:], in)
		case !p.repeat(n, in, nil):
			return false
		}
	}
	return true
}

// backtrack matches n greedily, and then gives up one occurrence after another until the rest matches too.
func (p *parser) backtrack(n *node, rest []*node, in *slots) bool {
	var before []checkpoint
	if !p.repeat(n, in, &before) {
		return false
	}
	if p.dropsRecord(n, rest, len(before)) {
		return true
	}
	for {
		here := deadEnd{rest[0], p.pos, in.used}
		if !p.deadEnds[here] && p.sequence(rest, in) {
			return true
		}
		if !p.probing {
			p.deadEnds[here] = true
		}
		if len(before) == 0 || p.spent() {
			return false
		}
		p.restore(before[len(before)-1], in)
		before = before[:len(before)-1]
	}
}

// dropsRecord does as BizTalk does when it optimises for speed: if optional fields
// have taken all the data, the required record after them is left out.
func (p *parser) dropsRecord(n *node, rest []*node, taken int) bool {
	if !p.lenient || p.g.holdBack || n.kind != field || taken == 0 || p.pos < p.end || len(rest) != 1 || !rest[0].isRecord() {
		return false
	}
	p.tokens = append(p.tokens, token{node: rest[0], from: int32(p.pos), to: int32(len(p.tokens) + 1), flags: dropped})
	return true
}

// repeat matches as many occurrences of n as it can, and notes the state before each optional one.
func (p *parser) repeat(n *node, in *slots, before *[]checkpoint) bool {
	record := in.record
	if n.max > 1 && record.repeat.text != "" && !n.isGroup() {
		if n.min == 0 {
			p.optional(n, in)
			return true
		}
		return p.once(n, in)
	}
	if record.kind == positional && n.kind == field && n.max == 1 && !p.g.earlyOmit {
		return p.once(n, in)
	}
	for count := 0; count < n.max; count++ {
		at := p.save(in)
		if count < n.min {
			if !p.once(n, in) {
				return false
			}
			continue
		}
		if !p.optional(n, in) {
			break
		}
		if before != nil {
			*before = append(*before, at)
		}
	}
	return true
}

// optional matches one occurrence of n if the text has one, and otherwise changes nothing.
func (p *parser) optional(n *node, in *slots) bool {
	at := p.save(in)
	if p.invites(n, in) && p.once(n, in) {
		// An empty first member has no text, and is shown to be there only by the delimiter after it.
		if p.pos > at.pos || in.used && !at.used && in.record.delimiter.match(p.text[p.pos:]) > 0 {
			return true
		}
	}
	p.restore(at, in)
	return false
}

// leads reports whether a delimiter comes before the next member.
func (in *slots) leads() bool {
	if in.used {
		return in.record.order != postfix && in.record.delimiter.text != ""
	}
	return in.record.order == prefix && !in.bare
}

// once matches one occurrence of n with its delimiters.
func (p *parser) once(n *node, in *slots) bool {
	if p.budget--; p.spent() {
		return false
	}
	if n.isGroup() {
		return p.group(n, in)
	}
	record := in.record
	if in.leads() {
		size := record.delimiter.match(p.text[p.pos:])
		if size == 0 {
			return p.fail(p.pos, missing, n)
		}
		p.pos += size
	}
	in.used = true
	if record.delimiter.loose == "\n" {
		p.pos = p.skipBlanksBefore(n, p.pos)
	}
	start := p.pos
	if !p.item(n) || n.max > 1 && record.repeat.text != "" && !p.repetitions(n) {
		return false
	}
	if record.order == postfix {
		return p.terminate(n, start)
	}
	return n.kind == field || record.delimiter.text == "" || p.pos >= p.end || stopAt(n.stops, p.text[p.pos:]) != nil || p.fail(p.pos, surplus, n)
}

// terminate matches the delimiter after a member of a postfix record. The text may lack its last line end.
func (p *parser) terminate(n *node, start int) bool {
	d := &n.record.delimiter
	size := d.match(p.text[p.pos:])
	if size > 0 {
		p.pos += size
		return true
	}
	switch {
	case p.pos >= p.end && start >= p.end:
		return p.fail(p.pos, missing, n)
	case p.pos >= p.end && strings.Trim(d.text, "\r\n") == "":
		return true
	case n.kind == field || p.pos >= p.end:
		return p.fail(p.pos, unterminated, n)
	}
	return p.fail(p.pos, surplus, n)
}

// repetitions matches the further occurrences of n that a repeating delimiter announces.
func (p *parser) repetitions(n *node) bool {
	for count := 1; count < n.max && !p.spent(); count++ {
		size := n.record.repeat.match(p.text[p.pos:])
		if size == 0 {
			return count >= n.min || p.fail(p.pos, missing, n)
		}
		var in slots
		at := p.save(&in)
		if p.pos += size; p.pos >= p.end && n.record.repeat.isLineEnd() || !p.item(n) {
			p.restore(at, &in)
			return count >= n.min
		}
	}
	return true
}

func (p *parser) group(n *node, in *slots) bool {
	switch n.kind {
	case choice:
		return p.pick(n.members, in) >= 0 || slices.ContainsFunc(n.members, func(m *node) bool { return !required(m) }) || p.fail(p.pos, missing, n)
	case all:
		left := slices.Clone(n.members)
		for i := p.pick(left, in); i >= 0; i = p.pick(left, in) {
			left = slices.Delete(left, i, i+1)
		}
		i := slices.IndexFunc(left, required)
		return i < 0 || p.fail(p.pos, missing, left[i])
	}
	return p.sequence(n.members, in)
}

// pick matches the first branch that fits, and returns its index or -1.
func (p *parser) pick(branches []*node, in *slots) int {
	at := p.save(in)
	for i, n := range branches {
		if p.invites(n, in) && p.repeat(n, in, nil) && len(p.tokens) > at.tokens {
			return i
		}
		p.restore(at, in)
	}
	return -1
}
