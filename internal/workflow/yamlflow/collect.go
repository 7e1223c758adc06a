package yamlflow

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"
	"unicode/utf8"

	"trestle/internal/expr"
	"trestle/internal/message"
	"trestle/internal/setting"
	"trestle/internal/workflow"
	"trestle/internal/xml/tree"
)

// mostCollected bounds a batch, which is held in memory when it is joined.
const mostCollected = 100_000

type collectStep struct {
	Count  int          `key:"collect" required:"true" help:"Gathers the current message and further ones, up to this many, and joins them into the current message. XML goes under one root. Other bodies follow one another: files and JSON each from a new line, and encoded records with their header row only once."`
	Within *moment      `key:"within" help:"How long to gather at most. Without it the step waits for the full count."`
	Filter *expr.Filter `key:"filter" help:"The messages to gather. Without it, those that the workflow's own filter matches."`
	Root   string       `key:"root" default:"Batch" help:"The root of the joined XML, as namespace#name or just a name."`
	As     string       `key:"as" help:"A variable for the list of the messages."`
}

func (s *collectStep) compile(c *compiler) error {
	const deadline, full = "$deadline", "$full"
	filter := cmp.Or(s.Filter, c.filter)
	cut := strings.LastIndex(s.Root, "#")
	root := tree.NewName(s.Root[:max(cut, 0)], s.Root[cut+1:], "")
	switch {
	case filter == nil:
		return errors.New("the workflow has no filter, so this step needs one")
	case s.Count < 1 || s.Count > mostCollected:
		return fmt.Errorf("the count must be from 1 to %d", mostCollected)
	case !tree.IsName(root.Local) || strings.Contains(root.Local, ":"):
		return setting.Wrong("root", fmt.Errorf("%q is not the name of an element", root.Local))
	}
	if s.Within != nil {
		c.emit("", workflow.Do(func(t *workflow.Thread) error {
			until, err := s.Within.until(t)
			t.Declare(deadline, until)
			return err
		}))
	}
	gather := c.emit("", workflow.Do(func(t *workflow.Thread) error {
		t.Declare(full, t.Gather(t.Snapshot()) >= s.Count)
		return nil
	}))
	test, await := c.emit("", nil), c.emit("receive", nil)
	arrival := c.receiveCase(filter, nil)
	arrival.Target = gather
	cases := []workflow.Case{arrival}
	if s.Within != nil {
		cases = append(cases, workflow.Case{Target: c.next(), Until: func(t *workflow.Thread) (time.Time, error) {
			until, _ := t.Variable(deadline)
			return momentOf(until, t.Now)
		}})
	}
	c.set(await, workflow.Await{Cases: cases})
	c.set(test, workflow.Jump{Target: c.next(), Unless: func(t *workflow.Thread) (bool, error) {
		isFull, _ := t.Variable(full)
		return isFull != true, nil
	}})
	c.emit("collect", workflow.Do(func(t *workflow.Thread) error { return s.finish(t, root) }))
	return c.declare(s.As)
}

func (s *collectStep) finish(t *workflow.Thread, root *tree.Name) error {
	values := t.Gathered()
	messages := make([]message.Message, len(values))
	for i, value := range values {
		m, ok := value.(*message.Message)
		if !ok {
			return errors.New("a gathered message cannot be read")
		}
		messages[i] = m.Clone()
	}
	joined := messages[0].Clone()
	join := joinBytes
	if isXML(&messages[0]) {
		join = func(into *message.Message, all []message.Message) error { return joinTrees(into, all, root) }
	}
	if err := cmp.Or(join(&joined, messages), assign(t, s.As, values)); err != nil {
		return err
	}
	t.SetMessage(&joined)
	t.DropGathered()
	t.Note("", fmt.Sprint(len(values), " messages"))
	return nil
}

func isXML(m *message.Message) bool {
	mediaType, _, _ := strings.Cut(m.ContentType, ";")
	if mediaType == "" || mediaType == "application/octet-stream" {
		_, err := m.Body.Tree()
		return err == nil
	}
	return m.Body.IsTree() || strings.HasSuffix(strings.TrimSpace(mediaType), "xml")
}

// separator returns what must follow a body, so that its last line does not run into the next body's first.
func separator(m *message.Message, data []byte) string {
	asItArrived := m.Type == "" && m.ContentType == m.Source.ContentType
	if m.Separator != "" || len(data) == 0 || bytes.HasSuffix(data, []byte("\n")) || !utf8.Valid(data) || !asItArrived && !strings.Contains(m.ContentType, "json") {
		return m.Separator
	}
	if bytes.Contains(data, []byte("\r\n")) {
		return "\r\n"
	}
	return "\n"
}

func joinTrees(into *message.Message, all []message.Message, root *tree.Name) error {
	var builder tree.Builder
	builder.Begin()
	builder.Start(root)
	for i := range all {
		doc, err := all[i].Body.Tree()
		if err != nil {
			return fmt.Errorf("message %s: %w", all[i].ID, err)
		}
		builder.Copy(doc, doc.RootElement())
	}
	builder.End()
	into.SetTree(builder.Finish())
	return nil
}

func joinBytes(into *message.Message, all []message.Message) error {
	var joined []byte
	between := ""
	for i := range all {
		data, err := all[i].Body.Bytes()
		if err != nil {
			return err
		}
		if i > 0 {
			data, joined = data[all[i].Preamble:], append(joined, between...)
		}
		between = separator(&all[i], data)
		if joined = append(joined, data...); len(joined) > message.MaxLoaded {
			return fmt.Errorf("the batch would have more than %d bytes", message.MaxLoaded)
		}
	}
	into.Body = message.BytesBody(joined)
	return nil
}
