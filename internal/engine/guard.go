package engine

import (
	"context"
	"errors"
	"math"
	"time"

	"trestle/internal/store"
)

// cautions says, for each count of strikes, how many messages a worker takes at a time and for how many it keeps that up.
// Each span covers what was under way at the last death, so the message at fault is cornered; and the spans are
// short, so a server that was only killed from outside soon runs at full speed again.
var cautions = []struct{ limit, span int }{
	{math.MaxInt, 0}, {math.MaxInt, 0}, {1000, 40_000}, {100, 1000}, {10, 100}, {1, 10},
}

var errCondemned = errors.New("the server died each time it came to this message, perhaps for lack of memory")

// guard keeps a message that kills the process from killing it for ever. It counts as a strike each
// start of a worker that ended in the death of the process before the worker got anywhere. One worker owns it.
type guard struct {
	store   *store.Store
	worker  string
	floor   chan struct{} // the engine's: suspects work one at a time, so that only the one at fault gathers more strikes
	holding bool
	loaded  bool
	strikes int // that this run inherited, until it is past their span
	stored  int
	passed  int
}

func (e *Engine) newGuard(worker string) guard {
	return guard{store: e.store, worker: worker, floor: e.floor}
}

// begin must come before any risky work.
func (g *guard) begin(ctx context.Context) (err error) {
	if !g.loaded {
		if g.strikes, err = g.store.Strikes(ctx, g.worker); err != nil {
			return err
		}
	}
	if g.takeFloor(); !g.loaded {
		err = g.set(ctx, g.strikes+1)
		g.loaded = err == nil
	}
	return err
}

// takeFloor does not wait long, since the holder may be waiting for a slow server.
func (g *guard) takeFloor() {
	const suspect, patience = 3, 2 * time.Second
	if g.holding || g.strikes < suspect {
		return
	}
	select {
	case g.floor <- struct{}{}:
		g.holding = true
	case <-time.After(patience):
	}
}

func (g *guard) leaveFloor() {
	if g.holding {
		g.holding = false
		<-g.floor
	}
}

// limit is the most messages that may be under way at once.
func (g *guard) limit() int { return cautions[min(g.strikes, len(cautions)-1)].limit }

func (g *guard) careful() bool { return g.limit() < math.MaxInt }

// condemned reports that the first message is to be suspended without running anything on it.
func (g *guard) condemned() bool { return g.strikes >= len(cautions) }

// hopeless reports that even that, which means reading it, kills the process.
func (g *guard) hopeless() bool { return g.strikes > len(cautions) }

// survived follows a commit of some messages.
func (g *guard) survived(ctx context.Context, messages int) error {
	defer g.leaveFloor()
	if g.passed += messages; g.condemned() || g.passed >= cautions[g.strikes].span {
		g.strikes = 0
	}
	return g.set(ctx, g.strikes)
}

// rest is for a worker that stops working, so that no later kill is held against its next message.
func (g *guard) rest(ctx context.Context) error {
	defer g.leaveFloor()
	return g.set(ctx, 0)
}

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
