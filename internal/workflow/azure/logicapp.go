package azure

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"

	"trestle/internal/message"
	"trestle/internal/workflow"
	"trestle/internal/workflow/azure/wdl"
)

func (c *compiler) logicApp() {
	definition := Definition(c.file.Value)
	if definition == nil {
		c.refuse("this is not a Logic App definition: it has no triggers")
	}
	c.functions, c.body, c.actionsIn = logicFunctions, c.logicAction, c.logicActionsIn
	c.declareParameters(wdl.At(definition, "parameters"), wdl.At(c.file.Value, "properties", "parameters"))
	for _, name := range names(wdl.At(definition, "triggers")) {
		c.current = &action{name: name}
		for _, option := range []string{"splitOn", "conditions"} {
			if text := wdl.TextAt(definition, "triggers", name, option); text != "" && text != "[]" {
				c.refuse("a trigger with %s is not supported", option)
			}
		}
	}
	c.current = &action{name: "trigger"}
	actions := wdl.At(definition, "actions")
	c.scope(actions, func(t *workflow.Thread) error {
		// Declared here, because the actions that initialise them may run in branches of their own.
		for _, name := range names(actions) {
			for _, variable := range items(wdl.At(actions, name, "inputs", "variables")) {
				t.Declare(variableOf+strings.ToLower(wdl.TextAt(variable, "name")), nil)
			}
		}
		outputs, err := requestOf(t.Message())
		t.Declare(trigger, map[string]any{"outputs": outputs, "status": succeeded, "startTime": wdl.Stamp(t.Now())})
		return err
	})
}

const statusProperty = "HTTP.StatusCode"

// requestOf makes a message look like the outputs of a request trigger, or of a call that it answers.
func requestOf(m *message.Message) (map[string]any, error) {
	data, err := m.Body.Bytes()
	if err != nil {
		return nil, err
	}
	contentType := m.ContentType
	if m.Body.IsTree() {
		contentType = m.MediaType()
	}
	body, err := wdl.FromBytes(data, contentType)
	headers, others := map[string]any{"Content-Type": contentType}, map[string]any{}
	for _, p := range m.Properties() {
		if !strings.Contains(p.Name, ".") {
			others[p.Name] = p.Value.Text
		}
	}
	status, _ := m.Get(statusProperty)
	return map[string]any{"body": body, "headers": headers, "queries": others, "relativePathParameters": others, "statusCode": number(status.Text, 200)}, err
}

func (c *compiler) logicActionsIn(container any) (actions []*action) {
	for _, name := range names(container) {
		source := wdl.At(container, name)
		a := &action{name: name, kind: strings.ToLower(wdl.TextAt(source, "type")), source: source, after: map[string][]string{}}
		for _, other := range names(wdl.At(source, "runAfter")) {
			a.after[other] = lowered(wdl.At(source, "runAfter", other))
		}
		if policy := wdl.At(source, "inputs", "retryPolicy"); a.kind == "http" && !strings.EqualFold(wdl.TextAt(policy, "type"), "none") {
			a.retries, a.retryEvery = number(wdl.At(policy, "count"), 4), c.period(wdl.At(policy, "interval"), 7500*time.Millisecond)
		}
		actions = append(actions, a)
	}
	return actions
}

var periodPattern = regexp.MustCompile(`^P(?:(\d+)D)?(?:T(?:(\d+)H)?(?:(\d+)M)?(?:(\d+)S)?)?$`)

// period reads an ISO 8601 duration.
func (c *compiler) period(written any, otherwise time.Duration) (length time.Duration) {
	parts := periodPattern.FindStringSubmatch(wdl.Text(written))
	if parts == nil {
		if written != nil {
			c.refuse("%q is not a duration such as PT1H", wdl.Text(written))
		}
		return otherwise
	}
	for i, unit := range []time.Duration{24 * time.Hour, time.Hour, time.Minute, time.Second} {
		length += time.Duration(number(parts[i+1], 0)) * unit
	}
	return length
}

func withBody(body any) any { return map[string]any{"body": body} }

func (c *compiler) logicAction() {
	source := c.current.source
	at := func(names ...string) any { return wdl.At(source, names...) }
	switch c.current.kind {
	case "compose":
		c.do(at("inputs"), func(_ run, inputs any) (any, error) { return inputs, nil })
	case "parsejson":
		c.parseJSON(at("inputs", "content"), at("inputs", "schema"))
	case "scope":
		c.container(at("actions"))
		c.succeed()
	case "if":
		c.branch(at("expression"), at("actions"), at("else", "actions"))
	case "switch":
		var cases []switchCase
		for _, name := range names(at("cases")) {
			cases = append(cases, switchCase{at("cases", name, "case"), at("cases", name, "actions")})
		}
		c.choose(at("expression"), cases, at("default", "actions"))
	case "foreach":
		concurrency := number(at("runtimeConfiguration", "concurrency", "repetitions"), 20)
		if strings.EqualFold(wdl.Text(at("operationOptions")), "Sequential") {
			concurrency = 1
		}
		c.each(at("foreach"), at("actions"), concurrency)
	case "until":
		c.repeat(at("expression"), at("actions"), number(at("limit", "count"), 60), c.period(at("limit", "timeout"), time.Hour))
	case "wait":
		c.wait(at("inputs", "interval", "count"), at("inputs", "interval", "unit"), at("inputs", "until", "timestamp"))
	case "query":
		c.filter(at("inputs", "from"), at("inputs", "where"), func(_, kept []any) any { return withBody(kept) })
	case "select":
		c.project(at("inputs", "from"), c.value(at("inputs", "select")), func(_, results []any) any { return withBody(results) })
	case "terminate":
		c.terminate(at("inputs"))
	case "response":
		c.respond(at("inputs"))
	case "workflow":
		c.call(at("inputs", "body"), func(body any) (_, _ any) { return body, nil }, responseOf)
	case "http":
		c.httpAction(at("inputs"))
	case "apiconnection", "serviceprovider":
		c.connector(at("inputs"))
	default:
		c.variableAction(at("inputs"))
	}
}

func (c *compiler) variableAction(inputs any) {
	name, value := wdl.At(inputs, "name"), wdl.At(inputs, "value")
	switch kind := c.current.kind; kind {
	case "initializevariable":
		c.do(wdl.At(inputs, "variables"), func(r run, variables any) (_ any, err error) {
			for _, variable := range items(variables) {
				value := wdl.At(variable, "value")
				if value == nil {
					value = zero(wdl.TextAt(variable, "type"))
				}
				err = errors.Join(err, r.Set(variableOf+strings.ToLower(wdl.TextAt(variable, "name")), value))
			}
			return nil, err
		})
	case "setvariable":
		c.change(name, value, replace)
	case "appendtoarrayvariable":
		c.change(name, value, appendItem)
	case "appendtostringvariable":
		c.change(name, value, func(old, more any) (any, error) { return wdl.Text(old) + wdl.Text(more), nil })
	case "incrementvariable", "decrementvariable":
		if value == nil {
			value = 1
		}
		function := map[string]string{"incrementvariable": "add", "decrementvariable": "sub"}[kind]
		c.change(name, value, func(old, by any) (any, error) { return wdl.Apply(function, old, by) })
	default:
		c.refuse("actions of the type %s are not supported", wdl.TextAt(c.current.source, "type"))
	}
}

func (c *compiler) parseJSON(content, schema any) {
	validate, err := compileSchema(schema)
	c.check(err)
	c.do(content, func(_ run, value any) (_ any, err error) {
		if _, isText := value.(string); isText || wdl.At(value, "$content") != nil {
			value, err = wdl.Apply("json", value)
		}
		if err == nil {
			err = validate(value)
		}
		return withBody(value), err
	})
}

func (c *compiler) terminate(inputs any) {
	c.do(inputs, func(_ run, inputs any) (any, error) {
		if !strings.EqualFold(wdl.TextAt(inputs, "runStatus"), failed) {
			return nil, nil
		}
		return nil, &workflow.Failure{Final: true, Message: "the run was ended as failed: " + wdl.TextAt(inputs, "runError", "message")}
	})
	c.emit("", workflow.End{All: true})
}

func (c *compiler) respond(inputs any) {
	c.do(inputs, func(r run, inputs any) (any, error) {
		m := newMessage(r.Thread, wdl.At(inputs, "body"), wdl.TextAt(inputs, "headers", "Content-Type"))
		m.Set(statusProperty, message.Value{Kind: message.Number, Text: fmt.Sprint(number(wdl.At(inputs, "statusCode"), 200))})
		if r.Reply(m) != nil {
			r.Note("", "nobody waits for it")
		}
		return inputs, nil
	})
}

// responseOf gives the outputs of a call to a Logic App: its response, or 202 if it ended without one.
func responseOf(answer any) (any, error) {
	m, replied := answer.(*message.Message)
	if !replied {
		return map[string]any{"statusCode": 202}, nil
	}
	outputs, err := requestOf(m)
	if status := number(outputs["statusCode"], 200); err == nil && status >= 400 {
		err = fmt.Errorf("it answered %d: %.200s", status, wdl.Text(outputs["body"]))
	}
	return outputs, err
}
