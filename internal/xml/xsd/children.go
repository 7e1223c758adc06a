package xsd

import (
	"slices"

	"trestle/internal/xml/tree"
)

// reading is the progress through one element's children. Its cursors or flags lie on the validator's stacks.
type reading struct {
	*model
	cursorsFrom, seenFrom int
}

// children checks the content of an element whose type is not simple.
// After a child that does not fit, it leaves the rest: their problems would only be echoes.
func (v *validator) children(n tree.Node, t *Type) {
	if v.depth == maxDocumentDepth {
		v.report(n, "elements nest deeper than the limit of %d", maxDocumentDepth)
		return
	}
	v.depth++
	r := reading{t.model, len(v.cursors), len(v.seen)}
	if r.model != nil {
		v.cursors = append(v.cursors, cursor{candidate: candidate{at: &r.start}})
		if r.unordered {
			v.seen = append(v.seen, make([]bool, len(r.leaves))...)
		}
	}
	if v.eachChild(n, t, r) && r.model != nil && !v.mayEnd(r) {
		v.reportMissing(n, r)
	}
	v.cursors, v.seen = v.cursors[:r.cursorsFrom], v.seen[:r.seenFrom]
	v.depth--
}

func (v *validator) eachChild(n tree.Node, t *Type, r reading) bool {
	doc := v.doc
	for child, end := doc.Content(n), doc.End(n); child < end; child = doc.End(child) {
		switch kind := doc.Kind(child); {
		case kind == tree.Element:
			if e := v.usualNext(r, doc.Name(child)); e != nil {
				v.element(child, e)
			} else if !v.child(child, r) {
				return false
			}
			if v.full() {
				return false
			}
		case kind != tree.Text || t.Mixed:
		case r.model == nil:
			v.report(n, "found the text %s, expected an empty element", quote(doc.Value(child)))
			return false
		case !isBlank(doc.Value(child)):
			v.report(n, "found the text %s, expected only elements", quote(tree.TrimSpace(doc.Value(child))))
			return false
		}
	}
	return true
}

// usualNext takes the step that the model worked out ahead, if the element is that one.
func (v *validator) usualNext(r reading, name *tree.Name) *Element {
	if len(v.cursors) != r.cursorsFrom+1 {
		return nil
	}
	only := &v.cursors[r.cursorsFrom]
	if only.at.usualKey != name.Key {
		return nil
	}
	only.candidate = only.at.usual
	return only.element
}

func (v *validator) child(n tree.Node, r reading) bool {
	name := v.doc.Name(n)
	if r.model == nil {
		v.report(n, "found %s, expected no child elements", name.Local)
		return false
	}
	match := v.inOrder
	if r.unordered {
		match = v.inAnyOrder
	}
	switch found := match(r, name); {
	case found.at == nil:
		v.reportUnexpected(n, r)
		return false
	case len(v.cursors)-r.cursorsFrom > maxCursors:
		v.report(n, "the schema's bounds allow more than the limit of %d readings of these elements", maxCursors)
		return false
	case found.element != nil:
		v.element(n, found.element)
	default:
		v.wildElement(n, found.at.Wildcard)
	}
	return true
}

func (v *validator) inOrder(r reading, name *tree.Name) candidate {
	v.spare = r.step(v.spare[:0], v.cursors[r.cursorsFrom:], name)
	if len(v.spare) == 0 {
		return candidate{}
	}
	v.cursors = append(v.cursors[:r.cursorsFrom], v.spare...)
	return v.spare[0].candidate
}

func (v *validator) inAnyOrder(r reading, name *tree.Name) candidate {
	for _, c := range r.named[name.Key] {
		if seen := &v.seen[r.seenFrom+c.at.from]; !*seen {
			*seen = true
			return c
		}
	}
	return candidate{}
}

func (v *validator) wildElement(n tree.Node, w *Wildcard) {
	if w.Process == skip {
		return
	}
	name := v.doc.Name(n)
	e := v.schema.elements[name.Key]
	if e == nil && w.Process == strict && !hasType(v.doc, n) {
		v.report(n, "the schema does not declare this element in %s", describeSpace(name.Space))
		return
	}
	v.element(n, e)
}

func (v *validator) mayEnd(r reading) bool {
	if !r.unordered {
		return r.complete(v.cursors[r.cursorsFrom:])
	}
	seen := v.seen[r.seenFrom:]
	for i, leaf := range r.leaves {
		if !seen[i] && !leaf.emptiable {
			return r.root.emptiable && !slices.Contains(seen, true)
		}
	}
	return true
}

func (v *validator) mayFollow(r reading) []*place {
	if !r.unordered {
		return r.following(v.cursors[r.cursorsFrom:])
	}
	return slices.DeleteFunc(slices.Clone(r.leaves), func(leaf *place) bool { return v.seen[r.seenFrom+leaf.from] })
}

func (v *validator) reportUnexpected(n tree.Node, r reading) {
	elements, others := choicesAt(v.mayFollow(r))
	if v.mayEnd(r) {
		others = append(others, "the end of "+v.doc.Name(v.doc.Parent(n)).Local)
	}
	v.report(n, "%s", unexpected(v.doc.Name(n), elements, others...))
}

func (v *validator) reportMissing(n tree.Node, r reading) {
	leaves := v.mayFollow(r)
	if needed := slices.DeleteFunc(slices.Clone(leaves), func(leaf *place) bool { return leaf.emptiable }); len(needed) > 0 {
		leaves = needed
	}
	elements, names := choicesAt(leaves)
	for _, e := range elements {
		names = append(names, e.Name.Local)
	}
	v.report(n, "the element ends too early, expected %s", list(names))
}
