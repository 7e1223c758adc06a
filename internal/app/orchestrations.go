package app

import (
	"errors"
	"fmt"
	"slices"

	"trestle/internal/database"
	"trestle/internal/project"
	"trestle/internal/setting"
	"trestle/internal/step/transform"
	"trestle/internal/store"
	"trestle/internal/workflow"
	"trestle/internal/workflow/xlang"
)

// Orchestration declares a workflow that is a BizTalk orchestration.
type Orchestration struct {
	File       string                  `key:"orchestration" help:"An .odx file to run, in place of steps."`
	Ports      setting.Named[[]string] `key:"ports" help:"For each of its logical ports but the direct ones: a receive port, a send port, or a list of send ports."`
	Pipelines  setting.Named[Steps]    `key:"pipelines" help:"For each pipeline that its expressions run, by .NET type name: the steps that stand for it."`
	Connection string                  `key:"connection" help:"The database for the Database Lookup functoids of its maps."`
}

// orchestrations gathers the workflows that are orchestrations, which may call one another.
func (b *builder) orchestrations(workflows setting.Named[Workflow], send setting.Named[SendPort]) *xlang.Application {
	all := &xlang.Application{Files: project.New(b.files), Schemas: b.schemas, CheckPort: b.checkBinding}
	all.RepliesWithFaults = func(port string) bool {
		return b.restoring || slices.ContainsFunc(send, func(entry setting.Entry[SendPort]) bool {
			faults := entry.Value.To.Get("faults")
			return entry.Name == port && faults != nil && faults.Text == "reply"
		})
	}
	for _, entry := range workflows {
		settings := entry.Value.Orchestration
		if settings.File == "" {
			continue
		}
		w := &xlang.Workflow{Name: entry.Name, File: project.Clean(settings.File), Ports: map[string][]string{}, Pipelines: map[string]xlang.Pipeline{}}
		for _, port := range settings.Ports {
			w.Ports[port.Name] = port.Value
		}
		for _, pipeline := range settings.Pipelines {
			trailer := slices.ContainsFunc(pipeline.Node.Items, func(step *setting.Node) bool { return step.Get("trailer") != nil })
			w.Pipelines[pipeline.Name] = xlang.Pipeline{Steps: b.steps(pipeline.Value), Trailer: trailer}
		}
		if settings.Connection != "" {
			connection, err := b.app.connections.Get(settings.Connection, database.Schemes...)
			if !b.blame(entry.Node, setting.Wrong("connection", err)) {
				w.Database = transform.Database(connection)
			}
		}
		all.Workflows = append(all.Workflows, w)
	}
	return all
}

func (b *builder) checkBinding(name string, receives bool) error {
	if !receives {
		return b.checkEnabled(store.SendPort, name)
	}
	// A port may set BTS.ReceivePortName to the name of another, so this one need not be enabled.
	if names := b.names(store.ReceivePort); !b.restoring && !slices.Contains(names, name) {
		return fmt.Errorf("no receive port is named %q%s", name, setting.Suggest(name, names))
	}
	return nil
}

func compileOrchestration(all *xlang.Application, entry setting.Entry[Workflow]) (*workflow.Program, error) {
	i := slices.IndexFunc(all.Workflows, func(w *xlang.Workflow) bool { return w.Name == entry.Name })
	program, err := all.Compile(all.Workflows[i])
	var problems []error
	if joined, ok := err.(interface{ Unwrap() []error }); ok {
		problems = joined.Unwrap()
	} else if err != nil {
		problems = []error{err}
	}
	for i, problem := range problems {
		problems[i] = entry.Node.Get("orchestration").Place.Errorf("%w", problem)
	}
	for _, key := range []string{"steps", "filter", "from", "params", "correlate"} {
		if node := entry.Node.Get(key); node != nil {
			problems = append(problems, node.Place.Errorf("%s does not go with orchestration", key))
		}
	}
	return program, errors.Join(problems...)
}
