package tree

import (
	"bufio"
	"bytes"
	"io"
	"slices"

	"trestle/internal/charset"
)

const windowSize = 64 << 10

// window is the part of a stream that is in memory.
type window struct {
	reader io.Reader
	buffer []byte
	base   int64 // the offset of buffer in the whole text
	ended  bool
	err    error // what ended reading
}

// refill drops what has been read and brings more into view, ending before a '<'
// so that tags and runs of text are always whole. It reports false at the end of the input.
func (p *Parser) refill() (bool, error) {
	w := p.window
	if w == nil {
		return false, nil
	}
	p.here()
	had := len(p.src) - p.pos
	if p.pos > 0 {
		w.buffer = w.buffer[:copy(w.buffer, w.buffer[p.pos:])]
		w.base += int64(p.pos)
	}
	p.src, p.pos, p.place.offset = view(w.buffer[:had]), 0, 0
	for searched := had + 1; ; searched = max(searched, len(w.buffer)) {
		if len(w.buffer) > MaxSize {
			return false, p.tooLarge()
		}
		w.read()
		if w.ended {
			p.src = view(w.buffer)
			return len(p.src) > had, nil
		}
		if last := bytes.LastIndexByte(w.buffer[min(searched, len(w.buffer)):], '<'); last >= 0 {
			p.src = view(w.buffer[:searched+last])
			return true, nil
		}
		if w.err != nil {
			return false, w.err
		}
	}
}

func (w *window) read() {
	if w.err != nil {
		return
	}
	if cap(w.buffer)-len(w.buffer) < windowSize/2 {
		w.buffer = slices.Grow(w.buffer, max(windowSize, len(w.buffer)))
	}
	n, err := w.reader.Read(w.buffer[len(w.buffer):cap(w.buffer)])
	w.buffer, w.ended, w.err = w.buffer[:len(w.buffer)+n], err == io.EOF, err
}

// Stream reads a document of any size, stopping at each start tag. The caller may Take that element
// whole, or call Next again to descend into it. Text outside the elements taken is checked and dropped.
type Stream struct {
	p   Parser // its tree holds only the open elements, and the instructions before the next
	err error

	at     Node // the element stopped at, or None
	before Node // the first of the instructions just before it
	depth  int
	offset int64
	line   int

	marks   []mark // for the document and each open element
	path    Doc
	records Builder
}

// mark is how much text, and how many names, the tree held after a start tag.
type mark struct{ text, names int }

// NewStream reads a document in any encoding.
func NewStream(r io.Reader) *Stream {
	text, err := Decoded(r)
	s := NewTextStream(text)
	s.err = err
	return s
}

// Decoded returns a document in any encoding as UTF-8 without a byte order mark, which is what a Stream's offsets count.
func Decoded(r io.Reader) (io.Reader, error) {
	buffered := bufio.NewReaderSize(r, headSize)
	head, err := buffered.Peek(headSize)
	switch name := Encoding(head); {
	case err != nil && err != io.EOF:
		return nil, err
	case name != utf8Name:
		return charset.NewReader(buffered, name)
	case bytes.HasPrefix(head, []byte(utf8Mark)):
		_, err = buffered.Discard(len(utf8Mark))
		return buffered, err
	}
	return buffered, nil
}

// NewTextStream reads a document that is already UTF-8, without a byte order mark, whatever it declares.
func NewTextStream(r io.Reader) *Stream {
	s := &Stream{at: None, marks: []mark{{names: 1}}}
	s.p.reset("")
	s.p.window = &window{reader: r}
	return s
}

// Next moves to the next start tag. It returns false at the end of the document, or on a fault: see Err.
func (s *Stream) Next() bool {
	p := &s.p
	s.at = None
	if s.err == nil {
		s.err = p.firstFlaw // in a start tag that was not taken
	}
	if s.err != nil {
		return false
	}
	s.prune()
	for s.fill() {
		rest := p.src[p.pos:]
		isTag := len(rest) > 1 && rest[0] == '<'
		starts := isTag && rest[1] != '/' && rest[1] != '!' && rest[1] != '?'
		if p.readsOn = starts; starts {
			s.offset, s.line, s.depth = s.position(), p.here().line, len(p.open)
		}
		nodes, text, names := len(p.out.nodes), len(p.out.text), len(p.out.names)
		if s.err = p.token(); s.err != nil {
			return false
		}
		switch {
		case starts:
			s.at, s.before = Node(nodes), p.out.contentOf(p.out.nodes[nodes].parent)
			s.marks = append(s.marks[:s.depth+1], mark{len(p.out.text), len(p.out.names)})
			return true
		case isTag && rest[1] == '/':
			s.prune()
		case slices.ContainsFunc(p.out.nodes[nodes:], func(n node) bool { return n.kind() == Element }):
			s.err = p.fail("an entity may not hold the elements of an envelope")
		case !isTag || rest[1] != '?':
			p.out.nodes, p.out.text, p.out.names = p.out.nodes[:nodes], p.out.text[:text], p.out.names[:names]
		case nodes-int(p.out.contentOf(p.out.open)) >= maxAttributes:
			s.err = p.fail("more than the limit of %d processing instructions come before an element", maxAttributes)
		}
	}
	return false
}

func (b *Builder) contentOf(n Node) Node { return Node(b.nodes[n].from) }

// prune drops the children of the innermost open element.
func (s *Stream) prune() {
	out, kept := &s.p.out, s.marks[len(s.p.open)]
	out.nodes, out.text, out.names = out.nodes[:out.contentOf(out.open)], out.text[:kept.text], out.names[:kept.names]
}

// fill reports whether a token is in view.
func (s *Stream) fill() bool {
	if s.err != nil || s.p.pos < len(s.p.src) {
		return s.err == nil
	}
	more, err := s.p.refill()
	if !more && err == nil {
		err = s.p.atEnd()
	}
	s.err = err
	return more
}

func (s *Stream) position() int64 { return s.p.window.base + int64(s.p.pos) }

// Err returns the fault that ended the stream, if any.
func (s *Stream) Err() error { return s.err }

// Name is the name of the element stopped at.
func (s *Stream) Name() *Name { return s.p.out.nameOf(&s.p.out.nodes[s.at]) }

// Depth is the number of its ancestors: 0 for the root element.
func (s *Stream) Depth() int { return s.depth }

// Path returns the element stopped at, in a document of only its ancestors, their attributes and the
// instructions before them. The document and its strings last until the next call of Next or Take.
func (s *Stream) Path() (*Doc, Node) {
	out := &s.p.out
	for n := s.at; n != None; n = out.nodes[n].parent {
		out.nodes[n].to = uint32(len(out.nodes))
	}
	s.path = Doc{nodes: out.nodes, text: out.text, names: out.names}
	return &s.path, s.at
}

// Offset is where the start tag stopped at begins, in bytes of UTF-8 text after any byte order mark.
func (s *Stream) Offset() int64 { return s.offset }

// Line is the line of that start tag.
func (s *Stream) Line() int { return s.line }

// Length is the size in bytes of the element just taken.
func (s *Stream) Length() int64 { return s.position() - s.offset }

// Take reads the rest of the element stopped at, and returns it as a document of its own,
// with the declarations that it inherits and the instructions just before it.
// If only a value is at fault, as with a forbidden character or a bare '&', it returns both
// the document, mended, and the error. The stream then goes on.
func (s *Stream) Take() (*Doc, error) {
	p := &s.p
	path, at := s.Path()
	s.records.Begin()
	for n := s.before; n < at; n++ {
		s.records.Copy(path, n)
	}
	path.replayStart(at, &s.records, true)
	if len(p.open) == s.depth {
		s.records.End()
		return s.finish()
	}

	p.out, s.records, p.takesLeaves = s.records, p.out, p.doctype == nil
	for len(p.open) > s.depth && s.fill() {
		if s.err = p.token(); s.err == nil && s.Length() > MaxSize {
			s.err = p.tooLarge()
		}
	}
	p.out, s.records, p.takesLeaves = s.records, p.out, false
	if s.err != nil {
		return nil, s.err
	}
	p.out.End()
	return s.finish()
}

func (s *Stream) finish() (*Doc, error) {
	flaw := s.p.firstFlaw
	s.p.firstFlaw = nil
	return s.records.Finish(), flaw
}
