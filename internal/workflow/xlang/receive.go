package xlang

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"trestle/internal/csharp/vm"
	"trestle/internal/expr"
	"trestle/internal/message"
	"trestle/internal/schema"
	"trestle/internal/workflow"
	"trestle/internal/workflow/xlang/odx"
)

// activation is a receive that starts an instance.
type activation struct {
	*use
	filter *expr.Filter
}

// activatedVariable holds one more than the index of the activation that is to take the starting message.
const activatedVariable = "$activated"

// receiving is a receive that is being compiled.
type receiving struct {
	*use
	filter     *expr.Filter // nil for a response
	activation int          // as activatedVariable counts, or 0
}

func (c *compiler) receiving(s *odx.Statement) (*receiving, error) {
	u, err := c.use(s)
	if err != nil {
		return nil, err
	}
	r := &receiving{use: u}
	if !u.port.Implements {
		return r, nil
	}
	if r.filter, err = c.subscription(u, s.Code); err != nil {
		return nil, err
	}
	if s.Activates {
		if len(c.callers) > 0 {
			return nil, errors.New("an orchestration that a message starts cannot be called")
		}
		c.activations = append(c.activations, activation{u, r.filter})
		r.activation = len(c.activations)
	}
	return r, nil
}

// prepare emits what comes before the wait. For an activation, that is the jump past it.
func (c *compiler) prepare(r *receiving) int {
	if r.filter != nil {
		return c.emit("", workflow.Jump{Target: c.next() + 1})
	}
	return c.do("", func(run *run) {
		if run.Token == "" || variable[string](run.Thread, askedVariable) != r.name() {
			vm.Halt(fmt.Errorf("no request through %s waits for its response in this branch", r.name()))
		}
	})
}

// receive emits the step that takes a message which has arrived, and returns the case that leads there.
func (c *compiler) receive(r *receiving, shortcut int) (next workflow.Case, err error) {
	next.Target = c.next()
	sets := r.follow
	switch {
	case r.filter == nil:
		if c.requested.name != r.name() {
			err = fmt.Errorf("the response of %s must be received in the branch that sends the request, before any other request", r.name())
		}
		next.Answer, next.Resend, c.requested = true, c.requested.step, request{}
	case r.activation > 0:
		c.set(shortcut, workflow.Jump{Target: next.Target, Unless: func(t *workflow.Thread) (bool, error) {
			return variable[int](t, activatedVariable) != r.activation, nil
		}})
		if sets = nil; c.around.parallel {
			sets = r.initializes // of a parallel convoy
		}
	case len(sets) == 0:
		err = errors.New("a receive that does not start the orchestration must follow a correlation set")
	}
	if r.filter != nil && len(sets) > 0 {
		c.program.Receives = append(c.program.Receives, r.filter)
		next.Receive, next.Key = len(c.program.Receives), c.following(sets)
	}
	label := ""
	if r.activation > 0 {
		label = "receive " + r.port.Name
	}
	c.do(label, r.take)
	return next, err
}

func (r *receiving) take(run *run) {
	e, roots := enclose(run.Message()), r.message.layout.parts[0].roots
	if r.filter == nil && variable[*message.Message](run.Thread, workflow.AnswerVariable) == nil {
		vm.Throw(xlangException, "The request through "+r.port.Name+" got no response: its send port must give replies.")
	}
	if r.filter == nil {
		throwFault(run, e, r.name())
	}
	if r.filter == nil && roots != nil {
		doc := part{e, 0}.tree()
		got := doc.Name(doc.RootElement()).MessageType()
		if !slices.ContainsFunc(roots, func(t *schema.Type) bool { return t.MessageType == got }) {
			vm.Throw(unexpectedException, "Received unexpected message type '"+got+"' does not match expected type '"+roots[0].MessageType+"'.")
		}
	}
	initialize(run, e, r.initializes)
	run.put(r.message, vm.Value{R: e})
}

// activate sets the program's filter, and returns the step that picks the receive for the starting message.
func (c *compiler) activate() workflow.Do {
	activations := c.activations
	if len(activations) == 0 {
		return func(*workflow.Thread) error { return nil }
	}
	var filters []string
	for _, a := range activations {
		filters = append(filters, "("+a.filter.String()+")")
	}
	var err error
	c.program.Filter, err = expr.ParseFilter(strings.Join(filters, " || "))
	c.report(err)
	return c.running(func(r *run) {
		chosen := 0
		if len(activations) > 1 {
			chosen = max(0, slices.IndexFunc(activations, func(a activation) bool {
				matches, _ := a.filter.Match(r.Message()) // one that fails does not match
				return matches
			}))
			initialize(r, enclose(r.Message()), activations[chosen].initializes) // the other branches of a convoy need them at once
		}
		r.Share(activatedVariable, chosen+1)
	})
}

func anyOf(property string, values []string) string {
	tests := make([]string, len(values))
	for i, value := range values {
		tests[i] = property + " == " + strconv.Quote(value)
	}
	return "(" + strings.Join(tests, " || ") + ")"
}

// subscription is the filter of a receive: its port, its message type and what the shape adds.
func (c *compiler) subscription(u *use, code odx.Code) (*expr.Filter, error) {
	var terms, types []string
	if p := u.port.port; p.partner != "" {
		terms = append(terms, anyOf(partnerPort, []string{p.partner}))
	} else if p.bound != nil {
		terms = append(terms, anyOf(message.ReceivePortName, p.bound))
	}
	for _, root := range u.message.layout.parts[0].roots {
		types = append(types, root.MessageType)
	}
	if types != nil {
		terms = append(terms, anyOf(message.MessageType, types))
	}
	if len(code) > 0 {
		text, err := c.predicate(code)
		if err != nil {
			return nil, err
		}
		terms = append(terms, "("+text+")")
	}
	if terms == nil {
		terms = []string{"true"}
	}
	return expr.ParseFilter(strings.Join(terms, " && "))
}

func (c *compiler) predicate(code odx.Code) (string, error) {
	var parts []string
	for len(code) > 0 {
		name, size := code.Name()
		text, isText := code[:1].Unquote()
		switch {
		case isText:
			parts = append(parts, strconv.Quote(text))
		case name == "exists":
			parts = append(parts, "!= nil")
			_, subject := code[1:].Name()
			size += subject
		case size == 0, name == "true", name == "false":
			parts = append(parts, code[0].Text)
		default:
			p, err := c.propertyOf(c.unit, name)
			if err != nil {
				return "", err
			}
			parts = append(parts, p.name)
		}
		code = code[max(size, 1):]
	}
	return strings.Join(parts, " "), nil
}

func (c *compiler) correlationOf(name string) (names []string, err error) {
	u, full := c.declaring(c.unit, name, func(u *unit, full string) bool { return u.Correlations[full] != nil })
	if u == nil {
		return nil, fmt.Errorf("no orchestration file declares the correlation type %s", name)
	}
	for _, written := range u.Correlations[full] {
		p, err := c.propertyOf(u, written)
		if err != nil {
			return nil, err
		}
		names = append(names, p.name)
	}
	return slices.Compact(slices.Sorted(slices.Values(names))), nil
}

// initialize gives correlation sets the values of a message. From then on, messages with those values come to the instance.
func initialize(r *run, e *envelope, sets []*symbol) {
	for _, set := range sets {
		values := map[string]any{}
		key, _ := workflow.Key(set.properties, func(name string) (message.Value, bool) {
			value, ok := e.Get(name)
			if !ok {
				vm.Throw(missingProperty, "The message has no "+name+" with which to initialize the correlation set "+set.Name+".")
			}
			values[name] = []any{int(value.Kind), value.Text}
			return value, true
		})
		r.Share(set.key, values)
		r.Subscribe(key)
	}
}

// following returns the key of the messages that agree with some correlation sets.
func (c *compiler) following(sets []*symbol) func(*workflow.Thread) (string, error) {
	var names []string
	for _, set := range sets {
		names = append(names, set.properties...)
		c.correlate(set.properties)
	}
	names = slices.Compact(slices.Sorted(slices.Values(names)))
	c.correlate(names)
	return func(t *workflow.Thread) (string, error) {
		key, ok := workflow.Key(names, func(name string) (message.Value, bool) {
			for _, set := range sets {
				if value, ok := valueIn(t, set, name); ok {
					return value, true
				}
			}
			return message.Value{}, false
		})
		if !ok {
			return "", errors.New("the receive follows a correlation set that has not been initialized")
		}
		return key, nil
	}
}

// correlated rewrites set(Property), which reads a value of a correlation set.
func (w *rewriter) correlated(at odx.Token, set *symbol, name string) odx.Code {
	p, err := w.propertyOf(w.unit, name)
	if w.fail(err); err != nil {
		return nil
	}
	return w.global(at, p.Type, func(m machine) vm.Value {
		value, ok := valueIn(threadOf(m), set, p.name)
		if !ok {
			vm.Throw(missingProperty, "The correlation set "+set.Name+" has no value for "+p.name+".")
		}
		return p.read(value.Text)
	}, nil)
}

func valueIn(t *workflow.Thread, set *symbol, name string) (message.Value, bool) {
	value, ok := variable[map[string]any](t, set.key)[name].([]any)
	if !ok {
		return message.Value{}, false
	}
	return message.Value{Kind: message.Kind(value[0].(int)), Text: value[1].(string)}, true
}

func (c *compiler) correlate(names []string) {
	if !slices.ContainsFunc(c.program.Correlations, func(known []string) bool { return slices.Equal(known, names) }) {
		c.program.Correlations = append(c.program.Correlations, names)
	}
}
