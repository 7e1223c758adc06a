package codec

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"unicode"

	"trestle/internal/charset"
	"trestle/internal/message"
	"trestle/internal/schema"
	"trestle/internal/setting"
	"trestle/internal/step"
	"trestle/internal/xml/tree"
)

type xmlEncoder struct {
	catalog   *schema.Catalog
	envelopes []*schema.Type // innermost first
	lenient   bool
	rootOnly  bool
	charset   string
	preamble  []byte // the byte order mark, the declaration and the instructions, encoded
	rooms     sync.Pool
}

func (s *Encode) buildXML(catalog *schema.Catalog) (step.Step, error) {
	e := &xmlEncoder{catalog: catalog, lenient: s.Lenient, rootOnly: s.DropInstructions, charset: s.Charset}
	e.rooms.New = func() any { return new(room) }
	for _, path := range slices.Backward(s.Envelopes) {
		envelope, err := envelopeAt(catalog, path)
		if err != nil {
			return nil, setting.Wrong("envelope", err)
		}
		e.envelopes = append(e.envelopes, envelope)
	}
	if _, err := new(tree.Parser).ParseText("<!---->" + s.Instructions + "<root/>"); err != nil {
		return nil, setting.Wrong("instructions", errors.New("expected processing instructions, such as <?xml-stylesheet href='a.xsl'?>"))
	}
	var err error
	e.preamble, err = s.xmlPreamble()
	return e, cmp.Or(setting.Wrong("charset", err), s.refuseFor("xml"))
}

func envelopeAt(catalog *schema.Catalog, path string) (*schema.Type, error) {
	t, err := catalog.Root(path)
	if err == nil && !t.IsEnvelope() {
		err = fmt.Errorf("%s in %s is not an envelope: it needs is_envelope and a body_xpath", t.Element.Name.Local, t.File.Path)
	}
	return t, err
}

func (s *Encode) xmlPreamble() ([]byte, error) {
	name, text := strings.ToLower(cmp.Or(s.Charset, "utf-8")), ""
	if !unicode.IsLetter(rune(name[0])) {
		return nil, errors.New("XML declares its character set by name: give one such as windows-1252")
	}
	if s.BOM || strings.HasPrefix(name, "utf-16") {
		text = "\uFEFF"
	}
	if s.Declaration || name != "utf-8" {
		text += `<?xml version="1.0" encoding="` + name + `"?>`
	}
	return charset.Encode([]byte(text+s.Instructions), s.Charset)
}

// Run writes each message as XML.
func (e *xmlEncoder) Run(_ context.Context, messages []*message.Message) error {
	blocks := e.rooms.Get().(*room)
	defer e.rooms.Put(blocks)
	for _, m := range messages {
		m.Err = permanent(e.encode(m, blocks))
	}
	return nil
}

func (e *xmlEncoder) encode(m *message.Message, blocks *room) error {
	original, err := m.Body.Tree()
	if err != nil {
		return err
	}
	doc, err := e.assemble(m, original)
	if err != nil {
		return err
	}
	if doc == original && !m.Body.IsTree() && e.charset == "" && len(e.preamble) == 0 && !e.rootOnly {
		return nil // the bytes that arrived are the answer
	}
	top := tree.Root
	if e.rootOnly {
		top = doc.RootElement()
	}
	text, err := charset.Encode(blocks.keep(doc.AppendXML(blocks.next(), top)), e.charset)
	if err != nil {
		return err
	}
	if len(e.preamble) > 0 {
		text = slices.Concat(e.preamble, text)
	}
	m.SetTree(doc)
	m.SetBytes(text, "application/xml")
	m.Preamble = len(e.preamble)
	return nil
}

// assemble demotes properties into a document, and puts it in the envelopes.
func (e *xmlEncoder) assemble(m *message.Message, doc *tree.Doc) (*tree.Doc, error) {
	if doc.RootElement() == tree.None {
		return nil, errors.New("the document has no root element")
	}
	t, err := e.catalog.Of(m, doc)
	if t != nil {
		doc, err = t.Demote(m, doc)
	}
	for _, envelope := range e.envelopes {
		if err == nil {
			doc, err = envelope.Wrap(m, doc, e.lenient)
		}
	}
	return doc, err
}
