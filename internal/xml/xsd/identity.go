package xsd

import (
	"slices"
	"strings"

	"trestle/internal/xml/tree"
)

// identity is the validator's state for identity constraints.
type identity struct {
	assigned []assignment // by node; nil if the schema has no constraints
	tables   []keyTable   // in the order that their elements ended
}

// assignment is what validation learnt about a node.
type assignment struct {
	element *Element
	kind    *Type
	simple  *Simple
	isNil   bool
}

// keyTable holds the values of a key under one element.
type keyTable struct {
	of   *constraint
	rows map[string]tree.Node
}

// checkConstraints runs when n ends. The tables from index inner on are those of its descendants.
func (v *validator) checkConstraints(n tree.Node, e *Element, inner int) {
	for _, c := range e.constraints {
		if c.refers == nil {
			v.checkUnique(n, c)
		}
	}
	for _, c := range e.constraints {
		if c.refers != nil {
			v.checkKeyReferences(n, c, v.tables[inner:])
		}
	}
}

func (v *validator) checkUnique(n tree.Node, c *constraint) {
	rows := map[string]tree.Node{}
	v.eachRow(n, c, func(target tree.Node, key string, texts []string) {
		if first, taken := rows[key]; taken {
			v.report(target, "found %s again, which %s allows once; it is first at %s", quoteAll(texts), c.name, PathOf(v.doc, first))
		} else {
			rows[key] = target
		}
	})
	if c.referred {
		v.tables = append(v.tables, keyTable{c, rows})
	}
}

func (v *validator) checkKeyReferences(n tree.Node, c *constraint, tables []keyTable) {
	known := map[string]bool{}
	for _, table := range tables {
		if table.of == c.refers {
			for key := range table.rows {
				known[key] = true
			}
		}
	}
	v.eachRow(n, c, func(target tree.Node, key string, texts []string) {
		if !known[key] {
			v.report(target, "found %s, expected a value of the key %s", quoteAll(texts), c.refers.name)
		}
	})
}

func quoteAll(texts []string) string {
	quoted := make([]string, len(texts))
	for i, text := range texts {
		quoted[i] = quote(text)
	}
	return strings.Join(quoted, ", ")
}

// eachRow visits the nodes that c selects from n and that have all its fields.
func (v *validator) eachRow(n tree.Node, c *constraint, visit func(target tree.Node, key string, texts []string)) {
	var key []byte
	var texts []string
	var hits []hit
	for _, target := range v.selectAll(nil, n, c.selector) {
		if v.full() {
			return
		}
		key, texts = key[:0], texts[:0]
		for i, field := range c.fields {
			var found value
			hits = v.selectAll(hits[:0], target.node, field)
			text, cause := v.fieldValue(hits, c, &found)
			if cause != "" && (cause != absent || c.kind == "key") {
				v.report(target.node, "field %d of the %s %s %s", i+1, c.kind, c.name, cause)
			}
			if cause != "" {
				break
			}
			key, texts = found.appendTo(key), append(texts, text)
		}
		if len(texts) == len(c.fields) {
			visit(target.node, string(key), texts)
		}
	}
}

const absent = "has no value"

// fieldValue reads the one node of a field into found, or says what is wrong with the field.
func (v *validator) fieldValue(hits []hit, c *constraint, found *value) (text, cause string) {
	if len(hits) == 0 {
		return "", absent
	}
	if len(hits) > 1 {
		return "", "has several values, expected one"
	}
	n := hits[0].node
	about := v.assigned[n]
	switch text = v.doc.Value(n); {
	case hits[0].defaulted != nil:
		text, about.simple = hits[0].defaulted.Default, hits[0].defaulted.Type
	case about.kind != nil && about.simple == nil:
		return "", "has no simple type"
	case about.isNil || about.simple == nil:
		return "", absent
	case about.element != nil && c.kind == "key" && about.element.Nillable:
		return "", "is a nillable element"
	case about.element != nil && text == "":
		text = about.element.Default
	}
	about.simple.parse(text, &scope{doc: v.doc, node: n, exact: true}, found) // a bad value is reported already
	return text, ""
}

// hit is a selected node, or an attribute that the schema supplies to that node.
type hit struct {
	node      tree.Node
	defaulted *Attribute
}

func (v *validator) selectAll(hits []hit, n tree.Node, paths []path) []hit {
	for _, p := range paths {
		hits = v.selectSteps(hits, n, p.steps)
		for below := v.doc.Content(n); p.anyDepth && below < v.doc.End(n); below++ {
			if v.doc.Kind(below) == tree.Element {
				hits = v.selectSteps(hits, below, p.steps)
			}
		}
	}
	slices.SortStableFunc(hits, func(a, b hit) int { return int(a.node - b.node) })
	return slices.Compact(hits)
}

func (v *validator) selectSteps(hits []hit, n tree.Node, steps []nameTest) []hit {
	if len(steps) == 0 {
		return append(hits, hit{node: n})
	}
	if steps[0].attribute {
		return v.selectAttributes(hits, n, steps[0])
	}
	for child := range v.doc.Elements(n) {
		if steps[0].matches(v.doc.Name(child)) {
			hits = v.selectSteps(hits, child, steps[1:])
		}
	}
	return hits
}

func (v *validator) selectAttributes(hits []hit, n tree.Node, test nameTest) []hit {
	for a := n + 1; a < v.doc.Content(n); a++ {
		if v.doc.Kind(a) == tree.Attribute && test.matches(v.doc.Name(a)) {
			hits = append(hits, hit{node: a})
		}
	}
	if t := v.assigned[n].kind; t != nil {
		for _, use := range t.Attributes {
			if !use.HasDefault || !test.matches(use.Name) {
				continue
			}
			if _, present := v.doc.Attribute(n, use.Name.Space, use.Name.Local); !present {
				hits = append(hits, hit{n, use})
			}
		}
	}
	return hits
}
