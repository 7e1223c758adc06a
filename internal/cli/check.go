package cli

import (
	"fmt"
	"slices"
	"strings"

	"trestle/internal/ops"
)

type checkCommand struct {
	Connect bool `help:"Also try every server, folder and table."`
}

func (c *checkCommand) Run(s *session) error {
	parts, err := ops.Check(s.ctx, ".", s.options(), c.Connect)
	if err != nil {
		return err
	}
	var kinds []string
	counts := map[string]int{}
	for _, part := range parts {
		if counts[part.Kind]++; !slices.Contains(kinds, part.Kind) {
			kinds = append(kinds, part.Kind)
		}
		if s.json {
			if err := s.emit(part); err != nil {
				return err
			}
		}
	}
	for i, kind := range kinds {
		if kinds[i] = counted(counts[kind], kind); kind == "receive" || kind == "send" {
			kinds[i] = counted(counts[kind], kind+" port")
		}
	}
	s.say("The application is sound: %s.", strings.Join(kinds, ", "))
	return nil
}

type tokenCommand struct {
	Port    string `arg:"" help:"The receive port; or, with --send or --receive, the built-in queue; or, with --relay, the relay."`
	Send    bool   `xor:"right" help:"The token for sending to a queue."`
	Receive bool   `xor:"right" help:"The token for receiving from it."`
	Relay   bool   `xor:"right" help:"The token of a relay's agent."`
}

func (c *tokenCommand) Run(s *session) error {
	var token string
	var err error
	if c.Relay {
		token, err = ops.RelayToken(".", s.options(), c.Port)
	} else if c.Send || c.Receive {
		token, err = ops.QueueToken(".", s.options(), c.Port, c.Receive)
	} else {
		token, err = ops.Token(".", s.options(), c.Port)
	}
	switch {
	case err != nil:
		return err
	case s.json:
		return s.emit(map[string]string{"port": c.Port, "token": token})
	}
	_, err = fmt.Fprintln(s.out, token)
	return err
}
