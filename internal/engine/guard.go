package engine

import (
	"context"
	"errors"

	"trestle/internal/store"
)

// Strikes count the starts of a worker that ended in the death of the process before it finished anything.
const (
	carefulStrikes   = 2 // from here on it takes one message at a time
	condemnedStrikes = 4 // and here it suspends the first without running anything on it
	// carefulMessages is more than can be under way at once, so the message at fault is among them.
	carefulMessages = 40_000
)

var errCondemned = errors.New("the server died each time it came to this message, perhaps for lack of memory")

// guard keeps a message that kills the process from killing it for ever. One worker owns it.
type guard struct {
	store   *store.Store
	worker  string
	loaded  bool
	strikes int // that this run inherited, until it finishes something
	stored  int
	singles int // messages still to be taken one at a time
}

// begin must come before any risky work.
func (g *guard) begin(ctx context.Context) error {
	if !g.loaded {
		strikes, err := g.store.Strikes(ctx, g.worker)
		if err != nil {
			return err
		}
		if g.strikes = strikes; strikes >= carefulStrikes {
			g.singles = carefulMessages
		}
		if err = g.set(ctx, strikes+1); err != nil {
			return err
		}
		g.loaded = true
	} else if g.careful() && g.stored == 0 {
		return g.set(ctx, carefulStrikes+1)
	}
	return nil
}

func (g *guard) careful() bool   { return g.singles > 0 }
func (g *guard) condemned() bool { return g.strikes >= condemnedStrikes }

// hopeless reports that even suspending the message, which means reading it, kills the process.
func (g *guard) hopeless() bool { return g.strikes > condemnedStrikes }

// survived follows a commit of some messages.
func (g *guard) survived(ctx context.Context, messages int) error {
	if g.singles -= messages; g.condemned() {
		g.singles = 0
	}
	if g.strikes = 0; g.careful() {
		return g.set(ctx, carefulStrikes+1)
	}
	return g.set(ctx, 0)
}

// rest is for a worker that stops working, so that no later kill is held against its next message.
func (g *guard) rest(ctx context.Context) error { return g.set(ctx, 0) }

func (g *guard) set(ctx context.Context, strikes int) error {
	if strikes == g.stored {
		return nil
	}
	unit := g.store.NewUnit()
	unit.SetStrikes(g.worker, strikes)
	err := g.store.Commit(ctx, unit)
	if err == nil {
		g.stored = strikes
	}
	return err
}
