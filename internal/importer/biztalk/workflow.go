package biztalk

import (
	"cmp"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"

	"trestle/internal/importer/draft"
	"trestle/internal/message"
	"trestle/internal/setting"
	"trestle/internal/workflow/xlang"
	"trestle/internal/workflow/xlang/odx"
)

// orchestration is an .odx file that has a service.
type orchestration struct {
	*xlang.Description
	file   string
	syntax *odx.File
}

// uses returns the operations and the types of the messages in the sends, or the receives, on a port.
func (o orchestration) uses(keyword, port string) (operations, types []string) {
	o.syntax.Service.Walk(func(s *odx.Statement) {
		if s.Kind != keyword || len(s.Arguments) < 2 || s.Arguments[0].At(0) != port {
			return
		}
		operations = append(operations, s.Arguments[0].At(2))
		for _, declared := range o.syntax.Service.Declarations {
			if declared.Name == s.Arguments[1].At(0) && !slices.Contains(types, declared.Type) {
				types = append(types, declared.Type)
			}
		}
	})
	return operations, types
}

func (im *importer) addWorkflows(files []string) {
	found := map[string]bool{}
	for _, file := range files {
		if extension(file) != ".odx" {
			continue
		}
		data, err := fs.ReadFile(im.solution, file)
		o := orchestration{file: file}
		if err == nil {
			o.Description, err = xlang.Describe(data)
		}
		if err == nil {
			o.syntax, err = odx.Parse(data)
		}
		if err != nil {
			im.Open(nil, setting.Place{File: im.copyOf(file)}, "The orchestration cannot be read: "+err.Error(), "Open and save it in Visual Studio, and import again.")
		} else if o.Name != "" {
			found[o.Name] = true
			im.addWorkflow(o)
		}
	}
	for _, service := range im.bindings.services {
		if name := service.attribute("Name"); !found[name] && len(service.all("Ports/Port")) > 0 {
			im.Open(nil, service.place(), "No project has the orchestration "+name+".", "Import again with its project among the sources.")
		}
	}
}

func (im *importer) addWorkflow(o orchestration) {
	t := im.start(draft.Workflows, o.Name[strings.LastIndex(o.Name, ".")+1:], setting.Place{File: im.copyOf(o.file)})
	service := named(im.bindings.services, o.Name)
	var ports draft.Map
	for _, port := range o.Ports {
		if port.Binding != xlang.Direct {
			ports = ports.With(port.Name, t.bind(o, port, named(service.all("Ports/Port"), port.Name)))
		}
	}
	if role := service.child("Roles/Role"); role.exists() {
		t.open(role, "Role links are not imported.", "Use a dynamic port, or send ports with filters.")
	}
	t.noteAdapterProperties(o)
	var pipelines draft.Map
	for _, name := range o.Pipelines {
		pipelines = append(pipelines, draft.Pair{Key: name, Value: t.pipeline(element{file: o.file}, name, element{}).steps})
	}
	t.entry.Body = draft.Of("orchestration", im.copyOf(o.file)).With("ports", ports).With("pipelines", pipelines).
		With("connection", t.lookupDatabase(element{file: o.file}, t.mapsOf(o)))
}

// mapsOf returns the copies of the maps in an orchestration's transforms.
func (t translator) mapsOf(o orchestration) (maps []string) {
	o.syntax.Service.Walk(func(s *odx.Statement) {
		if s.Kind != "transform" {
			return
		}
		if file := cmp.Or(t.solution.ofType(o.file, s.Name), t.solution.ofType(o.file, o.syntax.Module+"."+s.Name)); file != "" {
			maps = append(maps, t.copyOf(file))
		}
	})
	return maps
}

var (
	adapterProperty = regexp.MustCompile(`\(\s*((?:WCF|HTTP|SOAP|FILE|FTP|SFTP|SMTP|MIME|SBMessaging|XMLNORM)\.\w+|BTS\.Retry\w+)\s*\)\s*=[^=]`)
	// heeded are those that imported ports read. Only a dynamic port reads all of SMTP's.
	heeded          = []string{message.ReceivedFileName, message.SOAPAction, "MIME.FileName", "SMTP.Subject"}
	heededIfDynamic = []string{"SMTP.From", "SMTP.CC", "SMTP.EmailBodyText", "SMTP.MessagePartsAttachments"}
)

// noteAdapterProperties names the properties with which an orchestration told BizTalk's adapters what to do.
func (t translator) noteAdapterProperties(o orchestration) {
	dynamic := slices.ContainsFunc(o.Ports, func(port xlang.Port) bool { return port.Binding == xlang.Dynamic })
	var names []string
	for _, found := range adapterProperty.FindAllStringSubmatch(program(t.solution.text(o.file)), -1) {
		if name := found[1]; !slices.Contains(heeded, name) && !slices.Contains(names, name) && (!dynamic || !slices.Contains(heededIfDynamic, name)) {
			names = append(names, name)
		}
	}
	if names != nil {
		t.differs(element{file: o.file}, "Ports do not read what the orchestration sets in "+strings.Join(names, ", ")+". Use those with {{ }} in the port, or set the connection.")
	}
}

// bind returns the name of the port, or the names of the group's ports, that a logical port leads to.
func (t translator) bind(o orchestration, port xlang.Port, bound element) any {
	at := element{file: o.file, line: port.Line}
	if entry := t.receivePorts[bound.child("ReceivePortRef").attribute("Name")]; entry != nil && port.Receives {
		return entry.Name
	}
	sendPort := bound.child("SendPortRef").attribute("Name")
	if entry := t.sendPorts[sendPort]; entry != nil && !port.Receives {
		return entry.Name
	}
	var members draft.List
	for _, member := range named(t.bindings.groups, bound.child("DistributionListRef").attribute("Name")).all("SendPorts/SendPortRef") {
		if entry := t.sendPorts[member.attribute("Name")]; entry != nil {
			members = append(members, entry.Name)
		}
	}
	switch {
	case members != nil:
		return members
	case port.Receives:
		return t.newReceivePort(o, at, port)
	}
	if entry := t.generatedPort(o, port); entry != nil {
		t.differs(at, unbound+"the "+entry.Title()+", which has its operation.")
		return entry.Name
	}
	return t.newSendPort(o, at, port, named(t.bindings.send, sendPort))
}

// generatedPort finds the send port for an unbound port by its operation. Visual Studio writes such ports
// when it adds a service or a database to a project, without binding them.
func (t translator) generatedPort(o orchestration, port xlang.Port) *draft.Entry {
	if port.Binding != xlang.Logical {
		return nil
	}
	operations, _ := o.uses("send", port.Name)
	var found []*draft.Entry
	addresses := map[string]bool{}
	for _, candidate := range t.bindings.send {
		entry := t.sendPorts[candidate.attribute("Name")]
		if entry != nil && isTrue(candidate.attribute("IsTwoWay")) == port.TwoWay && slices.ContainsFunc(t.operations[entry], func(op operation) bool {
			return slices.Contains(operations, op.name)
		}) {
			found, addresses[candidate.text("PrimaryTransport/Address")] = append(found, entry), true
		}
	}
	if len(addresses) != 1 { // several ports to one address are alternatives, but two addresses are two systems
		return nil
	}
	return found[max(0, slices.IndexFunc(found, func(entry *draft.Entry) bool { return !entry.Open }))]
}

// startFor names a new port after a logical one, and after its workflow too if that name is taken.
func (t translator) startFor(section string, at element, port xlang.Port) translator {
	name := port.Name
	if t.Has(section, name) {
		name = t.entry.Name + "." + name
	}
	return t.start(section, name, at.place())
}

func earlyBound(at element, port xlang.Port) transport {
	return transport{at: at, adapter: strings.ToUpper(port.Transport), address: port.URI, twoWay: port.TwoWay}
}

const unbound = "No binding says where the orchestration's port leads, so it got "

func (t translator) newReceivePort(o orchestration, at element, port xlang.Port) string {
	t = t.startFor(draft.Receive, at, port)
	p := t.pipeline(at, port.ReceivePipeline, element{})
	var from draft.Map
	switch {
	case port.Binding == xlang.Physical:
		from = t.source(earlyBound(at, port))
	case port.TwoWay:
		t.differs(at, unbound+"an HTTP location.")
		from, p.steps = draft.Of("http", path.Join("/", t.entry.Name)).With("reply", true), draft.List{draft.Of("decode", "xml")}
	default:
		t.differs(at, unbound+"a local folder.")
		from, p.steps = draft.Of("files", t.ownFolder()), draft.List{draft.Of("decode", t.formatOf(o, port))}
	}
	t.entry.Body = draft.Of("from", draft.List{from}).With("steps", p.steps).With("errors", p.errors).With("replies", t.pipeline(at, port.SendPipeline, element{}).steps)
	return t.entry.Name
}

// formatOf returns the flat-file schema of all that a port receives, which reads XML too; or else xml.
func (t translator) formatOf(o orchestration, port xlang.Port) string {
	if _, types := o.uses("receive", port.Name); len(types) == 1 {
		file := cmp.Or(t.solution.ofType(o.file, types[0]), t.solution.ofType(o.file, o.syntax.Module+"."+types[0]))
		if loaded, err := t.schemas.File(t.copyOf(file)); err == nil && isFlat(loaded) {
			return loaded.Path
		}
	}
	return "xml"
}

// newSendPort makes the port for one that is early-bound, dynamic or unbound. Bindings may describe a dynamic one.
func (t translator) newSendPort(o orchestration, at element, port xlang.Port, described element) string {
	t = t.startFor(draft.Send, at, port)
	steps := t.pipeline(at, port.SendPipeline, element{}).steps
	if described.exists() {
		steps = t.outboundSteps(described)
	}
	var to draft.Map
	switch {
	case port.Binding == xlang.Physical:
		to = t.destination(earlyBound(at, port))
	case port.Binding == xlang.Dynamic:
		to = t.dynamicDestination(at, port, program(t.solution.text(o.file)))
	case port.TwoWay:
		t.differs(at, unbound+"an HTTP destination, since a folder cannot reply.")
		to = t.ownService().With("reply", true)
	default:
		t.differs(at, unbound+"a local folder.")
		to = t.ownFile()
	}
	t.entry.Body = draft.Map{}.With("steps", steps).With("to", to)
	if port.TwoWay {
		t.entry.Body = t.entry.Body.With("replies", t.pipeline(at, cmp.Or(port.ReceivePipeline, "XMLReceive"), element{}).steps)
	}
	return t.entry.Name
}

func (t translator) ownService() draft.Map {
	return draft.Of("http", t.Variable(t.entry.Name+"_URL", "", "the address of the "+t.entry.Title()))
}
