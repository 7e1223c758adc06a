package message

import (
	"encoding/binary"
	"unsafe"

	"trestle/internal/xml/tree"
)

// The stored form of a batch is a format byte and then varints and length-prefixed strings, in the order written here.
// Released forms stay readable for ever: a change takes a new format number.
const format = 1

// How a body is stored.
const (
	bodyOfSource = iota
	bodyBytes
	bodyTree
	bodyStored
	bodyJSONTree
)

// Which of a message's rarer fields follow.
const (
	hasNewSource = 1 << iota
	hasNewType
	hasExtras
)

// A tree is a run of these, each with the number of its name in the bits above. A name is spelt out on first use.
const (
	opEnd = iota
	opStart
	opLeaf
	opNamespace
	opAttribute
	opText
	opComment
	opInstruction
	opBits = 3
)

type encoder struct {
	out     []byte
	sources map[*Source]int
	names   map[*tree.Name]int
	// The documents of a batch look alike, so a node usually has the name that the last one had in its place.
	recent [256]struct {
		name   *tree.Name
		number int
	}
	open       []tree.Node
	lastShared Properties // of the last source
}

// AppendTo appends the stored form of the batch.
func (b *Batch) AppendTo(out []byte) []byte {
	e := encoder{out: append(append(out, format), b.Salt[:]...), sources: map[*Source]int{}, names: map[*tree.Name]int{}}
	e.number(b.ID)
	e.text(b.Port)
	e.count(len(b.Stages))
	for _, stage := range b.Stages {
		e.text(stage.Name)
		e.number(stage.At.UnixMicro())
	}
	e.count(len(b.Messages))
	previous := &Message{}
	for _, m := range b.Messages {
		e.message(m, previous)
		previous = m
	}
	return e.out
}

func (e *encoder) count(n int)    { e.out = binary.AppendUvarint(e.out, uint64(n)) }
func (e *encoder) number(n int64) { e.out = binary.AppendVarint(e.out, n) }

func (e *encoder) text(s string) {
	e.count(len(s))
	e.out = append(e.out, s...)
}

func (e *encoder) message(m, previous *Message) {
	flags := 0
	if m.Source != previous.Source {
		flags |= hasNewSource
	}
	if m.Type != previous.Type || m.ContentType != previous.ContentType {
		flags |= hasNewType
	}
	if m.Preamble != 0 || m.Separator != "" || len(m.Parts) > 0 || len(m.Notes) > 0 {
		flags |= hasExtras
	}
	e.count(flags)
	if flags&hasNewSource != 0 {
		e.source(m.Source)
	}
	if flags&hasNewType != 0 {
		e.text(m.Type)
		e.text(m.ContentType)
	}
	if flags&hasExtras != 0 {
		e.extras(m)
	}
	e.number(m.Record.Offset - previous.Record.Offset - previous.Record.Length)
	e.number(m.Record.Length)
	e.number(int64(m.Record.Line - previous.Record.Line))
	e.properties(m.Own, previous.Own)
	if m.Body.sameBytes(&m.Source.Body) {
		e.count(bodyOfSource)
	} else {
		e.body(&m.Body)
	}
}

func (b *Body) sameBytes(other *Body) bool {
	return !b.IsTree() && !other.IsTree() && b.stored == other.stored &&
		len(b.data) == len(other.data) && unsafe.SliceData(b.data) == unsafe.SliceData(other.data)
}

func (e *encoder) extras(m *Message) {
	e.count(m.Preamble)
	e.text(m.Separator)
	e.count(len(m.Notes))
	for _, note := range m.Notes {
		e.text(note)
	}
	e.count(len(m.Parts))
	for i := range m.Parts {
		e.text(m.Parts[i].Name)
		e.body(&m.Parts[i].Body)
	}
}

func (e *encoder) source(source *Source) {
	if number, known := e.sources[source]; known {
		e.count(number)
		return
	}
	e.count(len(e.sources))
	e.sources[source] = len(e.sources)
	e.text(source.Name)
	e.text(source.ContentType)
	e.number(source.ReceivedAt.UnixMicro())
	e.properties(source.Properties, e.lastShared)
	e.lastShared = source.Properties
	e.body(&source.Body)
}

// A property starts with its kind, and above that with which of these differ from the one in its place in the list before.
const (
	newName = 1 << (3 + iota)
	newText
)

func (e *encoder) properties(properties, before Properties) {
	e.count(len(properties))
	for i, property := range properties {
		head := int(property.Value.Kind)
		if i >= len(before) || property.Name != before[i].Name {
			head |= newName
		}
		if i >= len(before) || property.Value.Text != before[i].Value.Text {
			head |= newText
		}
		if e.count(head); head&newName != 0 {
			e.text(property.Name)
		}
		if head&newText != 0 {
			e.text(property.Value.Text)
		}
	}
}

func (e *encoder) body(body *Body) {
	switch {
	case body.FromJSON():
		e.count(bodyJSONTree)
		e.count(len(body.data))
		e.out = append(e.out, body.data...)
		e.tree(body.doc)
	case body.IsTree():
		e.count(bodyTree)
		e.tree(body.doc)
	case body.stored != nil:
		e.count(bodyStored)
		e.number(body.stored.Original())
		e.number(body.stored.Size())
	default:
		e.count(bodyBytes)
		e.count(len(body.data))
		e.out = append(e.out, body.data...)
	}
}

var leafOps = [...]int{
	tree.Namespace: opNamespace, tree.Attribute: opAttribute, tree.Text: opText,
	tree.Comment: opComment, tree.Instruction: opInstruction,
}

func (e *encoder) tree(doc *tree.Doc) {
	ends := append(e.open[:0], doc.End(tree.Root))
	for n := tree.Root + 1; len(ends) > 0; {
		switch {
		case n == ends[len(ends)-1]:
			e.out, ends = append(e.out, opEnd), ends[:len(ends)-1]
		case doc.Kind(n) != tree.Element:
			e.op(leafOps[doc.Kind(n)], n, doc.Name(n))
			e.text(doc.Value(n))
			n++
		case doc.End(n) == n+2 && doc.Kind(n+1) == tree.Text:
			e.op(opLeaf, n, doc.Name(n))
			e.text(doc.Value(n + 1))
			n += 2
		default:
			e.op(opStart, n, doc.Name(n))
			ends = append(ends, doc.End(n))
			n++
		}
	}
	e.open = ends
}

func (e *encoder) op(op int, n tree.Node, name *tree.Name) {
	recent := &e.recent[int(n)%len(e.recent)]
	if recent.name != name {
		number, known := e.names[name]
		if !known {
			e.count(len(e.names)<<opBits | op)
			e.names[name] = len(e.names)
			e.text(name.Space)
			e.text(name.Local)
			e.text(name.Prefix)
			return
		}
		recent.name, recent.number = name, number
	}
	e.count(recent.number<<opBits | op)
}
