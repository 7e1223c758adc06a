// Package xlang compiles BizTalk orchestrations to the workflow runtime.
package xlang

import (
	"cmp"
	"slices"
	"strings"

	"trestle/internal/workflow/xlang/odx"
)

// Description is what an orchestration file shows to the outside.
type Description struct {
	// Name is the service's full .NET name. It is empty for a file that only declares types.
	Name  string
	Ports []Port
	// Calls and Starts are the full names of the orchestrations that it calls and starts.
	Calls, Starts []string
	// Pipelines are the full names of those that its expressions run.
	Pipelines []string
	// Activated says that a message starts it. Otherwise only other orchestrations do.
	Activated bool
}

// Binding is how a logical port is tied to the outside.
type Binding string

// The bindings.
const (
	Logical  Binding = "logical"
	Direct   Binding = "direct"
	Dynamic  Binding = "dynamic"
	Physical Binding = "physical"
)

// Port is a logical port.
type Port struct {
	Name     string
	Line     int
	Receives bool // it implements its type: the first message comes in
	TwoWay   bool
	Binding  Binding
	// Transport and URI are those of a physical binding. The pipelines, by .NET name, are also those of a dynamic one.
	Transport, URI                string
	ReceivePipeline, SendPipeline string
}

// Describe reads the bytes of an .odx file.
func Describe(data []byte) (*Description, error) {
	file, err := odx.Parse(data)
	if err != nil || file.Service == nil {
		return &Description{}, err
	}
	d := &Description{Name: file.Module + "." + file.Service.Name}
	file.Service.Walk(func(s *odx.Statement) {
		d.Activated = d.Activated || s.Activates
		switch s.Kind {
		case "call":
			d.Calls = append(d.Calls, qualified(file, s.Name))
		case "exec":
			d.Starts = append(d.Starts, qualified(file, s.Name))
		case "":
			for i, token := range s.Code {
				if (token.Text == "ExecuteSendPipeline" || token.Text == "ExecuteReceivePipeline") && s.Code.At(i+2) == "typeof" {
					d.Pipelines = append(d.Pipelines, qualified(file, typeOf(s.Code[i+2:])))
				}
			}
		}
	})
	for _, names := range []*[]string{&d.Calls, &d.Starts, &d.Pipelines} {
		*names = slices.Compact(slices.Sorted(slices.Values(*names)))
	}
	for _, declared := range file.Service.Declarations {
		if declared.Kind != "port" {
			continue
		}
		operations := file.PortTypes[qualified(file, declared.Type)]
		twoWay := isUsedBothWays(file.Service, declared.Name) ||
			slices.ContainsFunc(operations, func(o odx.Operation) bool { return o.Response != "" })
		d.Ports = append(d.Ports, describePort(declared, twoWay))
	}
	return d, nil
}

func isUsedBothWays(service *odx.Service, port string) bool {
	used := map[string]bool{}
	service.Walk(func(s *odx.Statement) {
		used[s.Kind] = used[s.Kind] || len(s.Arguments) > 0 && s.Arguments[0].At(0) == port
	})
	return used["send"] && used["receive"]
}

func qualified(file *odx.File, name string) string {
	if strings.Contains(name, ".") {
		return name
	}
	return file.Module + "." + name
}

func bindingOf(d odx.Declaration) Binding {
	switch {
	case d.Dynamic:
		return Dynamic
	case d.Attributes["DirectBinding"] != nil:
		return Direct
	case d.Attributes["PhysicalBinding"] != nil:
		return Physical
	}
	return Logical
}

func describePort(d odx.Declaration, twoWay bool) Port {
	port := Port{Name: d.Name, Line: d.Line, Receives: d.Implements, TwoWay: twoWay, Binding: bindingOf(d)}
	var texts, pipelines []string
	for _, argument := range d.Attributes["PhysicalBinding"] {
		if text, ok := argument.Unquote(); ok {
			texts = append(texts, text)
		} else if name := typeOf(argument); name != "" {
			pipelines = append(pipelines, name)
		}
	}
	texts, pipelines = append(texts, "", ""), append(pipelines, "", "")
	port.Transport, port.URI = texts[0], texts[1]
	// The pipeline of the first message comes first, unless the names of the standard ones say otherwise.
	first, second := pipelines[0], pipelines[1]
	receivesFirst := d.Implements
	if second != "" {
		receivesFirst = cmp.Or(direction(first), -direction(second), map[bool]int{true: 1}[d.Implements]) > 0
	}
	if port.SendPipeline, port.ReceivePipeline = first, second; receivesFirst {
		port.SendPipeline, port.ReceivePipeline = second, first
	}
	return port
}

// direction is 1 for a standard receive pipeline, -1 for a standard send pipeline, and otherwise 0.
func direction(pipeline string) int {
	switch {
	case !strings.HasPrefix(pipeline, "Microsoft.BizTalk.DefaultPipelines."):
		return 0
	case strings.HasSuffix(pipeline, "Receive"):
		return 1
	}
	return -1
}

// typeOf returns the name in typeof(name), or "".
func typeOf(code odx.Code) (name string) {
	if code.At(0) == "typeof" && code.At(1) == "(" {
		name, _ = code[2:].Name()
	}
	return name
}
