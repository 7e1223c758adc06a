package xslt

import (
	"cmp"
	"math"
	"slices"

	"trestle/internal/xml/tree"
	"trestle/internal/xml/xpath"
)

// template is a body with variables of its own.
type template struct {
	body       instruction
	slots      int
	nesting    int // how deep its instructions lie
	precedence int
}

func (t *template) call(r *run, n node, args []argument) {
	frame, passed, held, base := r.frame, r.passed, r.Held, len(r.vars)
	r.descend(t.nesting)
	r.frame, r.passed = base, args
	r.vars = slices.Grow(r.vars, t.slots)[:base+t.slots]
	t.body(r, n)
	r.vars, r.frame, r.passed, r.Held = r.vars[:base], frame, passed, held
	r.nesting -= t.nesting
}

func (r *run) descend(levels int) {
	r.Tick()
	if r.nesting += levels; r.nesting > maxNesting {
		xpath.Failf("templates and their instructions are nested deeper than the limit of %d: is a recursion endless?", maxNesting)
	}
}

// finish gives a template the body just compiled in this scope.
func (k *compiler) finish(t *template, body instruction) {
	t.body, t.slots, t.nesting = body, k.scope.slots, k.scope.deepest+1
}

// rule is one alternative of a template's pattern.
type rule struct {
	xpath.Pattern
	*template
	mode     *mode
	imported int
	place    int
}

// mode holds the rules of one mode, the winning one first.
type mode struct {
	rules  []*rule
	byName map[tree.Key][]*rule
	byKind [tree.Instruction + 1][]*rule // for names that no rule mentions
}

func (k *compiler) mode(name tree.Key) *mode {
	if k.modes[name] == nil {
		k.modes[name] = &mode{byName: map[tree.Key][]*rule{}}
	}
	return k.modes[name]
}

func (m *mode) index() {
	slices.Reverse(m.rules)
	slices.SortStableFunc(m.rules, func(a, b *rule) int {
		return cmp.Or(b.precedence-a.precedence, cmp.Compare(b.Priority, a.Priority))
	})
	isNamed := func(r *rule) bool { return r.Test.Local != "" && !r.Test.AnySpace }
	for _, r := range m.rules {
		if isNamed(r) {
			m.byName[tree.KeyOf(r.Test.Space, r.Test.Local)] = nil
		}
	}
	for _, r := range m.rules {
		if isNamed(r) {
			name := tree.KeyOf(r.Test.Space, r.Test.Local)
			m.byName[name] = append(m.byName[name], r)
			continue
		}
		for name := range m.byName {
			m.byName[name] = append(m.byName[name], r)
		}
		for kind := range m.byKind {
			if r.Test.Kind == xpath.AnyKind || r.Test.Kind == tree.Kind(kind) {
				m.byKind[kind] = append(m.byKind[kind], r)
			}
		}
	}
}

// apply runs the best rule for n, which is the current node.
func (m *mode) apply(r *run, n node, args []argument) { m.applyBetween(r, n, args, 0, math.MaxInt) }

// applyBetween is apply for the rules with a precedence from lowest up to, but not including, limit.
func (m *mode) applyBetween(r *run, n node, args []argument, lowest, limit int) {
	kind := n.Kind()
	var candidates []*rule
	if kind != tree.Text && kind != tree.Document {
		candidates = m.byName[n.Name().Key]
	}
	if candidates == nil {
		candidates = m.byKind[kind]
	}
	for _, rule := range candidates {
		if rule.precedence >= lowest && rule.precedence < limit && rule.Matches(r.at(rule.place), n) {
			r.rule = rule
			rule.call(r, n, args)
			return
		}
	}
	switch kind {
	case tree.Document, tree.Element:
		r.descend(1)
		was := r.saveFocus()
		m.applyAll(r, pushChildren(r, n), nil)
		r.restore(&was)
		r.nesting--
	case tree.Text, tree.Attribute:
		r.out.Text(n.Value())
	default:
	}
}

func (m *mode) applyAll(r *run, nodes []node, args []argument) {
	held := r.Held
	for i, n := range nodes {
		r.visit(n, i, len(nodes), held)
		m.apply(r, n, args)
	}
}

func pushChildren(r *run, n node) []node {
	base, d := len(r.Stack), n.Doc
	for at, end := d.Content(n.At), d.End(n.At); at < end && n.Declaration == 0; at = d.End(at) {
		r.Stack = append(r.Stack, node{Doc: d, At: at})
	}
	return r.Stack[base:]
}

func (k *compiler) declareTemplate(d declaration) func() {
	t := &template{precedence: d.precedence}
	if d.has("name") {
		name := k.key(d.element, d.get("name"))
		if other := k.templates[name]; other != nil && other.precedence == d.precedence {
			k.problemf(d.element, "there is another template named %s", d.get("name"))
		}
		k.templates[name] = t
	} else if !d.has("match") {
		k.problemf(d.element, "xsl:template needs match or name")
	}
	return func() {
		if d.has("match") {
			k.addRules(d, t, d.get("match"))
		}
		k.finish(t, k.body(d.items()).run)
	}
}

// simplifiedStylesheet compiles a file that is one literal element.
func (k *compiler) simplifiedStylesheet(d declaration) {
	t := &template{precedence: d.precedence}
	k.addRules(declaration{element{d.file, tree.Root}, d.precedence, d.imported}, t, "/")
	k.finish(t, k.body([]item{{element: d.element}}).run)
}

func (k *compiler) addRules(d declaration, t *template, match string) {
	m := k.mode(k.key(d.element, d.get("mode")))
	for _, pattern := range k.patterns(d.element, match) {
		if d.has("priority") {
			if pattern.Priority = xpath.ParseNumber(d.get("priority")); math.IsNaN(pattern.Priority) {
				k.problemf(d.element, "the priority %q is not a number", d.get("priority"))
			}
		}
		m.rules = append(m.rules, &rule{pattern, t, m, d.imported, k.place(d.element)})
	}
	if syntax, err := xpath.Parse(match, k.xpathOptions(d.element)); err == nil && m == k.sheet.start {
		k.scope.atRoot = k.roots.notePattern(syntax)
	}
}

func (k *compiler) applyTemplates(e element) op {
	m := k.mode(k.key(e, e.get("mode")))
	selected := pushChildren
	if e.has("select") {
		x := k.nodes(e, e.get("select"))
		selected = func(r *run, n node) []node { return x.value(r, n).NodeSet() }
	} else if k.scope.atRoot {
		k.roots.delegates = true
		k.roots.selected.open = k.roots.selected.open || m != k.sheet.start
	}
	order, params := k.sorting(e), k.withParams(e)
	return op{run: func(r *run, n node) {
		was, base := r.saveFocus(), len(r.args)
		args := params.push(r, n)
		m.applyAll(r, order.sorted(r, n, selected(r, n), nil), args)
		r.args = r.args[:base]
		r.restore(&was)
	}}
}

func (k *compiler) applyImports(e element) op {
	place := k.place(e)
	k.roots.selected.open = true
	return op{run: func(r *run, n node) {
		current := r.rule
		if r.place = place; current == nil {
			xpath.Failf("xsl:apply-imports has no current template rule")
		}
		current.mode.applyBetween(r, n, nil, current.imported, current.precedence)
		r.rule = current
	}}
}

func (k *compiler) callTemplate(e element) op {
	t, params, place := k.templates[k.key(e, e.get("name"))], k.withParams(e), k.place(e)
	if t == nil {
		k.problemf(e, "there is no template named %s", e.get("name"))
	}
	k.roots.selected.open = k.roots.selected.open || k.scope.atRoot
	return op{run: func(r *run, n node) {
		base, stack, held := len(r.args), len(r.Stack), r.Held
		args := params.push(r, n)
		r.place = place
		t.call(r, n, args)
		r.args, r.Stack, r.Held = r.args[:base], r.Stack[:stack], held
	}}
}
