package xslt

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"trestle/internal/xml/tree"
)

// maxFiles bounds imports and includes, which can multiply without a cycle.
const maxFiles = 1000

// declaration is a top-level element.
type declaration struct {
	element
	precedence int
	imported   int // the lowest precedence among the stylesheets that its own imports
}

// load reads a stylesheet and those that it imports, listing their declarations by rising precedence.
func (k *compiler) load(f *file, within []string) {
	imported := k.precedence
	for _, e := range k.topLevel(f, within) {
		k.declarations = append(k.declarations, declaration{e, k.precedence, imported})
	}
	k.precedence++
}

// topLevel returns the declarations of a file and of those that it includes, and loads their imports.
func (k *compiler) topLevel(f *file, within []string) (elements []element) {
	root := element{f, f.doc.RootElement()}
	k.sheet.documents.add(f)
	if !root.is("stylesheet") && !root.is("transform") {
		if _, ok := root.directive("version"); !ok {
			k.problemf(root, "<%s> does not begin an XSLT stylesheet", root.name().Qualified())
			return nil
		}
		return []element{root}
	}
	k.checkAttributes(root)
	within = append(slices.Clip(within), f.path)
	for e := range root.children {
		switch {
		case e.name().Space == Namespace && !k.checkAttributes(e):
		case e.is("import"):
			if other := k.open(e, within); other != nil {
				k.load(other, within)
			}
		case e.is("include"):
			if other := k.open(e, within); other != nil {
				elements = append(elements, k.topLevel(other, within)...)
			}
		default:
			elements = append(elements, e)
		}
	}
	return elements
}

func (k *compiler) open(e element, within []string) *file {
	f, err := k.sheet.documents.get(e.path, e.get("href"))
	switch k.opened++; {
	case err != nil:
		k.problem(e, err)
	case slices.Contains(within, f.path):
		k.problemf(e, "%s imports or includes itself", f.path)
	case k.opened > maxFiles:
		k.problemf(e, "the stylesheet imports and includes more than the limit of %d files", maxFiles)
	default:
		return f
	}
	return nil
}

func (k *compiler) compileDeclarations() {
	var bodies []func()
	for _, d := range k.declarations {
		if body := k.declare(d); body != nil {
			bodies = append(bodies, body)
		}
	}
	for _, body := range bodies {
		k.scope = new(scope)
		body()
	}
	for _, m := range k.modes {
		m.index()
	}
	slices.Reverse(k.sheet.spaces)
	slices.SortStableFunc(k.sheet.spaces, func(a, b spaceRule) int {
		return cmp.Or(b.precedence-a.precedence, cmp.Compare(b.Priority, a.Priority))
	})
	k.sheet.roots = k.roots.result()
}

// declare makes a declaration's name known, and returns what compiles its body once all names are.
func (k *compiler) declare(d declaration) func() {
	switch name := d.name(); {
	case d.doc.Parent(d.at) == tree.Root:
		return func() { k.simplifiedStylesheet(d) }
	case name.Space == MicrosoftNamespace && name.Local == "script":
		k.script(d.element)
		return nil
	case name.Space != Namespace:
		return nil
	}
	switch d.name().Local {
	case "template":
		return k.declareTemplate(d)
	case "variable", "param":
		return k.declareGlobal(d)
	case "key":
		return k.declareKey(d.element)
	case "attribute-set":
		return k.declareAttributeSet(d.element)
	case "output":
		k.declareOutput(d.element)
	case "decimal-format":
		k.declareSymbols(d.element)
	case "strip-space", "preserve-space":
		k.declareSpaces(d)
	case "namespace-alias":
		k.aliases[k.aliasPrefix(d.element, "stylesheet-prefix").space] = k.aliasPrefix(d.element, "result-prefix")
	default:
		if !d.isForwardsCompatible() {
			k.problemf(d.element, "xsl:%s is not a declaration of XSLT 1.0", d.name().Local)
		}
	}
	return nil
}

func (k *compiler) aliasPrefix(e element, attribute string) binding {
	prefix := strings.TrimPrefix(e.get(attribute), "#default")
	space, ok := e.resolve(prefix)
	if !ok {
		k.problemf(e, "the prefix %q is not declared", prefix)
	}
	return binding{prefix, space}
}

func (k *compiler) script(e element) {
	space, ok := e.resolve(e.get("implements-prefix"))
	if !ok || !e.has("implements-prefix") {
		k.problem(e, errors.New("msxsl:script needs implements-prefix, naming a declared prefix"))
		return
	}
	if k.Script == nil {
		return // each call of its functions is reported
	}
	s := Script{Namespace: space, Language: e.get("language"), Source: e.doc.Value(e.at), Path: e.path}
	s.Line = e.doc.Line(e.doc.Content(e.at))
	s.Place, _ = e.extension("place")
	for child := range e.children {
		if child.name().Local == "using" {
			s.Usings = append(s.Usings, child.get("namespace"))
		} else if child.name().Local == "assembly" {
			s.Assemblies = append(s.Assemblies, cmp.Or(child.get("name"), child.get("href")))
		}
	}
	if err := k.Script(s); err != nil {
		k.problem(e, err)
	}
}
