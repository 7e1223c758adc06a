package store

import (
	"context"
	"crypto/rand"
	"encoding/base64"
	"errors"
	"fmt"
	"iter"
	"strings"
	"time"
)

// ErrLockLost is returned for a lock that has lapsed or been settled.
var ErrLockLost = errors.New("the lock has lapsed or was settled already, and another receiver may have what it held")

// lockToken is a secret together with where to find what it locks.
type lockToken struct {
	box      box
	sequence int64
	lane     string
}

func (t lockToken) issue() string {
	return fmt.Sprintf("%d-%d-%s.%s", t.box, t.sequence, rand.Text()[:16], base64.RawURLEncoding.EncodeToString([]byte(t.lane)))
}

// parseLock does not check: a token that was not issued locks nothing.
func parseLock(text string) (t lockToken) {
	place, encoded, _ := strings.Cut(text, ".")
	_, _ = fmt.Sscanf(place, "%d-%d-", &t.box, &t.sequence)
	lane, _ := base64.RawURLEncoding.DecodeString(encoded)
	t.lane = string(lane)
	return t
}

// From says where in a queue to receive.
type From struct {
	Dead        bool   // the dead letters
	SessionLock string // needed in a queue with sessions, but for its dead letters
}

// Receive locks the first ready entry and returns it, or nil if there is none.
func (s *Store) Receive(ctx context.Context, q Queue, from From) (entry *Entry, err error) {
	err = s.onQueue(ctx, q, func(tx *queueTx) (err error) {
		entry, err = tx.lockNext(from)
		return err
	})
	return entry, err
}

func (q *queueTx) lockNext(from From) (*Entry, error) {
	source, target, lane, until := boxReady, boxLocked, "", q.now+q.Lock.Microseconds()
	due := until
	if from.Dead {
		source, target = boxDead, boxDeadLocked
	} else if q.Sessions {
		session, err := q.heldSession(from.SessionLock)
		if err != nil {
			return nil, err
		}
		lane, until, due = session.ID, session.LockedUntil.UnixMicro(), 0 // the session's lock stands in for its own
	}
	// Entries keep their lanes if a queue stops having sessions, so such a queue looks in all of them.
	query, args := "select "+entryColumns+" from queue_entries where queue = ? and box = ? order by lane, sequence limit 1", []any{q.Name, source}
	if due == 0 {
		query, args = "select "+entryColumns+" from queue_entries where queue = ? and box = ? and lane = ? order by sequence limit 1", append(args, lane)
	}
	entry, err := one(context.Background(), q, (*Entry).columns, query, args...)
	if errors.Is(err, ErrNotFound) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	if err := q.remove(&entry); err != nil {
		return nil, err
	}
	if entry.Reason == reasonDamaged && !from.Dead {
		return nil, q.makeDead(&entry, entry.Reason, entry.Description)
	}
	entry.Deliveries++
	entry.box, entry.lane, entry.due, entry.LockedUntil = target, lane, due, time.UnixMicro(until)
	entry.Lock = lockToken{target, entry.Sequence, lane}.issue()
	return &entry, q.insert(&entry, entry.data())
}

// onLocked commits a change to the entry that a lock holds, which it has removed.
func (s *Store) onLocked(ctx context.Context, q Queue, lock string, change func(*queueTx, *Entry) error) error {
	at := parseLock(lock)
	return s.onQueue(ctx, q, func(tx *queueTx) error {
		entry, err := one(ctx, tx, (*Entry).columns,
			"select "+entryColumns+" from queue_entries where queue = ? and box = ? and lane = ? and sequence = ? and lock = ? and lock <> ''",
			q.Name, at.box, at.lane, at.sequence, lock)
		if errors.Is(err, ErrNotFound) {
			return ErrLockLost
		} else if err != nil {
			return err
		}
		if err := tx.remove(&entry); err != nil {
			return err
		}
		return change(tx, &entry)
	})
}

// Complete removes a locked entry.
func (s *Store) Complete(ctx context.Context, q Queue, lock string) error {
	return s.onLocked(ctx, q, lock, func(*queueTx, *Entry) error { return nil })
}

// Abandon returns a locked entry to its place.
func (s *Store) Abandon(ctx context.Context, q Queue, lock string) error {
	return s.onLocked(ctx, q, lock, (*queueTx).putBack)
}

// DeadLetter moves a locked entry to the dead letters.
func (s *Store) DeadLetter(ctx context.Context, q Queue, lock, reason, description string) error {
	return s.onLocked(ctx, q, lock, func(tx *queueTx, e *Entry) error { return tx.makeDead(e, reason, description) })
}

// Renew starts the lock of an entry, or of its session, afresh, and returns its new end.
func (s *Store) Renew(ctx context.Context, q Queue, lock string) (until time.Time, err error) {
	err = s.onLocked(ctx, q, lock, func(tx *queueTx, e *Entry) error {
		until = time.UnixMicro(tx.now).Add(q.Lock)
		if e.due == 0 {
			return errors.Join(tx.insert(e, e.data()), tx.extendSession(e.lane, until))
		}
		e.due = until.UnixMicro()
		return tx.insert(e, e.data())
	})
	return until, err
}

// Peek iterates over the entries of a queue without locking them: the ready ones, session by session, then those
// scheduled and locked; or else its dead letters.
func (s *Store) Peek(ctx context.Context, q Queue, dead bool) iter.Seq2[*Entry, error] {
	return func(yield func(*Entry, error) bool) {
		after, end := Entry{box: boxReady}, boxDead
		if dead {
			after.box, end = boxDead, boxDeadLocked+1
		}
		for {
			page, err := list(ctx, s, (*Entry).columns, "select "+entryColumns+` from queue_entries
				where queue = ? and (box, lane, sequence) > (?, ?, ?) and box < ? order by box, lane, sequence limit 100`,
				q.Name, after.box, after.lane, after.Sequence, end)
			if err != nil {
				yield(nil, err)
			}
			if len(page) == 0 {
				return
			}
			for i := range page {
				if after, page[i].Lock = page[i], ""; !yield(&page[i], nil) {
					return
				}
			}
		}
	}
}

// State names the box that an entry is in.
func (e *Entry) State() string {
	return [...]string{"ready", "scheduled", "locked", "dead", "dead"}[e.box]
}

// Ready returns up to limit entries that a port may take with TakeEntry, in order within each session.
func (s *Store) Ready(ctx context.Context, q Queue, dead bool, limit int) ([]Entry, error) {
	if err := s.Sweep(ctx, q); err != nil {
		return nil, err
	}
	from := boxReady
	if dead {
		from = boxDead
	}
	return list(ctx, s, (*Entry).columns, "select "+entryColumns+` from queue_entries where queue = ? and box = ?
		and lane not in (select session from queue_sessions where queue = ? and due > 0) order by lane, sequence limit ?`, q.Name, from, q.Name, limit)
}

// TakeEntry removes an entry that Ready gave. The unit conflicts if a receiver has taken it meanwhile.
func (u *Unit) TakeEntry(q Queue, e *Entry) {
	u.consume(removeEntry, q.Name, e.box, e.lane, e.Sequence)
	if e.lane != "" {
		u.do(func(tx *transaction) error { return q.in(tx).findHead(e.lane) })
	}
}

// Damaged reports whether the entry's bytes fail their checksum.
func (e *Entry) Damaged() bool { return e.Reason == reasonDamaged }

// Requeue sends dead letters to the tail of their queue again, up to limit of them, and returns how many it sent.
func (s *Store) Requeue(ctx context.Context, q Queue, limit int) (count int, err error) {
	err = s.onQueue(ctx, q, func(tx *queueTx) error {
		dead, err := list(ctx, tx, (*Entry).columns, "select "+entryColumns+" from queue_entries where queue = ? and box = ? order by lane, sequence limit ?",
			q.Name, boxDead, limit)
		count = 0
		for i := 0; i < len(dead) && err == nil; i++ {
			if e := &dead[i]; !e.Damaged() {
				err = tx.remove(e)
				e.box, e.Deliveries, e.Enqueued, e.Reason, e.Description = boxScheduled, 0, tx.now, "", ""
				err = errors.Join(err, tx.moveOn(e))
				count++
			}
		}
		return err
	})
	return count, err
}
