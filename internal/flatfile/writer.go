package flatfile

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"trestle/internal/charset"
	"trestle/internal/xml/tree"
)

// Text is a message as flat text.
type Text struct {
	Data []byte
	// Preamble counts the bytes at the start of Data that belong only once in a file.
	Preamble int
	// Separator must come between Data and a further message in the same file. It is empty if Data ends with its own.
	Separator string
	Notes     []string // what lenient writing let pass
}

// Writer writes messages as flat text. One goroutine uses it at a time.
type Writer struct {
	body    *Grammar
	options Options
	bom     bool

	g     *Grammar
	doc   *tree.Doc
	out   []byte
	ruler ruler
	// titles makes each field's title its value, which gives the header row.
	titles   bool
	titleRow string
	// Stacks that the records being written share.
	children []tree.Node
	waiting  []*node

	notes []string
	err   error
}

// NewWriter returns a writer of the body's messages. With bom, they begin with a byte order mark.
func NewWriter(body *Grammar, options Options, bom bool) *Writer {
	options.Names = options.Names || body.headerNames
	options.Charset = cmp.Or(options.Charset, body.charset)
	return &Writer{body: body, options: options, bom: bom || body.bom && options.Charset == body.charset}
}

// Write returns the text of a message. The header and trailer documents are needed if the options have their grammars.
func (w *Writer) Write(header, body, trailer *tree.Doc) (Text, error) {
	w.out, w.notes, w.err = w.out[:0], nil, nil
	if w.bom {
		w.out = append(w.out, "\uFEFF"...)
	}
	preamble := len(w.out)
	if w.options.Header != nil {
		w.message(w.options.Header, header)
		w.endLine()
	}
	if w.options.Names {
		w.headerRow()
	}
	if w.options.Trailer == nil {
		preamble = len(w.out) // with a trailer, each message is a batch that needs its own header
	}
	w.message(w.body, body)
	if w.options.Trailer != nil {
		w.endLine()
		w.message(w.options.Trailer, trailer)
	}
	if w.err != nil {
		return Text{}, w.err
	}
	return w.encode(preamble)
}

func (w *Writer) encode(preamble int) (Text, error) {
	size := len(w.out)
	w.endLine()
	data, err := charset.Encode(w.out[:size], w.options.Charset)
	head, _ := charset.Encode(w.out[:preamble], w.options.Charset) // part of data
	separator, unfit := charset.Encode(w.out[size:], w.options.Charset)
	return Text{slices.Clone(data), len(head), string(separator), w.notes}, cmp.Or(err, unfit)
}

func (g *Grammar) between() string {
	n := g.root
	for n.delimiter.text == "" && n.kind == delimited && len(n.members) > 0 {
		n = n.members[len(n.members)-1]
	}
	if n.order == postfix {
		return ""
	}
	return g.separator.text
}

func (w *Writer) endLine() { w.out = append(w.out, w.g.between()...) }

func (w *Writer) message(g *Grammar, doc *tree.Doc) {
	w.g, w.doc = g, doc
	root := doc.RootElement()
	if name := doc.Name(root); name.Local != g.root.name.Local {
		w.err = cmp.Or(w.err, fmt.Errorf("the message is a %s, but the schema describes a %s", name.MessageType(), g.root.name.MessageType()))
	} else if g.root.kind == field {
		w.field(g.root, doc.Value(root), true)
	} else {
		w.record(g.root, root)
	}
}

func (w *Writer) headerRow() {
	if w.titleRow != "" {
		w.out = append(w.out, w.titleRow...)
	} else if w.err = cmp.Or(w.err, w.body.CheckNames()); w.err == nil {
		start := len(w.out)
		w.g, w.titles = w.body, true
		w.record(w.body.row(), tree.None)
		if w.out, w.titles = append(w.out, w.body.separator.text...), false; w.err == nil {
			w.titleRow = string(w.out[start:])
		}
	}
}

// refuse fails the message, or in lenient mode notes the cause and what was done about it.
func (w *Writer) refuse(n *node, value, cause, remedy string) {
	if !w.options.Lenient {
		w.fail(n, value, cause)
	} else if len(w.notes) < maxNotes {
		w.notes = append(w.notes, n.complaint(value, cause+": "+remedy))
	}
}

func (w *Writer) fail(n *node, value, cause string) {
	if w.err == nil {
		w.err = errors.New(n.complaint(value, cause))
	}
}

func (n *node) complaint(value, cause string) string {
	where := "record " + n.label()
	if n.kind == field {
		where = "field " + n.label()
	}
	if value != "" {
		where += fmt.Sprintf(", value %q", excerpt(value))
	}
	return where + ": " + cause
}

// Blank returns a message with every field empty: the start of a header or trailer.
func (g *Grammar) Blank() *tree.Doc {
	var b tree.Builder
	var add func(n *node)
	add = func(n *node) {
		switch {
		case n.attribute:
		case n.kind == field:
			b.Leaf(n.name, "")
		case n.kind == choice:
			add(n.members[0])
		default:
			if n.isRecord() {
				b.Start(n.name)
				defer b.End()
			}
			for _, m := range n.members {
				if m.attribute {
					b.Attribute(m.name, "")
				}
			}
			for _, m := range n.members {
				if required(m) || m.kind == field && m.max == 1 {
					add(m)
				}
			}
		}
	}
	b.Begin()
	add(g.root)
	return b.Finish()
}
