package conn

import (
	"errors"
	"io"
	"reflect"
	"sync"
)

type shared struct {
	mu    sync.Mutex
	value io.Closer
}

// Shared returns the application's one T under a key, such as a pool, and makes it on first use.
// A failure is not remembered. The value is closed with the Set.
func Shared[T io.Closer](c *Connection, key any, open func() (T, error)) (T, error) {
	typed := [2]any{reflect.TypeFor[T](), key}
	c.set.mu.Lock()
	slot := c.set.shared[typed]
	if slot == nil {
		slot = new(shared)
		c.set.shared[typed] = slot
	}
	c.set.mu.Unlock()

	slot.mu.Lock()
	defer slot.mu.Unlock()
	if slot.value == nil {
		value, err := open()
		if err != nil {
			return value, err
		}
		slot.value = value
	}
	return slot.value.(T), nil
}

// Close closes whatever the connections share, such as pools. They are made again if they are used afterwards.
func (s *Set) Close() error {
	s.mu.Lock()
	all := s.shared
	s.shared = map[any]*shared{}
	s.mu.Unlock()
	var problems []error
	for _, slot := range all {
		slot.mu.Lock()
		if slot.value != nil {
			problems = append(problems, slot.value.Close())
		}
		slot.mu.Unlock()
	}
	return errors.Join(problems...)
}
