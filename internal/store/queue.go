package store

import (
	"context"
	"errors"
	"time"
)

// Queue is a built-in queue with its rules, which are Service Bus's.
type Queue struct {
	Name          string
	Sessions      bool
	Lock          time.Duration
	MaxDeliveries int
	DropExpired   bool
	// Duplicates is for how long an entry that repeats an id is dropped; 0 turns that off.
	Duplicates time.Duration
}

// Why the queue itself dead-letters an entry.
const (
	reasonExpired   = "TTLExpiredException"
	reasonExhausted = "MaxDeliveryCountExceeded"
	reasonNoSession = "SessionIdMissing"
)

// queueTx is one change to one queue, at one reading of the clock.
type queueTx struct {
	*transaction
	Queue
	now int64
}

func (q Queue) in(tx *transaction) *queueTx { return &queueTx{tx, q, time.Now().UnixMicro()} }

// onQueue commits a change, after whatever time has made due.
func (s *Store) onQueue(ctx context.Context, q Queue, change func(*queueTx) error) error {
	for {
		behind := false
		err := s.transact(ctx, func(tx *transaction) (err error) {
			qtx := q.in(tx)
			if behind, err = qtx.sweep(); err != nil || behind {
				return err
			}
			return change(qtx)
		})
		if err != nil || !behind {
			return err
		}
	}
}

// Enqueue adds entries in order and gives each its Sequence, which stays 0 for one dropped as a duplicate.
func (u *Unit) Enqueue(q Queue, entries []Entry) {
	now := time.Now().UnixMicro()
	data := make([][]byte, len(entries))
	for i := range entries {
		entries[i].Enqueued = max(entries[i].Enqueued, now)
		data[i] = entries[i].data()
	}
	u.do(func(tx *transaction) error {
		qtx := q.in(tx)
		first, err := qtx.reserve(len(entries))
		for i := 0; i < len(entries) && err == nil; i++ {
			entry := &entries[i]
			var fresh bool
			if fresh, err = qtx.isFresh(entry); !fresh {
				entry.Sequence = 0
				continue
			}
			entry.Sequence = first + int64(i)
			if entry.Enqueued > now {
				entry.box, entry.due = boxScheduled, entry.Enqueued
				err = qtx.insert(entry, data[i])
			} else {
				err = qtx.makeReady(entry, data[i])
			}
		}
		return err
	})
}

func (q *queueTx) isFresh(entry *Entry) (bool, error) {
	if q.Duplicates == 0 || entry.ID == "" {
		return true, nil
	}
	added, err := q.change(rememberKey, "queue/"+q.Name, entry.ID, q.now+q.Duplicates.Microseconds(), q.now)
	return added > 0, err
}

// reserve returns the first of count new sequence numbers.
func (q *queueTx) reserve(count int) (int64, error) {
	last, err := one(context.Background(), q, single[int64], `insert into queues values (?, ?)
		on conflict (name) do update set last_sequence = queues.last_sequence + excluded.last_sequence returning last_sequence`, q.Name, count)
	return last - int64(count) + 1, err
}

func (q *queueTx) insert(e *Entry, data []byte) error {
	return q.exec("insert into queue_entries values (?, ?, ?, ?, ?, ?, ?, ?)", q.Name, int64(e.box), e.lane, e.Sequence, e.due, int64(e.Deliveries), e.Lock, data)
}

const removeEntry = "delete from queue_entries where queue = ? and box = ? and lane = ? and sequence = ?"

func (q *queueTx) remove(e *Entry) error {
	return q.consume(removeEntry, q.Name, e.box, e.lane, e.Sequence)
}

func (q *queueTx) makeReady(e *Entry, data []byte) error {
	e.box, e.lane, e.due, e.Lock = boxReady, "", e.expires(), ""
	if !q.Sessions {
		return q.insert(e, data)
	}
	if e.Session == "" {
		return q.makeDead(e, reasonNoSession, "it was sent before the queue had sessions")
	}
	e.lane = e.Session
	return errors.Join(q.insert(e, data), q.exec(`insert into queue_sessions values (?, ?, ?, '', 0, null)
		on conflict (queue, session) do update set head = excluded.head where queue_sessions.head = 0 or queue_sessions.head > excluded.head`,
		q.Name, e.lane, e.Sequence))
}

func (q *queueTx) makeDead(e *Entry, reason, description string) error {
	e.box, e.lane, e.due, e.Lock, e.Reason, e.Description = boxDead, "", 0, "", reason, description
	return q.insert(e, e.data())
}

// putBack returns a removed entry whose lock has ended to its place, or dead-letters it.
func (q *queueTx) putBack(e *Entry) error {
	switch {
	case e.box == boxDeadLocked:
		return q.makeDead(e, e.Reason, e.Description)
	case e.Deliveries >= q.MaxDeliveries:
		return q.makeDead(e, reasonExhausted, "it was delivered as often as the queue allows")
	case e.expires() != 0 && e.expires() <= q.now:
		return q.expire(e)
	}
	return q.makeReady(e, e.data())
}

func (q *queueTx) expire(e *Entry) error {
	if q.DropExpired {
		return nil
	}
	return q.makeDead(e, reasonExpired, "its time to live ran out")
}

// sweep applies what time has made due, and reports whether more is left than one transaction should take.
func (q *queueTx) sweep() (behind bool, err error) {
	const limit = 500
	lapsed, err := list(context.Background(), q, single[string],
		"select session from queue_sessions where queue = ? and due > 0 and due <= ? limit ?", q.Name, q.now, limit)
	for i := 0; i < len(lapsed) && err == nil; i++ {
		err = q.releaseSession(lapsed[i], true)
	}
	if err != nil {
		return false, err
	}
	due, err := list(context.Background(), q, (*Entry).columns,
		"select "+entryColumns+" from queue_entries indexed by queue_entries_due where queue = ? and due > 0 and due <= ? order by due limit ?", q.Name, q.now, limit)
	for i := 0; i < len(due) && err == nil; i++ {
		if err = q.remove(&due[i]); err == nil {
			err = q.moveOn(&due[i])
		}
	}
	if err != nil || len(lapsed) == limit || len(due) == limit {
		return err == nil, err
	}
	return q.sortIntoSessions(limit)
}

// sortIntoSessions moves the entries that were sent before the queue had sessions, which no receiver could reach.
func (q *queueTx) sortIntoSessions(limit int) (behind bool, err error) {
	if !q.Sessions {
		return false, nil
	}
	strays, err := list(context.Background(), q, (*Entry).columns,
		"select "+entryColumns+" from queue_entries where queue = ? and box = ? and lane = '' order by sequence limit ?", q.Name, boxReady, limit)
	for i := 0; i < len(strays) && err == nil; i++ {
		if err = q.remove(&strays[i]); err == nil {
			err = q.makeReady(&strays[i], strays[i].data())
		}
	}
	return len(strays) == limit, err
}

func (q *queueTx) moveOn(e *Entry) (err error) {
	switch e.box {
	case boxReady:
		return q.expire(e)
	case boxScheduled:
		if e.Sequence, err = q.reserve(1); err != nil {
			return err
		}
		return q.makeReady(e, e.data())
	}
	return q.putBack(e)
}

// NextDue returns when time will next change something in a queue, or the zero time.
func (s *Store) NextDue(ctx context.Context, q Queue) (time.Time, error) {
	due, err := one(ctx, s, single[int64], `select coalesce(min(due), 0) from (
		select min(due) as due from queue_entries where queue = ? and due > 0 union all
		select min(due) from queue_sessions where queue = ? and due > 0) as times`, q.Name, q.Name)
	if due == 0 {
		return time.Time{}, err
	}
	return time.UnixMicro(due), err
}

// Sweep ends lapsed locks, expires entries and releases scheduled ones. Every change to a queue does so first by itself.
func (s *Store) Sweep(ctx context.Context, q Queue) error {
	due, err := s.NextDue(ctx, q)
	if err != nil || due.IsZero() || due.After(time.Now()) {
		return err
	}
	return s.onQueue(ctx, q, func(*queueTx) error { return nil })
}

// QueueSize counts the entries of a queue.
type QueueSize struct {
	Name          string
	Waiting, Dead int
}

// QueueSizes returns the queues that have entries.
func (s *Store) QueueSizes(ctx context.Context) ([]QueueSize, error) {
	return list(ctx, s, func(q *QueueSize) []any { return []any{&q.Name, &q.Waiting, &q.Dead} },
		"select queue, count(*) filter (where box < ?), count(*) filter (where box >= ?) from queue_entries group by queue", boxDead, boxDead)
}
