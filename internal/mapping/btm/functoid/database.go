package functoid

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"trestle/internal/fault"
	"trestle/internal/xml/xpath"
	"trestle/internal/xml/xslt"
)

// Query is what a Database Lookup functoid asks for: the first row of a table in which a column holds a key.
type Query struct {
	Table, Column, Key string
	// IsFixed says that Table and Column are constants of the map, and so may be SQL. Otherwise they must be names.
	IsFixed bool
}

// Database answers a query with the row's values by column, or with nil if there is no row.
// An error that is fault.Permanent is what Error Return gives. Any other ends the transform.
type Database func(context.Context, Query) (map[string]string, error)

// Library is the functoids of one map.
type Library struct {
	database Database
	answers  xslt.State[map[string]*answer] // the last of each functoid
}

type answer struct {
	Query
	row map[string]string
	err error
}

// New returns the functoids for a database. If that is nil, a lookup cannot be compiled.
func New(database Database) *Library {
	l := &Library{database: database}
	l.answers.New = func(*xpath.Context) map[string]*answer { return map[string]*answer{} }
	return l
}

// Find returns the function of a name. Its Build is nil if there is none.
func (l *Library) Find(name string) xpath.Function {
	switch name {
	case "DBLookup":
		return xpath.Function{Min: 5, Max: 5, Build: l.lookup}
	case "DBValueExtract":
		return xpath.Function{Min: 2, Max: 2, Build: l.value}
	case "DBErrorExtract":
		return xpath.Function{Min: 1, Max: 1, Build: l.failure}
	case "DBLookupShutdown":
		return xpath.Function{Build: func([]*code) *code { return xpath.OfConstant(xpath.Value{}) }}
	}
	return find(name)
}

// lookup takes the functoid's id, the key, a connection string that it ignores, the table and the column. It gives the id.
func (l *Library) lookup(args []*code) *code {
	if l.database == nil {
		xpath.Fail(errors.New("it needs a database: name one as the `connection` of the map step"))
	}
	id, key, table, column := args[0].String, args[1].String, args[3], args[4]
	isFixed := table.Constant != nil && column.Constant != nil
	return xpath.OfString(func(c *xpath.Context, n xpath.Node) string {
		id, answers := id(c, n), l.answers.Get(c)
		query := Query{table.String(c, n), column.String(c, n), key(c, n), isFixed}
		if last := answers[id]; last != nil && last.Query == query {
			return id
		}
		row, err := l.database(xslt.ContextOf(c), query)
		if err != nil && fault.Of(err) != fault.Permanent {
			xpath.Failf("looking up %.60q in %.60s: %w", query.Key, query.Table, err)
		}
		answers[id] = &answer{query, row, err}
		return id
	})
}

func (l *Library) value(args []*code) *code {
	return xpath.OfString(func(c *xpath.Context, n xpath.Node) string {
		found, column := l.answers.Get(c)[args[0].String(c, n)], strings.Trim(args[1].String(c, n), "[] ")
		if found == nil || found.row == nil {
			return ""
		}
		if value, ok := found.row[column]; ok {
			return value
		}
		names := slices.Sorted(maps.Keys(found.row))
		i := slices.IndexFunc(names, func(name string) bool { return strings.EqualFold(name, column) })
		if i < 0 {
			xpath.Failf("%s has no column %.60q, but has %s", found.Table, column, strings.Join(names, ", "))
		}
		return found.row[names[i]]
	})
}

func (l *Library) failure(args []*code) *code {
	return xpath.OfString(func(c *xpath.Context, n xpath.Node) string {
		if found := l.answers.Get(c)[args[0].String(c, n)]; found != nil && found.err != nil {
			return found.err.Error()
		}
		return ""
	})
}
