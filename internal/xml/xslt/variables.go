package xslt

import (
	"slices"

	"trestle/internal/xml/tree"
	"trestle/internal/xml/xpath"
)

// scope is what is known at a point in the template being compiled.
type scope struct {
	locals         []local
	slots          int
	depth, deepest int
	atRoot         bool           // the context node is the source's root
	declared       []declaredName // by the literal element that is certain to be the parent here
}

type local struct {
	name tree.Key
	code *xpath.Code
}

// bind brings a variable into scope, and returns its slot.
func (s *scope) bind(name tree.Key, of xpath.Type) int {
	slot := s.slots
	s.slots++
	var code *xpath.Code
	switch of {
	case xpath.String:
		code = xpath.OfString(func(c *xpath.Context, _ node) string { return runOf(c).variable(slot).Str })
	case xpath.Boolean:
		code = xpath.OfBool(func(c *xpath.Context, _ node) bool { return runOf(c).variable(slot).Num != 0 })
	default:
		code = xpath.OfStored(of, func(c *xpath.Context, _ node) xpath.Value { return *runOf(c).variable(slot) })
	}
	s.locals = append(s.locals, local{name, code})
	return slot
}

func (r *run) variable(slot int) *xpath.Value { return &r.vars[r.frame+slot] }

func (k *compiler) variable(name *tree.Name) *xpath.Code {
	for _, l := range slices.Backward(k.scope.locals) {
		if l.name == name.Key {
			return l.code
		}
	}
	if k.globals[name.Key] == nil && k.ImplicitParameters {
		g := k.newGlobal(name.Key)
		g.parameter, k.sheet.implicit = name.Local, append(k.sheet.implicit, name.Local)
		g.define(k, func(*run, node) xpath.Value { return xpath.Value{Type: xpath.NodeSet} }, xpath.Any)
	}
	if g := k.globals[name.Key]; g != nil {
		return g.compiled(k)
	}
	return nil
}

// bound is the value of a variable or parameter.
type bound struct {
	compute  func(*run, node) xpath.Value
	of       xpath.Type
	constant *xpath.Value
}

func (k *compiler) bound(e element) bound {
	items := e.items()
	if e.has("select") {
		if slices.ContainsFunc(items, func(i item) bool { return i.text == "" || tree.TrimSpace(i.text) != "" }) {
			k.problemf(e, "xsl:%s has both select and content", e.name().Local)
		}
		x := k.expr(e, e.get("select"))
		return bound{x.value, x.Type, x.Constant}
	}
	if len(items) == 0 {
		return bound{func(*run, node) xpath.Value { return xpath.Value{} }, xpath.String, new(xpath.Value)}
	}
	body := k.detachedBody(items)
	if text := body.text; text != nil {
		return bound{of: xpath.Fragment, compute: func(r *run, n node) xpath.Value {
			return xpath.Value{Type: xpath.Fragment, Str: text(r, n)}
		}}
	}
	return bound{of: xpath.Fragment, compute: func(r *run, n node) xpath.Value {
		root := node{Doc: r.capture(body.run, n)}
		r.Stack = append(r.Stack, root)
		return xpath.Value{Type: xpath.Fragment, Nodes: r.Stack[len(r.Stack)-1:]}
	}}
}

func (k *compiler) localVariable(e element) op {
	name, b := k.key(e, e.get("name")), k.bound(e)
	if b.constant != nil {
		k.scope.locals = append(k.scope.locals, local{name, xpath.OfConstant(*b.constant)})
		return nothing
	}
	slot := k.scope.bind(name, b.of)
	return assignment(func(r *run, n node) {
		v := b.compute(r, n)
		*r.variable(slot) = v
	})
}

func (k *compiler) localParam(e element) op {
	if !(element{e.file, e.doc.Parent(e.at)}).is("template") {
		k.problemf(e, "xsl:param belongs at the start of a template")
	}
	name, b := k.key(e, e.get("name")), k.bound(e)
	slot := k.scope.bind(name, xpath.Any)
	return assignment(func(r *run, n node) {
		for i := range r.passed {
			if r.passed[i].name == name {
				*r.variable(slot) = r.passed[i].value
				return
			}
		}
		v := b.compute(r, n)
		*r.variable(slot) = v
	})
}

// assignment is an op that writes nothing, and may leave nodes on the stack until its sequence ends.
func assignment(assign instruction) op {
	return op{run: assign, binds: true, text: func(r *run, n node) string {
		assign(r, n)
		return ""
	}}
}

type argument struct {
	name  tree.Key
	value xpath.Value
}

type withParams []withParam

type withParam struct {
	name tree.Key
	bound
}

func (k *compiler) withParams(e element) (params withParams) {
	for child := range e.children {
		switch {
		case child.is("sort") && e.is("apply-templates"):
		case !child.is("with-param"):
			k.problemf(child, "<%s> does not belong in xsl:%s", child.name().Qualified(), e.name().Local)
		case k.checkAttributes(child):
			params = append(params, withParam{k.key(child, child.get("name")), k.bound(child)})
		}
	}
	return params
}

// push computes the arguments. The caller pops them, and their nodes.
func (params withParams) push(r *run, n node) []argument {
	base := len(r.args)
	for i := range params {
		v := params[i].compute(r, n)
		r.args = append(r.args, argument{params[i].name, v})
	}
	return r.args[base:]
}

// global is a top-level variable or parameter, computed when a transform first reads it.
type global struct {
	declaration
	index     int
	parameter string // its name, if the host may set it
	compiling bool
	code      *xpath.Code
}

type globalValue struct {
	xpath.Value
	begun, done bool
}

func (k *compiler) newGlobal(name tree.Key) *global {
	g := &global{index: len(k.sheet.globals)}
	k.globals[name], k.sheet.globals = g, append(k.sheet.globals, g)
	return g
}

func (k *compiler) declareGlobal(d declaration) func() {
	name := k.key(d.element, d.get("name"))
	if other := k.globals[name]; other != nil && other.precedence == d.precedence {
		k.problemf(d.element, "there is another top-level variable or parameter named %s", d.get("name"))
	}
	g := k.newGlobal(name)
	if g.declaration = d; d.is("param") {
		g.parameter = name.Value()[1]
	}
	return func() { g.compiled(k) }
}

// compiled compiles a global at its first mention, so that its type is known wherever it is used.
func (g *global) compiled(k *compiler) *xpath.Code {
	if g.code != nil {
		return g.code
	}
	if g.compiling {
		xpath.Failf("$%s is defined in terms of itself", g.get("name"))
	}
	outer := k.scope
	g.compiling, k.scope = true, new(scope)
	switch b := k.bound(g.element); {
	case g.parameter != "":
		g.define(k, b.compute, xpath.Any)
	case b.constant != nil:
		g.code = xpath.OfConstant(*b.constant)
	default:
		g.define(k, b.compute, b.of)
	}
	k.scope = outer
	return g.code
}

func (g *global) define(k *compiler, compute func(*run, node) xpath.Value, of xpath.Type) {
	t := new(template)
	k.finish(t, func(r *run, n node) {
		v := compute(r, n)
		v.Nodes = slices.Clone(v.Nodes)
		r.globals[g.index].Value = v
	})
	g.code = xpath.OfStored(of, func(c *xpath.Context, _ node) xpath.Value {
		r := runOf(c)
		held := &r.globals[g.index]
		if !held.done {
			g.compute(r, t, held)
		}
		return held.Value
	})
}

func (g *global) compute(r *run, t *template, held *globalValue) {
	if g.parameter != "" && r.in.Parameters != nil {
		if held.Value, held.done = r.in.Parameters.Parameter(g.parameter); held.done {
			if r.sheet.format.method != methodText && tree.IndexIllegal(held.Str) >= 0 {
				xpath.Failf("$%s is %.60q: %w", g.parameter, held.Str, tree.CheckText(held.Str))
			}
			return
		}
	}
	if held.begun {
		xpath.Failf("$%s is defined in terms of itself", g.get("name"))
	}
	was, place := r.saveFocus(), r.place
	held.begun, r.rule = true, nil
	r.visit(r.root, 0, 1, r.Held)
	t.call(r, r.root, nil)
	r.restore(&was)
	held.done, r.place = true, place
}
