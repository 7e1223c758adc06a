// Package azure compiles Data Factory pipelines and Logic App definitions, as they are, to the workflow runtime.
package azure

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"trestle/internal/charset"
	"trestle/internal/conn"
	"trestle/internal/message"
	"trestle/internal/setting"
	"trestle/internal/workflow"
	"trestle/internal/workflow/azure/wdl"
)

// Settings declares a workflow that is a file from Azure.
type Settings struct {
	DataFactory string                `key:"datafactory" help:"A Data Factory pipeline to run in place of steps. Its datasets are in the folder dataset beside its own folder."`
	LogicApp    string                `key:"logicapp" help:"A Logic App definition to run in place of steps. Its trigger is whatever starts the workflow."`
	Services    setting.Named[string] `key:"services" help:"For those: the connection of each linked service or connector, and the send port of each Service Bus queue or topic."`
	Calls       setting.Named[string] `key:"calls" help:"For those: the workflow that an activity or action runs, by that one's name. A web call named here goes to a Logic App's request trigger."`
	AppSettings setting.Named[string] `key:"settings" help:"For those: the values that appsetting() reads."`
}

// Given reports whether the workflow is such a file.
func (s Settings) Given() bool { return s.DataFactory != "" || s.LogicApp != "" }

// Env is what such a workflow may refer to.
type Env struct {
	Files                    fs.FS
	Connections              *conn.Set
	CheckPort, CheckWorkflow func(name string) error
	// Defaults replace those of the file's parameters.
	Defaults []workflow.Parameter
}

// File is a JSON file.
type File struct {
	Path  string
	Value any
	text  string
}

// Read reads a JSON file.
func Read(files fs.FS, path string) (*File, error) {
	data, err := fs.ReadFile(files, path)
	if err != nil {
		return nil, err
	}
	return Parse(path, data)
}

// Parse is Read for a file's bytes.
func Parse(path string, data []byte) (_ *File, err error) {
	file := &File{Path: path}
	if data, err = charset.Decode(data, ""); err == nil {
		file.text = string(data)
		file.Value, err = message.ParseJSON(data)
	}
	if err != nil {
		return nil, fmt.Errorf("%s is not JSON: %w", path, err)
	}
	return file, nil
}

// Text is the file as it was written.
func (f *File) Text() string { return f.text }

// Place returns where an activity, action or trigger is defined.
func (f *File) Place(name string) setting.Place {
	quoted := regexp.QuoteMeta(strconv.Quote(name))
	at := regexp.MustCompile(`"name"\s*:\s*` + quoted + `|` + quoted + `\s*:\s*\{`).FindStringIndex(f.text)
	if at == nil {
		return setting.Place{File: f.Path}
	}
	return setting.Place{File: f.Path, Line: 1 + strings.Count(f.text[:at[0]], "\n")}
}

// Definition returns the Logic App definition in a file, bare or wrapped, or nil.
func Definition(value any) any {
	for _, found := range []any{value, wdl.At(value, "definition"), wdl.At(value, "properties", "definition")} {
		if _, has := wdl.Member(found, "triggers"); has {
			return found
		}
	}
	return nil
}

// Compile checks a workflow and returns its program. The error lists all that cannot run, each with its place.
func Compile(name string, settings Settings, env Env) (*workflow.Program, error) {
	const jobsAtOnce = 20
	program := &workflow.Program{Name: name, Concurrency: jobsAtOnce}
	if settings.DataFactory != "" && settings.LogicApp != "" {
		return program, errors.New("give datafactory or logicapp, not both")
	}
	file, err := Read(env.Files, path.Clean(settings.DataFactory+settings.LogicApp))
	if err != nil {
		return program, err
	}
	c := &compiler{Env: env, Settings: settings, file: file, program: program, current: &action{}}
	for _, entry := range settings.AppSettings {
		env.Connections.Hide(entry.Value)
	}
	if settings.DataFactory != "" {
		c.pipeline()
	} else {
		c.logicApp()
	}
	c.current = &action{}
	c.emit("", workflow.End{})
	if err := errors.Join(c.problems...); err != nil {
		return program, errors.New(err.Error()) // placed at the workflow's own line as well
	}
	return program, nil
}

// declareParameters makes the file's parameters the workflow's. given holds values that the file has beside its definition.
func (c *compiler) declareParameters(declared, given any) {
	for _, name := range names(declared) {
		parameter := workflow.Parameter{Name: name, Default: wdl.At(declared, name, "defaultValue")}
		if value := wdl.At(given, name, "value"); value != nil {
			parameter.Default = value
		}
		if i := slices.IndexFunc(c.Defaults, func(p workflow.Parameter) bool { return p.Name == name }); i >= 0 {
			parameter = c.Defaults[i]
		}
		if name != "$connections" && name != "$authentication" {
			c.program.Parameters = append(c.program.Parameters, parameter)
		}
	}
}

func names(object any) []string {
	members, _ := object.(map[string]any)
	return slices.Sorted(maps.Keys(members))
}

func items(list any) []any {
	all, _ := list.([]any)
	return all
}

func lookUp(entries setting.Named[string], name string) (string, bool) {
	if i := slices.IndexFunc(entries, func(e setting.Entry[string]) bool { return e.Name == name }); i >= 0 {
		return entries[i].Value, true
	}
	return "", false
}
