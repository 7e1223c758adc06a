// Package assign is the set step.
package assign

import (
	"fmt"

	"trestle/internal/expr"
	"trestle/internal/message"
	"trestle/internal/setting"
	"trestle/internal/step"
)

// Settings declares the set step.
type Settings struct {
	Values setting.Named[expr.Template] `key:"set" required:"true" help:"Sets properties, in order, from text with {{ }} expressions. A value that is one {{ }} keeps its type, and so does a plain number, true or false."`
}

type assignment struct {
	step.Each
	kinds map[string]message.Kind
}

// Build implements step.Settings.
func (s *Settings) Build(*step.Env) (step.Step, error) {
	a := &assignment{kinds: map[string]message.Kind{}}
	literals := make([]*message.Value, len(s.Values))
	for i, entry := range s.Values {
		a.kinds[entry.Name] = step.Unknown
		if text, constant := entry.Value.Constant(); constant {
			value := literal(text, entry.Node.Plain)
			literals[i], a.kinds[entry.Name] = &value, value.Kind
		}
	}
	a.Each = func(m *message.Message) error {
		for i, entry := range s.Values {
			if literals[i] != nil {
				m.Set(entry.Name, *literals[i])
				continue
			}
			value, err := entry.Value.Property(m)
			if err != nil {
				return fmt.Errorf("%s: %w", entry.Name, err)
			}
			m.Set(entry.Name, value)
		}
		return nil
	}
	return a, nil
}

// literal gives a YAML value the type that it has in JSON, so that a code such as 007 stays text.
func literal(text string, plain bool) message.Value {
	value, err := message.ParseJSON([]byte(text))
	if !plain || err != nil {
		return message.TextValue(text)
	}
	if _, truth := value.(bool); truth {
		return message.Value{Kind: message.Bool, Text: text}
	}
	return message.Value{Kind: message.Number, Text: text}
}

// Declares implements step.Declarer.
func (a *assignment) Declares() map[string]message.Kind { return a.kinds }
