package database

import (
	"cmp"
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"unicode/utf8"

	modernc "modernc.org/sqlite"
	codes "modernc.org/sqlite/lib"

	"trestle/internal/conn"
	"trestle/internal/fault"
)

func sqlite() *dialect {
	return &dialect{
		connector: sqliteConnector, class: sqliteClass, execute: sqliteExecute, query: sqliteQuery,
		placeholder: func(int) string { return "?" }, quotes: `""`,
		begin: "begin immediate", savepoint: "savepoint trestle", rollbackTo: "rollback to trestle", release: "release trestle",
		columns: func(parts []string, _ string) (string, []any) {
			// A lone integer key is the row id, which SQLite fills.
			return `select name, type, dflt_value is not null or hidden > 0 or (pk = 1 and type like 'integer'), null
				from pragma_table_xinfo(?)`, []any{parts[len(parts)-1]}
		},
		kind: sqliteKind, bind: sqliteBind, upsert: onConflict, returning: withReturning,
		mostParameters: 999, mostRows: 64,
	}
}

type sqliteFile struct{ path, dsn string }

func sqliteConnector(c *conn.Connection) (driver.Connector, error) {
	options := c.URL.Query()
	options.Set("mode", "rw")
	options["_pragma"] = append([]string{
		fmt.Sprintf("busy_timeout(%d)", c.Settings.Timeout.Milliseconds()), "synchronous(full)", "foreign_keys(on)", "temp_store(memory)",
	}, options["_pragma"]...)
	path := c.LocalPath()
	address := url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(path), "/"), RawQuery: options.Encode()}
	return sqliteFile{path, address.String()}, nil
}

func (f sqliteFile) Driver() driver.Driver { return new(modernc.Driver) }

func (f sqliteFile) Connect(context.Context) (driver.Conn, error) {
	if _, err := os.Stat(f.path); err != nil {
		return nil, fmt.Errorf("the database file must exist already: %w", err)
	}
	return f.Driver().Open(f.dsn)
}

func sqliteClass(err error) (fault.Class, bool) {
	failure, ok := errors.AsType[*modernc.Error](err)
	if !ok {
		return 0, false
	}
	switch failure.Code() & 0xff {
	case codes.SQLITE_CONSTRAINT, codes.SQLITE_MISMATCH, codes.SQLITE_TOOBIG:
		return fault.Permanent, true
	case codes.SQLITE_ERROR: // one code for a wrong statement and for a function that refuses a value
		if _, preparing := errors.AsType[unprepared](err); !preparing && !strings.Contains(err.Error(), "no such") &&
			!strings.Contains(err.Error(), "syntax error") && !strings.Contains(err.Error(), "has no column") {
			return fault.Permanent, true
		}
	}
	return fault.Unreachable, true
}

func sqliteBusy(err error) bool {
	failure, ok := errors.AsType[*modernc.Error](err)
	return ok && failure.Code()&0xff == codes.SQLITE_BUSY
}

type unprepared struct{ error }

func (u unprepared) Unwrap() error { return u.error }

// sqliteKind follows SQLite's rules of affinity. Dates are stored as they are written.
func sqliteKind(name string) Kind {
	has := func(part string) bool { return strings.Contains(name, part) }
	switch {
	case has("int"):
		return Integer
	case name == "" || has("char") || has("clob") || has("text"):
		return Text
	case has("blob"):
		return Binary
	case has("real") || has("floa") || has("doub"):
		return Double
	case has("dec") || has("num") || has("money"):
		return Decimal
	case has("bool"):
		return Bool
	}
	return Other
}

func sqliteBind(column *Column, cell Cell) (any, error) {
	const exactDigits = 15
	if cell.Null || column.Kind != Integer && (column.Kind != Decimal || len(cell.Text) <= exactDigits) {
		return standardBind(column, cell)
	}
	if number, err := strconv.ParseInt(cell.Text, 10, 64); err == nil {
		return number, nil
	}
	if len(strings.Trim(strings.Replace(cell.Text, ".", "", 1), "+-0")) > exactDigits {
		return nil, errors.New("has more digits than SQLite keeps in a number; make the column text")
	}
	return cell.Text, nil
}

// onStatement goes straight to the driver, and keeps statements compiled while the session lasts.
func onStatement(s *Session, text string, args []any, run func(driver.Stmt) error) error {
	return s.conn.Raw(func(raw any) (err error) {
		statement := s.prepared[text]
		if statement == nil {
			if statement, err = raw.(driver.Conn).Prepare(text); err != nil {
				return unprepared{err}
			}
			if s.prepared == nil {
				s.prepared = map[string]driver.Stmt{}
			}
			s.prepared[text] = statement
		}
		s.args = s.args[:0]
		for i, value := range args {
			s.args = append(s.args, driver.NamedValue{Ordinal: i + 1, Value: value})
		}
		return run(statement)
	})
}

func sqliteExecute(ctx context.Context, s *Session, text string, args []any) (affected int64, err error) {
	err = onStatement(s, text, args, func(statement driver.Stmt) error {
		// Heeding the context would cost a goroutine for each statement.
		result, err := statement.(driver.StmtExecContext).ExecContext(context.WithoutCancel(ctx), s.args)
		if err == nil && result != nil {
			affected, err = result.RowsAffected()
		}
		return err
	})
	return affected, err
}

func sqliteQuery(ctx context.Context, s *Session, text string, args []any, to Sink) error {
	if len(args) > 0 {
		ctx = context.WithoutCancel(ctx) // lookups are many and short
	}
	return onStatement(s, text, args, func(statement driver.Stmt) error {
		rows, err := statement.(driver.StmtQueryContext).QueryContext(ctx, s.args)
		if err != nil {
			return err
		}
		return errors.Join(readSQLite(rows, to), rows.Close())
	})
}

func readSQLite(rows driver.Rows, to Sink) (err error) {
	names := rows.Columns()
	fields, cells, values := make([]Field, len(names)), make([]Cell, len(names)), make([]driver.Value, len(names))
	for i, name := range names {
		declared := strings.ToLower(rows.(driver.RowsColumnTypeDatabaseTypeName).ColumnTypeDatabaseTypeName(i))
		if fields[i] = (Field{name, sqliteKind(declared)}); declared == "date" {
			fields[i].Kind = Date
		} else if declared == "datetime" || declared == "timestamp" { // which the driver parses
			fields[i].Kind = DateTime
		}
	}
	err = rows.Next(values)
	for i, value := range values { // an expression has no declared type
		switch value.(type) {
		case int64, float64:
			fields[i].Kind = cmp.Or(fields[i].Kind, Double)
		}
	}
	if len(fields) > 0 {
		err = cmp.Or(to.Start(fields), err)
	}
	for err == nil {
		for i := 0; i < len(values) && err == nil; i++ {
			kind := fields[i].Kind
			if data, ok := values[i].([]byte); ok && !utf8.Valid(data) {
				kind = Binary
			}
			cells[i], err = cellOf(values[i], kind)
		}
		if err == nil {
			err = to.Row(cells)
		}
		if err == nil {
			err = rows.Next(values)
		}
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}
