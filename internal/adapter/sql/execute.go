package sql

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"trestle/internal/adapter"
	"trestle/internal/database"
	"trestle/internal/expr"
	"trestle/internal/fault"
	"trestle/internal/message"
	"trestle/internal/setting"
	"trestle/internal/xml/tree"
)

// Execute declares a `sql` destination.
type Execute struct {
	Statements []string `key:"sql" required:"true" help:"Runs a statement or procedure, or a list of them, for each message: all or none. :Name stands for the entry under parameters, else the property, else the child of the root with that name; :body is the whole message."`
	Target
	Parameters setting.Named[expr.Template] `key:"parameters" help:"Values for parameters, from expressions."`
	database.ParameterTypes
	Reply string `key:"reply" help:"Publish the results as a reply with this root, as namespace#name."`
	Row   string `key:"row" help:"The element for each row of a reply. Without it that is row, in the root's namespace, but one column of XML is taken as it is."`
}

// Build implements adapter.DestinationSettings.
func (s *Execute) Build(env *adapter.Env) (adapter.Destination, error) {
	c, err := s.connection(env)
	if err != nil {
		return nil, err
	}
	w := &statementWriter{parameters: map[string]expr.Template{}, statements: make([]*database.Statement, len(s.Statements))}
	for i, text := range s.Statements {
		if w.statements[i], err = database.Compile(c, text); err != nil {
			return nil, setting.Wrong("sql", err)
		}
	}
	if len(s.Statements) == 0 {
		return nil, setting.Wrong("sql", errors.New("there is no statement"))
	} else if err := s.Declare(w.statements...); err != nil {
		return nil, err
	}
	for _, entry := range s.Parameters {
		if !slices.ContainsFunc(w.statements, func(s *database.Statement) bool { return slices.Contains(s.Parameters, entry.Name) }) {
			return nil, entry.Node.Place.Errorf("there is no parameter :%s", entry.Name)
		}
		w.parameters[entry.Name] = entry.Value
	}
	if s.Reply != "" {
		w.results = new(gatherer)
		if w.results.shape, err = newShape(s.Reply, s.Row); err != nil {
			return nil, err
		} else if s.Row == "" {
			w.results.row = tree.NewName(w.results.root.Space, "row", "")
		}
	}
	return newCourier(c, s.Target, "sql", w), nil
}

// statementWriter runs statements for each message.
type statementWriter struct {
	statements []*database.Statement
	parameters map[string]expr.Template
	results    *gatherer // nil without replies
	args       [][][]any // by message and statement
}

func (w *statementWriter) forget() {}

func (w *statementWriter) check(ctx context.Context, s *database.Session) error {
	_, err := s.Execute(ctx, "select 1")
	return err
}

func (w *statementWriter) prepare(_ context.Context, _ *database.Session, attempt *adapter.Attempt) error {
	w.args = make([][][]any, attempt.Count)
	for i, m := range attempt.Messages {
		if attempt.Errors[i] != nil {
			continue
		}
		var err error
		if w.args[i], err = w.arguments(m); fault.Of(err).Waits() {
			return err
		} else if err != nil {
			attempt.Fail(i, fault.Permanent.Wrap(err))
		}
	}
	return nil
}

func (w *statementWriter) arguments(m *message.Message) ([][]any, error) {
	all := make([][]any, len(w.statements))
	for i, statement := range w.statements {
		all[i] = make([]any, len(statement.Parameters))
		for place, name := range statement.Parameters {
			value, presence, err := w.value(m, name)
			if err == nil {
				all[i][place], err = statement.Argument(name, value, presence)
			}
			if err != nil {
				return nil, err
			}
		}
	}
	return all, nil
}

func (w *statementWriter) value(m *message.Message, name string) (message.Value, database.Presence, error) {
	if template, ok := w.parameters[name]; ok {
		value, err := template.Property(m)
		return value, database.Present, err
	} else if value, ok := m.Get(name); ok {
		return value, database.Present, nil
	} else if name == "body" {
		return bodyText(m)
	}
	doc, root, err := documentOf(m)
	if fault.Of(err).Waits() {
		return message.Value{}, database.Absent, err
	}
	value, presence := message.Value{}, database.Absent
	if err != nil { // what is not XML has no children
		return value, presence, nil
	}
	for child := range doc.Elements(root) {
		if !strings.EqualFold(doc.Name(child).Local, name) {
			continue
		} else if presence != database.Absent {
			return value, presence, fmt.Errorf("the message has more than one value for :%s", name)
		}
		if value, presence = message.TextValue(doc.Value(child)), database.Present; doc.IsNil(child) {
			presence = database.Nil
		}
	}
	return value, presence, nil
}

// bodyText writes XML afresh, since a database takes no declaration of an encoding in text.
func bodyText(m *message.Message) (message.Value, database.Presence, error) {
	if doc, err := m.Body.Tree(); err == nil {
		return message.TextValue(doc.String()), database.Present, nil
	}
	data, err := m.Body.Bytes()
	if err == nil && !utf8.Valid(data) {
		err = errors.New("the body is not UTF-8 text, as :body needs")
	}
	return message.TextValue(string(data)), database.Present, err
}

func (w *statementWriter) write(ctx context.Context, tx *database.Tx, attempt *adapter.Attempt) error {
	defer clear(w.args)
	return isolate(ctx, tx, attempt, func(members []int) (err error) {
		if len(w.statements) == 1 && w.results == nil {
			args := make([][]any, len(members))
			for at, i := range members {
				args[at] = w.args[i][0]
			}
			return tx.ExecuteAll(ctx, w.statements[0].Text, args)
		}
		for at := 0; at < len(members) && err == nil; at++ {
			attempt.Replies[members[at]], err = w.writeOne(ctx, tx, w.args[members[at]])
		}
		return err
	})
}

func (w *statementWriter) writeOne(ctx context.Context, tx *database.Tx, args [][]any) (*message.Message, error) {
	var to database.Sink = &database.Result{Limit: 1}
	if w.results != nil {
		to, w.results.out = w.results, nil
	}
	for i, statement := range w.statements {
		if err := tx.Query(ctx, to, statement.Text, args[i]...); err != nil {
			return nil, err
		}
	}
	if w.results == nil {
		return nil, nil
	}
	return newReply(w.results.document()), nil
}

func newReply(body []byte) *message.Message {
	reply := message.New(&message.Source{Body: message.BytesBody(body), ContentType: "application/xml", ReceivedAt: time.Now()})
	if doc, err := reply.Body.Tree(); err == nil { // if the database wrote bad XML, the step that reads it says so
		reply.Type = doc.Name(doc.RootElement()).MessageType()
	}
	return reply
}
