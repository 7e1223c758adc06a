package azure

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"trestle/internal/workflow"
	"trestle/internal/workflow/azure/wdl"
)

// The prefixes of the thread variables in which a run keeps its state. Names are in lower case.
const (
	resultOf   = "result:"
	variableOf = "variable:"
	itemOf     = "item:"
	indexOf    = "index:"
	innermost  = "item"
	trigger    = "trigger"
)

// The statuses of an activity or action.
const (
	succeeded = "Succeeded"
	failed    = "Failed"
	skipped   = "Skipped"
)

var (
	factoryFunctions = []string{"pipeline", "activity", "variables", "item", "dataset", "appsetting"}
	logicFunctions   = []string{
		"parameters", "variables", "item", "items", "iterationindexes", "appsetting", "workflow",
		"trigger", "triggeroutputs", "triggerbody", "actions", "outputs", "body",
	}
)

// run is a thread as expressions see it.
type run struct {
	*workflow.Thread
	settings *Settings
	// item and dataset stand in for the loop's item and give a dataset's parameters, while one expression is evaluated.
	item    *any
	dataset any
}

// Call implements wdl.Context.
func (r run) Call(function string, arguments []any) (any, error) {
	name := ""
	if len(arguments) > 0 {
		name = wdl.Text(arguments[0])
	}
	switch function {
	case "variables":
		return r.read(variableOf, name, "no variable is named %q")
	case "items":
		return r.read(itemOf, name, "no loop around this is named %q")
	case "iterationindexes":
		return r.read(indexOf, name, "no loop around this is named %q")
	case "item":
		if r.item != nil {
			return *r.item, nil
		}
		return r.read(innermost, "", "this is not inside a loop%s")
	case "dataset":
		return r.dataset, nil
	case "appsetting":
		if value, ok := lookUp(r.settings.AppSettings, name); ok {
			return value, nil
		}
		return nil, fmt.Errorf("%q is not among the workflow's settings", name)
	case "parameters":
		parameters, _ := r.Variable("params")
		if value, ok := wdl.Member(parameters, name); ok {
			return value, nil
		}
		return nil, fmt.Errorf("no parameter is named %q", name)
	case "pipeline", "workflow":
		return r.about(function), nil
	}
	return r.result(function, name)
}

func (r run) read(prefix, name, missing string) (any, error) {
	value, ok := r.Variable(prefix + strings.ToLower(name))
	if !ok {
		return nil, fmt.Errorf(missing, name)
	}
	return value, nil
}

func (r run) result(function, name string) (any, error) {
	result, _ := r.Variable(trigger)
	if !strings.HasPrefix(function, "trigger") {
		if result, _ = r.Variable(resultOf + strings.ToLower(name)); result == nil {
			return nil, errors.New(name + " has not run, or is inside a loop that this is not")
		}
	}
	switch function {
	case "outputs", "triggeroutputs":
		return wdl.At(result, "outputs"), nil
	case "body", "triggerbody":
		return wdl.At(result, "outputs", "body"), nil
	case "activity":
		return map[string]any{"status": wdl.At(result, "status"), "error": wdl.At(result, "error"), "output": wdl.At(result, "outputs")}, nil
	}
	return result, nil
}

func (r run) about(function string) any {
	instance, _ := r.Variable("run")
	id, name := wdl.At(instance, "id"), wdl.At(instance, "workflow")
	if function == "workflow" {
		return map[string]any{"name": name, "id": name, "run": map[string]any{"name": id, "id": id}}
	}
	parameters, _ := r.Variable("params")
	started, _ := wdl.At(instance, "started").(time.Time)
	return map[string]any{
		"parameters": parameters, "RunId": id, "Pipeline": name, "DataFactory": "Trestle", "GroupId": id,
		"TriggerTime": wdl.Stamp(started), "TriggerType": "Manual", "TriggerName": "Manual", "TriggerId": id,
	}
}

func (r run) status(name string) string {
	result, _ := r.Variable(resultOf + strings.ToLower(name))
	return wdl.TextAt(result, "status")
}

func conclude(t *workflow.Thread, name, status string, outputs, failure any) error {
	return t.Set(resultOf+strings.ToLower(name), map[string]any{"name": name, "status": status, "outputs": outputs, "error": failure})
}
