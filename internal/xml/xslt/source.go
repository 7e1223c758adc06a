package xslt

import (
	"fmt"
	"slices"
	"strings"

	"trestle/internal/xml/tree"
	"trestle/internal/xml/xpath"
)

// file is one file of a stylesheet.
type file struct {
	path string
	doc  *tree.Doc
}

// element is an element of a stylesheet.
type element struct {
	*file
	at tree.Node
}

func (e element) name() *tree.Name { return e.doc.Name(e.at) }

func (e element) is(local string) bool {
	return e.name().Space == Namespace && e.name().Local == local
}

func (e element) attribute(local string) (string, bool) { return e.doc.Attribute(e.at, "", local) }

func (e element) get(local string) string {
	value, _ := e.attribute(local)
	return value
}

func (e element) has(local string) bool {
	_, ok := e.attribute(local)
	return ok
}

func (e element) extension(local string) (string, bool) {
	return e.doc.Attribute(e.at, ExtensionNamespace, local)
}

func (e element) resolve(prefix string) (string, bool) { return e.doc.Resolve(e.at, prefix) }

// lineage iterates over e and its ancestors.
func (e element) lineage(yield func(element) bool) {
	for e.at > tree.Root && yield(e) {
		e.at = e.doc.Parent(e.at)
	}
}

// attributes iterates over the names and values of e's attributes.
func (e element) attributes(yield func(*tree.Name, string) bool) {
	for a := e.at + 1; a < e.doc.Content(e.at); a++ {
		if e.doc.Kind(a) == tree.Attribute && !yield(e.doc.Name(a), e.doc.Value(a)) {
			return
		}
	}
}

func (e element) children(yield func(element) bool) {
	for at := range e.doc.Elements(e.at) {
		if !yield(element{e.file, at}) {
			return
		}
	}
}

// directive returns an attribute such as version, which has XSLT's namespace on elements that lack it.
func (e element) directive(local string) (string, bool) {
	if e.name().Space != Namespace {
		return e.doc.Attribute(e.at, Namespace, local)
	}
	if e.is("stylesheet") || e.is("transform") {
		return e.attribute(local)
	}
	return "", false
}

// listed returns the namespaces that e and its ancestors name in a list of prefixes.
func (e element) listed(directive string) (spaces []string) {
	for holder := range e.lineage {
		prefixes, _ := holder.directive(directive)
		for _, prefix := range tree.Fields(prefixes) {
			if space, ok := holder.resolve(strings.TrimPrefix(prefix, "#default")); ok && space != "" {
				spaces = append(spaces, space)
			}
		}
	}
	return spaces
}

// isForwardsCompatible reports whether e claims a later version, and so may use what XSLT 1.0 lacks.
func (e element) isForwardsCompatible() bool {
	for holder := range e.lineage {
		if version, ok := holder.directive("version"); ok {
			return xpath.ParseNumber(version) != 1
		}
	}
	return false
}

func keepsSpace(d *tree.Doc, at tree.Node) bool {
	for ; at > tree.Root; at = d.Parent(at) {
		if value, ok := d.Attribute(at, tree.XMLNamespace, "space"); ok {
			return value == "preserve"
		}
	}
	return false
}

// item is a child element, or else text.
type item struct {
	element
	text string
}

// items returns what a template holds: its elements, and its text less comments and indentation.
func (e element) items() (items []item) {
	text := ""
	flush := func() {
		if tree.TrimSpace(text) != "" || text != "" && keepsSpace(e.doc, e.at) {
			items = append(items, item{e, text})
		}
		text = ""
	}
	for at, end := e.doc.Content(e.at), e.doc.End(e.at); at < end; at = e.doc.End(at) {
		if kind := e.doc.Kind(at); kind == tree.Text {
			text += e.doc.Value(at)
		} else if kind == tree.Element {
			flush()
			items = append(items, item{element: element{e.file, at}})
		}
	}
	flush()
	return items
}

func (e element) place() string {
	for holder := range e.lineage {
		if place, ok := holder.extension("place"); ok {
			return place
		}
	}
	if line := e.doc.Line(e.at); line > 0 {
		return fmt.Sprintf("%s:%d", e.path, line)
	}
	return e.path
}

// expand resolves a qualified name, in which no prefix means no namespace.
func (e element) expand(qualified string) (*tree.Name, error) {
	prefix, local, ok := tree.SplitName(tree.TrimSpace(qualified))
	if !ok {
		return nil, fmt.Errorf("%.60q is not a valid name", qualified)
	}
	space := ""
	if prefix != "" {
		if space, ok = e.resolve(prefix); !ok {
			return nil, fmt.Errorf("the prefix of %s is not declared", qualified)
		}
	}
	return tree.NewName(space, local, prefix), nil
}

// signatures lists the attributes of XSLT's elements. Those that end in ! are required.
var signatures = map[string]string{
	"apply-imports":   "",
	"apply-templates": "select mode",
	"attribute":       "name! namespace",
	"attribute-set":   "name! use-attribute-sets",
	"call-template":   "name!",
	"choose":          "",
	"comment":         "",
	"copy":            "use-attribute-sets",
	"copy-of":         "select!",
	"decimal-format": "name decimal-separator grouping-separator infinity minus-sign NaN percent per-mille " +
		"zero-digit digit pattern-separator",
	"element":         "name! namespace use-attribute-sets",
	"fallback":        "",
	"for-each":        "select!",
	"if":              "test!",
	"import":          "href!",
	"include":         "href!",
	"key":             "name! match! use!",
	"message":         "terminate",
	"namespace-alias": "stylesheet-prefix! result-prefix!",
	"number":          "level count from value format lang letter-value grouping-separator grouping-size",
	"otherwise":       "",
	"output": "method version encoding omit-xml-declaration standalone doctype-public doctype-system " +
		"cdata-section-elements indent media-type",
	"param":                  "name! select",
	"preserve-space":         "elements!",
	"processing-instruction": "name!",
	"sort":                   "select lang data-type order case-order",
	"strip-space":            "elements!",
	"stylesheet":             "version id extension-element-prefixes exclude-result-prefixes",
	"template":               "match name priority mode",
	"text":                   "disable-output-escaping",
	"transform":              "version id extension-element-prefixes exclude-result-prefixes",
	"value-of":               "select! disable-output-escaping",
	"variable":               "name! select",
	"when":                   "test!",
	"with-param":             "name! select",
}

// checkAttributes holds an XSLT element to its signature, and reports whether it has all that it needs.
func (k *compiler) checkAttributes(e element) bool {
	signature, known := signatures[e.name().Local]
	allowed, complete := strings.Fields(signature), true
	for i, name := range allowed {
		var required bool
		if allowed[i], required = strings.CutSuffix(name, "!"); required && !e.has(allowed[i]) {
			k.problemf(e, "xsl:%s needs the attribute %s", e.name().Local, allowed[i])
			complete = false
		}
	}
	for name := range e.attributes {
		if known && name.Space == "" && !slices.Contains(allowed, name.Local) && !e.isForwardsCompatible() {
			k.problemf(e, "xsl:%s has no attribute %s", e.name().Local, name.Local)
		}
	}
	return complete
}
