package azure

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"time"

	"trestle/internal/workflow"
	"trestle/internal/workflow/azure/wdl"
)

func (c *compiler) pipeline() {
	properties := wdl.At(c.file.Value, "properties")
	if _, ok := wdl.Member(properties, "activities"); !ok {
		c.refuse("this is not a pipeline: it has no properties.activities")
	}
	c.functions, c.body, c.actionsIn = factoryFunctions, c.activity, activitiesIn
	c.declareParameters(wdl.At(properties, "parameters"), nil)
	variables := wdl.At(properties, "variables")
	c.scope(wdl.At(properties, "activities"), func(t *workflow.Thread) error {
		for _, name := range names(variables) {
			value := wdl.At(variables, name, "defaultValue")
			if value == nil {
				value = zero(wdl.TextAt(variables, name, "type"))
			}
			t.Declare(variableOf+strings.ToLower(name), value)
		}
		t.Declare(workflow.ResultVariable, map[string]any{})
		return nil
	})
}

func zero(kind string) any {
	return map[string]any{"string": "", "array": []any{}, "boolean": false, "bool": false, "integer": 0, "float": 0}[strings.ToLower(kind)]
}

func isTrue(value any) bool { return strings.EqualFold(wdl.Text(value), "true") }

func number(value any, otherwise int) int {
	if n, err := strconv.Atoi(wdl.Text(value)); err == nil {
		return n
	}
	return otherwise
}

func activitiesIn(container any) (actions []*action) {
	for _, source := range items(container) {
		a := &action{
			name: wdl.TextAt(source, "name"), kind: strings.ToLower(wdl.TextAt(source, "type")), source: source, after: map[string][]string{},
			retries: number(wdl.At(source, "policy", "retry"), 0), retryEvery: time.Duration(number(wdl.At(source, "policy", "retryIntervalInSeconds"), 30)) * time.Second,
		}
		for _, dependency := range items(wdl.At(source, "dependsOn")) {
			a.after[wdl.TextAt(dependency, "activity")] = lowered(wdl.At(dependency, "dependencyConditions"))
		}
		actions = append(actions, a)
	}
	return actions
}

func lowered(list any) []string {
	texts := []string{}
	for _, item := range items(list) {
		texts = append(texts, strings.ToLower(wdl.Text(item)))
	}
	return texts
}

// timespan reads d.hh:mm:ss.
func timespan(written any) (time.Duration, error) {
	var days, hours, minutes, seconds time.Duration
	text := cmp.Or(wdl.Text(written), "7.00:00:00")
	if !strings.Contains(text, ".") {
		text = "0." + text
	}
	if _, err := fmt.Sscanf(text, "%d.%d:%d:%d", &days, &hours, &minutes, &seconds); err != nil {
		return 0, fmt.Errorf("%q is not a time span such as 0.12:00:00", wdl.Text(written))
	}
	return (((days*24+hours)*60+minutes)*60 + seconds) * time.Second, nil
}

func (c *compiler) activity() {
	source := c.current.source
	at := func(names ...string) any { return wdl.At(wdl.At(source, "typeProperties"), names...) }
	if strings.EqualFold(wdl.TextAt(source, "state"), "Inactive") {
		if marked := wdl.TextAt(source, "onInactiveMarkAs"); marked != "" && marked != succeeded {
			c.refuse("an inactive activity that is marked as %s is not supported", marked)
		}
		c.succeed()
		return
	}
	switch c.current.kind {
	case "setvariable":
		c.setVariable(at)
	case "appendvariable":
		c.change(at("variableName"), at("value"), appendItem)
	case "ifcondition":
		c.branch(at("expression"), at("ifTrueActivities"), at("ifFalseActivities"))
	case "switch":
		var cases []switchCase
		for _, one := range items(at("cases")) {
			cases = append(cases, switchCase{wdl.At(one, "value"), wdl.At(one, "activities")})
		}
		c.choose(at("on"), cases, at("defaultActivities"))
	case "foreach":
		concurrency := number(at("batchCount"), 20)
		if isTrue(at("isSequential")) {
			concurrency = 1
		}
		c.each(at("items"), at("activities"), concurrency)
	case "until":
		timeout, err := timespan(at("timeout"))
		c.check(err)
		c.repeat(at("expression"), at("activities"), 0, timeout)
	case "wait":
		c.wait(at("waitTimeInSeconds"), "Second", nil)
	case "fail":
		c.do(at(), func(_ run, inputs any) (any, error) {
			return nil, &workflow.Failure{Message: wdl.TextAt(inputs, "message"), Code: wdl.TextAt(inputs, "errorCode")}
		})
	case "filter":
		c.filter(at("items"), at("condition"), func(all, kept []any) any {
			return map[string]any{"Value": kept, "ItemsCount": len(all), "FilteredItemsCount": len(kept)}
		})
	case "executepipeline", "invokepipeline":
		c.executePipeline(at)
	case "webactivity":
		c.webActivity(at)
	default:
		c.dataActivity(at)
	}
}

func (c *compiler) setVariable(at func(...string) any) {
	if !isTrue(at("setSystemVariable")) {
		c.change(at("variableName"), at("value"), replace)
		return
	}
	returned := map[string]any{}
	for _, entry := range items(at("value")) {
		returned[wdl.TextAt(entry, "key")] = wdl.At(entry, "value", "content")
	}
	c.do(returned, func(r run, value any) (any, error) { return value, r.Set(workflow.ResultVariable, value) })
}

func (c *compiler) executePipeline(at func(...string) any) {
	var outputs func(any) (any, error)
	if isTrue(at("waitOnCompletion")) {
		outputs = func(returned any) (any, error) { return map[string]any{"pipelineReturnValue": returned}, nil }
	}
	c.call(at("parameters"), func(parameters any) (body, arguments any) { return nil, parameters }, outputs)
}
