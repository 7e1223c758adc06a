// Package queue is the built-in queues: their settings, what they accept, and waiting for their entries.
package queue

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"
	"unicode/utf8"

	"trestle/internal/fault"
	"trestle/internal/setting"
	"trestle/internal/store"
)

// Settings declares a queue.
type Settings struct {
	Connection    string        `key:"connection" help:"An sb, amqps or amqp connection. The queue of this name on that broker then serves every port, and of the settings here only sessions is read."`
	Sessions      bool          `key:"sessions" help:"Every message needs a session id. A receiver locks a session, and alone gets its messages, in order."`
	Lock          time.Duration `key:"lock" default:"1m" help:"How long a received message or an accepted session stays locked unless that is renewed."`
	MaxDeliveries int           `key:"max_deliveries" default:"10" help:"A message that is abandoned, or whose lock lapses, this many times is dead-lettered."`
	TTL           time.Duration `key:"ttl" help:"How long a message lives. It also caps a message's own time to live. Without it, for ever."`
	Expired       string        `key:"expired" default:"dead-letter" oneof:"dead-letter drop" help:"What becomes of a message whose time runs out."`
	Duplicates    time.Duration `key:"duplicates" help:"For how long a message that repeats an id is acknowledged and dropped. Without it, none is."`
	MaxSize       setting.Size  `key:"max_size" default:"1MiB" help:"A larger message, or session state, is refused."`
	SendToken     *string       `key:"send_token" secret:"true" help:"The token with which programs send over HTTP. Without one Trestle generates it."`
	ReceiveToken  *string       `key:"receive_token" secret:"true" help:"The token with which they receive, likewise."`
}

// Queue is one built-in queue.
type Queue struct {
	Settings
	Rules store.Queue
	set   *Set

	mu        sync.Mutex
	changed   chan struct{} // made by whoever waits
	listeners []func()
}

// Set is the queues of an application.
type Set struct {
	All []*Queue // that are built in
	// Outside holds, by name, those that a broker keeps.
	Outside map[string]Settings
	store   *store.Store
}

// NewSet checks the entries of the `queues` section.
func NewSet(entries setting.Named[Settings]) (*Set, error) {
	set := &Set{Outside: map[string]Settings{}}
	var problems []error
	for _, entry := range entries {
		s := entry.Value
		problems = append(problems, entry.Node.Blame(s.check()))
		if s.Connection != "" {
			set.Outside[entry.Name] = s
			continue
		}
		set.All = append(set.All, &Queue{Settings: s, set: set, Rules: store.Queue{
			Name: entry.Name, Sessions: s.Sessions, Lock: s.Lock, MaxDeliveries: s.MaxDeliveries,
			DropExpired: s.Expired == "drop", Duplicates: s.Duplicates,
		}})
	}
	return set, errors.Join(problems...)
}

func (s Settings) check() error {
	const largest = 100 << 20
	switch {
	case s.Lock <= 0:
		return setting.Wrong("lock", errors.New("it must be longer than nothing"))
	case s.MaxDeliveries < 1:
		return setting.Wrong("max_deliveries", errors.New("it must be at least 1"))
	case s.MaxSize > largest:
		return setting.Wrong("max_size", fmt.Errorf("it can be at most %s", setting.Size(largest)))
	case s.SendToken != nil && *s.SendToken == "":
		return setting.Wrong("send_token", errors.New("it is empty"))
	case s.ReceiveToken != nil && *s.ReceiveToken == "":
		return setting.Wrong("receive_token", errors.New("it is empty"))
	}
	return nil
}

// Attach gives the queues the store that holds them. It comes before any use.
func (s *Set) Attach(box *store.Store) { s.store = box }

// Get returns a built-in queue by name.
func (s *Set) Get(name string) (*Queue, error) {
	if declared, outside := s.Outside[name]; outside {
		return nil, fmt.Errorf("the queue %s is outside Trestle, on the broker of the connection %s: use that broker's tools", name, declared.Connection)
	}
	var names []string
	for _, q := range s.All {
		if names = append(names, q.Rules.Name); q.Rules.Name == name {
			return q, nil
		}
	}
	return nil, fmt.Errorf("no queue is named %q%s", name, setting.Suggest(name, names))
}

// Sweep applies what time has made due in every queue.
func (s *Set) Sweep(ctx context.Context) (err error) {
	for _, q := range s.All {
		err = errors.Join(err, s.store.Sweep(ctx, q.Rules))
	}
	return err
}

// Store returns the store that holds the queue.
func (q *Queue) Store() *store.Store { return q.set.store }

// ErrTooLarge is the cause of refusing a message for its size.
var ErrTooLarge = errors.New("too large")

// Admit refuses an entry that breaks the queue's rules, and caps its time to live.
func (q *Queue) Admit(entry *store.Entry) error {
	const longestID = 128
	var err error
	switch {
	case len(entry.Body) > int(q.MaxSize):
		err = q.TooLarge(int64(len(entry.Body)))
	case q.Sessions && entry.Session == "":
		err = fmt.Errorf("the queue %s has sessions, so a message needs a session id", q.Rules.Name)
	case len(entry.ID) > longestID || len(entry.Session) > longestID:
		err = fmt.Errorf("a message id or session id has at most %d bytes", longestID)
	case !utf8.ValidString(entry.ID) || !utf8.ValidString(entry.Session):
		err = errors.New("a message id or session id must be UTF-8 text")
	case q.TTL > 0 && (entry.Lifetime == 0 || entry.Lifetime > q.TTL):
		entry.Lifetime = q.TTL
	}
	return fault.Permanent.Wrap(err)
}

// TooLarge returns the error for a message of a size that the queue does not take.
func (q *Queue) TooLarge(size int64) error {
	return fmt.Errorf("the message is %w: it has %d bytes, and the queue %s takes at most %d", ErrTooLarge, size, q.Rules.Name, q.MaxSize)
}

// Send stores one entry and gives it its Sequence.
func (q *Queue) Send(ctx context.Context, entry *store.Entry) error {
	if err := q.Admit(entry); err != nil {
		return err
	}
	unit, entries := q.Store().NewUnit(), []store.Entry{*entry}
	unit.Enqueue(q.Rules, entries)
	err := q.Store().Commit(ctx, unit)
	*entry = entries[0]
	q.Announce()
	return err
}

// OnChange has a function called whenever this process adds entries.
func (q *Queue) OnChange(listener func()) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.listeners = append(q.listeners, listener)
}

// Announce wakes whoever waits for entries.
func (q *Queue) Announce() {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.changed != nil {
		close(q.changed)
		q.changed = nil
	}
	for _, listener := range q.listeners {
		listener()
	}
}

func (q *Queue) nextChange() <-chan struct{} {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.changed == nil {
		q.changed = make(chan struct{})
	}
	return q.changed
}

// Recheck is how often a waiting receiver looks for what time, or another process, has changed.
const Recheck = 250 * time.Millisecond

// Await repeats a try until it gives something, the wait is over or ctx ends.
func Await[T any](ctx context.Context, q *Queue, wait time.Duration, try func() (*T, error)) (*T, error) {
	deadline := time.Now().Add(wait)
	for {
		changed := q.nextChange()
		found, err := try()
		left := time.Until(deadline)
		if found != nil || err != nil || left <= 0 {
			return found, err
		}
		select {
		case <-changed:
		case <-time.After(min(left, Recheck)):
		case <-ctx.Done():
			return nil, nil
		}
	}
}
