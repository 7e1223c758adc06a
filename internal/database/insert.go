package database

import (
	"context"
	"fmt"
	"math/bits"
	"slices"
	"strings"

	"trestle/internal/fault"
)

// Insert says which columns of a table some rows fill.
type Insert struct {
	Table   *Table
	Columns []*Column
	// Key, if set, makes a row update the one that has the same values in these columns.
	Key []*Column
}

// Rows holds the cells of rows, one row after another. Each came from Column.Cell.
type Rows struct {
	Cells []Cell
	Count int
}

func (r Rows) slice(from, to int) Rows {
	width := len(r.Cells) / r.Count
	return Rows{r.Cells[from*width : to*width], to - from}
}

// Insert adds rows, and reports those that were rejected. With stop it adds none after the first of those.
func (tx *Tx) Insert(ctx context.Context, insert *Insert, rows Rows, stop bool) (Rejections, error) {
	if tx.load != nil {
		return tx.load(ctx, tx, insert, rows, stop)
	}
	writer := &rowWriter{tx: tx, insert: insert}
	return tx.Isolate(ctx, rows.Count, rows.Count, stop, func(from, to int) error { return writer.write(ctx, rows.slice(from, to)) })
}

// InsertAll adds rows and fails if any is rejected, which the caller must undo.
func (tx *Tx) InsertAll(ctx context.Context, insert *Insert, rows Rows) error {
	return (&rowWriter{tx: tx, insert: insert}).write(ctx, rows)
}

// InsertReturning adds one row like InsertAll, and returns the value that the database gave a column.
func (tx *Tx) InsertReturning(ctx context.Context, insert *Insert, row []Cell, column *Column) (Cell, error) {
	if tx.returnsIdentity && !column.identity {
		return Cell{}, fault.Permanent.Wrap(fmt.Errorf("column %s: the message must give it, since this database tells only the value of an identity column", column.Name))
	}
	writer := &rowWriter{tx: tx, insert: insert}
	if err := writer.bind(row); err != nil {
		return Cell{}, err
	}
	found := new(Result)
	statements := tx.returning(writer.statement(1), tx.quote(column.Name))
	err := tx.Query(ctx, found, statements[0], writer.args...)
	if err == nil && len(statements) > 1 {
		err = tx.Query(ctx, found, statements[1])
	}
	if err != nil || len(found.Rows) == 0 {
		return Cell{Null: true}, err
	}
	return found.Rows[0][0], nil
}

func withReturning(insert, column string) []string { return []string{insert + " returning " + column} }

// rowWriter adds rows with insert statements.
type rowWriter struct {
	tx         *Tx
	insert     *Insert
	statements [16]string // by the logarithm of their rows, so that the database has few to compile
	args       []any
}

func (w *rowWriter) write(ctx context.Context, rows Rows) error {
	most := max(1, min(w.tx.mostRows, w.tx.mostParameters/len(w.insert.Columns)))
	if w.insert.Key != nil {
		most = 1 // one statement may not change a row twice
	}
	for from := 0; from < rows.Count; {
		power := bits.Len(uint(min(most, rows.Count-from))) - 1 // above zero
		if w.statements[power] == "" {
			w.statements[power] = w.statement(1 << power)
		}
		if err := w.bind(rows.slice(from, from+1<<power).Cells); err != nil {
			return err
		}
		if _, err := w.tx.Execute(ctx, w.statements[power], w.args...); err != nil {
			return err
		}
		from += 1 << power
	}
	return nil
}

func (w *rowWriter) bind(cells []Cell) error {
	w.args = w.args[:0]
	for columns := w.insert.Columns; len(cells) > 0; cells = cells[len(columns):] {
		for i, column := range columns {
			value, err := w.tx.bind(column, cells[i])
			if err != nil {
				return column.reject(cells[i].Text, err)
			}
			w.args = append(w.args, value)
		}
	}
	return nil
}

func standardBind(column *Column, cell Cell) (any, error) {
	switch {
	case cell.Null:
		return nil, nil
	case column.Kind == Binary:
		return []byte(cell.Text), nil
	}
	return cell.Text, nil
}

func (w *rowWriter) statement(rows int) string {
	d, columns := w.tx.dialect, w.insert.Columns
	tuples, values := make([]string, rows), make([]string, len(columns))
	for row := range tuples {
		for i, column := range columns {
			if values[i] = d.placeholder(row*len(columns) + i + 1); d.valueOf != nil {
				values[i] = d.valueOf(column, values[i])
			}
		}
		tuples[row] = "(" + strings.Join(values, ", ") + ")"
	}
	return d.insertStatement(w.insert, strings.Join(tuples, ", "))
}

func (d *dialect) insertStatement(insert *Insert, tuples string) string {
	plain := "insert into " + insert.Table.Name + " (" + d.list(insert.Columns, "#", ", ") + ") values " + tuples
	if insert.Key == nil {
		return plain
	}
	changed := slices.DeleteFunc(slices.Clone(insert.Columns), func(c *Column) bool { return slices.Contains(insert.Key, c) })
	if len(changed) == 0 {
		changed = insert.Key[:1]
	}
	return d.upsert(d, insert, changed, plain, tuples)
}

// list writes a pattern for each column, with its quoted name in place of #.
func (d *dialect) list(columns []*Column, pattern, separator string) string {
	items := make([]string, len(columns))
	for i, column := range columns {
		items[i] = strings.ReplaceAll(pattern, "#", d.quote(column.Name))
	}
	return strings.Join(items, separator)
}

func onConflict(d *dialect, insert *Insert, changed []*Column, plain, _ string) string {
	return plain + " on conflict (" + d.list(insert.Key, "#", ", ") + ") do update set " + d.list(changed, "# = excluded.#", ", ")
}
