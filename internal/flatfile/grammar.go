// Package flatfile reads and writes delimited and positional text, as described by BizTalk's flat-file annotations on an XSD.
//
// Compile turns a schema into a Grammar. A Reader matches text against it into a list of tokens, which costs nothing to
// take back when a guess fails, and then builds each message's tree from the tokens. A Writer goes the other way.
package flatfile

import (
	"slices"
	"strings"

	"trestle/internal/dotnet/datefmt"
	"trestle/internal/xml/tree"
	"trestle/internal/xml/xsd"
)

// Limits on what is read. Sizes count the text as UTF-8.
const (
	maxField   = 16 << 20
	maxMessage = 64 << 20
	maxTokens  = 8 << 20 // fields and records in one message
	maxDepth   = 100     // of records and groups in a schema
	maxNodes   = 50_000  // fields, records and groups in a schema
)

// Grammar is a compiled flat-file schema, safe to share between goroutines.
type Grammar struct {
	root    *node
	charset string
	nodes   int
	// lookahead is how far past a position the matching of a tag or delimiter can look.
	lookahead int

	byBytes, suppressEmpty, breakUp, holdBack bool
	earlyEnd, earlyOmit                       bool
	foldCase                                  func(string) string
	restricted                                [][2]rune

	// Trestle's own annotations.
	headerNames, bom bool
	titleRows        int

	// exactLines is set if the schema gives CR, LF and CRLF different jobs, so that none can stand for another.
	exactLines bool
	framing
}

// Name returns the name of the root element.
func (g *Grammar) Name() *tree.Name { return g.root.name }

// Opens reports whether text begins with a tag that a message can begin with.
func (g *Grammar) Opens(text string) bool {
	return slices.ContainsFunc(g.root.marks, func(m mark) bool { return m.offset == 0 && strings.HasPrefix(text, m.text) })
}

type kind uint8

const (
	field kind = iota
	delimited
	positional
	sequence
	choice
	all
)

type order uint8

const (
	infix order = iota
	prefix
	postfix
)

// node is a field, a record or a group, in one place of the schema.
type node struct {
	kind      kind
	name      *tree.Name // nil for a group, and for a column that the schema lacks
	attribute bool
	min, max  int
	record    *node // the record around it
	members   []*node
	place     int // among the members of its record
	preset    xsd.Preset

	recordFormat
	fieldFormat
	lookups
}

type recordFormat struct {
	delimiter, repeat       delimiter
	order                   order
	escape, tag             string
	tagOffset               int
	keepEmpty, dropTrailing bool
	// places numbers the members by name from 1, if the name is enough to tell where an element goes.
	places                  map[tree.Key]int
	hasAttributes, shuffled bool // shuffled: the members are in a header row's order, not the schema's
}

type fieldFormat struct {
	pad, wrap               string
	right                   bool
	offset, width, minWidth int
	date, iso               *datefmt.Pattern
	typed, nillable         bool // typed: the empty string is not among its values
	title                   string
	wrapIfNeeded            bool
}

func (n *node) isGroup() bool  { return n.kind >= sequence }
func (n *node) isRecord() bool { return n.kind == delimited || n.kind == positional }

// walk visits n and all below it, parents first.
func (n *node) walk(visit func(*node)) {
	visit(n)
	for _, m := range n.members {
		m.walk(visit)
	}
}

// label names a node in a message for people: a group by its first field or record.
func (n *node) label() string {
	switch {
	case n.name != nil:
		return n.name.Local
	case len(n.members) > 0:
		return n.members[0].label()
	}
	return n.title
}

// delimiter is text that separates. The zero value is no delimiter.
type delimiter struct {
	text string // as the schema has it, and as it is written
	// loose is text with "\n" for each line end, if it has one and any line end will do.
	loose string
}

var (
	lineEnd     = delimiter{text: "\r\n", loose: "\n"}
	oneLineFeed = strings.NewReplacer("\r\n", "\n", "\r", "\n")
)

func (d delimiter) isLineEnd() bool { return d.loose == "\n" || d.text == "\r\n" || d.text == "\n" }

// key is the same for delimiters that match the same text.
func (d delimiter) key() string {
	if d.loose != "" {
		return d.loose
	}
	return d.text
}

// match returns the length of the delimiter that text begins with, or 0.
func (d *delimiter) match(text string) int {
	if len(d.text) == 1 && d.loose == "" {
		if text != "" && text[0] == d.text[0] {
			return 1
		}
		return 0
	}
	return d.matchLong(text)
}

func (d *delimiter) matchLong(text string) int {
	if d.loose == "" {
		if strings.HasPrefix(text, d.text) {
			return len(d.text)
		}
		return 0
	}
	n := 0
	for i := range len(d.loose) {
		size := 0
		if d.loose[i] == '\n' {
			if n > 0 && (n == len(text) || text[n:] == "\x1A") {
				return n // the text lacks its last line end
			}
			size = lineEndAt(text[n:])
		} else if n < len(text) && text[n] == d.loose[i] {
			size = 1
		}
		if size == 0 {
			return 0
		}
		n += size
	}
	return n
}

// lineEndAt returns the length of the line end that text begins with, or 0.
func lineEndAt(text string) int {
	switch {
	case text == "" || text[0] != '\n' && text[0] != '\r':
		return 0
	case text[0] == '\r' && len(text) > 1 && text[1] == '\n':
		return 2
	}
	return 1
}

// countLines counts line ends, which are lone CRs only in text that has no LF.
func countLines(text string) int {
	if n := strings.Count(text, "\n"); n > 0 {
		return n
	}
	return strings.Count(text, "\r")
}
