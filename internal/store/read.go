package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"

	"trestle/internal/fault"
)

// away marks the store's own failures, so that no message is blamed for them.
func away(err error) error {
	if err == nil {
		return nil
	}
	return fault.Unreachable.Wrap(fmt.Errorf("store: %w", err))
}

// querier is the store outside a transaction, or one transaction.
type querier interface {
	query(ctx context.Context, text string, args ...any) (*sql.Rows, error)
}

func (s *Store) query(ctx context.Context, text string, args ...any) (*sql.Rows, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	// Every query is short, and watching a context costs the driver two goroutines.
	ctx = context.WithoutCancel(ctx)
	statement, ok := s.statements.Load(text)
	if !ok {
		prepared, err := s.db.PrepareContext(ctx, text)
		if err != nil {
			return nil, err
		}
		if statement, ok = s.statements.LoadOrStore(text, prepared); ok {
			defer prepared.Close()
		}
	}
	return statement.(*sql.Stmt).QueryContext(ctx, args...)
}

// list reads all the rows of a query; columns says where in a T each goes.
func list[T any](ctx context.Context, from querier, columns func(*T) []any, text string, args ...any) ([]T, error) {
	rows, err := from.query(ctx, text, args...)
	if err != nil {
		return nil, away(err)
	}
	defer rows.Close()
	var all []T
	for rows.Next() {
		var row T
		if err := rows.Scan(columns(&row)...); err != nil {
			return nil, away(err)
		}
		all = append(all, row)
	}
	return all, away(rows.Err())
}

// ErrNotFound is returned for something that the store does not hold.
var ErrNotFound = errors.New("not in the store")

// one is list for a query that gives one row.
func one[T any](ctx context.Context, from querier, columns func(*T) []any, text string, args ...any) (T, error) {
	rows, err := list(ctx, from, columns, text, args...)
	if len(rows) == 0 {
		var none T
		if err == nil {
			err = ErrNotFound
		}
		return none, err
	}
	return rows[0], nil
}

// single is the columns of a row that is one value.
func single[T any](value *T) []any { return []any{value} }
