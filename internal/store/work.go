package store

import (
	"context"
	"encoding/json"
	"errors"

	"trestle/internal/message"
)

// The values of Work.Due that are not times.
const (
	DueParked = -2 // until Unpark
	DueHeld   = -1 // until its original is released
	DueNew    = 0
	DueFirst  = 1 // a retry whose time has come
)

// Route says which of a port's destinations work goes to.
type Route int

// The routes.
const (
	Primary     Route = iota
	Backup            // the primary's retries are spent
	PrimaryOnly       // an attempt may have arrived there, so the backup could double it
)

// Work is some members of a batch that a port has yet to deliver.
type Work struct {
	Port    string
	Due     int64 // Unix microseconds
	ID      int64
	Batch   int64
	Tries   int // that failed, on the destination in use
	Route   Route
	Members message.Members
	// Extract, if there is one, spares the port reading a large batch for a few members.
	Extract []byte `json:"-"`
	// Key is the correlation key under which it is parked, or was.
	Key string `json:"-"`
}

const workColumns = "port, due, id, batch, tries, route, members, extract, key"

func (w *Work) columns() []any {
	return []any{&w.Port, &w.Due, &w.ID, &w.Batch, &w.Tries, &w.Route, (*[]byte)(&w.Members), &w.Extract, &w.Key}
}

// AddWork stores work. Work without an id gets the next, and so goes behind what is there.
func (u *Unit) AddWork(w Work) {
	if w.ID == 0 {
		w.ID = u.store.NewID()
	}
	u.exec("insert into work ("+workColumns+", count) values (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
		w.Port, w.Due, w.ID, w.Batch, int64(w.Tries), int64(w.Route), []byte(w.Members), w.Extract, w.Key, w.Members.Count())
}

// ConsumeWork removes work.
func (u *Unit) ConsumeWork(w Work) {
	u.consume("delete from work where port = ? and due = ? and id = ?", w.Port, w.Due, w.ID)
}

// Unpark makes the oldest work that is parked under a key due, unless some is already.
func (u *Unit) Unpark(port, key string) {
	// As a range, due does not tempt the planner to walk the primary key through every key's work.
	const oldest = "(select id from work where port = ? and key = ? and key <> '' and due between ? and ? order by due, id limit 1)"
	u.exec("update work set due = ? where port = ? and due = ? and id = "+oldest+" and not exists "+oldest,
		DueFirst, port, DueParked, port, key, DueParked, DueParked, port, key, DueFirst, DueFirst)
}

// Parked counts, by key, the messages of a port that are parked, or were and are due now.
func (s *Store) Parked(ctx context.Context, port string) (map[string]int, error) {
	type row struct {
		key   string
		count int
	}
	rows, err := list(ctx, s, func(r *row) []any { return []any{&r.key, &r.count} },
		"select key, sum(count) from work where port = ? and key <> '' group by key", port)
	counts := map[string]int{}
	for _, r := range rows {
		counts[r.key] = r.count
	}
	return counts, err
}

// Work returns the front of a port's backlog: up to limit retries, due or not, earliest first, and then up to limit of the new work.
func (s *Store) Work(ctx context.Context, port string, limit int) ([]Work, error) {
	return list(ctx, s, (*Work).columns, `
		select * from (select `+workColumns+` from work where port = ? and due > 0 order by due, id limit ?) as retries union all
		select * from (select `+workColumns+` from work where port = ? and due = 0 order by id limit ?) as fresh`,
		port, limit, port, limit)
}

// Lane is the last attempt that a port recorded.
type Lane struct {
	Number int64
	Open   *Attempt // nil once its outcome is stored
}

// Attempt is what recovery needs to know about a delivery under way.
type Attempt struct {
	Work   []Work
	Sent   []message.Members // for each of Work, the members given to the destination, in order
	Intent []byte
}

// Lane reads a port's lane.
func (s *Store) Lane(ctx context.Context, port string) (Lane, error) {
	var attempt []byte
	lane, err := one(ctx, s, func(l *Lane) []any { return []any{&l.Number, &attempt} }, "select number, attempt from lanes where port = ?", port)
	if errors.Is(err, ErrNotFound) {
		return Lane{}, nil
	}
	if err == nil && attempt != nil {
		if attempt, err = unseal(nil, attempt); err == nil {
			err = json.Unmarshal(attempt, &lane.Open)
		}
	}
	return lane, err
}

// SetLane stores a port's lane.
func (u *Unit) SetLane(port string, lane Lane) {
	var attempt any
	if lane.Open != nil {
		attempt = seal(marshal(lane.Open))
	}
	u.exec("insert into lanes values (?, ?, ?) on conflict (port) do update set number = excluded.number, attempt = excluded.attempt",
		port, lane.Number, attempt)
}

// marshal is for the store's own types, which always have a JSON form.
func marshal(value any) []byte {
	data, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return data
}
