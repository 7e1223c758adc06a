package biztalk

import (
	"io/fs"
	"net/url"
	"path"
	"slices"
	"strings"

	"trestle/internal/project"
	"trestle/internal/xml/tree"
)

// solution is the files that an import may draw on. Its paths are those of the sources' FS.
type solution struct {
	fs.FS
	own      []string            // the files under the sources, in order
	all      []string            // those and the files under the project folder
	spelling map[string]string   // of every path, by its lower case
	listedBy map[string][]string // the project files that compile a file
	projects map[string]bool     // by their folders: whether they say which files are theirs
	types    map[string][]string // the files that define a .NET type, by its name in lower case
	missing  map[string][]element
	damaged  map[string]error
	// hasProjects says that a project lists some file of the sources.
	hasProjects bool
}

// buildOutput names the folders that hold copies and compiled forms.
var buildOutput = []string{"bin", "obj", "packages", "node_modules"}

func extension(file string) string { return strings.ToLower(path.Ext(file)) }

func readSolution(sources Sources) (*solution, error) {
	s := &solution{
		FS: sources.FS, spelling: map[string]string{}, listedBy: map[string][]string{}, projects: map[string]bool{},
		types: map[string][]string{}, missing: map[string][]element{}, damaged: map[string]error{},
	}
	for _, source := range sources.Paths {
		if kind := extension(source); kind == ".sln" || kind == ".btproj" {
			source = path.Dir(source)
		}
		if err := s.walk(source); err != nil {
			return nil, err
		}
	}
	s.own = slices.Clone(s.all)
	for _, folder := range sources.Project {
		if err := s.walk(folder); err != nil {
			return nil, err
		}
	}
	for _, file := range s.all {
		switch extension(file) {
		case ".btproj":
			s.readProject(file)
		case ".csproj", ".vbproj":
			s.projects[path.Dir(file)] = true
		}
	}
	s.hasProjects = slices.ContainsFunc(s.own, func(file string) bool { return s.listedBy[file] != nil })
	for _, file := range s.own {
		if slices.Contains(artefacts, extension(file)) && s.listedBy[file] == nil && !s.isStray(file) {
			s.define(anyNamespace+strings.TrimSuffix(path.Base(file), path.Ext(file)), file)
		}
	}
	return s, nil
}

// anyNamespace is that of a file that no project lists. Its type is named after it, as Visual Studio would name it.
const anyNamespace = "*."

func (s *solution) walk(start string) error {
	return fs.WalkDir(s, start, func(file string, entry fs.DirEntry, err error) error {
		switch key := strings.ToLower(file); {
		case err != nil:
			return err
		case entry.IsDir() && file != start && (entry.Name()[0] == '.' || slices.Contains(buildOutput, path.Base(key))):
			return fs.SkipDir
		case entry.Type().IsRegular() && s.spelling[key] == "" && entry.Name()[0] != '.':
			s.spelling[key], s.all = file, append(s.all, file)
		}
		return nil
	})
}

func (s *solution) parse(file string) (element, error) {
	return parseText(file, s.text(file))
}

var artefacts = []string{".xsd", ".btm", ".btp", ".odx"}

// readProject reads MSBuild's form of a project, or the form before BizTalk 2009.
func (s *solution) readProject(projectFile string) {
	root, err := s.parse(projectFile)
	if err != nil {
		s.damaged[projectFile] = err
		return
	}
	if _, known := s.projects[path.Dir(projectFile)]; !known {
		s.projects[path.Dir(projectFile)] = false
	}
	for _, item := range root.descendants() {
		location := item.attribute("Include") + item.attribute("RelPath")
		if !slices.Contains(artefacts, extension(location)) || item.name() == "None" || item.attribute("BuildAction") == "None" {
			continue
		}
		file := s.beside(projectFile, location)
		if file == "" {
			s.missing[projectFile] = append(s.missing[projectFile], item)
			continue
		}
		s.projects[path.Dir(projectFile)] = true
		s.listedBy[file] = append(s.listedBy[file], projectFile)
		s.define(item.attribute("Namespace")+item.text("Namespace")+"."+item.attribute("TypeName")+item.text("TypeName"), file)
	}
}

func (s *solution) define(typeName, file string) {
	key := strings.ToLower(typeName)
	s.types[key] = append(s.types[key], file)
}

// beside returns the file that a relative location means, or "".
func (s *solution) beside(from, location string) string {
	location = project.Clean(location)
	if strings.Contains(location, ":") || strings.HasPrefix(location, "/") {
		location = path.Base(location)
	}
	unescaped, _ := url.PathUnescape(location) // what is not escaped properly is tried as it is
	for _, spelt := range []string{location, unescaped} {
		if file := s.spelling[strings.ToLower(path.Join(path.Dir(from), spelt))]; file != "" {
			return file
		}
	}
	return ""
}

// splitType drops the assembly from a type's name, and splits off the root that it picks in a schema.
func splitType(name string) (typeName, root string) {
	name, _, _ = strings.Cut(name, ",")
	name = strings.TrimSpace(name[strings.LastIndex(name, ":")+1:])
	typeName, root, _ = strings.Cut(name, "+")
	return typeName, root
}

// ofType returns the file nearest to from that defines a type, or "". A repository may hold several copies of a project.
func (s *solution) ofType(from, name string) string {
	name, _ = splitType(name)
	name = strings.ToLower(name)
	best, files := "", s.types[name]
	if files == nil {
		files = s.types[anyNamespace+name[strings.LastIndex(name, ".")+1:]]
	}
	for _, file := range files {
		if best == "" || len(commonFolder(from, file)) > len(commonFolder(from, best)) {
			best = file
		}
	}
	return best
}

// commonFolder returns the folders that two paths start with, each with its slash.
func commonFolder(a, b string) string {
	end := 0
	for i := 0; i < len(a) && i < len(b) && a[i] == b[i]; i++ {
		if a[i] == '/' {
			end = i + 1
		}
	}
	return a[:end]
}

// isStray reports whether a file lies in a project's folder without being part of any project,
// or is a schema that lies outside the sources' BizTalk projects, as those of a web site do.
func (s *solution) isStray(file string) bool {
	for dir := path.Dir(file); s.listedBy[file] == nil; dir = path.Dir(dir) {
		if lists, isProject := s.projects[dir]; isProject {
			return lists
		} else if dir == "." {
			return s.hasProjects && extension(file) == ".xsd"
		}
	}
	return false
}

// rootName returns the name of an XML file's root element, or "".
func (s *solution) rootName(file string) string {
	data, err := s.Open(file)
	if err != nil {
		return ""
	}
	defer data.Close()
	if stream := tree.NewStream(data); stream.Next() {
		return stream.Name().Local
	}
	return ""
}
