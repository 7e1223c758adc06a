package biztalk

import (
	"cmp"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"time"

	"trestle/internal/importer/draft"
	"trestle/internal/message"
)

func (im *importer) addBoundPorts() {
	for _, port := range im.bindings.receive {
		im.addReceivePort(port)
	}
	for _, port := range im.bindings.send {
		if port.attribute("IsStatic") != "false" {
			im.addSendPort(port)
		} else if port.text("Filter") != "" || !im.bindings.bindsTo(port.attribute("Name")) {
			im.Open(nil, port.place(), "The dynamic send port "+port.attribute("Name")+" gets messages that no orchestration here addresses.",
				"Write a send port with its filter, whose destination has {{ }} in it.")
		}
	}
}

// lane is those locations of a port that have the same pipeline. Trestle's steps belong to the port, so each lane becomes one.
type lane struct {
	translator
	pipeline
	from, replies draft.List
}

func (im *importer) addReceivePort(port element) {
	name, locations := port.attribute("Name"), port.all("ReceiveLocations/ReceiveLocation")
	first := im.start(draft.Receive, name, port.place())
	im.receivePorts[name] = first.entry
	var lanes []*lane
	var pipelines [][4]string
	for _, location := range locations {
		key := [4]string{
			pipelineName(location.child("ReceivePipeline")), location.text("ReceivePipelineData"),
			pipelineName(location.child("SendPipeline")), location.text("SendPipelineData"),
		}
		i := slices.Index(pipelines, key)
		if i < 0 {
			t := first
			if i = len(lanes); i > 0 {
				t = im.start(draft.Receive, name+" ("+location.attribute("Name")+")", location.place())
			}
			pipelines = append(pipelines, key)
			lanes = append(lanes, &lane{translator: t, pipeline: t.boundPipeline(location, "ReceivePipeline", "ReceivePipelineData"), replies: t.replySteps(port, location)})
		}
		lanes[i].from = append(lanes[i].from, lanes[i].boundLocation(port, location))
	}
	if lanes == nil {
		first.differs(port, "The port had no location, and got a local folder.")
		lanes = []*lane{{translator: first, from: draft.List{draft.Of("files", first.ownFolder())}}}
	}
	for i, l := range lanes {
		steps := l.steps
		if i > 0 {
			l.differs(port, "Its locations have another pipeline than the rest of "+name+", so they are a port of their own. Their messages keep the first name.")
			steps = slices.Concat(draft.List{draft.Of("set", draft.Of(message.ReceivePortName, first.entry.Name))}, steps)
		}
		l.finishReceivePort(port, append(steps, l.inboundMaps(l.pipeline, port.all("Transforms/Transform"))...))
	}
}

func (l *lane) finishReceivePort(port element, steps draft.List) {
	l.entry.Body = draft.Of("from", l.from).With("steps", steps).With("errors", l.errors).With("replies", l.replies).
		With("route_failures", port.is("RouteFailedMessage"))
	if port.number("Authentication", 0) != 0 {
		l.open(port.child("Authentication"), "The port takes messages only from known parties, and there is no party resolution.", "Give each partner a location with a login of its own.")
	}
}

// replySteps are those of a two-way port. Before BizTalk 2006 their pipeline was the port's, not the location's.
func (t translator) replySteps(port, location element) draft.List {
	if !isTrue(port.attribute("IsTwoWay")) {
		return nil
	} else if !location.child("SendPipeline").exists() {
		location = port
	}
	return append(t.maps(port.all("OutboundTransforms/Transform"), false), t.boundPipeline(location, "SendPipeline", "SendPipelineData").steps...)
}

func (t translator) boundLocation(port, location element) draft.Map {
	twoWay := isTrue(port.attribute("IsTwoWay"))
	from := t.source(t.transport(location, "ReceiveLocationTransportType", "ReceiveLocationTransportTypeData", twoWay))
	from = append(from.With("name", location.attribute("Name")), t.window(location, "ReceiveLocation")...)
	if location.text("Enable") != "" && !location.is("Enable") {
		t.differs(location, "A location was stopped when the bindings were exported. It is enabled here.")
	}
	if location.is("ReceiveLocationStartDateEnabled") || location.is("ReceiveLocationEndDateEnabled") {
		t.open(location, "A location has a start or stop date.", "Enable and disable the location on those days.")
	}
	if kind := location.text("ScheduleRecurrenceType"); location.is("ReceiveLocationServiceWindowEnabled") &&
		(!slices.Contains([]string{"", "0", "Day", "Daily"}, kind) || location.number("ScheduleRecurrenceInterval", 1) > 1) {
		t.open(location, "The location's service window is not the same every day.", "Write opens and closes as cron expressions.")
	}
	return from
}

func (im *importer) addSendPort(port element) {
	name, twoWay := port.attribute("Name"), isTrue(port.attribute("IsTwoWay"))
	t := im.start(draft.Send, name, port.place())
	im.sendPorts[name] = t.entry
	primary, secondary := port.child("PrimaryTransport"), port.child("SecondaryTransport")
	body := draft.Map{}.With("filter", t.subscription(port)).With("steps", t.outboundSteps(port)).
		With("to", t.destination(t.transport(primary, "TransportType", "TransportTypeData", twoWay))).With("retry", retry(primary))
	if secondary.text("Address") != "" {
		body = body.With("backup", t.destination(t.transport(secondary, "TransportType", "TransportTypeData", twoWay)))
		if !reflect.DeepEqual(retry(primary), retry(secondary)) || secondary.is("ServiceWindowEnabled") {
			t.differs(secondary, "The backup has the retries and the service window of the primary transport.")
		}
	}
	ordered, routes := port.is("OrderedDelivery") || primary.is("OrderedDelivery"), port.is("RouteFailedMessage")
	if body = body.With("ordered", ordered); ordered && !port.is("StopSendingOnFailure") {
		body = body.With("on_failure", "continue")
	} else if ordered && routes {
		routes = false
		t.differs(port, "The port stops behind a failed message, so that message is suspended and not routed.")
	}
	if twoWay {
		replies := t.boundPipeline(port, "ReceivePipeline", "ReceivePipelineData")
		body = body.With("replies", append(replies.steps, t.inboundMaps(replies, port.all("InboundTransforms/Transform"))...))
	}
	t.entry.Body = append(body, t.window(primary, "")...).With("route_failures", routes)
	if port.number("Priority", 5) != 5 {
		t.differs(port.child("Priority"), "Ports have no priority: each delivers at its own pace.")
	}
}

func (t translator) outboundSteps(port element) draft.List {
	maps, steps := t.maps(port.all("Transforms/Transform"), false), t.boundPipeline(port, "TransmitPipeline", "SendPipelineData").steps
	if maps != nil && steps == nil {
		t.differs(port, "A map's result has no byte order mark. For one, add `encode: xml` with `bom: true`.")
	}
	return append(maps, steps...)
}

func retry(transport element) draft.Map {
	times := transport.number("RetryCount", 3)
	if times == 0 {
		return draft.Of("times", 0)
	}
	return draft.Of("times", times).With("every", max(time.Duration(transport.number("RetryInterval", 5))*time.Minute, time.Second))
}

var timeOfDay = regexp.MustCompile(`T(\d\d):(\d\d):(\d\d)`)

func (t translator) window(e element, prefix string) draft.Map {
	if !e.is(prefix + "ServiceWindowEnabled") {
		return nil
	}
	spell := func(name string) string {
		at := timeOfDay.FindStringSubmatch(e.text(prefix + name))
		switch {
		case at == nil:
			t.open(e.child(prefix+name), "The service window's "+name+" is not a time.", "Give opens and closes.")
			return ""
		case at[3] == "00":
			return at[1] + ":" + at[2]
		}
		return fmt.Sprintf("%s %s %s * * *", at[3], at[2], at[1])
	}
	t.differs(e.child(prefix+"FromTime"), "The service window has the times that the binding file shows, in this machine's zone. Exports often shift them to UTC: check them, and give `zone`.")
	return draft.Map{}.With("opens", spell("FromTime")).With("closes", spell("ToTime"))
}

// inboundMaps follow a receive pipeline. BizTalk picks a map by the type that a disassembler found.
func (t translator) inboundMaps(after pipeline, transforms []element) draft.List {
	if len(transforms) > 0 && len(after.steps) == 0 {
		t.differs(transforms[0], "The port's maps are left out: its pipeline gives messages no type, so none was ever chosen.")
		return nil
	}
	return t.maps(transforms, true)
}

func (t translator) maps(transforms []element, inbound bool) draft.List {
	var files []string
	for _, transform := range transforms {
		if file := t.find(transform, cmp.Or(transform.attribute("FullName"), transform.attribute("AssemblyQualifiedName")), ".btm"); file != "" {
			files = append(files, t.copyOf(file))
		}
	}
	if files == nil {
		return nil
	}
	return draft.List{draft.Of("map", draft.OneOrList(files)).With("connection", t.lookupDatabase(transforms[0], files)).With("unmatched", "pass").With("recognize", inbound)}
}
