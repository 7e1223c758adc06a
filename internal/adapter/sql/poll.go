package sql

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"time"

	"trestle/internal/adapter"
	"trestle/internal/conn"
	"trestle/internal/database"
	"trestle/internal/setting"
)

// Poll declares a `poll` location.
type Poll struct {
	Statement string `key:"poll" required:"true" help:"Runs a statement or procedure that marks or deletes rows and returns them. It commits once they are stored. With key, it is a query that only reads."`
	Target
	Available string        `key:"available" help:"A query that is asked first. The poll goes on unless it gives no row, NULL, 0 or false."`
	Every     time.Duration `key:"every" default:"30s" help:"The time between polls."`
	Drain     *bool         `key:"drain" help:"Run the statement again at once until it gives no rows. That is so unless it starts with select."`
	Root      string        `key:"root" help:"The element around each result, as namespace#name. Without it each row is a message."`
	Row       string        `key:"row" help:"The element for each row, as namespace#name; the columns are its children, in its namespace, and NULL is left out. Without it that is row, but one column of XML, as from FOR XML, is taken as it is."`
	Shape     string        `key:"shape" default:"rows" oneof:"rows typed dataset" help:"How results stand under the root: as rows; or as BizTalk's WCF-SQL adapter writes them for TypedPolling, or for Polling."`

	Key     string        `key:"key" help:"A column that rises, such as an id or a time. The query must have the form: where KEY > :KEY order by KEY, with a limit if you wish."`
	Start   string        `key:"start" default:"0" help:"The key to begin after."`
	Overlap time.Duration `key:"overlap" default:"5m" help:"How long rows are read again, to catch those that commit after a higher key. It must outlast the longest transaction that writes them."`
	Unique  []string      `key:"unique" help:"Further columns that tell rows of one key apart. Without them a whole number is taken to be unique, and other rows are told apart by all their columns."`
}

var startsWithSelect = regexp.MustCompile(`(?is)^(\s|--[^\n]*|/\*.*?\*/)*select\b`)

// Build implements adapter.SourceSettings.
func (s *Poll) Build(env *adapter.Env) (adapter.Source, error) {
	c, err := s.connection(env)
	if err != nil {
		return nil, err
	}
	base := poller{settings: *s, c: c}
	if base.shape, err = newShape(s.Root, s.Row); err != nil {
		return nil, err
	}
	if s.Shape != "rows" {
		if s.Root == "" || s.Row != "" || s.Key != "" {
			return nil, setting.Wrong("shape", errors.New("it needs root, and goes with neither row nor key"))
		}
		base.shape = pollingShape(base.shape.root, s.Shape == "typed")
	}
	if base.statement, err = database.Compile(c, s.Statement); err != nil {
		return nil, setting.Wrong("poll", err)
	}
	switch {
	case s.Every <= 0:
		return nil, setting.Wrong("every", errors.New("must be above zero"))
	case s.Key != "":
		return newFollower(base)
	case len(base.statement.Parameters) > 0:
		return nil, setting.Wrong("poll", fmt.Errorf("nothing fills :%s; to poll by a rising column, name it under `key`", base.statement.Parameters[0]))
	}
	m := &marker{poller: base, log: env.Log, drains: !startsWithSelect.MatchString(s.Statement)}
	if s.Drain != nil {
		m.drains = *s.Drain
	}
	return m, nil
}

// poller is what both kinds of poll share.
type poller struct {
	settings  Poll
	c         *conn.Connection
	statement *database.Statement
	shape     shape
}

// Address names neither the server nor the statement, since the receipts are kept under it and must outlive changes to both.
func (p *poller) Address() string { return "poll " + p.c.Name }

func (p *poller) Check(ctx context.Context) error { return database.Check(ctx, p.c) }

func (p *poller) available(ctx context.Context, s *database.Session) (bool, error) {
	if p.settings.Available == "" {
		return true, nil
	}
	found := &database.Result{Limit: 1}
	if err := s.Query(ctx, found, p.settings.Available); err != nil || len(found.Rows) == 0 {
		return false, err
	}
	answer := found.Rows[0][0]
	number, err := strconv.ParseFloat(answer.Text, 64)
	return !answer.Null && answer.Text != "false" && (err != nil || number > 0), nil
}

// takenTogether bounds the arrivals of one call to Take.
const takenTogether = 1000
