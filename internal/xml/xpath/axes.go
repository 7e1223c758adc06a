package xpath

import (
	"slices"

	"trestle/internal/xml/tree"
)

// walk is one trip along an axis. Its methods report whether it is over.
type walk struct {
	*step
	c         *Context
	skip      int
	firstOnly bool
}

func (w *walk) offer(n Node) bool { return w.matches(n.Kind(), n.Name()) && w.take(n) }

func (w *walk) take(n Node) bool {
	c := w.c
	c.Tick()
	if w.condition != nil && !w.condition(c, n) {
		return false
	}
	if w.skip > 0 {
		w.skip--
		return false
	}
	c.Stack = append(c.Stack, n)
	return w.firstOnly
}

func isContent(kind tree.Kind) bool { return kind != tree.Attribute && kind != tree.Namespace }

func (w *walk) from(n Node) {
	if (w.axis == Self || w.axis == DescendantOrSelf || w.axis == AncestorOrSelf) && w.offer(n) {
		return
	}
	d, at := n.Doc, n.At
	switch w.axis {
	case Child, Attribute, Namespace, Descendant, DescendantOrSelf:
		if n.Declaration == 0 {
			w.down(d, at)
		}
	case Parent, Ancestor, AncestorOrSelf:
		for n = n.Parent(); n.Doc != nil && !w.offer(n) && w.axis != Parent; {
			n = n.Parent()
		}
	case FollowingSibling:
		if at != tree.Root && isContent(n.Kind()) {
			w.siblings(d, d.End(at), d.End(d.Parent(at)))
		}
	case PrecedingSibling:
		if at != tree.Root && isContent(n.Kind()) {
			w.earlierSiblings(d, at)
		}
	case Following:
		if n.Declaration == 0 {
			at = d.End(at)
		} else {
			at++
		}
		w.span(d, at, d.End(tree.Root))
	case Preceding:
		w.preceding(d, at)
	case Self:
	}
}

func (w *walk) down(d *tree.Doc, at tree.Node) {
	switch w.axis {
	case Child:
		w.siblings(d, d.Content(at), d.End(at))
	case Attribute:
		for a, end := at+1, d.Content(at); a < end; a++ {
			if d.Kind(a) == tree.Attribute && w.matches(tree.Attribute, d.Name(a)) && w.take(Node{Doc: d, At: a}) {
				return
			}
		}
	case Namespace:
		if d.Kind(at) == tree.Element {
			w.namespaces(d, at)
		}
	default:
		w.span(d, d.Content(at), d.End(at))
	}
}

func (w *walk) siblings(d *tree.Doc, at, end tree.Node) {
	for ; at < end; at = d.End(at) {
		if w.matches(d.Kind(at), d.Name(at)) && w.take(Node{Doc: d, At: at}) {
			return
		}
	}
}

func (w *walk) earlierSiblings(d *tree.Doc, at tree.Node) {
	parent := d.Parent(at)
	for first := d.Content(parent); at > first; {
		for at--; d.Parent(at) != parent; {
			at = d.Parent(at)
		}
		if w.matches(d.Kind(at), d.Name(at)) && w.take(Node{Doc: d, At: at}) {
			return
		}
	}
}

func (w *walk) span(d *tree.Doc, at, end tree.Node) {
	w.c.ticks += int(end-at) / 64
	for ; at < end; at++ {
		if kind := d.Kind(at); w.matches(kind, d.Name(at)) && isContent(kind) && w.take(Node{Doc: d, At: at}) {
			return
		}
	}
}

func (w *walk) preceding(d *tree.Doc, from tree.Node) {
	for at := from - 1; at > tree.Root; at-- {
		kind := d.Kind(at)
		if w.matches(kind, d.Name(at)) && isContent(kind) && d.End(at) <= from && w.take(Node{Doc: d, At: at}) {
			return
		}
	}
}

func (w *walk) namespaces(d *tree.Doc, at tree.Node) {
	for _, declaration := range append(slices.Sorted(d.Declarations(at)), tree.None) {
		n := Node{Doc: d, At: at, Declaration: declaration}
		if n.Value() != "" && (declaration == tree.None || n.Name().Local != "xml") && w.offer(n) {
			return
		}
	}
}
