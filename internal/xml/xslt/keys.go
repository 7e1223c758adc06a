package xslt

import (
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
	nodes map[string]*[]node
	built bool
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
	if nodes := x.nodes[value]; nodes != nil {
		return *nodes
	}
	return nil
}

func (x *index) add(value string, n node) {
	nodes := x.nodes[value]
	if nodes == nil {
		nodes = new([]node)
		x.nodes[value] = nodes
	}
	if len(*nodes) == 0 || (*nodes)[len(*nodes)-1] != n {
		*nodes = append(*nodes, n)
	}
}

func (r *run) index(k *key, doc *tree.Doc) *index {
	x := r.indexes[indexKey{k, doc}]
	if x == nil {
		if r.indexes == nil {
			r.indexes = map[indexKey]*index{}
		}
		x = &index{nodes: map[string]*[]node{}}
		r.indexes[indexKey{k, doc}] = x
		x.build(r, k, doc)
	}
	if !x.built {
		xpath.Failf("a key is defined in terms of itself")
	}
	return x
}

func (x *index) build(r *run, k *key, doc *tree.Doc) {
	was, place := r.saveFocus(), r.place
	for at := range doc.End(tree.Root) {
		for i := range k.parts {
			part, n := &k.parts[i], node{Doc: doc, At: at}
			if local := part.Test.Local; local != "" && local != doc.Name(at).Local {
				continue
			}
			if r.visit(n, 0, 1, was.held); part.Matches(r.at(part.use.place), n) {
				for value := range part.use.value(r, n).Strings() {
					x.add(value, n)
				}
				r.Stack = r.Stack[:was.stack]
			}
		}
	}
	r.restore(&was)
	x.built, r.place = true, place
}
