// Package fault lets the code that knows why something failed tell the engine what to do next.
package fault

import (
	"errors"
	"time"
)

// Class says what a failure means for the work that met it.
type Class uint8

const (
	// Passing faults are retried, then tried on the backup, then suspended. Unmarked errors are passing.
	Passing Class = iota
	// Permanent faults would happen again, so the message is suspended at once.
	Permanent
	// Unreachable means that nothing was done because the other side is away. Work waits and spends no retries.
	Unreachable
	// Unknown means that the other side may have acted. The message is retried, but never on the backup.
	Unknown
	// Refused means that a login failed. Work waits for minutes, so that the account is not locked.
	Refused
	// Halted means that going on could repeat or lose data. Work waits for a person, and never moves to the backup.
	Halted
)

type classed struct {
	error
	class Class
}

func (c classed) Unwrap() error { return c.error }

// Wrap marks err with the class. It returns nil for nil.
func (c Class) Wrap(err error) error {
	if err == nil {
		return nil
	}
	return classed{err, c}
}

// Waits reports whether the fault lies with the other side as a whole rather than with a message.
func (c Class) Waits() bool { return c == Unreachable || c == Refused || c == Halted }

// Of returns the outermost class that err was marked with.
func Of(err error) Class {
	marked, _ := errors.AsType[classed](err)
	return marked.class
}

// BackOff is how long to wait after some failures in a row.
func (c Class) BackOff(failures int) time.Duration {
	first, longest := 250*time.Millisecond, 30*time.Second
	if c == Refused {
		first, longest = 10*time.Minute, time.Hour
	}
	return min(first<<min(failures-1, 10), longest)
}
