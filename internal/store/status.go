package store

import (
	"context"
	"crypto/rand"
	"errors"
	"time"
)

// Backlog is what is unfinished at one port.
type Backlog struct {
	Port                string
	Waiting             int // messages, originals not yet split into them, and instances
	Retrying, Suspended int
}

// Backlogs returns the ports that have anything unfinished.
func (s *Store) Backlogs(ctx context.Context) ([]Backlog, error) {
	return list(ctx, s, func(b *Backlog) []any { return []any{&b.Port, &b.Waiting, &b.Retrying, &b.Suspended} }, `
		select port, sum(waiting), sum(retrying), sum(stopped) from (
			select port, count as waiting, case when due > 1 then count else 0 end as retrying, 0 as stopped from work
			union all select port, 1, 0, 0 from originals where state <> 'done' and state in ('held', 'ready')
			union all select workflow, count(*) filter (where not suspended and not ending), 0, 0 from instances group by workflow
			union all select port, count(*), 0, 0 from suspended where resumed = true group by port
			union all select port, 0, 0, count(*) from suspended where resumed = false group by port
		) as unfinished group by port order by port`)
}

// Health is what a running part has to tell the operator.
type Health struct {
	Port, Part string
	Failing    bool
	Detail     string // empty when there is nothing to tell
	Since      int64  // Unix microseconds
}

// SetHealth stores a part's health.
func (u *Unit) SetHealth(h Health) {
	u.exec("delete from health where port = ? and part = ?", h.Port, h.Part)
	if h.Detail != "" {
		u.exec("insert into health values (?, ?, ?, ?, ?)", h.Port, h.Part, h.Failing, h.Detail, time.Now().UnixMicro())
	}
}

// Health returns what the parts of the last run had to tell.
func (s *Store) Health(ctx context.Context) ([]Health, error) {
	return list(ctx, s, func(h *Health) []any { return []any{&h.Port, &h.Part, &h.Failing, &h.Detail, &h.Since} },
		"select port, part, failing, detail, since from health order by port, part")
}

// Nudge tells a running engine that another process has left work for it.
func (u *Unit) Nudge() { u.exec("update meta set value = ? where name = 'nudge'", rand.Text()) }

// LastNudge returns a value that changes with every Nudge.
func (s *Store) LastNudge(ctx context.Context) (string, error) {
	return one(ctx, s, single[string], "select value from meta where name = 'nudge'")
}

// Strikes returns how often a worker has started without finishing anything.
func (s *Store) Strikes(ctx context.Context, worker string) (int, error) {
	count, err := one(ctx, s, single[int], "select count from strikes where worker = ?", worker)
	if errors.Is(err, ErrNotFound) {
		return 0, nil
	}
	return count, err
}

// SetStrikes stores that count.
func (u *Unit) SetStrikes(worker string, count int) {
	u.exec("delete from strikes where worker = ?", worker)
	if count > 0 {
		u.exec("insert into strikes values (?, ?)", worker, count)
	}
}

// AddVersion stores a version of the application, unless it is there.
func (u *Unit) AddVersion(hash string, data []byte) {
	u.exec("insert into versions values (?, ?, ?) on conflict do nothing", hash, time.Now().UnixMicro(), seal(data))
}

// Version reads a version of the application.
func (s *Store) Version(ctx context.Context, hash string) ([]byte, error) {
	sealed, err := one(ctx, s, single[[]byte], "select data from versions where hash = ?", hash)
	if err != nil {
		return nil, err
	}
	return unseal(nil, sealed)
}
