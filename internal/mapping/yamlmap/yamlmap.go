// Package yamlmap turns a YAML map into a stylesheet, and supplies the functions that such maps use.
package yamlmap

import (
	"errors"
	"fmt"
	"strings"

	"trestle/internal/schema"
	"trestle/internal/setting"
	"trestle/internal/xml/tree"
	"trestle/internal/xml/xpath"
	"trestle/internal/xml/xsd"
	"trestle/internal/xml/xslt"
)

// Map is a YAML map, ready for xslt.Compile with Options.
type Map struct {
	Sources []xpath.Test
	Target  string
	XSLT    *tree.Doc
}

// document declares the top-level keys of a map.
type document struct {
	To         string                `key:"to" required:"true" help:"The message type to make: namespace#root, or a root in no namespace."`
	From       string                `key:"from" help:"The message type to take. Without it, the map takes any."`
	Namespaces setting.Named[string] `key:"namespaces" help:"Prefixes for the names of paths and fields."`
	Let        *setting.Node         `key:"let" help:"Variables, each with its expression."`
	Fields     *setting.Node         `key:"fields" required:"true" help:"The attributes and children of the root."`
}

// Options returns what the engine needs to run a YAML map.
func Options() xslt.Options {
	return xslt.Options{AnyNamespace: true, ImplicitParameters: true, Arithmetic: arithmetic, Order: order, Function: function}
}

// Parse reads a map, and holds it against those of its schemas that the catalog, which may be nil, has.
func Parse(file string, data []byte, schemas *schema.Catalog) (*Map, error) {
	node, err := setting.Parse(file, data)
	if err != nil {
		return nil, err
	}
	var d document
	if err := setting.Decode(node, &d); err != nil {
		return nil, err
	}
	g := &generator{schemas: schemas, namespaces: map[string]string{}, generated: map[string]string{}}
	m := &Map{Target: d.To}
	var at scope
	if d.From != "" {
		source := g.messageType(node.Get("from"))
		m.Sources = []xpath.Test{{Kind: tree.Element, Space: source.Space, Local: source.Local}}
		if found, _ := g.declared(source); found != nil { // where several schemas define it, none is the one to check
			g.sourceSchema, g.document = found.File.Schema, &place{root: found.Element}
			at.context = places{{element: found.Element, parent: g.document}}
		}
	}
	target := g.messageType(node.Get("to"))
	found, err := g.declared(target)
	g.report(node.Get("to"), err)
	var element *xsd.Element
	if found != nil {
		g.targetSchema, element = found.File.Schema, found.Element
	}

	g.begin(&d)
	at = g.variables(d.Let, "", at)
	g.out.Start(g.name(target.Space, target.Local))
	g.fields(d.Fields, element, at)
	m.XSLT = g.finish()
	return m, errors.Join(g.problems...)
}

func (g *generator) messageType(node *setting.Node) *tree.Name {
	hash := strings.LastIndexByte(node.Text, '#')
	space, local := node.Text[:max(hash, 0)], node.Text[hash+1:]
	if !tree.IsName(local) || tree.IndexIllegal(space) >= 0 {
		g.report(node, fmt.Errorf("%q is not a message type: write namespace#root, or just root", node.Text))
	}
	return tree.NewName(space, local, "")
}

func (g *generator) declared(root *tree.Name) (*schema.Type, error) {
	if g.schemas == nil {
		return nil, nil
	}
	return g.schemas.Type(root.Key)
}
