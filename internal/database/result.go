package database

import (
	"context"
	"database/sql"
	"encoding/base64"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	mssql "github.com/microsoft/go-mssqldb"

	"trestle/internal/message"
)

// Field is a column of a result.
type Field struct {
	Name string
	Kind Kind
}

// Value returns a cell of the field as the value of a property.
func (f Field) Value(cell Cell) message.Value {
	value := message.TextValue(cell.Text)
	switch {
	case f.Kind.IsNumber():
		value.Kind = message.Number
	case f.Kind == Bool && (cell.Text == "true" || cell.Text == "false"):
		value.Kind = message.Bool
	case f.Kind == Zoned:
		value.Kind = message.Time
	}
	return value
}

// Cell is a value in XML Schema's spelling: dates as in ISO 8601, true or false, bytes in base64.
type Cell struct {
	Text string
	Null bool
}

// Sink receives results. An error from it ends the statement.
type Sink interface {
	// Start begins a result.
	Start(fields []Field) error
	// Row must copy the slice to keep it. It may keep the texts.
	Row(cells []Cell) error
}

// Result is a Sink that keeps the rows of the first result that has any.
type Result struct {
	Fields []Field
	Rows   [][]Cell
	Limit  int // when above zero, further rows are dropped
	full   bool
}

// Start implements Sink.
func (r *Result) Start(fields []Field) error {
	if r.full = len(r.Rows) > 0; !r.full {
		r.Fields = fields
	}
	return nil
}

// Row implements Sink.
func (r *Result) Row(cells []Cell) error {
	if !r.full && (r.Limit == 0 || len(r.Rows) < r.Limit) {
		r.Rows = append(r.Rows, append([]Cell(nil), cells...))
	}
	return nil
}

func standardExecute(ctx context.Context, s *Session, statement string, args []any) (int64, error) {
	result, err := s.conn.ExecContext(ctx, statement, args...)
	if err != nil {
		return 0, err
	}
	return result.RowsAffected()
}

func standardQuery(ctx context.Context, s *Session, statement string, args []any, to Sink) (err error) {
	rows, err := s.conn.QueryContext(ctx, statement, args...)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, rows.Close()) }()
	for more := true; more; more = rows.NextResultSet() {
		if err := readResult(s, rows, to); err != nil {
			return err
		}
	}
	return rows.Err()
}

func readResult(s *Session, rows *sql.Rows, to Sink) error {
	types, err := rows.ColumnTypes()
	if err != nil {
		return err
	}
	fields, cells, targets := make([]Field, len(types)), make([]Cell, len(types)), make([]any, len(types))
	for i, column := range types {
		fields[i] = Field{column.Name(), s.kind(strings.ToLower(column.DatabaseTypeName()))}
		targets[i] = &scanner{&cells[i], fields[i].Kind}
	}
	if len(fields) > 0 {
		err = to.Start(fields)
	}
	for err == nil && rows.Next() {
		if err = rows.Scan(targets...); err == nil {
			err = to.Row(cells)
		}
	}
	if err != nil {
		return err
	}
	return rows.Err()
}

type scanner struct {
	cell *Cell
	kind Kind
}

func (s *scanner) Scan(value any) (err error) {
	*s.cell, err = cellOf(value, s.kind)
	return err
}

// cellOf spells a driver's value.
func cellOf(value any, kind Kind) (Cell, error) {
	switch value := value.(type) {
	case nil:
		return Cell{Null: true}, nil
	case string:
		return Cell{Text: value}, nil
	case int64:
		if kind == Bool && value>>1 == 0 {
			return Cell{Text: strconv.FormatBool(value == 1)}, nil
		}
		return Cell{Text: strconv.FormatInt(value, 10)}, nil
	case float64:
		if kind == Single {
			return Cell{Text: strconv.FormatFloat(value, 'f', -1, 32)}, nil
		}
		return Cell{Text: strconv.FormatFloat(value, 'f', -1, 64)}, nil
	case time.Time:
		return Cell{Text: value.Format(timeLayout(value, kind))}, nil
	case []byte:
		return bytesCell(value, kind)
	}
	return Cell{Text: fmt.Sprint(value)}, nil
}

// timeLayout leaves out the zone that drivers give to values that have none.
func timeLayout(value time.Time, kind Kind) string {
	hour, minute, second := value.Clock()
	switch {
	case kind == Time:
		return "15:04:05.999999999"
	case kind == Zoned || value.Location() != time.UTC:
		return time.RFC3339Nano
	case kind == Date && hour+minute+second+value.Nanosecond() == 0:
		return time.DateOnly
	}
	return "2006-01-02T15:04:05.999999999"
}

func bytesCell(value []byte, kind Kind) (Cell, error) {
	switch kind {
	case Binary:
		return Cell{Text: base64.StdEncoding.EncodeToString(value)}, nil
	case GUID:
		var id mssql.UniqueIdentifier // which knows the order of the bytes
		err := id.Scan(value)
		return Cell{Text: id.String()}, err
	case DateTime:
		return Cell{Text: strings.Replace(string(value), " ", "T", 1)}, nil
	case Bits:
		var number uint64
		for _, b := range value {
			number = number<<8 | uint64(b)
		}
		return Cell{Text: strconv.FormatUint(number, 10)}, nil
	}
	return Cell{Text: string(value)}, nil
}
