package xlang

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"trestle/internal/csharp/vm"
	"trestle/internal/message"
	"trestle/internal/workflow"
	"trestle/internal/workflow/xlang/odx"
)

// Properties that a send sets.
const (
	operationName = "BTS.Operation"
	address       = "BTS.OutboundTransportLocation"
	transport     = "BTS.OutboundTransportType"
	partnerPort   = "BTS.PartnerPort"
	selfToken     = "BTS.CorrelationToken"
)

// port is a logical port with its binding.
type port struct {
	declaredIn *unit           // its type
	operations []odx.Operation // nil if its type comes from a web reference
	twoWay     bool            // then
	direct     bool
	self       bool     // it leads to one instance, as if it followed a correlation set on selfToken
	partner    string   // the orchestration and port that a direct binding names
	bound      []string // the application's ports
	notifies   bool     // a send waits for its delivery
}

func (c *compiler) portOf(d odx.Declaration) (*port, error) {
	p := &port{direct: bindingOf(d) == Direct, bound: c.workflow.Ports[d.Name], notifies: d.Attributes["DeliveryNotification"] != nil}
	if u, full := c.declaring(c.unit, d.Type, func(u *unit, full string) bool { return u.PortTypes[full] != nil }); u != nil {
		p.declaredIn, p.operations = u, u.PortTypes[full]
	}
	p.twoWay = isUsedBothWays(c.unit.Service, d.Name)
	partner := d.Attributes["DirectBinding"]
	switch {
	case slices.ContainsFunc(c.unit.Service.Parameters, func(parameter odx.Declaration) bool { return parameter.Name == d.Name }),
		len(partner) == 1 && strings.HasSuffix(partner[0].String(), "SelfCorrelating.On"):
		p.direct, p.self, p.partner = true, true, "self"
	case len(partner) == 2 && typeOf(partner[0]) != "":
		name, _ := partner[1].Unquote()
		p.partner = qualified(c.unit.File, typeOf(partner[0])) + "." + name
	case len(partner) > 0:
		return nil, fmt.Errorf("the direct binding %s is not supported", partner[0])
	}
	if p.direct && p.bound != nil {
		return nil, fmt.Errorf("%s is a direct port, and cannot be bound", d.Name)
	}
	var problems []error
	for _, name := range p.bound {
		problems = append(problems, c.CheckPort(name, d.Implements))
	}
	return p, errors.Join(problems...)
}

// openSelf emits the step that gives a self-correlating port the token by which messages find this instance.
func (c *compiler) openSelf(port *symbol) {
	c.do("", func(r *run) {
		e := blank(r.machine)
		e.Set(selfToken, message.TextValue(r.NewID()))
		initialize(r, e, []*symbol{port})
	})
}

// use is a send or a receive.
type use struct {
	port, message       *symbol
	operation           string
	twoWay              bool
	initializes, follow []*symbol
}

func (u *use) name() string { return u.port.Name + "." + u.operation }

func (c *compiler) use(s *odx.Statement) (*use, error) {
	if len(s.Arguments) < 2 || len(s.Arguments[0]) < 3 {
		return nil, fmt.Errorf("a %s needs an operation and a message", s.Kind)
	}
	u := &use{operation: s.Arguments[0].At(2)}
	var err, other error
	u.port, err = c.named(s.Arguments[0][:1], "port")
	if u.message, other = c.named(s.Arguments[1], "message"); err != nil || other != nil {
		return nil, errors.Join(err, other)
	}
	p := u.port.port
	switch {
	case len(s.Arguments[0]) > 3:
		return nil, fmt.Errorf("the fault message %s is not supported", s.Arguments[0])
	case u.port.Dynamic && p.bound == nil:
		return nil, fmt.Errorf("the dynamic port %s is not bound: give it a send port whose destination uses {{ %s }}", u.port.Name, address)
	case !p.direct && p.bound == nil:
		return nil, fmt.Errorf("the port %s is not bound: add it to the ports of its workflow", u.port.Name)
	}
	if u.twoWay = p.twoWay; p.self {
		u.follow = []*symbol{u.port}
	}
	if i := slices.IndexFunc(p.operations, func(o odx.Operation) bool { return o.Name == u.operation }); i >= 0 {
		u.twoWay = p.operations[i].Response != ""
	}
	for _, argument := range s.Arguments[2:] {
		sets := &u.follow
		if argument.At(0) == "initialize" {
			sets, argument = &u.initializes, argument[1:]
		}
		set, err := c.named(argument, "correlation")
		if err != nil {
			return nil, err
		}
		*sets = append(*sets, set)
	}
	return u, nil
}

// request is a send that waits for its response.
type request struct {
	name string
	step int
}

// askedVariable names the operation of a thread's last request.
const askedVariable = "$asked"

func (c *compiler) send(s *odx.Statement) error {
	u, err := c.use(s)
	if err != nil {
		return err
	}
	p, held := u.port.port, c.around.held
	replies := u.port.Implements
	awaits := !replies && (u.twoWay || p.notifies)
	switch {
	case awaits && len(p.bound) > 1:
		return fmt.Errorf("%s waits for an answer, and so can be bound to only one send port", u.port.Name)
	case awaits && c.requested.name != "" && c.requested.name != u.name():
		return fmt.Errorf("a request before the response of %s is not supported: put the two in parallel branches", c.requested.name)
	case held != "" && !awaits:
		c.do("", func(r *run) {
			r.Share(held, append(slices.Clip(variable[[]any](r.Thread, held)), u.route(&u.outgoing(r).Message)))
		})
		return nil
	}
	step := c.do("send "+u.port.Name, func(r *run) {
		if sent := deliver(r.Thread, u.route(&u.outgoing(r).Message)); awaits {
			r.Request(sent)
			r.Declare(askedVariable, u.name())
			r.Share(faultVariable, nil)
		}
	})
	if awaits && u.twoWay {
		c.requested = request{u.name(), step}
	} else if awaits {
		c.emit("delivery by "+u.port.Name, workflow.Await{Cases: []workflow.Case{{Answer: true, Resend: step, Target: c.next() + 1}}})
	}
	return nil
}

// outgoing returns the message as it is sent, and initializes the correlation sets.
func (u *use) outgoing(r *run) *envelope {
	e, l := r.message(u.message).copy(), u.message.layout
	e.drop(message.ReplyToken, partnerPort, selfToken, address, transport)
	if roots := l.parts[0].roots; roots != nil && e.Type != "" {
		doc := part{e, 0}.tree()
		if t := roots[0].File.Type(doc.Name(doc.RootElement()).Key); t != nil {
			check(xlangException, t.Recognize(&e.Message, doc))
		}
	}
	for i := range min(len(e.Parts), len(l.parts)-1) {
		if e.Parts[i].Name == "" {
			e.Parts[i].Name = l.parts[i+1].name
		}
	}
	e.Set(operationName, message.TextValue(u.operation))
	if partner := u.port.port.partner; partner != "" {
		e.Set(partnerPort, message.TextValue(partner))
	}
	if token, ok := valueIn(r.Thread, u.port, selfToken); ok {
		e.Set(selfToken, token)
	}
	if u.port.Dynamic {
		to := variable[string](r.Thread, u.port.key+"Address")
		if to == "" {
			vm.Throw(xlangException, "The dynamic port "+u.port.Name+" has no address.")
		}
		e.Set(address, message.TextValue(to))
		e.Set(transport, message.TextValue(variable[string](r.Thread, u.port.key+"TransportType")))
	}
	initialize(r, e, u.initializes)
	return e
}

// route returns a message with where it goes, as a value that can be stored.
func (u *use) route(m *message.Message) map[string]any {
	ports := make([]any, len(u.port.port.bound))
	for i, name := range u.port.port.bound {
		ports[i] = name
	}
	return map[string]any{"message": m, "ports": ports, "replies": u.port.Implements, "through": u.port.Name}
}

func deliver(t *workflow.Thread, route map[string]any) (sent *message.Message) {
	m, ports := route["message"].(*message.Message), route["ports"].([]any)
	switch {
	case route["replies"] == true:
		check(xlangException, t.Reply(m))
	case len(ports) == 0:
		sent = t.Send(workflow.ToFilters, "", m)
	default:
		for _, name := range ports {
			sent = t.Send(workflow.ToPort, name.(string), m)
		}
	}
	return sent
}

// release sends what the atomic scope around the statement has held back.
func (c *compiler) release() {
	if held := c.around.held; held != "" {
		c.do("commit", func(r *run) {
			for routes := variable[[]any](r.Thread, held); len(routes) > 0; routes = routes[1:] {
				route := routes[0].(map[string]any)
				deliver(r.Thread, route)
				r.Share(held, routes[1:])
				r.Log(fmt.Sprint("send ", route["through"]), "")
			}
		})
	}
}
