// Package azure imports Data Factory pipelines and Logic Apps.
package azure

import (
	"cmp"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"trestle/internal/importer/draft"
	"trestle/internal/setting"
	"trestle/internal/workflow/azure"
	"trestle/internal/workflow/azure/wdl"
)

// definition is a pipeline or a Logic App.
type definition struct {
	*azure.File
	name     string
	pipeline bool
	entry    *draft.Entry // once it is imported
}

type importer struct {
	*draft.Draft
	files       fs.FS
	dir         string
	definitions []*definition
	services    map[string]*draft.Entry
	variables   map[string]draft.Expanded
	err         error // of writing
}

// Import adds the pipelines and Logic Apps among some files and folders to a draft, with those that they run,
// and copies their files into dir.
func Import(d *draft.Draft, files fs.FS, paths []string, dir string) error {
	im := &importer{Draft: d, files: files, dir: dir, services: map[string]*draft.Entry{}, variables: map[string]draft.Expanded{}}
	for _, source := range paths {
		_ = fs.WalkDir(files, source, func(name string, entry fs.DirEntry, err error) error { // what cannot be listed holds none
			if err == nil && entry.IsDir() && name != source && (entry.Name()[0] == '.' || entry.Name() == "node_modules") {
				return fs.SkipDir
			}
			if err == nil && !entry.IsDir() && strings.EqualFold(path.Ext(name), ".json") {
				found, err := im.read(name)
				if im.definitions = append(im.definitions, found...); err != nil && name == source {
					d.Open(nil, setting.Place{File: name}, err.Error(), "Export the pipeline or Logic App again.")
				}
			}
			return nil
		})
	}
	for _, found := range slices.Clone(im.definitions) {
		im.add(found)
	}
	if len(im.definitions) > 0 {
		d.Differs(nil, setting.Place{}, "A pipeline or Logic App that fails is suspended at the failed step, to be resumed. "+
			"Where nothing is set to run after a failure, a server that is away is waited for.")
	}
	return im.err
}

func (im *importer) read(name string) ([]*definition, error) {
	file, err := azure.Read(im.files, name)
	if err != nil {
		return nil, err
	}
	stem := strings.TrimSuffix(path.Base(name), path.Ext(name))
	if stem == "workflow" || stem == "pipeline-content" {
		stem = path.Base(path.Dir(name))
	}
	if _, is := wdl.Member(wdl.At(file.Value, "properties"), "activities"); is {
		return []*definition{{File: file, name: cmp.Or(wdl.TextAt(file.Value, "name"), stem), pipeline: true}}, nil
	}
	if azure.Definition(file.Value) != nil {
		return []*definition{{File: file, name: cmp.Or(wdl.TextAt(file.Value, "name"), stem)}}, nil
	}
	found, err := fromTemplate(file, stem)
	if len(found) == 0 && err == nil {
		err = errors.New("this is neither a pipeline, a Logic App, nor an ARM template with a Logic App")
	}
	return found, err
}

// find returns the definition that another runs: among the sources, or beside that other.
func (im *importer) find(name string, beside *definition) *definition {
	matches := func(d *definition) bool { return d.pipeline == beside.pipeline && strings.EqualFold(d.name, name) }
	if i := slices.IndexFunc(im.definitions, matches); i >= 0 {
		return im.definitions[i]
	}
	folder := path.Dir(beside.Path)
	pattern := path.Join(folder, "*.json")
	if path.Base(beside.Path) == "workflow.json" {
		pattern = path.Join(path.Dir(folder), "*", "workflow.json")
	}
	neighbours, _ := fs.Glob(im.files, pattern) // a folder whose name is no pattern has none
	for _, neighbour := range neighbours {
		found, _ := im.read(neighbour) // most are other things
		if i := slices.IndexFunc(found, matches); i >= 0 {
			im.definitions = append(im.definitions, found[i])
			return found[i]
		}
	}
	return nil
}

// workflow is the entry of one definition while it is made.
type workflow struct {
	*importer
	*definition
	services, calls, settings, params draft.Map
	// unused are the addresses of calls that go to a workflow instead.
	unused []string
}

func (im *importer) add(d *definition) *draft.Entry {
	if d.entry != nil {
		return d.entry
	}
	d.entry = im.Add(draft.Workflows, draft.FitName(d.name), setting.Place{File: d.Path})
	w := &workflow{importer: im, definition: d}
	var from draft.List
	key, folder := "logicapp", "logicapp"
	if d.pipeline {
		key, folder = "datafactory", "pipeline"
		walk(wdl.At(d.Value, "properties", "activities"), "", w.activity)
	} else {
		walk(wdl.At(azure.Definition(d.Value), "actions"), "", w.action)
		from = w.triggers()
	}
	target := path.Join("azure", folder, d.entry.Name+".json")
	w.copy(d.File, target)
	d.entry.Body = draft.Of(key, target).With("from", from).With("params", w.params).
		With("services", w.services).With("calls", w.calls).With("settings", w.settings)
	return d.entry
}

// walk visits every object in a value, in a fixed order, with the key that holds it.
func walk(value any, key string, visit func(key string, object map[string]any)) {
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			walk(item, key, visit)
		}
	case map[string]any:
		visit(key, value)
		for _, name := range slices.Sorted(maps.Keys(value)) {
			walk(value[name], name, visit)
		}
	}
}

func put(into *draft.Map, key string, value any) {
	if !slices.ContainsFunc(*into, func(pair draft.Pair) bool { return pair.Key == key }) {
		*into = append(*into, draft.Pair{Key: key, Value: value})
	}
}

func (w *workflow) copy(file *azure.File, target string) {
	target = filepath.Join(w.dir, target)
	w.err = errors.Join(w.err, os.MkdirAll(filepath.Dir(target), 0o777), os.WriteFile(target, []byte(w.withoutSecrets(file)), 0o666))
}

// point has a step run another definition, if that can be found.
func (w *workflow) point(step, name string) {
	if called := w.find(name, w.definition); called != nil {
		put(&w.calls, step, w.add(called).Name)
	}
}

func (w *workflow) activity(_ string, object map[string]any) {
	name := wdl.TextAt(object, "name")
	switch strings.ToLower(wdl.TextAt(object, "type")) {
	case "datasetreference":
		w.dataset(wdl.TextAt(object, "referenceName"))
	case "executepipeline":
		w.point(name, wdl.TextAt(object, "typeProperties", "pipeline", "referenceName"))
	case "sqlserverstoredprocedure":
		w.service(wdl.TextAt(object, "linkedServiceName", "referenceName"), "database")
	case "webactivity":
		if connection := wdl.TextAt(object, "externalReferences", "connection"); connection != "" {
			w.service(connection, "web server")
		}
		w.pointWebCall(name, wdl.TextAt(object, "typeProperties", "url"))
	}
}

// pointWebCall sends a call of some Logic App's trigger to the one that is imported with it.
func (w *workflow) pointWebCall(step, address string) {
	apps := slices.DeleteFunc(slices.Clone(w.definitions), func(d *definition) bool { return d.pipeline })
	if len(apps) == 1 && strings.Contains(address, "/triggers/") && strings.Contains(address, "/invoke") {
		put(&w.calls, step, w.add(apps[0]).Name)
		w.unused = append(w.unused, address)
		w.Differs(w.entry, w.Place(step), step+" now calls "+apps[0].name+", the one Logic App imported with it. Change `calls` if it meant another.")
	}
}

func (w *workflow) dataset(name string) {
	file, err := azure.Read(w.files, path.Join(path.Dir(w.Path), "..", "dataset", name+".json"))
	if err != nil || !filepath.IsLocal(name) {
		return // loading the workflow reports it
	}
	w.copy(file, path.Join("azure", "dataset", name+".json"))
	server := ""
	if slices.Contains(azure.SQLDatasets, strings.ToLower(wdl.TextAt(file.Value, "properties", "type"))) {
		server = "database"
	}
	w.service(wdl.TextAt(file.Value, "properties", "linkedServiceName", "referenceName"), server)
}

// service gives a linked service or connector a connection. Unless it is some kind of server, it starts as a local folder.
func (w *workflow) service(name, server string) {
	connection := w.importer.services[name]
	if connection == nil {
		connection = w.Add(draft.Connections, draft.FitName(name), w.entry.Origin)
		fallback, about := "file:data/"+variableName(name), "where the files of "+name+" are; a whole storage account is azblob://ACCOUNT:KEY@*"
		if server != "" {
			fallback, about = "", "the URL of the "+server+" "+name
		}
		connection.Body, w.importer.services[name] = draft.Of("url", w.Variable(variableName(name), fallback, about)), connection
	}
	w.entry.Uses = append(w.entry.Uses, connection)
	put(&w.services, name, connection.Name)
}
