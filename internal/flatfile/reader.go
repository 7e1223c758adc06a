package flatfile

import (
	"cmp"
	"io"
	"strings"

	"trestle/internal/charset"
	"trestle/internal/xml/tree"
)

// Options say what surrounds the messages of a file, and how strictly they are read or written.
type Options struct {
	Header, Trailer *Grammar
	// Names stands for a header row, which names the columns.
	Names bool
	// Lenient does as BizTalk does where that damages data, and notes each such value.
	Lenient bool
	// Charset overrides the schema's code page. A byte order mark overrides both.
	Charset string
}

// Record is one message of a file, or the text that should have been one.
type Record struct {
	Doc   *tree.Doc // nil if the record is bad
	Notes []string  // what lenient reading let pass

	Line           int   // where it begins, from 1
	Offset, Length int64 // in the text as UTF-8, without a byte order mark

	Fault *Fault // why the record is bad
	Raw   []byte // its text, if it is bad
}

// Reader reads the messages of a flat file. The same text always gives the same records.
type Reader struct {
	window
	p         parser
	b         builder
	options   Options
	lookahead int

	input         io.Reader
	header        *tree.Doc
	headerRow     string
	anyRead       bool // whether a body record has been met
	encodingKnown bool
	err           error
}

// NewReader returns a reader of the messages in input.
func NewReader(input io.Reader, body *Grammar, options Options) *Reader {
	r := &Reader{input: input, options: options, lookahead: body.lookahead}
	r.line = 1
	r.p = parser{g: body, body: body, trailer: options.Trailer, lenient: options.Lenient, budget: firstBudget}
	r.b.lenient = options.Lenient
	for _, g := range []*Grammar{options.Header, options.Trailer} {
		if g != nil {
			r.lookahead = max(r.lookahead, g.lookahead)
		}
	}
	if options.Header != nil {
		r.options.Charset = cmp.Or(r.options.Charset, options.Header.charset)
	}
	r.options.Charset = cmp.Or(r.options.Charset, body.charset)
	return r
}

// Reuse makes each record's document last only until the next call of Next, which spares its allocation.
func (r *Reader) Reuse() { r.b.lent = new(tree.Doc) }

// Header returns the document that the header schema gave, once Next has been called.
func (r *Reader) Header() *tree.Doc { return r.header }

// Next returns the next record, good or bad, and io.EOF after the last. Any other error ends the reading too:
// a *Fault if the rest of the text cannot be read with this schema, and otherwise the input's own error.
func (r *Reader) Next() (Record, error) {
	if r.err == nil && r.source == nil {
		r.err = r.begin()
	}
	if r.err != nil {
		return Record{}, r.err
	}
	var record Record
	r.err = r.read(&record)
	return record, r.err
}

// begin reads all that comes before the first message.
func (r *Reader) begin() (err error) {
	if r.source, err = charset.NewReader(r.input, r.options.Charset); err != nil {
		return err
	}
	if err := r.fill(); err != nil {
		return err
	}
	p := &r.p
	if p.end == 0 && r.eof && p.trailer == nil {
		return io.EOF
	}
	if header := r.options.Header; header != nil {
		if r.header, err = r.readFrame(header, "header"); err != nil {
			return err
		}
	}
	p.backToBack = p.g.width > 0 && !strings.ContainsAny(p.text[min(r.start, p.end):p.end], "\r\n") && r.fitsWidth()
	return r.readHeadings()
}

// fitsWidth reports whether text without line ends is a whole number of positional messages, as far as can be seen.
func (r *Reader) fitsWidth() bool {
	p, total := &r.p, 0
	for _, c := range p.text[min(r.start, p.end):p.end] {
		total += p.ruler.measure(p.g, c)
	}
	return !r.eof || total >= 2*p.g.width
}

// readFrame reads the header or the trailer.
func (r *Reader) readFrame(g *Grammar, what string) (*tree.Doc, error) {
	p, ok := &r.p, false
	if !g.root.mayBeVoid && !g.root.endsInField() {
		if err := r.skipBlanks(""); err != nil {
			return nil, err
		}
	}
	if err := r.settle(func() { ok = p.message(g, r.start) }); err != nil {
		return nil, err
	}
	var doc *tree.Doc
	var fault *Fault
	if ok {
		doc, fault = r.b.build(p, g, r.start, r.line), r.b.fault
	} else {
		fault = r.explain()
	}
	if fault != nil {
		fault.Cause = "in the " + what + ", " + fault.Cause
		return nil, fault
	}
	r.consume(p.pos)
	return doc, nil
}

func (r *Reader) skipBlanks(filler string) error {
	for p := &r.p; ; {
		pos := p.skipBlanks(r.start, filler)
		if r.eof || pos+r.lookahead < p.end {
			r.consume(pos)
			return nil
		}
		// The last line end may be half of a CRLF, and text after it may turn out not to be blank.
		r.consume(min(pos, strings.LastIndexByte(p.text, '\n')+1))
		if err := r.fill(); err != nil {
			return err
		}
	}
}

// skipToMessage passes blank lines, empty rows, and the marks and header rows of files that were joined.
func (r *Reader) skipToMessage() error {
	p, g := &r.p, r.p.body
	for {
		filler := ""
		if g.lines == 1 && !p.backToBack || !g.root.untagged {
			filler = p.filler()
		}
		if r.start+r.lookahead >= p.end || p.text[r.start] <= ' ' || strings.IndexByte(filler, p.text[r.start]) >= 0 {
			if g.lines != 1 && g.root.endsInField() && g.root.members[0].kind == field && r.start < p.end {
				return nil // a blank line is an empty first field
			}
			if err := r.skipBlanks(filler); err != nil {
				return err
			}
		}
		text, size := p.text[r.start:], len(r.headerRow)
		switch {
		case strings.HasPrefix(text, byteOrderMark): // of a further file that was joined on
			r.consume(r.start + len(byteOrderMark))
		case size == 0 || size > len(text) || lineEndAt(text[size:]) == 0:
			return nil
		case text[:size] == r.headerRow:
			r.consume(r.start + size)
		case isReordered(text[:size], r.headerRow):
			return r.faultHere("the header row comes again with its columns in another order: send each part as a file of its own")
		default:
			return nil
		}
	}
}

type outcome uint8

const (
	good outcome = iota
	bad
	trailerNext
	finished
)

func (r *Reader) read(record *Record) error {
	if err := r.skipToMessage(); err != nil {
		return err
	}
	var result outcome
	var end int
	if err := r.settle(func() { result, end = r.p.next(r.start) }); err != nil {
		return err
	}
	p := &r.p
	switch result {
	case finished:
		if p.trailer != nil {
			return r.faultHere("the text ends without its trailer, so it may be incomplete")
		}
		return io.EOF
	case trailerNext:
		_, err := r.readFrame(p.trailer, "trailer")
		return cmp.Or(err, io.EOF)
	case good:
		record.Doc = r.b.build(p, p.body, r.start, r.line)
		record.Notes, record.Fault = r.b.notes, r.b.fault
		if end >= p.end && r.headerRow != "" && !p.lenient && p.body.lines == 1 && p.isTotals() {
			record.Doc, record.Fault = nil, &Fault{Line: r.line, Value: excerpt(restOfLine(p.text[r.start:])), Cause: "the last row holds totals, and is no record"}
		}
	case bad:
		if cause := r.otherSeparator(); cause != "" {
			return r.faultHere(cause)
		}
		record.Fault = r.explain()
	}
	record.Line, record.Offset, record.Length = r.line, r.offset+int64(r.start), int64(end-r.start)
	if record.Fault != nil {
		record.Raw = []byte(p.text[r.start:end])
	}
	r.anyRead = true
	r.consume(end)
	return nil
}

func (r *Reader) explain() *Fault {
	fault := r.p.explain(r.start)
	fault.Line += r.line
	return fault
}

// next matches whatever comes at start, and returns where it ends.
func (p *parser) next(start int) (outcome, int) {
	g := p.body
	if start >= p.end {
		return finished, start
	}
	if p.trailer != nil && p.trailerClaims(start, p.longestMark(g.root.marks, start) > 0) {
		return trailerNext, start
	}
	if p.message(g, start) {
		// A message of any length ends at the first line that does not fit, which may well be a bad line of its own.
		end := p.pos
		if end > start && (g.lines > 0 || g.closing != nil || end >= p.end || p.startsMessage(end)) {
			return good, end
		}
		p.fail(end, surplus, g.root)
	}
	if p.trailer != nil && p.atTrailer(start) {
		return trailerNext, start
	}
	return bad, p.endOfBad(start)
}
