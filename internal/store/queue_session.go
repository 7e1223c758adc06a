package store

import (
	"context"
	"errors"
	"time"
)

// ErrSessionLocked is returned for a session that another receiver holds.
var ErrSessionLocked = errors.New("another receiver holds the session")

// Session is a locked session of a queue.
type Session struct {
	ID, Lock    string
	LockedUntil time.Time
	State       []byte
}

// AcceptSession locks a session: the one named, or else the free one with the oldest entry, or nil if there is none.
func (s *Store) AcceptSession(ctx context.Context, q Queue, id *string) (session *Session, err error) {
	err = s.onQueue(ctx, q, func(tx *queueTx) (err error) {
		chosen := id
		if session = nil; id == nil {
			if chosen, err = tx.nextSession(); chosen == nil {
				return err
			}
		}
		lock := lockToken{lane: *chosen}.issue()
		locked, err := tx.change(`insert into queue_sessions values (?, ?, 0, ?, ?, null)
			on conflict (queue, session) do update set lock = excluded.lock, due = excluded.due where queue_sessions.due = 0`,
			q.Name, *chosen, lock, tx.now+q.Lock.Microseconds())
		if err == nil && locked == 0 {
			return ErrSessionLocked
		} else if err != nil {
			return err
		}
		session, err = tx.heldSession(lock)
		return err
	})
	return session, err
}

func (q *queueTx) nextSession() (*string, error) {
	type candidate struct {
		id    string
		ready bool
	}
	for {
		next, err := one(context.Background(), q, func(c *candidate) []any { return []any{&c.id, &c.ready} }, `
			select session, exists (select 1 from queue_entries e where e.queue = s.queue and box = 0 and lane = session)
			from queue_sessions s indexed by queue_sessions_free where queue = ? and due = 0 and head > 0 order by head limit 1`, q.Name)
		switch {
		case errors.Is(err, ErrNotFound):
			return nil, nil
		case err == nil && next.ready:
			return &next.id, nil
		case err == nil:
			err = q.findHead(next.id) // its entries have expired
		}
		if err != nil {
			return nil, err
		}
	}
}

func (q *queueTx) heldSession(lock string) (*Session, error) {
	var due int64
	session, err := one(context.Background(), q, func(s *Session) []any { return []any{&s.ID, &s.Lock, &due, &s.State} },
		"select session, lock, due, state from queue_sessions where queue = ? and session = ? and lock = ? and due > 0", q.Name, parseLock(lock).lane, lock)
	if errors.Is(err, ErrNotFound) {
		return nil, ErrLockLost
	}
	session.LockedUntil = time.UnixMicro(due)
	return &session, err
}

func (q *queueTx) extendSession(id string, until time.Time) error {
	return q.exec("update queue_sessions set due = ? where queue = ? and session = ?", until.UnixMicro(), q.Name, id)
}

// findHead brings a session's head up to date, and forgets a session that holds nothing.
func (q *queueTx) findHead(id string) error {
	return errors.Join(
		q.exec(`update queue_sessions set head = (select coalesce(min(sequence), 0) from queue_entries where queue = ? and box = 0 and lane = ?)
			where queue = ? and session = ?`, q.Name, id, q.Name, id),
		q.exec("delete from queue_sessions where queue = ? and session = ? and head = 0 and due = 0 and state is null", q.Name, id))
}

// releaseSession returns the session's locked entries. Their deliveries count only if the lock lapsed.
func (q *queueTx) releaseSession(id string, lapsed bool) error {
	locked, err := list(context.Background(), q, (*Entry).columns,
		"select "+entryColumns+" from queue_entries where queue = ? and box = ? and lane = ?", q.Name, boxLocked, id)
	for i := 0; i < len(locked) && err == nil; i++ {
		if !lapsed {
			locked[i].Deliveries--
		}
		err = errors.Join(q.remove(&locked[i]), q.putBack(&locked[i]))
	}
	if err != nil {
		return err
	}
	return errors.Join(q.exec("update queue_sessions set lock = '', due = 0 where queue = ? and session = ?", q.Name, id), q.findHead(id))
}

func (s *Store) onSession(ctx context.Context, q Queue, lock string, change func(*queueTx, *Session) error) (session *Session, err error) {
	err = s.onQueue(ctx, q, func(tx *queueTx) (err error) {
		if session, err = tx.heldSession(lock); err != nil {
			return err
		}
		return change(tx, session)
	})
	return session, err
}

// RenewSession starts a session's lock afresh.
func (s *Store) RenewSession(ctx context.Context, q Queue, lock string) (*Session, error) {
	return s.onSession(ctx, q, lock, func(tx *queueTx, session *Session) error {
		session.LockedUntil = time.UnixMicro(tx.now).Add(q.Lock)
		return tx.extendSession(session.ID, session.LockedUntil)
	})
}

// SessionState returns the state of a locked session.
func (s *Store) SessionState(ctx context.Context, q Queue, lock string) ([]byte, error) {
	session, err := s.onSession(ctx, q, lock, func(*queueTx, *Session) error { return nil })
	if err != nil {
		return nil, err
	}
	return session.State, nil
}

// SetSessionState keeps a value with a locked session; an empty one clears it.
func (s *Store) SetSessionState(ctx context.Context, q Queue, lock string, state []byte) error {
	var value any
	if len(state) > 0 {
		value = state
	}
	_, err := s.onSession(ctx, q, lock, func(tx *queueTx, session *Session) error {
		return tx.exec("update queue_sessions set state = ? where queue = ? and session = ?", value, q.Name, session.ID)
	})
	return err
}

// CloseSession unlocks a session.
func (s *Store) CloseSession(ctx context.Context, q Queue, lock string) error {
	_, err := s.onSession(ctx, q, lock, func(tx *queueTx, session *Session) error { return tx.releaseSession(session.ID, false) })
	return err
}
