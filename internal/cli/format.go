package cli

import (
	"bytes"
	"cmp"
	"fmt"

	"trestle/internal/message"
	"trestle/internal/step/codec"
)

type formatCommand struct {
	flatFlags
	BOM bool `name:"bom" help:"Begin the text with a byte order mark."`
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
		messages := documentsIn(whole)
		if err := encoder.Run(s.ctx, messages); err != nil {
			return err
		}
		for _, m := range messages {
			if m.Err != nil {
				return fmt.Errorf("%s: %w", placeOf(m), m.Err)
			}
			for _, note := range m.Notes {
				s.say("%s: note: %s", placeOf(m), note)
			}
		}
		return writeJoined(s, messages)
	})
}

// documentsIn returns the one document of a body or, if it is what parse printed, the one on each line.
func documentsIn(whole *message.Message) []*message.Message {
	data, err := whole.Body.Bytes()
	if _, notOne := whole.Body.Tree(); err != nil || notOne == nil {
		return []*message.Message{whole}
	}
	var messages []*message.Message
	for i, line := range bytes.Split(bytes.TrimSpace(data), []byte("\n")) {
		m := &message.Message{Source: whole.Source, Body: message.BytesBody(line), Record: message.Record{Line: i + 1}}
		if _, err := m.Body.Tree(); err != nil && i == 0 {
			return []*message.Message{whole}
		}
		messages = append(messages, m)
	}
	return messages
}

func placeOf(m *message.Message) string {
	if m.Record.Line == 0 {
		return m.Source.Name
	}
	return fmt.Sprintf("%s:%d", m.Source.Name, m.Record.Line)
}

// writeJoined prints messages as one file.
func writeJoined(s *session, messages []*message.Message) error {
	for i, m := range messages {
		data, err := m.Body.Bytes()
		if i > 0 {
			data = append([]byte(messages[i-1].Separator), data[m.Preamble:]...)
		}
		if _, unwritten := s.out.Write(data); err != nil || unwritten != nil {
			return cmp.Or(err, unwritten)
		}
	}
	return nil
}
