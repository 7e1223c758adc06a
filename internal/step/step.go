// Package step is the contract between the engine and the steps that ports and workflows run.
package step

import (
	"context"
	"fmt"
	"io/fs"
	"runtime/debug"

	"trestle/internal/conn"
	"trestle/internal/fault"
	"trestle/internal/message"
	"trestle/internal/schema"
)

// Settings is the struct that declares a kind of step; see setting.Kinds.
type Settings interface {
	// Build checks the settings and loads what the step needs. It connects to nothing.
	// An error is reported with the entry's line, or a key's if it comes from setting.Wrong.
	Build(env *Env) (Step, error)
}

// Env is what a step may use.
type Env struct {
	// Files is the application's folder. Whatever Build reads from it is stored as part of the
	// application's version, so a step reads nothing from it afterwards.
	Files       fs.FS
	Schemas     *schema.Catalog
	Connections *conn.Set
}

// Step changes messages or their properties.
type Step interface {
	// Run handles up to a few thousand messages, and is called from several goroutines at once.
	// It fails one message by setting its Err; the engine adds the file, the line and the step's name.
	// It returns an error only when something it needs is away. The engine then waits and calls it
	// again with the same messages, so what it already did to them must be safe to repeat.
	// Messages keep whatever they are given: memory handed to one is never reused.
	Run(ctx context.Context, messages []*message.Message) error
}

// Splitter is a step that can make many messages of one. The first in a receive port is used through
// Split; anywhere else Run is called, and must fail a message that holds other than one record.
type Splitter interface {
	Step
	// Split starts reading the body of whole, which may be far larger than memory. The same bytes must always give
	// the same records, because the engine continues a file, and resumes its bad records, by reading it again.
	// An error suspends whole.
	Split(whole *message.Message) (Records, error)
}

// Records is the stream of messages in one body. One goroutine reads it.
type Records interface {
	// Next fills in m, which comes with its Source set: its body, type, Record, notes and promoted properties.
	// Record offsets must rise. A bad record sets m.Err, with its raw text as the body, and reading goes on.
	// Next returns io.EOF after the last record. Any other error ends the reading, and suspends the rest
	// of the body as one message; if that error comes from reading the body, it must wrap it.
	Next(m *message.Message) error
}

// Declarer is a step that knows the properties it sets, so that `check` can hold filters against them.
type Declarer interface {
	// Declares returns them by name. Unknown is the kind of one whose type is known only when it runs.
	Declares() map[string]message.Kind
}

// Unknown is the declared kind of a property whose type is known only when it runs.
const Unknown = message.Kind(255)

// Each is a step that handles one message at a time, and fails those for which it returns an error.
type Each func(m *message.Message) error

// Run calls the function for every message.
func (each Each) Run(_ context.Context, messages []*message.Message) error {
	for _, m := range messages {
		m.Err = Safely(func() error { return each(m) })
	}
	return nil
}

// Safely turns a panic into an error, so that a fault in Trestle that one message meets fails that message alone.
func Safely(run func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fault.Permanent.Wrap(fmt.Errorf("internal error, please report it: %v\n%.1500s", cause, debug.Stack()))
		}
	}()
	return run()
}

// MapUser is a step that runs maps, which `check` lists.
type MapUser interface {
	// Maps returns their paths.
	Maps() []string
	// Reads returns the properties that they use.
	Reads() []string
}
