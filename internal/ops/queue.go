package ops

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"time"
	"unicode/utf8"

	"github.com/google/uuid"

	"trestle/internal/queue"
	"trestle/internal/store"
)

// Queued is a message in a built-in queue.
type Queued struct {
	ID          string            `json:"id"`
	Sequence    int64             `json:"sequence"`
	State       string            `json:"state"`
	Session     string            `json:"session"`
	At          time.Time         `json:"at"`
	Deliveries  int               `json:"deliveries"`
	ContentType string            `json:"content_type,omitempty"`
	Properties  map[string]string `json:"properties,omitempty"`
	Reason      string            `json:"reason,omitempty"`
	Body        string            `json:"body"`
	// Bytes stands in for a body that is not text.
	Bytes []byte `json:"body_base64,omitempty"`
}

func queued(entry *store.Entry) Queued {
	q := Queued{
		ID: entry.ID, Sequence: entry.Sequence, State: entry.State(), Session: entry.Session, At: time.UnixMicro(entry.Enqueued),
		Deliveries: entry.Deliveries, ContentType: entry.ContentType, Properties: entry.Properties, Reason: entry.Reason,
	}
	if utf8.Valid(entry.Body) {
		q.Body = string(entry.Body)
	} else {
		q.Bytes = entry.Body
	}
	return q
}

// Queue is a built-in queue of a site.
type Queue struct{ queue *queue.Queue }

// Queue returns a built-in queue by name.
func (s *Site) Queue(name string) (Queue, error) {
	application, err := inspect(s.dir, s.options)
	if err != nil {
		return Queue{}, err
	}
	application.Plan.Queues.Attach(s.store)
	q, err := application.Plan.Queues.Get(name)
	return Queue{q}, err
}

// Sending is a message to send.
type Sending struct {
	ID, Session, ContentType string
	TTL, Delay               time.Duration
	Body                     []byte
}

// MaxSize is the size of the largest message that the queue takes.
func (q Queue) MaxSize() int64 { return int64(q.queue.MaxSize) }

// Send sends a message. Its Sequence is 0 if it was dropped as a duplicate.
func (q Queue) Send(ctx context.Context, m Sending) (Queued, error) {
	entry := &store.Entry{Body: m.Body, Label: store.Label{
		ID: cmp.Or(m.ID, uuid.NewString()), Session: m.Session, ContentType: m.ContentType,
		Lifetime: m.TTL, Enqueued: time.Now().Add(m.Delay).UnixMicro(),
	}}
	err := q.queue.Send(ctx, entry)
	return queued(entry), err
}

// Peek iterates over the messages, or the dead letters, without taking them.
func (q Queue) Peek(ctx context.Context, dead bool) iter.Seq2[Queued, error] {
	return func(yield func(Queued, error) bool) {
		if err := q.queue.Store().Sweep(ctx, q.queue.Rules); err != nil {
			yield(Queued{}, err)
			return
		}
		for entry, err := range q.queue.Store().Peek(ctx, q.queue.Rules, dead) {
			if err != nil {
				yield(Queued{}, err)
			} else if !yield(queued(entry), nil) {
				return
			}
		}
	}
}

// Receiving says what to receive.
type Receiving struct {
	Dead    bool
	Session *string // nil takes the session with the oldest message
	Wait    time.Duration
}

// Receive passes one message to use, and completes it unless use fails. It reports whether there was one.
func (q Queue) Receive(ctx context.Context, r Receiving, use func(Queued) error) (found bool, err error) {
	box, rules, from := q.queue.Store(), q.queue.Rules, store.From{Dead: r.Dead}
	if r.Session != nil && (!rules.Sessions || r.Dead) {
		return false, errors.New("only a queue with sessions, and not its dead letters, can be received from by session")
	}
	if rules.Sessions && !r.Dead {
		var session *store.Session
		session, err = queue.Await(ctx, q.queue, r.Wait, func() (*store.Session, error) { return box.AcceptSession(ctx, rules, r.Session) })
		if session == nil || err != nil {
			return false, err
		}
		from.SessionLock = session.Lock
		defer func() { err = cmp.Or(err, box.CloseSession(context.WithoutCancel(ctx), rules, session.Lock)) }()
	}
	entry, err := queue.Await(ctx, q.queue, r.Wait, func() (*store.Entry, error) { return box.Receive(ctx, rules, from) })
	if entry == nil || err != nil {
		return false, err
	}
	if err := use(queued(entry)); err != nil {
		return true, errors.Join(err, box.Abandon(ctx, rules, entry.Lock))
	}
	return true, box.Complete(ctx, rules, entry.Lock)
}

// Requeue sends the dead letters to the tail of the queue again, and returns how many they were.
func (q Queue) Requeue(ctx context.Context) (total int, err error) {
	sizes, err := q.queue.Store().QueueSizes(ctx)
	left := 0 // counted first, because a failing receiver may send them back meanwhile
	for _, size := range sizes {
		if size.Name == q.queue.Rules.Name {
			left = size.Dead
		}
	}
	for count := 1; total < left && count > 0 && err == nil; total += count {
		count, err = q.queue.Store().Requeue(ctx, q.queue.Rules, min(left-total, 200))
	}
	return total, err
}
