package azure

import (
	"context"
	"fmt"
	"regexp"
	"strings"

	"trestle/internal/conn"
	"trestle/internal/database"
	"trestle/internal/expr"
	"trestle/internal/message"
	"trestle/internal/workflow/azure/wdl"
)

const mostSQLRows = 100_000

// query runs the author's SQL as it is.
func query(c *conn.Connection, text string, arguments ...any) job {
	return func(ctx context.Context) (any, error) {
		found := database.Result{Limit: mostSQLRows + 1}
		err := database.Use(ctx, c, func(s *database.Session) error { return s.Query(ctx, &found, text, arguments...) })
		if len(found.Rows) > mostSQLRows {
			err = fmt.Errorf("the query gives more than %d rows", mostSQLRows)
		}
		return found.Objects(), err
	}
}

func selectAll(ctx context.Context, c *conn.Connection, name string) (any, error) {
	var table *database.Table
	err := database.Use(ctx, c, func(s *database.Session) (err error) {
		table, err = s.Table(ctx, name)
		return err
	})
	if err != nil {
		return nil, err
	}
	return query(c, "select * from "+table.Name)(ctx)
}

var (
	procedureName = regexp.MustCompile(`^(\[[^\[\]]+\]|\w+)(\.(\[[^\[\]]+\]|\w+))*$`)
	parameterName = regexp.MustCompile(`^\w+$`)
)

// procedure calls a SQL Server procedure, with each value as a parameter.
func procedure(c *conn.Connection, name string, parameters any) (job, error) {
	if !procedureName.MatchString(name) {
		return nil, fmt.Errorf("%q is not the name of a procedure", name)
	}
	var assignments []string
	values := map[string]any{}
	for _, written := range names(parameters) {
		parameter := strings.TrimPrefix(written, "@")
		if !parameterName.MatchString(parameter) {
			return nil, fmt.Errorf("%q is not the name of a parameter", written)
		}
		assignments, values[parameter] = append(assignments, "@"+parameter+" = :"+parameter), wdl.At(parameters, written, "value")
	}
	return bound(c, "exec "+name+" "+strings.Join(assignments, ", "), values)
}

// bound is query for SQL with :Name parameters.
func bound(c *conn.Connection, text string, values map[string]any) (job, error) {
	statement, err := database.Compile(c, text)
	if err != nil {
		return nil, err
	}
	arguments := make([]any, len(statement.Parameters))
	for i, parameter := range statement.Parameters {
		value, presence := message.Value{}, database.Nil
		if values[parameter] != nil {
			value, _ = expr.ValueOf(values[parameter]) // every value has a text
			presence = database.Present
		}
		if arguments[i], err = statement.Argument(parameter, value, presence); err != nil {
			return nil, err
		}
	}
	return query(c, statement.Text, arguments...), nil
}

func (d *dataset) table(r run) (string, error) {
	properties, err := d.properties(r)
	if name := wdl.TextAt(properties, "tableName"); name != "" {
		return name, err
	}
	quote := func(name string) string { return "[" + strings.ReplaceAll(name, "]", "]]") + "]" }
	if schema := wdl.TextAt(properties, "schema"); schema != "" {
		return quote(schema) + "." + quote(wdl.TextAt(properties, "table")), err
	}
	return quote(wdl.TextAt(properties, "table")), err
}

// A quoted text is matched too, so that an @ inside it is left alone.
var atParameter = regexp.MustCompile(`'[^']*'|@+\w+`)

// sqlOperation compiles a Logic App's query, or its reading of a whole table.
func (c *compiler) sqlOperation(o Operation) {
	connection := c.service(o.Service, database.Schemes)
	c.perform(o.Inputs, func(_ run, inputs any) (job, error) {
		if o.Kind == Rows {
			return func(ctx context.Context) (any, error) {
				rows, err := selectAll(ctx, connection, pathOfID(wdl.Text(inputs)))
				return withBody(map[string]any{"value": rows}), err
			}, nil
		}
		values, _ := wdl.At(inputs, "queryParameters").(map[string]any)
		read, err := bound(connection, atParameter.ReplaceAllStringFunc(wdl.TextAt(inputs, "query"), func(token string) string {
			if _, given := values[token[1:]]; given && token[0] == '@' {
				return ":" + token[1:]
			}
			return token
		}), values)
		return func(ctx context.Context) (any, error) {
			rows, err := read(ctx)
			return withBody([]any{rows}), err
		}, err
	})
}
