// Package project finds the files that Visual Studio's BizTalk projects refer to.
package project

import (
	"fmt"
	"io/fs"
	"net/url"
	"path"
	"slices"
	"strings"
	"sync"
)

// Project is a tree of files. Paths in it are those of io/fs. It is safe to share between goroutines.
type Project struct {
	fs.FS
	home  string // the folder that is searched for project files
	shown func(file string) string
	index func() *index
	// declared lists the C# files by the names of their types.
	declared func() map[string][]string
}

// New returns the project in fsys. It reads nothing until a location is not found as written.
func New(fsys fs.FS) *Project {
	p := &Project{FS: fsys, home: ".", shown: func(file string) string { return file }}
	p.index, p.declared = sync.OnceValue(p.readIndex), sync.OnceValue(p.readDeclared)
	return p
}

// Show returns a path as the user would write it.
func (p *Project) Show(file string) string { return p.shown(file) }

// Resolve finds the file that the file at from means by location: a relative path with either kind
// of slash and any letter case, or the .NET type name of a compiled schema. root is the element that
// a type name's +Root suffix picks. A web address is never fetched: it means the file of that name
// beside from. The error for a file that is not there wraps fs.ErrNotExist.
func (p *Project) Resolve(from, location string) (file, root string, err error) {
	if file, ok := p.relative(from, location); ok {
		return file, "", nil
	}
	if !strings.ContainsAny(location, `/\`) {
		name, _, _ := strings.Cut(location, ",") // an assembly name may follow
		name, root, _ = strings.Cut(name, "+")
		if file, ok := p.index().byTypeName(from, name); ok {
			return file, root, nil
		}
	}
	return "", "", fmt.Errorf("%s: %w", location, fs.ErrNotExist)
}

// SchemasBeside lists the .xsd files in the folder of a file.
func (p *Project) SchemasBeside(file string) []string {
	entries, _ := fs.ReadDir(p, path.Dir(file)) // a folder that cannot be listed holds none
	var schemas []string
	for _, entry := range entries {
		if hasExtension(entry.Name(), ".xsd") {
			schemas = append(schemas, path.Join(path.Dir(file), entry.Name()))
		}
	}
	return schemas
}

// Orchestrations lists the .odx files, those nearest to a file first.
func (p *Project) Orchestrations(near string) []string {
	return slices.SortedStableFunc(slices.Values(p.index().flows), func(a, b string) int { return Distance(near, a) - Distance(near, b) })
}

// Distance counts the folders to go up from a file before another lies below.
func Distance(from, to string) int {
	return strings.Count(from, "/") - sharedFolders(from, to)
}

// TypeName returns the .NET namespace and type name that a project file gives to a file, if any does.
func (p *Project) TypeName(file string) (namespace, name string, ok bool) {
	for _, item := range p.index().items {
		if item.file == file {
			return item.namespace, item.name, true
		}
	}
	return "", "", false
}

func (p *Project) relative(from, location string) (file string, ok bool) {
	location = Clean(location)
	if strings.Contains(location, ":") || strings.HasPrefix(location, "/") {
		location = path.Base(location)
	}
	if file, ok := p.find(path.Join(path.Dir(from), location)); ok {
		return file, true
	}
	unescaped, err := url.PathUnescape(location)
	if err != nil || unescaped == location {
		return "", false
	}
	return p.find(path.Join(path.Dir(from), unescaped))
}

func (p *Project) find(name string) (string, bool) {
	file, ok := matchCase(p.FS, name)
	if !ok {
		return "", false
	}
	info, err := fs.Stat(p.FS, file)
	return file, err == nil && !info.IsDir()
}

// matchCase returns the spelling that fsys has for a path.
func matchCase(fsys fs.FS, name string) (string, bool) {
	if !fs.ValidPath(name) {
		return "", false
	}
	if _, err := fs.Stat(fsys, name); err == nil || name == "." {
		return name, err == nil
	}
	dir, ok := matchCase(fsys, path.Dir(name))
	if !ok {
		return "", false
	}
	entries, _ := fs.ReadDir(fsys, dir) // a folder that cannot be listed holds no match
	for _, entry := range entries {
		if strings.EqualFold(entry.Name(), path.Base(name)) {
			return path.Join(dir, entry.Name()), true
		}
	}
	return "", false
}

// Clean returns a relative path that may have backslashes in the form of io/fs.
func Clean(location string) string {
	return path.Clean(strings.ReplaceAll(strings.TrimSpace(location), `\`, "/"))
}
