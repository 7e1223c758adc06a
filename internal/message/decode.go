package message

import (
	"encoding/binary"
	"errors"
	"fmt"
	"time"
	"unsafe"

	"trestle/internal/xml/tree"
)

// StoredFunc turns a reference in a stored batch back into a body.
type StoredFunc func(original, size int64) Stored

type decoder struct {
	in         []byte
	broken     bool
	stored     StoredFunc
	sources    []*Source
	names      []*tree.Name
	builder    tree.Builder
	lastShared Properties // of the last source
	room       Properties
}

// DecodeBatch reads what AppendTo wrote. The batch keeps data.
func DecodeBatch(data []byte, stored StoredFunc) (*Batch, error) {
	d := decoder{in: data, stored: stored}
	if found := d.count(); found != format {
		return nil, fmt.Errorf("a batch has format %d, and this version of Trestle reads %d", found, format)
	}
	batch := &Batch{}
	copy(batch.Salt[:], d.take(len(batch.Salt)))
	batch.ID, batch.Port = d.number(), d.text()
	for range d.length() {
		batch.Stages = append(batch.Stages, Stage{d.text(), time.UnixMicro(d.number())})
	}
	messages := make([]Message, d.length())
	batch.Messages = make([]*Message, 0, len(messages))
	previous := &Message{Source: &Source{}}
	for i := range messages {
		d.message(&messages[i], previous)
		previous = &messages[i]
		batch.Add(previous)
	}
	if d.broken || len(d.in) > 0 {
		return nil, errors.New("a batch is not in its stated format")
	}
	return batch, nil
}

// fail makes every further read give zero, which ends all loops.
func (d *decoder) fail() { d.broken, d.in = true, nil }

func (d *decoder) count() int {
	n, size := binary.Uvarint(d.in)
	if size <= 0 || int(n) < 0 {
		d.fail()
		return 0
	}
	d.in = d.in[size:]
	return int(n)
}

// length reads a count of things that each take at least a byte.
func (d *decoder) length() int {
	n := d.count()
	if n > len(d.in) {
		d.fail()
		return 0
	}
	return n
}

func (d *decoder) number() int64 {
	n, size := binary.Varint(d.in)
	if size <= 0 {
		d.fail()
		return 0
	}
	d.in = d.in[size:]
	return n
}

func (d *decoder) take(size int) []byte {
	if size > len(d.in) {
		d.fail()
		return nil
	}
	taken := d.in[:size:size]
	d.in = d.in[size:]
	return taken
}

func (d *decoder) text() string {
	data := d.take(d.count())
	return unsafe.String(unsafe.SliceData(data), len(data))
}

func (d *decoder) message(m, previous *Message) {
	m.Source, m.Type, m.ContentType = previous.Source, previous.Type, previous.ContentType
	flags := d.count()
	if flags&hasNewSource != 0 {
		m.Source = d.source()
	}
	if flags&hasNewType != 0 {
		m.Type, m.ContentType = d.text(), d.text()
	}
	if flags&hasExtras != 0 {
		m.Preamble, m.Separator = d.count(), d.text()
		for range d.length() {
			m.Notes = append(m.Notes, d.text())
		}
		for range d.length() {
			m.Parts = append(m.Parts, Part{d.text(), d.body(m.Source)})
		}
	}
	m.Record.Offset = previous.Record.Offset + previous.Record.Length + d.number()
	m.Record.Length = d.number()
	m.Record.Line = previous.Record.Line + int(d.number())
	m.Own = d.properties(previous.Own)
	m.Body = d.body(m.Source)
}

func (d *decoder) source() *Source {
	if number := d.count(); number < len(d.sources) {
		return d.sources[number]
	}
	source := &Source{Name: d.text(), ContentType: d.text(), ReceivedAt: time.UnixMicro(d.number()), Properties: d.properties(d.lastShared)}
	d.lastShared = source.Properties
	source.Body = d.body(source)
	d.sources = append(d.sources, source)
	return source
}

func (d *decoder) properties(before Properties) Properties {
	count := d.length()
	if count > len(d.room) {
		d.room = make(Properties, max(count, min(256, len(d.in)/64)))
	}
	properties := d.room[:count:count]
	d.room = d.room[count:]
	copy(properties, before)
	for i := range properties {
		head := d.count()
		if properties[i].Value.Kind = Kind(head % newName); head&newName != 0 {
			properties[i].Name = d.text()
		}
		if head&newText != 0 {
			properties[i].Value.Text = d.text()
		}
	}
	return properties
}

func (d *decoder) body(source *Source) Body {
	switch d.count() {
	case bodyOfSource:
		return source.Body
	case bodyBytes:
		return BytesBody(d.take(d.count()))
	case bodyJSONTree:
		text := d.take(d.count())
		return JSONTreeBody(d.tree(), text)
	case bodyStored:
		return StoredBody(d.stored(d.number(), d.number()))
	}
	return TreeBody(d.tree())
}

func (d *decoder) tree() *tree.Doc {
	b := &d.builder
	b.Begin()
	for depth := 0; ; {
		code := d.count()
		if code&(1<<opBits-1) == opEnd {
			if depth--; depth < 0 {
				return b.Finish()
			}
			b.End()
			continue
		}
		name := d.name(code >> opBits)
		switch code & (1<<opBits - 1) {
		case opStart:
			b.Start(name)
			depth++
		case opLeaf:
			b.Leaf(name, d.text())
		case opNamespace:
			b.Declare(name, d.text())
		case opAttribute:
			b.Attribute(name, d.text())
		case opText:
			b.Text(d.text())
		case opComment:
			b.Comment(d.text())
		case opInstruction:
			b.Instruction(name, d.text())
		}
	}
}

func (d *decoder) name(number int) *tree.Name {
	if number < len(d.names) {
		return d.names[number]
	}
	name := tree.NewName(d.text(), d.text(), d.text())
	d.names = append(d.names, name)
	return name
}
