package cli

import (
	"fmt"
	"os"
	"strings"

	"trestle/internal/ops"
)

type startCommand struct {
	Workflow string   `arg:"" help:"The workflow."`
	Param    []string `sep:"none" placeholder:"NAME=VALUE" help:"A value for one of its parameters."`
	Body     string   `placeholder:"FILE" help:"A file that becomes its first message."`
}

func (c *startCommand) Run(s *session) error {
	arguments := map[string]any{}
	for _, param := range c.Param {
		name, value, ok := strings.Cut(param, "=")
		if !ok {
			return usageError{fmt.Errorf("--param %s: expected NAME=VALUE", param)}
		}
		arguments[name] = value
	}
	var body []byte
	if c.Body != "" {
		var err error
		if body, err = os.ReadFile(c.Body); err != nil {
			return err
		}
	}
	return s.onSite(func(site *ops.Site) error {
		id, err := site.Start(s.ctx, c.Workflow, arguments, body)
		if err != nil {
			return err
		}
		if !site.Running() {
			s.say("It begins with the next `trestle run`.")
		}
		if s.json {
			return s.emit(map[string]any{"id": id})
		}
		_, err = fmt.Fprintln(s.out, id)
		return err
	})
}
