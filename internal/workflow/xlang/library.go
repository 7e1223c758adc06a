package xlang

import (
	"strings"

	"trestle/internal/csharp/library"
	"trestle/internal/csharp/vm"
	"trestle/internal/dotnet/culture"
	"trestle/internal/dotnet/text16"
	"trestle/internal/fault"
	"trestle/internal/workflow"
)

type machine = *vm.Machine

const baseTypes = "Microsoft.XLANGs.BaseTypes."

var (
	xlangException      = &vm.Type{Name: baseTypes + "XLANGsException", Base: vm.ApplicationException}
	missingProperty     = &vm.Type{Name: baseTypes + "MissingPropertyException", Base: xlangException}
	deliveryException   = &vm.Type{Name: baseTypes + "DeliveryFailureException", Base: xlangException}
	transformException  = &vm.Type{Name: "Microsoft.XLANGs.Core.XTransformationFailureException", Base: xlangException}
	unexpectedException = &vm.Type{Name: "Microsoft.XLANGs.Core.UnexpectedMessageTypeException", Base: xlangException}
	pipelineException   = &vm.Type{Name: "Microsoft.XLANGs.Pipeline.XLANGPipelineManagerException", Base: xlangException}
	soapException       = &vm.Type{Name: "System.Web.Services.Protocols.SoapException", Base: vm.SystemException}
	xmlException        = &vm.Type{Name: "System.Xml.XmlException", Base: vm.SystemException}
	pathException       = &vm.Type{Name: "System.Xml.XPath.XPathException", Base: vm.SystemException}

	// rawType is the class with which BizTalk's manual makes a message of plain text.
	rawType = textual("Microsoft.Samples.BizTalk.XlangCustomFormatters.RawString")
	// typeType is a map or a pipeline, by its name.
	typeType = textual("System.Type")
)

// textual returns a class whose objects are a string.
func textual(name string) *vm.Type {
	return &vm.Type{
		Name:    name,
		Format:  func(_ machine, v vm.Value, _ string, _ *culture.Culture) string { return vm.As[string](v) },
		Save:    func(_ *vm.Saver, v vm.Value) any { return vm.As[string](v) },
		Restore: func(_ *vm.Saver, saved any) vm.Value { return vm.Value{R: vm.Saved[string](saved)} },
	}
}

// check throws an error as an exception, unless it says that something is away.
func check(class *vm.Type, err error) {
	switch {
	case err == nil:
	case fault.Of(err).Waits():
		vm.Halt(err)
	default:
		vm.Throw(class, err.Error())
	}
}

func threadOf(m machine) *workflow.Thread { return m.Host.(*workflow.Thread) }

func addLibrary(u *vm.Universe) {
	for _, t := range []*vm.Type{
		xlangException, missingProperty, deliveryException, transformException, unexpectedException, pipelineException,
		soapException, xmlException, pathException,
	} {
		u.Add(t, library.DefineException)
	}
	u.Add(&vm.Type{Name: "System.Net.WebException", Base: vm.InvalidOperationException}, library.DefineException)
	u.Add(vm.Exception, func(d *vm.Members) {
		d.Def("Exception GetBaseException()", vm.F1(func(_ machine, e *vm.Instance) *vm.Instance {
			for e.Fields[vm.InnerField].R != nil {
				e = vm.As[*vm.Instance](e.Fields[vm.InnerField])
			}
			return e
		}))
	})
	u.Add(deliveryException, func(d *vm.Members) {
		d.Def("string ErrorDescription", vm.F1(func(_ machine, e *vm.Instance) string { return vm.MessageOf(e) }))
	})
	u.Add(rawType, func(d *vm.Members) {
		d.Def("new(string? = null)", vm.F1(func(_ machine, text string) vm.Value { return vm.Value{R: text16.Valid(vm.OrEmpty(text))} }))
	})
	u.Add(typeType)
	u.Add(partType)
	addXML(u)
	addLogs(u)
	addPipelines(u)
}

var entryTypes = []vm.Named{
	{Name: "Error", Value: 1}, {Name: "Warning", Value: 2}, {Name: "Information", Value: 4},
	{Name: "SuccessAudit", Value: 8}, {Name: "FailureAudit", Value: 16},
}

// addLogs adds the ways to write a line, all of which write to the instance's history.
func addLogs(u *vm.Universe) {
	entryType := u.Add(vm.NewEnum("System.Diagnostics.EventLogEntryType", func() []vm.Named { return entryTypes }), func(d *vm.Members) {
		for _, named := range entryTypes {
			d.Const(named.Name, d.Type, vm.Value{N: named.Value})
		}
	})
	write := func(m machine, label string, parts ...string) {
		const cost = 2000 // so that a loop cannot fill the memory with lines
		m.Step(cost)
		threadOf(m).Log(label, text16.Valid(strings.TrimPrefix(strings.Join(parts, ": "), ": ")))
	}
	u.Add(&vm.Type{Name: "System.Diagnostics.EventLog"}, func(d *vm.Members) {
		// The history takes entries from any source.
		d.Def("static bool SourceExists(string)", vm.F1(func(machine, string) bool { return true }))
		d.Def("static void CreateEventSource(string, string?)", vm.Do2(func(machine, string, string) {}))
		d.Def("static void WriteEntry(string, string?, EventLogEntryType = 4, int = 0, short = 0)",
			vm.Do5(func(m machine, source, text string, level vm.Value, _, _ int) {
				write(m, "log "+strings.ToLower(entryType.Box(level).Text(m, "", nil)), source, vm.OrEmpty(text))
			}))
	})
	line := vm.Do1(func(m machine, text vm.Box) { write(m, "trace", text.Text(m, "", nil)) })
	for _, name := range []string{"Diagnostics.Trace", "Diagnostics.Debug", "Console"} {
		u.Add(&vm.Type{Name: "System." + name}, func(d *vm.Members) {
			for _, method := range []string{"Write", "WriteLine"} {
				d.Def("static void "+method+"(object = null)", line)
				if name != "Console" {
					d.Def("static void "+method+"(object, string?)", vm.Do2(func(m machine, text vm.Box, category string) {
						write(m, "trace", vm.OrEmpty(category), text.Text(m, "", nil))
					}))
				}
			}
		})
	}
}
