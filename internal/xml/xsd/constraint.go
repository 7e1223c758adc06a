package xsd

import (
	"strings"

	"trestle/internal/xml/tree"
)

// constraint is an xs:unique, xs:key or xs:keyref.
type constraint struct {
	at       site
	kind     string
	name     string
	selector []path
	fields   [][]path
	refers   *constraint // of a keyref
	referred bool
}

// path is one alternative of a selector or field, in the small XPath that XML Schema allows there.
type path struct {
	anyDepth bool
	steps    []nameTest
}

type nameTest struct {
	attribute    bool
	anySpace     bool
	space, local string // local may be *
}

func (t nameTest) matches(name *tree.Name) bool {
	return (t.local == "*" || t.local == name.Local) && (t.anySpace || t.space == name.Space)
}

func (b *builder) constraint(at site) *constraint {
	c := &constraint{at: at, kind: at.kind(), name: at.get("name")}
	for child := range at.children {
		if child.kind() == "selector" {
			c.selector = b.paths(child)
		} else {
			c.fields = append(c.fields, b.paths(child))
		}
	}
	b.constraints[tree.KeyOf(at.target, c.name)] = c
	return c
}

var pathAbbreviations = strings.NewReplacer("child::", "", "attribute::", "@")

func (b *builder) paths(at site) []path {
	var paths []path
	source := pathAbbreviations.Replace(strings.Join(strings.Fields(at.get("xpath")), ""))
	for alternative := range strings.SplitSeq(source, "|") {
		var p path
		alternative, p.anyDepth = strings.CutPrefix(alternative, ".//")
		for step := range strings.SplitSeq(alternative, "/") {
			if step != "." {
				p.steps = append(p.steps, b.nameTest(at, step))
			}
		}
		paths = append(paths, p)
	}
	return paths
}

func (b *builder) nameTest(at site, step string) nameTest {
	var t nameTest
	step, t.attribute = strings.CutPrefix(step, "@")
	t.anySpace, t.local = step == "*", step
	known := true
	if prefix, local, prefixed := strings.Cut(step, ":"); prefixed {
		t.local = local
		t.space, known = at.doc.Resolve(at.node, prefix)
	}
	if !known || t.local != "*" && !tree.IsName(t.local) {
		b.fail(at, "the step %q of %q is not a name with a declared prefix", step, at.get("xpath"))
	}
	return t
}

func (b *builder) linkConstraints() {
	for _, e := range b.declared {
		for _, c := range e.constraints {
			if c.kind != "keyref" {
				continue
			}
			if c.refers = b.constraints[tree.KeyOf(b.expand(c.at, c.at.get("refer")))]; c.refers == nil {
				b.fail(c.at, "no key %s is defined", c.at.get("refer"))
				return
			}
			c.refers.referred = true
		}
	}
}
