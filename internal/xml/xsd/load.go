package xsd

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"regexp"
	"slices"
	"strings"

	"trestle/internal/project"
	"trestle/internal/xml/tree"
)

// maxSchemaDepth bounds chains of includes, derivations and nested groups.
const maxSchemaDepth = 500

// Loader loads schemas from a project, reading each file once. It is not safe for concurrent use.
type Loader struct {
	project  *project.Project
	parser   tree.Parser
	docs     map[string]*tree.Doc
	patterns map[string]*regexp.Regexp
}

// NewLoader returns a loader that reads nothing but the files of p.
func NewLoader(p *project.Project) *Loader {
	return &Loader{
		project: p, parser: tree.Parser{KeepLines: true},
		docs: map[string]*tree.Doc{}, patterns: map[string]*regexp.Regexp{},
	}
}

// Load loads the schema in a file. An import or include that is not found is an error only if
// something in it is needed, since BizTalk's schemas import others that are compiled into BizTalk.
// The files in also are loaded as if it imported them.
func (l *Loader) Load(path string, also ...string) (*Schema, error) {
	doc, err := l.read(path)
	if err != nil {
		return nil, err
	}
	return l.LoadNode(path, doc, doc.RootElement(), also...)
}

// LoadNode loads an xs:schema element that is part of the file at path.
func (l *Loader) LoadNode(path string, doc *tree.Doc, root tree.Node, also ...string) (*Schema, error) {
	b := &builder{
		Loader: l, sources: map[[2]string]bool{}, definitions: map[symbol]*definition{},
		elements: map[site]*Element{}, types: map[site]*Type{}, groups: map[site]*Group{},
		attributeSets: map[site]*attributeSet{}, constraints: map[tree.Key]*constraint{},
	}
	main := b.open(path, doc, root, "")
	for _, other := range also {
		doc, err := l.read(other)
		if err != nil {
			return nil, err
		}
		b.open(other, doc, doc.RootElement(), "")
	}
	for _, space := range slices.Sorted(maps.Keys(wellKnown)) {
		b.supply(space)
	}
	if b.err != nil {
		return nil, b.err
	}
	schema := b.build(main)
	if b.err != nil {
		return nil, b.err
	}
	return schema, nil
}

func (l *Loader) read(path string) (*tree.Doc, error) {
	if doc := l.docs[path]; doc != nil {
		return doc, nil
	}
	data, err := fs.ReadFile(l.project, path)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", l.project.Show(path), cause(err))
	}
	doc, err := l.parser.Parse(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", l.project.Show(path), err)
	}
	l.docs[path] = doc
	return doc, nil
}

func cause(err error) error {
	if failed, ok := errors.AsType[*fs.PathError](err); ok {
		return failed.Err
	}
	return err
}

// symbol names a top-level component. Simple and complex types share the kind "type".
type symbol struct {
	kind string
	name tree.Key
}

type definition struct {
	site
	symbol
	replaced *definition // by xs:redefine
}

// builder makes one Schema. After its first error it goes on with stand-ins, so that no caller checks.
type builder struct {
	*Loader
	err     error
	depth   int
	sources map[[2]string]bool // by path and target namespace
	files   []string
	missing []string // locations not found

	definitions map[symbol]*definition
	order       []*definition

	// A nil entry marks a component that is being built: meeting one again is a cycle.
	elements      map[site]*Element
	types         map[site]*Type
	groups        map[site]*Group
	attributeSets map[site]*attributeSet
	constraints   map[tree.Key]*constraint

	declared []declared // elements, whose types are built last since they may be recursive
	finished int        // how many of those have their types
	complex  []site
	places   int
}

func (b *builder) fail(at site, format string, args ...any) {
	if b.err == nil {
		b.err = fmt.Errorf("%s:%d: %s", b.project.Show(at.path), at.doc.Line(at.node), fmt.Sprintf(format, args...))
	}
}

// descend counts a level of recursion, which the caller ends with ascend whatever the answer.
func (b *builder) descend(at site) bool {
	if b.depth++; b.depth > maxSchemaDepth {
		b.fail(at, "definitions depend on each other more deeply than the limit of %d", maxSchemaDepth)
	}
	return b.err == nil
}

func (b *builder) ascend() { b.depth-- }

// open gathers the definitions of a schema element, then those of the files it names.
func (b *builder) open(path string, doc *tree.Doc, root tree.Node, includedIn string) site {
	at := site{&source{path: path, doc: doc, root: root}, root}
	if name := doc.Name(root); name.Space != Namespace || name.Local != "schema" {
		b.fail(at, "this is not an XML Schema: its root is %s", name.MessageType())
	}
	if at.target = at.get("targetNamespace"); at.target == "" {
		at.target, at.chameleon = includedIn, true
	}
	defer b.ascend()
	id := [2]string{path, at.target}
	if !b.descend(at) || b.sources[id] {
		return at
	}
	b.sources[id] = true
	if path != "" {
		b.files = append(b.files, path)
	}
	for child := range at.children {
		b.define(child, false)
	}
	for child := range at.children {
		switch child.kind() {
		case "import":
			b.follow(child, "")
		case "include":
			b.follow(child, at.target)
		case "redefine":
			b.follow(child, at.target)
			for replacement := range child.children {
				b.define(replacement, true)
			}
		}
	}
	return at
}

func (b *builder) follow(at site, includedIn string) {
	location := at.get("schemaLocation")
	if location == "" {
		return
	}
	path, _, err := b.project.Resolve(at.path, location)
	if err != nil {
		b.missing = append(b.missing, location)
		return
	}
	doc, err := b.read(path)
	if err != nil {
		b.fail(at, "%v", err)
		return
	}
	b.open(path, doc, doc.RootElement(), includedIn)
}

// supply adds a well-known schema, unless a file has defined its namespace.
func (b *builder) supply(space string) {
	for id := range b.sources {
		if id[1] == space {
			return
		}
	}
	doc := wellKnownDocs()[space]
	b.open("", doc, doc.RootElement(), "")
}

var symbolKinds = map[string]string{
	"simpleType": "type", "complexType": "type", "element": "element",
	"attribute": "attribute", "group": "group", "attributeGroup": "attributeGroup",
}

func (b *builder) define(at site, redefines bool) {
	kind := symbolKinds[at.kind()]
	if kind == "" {
		return
	}
	d := &definition{site: at, symbol: symbol{kind, tree.KeyOf(at.target, at.get("name"))}}
	earlier := b.definitions[d.symbol]
	switch {
	case earlier == nil:
		b.definitions[d.symbol] = d
		b.order = append(b.order, d)
	case redefines:
		replaced := *earlier
		earlier.site, earlier.replaced = at, &replaced
	case earlier.source == at.source:
		b.fail(at, "the %s %s is defined twice", kind, at.get("name"))
	}
	// Projects often hold copies of a common file. The first copy's definitions serve.
}

// expand resolves a qualified name in an attribute of at.
func (b *builder) expand(at site, qualified string) (space, local string) {
	prefix, local, _ := tree.SplitName(qualified)
	space, ok := at.doc.Resolve(at.node, prefix)
	if !ok {
		b.fail(at, "the prefix of %s is not declared", qualified)
	}
	if space == "" && at.chameleon {
		space = at.target
	}
	return space, local
}

// find returns the definition that a qualified name refers to, or fails and returns no site.
func (b *builder) find(at site, kind, qualified string) site {
	space, local := b.expand(at, qualified)
	wanted := symbol{kind, tree.KeyOf(space, local)}
	if b.definitions[wanted] == nil && space != at.target && b.err == nil {
		b.openNeighbour(at.path, wanted)
	}
	d := b.definitions[wanted]
	if d == nil {
		hint := ""
		if len(b.missing) > 0 {
			hint = "; these files were not found: " + strings.Join(b.missing, ", ")
		}
		b.fail(at, "no %s %s is defined in %s%s", kind, local, describeSpace(space), hint)
		return site{}
	}
	for newer := d; newer.replaced != nil; newer = newer.replaced {
		if refersToOriginal(at, newer.site) {
			return newer.replaced.site
		}
	}
	return d.site
}

// openNeighbour opens the one schema beside a file that defines what the file lacks. Visual Studio saves the
// schemas of a web service side by side, and leaves their imports pointing at the service or at nothing.
func (b *builder) openNeighbour(path string, wanted symbol) {
	var definers []site
	for _, neighbour := range b.project.SchemasBeside(path) {
		doc, err := b.read(neighbour)
		if err != nil {
			continue
		}
		at := site{&source{path: neighbour, doc: doc}, doc.RootElement()}
		if at.get("targetNamespace") != wanted.name.Value()[0] {
			continue
		}
		for child := range at.children {
			if symbolKinds[child.kind()] == wanted.kind && child.get("name") == wanted.name.Value()[1] {
				definers = append(definers, at)
			}
		}
	}
	if len(definers) == 1 {
		b.open(definers[0].path, definers[0].doc, definers[0].node, "")
	}
}

// refersToOriginal reports whether a reference lies in a redefinition, and in none of its local elements.
func refersToOriginal(reference, redefinition site) bool {
	for reference.source == redefinition.source && reference.node > redefinition.node && reference.kind() != "element" {
		reference.node = reference.doc.Parent(reference.node)
	}
	return reference == redefinition
}

func (b *builder) build(main site) *Schema {
	s := &Schema{
		Path: main.path, Namespace: main.target, Info: main.info(),
		elements: map[tree.Key]*Element{}, attributes: map[tree.Key]*Attribute{}, types: map[tree.Key]*Type{},
	}
	var globals []*Element
	for i := 0; i < len(b.order); i++ { // a neighbour may add to the order
		switch d := b.order[i]; d.symbol.kind {
		case "element":
			e := b.element(d.site, true)
			s.elements[d.name], globals = e, append(globals, e)
			if d.target == s.Namespace {
				s.Elements = append(s.Elements, e)
			}
		case "attribute":
			s.attributes[d.name] = b.attribute(d.site, true)
		case "type":
			s.types[d.name] = b.typeAt(d.site)
		}
		b.finishElements()
	}
	b.notePlainElements()
	if b.err == nil {
		noteSubstitutes(globals)
		b.compileModels()
		b.linkConstraints()
	}
	s.Files, s.keyed = b.files, len(b.constraints) > 0
	return s
}
