package lookup

import (
	"strings"
	"sync"
	"time"

	"trestle/internal/message"
)

// cache keeps two generations. When the young one fills half the memory the old one is dropped, and what is
// used moves up, so keys in use survive a flood of others. It is locked once for each batch of messages.
type cache struct {
	lifetime time.Duration
	memory   int
	epoch    time.Time

	mu         sync.Mutex
	young, old map[string]entry
	size       int // of young, in bytes
}

type entry struct {
	properties message.Properties
	expires    time.Duration // after epoch
}

func newCache(lifetime time.Duration, memory int) *cache {
	return &cache{lifetime: lifetime, memory: memory, epoch: time.Now(), young: map[string]entry{}}
}

func (c *cache) lock() (now time.Duration) {
	c.mu.Lock()
	return time.Since(c.epoch)
}

func (c *cache) unlock() { c.mu.Unlock() }

func (c *cache) get(key string, now time.Duration) (message.Properties, bool) {
	found, ok := c.young[key]
	if !ok {
		if found, ok = c.old[key]; ok && now < found.expires {
			c.add(key, found)
		}
	}
	if now >= found.expires {
		return nil, false
	}
	return found.properties, true
}

func (c *cache) put(key string, properties message.Properties, now time.Duration) {
	if c.lifetime > 0 {
		c.add(key, entry{properties, now + c.lifetime})
	}
}

func (c *cache) add(key string, value entry) {
	const perEntry, perProperty = 96, 48
	size := perEntry + len(key)
	for _, property := range value.properties {
		size += perProperty + len(property.Value.Text)
	}
	if size > c.memory/2 {
		return
	}
	if c.size += size; c.size > c.memory/2 {
		c.old, c.young, c.size = c.young, make(map[string]entry, len(c.young)), size
	}
	c.young[strings.Clone(key)] = value // a key points into a whole block of messages
}
