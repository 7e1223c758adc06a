package sql

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"trestle/internal/adapter"
	"trestle/internal/database"
	"trestle/internal/fault"
	"trestle/internal/setting"
	"trestle/internal/xml/tree"
)

// Requests declares a `wcf_sql` destination.
type Requests struct {
	Actions []string `key:"wcf_sql" required:"true" help:"Runs each message as a request of BizTalk's WCF-SQL adapter, on SQL Server. Give the actions that messages may ask for, such as TableOp/Insert/dbo/Orders or TypedProcedure/dbo/Ship. CompositeOperation allows any number of any requests under one root, all or none."`
	Target
	Reply bool `key:"reply" help:"Publish the adapter's response."`
}

const (
	adapterSpace = "http://schemas.microsoft.com/Sql/2008/05/"
	composite    = "CompositeOperation"
)

var validAction = regexp.MustCompile(`^(((Table|View)Op/(Insert|Select|Update|Delete)|(Typed)?Procedure)/[^/]+/[^/]+|` + composite + `)$`)

// Build implements adapter.DestinationSettings.
func (s *Requests) Build(env *adapter.Env) (adapter.Destination, error) {
	c, err := env.Connections.Get(s.Connection, "sqlserver")
	if err != nil {
		return nil, setting.Wrong("connection", err)
	}
	for _, action := range s.Actions {
		if !validAction.MatchString(action) {
			return nil, setting.Wrong("wcf_sql", fmt.Errorf("%q is not an action such as TableOp/Insert/dbo/Orders, Procedure/dbo/Ship or %s", action, composite))
		}
	}
	w := &requestWriter{Requests: s}
	w.forget()
	return newCourier(c, s.Target, "wcf_sql", w), nil
}

// request is one operation, which its element's name gives.
type request struct {
	doc  *tree.Doc
	node tree.Node
	// family is TableOp, ViewOp, Procedure or TypedProcedure.
	family, schema, object string
}

func (r request) name() *tree.Name { return r.doc.Name(r.node) }

func (r request) isProcedure() bool { return strings.HasSuffix(r.family, "Procedure") }

func (r request) action() string {
	if r.isProcedure() {
		return r.family + "/" + r.schema + "/" + r.object
	}
	return r.family + "/" + r.name().Local + "/" + r.schema + "/" + r.object
}

func readRequest(doc *tree.Doc, node tree.Node) (r request, ok bool) {
	r = request{doc: doc, node: node}
	rest, ok := strings.CutPrefix(r.name().Space, adapterSpace)
	switch parts := strings.Split(rest, "/"); {
	case len(parts) == 2 && strings.HasSuffix(parts[0], "Procedures"):
		r.family, r.schema, r.object = strings.TrimSuffix(parts[0], "s"), parts[1], r.name().Local
	case len(parts) == 3:
		r.family, r.schema, r.object = parts[0], parts[1], parts[2]
	}
	return r, ok && validAction.MatchString(r.action())
}

// errand is what one message asks for.
type errand struct {
	requests []request
	root     *tree.Name // of a composite operation
}

// requestWriter runs the requests of each message.
type requestWriter struct {
	*Requests
	errands    []errand
	tables     map[[2]string]*database.Table
	procedures map[[2]string]*database.Procedure
}

func (w *requestWriter) forget() {
	w.tables, w.procedures = map[[2]string]*database.Table{}, map[[2]string]*database.Procedure{}
}

func (w *requestWriter) check(ctx context.Context, s *database.Session) error {
	_, err := s.Execute(ctx, "select 1")
	return err
}

func (w *requestWriter) prepare(_ context.Context, _ *database.Session, attempt *adapter.Attempt) error {
	w.errands = make([]errand, attempt.Count)
	for i, m := range attempt.Messages {
		if attempt.Errors[i] != nil {
			continue
		}
		doc, root, err := documentOf(m)
		if err == nil {
			w.errands[i], err = w.read(doc, root)
		}
		if fault.Of(err).Waits() {
			return err
		} else if err != nil {
			attempt.Fail(i, fault.Permanent.Wrap(err))
		}
	}
	return nil
}

func (w *requestWriter) read(doc *tree.Doc, root tree.Node) (errand, error) {
	if r, ok := readRequest(doc, root); ok {
		if !slices.ContainsFunc(w.Actions, func(allowed string) bool { return strings.EqualFold(allowed, r.action()) }) {
			return errand{}, fmt.Errorf("the message asks for %s, but the port allows %s", r.action(), strings.Join(w.Actions, ", "))
		}
		return errand{requests: []request{r}}, nil
	}
	e := errand{root: doc.Name(root)}
	if !slices.Contains(w.Actions, composite) {
		return e, fmt.Errorf("%s is not a request of the WCF-SQL adapter", e.root.MessageType())
	}
	for child := range doc.Elements(root) {
		r, ok := readRequest(doc, child)
		if !ok {
			return e, fmt.Errorf("in the composite operation, %s is not a request of the WCF-SQL adapter", r.name().MessageType())
		}
		e.requests = append(e.requests, r)
	}
	return e, nil
}

func (w *requestWriter) write(ctx context.Context, tx *database.Tx, attempt *adapter.Attempt) error {
	defer clear(w.errands)
	return isolate(ctx, tx, attempt, func(members []int) error {
		for _, i := range members {
			response, err := w.run(ctx, tx, w.errands[i])
			if err != nil {
				w.forget() // the table or procedure may have changed
				return database.BlameStatement(err)
			}
			if w.Reply {
				attempt.Replies[i] = newReply([]byte(response))
			}
		}
		return nil
	})
}

func (w *requestWriter) run(ctx context.Context, tx *database.Tx, e errand) (string, error) {
	var responses strings.Builder
	for _, r := range e.requests {
		perform := w.onTable
		if r.isProcedure() {
			perform = w.call
		}
		content, err := perform(ctx, tx, r)
		if err != nil {
			return "", fmt.Errorf("%s: %w", r.action(), err)
		}
		responses.WriteString(enclosed(r.name().Space, r.name().Local+"Response", content))
	}
	if e.root == nil {
		return responses.String(), nil
	}
	return enclosed(e.root.Space, e.root.Local+"Response", responses.String()), nil
}

func invalid(format string, args ...any) error {
	return fault.Permanent.Wrap(fmt.Errorf(format, args...))
}

var errNoValues = fault.Permanent.Wrap(errors.New("a row has no columns"))
