package xslt

import (
	"fmt"
	"slices"

	"trestle/internal/xml/tree"
	"trestle/internal/xml/xpath"
)

// instruction runs at a context node.
type instruction = func(*run, node)

// op is a compiled piece of a template.
type op struct {
	run instruction
	// text is set if the piece writes nothing but text. It returns that text instead, which saves building a tree.
	text     func(*run, node) string
	constant *string
	binds    bool // it sets a variable
}

var nothing = constantText("")

func constantText(text string) op {
	return op{
		run:      func(r *run, _ node) { r.out.Text(text) },
		text:     func(*run, node) string { return text },
		constant: &text,
	}
}

func computedText(x expr) op {
	text, place := x.String, x.place
	return op{
		run:  func(r *run, n node) { r.out.Text(text(r.at(place), n)) },
		text: func(r *run, n node) string { return text(r.at(place), n) },
	}
}

// asText returns the string value of what the op writes.
func (o op) asText() func(*run, node) string {
	if o.text != nil {
		return o.text
	}
	return func(r *run, n node) string { return r.capture(o.run, n).Value(tree.Root) }
}

func sequence(ops []op) op {
	ops = slices.DeleteFunc(ops, func(o op) bool { return o.constant != nil && *o.constant == "" })
	switch {
	case len(ops) == 0:
		return nothing
	case len(ops) == 1 && !ops[0].binds:
		return ops[0]
	}
	var steps []instruction
	for _, o := range ops {
		steps = append(steps, o.run)
	}
	whole := op{run: func(r *run, n node) {
		base := len(r.Stack)
		for _, step := range steps {
			step(r, n)
		}
		r.Stack = r.Stack[:base]
	}}
	if !slices.ContainsFunc(ops, func(o op) bool { return o.text == nil }) {
		whole.text = func(r *run, n node) string {
			base, texts := len(r.Stack), make([]string, 0, 8)
			for i := range ops {
				texts = append(texts, ops[i].text(r, n))
			}
			r.Stack = r.Stack[:base]
			return r.Join(texts)
		}
	}
	return whole
}

// body compiles the content of an element. Variables that it declares end with it.
func (k *compiler) body(items []item) op {
	s := k.scope
	locals := len(s.locals)
	s.depth++
	s.deepest = max(s.deepest, s.depth)
	var ops []op
	for _, i := range items {
		if i.text != "" {
			ops = append(ops, constantText(i.text))
		} else {
			ops = append(ops, k.instruction(i.element))
		}
	}
	s.locals = s.locals[:locals]
	s.depth--
	return sequence(ops)
}

// detachedBody is body for content whose parent is not the enclosing literal element.
func (k *compiler) detachedBody(items []item) op { return k.bodyUnder(nil, items) }

func (k *compiler) bodyUnder(declared []declaredName, items []item) op {
	outer := k.scope.declared
	k.scope.declared = declared
	body := k.body(items)
	k.scope.declared = outer
	return body
}

// instructionCompiler returns nil for a name that is not an instruction's.
func (k *compiler) instructionCompiler(local string) func(element) op {
	return map[string]func(element) op{
		"apply-imports": k.applyImports, "apply-templates": k.applyTemplates, "call-template": k.callTemplate,
		"attribute": k.attribute, "element": k.element, "copy": k.copy, "copy-of": k.copyOf,
		"comment": k.comment, "processing-instruction": k.processingInstruction,
		"text": k.text, "value-of": k.valueOf, "number": k.number, "message": k.message,
		"choose": k.choose, "if": k.conditional, "for-each": k.forEach, "variable": k.localVariable,
		"fallback": func(element) op { return nothing },
	}[local]
}

func (k *compiler) instruction(e element) op {
	name := e.name()
	if name.Space != Namespace {
		if slices.Contains(e.listed("extension-element-prefixes"), name.Space) {
			return k.fallback(e)
		}
		return k.literalElement(e)
	}
	compile := k.instructionCompiler(name.Local)
	switch {
	case !k.checkAttributes(e):
		return nothing
	case name.Local == "param":
		return k.localParam(e)
	case compile == nil:
		return k.fallback(e)
	}
	return compile(e)
}

// fallback compiles an instruction that the engine lacks.
func (k *compiler) fallback(e element) op {
	var ops []op
	for child := range e.children {
		if child.is("fallback") {
			ops = append(ops, k.body(child.items()))
		}
	}
	if ops != nil {
		return sequence(ops)
	}
	err, place := fmt.Errorf("<%s> is not an instruction of XSLT 1.0 here", e.name().Qualified()), k.place(e)
	k.unavailable(e, e.name(), err)
	return op{run: func(r *run, _ node) {
		r.place = place
		xpath.Fail(err)
	}}
}

func (k *compiler) text(e element) op {
	for child := range e.children {
		k.problemf(child, "xsl:text may hold only text")
	}
	return k.escaping(e, constantText(e.doc.Value(e.at)))
}

func (k *compiler) valueOf(e element) op {
	return k.escaping(e, computedText(k.expr(e, e.get("select"))))
}

func (k *compiler) escaping(e element, text op) op {
	if !k.flag(e, "disable-output-escaping") {
		return text
	}
	k.sheet.usesRaw = true
	return op{run: func(r *run, n node) { r.out.unescaped(text.text(r, n)) }}
}

func (k *compiler) conditional(e element) op {
	return choice(k.expr(e, e.get("test")), k.body(e.items()), nothing)
}

func choice(test expr, then, otherwise op) op {
	whole := op{run: func(r *run, n node) {
		if test.holds(r, n) {
			then.run(r, n)
		} else {
			otherwise.run(r, n)
		}
	}}
	if then.text != nil && otherwise.text != nil {
		whole.text = func(r *run, n node) string {
			if test.holds(r, n) {
				return then.text(r, n)
			}
			return otherwise.text(r, n)
		}
	}
	return whole
}

func (k *compiler) choose(e element) op {
	branches, rest := slices.Collect(e.children), nothing
	for i, branch := range slices.Backward(branches) {
		switch {
		case branch.is("otherwise") && i == len(branches)-1:
			rest = k.body(branch.items())
		case !branch.is("when"):
			k.problemf(branch, "xsl:choose may hold only xsl:when, and one xsl:otherwise at the end")
		case k.checkAttributes(branch):
			rest = choice(k.expr(branch, branch.get("test")), k.body(branch.items()), rest)
		}
	}
	k.scope.deepest = max(k.scope.deepest, k.scope.depth+len(branches)/4) // each branch is a small frame
	return rest
}

func (k *compiler) message(e element) op {
	text, terminates, place := k.detachedBody(e.items()).asText(), k.flag(e, "terminate"), k.place(e)
	return op{run: func(r *run, n node) {
		message := text(r, n)
		if r.place = place; terminates {
			xpath.Failf("the map stopped: %s", tree.TrimSpace(message))
		}
		if r.in.Message != nil {
			r.in.Message(message)
		}
	}}
}
