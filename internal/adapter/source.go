package adapter

import (
	"context"
	"io"
	"net/http"
	"time"

	"trestle/internal/message"
	"trestle/internal/store"
)

// SourceSettings is the struct that declares a kind of location; see setting.Kinds.
type SourceSettings interface {
	// Build checks the settings. It connects to nothing, creates nothing and starts no goroutine.
	Build(env *Env) (Source, error)
}

// Source is where messages come from. Each is also a Poller, a Listener or a Table.
type Source interface {
	// Address says where it takes from, without secrets. It names the location unless the user did.
	Address() string
	// Close drops connections and anything remembered. The source may be used again afterwards.
	Close() error
}

// Poller is a source that the engine asks. One goroutine calls Poll, never two at once.
type Poller interface {
	Source
	// Poll hands over what is ready. Its first call also finishes whatever the stored receipts show was
	// interrupted. After an error the engine reports it, backs off by its fault.Class and polls again.
	Poll(ctx context.Context, in Intake) (Round, error)
}

// Round is the result of one poll.
type Round struct {
	Wait time.Duration // until the next poll
	// More says that something is known to be coming, such as a file that has yet to settle. `run --once` polls until it is false.
	More bool
	Left []Left // shown to the operator
}

// Left is something that a poll saw and did not take.
type Left struct {
	Name, Reason string
	Fault        bool // a person should look at it
}

// Waker is a Poller that can cut the wait between polls short. It is only a hint: polling still finds everything.
type Waker interface {
	Changed() <-chan struct{}
}

// Inner is a Poller of something inside the store. Even `run --once` polls it again after a change.
type Inner interface {
	OnChange(poke func())
}

// Listener is a source that is called over HTTP.
type Listener interface {
	Source
	// Pattern is its route on the shared listener, as http.ServeMux spells it.
	Pattern() string
	Handler(in Intake) (http.Handler, error)
}

// Table is a source that lists other locations, which the engine starts, replaces and stops to match.
type Table interface {
	Source
	// Rows returns the whole list and the time until it should be read again. After an error the last list stays.
	Rows(ctx context.Context) ([]Row, time.Duration, error)
}

// Row is one entry of a Table.
type Row struct {
	Name    string
	Version string // differs when the row has changed
	Build   func() (*Location, error)
}

// Intake is the engine as one location sees it. It is safe for concurrent use.
type Intake interface {
	// Take stores arrivals with their receipts and returns once they are flushed; only then may the source delete or
	// acknowledge them. Arrivals given together share a commit where they can. Each gets its Outcome, and one with
	// an Outcome.Err was not stored. Take returns the first such error. It blocks while the engine is behind.
	Take(ctx context.Context, arrivals ...*Arrival) error
	// Receipts returns all the receipts of this location.
	Receipts(ctx context.Context) ([]Receipt, error)
	// Update changes receipts in one flushed commit.
	Update(ctx context.Context, change Change) error
}

// SmallArrival is the size up to which an arrival is stored and processed in one commit.
// Sources pass larger bodies as a Stream, or in Data if they already hold them.
const SmallArrival = 64 << 10

// Arrival is a file, request, mail or poll result.
type Arrival struct {
	Name string // for people: the file's name, or the request's path
	Data []byte // the engine keeps it
	// Stream replaces Data. If it ends with anything but io.EOF, nothing is stored.
	Stream      io.Reader
	ContentType string
	Properties  message.Properties
	// Receipts are stored in the same commit. They are read after Stream has ended, so it may fill them in.
	Receipts []Receipt
	// Enlist, for an Inner source, removes the arrival from where it was in the commit that stores it.
	Enlist func(*store.Unit)
	// Held keeps the arrival from being processed until Update releases its first receipt.
	Held bool
	// Key, when set, makes the engine drop any further arrival with this key at this location for KeyLifetime.
	Key         string
	KeyLifetime time.Duration
	// Refusable says that the sender waits for a verdict: if no record is accepted, the arrival is tracked as refused, not suspended.
	Refusable bool
	// WantsReply makes Take wait, as long as its context allows, for a port or workflow to answer.
	WantsReply bool

	Outcome Outcome
}

// Outcome is what became of an arrival.
type Outcome struct {
	Err       error
	Duplicate bool       // its Key was known
	Refusal   error      // of a Refusable arrival: why its first record failed
	Accepted  int        // records published, where the arrival was processed at once
	Suspended int        // and those that were not
	First     message.ID // of the first of them
	Reply     *message.Message
}

// Receipt is a durable note that a location keeps about something it took.
type Receipt struct {
	Key, Value string
	Held       bool // set by the engine while the arrival awaits Release or Void
}

// Change is a set of changes to receipts, by key.
type Change struct {
	Put     []Receipt
	End     []string
	Release []string // the held arrival is processed, and the receipt ends
	Void    []string // the held arrival is dropped, and the receipt ends
}
