package xslt

import (
	"slices"

	"trestle/internal/xml/tree"
	"trestle/internal/xml/xpath"
)

// key is all the xsl:key declarations of one name.
type key struct{ parts []keyPart }

type keyPart struct {
	xpath.Pattern
	use expr
}

type indexKey struct {
	key *key
	doc *tree.Doc
}

// index is a key's nodes in one document, by value.
type index struct {
	indexKey
	built   bool
	groups  map[string]int
	members []member // in document order
	ends    []int    // of each group in nodes
	nodes   []node
}

type member struct {
	group int
	at    tree.Node
}

func (k *compiler) declareKey(e element) func() {
	name := k.key(e, e.get("name"))
	if k.keys[name] == nil {
		k.keys[name] = new(key)
	}
	return func() {
		use := k.expr(e, e.get("use"))
		for _, pattern := range k.patterns(e, e.get("match")) {
			k.keys[name].parts = append(k.keys[name].parts, keyPart{pattern, use})
		}
	}
}

func (k *compiler) keyCall(e element, args []*xpath.Code) *xpath.Code {
	keys, wanted := k.keys, args[1].Value
	named := byName(e, args[0], func(name *tree.Name) *key {
		if keys[name.Key] == nil {
			xpath.Failf("there is no key named %s", name.Qualified())
		}
		return keys[name.Key]
	})
	return xpath.OfValue(xpath.NodeSet, func(c *xpath.Context, n node) xpath.Value {
		index, base := runOf(c).index(named(c, n), n.Doc), len(c.Stack)
		v := wanted(c, n)
		if v.Type != xpath.NodeSet || len(v.Nodes) == 1 {
			return xpath.Value{Type: xpath.NodeSet, Nodes: index.find(v.String())}
		}
		end, seen := len(c.Stack), map[string]bool{}
		for value := range v.Strings() {
			if !seen[value] {
				seen[value], c.Stack = true, append(c.Stack, index.find(value)...)
			}
		}
		c.Stack = append(c.Stack[:base], c.Stack[end:]...)
		c.Order(base)
		return xpath.Value{Type: xpath.NodeSet, Nodes: c.Stack[base:]}
	})
}

func (x *index) find(value string) []node {
	group, ok := x.groups[value]
	switch {
	case !ok:
		return nil
	case group == 0:
		return x.nodes[:x.ends[0]]
	}
	return x.nodes[x.ends[group-1]:x.ends[group]]
}

func (r *run) index(k *key, doc *tree.Doc) *index {
	wanted := indexKey{k, doc}
	x := r.lastIndex
	if x == nil || x.indexKey != wanted {
		if x = r.indexes[wanted]; x == nil {
			x = r.newIndex(wanted)
			x.collect(r)
			x.arrange()
		}
		r.lastIndex = x
	}
	if !x.built {
		xpath.Failf("a key is defined in terms of itself")
	}
	return x
}

func (r *run) newIndex(of indexKey) *index {
	var x *index
	if last := len(r.spareIndexes) - 1; last >= 0 {
		x, r.spareIndexes = r.spareIndexes[last], r.spareIndexes[:last]
	} else {
		x = &index{groups: map[string]int{}}
	}
	x.indexKey, r.indexes[of] = of, x
	return x
}

// dropIndexes ends a transform's indexes, keeping the memory of small ones for the next.
func (r *run) dropIndexes() {
	const small, kept = 256, 16
	if len(r.indexes) == 0 {
		return
	}
	for _, x := range r.indexes {
		if len(x.members) <= small && len(r.spareIndexes) < kept {
			clear(x.groups)
			clear(x.nodes)
			*x = index{groups: x.groups, members: x.members[:0], ends: x.ends[:0], nodes: x.nodes[:0]}
			r.spareIndexes = append(r.spareIndexes, x)
		}
	}
	clear(r.indexes)
	r.lastIndex = nil
}

func (x *index) collect(r *run) {
	was, place := r.saveFocus(), r.place
	for at := range x.doc.End(tree.Root) {
		for i := range x.key.parts {
			part, n := &x.key.parts[i], node{Doc: x.doc, At: at}
			if local := part.Test.Local; local != "" && local != x.doc.Name(at).Local {
				continue
			}
			if r.visit(n, 0, 1, was.held); part.Matches(r.at(part.use.place), n) {
				for value := range part.use.value(r, n).Strings() {
					x.add(value, at)
				}
				r.Stack = r.Stack[:was.stack]
			}
		}
	}
	r.restore(&was)
	r.place = place
}

// add notes a node under a value, once. Until arrange, ends holds the latest node of each group.
func (x *index) add(value string, at tree.Node) {
	group, ok := x.groups[value]
	if !ok {
		group, x.ends = len(x.ends), append(x.ends, int(tree.None))
		x.groups[value] = group
	}
	if x.ends[group] != int(at) {
		x.ends[group], x.members = int(at), append(x.members, member{group, at})
	}
}

// arrange brings the members of each group together.
func (x *index) arrange() {
	clear(x.ends)
	for _, m := range x.members {
		x.ends[m.group]++
	}
	start := 0
	for group, size := range x.ends {
		x.ends[group], start = start, start+size
	}
	x.nodes = slices.Grow(x.nodes, start)[:start]
	for _, m := range x.members {
		x.nodes[x.ends[m.group]] = node{Doc: x.doc, At: m.at}
		x.ends[m.group]++
	}
	x.built = true
}
