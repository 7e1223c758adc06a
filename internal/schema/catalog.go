// Package schema is an application's catalog of XML schemas, with the meaning that BizTalk gives
// to their annotations: message types, envelopes, and promoted and distinguished fields.
package schema

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"

	"trestle/internal/message"
	"trestle/internal/project"
	"trestle/internal/xml/tree"
	"trestle/internal/xml/xsd"
)

// BizTalk is the namespace of BizTalk's annotations.
const BizTalk = "http://schemas.microsoft.com/BizTalk/2003"

// chosenSchema is the property that holds the path of a message's schema, where several define its type.
const chosenSchema = "BTS.SchemaStrongName"

// Catalog is a set of schemas. It does not change, and is safe to share between goroutines.
type Catalog struct {
	project *project.Project
	files   []*File
	byPath  map[string]*File
	broken  map[string]error
	types   map[tree.Key][]*Type // more than one is an ambiguity
}

// File is one schema file.
type File struct {
	*xsd.Schema
	Note  xsd.Note // its b:schemaInfo
	Types []*Type  // one for each global element
	Root  *Type    // the one that root_reference names, else the first; nil if there is none
}

// Type is a global element of a file: a type of message.
type Type struct {
	Element     *xsd.Element
	File        *File
	MessageType string
	Promotions  []*Promotion

	bodyPath  bodyPath // of an envelope
	ambiguous bool     // another file defines it too
}

// Load loads the schemas at some paths of fsys. Its error joins one for each file that cannot be loaded;
// the catalog then serves the rest.
func Load(fsys fs.FS, paths []string) (*Catalog, error) { return LoadProject(project.New(fsys), paths) }

// LoadProject is Load for a project that is already open.
func LoadProject(p *project.Project, paths []string) (*Catalog, error) {
	c := &Catalog{project: p, byPath: map[string]*File{}, broken: map[string]error{}, types: map[tree.Key][]*Type{}}
	loader, parts := xsd.NewLoader(p), map[string]bool{}
	for _, path := range paths {
		if c.byPath[path] != nil {
			continue
		}
		loaded, err := loader.Load(path)
		if err != nil {
			c.broken[path] = err
			continue
		}
		for _, part := range loaded.Files[1:] {
			parts[part] = true
		}
		c.byPath[path] = newFile(loaded)
		c.files = append(c.files, c.byPath[path])
	}
	c.readAnnotations(loader)
	c.indexTypes()
	var problems []error
	for _, path := range slices.Sorted(maps.Keys(c.broken)) {
		if !parts[path] { // a file that another includes may lean on that one's definitions
			problems = append(problems, c.broken[path])
		}
	}
	return c, errors.Join(problems...)
}

func newFile(loaded *xsd.Schema) *File {
	f := &File{Schema: loaded, Note: loaded.Info.Find(BizTalk, "schemaInfo")}
	for _, e := range loaded.Elements {
		t := &Type{Element: e, File: f, MessageType: e.Name.MessageType()}
		if f.Root == nil || e.Name.Local == f.Note.Get("root_reference") {
			f.Root = t
		}
		f.Types = append(f.Types, t)
	}
	return f
}

func (c *Catalog) readAnnotations(loader *xsd.Loader) {
	properties := propertyFinder{c, loader}
	for _, f := range c.files {
		for _, t := range f.Types {
			if err := errors.Join(t.readBodyPath(), t.readPromotions(properties)); err != nil {
				c.broken[f.Path] = fmt.Errorf("%s:%d: %w", c.project.Show(t.Element.Path), t.Element.Line, err)
			}
		}
	}
	c.files = slices.DeleteFunc(c.files, func(f *File) bool { return c.broken[f.Path] != nil })
}

// indexTypes keeps for each name the files with the best claim to it.
func (c *Catalog) indexTypes() {
	for _, f := range c.files {
		if f.isPropertySchema() {
			continue
		}
		for _, t := range f.Types {
			key := t.Element.Name.Key
			rivals := c.types[key]
			switch {
			case len(rivals) == 0 || t.claim() > rivals[0].claim():
				c.types[key] = []*Type{t}
			case t.claim() == rivals[0].claim() && t.Element.Path != rivals[0].Element.Path:
				c.types[key] = append(rivals, t)
			}
		}
	}
	for _, f := range c.files {
		for _, t := range f.Types {
			best := c.types[t.Element.Name.Key]
			t.ambiguous = len(best) != 1 || best[0] != t
		}
	}
}

// claim ranks a root above an element that root_reference passes over, and a file's own element above one it includes.
func (t *Type) claim() int {
	claim := 0
	if t.File.Note.Get("root_reference") == "" || t.File.Root == t {
		claim += 2
	}
	if t.Element.Path == t.File.Path {
		claim++
	}
	return claim
}

func (f *File) isPropertySchema() bool { return f.Note.Get("schema_type") == "property" }

// Files returns the schemas that loaded.
func (c *Catalog) Files() []*File { return c.files }

// File returns a loaded schema by its path, in either letter case and with either kind of slash. It reads nothing.
func (c *Catalog) File(path string) (*File, error) {
	if c.byPath[path] == nil && c.broken[path] == nil {
		path = c.spelling(path)
	}
	if err := c.broken[path]; err != nil {
		return nil, err
	}
	if f := c.byPath[path]; f != nil {
		return f, nil
	}
	return nil, fmt.Errorf("there is no schema %s", path)
}

// Root returns the root type of the schema at a path, which may end in #Name to choose another of its elements.
func (c *Catalog) Root(path string) (*Type, error) {
	file, err := c.File(path)
	root := ""
	if at := strings.LastIndexByte(path, '#'); err != nil && at >= 0 {
		root = path[at+1:]
		file, err = c.File(path[:at])
	}
	if err != nil {
		return nil, err
	}
	return file.Named(root)
}

func (c *Catalog) spelling(path string) string {
	clean := project.Clean(path)
	known := slices.Concat(slices.Sorted(maps.Keys(c.byPath)), slices.Sorted(maps.Keys(c.broken)))
	if slices.Contains(known, clean) {
		return clean
	}
	if i := slices.IndexFunc(known, func(name string) bool { return strings.EqualFold(name, clean) }); i >= 0 {
		return known[i]
	}
	return path
}

// Type returns the type of a name in this file, or nil.
func (f *File) Type(name tree.Key) *Type {
	for _, t := range f.Types {
		if t.Element.Name.Key == name {
			return t
		}
	}
	return nil
}

// Expect is Type, with an error for a root element that the file does not define.
func (f *File) Expect(root *tree.Name) (*Type, error) {
	if t := f.Type(root.Key); t != nil {
		return t, nil
	}
	if f.Root == nil {
		return nil, fmt.Errorf("the schema %s defines no elements", f.Path)
	}
	return nil, fmt.Errorf("the root element is %s, expected %s", root.MessageType(), f.Root.MessageType)
}

// Named returns the type whose local name is root, or Root if that is empty.
func (f *File) Named(root string) (*Type, error) {
	if root == "" && f.Root != nil {
		return f.Root, nil
	}
	if t := f.Type(tree.KeyOf(f.Namespace, root)); t != nil {
		return t, nil
	}
	return nil, fmt.Errorf("the schema %s has no root element %s", f.Path, root)
}

// Type returns the type of a root element, or nil if no schema defines it. It is an error if several do.
func (c *Catalog) Type(name tree.Key) (*Type, error) {
	switch types := c.types[name]; len(types) {
	case 0:
		return nil, nil
	case 1:
		return types[0], nil
	default:
		return nil, fmt.Errorf("both %s and %s define %s: name the schema by its path",
			c.project.Show(types[0].File.Path), c.project.Show(types[1].File.Path), types[0].MessageType)
	}
}

// KeyOf returns the name of the root element of a message type, which is namespace#root or just root.
func KeyOf(messageType string) tree.Key {
	at := strings.LastIndexByte(messageType, '#')
	return tree.KeyOf(messageType[:max(at, 0)], messageType[at+1:])
}

// Of returns the type of a message whose body is doc: from the schema that decoded it, or else as Type does.
func (c *Catalog) Of(m *message.Message, doc *tree.Doc) (*Type, error) {
	root := doc.RootElement()
	if root == tree.None {
		return nil, nil
	}
	name := doc.Name(root).Key
	if path, ok := m.Own.Get(chosenSchema); ok && c.byPath[path.Text] != nil {
		if t := c.byPath[path.Text].Type(name); t != nil {
			return t, nil
		}
	}
	return c.Type(name)
}

// Undefined returns the error for a root element that no schema defines.
func (c *Catalog) Undefined(name *tree.Name) error {
	for _, f := range c.files {
		for _, t := range f.Types {
			if strings.EqualFold(t.Element.Name.Local, name.Local) && !f.isPropertySchema() {
				return fmt.Errorf("no schema defines %s; the nearest is %s, in %s", name.MessageType(), t.MessageType, c.project.Show(f.Path))
			}
		}
	}
	return fmt.Errorf("no schema defines %s", name.MessageType())
}
