package workflow

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"trestle/internal/message"
)

// The properties by which workflows, ports and commands talk to each other. No step sees them.
const (
	controlPrefix = "Trestle."
	// Arguments marks a message that starts the workflow that it is sent to, and holds the arguments.
	Arguments = controlPrefix + "Start"
	depth     = controlPrefix + "Depth"
	// Caller is the Address of the step that waits for the answer to this message.
	Caller = controlPrefix + "Caller"
	// Publisher names the workflow that published a message, which that message cannot start again.
	Publisher = controlPrefix + "Publisher"

	answerTo     = controlPrefix + "Answer"
	answerBare   = controlPrefix + "Bare" // the answer has no body, and leaves the message as it is
	answerResult = controlPrefix + "Result"
	answerError  = controlPrefix + "Error"
	answerCode   = controlPrefix + "Code"
)

// maxDepth bounds how many workflows may start one another in a chain.
const maxDepth = 64

// Address leads to a step that waits for an answer.
type Address struct {
	Workflow string
	Instance message.ID
	Token    string
	// Catches says that the step wants to hear of a failure. Otherwise what failed is suspended, and the step waits on.
	Catches bool
}

func (a Address) String() string {
	return a.Workflow + "/" + a.Instance.String() + "/" + a.Token + "/" + strconv.FormatBool(a.Catches)
}

func parseAddress(text string) (Address, bool) {
	parts := strings.Split(text, "/")
	if len(parts) != 4 {
		return Address{}, false
	}
	id, err := message.ParseID(parts[1])
	return Address{Workflow: parts[0], Instance: id, Token: parts[2], Catches: parts[3] == "true"}, err == nil
}

func addressIn(m *message.Message, property string) (Address, bool) {
	value, ok := m.Get(property)
	if !ok {
		return Address{}, false
	}
	return parseAddress(value.Text)
}

// CallerOf returns the step that waits for the answer to a message.
func CallerOf(m *message.Message) (Address, bool) { return addressIn(m, Caller) }

// AnswerTo returns the step that a message is the answer for.
func AnswerTo(m *message.Message) (Address, bool) { return addressIn(m, answerTo) }

// Answering returns the property that makes a message the answer for a step.
func (a Address) Answering() message.Property {
	return message.Property{Name: answerTo, Value: message.TextValue(a.String())}
}

// Acknowledge returns an answer without a body: that the request was delivered or, with a failure, that it was not.
func (a Address) Acknowledge(source *message.Source, failure *Failure) *message.Message {
	m := &message.Message{Source: &message.Source{Name: source.Name, ReceivedAt: source.ReceivedAt}}
	m.Own = message.Properties{a.Answering()}.With(answerBare, "")
	if failure != nil {
		m.Own = m.Own.With(answerError, failure.Message).With(answerCode, failure.Code)
	}
	return m
}

// Starting makes a message start the workflow that it is sent to.
func Starting(m *message.Message, arguments map[string]any) error {
	encoded, err := encodeValue(arguments, nil)
	m.Set(Arguments, message.TextValue(string(encoded)))
	return err
}

// IsControl reports whether a property is one of these.
func IsControl(p message.Property) bool { return strings.HasPrefix(p.Name, controlPrefix) }

// Drop removes properties from a message, and leaves what it shares with others as it is.
func Drop(m *message.Message, unwanted func(message.Property) bool) {
	if slices.ContainsFunc(m.Own, unwanted) {
		m.Own = slices.DeleteFunc(slices.Clone(m.Own), unwanted)
	}
	if slices.ContainsFunc(m.Source.Properties, unwanted) {
		source := *m.Source
		source.Properties = slices.DeleteFunc(slices.Clone(source.Properties), unwanted)
		m.Source = &source
	}
}

// readControls takes what the starting message says about the instance, and returns its arguments.
func (i *Instance) readControls(m *message.Message) (arguments map[string]any, err error) {
	if token, ok := m.Source.Properties.Get(message.ReplyToken); ok {
		i.ReplyToken = token.Text
	}
	if !slices.ContainsFunc(m.Own, IsControl) {
		return nil, nil
	}
	defer Drop(m, IsControl)
	caller, _ := m.Get(Caller)
	level, _ := m.Get(depth)
	i.Caller = caller.Text
	if i.Depth, _ = strconv.Atoi(level.Text); i.Depth > maxDepth {
		return nil, fmt.Errorf("workflows have started one another more than %d deep", maxDepth)
	}
	if encoded, ok := m.Get(Arguments); ok {
		value, err := decodeValue([]byte(encoded.Text), i.host.Stored)
		arguments, _ = value.(map[string]any)
		return arguments, err
	}
	return nil, nil
}

// Send sends a copy of the thread's message, or of the one given, and returns that copy.
func (t *Thread) Send(way Way, to string, m *message.Message) *message.Message {
	clone := m.Clone()
	clone.Scope = nil
	switch way {
	case ToFilters:
		// It must not go again wherever the message that it came from went.
		Drop(&clone, func(p message.Property) bool {
			return p.Name == message.ReceivePortName || p.Name == message.SendPortName
		})
		clone.Set(Publisher, message.TextValue(t.instance.program.Name))
		fallthrough
	case ToWorkflow:
		clone.Set(depth, message.TextValue(strconv.Itoa(t.instance.Depth+1)))
	}
	t.instance.effects.Sent = append(t.instance.effects.Sent, Outgoing{&clone, way, to})
	t.record.Message = &clone
	t.instance.left -= clone.Weight() / stepWeight
	return &clone
}

// Request has the answer to a message that was just sent come back to this thread, for an Await to take.
func (t *Thread) Request(sent *message.Message) {
	t.Token, t.Answer = fmt.Sprintf("%d.%d", t.ID, t.Finished), nil
	address := Address{t.instance.program.Name, t.instance.ID, t.Token, t.catches()}
	sent.Set(Caller, message.TextValue(address.String()))
}

// Reply answers whoever started the instance and waits for it.
func (t *Thread) Reply(m *message.Message) error {
	i := t.instance
	if caller, ok := parseAddress(i.Caller); ok {
		sent := t.Send(ToWorkflow, caller.Workflow, m)
		sent.Own, i.Caller = append(sent.Own, caller.Answering()), ""
		return nil
	}
	if i.ReplyToken == "" {
		return errors.New("nobody waits for a reply: that takes a call step, or an http location with reply: true, and there is one reply")
	}
	t.Send(ToCaller, i.ReplyToken, m)
	i.ReplyToken = ""
	return nil
}

// ResultVariable is the variable whose last value a calling step gets.
const ResultVariable = "result"

// end ends the instance, and tells a step that still waits for it.
func (i *Instance) end(failure *Failure) {
	if caller, ok := parseAddress(i.Caller); ok {
		answer := caller.Acknowledge(&message.Source{Name: "workflow " + i.program.Name, ReceivedAt: i.effects.Now}, failure)
		if result, ok := i.Threads[0].Variable(ResultVariable); ok && failure == nil {
			encoded, _ := encodeValue(result, nil) // Set has vouched for it
			answer.Set(answerResult, message.TextValue(string(encoded)))
		}
		i.effects.Sent = append(i.effects.Sent, Outgoing{answer, ToWorkflow, caller.Workflow})
	}
	i.Done, i.Failure, i.Keys, i.Caller = true, failure, nil, ""
}

// takeAnswer makes an answer the thread's message, unless it is bare or a failure.
func (t *Thread) takeAnswer() error {
	answer, _ := t.instance.valueOf(t.Answer).(*message.Message)
	if t.Token, t.Answer = "", nil; answer == nil {
		return nil // the instance is broken
	}
	if text, failed := answer.Get(answerError); failed {
		code, _ := answer.Get(answerCode)
		return &Failure{Message: text.Text, Code: code.Text}
	}
	t.record.Message = answer
	if _, bare := answer.Get(answerBare); !bare {
		t.SetMessage(answer)
		Drop(t.message, IsControl)
		t.Declare(AnswerVariable, t.Snapshot())
		return nil
	}
	var result any
	var err error
	if encoded, ok := answer.Get(answerResult); ok {
		result, err = decodeValue([]byte(encoded.Text), t.instance.host.Stored)
	}
	t.Declare(AnswerVariable, result)
	return err
}

// AnswerVariable holds what a thread's last answer brought: the reply, or the result of the workflow called.
const AnswerVariable = "$answer"
