package cli

import (
	"bufio"
	"bytes"
	"cmp"
	"fmt"
	"iter"

	"trestle/internal/message"
	"trestle/internal/step/codec"
	"trestle/internal/xml/tree"
)

type formatCommand struct {
	flatFlags
	BOM bool `name:"bom" help:"Begin the text with a byte order mark."`

	previous *message.Message
}

func (c *formatCommand) Run(s *session) error {
	env, settings, err := c.load()
	if err != nil {
		return err
	}
	encoder, err := (&codec.Encode{Format: settings.Format, Flat: settings.Flat, BOM: c.BOM}).Build(env)
	if err != nil {
		return err
	}
	return s.withMessage(c.File, func(whole *message.Message) error {
		for batch, err := range documentsIn(whole) {
			if err == nil {
				err = encoder.Run(s.ctx, batch)
			}
			if err == nil {
				err = c.print(s, batch)
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
}

// documentsIn yields the one document of a body or, in batches, the one on each line of what parse printed.
func documentsIn(whole *message.Message) iter.Seq2[[]*message.Message, error] {
	const batchSize = 500
	return func(yield func([]*message.Message, error) bool) {
		var batch []*message.Message
		var parser tree.Parser
		lines := bufio.NewScanner(whole.Body.Open())
		lines.Buffer(nil, tree.MaxSize)
		for number := 1; lines.Scan(); number++ {
			doc, err := parser.Parse(lines.Bytes())
			switch {
			case err != nil && number == 1:
				yield([]*message.Message{whole}, nil)
				return
			case err == nil:
				batch = append(batch, &message.Message{Source: whole.Source, Body: message.TreeBody(doc), Record: message.Record{Line: number}})
			case len(bytes.TrimSpace(lines.Bytes())) > 0:
				yield(nil, fmt.Errorf("%s:%d: expected a whole XML document, as on the first line: %w", whole.Source.Name, number, err))
				return
			}
			if len(batch) == batchSize {
				if !yield(batch, nil) {
					return
				}
				batch = nil
			}
		}
		yield(batch, lines.Err())
	}
}

func placeOf(m *message.Message) string {
	if m.Record.Line == 0 {
		return m.Source.Name
	}
	return fmt.Sprintf("%s:%d", m.Source.Name, m.Record.Line)
}

// print adds messages to the output, which is one file and so has one preamble.
func (c *formatCommand) print(s *session, messages []*message.Message) error {
	for _, m := range messages {
		data, err := m.Body.Bytes()
		if err := cmp.Or(m.Err, err); err != nil {
			return fmt.Errorf("%s: %w", placeOf(m), err)
		}
		for _, note := range m.Notes {
			s.say("%s: note: %s", placeOf(m), note)
		}
		if c.previous != nil {
			data = append([]byte(c.previous.Separator), data[m.Preamble:]...)
		}
		if _, err := s.out.Write(data); err != nil {
			return err
		}
		c.previous = m
	}
	return nil
}
