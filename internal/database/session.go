package database

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"

	"trestle/internal/conn"
	"trestle/internal/fault"
)

// Session is one connection, for one goroutine.
type Session struct {
	*DB
	conn     *sql.Conn
	prepared map[string]driver.Stmt
	args     []driver.NamedValue
	open     bool // a transaction
	broken   bool // its state is in doubt, so it does not go back to the pool
}

// Use lends a session to work. Work must not call Use again, or a full pool would wait for itself.
func Use(ctx context.Context, c *conn.Connection, work func(*Session) error) error {
	db, err := Open(c)
	if err != nil {
		return err
	}
	borrowed, err := db.pool.Conn(ctx)
	if err != nil {
		return db.explain(err)
	}
	s := &Session{DB: db, conn: borrowed}
	defer s.giveBack()
	return work(s)
}

func (s *Session) giveBack() {
	// The errors here only say that the connection is closed already.
	_ = s.conn.Raw(func(any) error {
		for _, statement := range s.prepared {
			_ = statement.Close()
		}
		if s.broken || s.open {
			return driver.ErrBadConn
		}
		return nil
	})
	_ = s.conn.Close()
}

// timed runs one exchange with the database.
func (s *Session) timed(ctx context.Context, exchange func(context.Context) error) error {
	if err := ctx.Err(); err != nil {
		return fault.Unreachable.Wrap(err)
	}
	if s.c.URL.Scheme != "sqlite" { // which has a timeout for locks, and would start a goroutine for each statement
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, s.timeout)
		defer cancel()
	}
	err := exchange(ctx)
	if _, known := s.class(err); err != nil && !known && !rejected(err) {
		s.broken = true
	}
	return s.explain(err)
}

// Execute runs a statement and returns the number of rows that it changed.
func (s *Session) Execute(ctx context.Context, statement string, args ...any) (affected int64, err error) {
	err = s.timed(ctx, func(ctx context.Context) (err error) {
		affected, err = s.execute(ctx, s, statement, args)
		return err
	})
	return affected, err
}

// Query runs a statement and reads all its results to the end, so that a late error is not missed.
func (s *Session) Query(ctx context.Context, to Sink, statement string, args ...any) error {
	return s.timed(ctx, func(ctx context.Context) error { return s.query(ctx, s, statement, args, to) })
}

// QueryEach runs a query once for each list of arguments. It returns an error for each that was rejected.
func (s *Session) QueryEach(ctx context.Context, statement string, args [][]any, to func(i int) Sink) (Rejections, error) {
	const stride = 500 // runs that share a timeout
	rejections := Rejections{}
	for next := 0; next < len(args); {
		done := 0
		err := s.timed(ctx, func(ctx context.Context) (err error) {
			if s.pipeline != nil {
				done, err = s.pipeline(ctx, s, statement, args[next:min(next+stride, len(args))], func(i int) Sink { return to(next + i) })
			} else if err = s.query(ctx, s, statement, args[next], to(next)); err == nil {
				done = 1
			}
			return err
		})
		if next += done; rejected(err) && next < len(args) {
			rejections[next] = err
			next++
		} else if err != nil {
			return nil, err
		}
	}
	return rejections, nil
}

// ExecuteAll runs a statement once for each list of arguments, until one fails.
func (tx *Tx) ExecuteAll(ctx context.Context, statement string, args [][]any) error {
	if tx.pipeline != nil && len(args[0]) > 0 {
		return tx.timed(ctx, func(ctx context.Context) error {
			_, err := tx.pipeline(ctx, tx.Session, statement, args, func(int) Sink { return &Result{Limit: 1} })
			return err
		})
	}
	for _, list := range args {
		if _, err := tx.Execute(ctx, statement, list...); err != nil {
			return err
		}
	}
	return nil
}

// Tx is a transaction, at read committed where the database has that.
type Tx struct{ *Session }

// Transact runs work in a transaction, and commits unless it returns an error.
func (s *Session) Transact(ctx context.Context, work func(*Tx) error) error {
	s.open = true
	_, err := s.Execute(ctx, s.begin)
	if err == nil {
		err = work(&Tx{Session: s})
	}
	if err == nil {
		_, err = s.Execute(ctx, "commit")
	}
	if err != nil && !s.broken {
		_, rollbackErr := s.Execute(ctx, "rollback")
		s.broken = rollbackErr != nil
	}
	s.open = false
	return err
}

// Rejections holds the database's reason for each row or message that it rejected, by position.
type Rejections map[int]error

// DoomedError says that the database ended the whole transaction when it rejected something.
// Nothing more may run in it.
type DoomedError struct {
	From, To int // among these was the cause
	Cause    error
}

func (e *DoomedError) Error() string { return fmt.Sprint("the transaction was rolled back: ", e.Cause) }

// Isolate runs count units of work, undoing and reporting those that are rejected. It tries ranges of at most
// stride units, narrower after a rejection and wider after a success. With stop it ends at the first rejection.
func (tx *Tx) Isolate(ctx context.Context, count, stride int, stop bool, run func(from, to int) error) (Rejections, error) {
	rejections := Rejections{}
	for from, width, streak := 0, stride, 0; from < count; {
		to := min(from+width, count)
		rejection, err := tx.undoable(ctx, func() error { return run(from, to) })
		if doomed, ok := errors.AsType[*DoomedError](err); ok {
			doomed.From, doomed.To = from, to
		}
		switch {
		case err != nil:
			return rejections, err
		case rejection == nil:
			if from, streak = to, streak+1; streak >= 4 {
				width, streak = min(2*width, stride), 2
			}
		case to-from > 1:
			width, streak = max((to-from)/4, 1), 0
		default:
			if rejections[from] = rejection; stop {
				return rejections, nil
			}
			from, streak = to, 0
		}
	}
	return rejections, nil
}

// undoable runs work under a savepoint, and goes back to that if it is rejected.
func (tx *Tx) undoable(ctx context.Context, work func() error) (rejection, err error) {
	if _, err := tx.Execute(ctx, tx.savepoint); err != nil {
		return nil, fault.Unreachable.Wrap(err)
	}
	if rejection = work(); rejection != nil {
		if !rejected(rejection) {
			return nil, rejection
		}
		if _, err := tx.Execute(ctx, tx.rollbackTo); err != nil {
			return nil, &DoomedError{Cause: rejection}
		}
	}
	if tx.release != "" {
		_, err = tx.Execute(ctx, tx.release)
	}
	return rejection, fault.Unreachable.Wrap(err)
}
