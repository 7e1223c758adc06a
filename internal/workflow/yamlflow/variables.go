package yamlflow

import (
	"errors"
	"fmt"
	"strings"

	"trestle/internal/expr"
	"trestle/internal/message"
	"trestle/internal/setting"
	"trestle/internal/workflow"
)

type letStep struct {
	Values setting.Named[value] `key:"let" required:"true" help:"Sets variables, all from the values that they had before the step. One first set inside foreach or parallel belongs to that pass or branch alone."`
}

func (s *letStep) compile(c *compiler) (err error) {
	var names []string
	for _, entry := range s.Values {
		names, err = append(names, entry.Name), errors.Join(err, c.declare(entry.Name))
	}
	c.emit("let "+strings.Join(names, ", "), workflow.Do(func(t *workflow.Thread) error {
		results, shown := make([]any, len(s.Values)), make([]string, len(s.Values))
		for i := range s.Values {
			result, err := s.Values[i].Value.evaluate(t)
			if err == nil {
				results[i], err = workflow.Storable(result)
			}
			if err != nil {
				return fmt.Errorf("%s: %w", names[i], err)
			}
		}
		for i, name := range names {
			_ = t.Set(name, results[i]) // it is storable
			shown[i] = brief(results[i])
		}
		t.Note("", strings.Join(shown, ", "))
		return nil
	}))
	return err
}

type keepStep struct {
	Name string `key:"keep" required:"true" help:"Keeps the current message in this variable. Its properties are then read as name.Property, and its JSON as name.body."`
}

func (s *keepStep) compile(c *compiler) error {
	c.emit("keep "+s.Name, workflow.Do(func(t *workflow.Thread) error { return t.Set(s.Name, t.Snapshot()) }))
	return c.declare(s.Name)
}

type useStep struct {
	Message expr.Template `key:"use" required:"true" help:"Makes a message that a variable holds the current one."`
}

func (s *useStep) compile(c *compiler) error {
	if text, constant := s.Message.Constant(); constant {
		return fmt.Errorf("write the variable inside {{ }}, in quotes: \"{{ %s }}\"", text)
	}
	c.emit("use", workflow.Do(func(t *workflow.Thread) error {
		result, err := s.Message.Value(t.Message())
		m, isMessage := result.(*message.Message)
		if err == nil && !isMessage {
			err = fmt.Errorf("%s is not a message, but %s", s.Message, brief(result))
		} else if err == nil {
			t.SetMessage(m)
		}
		return err
	}))
	return nil
}

type composeStep struct {
	Body value `key:"compose" required:"true" help:"Replaces the body of the current message: text stays text, and a mapping or list becomes JSON. The properties stay."`
}

func (s *composeStep) compile(c *compiler) error {
	c.emit("compose", workflow.Do(func(t *workflow.Thread) error {
		m, err := s.Body.message(t)
		if err == nil {
			t.SetMessage(m)
		}
		return err
	}))
	return nil
}
