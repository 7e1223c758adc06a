package xpath

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"
	"unsafe"

	"trestle/internal/xml/tree"
)

// Limits on one evaluation, which for a map is the whole transform.
const (
	maxHeld  = 512 << 20 // bytes of large computed values alive at once, unless the Context says otherwise
	maxNodes = 1 << 25   // in all the node-sets alive at once

	// DefaultTimeLimit is how long an evaluation may run unless its Context says otherwise.
	DefaultTimeLimit = 5 * time.Minute
)

const (
	textBlock     = 4 << 10
	ticksPerCheck = 1 << 12
)

// Context is the state of one evaluation at a time. Its zero value is ready.
type Context struct {
	// Stack is where node-sets are built. Code.Nodes pushes onto it, and its caller pops.
	Stack []Node
	// Position and Size are what position() and last() give.
	Position, Size int
	// Host is for the host's variables and functions.
	Host any
	// TimeLimit replaces DefaultTimeLimit unless it is zero.
	TimeLimit time.Duration
	// Done, if set, ends the evaluation when it is closed.
	Done <-chan struct{}
	// Held is the size of the large values computed. A host restores it when they go out of scope.
	Held, HeldLimit int

	text     []byte // room for computed strings; what is handed out is never written again
	scratch  [64]byte
	ticks    int
	began    time.Time
	ranks    map[*tree.Doc]int
	ids      map[*tree.Doc]map[string]tree.Node
	children map[childQuery][]tree.Node
	matched  map[*step]*siblingMatches
}

// Reset readies the context for another evaluation.
func (c *Context) Reset() {
	c.Stack, c.Position, c.Size, c.Held = c.Stack[:0], 1, 1, 0
	c.ticks, c.began, c.ranks, c.ids, c.children, c.matched = 0, time.Time{}, nil, nil, nil, nil
}

// Tick counts a unit of work, and fails an evaluation that is past its limits.
func (c *Context) Tick() {
	if c.ticks++; c.ticks >= ticksPerCheck {
		c.checkLimits()
	}
}

func (c *Context) checkLimits() {
	c.ticks = 0
	select {
	case <-c.Done:
		Fail(context.Canceled)
	default:
	}
	if c.began.IsZero() {
		c.began = time.Now()
	}
	if limit := cmp.Or(c.TimeLimit, DefaultTimeLimit); time.Since(c.began) > limit {
		Failf("it ran for longer than the limit of %v", limit)
	}
	if len(c.Stack) > maxNodes {
		Failf("its node-sets hold more than the limit of %d nodes", maxNodes)
	}
}

// Hold accounts for a value that is about to be made, and fails if there is no room for it.
func (c *Context) Hold(size int) {
	c.ticks += size / textBlock
	c.Held += size
	if limit := cmp.Or(c.HeldLimit, maxHeld); c.Held > limit {
		Failf("its values take more than the limit of %d MiB", limit>>20)
	}
}

// room returns an empty buffer of at least a size, to fill and pass to keep.
func (c *Context) room(size int) []byte {
	if size > cap(c.text) {
		if size > textBlock {
			c.Hold(size)
		}
		c.text = make([]byte, 0, max(size, textBlock))
	}
	return c.text
}

func (c *Context) keep(filled []byte) string {
	c.text = filled[len(filled):]
	return unsafe.String(unsafe.SliceData(filled), len(filled))
}

// Scratch returns an empty buffer to append to and pass to Keep, with nothing evaluated in between.
func (c *Context) Scratch() []byte { return c.scratch[:0] }

// Keep returns text as a string, more cheaply than a conversion.
func (c *Context) Keep(text []byte) string { return c.keep(append(c.room(len(text)), text...)) }

// Join returns the texts as one.
func (c *Context) Join(texts []string) string {
	size := 0
	for _, text := range texts {
		size += len(text)
	}
	joined := c.room(size)
	for _, text := range texts {
		joined = append(joined, text...)
	}
	return c.keep(joined)
}

// Rank numbers documents in the order in which they are first asked about.
func (c *Context) Rank(doc *tree.Doc) int {
	rank, ok := c.ranks[doc]
	if !ok {
		if c.ranks == nil {
			c.ranks = map[*tree.Doc]int{}
		}
		rank = len(c.ranks)
		c.ranks[doc] = rank
	}
	return rank
}

func (c *Context) compare(a, b Node) int {
	if a.Doc != b.Doc {
		return c.Rank(a.Doc) - c.Rank(b.Doc)
	}
	if a.At != b.At {
		return int(a.At - b.At)
	}
	return cmp.Compare(uint32(a.Declaration), uint32(b.Declaration))
}

// Order puts the nodes above base in document order, once each.
func (c *Context) Order(base int) {
	nodes := c.Stack[base:]
	for i := 1; i < len(nodes); i++ {
		if nodes[i-1].Doc != nodes[i].Doc || nodes[i-1].At >= nodes[i].At {
			slices.SortFunc(nodes, c.compare)
			c.Stack = c.Stack[:base+len(slices.Compact(nodes))]
			return
		}
	}
}

// failure carries an error up through compiled closures, which have no error results for the sake of speed.
type failure struct{ err error }

// Fail ends the evaluation or compilation under way with an error.
func Fail(err error) { panic(failure{err}) }

// Failf is Fail with a formatted error.
func Failf(format string, args ...any) { Fail(fmt.Errorf(format, args...)) }

// Catch stores the error of a call of Fail. Whoever runs Code defers it.
func Catch(err *error) {
	switch r := recover().(type) {
	case nil:
	case failure:
		*err = r.err
	default:
		panic(r)
	}
}
