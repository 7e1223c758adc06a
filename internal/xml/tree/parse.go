package tree

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"
	"unsafe"

	"trestle/internal/charset"
)

// Limits on what is read. A Stream applies MaxSize to each element taken, not to the whole.
const (
	MaxSize  = 256 << 20 // bytes of one document
	MaxDepth = 1000      // nested elements

	maxAttributes = 4096    // on one element
	maxBindings   = 4096    // namespace declarations in scope
	maxDoctype    = 1 << 20 // bytes of a DOCTYPE
	maxExpansion  = 4 << 20 // bytes that entities and attribute defaults may add
	maxEntityNest = 16
)

// SyntaxError says where and why a document is not well formed, or is past a limit.
type SyntaxError struct {
	Line, Column int
	Cause        string
}

func (e *SyntaxError) Error() string {
	return fmt.Sprintf("line %d, column %d: %s", e.Line, e.Column, e.Cause)
}

// Parser reads one document after another, and is quicker for having seen their names.
// Its zero value is ready. It never opens a file or a connection, whatever a DOCTYPE says.
type Parser struct {
	// KeepLines makes Doc.Line work.
	KeepLines bool

	src    string // the text in view; in a stream it ends before a '<' or with the input
	pos    int
	window *window // set in a stream
	place  place

	out     Builder
	lines   []int32
	names   nameCache
	open    []openTag
	floor   int // how many of open the entity being expanded may not close
	pending []pendingAttribute
	stage   stage
	doctype *doctype
	// takesLeaves lets one token be a whole element, where no caller has to see its parts.
	takesLeaves bool
	// readsOn makes a flaw in a value no more than firstFlaw.
	readsOn     bool
	firstFlaw   error
	inAttribute *tag

	// Most documents repeat the last one's declaration, which then needs no checks.
	knownDeclaration string
}

type stage uint8

const (
	atStart stage = iota
	inProlog
	pastRoot
)

var parsers = sync.Pool{New: func() any { return new(Parser) }}

// Parse reads a document in any encoding. The result does not refer to data.
func Parse(data []byte) (*Doc, error) {
	p := parsers.Get().(*Parser)
	defer parsers.Put(p)
	return p.Parse(data)
}

// Parse reads a document in any encoding. The result does not refer to data.
func (p *Parser) Parse(data []byte) (*Doc, error) {
	known := p.knownDeclaration
	if known == "" || len(data) < len(known) || string(data[:len(known)]) != known {
		if name := Encoding(data); name != utf8Name && len(data) <= MaxSize {
			text, err := charset.Decode(data, name)
			if err != nil {
				return nil, err
			}
			return p.ParseText(string(text))
		}
	}
	return p.ParseText(view(bytes.TrimPrefix(data, []byte(utf8Mark))))
}

// ParseText reads a document that is already UTF-8, whatever it declares.
func (p *Parser) ParseText(text string) (*Doc, error) {
	p.reset(text)
	p.takesLeaves = !p.KeepLines
	defer func() { p.src = "" }()
	if len(text) > MaxSize {
		return nil, p.tooLarge()
	}
	if len(text) > 4*blockText {
		p.reserve(text)
	}
	var err error
	for err == nil && p.pos < len(p.src) {
		err = p.token()
	}
	if err == nil {
		err = p.atEnd()
	}
	if err != nil {
		p.out = Builder{} // or the next documents would keep this one's memory alive
		return nil, err
	}
	return p.finish(), nil
}

func view(data []byte) string { return unsafe.String(unsafe.SliceData(data), len(data)) }

func (p *Parser) reset(text string) {
	p.src, p.pos, p.place = text, 0, place{line: 1}
	p.open, p.floor, p.stage, p.doctype, p.lines = p.open[:0], 0, atStart, nil, nil
	p.firstFlaw, p.inAttribute = nil, nil
	p.names.unbind(0)
	p.out.Begin()
}

// reserve sizes a large document's arrays once, which is far cheaper than growing them.
func (p *Parser) reserve(text string) {
	tags := strings.Count(text, "<")
	others := strings.Count(text, "\n") + strings.Count(text, "=")
	p.out.nodes = slices.Grow(p.out.nodes, min(tags+others, 8*tags, len(text)/4)+blockNodes)
	p.out.text = slices.Grow(p.out.text, max(len(text)-5*tags, blockText))
}

func (p *Parser) finish() *Doc {
	doc := p.out.Finish()
	if p.KeepLines || p.doctype != nil {
		doc.source = &source{lines: p.lines, doctype: p.doctype}
		p.lines = nil
	}
	return doc
}

func (p *Parser) atEnd() error {
	if len(p.open) > 0 {
		return p.fail("the text ends before <%s> is closed", p.open[len(p.open)-1].tag.raw)
	}
	if p.stage != pastRoot {
		return p.fail("there is no root element")
	}
	return nil
}

// token reads one tag, run of text, comment, instruction or DOCTYPE into the tree.
func (p *Parser) token() (err error) {
	line := 0
	if p.KeepLines {
		line = p.here().line
	}
	switch rest := p.src[p.pos:]; {
	case rest[0] != '<':
		err = p.text()
	case len(rest) == 1:
		err = p.fail("a name must follow '<'; write &lt; for the character")
	case rest[1] == '/':
		err = p.endTag()
	case rest[1] == '!':
		err = p.section()
	case rest[1] == '?':
		err = p.instruction()
	default:
		err = p.startTag()
	}
	for p.KeepLines && len(p.lines) < len(p.out.nodes) {
		p.lines = append(p.lines, int32(line))
	}
	return err
}

// place is the line of an offset in the text in view, and the number of characters before it on that line.
type place struct{ offset, line, column int }

// here returns the current place, or inside an entity that of its reference.
func (p *Parser) here() place {
	if p.pos > p.place.offset && (p.doctype == nil || len(p.doctype.expanding) == 0) {
		passed := p.src[p.place.offset:p.pos]
		if lines := strings.Count(passed, "\n"); lines > 0 {
			p.place.line += lines
			p.place.column, passed = 0, passed[strings.LastIndexByte(passed, '\n')+1:]
		}
		p.place.offset = p.pos
		p.place.column += utf8.RuneCountInString(passed)
	}
	return p.place
}

func (p *Parser) fail(format string, args ...any) error {
	at := p.here()
	return &SyntaxError{Line: at.line, Column: at.column + 1, Cause: fmt.Sprintf(format, args...)}
}

func (p *Parser) tooLarge() error {
	return p.fail("the document is larger than the limit of %d MiB", MaxSize>>20)
}

func (p *Parser) skipSpace() bool {
	from := p.pos
	for p.pos < len(p.src) && classOf[p.src[p.pos]]&isSpace != 0 {
		p.pos++
	}
	return p.pos > from
}

func (p *Parser) accept(text string) bool {
	found := strings.HasPrefix(p.src[p.pos:], text)
	if found {
		p.pos += len(text)
	}
	return found
}

// word passes the bytes that could belong to a name.
func (p *Parser) word() string {
	src, from, to := p.src, p.pos, p.pos
	for to < len(src) && classOf[src[to]]&inName != 0 {
		to++
	}
	p.pos = to
	return src[from:to]
}
