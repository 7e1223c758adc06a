package app

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"

	"trestle/internal/expr"
	"trestle/internal/message"
	"trestle/internal/setting"
	"trestle/internal/store"
	"trestle/internal/workflow"
	"trestle/internal/workflow/yamlflow"
)

// Workflow declares a workflow.
type Workflow struct {
	yamlflow.Settings
	Orchestration
	AzureFile
}

func (w Workflow) enabled() bool { return w.Enabled }

// addEntrances gives each workflow that has locations a receive port of its name, and a filter for that port.
func (b *builder) addEntrances(workflows setting.Named[Workflow], routes *http.ServeMux) {
	for i, entry := range workflows {
		if entry.Value.From == nil {
			continue
		}
		if slices.Contains(b.names(store.ReceivePort), entry.Name) {
			b.blame(entry.Node, setting.Wrong("from", fmt.Errorf("there is a receive port named %q already", entry.Name)))
		}
		b.addPart(store.ReceivePort, entry.Name, true)
		port := setting.Entry[ReceivePort]{Name: entry.Name, Node: entry.Node, Value: ReceivePort{From: entry.Value.From}}
		b.app.Plan.Receive = append(b.app.Plan.Receive, b.receivePort(port, routes))
		filter := message.ReceivePortName + " == " + strconv.Quote(entry.Name)
		if entry.Value.Filter != nil {
			filter = fmt.Sprintf("%s || (%s)", filter, entry.Value.Filter)
		}
		var err error
		workflows[i].Value.Filter, err = expr.ParseFilter(filter)
		b.blame(entry.Node, err)
	}
}

func (b *builder) buildWorkflows(workflows setting.Named[Workflow], send setting.Named[SendPort]) {
	orchestrations := b.orchestrations(workflows, send)
	for _, entry := range workflows {
		var program *workflow.Program
		var err error
		switch {
		case entry.Value.File != "":
			program, err = compileOrchestration(orchestrations, entry)
		case entry.Value.Given() && entry.Node.Get("steps") == nil:
			program, err = b.compileAzure(entry)
		default:
			program, err = b.compileSteps(workflows, entry)
		}
		b.blame(entry.Node, err)
		b.app.Plan.Workflows = append(b.app.Plan.Workflows, program)
	}
}

func (b *builder) compileSteps(workflows setting.Named[Workflow], entry setting.Entry[Workflow]) (*workflow.Program, error) {
	if entry.Value.Given() || entry.Node.Get("steps") == nil || entry.Value.Ports != nil || entry.Value.Pipelines != nil || entry.Value.Connection != "" {
		b.blame(entry.Node, errors.New("a workflow needs one of steps, orchestration (with its ports), datafactory and logicapp"))
	}
	env := yamlflow.Env{
		Connections: b.app.connections, PortSteps: b.Registry.Steps.Names(), BuildStep: b.step,
		CheckPort: func(name string) error { return b.checkEnabled(store.SendPort, name) },
		CheckCall: func(name string, arguments []string) error { return b.checkCall(workflows, name, arguments) },
		Uses: func(at *setting.Node, uses expr.Uses, variables []string) {
			b.later(at, func(known *properties) error { return known.checkTemplate(uses, variables) })
		},
		UsesFilter: func(at *setting.Node, filter *expr.Filter) {
			b.later(cmp.Or(at, entry.Node), func(known *properties) error { return b.checkFilter(filter, known) })
		},
	}
	return yamlflow.Compile(setting.Entry[yamlflow.Settings]{Name: entry.Name, Node: entry.Node, Value: entry.Value.Settings}, env)
}

// names returns the names of the parts of a kind, enabled or not.
func (b *builder) names(kind string) (names []string) {
	for _, part := range b.app.Parts {
		if part.Kind == kind {
			names = append(names, part.Name)
		}
	}
	return names
}

func (b *builder) checkEnabled(kind, name string) error {
	title := map[string]string{store.SendPort: "send port", store.Workflow: "workflow"}[kind]
	switch names := b.names(kind); {
	case b.restoring:
		return nil // what an earlier version sends goes to today's ports
	case !slices.Contains(names, name):
		return fmt.Errorf("no %s is named %q%s", title, name, setting.Suggest(name, names))
	case !slices.Contains(b.app.Parts, Part{kind, name, true}):
		return fmt.Errorf("the %s %s is not enabled", title, name)
	}
	return nil
}

func (b *builder) checkCall(workflows setting.Named[Workflow], name string, arguments []string) error {
	i := slices.IndexFunc(workflows, func(entry setting.Entry[Workflow]) bool { return entry.Name == name })
	if i < 0 || workflows[i].Value.Given() {
		return b.checkEnabled(store.Workflow, name)
	}
	given := map[string]any{}
	for _, argument := range arguments {
		given[argument] = nil
	}
	called := workflow.Program{Name: name, Parameters: workflows[i].Value.Parameters()}
	_, err := called.Arguments(given)
	return err
}
