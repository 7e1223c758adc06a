package library

import (
	"sync"
	"sync/atomic"
)

// cache keeps compiled patterns for all machines. When it is full it starts again.
type cache[K comparable, V any] struct {
	entries sync.Map
	size    atomic.Int32
}

func (c *cache[K, V]) get(key K, compile func() (K, V)) V {
	if v, ok := c.entries.Load(key); ok {
		return v.(V)
	}
	if c.size.Add(1) > 500 {
		c.entries.Clear()
		c.size.Store(0)
	}
	// The key that is kept must not point into a message.
	kept, v := compile()
	c.entries.Store(kept, v)
	return v
}
