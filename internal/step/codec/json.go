package codec

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"

	"github.com/go-json-experiment/json/jsontext"

	"trestle/internal/charset"
	"trestle/internal/message"
	"trestle/internal/schema"
	"trestle/internal/setting"
	"trestle/internal/step"
	"trestle/internal/xml/jsonxml"
	"trestle/internal/xml/tree"
	"trestle/internal/xml/xsd"
)

// jsonDecoder makes messages of one type from JSON.
type jsonDecoder struct {
	charset  string
	root     *tree.Name
	known    *schema.Type // nil if no schema defines the root
	decoders sync.Pool
}

func (s *Decode) jsonSplitter(catalog *schema.Catalog) (func(*message.Message) (step.Records, error), error) {
	if err := charset.Check(s.Charset); err != nil {
		return nil, setting.Wrong("charset", err)
	}
	d := &jsonDecoder{charset: s.Charset}
	err := d.findRoot(catalog, cmp.Or(s.Root, jsonxml.DefaultRoot))
	var declared *xsd.Element
	if d.known != nil {
		d.root, declared = d.known.Element.Name, d.known.Element
	}
	d.decoders.New = func() any { return jsonxml.NewDecoder(d.root, declared) }
	return d.split, setting.Wrong("root", err)
}

// findRoot takes the path of a schema, or a message type.
func (d *jsonDecoder) findRoot(catalog *schema.Catalog, root string) (err error) {
	if path, _, _ := strings.Cut(strings.ToLower(root), "#"); strings.HasSuffix(path, ".xsd") && !strings.Contains(path, ":") {
		d.known, err = catalog.Root(root)
		return err
	}
	key := schema.KeyOf(root)
	if d.root = tree.NewName(key.Value()[0], key.Value()[1], ""); !tree.IsName(d.root.Local) {
		return fmt.Errorf("%q is neither the path of a schema nor a message type such as urn:example:orders#Order", root)
	}
	d.known, err = catalog.Type(key)
	return err
}

func (d *jsonDecoder) split(whole *message.Message) (step.Records, error) {
	if whole.Body.Stored() != nil {
		text, err := charset.NewReader(whole.Body.Open(), d.charset)
		return &jsonRecords{jsonDecoder: d, scanner: jsonxml.NewScanner(text, 0)}, err
	}
	text, err := whole.Body.JSONText()
	if err == nil {
		text, err = charset.Decode(text, d.charset)
	}
	return &jsonRecords{jsonDecoder: d, scanner: jsonxml.NewScanner(bytes.NewReader(text), len(text)+1)}, permanent(err)
}

type jsonRecords struct {
	*jsonDecoder
	scanner *jsonxml.Scanner
}

// Next reads the next record.
func (r *jsonRecords) Next(m *message.Message) error {
	record, err := r.scanner.Next()
	if err != nil {
		return err
	}
	text := bytes.Clone(record.Text)
	m.Record = message.Record{Offset: record.Offset, Length: int64(len(text)), Line: record.Line}
	decoder := r.decoders.Get().(*jsonxml.Decoder)
	doc, err := decoder.Decode(text)
	r.decoders.Put(decoder)
	if err != nil {
		m.SetBytes(text, "")
		m.Err = err
		return nil
	}
	m.Body, m.ContentType, m.Type = message.JSONTreeBody(doc, text), "", r.root.MessageType()
	if r.known != nil {
		m.Err = r.known.Recognize(m, doc)
	}
	return nil
}

type jsonEncoder struct {
	catalog  *schema.Catalog
	keepRoot bool
	writers  sync.Pool
}

// jsonWriter is what one Run works with.
type jsonWriter struct {
	jsonxml.Encoder
	room
}

func (s *Encode) buildJSON(catalog *schema.Catalog) (step.Step, error) {
	if s.Charset != "" || s.BOM {
		return nil, errors.New("JSON is always UTF-8 without a byte order mark, so charset and bom do not go with it")
	}
	return &jsonEncoder{catalog, s.KeepRoot, sync.Pool{New: func() any { return new(jsonWriter) }}}, s.refuseFor("json")
}

// Run writes each message as a line of JSON.
func (e *jsonEncoder) Run(_ context.Context, messages []*message.Message) error {
	w := e.writers.Get().(*jsonWriter)
	defer e.writers.Put(w)
	for _, m := range messages {
		text, err := e.appendWithRoot(w.next(), m, &w.Encoder)
		if m.Err = permanent(err); err == nil {
			m.SetBytes(w.keep(append(text, '\n')), "application/json")
		}
	}
	return nil
}

func (e *jsonEncoder) appendWithRoot(dst []byte, m *message.Message, encoder *jsonxml.Encoder) ([]byte, error) {
	if !e.keepRoot {
		return e.append(dst, m, encoder)
	}
	doc, err := m.Body.Tree()
	if err != nil {
		return nil, err
	}
	dst, err = e.append(fmt.Appendf(dst, `{"%s":`, doc.Name(doc.RootElement()).Local), m, encoder) // an XML name needs no escapes
	return append(dst, '}'), err
}

func (e *jsonEncoder) append(dst []byte, m *message.Message, encoder *jsonxml.Encoder) ([]byte, error) {
	doc, err := m.Body.Tree()
	if err != nil {
		if line, jsonErr := appendCompact(dst, &m.Body); jsonErr == nil {
			return line, nil
		}
		return nil, err
	}
	switch t, err := e.catalog.Of(m, doc); {
	case err != nil:
		return nil, err
	case t != nil:
		return encoder.Append(dst, doc, t.File.Schema)
	case m.Body.FromJSON():
		return appendCompact(dst, &m.Body)
	default:
		return encoder.Append(dst, doc, nil)
	}
}

// appendCompact puts what is JSON already on one line, and changes no value.
func appendCompact(dst []byte, body *message.Body) ([]byte, error) {
	text, err := body.JSONText()
	if err == nil {
		text, err = charset.Decode(text, "")
	}
	if err != nil {
		return nil, err
	}
	return jsontext.AppendFormat(dst, text, jsontext.PreserveRawStrings(true))
}

// room cuts small bodies from shared blocks, so that a batch of them costs a few allocations.
type room struct{ free []byte }

const blockSize = 32 << 10

// next returns an empty slice to append a body to.
func (r *room) next() []byte {
	if cap(r.free) < blockSize/16 {
		r.free = make([]byte, 0, blockSize)
	}
	return r.free
}

// keep takes a body out of the room.
func (r *room) keep(body []byte) []byte {
	if cap(body) == cap(r.free) {
		r.free = body[len(body):]
	}
	return body[:len(body):len(body)]
}
