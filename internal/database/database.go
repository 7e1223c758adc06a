// Package database speaks to SQLite, PostgreSQL, SQL Server and MySQL alike. Values travel as text, so decimals stay exact.
//
// Errors are marked: fault.Permanent when the database rejected the values given, fault.Refused for a
// login, and fault.Unreachable for all that is not the message's fault, such as an outage or a missing table.
package database

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"time"

	"trestle/internal/conn"
	"trestle/internal/fault"
)

// Schemes are those of the connections that lead to a database.
var Schemes = []string{"sqlite", "postgres", "postgresql", "sqlserver", "mysql"}

// dialect is what differs between databases.
type dialect struct {
	connector func(*conn.Connection) (driver.Connector, error)
	// class says what an error of the database means. It returns false for one that did not come from the database.
	class func(error) (fault.Class, bool)
	// execute and query run a statement; query hands over all of its results.
	execute func(ctx context.Context, s *Session, statement string, args []any) (affected int64, err error)
	query   func(ctx context.Context, s *Session, statement string, args []any, to Sink) error
	// pipeline, if there is one, runs a query many times in one exchange. It returns how many runs succeeded.
	pipeline func(ctx context.Context, s *Session, statement string, args [][]any, to func(int) Sink) (int, error)

	placeholder func(n int) string // from 1
	quotes      string             // the two characters around a name
	backslashes bool               // escape characters in strings
	foldsNames  bool               // a name without quotes is read in lower case

	begin, savepoint, rollbackTo, release string

	// columns is a query for the name of each column, its type, 1 if it has a default or 2 if it is numbered, its scale, and perhaps its code page.
	columns func(parts []string, quoted string) (statement string, args []any)
	kind    func(typeName string) Kind
	bind    func(column *Column, cell Cell) (any, error)
	// valueOf, if there is one, wraps a placeholder for a column.
	valueOf func(column *Column, placeholder string) string
	upsert  func(d *dialect, insert *Insert, changed []*Column, plain, tuples string) string
	// returning gives the statements that insert a row and yield what the database put in a column.
	returning       func(insert, column string) []string
	returnsIdentity bool // and no other column
	// load, if there is one, replaces insert statements.
	load func(ctx context.Context, tx *Tx, insert *Insert, rows Rows, stop bool) (Rejections, error)

	mostParameters, mostRows int
}

// DB is the pool of one connection.
type DB struct {
	*dialect
	c       *conn.Connection
	pool    *sql.DB
	timeout time.Duration
}

// Open returns the pool that all users of a connection share. It connects when it is first used.
func Open(c *conn.Connection) (*DB, error) {
	return conn.Shared(c, c, func() (*DB, error) {
		if c.URL == nil {
			return nil, fault.Unreachable.Wrap(fmt.Errorf("connection %s has no URL", c.Name))
		}
		db := &DB{c: c, dialect: dialectOf(c), timeout: c.Settings.Timeout}
		if c.Settings.Auth != "" && c.URL.Scheme != "sqlserver" {
			return nil, fault.Unreachable.Wrap(fmt.Errorf("connection %s: of the databases, only SQL Server takes `auth`", c.Name))
		}
		connector, err := db.connector(c)
		if err != nil {
			return nil, fault.Unreachable.Wrap(fmt.Errorf("connection %s: %s", c.Name, c.Redact(err.Error())))
		}
		db.pool = sql.OpenDB(&signingIn{connector, db})
		db.pool.SetMaxOpenConns(c.Settings.Limit)
		db.pool.SetMaxIdleConns(c.Settings.Limit)
		db.pool.SetConnMaxIdleTime(3 * time.Minute) // before firewalls and Azure's load balancer forget the connection
		return db, nil
	})
}

func dialectOf(c *conn.Connection) *dialect {
	if c.URL == nil {
		return sqlite()
	}
	switch c.URL.Scheme {
	case "postgres", "postgresql":
		return postgres()
	case "sqlserver":
		return sqlServer()
	case "mysql":
		return mySQL()
	}
	return sqlite()
}

// Close is for conn.Set.
func (db *DB) Close() error { return db.pool.Close() }

type signingIn struct {
	driver.Connector
	db *DB
}

func (s *signingIn) Connect(ctx context.Context) (opened driver.Conn, err error) {
	login := func() (err error) {
		ctx, cancel := context.WithTimeout(ctx, s.db.timeout)
		defer cancel()
		opened, err = s.Connector.Connect(ctx)
		if class, _ := s.db.class(err); class == fault.Refused || fault.Of(err) == fault.Refused {
			return fault.Refused.Wrap(err)
		}
		return fault.Unreachable.Wrap(err)
	}
	if s.db.c.URL.Host == "" {
		err = login()
	} else {
		err = s.db.c.SignIn(login)
	}
	return opened, err
}

// explain marks an error and says where it happened.
func (db *DB) explain(err error) error {
	if err == nil || errors.Is(err, errExplained) {
		return err
	}
	class, known := db.class(err)
	if marked := fault.Of(err); marked != fault.Passing {
		class = marked
	} else if !known {
		class = fault.Unreachable
	}
	text := db.c.Redact(err.Error())
	if errors.Is(err, context.DeadlineExceeded) {
		text = fmt.Sprintf("no answer within %s; the statement may be blocked by a lock, or need a longer `timeout` on the connection", db.timeout)
	}
	return class.Wrap(&explained{db.c.Name + ": " + text, err})
}

var errExplained = errors.New("explained")

type explained struct {
	text  string
	cause error
}

func (e *explained) Error() string   { return e.text }
func (e *explained) Unwrap() []error { return []error{e.cause, errExplained} }

func rejected(err error) bool { return fault.Of(err) == fault.Permanent }

// Check tries to connect.
func Check(ctx context.Context, c *conn.Connection) error {
	return Use(ctx, c, func(s *Session) error {
		_, err := s.Execute(ctx, "select 1")
		return err
	})
}
