package schema

import (
	"cmp"
	"fmt"
	"io"
	"slices"

	"trestle/internal/message"
	"trestle/internal/xml/tree"
	"trestle/internal/xml/xpath"
)

const (
	maxEnvelopeDepth = 16
	// A body up to this size is first parsed whole, which is quicker than a stream if it is no envelope.
	smallBody = 64 << 10
)

// bodyPath leads from the document node to the parent of an envelope's bodies.
type bodyPath []xpath.Test

// IsEnvelope reports whether a document of this type holds messages.
func (t *Type) IsEnvelope() bool { return t.bodyPath != nil }

func (t *Type) readBodyPath() error {
	note := t.Element.Info.Find(BizTalk, "recordInfo")
	source := note.Get("body_xpath")
	if flag := t.File.Note.Get("is_envelope"); flag != "yes" && flag != "true" || source == "" {
		return nil
	}
	syntax, err := xpath.Parse(source, optionsAt(note))
	if err != nil {
		return fmt.Errorf("body_xpath: %w", err)
	}
	path, ok := syntax.(*xpath.Path)
	if !ok || path.Start != nil || len(path.Steps) == 0 || slices.ContainsFunc(path.Steps, func(s xpath.Step) bool {
		return s.Axis != xpath.Child || s.Test.Kind != tree.Element || len(s.Predicates) > 0
	}) {
		return fmt.Errorf("body_xpath must name one element after another from the root, but is %s", source)
	}
	for _, step := range path.Steps {
		t.bodyPath = append(t.bodyPath, step.Test)
	}
	return nil
}

// envelope is one that is being read.
type envelope struct {
	*Type
	depth, line int // of its root element
	matched     int // how many of the open elements, from its root down, lie on the body path
	found       bool
	properties  message.Properties // its own, after those of the envelopes around it
}

// visit notes a start tag inside the envelope, and reports whether it is on the body path or is a body.
func (e *envelope) visit(s *tree.Stream) (onPath, isBody bool) {
	level := s.Depth() - e.depth
	if e.matched = min(e.matched, level); e.matched < level {
		return false, false
	}
	if level == len(e.bodyPath) {
		return false, true
	}
	if !passes(e.bodyPath[level], s.Name()) {
		return false, false
	}
	e.matched++
	e.found = e.found || e.matched == len(e.bodyPath)
	return true, false
}

// Records is the stream of messages in one XML body: the bodies of an envelope, and those of
// envelopes within it, or else the whole document, with its bytes untouched. It is a step.Records.
type Records struct {
	catalog *Catalog
	named   []*File
	whole   *message.Message
	stream  *tree.Stream
	open    []envelope
	scouts  [maxEnvelopeDepth]*scout
	done    bool

	// A second reader of the body, which follows the stream to fetch flawed records, and how far it has come.
	text   io.Reader
	passed int64

	lastName *tree.Name
	lastType *Type
}

// Split starts reading the XML body of whole. If any files are named, the root must be of a type
// that they define, and they come before the rest of the catalog for the bodies too.
func (c *Catalog) Split(whole *message.Message, named ...*File) *Records {
	return &Records{catalog: c, named: named, whole: whole}
}

// Next fills in the next message, or returns io.EOF. A message that is flawed, or whose promotions fail, comes with its Err set.
func (r *Records) Next(m *message.Message) error {
	if r.done {
		return io.EOF
	}
	if r.stream == nil {
		if isEnvelope, err := r.begin(m); err != nil || !isEnvelope {
			r.done = true
			return err
		}
	}
	for r.stream.Next() {
		if err := r.closeTo(r.stream.Depth()); err != nil {
			return err
		}
		if _, isBody := r.open[len(r.open)-1].visit(r.stream); !isBody {
			continue
		}
		t, err := r.typeOf(r.stream.Name())
		if t == nil || !t.IsEnvelope() {
			return r.take(m, t, err)
		}
		if err := r.enter(t); err != nil {
			return err
		}
	}
	r.done = true
	if err := r.stream.Err(); err != nil {
		return err
	}
	return cmp.Or(r.closeTo(0), io.EOF)
}

// begin opens the envelope, or else makes the whole document the message.
func (r *Records) begin(m *message.Message) (isEnvelope bool, err error) {
	body := r.whole.Body
	root, err := r.rootName(&body)
	if err != nil {
		return false, err
	}
	t, err := r.typeOf(root)
	switch {
	case err != nil:
		return false, err
	case len(r.named) > 0 && (t == nil || !slices.Contains(r.named, t.File)):
		_, err := r.named[0].Expect(root)
		return false, err
	case t != nil && t.IsEnvelope():
		if r.stream == nil {
			if _, err := r.openStream(); err != nil {
				return false, err
			}
		}
		return true, r.enter(t)
	}
	doc, err := body.Tree()
	if err != nil {
		return false, err
	}
	m.Body, m.ContentType = body, r.whole.ContentType
	recognize(m, doc, t, root)
	return false, nil
}

func (r *Records) rootName(body *message.Body) (*tree.Name, error) {
	if body.HasTree() || body.Stored() == nil && body.Weight() <= smallBody {
		// After a fault the stream decides, since the bodies before it are good.
		if doc, err := body.Tree(); err == nil && doc.RootElement() != tree.None {
			return doc.Name(doc.RootElement()), nil
		}
	}
	return r.openStream()
}

func (r *Records) openStream() (root *tree.Name, err error) {
	if r.stream = tree.NewStream(r.whole.Body.Open()); !r.stream.Next() {
		return nil, fmt.Errorf("the body is not XML: %w", r.stream.Err())
	}
	return r.stream.Name(), nil
}

func (r *Records) typeOf(name *tree.Name) (*Type, error) {
	if name == r.lastName {
		return r.lastType, nil
	}
	for _, f := range r.named {
		if t := f.Type(name.Key); t != nil {
			r.lastName, r.lastType = name, t
			return t, nil
		}
	}
	t, err := r.catalog.Type(name.Key)
	if err == nil {
		r.lastName, r.lastType = name, t
	}
	return t, err
}

func (r *Records) enter(t *Type) error {
	level := len(r.open)
	if level == maxEnvelopeDepth {
		return fmt.Errorf("line %d: envelopes nest deeper than the limit of %d", r.stream.Line(), maxEnvelopeDepth)
	}
	e := envelope{Type: t, depth: r.stream.Depth(), line: r.stream.Line()}
	if level > 0 {
		e.properties = r.open[level-1].properties
	}
	if len(t.Promotions) > 0 {
		if r.scouts[level] == nil {
			r.scouts[level] = &scout{stream: tree.NewStream(r.whole.Body.Open()), typeOf: r.typeOf}
		}
		var err error
		if e.properties, err = r.scouts[level].promote(e, r.stream.Offset()); err != nil {
			return fmt.Errorf("the envelope %s at line %d: %w", t.Element.Name.Local, e.line, err)
		}
	}
	e.visit(r.stream)
	r.open = append(r.open, e)
	return nil
}

// closeTo ends the envelopes whose roots lie at some depth or below.
func (r *Records) closeTo(depth int) error {
	for last := len(r.open) - 1; last >= 0 && r.open[last].depth >= depth; last-- {
		if e := &r.open[last]; !e.found {
			parent := e.bodyPath[len(e.bodyPath)-1]
			return fmt.Errorf("the envelope %s at line %d lacks the element %s, which its schema says holds the messages",
				e.Element.Name.Local, e.line, tree.NewName(parent.Space, parent.Local, "").MessageType())
		}
		r.open = r.open[:last]
	}
	return nil
}

func (r *Records) take(m *message.Message, t *Type, ambiguity error) error {
	name := r.stream.Name()
	doc, err := r.stream.Take()
	if doc == nil {
		return err
	}
	m.Body, m.ContentType = message.TreeBody(doc), ""
	m.Record = message.Record{Offset: r.stream.Offset(), Length: r.stream.Length(), Line: r.stream.Line()}
	m.Own = append(m.Own, r.open[len(r.open)-1].properties...)
	recognize(m, doc, t, name)
	m.Err = cmp.Or(err, ambiguity, m.Err)
	if err != nil {
		return r.keepAsArrived(m)
	}
	return nil
}

// keepAsArrived replaces the mended tree of a flawed record by its text, so that the operator sees the flaw.
func (r *Records) keepAsArrived(m *message.Message) (err error) {
	if r.text == nil {
		if r.text, err = tree.Decoded(r.whole.Body.Open()); err != nil {
			return err
		}
	}
	raw := make([]byte, m.Record.Length)
	if _, err = io.CopyN(io.Discard, r.text, m.Record.Offset-r.passed); err == nil {
		_, err = io.ReadFull(r.text, raw)
	}
	m.Body, m.ContentType, r.passed = message.BytesBody(raw), "application/xml", m.Record.Offset+m.Record.Length
	return err
}

func recognize(m *message.Message, doc *tree.Doc, t *Type, root *tree.Name) {
	if t == nil {
		m.Type = root.MessageType()
	} else {
		m.Err = t.Recognize(m, doc)
	}
}
