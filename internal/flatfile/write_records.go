package flatfile

import (
	"cmp"
	"slices"

	"trestle/internal/xml/tree"
)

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
