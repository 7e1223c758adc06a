// Package message defines messages, their properties, and the batches in which they are stored.
package message

import (
	"slices"
	"strings"
	"time"

	"trestle/internal/xml/tree"
)

// Message is one unit of work and of failure. One goroutine owns it at a time; others get a Clone.
type Message struct {
	ID   ID
	Type string // namespace#root, once a step has recognised the body
	Body Body
	// ContentType is the body's media type, where its source or an encode step gave one.
	ContentType string
	// Preamble counts the bytes at the start of the body, such as a byte order mark or a header row,
	// that belong once in a file. A destination that appends writes them only into an empty file.
	Preamble int
	// Separator is what a destination that appends writes after the body, if that does not end with its own line end.
	Separator string
	Parts     []Part // beside the body

	Source *Source // never nil
	Record Record
	Own    Properties // these hide the source's

	// Notes go into the trail, such as a value that lenient reading cut.
	Notes []string
	// Scope is set while a workflow holds the message.
	Scope Scope
	// Err is set by a step that fails this message. Later steps do not see it.
	Err error
}

// Part is a further named body.
type Part struct {
	Name string
	Body Body
}

// Source is what the messages from one file, request or poll have in common. It does not change once shared.
type Source struct {
	Name       string // for people: the file's name, or the request's path
	Properties Properties
	Body       Body // the bytes as they arrived
	// ContentType is the media type that the sender gave, if any.
	ContentType string
	ReceivedAt  time.Time
}

// Record says where in the text of its source a message was found. Offsets count UTF-8 bytes after decoding.
type Record struct {
	Offset, Length int64
	Line           int // from 1; 0 when unknown
}

// Rest is the Length of a message that stands for all the records of its source from Offset on.
const Rest = -1

// Scope gives expressions what a workflow adds to a message: variables, and a clock and ids that a retry sees again.
type Scope interface {
	Variable(name string) (any, bool)
	Now() time.Time
	NewID() string
}

// New returns a message that stands for the whole of a source.
func New(source *Source) *Message {
	return &Message{Source: source, Body: source.Body, ContentType: source.ContentType, Record: Record{Length: Rest}}
}

// Get returns a property.
func (m *Message) Get(name string) (Value, bool) {
	if value, ok := m.Own.Get(name); ok {
		return value, true
	}
	switch name {
	case MessageType:
		return TextValue(m.Type), m.Type != ""
	case MessageID:
		return TextValue(m.ID.String()), true
	}
	return m.Source.Properties.Get(name)
}

// Set gives a property a value.
func (m *Message) Set(name string, value Value) {
	m.Own = append(m.Own, Property{name, value})
}

// Properties returns every property but the id, each once.
func (m *Message) Properties() Properties {
	all := slices.Clip(m.Source.Properties)
	if m.Type != "" {
		all = all.With(MessageType, m.Type)
	}
	return append(all, m.Own...).Current()
}

// Redact removes the values of the message's secret properties from text that is to be shown.
func (m *Message) Redact(text string) string {
	const shortest = 3 // a shorter one would blot out line numbers
	for _, properties := range [...]Properties{m.Own, m.Source.Properties} {
		for _, property := range properties {
			if property.Value.Kind == Secret && len(property.Value.Text) >= shortest {
				text = strings.ReplaceAll(text, property.Value.Text, "***")
			}
		}
	}
	return text
}

// SetTree makes a document the body, and its root the message's type.
func (m *Message) SetTree(doc *tree.Doc) {
	m.Body, m.ContentType, m.Preamble, m.Separator, m.Type = TreeBody(doc), "", 0, "", ""
	if root := doc.RootElement(); root != tree.None {
		m.Type = doc.Name(root).MessageType()
	}
}

// SetBytes makes data the body, which then owns it. The message keeps its type.
func (m *Message) SetBytes(data []byte, contentType string) {
	m.Body, m.ContentType, m.Preamble, m.Separator = BytesBody(data), contentType, 0, ""
}

// MediaType returns the content type to announce to a receiver.
func (m *Message) MediaType() string {
	switch {
	case m.ContentType != "":
		return m.ContentType
	case m.Body.HasTree():
		return "application/xml"
	}
	return "application/octet-stream"
}

// Clone returns a copy that can be changed without touching m.
func (m *Message) Clone() Message {
	clone := *m
	clone.Own, clone.Notes, clone.Parts = slices.Clip(m.Own), slices.Clip(m.Notes), slices.Clip(m.Parts)
	return clone
}
