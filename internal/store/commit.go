package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"sync/atomic"
)

// ErrFenced is returned by Commit once another process has acquired the store.
var ErrFenced = errors.New("another process has taken over the store")

// ErrConflict is returned by Commit when something that the unit consumes is no longer there.
var ErrConflict = errors.New("the work was changed by someone else")

// Unit is a set of changes that commit together or not at all. One goroutine builds it.
type Unit struct {
	store   *Store
	changes []func(*transaction) error // each may run again after a rollback
	done    chan error
}

// NewUnit starts a unit.
func (s *Store) NewUnit() *Unit { return &Unit{store: s} }

// Join adds the changes of another unit after this one's.
func (u *Unit) Join(other *Unit) { u.changes = append(u.changes, other.changes...) }

func (u *Unit) do(change func(*transaction) error) { u.changes = append(u.changes, change) }

func (u *Unit) exec(text string, args ...any) {
	u.do(func(tx *transaction) error { return tx.exec(text, args...) })
}

// consume is exec for a statement that must change a row.
func (u *Unit) consume(text string, args ...any) {
	u.do(func(tx *transaction) error { return tx.consume(text, args...) })
}

// Commit applies a unit and returns once it is flushed. Units that wait together share a transaction and its flush.
// Once begun it is not cancelled, so an error means that the unit did not commit.
func (s *Store) Commit(ctx context.Context, unit *Unit) error {
	if len(unit.changes) == 0 {
		return nil
	}
	unit.done = make(chan error, 1)
	select {
	case s.writer.waiting <- unit:
		return <-unit.done
	case <-ctx.Done():
		return ctx.Err()
	}
}

// BeforeCommit has a function called before each transaction commits, which its error prevents.
// Tests stop the engine at chosen points with it.
func (s *Store) BeforeCommit(hook func() error) { s.writer.beforeCommit.Store(&hook) }

// transact commits a change that reads before it writes.
func (s *Store) transact(ctx context.Context, change func(*transaction) error) error {
	unit := s.NewUnit()
	unit.do(change)
	return s.Commit(ctx, unit)
}

// writer owns the one connection that writes.
type writer struct {
	tx           transaction
	waiting      chan *Unit
	stopped      chan struct{}
	beforeCommit atomic.Pointer[func() error]
	epoch        atomic.Int64 // of the lease, or 0 for a command that holds none
}

const maxGroup = 256

func startWriter(ctx context.Context, db *sql.DB) (*writer, error) {
	conn, err := db.Conn(ctx)
	if err != nil {
		return nil, err
	}
	w := &writer{tx: transaction{conn, map[string]*sql.Stmt{}}, waiting: make(chan *Unit), stopped: make(chan struct{})}
	go w.run()
	return w, nil
}

func (w *writer) stop() error {
	close(w.waiting)
	<-w.stopped
	for _, statement := range w.tx.statements {
		_ = statement.Close() // closing the connection reports what matters
	}
	return w.tx.conn.Close()
}

func (w *writer) run() {
	defer close(w.stopped)
	for first := range w.waiting {
		group := w.gather(first)
		err := w.commit(group...)
		for _, unit := range group {
			if err != nil && len(group) > 1 {
				unit.done <- w.commit(unit) // one unit's failure is not its neighbours'
			} else {
				unit.done <- err
			}
		}
	}
}

func (w *writer) gather(first *Unit) []*Unit {
	group := []*Unit{first}
	for len(group) < maxGroup {
		select {
		case unit, open := <-w.waiting:
			if !open {
				return group
			}
			group = append(group, unit)
		default:
			return group
		}
	}
	return group
}

func (w *writer) commit(units ...*Unit) error {
	if err := w.tx.exec("begin immediate"); err != nil {
		return err
	}
	err := w.apply(units)
	if hook := w.beforeCommit.Load(); hook != nil && err == nil {
		err = (*hook)()
	}
	if err == nil {
		err = w.tx.exec("commit")
	}
	if err != nil {
		_ = w.tx.exec("rollback") // fails when the error has already ended the transaction
	}
	return err
}

func (w *writer) apply(units []*Unit) error {
	if held := w.epoch.Load(); held != 0 {
		epoch, err := one(context.Background(), &w.tx, single[int64], "select epoch from leases where name = 'run'")
		if err != nil {
			return err
		}
		if epoch != held {
			return ErrFenced
		}
	}
	for _, unit := range units {
		for _, change := range unit.changes {
			if err := change(&w.tx); err != nil {
				return err
			}
		}
	}
	return nil
}

// transaction is the writer's connection, between begin and commit.
type transaction struct {
	conn       *sql.Conn
	statements map[string]*sql.Stmt
}

func (tx *transaction) prepare(text string) (*sql.Stmt, error) {
	if statement, ok := tx.statements[text]; ok {
		return statement, nil
	}
	statement, err := tx.conn.PrepareContext(context.Background(), text)
	if err == nil {
		tx.statements[text] = statement
	}
	return statement, err
}

func (tx *transaction) query(_ context.Context, text string, args ...any) (*sql.Rows, error) {
	statement, err := tx.prepare(text)
	if err != nil {
		return nil, err
	}
	return statement.QueryContext(context.Background(), args...)
}

// change returns the number of rows changed.
func (tx *transaction) change(text string, args ...any) (int64, error) {
	statement, err := tx.prepare(text)
	if err != nil {
		return 0, away(err)
	}
	result, err := statement.ExecContext(context.Background(), args...)
	if err != nil {
		return 0, away(err)
	}
	return result.RowsAffected()
}

func (tx *transaction) exec(text string, args ...any) error {
	_, err := tx.change(text, args...)
	return err
}

func (tx *transaction) consume(text string, args ...any) error {
	changed, err := tx.change(text, args...)
	if err == nil && changed == 0 {
		return fmt.Errorf("%w: %.40s", ErrConflict, text)
	}
	return err
}
