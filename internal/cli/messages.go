package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"trestle/internal/expr"
	"trestle/internal/message"
	"trestle/internal/ops"
)

type selection struct {
	Where string `placeholder:"EXPR" help:"A filter over the properties, such as 'ClaimId == \"C-1002\"'."`
	Port  string `help:"Only messages at this port."`
}

func (f selection) query(ids ...string) (query ops.Query, err error) {
	query.Port = f.Port
	if f.Where != "" {
		if query.Where, err = expr.ParseFilter(f.Where); err != nil {
			return query, usageError{fmt.Errorf("--where: %w", err)}
		}
	}
	for _, text := range ids {
		id, err := message.ParseID(text)
		if err != nil {
			return query, usageError{err}
		}
		query.IDs = append(query.IDs, id)
	}
	return query, nil
}

type messagesCommand struct {
	selection
	State string `enum:",suspended,waiting,delivered,terminated,refused,replaced,empty" default:"" placeholder:"STATE" help:"suspended, waiting, delivered, terminated, refused, replaced or empty."`
	limitFlag
}

func (c *messagesCommand) Run(s *session) error {
	query, err := c.query()
	if err != nil {
		return err
	}
	query.State = c.State
	return s.onSite(func(site *ops.Site) error {
		return printList(s, c.limitFlag, site.Messages(s.ctx, query), []any{"ID", "RECEIVED", "STATE", "PORT", "SOURCE OR CAUSE"}, func(m ops.Summary) []any {
			return []any{m.ID, m.At.Format(time.DateTime), m.State, m.Port, cmp.Or(m.Error, place(m))}
		})
	})
}

func place(m ops.Summary) string {
	if m.Line == 0 {
		return m.Source
	}
	return fmt.Sprintf("%s, line %d", m.Source, m.Line)
}

type showCommand struct {
	ID       string `arg:"" help:"The message's id."`
	Body     bool   `xor:"bytes" help:"Print only its body, as it was published."`
	Original bool   `xor:"bytes" help:"Print only the file or request that it came from, byte for byte."`
}

func (c *showCommand) Run(s *session) error {
	id, err := message.ParseID(c.ID)
	if err != nil {
		return usageError{err}
	}
	return s.onSite(func(site *ops.Site) error {
		detail, err := site.Show(s.ctx, id)
		switch {
		case err != nil:
		case c.Body:
			_, err = io.Copy(s.out, detail.Body)
		case c.Original:
			_, err = io.Copy(s.out, detail.Original)
		case s.json:
			err = s.emit(detail)
		default:
			err = s.printDetail(detail)
		}
		return err
	})
}

func (s *session) printDetail(detail *ops.Detail) error {
	t := s.table()
	t.row("Message", detail.ID)
	t.row("State", detail.State+" at "+detail.Port)
	t.row("From", place(detail.Summary))
	if detail.Error != "" {
		t.row("Cause", detail.Error)
	}
	for _, note := range detail.Notes {
		t.row("Note", note)
	}
	t.row()
	for _, name := range slices.Sorted(maps.Keys(detail.Properties)) {
		t.row(name, detail.Properties[name])
	}
	t.row()
	for _, step := range detail.Trail {
		t.row(step.At.Format(time.DateTime+".000"), step.Stage, step.Port, describeStep(step))
	}
	return t.end()
}

func describeStep(step ops.Step) string {
	parts := []string{step.Detail, step.Input}
	if step.Output != "" {
		parts = append(parts, "→ "+step.Output)
	}
	if step.Message != (message.ID{}) {
		parts = append(parts, "message "+step.Message.String())
	}
	if step.Error != "" {
		parts = append(parts, "failed: "+step.Error)
	}
	return strings.TrimSpace(strings.Join(parts, " "))
}

// suspendedSelection picks the messages that resume and terminate act on.
type suspendedSelection struct {
	IDs []string `arg:"" optional:"" name:"id" help:"The ids of the messages."`
	All bool     `help:"Every suspended message."`
	selection
}

func (c *suspendedSelection) apply(s *session, done string, operation func(*ops.Site, context.Context, ops.Query) (int, error)) error {
	if byID := len(c.IDs) > 0; byID == (c.All || c.Where != "") && (byID || c.Port == "") {
		return usageError{errors.New("give either ids, or --where, --port or --all")}
	}
	query, err := c.query(c.IDs...)
	if err != nil {
		return err
	}
	return s.onSite(func(site *ops.Site) error {
		count, err := operation(site, s.ctx, query)
		if s.say("%s %s.", counted(count, "message"), done); err != nil {
			return err
		}
		if count < len(c.IDs) {
			return errors.New("not every id is that of a suspended message")
		}
		if s.json {
			return s.emit(map[string]int{done: count})
		}
		return nil
	})
}

type resumeCommand struct{ suspendedSelection }

func (c *resumeCommand) Run(s *session) error { return c.apply(s, "resumed", (*ops.Site).Resume) }

type terminateCommand struct{ suspendedSelection }

func (c *terminateCommand) Run(s *session) error {
	return c.apply(s, "terminated", (*ops.Site).Terminate)
}
