package mapping

import (
	"trestle/internal/mapping/script"
	"trestle/internal/xml/tree"
	"trestle/internal/xml/xpath"
	"trestle/internal/xml/xslt"
)

// compile compiles a stylesheet with its C#. classes binds namespaces to helper classes.
// builtIn, if set, supplies the functions that no script or class has.
func (l *loader) compile(doc *tree.Doc, path string, classes map[string]string, builtIn func(*tree.Name) xpath.Function) (*xslt.Stylesheet, error) {
	host := script.New(l.files, l.path)
	for namespace, class := range classes {
		host.Bind(namespace, class)
	}
	function := func(name *tree.Name) xpath.Function {
		if builtIn != nil {
			if f := builtIn(name); f.Build != nil && !host.Has(name) {
				return f
			}
		}
		return host.Function(name)
	}
	return xslt.Compile(doc, xslt.Options{Path: path, Open: l.open, Script: host.Script, Function: function})
}
