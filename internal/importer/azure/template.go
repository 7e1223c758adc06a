package azure

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"trestle/internal/workflow/azure"
	"trestle/internal/workflow/azure/wdl"
)

// template evaluates the [ ] expressions of an ARM template, with its parameters at their defaults.
type template struct {
	source any
	calls  int
}

var templateFunctions = []string{"parameters", "variables", "resourceid", "resourcegroup", "subscription"}

func fromTemplate(file *azure.File, stem string) (found []*definition, err error) {
	resources, _ := wdl.At(file.Value, "resources").([]any)
	for _, resource := range resources {
		if !strings.EqualFold(wdl.TextAt(resource, "type"), "Microsoft.Logic/workflows") {
			continue
		}
		t := &template{source: file.Value}
		name, _ := t.resolve(wdl.At(resource, "name")) // without one the file names it
		parameters := map[string]any{}
		for _, parameter := range keys(wdl.At(resource, "properties", "parameters")) {
			// One that cannot be resolved is asked for at each start.
			if value, err := t.resolve(wdl.At(resource, "properties", "parameters", parameter)); err == nil && parameter != "$connections" {
				parameters[parameter] = value
			}
		}
		resolved, err := t.resolve(wdl.At(resource, "properties", "definition"))
		if err != nil {
			return nil, err
		}
		text, _ := json.MarshalIndent(map[string]any{"properties": map[string]any{"definition": resolved, "parameters": parameters}}, "", "  ")
		parsed, err := azure.Parse(file.Path, text)
		if err != nil {
			return nil, err
		}
		found = append(found, &definition{File: parsed, name: cmp.Or(wdl.Text(name), stem)})
	}
	return found, nil
}

func (t *template) resolve(value any) (_ any, err error) {
	switch value := value.(type) {
	case string:
		if !strings.HasPrefix(value, "[") || !strings.HasSuffix(value, "]") {
			return value, nil
		} else if strings.HasPrefix(value, "[[") {
			return value[1:], nil
		}
		compiled, err := wdl.Expression(value[1:len(value)-1], templateFunctions)
		if err != nil {
			return nil, err
		}
		return compiled(t)
	case []any:
		list := make([]any, len(value))
		for i := 0; i < len(list) && err == nil; i++ {
			list[i], err = t.resolve(value[i])
		}
		return list, err
	case map[string]any:
		object := map[string]any{}
		for key, member := range value {
			if object[key], err = t.resolve(member); err != nil {
				return nil, err
			}
		}
		return object, nil
	}
	return value, nil
}

func (t *template) Now() time.Time { return time.Now() }
func (t *template) NewID() string  { return "" }

// Call gives no value for a secure parameter, so that no secret is copied. Places in Azure only ever lead to a name.
func (t *template) Call(function string, arguments []any) (any, error) {
	const mostCalls = 1000 // variables may refer to each other in a circle
	if t.calls++; t.calls > mostCalls {
		return nil, errors.New("the template's variables are too deep")
	}
	name := wdl.Text(append([]any{nil}, arguments...)[len(arguments)])
	switch function {
	case "variables":
		return t.resolve(wdl.At(t.source, "variables", name))
	case "parameters":
		declared := wdl.At(t.source, "parameters", name)
		if wdl.At(declared, "defaultValue") == nil || strings.HasPrefix(strings.ToLower(wdl.TextAt(declared, "type")), "secure") {
			return nil, fmt.Errorf("the template's parameter %s has no default that can be used: export the Logic App's definition instead", name)
		}
		return t.resolve(wdl.At(declared, "defaultValue"))
	case "resourceid":
		return "/" + name, nil
	}
	return map[string]any{"id": "", "name": "", "location": "", "subscriptionId": ""}, nil
}
