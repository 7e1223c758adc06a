package yamlmap

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"trestle/internal/schema"
	"trestle/internal/setting"
	"trestle/internal/xml/tree"
	"trestle/internal/xml/xpath"
	"trestle/internal/xml/xsd"
	"trestle/internal/xml/xslt"
)

// generator writes the stylesheet of one map.
type generator struct {
	out                        tree.Builder
	schemas                    *schema.Catalog
	namespaces                 map[string]string // by prefix
	generated                  map[string]string // prefixes made up for the result
	sourceSchema, targetSchema *xsd.Schema
	document                   *place // of the source, if it has a schema
	problems                   []error
}

// scope is what a schema says of the context node and the variables at some point of a map.
type scope struct {
	context   places
	variables map[string]places
}

func (s scope) with(name string, value places) scope {
	all := map[string]places{}
	maps.Copy(all, s.variables)
	all[name], s.variables = value, all
	return s
}

const ownPrefix = "trestle"

var (
	placeName = tree.NewName(xslt.ExtensionNamespace, "place", ownPrefix)
	valueName = tree.NewName(xslt.ExtensionNamespace, "value", ownPrefix)
	groupName = tree.NewName(xslt.ExtensionNamespace, "group", ownPrefix)
)

func (g *generator) report(at *setting.Node, err error) {
	if err != nil {
		g.problems = append(g.problems, at.Blame(err))
	}
}

func (g *generator) name(space, local string) *tree.Name {
	if space == "" || space == tree.InstanceNamespace {
		return tree.NewName(space, local, "xsi")
	}
	for _, prefix := range slices.Sorted(maps.Keys(g.namespaces)) {
		if g.namespaces[prefix] == space {
			return tree.NewName(space, local, prefix)
		}
	}
	for n := 0; ; n++ {
		prefix := fmt.Sprint("ns", n)
		if bound := cmp.Or(g.namespaces[prefix], g.generated[prefix], space); bound == space {
			g.generated[prefix] = space
			return tree.NewName(space, local, prefix)
		}
	}
}

// open starts an XSLT element with pairs of attribute names and values.
func (g *generator) open(local string, attributes ...string) {
	g.out.Start(tree.NewName(xslt.Namespace, local, "xsl"))
	for pair := range slices.Chunk(attributes, 2) {
		g.out.Attribute(tree.NewName("", pair[0], ""), pair[1])
	}
}

// blame makes errors in the element just opened name a line and a field.
func (g *generator) blame(at *setting.Node, field string) {
	g.out.Attribute(placeName, strings.TrimSuffix(at.Place.String()+": "+field, ": "))
}

func (g *generator) begin(d *document) {
	g.out.Begin()
	g.open("stylesheet")
	g.out.Declare(tree.NewName("", ownPrefix, ""), xslt.ExtensionNamespace)
	for _, entry := range d.Namespaces {
		if !tree.IsName(entry.Name) || entry.Value == "" || slices.Contains([]string{"xsl", "xml", "xmlns", ownPrefix}, entry.Name) {
			g.report(entry.Node, fmt.Errorf("%q cannot be a prefix for %q", entry.Name, entry.Value))
		}
		g.namespaces[entry.Name] = entry.Value
		g.out.Declare(tree.NewName("", entry.Name, ""), entry.Value)
	}
	g.out.Attribute(tree.NewName("", "version", ""), "1.0")
	g.open("output", "method", "xml", "omit-xml-declaration", "yes")
	g.out.End()
	g.open("template", "match", "/")
	g.open("for-each", "select", "*")
}

func (g *generator) finish() *tree.Doc {
	for range len([...]string{"root", "for-each", "template", "stylesheet"}) {
		g.out.End()
	}
	return g.out.Finish()
}

func (g *generator) resolve(prefix string) (string, bool) {
	space, ok := g.namespaces[prefix]
	return space, ok
}

// expression checks an expression, and returns its text and the places in the source that it selects.
func (g *generator) expression(node *setting.Node, field string, at scope) (string, places) {
	source := node.Text
	if node.Plain && (source == "true" || source == "false") {
		source += "()"
	}
	if node.Shape != setting.Scalar {
		g.report(node, fmt.Errorf("%s: expected an XPath expression", field))
		return "", nil
	}
	syntax, err := xpath.Parse(source, xpath.Options{AnyNamespace: true, Namespace: g.resolve})
	if err = errors.Join(err, tree.CheckText(source)); err != nil {
		g.report(node, fmt.Errorf("%s: %w", field, err))
		return source, nil
	}
	c := checker{schema: g.sourceSchema, document: g.document, report: func(err error) { g.report(node, fmt.Errorf("%s: %w", field, err)) }}
	return source, c.follow(syntax, at)
}

func (g *generator) variables(node *setting.Node, field string, at scope) scope {
	if node == nil {
		return at
	}
	if node.Shape != setting.Mapping {
		g.report(node, errors.New("let takes names, each with its expression"))
		return at
	}
	for _, item := range node.Items {
		about := strings.TrimPrefix(field+": $"+item.Key, ": ")
		source, value := g.expression(item, about, at)
		g.open("variable", "name", item.Key, "select", source)
		g.blame(item, about)
		g.out.End()
		at = at.with(item.Key, value)
	}
	return at
}

// fields writes the attributes and children of an element, which a schema may declare.
func (g *generator) fields(node *setting.Node, parent *xsd.Element, at scope) {
	if node.Shape != setting.Mapping {
		g.report(node, errors.New("fields takes names, each with its expression or settings"))
		return
	}
	var targets []target
	for _, item := range node.Items {
		if t, err := g.target(item, parent); err != nil {
			g.report(item, err)
		} else {
			targets = append(targets, t)
		}
	}
	slices.SortStableFunc(targets, func(a, b target) int { return a.rank - b.rank })
	for _, t := range targets {
		alternatives := []*setting.Node{t.node}
		if t.node.Shape == setting.List {
			alternatives = t.node.Items
		}
		for _, one := range alternatives {
			if f, err := readField(t.node.Key, one); err != nil {
				g.report(one, err)
			} else {
				g.field(t, f, at)
			}
		}
	}
}

func (g *generator) field(t target, f *field, at scope) {
	key := t.node.Key
	if f.Each != nil {
		at = g.each(f, key, at)
		defer g.out.End()
	}
	if f.Let != nil || f.Default != nil {
		g.open("if", "test", "true()") // to end the variables' scope
		defer g.out.End()
	}
	at = g.variables(f.Let, key, at)
	if f.If != nil {
		test, _ := g.expression(f.If, key, at)
		g.open("if", "test", "if("+test+", true(), false())") // for the check that if() makes
		g.blame(f.If, key)
		defer g.out.End()
	}
	value := g.value(f, key, at)
	if t.isAttribute {
		g.attribute(t, f, value)
	} else {
		g.element(t, f, value, at)
	}
}

// each opens the loop of a field, and returns the scope inside it.
func (g *generator) each(f *field, key string, at scope) scope {
	source, selected := g.expression(f.Each, key, at)
	g.open("for-each", "select", source)
	g.blame(f.Each, key)
	if at.context = selected; f.Group != nil {
		by, _ := g.expression(f.Group, key, at)
		g.out.Attribute(groupName, by)
		at = at.with("group", selected)
	}
	for _, node := range f.Sort {
		by, order := *node, "ascending"
		if text, ok := strings.CutSuffix(by.Text, " descending"); ok {
			by.Text, order = text, "descending"
		}
		source, sorted := g.expression(&by, key, at)
		dataType := xslt.ValueOrder
		if sorted.areNumbers() {
			dataType = "number"
		}
		g.open("sort", "select", source, "order", order, "data-type", dataType)
		g.blame(node, key)
		g.out.End()
	}
	return at
}

// value returns the expression for a field's text, or "" if it has none.
func (g *generator) value(f *field, key string, at scope) string {
	if f.Value == nil {
		return ""
	}
	source, _ := g.expression(f.Value, key, at)
	if f.Default == nil {
		return source
	}
	g.open("variable", "name", ownPrefix+":default")
	g.text(f.Value, *f.Default)
	g.out.End()
	return "coalesce(" + source + ", string($" + ownPrefix + ":default))"
}

func (g *generator) text(at *setting.Node, text string) {
	g.report(at, tree.CheckText(text))
	g.open("text")
	g.out.Text(text)
	g.out.End()
}

func (g *generator) attribute(t target, f *field, value string) {
	if f.Fields != nil {
		g.report(f.Fields, fmt.Errorf("%s is an attribute, and so has no fields", t.node.Key))
	}
	g.open("attribute", "name", t.name.Qualified(), "namespace", strings.NewReplacer("{", "{{", "}", "}}").Replace(t.name.Space))
	if f.Value != nil {
		g.out.Attribute(valueName, value)
		g.blame(f.Value, t.node.Key)
	} else if f.Text != nil {
		g.text(t.node, *f.Text)
	}
	g.out.End()
}

func (g *generator) element(t target, f *field, value string, at scope) {
	g.out.Start(t.name)
	if f.Value != nil {
		g.out.Attribute(valueName, value)
		g.blame(f.Value, t.node.Key)
	}
	if f.Fields != nil {
		g.fields(f.Fields, t.element, at)
	}
	if f.Text != nil {
		g.text(t.node, *f.Text)
	}
	g.out.End()
}
