package transform

import (
	"context"
	"strings"

	"trestle/internal/conn"
	"trestle/internal/database"
	"trestle/internal/mapping/btm/functoid"
)

// Database answers a map's Database Lookup functoids from a connection.
func Database(c *conn.Connection) functoid.Database {
	finder := &database.Finder{Connection: c}
	return func(ctx context.Context, q functoid.Query) (map[string]string, error) {
		result, err := finder.First(ctx, database.Search{Table: q.Table, Column: q.Column, MayBeSQL: q.IsFixed}, q.Key)
		if err != nil || len(result.Rows) == 0 {
			return nil, err
		}
		row := make(map[string]string, len(result.Fields))
		for i, field := range result.Fields {
			text := result.Rows[0][i].Text
			if field.Kind == database.Bool && text != "" {
				text = strings.ToUpper(text[:1]) + text[1:] // as .NET spells it, and as maps compare it
			}
			row[field.Name] = text
		}
		return row, nil
	}
}
