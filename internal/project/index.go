package project

import (
	"io/fs"
	"path"
	"strings"

	"trestle/internal/xml/tree"
)

// maxIndexed stops the search for project files where the folder is far larger than any solution.
const maxIndexed = 200_000

// index is what a walk over the whole project finds.
type index struct {
	items   []item
	schemas []string
	code    []string
	flows   []string
}

// item is a file that a project compiles into a .NET type.
type item struct{ file, namespace, name string }

func (p *Project) readIndex() *index {
	x, visited := new(index), 0
	// A folder that cannot be read holds nothing that could be loaded.
	_ = fs.WalkDir(p, p.home, func(file string, entry fs.DirEntry, err error) error {
		switch visited++; {
		case visited > maxIndexed:
			return fs.SkipAll
		case err != nil || entry.IsDir() && file != p.home && strings.HasPrefix(entry.Name(), "."):
			return fs.SkipDir
		case hasExtension(file, ".btproj"):
			x.items = append(x.items, p.readItems(file)...)
		case hasExtension(file, ".cs"):
			x.code = append(x.code, file)
		case hasExtension(file, ".odx"):
			x.flows = append(x.flows, file)
		case hasExtension(file, ".xsd"):
			x.schemas = append(x.schemas, file)
		}
		return nil
	})
	return x
}

func hasExtension(file, extension string) bool { return strings.EqualFold(path.Ext(file), extension) }

// readItems reads a project file of MSBuild's form, or of the form before BizTalk 2009.
// One that cannot be read names no types, and whoever needs one of them says so.
func (p *Project) readItems(projectFile string) []item {
	data, err := fs.ReadFile(p, projectFile)
	if err != nil {
		return nil
	}
	doc, err := tree.Parse(data)
	if err != nil {
		return nil
	}
	var items []item
	for n := range tree.Node(doc.Len()) {
		if doc.Kind(n) != tree.Element {
			continue
		}
		location, name := property(doc, n, "Include")+property(doc, n, "RelPath"), property(doc, n, "TypeName")
		if location == "" || name == "" {
			continue
		}
		if file, ok := p.relative(projectFile, location); ok {
			items = append(items, item{file, property(doc, n, "Namespace"), name})
		}
	}
	return items
}

// property returns the attribute or child element of a name.
func property(doc *tree.Doc, n tree.Node, name string) string {
	if value, ok := doc.Attribute(n, "", name); ok {
		return value
	}
	for child := range doc.Elements(n) {
		if doc.Name(child).Local == name {
			return strings.TrimSpace(doc.Value(child))
		}
	}
	return ""
}

// byTypeName prefers the file nearest to from, since a repository may hold several copies of a project.
// Where no project file lists the type, it is the only schema that is named after it, as Visual Studio would name it.
func (x *index) byTypeName(from, typeName string) (file string, ok bool) {
	listed := map[string]bool{}
	for _, item := range x.items {
		listed[item.file] = true
		full := strings.TrimPrefix(item.namespace+"."+item.name, ".")
		if strings.EqualFold(full, typeName) && (!ok || sharedFolders(from, item.file) > sharedFolders(from, file)) {
			file, ok = item.file, true
		}
	}
	if ok {
		return file, true
	}
	matches := 0
	for _, schema := range x.schemas {
		if !listed[schema] && strings.EqualFold(path.Base(schema), typeName[strings.LastIndex(typeName, ".")+1:]+".xsd") {
			file = schema
			matches++
		}
	}
	return file, matches == 1
}

func sharedFolders(a, b string) int {
	shared := 0
	for i := 0; i < len(a) && i < len(b) && a[i] == b[i]; i++ {
		if a[i] == '/' {
			shared++
		}
	}
	return shared
}
