package sql

import (
	"context"
	"errors"
	"time"

	"trestle/internal/adapter"
	"trestle/internal/database"
	"trestle/internal/fault"
	"trestle/internal/message"
	"trestle/internal/setting"
)

// Insert declares an `insert` destination.
type Insert struct {
	Table string `key:"insert" required:"true" help:"Adds a row to this table for each message. Each child of the root goes into the column of its name. An absent one leaves the column to its default, or NULL; a nil one is NULL; an empty one is NULL except in a text column."`
	Target
	Key      []string             `key:"key" help:"Columns that identify a row. A message whose key exists then updates that row's other columns, where it has them."`
	Children setting.Named[Child] `key:"children" help:"For each repeating element, the table that its rows go into. A message's rows arrive all or none."`
}

// Build implements adapter.DestinationSettings.
func (s *Insert) Build(env *adapter.Env) (adapter.Destination, error) {
	c, err := s.connection(env)
	if err != nil {
		return nil, err
	}
	if _, _, err := database.SplitName(s.Table); err != nil {
		return nil, setting.Wrong("insert", err)
	}
	for _, child := range s.Children {
		if _, _, err := database.SplitName(child.Value.Table); err != nil {
			return nil, child.Node.Blame(err)
		} else if s.Key != nil {
			return nil, setting.Wrong("key", errors.New("cannot be combined with children, whose earlier rows would stay"))
		}
	}
	if s.Children != nil {
		return newCourier(c, s.Target, s.Table, &familyWriter{settings: *s}), nil
	}
	return newCourier(c, s.Target, s.Table, &rowWriter{settings: *s}), nil
}

// describedFor is how long the description of a table is used before it is read again.
const describedFor = 10 * time.Second

// rowWriter inserts one row for each message.
type rowWriter struct {
	settings  Insert
	mapper    *mapper
	described time.Time

	cells   []database.Cell
	members []int
	runs    []run
}

// run is consecutive rows that fill the same columns.
type run struct {
	insert      *database.Insert
	first, cell int // where it starts in members and cells
	count       int
}

func (w *rowWriter) forget() { w.described = time.Time{} }

func (w *rowWriter) check(ctx context.Context, s *database.Session) error {
	_, err := describe(ctx, s, w.settings.Table, w.settings.Key)
	return err
}

func describe(ctx context.Context, s *database.Session, name string, key []string) (*mapper, error) {
	table, err := s.Table(ctx, name)
	if err != nil {
		return nil, err
	}
	return newMapper(table, key)
}

func (w *rowWriter) prepare(ctx context.Context, s *database.Session, attempt *adapter.Attempt) (err error) {
	fresh := time.Since(w.described) > describedFor
	if fresh {
		if w.mapper, err = describe(ctx, s, w.settings.Table, w.settings.Key); err != nil {
			return err
		}
		w.described = time.Now()
	}
	w.cells, w.members, w.runs = w.cells[:0], w.members[:0], w.runs[:0]
	for i, m := range attempt.Messages {
		if attempt.Errors[i] != nil {
			continue
		}
		switch err := w.add(m); {
		case err == nil:
			w.members = append(w.members, i)
		case fault.Of(err).Waits():
			return err
		case !fresh: // the table may have been altered to take it
			w.forget()
			return w.prepare(ctx, s, attempt)
		default:
			attempt.Fail(i, err)
		}
	}
	return nil
}

func (w *rowWriter) add(m *message.Message) error {
	doc, root, err := documentOf(m)
	if err != nil {
		return err
	}
	if err := w.mapper.read(doc, root); err != nil {
		return err
	}
	start := len(w.cells)
	var insert *database.Insert
	if w.cells, insert, err = w.mapper.emit(w.cells); err != nil {
		return err
	}
	if len(w.runs) == 0 || w.runs[len(w.runs)-1].insert != insert {
		w.runs = append(w.runs, run{insert: insert, first: len(w.members), cell: start})
	}
	w.runs[len(w.runs)-1].count++
	return nil
}

func (w *rowWriter) write(ctx context.Context, tx *database.Tx, attempt *adapter.Attempt) error {
	defer clear(w.cells) // they point into the messages
	for _, run := range w.runs {
		rows := database.Rows{Cells: w.cells[run.cell:][:run.count*len(run.insert.Columns)], Count: run.count}
		rejections, err := tx.Insert(ctx, run.insert, rows, attempt.Ordered)
		if err = reject(attempt, w.members[run.first:], rejections, err); err != nil || attempt.Ordered && len(rejections) > 0 {
			return err
		}
	}
	return nil
}
