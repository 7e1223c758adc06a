package schema

import (
	"cmp"
	"fmt"
	"io"
	"slices"

	"trestle/internal/message"
	"trestle/internal/xml/tree"
)

// scout reads ahead of the splitter to find an envelope's promoted fields, which may follow its bodies.
// It stops at the first body if it has them all by then. One scout serves all envelopes at a level of nesting.
type scout struct {
	stream  *tree.Stream
	typeOf  func(*tree.Name) (*Type, error)
	waiting bool // the stream stands at a start tag that is not yet dealt with
	builder tree.Builder
}

// part is a piece of an envelope: an element on the body path without its content, or any other whole.
type part struct {
	level  int
	doc    *tree.Doc
	onPath bool
}

// promote returns the properties of the envelope that starts at offset, after those it inherits.
func (s *scout) promote(e envelope, offset int64) (message.Properties, error) {
	if err := s.seek(offset, e.depth); err != nil {
		return nil, err
	}
	var parts []part
	size, hasBody := 0, false
	for ; s.waiting && (parts == nil || s.stream.Depth() > e.depth); s.waiting = s.stream.Next() {
		level := s.stream.Depth() - e.depth
		onPath, isBody := e.visit(s.stream)
		wanted := level <= e.matched && !isBody
		if isBody && !hasBody {
			if all, complete, err := e.promote(slices.Clip(e.properties), s.join(parts)); complete || err != nil {
				return all, err
			}
			hasBody, wanted = true, e.promotesFromBody()
		}
		if !wanted {
			s.pass(isBody)
			continue
		}
		p, err := s.take(onPath, level)
		if p.doc == nil || err != nil && !isBody {
			return nil, err
		}
		if parts, size = append(parts, p), size+p.doc.Size(); size > tree.MaxSize {
			return nil, fmt.Errorf("what lies around its messages is larger than the limit of %d MiB", tree.MaxSize>>20)
		}
	}
	if err := s.stream.Err(); err != nil {
		return nil, err
	}
	all, _, err := e.promote(slices.Clip(e.properties), s.join(parts))
	return all, err
}

// seek moves to the start tag at an offset and depth. What lies higher up may hold that tag, so it is never passed.
func (s *scout) seek(offset int64, depth int) error {
	for !s.waiting || s.stream.Offset() < offset {
		if s.waiting && s.stream.Depth() >= depth {
			s.pass(false)
		}
		if s.waiting = s.stream.Next(); !s.waiting {
			return cmp.Or(s.stream.Err(), io.ErrUnexpectedEOF)
		}
	}
	return nil
}

// pass reads past a message whole, because a stream survives a flaw only in what it takes.
func (s *scout) pass(isBody bool) {
	if t, _ := s.typeOf(s.stream.Name()); t == nil && isBody || t != nil && !t.IsEnvelope() {
		_, _ = s.stream.Take() // the splitter reports a flaw, and the stream keeps anything worse
	}
}

// promotesFromBody reports whether any promotion of an envelope may reach into its first body.
func (t *Type) promotesFromBody() bool {
	return slices.ContainsFunc(t.Promotions, func(p *Promotion) bool {
		names := p.field.names
		return names == nil || len(names) > len(t.bodyPath) &&
			slices.EqualFunc(t.bodyPath, names[:len(t.bodyPath)], passes)
	})
}

func (s *scout) take(onPath bool, level int) (part, error) {
	if !onPath {
		doc, err := s.stream.Take()
		return part{level: level, doc: doc}, err
	}
	s.builder.Begin()
	s.builder.Copy(s.stream.Path())
	return part{level, s.builder.Finish(), true}, nil
}

// join makes one document of an envelope's parts.
func (s *scout) join(parts []part) *tree.Doc {
	b, open := &s.builder, 0
	b.Begin()
	for _, p := range parts {
		for ; open > p.level; open-- {
			b.End()
		}
		if root := p.doc.RootElement(); p.onPath {
			startCopy(b, p.doc, root, nil)
			open++
		} else {
			b.Copy(p.doc, root)
		}
	}
	for range open {
		b.End()
	}
	return b.Finish()
}

// startCopy opens a copy of an element, with its declarations and attributes, some of which may get new values.
func startCopy(b *tree.Builder, doc *tree.Doc, n tree.Node, values map[tree.Node]string) {
	b.Start(doc.Name(n))
	for a := n + 1; a < doc.Content(n); a++ {
		if doc.Kind(a) == tree.Namespace {
			b.Declare(doc.Name(a), doc.Value(a))
		} else {
			b.Attribute(doc.Name(a), cmp.Or(values[a], doc.Value(a)))
		}
	}
}
