package flatfile

import (
	"strings"
	"unicode/utf8"

	"trestle/internal/charset"
)

// stopAt returns the delimiter that text begins with, preferring a usable one, or nil.
func stopAt(stops []stop, text string) *stop {
	var found *stop
	for i := range stops {
		if s := &stops[i]; s.match(text) > 0 {
			if found = s; s.usable {
				break
			}
		}
	}
	return found
}

func (p *parser) addField(n *node, from, to int, f flags) bool {
	if to-from > maxField {
		return p.fail(from, tooLong, n)
	}
	p.tokens = append(p.tokens, token{n, int32(from), int32(to), f})
	return true
}

func (p *parser) skipSpaces(pos int) int {
	for pos < p.end && p.text[pos] == ' ' {
		pos++
	}
	return pos
}

// skipPlain returns the position of the first byte from i on that has a class, or the end of the text.
func skipPlain(text string, i int, classes *[256]class) int {
	for uint(i) < uint(len(text)) && classes[text[i]] == 0 {
		i++
	}
	return i
}

func (p *parser) delimitedField(n *node) bool {
	start, text := p.pos, p.text[:p.end]
	if n.quote != "" && start < len(text) && (text[start] == n.quote[0] || text[start] == ' ') {
		if matched, ok := p.wrappedField(n); matched {
			return ok
		}
	}
	var f flags
	i, classes := start, n.classes
	for ; ; i++ {
		if i = skipPlain(text, i, classes); i >= len(text) || classes[text[i]]&ends != 0 {
			break
		}
		c := classes[text[i]]
		if c&mayEscape != 0 && strings.HasPrefix(text[i:], n.escaper) {
			f |= escaped | odd
			i += len(n.escaper) + max(lineEndAt(text[i+len(n.escaper):])-1, 0)
			continue
		}
		if c&mayStop != 0 {
			if s := stopAt(n.stops, p.text[i:]); s != nil {
				if s.usable || !p.lenient || p.g != p.body && s.isLineEnd() {
					break
				}
				f |= folded
			}
		}
		f |= odd
	}
	p.pos = max(min(i, len(text)), start)
	p.budget -= p.pos - start
	return p.addField(n, start, p.pos, f)
}

// wrappedField matches a field in wrap characters, if that is what comes next. A field that
// only borrows a neighbour's wrap character is read as plain text unless it is properly wrapped.
func (p *parser) wrappedField(n *node) (matched, ok bool) {
	open := p.pos
	if n.classes[' ']&mayStop == 0 {
		open = p.skipSpaces(open)
	}
	own := n.wrap != ""
	if !strings.HasPrefix(p.text[open:], n.quote) || !own && p.lenient {
		return false, false
	}
	from := open + len(n.quote)
	to, f := p.closingQuote(n, from)
	if to < 0 {
		return own, own && p.fail(open, unclosed, n)
	}
	after := to + len(n.quote)
	for after < p.end && stopAt(n.stops, p.text[after:]) == nil {
		if p.text[after] != ' ' && (n.pad == "" || p.text[after] != n.pad[0]) {
			if n.record != nil && n.record.delimiter.text == "" && len(n.record.members) > 1 {
				break
			}
			p.reach = max(p.reach, after)
			return own, own && p.fail(open, afterQuote, n)
		}
		after++
	}
	p.pos = after
	return true, p.addField(n, from, to, f|wrapped)
}

// closingQuote returns the position of the wrap character that ends a field, or -1.
func (p *parser) closingQuote(n *node, from int) (int, flags) {
	var f flags
	limit, quote := min(p.end, from+maxField+1), n.quote[0]
	for i := from; i < limit; i++ {
		c := n.classes[p.text[i]]
		if c&(mayEscape|mayBeOdd) == 0 && p.text[i] != quote {
			continue
		}
		switch rest := p.text[i:]; {
		case c&mayEscape != 0 && strings.HasPrefix(rest, n.escaper):
			f |= escaped | odd
			i += len(n.escaper)
		case !strings.HasPrefix(rest, n.quote):
			f |= odd
		case strings.HasPrefix(rest[len(n.quote):], n.quote):
			f |= escaped
			i += 2*len(n.quote) - 1
		default:
			p.budget -= i - from
			return i, f
		}
	}
	p.reach = max(p.reach, limit)
	p.budget -= max(limit-from, 0)
	return -1, 0
}

func (p *parser) positionalField(n *node) bool {
	from := p.pos
	if n.offset > 0 {
		from, _, _ = p.advance(from, n.offset, n)
	}
	to, lacking, f := p.advance(from, n.width, n)
	p.pos = to
	if lacking > 0 {
		if !n.last || !p.g.earlyEnd && !p.lenient {
			return p.fail(to, tooShort, n)
		}
		if !p.g.earlyEnd {
			f |= short
		}
	}
	return p.addField(n, from, to, f)
}

// advance passes a width of characters or bytes, unless the text ends or a delimiter cuts the field short.
func (p *parser) advance(pos, width int, field *node) (end, lacking int, f flags) {
	text := p.text[:p.end]
	p.budget -= min(width, max(len(text)-pos, 0))
	for width > 0 && pos < len(text) {
		c := multibyte
		if field != nil {
			c = field.classes[text[pos]]
		}
		if c == 0 {
			plain := skipPlain(text[:min(pos+width, len(text))], pos, field.classes)
			pos, width = plain, width-(plain-pos)
			continue
		}
		if c&mayStop != 0 && stopAt(field.stops, p.text[pos:]) != nil {
			break
		}
		if c&mayBeOdd != 0 {
			f |= odd
		}
		r, size := utf8.DecodeRuneInString(text[pos:])
		takes := p.ruler.measure(p.g, r)
		if takes > width {
			// The character goes whole to the next field, which is wider by the bytes left here.
			p.ruler.carry, p.ruler.carryAt = width, pos
			width = 0
			break
		}
		if pos == p.ruler.carryAt {
			takes -= p.ruler.carry
		}
		pos, width = pos+size, width-takes
	}
	p.reach = max(p.reach, pos)
	return pos, width, f
}

// finishPositional passes what a positional record holds beyond its fields: a tag, and spaces before the line end.
func (p *parser) finishPositional(n *node, start int) {
	if n.tag != "" {
		at, _, _ := p.advance(start, n.tagOffset, nil)
		p.pos = max(p.pos, at+len(n.tag))
	}
	if n.record == nil && !p.backToBack || n.record != nil && n.record.delimiter.isLineEnd() {
		end := p.skipSpaces(p.pos)
		if p.paddedLines = end > p.pos && p.isPadding(start, end); p.paddedLines {
			p.pos = end
		}
	}
	p.anyLine = true
}

// isPadding reports whether the spaces that make a line too long belong to no field. They could
// also be the last field's own, pushed out by a value before it that overran its width.
func (p *parser) isPadding(start, end int) bool {
	if last := p.tokens[len(p.tokens)-1].node; p.lenient || p.paddedLines || last.right || end >= p.end && !p.anyLine {
		return true
	}
	next := p.skipBlanks(end, "")
	line := restOfLine(p.text[next:])
	p.reach, p.budget = max(p.reach, next+len(line)), p.budget-len(line)
	return utf8.RuneCountInString(line) == utf8.RuneCountInString(p.text[start:end])
}

// ruler measures characters in the unit that a grammar counts positions in.
type ruler struct {
	sizes          map[rune]int
	carry, carryAt int
}

func (m *ruler) measure(g *Grammar, r rune) int {
	if !g.byBytes {
		return 1
	}
	size, ok := m.sizes[r]
	if !ok {
		encoded, _ := charset.Encode([]byte(string(r)), g.charset)
		if size = max(len(encoded), 1); m.sizes == nil {
			m.sizes = map[rune]int{}
		}
		m.sizes[r] = size
	}
	return size
}
