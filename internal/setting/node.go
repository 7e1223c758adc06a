// Package setting reads YAML into structs whose tags declare each setting once. Validation, the reference
// pages and the JSON Schema for editors are all derived from those tags:
//
//	key       the YAML key; fields without one are not settings, and embedded structs are inlined
//	help      one or two sentences for the reference
//	default   the value when the key is absent, as it would be written in YAML
//	required  "true" when the key must be given
//	oneof     the values allowed, separated by spaces
//	secret    "true" when the value must reach no log, error or store
//
// A field is a string, bool, int, time.Duration, Size, an encoding.TextUnmarshaler, an Unmarshaler, a *Node,
// a struct of settings, or a pointer (nil when absent), slice (one value stands for a list of one) or Named of those.
package setting

import (
	"errors"
	"fmt"
)

// Place is where something was written.
type Place struct {
	File string `json:"file,omitempty"`
	Line int    `json:"line,omitempty"`
}

func (p Place) String() string {
	if p.Line == 0 {
		return p.File
	}
	return fmt.Sprintf("%s:%d", p.File, p.Line)
}

// Errorf returns an error at this place.
func (p Place) Errorf(format string, args ...any) error {
	return &Error{Place: p, Err: fmt.Errorf(format, args...)}
}

// Error is a mistake in a settings file.
type Error struct {
	Place Place
	Err   error
}

func (e *Error) Error() string { return e.Place.String() + ": " + e.Err.Error() }
func (e *Error) Unwrap() error { return e.Err }

// Shape is the kind of a Node.
type Shape uint8

// The shapes of YAML.
const (
	Null Shape = iota
	Scalar
	List
	Mapping
)

// Node is a YAML value with its place.
type Node struct {
	Place Place   `json:"place"`
	Shape Shape   `json:"shape"`
	Key   string  `json:"key,omitempty"`   // under which a mapping holds this node
	Text  string  `json:"text,omitempty"`  // of a scalar, exactly as written
	Plain bool    `json:"plain,omitempty"` // the scalar is a number or boolean to YAML
	Items []*Node `json:"items,omitempty"` // of a list or mapping, in order
	// Unset marks a scalar whose variable has no value, where that is allowed. Its text is left as written.
	Unset bool `json:"-"`
}

// Get returns the value under a key of a mapping, or nil.
func (n *Node) Get(key string) *Node {
	if n == nil || n.Shape != Mapping {
		return nil
	}
	for _, item := range n.Items {
		if item.Key == key {
			return item
		}
	}
	return nil
}

type keyError struct {
	error
	key string
}

func (k keyError) Unwrap() error { return k.error }

// Wrong blames one key of an entry for err, so that Blame can give that key's line. It returns nil for nil.
func Wrong(key string, err error) error {
	if err == nil {
		return nil
	}
	return keyError{err, key}
}

// Blame gives err the place of this entry, or of the key that Wrong named, unless it has a place. It returns nil for nil.
func (n *Node) Blame(err error) error {
	if _, placed := errors.AsType[*Error](err); placed || err == nil {
		return err
	}
	if wrong, ok := errors.AsType[keyError](err); ok {
		if value := n.Get(wrong.key); value != nil {
			return value.Place.Errorf("%s: %w", wrong.key, err)
		}
		return n.Place.Errorf("%s: %w", wrong.key, err)
	}
	return &Error{Place: n.Place, Err: err}
}
