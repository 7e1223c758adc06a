package testserver

import (
	"context"
	"slices"
	"sync"
	"testing"
)

// Shared holds servers that all the tests of a package use. TestMain stops it.
type Shared struct {
	mu       sync.Mutex
	cleanups []func()
}

// Once returns a function that starts a server the first time that a test asks for it.
func Once[T any](shared *Shared, start func(testing.TB) T) func(testing.TB) T {
	var mu sync.Mutex
	var server *T
	return func(t testing.TB) T {
		t.Helper()
		mu.Lock()
		defer mu.Unlock()
		if server == nil {
			server = new(start(lasting{t, shared}))
		}
		return *server
	}
}

// Stop stops the servers.
func (s *Shared) Stop() {
	for _, cleanup := range slices.Backward(s.cleanups) {
		cleanup()
	}
}

// lasting is a test whose cleanups wait for Stop.
type lasting struct {
	testing.TB
	shared *Shared
}

func (l lasting) Context() context.Context { return context.Background() }

func (l lasting) Cleanup(cleanup func()) {
	l.shared.mu.Lock()
	defer l.shared.mu.Unlock()
	l.shared.cleanups = append(l.shared.cleanups, cleanup)
}
