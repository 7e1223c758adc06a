package message

import (
	"bytes"
	"fmt"
	"io"

	"trestle/internal/fault"
	"trestle/internal/xml/tree"
)

// MaxLoaded is the largest body that is read into memory whole. Larger ones can only be split or passed through.
const MaxLoaded = 1 << 30

// Stored is a large body that stays in the store and is read as a stream.
type Stored interface {
	// Original is the id of the stored original that holds the bytes.
	Original() int64
	Size() int64
	// Open reads from the start. Read errors are the store's, and marked fault.Unreachable unless data is damaged.
	Open() io.Reader
}

// Body is the immutable content of a message: bytes, a tree, or a reference to the store.
// Bytes that a step only read as a tree remain the body, so untouched XML passes through unchanged.
type Body struct {
	data   []byte
	stored Stored
	doc    *tree.Doc
	json   *any // caches a reading
	parsed bool // doc only caches a reading of data or stored
}

// BytesBody returns a body that owns data.
func BytesBody(data []byte) Body { return Body{data: data} }

// TreeBody returns a body that is a document.
func TreeBody(doc *tree.Doc) Body { return Body{doc: doc} }

// StoredBody returns a body that refers to the store.
func StoredBody(stored Stored) Body { return Body{stored: stored} }

// WithTree returns the same bytes together with the tree that they parse to.
func (b Body) WithTree(doc *tree.Doc) Body {
	b.doc, b.parsed = doc, true
	return b
}

// IsTree reports whether the body exists only as a tree, and so has no bytes of its own.
func (b *Body) IsTree() bool { return b.doc != nil && !b.parsed }

// HasTree reports whether Tree can answer without parsing.
func (b *Body) HasTree() bool { return b.doc != nil }

// Stored returns the reference of a body that is not in memory, or nil.
func (b *Body) Stored() Stored { return b.stored }

// Weight is the memory that the body holds, in bytes.
func (b *Body) Weight() int {
	if b.doc != nil {
		return len(b.data) + b.doc.Size()
	}
	return len(b.data)
}

// Open returns the body as a stream, whatever its size.
func (b *Body) Open() io.Reader {
	if b.stored != nil {
		return b.stored.Open()
	}
	data, _ := b.Bytes() // only a stored body can fail
	return bytes.NewReader(data)
}

// Bytes returns the body whole; a tree is written as XML. The caller must not change the result.
func (b *Body) Bytes() ([]byte, error) {
	switch {
	case b.IsTree():
		return b.doc.AppendXML(make([]byte, 0, b.doc.Size()), tree.Root), nil
	case b.stored == nil:
		return b.data, nil
	case b.stored.Size() > MaxLoaded:
		return nil, fault.Permanent.Wrap(fmt.Errorf(
			"the body has %d bytes, and at most %d can be held in memory: split it with a decode step", b.stored.Size(), MaxLoaded))
	}
	data := make([]byte, b.stored.Size())
	_, err := io.ReadFull(b.stored.Open(), data)
	return data, err
}

// Tree returns the body as a document, parsing it the first time.
func (b *Body) Tree() (*tree.Doc, error) {
	if b.doc != nil {
		return b.doc, nil
	}
	if b.stored != nil && b.stored.Size() > tree.MaxSize {
		return nil, fault.Permanent.Wrap(fmt.Errorf(
			"the body has %d bytes, and one XML document can have at most %d: split it with a decode step", b.stored.Size(), tree.MaxSize))
	}
	data, err := b.Bytes()
	if err != nil {
		return nil, err
	}
	doc, err := tree.Parse(data)
	if err != nil {
		return nil, fault.Permanent.Wrap(fmt.Errorf("the body is not XML: %w", err))
	}
	*b = b.WithTree(doc)
	return doc, nil
}
