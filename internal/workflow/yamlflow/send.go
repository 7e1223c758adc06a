package yamlflow

import (
	"errors"
	"fmt"

	"trestle/internal/message"
	"trestle/internal/setting"
	"trestle/internal/workflow"
)

// outgoing is the settings of every step that sends.
type outgoing struct {
	Body *value `key:"body" help:"What to send in place of the current message's body: text, a mapping or list as JSON, or a variable that holds a message."`
}

// answered is the settings of a step that waits for an answer.
type answered struct {
	As      string  `key:"as" help:"A variable for the answer: the reply, or the value that the called workflow left in its variable result."`
	Timeout *moment `key:"timeout" help:"How long to wait for it before the step fails with the code Timeout."`
}

// await waits for the answer to the request that the instruction at a place makes.
func (a *answered) await(c *compiler, label string, request int) error {
	cases := []workflow.Case{{Answer: true, Resend: request, Target: c.next() + 1}}
	if a.Timeout != nil {
		cases = append(cases, workflow.Case{Until: a.Timeout.until, Timeout: true})
	}
	c.emit(label, workflow.Await{Cases: cases})
	if a.As != "" {
		c.emit("", workflow.Do(func(t *workflow.Thread) error {
			answer, _ := t.Variable(workflow.AnswerVariable)
			return t.Set(a.As, answer)
		}))
	}
	return c.declare(a.As)
}

type sendStep struct {
	Port string `key:"send" required:"true" help:"Sends the current message to this send port alone, whatever any filter says."`
	outgoing
	Reply bool `key:"reply" help:"Wait until the port has delivered it. Its reply, if it gives one, becomes the current message. Inside a try with a catch, a delivery that fails for good fails this step; otherwise the message is suspended at the port and the step waits on."`
	answered
}

func (s *sendStep) compile(c *compiler) error {
	if !s.Reply && s.answered != (answered{}) {
		return errors.New("as and timeout need reply: true")
	}
	send := c.emit("send "+s.Port, workflow.Do(func(t *workflow.Thread) error {
		m, err := s.Body.message(t)
		if err != nil {
			return err
		}
		if sent := t.Send(workflow.ToPort, s.Port, m); s.Reply {
			t.Request(sent)
		}
		return nil
	}))
	err := setting.Wrong("send", c.CheckPort(s.Port))
	if s.Reply {
		err = errors.Join(err, s.await(c, "answer from "+s.Port, send))
	}
	return err
}

type publishStep struct {
	Body *value `key:"publish" help:"Publishes the current message, or this body, to whatever filters match. It no longer has BTS.ReceivePortName, and does not start this workflow again."`
}

func (s *publishStep) compile(c *compiler) error {
	c.emit("publish", workflow.Do(func(t *workflow.Thread) error {
		m, err := s.Body.message(t)
		if err == nil {
			t.Send(workflow.ToFilters, "", m)
		}
		return err
	}))
	return nil
}

type replyStep struct {
	Body *value `key:"reply" help:"Answers the HTTP request or the call step that waits for this instance, with the current message or with this body."`
}

func (s *replyStep) compile(c *compiler) error {
	c.emit("reply", workflow.Do(func(t *workflow.Thread) error {
		m, err := s.Body.message(t)
		if err != nil {
			return err
		}
		return t.Reply(m)
	}))
	return nil
}

// starting is the settings of a step that starts another workflow.
type starting struct {
	Params setting.Named[value] `key:"params" help:"Values for its parameters."`
	outgoing
}

func (s *starting) check(c *compiler, name string) error {
	var names []string
	for _, parameter := range s.Params {
		names = append(names, parameter.Name)
	}
	return c.CheckCall(name, names)
}

func (s *starting) send(t *workflow.Thread, name string) (*message.Message, error) {
	arguments := map[string]any{}
	for i, parameter := range s.Params {
		argument, err := s.Params[i].Value.evaluate(t)
		if err == nil {
			arguments[parameter.Name], err = workflow.Storable(argument)
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", parameter.Name, err)
		}
	}
	m, err := s.Body.message(t)
	if err != nil {
		return nil, err
	}
	t.Note(brief(arguments), "")
	sent := t.Send(workflow.ToWorkflow, name, m)
	// A request that started this instance is this instance's to answer.
	workflow.Drop(sent, func(p message.Property) bool { return p.Name == message.ReplyToken })
	return sent, workflow.Starting(sent, arguments)
}

type callStep struct {
	Workflow string `key:"call" required:"true" help:"Starts another workflow with the current message, and waits until it replies or ends. A reply becomes the current message. Inside a try with a catch, its failure fails this step; otherwise it is suspended and this step waits on."`
	starting
	answered
}

func (s *callStep) compile(c *compiler) error {
	call := c.emit("call "+s.Workflow, workflow.Do(func(t *workflow.Thread) error {
		sent, err := s.send(t, s.Workflow)
		if err == nil {
			t.Request(sent)
		}
		return err
	}))
	return errors.Join(s.check(c, s.Workflow), s.await(c, "answer from "+s.Workflow, call))
}

type startStep struct {
	Workflow string `key:"start" required:"true" help:"Starts another workflow with the current message, and goes on at once."`
	starting
}

func (s *startStep) compile(c *compiler) error {
	c.emit("start "+s.Workflow, workflow.Do(func(t *workflow.Thread) error {
		_, err := s.send(t, s.Workflow)
		return err
	}))
	return s.check(c, s.Workflow)
}
