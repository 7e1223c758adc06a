package azure

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"maps"
	"slices"

	"trestle/internal/database"
	"trestle/internal/fault"
	"trestle/internal/workflow/azure/wdl"
)

// load compiles a copy of files into a table. It is one transaction with a receipt, so a repeat adds nothing.
func (c *compiler) load(at func(...string) any, from, to *dataset) {
	for _, option := range []string{"sqlWriterStoredProcedureName", "upsertSettings", "tableOption"} {
		if at("sink", option) != nil {
			c.refuse("the sink's %s is not supported", option)
		}
	}
	columns := c.mapping(at("translator"))
	c.perform([]any{at("source"), at("sink", "preCopyScript")}, func(r run, inputs any) (job, error) {
		source := items(inputs)[0]
		files, filesErr := from.selection(r, source)
		table, tableErr := to.table(r)
		l := &loading{table: table, script: wdl.Text(items(inputs)[1]), columns: columns, lane: "copy/" + r.NewID()}
		l.rows = func(ctx context.Context, use func(map[string]any) error) error {
			return from.eachRow(ctx, files, source, use)
		}
		return func(ctx context.Context) (any, error) {
			entries, err := files.entries(ctx)
			if err == nil {
				err = database.Use(ctx, to.database, func(s *database.Session) error { return l.run(ctx, s) })
			}
			var size int64
			for _, entry := range entries {
				size += entry.Size
			}
			return map[string]any{"rowsRead": l.count, "rowsCopied": l.count, "filesRead": len(entries), "dataRead": size, "dataWritten": size, "errors": []any{}}, err
		}, cmp.Or(filesErr, tableErr)
	})
}

// mapping returns the source's column for each of the sink's, or nil when they go by name.
func (c *compiler) mapping(translator any) (columns map[string]string) {
	add := func(source, sink string) {
		if source == "" || sink == "" {
			c.refuse("only columns that are mapped by name are supported")
		}
		if columns == nil {
			columns = map[string]string{}
		}
		columns[sink] = source
	}
	written := wdl.At(translator, "columnMappings")
	if _, isText := written.(string); isText || wdl.At(translator, "value") != nil || wdl.At(translator, "collectionReference") != nil {
		add("", "")
	}
	for _, source := range names(written) {
		add(source, wdl.TextAt(written, source))
	}
	for _, pair := range items(wdl.At(translator, "mappings")) {
		add(wdl.TextAt(pair, "source", "name"), wdl.TextAt(pair, "sink", "name"))
	}
	return columns
}

type loading struct {
	table, script, lane string
	columns             map[string]string
	rows                func(context.Context, func(map[string]any) error) error
	count               int
}

func (l *loading) run(ctx context.Context, s *database.Session) error {
	table, err := s.Table(ctx, l.table)
	if err != nil {
		return err
	}
	receipt, err := s.OpenLane(ctx, l.lane)
	if err != nil {
		return err
	}
	if receipt.Number > 0 {
		return l.rows(ctx, func(map[string]any) error { l.count++; return nil })
	}
	return s.Transact(ctx, func(tx *database.Tx) error {
		err := tx.Advance(ctx, database.Receipt{Lane: l.lane, Number: 1, Token: rand.Text()})
		if err == nil && l.script != "" {
			_, err = tx.Execute(ctx, l.script)
		}
		if err != nil {
			return err
		}
		return l.insert(ctx, tx, table)
	})
}

func (l *loading) insert(ctx context.Context, tx *database.Tx, table *database.Table) error {
	const rowsAtOnce = 1000
	insert, rows := &database.Insert{Table: table}, database.Rows{}
	var sources []string
	err := l.rows(ctx, func(row map[string]any) (err error) {
		if sources == nil {
			sources, err = l.plan(insert, row)
		}
		for i := 0; i < len(sources) && err == nil; i++ {
			cell := database.Cell{Null: true}
			if value, ok := wdl.Member(row, sources[i]); !ok {
				err = fmt.Errorf("the row has no column %s", sources[i])
			} else if value != nil {
				cell, err = insert.Columns[i].Cell(wdl.Text(value))
			}
			rows.Cells = append(rows.Cells, cell)
		}
		if l.count, rows.Count = l.count+1, rows.Count+1; err == nil && rows.Count == rowsAtOnce {
			err, rows = tx.InsertAll(ctx, insert, rows), database.Rows{}
		}
		return err
	})
	if err != nil || rows.Count == 0 {
		return err
	}
	return tx.InsertAll(ctx, insert, rows)
}

// plan chooses the columns to fill, and returns the source of each.
func (l *loading) plan(insert *database.Insert, first map[string]any) (sources []string, err error) {
	columns := l.columns
	if columns == nil {
		columns = map[string]string{}
		for name := range first {
			columns[name] = name
		}
	}
	for _, name := range slices.Sorted(maps.Keys(columns)) {
		place := insert.Table.Find(name)
		if place < 0 {
			return nil, fault.Permanent.Wrap(fmt.Errorf("%s has no column %s", insert.Table.Name, name))
		}
		insert.Columns, sources = append(insert.Columns, &insert.Table.Columns[place]), append(sources, columns[name])
	}
	return sources, nil
}
