// Package sql delivers messages to databases, polls them, and lists locations from them.
package sql

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"slices"

	"trestle/internal/adapter"
	"trestle/internal/conn"
	"trestle/internal/database"
	"trestle/internal/fault"
	"trestle/internal/setting"
)

// Target holds the settings that polls and destinations share.
type Target struct {
	Connection string `key:"connection" required:"true" help:"The database."`
	Delivery   string `key:"delivery" default:"exactly-once" oneof:"exactly-once at-least-once" help:"Exactly once needs the table trestle_receipts, which is made if that is allowed. Without it a crash can repeat rows."`
}

func (t Target) connection(env *adapter.Env) (*conn.Connection, error) {
	c, err := env.Connections.Get(t.Connection, database.Schemes...)
	return c, setting.Wrong("connection", err)
}

func (t Target) exactlyOnce() bool { return t.Delivery != "at-least-once" }

// writer is what a destination does inside the transaction.
type writer interface {
	// prepare reads the messages that have no error yet, and fails those that it cannot use.
	prepare(ctx context.Context, s *database.Session, attempt *adapter.Attempt) error
	// write fails the messages that the database rejects. A database.DoomedError counts in messages.
	write(ctx context.Context, tx *database.Tx, attempt *adapter.Attempt) error
	// forget drops what it knows of the database.
	forget()
	check(ctx context.Context, s *database.Session) error
}

// courier runs a writer in a transaction.
type courier struct {
	writer
	c        *conn.Connection
	address  string
	receipts bool
	lane     string // whose row is known to exist
	// narrow bounds the messages of an attempt while rejections end whole transactions. It is zero when they do not.
	narrow int
}

// receiptedCourier delivers exactly once.
type receiptedCourier struct{ *courier }

var _ adapter.Settler = receiptedCourier{}

func newCourier(c *conn.Connection, target Target, what string, w writer) adapter.Destination {
	d := &courier{writer: w, c: c, address: c.Address() + " " + what, receipts: target.exactlyOnce()}
	if d.receipts {
		return receiptedCourier{d}
	}
	return d
}

func (d *courier) Address() string { return d.address }

func (d *courier) Close() error {
	d.lane = ""
	d.forget()
	return nil
}

func (d *courier) Check(ctx context.Context) error {
	return database.Use(ctx, d.c, func(s *database.Session) error { return d.check(ctx, s) })
}

// intent is what Settle needs to know of an attempt.
type intent struct {
	Token   string         `json:"token"`
	Without []int          `json:"without,omitempty"` // the messages that the transaction does not hold
	Replies map[int]string `json:"replies,omitempty"`
}

func (d *courier) Deliver(ctx context.Context, attempt *adapter.Attempt) error {
	if d.narrow > 0 {
		passOver(attempt, d.narrow)
		d.narrow = 2 * d.narrow % (1 << 14)
	}
	for {
		before := slices.Clone(attempt.Errors)
		err := database.Use(ctx, d.c, func(s *database.Session) error { return d.try(ctx, s, attempt) })
		doomed, again := errors.AsType[*database.DoomedError](err)
		if err != nil {
			clear(attempt.Replies)
		}
		if !again {
			if err != nil { // a rejection may have hung on a row that was rolled back, as a duplicate key does
				copy(attempt.Errors, before)
				_ = d.Close()
			}
			return err
		}
		// Start again with fewer messages, until the cause is found.
		end := (doomed.From + doomed.To) / 2
		if doomed.To-doomed.From == 1 {
			attempt.Errors[doomed.From], end = doomed.Cause, doomed.To
		}
		passOver(attempt, end)
		d.narrow = 32
	}
}

func passOver(attempt *adapter.Attempt, from int) {
	for i := from; i < attempt.Count; i++ {
		attempt.Errors[i] = adapter.ErrNotTried
	}
}

func (d *courier) try(ctx context.Context, s *database.Session, attempt *adapter.Attempt) error {
	if d.receipts && d.lane != attempt.Lane {
		if _, err := s.OpenLane(ctx, attempt.Lane); err != nil {
			return err
		}
		d.lane = attempt.Lane
	}
	if err := d.prepare(ctx, s, attempt); err != nil || !slices.Contains(attempt.Errors, nil) {
		return err
	}
	committing := false
	err := s.Transact(ctx, func(tx *database.Tx) (err error) {
		plan := intent{Token: rand.Text(), Replies: map[int]string{}}
		if d.receipts {
			err = tx.Advance(ctx, database.Receipt{Lane: attempt.Lane, Number: attempt.Number, Token: plan.Token})
		}
		if err == nil {
			err = d.write(ctx, tx, attempt)
		}
		if err == nil && d.receipts {
			err = record(ctx, attempt, plan)
		}
		committing = err == nil
		return err
	})
	return d.commitError(err, committing, attempt)
}

func (d *courier) commitError(err error, committing bool, attempt *adapter.Attempt) error {
	switch {
	case err == nil || !committing:
		return err
	case fault.Of(err) == fault.Permanent: // a deferred constraint, which does not say whose fault it is
		first, last := slices.Index(attempt.Errors, nil), attempt.Count-1
		for attempt.Errors[last] != nil {
			last--
		}
		return &database.DoomedError{From: first, To: last + 1, Cause: err}
	case !d.receipts:
		return fault.Unknown.Wrap(err)
	}
	return err
}

func record(ctx context.Context, attempt *adapter.Attempt, plan intent) error {
	for i, err := range attempt.Errors {
		if err != nil {
			plan.Without, attempt.Replies[i] = append(plan.Without, i), nil
		} else if reply := attempt.Replies[i]; reply != nil {
			text, _ := reply.Body.Bytes() // it is in memory
			plan.Replies[i] = string(text)
		}
	}
	data, err := json.Marshal(plan)
	if err != nil {
		return err
	}
	return attempt.Record(ctx, data)
}

func (d receiptedCourier) Settle(ctx context.Context, attempt *adapter.Attempt, stored []byte) ([]bool, error) {
	var plan intent
	if json.Unmarshal(stored, &plan) != nil || plan.Token == "" {
		return nil, fault.Halted.Wrap(errors.New("an interrupted delivery was made with other settings; put the port's `to` back as it was until that is settled"))
	}
	var committed bool
	err := database.Use(ctx, d.c, func(s *database.Session) (err error) {
		committed, err = s.Settle(ctx, database.Receipt{Lane: attempt.Lane, Number: attempt.Number, Token: plan.Token})
		return err
	})
	if err != nil {
		return nil, err
	}
	delivered := slices.Repeat([]bool{committed}, attempt.Count)
	for _, i := range plan.Without {
		delivered[i] = false
	}
	for i, text := range plan.Replies {
		if committed && i < len(attempt.Replies) {
			attempt.Replies[i] = newReply([]byte(text))
		}
	}
	return delivered, nil
}

// reject gives each rejection to its message, and makes a database.DoomedError count in messages. members are their places in the attempt.
func reject(attempt *adapter.Attempt, members []int, rejections database.Rejections, err error) error {
	for i, rejection := range rejections {
		attempt.Fail(members[i], rejection)
	}
	if doomed, ok := errors.AsType[*database.DoomedError](err); ok {
		doomed.From, doomed.To = members[doomed.From], members[doomed.To-1]+1
	}
	return err
}

// isolate runs work on the messages that have no error yet, a few at a time, and undoes it for those that are rejected.
func isolate(ctx context.Context, tx *database.Tx, attempt *adapter.Attempt, work func(members []int) error) error {
	const stride = 128 // messages that share a savepoint
	var members []int
	for i, err := range attempt.Errors {
		if err == nil {
			members = append(members, i)
		}
	}
	rejections, err := tx.Isolate(ctx, len(members), stride, attempt.Ordered, func(from, to int) error { return work(members[from:to]) })
	return reject(attempt, members, rejections, err)
}
