package database

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"

	"trestle/internal/fault"
)

// Receipt is the one row of a lane in trestle_receipts. It changes in the transaction of the work that it vouches for.
type Receipt struct {
	Lane   string `json:"lane"`
	Number int64  `json:"number"`
	// Token tells this attempt from one of the same number that was fenced off, or made by a copy of the store.
	Token string `json:"token"`
}

const receiptsDDL = "create table trestle_receipts (lane varchar(200) not null primary key, attempt bigint not null, token varchar(40) not null)"

// bound runs a statement of ours, whose parameters are written as %s.
func (s *Session) bound(ctx context.Context, statement string, args ...any) ([][]Cell, error) {
	places := make([]any, len(args))
	for i := range args {
		if places[i] = s.placeholder(i + 1); s.c.URL.Scheme == "sqlserver" {
			places[i] = fmt.Sprintf("cast(%s as varchar(200))", places[i]) // a scan would wait for the rows of other lanes
		}
	}
	found := new(Result)
	err := s.Query(ctx, found, fmt.Sprintf(statement, places...), args...)
	if rejected(err) {
		err = fault.Unreachable.Wrap(err)
	}
	return found.Rows, err
}

func (s *Session) readReceipt(ctx context.Context, lane string) (receipt Receipt, found bool, err error) {
	rows, err := s.bound(ctx, "select attempt, token from trestle_receipts where lane = %s", lane)
	if err != nil || len(rows) == 0 {
		return Receipt{Lane: lane}, false, err
	}
	number, err := strconv.ParseInt(rows[0][0].Text, 10, 64)
	return Receipt{lane, number, rows[0][1].Text}, true, err
}

// OpenLane returns a lane's receipt, having made the table and the row if they were missing.
func (s *Session) OpenLane(ctx context.Context, lane string) (Receipt, error) {
	receipt, found, err := s.readReceipt(ctx, lane)
	if err != nil && !s.broken {
		_, createErr := s.Execute(ctx, receiptsDDL) // another lane may get there first
		if receipt, found, err = s.readReceipt(ctx, lane); err != nil && !s.broken {
			err = cmp.Or(createErr, err)
			return receipt, needsReceipts(err)
		}
	}
	if err != nil || found {
		return receipt, err
	}
	_, err = s.bound(ctx, "insert into trestle_receipts (lane, attempt, token) values (%s, -1, '')", lane)
	if receipt.Number = -1; err != nil && !s.broken {
		err = needsReceipts(err)
	}
	return receipt, err
}

func needsReceipts(cause error) error {
	if sqliteBusy(cause) {
		return cause
	}
	return fault.Halted.Wrap(fmt.Errorf("delivering exactly once needs the table trestle_receipts (%w). Have this run, and grant select, "+
		"insert and update on the table: %s; or accept repeats after a crash with `delivery: at-least-once`", cause, receiptsDDL))
}

// advance moves a lane's receipt forward, if it is behind, and returns it as it then stands. It waits for any transaction that holds the row.
func (s *Session) advance(ctx context.Context, to Receipt) (Receipt, error) {
	_, err := s.bound(ctx, "update trestle_receipts set attempt = %s, token = %s where lane = %s and attempt < %s", to.Number, to.Token, to.Lane, to.Number)
	if err != nil {
		return Receipt{}, err
	}
	// The count of changed rows is not to be had where triggers or NOCOUNT interfere.
	now, found, err := s.readReceipt(ctx, to.Lane)
	if err == nil && !found {
		err = fault.Unreachable.Wrap(fmt.Errorf("%s: the row of %s has gone from trestle_receipts", s.c.Name, to.Lane))
	}
	return now, err
}

// ErrAhead is in the error for a receipt that is ahead of the store.
var ErrAhead = errors.New("the database has had deliveries that the store does not know of, as after restoring a backup")

func (s *Session) ahead(found, own Receipt) error {
	return fault.Halted.Wrap(fmt.Errorf("%s: %w: its receipt is at attempt %d and the store at %d. Terminate the waiting messages that have "+
		"arrived already, then run: delete from trestle_receipts where lane = '%s'", s.c.Name, ErrAhead, found.Number, own.Number, own.Lane))
}

// Advance makes the receipt part of the transaction. It halts if the lane has reached that number already.
func (tx *Tx) Advance(ctx context.Context, receipt Receipt) error {
	now, err := tx.advance(ctx, receipt)
	if err == nil && now != receipt {
		return tx.ahead(now, receipt)
	}
	return err
}

// Settle reports whether the transaction with this receipt committed, and makes sure that it never will if it has not.
// It decides by writing, because a read could miss a commit in flight.
func (s *Session) Settle(ctx context.Context, receipt Receipt) (committed bool, err error) {
	if _, err := s.OpenLane(ctx, receipt.Lane); err != nil {
		return false, err
	}
	now, err := s.advance(ctx, Receipt{receipt.Lane, receipt.Number, "void"})
	if err == nil && (now.Number > receipt.Number || now.Token != receipt.Token && now.Token != "void") {
		err = s.ahead(now, receipt)
	}
	return now == receipt, err
}
