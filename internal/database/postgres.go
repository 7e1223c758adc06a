package database

import (
	"bytes"
	"cmp"
	"context"
	"database/sql/driver"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"
	"github.com/jackc/pgx/v5/stdlib"

	"trestle/internal/conn"
	"trestle/internal/fault"
)

// postgres keeps no named statement and no setting in a session, so it works through a transaction pooler and across changes to tables.
func postgres() *dialect {
	return &dialect{
		connector: postgresConnector, class: postgresClass, execute: postgresExecute, query: postgresQuery, pipeline: postgresPipeline,
		placeholder: func(n int) string { return "$" + strconv.Itoa(n) }, quotes: `""`, foldsNames: true,
		begin:     "begin isolation level read committed",
		savepoint: "savepoint trestle", rollbackTo: "rollback to trestle", release: "release trestle",
		columns: func(_ []string, quoted string) (string, []any) {
			return `select attname, b.typname, (atthasdef or attidentity <> '' or t.typdefault is not null or relkind = 'v')::int,
					case when b.typname = 'numeric' and greatest(atttypmod, t.typtypmod) >= 4
						then greatest((((greatest(atttypmod, t.typtypmod) - 4) & 2047) # 1024) - 1024, 0) when b.typname = 'money' then 2 end
				from pg_attribute join pg_class c on c.oid = attrelid join pg_type t on t.oid = atttypid
					join pg_type b on b.oid = case when t.typtype = 'd' then t.typbasetype else t.oid end
				where attrelid = to_regclass($1) and attnum > 0 and not attisdropped order by attnum`, []any{quoted}
		},
		kind: kindsOf(map[Kind]string{
			Text: "text varchar bpchar name citext", Integer: "int2 int4 int8", Decimal: "numeric money", Double: "float8", Single: "float4",
			Bool: "bool", Date: "date", DateTime: "timestamp", Zoned: "timestamptz", Binary: "bytea", XML: "xml",
		}),
		bind: standardBind, upsert: onConflict, returning: withReturning, load: postgresLoad,
		mostParameters: 10000, mostRows: 256,
	}
}

func postgresConnector(c *conn.Connection) (driver.Connector, error) {
	address, options := *c.URL, c.URL.Query()
	if user, password := c.Login(); password != "" {
		address.User = url.UserPassword(user, password)
	} else if user != "" {
		address.User = url.User(user)
	}
	own := options.Get("sslmode") == "" // the driver would fall back to plain text, and verify nothing
	if own {
		options.Set("sslmode", "verify-full")
	}
	address.RawQuery = strings.ReplaceAll(options.Encode(), "+", "%20")
	config, err := pgx.ParseConfig(address.String())
	if err != nil {
		return nil, err
	}
	if config.TLSConfig != nil && (c.Settings.Trust != "" || c.Settings.Certificate != "" || c.Settings.Insecure) {
		if config.TLSConfig, err = c.TLS(); err != nil {
			return nil, err
		}
		config.Fallbacks = nil
	}
	config.DialFunc = c.Dial
	config.LookupFunc = func(_ context.Context, host string) ([]string, error) { return []string{host}, nil } // Dial resolves it
	config.DefaultQueryExecMode = pgx.QueryExecModeExec
	config.RuntimeParams["DateStyle"], config.RuntimeParams["client_encoding"] = "ISO", "UTF8"
	if config.RuntimeParams["application_name"] == "" {
		config.RuntimeParams["application_name"] = "trestle"
	}
	return advising{stdlib.GetConnector(*config), "refused TLS", "to connect without encryption, add ?sslmode=disable to the URL"}, nil
}

// advising adds a remedy to one failure to connect.
type advising struct {
	driver.Connector
	sign, remedy string
}

func (a advising) Connect(ctx context.Context) (driver.Conn, error) {
	opened, err := a.Connector.Connect(ctx)
	if err != nil && strings.Contains(err.Error(), a.sign) {
		err = fmt.Errorf("%w; %s", err, a.remedy)
	}
	return opened, err
}

// postgresOutages are the classes of error that no value causes.
var postgresOutages = []string{"08", "0A", "25", "26", "2D", "3B", "3D", "3F", "40", "42", "53", "55", "57", "58", "F0", "XX"}

func postgresClass(err error) (fault.Class, bool) {
	failure, ok := errors.AsType[*pgconn.PgError](err)
	switch {
	case !ok || len(failure.Code) < 2:
		return 0, false
	case failure.Code[:2] == "28":
		return fault.Refused, true
	case failure.Code == "428C9", strings.Contains(failure.Routine, "ExecWithCheckOptions"): // a value for a generated column; a row that a policy forbids
	case slices.Contains(postgresOutages, failure.Code[:2]):
		return fault.Unreachable, true
	}
	return fault.Permanent, true
}

func onPostgres(s *Session, work func(*pgconn.PgConn) error) error {
	return s.conn.Raw(func(raw any) error {
		err := work(raw.(*stdlib.Conn).Conn().PgConn())
		if failure, ok := errors.AsType[*pgconn.PgError](err); ok && failure.Detail != "" {
			return fmt.Errorf("%w: %s", err, failure.Detail)
		}
		return err
	})
}

// postgresArgs spells arguments as text, and lets the server infer their types.
func postgresArgs(args []any) [][]byte {
	values := make([][]byte, len(args))
	for i, arg := range args {
		switch arg := arg.(type) {
		case nil:
		case string:
			values[i] = append([]byte{}, arg...)
		case []byte:
			values[i] = hex.AppendEncode([]byte(`\x`), arg)
		default:
			values[i] = fmt.Append(nil, arg)
		}
	}
	return values
}

func postgresExecute(ctx context.Context, s *Session, statement string, args []any) (int64, error) {
	return postgresRun(ctx, s, statement, args, &Result{Limit: 1})
}

func postgresQuery(ctx context.Context, s *Session, statement string, args []any, to Sink) error {
	_, err := postgresRun(ctx, s, statement, args, to)
	return err
}

func postgresRun(ctx context.Context, s *Session, statement string, args []any, to Sink) (affected int64, err error) {
	err = onPostgres(s, func(pg *pgconn.PgConn) (err error) {
		if len(args) > 0 {
			affected, err = readPostgres(pg.ExecParams(ctx, statement, postgresArgs(args), nil, nil, nil), to)
			return err
		}
		results := pg.Exec(ctx, statement) // which may be several
		for err == nil && results.NextResult() {
			affected, err = readPostgres(results.ResultReader(), to)
		}
		return cmp.Or(results.Close(), err)
	})
	return affected, err
}

func postgresPipeline(ctx context.Context, s *Session, statement string, args [][]any, to func(int) Sink) (done int, err error) {
	err = onPostgres(s, func(pg *pgconn.PgConn) error {
		pipeline := pg.StartPipeline(ctx)
		pipeline.SendPrepare("", statement, nil)
		for _, list := range args {
			pipeline.SendQueryPrepared("", postgresArgs(list), nil, nil)
		}
		err := pipeline.Sync()
		for err == nil && done < len(args) {
			var result any
			result, err = pipeline.GetResults()
			if reader, ok := result.(*pgconn.ResultReader); ok && err == nil {
				if _, err = readPostgres(reader, to(done)); err == nil {
					done++
				}
			}
		}
		return cmp.Or(err, pipeline.Close())
	})
	return done, err
}

var postgresKinds = map[uint32]Kind{
	pgtype.Int2OID: Integer, pgtype.Int4OID: Integer, pgtype.Int8OID: Integer, pgtype.NumericOID: Decimal,
	pgtype.Float4OID: Single, pgtype.Float8OID: Double, pgtype.BoolOID: Bool, pgtype.DateOID: Date,
	pgtype.TimestampOID: DateTime, pgtype.TimestamptzOID: Zoned, pgtype.ByteaOID: Binary, pgtype.XMLOID: XML,
}

func readPostgres(reader *pgconn.ResultReader, to Sink) (affected int64, err error) {
	fields := make([]Field, len(reader.FieldDescriptions()))
	for i, field := range reader.FieldDescriptions() {
		fields[i] = Field{field.Name, postgresKinds[field.DataTypeOID]}
	}
	if len(fields) > 0 {
		err = to.Start(fields)
	}
	for cells := make([]Cell, len(fields)); err == nil && reader.NextRow(); {
		for i, value := range reader.Values() {
			if cells[i] = (Cell{Null: true}); value != nil {
				cells[i] = Cell{Text: postgresText(value, fields[i].Kind)}
			}
		}
		err = to.Row(cells)
	}
	tag, closeErr := reader.Close()
	return tag.RowsAffected(), cmp.Or(err, closeErr)
}

func postgresText(value []byte, kind Kind) string {
	switch kind {
	case Bool:
		return strconv.FormatBool(value[0] == 't')
	case DateTime, Zoned:
		text := strings.Replace(string(value), " ", "T", 1)
		if kind == Zoned && strings.LastIndexAny(text, "+-") == len(text)-3 {
			text += ":00"
		}
		return text
	case Binary:
		if data, err := hex.AppendDecode(nil, bytes.TrimPrefix(value, []byte(`\x`))); err == nil {
			return base64.StdEncoding.EncodeToString(data)
		}
	}
	return string(value)
}
