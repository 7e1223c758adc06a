package vm

import (
	"cmp"
	"fmt"
	"unsafe"
)

// Holder is an object, held by pointer, that can be large.
type Holder interface {
	// Holds returns the bytes that the object takes besides its values, and those values.
	Holds() (bytes int, values []Value)
}

// Keep counts a value that the host holds between runs as memory in use.
func (m *Machine) Keep(v Value) { m.kept = append(m.kept, v) }

// Allocate accounts for memory that is about to be taken. Garbage does not count: when all that was ever
// taken passes the limit, the machine measures what can still be reached.
func (m *Machine) Allocate(bytes int) {
	m.Step(bytes / bytesPerStep)
	limit := cmp.Or(m.MaxMemory, DefaultMaxMemory)
	if m.allocated += bytes; m.allocated <= limit {
		return
	}
	if m.allocated = m.measure() + bytes; m.allocated > limit-limit/16 {
		Halt(fmt.Errorf("the code needs more than the limit of %d MiB of memory", limit>>20))
	}
}

// Made accounts for a new string, which is at most a few times the size of what it was made from.
func (m *Machine) Made(s string) string {
	m.Allocate(len(s))
	return s
}

func (m *Machine) measure() (total int) {
	pending := append([][]Value{m.kept}, m.frames...)
	for _, class := range m.statics {
		pending = append(pending, class.Fields)
	}
	seen := map[any]bool{}
	first := func(object any) bool {
		known := seen[object]
		seen[object] = true
		return !known
	}
	for len(pending) > 0 {
		values := pending[len(pending)-1]
		pending = pending[:len(pending)-1]
		m.Step(len(values))
		for _, v := range values {
			if box, ok := v.R.(Box); ok {
				v, total = box.Value, total+ValueSize
			}
			if total += ValueSize; len(v.S) < 1024 || first(unsafe.StringData(v.S)) {
				total += len(v.S)
			}
			if holder, ok := v.R.(Holder); ok && first(holder) {
				bytes, inner := holder.Holds()
				total, pending = total+ValueSize+bytes, append(pending, inner)
			}
		}
	}
	return total
}
