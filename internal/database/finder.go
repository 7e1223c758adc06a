package database

import (
	"context"
	"fmt"
	"sync"

	"trestle/internal/conn"
	"trestle/internal/fault"
	"trestle/internal/message"
)

// Search asks for the first row of a table in which a column holds a key.
type Search struct {
	Table, Column string
	// MayBeSQL lets Column be an expression, such as two columns joined. Text from a message never may.
	MayBeSQL bool
}

// Finder runs searches on one connection. It is safe to share between goroutines.
type Finder struct {
	Connection *conn.Connection
	statements sync.Map // by Search
}

// First returns a result of at most one row.
func (f *Finder) First(ctx context.Context, search Search, key string) (*Result, error) {
	result := &Result{Limit: 1}
	return result, Use(ctx, f.Connection, func(s *Session) error {
		statement, err := f.statement(ctx, s, search)
		if err != nil {
			return err
		}
		arg, err := statement.Argument("key", message.TextValue(key), Present)
		if err != nil {
			return err
		}
		return s.Query(ctx, result, statement.Text, arg)
	})
}

func (f *Finder) statement(ctx context.Context, s *Session, search Search) (*Statement, error) {
	if known, ok := f.statements.Load(search); ok {
		return known.(*Statement), nil
	}
	table, err := s.Table(ctx, search.Table)
	if err != nil {
		if !search.MayBeSQL && s.Query(ctx, new(Result), "select 1") == nil {
			err = fault.Passing.Wrap(err) // one message's bad name must not make the others wait
		}
		return nil, err
	}
	statement, left, place := &Statement{scheme: s.c.URL.Scheme}, "("+search.Column+")", -1
	if parts, _, err := SplitName(search.Column); err == nil && len(parts) == 1 {
		place = table.Find(parts[0])
	}
	switch {
	case place >= 0:
		left, statement.types = s.quote(table.Columns[place].Name), map[string]*Column{"key": &table.Columns[place]}
	case !search.MayBeSQL:
		return nil, fault.Passing.Wrap(fmt.Errorf("%s has no column %.60q", search.Table, search.Column))
	}
	statement.Text = "select * from " + table.Name + " where " + left + " = " + s.placeholder(1)
	if search.MayBeSQL { // the spellings that messages bring have no bound
		f.statements.Store(search, statement)
	}
	return statement, nil
}
