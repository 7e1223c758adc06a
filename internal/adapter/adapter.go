// Package adapter is the contract between the engine and the sources and destinations of messages.
// An adapter connects, moves data and closes. Batching, retries, back-off and tracking are the engine's.
package adapter

import (
	"context"
	"log/slog"
	"time"

	"trestle/internal/conn"
	"trestle/internal/message"
	"trestle/internal/queue"
	"trestle/internal/schema"
	"trestle/internal/setting"
)

// Env is what an adapter may use.
type Env struct {
	Dir         string // the application's folder, which relative paths start from
	Port        string
	Schemas     *schema.Catalog // set after Build
	Connections *conn.Set
	Queues      *queue.Set
	Log         *slog.Logger
	// WithoutSecrets says that the application is only looked at, and that a template whose variable is not set is empty.
	WithoutSecrets bool
	// Token returns the port's generated token, and makes it on first use. Build must not call it.
	Token func() (string, error)
	// Location builds a location from an entry as it would stand under `from`, for sources that list others.
	Location func(entry *setting.Node) (*Location, error)
}

// Checker is a source, destination or step that `check --connect` can try. It changes nothing on the other side.
type Checker interface {
	Check(ctx context.Context) error
}

// Window says when a location or send port works.
type Window interface {
	// At reports whether it is open at a time, and when that next changes (zero for never).
	At(now time.Time) (open bool, until time.Time)
}

// Location is a source with the settings that every kind shares.
type Location struct {
	Name string // unique in its port
	// Key, where it is set, replaces Name as what the receipts are kept under.
	Key        string
	Kind       string
	Source     Source
	Window     Window             // nil when always open
	Properties message.Properties // given to every arrival
}

// Local is a source or destination whose folder is on this machine. What partners put there is never loaded as a schema.
type Local interface {
	// Folder is its absolute path, or "" if it is elsewhere.
	Folder() string
}

// Placed is a source whose Address holds settings that may change without making it another source.
type Placed interface {
	// Place is the address without them.
	Place() string
}
