package adapter

import (
	"context"
	"errors"

	"trestle/internal/message"
	"trestle/internal/store"
)

// DestinationSettings is the struct that declares a kind of destination; see setting.Kinds.
type DestinationSettings interface {
	// Build checks the settings. It connects to nothing, creates nothing and starts no goroutine.
	Build(env *Env) (Destination, error)
}

// Destination is where a send port delivers. One goroutine uses it at a time.
type Destination interface {
	// Address says where it delivers, without secrets.
	Address() string
	// Deliver sends the messages in order. When it returns nil, every message without an entry in Errors
	// is durably delivered. When it returns an error, that error stands for all of those, and its fault.Class
	// decides what happens; but if Record was called, Settle is asked first which of them arrived.
	Deliver(ctx context.Context, attempt *Attempt) error
	// Close drops connections. The destination may be used again afterwards.
	Close() error
}

// Settler is a Destination that delivers exactly once. It calls Attempt.Record before anything becomes visible.
// Without it delivery is at least once, and a message's id is the idempotency key.
type Settler interface {
	// Settle finds out which messages of a recorded attempt arrived, after Deliver failed or the process died. It makes sure
	// that the others never will through that attempt, and clears up after them. It may be called again for the same
	// attempt, even after it returned, and must then give the same answer. The attempt has no Messages, only Count.
	// After an error the engine waits and asks again; the port delivers nothing meanwhile.
	Settle(ctx context.Context, attempt *Attempt, intent []byte) (delivered []bool, err error)
}

// Limiter is a Destination that takes fewer messages in an attempt than the engine's few thousand,
// so that progress is recorded often enough.
type Limiter interface {
	Limit() int
}

// ErrNotTried is the entry in Attempt.Errors of a message that was passed over. It spends no retry.
var ErrNotTried = errors.New("not tried")

// Attempt is one try at delivering some messages.
type Attempt struct {
	// Lane names this sequence of attempts. It is the same after a restart, differs between stores, and has at most 200 bytes.
	Lane string
	// Number is greater than that of every attempt recorded earlier on the lane.
	Number   int64
	Count    int
	Messages []*message.Message
	// Ordered says that once a message fails, all after it must get ErrNotTried.
	Ordered bool
	// Record stores the attempt's number, members and intent, and returns once they are flushed.
	// Intent is whatever Settle will need. A further call replaces it.
	Record func(ctx context.Context, intent []byte) error

	// The destination fills in these, which have an entry for each message.

	// Errors are marked with a fault.Class.
	Errors []error
	// Replies are published back, each with the properties of its request. Make one with message.New.
	Replies []*message.Message
}

// Fail gives one message an error. In an ordered attempt it passes over all later ones, and returns false to say so.
func (a *Attempt) Fail(i int, err error) (goOn bool) {
	a.Errors[i] = err
	if a.Ordered {
		for later := i + 1; later < len(a.Errors); later++ {
			a.Errors[later] = ErrNotTried
		}
	}
	return !a.Ordered
}

// Enlister is a Destination inside the store, such as a built-in queue. Enlist is called in place of Deliver.
type Enlister interface {
	// Enlist adds the delivery to the unit that also consumes the messages, and returns what to call once that has committed.
	Enlist(unit *store.Unit, attempt *Attempt) (committed func())
}
