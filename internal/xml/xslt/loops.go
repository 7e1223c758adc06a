package xslt

import (
	"slices"

	"trestle/internal/xml/tree"
	"trestle/internal/xml/xpath"
)

func (k *compiler) forEach(e element) op {
	selected, s := k.nodes(e, e.get("select")), k.scope
	atRoot, locals := s.atRoot, len(s.locals)
	s.atRoot = false
	defer func() { s.atRoot, s.locals = atRoot, s.locals[:locals] }()

	items := slices.DeleteFunc(e.items(), func(i item) bool { return i.text == "" && i.is("sort") })
	if by, ok := e.extension("group"); ok {
		return k.forEachGroup(e, selected, k.expr(e, by), items)
	}
	order, body := k.sorting(e), k.body(items).run
	return op{run: func(r *run, n node) {
		was := r.saveFocus()
		nodes := order.sorted(r, n, selected.value(r, n).NodeSet(), nil)
		r.rule = nil
		for i, member := range nodes {
			r.visit(member, i, len(nodes), was.held)
			body(r, member)
		}
		r.restore(&was)
	}}
}

func (k *compiler) forEachGroup(e element, selected, by expr, items []item) op {
	slot := k.scope.bind(tree.KeyOf("", "group"), xpath.NodeSet)
	order, body := k.sorting(e), k.body(items).run
	return op{run: func(r *run, n node) {
		was := r.saveFocus()
		firsts, members := group(r, selected.value(r, n).NodeSet(), by)
		enter := func(first node) { *r.variable(slot) = xpath.Value{Type: xpath.NodeSet, Nodes: members[first]} }
		r.rule = nil
		for i, first := range order.sorted(r, n, firsts, enter) {
			r.visit(first, i, len(firsts), was.held)
			enter(first)
			body(r, first)
		}
		r.restore(&was)
	}}
}

// group returns the first node with each value of an expression, and for each of those all that share its value.
func group(r *run, nodes []node, by expr) (firsts []node, members map[node][]node) {
	firstOf, members, held := map[string]node{}, map[node][]node{}, r.Held
	for i, member := range nodes {
		r.visit(member, i, len(nodes), held)
		value := by.text(r, member)
		first, ok := firstOf[value]
		if !ok {
			first, firstOf[value], firsts = member, member, append(firsts, member)
		}
		members[first] = append(members[first], member)
	}
	return firsts, members
}
