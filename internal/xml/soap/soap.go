// Package soap reads and writes the envelopes and faults of SOAP 1.1 and 1.2.
package soap

import (
	"bytes"
	"encoding/xml"
	"errors"
	"fmt"
	"mime"
	"strings"

	"trestle/internal/charset"
	"trestle/internal/xml/tree"
)

// Version is the namespace of an envelope.
type Version string

// The versions.
const (
	V11 Version = "http://schemas.xmlsoap.org/soap/envelope/"
	V12 Version = "http://www.w3.org/2003/05/soap-envelope"
)

// Addressing is the namespace of WS-Addressing 1.0.
const Addressing = "http://www.w3.org/2005/08/addressing"

// ContentType is the media type of an envelope.
func (v Version) ContentType() string {
	if v == V12 {
		return "application/soap+xml; charset=utf-8"
	}
	return "text/xml; charset=utf-8"
}

// Escape makes text fit for an element or attribute.
func Escape(text string) string {
	var escaped strings.Builder
	_ = xml.EscapeText(&escaped, []byte(text)) // a Builder cannot fail
	return escaped.String()
}

// Wrap puts header blocks, which may use the prefixes s and a, and a body, into an envelope.
func (v Version) Wrap(headers string, body []byte) []byte {
	out := append(make([]byte, 0, len(headers)+len(body)+256), `<s:Envelope xmlns:s="`+string(v)+`">`...)
	if headers != "" {
		out = append(out, `<s:Header xmlns:a="`+Addressing+`">`+headers+`</s:Header>`...)
	}
	return append(append(append(out, "<s:Body>"...), body...), "</s:Body></s:Envelope>"...)
}

// Is reports whether a document's root is an element of SOAP's own, such as Envelope or Fault, and of which version.
func Is(doc *tree.Doc, local string) (Version, bool) {
	name := doc.Name(doc.RootElement())
	version := Version(name.Space)
	return version, name.Local == local && (version == V11 || version == V12)
}

// Envelope is one that was read.
type Envelope struct {
	Version Version

	doc             *tree.Doc
	header, payload tree.Node
}

// Open reads an envelope that came with a content type.
func Open(data []byte, contentType string) (*Envelope, error) {
	doc, err := parse(data, contentType)
	if err != nil {
		return nil, fmt.Errorf("it is not XML: %w", err)
	}
	version, ok := Is(doc, "Envelope")
	if !ok {
		return nil, fmt.Errorf("its root is %s, not a SOAP envelope", doc.Name(doc.RootElement()).MessageType())
	}
	e := &Envelope{Version: version, doc: doc, header: child(doc, doc.RootElement(), "Header"), payload: tree.None}
	body := child(doc, doc.RootElement(), "Body")
	if body == tree.None {
		return nil, errors.New("the envelope has no Body")
	}
	for element := range doc.Elements(body) {
		if e.payload != tree.None {
			return nil, errors.New("the envelope's Body holds more than one element")
		}
		e.payload = element
	}
	return e, nil
}

// parse lets a byte order mark decide the character set, then the content type, then the declaration (RFC 7303).
func parse(data []byte, contentType string) (*tree.Doc, error) {
	_, parameters, _ := mime.ParseMediaType(contentType)
	if parameters["charset"] == "" || len(data) > 0 && bytes.IndexByte([]byte{0xEF, 0xFE, 0xFF}, data[0]) >= 0 {
		return tree.Parse(data)
	}
	text, err := charset.Decode(data, parameters["charset"])
	if err != nil {
		return nil, err
	}
	return new(tree.Parser).ParseText(string(text))
}

// child follows local names down from an element.
func child(doc *tree.Doc, at tree.Node, path ...string) tree.Node {
	if at == tree.None || len(path) == 0 {
		return at
	}
	for element := range doc.Elements(at) {
		if doc.Name(element).Local == path[0] {
			return child(doc, element, path[1:]...)
		}
	}
	return tree.None
}

func text(doc *tree.Doc, at tree.Node, path ...string) string {
	if at = child(doc, at, path...); at == tree.None {
		return ""
	}
	return strings.Clone(tree.TrimSpace(doc.Value(at)))
}

// Payload returns the element in the Body, with the declarations that it inherits, and its message type. An empty Body gives neither.
func (e *Envelope) Payload() (data []byte, messageType string) {
	if e.payload == tree.None {
		return nil, ""
	}
	var builder tree.Builder
	builder.Begin()
	builder.Copy(e.doc, e.payload)
	return builder.Finish().AppendXML(nil, tree.Root), e.doc.Name(e.payload).MessageType()
}

// Addressed returns the text of a WS-Addressing header, such as Action.
func (e *Envelope) Addressed(local string) string {
	if block := child(e.doc, e.header, local); block != tree.None && e.doc.Name(block).Space == Addressing {
		return text(e.doc, block)
	}
	return ""
}

// NotUnderstood names the first header, other than WS-Addressing's, that the final receiver must understand.
func (e *Envelope) NotUnderstood() string {
	if e.header == tree.None {
		return ""
	}
	for block := range e.doc.Elements(e.header) {
		must, _ := e.doc.Attribute(block, string(e.Version), "mustUnderstand")
		role, named := e.doc.Attribute(block, string(V12), "role")
		if !named {
			role, named = e.doc.Attribute(block, string(V11), "actor")
		}
		ours := !named || strings.HasSuffix(role, "/next") || strings.HasSuffix(role, "/ultimateReceiver")
		if name := e.doc.Name(block); ours && (must == "1" || must == "true") && name.Space != Addressing {
			return name.MessageType()
		}
	}
	return ""
}
