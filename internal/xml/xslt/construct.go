package xslt

import (
	"slices"
	"strings"

	"trestle/internal/xml/tree"
	"trestle/internal/xml/xpath"
)

// declaredName is a namespace declaration that a literal element carries into the result.
type declaredName struct {
	prefix *tree.Name
	space  string
}

var nilName = tree.NewName(tree.InstanceNamespace, "nil", "xsi")

func (k *compiler) literalElement(e element) op {
	name, inScope := k.aliased(e.name()), k.carriedNamespaces(e)
	declared := slices.DeleteFunc(slices.Clone(inScope), func(d declaredName) bool {
		return d.prefix.Local == name.Prefix || slices.ContainsFunc(k.scope.declared, func(outer declaredName) bool {
			return outer.prefix.Key == d.prefix.Key && outer.space == d.space
		})
	})
	sets, _ := e.directive("use-attribute-sets")
	parts := append(k.useSets(e, sets), k.literalAttributes(e)...)
	content := sequence(append(parts, k.bodyUnder(inScope, e.items())))
	if source, ok := e.extension("value"); ok {
		return valueElement(name, content, k.expr(e, source))
	}
	if text := content.text; text != nil && len(declared) == 0 {
		return op{run: func(r *run, n node) { r.out.Leaf(name, text(r, n)) }}
	}
	body, place := content.run, k.place(e)
	return op{run: func(r *run, n node) {
		r.place = place
		r.out.Start(name)
		for _, d := range declared {
			r.out.Declare(d.prefix, d.space)
		}
		body(r, n)
		r.out.End()
	}}
}

// valueElement writes an element with the text of an expression, after any attributes.
func valueElement(name *tree.Name, attributes op, x expr) op {
	plain := attributes.constant != nil
	write := func(r *run, n node, text string, isNil bool) {
		if plain && !isNil {
			r.out.Leaf(name, text)
			return
		}
		r.out.Start(name)
		if attributes.run(r, n); isNil {
			r.out.Attribute(nilName, "true")
		}
		r.out.Text(text)
		r.out.End()
	}
	writeNode := func(r *run, n, source node) {
		if source.Doc != nil {
			text := source.Value()
			write(r, n, text, text == "" && source.Doc.IsNil(source.At))
		}
	}
	switch x.Type {
	case xpath.NodeSet:
		return op{run: func(r *run, n node) { writeNode(r, n, x.First(r.at(x.place), n)) }}
	case xpath.Any:
		return op{run: func(r *run, n node) {
			base := len(r.Stack)
			if v := x.value(r, n); v.Type != xpath.NodeSet {
				write(r, n, v.String(), false)
			} else if len(v.Nodes) > 0 {
				writeNode(r, n, v.Nodes[0])
			}
			r.Stack = r.Stack[:base]
		}}
	default:
		return op{run: func(r *run, n node) { write(r, n, x.text(r, n), false) }}
	}
}

func (k *compiler) aliased(name *tree.Name) *tree.Name {
	if alias, ok := k.aliases[name.Space]; ok {
		return tree.NewName(alias.space, name.Local, alias.prefix)
	}
	return name
}

func (k *compiler) carriedNamespaces(e element) (carried []declaredName) {
	excluded := slices.Concat([]string{"", Namespace, ExtensionNamespace},
		e.listed("exclude-result-prefixes"), e.listed("extension-element-prefixes"))
	for _, at := range slices.Sorted(e.doc.Declarations(e.at)) {
		d := declaredName{e.doc.Name(at), e.doc.Value(at)}
		if slices.Contains(excluded, d.space) {
			continue
		}
		if alias, ok := k.aliases[d.space]; ok {
			d = declaredName{tree.NewName("", alias.prefix, ""), alias.space}
		}
		carried = append(carried, d)
	}
	return carried
}

func (k *compiler) literalAttributes(e element) (ops []op) {
	for name, source := range e.attributes {
		if name.Space == Namespace || name.Space == ExtensionNamespace {
			continue
		}
		if name.Space != "" {
			name = k.aliased(name)
		}
		value := k.valueTemplate(e, source).text
		ops = append(ops, op{run: func(r *run, n node) { r.out.Attribute(name, value(r, n)) }})
	}
	return ops
}

// computedName compiles the name and namespace of an xsl:element or xsl:attribute.
func (k *compiler) computedName(e element) func(*run, node) *tree.Name {
	qualified, space, place := k.valueTemplate(e, e.get("name")), k.valueTemplate(e, e.get("namespace")), k.place(e)
	explicit, isAttribute := e.has("namespace"), e.is("attribute")
	compute := func(r *run, n node) *tree.Name {
		text, in := qualified.text(r, n), space.text(r, n)
		prefix, local, ok := tree.SplitName(text)
		if r.place = place; !ok || isAttribute && text == "xmlns" {
			xpath.Failf("%.60q is not a valid name for xsl:%s", text, e.name().Local)
		}
		if !explicit && (prefix != "" || !isAttribute) {
			if in, ok = e.resolve(prefix); !ok {
				xpath.Failf("the prefix of %s is not declared", text)
			}
		}
		if in == tree.XMLNSNamespace {
			xpath.Failf("no element or attribute may be in the namespace %s", in)
		}
		if in == "" || prefix == "xmlns" || prefix == "xml" {
			prefix = ""
		}
		return r.name(in, local, prefix)
	}
	if qualified.constant == nil || space.constant == nil {
		return compute
	}
	var name *tree.Name
	if err := xpath.Try(func() { name = compute(&run{names: map[[3]string]*tree.Name{}}, node{}) }); err != nil {
		k.problem(e, err)
	}
	return func(*run, node) *tree.Name { return name }
}

func (k *compiler) element(e element) op {
	name := k.computedName(e)
	content := sequence(append(k.useSets(e, e.get("use-attribute-sets")), k.detachedBody(e.items())))
	if text := content.text; text != nil {
		return op{run: func(r *run, n node) { r.out.Leaf(name(r, n), text(r, n)) }}
	}
	return op{run: func(r *run, n node) {
		r.out.Start(name(r, n))
		content.run(r, n)
		r.out.End()
	}}
}

func (k *compiler) attribute(e element) op {
	name, value, place := k.computedName(e), k.detachedBody(e.items()).asText(), k.place(e)
	if source, ok := e.extension("value"); ok {
		x := k.expr(e, source)
		return op{run: func(r *run, n node) {
			base := len(r.Stack)
			if v := x.value(r, n); v.Type != xpath.NodeSet || len(v.Nodes) > 0 {
				r.out.Attribute(name(r, n), v.String())
			}
			r.Stack = r.Stack[:base]
		}}
	}
	return op{run: func(r *run, n node) {
		name, value := name(r, n), value(r, n)
		r.place = place
		r.out.Attribute(name, value)
	}}
}

func (k *compiler) comment(e element) op {
	text := k.detachedBody(e.items()).asText()
	return op{run: func(r *run, n node) { r.out.Comment(text(r, n)) }}
}

func (k *compiler) processingInstruction(e element) op {
	name, text, place := k.valueTemplate(e, e.get("name")).text, k.detachedBody(e.items()).asText(), k.place(e)
	return op{run: func(r *run, n node) {
		target := name(r, n)
		if r.place = place; !tree.IsName(target) || strings.EqualFold(target, "xml") {
			xpath.Failf("%.60q is not a valid name for a processing instruction", target)
		}
		r.out.Instruction(r.name("", target, ""), text(r, n))
	}}
}

func (k *compiler) copy(e element) op {
	body, place := k.detachedBody(e.items()), k.place(e)
	content := sequence(append(k.useSets(e, e.get("use-attribute-sets")), body)).run
	return op{run: func(r *run, n node) {
		switch r.place = place; n.Kind() {
		case tree.Document:
			body.run(r, n)
		case tree.Element:
			r.out.startCopy(n)
			content(r, n)
			r.out.End()
		case tree.Text:
			r.out.Text(n.Value())
		default:
			r.out.copy(n)
		}
	}}
}

func (k *compiler) copyOf(e element) op {
	x := k.expr(e, e.get("select"))
	if x.Type < xpath.NodeSet {
		return computedText(x)
	}
	return op{run: func(r *run, n node) {
		base := len(r.Stack)
		v := x.value(r, n)
		if len(v.Nodes) == 0 {
			r.out.Text(v.String())
		}
		for _, source := range v.Nodes {
			r.out.copy(source)
		}
		r.Stack = r.Stack[:base]
	}}
}

// attributeSet is all the definitions of one name, by rising precedence.
type attributeSet struct{ parts []*template }

func (k *compiler) declareAttributeSet(e element) func() {
	name, t := k.key(e, e.get("name")), new(template)
	if k.sets[name] == nil {
		k.sets[name] = new(attributeSet)
	}
	k.sets[name].parts = append(k.sets[name].parts, t)
	return func() {
		attributes := slices.DeleteFunc(e.items(), func(i item) bool { return i.text != "" })
		k.finish(t, sequence(append(k.useSets(e, e.get("use-attribute-sets")), k.body(attributes))).run)
	}
}

func (k *compiler) useSets(e element, names string) (ops []op) {
	for _, name := range tree.Fields(names) {
		set := k.sets[k.key(e, name)]
		if set == nil {
			k.problemf(e, "there is no attribute set named %s", name)
			continue
		}
		for _, t := range set.parts {
			ops = append(ops, op{run: func(r *run, n node) { t.call(r, n, nil) }})
		}
	}
	return ops
}
