// Package biztalk imports BizTalk Server projects and their bindings.
package biztalk

import (
	"fmt"
	"io/fs"
	"path"
	"slices"

	"trestle/internal/importer/draft"
	"trestle/internal/project"
	"trestle/internal/schema"
	"trestle/internal/setting"
)

// Sources are what to import.
type Sources struct {
	FS   fs.FS
	Name string
	// Paths are the folders and files to import. From the Project folders, only what they refer to is taken.
	Paths, Project []string
}

// importer holds the state of one import.
type importer struct {
	*draft.Draft
	solution *solution
	dir      string // the application's folder
	base     string // the folder of the sources that copiesFolder stands for
	copies   *project.Project
	schemas  *schema.Catalog

	bindings        bindings
	receivePorts    map[string]*draft.Entry // by their names in the bindings
	sendPorts       map[string]*draft.Entry
	folders         map[string]draft.Expanded    // by their Windows paths in lower case
	connections     map[string]*draft.Entry      // by their URLs and logins
	operations      map[*draft.Entry][]operation // of send ports
	usedPipelines   map[string]bool
	mapsWithLookups map[string]bool
}

// Import copies the projects' files into dir, and returns the rest of the application.
func Import(sources Sources, dir string) (*draft.Draft, error) {
	s, err := readSolution(sources)
	if err != nil {
		return nil, err
	}
	im := &importer{
		Draft: &draft.Draft{Name: sources.Name}, solution: s, dir: dir,
		receivePorts: map[string]*draft.Entry{}, sendPorts: map[string]*draft.Entry{},
		folders: map[string]draft.Expanded{}, connections: map[string]*draft.Entry{}, operations: map[*draft.Entry][]operation{},
		usedPipelines: map[string]bool{}, mapsWithLookups: map[string]bool{},
	}
	roots, bindingFiles := im.survey()
	if len(roots)+len(bindingFiles)+len(im.Items) == 0 {
		return im.Draft, nil
	}
	files := s.gather(roots, bindingFiles)
	if err := im.copyFiles(files); err != nil {
		return nil, err
	}
	if err := im.loadSchemas(); err != nil {
		return nil, err
	}
	im.loadMaps(files)
	im.reportStrays(files)
	im.readBindings(bindingFiles, sources.Paths)
	im.addBoundPorts()
	im.addWorkflows(files)
	im.addRecipes(roots)
	return im.Draft, nil
}

// survey sorts the sources' files, and reports those that cannot be imported.
func (im *importer) survey() (roots, bindingFiles []string) {
	s := im.solution
	for _, file := range s.own {
		at := setting.Place{File: file}
		switch kind := extension(file); {
		case slices.Contains(artefacts, kind) && !s.isStray(file):
			roots = append(roots, file)
		case s.damaged[file] != nil:
			im.Open(nil, at, "The project file is damaged: "+s.damaged[file].Error(), "Mend it and import again: without it, its types are not found by name.")
		case kind == ".btproj":
			im.reportMissing(file)
		case kind == ".bcs" || kind == ".trfm":
			im.Open(nil, at, "Bridges and maps of BizTalk Services are not imported.", "Write it as a receive port with a YAML map.")
		case kind == ".xml":
			switch s.rootName(file) {
			case "BindingInfo":
				bindingFiles = append(bindingFiles, file)
			case "brl":
				im.Open(nil, at, "There is no rules engine for this policy or vocabulary.", "Put the rules in filters, a lookup or a C# helper class.")
			case "BAMDefinition":
				im.Differs(nil, at, "BAM activities are not recorded. Every message has a trail, and can be found by its properties.")
			}
		}
	}
	return roots, bindingFiles
}

// reportMissing names the files that a project lists in vain. Whatever needs a missing schema, map or pipeline has an open item of its own.
func (im *importer) reportMissing(projectFile string) {
	missing := im.solution.missing[projectFile]
	if missing != nil && !im.solution.projects[path.Dir(projectFile)] {
		im.Differs(nil, setting.Place{File: projectFile}, "Left out: none of the project's files is there, as in the backup that an upgrade makes.")
		return
	}
	for _, item := range missing {
		name := item.attribute("Include") + item.attribute("RelPath")
		if text := "The project lists " + name + ", which is not there."; extension(name) == ".odx" {
			im.Open(nil, item.place(), text, "Restore the file, or name a folder that holds it with --project. Then import again.")
		} else {
			im.Differs(nil, item.place(), text)
		}
	}
}

func (im *importer) reportStrays(copied []string) {
	for _, file := range im.solution.own {
		if _, found := slices.BinarySearch(copied, file); !found && slices.Contains(artefacts, extension(file)) {
			im.Differs(nil, setting.Place{File: file}, "Left out: no project compiles it, and nothing refers to it.")
		}
	}
}

// translator works on one port or workflow.
type translator struct {
	*importer
	entry *draft.Entry // nil for a pipeline that no port uses
}

func (im *importer) start(section, name string, origin setting.Place) translator {
	return translator{im, im.Add(section, name, origin)}
}

func (t translator) open(at element, text, remedy string) { t.Open(t.entry, at.place(), text, remedy) }

func (t translator) differs(at element, text string) { t.Differs(t.entry, at.place(), text) }

// nested returns the document inside an element. One that is damaged is an open item, and empty.
func (t translator) nested(e element) element {
	inner, err := e.nested()
	if err != nil { // the cause is left out, since it may quote a password
		t.open(e, "The XML inside "+e.name()+" is damaged.", "Export the bindings again.")
	}
	return inner
}

// find returns the file of a kind that defines a type. One that is missing is an open item, and "".
func (t translator) find(at element, name, kind string) string {
	file := t.solution.ofType(at.file, name)
	if extension(file) != kind {
		name, _ = splitType(name)
		t.open(at, fmt.Sprintf("No project defines the %s file of %s.", kind, name), "Import again with its project among the sources, or under --project.")
		return ""
	}
	return file
}
