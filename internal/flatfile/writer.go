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
	Notes    []string // what lenient writing let pass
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
	data, err := charset.Encode(w.out, w.options.Charset)
	if err != nil {
		return Text{}, err
	}
	head, err := charset.Encode(w.out[:preamble], w.options.Charset)
	return Text{Data: slices.Clone(data), Preamble: len(head), Notes: w.notes}, err
}

// Separator returns the bytes that must come between two messages in one file: none if each ends with its own.
func (w *Writer) Separator() ([]byte, error) {
	return charset.Encode([]byte(cmp.Or(w.options.Trailer, w.body).between()), w.options.Charset)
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

// filling is the progress through one record.
type filling struct {
	record  *node
	element tree.Node
	left    []tree.Node // its child elements that are not yet written
	used    bool
	// Empty fields wait, because whether they are written depends on what follows.
	// They are on the stack from firstWaiting on, and those before owed are written even if nothing does.
	firstWaiting, owed int
}

func (w *Writer) record(n *node, element tree.Node) {
	start, stack := len(w.out), len(w.children)
	in := filling{record: n, element: element, firstWaiting: len(w.waiting), owed: len(w.waiting)}
	if element != tree.None {
		in.left = w.childrenOf(n, element)
	}
	if n.kind == delimited {
		w.out = append(w.out, n.tag...)
	}
	w.members(n.members, &in)
	if n.dropTrailing {
		in.owed = in.firstWaiting
	}
	w.flush(&in, in.owed)
	for _, child := range in.left {
		w.refuse(n, "", "the schema has no place for this "+w.doc.Name(child).Local, "it was left out")
	}
	if n.kind == positional && n.tag != "" {
		w.placeTag(n, start)
	}
	w.children = w.children[:stack]
}

// childrenOf lists an element's children, in the schema's order if that leaves no doubt.
func (w *Writer) childrenOf(n *node, element tree.Node) []tree.Node {
	doc, stack, inOrder := w.doc, len(w.children), true
	for c, end := element+1, doc.End(element); c < end; c = doc.End(c) {
		switch doc.Kind(c) {
		case tree.Attribute:
			if name := doc.Name(c); name.Space != tree.InstanceNamespace && !slices.ContainsFunc(n.members, func(m *node) bool { return m.attribute && m.name.Key == name.Key }) {
				w.refuse(n, doc.Value(c), "the schema has no place for the attribute "+name.Local, "it was left out")
			}
		case tree.Element:
			i := len(w.children) - stack
			inOrder = inOrder && i < len(n.members) && w.starts(n.members[i], c)
			w.children = append(w.children, c)
		case tree.Text:
			if text := tree.TrimSpace(doc.Value(c)); text != "" {
				w.refuse(n, text, "a record has no place for text of its own", "it was left out")
			}
		}
	}
	children := w.children[stack:]
	if !inOrder && n.places != nil {
		place := func(c tree.Node) int { return cmp.Or(n.places[doc.Name(c).LocalKey], len(n.members)+1) }
		slices.SortStableFunc(children, func(a, b tree.Node) int { return place(a) - place(b) })
	}
	return children
}

// starts reports whether an element can be the first of n.
func (w *Writer) starts(n *node, element tree.Node) bool {
	if !n.isGroup() {
		return !n.attribute && n.name.LocalKey == w.doc.Name(element).LocalKey
	}
	for _, m := range n.members {
		if w.starts(m, element) {
			return true
		}
		if n.kind == sequence && required(m) && m.kind != field {
			break
		}
	}
	return false
}

func (w *Writer) members(members []*node, in *filling) {
	for _, n := range members {
		switch {
		case w.titles:
			w.slot(n, tree.None, n.title, in)
		case n.attribute:
			if value, ok := w.doc.Attribute(in.element, n.name.Space, n.name.Local); ok {
				w.slot(n, tree.None, value, in)
			} else {
				w.absent(n, in)
			}
		default:
			w.occurrences(n, in)
		}
	}
}

func (w *Writer) occurrences(n *node, in *filling) {
	count := 0
	for ; count < n.max && len(in.left) > 0 && w.starts(n, in.left[0]); count++ {
		element := in.left[0]
		if n.isGroup() {
			w.group(n, in)
			continue
		}
		in.left = in.left[1:]
		value := ""
		if n.kind == field {
			value = w.value(n, element)
		}
		if count > 0 && in.record.repeat.text != "" {
			w.repetition(n, element, value, in)
		} else {
			w.slot(n, element, value, in)
		}
	}
	if count == 0 && (n.max == 1 || in.record.repeat.text != "") && n.kind == field {
		w.absent(n, in)
		return
	}
	for ; count < n.min && w.err == nil; count++ {
		w.absent(n, in)
	}
}

func (w *Writer) value(n *node, element tree.Node) string {
	value := w.doc.Value(element)
	for range w.doc.Elements(element) {
		w.refuse(n, value, "the field holds elements", "their text was joined")
		break
	}
	return value
}

func (w *Writer) group(n *node, in *filling) {
	if n.kind == sequence {
		w.members(n.members, in)
		return
	}
	for range n.members {
		i := slices.IndexFunc(n.members, func(m *node) bool { return len(in.left) > 0 && w.starts(m, in.left[0]) })
		if i < 0 {
			return
		}
		if w.occurrences(n.members[i], in); n.kind == choice {
			return
		}
	}
}

// absent keeps the place of what the message lacks.
func (w *Writer) absent(n *node, in *filling) {
	switch {
	case n.kind == sequence:
		w.members(n.members, in)
	case n.kind != field:
		if !slices.ContainsFunc(n.members, func(m *node) bool { return n.isGroup() && !required(m) }) {
			w.refuse(n, "", "the message lacks this required record", "it was left out")
		}
	case n.preset.HasDefault && (required(n) || n.attribute):
		w.slot(n, tree.None, n.preset.Default, in)
	default:
		w.waiting = append(w.waiting, n)
		if required(n) || w.options.Names && w.g == w.body || in.record.kind == positional && !w.g.earlyOmit {
			in.owed = len(w.waiting)
		}
	}
}

// slot writes a field's value or a record's element, with its delimiter.
func (w *Writer) slot(n *node, element tree.Node, value string, in *filling) {
	record := in.record
	if value == "" && w.g != w.body {
		value = n.preset.Default
	}
	if n.kind == field && value == "" && record.kind == delimited && (!record.keepEmpty || record.dropTrailing) && n.max == 1 {
		w.waiting = append(w.waiting, n)
		in.owed = len(w.waiting)
		return
	}
	if len(w.waiting) > in.firstWaiting {
		switch {
		case record.kind == delimited && !record.keepEmpty:
			w.flush(in, in.firstWaiting)
		case record.kind == delimited && !n.untagged:
			w.flush(in, in.owed) // the tag shows that optional fields are missing
		default:
			w.flush(in, len(w.waiting))
		}
	}
	w.open(in)
	w.item(n, element, value)
	w.close(in)
}

func (w *Writer) item(n *node, element tree.Node, value string) {
	if n.kind == field {
		w.field(n, value, true)
	} else {
		w.record(n, element)
	}
}

// repetition adds a further occurrence to the slot just written.
func (w *Writer) repetition(n *node, element tree.Node, value string, in *filling) {
	if in.record.order == postfix {
		w.out = w.out[:len(w.out)-len(in.record.delimiter.text)]
	}
	w.out = append(w.out, in.record.repeat.text...)
	w.item(n, element, value)
	w.close(in)
}

// flush writes the waiting fields before end, and forgets them all.
func (w *Writer) flush(in *filling, end int) {
	for _, n := range w.waiting[in.firstWaiting:end] {
		w.open(in)
		w.field(n, "", false)
		w.close(in)
	}
	w.waiting, in.owed = w.waiting[:in.firstWaiting], in.firstWaiting
}

func (w *Writer) open(in *filling) {
	if in.record.order == prefix || in.record.order == infix && in.used {
		w.out = append(w.out, in.record.delimiter.text...)
	}
	in.used = true
}

func (w *Writer) close(in *filling) {
	if in.record.order == postfix {
		w.out = append(w.out, in.record.delimiter.text...)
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
