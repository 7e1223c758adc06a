package message

import (
	"crypto/rand"
	"iter"
	"math/bits"
	"slices"
	"time"
	"unsafe"
)

// A batch is closed once it reaches either of these. One small arrival is never split, so it may pass them.
const (
	BatchCount  = 1000
	BatchWeight = 2 << 20
)

// Batch is the unit of storage: messages that passed the same stages together. It does not change once committed.
type Batch struct {
	ID       int64
	Salt     [6]byte
	Port     string // that published it
	Stages   []Stage
	Messages []*Message
}

// Stage is a step of the trail, with the time at which it ended.
type Stage struct {
	Name string    `json:"stage"`
	At   time.Time `json:"at"`
}

// NewBatch starts a batch under an id from the store.
func NewBatch(id int64, port string) *Batch {
	batch := &Batch{ID: id, Port: port}
	rand.Read(batch.Salt[:])
	return batch
}

// Add makes a message the next member, and gives it its id.
func (b *Batch) Add(m *Message) {
	m.ID = ID{Batch: b.ID, Salt: b.Salt, Member: uint16(len(b.Messages))}
	b.Messages = append(b.Messages, m)
}

// Weight estimates the memory that the batch holds, in bytes.
func (b *Batch) Weight() int {
	weight := 0
	for _, m := range b.Messages {
		weight += m.Weight()
	}
	return weight
}

// Weight estimates the memory that the message holds, in bytes.
func (m *Message) Weight() int {
	return int(unsafe.Sizeof(*m)) + m.Body.Weight() + cap(m.Own)*int(unsafe.Sizeof(Property{}))
}

// Members is a set of a batch's members, as a bitmap.
type Members []byte

// Add puts a member in the set.
func (s *Members) Add(member uint16) {
	for len(*s) <= int(member/8) {
		*s = append(*s, 0)
	}
	(*s)[member/8] |= 1 << (member % 8)
}

// Has reports whether a member is in the set.
func (s Members) Has(member uint16) bool {
	return int(member/8) < len(s) && s[member/8]&(1<<(member%8)) != 0
}

// Count is the size of the set.
func (s Members) Count() int {
	count := 0
	for _, eight := range s {
		count += bits.OnesCount8(eight)
	}
	return count
}

// All iterates over the set in order.
func (s Members) All() iter.Seq[uint16] {
	return func(yield func(uint16) bool) {
		for i, eight := range s {
			for ; eight != 0; eight &= eight - 1 {
				if !yield(uint16(i*8 + bits.TrailingZeros8(eight))) {
					return
				}
			}
		}
	}
}

// Without returns the members that are not in other.
func (s Members) Without(other Members) Members {
	rest := slices.Clone(s)
	for i := range min(len(rest), len(other)) {
		rest[i] &^= other[i]
	}
	return rest
}
