package mapping

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"trestle/internal/message"
	"trestle/internal/xml/tree"
	"trestle/internal/xml/xpath"
	"trestle/internal/xml/xslt"
)

// Input is what a map works on.
type Input = xslt.Input

// Properties returns a message's properties as the parameters of a map.
func Properties(m *message.Message) xslt.Parameters { return (*properties)(m) }

type properties message.Message

// Parameter returns a property with its type.
func (p *properties) Parameter(name string) (xpath.Value, bool) {
	value, ok := (*message.Message)(p).Get(name)
	switch value.Kind {
	case message.Number:
		digits := strings.TrimPrefix(value.Text, "+")
		return xpath.Value{Type: xpath.Number, Num: xpath.ParseNumber(digits), Str: digits}, ok
	case message.Bool:
		return xpath.BooleanValue(value.Text == "true"), ok
	case message.Secret:
		xpath.Failf("the property %s is secret, and so may not go into a message", name)
	default:
	}
	return xpath.Value{Str: value.Text}, ok
}

func (m *Map) checkSource(doc *tree.Doc) error {
	root := doc.RootElement()
	if root == tree.None {
		return errors.New("the message has no root element")
	}
	if !m.Takes(doc.Name(root)) {
		return fmt.Errorf("%s takes %s, but the message is %s",
			m.Path, strings.Join(m.SourceTypes(), " or "), doc.Name(root).MessageType())
	}
	return nil
}

// Append appends the result as text, in the form that the map asks for.
func (m *Map) Append(dst []byte, in Input) ([]byte, error) {
	if err := m.checkSource(in.Doc); err != nil {
		return dst, err
	}
	return m.sheet.Append(dst, in)
}

// Transform returns the result, which must be one XML document.
func (m *Map) Transform(in Input) (*tree.Doc, error) {
	if err := m.checkSource(in.Doc); err != nil {
		return nil, err
	}
	doc, err := m.sheet.Transform(in)
	if err != nil {
		return nil, err
	}
	roots, stray := 0, false
	for n, end := doc.Content(tree.Root), doc.End(tree.Root); n < end; n = doc.End(n) {
		if kind := doc.Kind(n); kind == tree.Element {
			roots++
		} else if kind == tree.Text && tree.TrimSpace(doc.Value(n)) != "" {
			stray = true
		}
	}
	switch {
	case stray:
		return nil, m.notXML(in, errors.New("it has text outside a root element"))
	case roots != 1:
		return nil, m.notXML(in, fmt.Errorf("it has %d root elements", roots))
	}
	return doc, nil
}

func (m *Map) notXML(in Input, cause error) error {
	return fmt.Errorf("what %s made of %s is not an XML document: %w", m.Path, in.Doc.Name(in.Doc.RootElement()).MessageType(), cause)
}

// Apply replaces the body of a message, whose tree is doc, with the result.
func (m *Map) Apply(ctx context.Context, to *message.Message, doc *tree.Doc) error {
	in := Input{Doc: doc, Parameters: Properties(to), Context: ctx}
	if to.Scope != nil {
		in.Now = to.Scope.Now().In(time.Local)
	}
	if m.sheet.IsStyled() {
		return m.applyStyled(to, in)
	}
	result, err := m.Transform(in)
	if err == nil {
		to.SetTree(result)
	}
	return err
}

var mediaTypes = map[string]string{"text": "text/plain", "html": "text/html"}

// applyStyled keeps the result's text as the body, since its layout or encoding was asked for.
func (m *Map) applyStyled(to *message.Message, in Input) error {
	text, err := m.Append(nil, in)
	if err != nil {
		return err
	}
	if mediaType, ok := mediaTypes[m.sheet.Method()]; ok {
		to.SetBytes(text, mediaType)
		return nil
	}
	result, err := tree.Parse(text)
	if err != nil {
		return m.notXML(in, err)
	}
	to.SetTree(result)
	to.Body = message.BytesBody(text).WithTree(result)
	return nil
}
